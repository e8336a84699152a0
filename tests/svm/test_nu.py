"""NuSVC, NuSVR and OneClassSVM, against LIBSVM and against what nu promises."""

import pickle
import re
from unittest import mock

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import svm as libsvm
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel

from truefit import svm
from truefit.solvers.kernel_svm import solve
from truefit.solvers.multiclass.trainers import NuTrainer

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")

NAMES = ["NuSVC", "NuSVR", "OneClassSVM"]


def sample(name, rows=150, classes=3):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 4)) + 0.5
    score = X @ [1, -1, 0, 0.5] + X[:, 2] ** 2 / 2 + rng.normal(size=rows) / 2
    labels = np.argsort(np.argsort(score)) * classes // rows
    return X, labels if name == "NuSVC" else score + 100, rng.uniform(0.5, 2, rows)


def values(model, X):
    return getattr(model, "decision_function", model.predict)(X)


def assert_is_libsvms(name, options, X, y, weights=None):
    if name == "NuSVC":
        options = options | {"decision_function_shape": "ovo"}
    ours = getattr(svm, name)(tol=1e-6, **options).fit(X, y, weights)
    theirs = getattr(libsvm, name)(tol=1e-7, **options).fit(X, y, weights)
    assert ours.gap_ <= 1e-6
    assert_allclose(values(ours, X), values(theirs, X), atol=1e-3, strict=True)
    return ours, theirs


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly", "precomputed"])
def test_weighted_decision_values_are_libsvms(name, kernel):
    X, y, weights = sample(name)
    X = rbf_kernel(X) if kernel == "precomputed" else X
    ours, theirs = assert_is_libsvms(name, {"kernel": kernel, "nu": 0.6}, X, y, weights)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-3, strict=True)
    if kernel == "linear":
        assert_allclose(ours.coef_, theirs.coef_, atol=1e-3, strict=True)


@pytest.mark.parametrize("name", NAMES)
def test_working_sets_and_shrinking_keep_each_sum(name):
    X, y, _ = sample(name, 2200, classes=2)
    assert_is_libsvms(name, {"nu": 0.4}, sparse.csr_matrix(X[:, :3]), y)


@pytest.mark.parametrize("nu", [0.1, 0.6, 0.99])
@pytest.mark.parametrize("columns", [4, 80])
def test_short_pairs_are_solved_in_a_batch_as_they_are_singly(nu, columns):
    X, y, _ = sample("NuSVC", 240, classes=4)
    X = np.hstack([X, np.random.default_rng(1).normal(size=(240, columns - 4)) / 4])
    with mock.patch.object(NuTrainer, "solve", side_effect=AssertionError):
        assert_is_libsvms("NuSVC", {"nu": nu, "gamma": 1.0}, X, y)
        batched = svm.NuSVC(nu=nu, gamma=1.0, probability=True).fit(X, y)
    singly = svm.NuSVC(nu=nu, gamma=1.0, probability=True, max_iter=10**6).fit(X, y)
    assert_allclose(batched.predict_proba(X), singly.predict_proba(X), atol=5e-3)


@pytest.mark.parametrize("nu", [0.05, 0.5, 1.0])
@pytest.mark.parametrize("name", NAMES)
def test_nu_lies_between_the_shares_at_the_bound_and_in_the_support(name, nu):
    X, y, _ = sample(name, classes=2)
    model = getattr(svm, name)(nu=nu).fit(X, y)
    sizes = np.abs(model.dual_coef_[0])
    at_bound = sizes > (1 - 1e-9) * (sizes.max() if name == "NuSVC" else 1)
    assert at_bound.sum() <= nu * len(X) + 1e-9 <= len(sizes) + 2e-9
    assert np.abs(values(model, X)).max() < 1e4


def test_an_infeasible_nu_is_told_the_largest_that_works():
    X, _, _ = sample("NuSVC")
    y = np.repeat(["a", "b", "c"], [11, 39, 100])
    with pytest.raises(ValueError, match=r"nu is infeasible: class a .* class c") as refusal:
        svm.NuSVC().fit(X, y)
    assert re.search(r"works is 0\.198;", str(refusal.value))  # 2 x 11 / 111
    svm.NuSVC(nu=0.198).fit(X, y)
    svm.NuSVC(class_weight="balanced").fit(X, y)


def test_a_class_weight_is_a_weight_on_its_rows():
    X, y, _ = sample("NuSVC", classes=2)
    ours = svm.NuSVC(class_weight={1: 2}, tol=1e-6).fit(X, y)
    theirs = libsvm.NuSVC(tol=1e-7).fit(X, y, 1.0 + y)
    assert_allclose(values(ours, X), values(theirs, X), atol=1e-3)


def test_a_nu_that_leaves_no_margin_warns():
    X, y, _ = sample("NuSVC", classes=2)
    with pytest.warns(ConvergenceWarning, match="classes overlap.*a larger nu"):
        model = svm.NuSVC(kernel="linear", nu=0.02).fit(X, y)
    assert np.isfinite(values(model, X)).all()


def test_a_linear_nu_model_on_unscaled_columns_is_the_c_model_that_it_implies():
    X, y, _ = sample("NuSVR", 1000)
    X = X * [1, 1e3, 0.1, 30]
    model = svm.NuSVR(kernel="linear").fit(X, y)
    free = model.support_[np.abs(model.dual_coef_[0]) < 1 - 1e-6]
    epsilon = np.abs(y - model.predict(X))[free].mean()
    implied = svm.SVR(kernel="linear", epsilon=epsilon).fit(X, y)
    assert np.abs(model.dual_coef_).sum() == pytest.approx(500)
    assert_allclose(model.predict(X), implied.predict(X), atol=5e-3)

    model = svm.NuSVC(kernel="linear").fit(X, y > 100.7)
    implied = svm.SVC(kernel="linear", C=np.abs(model.dual_coef_).max()).fit(X, y > 100.7)
    assert_allclose(values(model, X), values(implied, X), atol=5e-3)


def test_a_regression_beyond_float64_warns_and_keeps_a_usable_model():
    X, y, _ = sample("NuSVR", 400)
    X = (X + 5) * 1e3
    with pytest.warns(ConvergenceWarning, match="too hard for float64"):
        model = svm.NuSVR(kernel="poly", gamma=1).fit(X, y)
    assert model.score(X, y) > 0.8


@pytest.mark.parametrize("name", NAMES)
def test_a_wide_kernel_is_stored_whole_where_most_rows_are_support_vectors(name):
    X, y, _ = sample(name, 1300, classes=2)
    X = np.hstack([X, np.random.default_rng(1).normal(size=(1300, 100))])
    with mock.patch.object(solve, "store", side_effect=solve.store) as store:
        getattr(svm, name)(nu=0.1, gamma=1e-4).fit(X * np.r_[[30] * 4, [1] * 100], y)
        assert not store.called
        ours = getattr(svm, name)(nu=0.9).fit(X, y)
        assert store.called
    theirs = getattr(libsvm, name)(nu=0.9, tol=1e-5).fit(X, y)
    assert_allclose(values(ours, X[:200]), values(theirs, X[:200]), atol=2e-3)


def test_probabilities_rank_rows_as_the_decision_values_do():
    X, y, _ = sample("NuSVC", classes=2)
    model = svm.NuSVC(probability=True).fit(X, y)
    chances = model.predict_proba(X)[:, 1]
    assert (np.diff(chances[np.argsort(values(model, X))]) >= 0).all()
    assert chances.mean() == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("name", NAMES)
def test_a_pickle_and_plain_arrays_predict_the_same(name):
    X, y, _ = sample(name)
    model = getattr(svm, name)().fit(X, y)
    expected = values(model, X)
    stored = pickle.dumps(model)
    assert stored.count(b"truefit.") == 1
    assert b"_truefit_pickle_version" in stored
    assert_array_equal(values(pickle.loads(stored), X), expected)
    assert_array_equal(values(type(model)().load_arrays(model.to_arrays()), X), expected)
