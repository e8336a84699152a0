"""LinearRegression, Ridge and RidgeCV. The judge counts the correct digits of the coefficients."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
from scipy import sparse
from sklearn.datasets import load_diabetes

from benchmarks import data
from benchmarks.judge import correct_digits
from benchmarks.peers import versions
from benchmarks.race import Case

FORMS = {
    "C": np.ascontiguousarray,
    "F": np.asfortranarray,
    "pandas": lambda X: pd.concat(
        [pd.Series(c.copy(), name=f"x{j}") for j, c in enumerate(X.T)], axis=1
    ),
    "polars": lambda X: pl.DataFrame(X, orient="row"),
    "float32": np.float32,
    "sparse": sparse.csr_matrix,
}


def _sets(options) -> Iterator[tuple[str, Callable[[], data.Data], list[str]]]:
    yield "50,000 x 10", partial(data.linear, 50_000, 10), ["C", "F", "pandas"]
    yield "100,000 x 50, correlated", partial(data.linear, 100_000, 50, 0.99), ["C", "F", "polars"]
    if options.full:
        yield "1,000,000 x 20", partial(data.linear, 10**6, 20), ["C", "F", "pandas", "float32"]
        yield "100,000 x 200", partial(data.linear, 100_000, 200), ["C", "F", "pandas"]
        yield "20,000 x 500, correlated", partial(data.linear, 20_000, 500, 0.99), ["C", "F"]
        yield "10,000 x 1,500", partial(data.linear, 10_000, 1500), ["C", "F", "pandas"]
    for name in ("california", "diamonds", "kc_house", "bike") if options.data else ():
        yield name, partial(data.real, options.data, name), ["C", "pandas"]


def _fit(group: str, name: str, estimator: str, X, y, form: str = "C") -> Case:
    given = FORMS[form](X)
    X = given.astype(np.float64) if form == "float32" else X
    fits = {
        label: partial(make().fit, given, y)
        for label, make in versions("linear_model", estimator).items()
    }

    def judge(model) -> str:
        if X.shape[1] > min(X.shape[0], 2000):
            return f"R² {model.score(given, y):.10f}"
        alpha = getattr(model, "alpha_", getattr(model, "alpha", 0.0))
        return f"{correct_digits(model.coef_, X, y, alpha):.1f} digits"

    return Case(f"{name}, {form}", fits, judge, group)


def cases(options) -> Iterator[Case]:
    for name, load, forms in _sets(options):
        if any(options.only in f"least squares {name}, {form}" for form in forms):
            X, y = load()
            yield from (
                _fit("least squares", name, "LinearRegression", X, y, form) for form in forms
            )
    X, y = load_diabetes(return_X_y=True)
    for form in ("C", "pandas"):
        yield _fit("small fit", "diabetes", "LinearRegression", X, y, form)
        given = FORMS[form](X)
        models = {
            label: make().fit(given, y)
            for label, make in versions("linear_model", "LinearRegression").items()
        }
        calls = {label: partial(model.predict, given[:1]) for label, model in models.items()}
        yield Case(f"diabetes, {form}", calls, lambda value: f"{value[0]:.8f}", "predict one row")
    for estimator in ("Ridge", "RidgeCV"):
        yield _fit("ridge", f"{estimator} diabetes", estimator, X, y)
        yield _fit("ridge", f"{estimator} 50,000 x 50", estimator, *data.linear(50_000, 50, 0.9))
    for estimator in ("LinearRegression", "Ridge", "RidgeCV") if options.full else ():
        yield _fit("wide", f"{estimator} 300 x 5,000", estimator, *data.linear(300, 5000))
    for name in ("a9a", "w8a", "sms") if options.full and options.data else ():
        for estimator in ("LinearRegression", "Ridge"):
            yield _fit(
                "sparse", f"{estimator} {name}", estimator, *data.real(options.data, name), "sparse"
            )
