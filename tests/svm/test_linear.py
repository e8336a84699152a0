import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import svm as peer
from sklearn.datasets import load_iris

from benchmarks.data import classes
from benchmarks.judge import duality_gap, hinge_objective
from tests.strategies import seeds
from truefit.svm import SVC, SVR

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")


def awkward(seed, rows, columns):
    """Any mix of scales, offsets, repeats, dependent columns, imbalance, noise and weights."""
    rng = np.random.default_rng(seed)
    Z = rng.standard_t(rng.choice([2, 30]), (rows, columns))
    if rng.random() < 0.3:
        Z = np.round(Z)
    score = Z @ rng.normal(size=columns) + rng.choice([0, 0.3, 10]) * rng.normal(size=rows)
    score += 1e-9 * np.arange(rows)
    if rng.random() < 0.3:
        Z[:, -1] = Z[:, 0]
    spread = rng.choice([0, 2, 5])
    X = (Z + rng.choice([0, 0, 1e5]) * rng.random(columns)) * 10 ** rng.uniform(
        -spread, spread, columns
    )
    weights = rng.choice([0.01, 1, 30], rows) if rng.random() < 0.3 else None
    return X, score, score > np.quantile(score, rng.choice([0.5, 0.95])), weights


shapes = st.sampled_from([(4, 1), (30, 2), (12, 30), (300, 8), (40, 90), (6000, 5)])


@settings(max_examples=150)
@given(seeds, shapes, st.sampled_from([1e-6, 0.01, 1, 1e3, 1e9]))
def test_the_classifier_proves_its_optimum_at_any_scaling_offset_or_c(seed, shape, C):
    X, _, y, weights = awkward(seed, *shape)
    assert duality_gap(SVC(kernel="linear", C=C).fit(X, y, weights), X, y, weights) <= 1e-6


@settings(max_examples=80)
@given(seeds, shapes, st.sampled_from([1e-4, 1, 1e3]), st.sampled_from([0, 0.1, 3]))
def test_the_regressor_proves_its_optimum(seed, shape, C, epsilon):
    X, y, _, weights = awkward(seed, *shape)
    y = y + np.random.default_rng(seed).normal(size=len(y))
    X = X if shape[0] > 2 * shape[1] + 2 else np.round(X / X.std(axis=0).clip(1e-9) % 7)
    model = SVR(kernel="linear", C=C, epsilon=epsilon).fit(X, y, weights)
    assert duality_gap(model, X, y, weights) <= 1e-6


def test_unscaled_salaries_reach_the_exact_optimum(cases):
    *X, y = pd.read_csv(cases / "age_and_salary.csv").to_numpy(float).T
    X = np.transpose(X)
    model = SVC(kernel="linear").fit(X, y)
    assert_allclose([*model.coef_[0], *model.intercept_], [0.113033597, 4.0038154e-05, -8.44503468])
    assert hinge_objective(model, X, y) == pytest.approx(37.16286094)
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    assert hinge_objective(SVC(kernel="linear", C=1e9).fit(X, y), X, y) == pytest.approx(
        3.715647264e10
    )


def test_a_shifted_column_changes_only_the_intercept(cases):
    table = pd.read_csv(cases / "shifted_column.csv")
    model = SVC(kernel="linear").fit(table[["a", "b"]], table["label"])
    assert_allclose(model.coef_, [[1.69646219, 1.92168353]])
    assert model.score(table[["a", "b"]], table["label"]) == 0.9


@pytest.mark.parametrize("C", [1e-4, 1.0])
@pytest.mark.parametrize("class_weight", [None, "balanced", {0: 3.0}])
def test_many_classes_have_libsvms_weights_and_intercepts(C, class_weight):
    X, y = load_iris(return_X_y=True)
    X, y = X[10:] + np.random.default_rng(0).normal(0, 0.01, (140, 4)), y[10:]
    options = {"kernel": "linear", "C": C, "class_weight": class_weight, "tol": 1e-9}
    ours, theirs = SVC(**options).fit(X, y), peer.SVC(**options).fit(X, y)
    assert ours.support_.tolist() == theirs.support_.tolist()
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-3 * C)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-3)


@pytest.mark.parametrize("shape", [(5000, 60), (400, 5000)])
@pytest.mark.parametrize("estimator", [SVC, SVR])
def test_sparse_data_reaches_the_optimum_and_keeps_sparse_attributes(shape, estimator):
    rng = np.random.default_rng(1)
    X = sparse.random_array(shape, density=5 / shape[1] + 0.005, random_state=rng, format="csr")
    X = sparse.hstack([X, 2000 + rng.random((shape[0], 1))], format="csr")
    y = np.digitize(X[:, :-1] @ rng.normal(size=shape[1]) + rng.normal(size=shape[0]), [-1, 1])
    model = estimator(kernel="linear").fit(X, y)
    assert sparse.issparse(model.coef_)
    assert duality_gap(model, X, y) <= 1e-6


def test_whole_number_weights_equal_repeated_rows():
    X, _, y, _ = awkward(3, 200, 4)
    counts = np.random.default_rng(3).integers(0, 4, 200)
    weighted = SVC(kernel="linear").fit(X, y, counts)
    repeated = SVC(kernel="linear").fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_allclose(weighted.decision_function(X), repeated.decision_function(X), atol=1e-6)


def test_targets_inside_the_tube_give_a_flat_line():
    model = SVR(kernel="linear", epsilon=1).fit([[0], [1], [2]], [4, 5, 4.5])
    assert model.predict([[9]]) == [4.5]
    assert len(model.support_) == 0


@pytest.mark.parametrize("size", [50, 1e5])
@pytest.mark.parametrize("estimator", [SVC, SVR])
def test_an_unscaled_column_beside_wide_sparse_ones_reaches_the_optimum(size, estimator):
    rng = np.random.default_rng(2)
    words, income = (
        sparse.random_array((600, 1500), density=0.01, random_state=rng),
        rng.exponential(size=(600, 1)),
    )
    X = sparse.hstack([words, size * income], format="csr")
    y = words @ rng.normal(size=1500) + income[:, 0] + rng.normal(size=600) > 1
    assert duality_gap(estimator(kernel="linear").fit(X, y), X, y * 1.0) <= 1e-6


@settings(max_examples=60)
@given(seeds, st.sampled_from([(30, 2), (60, 30), (200, 8)]), st.sampled_from([0.01, 1, 1e3, 1e9]))
def test_many_small_pairs_prove_their_optima_too(seed, shape, C):
    X, score, _, weights = awkward(seed, *shape)
    y = np.argsort(np.argsort(score)) * 4 // len(score)
    assert duality_gap(SVC(kernel="linear", C=C).fit(X, y, weights), X, y, weights) <= 1e-6


@pytest.mark.parametrize("seed", [21, 174, 377, 25000])
def test_a_huge_c_on_classes_that_overlap_gives_no_false_alarm(seed):
    X, score, _, weights = awkward(seed, 30, 2)
    y = np.argsort(np.argsort(score)) * 4 // len(score)
    model = SVC(kernel="linear", C=1e9).fit(X, y, weights)
    assert max(duality_gap(model, X, y, weights), model.gap_) <= 1e-6


@pytest.mark.parametrize("label", [0, 1])
@pytest.mark.parametrize("size", [1e4, 1e9])
def test_one_wild_row_does_not_stall_the_solver(label, size):
    rng = np.random.default_rng(4)
    X = rng.normal(size=(500, 5))
    y = (X[:, 0] + rng.normal(size=500) > 0).astype(int)
    X[0], y[0] = size, label
    assert duality_gap(SVC(kernel="linear").fit(X, y), X, y) <= 1e-6


@pytest.mark.parametrize("seed", range(40))
def test_a_lone_row_inside_one_category_of_the_other_class_reaches_the_optimum(seed):
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.normal(size=(240, 2)), np.eye(3)[rng.integers(0, 3, 240), 1:]])
    y = np.arange(240) == 0
    assert duality_gap(SVC(kernel="linear").fit(X, y), X, y) <= 1e-6


@pytest.mark.parametrize("seed", range(24))
def test_classes_that_lie_apart_prove_their_optimum_on_every_row(seed):
    rng = np.random.default_rng(seed)
    rows, columns = [(2500, 40), (9000, 6), (1200, 150)][seed % 3]
    y = rng.integers(0, 2 + seed % 2, rows) * (rng.random(rows) < rng.choice([0.05, 1]))
    centres = rng.normal(size=(3, columns)) * rng.choice([4, 8, 20]) / columns**0.5
    X = rng.normal(size=(rows, columns)) + centres[y] + rng.choice([0, 1e4])
    X[:50], y[:50] = X[50:100], y[50:100]
    y[-1] = y[-1] if seed % 4 else 1 - min(y[-1], 1)  # a row deep inside another class
    weights = rng.choice([0, 0.1, 5], rows) if seed % 5 == 0 else None
    model = SVC(kernel="linear", C=rng.choice([0.01, 1, 1e4])).fit(X, y, weights)
    assert max(duality_gap(model, X, y, weights), model.gap_) <= 1e-6


@pytest.mark.parametrize("rows", [120, 9000])
def test_a_model_with_too_many_weights_to_keep_predicts_from_its_support(rows, monkeypatch):
    X, y = classes(rows, 30, 3)
    kept = SVC(kernel="linear").fit(X + 5, y)
    monkeypatch.setattr("truefit.solvers.multiclass.trainers._MOST_WEIGHTS", 0)
    dropped = SVC(kernel="linear").fit(X + 5, y)
    assert "support_vectors" in dropped.to_arrays()
    assert_allclose(dropped.coef_, kept.coef_, atol=1e-6)
    assert_allclose(dropped.decision_function(X + 5), kept.decision_function(X + 5), atol=1e-5)
