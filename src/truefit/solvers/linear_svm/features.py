"""X for the problems of `penalised.py`, with the forms of it that several classes can share."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from truefit.compute.compile import Array
from truefit.compute.matrices import Matrix, NotFiniteError, dense, is_sparse
from truefit.solvers.linear_svm.coordinate_ascent import shrinkage
from truefit.solvers.linear_svm.products import sparse_is_cheaper
from truefit.solvers.points import Points, to_csr

_OFFSET = 5  # squares about zero over those about the mean: a mean of two standard deviations
_LEAST_AXIS = 1e-14  # of the largest sum of squares; an axis with less holds only rounding


class Rotation(NamedTuple):
    """The same rows on other orthonormal axes, which changes no L2 penalty."""

    features: "Features"
    restore: Callable[[Array, float], tuple[Array, float]]  # the weights and the intercept


@dataclass(frozen=True)
class Features:
    points: Points
    squares: Array  # the sum of each column's, about zero, since a penalised intercept is no mean
    intercept_scaling: float

    @classmethod
    def of(cls, X: Matrix, intercept_scaling: float) -> "Features":
        """Raises `NotFiniteError` unless the squares are finite."""
        points = Points.of(X)
        with np.errstate(over="ignore"):
            squares = points.squares + X.shape[0] * points.means**2
            if not squares.sum() < np.inf:
                raise NotFiniteError
        return cls(points, squares, intercept_scaling)

    @property
    def X(self) -> Matrix:
        return self.points.X

    @cached_property
    def by_rows(self) -> Matrix:
        """In the form whose rows are quickest to visit."""
        rows, columns = self.X.shape
        if sparse_is_cheaper(self.points.filled.sum() / rows, columns):
            return to_csr(self.X)
        return dense(self.X)

    @cached_property
    def factors(self) -> Array | None:
        return shrinkage(self.squares)

    @cached_property
    def offset_columns(self) -> Array:
        """Heavy ones that lie far from zero, as a year does, and so nearly repeat the constant."""
        if self.factors is None:
            return np.empty(0, np.intp)
        far = self.squares > _OFFSET * self.points.squares
        return np.flatnonzero(far & (self.factors < 1))

    @cached_property
    def offsets_apart(self) -> Rotation:
        """The offset columns and the constant on their own principal axes, after the others."""
        X = self.with_constant
        heavy = np.append(self.offset_columns, X.shape[1] - 1)
        light = np.delete(np.arange(X.shape[1]), heavy)
        block = dense(X[:, heavy])
        axes = np.linalg.svd(block, full_matrices=False).Vh.T
        rotated = sparse.hstack([to_csr(X[:, light]), to_csr(block @ axes)], "csr")

        def restore(weights: Array, _: float) -> tuple[Array, float]:
            theta = np.empty(X.shape[1])
            theta[light] = weights[: len(light)]
            theta[heavy] = axes @ weights[len(light) :]
            return theta[:-1], self.intercept_scaling * theta[-1]

        return Rotation(Features.of(rotated, 0.0), restore)

    @cached_property
    def row_space(self) -> Rotation:
        """Dense rows on their principal axes, which span the optimal weights."""
        X = self.by_rows
        squares, vectors = np.linalg.eigh(X @ X.T)
        kept = squares >= _LEAST_AXIS * squares[-1]
        lengths = np.sqrt(np.maximum(squares[kept], np.finfo(float).tiny))
        scores = np.ascontiguousarray(vectors[:, kept] * lengths)
        mixtures = vectors[:, kept] / lengths  # of the rows, that the axes are

        def restore(weights: Array, intercept: float) -> tuple[Array, float]:
            return mixtures @ weights @ X, intercept

        return Rotation(Features.of(scores, self.intercept_scaling), restore)

    @cached_property
    def with_constant(self) -> Matrix:
        return _bordered(self.X, self.intercept_scaling, np.empty(0))

    @cached_property
    def with_pins(self) -> Matrix:
        return _bordered(self.X, 0.0, np.full(2, -self.intercept_scaling))


def _bordered(X: Matrix, constant: float, below: Array) -> Matrix:
    """X beside a constant column, above rows that are zero but for that column."""
    rows, columns = X.shape
    column = np.append(np.full(rows, constant), below)
    if is_sparse(X):
        indptr = np.pad(X.indptr, (0, len(below)), "edge")
        longer = sparse.csr_array((X.data, X.indices, indptr), (len(column), columns))
        return sparse.hstack([longer, sparse.csr_array(column[:, None])], "csr", np.float64)
    bordered = np.zeros((len(column), columns + 1), order="F" if np.isfortran(X) else "C")
    bordered[:rows, :columns] = X
    bordered[:, columns] = column
    return bordered
