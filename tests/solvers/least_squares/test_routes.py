"""Each route is taken where the table says, and gives the naive answer."""

import numpy as np
import pytest
import scipy
from numpy.testing import assert_allclose
from packaging.version import Version
from scipy import sparse

from tests.solvers.least_squares import naive
from truefit.data.memory import design_of
from truefit.solvers.least_squares import solve as routes
from truefit.solvers.least_squares.conjugate_gradients import ConjugateGradients
from truefit.solvers.least_squares.moments import Moments
from truefit.solvers.least_squares.passes import Passes
from truefit.solvers.least_squares.problem import Problem, kkt_residual
from truefit.solvers.least_squares.solve import ROUTES, solve
from truefit.solvers.result import Status


def normal(rows, columns):
    return np.random.default_rng(0).normal(2, 1, (rows, columns))


def scattered(rows, columns, live=60):
    """Sparse, with values in only the first few columns, so that the naive answer is quick."""
    rng = np.random.default_rng(0)
    X = sparse.csr_array(rng.normal(size=(rows, live)) * (rng.random((rows, live)) < 0.05))
    X.resize(rows, columns)
    return X


def nearly_dependent():
    X = normal(20_000, 4)
    X[:, 0] = X[:, 1] + 1e-6 * X[:, 0]
    return X


def graded():
    return normal(6, 140) * 0.02 ** np.minimum(np.arange(140), 6)


# the route, X, alpha, whether positive, and the number of targets
CASES = [
    ("trial CG", lambda: scattered(2000, 900), 1.0, False, 1),
    ("trial CG", lambda: scattered(600, 3000, live=2000), 0.0, False, 1),
    ("trial working sets", lambda: scattered(400, 2100), 1.0, True, 1),
    ("trial working sets", lambda: normal(20, 140), 0.1, True, 2),
    ("target groups", lambda: normal(50, 3), 1.0, False, 120),
    ("Gram", lambda: normal(20_000, 5), 0.0, False, 2),
    ("Gram", lambda: normal(20_000, 5)[:, [0, 1, 1, 2, 0]], 0.0, False, 1),
    ("Gram", lambda: scattered(2000, 100), 0.0, False, 1),
    ("Gram", lambda: normal(20_000, 5), 3.0, True, 1),
    ("double-double Gram", lambda: normal(40, 5), 0.5, False, 3),
    ("double-double Gram", nearly_dependent, 0.0, False, 1),
    ("rescaled", lambda: normal(8, 140) * 1e80, 0.0, False, 1),
    ("active set", lambda: scattered(100, 140, live=20).toarray(), 0.0, True, 1),
    ("L-BFGS-B", lambda: scattered(400, 2100), 0.0, True, 1),
    ("row Gram", lambda: normal(20, 140), 0.0, False, 2),
    ("row Gram", lambda: normal(20, 140)[np.arange(20) % 17], 0.0, False, 1),
    ("row Gram", lambda: scattered(30, 300, live=300), 2.0, False, 2),
    ("pivoted QR", graded, 0.0, False, 1),
    ("CG", lambda: scattered(2100, 2100), 0.0, False, 1),
    ("CG", lambda: scattered(2100, 2100), 1.0, False, 2),
]


@pytest.mark.parametrize(("route", "make", "alpha", "positive", "targets"), CASES)
def test_a_route_is_taken_and_gives_the_naive_answer(route, make, alpha, positive, targets):
    X = make()
    rng = np.random.default_rng(1)
    Y = rng.normal(size=(X.shape[0], targets)) + naive.dense(X)[:, :1] / abs(X).max()
    weights = rng.uniform(1, 2, len(Y))
    alphas = alpha * np.arange(1, targets + 1)
    passes = Passes(design_of(X, Y, weights), centre=True)
    result = solve(Problem(passes, alphas, positive))
    assert (result.route, result.status) == (route, Status.SOLVED)
    for target, own in enumerate(alphas):
        expected = naive.ridge(X, Y[:, target], weights, own, positive)
        found = result.answer.coef[:, target]
        assert_allclose(found, expected[:-1], atol=1e-6 * np.abs(expected[:-1]).max())
        assert result.answer.intercepts[target] == pytest.approx(expected[-1], rel=1e-5)
    if result.iterations:
        assert result.certificate < 1e-7


@pytest.mark.skipif(
    Version(scipy.__version__) < Version("1.15"), reason="the reference, nnls, does not converge"
)
def test_working_sets_give_way_where_the_penalty_is_too_small_to_prove_them():
    X = (normal(40, 300) - 2) * np.logspace(-6, 6, 300)
    y = np.random.default_rng(1).normal(size=40)
    result = solve(Problem(Passes(design_of(X, y), centre=True), np.array([1e-8]), positive=True))
    expected = naive.ridge(X, y, np.ones(40), 1e-8, positive=True)[:-1]
    assert result.route == "double-double Gram"
    assert_allclose(result.answer.coef[:, 0], expected, atol=1e-6 * expected.max())


def test_moments_take_their_own_route_to_the_naive_answer():
    X, y = normal(40, 5), np.arange(40.0)
    result = solve(Problem(Moments.of(X, y), np.array([2.0])))
    assert result.route == "moments"
    found = np.append(result.answer.coef, result.answer.intercepts)
    assert_allclose(found, naive.ridge(X, y, np.ones(40), 2.0))


def test_every_route_has_a_case():
    assert {route.name for route in ROUTES} == {"moments", *(case[0] for case in CASES)}


def test_a_direct_problem_is_factorised_where_it_would_have_iterated():
    passes = Passes(design_of(scattered(2000, 900), np.arange(2000.0)), centre=True)
    assert solve(Problem(passes, np.ones(1))).route == "trial CG"
    assert solve(Problem(passes, np.ones(1), direct=True)).route == "Gram"


def test_an_iteration_cut_short_says_so_and_how_far_it_is(monkeypatch):
    monkeypatch.setattr(routes, "ConjugateGradients", lambda A: ConjugateGradients(A, 2))
    X, y = scattered(2100, 2100), np.arange(2100.0)
    result = solve(Problem(Passes(design_of(X, y), centre=True), np.ones(1)))
    A = X[:, :60].toarray() - X[:, :60].mean(axis=0)
    coef = result.answer.coef[:60, 0]
    gradient = A.T @ (A @ coef - y) + coef
    sizes = np.sqrt((A * A).sum(axis=0) + 1) * np.linalg.norm(y - y.mean())
    assert (result.status, result.iterations) == (Status.OUT_OF_ITERATIONS, 2)
    assert result.certificate == pytest.approx(np.abs(gradient / sizes).max())


def test_the_certificate_excuses_only_a_gradient_that_a_bound_holds():
    X = normal(30, 1)
    falling, rising = (Passes(design_of(X, sign * X[:, 0]), True).centred for sign in (-1, 1))
    zero = np.zeros((1, 1))
    assert kkt_residual(falling, zero, zero[0], positive=True) == 0
    assert kkt_residual(falling, zero, zero[0]) == pytest.approx(1)
    assert kkt_residual(rising, zero, zero[0], positive=True) == pytest.approx(1)
