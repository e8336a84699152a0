"""Fit one fold and predict its test rows. This is the part that a cluster runs."""

import inspect
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import clone

from truefit.compute.compile import Array
from truefit.evaluation.columns import take
from truefit.evaluation.convergence import convergence_warnings
from truefit.evaluation.findings.outcome import FitNotes
from truefit.evaluation.findings.scales import inspect_scales, last_step
from truefit.evaluation.folds import Split
from truefit.evaluation.importance import shuffled_losses
from truefit.evaluation.predictions import Predictions, trivial
from truefit.evaluation.target import Target
from truefit.linear_model import LinearRegression, Ridge

_TRAINING_ROWS = 5000  # of the last fold, predicted again to see whether the model overfits
_SHUFFLED_ROWS = 2000  # over all folds, for each column's importance
_TYPICAL_ROWS = 1000  # of the last fold, to see the scales of what the model receives
_LEAST_DONORS = 20  # test rows, for a column to be shuffled among them alone
_LARGE = 200_000  # values; from here on, weighting rows out is quicker than copying the others


@dataclass(frozen=True)
class Job:
    """What all folds share, apart from the data."""

    estimator: Any
    positive: int
    folds: int
    pairwise: bool
    importance: bool
    seed: int
    config: dict[str, Any]  # scikit-learn's, which a worker does not inherit


@dataclass(frozen=True)
class Fitted:
    test: Predictions
    notes: FitNotes
    importance: Array | None = None  # the loss that shuffling each column adds


def fit_fold(job: Job, X: Any, target: Target, units: Any, split: Split, number: int) -> Fitted:
    train = split.train(len(target.values))
    if target.labels is not None and np.ptp(target.values[train]) == 0:
        return Fitted(_one_class(job, target.at(train), target.at(split.test)), FitNotes())

    def features(chosen: Array) -> Any:
        return take(take(X, chosen).T, train).T if job.pairwise else take(X, chosen)

    model, in_place = clone(job.estimator), _fits_in_place(job, X)
    with config_context(**job.config):
        with convergence_warnings() as heard:
            if in_place:
                y, weights = target.decode(target.values), split.weights(len(target.values))
                model.fit(X, y, weights, **_groups(model, units, slice(None)))
            else:
                y = target.decode(target.values[train])
                model.fit(features(train), y, **_groups(model, units, train))
        truth = target.at(split.test)
        if in_place and target.labels is None:  # reading all rows is quicker than gathering some
            test = Predictions(truth, truth.encode(model.predict(X)[split.test]))
        else:
            test = _predict(model, features(split.test), truth, job.positive)
        final = last_step(model)
        converged = not heard and not getattr(final, "fit_status_", 0)
        notes = FitNotes(converged, heard[0] if heard else "")
        if number == job.folds - 1:  # in time order, it has seen the most rows
            rng = np.random.default_rng([job.seed, number])
            seen, typical = _some(train, _TRAINING_ROWS, rng), _some(train, _TYPICAL_ROWS, rng)
            notes = replace(
                notes,
                linear=hasattr(final, "coef_"),
                unscaled=inspect_scales(model, features(typical), target.at(typical)),
                training=(seen, target.encode(model.predict(features(seen)))),
            )
        return Fitted(test, notes, _importance(job, model, X, target, split, number))


def _importance(
    job: Job, model: Any, X: Any, target: Target, split: Split, number: int
) -> Array | None:
    if not job.importance or job.pairwise:
        return None
    rng = np.random.default_rng([job.seed, number])
    few = _some(split.test, _SHUFFLED_ROWS // job.folds + 1, rng)
    donors = split.test if len(split.test) > _LEAST_DONORS else split.train(len(target.values))
    return shuffled_losses(model, X, target, few, rng.choice(donors, len(few)))


def _some(rows: Array, most: int, rng: np.random.Generator) -> Array:
    return rows if len(rows) <= most else np.sort(rng.choice(rows, most, replace=False))


def _fits_in_place(job: Job, X: Any) -> bool:
    """Whether `fit(X, y, weights)` on all rows can stand for a fit on the weighted ones."""
    ours = type(job.estimator) in (LinearRegression, Ridge)
    able = ours or getattr(job.estimator, "zero_weight_is_absent", False)
    shape = getattr(X, "shape", (0,))
    return (
        bool(able)
        and not job.pairwise
        and shape[0] * shape[-1] >= _LARGE
        and shape[0] > 4 * shape[-1]
    )


def _groups(model: Any, units: Array | None, rows: Any) -> dict[str, Any]:
    """A model that cross-validates inside its fit must keep the same rows together."""
    if units is None:
        return {}
    if hasattr(model, "steps"):
        name, last = model.steps[-1]
        return {f"{name}__{key}": value for key, value in _groups(last, units, rows).items()}
    named = "groups" in inspect.signature(model.fit).parameters
    splitter = type(getattr(model, "cv", None)).__name__
    searches = hasattr(model, "refit") and hasattr(model, "estimator") and "Group" in splitter
    return {"groups": units[rows]} if named or searches else {}


def _predict(model: Any, X: Any, truth: Target, positive: int) -> Predictions:
    made = Predictions(truth, truth.encode(model.predict(X)), positive)
    if len(made.values) != len(truth.values):
        raise ValueError(
            f"the estimator made {len(made.values)} predictions for {len(truth.values)} rows"
        )
    if truth.labels is None:
        return made
    binary = len(truth.labels) == 2
    known = truth.encode(model.classes_) if hasattr(model, "classes_") else slice(None)
    if hasattr(model, "predict_proba"):
        table = np.zeros((len(made.values), len(truth.labels)))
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
    return trivial(Predictions(truth, truth.values, job.positive, decision, table), known)
