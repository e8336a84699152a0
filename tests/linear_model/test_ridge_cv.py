import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import config_context
from sklearn import linear_model as peer
from sklearn.model_selection import GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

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


@pytest.mark.parametrize("shape", [(50, 40), (100, 10), (30, 60)])
@pytest.mark.parametrize("seed", range(3))
def test_one_wild_cell_leaves_the_score_and_choice_of_explicit_refits(shape, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=shape)
    y = X[:, :3].sum(axis=1) + rng.normal(size=len(X))
    X[7, 1] = 9999999
    errors = [
        [
            y[i] - Ridge(alpha).fit(X[others], y[others]).predict(X[[i]])[0]
            for i, others in enumerate(~np.eye(len(y), dtype=bool))
        ]
        for alpha in ALPHAS
    ]
    losses = np.square(errors).mean(axis=1)
    model = RidgeCV(ALPHAS).fit(X, y)
    assert model.best_score_ == pytest.approx(-losses.min(), rel=1e-9)
    assert model.alpha_ == ALPHAS[losses.argmin()]


@pytest.mark.parametrize("name", ["groups", "alias"])
@pytest.mark.parametrize("weighted", [False, True])
def test_a_pipeline_routes_groups_and_weights_as_scikit_learns_does(name, weighted):
    if weighted and "store_cv_values" in peer.RidgeCV().get_params():
        pytest.skip("scikit-learn 1.6 does not weigh the scores")
    rng = np.random.default_rng(3)
    X = rng.normal(size=(60, 8))
    y = X[:, 0] + rng.normal(size=60)
    metadata = {name: rng.integers(0, 6, 60)}
    if weighted:
        metadata["sample_weight"] = rng.uniform(1, 9, 60)

    def fitted(kind):
        ridge = kind(ALPHAS, cv=GroupKFold(3).set_split_request(groups=name))
        scaler = StandardScaler().set_fit_request(sample_weight=False)
        steps = make_pipeline(scaler, ridge.set_fit_request(sample_weight=True))
        return steps.fit(X, y, **metadata)[-1]

    with config_context(enable_metadata_routing=True):
        ours, theirs = fitted(RidgeCV), fitted(peer.RidgeCV)
    for attribute in ("alpha_", "best_score_", "coef_"):
        assert_allclose(getattr(ours, attribute), getattr(theirs, attribute))


@pytest.mark.parametrize("routing", [False, True])
def test_groups_given_directly_reach_the_splitter(routing):
    rng = np.random.default_rng(4)
    X, y = rng.normal(size=(30, 3)), rng.normal(size=30)
    groups = np.arange(30) % 5
    splits = list(GroupKFold(3).split(X, y, groups))
    with config_context(enable_metadata_routing=routing):
        model = RidgeCV(cv=GroupKFold(3)).fit(X, y, groups=groups)
    assert model.best_score_ == pytest.approx(peer.RidgeCV(cv=splits).fit(X, y).best_score_)
