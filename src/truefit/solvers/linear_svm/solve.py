"""The routes to a linear support vector machine. A result's certificate is its duality gap."""

from dataclasses import replace

import numpy as np

from truefit.compute.compile import Array
from truefit.compute.matrices import Matrix, dense, is_sparse
from truefit.solvers.linear_svm import newton
from truefit.solvers.linear_svm.attempt import Attempt, attempt_of
from truefit.solvers.linear_svm.coordinate_ascent import ascend, shrinkage
from truefit.solvers.linear_svm.driver import is_tall, solve_with_retries
from truefit.solvers.linear_svm.forms import Form, row_space
from truefit.solvers.linear_svm.primal import Primal
from truefit.solvers.linear_svm.problem import Problem, program_of
from truefit.solvers.linear_svm.screening import minimise_screened
from truefit.solvers.linear_svm.smo import solve_by_smo
from truefit.solvers.points import Points, to_csr
from truefit.solvers.program import Coefficients
from truefit.solvers.result import Result, Route, Status, always, solve_by

# For the interior-point method, whose step is cubic in them.
MOST_COLUMNS = 2000
_MOST_SPARSE_COLUMNS = 1000
_FEW_COLUMNS = 64
_TRIAL_STEPS = 60  # for each row: SMO that needs more is crawling
# Passes over X that coordinate ascent may take: about what the route after it would.
TRIAL_PASSES = 150
_PASSES_BEFORE_SMO = 5000  # and one more for each row, since SMO's time grows with their square
_SEPARATED = 4  # standard deviations from each class to the boundary
_LEAST_SAMPLED = 8  # rows of each class, to judge that by
_COLUMNS_PER_STIFFNESS = 100  # at which coordinate ascent and Newton's method take as long
_LEAST_NEWTON_ROWS = 250  # on fewer the interior-point method is as quick, and its digits are exact
MOST_NEWTON_ROWS = 200_000  # past this, screening is quicker
_FREE = 0.01  # of the largest beta: one so far from its bounds fixes the intercept
_GRADED = 1e8  # columns whose variances differ by more lose digits in a kernel matrix


def solve(problem: Problem) -> Result[Coefficients]:
    """Betas on a cluster stay there, and the answer has none."""
    return solve_by(ROUTES, problem)


def is_narrow(X: Matrix, rows: int) -> bool:
    """Whether so many rows of X go straight to a method that forms their Gram matrix."""
    return bool(X.shape[1] <= max(_FEW_COLUMNS, min(rows / 2, _most_columns(X))))


def is_graded(points: Points) -> bool:
    squares = points.squares[points.squares > 0]
    return len(squares) > 0 and bool(squares.max() > _GRADED * np.median(squares))


def _most_columns(X: Matrix) -> int:
    return _MOST_SPARSE_COLUMNS if is_sparse(X) else MOST_COLUMNS


def _fits_in_tube(problem: Problem) -> bool:
    return problem.epsilon is not None and problem.span <= 2 * problem.epsilon


def _has_few_columns(problem: Problem) -> bool:
    if not problem.in_memory:
        return True
    return problem.design.columns <= _most_columns(problem.design.gather().X)


def _has_few_rows(problem: Problem) -> bool:
    if not problem.in_memory:
        return False
    design = problem.design.gather()
    return not is_sparse(design.X) and design.rows < min(design.columns, MOST_COLUMNS)


def is_in_reach(problem: Problem) -> bool:
    """Of the interior-point method."""
    return _has_few_columns(problem) or _has_few_rows(problem)


def _suits_either(problem: Problem) -> bool:
    """The interior-point method could take it, but SMO is quicker unless it crawls."""
    if not problem.in_memory:
        return False
    design = problem.design.gather()
    wide = not is_narrow(design.X, design.rows)
    return wide and is_in_reach(problem) and not is_graded(problem.points)


def suits_ascent(problem: Problem) -> bool:
    """Coordinate ascent is quickest on text, on short rows, and on classes far apart."""
    if not problem.in_memory or problem.design.columns <= _FEW_COLUMNS:
        return False
    design = problem.design.gather()
    if _COLUMNS_PER_STIFFNESS * _stiffness(problem) <= design.columns:
        return True
    if is_narrow(design.X, design.rows):
        return problem.epsilon is None and _looks_separated(problem)
    return problem.is_mostly_zero or not is_in_reach(problem)


def _stiffness(problem: Problem) -> float:
    """1 + C |x|², to which the epochs are proportional (Shalev-Shwartz and Zhang 2013)."""
    sample = problem.sample
    return float(1 + sample.squares(sample.row_weights).sum() / sample.rows)


def _looks_separated(problem: Problem) -> bool:
    """Along the difference of the classes' means in half of a sample, judged on the other half."""
    sample = problem.sample
    positive, negative = np.flatnonzero(sample.y > 0), np.flatnonzero(sample.y < 0)
    if min(len(positive), len(negative)) < _LEAST_SAMPLED:
        return False
    contrast = np.zeros(sample.rows)
    contrast[positive[::2]] = 1 / len(positive[::2])
    contrast[negative[::2]] = -1 / len(negative[::2])
    values = sample.matvec(sample.rmatvec(contrast))
    high, low = values[positive[1::2]], values[negative[1::2]]
    return bool(high.mean() - low.mean() > _SEPARATED * (high.std() + low.std()))


def _primal_of(problem: Problem, shift: Array) -> Primal:
    design = problem.design.gather()
    program = program_of(design, problem.epsilon)
    return Primal(
        to_csr(design.X) if problem.is_mostly_zero else dense(design.X),
        program._replace(targets=program.targets - problem.level),
        shift,
    )


def _attempt(problem: Problem, primal: Primal, found: Result[Coefficients]) -> Attempt:
    """From the result of the problem's primal, with the stricter certificate."""
    beta, intercept, weights, _ = found.answer
    assert weights is not None
    intercept += problem.level - float(primal.shift @ weights)
    return attempt_of(problem, beta, weights, intercept, found.iterations, found.status)


def _coordinate_ascent(problem: Problem) -> Result[Coefficients] | None:
    limit = problem.settings.max_iter
    in_reach = is_in_reach(problem)
    passes = TRIAL_PASSES if in_reach else _PASSES_BEFORE_SMO + problem.design.gather().rows
    # A common word may fill the sample's column, and shifting that would copy X for nothing.
    shift = problem.points.sparse_centre if problem.is_mostly_zero else problem.shift
    primal = _primal_of(problem, shift)
    factors = shrinkage(problem.points.squares)
    found = ascend(primal, factors, passes if limit < 0 else min(passes, limit))
    attempt = _attempt(problem, primal, found)
    if attempt.is_proved and not 0 <= limit < found.iterations:
        return attempt.result
    return None if in_reach or factors is None else attempt.result  # SMO would crawl


def _suits_newton(problem: Problem) -> bool:
    if not problem.in_memory:
        return False
    design = problem.design.gather()
    narrow = design.columns <= newton.MOST_COLUMNS
    return narrow and _LEAST_NEWTON_ROWS <= design.rows <= MOST_NEWTON_ROWS


def _newton(problem: Problem) -> Result[Coefficients] | None:
    """It gives up where a range of intercepts is optimal, since it does not find the middle one."""
    primal = _primal_of(problem, problem.shift)
    found = newton.minimise_l2(primal, problem.settings.max_iter)
    beta = primal.feasible(found.answer.beta)
    if found.status is not Status.SOLVED or primal.room(beta).max() <= _FREE * np.abs(beta).max():
        return None
    attempt = _attempt(problem, primal, replace(found, answer=found.answer._replace(beta=beta)))
    return attempt.result if attempt.is_proved else None


def _flat_line(problem: Problem) -> Result[Coefficients]:
    beta = np.zeros(problem.design.gather().rows if problem.in_memory else 0)
    answer = Coefficients(beta, sum(problem.target_range) / 2, np.zeros(problem.design.columns))
    return Result(answer, Status.SOLVED, 0.0)


def _trial_smo(problem: Problem) -> Result[Coefficients] | None:
    trial = _TRIAL_STEPS * problem.design.gather().rows
    limit = problem.settings.max_iter
    found = solve_by_smo(problem, trial if limit < 0 else min(limit, trial)).result
    return found if found.status is Status.SOLVED else None


def _in_row_space(problem: Problem) -> Result[Coefficients]:
    return solve_with_retries(problem, row_space(problem)).result


def _screened(problem: Problem) -> Result[Coefficients]:
    return solve_with_retries(problem, Form.plain(problem), minimise_screened).result


def _interior_point(problem: Problem) -> Result[Coefficients]:
    return solve_with_retries(problem, Form.plain(problem)).result


def _smo(problem: Problem) -> Result[Coefficients]:
    return solve_by_smo(problem, problem.settings.max_iter).result


ROUTES: list[Route[Problem, Coefficients]] = [
    Route("flat line", _fits_in_tube, _flat_line),
    Route("coordinate ascent", suits_ascent, _coordinate_ascent),
    Route("trial SMO", _suits_either, _trial_smo),
    Route("row space", _has_few_rows, _in_row_space),
    Route("finite Newton", _suits_newton, _newton),
    Route("screening", lambda problem: is_tall(problem) and _has_few_columns(problem), _screened),
    Route("interior point", _has_few_columns, _interior_point),
    Route("SMO", always, _smo),
]
