"""A factorised least-squares problem, and what follows from it without the rows."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import lapack

from truefit.compute.compile import Array
from truefit.solvers.least_squares.batch import Batch, choose_units
from truefit.solvers.least_squares.moments import Moments, summarise

# Below this share of a column's norm, doubled-precision elimination has only its own rounding.
ARITHMETIC_NOISE = 2e-14
_WORK_BLOCK = 64  # the most columns that LAPACK reflects at once


def noise_levels(rounding: Array, raw_norms: Array, shifted_norms: Array) -> Array:
    """How much of each column may be rounding: its own type's, or the arithmetic's."""
    return np.maximum(rounding * raw_norms, ARITHMETIC_NOISE * shifted_norms)


@dataclass(frozen=True)
class Factor:
    """The centred, weighted columns `basis` of X are Q @ triangle, with Q orthonormal.

    The other columns of X, then the targets, are regressed on the basis. All is in the data's
    own units. A ridge penalty counts as extra rows, sqrt(alpha) I against targets of zero.
    """

    basis: Array
    dependent: Array
    triangle: Array
    slopes: Array  # (basis, dependent + targets)
    intercepts: Array  # (targets,)
    residual_norms: Array  # (targets,)
    means: Array  # of X and then Y; zeros without an intercept
    noise: Array  # of each column of X
    rounding: Array
    weight: float
    rows: int
    centred: bool
    alpha: float

    @property
    def rank(self) -> int:
        return len(self.basis)

    @property
    def features(self) -> int:
        return len(self.noise)

    @property
    def dependence(self) -> Array:
        """The dependent columns as mixes of the basis, without the terms that are mere rounding."""
        mixes = self.slopes[:, : len(self.dependent)]
        if not mixes.size:
            return mixes
        scaled = self.triangle / (unit := self.noise[self.basis] + np.abs(self.triangle.diagonal()))
        sizes = np.abs(mixes) * (np.sqrt(np.einsum("ij,ij->j", scaled, scaled)) * unit)[:, None]
        return np.where(sizes > self.noise[self.dependent], mixes, 0.0)

    def reduced(self) -> tuple[Array, Array]:
        """Q'X and Q'Y: a problem of `rank` rows with the same solutions."""
        X = np.empty((self.rank, self.features))
        X[:, self.basis] = self.triangle
        X[:, self.dependent] = self.triangle @ self.dependence
        return X, self.triangle @ self.slopes[:, len(self.dependent) :]

    def intercepts_for(self, coef: Array) -> Array:
        return np.asarray(self.means[self.features :] - self.means[: self.features] @ coef)

    def shortest_solution(self) -> tuple[Array, Array]:
        """Coefficients (features, targets) of least norm, and their intercepts."""
        coef = self.shorten(self.slopes[:, len(self.dependent) :])
        return coef, self.intercepts_for(coef) if len(self.dependent) else self.intercepts

    def shorten(self, basic: Array) -> Array:
        """The shortest coefficients on all columns that fit as these do on the basis alone."""
        coef = np.zeros((self.features, basic.shape[1]))
        coef[self.basis] = basic
        if len(self.dependent) and (mixes := self.dependence).any():
            # Whatever the dependent columns take on, the basis gives up.
            linked, live = mixes.any(axis=1), mixes.any(axis=0)
            coef[self.dependent[live]] = ridge_of_one(mixes[linked][:, live], basic[linked])
            coef[self.basis] -= mixes @ coef[self.dependent]
        return coef

    def moments(self) -> Moments:
        """Moments of rows that stand for the fitted ones, so that more rows can join them."""
        X, Y = self.reduced()
        d, targets = self.features, Y.shape[1]
        spread = Batch(
            np.vstack([X, np.zeros((targets, d))]), np.vstack([Y, np.diag(self.residual_norms)])
        )
        units = choose_units(spread, centre=False)
        moments, ones = summarise(spread, units), d + targets
        moments.sums[:, :, ones] = 0.0  # these rows are deviations, and their shift is the mean
        moments.sums[0, ones, ones] = self.weight
        moments.sums[0, range(d), range(d)] -= self.alpha * units.scale[:d] * units.scale[:d]
        units.shift[:ones] = self.means
        return replace(moments, rounding=self.rounding, rows=self.rows)


def join_targets(factors: list[Factor]) -> Factor:
    """One factor from those of the same X and basis for consecutive groups of targets."""
    first = factors[0]
    shared, d = len(first.dependent), first.features
    return replace(
        first,
        slopes=np.hstack(
            [first.slopes[:, :shared], *(part.slopes[:, shared:] for part in factors)]
        ),
        intercepts=np.concatenate([part.intercepts for part in factors]),
        residual_norms=np.concatenate([part.residual_norms for part in factors]),
        means=np.concatenate([first.means[:d], *(part.means[d:] for part in factors)]),
    )


def ridge_of_one(A: Array, b: Array) -> Array:
    """The t that minimises |b - A t|² + |t|². Sorting and pivoting make QR safe at any scaling."""
    stacked = np.vstack([np.asarray_chkfinite(A), np.eye(A.shape[1])])
    order = np.argsort(-np.abs(stacked).max(axis=1), kind="stable")
    padded = np.vstack([np.asarray_chkfinite(b), np.zeros((A.shape[1], b.shape[1]))])
    room = _WORK_BLOCK * (max(A.shape[1], b.shape[1]) + _WORK_BLOCK + 1)
    factors, pivots, scalars, _, _ = lapack.dgeqp3(stacked[order], lwork=room)
    projected = lapack.dormqr("L", "T", factors, scalars, padded[order], room)[0]
    solved = lapack.dtrtrs(factors[: A.shape[1]], projected[: A.shape[1]])[0]
    return np.asarray(solved[np.argsort(pivots)])
