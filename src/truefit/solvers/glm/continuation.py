"""A start for a slight penalty, from rough fits under a falling series of larger ones.

Under a slight penalty the first steps throw long rows far into the tails of their losses, where the
quadratic model no longer sees them. With L1 those steps would also fill the working set.
"""

from typing import NamedTuple

import numpy as np

from truefit.solvers.glm.coordinates import Penalty
from truefit.solvers.glm.newton import Aim, Stepper, line_search
from truefit.solvers.glm.objective import Point

_FIRST_L1 = 0.02  # of the penalty that would let no column in
_L1_FALL = 0.6  # for each step; a quicker fall lets in more columns that have to leave again
_MOST_L1 = 1e8  # times the real penalty, which bounds the length of the series
_MOST_L2 = 1e15
_FIRST_L2 = 1e-4  # of the penalty that alone would hold a step's gain to the objective
_L2_FALL = 0.2
_MOST_L2_STEPS = 12  # under one penalty
_ROUGH = 0.05  # of the objective: a smaller decrement ends the work on one penalty


class _Series(NamedTuple):
    first: float  # times the real penalty
    fall: float
    most_steps: int


def approach_l1(stepper: Stepper, point: Point, aim: Aim) -> Point:
    penalty = stepper.objective.penalty
    penalised = penalty.l1 > 0
    pulls = np.abs(point.gradient[:, penalised]) / penalty.l1[penalised]
    first = min(_FIRST_L1 * pulls.max(), _MOST_L1)
    point = _follow(stepper, point, aim, _Series(first, _L1_FALL, 1))
    stepper.forget()
    return point


def approach_l2(stepper: Stepper, point: Point, aim: Aim) -> Point:
    """It goes by the median column, since a few stiff ones add only a few steps."""
    penalty = stepper.objective.penalty
    penalised = penalty.l2 > 0
    if not penalised.any():
        return point
    gains = np.square(point.gradient).sum(axis=0)[penalised] / penalty.l2[penalised]
    first = _FIRST_L2 * len(gains) * float(np.median(gains)) / aim.scale(point)
    return _follow(stepper, point, aim, _Series(min(first, _MOST_L2), _L2_FALL, _MOST_L2_STEPS))


def _follow(stepper: Stepper, point: Point, aim: Aim, series: _Series) -> Point:
    """The series scales the L1 penalty, if there is one."""
    objective = stepper.objective
    penalty = objective.penalty
    factor = series.first
    try:
        while factor > 1:
            l2 = penalty.l2 if penalty.has_l1 else factor * penalty.l2
            objective.penalty = Penalty(l2, factor * penalty.l1)
            point = _fit_roughly(stepper, objective.evaluate(point.theta), aim, series.most_steps)
            factor *= series.fall
    finally:
        objective.penalty = penalty
    return objective.evaluate(point.theta)


def _fit_roughly(stepper: Stepper, point: Point, aim: Aim, most_steps: int) -> Point:
    for _ in range(most_steps):
        step, decrement = stepper.step(point, aim.enough(point))
        moved = line_search(stepper.objective, point, step)
        if moved is None or decrement < _ROUGH * point.value:
            return moved or point
        point = moved
    return point
