"""Newton-CG steps, for a Hessian too large to form (Lin, Weng and Keerthi 2008)."""

import numpy as np

from truefit.compute.compile import Array
from truefit.solvers.glm.newton import Step, Stepper, TooSlowError
from truefit.solvers.glm.objective import Objective, Point
from truefit.solvers.glm.preconditioners import (
    ClassBlocks,
    Diagonal,
    Preconditioner,
    Search,
    reciprocal,
)

_QUICK_SOLVE = 12  # products; after a longer solve the diagonal is made again
_LOOSEST, _TIGHTEST = 0.1, 1e-4  # by how much a solve shrinks the residual's square
_PROVING = 1e-8  # the same, where only that can show that the decrement is not understated
_MOST_PRODUCTS = 2000  # in one solve


class ConjugateStepper(Stepper):
    """Raises `TooSlowError` after `allowance` products with the Hessian.

    The classes' blocks are made, and made again, once slow solves have cost as much as they do.
    """

    def __init__(self, objective: Objective, allowance: float = np.inf) -> None:
        super().__init__(objective)
        self._allowance = allowance
        self._is_penalised = objective.penalty.l2[: objective.coordinates.columns].all()
        self._blocks_cost = ClassBlocks.cost(objective) if self._is_penalised else np.inf
        self.forget()

    def forget(self) -> None:
        self._diagonal: Diagonal | None = None
        self._blocks: ClassBlocks | None = None
        self._slow_products = 0  # past `_QUICK_SOLVE` in their solve, since the last blocks
        self._shrinkage = _LOOSEST

    def step(self, point: Point, enough: float) -> Step:
        if self._diagonal is None:
            self._diagonal = Diagonal(self.objective)
        if self._slow_products > self._blocks_cost:
            self._spend(self._blocks_cost)
            self._blocks = None  # to free its memory first
            self._blocks = ClassBlocks(self.objective)
            self._slow_products = 0
        # No direction is flatter than the penalty, so this bounds what a residual may yet gain.
        l2 = self.objective.penalty.l2
        flattest = np.where(l2 > 0, reciprocal(l2), self._diagonal.scales)
        step = self._solve(point.gradient, enough, self._blocks or self._diagonal, flattest)
        nearness = np.sqrt(step.decrement / max(point.value, enough))
        self._shrinkage = min(max(nearness, _TIGHTEST), _LOOSEST)
        return step

    def _solve(
        self, gradient: Array, enough: float, preconditioner: Preconditioner, flattest: Array
    ) -> Step:
        objective = self.objective
        step = np.zeros(gradient.shape)
        residual = np.negative(gradient, order="C")
        direction = objective.without_common_shift(preconditioner.solve(residual))
        first_size = size = float(np.vdot(residual, direction))
        decrement = 0.0
        for products in range(_MOST_PRODUCTS):
            left = np.vdot(residual * flattest, residual) if self._is_penalised else np.inf
            goal = first_size * (self._shrinkage if decrement > enough else _PROVING)
            if products and left < enough / 2:
                return Step(step, decrement + left)
            if size <= goal:
                return Step(step, decrement)
            if self._blocks is None and self._slow_products > self._blocks_cost:
                break
            self._spend(1)
            product = objective.hessian_times(direction)
            curvature = float(np.vdot(direction, product))
            if not curvature > 0:
                return Step(step, decrement)
            decrement += size * size / curvature
            direction = direction.copy()  # a cluster may need the last one again
            search = Search(step, residual, direction, product)
            size = preconditioner.advance(search, size / curvature, size)
            direction = objective.without_common_shift(direction)
            if products >= _QUICK_SOLVE:
                self._diagonal = None
                self._slow_products += 1
        return Step(step, max(decrement, 2 * enough))  # an unfinished solve proves nothing

    def _spend(self, products: float) -> None:
        self._allowance -= products
        if self._allowance < 0:
            raise TooSlowError
