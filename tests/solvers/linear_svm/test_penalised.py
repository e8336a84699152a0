"""LIBLINEAR's problems, by each route."""

import numpy as np
import pytest
from scipy import optimize, sparse

from tests.solvers.linear_svm import naive
from truefit.solvers.linear_svm import newton
from truefit.solvers.linear_svm.penalised import ROUTES, Features, PenalisedProblem, solve
from truefit.solvers.points import Points
from truefit.solvers.result import Status

TEXT = {"rows": 60, "columns": 1100, "density": 0.02}
TAKES = {
    "trial coordinate ascent": (TEXT, True),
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


def test_every_route_is_tested():
    assert {route.name for route in ROUTES} == set(TAKES)


@pytest.mark.parametrize("scaling", [0.0, 2.0])
@pytest.mark.parametrize("regress", [False, True])
@pytest.mark.parametrize("route", TAKES)
def test_each_route_is_taken_and_reaches_the_optimum(route, regress, scaling, monkeypatch):
    monkeypatch.setattr(newton, "MOST_COLUMNS", 3)
    shape, squared = TAKES[route]
    X, program = naive.sample(**shape, regress=regress)
    y, low, high, epsilon = program
    features = Features(Points.of(X), scaling)
    found = solve(PenalisedProblem(features, y, program.costs, epsilon or None, squared))
    assert (found.route, found.status) == (route, Status.SOLVED)
    _, intercept, weights, _ = found.answer
    errors = y - X @ weights - intercept
    power = 2 if squared else 1
    primal = weights @ weights / 2 + (intercept / (scaling or 1e-300)) ** 2 / 2
    primal += high @ np.maximum(errors - epsilon, 0) ** power
    primal -= low @ np.maximum(-errors - epsilon, 0) ** power
    assert primal == pytest.approx(optimum(X, program, squared, scaling), rel=1e-6)
