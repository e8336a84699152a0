"""Findings from the scores, whoever made the predictions."""

import numpy as np

from truefit.compute.compile import Array
from truefit.evaluation.findings.residuals import judge_residuals
from truefit.evaluation.result import Evaluation, Finding
from truefit.evaluation.target import Marginal

MAIN_METRIC = {"regression": "r2", "classification": "accuracy"}
FEW_ROWS = 50
_UNKNOWN_SHARE = 0.05  # of predictions; fewer are just mistakes, with a class that is rare
_FEW_OF_A_CLASS = 10  # the class's recall is then uncertain by some 30 points
_RARE = 0.2  # of the commonest class's rows
_MOSTLY_MISSED = 0.5  # recall


def judge_scores(
    result: Evaluation, truth: Marginal, folds: int = 0, distinct: int | None = None
) -> list[Finding]:
    """Given predictions have no `folds`. Copies may leave fewer `distinct` rows than are tested."""
    rows = min(result.n_rows, distinct or result.n_rows)
    found = [
        None if folds else _unknown_class(result),
        _no_better_than_baseline(result),
        _few_rows(result, rows),
        _rare_class(truth, folds, rows),
        _missed_class(result),
    ]
    if result.task == "regression" and result.predictions is not None:
        found += judge_residuals(result.truth, result.predictions)
    return list(filter(None, found))


def rare_classes(result: Evaluation) -> Array:
    """For each class, whether it has rows, but far fewer than the commonest."""
    rows = result.confusion_matrix.sum(axis=1)
    return np.asarray((rows > 0) & (rows < _RARE * rows.max()))


def _missed_class(result: Evaluation) -> Finding | None:
    """Classes with enough rows to tell that are never predicted, or are rare and mostly missed."""
    if result.labels is None:
        return None
    matrix = result.confusion_matrix
    rows = matrix.sum(axis=1)
    recalls = matrix.diagonal() / np.maximum(rows, 1)
    never = matrix.sum(axis=0) == 0
    missed = (never | rare_classes(result) & (recalls < _MOSTLY_MISSED)) & (rows >= _FEW_OF_A_CLASS)
    if not missed.any():
        return None
    worst_first = [at for at in np.argsort(recalls, kind="stable") if missed[at]]
    return Finding.of(
        "missed-class",
        recalls={str(result.labels[at]): float(recalls[at]) for at in worst_first},
        never=[str(result.labels[at]) for at in worst_first if never[at]],
        classes=len(rows),
    )


def _unknown_class(result: Evaluation) -> Finding | None:
    """Given predictions may spell the classes in their own way: 1 or "Yes" for "yes"."""
    if result.labels is None:
        return None
    labels = np.array(result.labels, object)
    is_true = result.confusion_matrix.any(axis=1)
    rows = int(result.confusion_matrix[:, ~is_true].sum())
    if rows < _UNKNOWN_SHARE * result.n_rows or is_true.sum() < 2:
        return None
    classes = {"unknown": labels[~is_true].tolist(), "known": labels[is_true].tolist()}
    return Finding.of("unknown-class", rows=rows, of_rows=result.n_rows, **classes)


def _no_better_than_baseline(result: Evaluation) -> Finding | None:
    metric = MAIN_METRIC[result.task]
    score = result.scores[metric]
    if score.beats_baseline or _wins_otherwise(result):
        return None
    figures = {key: getattr(score, key) for key in ("value", "low", "high", "baseline")}
    if (ranking := result.scores.get("roc_auc")) and ranking.beats_baseline:
        figures["roc_auc"] = ranking.value
    return Finding.of("no-better-than-baseline", metric=metric, guess=result.baseline, **figures)


def _wins_otherwise(result: Evaluation) -> bool:
    """A useful model may gain no accuracy over a dominant class, or no sure R² over wild errors."""
    if result.task == "classification":
        return result.scores["balanced_accuracy"].beats_baseline
    return result.scores["mae"].beats_baseline and result.scores["r2"].value > 0


def _few_rows(result: Evaluation, rows: int) -> Finding | None:
    if rows >= FEW_ROWS:
        return None
    metric = MAIN_METRIC[result.task]
    score = result.scores[metric]
    return Finding.of("few-rows", rows=rows, metric=metric, low=score.low, high=score.high)


def _rare_class(truth: Marginal, folds: int, rows: int) -> Finding | None:
    if truth.labels is None:
        return None
    # Where all classes are small, the trouble is the number of rows.
    least = _FEW_OF_A_CLASS if rows >= FEW_ROWS else min(folds, _FEW_OF_A_CLASS)
    rarest_first = truth.counts.argsort(kind="stable")
    sizes = zip(truth.labels[rarest_first].tolist(), truth.counts[rarest_first], strict=True)
    rare = {str(label): int(count) for label, count in sizes if 0 < count < least}
    return Finding.of("rare-class", rows=rare, folds=folds) if rare else None
