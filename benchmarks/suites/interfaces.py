"""Every estimator through every kind of input, beside scikit-learn, on data used nowhere else."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from sklearn.base import is_classifier
from sklearn.datasets import make_friedman1
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.peers import versions
from benchmarks.race import OURS, Case
from benchmarks.suites.least_squares import FORMS

SLOW = True

LINEAR_ROWS = (200, 8000, 100_000)
KERNEL_ROWS = (200, 1500, 5000)
ALPHAS = {"alpha": [0.01, 1]}
COSTS = {"C": [0.1, 3]}
SHARES = {"nu": [0.3, 0.5]}
INTERCEPTS = {"fit_intercept": [True, False]}


class Entry(NamedTuple):
    module: str
    name: str
    grid: dict
    sizes: tuple[int, ...]
    parameters: dict = {}  # noqa: RUF012


ESTIMATORS = [
    Entry("linear_model", "LinearRegression", INTERCEPTS, LINEAR_ROWS),
    Entry("linear_model", "Ridge", ALPHAS, LINEAR_ROWS),
    Entry("linear_model", "RidgeCV", INTERCEPTS, LINEAR_ROWS),
    Entry("linear_model", "LogisticRegression", COSTS, LINEAR_ROWS),
    Entry("linear_model", "LogisticRegressionCV", INTERCEPTS, (200, 8000)),
    Entry("linear_model", "PoissonRegressor", ALPHAS, LINEAR_ROWS),
    Entry("linear_model", "GammaRegressor", ALPHAS, LINEAR_ROWS),
    Entry("linear_model", "Lasso", ALPHAS, LINEAR_ROWS, {"alpha": 0.01}),
    Entry("linear_model", "ElasticNetCV", INTERCEPTS, (200, 8000)),
    Entry("svm", "LinearSVC", COSTS, LINEAR_ROWS),
    Entry("svm", "LinearSVR", COSTS, LINEAR_ROWS),
    Entry("svm", "SVC", COSTS, KERNEL_ROWS, {"kernel": "linear"}),
    Entry("svm", "SVC", COSTS, KERNEL_ROWS),
    Entry("svm", "SVC", COSTS, (200, 1500), {"probability": True}),
    Entry("svm", "SVR", COSTS, KERNEL_ROWS),
    Entry("svm", "NuSVC", SHARES, KERNEL_ROWS),
    Entry("svm", "NuSVR", SHARES, KERNEL_ROWS),
]


def cases(options) -> Iterator[Case]:
    for module, name, grid, sizes, parameters in ESTIMATORS:
        makers = {k: v for k, v in versions(module, name).items() if k in (OURS, "scikit-learn")}
        title = f"{name}({', '.join(f'{k}={v}' for k, v in parameters.items())})"
        for rows in sizes:
            models = {label: make(**parameters) for label, make in makers.items()}
            X, y = make_friedman1(rows, 14, noise=1, random_state=7)
            y = np.digitize(y, [12, 17]) if is_classifier(models[OURS]) else np.abs(y)
            for form, convert in FORMS.items():
                yield _case(title, f"{rows:,} rows, {form}", models, convert(X), y)
            piped = {
                label: make_pipeline(StandardScaler(), model) for label, model in models.items()
            }
            yield _case(title, f"{rows:,} rows, Pipeline", piped, X, y)
            searched = {label: GridSearchCV(model, grid, cv=3) for label, model in models.items()}
            yield _case(title, f"{rows:,} rows, GridSearchCV", searched, X, y)


def _case(group: str, name: str, models: dict, X, y) -> Case:
    def fit_and_score(model) -> float:
        return model.fit(X, y).score(X, y)

    calls = {label: partial(fit_and_score, model) for label, model in models.items()}
    return Case(name, calls, lambda score: f"score {score:.5f}", group)
