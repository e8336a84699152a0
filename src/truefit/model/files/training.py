"""Train a machine without each fold in turn, and then one on all the rows."""

import operator
from collections.abc import Callable, Iterator
from functools import partial, reduce
from typing import Any

import numpy as np

from truefit.compute.compile import Array
from truefit.linear_model import LinearRegression
from truefit.model.files.features import Encoded, Encoder
from truefit.model.machine import Kind, Machine
from truefit.model.training import Scaled, calibrate, estimator_for, keep, keep_line, train
from truefit.solvers.least_squares.batch import Batch, Units, choose_units
from truefit.solvers.least_squares.moments import Moments, summarise

Trained = Iterator[tuple[Machine, Any]]  # each with the estimator that it came from
ByFold = dict[int, Moments]


def train_folds(kind: Kind, encoder: Encoder, sample: Encoded) -> Trained:
    """The sample gives the columns' scales, a ridge's alpha and a classifier's probabilities."""
    if kind == "linear":
        return _least_squares(encoder, sample)
    scaled = Scaled.of(sample.features, sample.y, bool(encoder.classes))
    return (_ridge if kind == "ridge" else _svm)(encoder, sample, scaled)


def _least_squares(encoder: Encoder, sample: Encoded) -> Trained:
    for moments in _training_moments(encoder, sample, lambda rows: (rows.features[:], rows.y)):
        line = _solved(LinearRegression(), moments)
        yield keep_line("linear", {}, line.coef_, line.intercept_), line


def _ridge(encoder: Encoder, sample: Encoded, scaled: Scaled) -> Trained:
    """The best alpha is the noise over the size of the slopes, whatever the number of rows."""
    scale = partial(_scale, scaled.scaling)
    for fold, moments in enumerate(_training_moments(encoder, sample, scale)):
        settings = train("ridge", {}, scaled, sample.folds != fold).settings
        line = _solved(estimator_for("ridge", False, settings, False), moments)
        yield keep("ridge", settings, line, scaled), line


def _svm(encoder: Encoder, sample: Encoded, scaled: Scaled) -> Trained:
    like = np.empty((0, scaled.X.shape[1] + 2))
    table = encoder.files.numbers().map(partial(_table, encoder, scaled.scaling, like))
    table = table.to_array(like)
    X, y = table[:, :-2], table[:, -2].astype(scaled.y.dtype)
    for fold in range(encoder.folds + 1):
        machine = estimator_for("linear-svm", scaled.classify, {}, chances=False)
        machine.fit(X, y, table[:, -1] != fold)
        if scaled.classify:
            calibrate(machine, scaled.X, scaled.y, sample.folds != fold)
        yield keep("linear-svm", {}, machine, scaled), machine


def _scale(scaling: dict[str, Array], rows: Encoded) -> tuple[Array, Array]:
    X = (rows.features[:] - scaling["centres"]) / scaling["scales"]
    return X, (rows.y - scaling.get("target_centre", 0)) / scaling.get("target_scale", 1)


def _table(encoder: Encoder, scaling: dict[str, Array], like: Array, number: int) -> Array:
    """One file's scaled features, then its target and its folds."""
    parts = [
        np.column_stack([*_scale(scaling, rows), rows.folds]) for rows in encoder.batches(number)
    ]
    return np.concatenate([like, *parts])


def _training_moments(
    encoder: Encoder, sample: Encoded, numbers: Callable[[Encoded], tuple[Array, Array]]
) -> Iterator[Moments]:
    """One pass gives each fold's moments, and any training set's are a sum of those."""
    X, y = numbers(sample)
    units = choose_units(Batch(X, y[:, None]), centre=True)
    by_fold = encoder.files.numbers().map(partial(_moments, encoder, numbers, units)).reduce(_add)
    for left_out in range(encoder.folds + 1):
        yield reduce(operator.add, (by_fold[at] for at in sorted(by_fold) if at != left_out))


def _moments(encoder: Encoder, numbers: Any, units: Units, number: int) -> ByFold:
    total: ByFold = {}
    for rows in encoder.batches(number):
        X, y = numbers(rows)
        batch, folds = Batch(X, y[:, None]), np.unique(rows.folds).tolist()
        total = _add(total, {at: summarise(batch[rows.folds == at], units) for at in folds})
    return total


def _add(one: ByFold, other: ByFold) -> ByFold:
    return one | other | {fold: one[fold] + other[fold] for fold in one.keys() & other.keys()}


def _solved(line: Any, moments: Moments) -> Any:
    line.n_features_in_ = len(moments.rounding)
    line._fit_moments(moments, np.float64, flat=True)
    return line
