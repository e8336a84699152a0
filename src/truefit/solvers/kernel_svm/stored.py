"""Kernels whose values are looked up: a whole matrix, given or made, and the row cache."""

from typing import Self

import numpy as np

from truefit.compute.blocks import row_blocks
from truefit.compute.compile import Array, compiled, frozen
from truefit.compute.matrices import CSR, aligned, round_up
from truefit.compute.simd import LANES
from truefit.compute.threads import parallel_map
from truefit.solvers.kernel_svm.dense import tile_width
from truefit.solvers.kernel_svm.formula import RoundingBound
from truefit.solvers.kernel_svm.kernels import FLOAT32, Kernel, MatrixKernel
from truefit.solvers.kernel_svm.smo import Block, empty_source, new_block

_COSTLY = 3.5  # cycles a value, past which storing one beats making it again
_BANDS = 8  # of a whole matrix: more waste less on the diagonal, but each costs a call
_BAND_ROWS = (192, 768)  # the least that repays a call, and the most that stays in the cache
_THREADED_VALUES = 500_000  # summed at once, that repay a second thread


class StoredKernel:
    """A symmetric matrix of values, which are taken as exact. Row i lies at `places[i]`."""

    cost = 1.0
    is_lazy = True
    most_rank = np.inf

    def __init__(self, values: Array, places: Array | None = None) -> None:
        self.values = values
        self.places = np.arange(len(values)) if places is None else places
        self.dtype = values.dtype

    def astype(self, dtype: np.dtype) -> Self:
        return self

    def rounding(self, rows: Array) -> RoundingBound:
        sizes = np.sqrt(np.abs(self.diagonal(rows)))
        return RoundingBound(sizes * np.finfo(np.float64).eps, sizes)

    def diagonal(self, rows: Array) -> Array:
        return np.asarray(self.values[self.sources(rows), self.targets(rows)], np.float64)

    def sources(self, rows: Array) -> Array:
        return np.asarray(self.places[rows])

    def targets(self, rows: Array) -> Array:
        return np.asarray(self.places[rows])

    def block(self, rows: Array) -> Block:
        room = aligned((len(rows), round_up(len(rows), 2 * LANES)), self.dtype, zero=False)
        room[:, len(rows) :] = 0.0
        source = empty_source(self.dtype)._replace(
            matrix=frozen(self.values), rows=self.sources(rows), columns=self.targets(rows)
        )
        return new_block(room, self.diagonal(rows), source)

    def matrix(self, sources: Array, targets: Array, out: Array | None = None) -> Array:
        if out is None:
            out = np.empty((len(sources), len(targets)), self.dtype)
        _gather(frozen(self.values), sources, targets, out)
        return out

    def sums(self, sources: Array, coefs: CSR, targets: Array, outputs: int) -> Array:
        width = targets.max(initial=0) + 1
        out = np.zeros((outputs, width))

        def add(span: slice) -> None:
            _add_rows(frozen(self.values), sources, coefs, span.start, span.stop, out)

        halved = len(sources) * width > _THREADED_VALUES
        parallel_map(add, row_blocks(width, width // 2 + 1 if halved else width))
        return out[:, targets]


class RowCache(StoredKernel):
    """Another kernel on some of its rows, which are numbered from zero here.

    A row is made when it is first asked for. Nothing is evicted, so a cache is only for rows whose
    whole matrix fits. Memory is taken up as rows are written.
    """

    def __init__(self, base: MatrixKernel, rows: Array) -> None:
        shape = (len(rows) + LANES, round_up(len(rows), tile_width(base.dtype)))
        super().__init__(aligned(shape, base.dtype, zero=False))
        self.base = base
        self.rows = rows
        self.columns = base.targets(rows)
        self.slots = np.full(len(rows), -1)
        self.made = 0

    def sources(self, rows: Array) -> Array:
        missing = rows[self.slots[rows] < 0]
        if len(missing):
            sources = self.base.sources(self.rows[missing])
            self.base.matrix(sources, self.columns, self.values[self.made :])
            self.slots[missing] = self.made + np.arange(len(missing))
            self.made += len(missing)
        return np.asarray(self.slots[rows])


def store(kernel: MatrixKernel, rows: Array, dtype: np.dtype) -> StoredKernel:
    """The whole matrix of some distinct rows, which keep their numbers. Half of it is worked out.

    Rows that will be read together should be listed together.
    """
    least, most = _BAND_ROWS
    size = round_up(min(max(len(rows) // _BANDS, least), most), tile_width(FLOAT32))
    bands = [slice(top, min(top + size, len(rows))) for top in range(0, len(rows), size)]
    sources = parallel_map(lambda band: kernel.sources(rows[band]), bands)
    values = aligned((len(rows), len(rows)), dtype, zero=False)

    def fill(last: int) -> None:
        targets = kernel.targets(rows[bands[last]])
        square = None  # the first band is as large as any, so its room serves them all
        for band, points in zip(bands[: last + 1], sources, strict=False):
            square = kernel.matrix(points, targets, square)
            _mirror(square, band.start, band.stop, bands[last].start, bands[last].stop, values)

    parallel_map(fill, reversed(range(len(bands))))
    places = np.zeros(rows.max() + 1, np.int64)
    places[rows] = np.arange(len(rows))
    return StoredKernel(values, places)


def matrix_fits(rows: int, dtype: np.dtype, memory: float) -> bool:
    """Whether the kernel's values among so many rows take no more than `memory` bytes."""
    return rows * rows * dtype.itemsize <= memory


def is_worth_storing(kernel: Kernel, rows: int, memory: float) -> bool:
    return kernel.cost > _COSTLY and matrix_fits(rows, kernel.dtype, memory)


@compiled()
def _mirror(square: Array, top: int, bottom: int, left: int, right: int, out: Array) -> None:
    """Write a square at its place, and transposed across the diagonal."""
    for i in range(bottom - top):
        row = out[top + i, left:right]
        for j in range(len(row)):
            row[j] = square[i, j]
    for j in range(right - left if top != left else 0):
        row = out[left + j, top:bottom]
        for i in range(len(row)):
            row[i] = square[i, j]


@compiled()
def _gather(values: Array, rows: Array, columns: Array, out: Array) -> None:
    for i in range(len(rows)):
        row = values[rows[i]]
        for j in range(len(columns)):
            out[i, j] = row[np.uint64(columns[j])]


@compiled(fastmath=("contract",))
def _add_rows(values: Array, slots: Array, coefs: CSR, first: int, last: int, out: Array) -> None:
    """For a single output, four rows are read at once, which keeps the memory busy."""
    single = len(out) == 1 and coefs.indptr[len(slots)] == len(slots)
    grouped = len(slots) // 4 * 4 if single else 0
    for i in range(0, grouped, 4):
        sums = out[0, first:last]
        a, b = values[slots[i], first:last], values[slots[i + 1], first:last]
        c, d = values[slots[i + 2], first:last], values[slots[i + 3], first:last]
        ca, cb, cc, cd = coefs.data[i], coefs.data[i + 1], coefs.data[i + 2], coefs.data[i + 3]
        for j in range(len(sums)):
            sums[j] = sums[j] + ca * a[j] + cb * b[j] + cc * c[j] + cd * d[j]
    for i in range(grouped, len(slots)):
        row = values[slots[i], first:last]
        for p in range(coefs.indptr[i], coefs.indptr[i + 1]):
            coef = coefs.data[p]
            sums = out[coefs.indices[p], first:last]
            for j in range(len(sums)):
                sums[j] += coef * row[j]
