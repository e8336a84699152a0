import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import svm as peer
from sklearn.datasets import load_digits
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss
from sklearn.metrics.pairwise import rbf_kernel

from benchmarks.data import classes
from benchmarks.judge import kernel_values, violation
from tests.strategies import seeds
from truefit.svm import SVC, SVR

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")


@settings(max_examples=120)
@given(
    seeds,
    st.sampled_from([(9, 1), (200, 2), (300, 70), (700, 6), (2600, 4)]),
    st.sampled_from(["rbf", "rbf", "poly", "sigmoid"]),
    st.sampled_from([0.1, 1, 100, 1e4]),
    st.sampled_from([1e-3, 1e-3, 1e-6]),
    st.sampled_from([SVC, SVR]),
)
def test_fits_meet_the_optimality_conditions(seed, shape, kernel, C, tol, estimator):
    rng = np.random.default_rng(seed)
    X = rng.standard_t(rng.choice([4, 30]), shape) * (rng.random(shape) < rng.choice([0.1, 1]))
    X = np.round(X) if rng.random() < 0.3 else X
    X[0] += 1
    y = np.sin(2 * X[:, 0]) + X[:, -1] + 0.3 * rng.normal(size=len(X))
    y = y if estimator is SVR else np.digitize(y, np.quantile(y, [0.3, 0.6][: rng.integers(1, 3)]))
    weights = rng.choice([0, 0.5, 2], len(y)) if len(y) > 9 and rng.random() < 0.3 else None
    model = estimator(
        kernel=kernel, C=C, tol=tol, coef0=rng.integers(2), shrinking=rng.random() < 0.8
    )
    model.fit(X, y, weights)
    assert model.gap_ <= tol
    assert violation(model, X, y, weights) <= 2 * tol


@pytest.mark.parametrize("kernel", ["rbf", "poly", "sigmoid", "linear"])
@pytest.mark.parametrize("count", [2, 4])
@pytest.mark.parametrize("form", [np.asfortranarray, sparse.csr_matrix])
def test_attributes_have_libsvms_layouts_and_signs(kernel, count, form):
    X, y = classes(160, 12, count)
    options = {"kernel": kernel, "tol": 1e-9, "gamma": 0.02, "coef0": 0.1, "class_weight": {1: 2}}
    ours, theirs = SVC(**options).fit(form(X), y), peer.SVC(**options).fit(form(X), y)
    for name in ("support_", "n_support_", "support_vectors_", "dual_coef_", "intercept_"):
        mine, other = getattr(ours, name), getattr(theirs, name)
        assert type(mine) is type(other)
        mine, other = (v.toarray() if sparse.issparse(v) else v for v in (mine, other))
        assert_allclose(mine, other, atol=1e-3, strict=True)
    assert ours.n_iter_.shape == theirs.n_iter_.shape
    for shape in ("ovr", "ovo"):
        for rows in (X[:1], X[:5], X):
            values = (
                m.set_params(decision_function_shape=shape).decision_function(form(rows))
                for m in (ours, theirs)
            )
            assert_allclose(*values, atol=1e-3, strict=True)


@pytest.mark.parametrize("kernel", ["rbf", "poly", "sigmoid"])
@pytest.mark.parametrize("index", [np.int32, np.int64])
def test_wide_sparse_rows_give_the_values_of_the_formula(kernel, index):
    rng = np.random.default_rng(0)
    X = sparse.random_array((1500, 20_000), density=0.002, random_state=rng, format="csr")
    X.indices, X.indptr = X.indices.astype(index), X.indptr.astype(index)
    y = X @ rng.normal(size=20_000)
    model = SVR(kernel=kernel, gamma=0.05, coef0=0.1).fit(X[:1300], y[:1300])
    assert violation(model, X[:1300], y[:1300]) <= 2e-3
    for rows in (X[1300:], X[-2:]):
        values = (
            kernel_values(model, 0.05, rows, model.support_vectors_) @ model.dual_coef_.toarray()[0]
        )
        assert_allclose(model.predict(rows), values + model.intercept_, atol=1e-11)


def test_labels_through_float32_are_those_of_float64_even_on_the_boundary():
    X, y = classes(2000, 6)
    model = SVC(C=10).fit(X, y)
    inside, outside = (X[model.decision_function(X) * sign > 0][:500] for sign in (1, -1))
    for _ in range(26):
        middle = (inside + outside) / 2
        above = (model.decision_function(middle) > 0)[:, None]
        inside, outside = np.where(above, middle, inside), np.where(above, outside, middle)
    assert model.predict(inside).all()
    assert not model.predict(outside).any()


@pytest.mark.parametrize("fraction", [0, 1])
def test_an_unscaled_polynomial_converges(cases, fraction):
    table = pd.read_csv(cases / "age_and_salary.csv")
    X = table[["age"]].to_numpy() + fraction * np.random.default_rng(0).random((len(table), 1))
    model = SVC(kernel="poly", gamma=1).fit(X, table["bought"])
    # With one feature the kernel is linear in its cube, where the optimum can be proved.
    cubes = SVC(kernel="linear").fit(X**3, table["bought"])
    assert_allclose(model.decision_function(X), cubes.decision_function(X**3), atol=5e-3)
    if not fraction:
        signs = np.where(table["bought"] > 0, 1, -1)
        hinges = np.maximum(1 - signs * model.decision_function(X), 0)
        assert hinges.sum() == pytest.approx(53.27225, rel=1e-4)


@pytest.mark.parametrize("columns", [2, 4])
def test_a_huge_c_on_overlapping_classes_converges(columns):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, columns))
    y = X[:, 0] + rng.normal(size=600) > 0
    assert violation(SVC(C=1e8).fit(X, y), X, y) <= 2e-3


def test_a_problem_beyond_float64_stops_with_its_gap_and_a_remedy(cases):
    table = pd.read_csv(cases / "age_and_salary.csv")
    with pytest.warns(ConvergenceWarning, match=r"gap of \d.*StandardScaler"):
        model = SVC(kernel="poly", gamma=1).fit(table[["age", "salary"]], table["bought"])
    assert model.fit_status_ == 1
    assert model.gap_ > model.tol


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_max_iter_stops_the_solver_with_a_warning(kernel):
    with pytest.warns(ConvergenceWarning, match=r"max_iter=2\)"):
        model = SVC(kernel=kernel, max_iter=2).fit(*classes(200, 6))
    assert (model.fit_status_, *model.n_iter_) == (1, 2)


def test_an_offset_changes_no_label_even_in_float32():
    X, y = classes(1500, 6)
    moved = (X + 1e4).astype(np.float32)
    exact = moved.astype(float) - 1e4
    ours, theirs = SVC(gamma=0.3).fit(moved, y), peer.SVC(gamma=0.3).fit(exact, y)
    assert_allclose(ours.decision_function(moved), theirs.decision_function(exact), atol=5e-3)


def test_clusters_far_apart_keep_their_fine_structure():
    X, y = classes(300, 6)
    X[::2] += 1e9
    assert violation(SVC(gamma=0.3).fit(X, y), X, y) <= 2e-3


@pytest.mark.parametrize("kernel", ["linear", "rbf", "precomputed"])
@pytest.mark.parametrize("by", ["sample_weight", "class_weight"])
def test_rows_of_weight_zero_are_absent_rows(kernel, by):
    X, y = classes(120, 8, 3)
    X[np.flatnonzero(y == 0)[0]] = 1e4
    kept, data = np.flatnonzero(y > 0), rbf_kernel(X) if kernel == "precomputed" else X
    if by == "class_weight":
        model = SVC(kernel=kernel, class_weight={0: 0}).fit(data, y)
    else:
        model = SVC(kernel=kernel).fit(data, y, y > 0)
    rest = data[:, kept] if kernel == "precomputed" else data
    without = SVC(kernel=kernel).fit(rest[kept], y[kept])
    assert model.support_.tolist() == kept[without.support_].tolist()
    assert_allclose(model.decision_function(data), without.decision_function(rest), strict=True)


def test_a_callable_kernel_takes_any_kind_of_row():
    def shared_letters(A, B):
        return np.array([[len(set(a) & set(b)) for b in B] for a in A])

    model = SVC(kernel=shared_letters).fit(["ab", "abc", "xy", "xyz"], [0, 0, 1, 1])
    assert model.predict(["cab", "zx"]).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("count", "C", "kernel"), [(2, 0.01, "rbf"), (2, 1, "linear"), (4, 1, "rbf")]
)
def test_probabilities_are_calibrated_and_decide_the_label(count, C, kernel):
    X, y = classes(2400, 10, count)
    ours = SVC(C=C, kernel=kernel, probability=True).fit(X[:600], y[:600])
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        theirs = peer.SVC(C=C, kernel=kernel, probability=True, random_state=0).fit(
            X[:600], y[:600]
        )
    chances = ours.predict_proba(X[600:])
    assert log_loss(y[600:], chances) <= 1.02 * log_loss(y[600:], theirs.predict_proba(X[600:]))
    assert (ours.predict(X[600:]) == chances.argmax(axis=1)).all()


@pytest.mark.parametrize("each", [1, 2, 3, 6])
def test_probabilities_from_tiny_classes_keep_the_machines_accuracy(each):
    X, y = load_digits(return_X_y=True)
    few = np.concatenate([np.flatnonzero(y == digit)[:each] for digit in range(10)])
    plain, calibrated = (SVC(probability=flag).fit(X[few], y[few]) for flag in (False, True))
    assert calibrated.score(X, y) > plain.score(X, y) - 0.05


@pytest.mark.parametrize("kernel", ["linear", "poly"])
def test_one_wild_row_does_not_flatten_the_probabilities(kernel):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2300, 2))
    y = X[:, 0] + 0.4 * rng.normal(size=2300) > 0
    X[0], y[0] = [0, 1e3 if kernel == "linear" else 50], True
    plain, calibrated = (
        SVC(kernel=kernel, probability=p).fit(X[:300], y[:300]) for p in (False, True)
    )
    assert calibrated.score(X[300:], y[300:]) > plain.score(X[300:], y[300:]) - 0.05


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_a_small_cache_gives_many_classes_the_same_machines(kernel):
    X, y = classes(700, 20, 12)
    whole, pieces = (
        SVC(kernel=kernel, cache_size=size, probability=True).fit(X, y) for size in (200, 0.8)
    )
    assert violation(pieces, X, y) <= 2e-3
    assert_allclose(pieces.predict_proba(X), whole.predict_proba(X), atol=5e-3)


def test_values_that_mostly_tie_on_one_margin_are_still_calibrated():
    rng = np.random.default_rng(0)
    flag = rng.random(8000) < 0.04
    X, y = np.column_stack([flag, rng.normal(size=8000)]), rng.random(8000) < 0.1 + 0.55 * flag
    chances = SVC(kernel="linear", probability=True).fit(X, y).predict_proba(X)[:, 1]
    assert_allclose(chances, np.where(flag, y[flag].mean(), y[~flag].mean()), atol=0.01)


@pytest.mark.parametrize("kernel", ["linear", "rbf", "precomputed"])
def test_easy_and_hard_pairs_of_any_length_all_reach_their_optimum(kernel):
    sizes, places = [900, 900, 30, 700, 4200], [0, 0.3, 1, 30, 60]
    y = np.repeat(range(5), sizes)[: 2530 if kernel == "precomputed" else None]
    X = np.random.default_rng(0).normal(size=(len(y), 3)) + np.array(places)[y, None]
    given = rbf_kernel(X, gamma=0.1) if kernel == "precomputed" else X
    options = {"kernel": kernel, "gamma": 0.1, "decision_function_shape": "ovo"}
    ours = SVC(**options, tol=1e-6).fit(given, y)
    theirs = peer.SVC(**options, tol=1e-4).fit(given, y)
    assert_allclose(ours.decision_function(given), theirs.decision_function(given), atol=0.02)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_float32_read_in_place_gives_the_model_of_its_float64_copy(kernel, monkeypatch):
    X, y = classes(900, 6, 3)
    X = (X + 1000).astype(np.float32)
    copied = SVC(kernel=kernel).fit(X, y)
    monkeypatch.setattr("truefit.solvers.points._CONVERTED_VALUES", 0)
    in_place = SVC(kernel=kernel).fit(X, y)
    assert np.array_equal(in_place.decision_function(X), copied.decision_function(X))


@pytest.mark.parametrize("cache_size", [200, 1])
def test_a_polynomial_of_high_rank_beyond_float64_ends_with_a_usable_model(cache_size):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(900, 20))
    y = X[:, :10].sum(axis=1) + 2 * rng.normal(size=900) > 0
    X = (X + 3) * np.logspace(-1, 4, 20)
    with pytest.warns(ConvergenceWarning, match="too hard for float64"):
        model = SVC(kernel="poly", gamma="auto", cache_size=cache_size).fit(X, y)
    assert model.score(X, y) > 0.65
