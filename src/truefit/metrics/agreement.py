"""Metrics over the whole confusion matrix."""

from math import isnan, nan, sqrt
from typing import Any

import numpy as np

from truefit.compute.compile import Array
from truefit.metrics.catalogue import metric
from truefit.metrics.counts import LabelCounts, Margins, Matches
from truefit.metrics.label_columns import read_labels
from truefit.metrics.labels import positions
from truefit.metrics.parameters import (
    check_choice,
    check_flag,
    is_number,
    refuse,
    warn,
    warn_undefined,
)

_NORMALISED_AXES = {"true": 1, "pred": 0, "all": None}


@metric("accuracy", "labels", LabelCounts, "maximise", 0, 1)
def accuracy_score(
    y_true: Any, y_pred: Any, *, normalize: bool = True, sample_weight: Any = None
) -> float:
    """The share of rows predicted exactly; their number or weight without `normalize`."""
    check_flag("normalize", normalize)
    counts = Matches.of(y_true, y_pred, sample_weight)
    matches = float(counts.matches)
    return matches / (matches + counts.misses) if normalize else matches


def confusion_matrix(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    sample_weight: Any = None,
    normalize: str | None = None,
) -> Array:
    """How often each true label (down) got each predicted label (across).

    `labels` chooses and orders the labels. `normalize` makes each row ("true"), each column
    ("pred") or the whole ("all") sum to one.
    """
    check_choice("normalize", normalize, (None, "true", "pred", "all"))
    counts = LabelCounts.of(y_true, y_pred, sample_weight, for_matrix=labels is None)
    table = counts.table(_choose(counts, labels, "At least one label specified must be in y_true"))
    if normalize is None:
        return table
    totals = table.sum(axis=_NORMALISED_AXES[normalize], keepdims=True)
    return table / np.where(totals == 0, 1, totals)


@metric("balanced_accuracy", "labels", LabelCounts, "maximise", 0, 1)
def balanced_accuracy_score(
    y_true: Any, y_pred: Any, *, sample_weight: Any = None, adjusted: bool = False
) -> float:
    """The mean recall of the classes in `y_true`. `adjusted` rescales it so that chance is 0."""
    check_flag("adjusted", adjusted)
    counts = LabelCounts.of(y_true, y_pred, sample_weight)
    _warn_if_single(counts.labels)
    hits, true, _ = counts.margins()
    if np.count_nonzero(true) < len(true):
        warn("y_pred contains classes not in y_true")
        hits, true = hits[true > 0], true[true > 0]
    total, classes = sum((hits / true).tolist()), len(true)
    if not adjusted:
        return total / classes
    return float(np.float64(total - 1) / (classes - 1))


@metric("matthews_corrcoef", "labels", LabelCounts, "maximise", -1, 1)
def matthews_corrcoef(y_true: Any, y_pred: Any, *, sample_weight: Any = None) -> float:
    """The correlation of true and predicted classes; 0 if either has only one."""
    counts = LabelCounts.of(y_true, y_pred, sample_weight)
    _warn_if_single(counts.labels)
    hits, true, predicted = counts.margins()
    hits, true, predicted = hits / counts.weight, true / counts.weight, predicted / counts.weight
    # Each side's own total, so that a single class gives exactly zero.
    not_true, not_predicted = sum(true.tolist()) - true, sum(predicted.tolist()) - predicted
    spread = true.dot(not_true) * predicted.dot(not_predicted)
    if not spread:
        return 0.0
    covariance = hits.dot(not_true) - true.dot(predicted - hits)
    return max(-1.0, min(float(covariance) / sqrt(spread), 1.0))


@metric("cohen_kappa", "labels", LabelCounts, "maximise", -1, 1)
def cohen_kappa_score(
    y1: Any,
    y2: Any,
    *,
    labels: Any = None,
    weights: str | None = None,
    sample_weight: Any = None,
    replace_undefined_by: float = nan,
) -> float:
    """1 - the disagreement of two raters / the disagreement that chance would give.

    With `weights` ("linear" or "quadratic"), a disagreement grows with the labels' distance in
    their order.
    """
    check_choice("weights", weights, (None, "linear", "quadratic"))
    fallback = replace_undefined_by
    if not (is_number(fallback) and (isnan(fallback) or -1 <= fallback <= 1)):
        refuse("replace_undefined_by", "NaN or a number from -1 to 1", fallback)
    counts = LabelCounts.of(y1, y2, sample_weight)
    labels = _choose(counts, labels, "At least one label in `labels` must be present in `y1`")
    first, second, amounts = cells = counts.cells if labels is None else counts.cells_of(labels)
    if total := amounts.sum():
        _, down, across = Margins.of(cells, len(counts.labels if labels is None else labels))
        if chance := _chance_disagreement(down / total, across / total, weights):
            gaps = first != second if weights is None else abs(first - second)
            gaps = gaps.astype(np.float64) ** 2 if weights == "quadratic" else gaps
            return float(1 - (amounts * gaps).sum() / total / chance)
        cause = "`y1`, `y2` and `labels` have only one label in common."
    else:
        cause = "`y2` contains no labels that are present in both `y1` and `labels`."
    warn_undefined(f"{cause} `cohen_kappa_score` is undefined and set to {fallback}.")
    return fallback


def _chance_disagreement(down: Array, across: Array, weights: str | None) -> float:
    """The mean disagreement of two independent draws, without the matrix of all pairs."""
    if weights is None:
        return down.dot(across.sum() - across)
    if weights == "linear":  # each boundary between labels counts when the draws lie either side
        down, across = down.cumsum(), across.cumsum()
        return down.dot(across[-1] - across) + across.dot(down[-1] - down)
    place = np.arange(len(down)) - down.argmax()
    return (down + across).dot(place**2) - 2 * down.dot(place) * across.dot(place)


def _choose(counts: LabelCounts, labels: Any, complaint: str) -> Array | None:
    """Check the `labels` option against the data."""
    if labels is not None:
        labels = read_labels(labels)
        if not len(labels):
            raise ValueError("'labels' should contain at least one label.")
        if positions(counts.labels, labels)[counts.cells.first].max() < 0:
            raise ValueError(f"{complaint}; the data has {counts.labels}, and labels {labels}.")
        counts.warn_of_misspelling(labels)
    _warn_if_single(counts.labels if labels is None else labels)
    return labels


def _warn_if_single(labels: Array) -> None:
    if len(labels) == 1:
        warn(
            "A single label was found in 'y_true' and 'y_pred'. For the confusion matrix to have "
            "the correct shape, use the 'labels' parameter to pass all known labels."
        )
