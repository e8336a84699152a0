"""The unknown theta, and how it stands for the caller's coefficients and penalties.

Theta has a row for each output: the coefficients of the centred columns Z, and then the intercept
if there is one.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from truefit.compute.compile import Array
from truefit.compute.matrices import is_sparse
from truefit.data.centring import SAMPLE_ROWS, Centring, measure
from truefit.solvers.glm.problem import Coefficients, Problem

_LARGEST_POWER = 300  # of two, in a gradient
_LARGEST_PENALISED_SCALE = 2.0**300  # whose square, times a penalty, stays inside float64


@dataclass(frozen=True)
class Penalty:
    """For each column of theta."""

    l2: Array
    l1: Array

    @cached_property
    def has_l1(self) -> bool:
        return bool(self.l1.any())

    @cached_property
    def is_none(self) -> bool:
        return not (self.has_l1 or self.l2.any())


@dataclass(frozen=True)
class Coordinates:
    centring: Centring
    rounding: Array  # relative, of each column's values in their own type
    fit_intercept: bool

    @classmethod
    def of(cls, problem: Problem) -> Self:
        sample = problem.design.sample(SAMPLE_ROWS)
        # Scales would cost sparse rows a copy, and only guard against squares that overflow.
        shift, scale = measure(sample.X, shift=problem.fit_intercept, scale=not is_sparse(sample.X))
        if np.any(problem.l2) or np.any(problem.l1):
            scale = np.minimum(scale, _LARGEST_PENALISED_SCALE)
        return cls(Centring(shift, scale), sample.rounding, problem.fit_intercept)

    def rescaled(self, gradient: Array, penalised: bool) -> Self | None:
        """With new scales for any columns whose gradient is so extreme that their squares are lost.

        The sample may have missed a rare column's only values, or a wild one. A penalty makes a
        tiny column's coefficient negligible anyway.
        """
        powers = np.frexp(np.abs(gradient[:, : self.columns]).max(axis=0))[1]
        extreme = powers > _LARGEST_POWER if penalised else np.abs(powers) > _LARGEST_POWER
        if not extreme.any():
            return None
        shift, scale = self.centring
        scale = np.ldexp(scale, np.where(extreme, -powers, 0))
        return replace(self, centring=Centring(shift, scale))

    @property
    def columns(self) -> int:
        return len(self.rounding)

    @property
    def width(self) -> int:
        return self.columns + 1 if self.fit_intercept else self.columns

    def penalty(self, l2: float | Array, l1: float | Array) -> Penalty:
        scale = self.centring.scale
        return Penalty(self._widened(l2 * scale * scale), self._widened(l1 * scale))

    def to_theta(self, given: Coefficients) -> Array:
        shift, scale = self.centring
        theta = np.column_stack([given.coef / scale, given.intercepts + given.coef @ shift])
        return np.ascontiguousarray(theta[:, : self.width], np.float64)

    def to_coefficients(self, theta: Array) -> Coefficients:
        intercepts = theta[:, -1] if self.fit_intercept else np.zeros(len(theta))
        coef, intercepts = self.centring.restore(theta[:, : self.columns].T, intercepts)
        if len(theta) > 1:  # a shift that all classes share changes nothing
            intercepts -= intercepts.mean()
        return Coefficients(np.ascontiguousarray(coef.T), intercepts)

    def shortest(self, theta: Array, flat: Array) -> Array:
        """Theta moved along `flat` directions, one a column, to the coefficients of least norm."""
        sizes = np.tile(self._widened(self.centring.scale), len(theta))
        lengths = np.linalg.norm(flat * sizes[:, None], axis=0)
        flat = flat[:, lengths > 0] / lengths[lengths > 0]
        moves = np.linalg.lstsq(flat * sizes[:, None], theta.ravel() * sizes, rcond=1e-8)[0]
        return np.asarray(theta - (flat @ moves).reshape(theta.shape))

    def noise(self, norms: Array, norms_of_ones: Array) -> Array:
        """The rounding in sums of multiples of Z's columns. A row of `norms` has one sum's terms.

        Values were rounded before their shift came off, so a shift adds to it, by the norms that
        the same multiples of a column of ones have.
        """
        shifts = self._widened(np.abs(self.centring.shift) * self.centring.scale)
        return np.asarray((norms + shifts * norms_of_ones) @ self._widened(4 * self.rounding))

    def _widened(self, values: Array) -> Array:
        """With a zero for the intercept."""
        widened = np.zeros(self.width)
        widened[: self.columns] = values
        return widened
