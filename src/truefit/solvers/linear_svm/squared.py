"""The squared losses of support vector machines, for Newton's method in `solvers/glm`.

They have no second derivative at the margin. The method needs only the one on either side
(Mangasarian 2002, "A finite Newton method for classification").
"""

from dataclasses import dataclass

import numpy as np

from truefit.compute.compile import REORDER, Array, compiled
from truefit.solvers.glm.losses import Derivatives, Loss


@dataclass(frozen=True)
class SquaredExcess(Loss):
    """max(0, |y - eta| - epsilon)² or, with no `epsilon`, max(0, 1 - y eta)² for y of ±1."""

    epsilon: float | None
    least_curvature: float  # of a row that has no loss, over that of one that has
    is_smooth = False

    def derivatives(self, y: Array, weights: Array, eta: Array) -> Derivatives:
        curvature = np.empty_like(eta)
        one_sided = self.epsilon is None
        loss = _squared_excess(y, weights, self.epsilon or 0.0, one_sided, eta[0], curvature[0])
        np.maximum(curvature, 2 * self.least_curvature * weights, out=curvature)
        return Derivatives(loss, eta, curvature)

    def link(self, means: Array) -> Array:
        return means


@compiled(fastmath=REORDER)
def _squared_excess(
    y: Array, weights: Array, epsilon: float, one_sided: bool, eta: Array, curvature: Array
) -> float:
    """The loss. The slopes replace eta."""
    loss = 0.0
    for i in range(len(y)):
        error = eta[i] - y[i]
        free = error * y[i] > 0 if one_sided else abs(error) < epsilon
        excess = 0.0 if free else error - np.copysign(epsilon, error)
        loss += weights[i] * excess * excess
        eta[i] = 2 * weights[i] * excess
        curvature[i] = 0.0 if free else 2 * weights[i]
    return loss
