"""LinearSVC and LinearSVR, against their stated objectives."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, sparse
from sklearn import svm
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning

from truefit.svm import LinearSVC, LinearSVR

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")

MODELS = [
    ("LinearSVC", {}),
    ("LinearSVC", {"loss": "hinge"}),
    ("LinearSVC", {"penalty": "l1"}),
    ("LinearSVR", {"epsilon": 0.2}),
    ("LinearSVR", {"epsilon": 0.2, "loss": "squared_epsilon_insensitive"}),
]
OURS = {"LinearSVC": LinearSVC, "LinearSVR": LinearSVR}


def sample(name, rows=90, classes=3):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 4))
    score = X @ [1, -2, 0, 0.5] + rng.normal(size=rows) + 1
    labels = np.digitize(score, [0, 2][: classes - 1])
    return X, score if name == "LinearSVR" else labels, rng.uniform(0.5, 2, rows)


@pytest.mark.parametrize(("name", "options"), MODELS)
@pytest.mark.parametrize("more", [{}, {"fit_intercept": False}, {"intercept_scaling": 0.3, "C": 3}])
def test_the_model_is_liblinears_where_that_converges(name, options, more):
    X, y, weights = sample(name)
    if name == "LinearSVC":
        more = more | {"class_weight": {0: 2.0, 2: 0.5}}
    theirs = getattr(svm, name)(**options, **more, tol=1e-8, max_iter=10**6, random_state=0)
    theirs.fit(X, y, weights)
    for form in X, sparse.csr_matrix(X), pd.DataFrame(X):
        ours = OURS[name](**options, **more).fit(form, y, weights)
        assert_allclose(ours.coef_, theirs.coef_, atol=2e-4, strict=True)
        assert_allclose(ours.intercept_, theirs.intercept_, atol=2e-4, strict=True)
        assert ours.gap_ <= 1e-6


@pytest.mark.parametrize(("name", "options"), MODELS)
def test_no_small_move_lowers_the_objective_on_raw_columns(name, options):
    X, y, _ = sample(name, 400, classes=2)
    X = X * [1e5, 30, 1, 1e-3] + [5e5, 2000, 98000, 0]
    model = OURS[name](**options).fit(X, y)
    Z = np.column_stack([X, np.ones(len(X))])

    def objective(theta):
        if name == "LinearSVC":
            losses = np.maximum(1 - (2 * y - 1) * (Z @ theta), 0)
        else:
            losses = np.maximum(np.abs(y - Z @ theta) - model.epsilon, 0)
        penalty = np.abs(theta).sum() if "penalty" in options else theta @ theta / 2
        return penalty + np.sum(losses ** (2 if "squared" in model.loss else 1))

    theta = np.append(model.coef_, model.intercept_)
    whitening = np.linalg.inv(np.linalg.cholesky(Z.T @ Z + np.eye(5)))
    moves = np.random.default_rng(1).normal(size=(300, 5)) @ whitening
    moves *= np.logspace(-4, 0, 300)[:, None]
    assert min(objective(theta + move) for move in moves) > objective(theta) * (1 - 1e-6)


@pytest.mark.parametrize("options", [{}, {"loss": "hinge"}, {"penalty": "l1"}])
def test_classes_far_apart_are_solved(options):
    X = np.random.default_rng(0).normal(size=(400, 70))
    y = np.arange(400) % 2
    X += 20 * y[:, None]
    assert LinearSVC(**options).fit(X, y).score(X, y) == 1


def test_a_huge_c_gives_the_hard_margin_with_no_false_alarm():
    X, y = load_iris(return_X_y=True)
    signs = np.where(y == 0, 1.0, -1.0)
    model = LinearSVC(loss="hinge", C=1e10).fit(X, signs)
    Z = signs[:, None] * np.column_stack([X, np.ones(len(X))])
    # The shortest theta with Z theta >= 1, by Lawson and Hanson's least-distance programming.
    A = np.vstack([Z.T, np.ones(len(Z))])
    residual = A @ optimize.nnls(A, np.eye(6)[5])[0] - np.eye(6)[5]
    assert_allclose(
        np.append(model.coef_, model.intercept_), -residual[:5] / residual[5], rtol=1e-6
    )


@pytest.mark.parametrize("options", [{"multi_class": "crammer_singer"}, {"penalty": "l1"}])
def test_a_problem_that_is_not_solved_is_refused(options):
    with pytest.raises(ValueError, match=r"crammer_singer|penalty='l1' and loss='hinge'"):
        LinearSVC(loss="hinge", **options).fit([[0], [1]], [0, 1])


@pytest.mark.parametrize(("value", "message"), [(1e160, "large"), (np.nan, "NaN")])
def test_a_column_whose_squares_are_not_finite_is_refused(value, message):
    X = np.random.default_rng(0).normal(size=(20, 300))
    X[:, 1] = value
    with pytest.raises(ValueError, match=message):
        LinearSVC().fit(X, np.arange(20) % 2)


def test_a_gap_is_refused_in_a_row_with_no_weight_too():
    with pytest.raises(ValueError, match="NaN"):
        LinearSVR().fit(pd.DataFrame({"a": [0, 1, np.nan], "b": [1, 2, 3]}), [0, 1, 2], [1, 1, 0])


@pytest.mark.parametrize(("name", "options"), MODELS)
def test_too_few_iterations_warn(name, options):
    X, y, _ = sample(name)
    with pytest.warns(ConvergenceWarning, match="max_iter=1 "):
        assert OURS[name](**options, max_iter=1).fit(X, y).gap_ > 1e-8


@pytest.mark.parametrize("name", OURS)
def test_a_pickle_is_plain_and_predicts_the_same(name):
    X, y, _ = sample(name)
    model = OURS[name]().fit(X, y)
    stored = pickle.dumps(model)
    assert stored.count(b"truefit.") == 1
    assert b"_truefit_pickle_version" in stored
    assert_array_equal(pickle.loads(stored).predict(X), model.predict(X))
