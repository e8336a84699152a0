"""Minimise the sum of w (y - b - x'c)² + alpha |c|² for each target, perhaps with c >= 0.

Among equally good coefficients c, the shortest is wanted. The intercept b is not penalised.
"""

from dataclasses import dataclass

import numpy as np

from truefit.compute.compile import Array
from truefit.solvers.centred import CentredSystem
from truefit.solvers.least_squares.factor import Factor
from truefit.solvers.least_squares.moments import Moments
from truefit.solvers.least_squares.passes import Passes


@dataclass(frozen=True)
class Problem:
    source: Passes | Moments  # rows in memory, or all that is kept of a stream's or a cluster's
    alphas: Array  # one for each target
    positive: bool = False
    direct: bool = False  # factorise even where sparse data would iterate

    @property
    def passes(self) -> Passes:
        assert isinstance(self.source, Passes)
        return self.source


@dataclass(frozen=True)
class Solution:
    coef: Array  # (features, targets)
    intercepts: Array
    rank: int | None = None  # iteration does not find it
    factor: Factor | None = None  # at the least alpha; wide data has none
    root: Array | None = None  # instead, a small F with FF' = AA'

    def singular_values(self) -> Array:
        """Of the centred, weighted X, largest first. Only where the rank is known."""
        matrix = self.factor.reduced()[0] if self.factor else self.root
        assert matrix is not None
        values = np.zeros(min(self.factor.rows if self.factor else len(matrix), len(self.coef)))
        values[: self.rank] = np.linalg.svd(matrix, compute_uv=False)[: self.rank]
        return values


def projected_descent(A: CentredSystem, coef: Array, alphas: Array, *, positive: bool) -> Array:
    """Minus half the gradient, less the part that a bound holds."""
    descent = A.rmatvec(A.b - A.matvec(coef)) - alphas * coef
    return np.where(coef > 0, descent, np.maximum(descent, 0.0)) if positive else descent


def kkt_residual(A: CentredSystem, coef: Array, alphas: Array, *, positive: bool = False) -> float:
    """The certificate: the largest entry of the projected gradient, at unit columns and targets."""
    descent = projected_descent(A, coef, alphas, positive=positive)
    varying = A.norms > A.noise
    sizes = np.sqrt(A.norms[varying, None] ** 2 + alphas) * np.linalg.norm(A.b, axis=0)
    return float((np.abs(descent[varying]) / np.where(sizes > 0, sizes, 1.0)).max(initial=0.0))
