"""The rows that a family is fitted on, and their standardisation."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from truefit.compute.blocks import row_blocks
from truefit.compute.compile import Array
from truefit.compute.matrices import Matrix, is_sparse, take_rows
from truefit.data.centring import Centring
from truefit.data.memory import design_of
from truefit.evaluation.columns import deviation
from truefit.model.features.preparation import Preparation

_BLOCK_VALUES = 1 << 20


@dataclass(frozen=True)
class Training:
    """Rows in memory."""

    preparation: Preparation
    X: Matrix  # as the family encodes them
    y: Array  # float64 quantities, or classes numbered from 0
    weights: Array | None = None
    groups: Array | None = None  # rows that any folds inside the fit must keep together
    calibrate: bool = True  # false where nobody will ask for probabilities

    def part(self, rows: Array) -> Self:
        """Some of the rows."""
        return replace(
            self,
            X=take_rows(self.X, rows),
            y=self.y[rows],
            weights=None if self.weights is None else self.weights[rows],
            groups=None if self.groups is None else self.groups[rows],
        )

    @cached_property
    def scaling(self) -> "Scaling":
        if is_sparse(self.X):
            numeric = self.preparation.numeric
            centres = np.zeros(self.X.shape[1])
            scales = np.ones(self.X.shape[1])
            centres[numeric], scales[numeric] = _location(self.X[:, numeric].toarray())
        else:
            values = np.asarray(self.X, np.float64)
            blocks = row_blocks(values.shape[1], _BLOCK_VALUES // len(values))
            centres, scales = np.hstack([_location(values[:, block]) for block in blocks])
        if self.y.dtype.kind != "f":
            return Scaling(centres, scales)
        return Scaling(centres, scales, float(self.y.mean()), float(deviation(self.y)) or 1.0)


@dataclass(frozen=True)
class Scaling:
    """Standardises features, and a quantity. Indicators and words keep their size, however rare."""

    centres: Array
    scales: Array
    target_centre: float = 0.0
    target_scale: float = 1.0

    def features(self, X: Matrix) -> Matrix:
        if is_sparse(X):
            centring = Centring(self.centres, 1 / self.scales)
            return design_of(X, np.empty(X.shape[0])).centred(centring).matrix()
        scaled = np.array(X, np.float64)
        scaled -= self.centres
        scaled /= self.scales
        return scaled

    def target(self, y: Array) -> Array:
        return (y - self.target_centre) / self.target_scale if y.dtype.kind == "f" else y

    def apply(self, X: Matrix, y: Array) -> tuple[Matrix, Array]:
        return self.features(X), self.target(y)

    def restore(self, coef: Array, intercept: Array | float) -> tuple[Array, Array]:
        """A line in scaled features as one in the features, which are `coef`'s last axis."""
        slopes = coef / self.scales
        return slopes, intercept - slopes @ self.centres


def _location(values: Array) -> tuple[Array, Array]:
    """Each column's centre and scale."""
    centres = values.min(axis=0)
    scales = np.ones_like(centres)
    indicator = ((values == 0) | (values == 1)).all(axis=0)
    measured = ~indicator & (centres < values.max(axis=0))
    centres[measured] = values[:, measured].mean(axis=0)
    scales[measured] = deviation(values[:, measured])
    return centres, np.where(scales > 0, scales, 1.0)
