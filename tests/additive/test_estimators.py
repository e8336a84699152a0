import pickle
import pickletools

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse, special
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, r2_score
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.utils.estimator_checks import check_estimator
from threadpoolctl import threadpool_limits

from truefit.additive import AdditiveClassifier, AdditiveRegressor

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

TRUTHS = {
    "linear": lambda X: X[:, 0] - X[:, 1],
    "curves": lambda X: np.sin(2 * X[:, 0]) + X[:, 1] ** 2 - 2,
    "interactions": lambda X: X[:, 0] * X[:, 1],
}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="module")
def shops():
    """A frame with every kind of column, its true means, and a model of it."""
    rng = np.random.default_rng(1)
    rows = 600
    X = pd.DataFrame(
        {
            "size": np.where(rng.random(rows) < 0.1, np.nan, rng.uniform(-1, 1, rows)),
            "town": rng.choice(np.array(["Ayr", "Bath", "Cork", None]), rows),
            "open": rng.random(rows) < 0.5,
            "staff": pd.array(rng.integers(5, size=rows), "Int64"),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(300, size=rows), "D"),
        }
    )
    means = X.town.map({"Ayr": -2, "Bath": 0, "Cork": 1}).fillna(3).astype(float)
    means += X["size"].fillna(2) * np.where(X.open, 2, -1)
    return X, means, AdditiveRegressor().fit(X, means + rng.normal(size=rows) / 4)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("kind", [AdditiveRegressor, AdditiveClassifier])
def test_scikit_learns_checks_pass(kind):
    check_estimator(kind())


@pytest.mark.parametrize("stage", TRUTHS)
def test_auto_keeps_the_simplest_stage_that_holds_the_truth(stage, rng):
    X, new = rng.uniform(-2, 2, (2, 500, 3))
    model = AdditiveRegressor().fit(X, TRUTHS[stage](X) + rng.normal(size=500) / 4)
    assert model.stage_ == stage
    assert model.score(new, TRUTHS[stage](new)) > 0.97
    error = np.mean((model.predict(new) - TRUTHS[stage](new)) ** 2)
    assert model.stage_scores_[stage]["loss"] == pytest.approx(1 / 16 + error, rel=0.25)


def test_interactions_can_be_forced_or_refused(rng):
    X = rng.uniform(-2, 2, (200, 2))
    assert AdditiveRegressor(False).fit(X, X.prod(axis=1)).strongest_pairs(X).empty
    assert AdditiveRegressor(True).fit(X, X.sum(axis=1)).stage_ == "interactions"


@pytest.mark.parametrize("scale", [1e-100, 1.0, 1e100])
def test_an_exact_line_is_recovered_at_any_scale(scale, rng):
    X, new = rng.uniform(1e6, 1e6 + 1, (2, 100, 3))
    model = AdditiveRegressor().fit(X * scale, (X - 1e6) @ [1, -2, 3] * scale)
    np.testing.assert_allclose(
        model.predict(new * scale) / scale, (new - 1e6) @ [1, -2, 3], atol=1e-4
    )


@pytest.mark.parametrize("noise", ["counts", "amounts"])
def test_multiplying_effects_get_the_log_link_and_no_bias(noise, rng):
    X, new = rng.uniform(-1, 1, (2, 1500, 3))
    means = np.exp(X.sum(axis=1))
    y = rng.poisson(means) if noise == "counts" else means * rng.lognormal(-0.18, 0.6, 1500)
    model = AdditiveRegressor().fit(X, y)
    assert model.link_ == "log"
    assert model.predict(X).mean() == pytest.approx(y.mean(), rel=0.005)
    assert model.score(new, np.exp(new.sum(axis=1))) > 0.97


def test_a_quantity_that_is_never_negative_is_not_predicted_so(rng):
    X = rng.uniform(0, 1, (200, 1))
    y = 10 * X[:, 0] + rng.random(200)
    model = AdditiveRegressor().fit(X, y)
    assert model.link_ == "identity"
    assert model.predict([[-0.5]]) == 0
    assert AdditiveRegressor(link="identity").fit(X, y).predict([[-0.5]]) < -4


@pytest.mark.parametrize("classes", [2, 4])
def test_probabilities_are_near_the_true_ones(classes, rng):
    def truth(X):
        scores = [0 * X[:, 0], X[:, 0] * X[:, 1], np.sin(2 * X[:, 1]), X[:, 2]][:classes]
        return special.softmax(scores, axis=0).T

    X, new = rng.uniform(-2, 2, (2, 2000, 3))
    y = rng.multinomial(1, truth(X)).argmax(axis=1)
    found = AdditiveClassifier().fit(X, y).predict_proba(new)
    assert special.rel_entr(truth(new), found).sum(axis=1).mean() < 0.012 * classes
    assert np.polyfit(found[:, 1], truth(new)[:, 1], 1)[0] == pytest.approx(1, abs=0.15)


def test_a_wild_cell_spoils_neither_the_fit_nor_its_prediction(rng):
    X, new = rng.normal(size=(2, 200, 4))
    y = X.sum(axis=1) + rng.normal(size=200) / 4
    truth = new.sum(axis=1)
    X[0, 0] = new[0, 1] = -99999
    assert AdditiveRegressor().fit(X, y).score(new, truth) > 0.8


@pytest.mark.parametrize("as_dates", [False, True])
def test_a_trend_in_time_extrapolates(as_dates, rng):
    days = np.r_[rng.permutation(200) if as_dates else np.arange(200), 250, 800]
    X = pd.DataFrame({"day": pd.to_datetime(days, unit="D") if as_dates else days})
    model = AdditiveRegressor().fit(X[:200], 50 + days[:200] + 3 * rng.normal(size=200))
    np.testing.assert_allclose(model.predict(X[200:]), [300, 850], rtol=0.03)


def test_a_date_brings_its_weekly_and_daily_cycles(rng):
    X = pd.DataFrame({"time": pd.date_range("2024-01-03", periods=1000, freq="h")})
    means = np.cos(X.time.dt.hour / 4) + 2 * (X.time.dt.day_of_week == 5)
    model = AdditiveRegressor(False).fit(X[:800], means[:800] + rng.normal(size=800) / 4)
    assert model.score(X[800:], means[800:]) > 0.98
    assert model.effect("time", "week").effect.idxmax() == 5
    with pytest.raises(ValueError, match="no cycle 'year'"):
        model.effect("time", "year")


def test_a_curve_that_wanders_is_extrapolated_at_less_than_its_slope():
    days = np.arange(300.0)
    y = days / 300 - 2 * np.cos(2 * np.pi * days / 300)
    near, far = AdditiveRegressor(False).fit(days[:, None], y).predict([[299], [599]])
    assert 0 < far - near < 0.1


def test_a_rising_assay_rises_between_its_standards(rng):
    doses = np.repeat(0.05 * 2.0 ** np.arange(8), 20)
    model = AdditiveRegressor().fit(doses[:, None], doses / (1 + doses) + rng.normal(size=160) / 99)
    assert (np.diff(model.predict(np.geomspace(0.05, 6.4, 200)[:, None])) > 0).all()


def test_frames_with_categories_gaps_and_dates_are_fitted(shops):
    X, means, model = shops
    assert r2_score(means, model.predict(X)) > 0.99
    np.testing.assert_allclose(model.predict(pl.from_pandas(X)), model.predict(X))
    np.testing.assert_allclose(model.predict(X[7:8]), model.predict(X)[7:8])


def test_effects_and_pairs_name_what_is_there(shops):
    X, _, model = shops
    towns = model.effect("town").effect
    np.testing.assert_allclose(towns - towns["Bath"], [-2, 0, 1, 3], atol=0.4)
    assert model.effect("day").index[1] == X.day.min()
    strongest, second = model.strongest_pairs(X, 2).itertuples()
    assert (strongest.first, strongest.second) == ("size", "open")
    assert strongest.strength == pytest.approx(1.5 * X["size"].fillna(2).std(), rel=0.25)
    assert second.strength < strongest.strength / 5


def test_an_unseen_level_or_gap_gets_the_average_effect(rng):
    X = pd.DataFrame({"x": rng.exponential(size=300), "kind": rng.choice(list("aaabc"), 300)})
    y = X.x + 3 * (X.kind == "a")
    unknown = pd.DataFrame({"x": [np.nan, np.nan], "kind": ["z", None]})
    np.testing.assert_allclose(AdditiveRegressor(False).fit(X, y).predict(unknown), y.mean(), 1e-4)


def test_words_are_fitted_as_well_as_by_a_tuned_logistic_regression(rng):
    X = sparse.csr_array(rng.random((3000, 1500)) < 0.01, dtype=float)
    y = X @ rng.normal(size=1500) + rng.logistic(size=3000) / 3 > 0

    def loss(model):
        return log_loss(y[2000:], model.fit(X[:2000], y[:2000]).predict_proba(X[2000:]))

    assert loss(AdditiveClassifier()) < 1.03 * min(loss(LogisticRegression(C=C)) for C in (1, 3, 9))


@pytest.mark.parametrize("as_frame", [False, True])
def test_a_measurement_among_sparse_columns_gets_a_curve_and_a_word_a_slope(as_frame, rng):
    words = (rng.random((2000, 150)) < 0.1) * 1.0
    words[:, 1] *= rng.uniform(0, 1e5, 2000)
    income = rng.uniform(-1e5, 1e5, 2000)
    y = (income / 1e5) ** 2 - 2 * words[:, 0] + words[:, 1] / 1e5
    X = sparse.csr_array(np.c_[words, income])
    if as_frame:
        X = pd.DataFrame(X.toarray()).astype(pd.SparseDtype(float, 0))
    model = AdditiveRegressor(False).fit(X, y + rng.normal(size=2000) / 20)
    assert r2_score(y, model.predict(X)) > 0.998
    assert model.effect(0).effect[1] == pytest.approx(-2, abs=0.02)


def test_a_narrow_sparse_matrix_gives_the_model_of_its_array(rng):
    X = rng.integers(4, size=(200, 3)) * (rng.random((200, 3)) < 0.4)
    model = AdditiveRegressor(categorical_features=[2])
    expected = model.fit(X, X.prod(axis=1) + X[:, 0]).predict(X)
    model.fit(sparse.csr_matrix(X), X.prod(axis=1) + X[:, 0])
    np.testing.assert_array_equal(model.predict(sparse.coo_array(X)), expected)


def test_only_the_ratios_of_weights_count(rng):
    X = rng.normal(size=(200, 2))
    y = np.where(np.arange(200) % 2, 1, -1) * X[:, 0]
    weights = np.where(np.arange(200) % 2, 3.0, 1.0)
    light, heavy = (AdditiveRegressor(False).fit(X, y, weights * k).predict(X) for k in (0.5, 1024))
    np.testing.assert_array_equal(light, heavy)
    assert np.polyfit(X[:, 0], light, 1)[0] == pytest.approx(0.5, abs=0.15)


@pytest.mark.parametrize("copies", [3, 10])
def test_copies_of_rows_do_not_pass_for_interactions(copies, rng):
    X = np.tile(rng.normal(size=(150, 4)), (copies, 1))
    y = X[:, 0] + np.tile(rng.normal(size=150), copies)
    model = AdditiveRegressor().fit(X, y)
    assert model.stage_ == "linear"
    new = rng.normal(size=(200, 4))
    assert model.score(new, new[:, 0]) > 0.9


def test_rows_that_repeat_with_their_own_targets_each_count(rng):
    schools = rng.normal(size=(60, 4))
    chances = rng.uniform(0.1, 0.9, 60)
    passed = rng.random(2400) < np.repeat(chances, 40)
    model = AdditiveClassifier().fit(np.repeat(schools, 40, axis=0), passed)
    assert r2_score(chances, model.predict_proba(schools)[:, 1]) > 0.8


def test_a_short_wide_table_does_not_flatter_its_interactions(rng):
    X, new = rng.normal(size=(2, 200, 150))
    y, truth = (each[:, :5].sum(axis=1) + rng.logistic(size=200) > 0 for each in (X, new))
    model = AdditiveClassifier().fit(X, y)
    assert model.stage_scores_["interactions"]["loss"] > 0.5
    assert log_loss(truth, model.predict_proba(new)) < np.log(2)


def test_the_log_link_does_not_run_away_on_a_row_that_is_large_in_every_column(rng):
    X = rng.normal(size=(300, 4))
    y = rng.poisson(np.exp(2 + X.sum(axis=1) / 3))
    model = AdditiveRegressor(False, link="log").fit(X, y)
    assert model.predict(np.full((1, 4), 5)) == pytest.approx(1.25 * y.max())


def test_a_column_of_row_numbers_does_not_let_the_log_link_run_away(rng):
    X = rng.normal(size=(300, 4))
    y = rng.poisson(np.exp(2 + X.sum(axis=1) / 3))
    model = AdditiveRegressor(False, link="log").fit(np.c_[np.arange(300), X], y)
    assert model.predict([[300, 5, 5, 5, 5]]) < 2 * y.max()


def test_growth_extrapolates_but_a_wild_time_does_not(rng):
    days = np.arange(100)
    y = rng.poisson(50 * np.exp(days / 30))
    later, wild = AdditiveRegressor().fit(days[:, None], y).predict([[180], [9999]])
    assert later == pytest.approx(50 * np.exp(6), rel=0.1)
    assert wild < 50 * y.max()


def test_a_replicated_experiment_shows_its_interaction(rng):
    X = rng.integers(2, size=(200, 2))
    y = X[:, 0] ^ X[:, 1]
    assert AdditiveClassifier().fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("X", [np.ones((30, 2)), np.full((30, 2), np.nan), np.eye(30)[:3]])
@pytest.mark.parametrize("interactions", [True, "auto"])
def test_with_nothing_to_learn_the_prediction_is_about_the_mean(X, interactions):
    y = np.arange(len(X)) % 3 - 5.0
    model = AdditiveRegressor(interactions).fit(X, y)
    assert model.predict(np.zeros((1, X.shape[1]))) == pytest.approx(-4, abs=0.1)
    np.testing.assert_allclose(AdditiveRegressor(interactions).fit(X, 0 * y + 7).predict(X), 7)


def test_a_class_with_one_row_is_fitted(rng):
    X = rng.normal(size=(60, 2))
    y = np.r_[2, X[1:, 0] > 0]
    assert AdditiveClassifier().fit(X, y).score(X, y) > 0.9
    assert AdditiveClassifier().fit(X, y == 2).predict_proba(X)[:, 1].mean() < 0.05


def test_the_fit_does_not_depend_on_threads(rng):
    X = rng.normal(size=(200, 3))
    with threadpool_limits(1):
        alone = AdditiveRegressor(True).fit(X, X.prod(axis=1)).predict(X)
    np.testing.assert_array_equal(AdditiveRegressor(True).fit(X, X.prod(axis=1)).predict(X), alone)


def test_a_pickle_predicts_the_same_and_names_no_private_class(shops):
    X, _, model = shops
    stored = pickle.dumps(model)
    np.testing.assert_array_equal(pickle.loads(stored).predict(X), model.predict(X))
    words = {word for _, word, _ in pickletools.genops(stored) if isinstance(word, str)}
    assert {word for word in words if word.startswith("truefit")} == {AdditiveRegressor.__module__}


def test_a_pickle_holds_no_identifier_and_few_cells_of_the_table(rng):
    X = pd.DataFrame({"x": rng.random(500), "z": rng.random(500)})
    X["who"] = [f"patient {i}" for i in range(500)]
    stored = pickle.dumps(AdditiveRegressor(True).fit(X, X.x * X.z))
    assert b"patient" not in stored
    assert sum(value.tobytes() in stored for value in X.x.to_numpy()) < 30  # the knots


@pytest.mark.parametrize(
    ("options", "X", "y", "message"),
    [
        ({}, [[1], [np.inf]], [1, 2], r"infinity.*X\[1, 0\]"),
        ({}, [[1], [2]], [1, np.nan], "y contains NaN"),
        ({"link": "log"}, [[1], [2]], [1, -2], "never negative"),
        ({"categorical_features": ["town"]}, [[1], [2]], [1, 2], "'town' is neither"),
        ({"interactions": "yes"}, [[1], [2]], [1, 2], "'interactions' parameter"),
    ],
)
def test_bad_input_is_named(options, X, y, message):
    with pytest.raises(ValueError, match=message):
        AdditiveRegressor(**options).fit(X, y)


def test_text_in_a_column_of_numbers_is_named(shops):
    X, _, model = shops
    with pytest.raises(ValueError, match="'size' of X must hold numbers"):
        model.predict(X.assign(size="large"))


@pytest.mark.parametrize(
    ("name", "target", "least"), [("chemical_yield", "yield", 0.5), ("insurance", "charges", 0.855)]
)
def test_real_tables_reach_their_scores(real_data, name, target, least):
    X = pd.read_csv(real_data / "stories" / f"{name}.csv")
    y = X.pop(target)
    folds = KFold(5, shuffle=True, random_state=0)
    assert r2_score(y, cross_val_predict(AdditiveRegressor(), X, y, cv=folds)) > least
