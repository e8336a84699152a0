"""Exact linear dependences among the training features, and the new rows that break them.

With z = (features - their mean) / their range, a dependence is a unit vector v with z'v = 0 in
every training row. Any multiple of v can be added to a model without changing its fit, so the
training rows do not determine the prediction where z'v is not 0: it is not estimable.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from truefit.compute.compile import Array
from truefit.compute.matrices import Columns, Matrix, is_sparse
from truefit.model.interface.predictor import Arrays, Shapes
from truefit.model.interface.training import Scaling

MOST_FEATURES = 1000  # the search takes time with their cube

_EXACT = 1e-11  # the mean square of z'v: above a Gram matrix's rounding, and below any noise
_BROKEN = 1e-4  # the size of z'v at a new row
_NO_PART = 1e-9  # an entry of v that is only rounding
_MOST_RANK = 0.9  # of the rows; past it, nearly any new row would be flagged for want of rows

# Adds up a function of the features over all the training rows, a batch at a time.
AddUp = Callable[[Callable[[Matrix], Array]], Array]


@dataclass(frozen=True)
class Dependences:
    """An orthonormal basis of the null space of the training rows."""

    scaling: Scaling
    basis: Array  # (features, dependences)

    @classmethod
    def find(cls, sample: Matrix, ranges: Array, rows: int, add_up: AddUp) -> Self | None:
        """Those that hold in a sample, which seldom has any, are checked on all `rows`."""
        size = len(ranges)
        every_direction = cls(Scaling(sample[:].mean(axis=0), ranges), np.eye(size))
        found = every_direction._narrowed(every_direction._gram(sample) / sample.shape[0])
        if found.basis.size and sample.shape[0] < rows:
            found = found._narrowed(add_up(found._gram) / rows)
        rank = 1 + size - found.basis.shape[1]  # with the intercept
        return found if found.basis.size and rank <= _MOST_RANK * rows else None

    def _narrowed(self, gram: Array) -> Self:
        mean_squares, directions = np.linalg.eigh(gram)
        return replace(self, basis=self.basis @ directions[:, mean_squares < _EXACT])

    def _gram(self, X: Matrix) -> Array:
        residuals = self._residuals(X)
        return np.asarray(residuals.T @ residuals)

    def _residuals(self, X: Matrix) -> Array:
        """z'v for each row and dependence. Most features take no part, and are not read."""
        used = np.flatnonzero(np.abs(self.basis).max(axis=1) > _NO_PART)
        scaling = Scaling(self.scaling.centres[used], self.scaling.scales[used])
        read = X[:, used].toarray() if is_sparse(X) else Columns([X.columns[at] for at in used])
        return np.asarray(scaling.features(read) @ self.basis[used])

    def broken(self, X: Matrix) -> Array:
        """For each row and feature, whether the feature is in a dependence that the row breaks."""
        with np.errstate(over="ignore", invalid="ignore"):  # a wild value has a flag of its own
            return np.asarray(np.abs(self._residuals(X) @ self.basis.T) > _BROKEN)

    def to_arrays(self) -> Arrays:
        scaling = np.array([self.scaling.centres, self.scaling.scales])
        return {"dependences": self.basis, "dependence_scaling": scaling}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self | None:
        if "dependences" not in arrays:
            return None
        centres, scales = arrays["dependence_scaling"]
        return cls(Scaling(centres, scales), arrays["dependences"])

    def shapes(self, features: int) -> Shapes:
        basis = (features, max(self.basis.shape[-1], 1))
        return {"dependences": basis, "dependence_scaling": (2, features)}
