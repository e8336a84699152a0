"""The array-level interface: held-out rows, stored arrays, and the refit through a design."""

import json
import pickle

import numpy as np
import pytest
from scipy import sparse

from truefit.additive.choice import Stage
from truefit.additive.curves import Features
from truefit.additive.fitting import fit_additive
from truefit.additive.model import AdditiveModel
from truefit.additive.refit import Refit
from truefit.data.memory import design_of

CATEGORICAL = np.array([False, False, True])


def table(rows, seed=0):
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.uniform(-2, 2, (rows, 2)), rng.integers(4, size=rows)])
    words = sparse.csr_array(rng.random((rows, 3)) < 0.2, dtype=float)
    signal = np.sin(2 * X[:, 0]) + X[:, 2] / 3 + words @ np.array([1, 0, -1])
    return Features(X, words), signal, rng


@pytest.fixture(scope="module")
def fitted():
    features, signal, _ = table(300)
    y = np.digitize(signal * features.dense[:, 1], [-0.5, 0.5])
    fit = fit_additive(features, y, categorical=CATEGORICAL, classes=3, stages=[Stage.INTERACTIONS])
    return features, fit.model


def test_the_model_survives_json(fitted):
    features, model = fitted
    stored = json.dumps({name: array.tolist() for name, array in model.to_arrays().items()})
    loaded = AdditiveModel.from_arrays(json.loads(stored))
    np.testing.assert_array_equal(loaded.predict(features), model.predict(features))


def test_an_absent_or_shortened_array_is_refused(fitted):
    _, model = fitted
    arrays = model.to_arrays()
    for name, array in arrays.items():
        with pytest.raises(ValueError, match="additive model"):
            AdditiveModel.from_arrays({other: arrays[other] for other in arrays if other != name})
        if array.ndim and name != "sparse_coef":
            with pytest.raises(ValueError, match="additive model"):
                AdditiveModel.from_arrays(arrays | {name: array[:-1]})


def test_held_out_predictions_are_of_the_callers_rows():
    features, y, rng = table(200)
    weights = rng.integers(3, size=200).astype(float)
    fit = fit_additive(features, y, weights, categorical=CATEGORICAL, choose=lambda _: Stage.LINEAR)
    rows = np.concatenate(fit.held_out.folds)
    assert sorted(rows) == np.flatnonzero(weights).tolist()
    assert fit.stage is Stage.LINEAR
    assert fit.held_out.suggested is not Stage.LINEAR
    for stage, predictions in fit.held_out.predictions.items():
        expected = np.average((predictions - y[rows]) ** 2, weights=weights[rows])
        assert fit.scores[stage].loss == pytest.approx(expected)


def test_repeated_measurements_do_not_flatter_the_curves():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80, 4))
    groups = np.repeat(np.arange(80), 5)
    y = (2 * X[:, 0] + rng.normal(size=80))[groups] + rng.normal(size=400) / 1000
    fit = fit_additive(Features(X[groups]), y, categorical=np.zeros(4, bool), groups=groups)
    assert fit.stage is Stage.LINEAR
    assert fit.scores[Stage.CURVES].loss > np.var(y - 2 * X[groups, 0])  # the truth's own


def test_groups_stay_together_and_time_holds_out_the_last_rows():
    features, y, rng = table(200)
    options = {"categorical": CATEGORICAL, "stages": [Stage.LINEAR, Stage.CURVES]}
    groups = rng.integers(20, size=200)
    folds = fit_additive(features, y, groups=groups, **options).held_out.folds
    assert sum(len(set(groups[fold])) for fold in folds) == len(set(groups))
    (last,) = fit_additive(features, y, ordered=True, **options).held_out.folds
    assert last.tolist() == list(range(160, 200))


@pytest.mark.parametrize("kind", ["identity", "log", "logit", "softmax"])
def test_a_refit_of_the_same_rows_gives_the_same_model(kind):
    features, signal, rng = table(500)
    noisy = signal + rng.logistic(size=500) / 2
    y, options = {
        "identity": (1000 + 50 * noisy, {"power": 0}),
        "log": (50 * np.exp(noisy / 2), {"power": 1.5}),
        "logit": (1 * (noisy > 0), {"classes": 2}),
        "softmax": (np.digitize(noisy, [0, 1]), {"classes": 3}),
    }[kind]
    weights = rng.uniform(5, 10, 500)
    fit = fit_additive(
        features, y, weights, categorical=CATEGORICAL, stages=[Stage.CURVES], **options
    )
    refit = pickle.loads(pickle.dumps(Refit.of(fit)))
    model = refit.solve(design_of(refit.encode(features), y, weights))
    expected = fit.model.predict(features)
    assert model.link == kind
    np.testing.assert_allclose(model.predict(features), expected, atol=0.05 * expected.std())


def test_a_refit_learns_from_the_rows_outside_the_sample():
    features, signal, rng = table(5000)
    y = signal + rng.normal(size=5000)
    fit = fit_additive(
        features.take(slice(300)), y[:300], categorical=CATEGORICAL, stages=[Stage.CURVES]
    )
    refit = Refit.of(fit)
    model = refit.solve(design_of(refit.encode(features), y))
    before, after = (np.mean((each.predict(features) - signal) ** 2) for each in (fit.model, model))
    assert after < before / 4
