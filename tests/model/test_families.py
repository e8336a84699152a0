"""A new family is one class and one line in a table. Everything else must follow from those."""

import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

import truefit
from truefit.model.interface.family import Family, Fit, family_named
from truefit.model.interface.predictor import Predictor
from truefit.model.kinds import FAMILIES
from truefit.report import render_page


class Parabolas(Predictor):
    def shapes(self, preparation, classes):
        return {"weights": (2 * preparation.width + 1,)}

    def predict(self, X):
        return powers(X) @ self.arrays["weights"]


class Quadratic(Family):
    name = "quadratic"
    title = "sum of parabolas"
    linear = False

    def fit(self, training, settings):
        estimator = LinearRegression(fit_intercept=False).fit(powers(training.X), training.y)
        return Fit({}, Parabolas({"weights": estimator.coef_}))

    @staticmethod
    def predictor(arrays):
        return Parabolas(arrays)


def powers(X):
    values = np.asarray(X)
    return np.column_stack([np.ones(len(values)), values, values**2])


def curve(function):
    rng = np.random.default_rng(0)
    x = rng.uniform(-3, 3, 150)
    return pd.DataFrame({"x": x, "y": function(x) + rng.normal(0, 0.1, 150)})


@pytest.fixture
def quadratic(monkeypatch):
    monkeypatch.setitem(sys.modules, "truefit.model.families.quadratic", sys.modules[__name__])
    monkeypatch.setitem(FAMILIES, "quadratic", "quadratic.Quadratic")


@pytest.mark.parametrize("name", FAMILIES)
def test_each_family_is_listed_under_its_own_name(name):
    assert family_named(name).name == name


def test_a_new_family_is_fitted_saved_and_reported(quadratic, tmp_path):
    truefit.fit(curve(np.square), "y", model="quadratic").save(tmp_path / "m")
    model = truefit.load(tmp_path / "m")
    made = model.predict_table({"x": 2}).iloc[0]
    assert made["prediction"] == pytest.approx(4, abs=0.05)
    assert made["prediction_high"] - made["prediction"] == pytest.approx(0.2, abs=0.05)
    assert list(model.evaluation.importance) == ["x"]
    assert b"sum of parabolas" in render_page(model)
