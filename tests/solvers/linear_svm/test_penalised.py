"""LIBLINEAR's problems, by each route."""

import numpy as np
import pytest
from scipy import optimize, sparse

from tests.solvers.linear_svm import naive
from truefit.solvers.linear_svm import penalised
from truefit.solvers.linear_svm.features import Features
from truefit.solvers.linear_svm.penalised import ROUTES, PenalisedProblem, solve
from truefit.solvers.result import Status

TEXT = {"rows": 60, "columns": 1100, "density": 0.02}
TAKES = {
    "row space": ({"rows": 20, "columns": 120}, True),
    "trial coordinate ascent": (TEXT, True),
    "larger row space": ({"rows": 30, "columns": 120}, True),
    "finite Newton": ({"rows": 60, "columns": 3}, True),
    "Newton": ({"rows": 60, "columns": 4}, True),
    "pinned intercept": ({"rows": 60, "columns": 4}, False),
    "coordinate ascent": (TEXT, False),
}


def optimum(X, program, squared, scaling):
    """The dual's, by a general solver, with one variable for each sign."""
    y, low, high, epsilon = program
    both = np.hstack([np.eye(len(y)), -np.eye(len(y))])
    K = sparse.csr_array(X @ X.T).toarray() + scaling**2 + squared * np.diag(0.5 / program.costs)
    K = both.T @ K @ both
    linear = y @ both - epsilon
    return -optimize.minimize(
        lambda a: (a @ K @ a / 2 - linear @ a, K @ a - linear),
        np.zeros(2 * len(y)),
        jac=True,
        bounds=[(0, None if squared and most else most) for most in np.append(high, -low)],
        options={"ftol": 1e-15, "gtol": 1e-10},
    ).fun


def solved(X, program, squared, scaling):
    features = Features.of(X, scaling)
    epsilon = program.epsilon or None
    return solve(PenalisedProblem(features, program.targets, program.costs, epsilon, squared))


def objective(X, program, squared, scaling, answer):
    y, low, high, epsilon = program
    _, intercept, weights, _ = answer
    errors = y - X @ weights - intercept
    power = 2 if squared else 1
    primal = weights @ weights / 2 + (intercept / (scaling or 1e-300)) ** 2 / 2
    primal += high @ np.maximum(errors - epsilon, 0) ** power
    return primal - low @ np.maximum(-errors - epsilon, 0) ** power


def test_every_route_is_tested():
    assert {route.name for route in ROUTES} == set(TAKES)


@pytest.mark.parametrize("scaling", [0.0, 2.0])
@pytest.mark.parametrize("regress", [False, True])
@pytest.mark.parametrize("route", TAKES)
def test_each_route_is_taken_and_reaches_the_optimum(route, regress, scaling, monkeypatch):
    if route in ("Newton", "pinned intercept"):
        monkeypatch.setattr(penalised, "_MOST_FINITE_COLUMNS", 1)
    if route == "larger row space":
        monkeypatch.setattr(penalised.newton, "MOST_COLUMNS", 20)
        monkeypatch.setattr(penalised, "_WIDE_PASSES", 1)
    shape, squared = TAKES[route]
    X, program = naive.sample(**shape, regress=regress)
    found = solved(X, program, squared, scaling)
    assert (found.route, found.status) == (route, Status.SOLVED)
    assert objective(X, program, squared, scaling, found.answer) == pytest.approx(
        optimum(X, program, squared, scaling), rel=1e-6
    )


def text_beside_a_year(regress):
    X, program = naive.sample(**TEXT, regress=regress)
    rng = np.random.default_rng(1)
    raw = np.column_stack([rng.integers(2000, 2020, 60), 1e5 * rng.random(60)])
    return sparse.hstack([X / 5, raw], format="csr"), program


def uncentred_and_wide(regress):
    X, program = naive.sample(30, 400, regress)
    return X + 50, program


@pytest.mark.parametrize("scaling", [0.0, 2.0])
@pytest.mark.parametrize("squared", [False, True])
@pytest.mark.parametrize("regress", [False, True])
@pytest.mark.parametrize("make", [text_beside_a_year, uncentred_and_wide])
def test_wide_rows_far_from_zero_meet_their_dual_bound(make, regress, squared, scaling):
    X, program = make(regress)
    found = solved(X, program, squared, scaling)
    beta = found.answer.beta
    assert found.status is Status.SOLVED
    assert (np.abs(beta) <= (np.inf if squared else program.costs)).all()
    assert regress or (beta * program.targets >= 0).all()
    pull = np.append(beta @ X, scaling * beta.sum())
    dual = program.targets @ beta - program.epsilon * np.abs(beta).sum() - pull @ pull / 2
    dual -= squared * beta @ (beta / program.costs) / 4
    assert objective(X, program, squared, scaling, found.answer) == pytest.approx(dual, rel=1e-6)


def squared_hinge_bound(X, y, cost):
    """The dual's optimum, by least distance programming (Lawson and Hanson 1974, chapter 23)."""
    signed = y * np.vstack([X.T, np.ones(len(y))])
    system = np.vstack([signed, np.eye(len(y)) / np.sqrt(2 * cost)])
    last = np.append(np.zeros(len(system)), 1.0)
    alpha, _ = optimize.nnls(np.vstack([system, np.ones(len(y))]), last, maxiter=30 * len(y))
    return alpha.sum() ** 2 / np.square(system @ alpha).sum() / 2


@pytest.mark.parametrize("cost", [1.0, 1e6])
@pytest.mark.parametrize("seed", range(6))
def test_the_widest_route_solves_large_values_that_separate_the_classes(cost, seed, monkeypatch):
    rng = np.random.default_rng(seed)
    X = 20 * rng.normal(size=(300, 200)).cumsum(axis=1).clip(0)
    y = np.where(X @ rng.normal(size=200) > 0, 1.0, -1.0)
    problem = PenalisedProblem(Features.of(X, 1.0), y, np.full(300, cost), None, True, max_iter=200)
    monkeypatch.setattr(penalised, "_WIDE_PASSES", 1)
    monkeypatch.setattr(penalised, "_MOST_FINITE_COLUMNS", 0)
    found = solve(problem)
    assert (found.route, found.status) == ("Newton", Status.SOLVED)
    reached = objective(X, problem.primal.program, True, 1.0, found.answer)
    assert reached == pytest.approx(squared_hinge_bound(X, y, cost), rel=1e-7)
