"""Scores, intervals and baselines from predictions, whoever made them."""

import warnings
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from truefit.compute.threads import serial_blas
from truefit.evaluation.findings.outcome import judge_scores
from truefit.evaluation.intervals import interval
from truefit.evaluation.jackknife import Jackknife
from truefit.evaluation.measures import Measure, choose_measures, one_of_each_family
from truefit.evaluation.predictions import Predictions, trivial
from truefit.evaluation.resampling import Cuts, Replicates
from truefit.evaluation.result import Evaluation, Score, Task
from truefit.evaluation.target import Target, read_groups, refuse_dask
from truefit.metrics import LabelCounts, precision_recall_fscore_support
from truefit.metrics.parameters import silenced
from truefit.phrases import listed


class Measured(NamedTuple):
    """All that a score with its interval is made from."""

    measure: Measure
    value: float
    baseline: float
    replicates: Replicates


@dataclass(frozen=True)
class Scored:
    """An evaluation, and the resampled values that a comparison pairs up."""

    evaluation: Evaluation
    measured: dict[str, Measured]
    cuts: Cuts


def score_predictions(
    y_true: Any,
    y_pred: Any,
    *,
    task: Task,
    metrics: Any = None,
    threshold: float | None = None,
    groups: Any = None,
    y_score: Any = None,
    y_proba: Any = None,
    pos_label: Any = None,
    random_state: Any = 0,
) -> Evaluation:
    """Judge anyone's predictions: every fitting metric, with an interval and a baseline.

    `task` is "regression" or "classification". For two classes, `y_score` ranks the rows, higher
    for `pos_label`. `y_proba` has a column for each label in sorted order, or is flat and holds
    the probability of `pos_label`. The other options are those of `evaluate`.
    """
    refuse_dask(y_true=y_true, y_pred=y_pred, groups=groups, y_score=y_score, y_proba=y_proba)
    if task not in ("regression", "classification"):
        raise ValueError(f'task must be "regression" or "classification", not {task!r}')
    made = Predictions.read(y_true, y_pred, task, y_score, y_proba, pos_label)
    units = None if groups is None else read_groups(groups, len(made.values))
    measures = choose_measures(metrics, threshold, made.truth, made.available, made.positive)
    baseline, seed = trivial(made, made.truth), seed_of(random_state)
    result = score(made, baseline, measures, units, seed).evaluation
    result.findings = judge_scores(result, made.truth, folds=0)
    return result


def seed_of(random_state: Any) -> int:
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31))
    return int(np.random.default_rng(random_state).integers(2**31))


@serial_blas()  # waking its threads takes longer than these sums
def score(
    made: Predictions, baseline: Predictions, measures: list[Measure], units: Any, seed: int
) -> Scored:
    """The rows of each of the `units` err together."""
    truth = made.truth
    cuts = Cuts.of(len(made.values), units, truth.rarest, seed)
    counts = None if truth.labels is None else LabelCounts.of(truth.values, made.values)
    users_own = any(each.function for each in measures)
    # A constant guess or a subsample leaves some metrics undefined.
    with silenced(), warnings.catch_warnings(action="ignore") if users_own else nullcontext():
        values, baselines = _figures(measures, made), _figures(measures, baseline)
        jackknife = Jackknife(made, counts, cuts)
        quick = {m.name: found for m in measures if (found := jackknife.of(m, values[m.name]))}
        replicates = quick | _resample([m for m in measures if m.name not in quick], made, cuts)
    measured = [
        Measured(m, values[m.name], baselines[m.name], replicates[m.name]) for m in measures
    ]
    evaluation = assemble(measured, truth, counts, made.positive, baseline.values, cuts)
    evaluation.target, evaluation.rows = truth.name, np.arange(cuts.rows)
    evaluation.truth = truth.decode(truth.values).copy()
    evaluation.predictions = truth.decode(made.values)
    evaluation.decision, evaluation.probabilities = made.decision, made.probabilities
    return Scored(evaluation, {each.measure.name: each for each in measured}, cuts)


def _figures(measures: list[Measure], made: Predictions) -> dict[str, float]:
    summaries = {key: made.summarise(each) for key, each in one_of_each_family(measures).items()}
    return {each.name: each.figure(summaries[each.family]) for each in measures}


def _resample(measures: list[Measure], made: Predictions, cuts: Cuts) -> dict[str, Replicates]:
    if not measures:
        return {}
    families, table = one_of_each_family(measures), []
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
    truth: Target,
    counts: LabelCounts | None,
    positive: int,
    guesses: Any,
    cuts: Cuts,
) -> Evaluation:
    """An evaluation without rows or findings. `guesses` are the baseline's predictions."""
    result = Evaluation(truth.task, {}, [], cuts.rows, "given predictions", "always the mean")
    if counts is not None:
        _add_classes(result, truth, counts, positive)
        guessed = truth.decode(np.flatnonzero(np.bincount(guesses))).tolist()
        result.baseline = f"always {'the commonest class' if guessed[1:] else listed(guessed)}"
    with np.errstate(all="ignore"):
        for measure, value, baseline, replicates in measured:
            if measure.name in ("r2", "explained_variance"):
                baseline = round(baseline, 12) + 0.0  # the mean scores 0, not 2e-15
            ends = interval(measure, value, baseline, replicates, cuts, trials_of(measure, result))
            value, low, high, baseline = (
                each * (cuts.rows if measure.total else 1) for each in (value, *ends, baseline)
            )
            result.scores[measure.name] = Score(
                value, low, high, baseline, measure.greater_is_better
            )
    return result


def _add_classes(result: Evaluation, truth: Target, counts: LabelCounts, positive: int) -> None:
    every = np.arange(len(truth.counts))
    result.labels = labels = truth.decode(every).tolist()
    result.pos_label = labels[positive] if len(labels) == 2 else None
    result.confusion_matrix = counts.table(every)
    each: Any = precision_recall_fscore_support(counts, None, labels=every, zero_division=0.0)
    result.report = {
        str(label): {"precision": p, "recall": r, "f1-score": f, "support": int(n)}
        for label, p, r, f, n in zip(labels, *(part.tolist() for part in each), strict=True)
    }


def trials_of(measure: Measure, result: Evaluation) -> float:
    """The rows that a figure rests on: of two classes, mostly those of the rarer."""
    name, average = measure.metric and measure.metric.name, measure.options.get("average")
    if result.task == "regression" or name == "accuracy" or average == "micro":
        return result.n_rows
    sizes = result.confusion_matrix.sum(axis=0 if name == "precision" else 1)
    if average == "binary":
        return max(1, int(sizes[(result.labels or []).index(result.pos_label)]))
    sizes = sizes[sizes > 0].tolist()
    if average == "macro" or name in ("balanced_accuracy", "roc_auc", "average_precision"):
        return float(min(sizes) * max(len(sizes) / 2, 1) ** 2)  # each class has its equal say
    return float(sum(sizes) - max(sizes) or result.n_rows)
