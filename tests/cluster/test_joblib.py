import joblib
import numpy as np
import pytest
from distributed import get_worker
from numpy.testing import assert_array_equal
from sklearn.datasets import load_iris
from sklearn.model_selection import KFold

import truefit
from truefit.svm import SVC, TunedSVC

X, y = load_iris(return_X_y=True)


@pytest.mark.parametrize("progress", [None, lambda done, total: None])
def test_the_folds_of_evaluate_run_on_the_workers(client, progress):
    class OnWorker(SVC):
        def fit(self, X, y):
            get_worker()
            return super().fit(X, y)

    with joblib.parallel_config(backend="dask"):
        found = truefit.evaluate(OnWorker(), X, y, progress=progress)
    assert found.scores == truefit.evaluate(SVC(), X, y).scores


def test_the_grid_runs_on_the_workers(client):
    def on_worker(model, X, y):
        get_worker()
        return np.mean(model.predict(X) == y)

    def tune(scoring):
        folds = KFold(3, shuffle=True, random_state=0).split(X)  # a generator does not pickle
        return TunedSVC(cv=folds, scoring=scoring, verbose=True).fit(X, y).cv_results_

    with joblib.parallel_config(backend="dask"):
        found = tune(on_worker)
    assert_array_equal(found["mean_test_score"], tune(None)["mean_test_score"])


@pytest.mark.parametrize(("config", "used"), [({}, False), ({"n_jobs": 1}, True)])
def test_the_grid_keeps_to_threads_unless_joblib_is_set_up(config, used, monkeypatch):
    calls, call = [], joblib.Parallel.__call__
    monkeypatch.setattr(joblib.Parallel, "__call__", lambda *a: calls.append(1) or call(*a))
    with joblib.parallel_config(**config):
        TunedSVC(Cs=[1], gammas=[1]).fit(X, y)
    assert bool(calls) == used
