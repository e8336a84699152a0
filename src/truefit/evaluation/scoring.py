"""Scores, intervals and baselines from predictions, whoever made them."""

import warnings
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from truefit.compute.compile import Array
from truefit.compute.threads import serial_blas
from truefit.evaluation.decisions import cutoff_table
from truefit.evaluation.findings.scores import judge_scores
from truefit.evaluation.intervals import Measured, score_intervals
from truefit.evaluation.jackknife import Jackknife
from truefit.evaluation.losses import UNEXPLAINED
from truefit.evaluation.measures import Measure, one_of_each_family
from truefit.evaluation.parameters import Metrics, RandomState, seed_of, with_shared_help
from truefit.evaluation.predictions import Predictions
from truefit.evaluation.resampling import Cuts, Replicates
from truefit.evaluation.result import Evaluation, Score, Task
from truefit.evaluation.target import read_groups, require_in_memory
from truefit.metrics import LabelCounts, precision_recall_fscore_support
from truefit.metrics.warn import silenced
from truefit.prose import scores as wording


@dataclass(frozen=True)
class Scored:
    """An evaluation, and the resampled values that a comparison pairs up."""

    evaluation: Evaluation
    measured: dict[str, Measured]
    cuts: Cuts


@with_shared_help
def score_predictions(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    task: Task,
    sample_weight: ArrayLike | None = None,
    metrics: Metrics = None,
    threshold: float | None = None,
    groups: ArrayLike | None = None,
    y_score: ArrayLike | None = None,
    y_proba: ArrayLike | None = None,
    pos_label: object = None,
    random_state: RandomState = 0,
) -> Evaluation:
    """Judge anyone's predictions: every fitting metric, with an interval and a baseline.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,)
        The true and the predicted numbers or labels.
    task : {"regression", "classification"}
        Which of the two they are.
    {metrics}
    groups : array-like of shape (n_samples,), optional
        A label for each row. The intervals allow for a group's rows erring together.
    y_score : array-like of shape (n_samples,), optional
        For two classes, a score that is higher for `pos_label`.
    y_proba : array-like of shape (n_samples, n_classes) or (n_samples,), optional
        The probability of each label in sorted order or, if flat, that of `pos_label`.
    random_state : int, RandomState, Generator or None, default=0
        Seeds the intervals.

    Returns
    -------
    Evaluation
        Each score with its interval and baseline, and the findings.

    Examples
    --------
    >>> result = score_predictions([1, 2, 3, 6], [1, 2, 4, 5], task="regression")
    >>> result.scores["mae"].value, result.scores["mae"].baseline
    (0.5, 1.5)
    """
    require_in_memory(y_true=y_true, y_pred=y_pred, groups=groups, y_score=y_score, y_proba=y_proba)
    if task not in ("regression", "classification"):
        raise ValueError(f'task must be "regression" or "classification", not {task!r}')
    made = Predictions.read(y_true, y_pred, task, pos_label).with_scores(y_score, y_proba)
    made = replace(made, truth=made.truth.weighted(sample_weight))
    units = read_groups(groups, len(made.truth))
    measures = made.measures(metrics, threshold)
    baseline = made.trivial(made.truth.marginal)
    result = score(made, baseline, measures, units, seed_of(random_state)).evaluation
    result.findings = judge_scores(result, made.truth.marginal)
    return result


@serial_blas()  # waking its threads takes longer than these sums
def score(
    made: Predictions,
    baseline: Predictions,
    measures: list[Measure],
    units: Array | None,
    seed: int,
) -> Scored:
    """The rows of each of the `units` err together."""
    truth = made.truth
    cuts = Cuts.of(len(made.values), units, truth.rarest, seed)
    counts = (
        None if truth.labels is None else LabelCounts.of(truth.values, made.values, truth.weights)
    )
    # A constant guess or a subsample leaves some metrics undefined. Warning filters are not
    # thread-safe, so they are touched only for a user's own function.
    users_own = any(each.function for each in measures)
    ignored = warnings.catch_warnings(action="ignore") if users_own else nullcontext()
    with silenced(), ignored:
        values = _figures(measures, made)
        baselines = _figures(measures, baseline)
        jackknife = Jackknife(made, counts, cuts)
        jackknifed = {each.name: jackknife.of(each, values[each.name]) for each in measures}
        resampled = _resample([each for each in measures if not jackknifed[each.name]], made, cuts)
    replicates = {name: found or resampled[name] for name, found in jackknifed.items()}
    measured = [
        Measured(each, values[each.name], baselines[each.name], replicates[each.name])
        for each in measures
    ]
    weight = None if truth.weights is None else float(truth.weights.sum())
    evaluation = assemble(
        measured, truth.labels, counts, made.positive, baseline.values, cuts, weight
    )
    evaluation.target = truth.name
    evaluation.rows = np.arange(cuts.rows)
    evaluation.truth = truth.decode(truth.values).copy()
    evaluation.predictions = truth.decode(made.values)
    evaluation.weights = truth.weights
    evaluation.weighted = truth.weights is not None
    evaluation.decision = made.decision
    evaluation.probabilities = made.probabilities
    evaluation.cutoffs = cutoff_table(evaluation)
    return Scored(evaluation, {each.measure.name: each for each in measured}, cuts)


def _figures(measures: list[Measure], made: Predictions) -> dict[str, float]:
    summaries = {key: made.summarise(each) for key, each in one_of_each_family(measures).items()}
    return {each.name: each.figure(summaries[each.family]) for each in measures}


def _resample(measures: list[Measure], made: Predictions, cuts: Cuts) -> dict[str, Replicates]:
    """Each measure on random subsamples, for those that the jackknife has no formula for."""
    if not measures:
        return {}
    families = one_of_each_family(measures)
    table = []
    for part in (made.at(rows) for cut in cuts for rows in cut):
        summaries = {key: part.summarise(each) for key, each in families.items()}
        table.append([each.figure_or_nan(summaries[each.family]) for each in measures])
    columns = np.reshape(table, (-1, len(measures))).T
    return {
        each.name: Replicates(values, 1 / cuts.parts, cuts.freedom)
        for each, values in zip(measures, columns, strict=True)
    }


def assemble(
    measured: list[Measured],
    labels: Array | None,
    counts: LabelCounts | None,
    positive: int,
    guesses: Array,
    cuts: Cuts,
    weight: float | None = None,
) -> Evaluation:
    """An evaluation without rows or findings. `guesses` are the baseline's predictions.

    `weight` is the total of any weights.
    """
    task: Task = "regression" if labels is None else "classification"
    guessed = [] if labels is None else labels[np.flatnonzero(np.bincount(guesses))].tolist()
    result = Evaluation(task, {}, [], cuts.rows, wording.GIVEN_PREDICTIONS, wording.guess(guessed))
    if labels is not None and counts is not None:
        _add_classes(result, labels.tolist(), counts, positive)
    intervals = score_intervals(measured, result.confusion_matrix, cuts)
    for (measure, value, baseline, _), ends in zip(measured, intervals, strict=True):
        if measure.form in UNEXPLAINED:
            baseline = round(baseline, 12) + 0.0  # the mean scores 0, not 2e-15
        scale = (cuts.rows if weight is None else weight) if measure.total else 1
        value, low, high, baseline = (scale * each for each in (value, *ends, baseline))
        result.scores[measure.name] = Score(value, low, high, baseline, measure.greater_is_better)
    return result


def _add_classes(result: Evaluation, labels: list[Any], counts: LabelCounts, positive: int) -> None:
    every = np.arange(len(labels))
    result.labels = labels
    result.pos_label = labels[positive] if len(labels) == 2 else None
    table = counts.table(every)
    result.confusion_matrix = np.rint(table * (result.n_rows / table.sum())).astype(np.int64)
    each: Any = precision_recall_fscore_support(counts, None, labels=every, zero_division=0.0)
    support = result.confusion_matrix.sum(axis=1)
    result.report = {
        str(label): {"precision": p, "recall": r, "f1-score": f, "support": int(n)}
        for label, p, r, f, n in zip(
            labels, *(part.tolist() for part in [*each[:3], support]), strict=True
        )
    }
