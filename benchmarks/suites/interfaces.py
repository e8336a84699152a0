"""Every estimator through every kind of input, beside scikit-learn, on data used nowhere else."""

from collections.abc import Iterator
from functools import partial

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

# module, name, parameters, a grid, and the rows of its small, medium and large case
ESTIMATORS = [
    (
        "linear_model",
        "LinearRegression",
        {},
        {"fit_intercept": [True, False]},
        (200, 8000, 200_000),
    ),
    ("linear_model", "Ridge", {}, {"alpha": [0.1, 10]}, (200, 8000, 200_000)),
    ("linear_model", "RidgeCV", {}, {"fit_intercept": [True, False]}, (200, 8000, 100_000)),
    ("svm", "SVC", {"kernel": "linear"}, {"C": [0.1, 3]}, (200, 1500, 5000)),
    ("svm", "SVC", {}, {"C": [0.1, 3]}, (200, 1500, 5000)),
    ("svm", "SVC", {"probability": True}, {"C": [0.1, 3]}, (200, 1500)),
    ("svm", "SVR", {}, {"C": [0.1, 3]}, (200, 1500, 4000)),
]


def cases(options) -> Iterator[Case]:
    for module, name, parameters, grid, sizes in ESTIMATORS:
        makers = {k: v for k, v in versions(module, name).items() if k in (OURS, "scikit-learn")}
        title = f"{name}({', '.join(f'{k}={v}' for k, v in parameters.items())})"
        for rows in sizes:
            models = {label: make(**parameters) for label, make in makers.items()}
            X, y = make_friedman1(rows, 14, noise=1, random_state=7)
            y = np.digitize(y, [12, 17]) if is_classifier(models[OURS]) else y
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
