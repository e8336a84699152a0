"""The centred, weighted problem as a matrix A and targets b, for routes with no Gram of columns."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from truefit.compute.blocks import row_blocks
from truefit.compute.compile import Array
from truefit.compute.matrices import NotFiniteError, column_sums, is_sparse
from truefit.compute.threads import parallel_map
from truefit.solvers.least_squares.batch import Batch
from truefit.solvers.least_squares.factor import noise_levels

_BLOCK_VALUES = 1 << 17  # of a dense X, centred while they are in the cache
_SAFE_SIZES = (1e-50, 1e50)  # of values whose products in fours stay inside float64


class Centred:
    """A = diag(roots) (X - means) and b likewise, over the rows that have weight.

    A is `stored - outer(roots, unsubtracted)`: sparse columns keep their zeros.
    """

    def __init__(self, batch: Batch, *, centre: bool) -> None:
        self.batch, self.centre = batch, centre
        if batch.present_rows < len(batch.Y):
            batch = batch[np.flatnonzero(batch.roots)]
        self.roots = batch.roots
        self.shape, self.weight = batch.X.shape, float(self.roots @ self.roots)
        self._shares = self.roots**2 / self.weight * centre
        with np.errstate(over="ignore", invalid="ignore"):
            self.b, self.target_means, _ = self._centre_dense(batch, batch.Y)
            centre_features = self._centre_sparse if is_sparse(batch.X) else self._centre_dense
            self.stored, self.means, squares = centre_features(batch, batch.X)
            dense = not is_sparse(batch.X)
            self.unsubtracted = self.means * (0 if dense else self._has_zeros)
            self.norms = np.sqrt(np.maximum(squares - self.weight * self.unsubtracted**2, 0.0))
        proved = batch is self.batch and np.isfinite(squares).all()
        if not (np.isfinite(self.batch.Y).all() and (proved or np.isfinite(self._values).all())):
            raise NotFiniteError

    def _centre_dense(self, batch: Batch, values: Any) -> tuple[Any, Array, Array]:
        """The matrix, the means, and the columns' sums of squares."""
        values = np.asarray(values)
        stored, (means, squares) = np.empty_like(values, np.float64), np.empty((2, values.shape[1]))

        def fill(span: slice) -> None:
            # The first row goes first, to cancel any offset.
            first, block = values[0, span].astype(np.float64) * self.centre, stored[:, span]
            with np.errstate(over="ignore", invalid="ignore"):
                np.subtract(values[:, span], first, out=block)
                block -= (drift := self._shares @ block)
                if batch.weights is not None:
                    block *= self.roots[:, None]
                means[span], squares[span] = first + drift, np.einsum("ij,ij->j", block, block)

        parallel_map(fill, row_blocks(len(means), max(_BLOCK_VALUES // len(values), 1024)))
        return stored, means, squares

    def _centre_sparse(self, batch: Batch, X: Any) -> tuple[Any, Array, Array]:
        """Only a column with no zeros can be far from zero, so only those are shifted."""
        counts, sums, squares = column_sums(X, batch.weights)
        means, values = sums / self.weight * self.centre, X.data.astype(np.float64, copy=False)
        self._has_zeros = counts < X.shape[0]
        if shifted := self.centre and not self._has_zeros.all():
            values = values - (means * ~self._has_zeros)[X.indices]
        if batch.weights is not None:
            values = values * np.repeat(self.roots, np.diff(X.indptr))
        stored = sparse.csr_array((values, X.indices, X.indptr), shape=X.shape)
        if shifted:
            # The means of the shifted columns are now known to more digits.
            drift = (self._shares / self.roots) @ stored * ~self._has_zeros
            stored.data -= drift[X.indices] * np.repeat(self.roots, np.diff(X.indptr))
            means, squares = means + drift, column_sums(stored)[2]
        return stored, means, squares

    @property
    def _values(self) -> Array:
        return self.batch.X.data if is_sparse(self.batch.X) else np.asarray(self.batch.X)

    @property
    def level(self) -> Array:
        """The direction that centring has emptied, as a unit column; or no column."""
        return (
            self.roots[:, None] / np.sqrt(self.weight)
            if self.centre
            else np.empty((len(self.b), 0))
        )

    def units(self) -> tuple[float, float]:
        """What X and Y must be divided by, if their squares would leave the range of float64."""
        least, most = _SAFE_SIZES
        safe = least < self.norms.max() < most and np.abs(self.means).max() < most
        return 1.0 if safe else _unit(self._values), _unit(self.batch.Y)

    def densified(self) -> "Centred":
        if not is_sparse(self.stored):
            return self
        return Centred(replace(self.batch, X=self.batch.X.toarray()), centre=self.centre)

    def times(self, coef: Array) -> Array:
        image = self.stored @ coef
        if is_sparse(self.stored):
            image -= np.multiply.outer(self.roots, self.unsubtracted @ coef)
        return np.asarray(image)

    def transposed_times(self, u: Array) -> Array:
        if not is_sparse(self.stored):
            return np.asarray((u.T @ self.stored).T)
        return np.asarray(self.turned @ u - np.multiply.outer(self.unsubtracted, self.roots @ u))

    @cached_property
    def turned(self) -> Any:
        return self.stored.T

    def row_cross(self, means: Array) -> Array:
        """The c for which centring takes outer(c, roots) and its transpose from the rows' Gram."""
        return np.asarray(self.stored @ means - self.roots * (means @ means) / 2)

    def columns(self, chosen: Array) -> Array:
        """Some columns of A, dense."""
        if not is_sparse(self.stored):
            return np.asarray(self.stored[:, chosen])
        stored = self.stored[:, chosen].toarray()
        return np.asarray(stored - np.outer(self.roots, self.unsubtracted[chosen]))

    @cached_property
    def noise(self) -> Array:
        raw = np.sqrt(self.norms**2 + self.means**2 * self.weight)
        return noise_levels(self.batch.rounding, raw, self.norms)

    def intercepts_for(self, coef: Array) -> Array:
        return np.asarray(self.target_means - self.means @ coef)


def _unit(values: Array) -> float:
    (least, most), reach = _SAFE_SIZES, float(np.abs(values).max(initial=0))
    return 1.0 if reach == 0 or least < reach < most else reach
