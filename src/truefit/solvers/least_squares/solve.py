"""The routes to a least-squares solution. The first that suits the problem and is sound solves it.

A route that iterates reports its KKT residual. One that factorises has checked its condition
number instead, and reports NaN, since measuring the residual would double its passes.
"""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial

import numpy as np

from truefit.compute.compile import Array
from truefit.compute.matrices import is_sparse
from truefit.compute.threads import serial_blas
from truefit.data.memory import design_of
from truefit.solvers.lasso import solve as lasso
from truefit.solvers.lasso.problem import Problem as LassoProblem
from truefit.solvers.lasso.sources import CentredColumns
from truefit.solvers.least_squares import elimination, gram_factor, nonnegative
from truefit.solvers.least_squares.conjugate_gradients import ConjugateGradients, Iterated
from truefit.solvers.least_squares.factor import MOST_PENALTY, Factor, join_targets
from truefit.solvers.least_squares.moments import Moments
from truefit.solvers.least_squares.narrowing import narrow
from truefit.solvers.least_squares.passes import Passes
from truefit.solvers.least_squares.problem import Problem, Solution, kkt_residual, projected_descent
from truefit.solvers.result import Result, Route, Status, always, solve_by

_MOST_GRAM_SIDE = 2048  # past this, sparse data gets no Gram matrix
_NEVER_ITERATED_SIDE = 256  # up to this, it always gets one
_FEW_COLUMNS = 128  # a Gram matrix of so few is cheap, however few the rows
_THREADED_COLUMNS = 64  # of X and Y: past this, BLAS would start threads that then spin
_MOST_NARROWED = 1 << 20  # values of sparse data that may be made dense, as a last resort
_LEAST_TRIAL_STEPS = 40  # even easy data needs about so many
_PROVED_ERROR = 1e-8  # of the coefficients' length, for an iteration to stand in for a factor


def solve(problem: Problem) -> Result[Solution]:
    source = problem.source
    columns = source.features if isinstance(source, Moments) else source.design.columns
    with serial_blas() if columns + len(problem.alphas) > _THREADED_COLUMNS else nullcontext():
        return solve_by(ROUTES, problem)


def _is_summarised(problem: Problem) -> bool:
    return isinstance(problem.source, Moments)


def _may_iterate(problem: Problem) -> bool:
    return is_sparse(problem.passes.design.X) and not problem.direct


def _is_tall(problem: Problem) -> bool:
    """Whether the columns have a Gram matrix that is worth making."""
    design = problem.passes.design
    if design.columns <= _FEW_COLUMNS:
        return True
    if problem.positive and not _suits_active_set(problem) and design.columns <= _MOST_GRAM_SIDE:
        return True
    if _may_iterate(problem) and design.columns > _MOST_GRAM_SIDE:
        return False
    return design.columns <= design.weighted_rows


def _has_many_targets(problem: Problem) -> bool:
    return bool(problem.passes.target_groups) and _is_tall(problem)


def _is_large_and_tall(problem: Problem) -> bool:
    return problem.passes.is_large and _is_tall(problem)


def _is_out_of_range(problem: Problem) -> bool:
    return problem.passes.centred.units != (1, 1)


def _suits_active_set(problem: Problem) -> bool:
    return problem.positive and not (is_sparse(problem.passes.design.X) or problem.alphas.any())


def _has_few_rows(problem: Problem) -> bool:
    return not _may_iterate(problem) or problem.passes.design.weighted_rows <= _MOST_GRAM_SIDE


def _can_be_dense(problem: Problem) -> bool:
    A = problem.passes.centred
    return not is_sparse(A.stored) or A.shape[0] * A.shape[1] <= _MOST_NARROWED


def _repays_a_trial(problem: Problem) -> bool:
    """With no penalty, `summary` and `rank_` need the factor wherever one can be afforded."""
    if problem.positive or not _may_iterate(problem):
        return False
    design = problem.passes.design
    if min(design.X.shape) <= _NEVER_ITERATED_SIDE:
        return False
    if not problem.alphas.all() and design.columns <= _MOST_GRAM_SIDE:
        return False
    if not (_is_tall(problem) or _has_few_rows(problem)):
        return False  # there is nothing but iteration
    return _trial_steps(problem) >= _LEAST_TRIAL_STEPS and not _is_out_of_range(problem)


def _trial_steps(problem: Problem) -> int:
    """How many steps for each target would cost as much as a Gram matrix."""
    X = problem.passes.design.X
    side, length = sorted(X.shape)
    direct = side**3 / 200 + 3 * side**2 + X.nnz**2 / length / 2  # in nanoseconds, roughly
    return int(direct / len(problem.alphas) / (X.nnz / 2 + 10_000))


def _by_trial(problem: Problem) -> Result[Solution] | None:
    """The solution, if a few steps reach it and what they leave proves it."""
    A = problem.passes.centred
    solver = ConjugateGradients(A, _trial_steps(problem))
    runs = []
    for alpha, b in zip(problem.alphas, A.b.T, strict=True):
        run = solver.solve(alpha, b) if alpha > 0 else solver.interpolate(b)
        # No direction is flatter than alpha, and an exact fit leaves a flat one nothing to explain.
        error = run.gradient_norm / alpha if alpha > 0 else 0.0
        if not (run.converged and error <= _PROVED_ERROR * np.linalg.norm(run.coef)):
            return None
        runs.append(run)
    return _iterated(problem, runs)


def _suits_working_sets(problem: Problem) -> bool:
    if not (problem.positive and problem.alphas.all()):
        return False
    design = problem.passes.design
    many = design.columns > (
        _NEVER_ITERATED_SIDE if _may_iterate(problem) else design.weighted_rows
    )
    return many and design.columns > _FEW_COLUMNS and not _is_out_of_range(problem)


def _by_working_sets(problem: Problem) -> Result[Solution] | None:
    """An elastic net with no L1 term, whose cost goes by the kept columns, kept only if proved."""
    A = problem.passes.centred
    columns = CentredColumns(A)
    runs = []
    for target, alpha in enumerate(problem.alphas / A.weight):
        found = lasso.solve(LassoProblem(columns, np.array([alpha]), 0.0, True, target))
        runs.append(Iterated(found.answer.coef[0], found.iterations, converged=True))
    coef = np.column_stack([run.coef for run in runs])
    descent = projected_descent(A, coef, problem.alphas, positive=True)
    errors = np.linalg.norm(descent, axis=0) / problem.alphas
    if not (errors <= _PROVED_ERROR * np.linalg.norm(coef, axis=0)).all():
        return None
    return _iterated(problem, runs)


def _by_target_groups(problem: Problem) -> Result[Solution]:
    parts = [
        solve(Problem(group, problem.alphas[span], problem.positive, direct=True)).answer
        for span, group in problem.passes.target_groups
    ]
    factors = [part.factor for part in parts if part.factor]
    factor = join_targets(factors) or problem.passes.factorise(problem.alphas.min())
    coef = np.hstack([part.coef for part in parts])
    intercepts = np.concatenate([part.intercepts for part in parts])
    return _factorised(Solution(coef, intercepts, factor.rank, factor))


def _by_gram(problem: Problem) -> Result[Solution] | None:
    return _by_factors(problem, partial(gram_factor.factorise, problem.passes.gram))


def _by_moments(problem: Problem) -> Result[Solution] | None:
    source = problem.source
    moments = source if isinstance(source, Moments) else source.moments
    return _by_factors(problem, partial(elimination.factorise, moments))


def _by_factors(
    problem: Problem, factorise: Callable[[float], Factor | None]
) -> Result[Solution] | None:
    finish = nonnegative.from_factor if problem.positive else Factor.shortest_solution
    least, *larger = sorted(set(problem.alphas.tolist()))
    first = factorise(least)
    if first is None:
        return None
    coef, intercepts = finish(first)
    for alpha in larger:
        factor = factorise(alpha)
        if factor is None:
            return None
        own = problem.alphas == alpha
        own_coef, own_intercepts = finish(factor)
        coef[:, own] = own_coef[:, own]
        intercepts = np.where(own, own_intercepts, intercepts)
    return _factorised(Solution(coef, intercepts, first.rank, first))


def _by_rescaling(problem: Problem) -> Result[Solution]:
    design = problem.passes.design
    x_unit, y_unit = problem.passes.centred.units
    rescaled = replace(design, X=design.X[:] / x_unit, y=design.y / y_unit)
    with np.errstate(over="ignore"):
        alphas = np.minimum(problem.alphas / x_unit / x_unit, MOST_PENALTY)
        passes = Passes(rescaled, problem.passes.centre)
        result = solve(replace(problem, source=passes, alphas=alphas))
    found = result.answer
    root = None if found.root is None else found.root * x_unit
    coef = found.coef * (y_unit / x_unit)
    return replace(result, answer=Solution(coef, found.intercepts * y_unit, found.rank, root=root))


def _by_active_set(problem: Problem) -> Result[Solution]:
    A = problem.passes.centred
    coef = nonnegative.by_active_set(A.stored, A.b)
    return _iterated(problem, [Iterated(column, 0, converged=True) for column in coef.T])


def _by_bounded_descent(problem: Problem) -> Result[Solution]:
    A = problem.passes.centred
    return _iterated(problem, list(map(partial(nonnegative.by_descent, A), problem.alphas, A.b.T)))


def _by_row_gram(problem: Problem) -> Result[Solution] | None:
    gram = problem.passes.row_gram
    found = gram.solve(problem.alphas)
    if found is None:
        return None
    coef, root = found
    return _rotated(problem, coef, gram.A.shape[0] - gram.null_space.shape[1], root)


def _by_narrowing(problem: Problem) -> Result[Solution]:
    A = problem.passes.centred
    features, rotation = narrow(A)
    coef = np.zeros((A.shape[1], len(problem.alphas)))
    if features.size:
        narrowed = Passes(design_of(features, A.b), centre=False)
        coef = rotation @ solve(Problem(narrowed, problem.alphas)).answer.coef
    return _rotated(problem, coef, features.shape[1], features)


def _by_conjugate_gradients(problem: Problem) -> Result[Solution]:
    A = problem.passes.centred
    return _iterated(problem, list(map(ConjugateGradients(A).solve, problem.alphas, A.b.T)))


def _factorised(solution: Solution) -> Result[Solution]:
    return Result(solution, Status.SOLVED, np.nan)


def _rotated(problem: Problem, coef: Array, rank: int, root: Array | None) -> Result[Solution]:
    """The rank is withheld wherever a trial might have won, so that only the shape decides."""
    A = problem.passes.centred
    rows, columns = A.shape
    withheld = _may_iterate(problem) and rows > _NEVER_ITERATED_SIDE and columns > _MOST_GRAM_SIDE
    if root is None or withheld:
        return _factorised(Solution(coef, A.intercepts_for(coef)))
    return _factorised(Solution(coef, A.intercepts_for(coef), rank, root=root))


def _iterated(problem: Problem, runs: Sequence[Iterated]) -> Result[Solution]:
    A = problem.passes.centred
    coef = np.column_stack([run.coef for run in runs])
    return Result(
        Solution(coef, A.intercepts_for(coef)),
        Status.SOLVED if all(run.converged for run in runs) else Status.OUT_OF_ITERATIONS,
        kkt_residual(A, coef, problem.alphas, positive=problem.positive),
        max(run.steps for run in runs),
    )


ROUTES: tuple[Route[Problem, Solution], ...] = (
    Route("moments", _is_summarised, _by_moments),
    Route("trial CG", _repays_a_trial, _by_trial),
    Route("trial working sets", _suits_working_sets, _by_working_sets),
    # Tall data keeps a factor, and the rank.
    Route("target groups", _has_many_targets, _by_target_groups),
    Route("Gram", _is_large_and_tall, _by_gram),
    Route("double-double Gram", _is_tall, _by_moments),
    # The rest is wide, or sparse and long on both sides.
    Route("rescaled", _is_out_of_range, _by_rescaling),
    Route("active set", _suits_active_set, _by_active_set),
    Route("L-BFGS-B", lambda problem: problem.positive, _by_bounded_descent),
    Route("row Gram", _has_few_rows, _by_row_gram),
    Route("pivoted QR", _can_be_dense, _by_narrowing),
    Route("CG", always, _by_conjugate_gradients),
)
