"""The training rows as a solver sees them.

A design is a matrix Z = (X - shift) * scale, with a target and a weight for each row. A solver
reaches the rows of any `Design` through `map_reduce` or `blocks`, so that one driver serves rows in
memory and rows on a cluster. Each block is a `MemoryDesign`, which has the products with Z. A
vector with an entry for each row thus never leaves its block, and only summaries travel.
"""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self, TypeVar

import numpy as np

from truefit.compute.blocks import reduce_blocks, row_blocks
from truefit.compute.compile import Array
from truefit.compute.matrices import Columns, Matrix, take_rows
from truefit.data.blocks import Blocks, ThreadBlocks
from truefit.data.centring import SAMPLE_ROWS, Centring, measure

Summary = TypeVar("Summary")

_ROUNDING = {"e": 2.0**-10, "f": 2.0**-23}  # float16 and float32; all else is read as float64


class Design(ABC):
    """Rows in memory or on a cluster. Functions passed to it must pickle, to reach the workers."""

    @property
    @abstractmethod
    def columns(self) -> int: ...

    @abstractmethod
    def map_reduce(
        self,
        summarise: Callable[["MemoryDesign"], Summary],
        merge: Callable[[Summary, Summary], Summary] = operator.add,
        block_rows: int | None = None,
    ) -> Summary:
        """One pass over the rows, in blocks. The order of merging is fixed, and so are the bits."""

    @abstractmethod
    def blocks(self, block_rows: int | None = None) -> Blocks["MemoryDesign"]:
        """The rows for many passes. A cluster's blocks are its partitions."""

    @abstractmethod
    def map(self, change: Callable[["MemoryDesign"], "MemoryDesign"]) -> "Design":
        """The design with each row changed, or left out, without regard to the others."""

    @abstractmethod
    def sample(self, rows: int) -> "MemoryDesign":
        """At most so many evenly spaced rows with weight; on a cluster, from its first part."""

    @abstractmethod
    def gather(self) -> "MemoryDesign":
        """All the rows, in memory. On a cluster, leave out all but a few with `map` first."""

    @abstractmethod
    def persist(self) -> "Design":
        """The same rows, kept where they lie so that each pass need not make them again."""

    def total_weight(self) -> float:
        return self.blocks().map_reduce(lambda block: float(block.row_weights.sum()))

    def centred(self, centring: Centring) -> "Design":
        """The design whose Z has this shift and scale from X. Nothing is copied."""
        return self.map(operator.methodcaller("centred", centring))

    def choose_centring(self, *, shift: bool = True, scale: bool = True) -> Centring:
        """A centring from a sample: near enough to spare sums of products their cancellation."""
        return measure(self.sample(SAMPLE_ROWS).X, shift=shift, scale=scale)


@dataclass(frozen=True, eq=False)
class MemoryDesign(Design):
    """Dense or sparse rows in this process. `design_of` makes one."""

    X: Matrix
    y: Array  # a number, a row of numbers or a class's code for each row
    weights: Array | None = None
    centring: Centring | None = None  # without one, Z is X
    offset: Array | None = None  # a known part of each row's linear predictor

    def __getstate__(self) -> dict[str, object]:
        """Without the cached forms of X, which would travel as further copies."""
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    @abstractmethod
    def matrix(self) -> Matrix:
        """Z itself, in float64: an array, or CSR for sparse rows."""

    @abstractmethod
    def matvec(self, coef: Array) -> Array:
        """Z @ coef, for a vector or a matrix."""

    @abstractmethod
    def rmatvec(self, values: Array) -> Array:
        """Z.T @ values, for a vector or a matrix."""

    @abstractmethod
    def gram(
        self,
        weights: Array | None = None,
        beside: Array | None = None,
        beside_centring: Centring | None = None,
    ) -> Array:
        """A'WA for A = [Z, the columns `beside` it, ones]. Only its upper triangle counts.

        The columns beside Z may have a centring of their own, which spares them a copy.
        """

    def gram_times(self, weights: Array, coef: Array, constant: float) -> Array:
        """A'WA times [coef, constant] for A = [Z, ones], without forming it."""
        weighted = weights * (self.matvec(coef) + constant)
        return np.append(self.rmatvec(weighted), weighted.sum())

    @abstractmethod
    def squares(self, weights: Array) -> Array:
        """The diagonal of Z'WZ, for each column of the weights."""

    @abstractmethod
    def densified(self) -> "MemoryDesign": ...

    @property
    @abstractmethod
    def entries(self) -> int:
        """How many values of X are stored."""

    @property
    @abstractmethod
    def block_rows(self) -> int:
        """How many rows repay a thread and a Gram matrix of their own."""

    @property
    def rows(self) -> int:
        return len(self.y)

    @property
    def columns(self) -> int:
        return int(self.X.shape[1])

    @property
    def weighted_rows(self) -> int:
        """How many rows have weight. The others count as absent."""
        return self.rows if self.weights is None else int(np.count_nonzero(self.weights))

    @property
    def targets(self) -> Array:
        """y, with a column for each target."""
        return self.y if self.y.ndim == 2 else self.y[:, None]

    @property
    def row_weights(self) -> Array:
        """The weights, which are ones if none were given."""
        return np.ones(self.rows) if self.weights is None else self.weights

    @property
    def roots(self) -> Array:
        """The square roots of the weights."""
        return np.ones(self.rows) if self.weights is None else np.sqrt(self.weights)

    @property
    def rounding(self) -> Array:
        """The relative rounding that each column of X carries in its own type."""
        parts = self.X.columns if isinstance(self.X, Columns) else [self.X]
        return np.full(self.columns, [_ROUNDING.get(part.dtype.char, 2.0**-52) for part in parts])

    def take(self, rows: Array | slice) -> Self:
        """Some of the rows. A slice of an array is a view."""
        if isinstance(rows, slice) and rows == slice(0, self.rows):
            return self
        weights = None if self.weights is None else self.weights[rows]
        offset = None if self.offset is None else self.offset[rows]
        return type(self)(take_rows(self.X, rows), self.y[rows], weights, self.centring, offset)

    def present(self) -> Self:
        """The rows that have weight. If all have, nothing is copied."""
        if self.weights is None or self.weighted_rows == self.rows:
            return self
        return self.take(np.flatnonzero(self.weights))

    def materialised(self) -> Self:
        """The design whose X is this one's Z."""
        return type(self)(self.matrix(), self.y, self.weights, None, self.offset)

    def map_reduce(
        self,
        summarise: Callable[["MemoryDesign"], Summary],
        merge: Callable[[Summary, Summary], Summary] = operator.add,
        block_rows: int | None = None,
    ) -> Summary:
        # A summary may hold columns² values, so wide data keeps fewer of them at a time.
        held = max(1, min(16, self.rows // (64 * self.columns)))
        size = block_rows or self.block_rows
        return reduce_blocks(lambda rows: summarise(self.take(rows)), self.rows, size, merge, held)

    def blocks(self, block_rows: int | None = None) -> ThreadBlocks["MemoryDesign"]:
        spans = row_blocks(self.rows, block_rows or self.block_rows)
        return ThreadBlocks([self.take(span) for span in spans])

    def map(self, change: Callable[["MemoryDesign"], "MemoryDesign"]) -> "MemoryDesign":
        return change(self)

    def sample(self, rows: int) -> Self:
        if self.weights is None:
            return self if self.rows <= rows else self.take(slice(0, None, -(-self.rows // rows)))
        present = np.flatnonzero(self.weights)
        return self.take(present[:: len(present) // rows + 1])

    def gather(self) -> Self:
        return self

    def persist(self) -> Self:
        return self

    def centred(self, centring: Centring) -> Self:
        return type(self)(self.X, self.y, self.weights, centring, self.offset)
