"""What a team with scikit-learn code needs: every import, and a way to get a model out."""

import pickle
from importlib import import_module

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import linear_model as theirs
from sklearn.base import BaseEstimator, clone, is_classifier

from truefit import linear_model, svm
from truefit.estimator.twins import Twinned

TWINNED = [
    value()
    for module in (linear_model, svm)
    for value in vars(module).values()
    if isinstance(value, type) and issubclass(value, Twinned)
]
MORE = [
    linear_model.TweedieRegressor(power=1.5),
    linear_model.LogisticRegression(penalty="l1"),
    svm.SVC(kernel="poly", probability=True),
    svm.SVC(kernel="linear"),
]
METHODS = ("predict", "decision_function", "predict_proba")


def table(model, classes=2):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(90, 4))
    signal = X @ [1, -1, 0.5, 0] + rng.normal(size=90)
    if is_classifier(model):
        return X, np.argsort(np.argsort(signal)) * classes // 90
    return X, np.exp(signal / 3)


@pytest.mark.parametrize(
    "package", ["linear_model", "svm", "metrics", "metrics.pairwise", "datasets", "model_selection"]
)
def test_every_public_name_of_scikit_learn_imports(package):
    ours, original = (import_module(f"{top}.{package}") for top in ("truefit", "sklearn"))
    everything = {}
    exec(f"from truefit.{package} import *", everything)
    for name in set(getattr(original, "__all__", ["cosine_similarity"])) & set(vars(original)):
        assert everything[name] is getattr(ours, name)
    assert not hasattr(ours, "no_such_name")


def test_names_that_we_do_not_implement_are_scikit_learns_objects():
    assert linear_model.HuberRegressor is theirs.HuberRegressor
    assert linear_model.Ridge is not theirs.Ridge


def test_ransac_takes_our_least_squares_as_it_does_its_own():
    X, y = table(theirs.Ridge())
    y[:9] += 50
    found = linear_model.RANSACRegressor(linear_model.LinearRegression(), random_state=0).fit(X, y)
    expected = theirs.RANSACRegressor(theirs.LinearRegression(), random_state=0).fit(X, y)
    np.testing.assert_allclose(found.estimator_.coef_, expected.estimator_.coef_)
    assert found.min_samples is None


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("model", TWINNED + MORE, ids=repr)
@pytest.mark.parametrize(
    ("form", "classes"), [(sparse.csr_array, 2), (np.asarray, 2), ("frame", 3)]
)
def test_a_twin_predicts_the_same_with_no_trace_of_truefit(model, form, classes):
    X, y = table(model, classes)
    X = pd.DataFrame(X, columns=list("abcd")) if form == "frame" else form(X)
    model = clone(model).fit(X, y)
    stored = pickle.dumps(model.to_sklearn())
    assert b"truefit" not in stored
    twin = pickle.loads(stored)
    assert isinstance(twin, BaseEstimator)
    calibrated = getattr(model, "probability", False)
    for method in METHODS[calibrated:]:  # with probabilities, scikit-learn's labels are by votes
        if hasattr(model, method):
            coupled = calibrated and method == "predict_proba"  # LIBSVM stops its coupling early
            tolerance = 5e-3 if coupled else 1e-8
            expected = getattr(model, method)(X)
            np.testing.assert_allclose(getattr(twin, method)(X), expected, atol=tolerance)


@pytest.mark.parametrize(
    "model",
    [linear_model.Ridge(), linear_model.LogisticRegression(), svm.SVC(), svm.SVR()],
    ids=repr,
)
def test_a_twin_runs_as_onnx(model):
    runtime = pytest.importorskip("onnxruntime")
    # A release of skl2onnx may fail to import beside a later scikit-learn.
    converter = pytest.importorskip("skl2onnx", exc_type=ImportError)
    X, y = table(model)
    X = X.astype(np.float32)
    graph = converter.to_onnx(model.fit(X, y).to_sklearn(), X[:1]).SerializeToString()
    session = runtime.InferenceSession(graph, providers=["CPUExecutionProvider"])
    np.testing.assert_allclose(session.run(None, {"X": X})[0].ravel(), model.predict(X), atol=1e-4)


def test_mlflow_logs_a_twin_to_a_folder_and_loads_it(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", (tmp_path / "runs").as_uri())
    mlflow = pytest.importorskip("mlflow")
    X, y = table(svm.SVC())
    model = svm.SVC().fit(X, y)
    with mlflow.start_run():
        logged = mlflow.sklearn.log_model(
            model.to_sklearn(), name="model", pip_requirements=["scikit-learn"]
        )
    served = mlflow.pyfunc.load_model(logged.model_uri)
    np.testing.assert_array_equal(served.predict(X), model.predict(X))
    assert type(served.get_raw_model()).__module__.startswith("sklearn.")


@pytest.mark.parametrize("model", [linear_model.RidgeCV(), svm.NuSVC()], ids=repr)
def test_skops_trusts_a_twin(model):
    skops = pytest.importorskip("skops.io")
    X, y = table(model)
    stored = skops.dumps(model.fit(X, y).to_sklearn())
    np.testing.assert_allclose(skops.loads(stored).predict(X), model.predict(X))
