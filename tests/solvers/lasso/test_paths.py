import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from tests.solvers.lasso import naive
from truefit.data.memory import design_of
from truefit.solvers.centred import CentredSystem
from truefit.solvers.lasso import active_set, working_set
from truefit.solvers.lasso.certificate import certify
from truefit.solvers.lasso.problem import Problem
from truefit.solvers.lasso.solve import solve
from truefit.solvers.lasso.sources import CentredColumns, source_of
from truefit.solvers.lasso.tuning import alpha_grid
from truefit.solvers.result import Status


def optimal_path(X, y, l1_ratio=1.0, positive=False, eps=1e-3, count=12):
    source = source_of(design_of(X, y), centre=True, path=True)
    alphas = alpha_grid(source, l1_ratio, count, eps, positive)
    result = solve(Problem(source, alphas, l1_ratio, positive))
    A, b = naive.centred(X, y)
    assert result.status is Status.SOLVED
    assert not result.answer.coef[0].any()
    for coef, alpha in zip(result.answer.coef, alphas, strict=True):
        assert naive.kkt_residual(A, b, coef, alpha, l1_ratio, positive) < 1e-8
    assert not positive or result.answer.coef.min() == 0
    assert result.certificate < 1e-8 * (b @ b)
    return result


@pytest.mark.parametrize("route", ["gram", "working set"])
@given(
    st.integers(0, 9999),
    st.sampled_from([3, 30]),
    st.sampled_from([0, 0.3, 1]),
    st.sampled_from([np.asarray, sparse.csr_array]),
    st.booleans(),
    st.booleans(),
)
def test_the_optimum_is_that_of_an_exhaustive_search(
    route, seed, rows, ratio, form, centre, positive
):
    X, y = naive.sample(rows, 4, seed)
    weights = np.append(1, np.random.default_rng(seed).choice([0, 1, 2.5], rows - 1))
    design = design_of(form(X), y, weights)
    source = CentredColumns(CentredSystem(design, centre=centre))
    if route == "gram":
        source = source_of(design, centre=centre, path=True)
    alphas = np.array([0.5, 0.01])
    result = solve(Problem(source, alphas, ratio, positive, start=np.array([1, -2, 0, 3])))
    assert (result.route, result.status) == (route, Status.SOLVED)
    A, b = naive.centred(X, y, weights, centre)
    for coef, intercept, alpha in zip(
        result.answer.coef, result.answer.intercepts, alphas, strict=True
    ):
        penalties = (alpha * ratio, alpha * (1 - ratio))
        least = naive.by_trying_every_sign(A, b, *penalties, positive)
        assert naive.objective(A, b, coef, *penalties) < least + 1e-10
        assert intercept == pytest.approx(centre * np.average(y - X @ coef, weights=weights))


@pytest.mark.parametrize(("l1_ratio", "positive"), [(1, False), (1, True), (0.5, False)])
@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize(
    ("shape", "route"), [((400, 130), "gram"), ((20, 60), "gram"), ((40, 300), "working set")]
)
def test_paths_are_optimal_on_dependent_columns_of_any_scale(shape, route, raw, l1_ratio, positive):
    X, y = naive.sample(*shape, raw=raw)
    assert optimal_path(X, y, l1_ratio, positive, eps=1e-7 if raw else 1e-3).route == route


@pytest.mark.parametrize(("l1_ratio", "positive"), [(1, False), (1, True), (0.5, False)])
def test_coordinate_descent_alone_reaches_the_optimum_on_text(monkeypatch, l1_ratio, positive):
    monkeypatch.setattr(working_set, "MOST_GRAM_COLUMNS", 0)
    monkeypatch.delattr(working_set, "follow_path")
    assert optimal_path(*naive.text(300, 500), l1_ratio, positive, eps=0.01).route == "working set"


def test_the_active_set_takes_over_where_coordinate_descent_crawls(monkeypatch):
    calls = []
    for name in ("converge", "follow_path"):
        real = getattr(working_set, name)
        monkeypatch.setattr(working_set, name, lambda *a, f=real: calls.append(f.__name__) or f(*a))
    optimal_path(*naive.text(60, 500), eps=1e-5)
    assert (calls[0], calls[-1]) == ("converge", "follow_path")


def test_running_out_of_sweeps_is_reported(monkeypatch):
    for name, value in {"MOST_GRAM_COLUMNS": 0, "_MOST_SWEEPS": 2, "_STEPS_PER_COLUMN": 0}.items():
        monkeypatch.setattr(working_set, name, value)
    source = CentredColumns(CentredSystem(design_of(*naive.text(60, 500)), centre=True))
    assert solve(Problem(source, np.array([1e-4]))).status is Status.OUT_OF_ITERATIONS


def test_a_repeated_column_is_kept_once():
    coef = optimal_path(*naive.sample(200, 10), eps=1e-6, count=40).answer.coef
    assert coef[:, :2].any()
    assert not coef[:, :2].all(axis=1).any()


def test_many_columns_resume_after_each_chance_to_interrupt():
    size = 2500  # so many that one compiled call has fewer rounds than this path needs
    assert active_set._WORK_PER_CALL / size**2 < 200
    target = np.append(np.arange(1.0, 101), np.zeros(size - 100))
    alphas = np.linspace(100, 0.25, 400)
    lasso = active_set.GramLasso(np.eye(size), np.ones(size), np.zeros(size), alphas)
    x = active_set.follow_path(lasso, -target, np.zeros(size)).x
    np.testing.assert_allclose(x, np.maximum(target - alphas[:, None], 0), atol=1e-12)


def test_refinement_recovers_the_digits_that_the_gram_matrix_loses():
    X = np.linspace(1950, 2020, 71)[:, None] ** np.arange(1, 4)
    truth = np.array([3e3, -2.0, 2.0**-11])
    source = source_of(design_of(X, X @ truth), centre=True, path=False)
    np.testing.assert_allclose(solve(Problem(source, np.zeros(1))).answer.coef[0], truth, rtol=1e-9)


@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.parametrize("ratio", [0, 0.4, 1])
def test_the_gap_bounds_how_far_any_point_is_above_the_optimum(ratio, positive):
    X, y = naive.sample(30, 4)
    A, b = (np.asarray(part, float) for part in naive.centred(X, y))
    alphas = np.full(30, 0.2)
    problem = Problem(source_of(design_of(X, y), centre=True, path=True), alphas, ratio, positive)
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(30, 4)) * rng.integers(2, size=(30, 4))
    coef = solve(problem).answer.coef + noise * np.geomspace(1e-4, 1, 30)[:, None]
    coef = np.maximum(coef, 0) if positive else coef
    errors = coef @ A.T - b
    gaps = certify(problem, alphas, coef, errors @ A, np.square(errors).sum(axis=1)).gaps
    penalties = (0.2 * ratio, 0.2 * (1 - ratio))
    least = naive.by_trying_every_sign(A, b, *penalties, positive)
    excess = np.array([naive.objective(A, b, point, *penalties) - least for point in coef])
    assert (gaps >= excess - 1e-12).all()
    assert gaps[0] < 1e-3 < excess.max()
