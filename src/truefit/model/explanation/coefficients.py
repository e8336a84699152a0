"""A linear model's coefficients in the user's own units, with 95% intervals and tests."""

import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from truefit.compute.compile import Array
from truefit.compute.matrices import dense
from truefit.evaluation.columns import deviation
from truefit.evaluation.result import jsonable
from truefit.model.explanation.learnt import Coefficient, ColumnTest
from truefit.model.features.columns import Category, Feature
from truefit.model.features.preparation import Preparation
from truefit.model.interface.family import Covariance
from truefit.model.pipeline.backend import Backend, Final
from truefit.model.pipeline.recipe import Trained
from truefit.prose import notes

_SPREAD_ROWS = 100_000  # to measure a typical change in each feature
_MOST_INFLATED = 500  # features that get a VIF, at a cost that grows with their cube
_INFLATION_VALUES = 500_000
_EXACT = 1e-13  # an eigenvalue of the correlations that is only rounding
_LARGEST_LOG = 700  # whose exponential is finite
_ENDLESS_FREEDOM = 1e9  # stands for infinity, which the F distribution does not take


class Inference(NamedTuple):
    """All are empty unless the model is one line."""

    coefficients: list[Coefficient]  # the intercept and then the slopes
    tests: list[ColumnTest]
    note: str  # how the intervals were found


def infer(backend: Backend, final: Final, uneven: bool) -> Inference:
    """`uneven` is whether the held-out errors vary otherwise than the model has it."""
    trained = final.trained
    line = trained.fit.predictor.line()
    if line is None or not trained.preparation.features:
        return Inference([], [], "")
    if backend.problem.positive == 0:  # the line rises with the second class
        line = -line
    sample = backend.data.sample(_SPREAD_ROWS)
    covariance = trained.fit.covariance()
    if covariance is None or not backend.data.independent or (uneven and not final.robust):
        margins, note = final.resampled_margins()
        if covariance is not None:
            margins[~covariance.estimable] = np.nan
        untested = np.full(len(line), np.nan)
        return Inference(_named(trained, sample, line, margins, untested), [], note)
    if uneven and final.robust:
        covariance = final.robust(covariance)
    errors = np.hypot.reduce(covariance.root, axis=1, initial=0.0)
    errors[~covariance.estimable] = np.nan
    margins = errors * special.stdtrit(covariance.freedom, 0.975)
    with np.errstate(divide="ignore", invalid="ignore"):  # an exact fit has no error
        p_values = 2 * special.stdtr(covariance.freedom, -abs(line / errors))
    return Inference(
        _named(trained, sample, line, margins, p_values),
        _column_tests(trained.preparation, line, errors, covariance),
        notes.ROBUST_INTERVALS if uneven else notes.CLASSICAL_INTERVALS,
    )


def _named(
    trained: Trained, sample: pd.DataFrame, line: Array, margins: Array, p_values: Array
) -> list[Coefficient]:
    preparation = trained.preparation
    against = {c.name: c.reference for c in preparation.columns if isinstance(c, Category)}
    spreads = np.append(0.0, preparation.spreads(sample))
    margins = np.where(np.isfinite(margins), margins, np.nan)
    figures = {
        "low": line - margins,
        "high": line + margins,
        "p_value": p_values,
        "vif": np.append(np.nan, _inflation(preparation, sample)),
    }
    if trained.fit.predictor.link in ("log", "logit"):
        exponents = {"ratio": line, "ratio_low": figures["low"], "ratio_high": figures["high"]}
        figures |= {
            name: np.exp(np.minimum(each, _LARGEST_LOG)) for name, each in exponents.items()
        }
    known = {name: jsonable(each) for name, each in figures.items()}
    return [
        Coefficient(
            feature.name,
            feature.column,
            float(line[at]),
            spread=float(spreads[at]),
            against=against.get(feature.column),
            **{name: each[at] for name, each in known.items()},
        )
        for at, feature in enumerate([Feature("", "intercept"), *preparation.features])
    ]


def _inflation(preparation: Preparation, sample: pd.DataFrame) -> Array:
    """The diagonal of the inverse of the features' correlations. NaN where that is infinite."""
    features = len(preparation.features)
    if features > min(_MOST_INFLATED, len(sample) - 2):
        return np.full(features, np.nan)
    rows = sample.iloc[:: len(sample) * features // _INFLATION_VALUES + 1]
    X = np.array(dense(preparation.encode(rows)[:]), np.float64)
    X -= X.mean(axis=0)
    X /= np.maximum(np.ptp(X, axis=0), np.finfo(float).tiny)
    gram = X.T @ X
    norms = np.sqrt(np.maximum(gram.diagonal(), np.finfo(float).tiny))
    variances, directions = np.linalg.eigh(gram / norms / norms[:, None])
    inflation = np.square(directions) @ (1 / np.maximum(variances, _EXACT))
    dependent = np.square(directions[:, variances < _EXACT]).sum(axis=1) > math.sqrt(_EXACT)
    return np.where(dependent, np.nan, inflation)


def _column_tests(
    preparation: Preparation, line: Array, errors: Array, covariance: Covariance
) -> list[ColumnTest]:
    """Of each column whose coefficients are all estimable."""
    places = defaultdict(list)
    for at, feature in enumerate(preparation.features, 1):
        places[feature.column].append(at)
    tests = []
    for column, own in places.items():
        if not ((errors[own] > 0) & np.isfinite(errors[own])).all():
            continue
        root = covariance.root[own] / errors[own, None]
        z = line[own] / errors[own]
        statistic = z @ np.linalg.pinv(root @ root.T, hermitian=True) @ z / len(own)
        p_value = special.fdtrc(len(own), min(covariance.freedom, _ENDLESS_FREEDOM), statistic)
        if np.isfinite(statistic + p_value):
            tests.append(ColumnTest(column, len(own), float(statistic), float(p_value)))
    return tests


def jackknife_margins(folds: list[Trained]) -> tuple[Array, str]:
    """By the jackknife, from fits that each left one fold out."""
    freedom = len(folds) - 1
    lines = np.array([each.fit.predictor.line() for each in folds])
    errors = deviation(lines) * math.sqrt(freedom)
    return errors * special.stdtrit(freedom, 0.975), notes.INTERVALS_FROM_FOLDS
