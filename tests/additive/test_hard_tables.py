"""Tables that mislead a plain fit. Each truth is known, since the table is drawn from it."""

import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LassoCV, RidgeCV

from truefit.additive import AdditiveClassifier, AdditiveRegressor
from truefit.additive.subjects import find_subjects

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("slips", [[99999], [-1e200], [1e6, 1e6, -999], [52]])
def test_wild_targets_are_left_out(slips, rng):
    X, new = rng.uniform(-2, 2, (2, 200, 2))
    X[0] = [0, -1.5]  # where 52 is wild, though other rows reach it
    y, truth = (50 + np.sin(2 * each[:, 0]) + 2 * each[:, 1] for each in (X, new))
    y += rng.normal(size=200) / 10
    y[: len(slips)] = slips
    model = AdditiveRegressor(False).fit(X, y)
    assert model.wild_rows_.tolist() == list(range(len(slips)))
    assert model.score(new, truth) > 0.999


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.pareto(1.2, 400),
        lambda rng: rng.lognormal(0, 2, 400),
        lambda rng: rng.lognormal(8, 1.5, 400) * (rng.random(400) < 0.03),
        lambda rng: 1.0 * (np.arange(400) < 2),
    ],
    ids=["Pareto", "lognormal", "claims", "rare events"],
)
def test_a_heavy_tail_is_kept(draw, rng):
    X = rng.normal(size=(400, 2))
    for y in (draw(rng) for _ in range(3)):
        model = AdditiveRegressor(False).fit(X, y)
        assert model.predict(X).mean() == pytest.approx(y.mean(), rel=0.02)


def test_the_far_end_of_a_line_is_kept(rng):
    X = rng.lognormal(0, 1.5, (1000, 1))
    model = AdditiveRegressor(False).fit(X, 2 * X[:, 0] + rng.normal(size=1000) / 3)
    assert not len(model.wild_rows_)


def test_far_targets_that_a_column_explains_are_kept(rng):
    X = np.c_[np.arange(200) < 3, rng.normal(size=200)]
    y = 1000 * X[:, 0] + X[:, 1] + rng.normal(size=200)
    assert AdditiveRegressor(False).fit(X, y).predict([[1, 0]]) == pytest.approx(1000, rel=0.01)


@pytest.mark.parametrize(
    ("columns", "useful", "peer"),
    [(500, 3, LassoCV(eps=0.02)), (500, 8, LassoCV(eps=0.02)), (50, 50, RidgeCV([1, 3, 10]))],
)
def test_a_short_table_is_fitted_as_by_the_penalty_that_suits_it(columns, useful, peer, rng):
    X, new = rng.normal(size=(2, 100, columns))
    slopes = np.where(np.arange(columns) < useful, rng.uniform(1, 2, columns), 0)
    y = X @ slopes + np.sqrt(useful) / 2 * rng.normal(size=100)
    ours, theirs = (
        np.std(model.fit(X, y).predict(new) - new @ slopes) for model in (AdditiveRegressor(), peer)
    )
    assert ours < 1.1 * theirs


def test_a_few_columns_of_many_tell_classes_apart(rng):
    X, new = rng.normal(size=(2, 100, 500))
    y, truth = (each[:, 0] - each[:, 1] > 0 for each in (X, new))
    assert AdditiveClassifier().fit(X, y).score(new, truth) > 0.9


@pytest.mark.parametrize("jitter", [0, 0.01])
def test_the_curves_do_not_recall_subjects_that_are_measured_repeatedly(jitter, rng):
    subjects = np.repeat(np.arange(60), 8)
    X = rng.normal(size=(60, 5))[subjects] + jitter * rng.normal(size=(480, 5))
    visit = np.tile(np.arange(8), 60)
    y = X[:, 0] + visit / 4 + rng.normal(size=60)[subjects] + rng.normal(size=480) / 5
    found = find_subjects(X, np.zeros(5, bool), rng).of_rows
    np.testing.assert_array_equal(found[:, None] == found, subjects[:, None] == subjects)
    new = np.c_[rng.normal(size=(480, 5)), visit]
    ours, boosting = (
        np.mean((model.fit(np.c_[X, visit], y).predict(new) - new[:, 0] - visit / 4) ** 2)
        for model in (AdditiveRegressor(), HistGradientBoostingRegressor(max_iter=40))
    )
    assert ours < boosting


def test_independent_rows_have_no_subjects(rng):
    X = rng.normal(size=(500, 6))
    assert find_subjects(np.c_[X, X.round(1)[::-1]], np.zeros(12, bool), rng) is None


def test_a_power_law_holds_in_the_tail_of_a_skewed_column(rng):
    X, new = rng.lognormal(0, 1.2, (2, 200, 3))
    means, truth = (each[:, 0] * np.sqrt(each[:, 1]) for each in (X, new))
    model = AdditiveRegressor(False).fit(X, means * rng.gamma(25, 1 / 25, 200))
    assert model.score(new, truth) > 0.95
