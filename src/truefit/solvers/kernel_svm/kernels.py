"""What the solver asks of a kernel, and the kernels of dense points and of sparse ones.

Points take two roles. *Sources* carry coefficients, and their sum is evaluated at *targets*.
Both are prepared once and can be used many times.
"""

from dataclasses import dataclass, replace
from typing import Protocol, Self, TypeVar

import numpy as np

from truefit.compute.blocks import row_blocks
from truefit.compute.compile import Array, frozen
from truefit.compute.matrices import CSR, Strided, aligned, csr_arrays, is_sparse, round_up
from truefit.compute.simd import LANES
from truefit.compute.threads import parallel_map
from truefit.solvers.kernel_svm import dense, sparse
from truefit.solvers.kernel_svm.formula import RBF, Formula, RoundingBound
from truefit.solvers.kernel_svm.smo import Block, empty_source, new_block
from truefit.solvers.points import Points

FLOAT32 = np.dtype(np.float32)
FLOAT64 = np.dtype(np.float64)
_THREAD_CYCLES = 400_000  # work that repays handing it to a thread
_CALL_CYCLES = 100_000_000  # work between chances for Ctrl-C
_LAZY_FEATURES = 64  # up to this many, a row of values costs little more alone than in a tile
_LEAST_SPLIT = 1000  # targets that repay a second inverted index, for a second thread
_MOST_INDEXED = 4096  # targets whose running inner products stay in L1
_NARROW = 512  # sparse data with more columns is never expanded
_CANCELLING = 1e6  # squared distance from the centre, in widths of the kernel

Sources = TypeVar("Sources")
Targets = TypeVar("Targets")


class Kernel(Protocol[Sources, Targets]):
    @property
    def cost(self) -> float:
        """Rough cycles for one value."""

    @property
    def dtype(self) -> np.dtype:
        """The precision of its values. Their sums are float64."""

    @property
    def is_lazy(self) -> bool:
        """Whether SMO can make a single row cheaply, when it needs it."""

    @property
    def most_rank(self) -> float:
        """Of its matrix on any rows, if a bound is known."""

    def astype(self, dtype: np.dtype) -> Self:
        """The same kernel in this precision if it has such a form, or else itself."""

    def rounding(self, rows: Array) -> RoundingBound: ...

    def diagonal(self, rows: Array) -> Array: ...

    def block(self, rows: Array) -> Block: ...

    def sources(self, rows: Array) -> Sources: ...

    def targets(self, rows: Array) -> Targets: ...

    def sums(self, sources: Sources, coefs: CSR, targets: Targets, outputs: int) -> Array:
        """coefs' K(sources, targets), where `coefs` has a row for each source."""


class MatrixKernel(Kernel[Sources, Targets], Protocol):
    """A kernel that is worked out from points, and so is worth storing at times."""

    def matrix(self, sources: Sources, targets: Targets, out: Array | None = None) -> Array:
        """K(sources, targets), padded with up to LANES spare rows and a tile's width of columns."""


def kernel_sums(kernel: Kernel, rows: Array, coefs: Array, others: Array) -> Array:
    """The sum of coefs_j K(rows_j, i) for each i of `others`."""
    return sums_at(kernel, rows, coefs, kernel.targets(others))


def sums_at(kernel: Kernel[Sources, Targets], rows: Array, coefs: Array, targets: Targets) -> Array:
    """As `kernel_sums`, at targets that are already prepared."""
    used = np.flatnonzero(coefs)
    indices = frozen(np.zeros(len(used), np.uint32))
    column = CSR(frozen(coefs[used]), indices, frozen(np.arange(len(used) + 1, dtype=np.uint64)))
    return np.asarray(kernel.sums(kernel.sources(rows[used]), column, targets, 1)[0])


def whole_matrix(kernel: Kernel, rows: Array) -> Array:
    """The kernel's values among these rows, in float64."""
    places = np.arange(len(rows) + 1, dtype=np.uint64)
    identity = CSR(frozen(np.ones(len(rows))), frozen(places[:-1], np.uint32), frozen(places))
    return kernel.sums(kernel.sources(rows), identity, kernel.targets(rows), len(rows))


@dataclass(frozen=True)
class DenseKernel:
    formula: Formula
    X: Strided
    centre: Array
    terms: Array
    dtype: np.dtype = FLOAT64

    @classmethod
    def of(cls, formula: Formula, points: Points, centre: Array) -> Self:
        terms = np.empty(points.X.shape[0])
        dense.fill_terms(points.dense, centre, formula.scale, terms)
        return cls(formula, points.dense, centre, terms)

    @property
    def cost(self) -> float:
        return _dense_cost(self.X.columns, self.dtype)

    @property
    def is_lazy(self) -> bool:
        return self.X.columns <= _LAZY_FEATURES

    @property
    def most_rank(self) -> float:
        return self.formula.most_rank(len(self.centre))

    def astype(self, dtype: np.dtype) -> Self:
        if dtype == self.dtype or self.formula.by_differences:
            return self
        return replace(self, dtype=dtype)

    def rounding(self, rows: Array) -> RoundingBound:
        return self.formula.rounding(self.terms[rows], self.X.columns, self.dtype)

    def diagonal(self, rows: Array) -> Array:
        return self.formula.diagonal(self.terms[rows])

    def sources(self, rows: Array) -> dense.Pack:
        pack = dense.empty_pack(len(rows), self.X.columns, self.dtype)
        dense.gather(self.X, rows, self.centre, self.formula.scale, pack)
        return pack

    targets = sources

    def block(self, rows: Array) -> Block:
        points = self.sources(rows)
        diagonal = self.formula.diagonal(points.terms[: len(rows)])
        if not self.is_lazy:
            return new_block(self.matrix(points, points), diagonal)
        room = aligned((len(rows), len(points.terms)), self.dtype, zero=False)
        source = empty_source(self.dtype)._replace(formula=self.formula, points=points)
        return new_block(room, diagonal, source)

    def matrix(self, sources: dense.Pack, targets: dense.Pack, out: Array | None = None) -> Array:
        if out is None:
            shape = (round_up(sources.size, LANES), len(targets.terms))
            out = aligned(shape, self.dtype, zero=False)

        def fill(groups: slice) -> None:
            dense.fill_matrix(self.formula, sources, targets, groups.start, groups.stop, out)

        parallel_map(fill, self._share_out(sources, targets))
        return out

    def sums(self, sources: dense.Pack, coefs: CSR, targets: dense.Pack, outputs: int) -> Array:
        out = aligned((outputs, len(targets.terms)))
        width = targets.values.shape[2]

        def add(groups: slice) -> None:
            tile = aligned((width, width), self.dtype, zero=False)
            first, last = groups.start, groups.stop
            dense.add_sums(self.formula, sources, coefs, targets, first, last, tile, out)

        parallel_map(add, self._share_out(sources, targets))
        return out[:, : targets.size]

    def _share_out(self, sources: dense.Pack, targets: dense.Pack) -> list[slice]:
        """Ranges of target groups. Each value is summed within one, so threads change no bits."""
        groups = len(targets.values)
        cycles = sources.size * targets.size * self.cost
        pieces = min(cycles / _THREAD_CYCLES, max(4, cycles / _CALL_CYCLES))
        return row_blocks(groups, int(groups / pieces) + 1) if pieces > 2 else [slice(0, groups)]


@dataclass(frozen=True)
class SparseKernel:
    formula: Formula
    centre: Array
    everything: sparse.SparseRows  # centred and scaled
    cost: float
    dtype = FLOAT64
    is_lazy = False

    @classmethod
    def of(cls, formula: Formula, points: Points, centre: Array) -> Self:
        X = points.less(centre) * formula.scale
        rows = np.arange(X.shape[0])
        terms = np.bincount(np.repeat(rows, np.diff(X.indptr)), X.data**2, len(rows)) / -2.0
        everything = sparse.SparseRows(csr_arrays(X), terms, rows)
        return cls(formula, centre, everything, _sparse_cost(points))

    @property
    def most_rank(self) -> float:
        return self.formula.most_rank(len(self.centre))

    def astype(self, dtype: np.dtype) -> Self:
        return self

    def rounding(self, rows: Array) -> RoundingBound:
        depth = len(self.everything.matrix.data) / len(self.everything.rows)
        return self.formula.rounding(self.everything.terms[rows], depth, self.dtype)

    def diagonal(self, rows: Array) -> Array:
        return self.formula.diagonal(self.everything.terms[rows])

    def sources(self, rows: Array) -> sparse.SparseRows:
        return self.everything._replace(rows=rows)

    def targets(self, rows: Array) -> sparse.IndexedPoints:
        size = len(rows) if len(rows) < _LEAST_SPLIT else -(-len(rows) // 2)
        size = min(round_up(max(size, 1), LANES), _MOST_INDEXED)

        def invert(first: int) -> sparse.InvertedIndex:
            return sparse.invert(self.sources(rows[first : first + size]), len(self.centre), first)

        return sparse.IndexedPoints(parallel_map(invert, range(0, len(rows), size)), len(rows))

    def block(self, rows: Array) -> Block:
        return new_block(self.matrix(self.sources(rows), self.targets(rows)), self.diagonal(rows))

    def matrix(
        self, sources: sparse.SparseRows, targets: sparse.IndexedPoints, out: Array | None = None
    ) -> Array:
        if out is None:
            out = aligned((len(sources.rows), round_up(targets.size, LANES)), zero=False)
        parallel_map(lambda b: sparse.fill_matrix(self.formula, sources, b, out), targets.parts)
        return out

    def sums(
        self, sources: sparse.SparseRows, coefs: CSR, targets: sparse.IndexedPoints, outputs: int
    ) -> Array:
        out = aligned((outputs, round_up(targets.size, LANES)))

        def add(part: sparse.InvertedIndex) -> None:
            values = aligned((len(part.terms),), zero=False)
            sparse.add_sums(self.formula, sources, coefs, part, values, out)

        parallel_map(add, targets.parts)
        return out[:, : targets.size]


def _dense_cost(columns: int, dtype: np.dtype) -> float:
    return (columns + 24) * dtype.itemsize / (16 * LANES)


def _sparse_cost(points: Points) -> float:
    shares = points.filled / points.X.shape[0]
    return 2.5 + 1.5 * float(shares @ shares)


def kernel_of(
    formula: Formula, points: Points, memory: float, *, centred: bool
) -> DenseKernel | SparseKernel:
    """Whichever form gives values sooner. Centring leaves RBF as it is, and keeps its digits."""
    rows, columns = points.X.shape
    expandable = not is_sparse(points.X) or (columns <= _NARROW and 8 * rows * columns <= memory)
    if not expandable or _sparse_cost(points) <= _dense_cost(columns, FLOAT32):
        centre = points.sparse_centre if centred else np.zeros(columns)
        return SparseKernel.of(formula, points, centre)
    kernel = DenseKernel.of(formula, points, points.means if centred else np.zeros(columns))
    if formula.kind == RBF and -2 * kernel.terms.min() > _CANCELLING:
        return replace(kernel, formula=formula._replace(by_differences=True))
    return kernel
