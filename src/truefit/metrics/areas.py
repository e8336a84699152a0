"""The areas under the ROC and precision-recall curves."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import permutations
from math import frexp, nan

import numpy as np
from numpy.typing import ArrayLike

from truefit.compute.compile import Array, compiled
from truefit.data.checks import require_finite
from truefit.metrics.catalogue import metric
from truefit.metrics.curves import NO_POSITIVES
from truefit.metrics.label_columns import read_labels
from truefit.metrics.labels import Label, positions, require_pos_label
from truefit.metrics.parameters import one_of, public
from truefit.metrics.summary import FloatOrArray, Prediction, Truth, Weights
from truefit.metrics.thresholds import ScoredRows, ThresholdCounts
from truefit.metrics.warn import warn, warn_undefined

_AVERAGES = one_of(None, "micro", "macro", "weighted", "samples")
_MULTICLASS_AVERAGES = {
    "ovr": ("micro", "macro", "weighted", None),
    "ovo": ("macro", "weighted", None),
}
_SUM_TOLERANCE = 1.001e-5  # of a row of probabilities from one, as in numpy.allclose
Area = Callable[[ThresholdCounts], float]


@metric("roc_auc", "scores", ThresholdCounts, "maximise", 0, 1)
@public(average=_AVERAGES)
def roc_auc_score(
    y_true: Truth,
    y_score: Prediction,
    *,
    average: str | None = "macro",
    sample_weight: Weights = None,
    max_fpr: float | None = None,
    multi_class: str = "raise",
    labels: ArrayLike | None = None,
) -> FloatOrArray:
    """The chance that a positive row scores above a negative one, with ties counting half.

    This is the area under the ROC curve. Of two labels, the greater is positive.

    Parameters
    ----------
    {scores}
    {sample_weight}
    max_fpr : float, optional
        Take the area up to this false positive rate, rescaled so that chance is 0.5 and the best
        is 1 (McClish 1989). Not for more than two classes.
    multi_class : {"raise", "ovr", "ovo"}, default="raise"
        For more than two classes, whose scores must be probabilities: "ovr" takes each against
        the rest, and "ovo" every pair (Hand and Till 2001).
    labels : array-like of shape (n_classes,), optional
        The sorted classes of the columns of `y_score`, in case `y_true` lacks some.

    Returns
    -------
    {for_labels}

    Examples
    --------
    >>> roc_auc_score([0, 1, 0, 1], [1, 2, 3, 4])
    0.75
    """
    area = partial(_roc_area, max_fpr=max_fpr or 1)
    if isinstance(y_true, ThresholdCounts):
        return area(ThresholdCounts.of(y_true, y_score, sample_weight))
    weighted_pairs = multi_class == "ovo" and average and sample_weight is not None
    if weighted_pairs and ScoredRows.of(y_true, y_score).multiclass:
        raise ValueError(
            "sample_weight is not supported for multiclass one-vs-one ROC AUC, 'sample_weight' "
            "must be None in this case."
        )
    rows = ScoredRows.of(y_true, y_score, sample_weight)
    if rows.indicators is not None:
        return _average(area, rows.indicators, rows, average)
    if not rows.multiclass:
        return area(ThresholdCounts.of_mask(*rows.against_rest(rows.labels[-1])))
    if max_fpr not in (None, 1):
        raise ValueError(
            "Partial AUC computation not available in multiclass setting, 'max_fpr' must be set "
            f"to `None`, received `max_fpr={max_fpr}` instead"
        )
    return _multiclass_roc_area(rows, labels, multi_class, average)


@metric("average_precision", "scores", ThresholdCounts, "maximise", 0, 1)
@public(average=_AVERAGES)
def average_precision_score(
    y_true: Truth,
    y_score: Prediction,
    *,
    average: str | None = "macro",
    pos_label: Label = 1,
    sample_weight: Weights = None,
) -> FloatOrArray:
    """The mean, over the positive rows, of the precision at each one's score.

    Parameters
    ----------
    {scores}
    pos_label : int, float, bool or str, default=1
        The positive one of two labels.
    {sample_weight}

    Returns
    -------
    {for_labels}

    Examples
    --------
    >>> average_precision_score([1, 0, 0, 1], [1, 2, 3, 4])
    0.75
    """
    if isinstance(y_true, ThresholdCounts):
        return _precision_area(ThresholdCounts.of(y_true, y_score, sample_weight))
    rows = ScoredRows.of(y_true, y_score, sample_weight)
    matrix = rows.indicators
    if matrix is None and len(rows.labels) <= 2:
        require_pos_label(pos_label, rows.labels)
        return _precision_area(ThresholdCounts.of_mask(*rows.against_rest(pos_label)))
    if pos_label != 1:
        raise ValueError(
            f"Parameter pos_label is fixed to 1 for {rows.truth.kind()} y_true. "
            "Do not set pos_label or set pos_label to 1."
        )
    if matrix is None:
        _require_columns(rows, len(rows.labels))
        matrix = rows.truth.codes(rows.labels)[:, None] == np.arange(len(rows.labels))
    return _average(_precision_area, matrix, rows, average)


def _roc_area(counts: ThresholdCounts, max_fpr: float = 1) -> float:
    if not (counts.positives and counts.negatives):
        warn_undefined(
            "Only one class is present in y_true. ROC AUC score is not defined in that case."
        )
        return nan
    if max_fpr == 1:
        area = _trapezoids(counts.false_positives, counts.true_positives)
        return min(area / counts.negatives, 1.0)
    true = counts.true_positives / counts.positives
    false = counts.false_positives / counts.negatives
    stop = false.searchsorted(max_fpr, "right")
    height = np.interp(max_fpr, false[stop - 1 : stop + 1], true[stop - 1 : stop + 1])
    area = float(np.trapezoid(np.append(true[:stop], height), np.append(false[:stop], max_fpr)))
    chance = max_fpr**2 / 2
    return float(1 + (area - chance) / (max_fpr - chance)) / 2


def _precision_area(counts: ThresholdCounts) -> float:
    if not counts.positives:
        warn(NO_POSITIVES)
        return 0.0
    true = counts.true_positives
    precision = true[1:] / (true[1:] + counts.false_positives[1:])
    return min(float(((true[1:] - true[:-1]) * precision).sum()) / counts.positives, 1.0)


def _average(area: Area, matrix: Array, rows: ScoredRows, average: str | None) -> float | Array:
    """The area of each column of an indicator matrix, or of each row, averaged."""
    scores = rows.scores
    weights = rows.weights
    if scores.shape != matrix.shape:
        raise ValueError(f"y_score has the shape {scores.shape}, but y_true has {matrix.shape}.")
    if average == "micro":
        weights = None if weights is None else weights.repeat(matrix.shape[1])
        return area(ThresholdCounts.of_mask(matrix.ravel(), scores.ravel(), weights))
    parts: list[tuple[Array, Array, Array | None]]
    if average == "samples":
        shares = weights
        parts = [(marks, row, None) for marks, row in zip(matrix, scores, strict=True)]
    else:
        shares = None
        parts = [(*column, weights) for column in zip(matrix.T, scores.T, strict=True)]
    if average == "weighted":
        shares = matrix.sum(axis=0) if weights is None else weights.astype(np.float64) @ matrix
        if not shares.any():
            return 0.0
    areas = np.array([area(ThresholdCounts.of_mask(*part)) for part in parts])
    if average is None:
        return areas
    if shares is None:
        return float(areas.mean())
    return float(np.average(areas[shares > 0], weights=shares[shares > 0]))


def _multiclass_roc_area(
    rows: ScoredRows, labels: ArrayLike | None, multi_class: str, average: str | None
) -> FloatOrArray:
    if multi_class == "raise":
        raise ValueError("multi_class must be in ('ovo', 'ovr')")
    _require_columns(rows)
    totals = np.einsum("ij->i", rows.scores, dtype=np.float64)
    if not abs(totals - 1).max() <= _SUM_TOLERANCE:
        require_finite(rows.scores, "y_score")
        raise ValueError(
            "Target scores need to be probabilities for multiclass roc_auc, i.e. they should sum "
            "up to 1.0 over classes"
        )
    averages = _MULTICLASS_AVERAGES[multi_class]
    if average not in averages:
        raise ValueError(f"average must be one of {averages} for multiclass problems")
    if multi_class == "ovo" and average is None:
        raise NotImplementedError("average=None is not implemented for multi_class='ovo'.")
    codes = rows.truth.codes(_column_labels(rows, labels))
    if multi_class == "ovr":
        return _average(_roc_area, codes[:, None] == np.arange(rows.scores.shape[1]), rows, average)
    return _pairwise_roc_area(codes, rows.scores, average == "weighted")


def _pairwise_roc_area(codes: Array, scores: Array, by_support: bool) -> float:
    """Hand and Till's mean over the pairs of classes, each taken both ways."""
    groups = {code: scores[codes == code].T for code in np.bincount(codes).nonzero()[0].tolist()}
    areas = []
    sizes = []
    for high, low in permutations(groups, 2):
        both = np.concatenate((groups[high][high], groups[low][high]))
        positive = np.arange(len(both)) < groups[high].shape[1]
        areas.append(_roc_area(ThresholdCounts.of_mask(positive, both)))
        sizes.append(len(both))
    if not areas:
        return _roc_area(ThresholdCounts.of_mask(codes >= 0, scores[:, 0]))
    return np.average(areas, weights=sizes if by_support else None)


def _column_labels(rows: ScoredRows, labels: ArrayLike | None) -> Array:
    """The label of each column of scores."""
    columns = rows.scores.shape[1]
    if labels is None:
        if len(rows.labels) != columns:
            raise ValueError(
                "Number of classes in y_true not equal to the number of columns in 'y_score'"
            )
        return rows.labels
    classes = read_labels(labels)
    given = classes.tolist()
    if len(set(given)) != len(given):
        raise ValueError("Parameter 'labels' must be unique")
    if sorted(given) != given:
        raise ValueError("Parameter 'labels' must be ordered")
    if len(given) != columns:
        raise ValueError(
            f"Number of given labels, {len(given)}, not equal to the number of columns in "
            f"'y_score', {columns}"
        )
    if positions(rows.labels, classes).min() < 0:
        raise ValueError("'y_true' contains labels not in parameter 'labels'")
    return classes


def _require_columns(rows: ScoredRows, count: int | None = None) -> None:
    if rows.scores.ndim != 2 or count not in (None, rows.scores.shape[1]):
        raise ValueError(
            "`y_score` needs to be of shape `(n_samples, n_classes)`, since `y_true` contains "
            f"multiple classes. Got `y_score.shape={rows.scores.shape}`."
        )


@compiled()
def _trapezoids(false: Array, true: Array) -> float:
    """The area under the true positive rate, along the false positives."""
    scale = 2.0 ** -frexp(true[-1])[1]  # exact, and keeps extreme weights in range
    area = 0.0
    for i in range(1, len(true)):
        area += (false[i] - false[i - 1]) * ((true[i] + true[i - 1]) * scale)
    return area / (2 * true[-1] * scale)
