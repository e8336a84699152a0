import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from sklearn.linear_model import Ridge
from sklearn.svm import SVC

import truefit
from tests.samples import blobs, homes, rings
from truefit.model import ModelError
from truefit.model.families import rbf_svm


def codes(model):
    return [finding.code for finding in model.evaluation.findings]


def said(model):
    return " ".join(model.notes)


def test_coefficients_and_intervals_are_those_of_statsmodels():
    frame, new = homes(), homes(20, seed=1)
    before = frame.copy()
    model = truefit.fit(frame, "price", model="linear")
    peer = smf.ols("price ~ area + age + town", frame).fit()
    names = ["Intercept", "area", "age", "town[T.Birch]", "town[T.Cedar]"]
    assert [c.name for c in model.coefficients][1:] == [
        "area",
        "age",
        "town = Birch",
        "town = Cedar",
    ]
    assert model.coefficients[-1].against == "Ash"
    np.testing.assert_allclose([c.value for c in model.coefficients], peer.params[names])
    ends = [(c.low, c.high) for c in model.coefficients]
    np.testing.assert_allclose(ends, peer.conf_int().loc[names])
    theirs = peer.get_prediction(new).summary_frame()[["mean", "obs_ci_lower", "obs_ci_upper"]]
    np.testing.assert_allclose(model.predict_table(new).iloc[:, :3], theirs)
    assert codes(model) == []
    pd.testing.assert_frame_equal(frame, before)


def test_each_fold_imputes_from_its_own_training_rows():
    frame = homes(60).drop(columns="town")
    frame.loc[7, "area"] = np.nan
    found = truefit.fit(frame, "price", model="linear").evaluation
    train = frame[found.folds != found.folds[7]]
    alone = frame.loc[[7]].fillna(train["area"].median())
    assert found.predictions[7] == pytest.approx(
        smf.ols("price ~ area + age", train).fit().predict(alone)[7]
    )


def test_a_large_table_fitted_in_place_gives_the_plain_answer():
    frame = homes(70_000)
    found = truefit.fit(frame, "price", model="linear").evaluation
    held = found.folds == 2
    peer = smf.ols("price ~ area + age + town", frame[~held]).fit()
    np.testing.assert_allclose(found.predictions[held], peer.predict(frame[held]))


def test_ridge_coefficients_are_in_the_columns_own_units():
    frame = homes(noise=40).drop(columns="town")
    model, X = truefit.fit(frame, "price", model="ridge"), frame[["area", "age"]]
    peer = Ridge(model.settings["alpha"]).fit(X / X.std(ddof=0), frame["price"])
    np.testing.assert_allclose(
        [c.value for c in model.coefficients[1:]], peer.coef_ / X.std(ddof=0)
    )
    exact = smf.ols("price ~ area + age", frame).fit().conf_int().diff(axis=1)[1]
    np.testing.assert_allclose([c.high - c.low for c in model.coefficients], exact, rtol=0.5)


@pytest.mark.parametrize(("positive", "sign"), [(None, 1), ("NO", -1)])
def test_linear_svm_coefficients_point_to_the_positive_class(positive, sign):
    frame = blobs()
    model, X = truefit.fit(frame, "kind", model="linear-svm", positive=positive), frame[["a", "b"]]
    scaled = (X - X.mean()) / X.std(ddof=0)
    peer = SVC(kernel="linear", tol=1e-8).fit(scaled, frame["kind"])
    intercept, a, b = model.coefficients
    scores = intercept.value + X @ [a.value, b.value]
    np.testing.assert_allclose(scores, sign * peer.decision_function(scaled), atol=1e-3)
    assert a.low * a.high > 0 > b.low * b.high


def test_svr_intervals_cover_new_rows_and_widen_with_the_noise():
    def waves(rows, seed):
        rng = np.random.default_rng(seed)
        x = rng.uniform(0, 6, rows)
        level = 2 + np.sin(x)
        return pd.DataFrame({"x": x, "y": 1e5 * level * (1 + 0.05 * rng.normal(size=rows))})

    model, new = truefit.fit(waves(900, 0), "y", model="svm", folds=3), waves(3000, 1)
    made = model.predict_table(new)
    assert 0.92 < new["y"].between(made["prediction_low"], made["prediction_high"]).mean() < 0.98
    widths = made["prediction_high"] - made["prediction_low"]
    assert widths[made["prediction"].idxmax()] > 1.5 * widths[made["prediction"].idxmin()]


def test_tuning_on_noise_earns_no_score():
    rng = np.random.default_rng(3)
    frame = pd.DataFrame(rng.normal(size=(120, 8))).assign(y=rng.choice(["a", "b"], 120))
    model = truefit.fit(pd.concat([frame] * 3), "y", model="svm")
    assert model.evaluation.scores["accuracy"].value < 0.62
    assert {"duplicates", "no-better-than-baseline"} <= set(codes(model))


def test_the_svm_says_what_its_budget_skips_and_that_it_holds_rows(monkeypatch):
    monkeypatch.setattr(rbf_svm, "TUNING_ROWS", 100)
    model, new = truefit.fit(rings(300), "ring", model="svm"), rings(seed=1)
    assert (model.predict(new) == new["ring"]).mean() > 0.97
    assert "samples of 100 rows" in said(model)
    assert f"holds {len(model.arrays['support_vectors'])} training rows" in said(model)


def test_more_columns_than_rows_get_ridge():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(30, 60)) + 3 * (y := rng.normal(size=(30, 1))))
    model = truefit.fit(frame.assign(y=y), "y")
    assert model.kind == "ridge"
    assert model.evaluation.scores["r2"].value > 0.9


@pytest.mark.parametrize(
    ("metric", "names"),
    [("f1", "abc"), ("recall", "ab"), ("roc_auc", "ab"), ("roc_auc", "abc"), ("brier_score", "ab")],
)
def test_any_metric_can_lead_a_choice(metric, names):
    model = truefit.fit(rings(120, names=tuple(names)), "ring", metric=metric, folds=2)
    assert model.evaluation.headline == metric
    assert model.kind in ("additive", "interactions")


def test_groups_are_never_split():
    rng = np.random.default_rng(0)
    person = np.repeat(np.arange(40), 6)
    X = rng.normal(size=(40, 4))[person] + 0.01 * rng.normal(size=(240, 4))
    frame = pd.DataFrame(X).assign(person=[f"p{n}" for n in person], y=rng.normal(size=40)[person])
    assert truefit.fit(frame, "y", drop="person", model="svm").evaluation.scores["r2"].value > 0.9
    model = truefit.fit(frame, "y", group="person")
    assert pd.Series(model.evaluation.folds).groupby(person).nunique().max() == 1
    assert model.evaluation.scores["r2"].value < 0.2
    assert "person" not in model.preparation.kinds
    plain = smf.ols("y ~ a + b + c + d", frame.set_axis([*"abcdpy"], axis=1)).fit()
    slope = truefit.fit(frame, "y", group="person", model="linear").coefficients[1]
    assert slope.high - slope.low > 1.5 * np.ptp(plain.conf_int().loc["a"])


def test_time_predicts_each_fold_from_earlier_rows():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=90), "x": rng.normal(size=90)})
    frame["y"] = rng.normal(size=90).cumsum() + 0.1 * frame["x"]
    shuffled = frame.sample(frac=1, random_state=0)
    assert "time-order" in codes(truefit.fit(shuffled, "y", model="linear"))
    model = truefit.fit(shuffled, "y", model="linear", time="day")
    frame["t"] = np.arange(90)
    peer = smf.ols("y ~ t + x", frame[:75]).fit()
    np.testing.assert_allclose(model.evaluation.predictions[-15:], peer.predict(frame[75:]))
    assert (model.rows, model.evaluation.n_rows) == (90, 75)
    assert "time-order" not in codes(model)
    assert "time-order" not in codes(
        truefit.fit(frame.assign(y=frame["x"] ** 3), "y", model="linear")
    )


@pytest.mark.parametrize("classes", [False, True])
def test_a_drift_is_noticed_although_the_hours_of_each_date_differ_more(classes):
    rng = np.random.default_rng(0)
    day = np.repeat(np.arange(120), 24)
    hour = np.tile(np.arange(24), 120)
    frame = pd.DataFrame({"day": pd.to_datetime(day, unit="D"), "hour": hour})
    daily = 1.5 * np.sin(2 * np.pi * hour / 24) + rng.normal(size=len(day)) / 2
    for drift, noticed in [(1.3, True), (0.3, False)]:
        y = daily + drift * np.sin(day / 10)
        model = truefit.fit(frame.assign(y=y > 0 if classes else y), "y", model="linear", folds=2)
        assert ("time-order" in codes(model)) == noticed


def test_the_model_that_a_test_table_scored_is_the_one_that_is_kept():
    test = rings(50, seed=1)
    model = truefit.fit(rings(), "ring", test=test)
    chances = model.predict_table(test)["probability_outer"]
    np.testing.assert_array_equal(chances, model.evaluation.probabilities[:, 1])


def test_a_test_table_is_scored_and_never_fitted():
    train, test = homes(), homes(50, seed=1)
    model = truefit.fit(train, "price", model="linear", test=test[test.columns[::-1]], metric="MAE")
    expected = smf.ols("price ~ area + age + town", train).fit().predict(test)
    np.testing.assert_allclose(model.predict(test), expected)
    assert model.evaluation.scores["mae"].value == pytest.approx(
        (expected - test["price"]).abs().mean()
    )
    assert (model.rows, model.evaluation.n_rows, model.evaluation.headline) == (200, 50, "mae")


def test_a_class_that_only_the_test_table_has_counts_as_missed():
    model = truefit.fit(blobs(), "kind", model="linear", test=blobs(60, 1, ("no", "yes", "maybe")))
    assert model.labels == ["no", "yes"]
    assert model.evaluation.report["maybe"]["recall"] == 0


def test_a_class_of_one_row_is_a_finding():
    frame = blobs(80)
    frame.loc[5, "kind"] = "odd"
    assert "rare-class" in codes(truefit.fit(frame, "kind"))


def test_a_code_for_missing_is_pointed_out_and_remembered():
    frame = homes()
    frame.loc[:9, "area"] = -999
    assert "missing-code" in codes(truefit.fit(frame, "price", model="linear"))
    model = truefit.fit(frame, "price", model="linear", missing=[-999])
    assert codes(model) == []
    np.testing.assert_array_equal(model.predict(frame), model.predict(frame.replace(-999, np.nan)))


@pytest.mark.parametrize(
    ("file", "target", "left_out", "least"),
    [
        ("as-saved/auto-mpg.data", "first", ["column_9"], 0.78),
        ("as-saved/penguins.csv", "species", [], 0.97),
        ("as-saved/breast_cancer_data.csv", "diagnosis", ["id"], 0.95),
        ("as-saved/water_colour_moment_gbk.csv", "类别", ["序号"], 0.8),
        ("as-saved/Concrete_Data.xls", "last", [], 0.58),
        ("banknote/data_banknote_authentication.txt", "last", [], 0.98),
        ("regression/bike_hour.csv.gz", "cnt", ["instant"], 0.999),
        ("regression/kc_house_data.csv.gz", "price", ["id"], 0.79),
    ],
)
def test_real_tables(real_data, file, target, left_out, least):
    model = truefit.fit(real_data / file, target, model="linear")
    frame = truefit.read_table(real_data / file)
    assert [c for c in frame if c not in {model.target, *model.preparation.kinds}] == left_out
    assert model.evaluation.scores[model.evaluation.headline].value > least
    assert ("leak" in codes(model)) == ("bike" in file)
    np.testing.assert_array_equal(model.predict(real_data / file), model.predict(frame))


def test_an_overfitted_model_is_not_advised_to_become_itself():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(80, 60))).assign(y=["a", "b"] * 40)
    found = {f.code: f.message for f in truefit.fit(frame, "y", model="linear").evaluation.findings}
    assert found["overfit"].endswith("try fewer columns or more rows.")


def test_a_test_tables_classes_are_matched_with_those_of_training():
    def fit(*names):
        return truefit.fit(blobs(), "kind", model="linear", test=blobs(seed=1, names=names))

    assert fit("No.", "yes.").evaluation.scores == fit("no", "yes").evaluation.scores
    assert '"maybe", which training lacks' in said(fit("no", "yes", "maybe"))
    with pytest.raises(ModelError, match="spell the classes alike"):
        fit(0, 1)


def test_varied_text_that_only_one_class_has_is_a_leak():
    frame = blobs()
    frame["reason"] = pd.Series([f"reason {n % 97 // 2}" for n in range(200)])
    assert "leak" not in codes(truefit.fit(frame, "kind", model="linear"))
    frame["reason"] = frame["reason"].where(frame["kind"] == "yes")
    assert "leak" in codes(truefit.fit(frame, "kind", model="linear"))


def test_a_code_for_missing_that_the_target_shares_is_no_leak():
    frame = homes()
    frame.loc[:19, ["area", "price"]] = -99999
    assert codes(truefit.fit(frame, "price", model="linear")) == ["missing-code"]


@pytest.mark.parametrize("kind", ["linear", "linear-svm"])
def test_a_line_through_many_rows_gives_the_true_probabilities(kind):
    frame, new = blobs(6000), blobs(500, seed=1)
    made = truefit.fit(frame, "kind", model=kind).predict_table(new)["probability_yes"]
    np.testing.assert_allclose(made, 1 / (1 + np.exp(-2.5 * (new["a"] - 1.25))), atol=0.04)
