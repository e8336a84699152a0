"""LIBLINEAR's problems (Fan, Chang, Hsieh, Wang and Lin 2008), whose intercept is penalised.

    minimise  R(w, b / s) + sum of C_i loss(y_i - w'x_i - b)

R is half the squared norm, or the L1 norm. The loss is that of `problem.py`, or its square. The
intercept b is the weight of a column whose every value is s, and with s = 0 there is none.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from truefit.compute.compile import Array, frozen
from truefit.compute.matrices import is_sparse
from truefit.data.memory import design_of
from truefit.solvers.glm import solve as glm
from truefit.solvers.glm.problem import Problem as SmoothProblem
from truefit.solvers.linear_svm import newton
from truefit.solvers.linear_svm import solve as linear
from truefit.solvers.linear_svm.coordinate_ascent import ascend
from truefit.solvers.linear_svm.features import Features, Rotation
from truefit.solvers.linear_svm.interior_point import MOST_STEPS
from truefit.solvers.linear_svm.primal import Primal
from truefit.solvers.linear_svm.problem import AIM, Problem, program_of
from truefit.solvers.linear_svm.squared import SquaredExcess
from truefit.solvers.program import Coefficients, Settings
from truefit.solvers.result import Result, Route, Status, always, solve_by

_WIDE_PASSES = 500  # over X, for a trial: about what Newton's method takes on wide data
_LEAST_ROTATED = 100  # columns; on fewer, any route is quick
_MOST_ROTATED = 4096  # rows, whose eigenvectors take some seconds
_PASSES_PER_STEP = 10  # over X, that coordinate ascent gets for each of `max_iter`
_MOST_FINITE_COLUMNS = 1024  # more than with a free intercept, since the routes after it are slower
_MOST_GRAM_WORK = 2e11  # for the finite method, which uses one thread and cannot be stopped in it
_L1_CURVATURE = 1e-10  # an L1 penalty adds none, and there may be no row with any loss
_L2_CURVATURE = 1e-100  # only so that curvatures have ratios
_NO_MARGIN = 1e-300  # a classifier's target has to have a sign


@dataclass(frozen=True)
class PenalisedProblem:
    """A classifier has targets of ±1 and no `epsilon`. Only a squared loss may have `l1`."""

    features: Features
    targets: Array
    costs: Array
    epsilon: float | None
    squared: bool
    l1: bool = False
    max_iter: int = 1000  # of Newton's method, or the interior-point method

    @cached_property
    def free(self) -> Problem:
        """The same rows, with a free intercept."""
        return Problem(design_of(self.features.X, self.targets, self.costs), self.epsilon)

    @cached_property
    def primal(self) -> Primal:
        features = self.features
        program = program_of(self.free.design.gather(), self.epsilon)
        shift = np.zeros(features.X.shape[1])
        return Primal(features.by_rows, program, shift, self.squared, features.intercept_scaling)


def _has_few_rows(problem: PenalisedProblem) -> bool:
    return _can_rotate(problem, newton.MOST_COLUMNS)


def _can_rotate(problem: PenalisedProblem, most_rows: int) -> bool:
    X = problem.features.by_rows
    rows, columns = X.shape
    few = rows <= most_rows and columns > max(2 * rows, _LEAST_ROTATED)
    return few and not (problem.l1 or is_sparse(X))


def _repays_rotation(problem: PenalisedProblem) -> bool:
    """Once coordinate ascent has failed. A hinge's interior-point method rotates for itself."""
    return problem.squared and _can_rotate(problem, _MOST_ROTATED)


def _in_row_space(problem: PenalisedProblem) -> Result[Coefficients] | None:
    return _if_solved(_rotated(problem, problem.features.row_space, solve))


def _rotated(
    problem: PenalisedProblem,
    rotation: Rotation,
    method: Callable[[PenalisedProblem], Result[Coefficients]],
) -> Result[Coefficients]:
    """A rotation rounds the rows, so the gap is measured again on the real ones."""
    found = method(replace(problem, features=rotation.features))
    beta, intercept, weights, _ = found.answer
    assert weights is not None
    weights, intercept = rotation.restore(weights, intercept)
    return _measured(problem, replace(found, answer=Coefficients(beta, intercept, weights)))


def _measured(problem: PenalisedProblem, found: Result[Coefficients]) -> Result[Coefficients]:
    """With the gap and the status that its answer has on this problem."""
    gap = problem.primal.gap(found.answer)
    short = Status.STALLED if found.status is Status.SOLVED else found.status
    return replace(found, status=Status.SOLVED if gap <= AIM else short, certificate=gap)


def _if_solved(found: Result[Coefficients]) -> Result[Coefficients] | None:
    return found if found.status is Status.SOLVED else None


def _suits_trial(problem: PenalisedProblem) -> bool:
    """A hinge that no other route can take goes to the last one, with no trial."""
    if problem.l1 or not (problem.squared or linear.is_in_reach(problem.free)):
        return False
    return _is_wide(problem) or linear.suits_ascent(problem.free)


def _is_wide(problem: PenalisedProblem) -> bool:
    return not linear.is_narrow(problem.features.X, len(problem.targets))


def _trial_ascent(problem: PenalisedProblem) -> Result[Coefficients] | None:
    return _if_solved(_ascend(problem, _WIDE_PASSES if _is_wide(problem) else linear.TRIAL_PASSES))


def _ascend(problem: PenalisedProblem, most_passes: int) -> Result[Coefficients]:
    def method(each: PenalisedProblem) -> Result[Coefficients]:
        return ascend(each.primal, each.features.factors, most_passes)

    if len(problem.features.offset_columns):
        return _rotated(problem, problem.features.offsets_apart, method)
    return method(problem)


def _suits_finite_newton(problem: PenalisedProblem) -> bool:
    rows, columns = problem.features.X.shape
    most_rows = _MOST_GRAM_WORK / columns**2 if problem.squared else linear.MOST_NEWTON_ROWS
    # A squared loss takes fewer steps, but with L1 on few rows the working sets are quicker still.
    goes_wider = problem.squared and (rows > 2 * columns or not problem.l1)
    most_columns = _MOST_FINITE_COLUMNS * (2 if goes_wider else 1)
    return bool(columns <= most_columns and rows <= most_rows)


def _finite_newton(problem: PenalisedProblem) -> Result[Coefficients] | None:
    minimise = newton.minimise_l1 if problem.l1 else newton.minimise_l2
    return _if_solved(minimise(problem.primal, problem.max_iter))


def _newton(problem: PenalisedProblem) -> Result[Coefficients]:
    """By `solvers/glm`, which takes any width, and columns whose rounding spoils a dual proof."""
    features = problem.features
    design = design_of(features.with_constant, problem.targets, problem.costs)
    loss = SquaredExcess(problem.epsilon, _L1_CURVATURE if problem.l1 else _L2_CURVATURE)
    smooth = SmoothProblem(
        design,
        loss,
        l2=0.0 if problem.l1 else 1.0,
        l1=1.0 if problem.l1 else 0.0,
        fit_intercept=False,
        max_iter=problem.max_iter,
    )
    found = glm.solve(smooth)
    theta = found.answer.coef[0]
    eta = design.matvec(theta)[None]
    slopes = loss.derivatives(frozen(design.y, np.float64), frozen(design.row_weights), eta).slopes
    answer = Coefficients(-slopes[0], features.intercept_scaling * theta[-1], theta[:-1])
    return Result(answer, found.status, found.certificate, found.iterations)


def _pinned(problem: PenalisedProblem) -> Result[Coefficients]:
    """As a problem with a free intercept, which keeps that solver's centring and its proof.

    X gains a column of zeros with a weight v, and two rows whose value is b - s v. They charge for
    any of that, on either side of zero, at the cost of all the real rows, and so they pin b to s v.
    """
    features = problem.features
    edge = _NO_MARGIN if problem.epsilon is None else problem.epsilon
    targets = np.append(problem.targets, [edge, -edge])
    costs = np.append(problem.costs, np.full(2, problem.costs.sum()))
    settings = Settings(max_iter=problem.max_iter if problem.max_iter < MOST_STEPS else -1)
    design = design_of(features.with_pins, targets, costs)
    found = linear.solve(Problem(design, problem.epsilon, settings))
    beta, intercept, weights, _ = found.answer
    assert weights is not None
    intercept = intercept if features.intercept_scaling else 0.0
    found = replace(found, answer=Coefficients(beta[:-2], intercept, weights[:-1]))
    # With a huge C the pins' own rounding spoils that proof, and the real rows may still give one.
    return found if found.status is Status.SOLVED else _measured(problem, found)


ROUTES: tuple[Route[PenalisedProblem, Coefficients], ...] = (
    Route("row space", _has_few_rows, _in_row_space),
    Route("trial coordinate ascent", _suits_trial, _trial_ascent),
    Route("larger row space", _repays_rotation, _in_row_space),
    Route("finite Newton", _suits_finite_newton, _finite_newton),
    Route("Newton", lambda problem: problem.squared, _newton),
    Route("pinned intercept", lambda problem: linear.is_in_reach(problem.free), _pinned),
    Route(
        "coordinate ascent", always, lambda each: _ascend(each, _PASSES_PER_STEP * each.max_iter)
    ),
)


def solve(problem: PenalisedProblem) -> Result[Coefficients]:
    """The certificate bounds the gap to the optimum, as a share of the objective."""
    return solve_by(ROUTES, problem)
