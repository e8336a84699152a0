"""Arguments that only some releases of scikit-learn have work beside any of them."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special
from sklearn import linear_model as theirs
from sklearn.base import clone
from sklearn.model_selection import StratifiedKFold
from sklearn.multiclass import OneVsRestClassifier

from tests.solvers.glm.naive import kkt_violation, sample
from truefit import linear_model as ours
from truefit.solvers.glm.problem import Coefficients

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")

EXACT = {"solver": "newton-cholesky", "tol": 1e-12}
HAS_MULTI_CLASS = "multi_class" in theirs.LogisticRegression().get_params()


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_one_against_the_rest_is_a_binary_model_for_each_class(class_weight):
    X, y = sample("multinomial", 150, 4)
    X, y = pd.DataFrame(X, columns=list("abcd")), np.array(["x", "y", "z"])[y]
    found = ours.LogisticRegression(multi_class="ovr", class_weight=class_weight).fit(X, y)
    binary = theirs.LogisticRegression(class_weight=class_weight, **EXACT)
    expected = OneVsRestClassifier(binary).fit(X, y)
    assert_allclose(found.predict_proba(X), expected.predict_proba(X), atol=1e-5)
    assert_allclose(found.decision_function(X), expected.decision_function(X), atol=1e-5)
    assert_array_equal(found.predict(X), expected.predict(X))
    assert found.n_iter_.shape == (3,)


def test_one_against_the_rest_chooses_a_penalty_for_each_class():
    X, y = sample("multinomial", 150, 4)
    options = {"Cs": [0.01, 0.1, 10], "scoring": "neg_log_loss"}
    found = ours.LogisticRegressionCV(multi_class="ovr", cv=3, **options).fit(X, y)
    splits = list(StratifiedKFold(3).split(X, y))
    for label in range(3):
        expected = theirs.LogisticRegressionCV(cv=splits, **options, **EXACT).fit(X, y == label)
        scores = expected.scores_[True] if isinstance(expected.scores_, dict) else expected.scores_
        assert_allclose(found.C_[label], expected.C_)
        assert_allclose(found.scores_[label], scores.squeeze(), atol=1e-5)
        assert_allclose(found.coef_[label], expected.coef_[0], atol=1e-5)


def test_one_against_the_rest_leaves_a_collection_where_it_is():
    X, y = sample("multinomial", 60, 2)
    with pytest.raises(TypeError, match="ovr"):
        ours.LogisticRegression(multi_class="ovr").fit(da.from_array(X), y)


def test_a_softmax_of_two_classes_meets_its_own_optimality_conditions():
    X, y = sample("binomial", 100, 3)
    found = ours.LogisticRegression(C=0.1, multi_class="multinomial").fit(X, y)
    coef = np.vstack([-found.coef_, found.coef_]) / 2
    chances = special.softmax(X @ coef.T + found.intercept_ * [-0.5, 0.5], axis=1)
    assert_allclose(found.predict_proba(X), chances)
    assert_allclose(0.1 * (np.eye(2)[y] - chances).T @ X, coef, atol=1e-6)


@pytest.mark.parametrize("name", ["binomial", "multinomial"])
@pytest.mark.parametrize(
    "options",
    [
        {"solver": "liblinear", "penalty": "l1"},
        {"multi_class": "multinomial"},
        {"multi_class": "ovr"},
    ],
)
def test_a_twin_gives_the_same_probabilities(name, options):
    X, y = sample(name, 100, 3)
    model = ours.LogisticRegression(**options).fit(X, y)
    if options == {"multi_class": "ovr"} and name == "multinomial" and not HAS_MULTI_CLASS:
        with pytest.raises(TypeError, match="OneVsRestClassifier"):
            model.to_sklearn()
    else:
        assert_allclose(model.to_sklearn().predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize(
    "model",
    [
        ours.LassoCV(),
        ours.LogisticRegression(l1_ratio=1, C=0.1, solver="saga", tol=1e-9),
        ours.LogisticRegression(penalty="l1", alpha=10, solver="saga", tol=1e-9),
        ours.LogisticRegressionCV(alphas=[30, 3], tol=1e-8),
    ],
)
def test_a_twin_fits_the_same_model_again(model):
    X, y = sample("binomial", 100, 3)
    twin = clone(model.fit(X, y).to_sklearn())
    assert_allclose(twin.fit(X, y).coef_, model.coef_, atol=1e-3)


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        (ours.LogisticRegression, "alpha", 2),
        (ours.LogisticRegression, "multi_class", "ovr"),
        (ours.LogisticRegressionCV, "alphas", 3),
        (ours.PoissonRegressor, "l1_ratio", 0.5),
        (ours.LassoCV, "n_alphas", 5),
        (ours.RidgeCV, "store_cv_values", True),
    ],
)
def test_such_an_argument_is_a_parameter_only_while_it_is_set(kind, name, value):
    assert name not in kind().get_params()
    assert clone(kind().set_params(**{name: value})).get_params()[name] == value


@pytest.mark.parametrize("kind", [ours.LassoCV, ours.ElasticNetCV])
def test_n_alphas_is_the_length_of_the_grid(kind):
    X, y = sample("normal", 60, 3)
    found = kind(n_alphas=4, alphas=None).fit(X, y).alphas_
    assert_allclose(found / found[0], [1, 0.1, 0.01, 0.001])


def test_store_cv_values_keeps_each_rows_error():
    X, y = sample("normal", 30, 3)
    found = ours.RidgeCV(store_cv_values=True).fit(X, y)
    assert_allclose(found.cv_values_, theirs.RidgeCV(store_cv_results=True).fit(X, y).cv_results_)


@pytest.mark.parametrize(("alpha", "C"), [(4, 0.25), (0, np.inf)])
def test_alpha_is_the_inverse_of_c(alpha, C):
    X, y = sample("binomial", 100, 3)
    found = ours.LogisticRegression(alpha=alpha, solver="auto").fit(X, y)
    assert_allclose(found.coef_, theirs.LogisticRegression(C=C, **EXACT).fit(X, y).coef_, atol=1e-6)


def test_alphas_are_the_inverse_of_cs_and_bring_plain_shapes():
    X, y = sample("binomial", 100, 3)
    found = ours.LogisticRegressionCV(alphas=[100, 4, 0], scoring="neg_log_loss").fit(X, y)
    expected = ours.LogisticRegressionCV(Cs=[0.01, 0.25, np.inf], scoring="neg_log_loss").fit(X, y)
    assert_array_equal(found.scores_[:, 0], expected.scores_[1])
    assert found.alpha_ == expected.alpha_ == 1 / expected.C_[0]
    assert expected.alphas_.tolist() == [100, 4, 0]


@pytest.mark.parametrize(
    "model", [ours.LogisticRegression(C=2, alpha=2), ours.LogisticRegressionCV(Cs=3, alphas=3)]
)
def test_a_penalty_that_is_given_both_ways_is_refused(model):
    with pytest.raises(ValueError, match="not both"):
        model.fit(*sample("binomial", 30, 2))


@pytest.mark.parametrize(
    ("name", "model"),
    [
        ("poisson", ours.PoissonRegressor()),
        ("gamma", ours.GammaRegressor()),
        ("compound", ours.TweedieRegressor(power=1.5)),
    ],
)
def test_l1_ratio_shares_a_regressors_penalty(name, model):
    X, y = sample(name, 200, 8)
    model.set_params(alpha=0.2, l1_ratio=0.75, solver="newton-cd").fit(X, y)
    found = Coefficients(model.coef_[None], np.array([model.intercept_]))
    assert kkt_violation(name, X, y, found, l2=200 * 0.05, l1=200 * 0.15) < 1e-6
    assert 0 < np.count_nonzero(model.coef_) < 8
