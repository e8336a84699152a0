from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from tests.solvers.glm.naive import LOSSES, kkt_violation, objective, sample
from truefit.compute.elementary import exponentiate
from truefit.data.memory import design_of
from truefit.solvers.glm import solve as driver
from truefit.solvers.glm.objective import Objective
from truefit.solvers.glm.problem import Coefficients, Problem
from truefit.solvers.glm.solve import solve, solve_path
from truefit.solvers.lasso import coordinate_descent
from truefit.solvers.result import Status

CONVEX = ["binomial", "multinomial", "poisson", "compound", "gamma"]


def fit(name, X, y, weights=None, **options):
    result = solve(Problem(design_of(X, y, weights), LOSSES[name], **options))
    assert result.status is Status.SOLVED
    return result


def test_vector_exponentials_match_numpy():
    values = np.linspace(-480, 480, 1003)
    exponentiate(found := values.copy())
    np.testing.assert_allclose(found, np.exp(values), rtol=2e-13)


@pytest.mark.parametrize("name", LOSSES)
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(
    ("penalty", "route"),
    [({}, "Newton-Cholesky"), ({"l2": 3}, "Newton-Cholesky"), ({"l1": 9}, "proximal Newton")],
)
def test_direct_routes_meet_the_optimality_conditions(name, intercept, penalty, route):
    X, y = sample(name, 300, 7)
    weights = np.random.default_rng(0).integers(4, size=300) / 2
    result = fit(name, X, y, weights, fit_intercept=intercept, gap=1e-16, **penalty)
    assert result.route == route
    assert not len(result.answer.unbounded)
    judged = {"weights": weights, "intercept": intercept} | penalty
    assert kkt_violation(name, X, y, result.answer, **judged) < 1e-8


@pytest.mark.parametrize("name", ["binomial", "multinomial", "poisson"])
@pytest.mark.parametrize(("columns", "route"), [(2500, "trial Newton-CG"), (9000, "Newton-CG")])
def test_wide_sparse_rows_are_solved_by_conjugate_gradients(name, columns, route):
    X = sparse.random_array((500, columns), density=0.01, format="csr", random_state=0)
    _, y = sample(name, 500, 2)
    result = fit(name, X, y, gap=1e-14, l2=1)
    assert result.route == route
    assert kkt_violation(name, X, y, result.answer, l2=1) < 1e-8


@pytest.mark.parametrize("name", ["binomial", "multinomial", "poisson"])
@pytest.mark.parametrize("penalty", [{"l1": 0.5}, {"l1": 0.3, "l2": 0.3}, {"l1": 1e3}])
@pytest.mark.parametrize("dense", [False, True])
def test_many_columns_under_an_l1_penalty_are_solved_on_working_sets(name, penalty, dense):
    X, y = sample(name, 50 if dense else 500, 2000)
    X = X.cumsum(axis=1) if dense else sparse.csr_array(X * (X > 2.3) / 4)
    weights = np.arange(len(y)) % 9 / 4
    result = fit(name, X, y, weights, gap=1e-14, fit_intercept=dense, **penalty)
    assert result.route == "working sets"
    assert (
        kkt_violation(name, X, y, result.answer, weights=weights, intercept=dense, **penalty) < 1e-8
    )


def test_one_hot_columns_beside_an_intercept_take_few_sweeps(monkeypatch):
    sweep = Mock(wraps=coordinate_descent._sweep)
    monkeypatch.setattr(coordinate_descent, "_sweep", sweep)
    rng = np.random.default_rng(0)
    levels = (rng.random((8000, 8)) ** 2 * 200).astype(int) + 200 * np.arange(8)
    X = sparse.csr_array((np.ones(levels.size), levels.ravel(), np.arange(8001) * 8), (8000, 1600))
    y = (X @ rng.normal(size=1600) > rng.logistic(size=8000)).astype(int)
    result = fit("binomial", X, y, l1=1.0)
    assert result.route == "working sets"
    assert kkt_violation("binomial", X, y, result.answer, l1=1.0) < 1e-6
    assert 0 < sweep.call_count < 200


def test_conjugate_gradients_that_crawl_give_way_to_a_factor(monkeypatch):
    monkeypatch.setattr(driver, "CHEAP_HESSIAN", 0)
    X, y = sample("binomial", 400, 30)
    X = X.cumsum(axis=1).cumsum(axis=1)
    result = fit("binomial", X, y, l2=0.01)
    assert result.route == "Newton-Cholesky"
    assert kkt_violation("binomial", X, y, result.answer, l2=0.01) < 1e-5


@pytest.mark.parametrize("name", CONVEX)
def test_many_rows_start_from_a_subsample_and_still_reach_the_optimum(name, monkeypatch):
    passes, evaluate = [], Objective.evaluate

    def counted(self, *arguments, **options):
        passes.append(self.totals.rows)
        return evaluate(self, *arguments, **options)

    monkeypatch.setattr(Objective, "evaluate", counted)
    X, y = sample(name, 21_000, 14)
    X[:, 0] = np.arange(len(y)) % 700 == 1  # the subsample has none of these rows
    found = fit(name, X, y, l2=1.0).answer
    assert 3000 in passes
    assert kkt_violation(name, X, y, found, l2=1.0) < 1e-6


@given(st.sampled_from(CONVEX), st.integers(0, 999), st.booleans())
def test_units_and_offsets_do_not_change_the_fit(name, seed, as_sparse):
    X, y = sample(name, 200, 4, seed)
    X = np.round(X * 64) / 64
    rng = np.random.default_rng(seed)
    scales = 2.0 ** rng.integers(-60, 60, 4)
    raw = (X + rng.choice([0, 2**10, 2**40], 4)) * scales
    plain = fit(name, X, y).answer
    assert kkt_violation(name, X, y, plain) < 1e-6
    found = fit(name, sparse.csr_array(raw) if as_sparse else raw, y).answer
    np.testing.assert_allclose(found.coef * scales, plain.coef, atol=1e-6)


@pytest.mark.parametrize("name", ["binomial", "multinomial", "poisson"])
def test_a_cubic_in_calendar_years_keeps_every_term(name):
    rng = np.random.default_rng(0)
    years = rng.integers(2015, 2025, 600).astype(float)
    X, y = sample(name, 600, 1)
    y = y[np.argsort(X[:, 0])][np.argsort(np.argsort(np.sin(years) + rng.normal(size=600)))]
    centred, raw = (np.column_stack([t, t**2, t**3]) for t in (years - 2020, years))
    best = objective(name, centred, y, fit(name, centred, y).answer)
    found = fit(name, raw, y).answer
    first = Coefficients(found.coef, found.intercepts + raw[0] @ found.coef.T)
    assert objective(name, raw - raw[0], y, first) == pytest.approx(best, rel=1e-8)


@pytest.mark.parametrize("name", ["binomial", "multinomial"])
@pytest.mark.parametrize("size", [9_999_999, 1e12, 3.4e38])
@pytest.mark.parametrize("whole_row", [False, True])
@pytest.mark.parametrize("l2", [0.0, 1.0])
def test_a_wild_row_on_its_own_side_changes_nothing(name, size, whole_row, l2):
    X, y = sample(name, 400, 3)
    clean = fit(name, X[1:], y[1:], l2=l2).answer
    X[0] = size * (X[0] if whole_row else np.eye(3)[0])
    eta = clean.coef @ X[0]
    y[0] = eta[0] > 0 if name == "binomial" else eta.argmax()
    found = fit(name, X, y, l2=l2).answer
    np.testing.assert_allclose(found.coef, clean.coef, atol=1e-5)
    assert not len(found.unbounded)


@pytest.mark.parametrize("size", [9_999_999, 1e15])
def test_a_wild_cell_on_the_wrong_side_pins_its_coefficient(size):
    X, y = sample("binomial", 400, 3)
    X[0, 0] = size
    y[0] = fit("binomial", X[1:], y[1:]).answer.coef[0, 0] < 0
    without = fit("binomial", X[1:, 1:], y[1:]).answer
    found = fit("binomial", X, y).answer
    best = objective("binomial", X[1:, 1:], y[1:], without)
    assert objective("binomial", X, y, found) == pytest.approx(best, rel=1e-8 + 10 / size)
    assert not len(found.unbounded)


def test_wild_cells_on_both_sides_pin_only_the_coefficient_that_they_oppose():
    X, y = sample("binomial", 400, 3)
    expected = fit("binomial", X[2:, 1:], y[2:]).answer.coef[0]
    y[:2] = fit("binomial", X[2:], y[2:]).answer.coef[0, :2] * [-1, 1] > 0
    X[0, 0] = X[1, 1] = 1e12
    np.testing.assert_allclose(fit("binomial", X, y).answer.coef[0], [0, *expected], atol=1e-5)


@given(st.sampled_from(["binomial", "multinomial"]), st.integers(0, 9999), st.sampled_from([0, 1]))
def test_going_on_from_a_fit_with_wild_cells_gains_nothing(name, seed, l1):
    X, y = sample(name, 100, 6, seed)
    rng = np.random.default_rng(seed)
    X[rng.integers(100, size=3), rng.integers(6, size=3)] = rng.choice([1e5, -9999999, 1e11], 3)
    found = fit(name, X, y, l1=l1, l2=0.1).answer
    further = solve(Problem(design_of(X, y), LOSSES[name], 0.1, l1, start=found, gap=1e-20))
    best = objective(name, X, y, further.answer, 0.1, l1)
    assert objective(name, X, y, found, 0.1, l1) <= best * (1 + 1e-8)


# In the first, two classes tie on a wild row, and little else curves that way.
@pytest.mark.parametrize(("seed", "l2"), [(833, 0.0), *((n, 0.1) for n in range(10))])
def test_wild_cells_among_many_classes_give_the_limit_of_ever_wilder_ones(seed, l2):
    rng = np.random.default_rng(seed)
    X, y = sample("multinomial", rng.choice([40, 100, 300]), rng.integers(2, 8), seed)
    cells = rng.integers(1, 6)
    wild = rng.choice([1e5, -9999999, 1e11, -1e9, 99999999, 1e12], cells)
    X[rng.integers(len(X), size=cells), rng.integers(X.shape[1], size=cells)] = wild
    led, best = None, np.inf
    for size in (1e2, 1e4, 1e6, 1e9, 1e12):
        led = fit("multinomial", X.clip(-size, size), y, l2=l2, start=led).answer
        best = min(best, objective("multinomial", X, y, led, l2))
    found = fit("multinomial", X, y, l2=l2).answer
    # Scores near 1e11 are rounded to 1e-5, and so is a tied row's loss.
    assert objective("multinomial", X, y, found, l2) <= best * (1 + 1e-6)


@pytest.mark.parametrize("name", CONVEX)
def test_dependent_columns_get_the_shortest_coefficients(name):
    X, y = sample(name, 200, 3)
    mixes = np.array([[1, 0, 0, 2, 0], [0, 1, 0, -30, 0], [0, 0, 1, 0, 0]])
    expected = fit(name, X, y).answer.coef @ np.linalg.pinv(mixes).T
    np.testing.assert_allclose(fit(name, X @ mixes + 5, y).answer.coef, expected, atol=1e-7)


@pytest.mark.parametrize("columns", [3, 2000])
def test_a_row_far_on_its_wrong_side_is_brought_back(columns):
    rng = np.random.default_rng(0)
    X = sparse.random_array((3000, columns), density=0.003, random_state=rng).toarray()
    X[:, 0] = rng.normal(size=3000)
    y = (6 * X[:, 0] > rng.logistic(size=3000)).astype(int)
    X[:, 1] = 20.0 * (np.arange(3000) == y.argmax())
    start = Coefficients(np.r_[6.0, -10.0, np.zeros(columns - 2)][None], np.zeros(1))
    found = fit("binomial", sparse.csr_array(X), y, l1=1.0, start=start).answer
    assert kkt_violation("binomial", X, y, found, l1=1.0) < 1e-6


def test_a_small_l1_penalty_on_word_counts_is_reached_in_few_steps():
    rng = np.random.default_rng(3)
    lengths = np.ceil(rng.lognormal(3, 1.5, 1000))
    X = rng.poisson(np.outer(lengths, 0.1 / np.arange(1, 3001))).astype(float)
    y = X @ rng.normal(size=3000) / np.sqrt(lengths) + rng.logistic(size=1000) / 3 > 0
    result = fit("binomial", sparse.csr_array(X), y.astype(int), l1=0.01, max_iter=33)
    assert result.route == "working sets"
    assert kkt_violation("binomial", X, y.astype(int), result.answer, l1=0.01) < 1e-6


@pytest.mark.parametrize("rows", range(20, 40))
def test_copies_share_a_coefficient_under_an_aim_finer_than_rounding(rows):
    X, y = sample("poisson", rows, 3)
    coef = fit("poisson", np.hstack([X, X]), y, gap=1e-22).answer.coef
    np.testing.assert_allclose(coef[:, :3], coef[:, 3:], atol=1e-7)


@pytest.mark.parametrize("name", ["binomial", "multinomial", "poisson"])
@pytest.mark.parametrize("unit", [1.0, 1e6])
def test_a_level_with_one_outcome_is_found_unbounded(name, unit):
    X, y = sample(name, 500, 4)
    X[:, 2] = unit * ((y == 0) & (np.arange(500) % 20 == 0))
    assert fit(name, X, y).answer.unbounded.tolist() == [2]
    assert not len(fit(name, X, y, l2=1e-6).answer.unbounded)


def test_a_level_that_never_has_one_of_many_classes_is_found_unbounded():
    X, y = sample("multinomial", 500, 4)
    X[:, 1] = (y != 2) & (np.arange(500) % 10 == 0)
    assert fit("multinomial", X, y).answer.unbounded.tolist() == [1]


def test_classes_that_a_column_separates_are_fitted_perfectly():
    X, _ = sample("binomial", 500, 5)
    y = (X[:, 3] > 0.2).astype(int)
    found = fit("binomial", X, y).answer
    assert found.unbounded.tolist() == [3]
    assert objective("binomial", X, y, found) < 1e-8


@pytest.mark.parametrize("size", [1e-170, 1e160])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_rare_column_of_an_extreme_size_counts(size, form):
    X, y = sample("binomial", 3200, 3)
    X[:, 0] *= np.arange(3200) % 100 == 7
    found = fit("binomial", form(X * [size, 1, 1]), y).answer
    np.testing.assert_allclose(found.coef * [size, 1, 1], fit("binomial", X, y).answer.coef, 1e-6)


@pytest.mark.parametrize("size", [1.0, 1e30])
@pytest.mark.parametrize("name", ["poisson", "inverse Gaussian"])
def test_neither_a_wild_start_nor_the_targets_unit_changes_the_fit(name, size):
    X, y = sample(name, 300, 3)
    wild = Coefficients(np.full((1, 3), 30.0), np.zeros(1))
    found = fit(name, X, y * size, start=wild).answer
    np.testing.assert_allclose(found.coef, fit(name, X, y, gap=1e-18).answer.coef, atol=2e-5)


def test_rows_of_almost_no_exposure_change_nothing():
    X, y = sample("poisson", 300, 3)
    unexposed = (y == 0) & (np.arange(300) % 2 == 0)
    design = replace(design_of(X, y), offset=np.log(1e-100) * unexposed)
    found = solve(Problem(design, LOSSES["poisson"])).answer
    expected = fit("poisson", X[~unexposed], y[~unexposed]).answer
    np.testing.assert_allclose(found.coef, expected.coef, atol=1e-7)


def test_a_path_gives_what_separate_fits_do():
    X, y = sample("binomial", 300, 6)
    problem = Problem(design_of(X, y), LOSSES["binomial"])
    penalties = [(0.0, 30.0), (1.0, 3.0), (0.1, 0.0)]
    for (l2, l1), result in zip(penalties, solve_path(problem, penalties), strict=True):
        assert kkt_violation("binomial", X, y, result.answer, l2, l1) < 1e-6


def test_too_few_steps_are_reported_with_a_true_bound():
    X, y = sample("poisson", 300, 6)
    short = solve(Problem(design_of(X, y), LOSSES["poisson"], max_iter=2))
    reached, best = (objective("poisson", X, y, r.answer) for r in (short, fit("poisson", X, y)))
    assert short.status is Status.OUT_OF_ITERATIONS
    assert short.certificate / 10 < 1 - best / reached < short.certificate


@pytest.mark.parametrize("name", ["poisson", "gamma", "normal"])
@pytest.mark.parametrize("size", [1e-12, 1.0, 1e12])
def test_a_target_of_any_size_that_the_model_fits_exactly(name, size):
    X, _ = sample(name, 50, 2)
    for coef in ([0.5, -0.25], [0.0, 0.0]):
        eta = X @ coef + 1
        found = fit(name, X, size * (eta if name == "normal" else np.exp(eta))).answer
        np.testing.assert_allclose(
            found.coef[0] / (size if name == "normal" else 1), coef, atol=1e-7
        )
