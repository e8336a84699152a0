import os
import subprocess
import sys

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError

from truefit.linear_model import LinearRegression, Ridge, RidgeCV
from truefit.svm import SVC, SVR, TunedSVC, TunedSVR

X = np.random.default_rng(0).normal(size=(60, 3))
Y = X @ [1, 2, 3] + np.sin(np.arange(60))
LABELS = np.array(["low", "middle", "up"])[np.digitize(Y, [-1, 1])]
TUNED = {"Cs": [1], "gammas": [1], "cv": 2}


@pytest.mark.parametrize(
    ("model", "y", "method"),
    [
        (LinearRegression(), Y, "predict"),
        (LinearRegression(), Y, "predict_interval"),
        (Ridge(), X[:, :2], "predict"),
        (RidgeCV(), Y, "predict"),
        (SVR(), Y, "predict"),
        (SVC(), LABELS, "predict"),
        (SVC(), LABELS, "decision_function"),
        (SVC(kernel="linear"), Y > 0, "decision_function"),
        (SVC(probability=True), LABELS, "predict_proba"),
        (SVC(probability=True), LABELS, "predict_log_proba"),
        (TunedSVR(**TUNED), Y, "predict"),
        (TunedSVC(**TUNED), LABELS, "predict"),
        (TunedSVC(**TUNED), LABELS, "decision_function"),
        (TunedSVC(**TUNED, probability=True), LABELS, "predict_proba"),
    ],
)
def test_predictions_are_lazy_and_those_of_memory(model, y, method):
    predict = getattr(model.fit(X, y), method)
    lazy, expected = predict(da.from_array(X, ((0, 25, 0, 35), 2))), predict(X)
    assert isinstance(lazy, da.Array)
    assert (lazy.shape, lazy.dtype) == (expected.shape, expected.dtype)
    (assert_allclose if expected.dtype == float else assert_array_equal)(lazy.compute(), expected)


def test_predictions_for_a_frame_can_join_it(client):
    table = pd.DataFrame(X, columns=[*"abc"])
    model, lazy = Ridge().fit(table, Y), dd.from_pandas(table, 4)
    lazy, kept = lazy[lazy["a"] > 0], table[table["a"] > 0]
    assert_allclose(lazy.assign(p=model.predict(lazy)).compute()["p"], model.predict(kept))


def test_mistakes_show_at_once_and_a_refit_changes_nothing():
    lazy, model = da.from_array(X, 20), Ridge()
    with pytest.raises(NotFittedError):
        SVR().predict(lazy)
    with pytest.raises(ValueError, match="X has 2 features"):
        model.fit(X, Y).predict(lazy[:, :2])
    expected, promised = model.predict(X), model.predict(lazy)
    model.fit(X, -Y)
    assert_allclose(promised.compute(), expected)


def test_each_worker_receives_the_model_once(client):
    class Stamped(Ridge):
        """Predicts a number that tells each unpickled copy from the others."""

        def __setstate__(self, state):
            super().__setstate__(state)
            self.stamp = float(int.from_bytes(os.urandom(6)))

        def predict(self, X):
            if isinstance(X, da.Array):
                return super().predict(X)
            return np.full(len(X), getattr(self, "stamp", 0.0))

    stamps = Stamped().fit(X, Y).predict(da.from_array(X, (2, -1))).compute()
    assert 1 <= len(set(stamps)) <= 2


def test_work_in_memory_never_imports_dask():
    script = (
        "import sys; from truefit.linear_model import Ridge; import truefit.svm;"
        "Ridge().fit([[0], [1]], [0, 1]).score([[0], [1]], [0, 1]);"
        "assert 'dask' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
