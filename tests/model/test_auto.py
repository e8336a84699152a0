"""What `auto` chooses, and the table model behind it."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import truefit
from tests.samples import blobs, homes, rings


def surface(function, rows=400, seed=0):
    rng = np.random.default_rng(seed)
    a, b = rng.uniform(-2, 2, (2, rows))
    return pd.DataFrame({"a": a, "b": b, "y": function(a, b) + rng.normal(0, 0.2, rows)})


@pytest.mark.parametrize(
    ("function", "kind"),
    [
        (np.subtract, "linear"),
        (lambda a, b: np.sin(2 * a) + b**2, "additive"),
        (np.multiply, "interactions"),
    ],
)
def test_auto_takes_the_simplest_model_that_suffices(function, kind):
    model, new = truefit.fit(surface(function), "y", folds=3), surface(function, seed=1)
    assert model.kind == kind
    assert (model.predict(new) - new["y"]).std() < 0.35


def test_autos_line_is_plain_least_squares_or_logistic_regression():
    frame = homes()
    peer = smf.ols("price ~ area + age + town", frame).fit()
    np.testing.assert_allclose(truefit.fit(frame, "price").predict(frame), peer.predict(frame))
    model = truefit.fit(blobs(), "kind", folds=3)
    assert (model.kind, model.candidates[0].metric) == ("linear", "log_loss")


def test_a_line_is_followed_along_a_heavy_tail():
    rng = np.random.default_rng(0)
    x = rng.lognormal(0, 1.5, 1000)
    model = truefit.fit(pd.DataFrame({"x": x, "y": 2 * x + rng.normal(0, 0.3, 1000)}), "y", folds=3)
    assert model.kind == "linear"
    assert model.evaluation.scores["r2"].value > 0.999


def test_noise_earns_no_score_whatever_the_folds_choose():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(100, 6))).assign(y=rng.normal(size=100))
    assert truefit.fit(pd.concat([frame] * 3), "y", folds=3).evaluation.scores["r2"].value < 0.05


def test_counts_get_the_log_link_and_predictions_that_add_up():
    frame = surface(np.subtract, 1000)
    frame["y"] = np.random.default_rng(0).poisson(np.exp(1 + frame["a"] - frame["b"] / 2))
    model = truefit.fit(frame, "y", folds=3)
    assert (model.kind, model.settings) == ("linear", {"power": 1})
    assert [each.value for each in model.coefficients] == pytest.approx([1, 1, -0.5], abs=0.05)
    assert model.predict(frame).mean() == pytest.approx(frame["y"].mean(), rel=1e-4)


def test_a_quantity_that_is_never_negative_is_not_predicted_so():
    row = {"area": -60, "age": 79, "town": "Cedar"}
    assert truefit.fit(homes(), "price", folds=3).predict(row) == 0
    assert truefit.fit(homes(), "price", folds=3, model="linear").predict(row) < 0


def test_one_wild_cell_ruins_neither_the_model_nor_its_score():
    frame = homes(400)
    frame.loc[7, "area"] = 1e6
    model, new = truefit.fit(frame, "price", folds=3), homes(seed=1)
    assert model.evaluation.scores["r2"].value > 0.85
    assert (model.predict(new) - new["price"]).std() < 10


@pytest.mark.parametrize("kind", ["auto", "additive"])
def test_a_trend_in_time_extrapolates(kind):
    rng = np.random.default_rng(0)
    days = rng.permutation(200)
    when = pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")
    frame = pd.DataFrame({"when": when, "y": days - 50 + rng.normal(size=200)})
    model = truefit.fit(frame, "y", model=kind, folds=3)
    assert model.predict({"when": "2025-08-23"}) == pytest.approx(550, rel=0.05)


def reviews(rows=300, seed=0):
    rng = np.random.default_rng(seed)
    liked = rng.random(rows) < 0.5
    filler = rng.choice([f"word{n}" for n in range(40)], (rows, 5))
    texts = [
        f"{'Splendid' if good else 'dreadful'}, {' '.join(others)} secret{seed}x{at}"
        for at, (good, others) in enumerate(zip(liked, filler, strict=True))
    ]
    return pd.DataFrame({"review": texts, "stars": rng.normal(size=rows), "liked": liked})


@pytest.mark.parametrize("kind", ["auto", "lasso", "additive", "linear-svm"])
def test_free_text_is_used_and_only_its_common_words_are_kept(kind, tmp_path):
    frame, new = reviews(), reviews(50, seed=1)
    frame.loc[3, "review"] = None
    truefit.fit(frame, "liked", model=kind, folds=2).save(tmp_path / "m")
    model = truefit.load(tmp_path / "m")
    assert (model.predict(new) == new["liked"]).all()
    assert model.predict({"review": "SPLENDID!", "stars": 0}).tolist() == [True]
    assert b"splendid" in (tmp_path / "m").read_bytes()
    assert b"secret" not in (tmp_path / "m").read_bytes()


def test_the_unpenalised_line_takes_words_only_for_want_of_all_else():
    model = truefit.fit(reviews(), "liked", model="linear", folds=2)
    assert list(model.preparation.kinds) == ["stars"]
    alone = truefit.fit(reviews(), "liked", model="linear", folds=2, drop="stars")
    assert alone.kind == "ridge"
    assert alone.evaluation.scores["accuracy"].value == 1


@pytest.mark.parametrize("kind", ["linear", "ridge", "linear-svm"])
def test_many_levels_stay_sparse_and_give_the_dense_answer(kind):
    rng = np.random.default_rng(0)
    shop = rng.integers(120, size=900)
    frame = pd.DataFrame({"shop": [f"s{n}" for n in shop], "x": rng.normal(1e4, 3, 900)})
    frame["y"] = shop % 7 + frame["x"] + rng.normal(0, 0.3, 900)
    model = truefit.fit(frame, "y", model=kind, folds=2)
    assert model.preparation.is_sparse
    expected = smf.ols("y ~ shop + x", frame).fit().predict(frame)
    assert np.median(abs(model.predict(frame) - expected)) < (1e-8 if kind == "linear" else 0.3)


@pytest.mark.parametrize("kind", ["additive", "interactions"])
def test_the_file_holds_no_training_row(kind):
    frame = rings(600)
    frame["across"] += np.random.default_rng(0).normal(0, 1e-3, 600)
    arrays = truefit.fit(frame, "ring", model=kind, folds=2).arrays
    stored = np.concatenate([array.ravel() for array in arrays.values()])
    assert frame["across"].isin(stored).sum() < 40  # the knots, which are quantiles
    assert not any(600 in array.shape for array in arrays.values())


@pytest.mark.parametrize("kind", ["linear", "additive"])
def test_one_row_from_a_dictionary_is_predicted_as_in_a_table(kind):
    frame = homes().assign(sold=pd.date_range("2024-01-01", periods=200, freq="7h"))
    frame = frame.assign(zipcode=np.arange(200) % 3 + 9000, lift=np.arange(200) % 4 == 0)
    frame.loc[:9, ["area", "town"]] = None
    model = truefit.fit(frame, "price", model=kind, folds=2)
    row = frame.iloc[20].to_dict()
    plain = [
        {},
        {"area": None},
        {"area": np.nan, "town": None},
        {"sold": "2024-02-03"},
        {"age": 1e9},
    ]
    for change in [*plain, {"town": "birch"}, {"town": "Elm"}, {"age": "12"}, {"lift": "yes"}]:
        assert model.predict(row | change) == pytest.approx(
            model.predict([row | change]), rel=1e-12
        )
        assert (model.reader.plain_row(row | change, model.preparation) is None) != (
            change in plain
        )
    with pytest.raises(ValueError, match="age"):
        model.predict(row | {"age": "old"})


@pytest.mark.parametrize(
    ("file", "target", "least"), [("chemical_yield", "yield", 0.5), ("insurance", "charges", 0.855)]
)
def test_real_tables(real_data, file, target, least):
    model = truefit.fit(real_data / f"stories/{file}.csv", target)
    assert model.evaluation.scores["r2"].value > least


def test_a_target_that_the_model_leaves_out_is_named():
    rng = np.random.default_rng(0)
    x = rng.uniform(-3, 3, 300)
    frame = pd.DataFrame({"x": x, "y": np.sin(x) + rng.normal(0, 0.1, 300)})
    fit = partial(truefit.fit, frame, "y", model="additive", folds=2)
    assert not any("fitted without" in note for note in fit().notes)
    frame.loc[7, "y"] = 9999
    assert any("without 1 row" in note and "9,999" in note for note in fit().notes)
