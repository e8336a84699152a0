"""Findings from the scores and from how the fits went."""

from dataclasses import dataclass

import numpy as np

from truefit.compute.compile import Array
from truefit.evaluation.layout import figure
from truefit.evaluation.predictions import Predictions
from truefit.evaluation.result import Evaluation, Finding
from truefit.evaluation.target import Target
from truefit.metrics import CATALOGUE
from truefit.phrases import counted, listed, plain

_FEW_ROWS = 50
_UNKNOWN_SHARE = 0.05  # of predictions; fewer are just mistakes, with a class that is rare
_FEW_OF_A_CLASS = 10  # the class's recall is then uncertain by some 30 points
# How far the training score must lie above the held-out one, and half as far above its interval.
_OVERFIT_GAP = {"r2": 0.25, "accuracy": 0.15}
_WORDS = {"r2": "R²", "accuracy": "accuracy"}


@dataclass(frozen=True)
class FitNotes:
    """What one fitted model showed. Only the last fold's is examined beyond its convergence."""

    converged: bool = True
    warning: str = ""
    linear: bool = False
    unscaled: Finding | None = None
    training: tuple[Array, Array] | None = None  # rows that it saw, and its predictions


def judge_scores(
    result: Evaluation, target: Target, folds: int, distinct: int | None = None
) -> list[Finding]:
    rows = min(result.n_rows, distinct or result.n_rows)
    found = [None if folds else _unknown_class(result), _no_better(result)]
    found += [_few_rows(result, rows), _rare_class(target, folds, rows)]
    return [finding for finding in found if finding is not None]


def judge_fits(
    result: Evaluation, made: Predictions, target: Target, notes: list[FitNotes]
) -> list[Finding | None]:
    last = notes[-1]
    overfit = _overfit(result, made, target, *last.training) if last.training else None
    return [_not_converged(notes), last.unscaled, overfit]


def _main(result: Evaluation) -> str:
    return "r2" if result.task == "regression" else "accuracy"


def _unknown_class(result: Evaluation) -> Finding | None:
    """Given predictions may spell the classes in their own way: 1 or "Yes" for "yes"."""
    if result.labels is None or result.confusion_matrix is None:
        return None
    table = np.asarray(result.confusion_matrix)
    true, labels = table.any(axis=1), np.array(result.labels, object)
    rows = int(table[:, ~true].sum())
    if rows < _UNKNOWN_SHARE * result.n_rows or true.sum() < 2:
        return None
    return Finding(
        "unknown-class",
        f"{rows:,} of the {result.n_rows:,} predictions are {listed(labels[~true].tolist())}, "
        f"which the truth never is: it has {listed(labels[true].tolist())}. They all count as "
        "mistakes; if they mean the same, spell both columns alike.",
        evidence={"rows": rows},
    )


def _no_better(result: Evaluation) -> Finding | None:
    name = _main(result)
    score = result.scores[name]
    # With one dominant class, a useful model may gain no accuracy; with wild errors, no sure R².
    second = result.scores["mae" if name == "r2" else "balanced_accuracy"]
    if score.beats_baseline or (second.beats_baseline and (name != "r2" or score.value > 0)):
        return None
    return Finding(
        "no-better-than-baseline",
        f"The model is not clearly better than a guess of {result.baseline}: its {_WORDS[name]} "
        f"is {figure(score.value)} ({score.interval}), against {figure(score.baseline)}. Do not "
        "rely on it; try more telling columns, more rows or another kind of model.",
        evidence={"metric": name, "value": score.value, "baseline": score.baseline},
    )


def _few_rows(result: Evaluation, rows: int) -> Finding | None:
    if rows >= _FEW_ROWS:
        return None
    name = _main(result)
    return Finding(
        "few-rows",
        f"The scores rest on only {counted(rows, 'distinct row')}, so {_WORDS[name]} could "
        f"be anywhere from {result.scores[name].interval}. Quote the interval, and collect more "
        "rows if you can.",
        evidence={"rows": rows},
    )


def _rare_class(target: Target, folds: int, rows: int) -> Finding | None:
    if target.labels is None:
        return None
    # Where all classes are small, the trouble is the number of rows.
    least = max(min(folds, _FEW_OF_A_CLASS), _FEW_OF_A_CLASS if rows >= _FEW_ROWS else 0)
    counts = zip(target.labels.tolist(), target.counts.tolist(), strict=True)
    rare = dict(sorted((pair for pair in counts if 0 < pair[1] < least), key=lambda pair: pair[1]))
    if not rare:
        return None
    fewest, most = min(rare.values()), max(rare.values())
    amount = counted(most, "row") if fewest == most else f"{fewest} to {most} rows"
    names = listed(list(rare))
    subject = f"Class {names} has" if len(rare) == 1 else f"Classes {names} have"
    short = f", too few to appear in each of the {folds} folds" if fewest < folds else ""
    return Finding(
        "rare-class",
        f"{subject} only {amount}{short}. Scores for so small a class are mostly chance; "
        "collect more of it, or merge it with a similar class.",
        evidence={"rows": {str(label): count for label, count in rare.items()}},
    )


def _not_converged(notes: list[FitNotes]) -> Finding | None:
    failed = [note for note in notes if not note.converged]
    if not failed:
        return None
    said = plain(failed[0].warning.strip().partition("\n")[0].rstrip(".:"))
    return Finding(
        "not-converged",
        f"The solver stopped before it had converged in {len(failed)} of {len(notes)} folds"
        f"{f' ({said})' if said else ''}, so the scores are those of an unfinished model. "
        "Scale the columns, or raise max_iter.",
        evidence={"folds": len(failed)},
    )


def _overfit(
    result: Evaluation, made: Predictions, target: Target, rows: Array, fitted: Array
) -> Finding | None:
    """`made` are the held-out predictions, and `fitted` those for the training `rows`."""
    if np.ptp(target.values[rows]) == 0:
        return None
    name = _main(result)
    score, gap, metric = result.scores[name], _OVERFIT_GAP[name], CATALOGUE[name].function
    seen = float(metric(target.values[rows], fitted))
    if not (seen - max(score.value, score.baseline) > gap and seen - score.high > gap / 2):
        return None
    # These rows may simply lack the hard cases, in which case they score well when held out too.
    same = made.at(np.isin(result.rows, rows))
    if len(same.values) >= _FEW_ROWS and seen - metric(same.truth.values, same.values) <= gap / 2:
        return None
    return Finding(
        "overfit",
        f"The model's {_WORDS[name]} is {figure(seen)} on rows it was fitted on, but "
        f"{figure(score.value)} on new ones: it learns noise. Trust the lower figure, and try a "
        "stronger penalty (a larger alpha, a smaller C or gamma), fewer columns or more rows.",
        evidence={"metric": name, "training": seen, "held_out": score.value},
    )
