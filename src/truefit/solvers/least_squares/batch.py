"""The rows of a least-squares problem, and the units in which their sums are taken."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np

from truefit.compute.blocks import reduce_blocks
from truefit.compute.compile import ZERO, Array, frozen, kernel
from truefit.compute.gram import DEPTH, pack
from truefit.compute.matrices import Columns, Strided, is_float, is_sparse, round_up, strided
from truefit.compute.simd import LANES

Summary = TypeVar("Summary")

EPSILON = float(np.finfo(np.float64).eps)
_SAMPLE_ROWS = 128  # the centre need only be near: a poor one costs time, never accuracy
_BLOCK_VALUES = 1 << 18  # about 0.1 ms of work, which repays handing it to a thread
_LARGE_BLOCK_VALUES = 1 << 22
_UNWEIGHTED = frozen(np.empty(0))


@dataclass(frozen=True)
class Batch:
    """X is an array, `Columns` or a canonical CSR matrix; Y is float64, a column per target."""

    X: Any
    Y: Array
    weights: Array | None = None

    def __getitem__(self, rows: Any) -> "Batch":
        return Batch(
            self.X[rows], self.Y[rows], None if self.weights is None else self.weights[rows]
        )

    @property
    def present_rows(self) -> int:
        return len(self.Y) if self.weights is None else int(np.count_nonzero(self.weights))

    @property
    def roots(self) -> Array:
        """The square roots of the weights."""
        return np.ones(len(self.Y)) if self.weights is None else np.sqrt(self.weights)

    @property
    def rounding(self) -> Array:
        """The relative rounding that each column of X carries in its own type."""
        parts = self.X.columns if isinstance(self.X, Columns) else [self.X]
        own = [
            np.finfo(p.dtype).eps if p.dtype in (np.float32, np.float16) else EPSILON for p in parts
        ]
        return np.full(self.X.shape[1], own, np.float64)

    def for_kernels(self) -> tuple[Strided, Strided, Array]:
        """X, Y and the roots of the weights (empty if there are none)."""
        X = self.X.toarray() if is_sparse(self.X) else self.X
        return (
            strided(X),
            strided(self.Y),
            _UNWEIGHTED if self.weights is None else frozen(self.roots),
        )

    def reduce(self, summarise: Callable[["Batch"], Summary], *, dense: bool = True) -> Summary:
        """Add up the summaries of row blocks. `dense` says that sparse blocks will be expanded."""
        rows, columns = self.X.shape
        if is_sparse(self.X) and not dense:
            block_rows = max(rows * _LARGE_BLOCK_VALUES // (4 * self.X.nnz + 1), 1)
        elif is_float(self.X):
            # Few blocks, since each one's summary has columns² values to clear and to add.
            share = min(rows // 2 + 1, max(_LARGE_BLOCK_VALUES // columns, 8 * columns))
            block_rows = max(_BLOCK_VALUES // (columns + 8), share)
        else:  # each block is a copy
            share = min(rows // 32, _BLOCK_VALUES // columns)
            block_rows = max(share, 2048, min(4 * columns, _LARGE_BLOCK_VALUES * 4 // columns))
        if rows <= block_rows:
            return summarise(self)
        together = max(1, min(16, rows // (64 * columns)))
        return reduce_blocks(
            lambda block: summarise(self[block]), rows, block_rows, blocks_per_thread=together
        )


class Units(NamedTuple):
    """Sums are over Z = ([X, Y, 1] - shift) * scale, padded with zero columns to whole vectors.

    The shift spares the sums a cancellation. Scales are powers of two, which round nothing and
    keep squares from overflowing.
    """

    shift: Array
    scale: Array


def choose_units(batch: Batch, *, centre: bool) -> Units:
    """From a sample of the rows that have weight."""
    width = round_up(batch.X.shape[1] + batch.Y.shape[1] + 1, LANES)
    if batch.weights is not None:
        present = np.flatnonzero(batch.weights)
        batch = batch[present[:: len(present) // _SAMPLE_ROWS + 1]]
    elif len(batch.Y) > _SAMPLE_ROWS:
        batch = batch[:: len(batch.Y) // _SAMPLE_ROWS + 1]
    X, Y, _ = batch.for_kernels()
    units = Units(np.zeros(width), np.ones(width))
    _measure(X, centre, units, 0)
    _measure(Y, centre, units, X.columns)
    return units


@kernel()
def _measure(sample: Strided, centre: bool, units: Units, offset: int) -> None:
    values, rows, columns, down, across = sample
    for j in range(columns):
        # Measured from the first value, a constant column's mean is exact.
        first, drift, reach = np.float64(values[j * across]) if centre else 0.0, 0.0, 0.0
        for k in range(rows):
            step = values[k * down + j * across] - first
            drift += step
            reach = max(reach, abs(step))
        units.shift[offset + j] = first + drift / rows if centre else 0.0
        if 1e-300 < reach < np.inf:
            units.scale[offset + j] = 2.0 ** -np.ceil(np.log2(reach))


@kernel()
def pack_rows(X: Strided, Y: Strided, first: int, panel: Array) -> int:
    """Fill a panel with [X, Y, 1] from row `first` on, and say how many rows it took."""
    rows, last = min(DEPTH, X.rows - first), X.columns + Y.columns
    pack(X, first, rows, panel, ZERO)
    pack(Y, first, rows, panel, X.columns)
    for k in range(rows):
        panel[last // LANES, k, last % LANES] = 1.0
    return rows
