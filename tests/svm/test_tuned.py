import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import config_context
from sklearn import svm as peer
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.utils.estimator_checks import parametrize_with_checks

from benchmarks.data import classes
from truefit.svm import TunedSVC, TunedSVR

GRID = {"C": [10, 0.1, 1, 300], "gamma": [0.02, 0.5]}
FOLDS = KFold(3, shuffle=True, random_state=0)


@parametrize_with_checks([TunedSVC(cv=3), TunedSVR(cv=3)])
def test_scikit_learns_checks_pass(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("count", "scoring"), [(2, None), (2, "roc_auc"), (3, "f1_macro")])
def test_classifier_scores_are_those_of_a_grid_search(count, scoring):
    X, y = classes(600, 8, count)
    y = np.array(["a", "b", "c"])[y]
    ours = TunedSVC(*GRID.values(), cv=FOLDS, scoring=scoring).fit(X, y)
    theirs = GridSearchCV(peer.SVC(), GRID, cv=FOLDS, scoring=scoring).fit(X, y)
    assert ours.cv_results_["params"] == theirs.cv_results_["params"]
    assert_allclose(
        ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"], atol=0.006
    )
    assert (ours.predict(X) == peer.SVC(**ours.best_params_).fit(X, y).predict(X)).mean() > 0.995


def test_regressor_scores_are_those_of_a_grid_search():
    X, _ = classes(300, 5)
    y, weights = np.sin(2 * X[:, 0]) + X[:, 1], np.arange(300) % 3 * 1.0
    ours = TunedSVR(*GRID.values(), [0.05, 0.5], cv=FOLDS).fit(X, y, weights)
    with config_context(enable_metadata_routing=True):  # or 1.6 scores without the weights
        model = peer.SVR().set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        theirs = GridSearchCV(model, GRID | {"epsilon": [0.05, 0.5]}, cv=FOLDS)
        theirs.fit(X, y, sample_weight=weights)
    assert ours.best_params_ == theirs.best_params_
    assert_allclose(
        ours.cv_results_["split1_test_score"], theirs.cv_results_["split1_test_score"], atol=0.01
    )


def test_the_default_grid_follows_the_units_of_x_and_y():
    X, _ = classes(200, 5)
    y = np.sin(2 * X[:, 0]) + X[:, 1]
    plain, scaled = TunedSVR().fit(X, y), TunedSVR().fit(X * 1e3, y * 1e-6 + 5)
    assert plain.best_score_ > 0.9
    assert_allclose((scaled.predict(X * 1e3) - 5) * 1e6, plain.predict(X), atol=0.01)


@pytest.mark.parametrize("unit", [1e-50, 1e13, 1e50])
def test_targets_of_any_size_get_the_same_scores(unit):
    X, _ = classes(2400, 5)
    y = np.sin(2 * X[:, 0]) + X[:, 1]

    def scores(unit):
        search = TunedSVR([unit, 10 * unit], [0.2], [unit / 10], cv=2).fit(X, y * unit)
        return [*search.cv_results_["mean_test_score"], search.score(X, y * unit)]

    assert_allclose(scores(unit), scores(1.0), atol=1e-3)


def test_long_folds_with_far_rows_score_as_a_grid_search():
    X, y = classes(3000, 20)
    X[::300] *= 30  # too far out for kernel values made in float32
    grid, folds = {"C": [1, 10, 100], "gamma": [0.1]}, KFold(2)
    ours = TunedSVC(*grid.values(), cv=folds).fit(X, y).cv_results_
    theirs = GridSearchCV(peer.SVC(), grid, cv=folds, refit=False).fit(X, y).cv_results_
    assert_allclose(ours["mean_test_score"], theirs["mean_test_score"], atol=0.002)


def test_groups_keep_copies_from_flattering_the_score():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(100, 5)).repeat(3, axis=0), rng.integers(0, 2, 100).repeat(3)
    assert TunedSVC().fit(X, y).best_score_ > 0.9
    assert TunedSVC().fit(X, y, groups=np.arange(300) // 3).best_score_ < 0.7


@pytest.mark.parametrize(
    ("options", "words"), [({"Cs": []}, "empty"), ({"gammas": [-1]}, "'gamma'")]
)
def test_a_bad_grid_is_named(options, words):
    with pytest.raises(ValueError, match=words):
        TunedSVC(**options).fit(*classes(30, 5))


def test_one_wild_target_leaves_the_default_grid_sensible():
    X, _ = classes(600, 5)
    y = np.sin(2 * X[:, 0]) + X[:, 1]
    y[0] = 1e7
    assert TunedSVR().fit(X[:300], y[:300]).score(X[300:], y[300:]) > 0.8


def test_a_scorer_may_ask_for_probabilities():
    tuned = TunedSVC([1e-6, 3], ["scale", 50.0], probability=True, scoring="neg_log_loss").fit(
        *classes(200, 5)
    )
    assert tuned.best_params_ == {"C": 3, "gamma": "scale"}
    assert tuned.cv_results_["param_gamma"][1] == 50
