"""Fit one fold and predict its test rows. This is the part that a cluster runs."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sklearn import config_context, get_config
from sklearn.base import BaseEstimator, clone

from truefit.compute.compile import Array
from truefit.evaluation.columns import Features, take
from truefit.evaluation.convergence import convergence_warnings
from truefit.evaluation.findings.fits import FitNotes
from truefit.evaluation.findings.scales import inspect_scales, last_step
from truefit.evaluation.folds import Split
from truefit.evaluation.importance import shuffled_losses
from truefit.evaluation.predictions import Predictions
from truefit.evaluation.target import Target
from truefit.linear_model import LinearRegression, Ridge

_TRAINING_ROWS = 5000  # of the last fold, predicted again to see whether the model overfits
_SHUFFLED_ROWS = 2000  # over all folds, for each column's importance
_TYPICAL_ROWS = 1000  # of the last fold, to see the scales of what the model receives
_LEAST_DONORS = 20  # test rows, for a column to be shuffled among them alone
_LARGE = 200_000  # values; from here on, weighting rows out is quicker than copying the others
_TALL = 4  # rows for each column, from which that holds


@dataclass(frozen=True)
class Job:
    """What all folds share, apart from X."""

    estimator: BaseEstimator
    precomputed: bool  # whether X is a kernel, whose columns are rows too
    target: Target
    together: Array | None  # a number for each row, which an estimator's own folds must respect
    positive: int
    folds: int
    seed: int
    importance: bool = False
    extract: Callable[[Any], object] | None = None
    config: dict[str, Any] = field(default_factory=get_config)  # a worker does not inherit it


@dataclass(frozen=True)
class FoldResult:
    held_out: Predictions
    notes: FitNotes
    importance: Array | None = None  # the loss that shuffling each column adds
    extract: object = None


def fit_fold(job: Job, X: Features, split: Split, number: int) -> FoldResult:
    target = job.target
    train = split.train(len(target))
    truth = target.at(split.test)
    if target.labels is not None and np.ptp(target.values[train]) == 0:
        return FoldResult(_one_class(job, target.at(train), truth), FitNotes())
    model = clone(job.estimator)
    in_place = not job.precomputed and _fits_in_place(model, X)

    def features(rows: Array) -> Features:
        return take(take(X, rows).T, train).T if job.precomputed else take(X, rows)

    with config_context(**job.config):
        with convergence_warnings() as heard:
            if in_place:
                weights = split.weights(len(target))
                if target.weights is not None:
                    weights *= target.weights
                keywords = _fit_keywords(model, None, job.together)
                model.fit(X, target.decode(target.values), weights, **keywords)
            else:
                known = target.at(train)
                together = None if job.together is None else job.together[train]
                keywords = _fit_keywords(model, known.weights, together)
                model.fit(features(train), target.decode(known.values), **keywords)
        if in_place and target.labels is None:  # reading all rows is quicker than gathering some
            held_out = Predictions(truth, truth.encode(model.predict(X)[split.test]))
        else:
            held_out = _predict(model, features(split.test), truth, job.positive)
        converged = not heard and not getattr(last_step(model), "fit_status_", 0)
        notes = FitNotes(converged, heard[0] if heard else "")
        importance = _importance(job, model, X, split, number)
        if number == job.folds - 1:  # in time order, it has seen the most rows
            notes = _examine(model, notes, features, job, train)
        extract = job.extract(model) if job.extract else None
    return FoldResult(held_out, notes, importance, extract)


def _importance(
    job: Job, model: BaseEstimator, X: Features, split: Split, number: int
) -> Array | None:
    if not job.importance or job.precomputed:
        return None
    rng = np.random.default_rng([job.seed, number])
    rows = _some(split.test, _SHUFFLED_ROWS // job.folds + 1, rng)
    donors = split.test if len(split.test) > _LEAST_DONORS else split.train(len(job.target))
    return shuffled_losses(model, X, job.target, rows, rng.choice(donors, len(rows)))


def _examine(
    model: BaseEstimator,
    notes: FitNotes,
    features: Callable[[Array], Features],
    job: Job,
    train: Array,
) -> FitNotes:
    rng = np.random.default_rng([job.seed, job.folds - 1])
    seen = _some(train, _TRAINING_ROWS, rng)
    typical = _some(train, _TYPICAL_ROWS, rng)
    return replace(
        notes,
        linear=hasattr(last_step(model), "coef_"),
        unscaled=inspect_scales(model, features(typical), job.target.at(typical)),
        training_rows=seen,
        in_sample=Predictions(
            job.target.at(seen), job.target.encode(model.predict(features(seen)))
        ),
    )


def _some(rows: Array, most: int, rng: np.random.Generator) -> Array:
    return rows if len(rows) <= most else np.sort(rng.choice(rows, most, replace=False))


def _fits_in_place(model: BaseEstimator, X: Features) -> bool:
    """Whether `fit(X, y, weights)` on all rows should stand for a fit on the weighted ones."""
    ours = type(model) in (LinearRegression, Ridge)
    able = ours or getattr(model, "zero_weight_is_absent", False)
    shape = getattr(X, "shape", (0,))
    return bool(able) and shape[0] * shape[-1] >= _LARGE and shape[0] > _TALL * shape[-1]


def _fit_keywords(
    model: BaseEstimator, weights: Array | None, together: Array | None
) -> dict[str, Array]:
    """For a pipeline's last step. A model that cross-validates keeps the same rows together."""
    if hasattr(model, "steps"):
        name, last = model.steps[-1]
        inner = _fit_keywords(last, weights, together)
        return {f"{name}__{key}": value for key, value in inner.items()}
    keywords = {} if weights is None else {"sample_weight": weights}
    if together is not None and _takes_groups(model):
        keywords["groups"] = together
    return keywords


def _takes_groups(model: BaseEstimator) -> bool:
    splitter = type(getattr(model, "cv", None)).__name__
    searches = hasattr(model, "refit") and hasattr(model, "estimator") and "Group" in splitter
    return searches or "groups" in inspect.signature(model.fit).parameters


def _predict(model: BaseEstimator, X: Features, truth: Target, positive: int) -> Predictions:
    values = truth.encode(model.predict(X))
    if len(values) != len(truth):
        raise ValueError(f"the estimator made {len(values)} predictions for {len(truth)} rows")
    made = Predictions(truth, values, positive)
    if truth.labels is None:
        return made
    binary = len(truth.labels) == 2
    if hasattr(model, "predict_proba"):
        known = truth.encode(model.classes_) if hasattr(model, "classes_") else slice(None)
        table = np.zeros((len(truth), len(truth.labels)))
        table[:, known] = model.predict_proba(X)
        return replace(made, probabilities=table, decision=table[:, positive] if binary else None)
    if binary and hasattr(model, "decision_function"):
        decision = np.asarray(model.decision_function(X), np.float64).ravel()
        return replace(made, decision=decision if positive else -decision)
    return made


def _one_class(job: Job, known: Target, truth: Target) -> Predictions:
    """Most estimators refuse a single class, and all would have to predict it."""
    decision = np.empty(0) if len(known.counts) == 2 else None
    table = np.empty(0) if hasattr(job.estimator, "predict_proba") else None
    return Predictions(truth, truth.values, job.positive, decision, table).trivial(known.marginal)
