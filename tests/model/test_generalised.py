"""Logistic and Tweedie regression, the lasso and weights, as `fit` offers them."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from sklearn import linear_model, metrics

import truefit
from tests.samples import blobs, homes

NAMES = ["Intercept", "area", "age", "town[T.Birch]", "town[T.Cedar]"]


def outcomes(rows=400, seed=0):
    """Homes, with a target of each kind."""
    rng = np.random.default_rng(seed + 1)
    frame = homes(rows, seed)
    eta = (frame.pop("price") - 210) / 80
    return frame.assign(
        sold=(eta + rng.logistic(size=rows) > 0).astype(int),
        visits=rng.poisson(np.exp(eta / 2)),
        cost=rng.gamma(3, 1000 * np.exp(eta / 2)),
        stay=rng.uniform(100, 900, rows),
    )


def fit(frame, target, **options):
    columns = ["area", "age", "town", target, *filter(None, [options.get("weight")])]
    return truefit.fit(frame[columns], target, **{"model": "linear", "folds": 2} | options)


def assert_agrees(model, peer):
    found = [(each.value, each.low, each.high) for each in model.coefficients]
    expected = np.column_stack([peer.params[NAMES], peer.conf_int().loc[NAMES]])
    np.testing.assert_allclose(found, expected, rtol=2e-4, atol=1e-6)


def test_logistic_regression_is_that_of_statsmodels():
    frame = outcomes()
    model = fit(frame, "sold")
    peer = smf.logit("sold ~ area + age + town", frame).fit(disp=False)
    assert_agrees(model, peer)
    chances = model.predict_table(frame)["probability_1"]
    np.testing.assert_allclose(chances, peer.predict(frame), atol=1e-6)
    other = fit(frame, "sold", positive="0")
    assert other.coefficients[1].value == pytest.approx(-peer.params["area"])


@pytest.mark.parametrize("weight", [None, "stay"])
@pytest.mark.parametrize(
    ("family", "target", "power"),
    [("poisson", "visits", 1), ("gamma", "cost", 2), ("tweedie", "visits", 1.5)],
)
def test_each_family_is_that_of_statsmodels_with_pearsons_dispersion(family, target, power, weight):
    frame = outcomes()
    model = fit(frame, target, family=family, weight=weight)
    peer = smf.glm(
        f"{target} ~ area + age + town",
        frame,
        family=sm.families.Poisson() if power == 1 else sm.families.Tweedie(var_power=power),
        var_weights=None if weight is None else frame[weight],
    ).fit(tol=1e-12, scale="X2")
    assert_agrees(model, peer)
    np.testing.assert_allclose(model.predict(frame), peer.predict(frame), rtol=1e-5)


def test_weights_count_in_least_squares_and_in_its_scores():
    frame = outcomes()
    frame.loc[:9, "stay"] = [0, np.nan] * 5
    model = fit(frame, "cost", weight="stay")
    rest = frame[10:]
    peer = smf.wls("cost ~ area + age + town", rest, weights=rest["stay"])
    assert_agrees(model, peer.fit(cov_type="HC3", use_t=True))  # dear rows vary more
    even = rest.assign(cost=np.random.default_rng(0).normal(rest["area"], 5))
    peer = smf.wls("cost ~ area + age + town", even, weights=even["stay"])
    assert_agrees(fit(even, "cost", weight="stay"), peer.fit())
    found = model.evaluation
    mae = metrics.mean_absolute_error(rest["cost"], found.predictions, sample_weight=rest["stay"])
    assert found.scores["mae"].value == pytest.approx(mae)
    assert model.rows == 390
    assert "stay" not in model.preparation.kinds


def test_weighted_classes_have_sandwich_intervals_whatever_the_weights_unit():
    frame = outcomes()
    peer = smf.glm(
        "sold ~ area + age + town", frame, family=sm.families.Binomial(), var_weights=frame["stay"]
    )
    assert_agrees(fit(frame, "sold", weight="stay"), peer.fit(cov_type="HC0"))


@pytest.mark.parametrize("kind", ["auto", "ridge", "lasso", "additive", "linear-svm", "svm"])
def test_every_model_follows_the_heavier_rows(kind):
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, 200)
    heavy = np.arange(200) % 2 == 0
    frame = pd.DataFrame({"x": x, "y": np.where(heavy, x, -x), "w": np.where(heavy, 500, 1)})
    model = truefit.fit(frame, "y", model=kind, weight="w", folds=2)
    assert model.predict({"x": 0.8}) == pytest.approx(0.8, abs=0.15)


def test_a_level_with_one_outcome_is_named_and_leaves_the_other_coefficients_alone():
    frame = outcomes(1500)
    frame.loc[:3, ["town", "sold"]] = "Dale", 1
    model = fit(frame, "sold")
    peer = smf.logit("sold ~ area + age + town", frame[4:]).fit(disp=False)
    *others, dale = model.coefficients
    np.testing.assert_allclose([each.value for each in others], peer.params[NAMES], atol=0.02)
    assert dale.low < 0.5 < dale.value < 4
    assert 'perfectly by "town = Dale"' in " ".join(model.notes)


def test_separated_classes_get_finite_coefficients_and_sure_predictions():
    frame = blobs().assign(kind=lambda frame: np.where(frame["a"] > 1, "yes", "no"))
    model = truefit.fit(frame, "kind", model="linear")
    assert 0 < model.coefficients[1].low < model.coefficients[1].high < 40
    assert model.evaluation.scores["accuracy"].value > 0.97
    assert "not-converged" not in [finding.code for finding in model.evaluation.findings]


def test_many_classes_are_those_of_multinomial_regression():
    frame = blobs(600, names=tuple("abcde")).assign(a=lambda frame: frame["a"] + frame["b"] / 40)
    peer = sm.MNLogit(frame["kind"], sm.add_constant(frame[["a", "b"]])).fit(disp=False)
    made = truefit.fit(frame, "kind", model="linear").predict_table(frame).filter(like="prob")
    np.testing.assert_allclose(made, peer.predict(), atol=1e-5)


def test_classes_in_a_wide_table_get_a_tuned_penalty():
    rng = np.random.default_rng(0)
    kind = np.arange(60) % 2
    frame = pd.DataFrame(rng.normal(size=(60, 80)) + 0.5 * kind[:, None]).assign(kind=kind)
    model = truefit.fit(frame, "kind", model="linear", folds=3)
    assert model.kind == "ridge"
    assert model.evaluation.scores["log_loss"].value < 0.3


@pytest.mark.parametrize("kind", ["linear", "linear-svm"])
def test_a_rare_class_is_ranked_and_its_probabilities_are_true(kind):
    rng = np.random.default_rng(0)
    x = rng.normal(size=4000)
    chances = 1 / (1 + np.exp(4.5 - 1.5 * x))
    frame = pd.DataFrame({"x": x, "z": rng.normal(size=4000), "y": rng.random(4000) < chances})
    model = truefit.fit(frame, "y", model=kind, folds=3)
    best = metrics.roc_auc_score(frame["y"], x)
    assert model.evaluation.scores["roc_auc"].value > best - 0.02
    made = model.predict_table(frame)
    assert made["probability_True"].mean() == pytest.approx(frame["y"].mean(), rel=0.1)
    assert (made["prediction"] == (made["probability_True"] > 0.5)).all()


def test_a_slope_that_is_only_rounding_is_zero():
    exact = homes().assign(price=lambda frame: 3 * frame["area"])
    values = [each.value for each in truefit.fit(exact, "price", model="linear").coefficients]
    assert values == [0, pytest.approx(3), 0, 0, 0]
    rng = np.random.default_rng(0)
    sex = np.arange(300) % 2
    frame = pd.DataFrame(
        {"sex": sex, "z": rng.normal(size=300), "y": sex ^ (rng.random(300) < 0.2)}
    )
    assert truefit.fit(frame, "y", model="linear-svm").coefficients[2].value == 0


def sparse_truth(rows, columns):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(rows, columns))).add_prefix("x")
    return frame, 2 * frame["x1"] - frame["x2"], rng


def test_the_lasso_is_scikit_learns_at_the_alpha_of_least_held_out_error():
    X, signal, rng = sparse_truth(150, 20)
    y = signal + rng.normal(size=150)
    model = truefit.fit(X.assign(y=y), "y", model="lasso", folds=2)
    peer = linear_model.Lasso(model.settings["alpha"], tol=1e-12)
    peer.fit(X / X.std(ddof=0), y / y.std(ddof=0))
    slopes = np.array([each.value for each in model.coefficients[1:]])
    np.testing.assert_allclose(slopes, peer.coef_ * y.std(ddof=0) / X.std(ddof=0), atol=1e-6)
    assert ((slopes == 0) == (peer.coef_ == 0)).all()
    assert 2 <= np.count_nonzero(slopes) < 15
    assert model.path.penalties[np.argmin(model.path.losses)] == model.settings["alpha"]


def test_the_lasso_keeps_the_columns_that_tell_classes_apart():
    X, signal, rng = sparse_truth(300, 30)
    model = truefit.fit(
        X.assign(y=signal + rng.logistic(size=300) > 0), "y", model="lasso", folds=2
    )
    kept = {each.column for each in model.coefficients[1:] if each.value}
    assert {"x1", "x2"} <= kept
    assert len(kept) < 20


def test_auto_does_as_well_as_the_lasso_where_few_of_many_columns_matter():
    X, signal, rng = sparse_truth(80, 120)
    model = truefit.fit(X.assign(y=signal + rng.normal(0, 0.5, 80)), "y", folds=2)
    errors = {each.model: each.score for each in model.candidates}
    assert errors[model.kind] <= errors["lasso"] < errors["ridge"] / 2
    assert model.evaluation.scores["r2"].value > 0.9


@pytest.mark.parametrize("kind", ["auto", "linear", "linear-svm"])
def test_defaulters_are_ranked(real_data, kind):
    model = truefit.fit(real_data / "stories/default.csv", "default", model=kind, folds=3)
    assert model.evaluation.scores["roc_auc"].value > 0.94


def test_class_and_age_mattered_on_the_titanic(real_data):
    model = truefit.fit(real_data / "stories/titanic.csv", "survived", model="linear")
    assert {"pclass", "age"} <= {c.name for c in model.coefficients if c.high and c.high < 0}
