"""Newton's method with a line search, and the test that ends it.

Each step minimises a quadratic model of the smooth part of the objective, plus the L1 penalty
(Lee, Sun and Saunders 2014). The fall that the step's first-order term predicts is the squared
Newton decrement. It bounds the gap to the optimum so long as the rows' curvature holds over the
step (Bach 2010). `descend` checks that it does.
"""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from truefit.compute.compile import Array
from truefit.solvers.glm.losses import Tweedie
from truefit.solvers.glm.objective import Objective, Point
from truefit.solvers.glm.problem import PROMISED_GAP
from truefit.solvers.result import Result, Status

_ARMIJO = 1e-4  # the share of its predicted fall that a step must deliver
_STOPS_SHORT = 0.58  # a step that delivers more is doubled; on a parabola it delivers a half
_OVERREACH = 100  # times the objective: the most that the first trial may promise to gain
_LARGE_FALL = 0.01  # of the objective; a smaller one does not repay the pass that doubling takes
_VALUE_NOISE = 1e-13  # of the terms that make up the objective
_MOST_TRIALS = 40  # in one line search
_EXACT = 1e-15  # of a step, for an exact line search
_LONGEST_SLIDE = 200  # units of eta; enough for a cell of 1e40
_MOST_ROUNDS = 100  # of setting sliding rows aside; each frees at least one wild row's column


class TooSlowError(Exception):
    """A stepper has used up the work allowed it."""


class Step(NamedTuple):
    direction: Array
    decrement: float


class Stepper(ABC):
    """A way to minimise the quadratic model."""

    def __init__(self, objective: Objective) -> None:
        self.objective = objective

    @abstractmethod
    def step(self, point: Point, enough: float) -> Step:
        """The step from the point, which is the one evaluated last.

        A decrement of at most `enough` ends the method, so that one must not be understated.
        """

    @abstractmethod
    def forget(self) -> None:
        """Drop whatever was learnt of the Hessian."""


class Aim(NamedTuple):
    gap: float
    floor: float  # stands in for an objective that tends to zero
    max_iter: int

    @classmethod
    def of(cls, objective: Objective, start: Point, gap: float, max_iter: int) -> "Aim":
        totals, loss = objective.totals, objective.loss
        means = totals.targets / totals.weight
        of_unit_errors = totals.weight * loss.typical_curvature(float(means[0]))  # in eta
        # A poor start must not loosen the aim. Where eta has y's units, one step mends any start.
        has_units = isinstance(loss, Tweedie) and not loss.log_link
        ordinary = start.value if has_units else min(start.value, of_unit_errors)
        of_perfect_fit = ordinary * (1e-4 if objective.penalty.is_none else 1e-12)
        of_rounding = of_unit_errors * (1e-9 * float(np.abs(loss.link(means)).max())) ** 2
        floor = max(of_perfect_fit, of_rounding, 1e-12 * abs(totals.constant), 1e-290)
        return cls(gap, floor, max_iter)

    def scale(self, point: Point) -> float:
        return max(point.value, self.floor)

    def enough(self, point: Point) -> float:
        """A fall from the point that is too small to seek."""
        return self.gap * self.scale(point)


class Descent(NamedTuple):
    point: Point  # the last one evaluated
    step: Array  # the next one, which is too small to need a line search if the descent is solved
    unbounded: bool = False


def descend(stepper: Stepper, start: Point, aim: Aim) -> Result[Descent]:
    """Newton's method, made proof against rows whose curvature is about to vanish.

    A wild cell gives its row all the curvature along its column. The steps then push that row into
    the flat tail of its loss, one unit at a time, and the decrement is tiny far from the optimum.
    Without such sliding rows the objective is lower, so its optimum bounds the true one. If it is
    no better, and nothing is penalised, the loss has no minimum: it falls for ever along the step.
    """
    objective = stepper.objective
    found = iterate(stepper, start, aim)
    for _ in range(_MOST_ROUNDS):
        if found.status is not Status.SOLVED or not objective.count_sliding_rows():
            return found
        here = found.answer.point
        worth_reaching = here.value - 10 * aim.enough(here)
        reduced = _without_sliding_rows(stepper, here, aim, worth_reaching)
        if reduced.answer.point.value > worth_reaching:
            return replace(found, answer=found.answer._replace(unbounded=True))
        there = objective.evaluate(reduced.answer.point.theta)
        better = there if there.value < here.value else _let_rows_slide(stepper, here, aim)
        if better is None:
            return found
        found = iterate(stepper, better, aim, found.iterations + reduced.iterations)
    return replace(found, status=Status.STALLED)


def _without_sliding_rows(
    stepper: Stepper, point: Point, aim: Aim, worth_reaching: float
) -> Result[Descent]:
    """The descent without them. A row that one of them held in place slides next, and goes too."""
    objective = stepper.objective
    for _ in range(_MOST_ROUNDS):
        objective.set_sliding_rows_aside()
        stepper.forget()
        reduced = iterate(stepper, objective.evaluate(point.theta), aim)
        point = reduced.answer.point
        if point.value <= worth_reaching or not objective.count_sliding_rows():
            break
    objective.restore_rows()
    stepper.forget()
    return reduced


def _let_rows_slide(stepper: Stepper, point: Point, aim: Aim) -> Point | None:
    """Where some sliding rows do hold the fit back: the point where more can be gained, if any.

    The steps are whole and exact, since their falls are too small for a line search to see.
    """
    objective = stepper.objective
    point = objective.evaluate(point.theta)
    enough = aim.enough(point)
    for _ in range(_LONGEST_SLIDE):
        stepper.forget()
        step, decrement = stepper.step(point, 0.0)
        if decrement > enough:
            return point
        point = objective.evaluate(point.theta + step)
        if not objective.count_sliding_rows():
            break
    return None


def iterate(stepper: Stepper, point: Point, aim: Aim, earlier: int = 0) -> Result[Descent]:
    """Step until the decrement is small. One step is always tried, to see which rows slide."""
    objective = stepper.objective
    iterations = 0
    while True:
        enough = aim.enough(point)
        step, decrement = stepper.step(point, enough)
        gap = max(decrement, 0.0) / aim.scale(point)
        if decrement <= enough and iterations:
            status = Status.SOLVED
        elif iterations >= aim.max_iter:
            status = Status.OUT_OF_ITERATIONS
        elif (moved := line_search(objective, point, step)) is None:
            point = objective.evaluate(point.theta, new_step=False)
            status = Status.STALLED
        else:
            point = moved
            iterations += 1
            continue
        if gap <= PROMISED_GAP:
            status = Status.SOLVED
        return Result(Descent(point, step), status, gap, earlier + iterations)


def value_noise(objective: Objective, point: Point) -> float:
    """A bound on the rounding error of the objective's value."""
    return float(_VALUE_NOISE * (abs(point.value) + abs(objective.totals.constant)))


def line_search(objective: Objective, point: Point, step: Array) -> Point | None:
    """The first point along ever shorter steps that lowers the objective enough.

    Near the optimum rounding hides the fall in value, and the slope at the step's end shows it
    instead (Hager and Zhang 2005). A row that is far on its wrong side has a slope and no
    curvature, so a step can be of any length. That no objective is negative bounds it.
    """
    noise = value_noise(objective, point)
    promised = -objective.first_order_change(point, step)
    possible = _OVERREACH * (abs(point.value) + noise)
    length = possible / promised if promised > possible else 1.0
    for trial in range(_MOST_TRIALS):
        there = objective.evaluate(point.theta + length * step, new_step=trial == 0)
        taken = there.theta - point.theta
        predicted = objective.first_order_change(point, taken)
        change = there.value - point.value
        if not np.isfinite(change):
            length /= 10
            continue
        if length == 1 and change < _STOPS_SHORT * predicted < -_LARGE_FALL * point.value:
            return _doubled(objective, there, step)
        if predicted < 0 and change <= _ARMIJO * predicted:
            return there
        if (
            change <= noise
            and objective.first_order_change(point, taken, there) <= -0.8 * predicted
        ):
            return there if predicted < 0 else None
        has_kinks = not (objective.loss.is_smooth or objective.penalty.has_l1)
        if has_kinks and predicted < 0 < np.vdot(there.gradient, taken):
            return _least_between(objective, point, there)
        least_of_parabola = predicted / (2 * (predicted - change)) if change > predicted else 0.5
        length *= min(max(least_of_parabola, 0.1), 0.5)
    return None


def _least_between(objective: Objective, start: Point, end: Point) -> Point | None:
    """The least point on the way, where the slope is piecewise linear and ends above zero.

    Backtracking would stop short of the kink in the way, whose row would never enter the Hessian.
    """
    from scipy.optimize import brentq  # slow to import, and seldom needed

    step = end.theta - start.theta

    def at(length: float) -> Point:
        return objective.evaluate(start.theta + length * step, new_step=False)

    def slope(length: float) -> float:
        known = {0.0: start, 1.0: end}
        return float(np.vdot((known.get(length) or at(length)).gradient, step))

    least = at(brentq(slope, 0.0, 1.0, xtol=_EXACT, disp=False))
    return least if least.value <= start.value + value_noise(objective, start) else None


def _doubled(objective: Objective, there: Point, step: Array) -> Point:
    """The end of the step or, if it is lower, that of twice the step, which crosses no L1 kink."""
    theta = there.theta + step
    theta[(theta * there.theta <= 0) & (objective.penalty.l1 > 0)] = 0.0
    further = objective.evaluate(theta, new_step=False)
    if further.value < there.value:
        return further
    return objective.evaluate(there.theta, new_step=False)
