"""The whole solver, and each of its routes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from tests.solvers.linear_svm import naive
from truefit.solvers.linear_svm import newton
from truefit.solvers.linear_svm.problem import Problem
from truefit.solvers.linear_svm.solve import ROUTES, solve
from truefit.solvers.program import Settings, classification, regression
from truefit.solvers.result import Status


def beside_an_unscaled_column(regress, density):
    X, program = naive.sample(150, 1100, regress, density=density)
    income = 1e4 * np.random.default_rng(1).exponential(size=(150, 1))
    return sparse.hstack([X, income], format="csr"), program


def graded(regress):
    X, program = naive.sample(40, 90, regress)
    return X * np.where(np.arange(90), 1, 1e5), program


TAKES = {
    "coordinate ascent": lambda regress: naive.sample(150, 1100, regress, density=0.02),
    "trial SMO": lambda regress: naive.sample(40, 90, regress),
    "row space": graded,
    "finite Newton": lambda regress: naive.sample(300, 5, regress),
    "screening": lambda regress: naive.sample(6000, 5, regress),
    "interior point": lambda regress: naive.sample(200, 5, regress),
    "SMO": lambda regress: naive.sample(150, 1100, regress, density=0.4),
}


def test_every_route_is_tested():
    assert {route.name for route in ROUTES} == {"flat line", *TAKES}


@pytest.mark.parametrize("regress", [False, True])
@pytest.mark.parametrize("route", TAKES)
def test_each_route_is_taken_and_reports_the_gap_of_its_answer(route, regress, monkeypatch):
    if route == "screening":
        monkeypatch.setattr(newton, "MOST_COLUMNS", 4)
    if route == "SMO":
        monkeypatch.setattr("truefit.solvers.linear_svm.solve._PASSES_BEFORE_SMO", -149)
    X, program = TAKES[route](regress)
    found = solve(Problem.of(X, program, Settings()))
    beta, intercept, weights, _ = found.answer
    assert (found.route, found.status) == (route, Status.SOLVED)
    assert found.certificate <= 1e-6
    assert naive.relative_gap(X, program, beta, weights, intercept) == pytest.approx(
        found.certificate, abs=1e-8
    )


def far_apart():
    X, program = naive.sample(400, 70)
    return X + 1e6 + 3 * program.targets[:, None], program


def short_rows():
    X, program = naive.sample(700, 300)
    return X / np.linalg.norm(X, axis=1, keepdims=True), program


@pytest.mark.parametrize(
    "make",
    [
        far_apart,
        short_rows,
        lambda: beside_an_unscaled_column(False, 0.02),
        lambda: beside_an_unscaled_column(True, 0.4),
    ],
)
def test_coordinate_ascent_takes_separated_classes_short_rows_and_heavy_columns(make):
    X, program = make()
    found = solve(Problem.of(X, program, Settings()))
    assert (found.route, found.status) == ("coordinate ascent", Status.SOLVED)
    beta, intercept, weights, _ = found.answer
    assert naive.relative_gap(X, program, beta, weights, intercept) <= 1e-6


def test_a_timestamp_beside_text_is_proved_without_running_out_of_passes():
    X, program = naive.sample(40, 1100, density=0.02)
    stamps = 1.7e18 + 3e16 * np.random.default_rng(1).random((40, 1))
    X = sparse.hstack([X / 5, stamps], format="csr")
    found = solve(Problem.of(X, program, Settings()))
    beta, intercept, weights, _ = found.answer
    assert (found.route, found.status) == ("coordinate ascent", Status.SOLVED)
    assert found.iterations < 2000
    assert naive.exact_gap(X.toarray(), program, beta, weights, intercept) <= 1e-6


def test_of_a_range_of_optimal_intercepts_the_middle_one_is_taken():
    X = np.random.default_rng(0).exponential(size=(300, 3))
    signs = np.resize([1.0, -1.0], 300)
    program = classification(signs, np.full(300, 1e-4))
    found = solve(Problem.of(X, program, Settings()))
    errors = signs - X @ (1e-4 * signs @ X)
    middle = (errors[signs > 0].min() + errors[signs < 0].max()) / 2
    assert found.answer.intercept == pytest.approx(middle, abs=1e-9)


def test_targets_inside_the_tube_take_the_flat_line():
    found = solve(Problem.of(np.eye(3), regression([4, 5, 4.2], np.ones(3), 0.5), Settings()))
    assert (found.route, found.answer.intercept) == ("flat line", 4.5)
    assert not found.answer.weights.any()


@pytest.mark.parametrize("regress", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_the_betas_are_those_of_a_general_solver(seed, regress):
    X, program = naive.sample(20, 3, regress, seed)
    expected = naive.dual_optimum(X, program)
    found = solve(Problem.of(X, program, Settings()))
    assert_allclose(found.answer.beta, expected, atol=1e-5)
    assert_allclose(found.answer.weights, expected @ X, atol=1e-5)


def test_a_limit_on_iterations_is_told_from_a_stall():
    X, program = naive.sample(200, 5)
    found = solve(Problem.of(X, program, Settings(max_iter=2)))
    assert (found.status, found.iterations) == (Status.OUT_OF_ITERATIONS, 2)
    assert found.certificate > 1e-6
