"""Solve an elastic net along its alphas, by the route that suits the form of its rows."""

from contextlib import nullcontext

import numpy as np

from truefit.compute.compile import Array
from truefit.compute.threads import serial_blas
from truefit.solvers.lasso.active_set import GramLasso, Minima, follow_path
from truefit.solvers.lasso.certificate import certify
from truefit.solvers.lasso.problem import Path, Problem
from truefit.solvers.lasso.sources import Covariances
from truefit.solvers.lasso.working_set import solve_on_working_sets
from truefit.solvers.result import Result, Route, Status, always, solve_by

_THREADED_COLUMNS = 64  # past this, BLAS would start threads, which stall on a busy machine
_MOST_REFINEMENTS = 4  # passes over the rows
_SETTLED = 1e-8  # a refinement that moves a fit by this share leaves an error of about its square


def solve(problem: Problem) -> Result[Path]:
    with serial_blas() if len(problem.source.norms) > _THREADED_COLUMNS else nullcontext():
        return solve_by(ROUTES, problem)


def _solve_on_gram(problem: Problem) -> Result[Path]:
    """Fits whose tolerance is finer than the Gram matrix's rounding are refined on the rows."""
    source, target = problem.source, problem.target
    assert isinstance(source, Covariances)
    correlations = source.correlations[target]
    start = problem.first_guess()
    l1 = np.full(len(start), problem.l1_ratio)
    lasso = GramLasso(source.hessian, l1, 1 - l1, problem.alphas, problem.positive)
    minima = follow_path(lasso, source.hessian @ start - correlations, start)
    coef, gradients, rounds = minima
    errors = source.target_norms[target] ** 2 + np.vecdot(coef, gradients - correlations)
    found = certify(problem, problem.alphas, coef, gradients, errors)
    doubtful = source.origin.rounding * found.sizes > found.tolerances
    if source.design is not None and doubtful.any():
        _refine(source, target, lasso, minima, errors, np.flatnonzero(doubtful))
        found = certify(problem, problem.alphas, coef, gradients, errors)
    intercepts = source.target_means[target] - coef @ source.means
    path = Path(coef, intercepts, found.gaps, found.gains, rounds)
    status = Status.SOLVED if found.solved.all() else Status.STALLED
    return Result(path, status, float(found.gaps.max()), int(rounds.sum()))


def _refine(
    source: Covariances, target: int, lasso: GramLasso, minima: Minima, errors: Array, fits: Array
) -> None:
    """Iterative refinement, in place: solve again from the gradients that the residuals give."""
    for _ in range(_MOST_REFINEMENTS):
        before = minima.x[fits]
        gradients, errors[fits] = source.measure_gradients(before, target)
        for fit, gradient, start in zip(fits, gradients, before, strict=True):
            again = follow_path(lasso._replace(alphas=lasso.alphas[[fit]]), gradient, start)
            minima.x[fit] = again.x[0]
            minima.gradients[fit] = again.gradients[0]
        moves = np.abs(minima.x[fits] - before) @ source.norms
        fits = fits[moves > _SETTLED * (np.abs(before) @ source.norms)]
        if not fits.size:
            break


ROUTES = (
    Route("gram", lambda problem: isinstance(problem.source, Covariances), _solve_on_gram),
    Route("working set", always, solve_on_working_sets),
)
