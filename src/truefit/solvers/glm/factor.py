"""The inverse of a Hessian that may be singular, or nearly so.

Pivoted Cholesky factorisation takes the directions that the Hessian's own digits resolve. The
curvature of the rest is measured again from the rows, which tells a nearly dependent column, such
as the cube of a calendar year, from one that only rounding keeps from being dependent.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.linalg import lapack, solve_triangular

from truefit.compute.compile import Array
from truefit.solvers.glm.objective import Objective

_SOUND_PIVOT = 1e-10  # of a Hessian with a unit diagonal
_WEAK_PIVOT = 1e-2  # a projection that divides by less is refined on the rows
_PROJECTION_ERROR = 1e-13  # a bound on a residual's rounding, after that
_MOST_MEASURED = 256  # directions; more than this are dependent because the rows are too few


@dataclass(frozen=True)
class HessianFactor:
    """For theta made flat. The pseudo-inverse is (R'R)⁻¹ on the basis, plus FF'."""

    basis: Array | slice
    triangle: Array  # R
    faint: Array  # F: directions of little curvature, scaled to have a curvature of 1
    flat: Array  # a column for each direction with no curvature

    @classmethod
    def of(cls, objective: Objective, hessian: Array) -> Self:
        diagonal = hessian.diagonal()
        triangle, failed = lapack.dpotrf(hessian.T, lower=True, clean=False)
        if not failed and (triangle.diagonal() ** 2 > _SOUND_PIVOT * diagonal).all():
            none = np.empty((len(hessian), 0))
            return cls(slice(None), triangle.T, none, none)
        norms = np.sqrt(np.where(diagonal > 0, diagonal, 1.0))
        unit = hessian / norms / norms[:, None]
        triangle, pivots, rank, _ = lapack.dpstrf(unit, tol=_SOUND_PIVOT)
        basis, rest = pivots[:rank] - 1, pivots[rank:] - 1
        # Each remaining column less its projection on the basis.
        residuals = np.zeros((len(hessian), len(rest)))
        residuals[basis] = -_solve_upper(triangle[:rank, :rank], triangle[:rank, rank:])
        residuals[rest, np.arange(len(rest))] = 1.0
        residuals[np.abs(residuals) < _PROJECTION_ERROR / 10] = 0.0
        directions = residuals / norms[:, None]
        factor = cls(basis, triangle[:rank, :rank] * norms[basis], directions[:, :0], directions)
        met = np.abs(residuals).T @ diagonal > 0  # an empty column needs no measuring
        if not 0 < met.sum() <= _MOST_MEASURED:
            return factor
        doubtful = directions[:, met].T.reshape(-1, *objective.shape)
        if triangle.diagonal()[:rank].min(initial=1.0) ** 2 < _WEAK_PIVOT:
            for direction in doubtful:
                left = objective.hessian_times(direction)
                direction -= factor.solve(left.ravel()).reshape(objective.shape)
        faint, flat = _split_by_curvature(objective, hessian, doubtful)
        return replace(factor, faint=faint, flat=np.hstack([flat, directions[:, ~met]]))

    def solve(self, gradient: Array) -> Array:
        step = np.zeros(len(gradient))
        if len(self.triangle):
            step[self.basis] = lapack.dpotrs(self.triangle.T, gradient[self.basis], lower=True)[0]
        if self.faint.size:
            step += self.faint @ (gradient @ self.faint)
        return step

    def root(self) -> Array:
        """A matrix T for which TT' is the pseudo-inverse."""
        of_basis = np.zeros((len(self.faint), len(self.triangle)))
        of_basis[self.basis] = _solve_upper(self.triangle, np.eye(len(self.triangle)))
        return np.hstack([of_basis, self.faint])


def _solve_upper(triangle: Array, right: Array) -> Array:
    """SciPy 1.13 refuses an empty triangle, which fully separated classes leave."""
    return np.asarray(solve_triangular(triangle, right)) if len(triangle) else right


def _split_by_curvature(
    objective: Objective, hessian: Array, directions: Array
) -> tuple[Array, Array]:
    """The faint and the flat directions in the span of these, which are each shaped as theta."""
    in_noise_units = directions / _noise_along(objective, hessian, directions)[:, None, None]
    curvatures, mixes = np.linalg.eigh(objective.hessian_within(in_noise_units))
    real = curvatures > max(1.0, 1e-14 * curvatures[-1])
    mixed = in_noise_units.reshape(len(directions), -1).T @ mixes
    return mixed[:, real] / np.sqrt(curvatures[real]), mixed[:, ~real]


def _noise_along(objective: Objective, hessian: Array, directions: Array) -> Array:
    """The root of the curvature that rounding could give each direction, had it none of its own.

    A value's rounding is the same for every class, so it cancels where classes move together.
    """
    blocks = np.einsum("kjlj->jkl", hessian.reshape(objective.shape * 2))
    of_columns = np.einsum("dkj,jkl,dlj->dj", directions, blocks, directions)
    of_ones = np.einsum("dkj,kl,dlj->dj", directions, blocks[-1], directions)
    of_values = objective.coordinates.noise(np.sqrt(np.abs(of_columns)), np.sqrt(np.abs(of_ones)))
    lengths = np.abs(directions).reshape(len(directions), -1) @ np.sqrt(hessian.diagonal())
    return np.asarray(of_values + _PROJECTION_ERROR * lengths)
