import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import linear_model as peer

from truefit.linear_model import Ridge, RidgeCV

ALPHAS = [0.01, 1.0, 100.0]


@pytest.mark.parametrize("shape", [(25, 4), (12, 11), (10, 80)])
@pytest.mark.parametrize("size", [1.0, 1e12])
@pytest.mark.parametrize("intercept", [True, False])
def test_errors_are_those_of_refitting_without_each_row(shape, size, intercept):
    rng = np.random.default_rng(0)
    X, y, w = rng.normal(size=shape), rng.normal(size=shape[0]), rng.uniform(1, 3, shape[0])
    X[:, 1] *= size
    X[:, 2] = np.arange(len(y)) == 3  # a category of one row
    model = RidgeCV(ALPHAS, fit_intercept=intercept, store_cv_results=True).fit(X, y, w)
    for i, others in enumerate(~np.eye(len(y), dtype=bool)):
        for a, alpha in enumerate(ALPHAS):
            refit = Ridge(alpha, fit_intercept=intercept).fit(X[others], y[others], w[others])
            error = y[i] - refit.predict(X[[i]])[0]
            assert model.cv_results_[i, a] == pytest.approx(w[i] * error**2, rel=1e-6)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("shape", [(60, 5), (15, 70)])
@pytest.mark.parametrize(
    "options",
    [{}, {"cv": 3}, {"scoring": "neg_mean_absolute_error"}, {"alpha_per_target": True}],
)
def test_choices_agree_with_scikit_learn(form, shape, options):
    rng = np.random.default_rng(1)
    X, w = rng.normal(size=shape), rng.uniform(1, 2, shape[0])
    Y = np.column_stack([X[:, 0], 0 * w]) + rng.normal(size=(shape[0], 2)) * [0.1, 1]
    ours = RidgeCV(ALPHAS, **options).fit(form(X), Y, w)
    theirs = peer.RidgeCV(ALPHAS, **options).fit(X, Y, w)
    for name in ("alpha_", "best_score_", "coef_", "intercept_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-7, strict=True)


def test_a_large_column_in_wide_sparse_data_gives_the_dense_choice():
    rng = np.random.default_rng(2)
    X = rng.normal(size=(60, 300)) * (rng.random((60, 300)) < 0.03)
    X[:, 0] = rng.normal(size=60)
    y, X[:, 0] = X.sum(axis=1), X[:, 0] * 1e8
    ours, dense = RidgeCV().fit(sparse.csr_array(X), y), RidgeCV().fit(X, y)
    assert ours.best_score_ == pytest.approx(dense.best_score_)
    assert_allclose(ours.predict(X), dense.predict(X), atol=1e-7)
