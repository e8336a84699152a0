"""Fits of generated data that, between them, call all the compiled code with all its types.

A list of signatures would go stale with each change to a function, and would miss the types that
another version of NumPy or pandas hands over. So code that only some data reaches needs a `Case`
here with the least such data, and a test fails until it has one.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, clone, is_classifier

from truefit import metrics
from truefit.additive import AdditiveClassifier, AdditiveRegressor
from truefit.compute.compile import Array
from truefit.compute.matrices import Matrix
from truefit.linear_model import (
    ElasticNetCV,
    Lasso,
    LinearRegression,
    LogisticRegression,
    LogisticRegressionCV,
    PoissonRegressor,
    Ridge,
    RidgeCV,
    TweedieRegressor,
    lasso_path,
)
from truefit.metrics.tally import KEY_TYPES
from truefit.model import fit
from truefit.model.kinds import FAMILIES
from truefit.solvers import points
from truefit.svm import SVC, SVR, LinearSVC, LinearSVR, NuSVC, OneClassSVM, TunedSVC

Form = Callable[[Array], Matrix]

_PREDICTIONS = ("predict", "predict_proba", "decision_function")
_LONG_LABELS = 1 << 18  # rows, from which narrow integers are counted as they are


def _float64(X: Array) -> Matrix:
    return X.astype(np.float64)


def _float32(X: Array) -> Matrix:
    return X


def _mostly_zero(X: Array) -> Matrix:
    return sparse.csr_array(np.where(X > 1.7, X, 0.0))


@dataclass(frozen=True)
class Case:
    """Models, and the data that takes them down a route.

    Every other type, order and container of X reaches compiled code as one of the three `forms`.
    """

    models: Sequence[BaseEstimator]
    shape: tuple[int, int] = (60, 3)
    forms: Sequence[Form] = (_float64, _float32, _mostly_zero)
    classes: Sequence[int] = (2,)
    weighted: Sequence[bool] = (False,)
    collinear: bool = False

    def rehearse(self) -> None:
        rng = np.random.default_rng(0)
        values = rng.standard_normal(self.shape, np.float32)
        if self.collinear:
            values[:, -1] = values[:, -2]
        signal = values[:, 0] + 0.1 * rng.standard_normal(len(values))
        some_weights = rng.uniform(1, 2, len(values))
        for form, weighted, model in product(self.forms, self.weighted, self.models):
            X = form(values)
            weights = some_weights if weighted else None
            for y in self._targets(model, signal):
                fitted = clone(model).fit(X, y, sample_weight=weights)
                for method in filter(partial(hasattr, fitted), _PREDICTIONS):
                    getattr(fitted, method)(X)
                    getattr(fitted, method)(X[:1])

    def _targets(self, model: BaseEstimator, signal: Array) -> list[Array]:
        if is_classifier(model):
            return [pd.qcut(signal, count, labels=False) for count in self.classes]
        return [signal - signal.min()]


def _small(*models: BaseEstimator) -> Case:
    return Case(models, classes=(2, 3), weighted=(False, True))


def _rehearse(*cases: Case) -> None:
    with patch.object(points, "_CONVERTED_VALUES", 0):  # small float32 data then goes as large does
        for case in cases:
            case.rehearse()


def _kernel_svms() -> None:
    tuned = TunedSVC(Cs=[1, 2], gammas=[1], cv=2)
    _rehearse(
        _small(SVC(probability=True), SVC(tol=1e-8), SVR(), NuSVC(nu=0.1), OneClassSVM(), tuned),
        Case([SVC(), SVC(tol=1e-8), tuned], (2500, 3), [_float64]),
        Case([SVC(), SVC(tol=1e-8), tuned], (100, 600)),
        Case([SVC(), tuned], (2500, 600), [_float64, _mostly_zero]),
    )


def _linear_svms() -> None:
    hinge = SVC(kernel="linear")
    _rehearse(
        _small(hinge, SVR(kernel="linear"), LinearSVC(), LinearSVC(penalty="l1"), LinearSVR()),
        Case([SVC(kernel="linear", C=1e9)]),
        Case([hinge, LinearSVC(), LinearSVC(penalty="l1"), LinearSVR()], (100, 600)),
        Case([hinge, LinearSVC()], (5000, 70)),
        Case([hinge], (1100, 520), [_float64]),
        Case([LinearSVC(penalty="l1")], (40, 1100)),
    )


def _least_squares() -> None:
    _rehearse(
        _small(LinearRegression(), Ridge(positive=True), RidgeCV(), RidgeCV(cv=2)),
        Case([LinearRegression(), RidgeCV()], (4000, 20), collinear=True),
        Case([Ridge(), RidgeCV()], (100, 600)),
        Case([Ridge()], (600, 3000), [_mostly_zero]),
    )
    X = np.eye(3)
    LinearRegression().partial_fit(X, X[0]).partial_fit(X + 1, X[1])


def _generalised_models() -> None:
    logistic = [LogisticRegression(), LogisticRegression(l1_ratio=1)]
    lassos = [Lasso(0.01), ElasticNetCV(alphas=3, cv=2)]
    _rehearse(
        _small(*logistic, LogisticRegressionCV(Cs=2, cv=2)),
        _small(PoissonRegressor(), TweedieRegressor(power=1.5), *lassos),
        Case([*logistic, *lassos], (4000, 20)),
        Case([*logistic, *lassos], (100, 600)),
    )
    lasso_path(np.eye(3), np.eye(3))  # several targets have a solver of their own


def _additive_models() -> None:
    models = [AdditiveRegressor(interactions=True), AdditiveClassifier(interactions=True)]
    _rehearse(Case(models, (1000, 3), [_float64], classes=(2, 3)))


def _metrics() -> None:
    truth = np.arange(8) % 2
    scores = np.linspace(0.1, 0.9, 8)
    of_scores = (metrics.r2_score, metrics.log_loss, metrics.roc_auc_score, metrics.roc_curve)
    for weights in (None, scores, truth + 1):
        for metric in of_scores:
            metric(truth, scores, sample_weight=weights)
        metrics.confusion_matrix(truth, truth, sample_weight=weights)
        metrics.mean_tweedie_deviance(truth, scores, sample_weight=weights, power=1.5)
    metrics.ErrorMoments().update(truth, scores).update(truth, scores)
    for first, second in product(KEY_TYPES, repeat=2):
        metrics.confusion_matrix(np.zeros(_LONG_LABELS, first), np.ones(_LONG_LABELS, second))


def _tables() -> None:
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"size": rng.uniform(1, 2, 40), "kind": ["a", "b"] * 20})
    amount = table["size"] + rng.uniform(size=len(table))
    for y, family in product([amount, amount > 2], FAMILIES):
        fit(table.assign(y=y), "y", model=family, folds=2).predict(table)


# Each compiles mostly its own code, so they can run side by side. The longest come first.
REHEARSALS: dict[str, Callable[[], None]] = {
    "kernel SVMs": _kernel_svms,
    "linear SVMs": _linear_svms,
    "least squares": _least_squares,
    "lassos and generalised linear models": _generalised_models,
    "additive models": _additive_models,
    "metrics": _metrics,
    "tables": _tables,
}
