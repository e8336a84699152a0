"""Fit one kind of estimator to prepared features, and keep only its arrays."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from truefit.compute.compile import Array
from truefit.compute.matrices import Columns
from truefit.evaluation.columns import deviation
from truefit.linear_model import LinearRegression, Ridge, RidgeCV
from truefit.model.machine import Kind, Machine
from truefit.svm import SVC, SVR, pairs
from truefit.svm.probability import fit_sigmoids

_ALPHAS = np.logspace(-3, 5, 17)
# With so many support vectors a feature in each class, a line hardly flatters its own rows.
_SUPPORT_PER_FEATURE = 20
_IN_PLACE_ROWS = 20_000  # from here on, a frame of the columns is cheaper than a copy of them


@dataclass(frozen=True)
class Scaled:
    """Standardised features and target. Indicators keep their step of 1, however rare they are."""

    X: Array
    y: Array
    classify: bool
    scaling: dict[str, Array]

    @classmethod
    def of(cls, features: Columns, y: Array, classify: bool) -> Self:
        centres, scales = np.array([_location(column) for column in features.columns]).T
        X = features[:]
        X -= centres
        X /= scales
        scaling = {"centres": centres, "scales": scales}
        if not classify:
            centre, scale = y.mean(), deviation(y) or np.float64(1)
            scaling |= {"target_centre": np.asarray(centre), "target_scale": np.asarray(scale)}
            y = (y - centre) / scale
        return cls(X, y, classify, scaling)


def _location(column: Array) -> tuple[float, float]:
    least, most = float(column.min()), float(column.max())
    if least == most:
        return least, 1.0
    if least == 0 and most == 1 and ((column == 0) | (column == 1)).all():
        return 0.0, 1.0
    return float(column.mean()), float(deviation(column)) or 1.0


def estimator_for(kind: Kind, classify: bool, settings: dict[str, float], chances: bool) -> Any:
    """An estimator for scaled data. A ridge without its `alpha` chooses one."""
    if kind == "linear":
        return LinearRegression()
    if kind == "ridge":
        return Ridge(settings["alpha"]) if settings else RidgeCV(_ALPHAS)
    options: dict[str, Any] = {"kernel": "rbf" if kind == "svm" else "linear", **settings}
    return SVC(probability=chances, **options) if classify else SVR(**options)


def least_squares(features: Columns, y: Array, weights: Array | None = None) -> LinearRegression:
    """It needs no scaling, so it reads the columns where they lie."""
    if len(y) < _IN_PLACE_ROWS:
        return LinearRegression().fit(features[:], y, weights)
    frame = pd.DataFrame(dict(enumerate(features.columns)), copy=False)
    return LinearRegression().fit(frame, y, weights)


def keep_line(kind: Kind, settings: dict[str, float], slopes: Any, offset: Any) -> Machine:
    return Machine(kind, settings, {"slopes": np.asarray(slopes), "offset": np.asarray(offset)})


def train(
    kind: Kind,
    settings: dict[str, float],
    data: Scaled,
    rows: Any = slice(None),
    weights: Array | None = None,
    chances: bool = True,
) -> Machine:
    """`chances` calibrates a classifier's probabilities, which `Machine.predict` relies on."""
    X, y, enough = data.X[rows], data.y[rows], _SUPPORT_PER_FEATURE * data.X.shape[1]
    if chances and data.classify and kind == "linear-svm" and np.bincount(y).min() > 2 * enough:
        line = estimator_for(kind, True, settings, chances=False).fit(X, y, weights)
        if line.n_support_.min() > enough:  # which spares the five fits of held-out calibration
            calibrate(line, X, y, np.ones(len(y), bool))
            return keep(kind, settings, line, data)
    estimator = estimator_for(kind, data.classify, settings, chances).fit(X, y, weights)
    if hasattr(estimator, "alpha_"):
        settings = {"alpha": float(estimator.alpha_)}
    return keep(kind, settings, estimator, data)


def calibrate(machine: Any, X: Array, y: Array, training: Array) -> None:
    """Give a linear SVC probabilities from its own `training` rows, which must be many."""
    values, sigmoids = X @ machine.coef_.T + machine.intercept_, []
    for at, pair in enumerate(pairs.class_pairs(len(machine.classes_))):
        first, second = (y == machine.classes_[side] for side in pair)
        rows = first | second
        rows = rows & training if (rows & training).any() else rows
        signs, ones = np.where(first[rows], 1.0, -1.0), np.ones(rows.sum())
        sigmoids += [*fit_sigmoids(np.array([0, len(ones)]), values[rows, at], signs, ones, ones)]
    machine._store_sigmoids(sigmoids)


def keep(kind: Kind, settings: dict[str, float], estimator: Any, data: Scaled) -> Machine:
    """The arrays of an estimator that was fitted on rows scaled as these are."""
    scaling = data.scaling
    if data.classify or kind == "svm":
        arrays = estimator.to_arrays()
        del arrays["n_features_in"]
        return Machine(kind, settings, scaling | arrays)
    slopes = np.ravel(estimator.coef_) * scaling["target_scale"] / scaling["scales"]
    level = np.ravel(estimator.intercept_)[0] * scaling["target_scale"] + scaling["target_centre"]
    return keep_line(kind, settings, slopes, level - slopes @ scaling["centres"])
