import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import linear_model as peer
from sklearn.utils.estimator_checks import parametrize_with_checks

from truefit import linear_model
from truefit.linear_model import LinearRegression, Ridge, RidgeCV
from truefit.svm import SVC, SVR

FORMS = {
    "fortran": np.asfortranarray,
    "every other column": lambda X: X.repeat(2, axis=1)[:, ::2],
    "some columns": lambda X: np.hstack([X, X])[:, : X.shape[1]],
    "backwards": lambda X: X[::-1].copy()[::-1],
    "big-endian": lambda X: X.astype(">f8"),
    "integers": lambda X: X.astype(np.int16),
    "objects": lambda X: X.astype(object),
    "pandas": pd.DataFrame,
    "mixed pandas": lambda X: pd.DataFrame(X).astype({0: int, 1: "Int64", 2: "float32"}),
    "polars": lambda X: pl.DataFrame(X, orient="row"),
    "arrow": lambda X: pl.DataFrame(X, orient="row").to_arrow(),
    "coo": sparse.coo_matrix,
}


@parametrize_with_checks([LinearRegression(), Ridge(), RidgeCV()])
def test_scikit_learns_checks_pass(estimator, check):
    check(estimator)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("rows", [37, 20_011])
def test_every_form_of_input_gives_the_same_fit(form, rows):
    rng = np.random.default_rng(0)
    X, y = rng.integers(-50, 50, (rows, 19)).astype(float), rng.normal(size=rows)
    expected = np.linalg.lstsq(np.column_stack([X, np.ones(rows)]), y)[0]
    model = LinearRegression().fit(given := FORMS[form](X), y)
    assert_allclose([*model.coef_, model.intercept_], expected, rtol=1e-8)
    assert_allclose(model.predict(given), X @ expected[:-1] + expected[-1], atol=1e-10)


@pytest.mark.parametrize("name", ["LinearRegression", "Ridge", "RidgeCV"])
@pytest.mark.parametrize("targets", [(), (1,), (3,)])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("shape", [(30, 4), (9, 140)])
def test_attributes_have_scikit_learns_values_and_shapes(name, targets, intercept, shape):
    rng = np.random.default_rng(1)
    X, y = rng.normal(size=shape), rng.normal(size=(shape[0], *targets))
    ours, theirs = (
        getattr(m, name)(fit_intercept=intercept).fit(X, y) for m in (linear_model, peer)
    )
    for attribute in {"coef_", "intercept_", "rank_", "singular_"} & set(vars(theirs)):
        assert_allclose(
            getattr(ours, attribute), getattr(theirs, attribute), atol=1e-9, strict=True
        )
    assert_allclose(ours.predict(X), theirs.predict(X), strict=True)


@pytest.mark.parametrize("shape", [(10, 2), (50_000, 3), (5, 200)])
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (-np.inf, "infinity")])
def test_a_value_that_is_not_finite_is_located(shape, value, word):
    X, y = np.random.default_rng(2).normal(size=shape), np.zeros(shape[0])
    model, spoilt = LinearRegression().fit(X, y), X.copy()
    spoilt[3, 1] = value
    for call in (model.predict, lambda X: model.fit(X, y), lambda X: RidgeCV().fit(X, y)):
        with pytest.raises(ValueError, match=rf"X contains {word}.*X\[3, 1\]"):
            call(spoilt)
    with pytest.raises(ValueError, match=f"y contains {word}"):
        model.fit(X, spoilt[:, 1])


def test_a_refused_batch_leaves_the_stream_whole():
    model = LinearRegression().partial_fit([[0], [1]], [1, 3])
    with pytest.raises(ValueError, match="NaN"):
        model.partial_fit([[np.nan]], [0])
    with pytest.raises(ValueError, match="2 targets"):
        model.partial_fit([[1]], [[0, 1]])
    model.partial_fit([[7]], [0], sample_weight=[0])
    assert model.partial_fit([[2]], [5]).coef_ == [2]


@pytest.mark.parametrize("model", [LinearRegression(), RidgeCV(), SVC(), SVR()], ids=str)
def test_a_failed_refit_leaves_the_model_whole(model):
    frame, y = pd.DataFrame({"a": [0.0, 1, 2, 4], "b": [1.0, 0, 3, 1]}), [0, 0, 1, 1]
    before = model.fit(frame, y).predict(frame)
    with pytest.raises(ValueError, match="NaN"):
        model.fit(frame[["b", "a"]].replace(0, np.nan), y)
    assert np.array_equal(model.predict(frame), before)


def test_a_model_does_not_grow_with_its_rows():
    X = np.random.default_rng(3).normal(size=(20_000, 3))
    small, large = (LinearRegression().partial_fit(X[:n], X[:n, 0]) for n in (1000, 20_000))
    assert len(pickle.dumps(large)) == len(pickle.dumps(small))


@pytest.mark.parametrize("form", ["fortran", "some columns", "pandas", "polars"])
def test_a_tall_fit_needs_under_a_tenth_of_the_memory_of_x(form):
    X = np.random.default_rng(4).normal(size=(200_000, 20))
    given, y = FORMS[form](X), X[:, 0] + 1
    LinearRegression().fit(given, y)
    tracemalloc.start()
    LinearRegression().fit(given, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 10
