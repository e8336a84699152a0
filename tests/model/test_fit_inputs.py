"""The targets and columns that `fit` takes, and those that it refuses."""

import json

import numpy as np
import pandas as pd
import pytest

import truefit
from tests.samples import blobs, homes
from truefit.model import ModelError


@pytest.mark.parametrize(
    ("values", "options", "labels"),
    [
        ([0, 1], {}, [0, 1]),
        ([1.0, 2.0, 3.0, np.nan], {}, [1, 2, 3]),
        ([0.5, 1.5], {}, [0.5, 1.5]),
        ([1, 2, 3], {"metric": "MAE"}, []),
        ([1, 2, 3], {"threshold": 2}, []),
        ([True, False], {}, [False, True]),
        (["None", "NA", "Mild"], {}, ["Mild", "NA", "None"]),
        (list(range(12)), {}, []),
        ([0.5, 1, 1.5], {}, []),
        ([0, 1], {"task": "regression"}, []),
        (list(range(12)), {"task": "classification"}, list(range(12))),
    ],
)
def test_the_task_and_classes_follow_the_target(values, options, labels):
    frame = blobs(96).assign(kind=values * (96 // len(values)))
    model = truefit.fit(frame, "kind", model="linear", folds=2, **options)
    assert repr(model.labels) == repr(labels)
    assert model.task == ("classification" if labels else "regression")
    assert model.task.capitalize() in model.notes[0]
    assert not labels or {*map(repr, model.predict(frame).tolist())} <= {*map(repr, labels)}


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda f: f.assign(price=3), {}, "in every row"),
        (lambda f: f[:4], {}, "at least 5"),
        (lambda f: f.assign(price=np.nan), {}, "0 rows with a value"),
        (lambda f: f[["price"]], {}, "no column to predict from"),
        (lambda f: f.assign(price=pd.date_range("2020", periods=200)), {}, "holds dates"),
        (lambda f: f.assign(price=f["town"]), {"task": "regression"}, "needs numbers"),
        (lambda f: f.assign(price=f["town"]), {"family": "poisson"}, "is for a quantity"),
        (lambda f: f.assign(price=f["price"] - 200), {"family": "poisson"}, "never negative"),
        (lambda f: f.assign(price=f["age"] // 9), {"family": "gamma"}, "above zero.*'tweedie'"),
        (lambda f: f, {"family": "gamma", "model": "svm"}, "not for the RBF SVM"),
        (lambda f: f, {"weight": "town"}, "needs numbers"),
        (lambda f: f.assign(age=f["age"] - 9), {"weight": "age"}, "row .* no weight is negative"),
        (lambda f: f, {"task": "classification"}, "limit is 100 classes"),
        (lambda f: f, {"drop": "price"}, "is the target"),
        (lambda f: f, {"time": "town"}, "needs dates or numbers"),
        (lambda f: f.assign(g=1), {"group": "g"}, "several groups"),
        (lambda f: f, {"metric": "rsme"}, 'did you mean "rmse"'),
        (lambda f: f, {"metric": "f1"}, "not a metric for regression"),
        (lambda f: f, {"metric": "thresholded_ape"}, "needs threshold="),
        (lambda f: f.assign(price=range(200)), {"metric": "mape"}, "sometimes 0"),
        (lambda f: f, {"positive": "1"}, "this is a regression"),
        (lambda f: f, {"model": "forest"}, "model=... is one of"),
    ],
)
def test_what_cannot_be_fitted_is_refused_with_the_cause(change, options, message):
    with pytest.raises(ModelError, match=message):
        truefit.fit(change(homes()), "price", **options)


def test_the_advice_on_a_class_that_may_mean_missing_spares_other_columns():
    frame = blobs(90, names=("a", "b", "NA")).assign(region=["NA", "EU"] * 45)
    assert "missing='kind=NA'" in " ".join(truefit.fit(frame, "kind", model="linear").notes)
    model = truefit.fit(frame, "kind", model="linear", missing="kind=NA")
    assert model.labels == ["a", "b"]
    assert set(model.preparation.columns[-1].levels) == {"NA", "EU"}


def test_too_many_features_are_refused(monkeypatch):
    monkeypatch.setattr("truefit.model.pipeline.backend.MOST_FEATURES", 3)
    with pytest.raises(ModelError, match="4 features, and the limit is 3"):
        truefit.fit(homes(), "price")


@pytest.mark.parametrize("classes", [(2, 10), (False, True), (0.1 + 0.2, 2.5), ("a", "b")])
@pytest.mark.parametrize("dtype", [None, "category"])
def test_predictions_equal_the_classes_as_the_frame_holds_them(classes, dtype, tmp_path):
    frame = blobs(names=classes)
    frame["kind"] = pd.Series(list(classes) * 100, dtype=dtype)
    truefit.fit(frame, "kind", model="linear").save(tmp_path / "m")
    assert np.mean(truefit.load(tmp_path / "m").predict(frame) == frame["kind"].tolist()) > 0.8


def test_a_frame_with_numbered_columns_is_fitted_to_the_column_of_that_name():
    frame = pd.DataFrame(homes()[["area", "price", "age"]].to_numpy())
    model = truefit.fit(frame, 1, model="linear")
    assert np.corrcoef(model.predict(frame), frame[1])[0, 1] > 0.9


def test_bins_and_periods_are_categories():
    frame = homes()
    frame["area"] = pd.cut(frame["area"], [0, 60, 100, 200])
    frame["quarter"] = pd.period_range("2020Q1", periods=4, freq="Q").repeat(50).astype("category")
    model = truefit.fit(frame, "price", model="linear")
    assert {"area = (0, 60]", "quarter = 2020Q3"} <= {c.name for c in model.coefficients}


def test_times_of_day_are_numbers_with_a_daily_cycle(tmp_path):
    minutes = np.random.default_rng(0).integers(24 * 60, size=200)
    frame = pd.DataFrame({"at": [f"{m // 60}:{m % 60:02}" for m in minutes]})
    frame["y"] = minutes / 60 + 5 * np.sin(2 * np.pi * minutes / 1440)
    truefit.fit(frame, "y", model="linear").save(tmp_path / "m")
    new = pd.DataFrame({"at": ["06:00", "6:00:00 PM", "12:00 pm", "noon"]})
    made = truefit.load(tmp_path / "m").predict_table(new)
    np.testing.assert_allclose(made["prediction"][:3], [11, 13, 12])
    assert made["flag"].tolist() == ["", "", "", "missing: at; not a time: at"]


@pytest.mark.parametrize("kind", ["linear", "ridge", "linear-svm", "svm"])
@pytest.mark.parametrize("unit", [1e200, 1e-200])
def test_a_column_in_an_extreme_unit_gives_the_same_model(tmp_path, kind, unit):
    frame = homes(100)
    scaled = frame.assign(area=frame["area"] * unit)
    usual, model = (truefit.fit(each, "price", model=kind) for each in (frame, scaled))
    json.dumps(model.to_dict(), allow_nan=False)
    model.save(tmp_path / "m")
    truefit.write_report(model, tmp_path / "r.html")
    made = truefit.load(tmp_path / "m").predict_table(scaled).iloc[:, :3]
    np.testing.assert_allclose(made, usual.predict_table(frame).iloc[:, :3], rtol=1e-2)
    for ours, theirs in zip(model.coefficients, usual.coefficients, strict=True):
        factor = unit if ours.column == "area" else 1
        figures = [ours.value * factor, ours.low * factor, ours.spread / factor]
        np.testing.assert_allclose(figures, [theirs.value, theirs.low, theirs.spread], rtol=1e-2)


def test_a_frame_of_plain_numbers_is_predicted_as_any_other_rows():
    frame = homes().drop(columns="town")
    model = truefit.fit(frame, "price", model="linear")
    gap = frame["age"].astype("Int64").mask(frame.index == 3)
    for rows in (frame, frame.iloc[:, ::-1], frame.assign(age=gap), frame.astype(str)):
        np.testing.assert_allclose(model.predict(rows), model.predict_table(rows)["prediction"])
    with pytest.raises(ValueError, match='row 1, column "area"'):
        model.predict(frame.assign(area=np.inf))


@pytest.mark.parametrize(
    ("name", "unit"), [("price", 1e200), ("price", 1e-200), ("area", 1e306), ("area", 1e-310)]
)
def test_a_column_whose_sums_would_overflow_or_vanish_is_named(name, unit):
    frame = homes()
    with pytest.raises(ModelError, match=f'"{name}" reaches .* change its unit'):
        truefit.fit(frame.assign(**{name: frame[name] * unit}), "price")


@pytest.mark.parametrize("wild", [1e300, -1e200])
@pytest.mark.parametrize("held_out", [False, True])
def test_one_wild_value_among_many_rows_is_named(wild, held_out):
    clean, frame = homes(50_000), homes(50_000)
    frame.loc[100, "area"] = wild
    table, test = (clean, frame) if held_out else (frame, None)
    with pytest.raises(ModelError, match=r'"area" holds -?1e\+\d00 in row 101 .* missing=.area='):
        truefit.fit(table, "price", model="linear", test=test)
    model = truefit.fit(table, "price", model="linear", test=test, missing=f"area={wild}")
    assert model.evaluation.scores["r2"].low > 0.5
