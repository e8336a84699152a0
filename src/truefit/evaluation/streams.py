"""Scores, intervals and baselines from blocks of predictions, by merging their summaries."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, Self

import numpy as np

from truefit.compute.compile import Array
from truefit.evaluation.findings.outcome import judge_scores
from truefit.evaluation.measures import Measure, choose_measures, one_of_each_family
from truefit.evaluation.predictions import Predictions, guessing
from truefit.evaluation.resampling import Cuts, Replicates, rows_by_part
from truefit.evaluation.result import Evaluation
from truefit.evaluation.scoring import Measured, assemble
from truefit.evaluation.target import Target
from truefit.metrics import LabelCounts
from truefit.metrics.parameters import silenced

_PARTS = 64  # the rows are dealt at random into these, whose spread gives the intervals

Blocks = Callable[[], Iterable[Predictions]]
# For each family, a summary (or None) of each part of the rows, and then one of the trivial guess.
Totals = dict[Hashable, list[Any]]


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
        families = one_of_each_family(self.measures)
        totals: Totals = {key: [None] * (_PARTS + 1) for key in families}
        for block in blocks:
            part = rng.integers(_PARTS, size=len(block.values), dtype=np.uint8)
            pieces = [*map(block.at, rows_by_part(part, _PARTS)), guessing(block, self.guess)]
            summaries = {
                key: [piece.summarise(measure) if len(piece.values) else None for piece in pieces]
                for key, measure in families.items()
            }
            totals = merge_totals(totals, summaries)
        return totals

    def finish(self, totals: Totals, seed: int, folds: int = 0) -> Evaluation:
        merged = {key: _all_and_all_but_one(each[:-1]) for key, each in totals.items()}
        cuts = Cuts(self.rows, None, self.rows, _PARTS, 1, seed)
        measured, counts = [], None
        with silenced():  # a constant guess leaves some metrics undefined
            for each in self.measures:
                whole, others = merged[each.family]
                varied = Replicates.of_jackknife(np.array([*map(each.figure_or_nan, others)]), cuts)
                baseline = each.figure(totals[each.family][-1])
                measured.append(Measured(each, each.figure(whole), baseline, varied))
                counts = whole if isinstance(whole, LabelCounts) else counts
        guesses = [np.argmax(self.guess)]
        result = assemble(measured, self.truth, counts, self.like.positive, guesses, cuts)
        result.findings = judge_scores(result, self.truth, folds)
        return result


def _all_and_all_but_one(parts: list[Any]) -> tuple[Any, list[Any]]:
    """The summary of all parts, and for each part that has rows, the summary of the others."""
    parts = list(filter(None, parts))
    *before, whole = accumulate([None, *parts], _merged)
    after = list(accumulate([None, *parts[:0:-1]], _merged))[::-1]
    return whole, list(map(_merged, before, after))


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
