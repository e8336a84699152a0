"""Scores, intervals and baselines from blocks of predictions, by merging their summaries."""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from truefit.evaluation.findings.outcome import judge_scores
from truefit.evaluation.intervals import interval
from truefit.evaluation.layout import listed
from truefit.evaluation.measures import Measure, choose_measures
from truefit.evaluation.predictions import Predictions
from truefit.evaluation.resampling import Cuts, Replicates, all_but_one
from truefit.evaluation.result import Evaluation, Score
from truefit.evaluation.scoring import figure_of, with_classes
from truefit.evaluation.target import Target
from truefit.metrics import LabelCounts

_PARTS = 64  # the rows are dealt at random into these, whose spread gives the intervals

Blocks = Callable[[], Iterable[Predictions]]


def score_blocks(blocks: Blocks, metric: Any, threshold: float | None, seed: int) -> Evaluation:
    """What `score_predictions` gives for the metrics with a fixed-size summary, in two passes."""
    first = next(iter(blocks()))
    rows, guess, truth = _survey(blocks(), first.truth)
    wanted = choose_measures(metric, threshold, truth, first.available, first.positive)
    measures = [each for each in wanted if each.metric is not None and each.metric.streams]
    families = {_family(each): each for each in measures}
    parts, trivial = _summarise(blocks(), families, guess, np.random.default_rng(seed))
    others = {key: all_but_one(summaries) for key, summaries in parts.items()}
    cuts, scores = Cuts(rows, None, rows, _PARTS, 1, seed), {}
    rarest = rows if truth.labels is None else int(truth.counts[truth.counts > 0].min())
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of metrics that a constant guess leaves undefined
        for each in measures:
            key = _family(each)
            summaries = [others[key][0].merge(parts[key][0]), trivial[key], *others[key]]
            value, baseline, *varied = (figure_of(each, summary) for summary in summaries)
            replicates = Replicates(np.array(varied), 1 - 1 / _PARTS)
            trials = rows if each.name == "accuracy" else rarest
            ends = interval(each, value, baseline, replicates, cuts, trials)
            scores[each.name] = Score(value, *ends, baseline, each.greater_is_better)
    found = Evaluation(truth.task, scores, [], rows, "given predictions", "always the mean")
    if truth.labels is not None:
        found = with_classes(found, first, reduce(LabelCounts.merge, parts[LabelCounts]))
        found.baseline = f"always {listed([truth.labels[guess.argmax()]])}"
    found.findings = judge_scores(found, truth, folds=0)
    return found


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
    truth = Target(np.flatnonzero(total), like.labels)
    vars(truth)["counts"] = total.astype(np.int64)
    return rows, total / rows, truth


def _family(measure: Measure) -> Any:
    """Measures of one family read the same summary."""
    assert measure.metric is not None
    if measure.metric.takes == "labels":
        return LabelCounts
    return measure.metric.summary, measure.options.get("threshold")


def _summarise(
    blocks: Iterable[Predictions], families: dict[Any, Measure], guess: Any, rng: Any
) -> tuple[dict[Any, list[Any]], dict[Any, Any]]:
    """For each family, a summary of each part of the rows, and one of the trivial guess."""
    totals: dict[Any, list[Any]] = {key: [None] * (_PARTS + 1) for key in families}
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
                    earlier, summary = totals[key][at], _summary(piece, key, measure)
                    totals[key][at] = summary if earlier is None else earlier.merge(summary)
    return {key: each[:-1] for key, each in totals.items()}, {k: t[-1] for k, t in totals.items()}


def _summary(made: Predictions, family: Any, measure: Measure) -> Any:
    if family is LabelCounts:
        return LabelCounts.of(made.truth.values, made.values)
    return made.summarise(measure)
