"""The nu models: the program of `solvers/program.py`, with the betas of each sign held to a sum.

Schölkopf, Smola, Williamson and Bartlett (2000), "New support vector algorithms", in the scaling of
LIBSVM. Each sum is a share nu of the rows' bounds, so at least that share of the rows are support
vectors, and at most that share are at their bounds. The two sums have a multiplier each. Their mean
is the intercept, and half their difference is a classifier's margin or a regressor's epsilon.
"""

from dataclasses import replace

import numpy as np

from truefit.compute.compile import Array
from truefit.solvers.kernel_svm.kernels import FLOAT32, kernel_sums
from truefit.solvers.kernel_svm.kkt import State, measure_kkt
from truefit.solvers.kernel_svm.nu_block import fill_sides
from truefit.solvers.kernel_svm.problem import Problem
from truefit.solvers.kernel_svm.solve import solve
from truefit.solvers.program import Coefficients, Program, Settings
from truefit.solvers.result import Result, Status

_SAMPLE = (32, 256)  # rows whose mean in feature space stands for that of their side
_MOST_ROUNDS = 6  # of tightening the tolerance; a margin that keeps shrinking with it is zero
_TIGHTENING = 1e-3  # the most in one round


def largest_nu(class_weights: Array) -> float:
    """That every pair of classes can reach, given the sum of each one's bounds."""
    return float(2 * class_weights.min() / (class_weights.min() + class_weights.max()))


def solve_classifier(nu: float, problem: Problem, settings: Settings) -> Result[Coefficients]:
    """The model is divided by its margin, and so is the KKT violation that must meet `tol`."""
    program = problem.program
    total = min(nu * program.costs.sum() / 2, program.high.sum(), -program.low.sum())
    program = program._replace(targets=np.zeros(len(problem.rows)))
    problem = _started(replace(problem, program=program), total)
    tol = settings.tol
    steps = 0
    for _ in range(_MOST_ROUNDS):
        left = settings.max_iter - steps if settings.max_iter >= 0 else -1
        found = solve(problem, replace(settings, tol=tol, max_iter=left))
        beta = found.answer.beta
        problem = replace(problem, start=beta, residual=found.answer.residual)
        steps += found.iterations
        margin = max(_margin(program, found.answer), found.certificate, 1e-300)
        if found.status is not Status.SOLVED or found.certificate <= settings.tol * margin:
            break
        tol = max(settings.tol * margin / 2, tol * _TIGHTENING)
    if margin == 1e-300:  # the classes' rows coincide
        return Result(found.answer, Status.STALLED, 1.0, steps, found.route)
    violation = found.certificate / margin
    answer = Coefficients(beta / margin, found.answer.intercept / margin)
    short = Status.STALLED if found.status is Status.SOLVED else found.status
    status = Status.SOLVED if violation <= settings.tol else short
    return Result(answer, status, violation, steps, found.route)


def solve_regressor(nu: float, problem: Problem, settings: Settings) -> Result[Coefficients]:
    """Each row enters twice, once for each sign of its beta."""
    program = problem.program
    zeros = np.zeros(len(problem.rows))
    targets = np.tile(program.targets - program.level, 2)
    split = Program(targets, np.append(zeros, program.low), np.append(program.high, zeros), 0.0)
    twice = np.tile(problem.rows, 2)
    start = _fill_sides(split, targets, nu * program.high.sum() / 2)
    found = solve(replace(problem, rows=twice, program=split, start=start, by_sign=True), settings)
    beta = found.answer.beta.reshape(2, -1).sum(axis=0)
    return replace(found, answer=Coefficients(beta, found.answer.intercept + program.level))


def solve_one_class(nu: float, problem: Problem, settings: Settings) -> Result[Coefficients]:
    """Schölkopf, Platt, Shawe-Taylor, Smola and Williamson (2001). Only the costs are read."""
    zeros = np.zeros(len(problem.rows))
    program = Program(zeros, zeros, problem.program.costs, 0.0)
    return solve(_started(replace(problem, program=program), nu * program.high.sum()), settings)


def _margin(program: Program, answer: Coefficients) -> float:
    assert answer.residual is not None
    state = State(answer.beta, answer.residual, program.low, program.high, 0.0)
    return measure_kkt(state.take(program.low < 0)).intercept - answer.intercept


def _started(problem: Problem, total: float) -> Problem:
    """From the rows that a sample with even betas would most like to raise, or to lower."""
    rows, program = problem.rows, problem.program
    support = len(rows) * total / program.costs.sum()
    size = int(np.clip(support / 4, *_SAMPLE))
    even = np.zeros(len(rows))
    for bounds in program.high, program.low:
        side = np.flatnonzero(bounds)
        sample = side[:: len(side) // size + 1]
        even[sample] = bounds[sample] / np.abs(bounds[sample]).sum()
    slopes = -kernel_sums(problem.stored or problem.kernel.astype(FLOAT32), rows, even, rows)
    return replace(problem, start=_fill_sides(program, slopes, total), by_sign=True)


def _fill_sides(program: Program, slopes: Array, total: float) -> Array:
    """The steepest rows of each side go first."""
    order = np.argsort(np.where(program.low < 0, slopes, -slopes), kind="stable")
    filled, beta = np.empty((2, len(slopes)))
    fill_sides(program.low[order], program.high[order], float(total), filled)
    beta[order] = filled
    return beta
