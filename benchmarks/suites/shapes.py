"""Shapes that favour scikit-learn: wide, sparse, tiny, easy, or with many targets or classes."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy import sparse
from sklearn.datasets import load_digits, load_iris, make_blobs

from benchmarks import data
from benchmarks.peers import versions
from benchmarks.race import OURS, Case

SLOW = True


def _scattered(rows: int, columns: int) -> data.Data:
    rng = np.random.default_rng(0)
    X = sparse.random_array((rows, columns), density=10 / columns, random_state=rng, format="csr")
    return X, X @ rng.normal(size=columns) + rng.normal(size=rows)


def _categories(rows: int, columns: int) -> data.Data:
    """Ten one-hot features, in each of which the k-th commonest value has frequency 1 / k."""
    rng, each = np.random.default_rng(0), columns // 10
    chances = 1 / np.arange(1, each + 1)
    picks = rng.choice(each, (rows, 10), p=chances / chances.sum()) + each * np.arange(10)
    parts = (np.ones(picks.size), picks.ravel().astype(np.int32), 10 * np.arange(rows + 1))
    X = sparse.csr_array(parts, shape=(rows, columns))
    return X, X @ rng.normal(size=columns) + rng.normal(size=rows)


def _spoilt(rows: int, columns: int, fault: str) -> data.Data:
    X, y = data.linear(rows, columns)
    if fault == "one column at 1e6":
        X[:, 0] *= 1e6
    if fault == "a repeated row":
        X[0] = X[1]
    return X.cumsum(axis=1).cumsum(axis=1) if fault == "smooth rows" else X, y


def _case(group: str, name: str, estimator: str, X, y, **parameters) -> Case:
    makers = versions("svm" if estimator.startswith("SV") else "linear_model", estimator)
    models = {label: makers[label](**parameters) for label in (OURS, "scikit-learn")}
    if sparse.issparse(X):  # its default tolerance leaves 4 to 6 digits
        models["at 11 digits"] = makers["scikit-learn"](**parameters, tol=1e-11)
    fits = {label: partial(model.fit, X, y) for label, model in models.items()}
    title = f"{estimator}, {X.shape[0]:,} x {X.shape[1]:,}, {name}"
    return Case(title, fits, lambda model: f"score {model.score(X, y):.12f}", group)


def _least_squares() -> Iterator[Case]:
    for shape in [(50_000, 400), (50_000, 1000), (20_000, 2000), (50_000, 10_000), (2000, 20_000)]:
        for name, make in [("scattered", _scattered), ("categories", _categories)]:
            for estimator in ("LinearRegression", "Ridge"):
                yield _case(f"sparse {estimator}", name, estimator, *make(*shape))
    for shape in [(600, 500), (300, 5000)]:
        for fault in ("plain", "one column at 1e6", "a repeated row", "smooth rows"):
            for estimator in ("LinearRegression", "Ridge", "RidgeCV"):
                yield _case(f"wide {estimator}", fault, estimator, *_spoilt(*shape, fault))
    for estimator in ("LinearRegression", "Ridge"):
        yield _case("other", "positive", estimator, *data.linear(100, 1000), positive=True)
    X, Y = data.linear(2000, 20)[0], data.linear(2000, 100, seed=1)[0]
    yield _case("other", "an alpha for each of 100 targets", "Ridge", X, Y, alpha=np.arange(1, 101))
    yield _case("other", "100 targets", "RidgeCV", X, Y)


def _machines() -> Iterator[Case]:
    sets = {
        "iris": load_iris(return_X_y=True),
        "digits": load_digits(return_X_y=True),
        "50 classes": make_blobs(500, 10, centers=50, random_state=0),
        "10 separate classes": make_blobs(3000, 10, centers=10, random_state=0),
        "3 separate classes": make_blobs(30_000, 10, centers=3, random_state=0),
        "2 separate classes": make_blobs(300, 5, centers=2, random_state=0),
        "2 separate classes, many columns": make_blobs(
            5000, 300, centers=2, cluster_std=9, random_state=0
        ),
        "wide": data.classes(100, 3000),
    }
    for name, (X, y) in sets.items():
        for kernel in ("linear", "rbf"):
            yield _case("SVC", f"{name}, {kernel}", "SVC", X, y, kernel=kernel)
            title = f"{name}, {kernel}, calibrated"
            yield _case("SVC", title, "SVC", X, y, kernel=kernel, probability=True)
        if len(y) < 2000:
            yield _case("SVC", f"{name}, precomputed", "SVC", X @ X.T, y, kernel="precomputed")


def cases(options) -> Iterator[Case]:
    yield from _least_squares()
    yield from _machines()
