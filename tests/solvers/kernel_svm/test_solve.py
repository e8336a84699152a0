"""The whole solver, and each of its routes."""

from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.solvers.kernel_svm import naive
from truefit.solvers.kernel_svm.decomposition import Decomposition
from truefit.solvers.kernel_svm.kernels import FLOAT32
from truefit.solvers.kernel_svm.low_rank import pivoted_cholesky
from truefit.solvers.kernel_svm.problem import Problem
from truefit.solvers.kernel_svm.solve import ROUTES, solve
from truefit.solvers.kernel_svm.stored import RowCache
from truefit.solvers.program import Settings
from truefit.solvers.result import Status

# For each route, the columns, C and tol of a classification and of a regression that take it.
TAKES = {
    "SMO in float32": {"classification": (4, 1.0, 1e-3), "regression": (4, 1.0, 1e-3)},
    "SMO in float64": {"classification": (4, 1.0, 1e-8), "regression": (4, 1.0, 1e-8)},
    "interior point on working sets": {
        "classification": (4, 1e5, 1e-3),
        "regression": (6, 1e5, 1e-3),
    },
    "low-rank interior point": {"classification": (1, 1e7, 1e-3), "regression": (1, 1e7, 1e-3)},
}


def posed(rows, columns, C=1.0, task="classification", form="dense"):
    X, program = naive.problem(rows, columns, C, task)
    return Problem(naive.kernel(X, form=form), np.arange(rows), program), naive.kernel_matrix(X, X)


def spy(owner, name):
    return mock.patch.object(owner, name, autospec=True, side_effect=getattr(owner, name))


@pytest.mark.parametrize("task", ["classification", "regression"])
@pytest.mark.parametrize("form", ["dense", "sparse"])
def test_working_sets_reach_the_naive_optimum_on_some_rows_of_a_kernel(task, form, monkeypatch):
    monkeypatch.setattr("truefit.solvers.kernel_svm.decomposition._SET_SIZE", 16)
    monkeypatch.setattr("truefit.solvers.kernel_svm.decomposition._WHOLE_ROWS", 0)
    X, program = naive.problem(300, 3, task=task)
    rows = np.random.default_rng(0).choice(300, 150, replace=False)
    K = naive.kernel_matrix(X[rows], X[rows])
    problem = Problem(naive.kernel(X, form=form), rows, program.take(rows))
    found = solve(problem, Settings(tol=1e-6)).answer
    values = K @ found.beta + found.intercept
    assert_allclose(values, naive.decision_values(K, problem.program), atol=1e-5)
    rounding = problem.kernel.astype(FLOAT32).rounding(rows).of_sums(found.beta).max()
    assert_allclose(found.residual, problem.program.targets - K @ found.beta, atol=1e-12 + rounding)


@pytest.mark.parametrize("task", ["classification", "regression"])
@pytest.mark.parametrize("route", [route.name for route in ROUTES])
def test_each_route_is_taken_and_its_certificate_is_true(route, task):
    columns, C, tol = TAKES[route][task]
    problem, K = posed(700, columns, C, task)
    found = solve(problem, Settings(tol, memory=1e7))
    assert (found.route, found.status) == (route, Status.SOLVED)
    assert found.certificate <= tol
    true_violation = naive.violation(K, problem.program, found.answer.beta)
    assert found.certificate == pytest.approx(true_violation, abs=tol / 2)


@pytest.mark.parametrize("shrinking", [False, True])
def test_rows_are_set_aside_only_when_shrinking(shrinking):
    problem, K = posed(2500, 2)
    with spy(Decomposition, "_descend_shrunk") as shrunk:
        found = solve(problem, Settings(shrinking=shrinking))
    assert shrunk.called == shrinking
    assert naive.violation(K, problem.program, found.answer.beta) <= 1.5e-3


@pytest.mark.parametrize(
    ("columns", "memory", "cached"), [(120, 1e8, True), (120, 1e5, False), (4, 1e8, False)]
)
def test_rows_are_cached_only_if_they_are_costly_and_fit(columns, memory, cached):
    problem, K = posed(1200, columns)
    with spy(RowCache, "sources") as made:
        found = solve(problem, Settings(memory=memory))
    assert made.called == cached
    assert naive.violation(K, problem.program, found.answer.beta) <= 1.5e-3


def test_a_start_at_the_optimum_takes_no_step():
    problem, _ = posed(300, 3, task="regression")
    first = solve(problem, Settings(tol=1e-6)).answer
    for residual in (None, first.residual):
        again = solve(replace(problem, start=first.beta, residual=residual), Settings())
        assert (again.status, again.iterations) == (Status.SOLVED, 0)


@pytest.mark.parametrize(
    ("C", "settings", "status"),
    [
        (1.0, Settings(max_iter=7), Status.OUT_OF_ITERATIONS),
        (1.0, Settings(tol=1e-18), Status.STALLED),
        (1e16, Settings(), Status.STALLED),
    ],
)
def test_an_unfinished_solve_says_why_and_how_far_it_got(C, settings, status):
    problem, K = posed(200, 1, C)
    found = solve(problem, settings)
    true_violation = naive.violation(K, problem.program, found.answer.beta)
    assert found.status is status
    assert found.certificate > settings.tol
    assert found.certificate == pytest.approx(true_violation, rel=0.05, abs=1e-12)


def test_the_pivoted_factor_finds_the_rank_of_a_polynomial():
    X, _ = naive.problem(80, 2)
    kernel = naive.kernel(X, "poly")
    factor, remainder = pivoted_cholesky(kernel, np.arange(80), 40)
    assert not remainder.any()
    assert 10 <= factor.shape[1] <= 12  # a cubic in two variables has ten terms
    assert_allclose(factor @ factor.T, naive.kernel_matrix(X, X, "poly"), atol=1e-12)
    assert kernel.most_rank == 10


def test_a_truncated_factor_says_what_it_leaves_out():
    X, _ = naive.problem(80, 2)
    factor = pivoted_cholesky(naive.kernel(X, "poly"), np.arange(80), 7)
    left_out = naive.kernel_matrix(X, X, "poly") - factor.L @ factor.L.T
    assert not factor.is_complete
    assert_allclose(factor.remainder, left_out.diagonal(), atol=1e-12)
