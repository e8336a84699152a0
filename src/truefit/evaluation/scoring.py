"""Scores, intervals and baselines from predictions, whoever made them."""

import math
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from truefit.evaluation.findings.outcome import judge_scores
from truefit.evaluation.intervals import interval
from truefit.evaluation.measures import Measure, choose_measures
from truefit.evaluation.predictions import Predictions, trivial
from truefit.evaluation.resampling import Cuts, Replicates, all_but_one
from truefit.evaluation.result import Evaluation, Score, Task
from truefit.evaluation.target import read_groups, refuse_dask
from truefit.metrics import LabelCounts, precision_recall_fscore_support
from truefit.phrases import listed


@dataclass(frozen=True)
class Scored:
    """An evaluation, and the resampled values that a comparison pairs up."""

    evaluation: Evaluation
    replicates: dict[str, Replicates]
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


def score(
    made: Predictions, baseline: Predictions, measures: list[Measure], units: Any, seed: int
) -> Scored:
    rows, truth = len(made.values), made.truth
    rarest = rows if truth.labels is None else int(truth.counts[truth.counts > 0].min())
    cuts = Cuts.of(rows, units, rarest, seed)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of metrics that a subsample leaves undefined
        values, baselines = _measure(measures, made), _measure(measures, baseline)
        replicates = _resample(measures, made, cuts)
    baselines = {name: tidy_baseline(name, value) for name, value in baselines.items()}
    scores = {}
    for measure in measures:
        name = measure.name
        trials = min(cuts.count, _trials(measure, made, rarest))
        ends = interval(measure, values[name], baselines[name], replicates[name], cuts, trials)
        scores[name] = Score(values[name], *ends, baselines[name], measure.greater_is_better)
    evaluation = Evaluation(
        truth.task,
        scores,
        findings=[],
        n_rows=rows,
        method="given predictions",
        baseline=_in_words(baseline),
        target=truth.name,
        rows=np.arange(rows),
        truth=truth.decode(truth.values).copy(),
        predictions=truth.decode(made.values),
        decision=made.decision,
        probabilities=made.probabilities,
    )
    return Scored(with_classes(evaluation, made), replicates, cuts)


def tidy_baseline(name: str, value: float) -> float:
    """The mean scores 0, not 2e-15."""
    return round(value, 12) + 0.0 if name in ("r2", "explained_variance") else value


def _trials(measure: Measure, made: Predictions, rarest: int) -> int:
    """The rows that a share of exactly 0 or 1 rests on."""
    if made.truth.labels is None or measure.name == "accuracy":
        return len(made.values)
    if measure.options.get("average") != "binary":
        return rarest
    counted = made.values if measure.name == "precision" else made.truth.values
    return max(1, int(np.count_nonzero(counted == made.positive)))


def _in_words(baseline: Predictions) -> str:
    if baseline.truth.labels is None:
        return "always the mean"
    classes = baseline.truth.decode(np.flatnonzero(np.bincount(baseline.values))).tolist()
    return f"always {listed(classes)}" if len(classes) == 1 else "always the commonest class"


def with_classes(evaluation: Evaluation, made: Predictions, counts: Any = None) -> Evaluation:
    """`counts` are the `LabelCounts` of all rows, where `made` holds only some."""
    if made.truth.labels is None:
        return evaluation
    labels = made.truth.labels.tolist()
    counts = LabelCounts.of(made.truth.values, made.values) if counts is None else counts
    every = np.arange(len(labels))
    each: Any = precision_recall_fscore_support(counts, None, labels=every, zero_division=0.0)
    report = {
        str(label): {"precision": p, "recall": r, "f1-score": f, "support": int(n)}
        for label, p, r, f, n in zip(labels, *(part.tolist() for part in each), strict=True)
    }
    return replace(
        evaluation,
        labels=labels,
        pos_label=labels[made.positive] if len(labels) == 2 else None,
        confusion_matrix=counts.table(every),
        report=report,
    )


def _families(measures: list[Measure]) -> Iterator[list[Measure]]:
    """The measures that one summary of the rows serves. The user's functions stand alone."""
    families: dict[Any, list[Measure]] = {}
    for each in measures:
        threshold = each.options.get("threshold")
        key = (each.metric.summary, threshold) if each.metric else each.name
        families.setdefault(key, []).append(each)
    return iter(families.values())


def _measure(measures: list[Measure], made: Predictions) -> dict[str, float]:
    values: dict[str, float] = {}
    for family in _families(measures):
        summary = made.summarise(family[0])
        values |= {each.name: figure_of(each, summary) for each in family}
    return values


def _resample(measures: list[Measure], made: Predictions, cuts: Cuts) -> dict[str, Replicates]:
    families = list(_families(measures))
    values: dict[str, list[float]] = {each.name: [] for each in measures}
    for cut in cuts:
        parts = [made.at(rows) for rows in cut]
        for family in families:
            summaries = [part.summarise(family[0]) for part in parts]
            for summary in all_but_one(summaries) if _merges(family[0]) else summaries:
                for each in family:
                    values[each.name].append(_or_nan(figure_of, each, summary))
    share = {True: 1 - 1 / cuts.parts, False: 1 / cuts.parts}
    return {m.name: Replicates(np.array(values[m.name]), share[_merges(m)]) for m in measures}


def _merges(measure: Measure) -> bool:
    return measure.metric is not None and measure.metric.streams


def figure_of(measure: Measure, summary: Any) -> float:
    """A measure of a summary, which is a list where each class has its own."""
    if measure.function is not None:
        value = measure.function(*summary)
        if np.ndim(value):
            raise ValueError(f'the metric "{measure.name}" must return one number')
        return float(value)
    assert measure.metric is not None
    if isinstance(summary, list):
        return (
            float(np.mean([figure_of(measure, each) for each in summary])) if summary else math.nan
        )
    return float(measure.metric.from_summary(summary, **measure.options))


def _or_nan(function: Callable[..., float], *arguments: Any) -> float:
    try:
        return function(*arguments)
    except (ValueError, ZeroDivisionError):  # a subsample may lack a class
        return math.nan
