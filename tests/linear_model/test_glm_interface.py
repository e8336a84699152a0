import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import linear_model as theirs
from sklearn.model_selection import GroupKFold
from sklearn.utils.estimator_checks import parametrize_with_checks

from tests.solvers.glm.naive import sample
from truefit import linear_model as ours

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")

EXACT = {"solver": "newton-cholesky", "tol": 1e-12}


@parametrize_with_checks(
    [ours.LogisticRegression(), ours.LogisticRegressionCV(Cs=2, cv=2), ours.PoissonRegressor()]
)
def test_scikit_learns_checks_pass(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("model", "name", "options"),
    [
        ("LogisticRegression", "binomial", {"C": 0.1, "class_weight": "balanced"}),
        ("LogisticRegression", "multinomial", {"class_weight": {0: 3}}),
        ("LogisticRegression", "multinomial", {"fit_intercept": False}),
        ("LogisticRegression", "binomial", {"l1_ratio": 1, "C": 0.05, "solver": "saga"}),
        ("LogisticRegression", "multinomial", {"l1_ratio": 0.5, "C": 0.05, "solver": "saga"}),
        ("PoissonRegressor", "poisson", {"alpha": 0.1}),
        ("GammaRegressor", "gamma", {}),
        ("TweedieRegressor", "compound", {"power": 1.5, "alpha": 0.01}),
        ("TweedieRegressor", "gamma", {"power": 0, "link": "log"}),
        ("TweedieRegressor", "gamma", {"power": 1, "link": "identity"}),
    ],
)
@pytest.mark.parametrize("form", [np.asfortranarray, sparse.csc_matrix, pd.DataFrame])
def test_defaults_give_what_scikit_learn_does_when_pressed(model, name, options, form):
    X, y = sample(name, 200, 5)
    weights = np.random.default_rng(0).uniform(0.5, 2, 200)
    oracle = getattr(theirs, model)(**EXACT | options, max_iter=5000)
    if (
        "l1_ratio" in options and "penalty" in oracle.get_params()
    ):  # scikit-learn 1.6 needs it named
        oracle.set_params(penalty="elasticnet")
    if options.get("class_weight") == "balanced":  # and balances the rows, not their weights
        oracle.set_params(class_weight=dict(enumerate(weights.sum() / 2 / np.bincount(y, weights))))
    expected = oracle.fit(X, y, weights)
    if name == "multinomial":  # a shift that all classes share is arbitrary
        expected.intercept_ -= expected.intercept_.mean()
    found = pickle.loads(pickle.dumps(getattr(ours, model)(**options).fit(form(X), y, weights)))
    np.testing.assert_allclose(found.coef_, expected.coef_, atol=1e-5, strict=True)
    np.testing.assert_array_equal(found.coef_ == 0, expected.coef_ == 0)
    assert found.score(form(X), y) == pytest.approx(expected.score(X, y), abs=1e-5)
    for method in ("predict_proba", "predict_log_proba", "decision_function", "predict"):
        if hasattr(expected, method):
            values = getattr(found, method)(form(X))
            np.testing.assert_allclose(values, getattr(expected, method)(X), atol=1e-4, strict=True)
    assert found.gap_ <= 1e-8


@pytest.mark.parametrize("name", ["binomial", "multinomial"])
@pytest.mark.parametrize("legacy", [True, False])
@pytest.mark.parametrize("scoring", [None, "neg_log_loss", "neg_brier_score", "balanced_accuracy"])
def test_cross_validation_gives_scikit_learns_scores_and_shapes(name, legacy, scoring):
    X, y = sample(name, 150, 4)
    weights = np.random.default_rng(0).uniform(0.5, 2, 150)
    options = {"Cs": [1, 0.001, 0.03], "cv": 3, "scoring": scoring, "class_weight": {0: 2.0}}
    arguments = theirs.LogisticRegressionCV().get_params()
    if "alphas" in arguments:  # 1.10 counts class weights in its scores, and always has ratios
        options |= {"class_weight": None, "l1_ratios": [0.0]}
    if "use_legacy_attributes" in arguments:
        options["use_legacy_attributes"] = legacy
    elif legacy and (name, scoring) != ("multinomial", "neg_brier_score"):
        weights = None  # this scikit-learn does not weigh its scores
    else:
        pytest.skip("this scikit-learn has no plain shapes, nor a Brier score for many classes")
    # In 1.6, newton-cholesky stops short along a path for many classes.
    expected = theirs.LogisticRegressionCV(**options, solver="newton-cg", tol=1e-10)
    expected.fit(X, y, weights)
    found = ours.LogisticRegressionCV(**options).fit(X, y, weights)
    for attribute in ("scores_", "coefs_paths_", "C_", "coef_"):
        a, b = getattr(found, attribute), getattr(expected, attribute)
        if isinstance(b, dict):
            assert list(a) == list(b)
            a, b = list(a.values()), list(b.values())
        np.testing.assert_allclose(a, b, atol=1e-5, strict=True)
    assert found.n_iter_.shape == expected.n_iter_.shape


def test_groups_reach_the_splitter():
    X, y = sample("binomial", 90, 3)
    groups = np.arange(90) % 9
    by_groups = ours.LogisticRegressionCV(Cs=2, cv=GroupKFold(3)).fit(X, y, groups=groups)
    given = ours.LogisticRegressionCV(Cs=2, cv=list(GroupKFold(3).split(X, y, groups))).fit(X, y)
    np.testing.assert_array_equal(by_groups.scores_[1], given.scores_[1])


def test_an_offset_gives_the_rate_for_each_unit_of_exposure():
    X, claims, years = [[0], [0], [1], [1]], [1, 5, 2, 10], np.array([1, 2, 0.5, 1.5])
    model = ours.PoissonRegressor(alpha=0).fit(X, claims, offset=np.log(years))
    assert model.predict([[0], [1]]) == pytest.approx([6 / 3, 12 / 2])
    assert model.predict(X, offset=np.log(years)) == pytest.approx([2, 4, 3, 9])


@pytest.mark.parametrize(
    ("model", "y", "options", "message"),
    [
        (ours.PoissonRegressor(), [1, -2, 3], {}, r"at least 0, and y\[1\] is -2"),
        (ours.GammaRegressor(), [1, 2, 0], {}, r"above 0, and y\[2\] is 0"),
        (ours.PoissonRegressor(), [1, 2, 3], {"offset": [0, -np.inf, 0]}, r"offset\[1\]"),
        (ours.PoissonRegressor(), [1, 2, 3], {"offset": [0, 1]}, "each of 3 rows"),
        (ours.LogisticRegression(), [1, 1, 1], {}, "greater than one"),
    ],
)
def test_bad_input_names_its_cause(model, y, options, message):
    with pytest.raises(ValueError, match=message):
        model.fit([[0], [1], [2]], y, **options)


@pytest.mark.parametrize("rows", [30, 30_000])
@pytest.mark.parametrize("weight", [0, 1])
def test_a_missing_cell_is_named(rows, weight):
    X, y = sample("binomial", rows, 3)
    X[7, 1] = np.nan
    with pytest.raises(ValueError, match=r"X\[7, 1\]"):
        ours.LogisticRegression().fit(X, y, np.where(np.arange(rows) == 7, weight, 1))
