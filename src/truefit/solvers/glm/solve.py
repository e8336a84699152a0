"""Solve the problem of `problem.py`: find a start, and descend from it by the first sound route."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from truefit.compute.compile import Array
from truefit.compute.threads import serial_blas
from truefit.data.design import MemoryDesign
from truefit.solvers.glm.conjugate import ConjugateStepper
from truefit.solvers.glm.continuation import approach_l1, approach_l2
from truefit.solvers.glm.coordinates import Coordinates
from truefit.solvers.glm.direct import (
    CHEAP_HESSIAN,
    MOST_FORMED,
    CholeskyStepper,
    ProximalStepper,
    hessian_cost,
)
from truefit.solvers.glm.newton import Aim, Descent, TooSlowError, descend, value_noise
from truefit.solvers.glm.objective import Objective, Point
from truefit.solvers.glm.problem import Coefficients, Problem
from truefit.solvers.glm.start import STRIDE, Start, first_point
from truefit.solvers.glm.working_set import WorkingSetStepper
from truefit.solvers.result import Result, Route, Status, always, solve_by

_TRIAL_HESSIANS = 6  # that a direct solve takes, and so what conjugate gradients may spend first

_COSTLY_HESSIAN = 3  # gradients; past this, the first one is taken from a subsample too

_NEGLIGIBLE_SHARE = 1e-6
_UNBOUNDED_SHARE = 0.1  # of the largest move, for a column to be named as separating


@dataclass(frozen=True)
class _Task:
    objective: Objective
    start: Point
    aim: Aim
    first_stride: int = 1

    @property
    def can_form_hessian(self) -> bool:
        return self.start.theta.size <= MOST_FORMED


def _has_costly_hessian(task: _Task) -> bool:
    return task.can_form_hessian and hessian_cost(task.objective) > CHEAP_HESSIAN


def _try_conjugate(task: _Task) -> Result[Descent] | None:
    allowance = _TRIAL_HESSIANS * hessian_cost(task.objective)
    with suppress(TooSlowError):
        found = _by_conjugate(task, allowance)
        if found.status is Status.SOLVED:
            return found
    task.objective.restore_rows()
    task.objective.evaluate(task.start.theta)
    return None


def _by_cholesky(task: _Task) -> Result[Descent]:
    """Where columns are dependent, this route finds the coefficients of least norm."""
    stepper = CholeskyStepper(task.objective, task.first_stride)
    may_crawl = _has_costly_hessian(task) or not task.objective.loss.is_smooth
    start = approach_l2(stepper, task.start, task.aim) if may_crawl else task.start
    found = descend(stepper, start, task.aim)
    point, step, unbounded = found.answer
    factor = stepper.factor
    if unbounded or not (factor.flat.size or factor.faint.size):
        return found
    ends = [point.theta + step]
    if factor.flat.size:
        ends.insert(0, task.objective.coordinates.shortest(ends[0], factor.flat))
    # A direction has little curvature, too, if it moves only rows that are far out in a tail.
    highest = point.value + task.aim.enough(point) + value_noise(task.objective, point)
    end = next((end for end in ends if task.objective.evaluate(end).value <= highest), point.theta)
    return replace(found, answer=Descent(point, end - point.theta))


def _has_many_l1_columns(task: _Task) -> bool:
    objective = task.objective
    if not (objective.penalty.has_l1 and isinstance(objective.design, MemoryDesign)):
        return False
    return not task.can_form_hessian or hessian_cost(objective) > CHEAP_HESSIAN


def _by_working_sets(task: _Task) -> Result[Descent]:
    stepper = WorkingSetStepper(task.objective)
    return descend(stepper, approach_l1(stepper, task.start, task.aim), task.aim)


def _by_lasso(task: _Task) -> Result[Descent]:
    if not task.can_form_hessian:
        raise ValueError(
            f"On a cluster an L1 penalty takes at most {MOST_FORMED:,} coefficients, and there are "
            f"{task.start.theta.size:,}; pass the rows in memory, or use an L2 penalty."
        )
    return descend(ProximalStepper(task.objective), task.start, task.aim)


def _by_conjugate(task: _Task, allowance: float = np.inf) -> Result[Descent]:
    stepper = ConjugateStepper(task.objective, allowance)
    return descend(stepper, approach_l2(stepper, task.start, task.aim), task.aim)


ROUTES: tuple[Route[_Task, Descent], ...] = (
    Route("working sets", _has_many_l1_columns, _by_working_sets),
    Route("proximal Newton", lambda task: task.objective.penalty.has_l1, _by_lasso),
    Route("trial Newton-CG", _has_costly_hessian, _try_conjugate),
    Route("Newton-CG", lambda task: not task.can_form_hessian, _by_conjugate),
    Route("Newton-Cholesky", always, _by_cholesky),
)


def solve(problem: Problem) -> Result[Coefficients]:
    """The certificate bounds the gap to the optimum, as a share of the objective."""
    (result,) = solve_path(problem, [(problem.l2, problem.l1)])
    return result


def solve_path(
    problem: Problem, penalties: Iterable[tuple[float | Array, float | Array]]
) -> Iterator[Result[Coefficients]]:
    """The problem under each pair of L2 and L1 penalties, each started from the last answer."""
    objective = None
    for l2, l1 in penalties:
        with serial_blas():
            if objective is None:
                objective, start = _begin(replace(problem, l2=l2, l1=l1))
            else:
                objective.penalty = objective.coordinates.penalty(l2, l1)
                start = Start(objective.evaluate(start.point.theta), start.null_value)
            found = solve_by(ROUTES, _task(problem, objective, start))
        start = start._replace(point=found.answer.point)
        answer = objective.coordinates.to_coefficients(_final_theta(objective, found))
        if found.answer.unbounded and objective.penalty.is_none:
            answer = replace(answer, unbounded=_moving_columns(objective, found.answer.step))
        yield Result(answer, found.status, found.certificate, found.iterations, found.route)


def _begin(problem: Problem, coordinates: Coordinates | None = None) -> tuple[Objective, Start]:
    """Unless they are given, the coordinates come from a sample, and are mended if need be."""
    first = coordinates or Coordinates.of(problem)
    objective = Objective(problem.design, problem.loss, first)
    objective.penalty = first.penalty(problem.l2, problem.l1)
    start = first_point(objective, problem.start)
    mended = (
        None if coordinates else first.rescaled(start.point.gradient, not objective.penalty.is_none)
    )
    return (objective, start) if mended is None else _begin(problem, mended)


def _task(problem: Problem, objective: Objective, start: Start) -> _Task:
    aim = Aim.of(objective, start.point, problem.gap, problem.max_iter)
    costly = start.from_subsample and hessian_cost(objective) > _COSTLY_HESSIAN
    return _Task(objective, start.point, aim, STRIDE if costly else 1)


def _final_theta(objective: Objective, found: Result[Descent]) -> Array:
    """The last step has had no line search, and across a jump in curvature it may do harm."""
    point, step, unbounded = found.answer
    end = point.theta + step
    helps = found.status is Status.SOLVED and not unbounded
    if helps and not objective.loss.is_smooth:
        helps = objective.evaluate(end).value <= point.value + value_noise(objective, point)
    return objective.without_common_shift(end if helps else point.theta)


def _moving_columns(objective: Objective, step: Array) -> Array:
    """Those that move the predictions most, as the step runs off to infinity."""
    objective.evaluate(np.zeros_like(step))
    moves = (np.abs(step) * np.sqrt(objective.loss_diagonal())).max(axis=0)
    of_columns = moves[: objective.coordinates.columns]
    if of_columns.max() < _NEGLIGIBLE_SHARE * moves.max():  # only the intercept moves
        return np.empty(0, np.intp)
    named = np.count_nonzero(of_columns > _UNBOUNDED_SHARE * of_columns.max())
    return np.argsort(-of_columns, kind="stable")[:named]
