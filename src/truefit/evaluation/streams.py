"""Scores, intervals and baselines from blocks of predictions, by merging their summaries."""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Self

import numpy as np

from truefit.compute.compile import Array
from truefit.evaluation.findings.outcome import judge_scores
from truefit.evaluation.intervals import interval
from truefit.evaluation.measures import Measure, choose_measures
from truefit.evaluation.predictions import Predictions
from truefit.evaluation.resampling import Cuts, Replicates, all_but_one
from truefit.evaluation.result import Evaluation, Score
from truefit.evaluation.scoring import figure_of, tidy_baseline, with_classes
from truefit.evaluation.target import Target
from truefit.metrics import LabelCounts
from truefit.phrases import listed

_PARTS = 64  # the rows are dealt at random into these, whose spread gives the intervals

Blocks = Callable[[], Iterable[Predictions]]
# For each family, a summary (or None) of each part of the rows, and then one of the trivial guess.
Totals = dict[Any, list[Any]]


def score_blocks(blocks: Blocks, metric: Any, threshold: float | None, seed: int) -> Evaluation:
    """What `score_predictions` gives for the metrics with a fixed-size summary, in two passes."""
    first = next(iter(blocks()))
    scheme = Scheme.of(first, *_survey(blocks(), first.truth), metric, threshold)
    return scheme.finish(scheme.summarise(blocks(), np.random.default_rng(seed)), seed)


@dataclass(frozen=True)
class Scheme:
    """What is measured, and against which guess. Its summaries of any blocks merge."""

    like: Predictions  # without rows
    rows: int
    guess: Any  # the mean, or the class shares
    truth: Target  # a stand-in that knows the zeros or the classes
    measures: list[Measure]

    @classmethod
    def of(
        cls, like: Predictions, rows: int, guess: Any, truth: Target, metric: Any, threshold: Any
    ) -> Self:
        wanted = choose_measures(metric, threshold, truth, like.available, like.positive)
        measures = [each for each in wanted if each.metric is not None and each.metric.streams]
        return cls(like.at(slice(0)), rows, guess, truth, measures)

    def summarise(self, blocks: Iterable[Predictions], rng: Any) -> Totals:
        return _summarise(blocks, {_family(each): each for each in self.measures}, self.guess, rng)

    def finish(self, totals: Totals, seed: int, folds: int = 0) -> Evaluation:
        rows, truth, scores = self.rows, self.truth, {}
        parts = {key: list(filter(None, each[:-1])) for key, each in totals.items()}
        others = {key: all_but_one(summaries) for key, summaries in parts.items()}
        rarest = rows if truth.labels is None else int(truth.counts[truth.counts > 0].min())
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of metrics that a constant guess leaves undefined
            for each in self.measures:
                key = _family(each)
                summaries = [others[key][0].merge(parts[key][0]), totals[key][-1], *others[key]]
                value, baseline, *varied = (figure_of(each, summary) for summary in summaries)
                baseline = tidy_baseline(each.name, baseline)
                replicates = Replicates(np.array(varied), 1 - 1 / len(varied))
                cuts = Cuts(rows, None, rows, len(varied), 1, seed)
                trials = rows if each.name == "accuracy" else rarest
                ends = interval(each, value, baseline, replicates, cuts, trials)
                scores[each.name] = Score(value, *ends, baseline, each.greater_is_better)
        found = Evaluation(truth.task, scores, [], rows, "given predictions", "always the mean")
        if truth.labels is not None:
            found = with_classes(found, self.like, reduce(LabelCounts.merge, parts[LabelCounts]))
            found.baseline = f"always {listed([truth.labels[self.guess.argmax()]])}"
        found.findings = judge_scores(found, truth, folds)
        return found


def merge_totals(one: Totals, other: Totals) -> Totals:
    return {key: list(map(_merged, one[key], other[key])) for key in one}


def _merged(one: Any, other: Any) -> Any:
    return one.merge(other) if one and other else one or other


def counted_classes(labels: Array, counts: Array) -> Target:
    """A stand-in for rows with so many of each class."""
    truth = Target(np.flatnonzero(counts), labels)
    vars(truth)["counts"] = counts.astype(np.int64)
    return truth


def _survey(blocks: Iterable[Predictions], like: Target) -> tuple[int, Any, Target]:
    """The rows, their mean or class shares, and a stand-in that knows their zeros or classes."""
    rows, total, least = 0, np.zeros(()), np.inf
    for block in blocks:
        values = block.truth.values
        rows, least = rows + len(values), min(least, np.abs(values).min())
        offsets = like.labels is None  # summed about one value, a constant's mean is exact
        total = total + ((values - like.values[0]).sum() if offsets else block.truth.counts)
    if like.labels is None:
        return rows, like.values[0] + total / rows, Target(np.array([least]))
    return rows, total / rows, counted_classes(like.labels, total)


def _family(measure: Measure) -> Any:
    """Measures of one family read the same summary."""
    assert measure.metric is not None
    if measure.metric.takes == "labels":
        return LabelCounts
    return measure.metric.summary, measure.options.get("threshold")


def _summarise(
    blocks: Iterable[Predictions], families: dict[Any, Measure], guess: Any, rng: Any
) -> Totals:
    totals: Totals = {key: [None] * (_PARTS + 1) for key in families}
    for block in blocks:
        rows = len(block.values)
        dealt = rng.integers(_PARTS, size=rows, dtype=np.uint8)
        ends = np.bincount(dealt, minlength=_PARTS).cumsum()[:-1]
        pieces = [block.at(part) for part in np.split(dealt.argsort(kind="stable"), ends)]
        constant = np.full(rows, guess.argmax() if np.ndim(guess) else guess)
        shares = None if block.probabilities is None else np.tile(guess, (rows, 1))
        pieces.append(replace(block, values=constant, probabilities=shares))
        for key, measure in families.items():
            for at, piece in enumerate(pieces):
                if len(piece.values):
                    totals[key][at] = _merged(totals[key][at], _summary(piece, key, measure))
    return totals


def _summary(made: Predictions, family: Any, measure: Measure) -> Any:
    if family is LabelCounts:
        return LabelCounts.of(made.truth.values, made.values)
    return made.summarise(measure)
