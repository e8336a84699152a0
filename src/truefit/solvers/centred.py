"""The problem as min |b - A c|² + alpha |c|², for the routes that take products with A.

A design's shift is only near the means. These routes have no Gram matrix of the columns in which
to take the rest away, so A and b are centred exactly here, and weighted.
"""

from functools import cached_property

import numpy as np
from scipy import sparse

from truefit.compute.blocks import row_blocks
from truefit.compute.compile import Array
from truefit.compute.matrices import Matrix, NotFiniteError, SparseMatrix, column_sums, is_sparse
from truefit.compute.threads import parallel_map
from truefit.data.centring import Centring
from truefit.data.design import MemoryDesign
from truefit.solvers.rank import noise_levels

_BLOCK_VALUES = 1 << 17  # of a dense X, centred while they are in the cache
_LEAST_SIZE = 1e-50  # of values whose products in fours stay inside float64
_MOST_SIZE = 1e50
SMALLEST_SQUARE = 1e-280  # a smaller sum of them may have underflowed, and has no reciprocal


class CentredSystem:
    """A = diag(roots) (X - means) and b likewise, over the rows that have weight.

    A is `stored - outer(roots, unsubtracted)`: sparse columns keep their zeros.
    """

    def __init__(self, design: MemoryDesign, *, centre: bool) -> None:
        self.design = design
        self.centre = centre
        present = design.present()
        self.shape = present.X.shape
        self.roots = present.roots
        self.weight = float(self.roots @ self.roots)
        with np.errstate(over="ignore", invalid="ignore"):
            self.b, self.target_means, _ = self._centre_dense(present.targets)
            if is_sparse(design.X):
                self.stored, self.means, self.unsubtracted, squares = self._centre_sparse(present)
            else:
                self.stored, self.means, squares = self._centre_dense(np.asarray(present.X))
                self.unsubtracted = np.zeros(design.columns)
            self.norms = np.sqrt(np.maximum(squares - self.weight * self.unsubtracted**2, 0.0))
        if (faint := np.flatnonzero(squares < SMALLEST_SQUARE)).size:
            self._measure_faint(faint)
        seen = present is design and np.isfinite(squares).all()
        if not (np.isfinite(design.y).all() and (seen or np.isfinite(self._values).all())):
            raise NotFiniteError

    def _measure_faint(self, columns: Array) -> None:
        """Their squares may have vanished, so the sums of their magnitudes stand for norms."""
        if not is_sparse(self.stored) or np.abs(self.stored.data).min(initial=1) < _LEAST_SIZE:
            self.norms[columns] = abs(self.stored[:, columns]).sum(axis=0)

    def _centre_dense(self, values: Array) -> tuple[Array, Array, Array]:
        """The matrix, the means, and the columns' sums of squares."""
        stored = np.empty_like(values, np.float64)
        means, squares = np.zeros((2, values.shape[1]))

        @np.errstate(over="ignore", invalid="ignore")
        def fill(span: slice) -> None:
            block = stored[:, span]
            if self.centre:
                means[span] = values[0, span]  # this cancels any offset
            np.subtract(values[:, span], means[span], out=block)
            if self.centre:
                rest = (self.roots**2 / self.weight) @ block
                block -= rest
                means[span] += rest
            if self.design.weights is not None:
                block *= self.roots[:, None]
            squares[span] = np.einsum("ij,ij->j", block, block)

        parallel_map(fill, row_blocks(len(means), max(_BLOCK_VALUES // len(values), 1024)))
        return stored, means, squares

    def _centre_sparse(self, design: MemoryDesign) -> tuple[SparseMatrix, Array, Array, Array]:
        """The matrix, the means, the part of them that it still holds, and its sums of squares."""
        counts, sums, squares = column_sums(design.X, design.weights)
        shift = np.zeros(design.columns)
        if self.centre:  # only a column with no zeros can be far from zero
            shift = np.where(counts == design.rows, sums / self.weight, 0.0)
        Z = design.centred(Centring(shift, np.ones(design.columns))).matrix()
        if shift.any():
            _, sums, squares = column_sums(Z, design.weights)
        if design.weights is not None:
            values = Z.data * np.repeat(self.roots, np.diff(Z.indptr))
            Z = sparse.csr_array((values, Z.indices, Z.indptr), shape=Z.shape)
        rest = sums / self.weight if self.centre else shift
        return Z, shift + rest, rest, squares

    @property
    def _values(self) -> Array:
        return self.design.X.data if is_sparse(self.stored) else np.asarray(self.design.X)

    @property
    def emptied(self) -> Array:
        """The direction that centring took from every column, as a unit column; or no column."""
        if not self.centre:
            return np.empty((len(self.b), 0))
        return np.asarray(self.roots[:, None] / np.sqrt(self.weight))

    @cached_property
    def units(self) -> tuple[float, float]:
        """What X and Y must be divided by, if their squares would leave the range of float64."""
        safe = _LEAST_SIZE < self.norms.max() < _MOST_SIZE and np.abs(self.means).max() < _MOST_SIZE
        return 1.0 if safe else _unit(self._values), _unit(self.design.y)

    @cached_property
    def noise(self) -> Array:
        raw_norms = np.hypot(self.norms, self.means * np.sqrt(self.weight))
        return noise_levels(self.design.rounding, raw_norms, self.norms)

    @cached_property
    def transposed(self) -> Matrix:
        return self.stored.T

    def matvec(self, coef: Array) -> Array:
        image = self.stored @ coef
        if is_sparse(self.stored):
            image -= np.multiply.outer(self.roots, self.unsubtracted @ coef)
        return np.asarray(image)

    def rmatvec(self, u: Array) -> Array:
        if not is_sparse(self.stored):
            return np.asarray((u.T @ self.stored).T)
        return np.asarray(
            self.transposed @ u - np.multiply.outer(self.unsubtracted, self.roots @ u)
        )

    def row_cross(self, means: Array) -> Array:
        """The c for which centring takes outer(c, roots) and its transpose from the rows' Gram."""
        return np.asarray(self.stored @ means - self.roots * (means @ means) / 2)

    def columns(self, chosen: Array) -> Array:
        """Some columns of A, dense."""
        stored = self.stored[:, chosen]
        if is_sparse(stored):
            stored = stored.toarray() - np.outer(self.roots, self.unsubtracted[chosen])
        return np.asarray(stored)

    def intercepts_for(self, coef: Array) -> Array:
        return np.asarray(self.target_means - self.means @ coef)


def _unit(values: Array) -> float:
    reach = float(np.abs(values).max(initial=0))
    return 1.0 if reach == 0 or _LEAST_SIZE < reach < _MOST_SIZE else reach
