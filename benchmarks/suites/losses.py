"""The known cases in which scikit-learn is as quick or quicker."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy import sparse
from sklearn.datasets import make_blobs

from benchmarks import data
from benchmarks.peers import versions
from benchmarks.race import Case

SLOW = True


def _scattered(rows: int, columns: int) -> data.Data:
    rng = np.random.default_rng(0)
    X = sparse.random_array((rows, columns), density=10 / columns, rng=rng, format="csr")
    return X, X @ rng.normal(size=columns) + rng.normal(size=rows)


def _case(name: str, module: str, estimator: str, X, y, **parameters) -> Case:
    makers = versions(module, estimator)
    fits = {k: partial(makers[k](**parameters).fit, X, y) for k in ("truefit", "scikit-learn")}
    return Case(f"{estimator}, {name}", fits, lambda model: f"score {model.score(X, y):.9f}")


def cases(options) -> Iterator[Case]:
    for rows, columns in [(50_000, 1000), (20_000, 2000), (50_000, 10_000)]:
        for estimator in ("LinearRegression", "Ridge"):
            name = f"sparse {rows:,} x {columns:,}"
            yield _case(name, "linear_model", estimator, *_scattered(rows, columns))
    for shape in [(600, 500), (300, 5000)]:
        yield _case(f"{shape[0]} x {shape[1]}", "linear_model", "RidgeCV", *data.linear(*shape))
    X, y = data.linear(1000, 4000)
    X[:, 0] *= 1e6
    yield _case("1,000 x 4,000, one column at 1e6", "linear_model", "Ridge", X, y)
    X, Y = data.linear(2000, 20)[0], data.linear(2000, 100)[0]
    yield _case(
        "an alpha for each of 100 targets", "linear_model", "Ridge", X, Y, alpha=np.arange(1.0, 101)
    )
    X, y = make_blobs(500, 10, centers=50, random_state=0)
    yield _case("linear, 50 classes in 500 rows", "svm", "SVC", X, y, kernel="linear")
    yield _case("precomputed, the same", "svm", "SVC", X @ X.T, y, kernel="precomputed")
    X, y = make_blobs(300, 5, centers=2, random_state=0)
    yield _case(
        "linear, calibrated, 300 separable rows",
        "svm",
        "SVC",
        X,
        y,
        kernel="linear",
        probability=True,
    )
