"""Newton-CG steps, for a Hessian too large to form (Lin, Weng and Keerthi 2008)."""

import numpy as np

from truefit.compute.compile import Array
from truefit.solvers.glm.newton import Step, Stepper, TooSlowError
from truefit.solvers.glm.objective import Objective, Point
from truefit.solvers.least_squares.conjugate_gradients import advance

# The preconditioner is the penalty plus this share of the loss's diagonal. On text the whole
# diagonal does worse than none (Hsia, Chiang and Lin 2018).
_DIAGONAL_SHARE = 0.01
_QUICK_SOLVE = 12  # products; after a longer solve the preconditioner is made again
_LOOSEST, _TIGHTEST = 0.1, 1e-4  # by how much a solve shrinks the residual's square
_PROVING = 1e-8  # the same, where only that can show that the decrement is not understated
_MOST_PRODUCTS = 2000  # in one solve


class ConjugateStepper(Stepper):
    """Raises `TooSlowError` after `allowance` products with the Hessian."""

    def __init__(self, objective: Objective, allowance: float = np.inf) -> None:
        super().__init__(objective)
        self._allowance = allowance
        self.forget()

    def forget(self) -> None:
        self._diagonal: Array | None = None
        self._shrinkage = _LOOSEST

    def step(self, point: Point, enough: float) -> Step:
        if self._diagonal is None:
            self._diagonal = self.objective.loss_diagonal()
        step = self._solve(point.gradient, enough)
        nearness = np.sqrt(step.decrement / max(point.value, enough))
        self._shrinkage = min(max(nearness, _TIGHTEST), _LOOSEST)
        return step

    def _solve(self, gradient: Array, enough: float) -> Step:
        objective, l2 = self.objective, self.objective.penalty.l2
        assert self._diagonal is not None
        preconditioner = _reciprocal(np.add(l2, _DIAGONAL_SHARE * self._diagonal, order="C"))
        # No direction is flatter than the penalty, so this bounds what a residual may yet gain.
        bounded = l2[: objective.coordinates.columns].all()
        flattest = np.where(l2 > 0, _reciprocal(l2), preconditioner)

        step = np.zeros(gradient.shape)
        residual = np.negative(gradient, order="C")
        direction = objective.without_common_shift(preconditioner * residual)
        first_size = size = float(np.vdot(residual, direction))
        decrement = 0.0
        for products in range(_MOST_PRODUCTS):
            left = np.vdot(residual * flattest, residual) if bounded else np.inf
            goal = first_size * (self._shrinkage if decrement > enough else _PROVING)
            if products and left < enough / 2:
                return Step(step, decrement + left)
            if size <= goal:
                break
            product = self._times(direction)
            curvature = float(np.vdot(direction, product))
            if not curvature > 0:
                break
            decrement += size * size / curvature
            direction = direction.copy()  # a cluster may need the last one again
            moving = (step.ravel(), residual.ravel(), direction.ravel())
            size = advance(*moving, product.ravel(), preconditioner.ravel(), size / curvature, size)
            direction = objective.without_common_shift(direction)
            if products == _QUICK_SOLVE:
                self._diagonal = None
        else:
            decrement = max(decrement, 2 * enough)  # an unfinished solve proves nothing
        return Step(step, float(decrement))

    def _times(self, direction: Array) -> Array:
        self._allowance -= 1
        if self._allowance < 0:
            raise TooSlowError
        return self.objective.hessian_times(direction)


def _reciprocal(values: Array) -> Array:
    """With zero for an empty column."""
    return np.asarray(np.divide(1, values, out=np.zeros_like(values), where=values > 0))
