"""Steps from a Hessian that is formed whole, and kept for as long as it serves."""

from abc import abstractmethod

import numpy as np

from truefit.compute.compile import Array
from truefit.solvers.glm.factor import HessianFactor
from truefit.solvers.glm.newton import Step, Stepper
from truefit.solvers.glm.objective import Objective, Point
from truefit.solvers.lasso.active_set import minimise_quadratic

MOST_FORMED = 8192  # unknowns of a Hessian that is formed; it then takes 0.5 GB
CHEAP_HESSIAN = 60  # gradients; conjugate gradients seldom need fewer

_FRESH_STEPS = 1  # that even a new Hessian would need
_FASTEST_RATE = 1e10  # by which a step is expected to shrink the decrement; keeps powers finite
_MOST_STALE_STEPS = 20  # worth waiting for, however costly a Hessian is


def hessian_cost(objective: Objective) -> float:
    """Roughly how many gradients take as long as forming and factorising one Hessian."""
    outputs, width = objective.shape
    rows, entries = objective.totals.rows, objective.totals.entries
    size = outputs * width
    forming = rows * (size + size**2 / 50)
    if outputs == 1:
        forming = min(forming, entries**2 / rows * 1.5 + 2 * entries + size**2 * 5)
    return float((forming + size**3 / 60 + 1e5) / gradient_work(objective))


def gradient_work(objective: Objective) -> float:
    """Roughly, in entries of X read."""
    outputs, totals = objective.loss.outputs, objective.totals
    return totals.entries * (1 + outputs / 8) + totals.rows * outputs * 8 + 2e5


class DirectStepper(Stepper):
    """Takes a new Hessian when the steps that it would save cost more than it does.

    The first may come from every `first_stride`-th row, or from the fit under another penalty.
    Unless the fit is `rough`, a last decrement allows for how stale its Hessian may be.
    """

    def __init__(self, objective: Objective, first_stride: int = 1, rough: bool = False) -> None:
        super().__init__(objective)
        self._patience = min(hessian_cost(objective) + _FRESH_STEPS, _MOST_STALE_STEPS)
        self._rough = rough
        self._last_decrement: float | None = None  # None while there is no Hessian
        first = objective.hessian(first_stride) if first_stride > 1 else objective.last_hessian()
        if first is not None:
            self._adopt(first)
            self._last_decrement = np.inf

    def step(self, point: Point, enough: float) -> Step:
        last = self._last_decrement
        if last is None:
            return self._fresh_step(point)
        step = self._solve(point)
        self._last_decrement = step.decrement
        very_fast = last >= step.decrement * _FASTEST_RATE or step.decrement <= 0
        rate = _FASTEST_RATE if very_fast else last / step.decrement
        if step.decrement <= enough and not self._rough:
            staleness = self.objective.staleness()
            if staleness == np.inf:  # one whole step will show which rows slide
                fresh = self._fresh_step(point)
                return fresh._replace(decrement=max(fresh.decrement, 2 * enough))
            step = step._replace(decrement=self._first_decrement(point) * staleness)
        if step.decrement <= enough * max(rate, 1.0) ** self._patience:
            return step
        return self._fresh_step(point)

    def forget(self) -> None:
        self._last_decrement = None

    def _fresh_step(self, point: Point) -> Step:
        self._adopt(self.objective.hessian())
        step = self._solve(point)
        self._last_decrement = step.decrement
        return step

    @abstractmethod
    def _adopt(self, hessian: Array) -> None: ...

    @abstractmethod
    def _solve(self, point: Point) -> Step: ...

    @abstractmethod
    def _first_decrement(self, point: Point) -> float:
        """The decrement under the Hessian as it was taken, with no updates."""


class CholeskyStepper(DirectStepper):
    """Between Hessians it is L-BFGS, started from the last one (Nocedal and Wright 2006, 7.2)."""

    def _adopt(self, hessian: Array) -> None:
        self.factor = HessianFactor.of(self.objective, hessian)
        self._secants: list[tuple[Array, Array]] = []  # moves, and their changes in the gradient
        self._previous: Point | None = None

    def _solve(self, point: Point) -> Step:
        if self._previous is not None:
            move = (point.theta - self._previous.theta).ravel()
            change = (point.gradient - self._previous.gradient).ravel()
            if (curvature := move @ change) > 0:
                self._secants.append((move / np.sqrt(curvature), change / np.sqrt(curvature)))
        self._previous = point

        step = -point.gradient.ravel()
        amounts = []
        for move, change in reversed(self._secants):
            amounts.append(move @ step)
            step -= amounts[-1] * change
        step = self.factor.solve(step)
        for move, change in self._secants:
            step += (amounts.pop() - change @ step) * move
        return Step(step.reshape(point.theta.shape), -float(np.vdot(point.gradient, step)))

    def _first_decrement(self, point: Point) -> float:
        return float(np.vdot(point.gradient, self.factor.solve(point.gradient.ravel())))


class ProximalStepper(DirectStepper):
    """With an L1 penalty, each step is a lasso on the Hessian (Yuan, Ho and Lin 2012)."""

    def _adopt(self, hessian: Array) -> None:
        self._hessian = hessian

    def _solve(self, point: Point) -> Step:
        theta = point.theta
        l1 = np.tile(self.objective.penalty.l1, len(theta))
        least = minimise_quadratic(self._hessian, point.gradient.ravel(), l1, theta.ravel())
        step = least.reshape(theta.shape) - theta
        return Step(step, -self.objective.first_order_change(point, step))

    def _first_decrement(self, point: Point) -> float:
        assert self._last_decrement is not None
        return self._last_decrement
