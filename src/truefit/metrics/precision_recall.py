"""Precision, recall and their F-scores, for each label or averaged.

`average` is None for a figure for each of `labels`; "binary" for `pos_label` alone; "micro" to
pool the counts; "macro" for the plain mean; "weighted" for the mean by support; or "samples" for
the mean over the rows of multilabel data. `zero_division` is what 0 / 0 counts as: 0, 1, NaN
(left out of means), or "warn" for 0 with a warning.
"""

from collections.abc import Collection
from dataclasses import dataclass
from math import inf, isnan, nan
from typing import Any

import numpy as np

from truefit.compute.compile import Array
from truefit.metrics.catalogue import metric
from truefit.metrics.counts import ClassCounts, LabelCounts, Margins
from truefit.metrics.label_columns import read_labels
from truefit.metrics.labels import require_pos_label
from truefit.metrics.multilabel import IndicatorCounts
from truefit.metrics.parameters import (
    check_choice,
    check_pos_label,
    is_number,
    refuse,
    warn,
    warn_undefined,
)

_AVERAGES = (None, "micro", "macro", "weighted", "samples", "binary")
_NAMES = ("precision", "recall", "f-score")


@dataclass(slots=True)
class Ratios:
    """The margins that an `average` calls for, and how to turn them into figures."""

    margins: Margins
    weights: Array | None
    average: str | None
    zero_division: Any
    warn_for: Collection[str]

    def f_score(self, beta: float) -> Any:
        """The F-score, which is precision at `beta` 0 and recall at infinity."""
        hits, true, predicted = self.margins
        if beta == 0:
            return self._divide(hits, predicted, "precision", "predicted")
        if beta == inf:
            return self._divide(hits, true, "recall", "true")
        square = float(beta) ** 2
        whole = square * true + predicted
        return self._divide((1 + square) * hits, whole, "f-score", "true nor predicted")

    def _divide(self, part: Array, whole: Array, name: str, lacking: str) -> Any:
        weights = self.weights
        if np.count_nonzero(whole) == len(whole):
            figures = part / whole
        else:
            warns = self.zero_division == "warn"
            figures = np.full(len(whole), 0.0 if warns else float(self.zero_division))
            np.divide(part, whole, out=figures, where=whole != 0)
            if warns and name in self.warn_for:
                self._warn(name, lacking)
            if self.average is not None:
                defined = ~np.isnan(figures)
                figures, weights = figures[defined], None if weights is None else weights[defined]
        if self.average is None:
            return figures
        if len(figures) <= 1:
            return figures.item() if len(figures) else nan
        if weights is not None and (total := weights.sum()):
            return float((figures * weights).sum() / total)
        return float(figures.sum()) / len(figures)

    def _warn(self, name: str, lacking: str) -> None:
        each, item = ("samples", "labels") if self.average == "samples" else ("labels", "samples")
        where = "due to" if len(self.margins.hits) == 1 else f"in {each} with"
        warn_undefined(
            f"{name.capitalize()} is ill-defined and being set to 0.0 {where} no {lacking} {item}. "
            "Use `zero_division` parameter to control this behavior."
        )


def ratios(
    counts: ClassCounts,
    labels: Array | None,
    average: str | None,
    zero_division: Any,
    warn_for: Collection[str] = _NAMES,
) -> Ratios:
    if is_number(zero_division):
        valid = zero_division in (0, 1) or isnan(zero_division)
    else:
        valid = isinstance(zero_division, str) and zero_division == "warn"
    if not valid:
        refuse("zero_division", "'warn', 0, 1 or NaN", zero_division)
    if average == "samples":
        if not isinstance(counts, IndicatorCounts):
            raise ValueError(
                "Samplewise metrics are not available outside of multilabel classification."
            )
        margins, weights = counts.row_margins(labels), counts.row_weights
        return Ratios(margins, weights, average, zero_division, warn_for)
    margins = counts.margins(labels)
    if average == "micro":
        margins = Margins(*np.add.reduce(margins, axis=1, keepdims=True))
    by_support = margins.true if average == "weighted" else None
    return Ratios(margins, by_support, average, zero_division, warn_for)


def count_classes(
    y_true: Any, y_pred: Any, sample_weight: Any, labels: Any
) -> tuple[ClassCounts, Array | None]:
    """The summary, and the `labels` option checked against it."""
    labels = None if labels is None else read_labels(labels)
    counts = ClassCounts.of(y_true, y_pred, sample_weight, columns=labels)
    if labels is not None and isinstance(counts, LabelCounts):
        counts.warn_of_misspelling(labels)
    return counts, labels


def support(counts: ClassCounts, margins: Margins) -> Array:
    """Each label's true rows. As in scikit-learn, floats if weighted or if no row is right."""
    if counts.weighted or (isinstance(counts, LabelCounts) and not counts.matches):
        return margins.true
    return margins.true.astype(np.int64)


def _prepare(
    y_true: Any,
    y_pred: Any,
    labels: Any,
    pos_label: Any,
    average: str | None,
    sample_weight: Any,
) -> tuple[ClassCounts, Array | None]:
    check_choice("average", average, _AVERAGES)
    check_pos_label(pos_label)
    if average != "binary":
        if pos_label not in (None, 1):
            warn(
                f"Note that pos_label (set to {pos_label!r}) is ignored when average != 'binary' "
                f"(got {average!r}). You may use labels=[pos_label] to specify a single positive "
                "class."
            )
        return count_classes(y_true, y_pred, sample_weight, labels)
    counts = ClassCounts.of(y_true, y_pred, sample_weight)
    multilabel = isinstance(counts, IndicatorCounts)
    if multilabel or len(counts.labels) > 2:
        raise ValueError(
            f"Target is {'multilabel-indicator' if multilabel else 'multiclass'} but "
            "average='binary'. Please choose another average setting, one of "
            f"{list(_AVERAGES[: 4 + multilabel])}."
        )
    require_pos_label(pos_label, counts.labels)
    return counts, np.array([pos_label], object)


def _check_beta(beta: Any) -> None:
    if not (is_number(beta) and beta >= 0):
        refuse("beta", "a number from 0 to infinity", beta)


def precision_recall_fscore_support(
    y_true: Any,
    y_pred: Any,
    *,
    beta: float = 1.0,
    labels: Any = None,
    pos_label: Any = 1,
    average: str | None = None,
    warn_for: Collection[str] = _NAMES,
    sample_weight: Any = None,
    zero_division: Any = "warn",
) -> tuple[Any, Any, Any, Array | None]:
    """Precision, recall, F-score and, unless they are averaged, each label's true rows."""
    _check_beta(beta)
    if not isinstance(warn_for, (list, tuple, set)):
        refuse("warn_for", "a list, tuple or set", warn_for)
    counts, labels = _prepare(y_true, y_pred, labels, pos_label, average, sample_weight)
    figures = ratios(counts, labels, average, zero_division, warn_for)
    precision, recall = figures.f_score(0), figures.f_score(inf)
    f_score = precision if beta == 0 else recall if beta == inf else figures.f_score(beta)
    return precision, recall, f_score, None if average else support(counts, figures.margins)


@metric("precision", "labels", LabelCounts, "maximise", 0, 1)
def precision_score(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: Any = None,
    zero_division: Any = "warn",
) -> Any:
    """The share of the rows predicted as a label that have it."""
    counts, labels = _prepare(y_true, y_pred, labels, pos_label, average, sample_weight)
    return ratios(counts, labels, average, zero_division).f_score(0)


@metric("recall", "labels", LabelCounts, "maximise", 0, 1)
def recall_score(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: Any = None,
    zero_division: Any = "warn",
) -> Any:
    """The share of the rows with a label that are predicted as it."""
    counts, labels = _prepare(y_true, y_pred, labels, pos_label, average, sample_weight)
    return ratios(counts, labels, average, zero_division).f_score(inf)


@metric("f1", "labels", LabelCounts, "maximise", 0, 1)
def f1_score(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: Any = None,
    zero_division: Any = "warn",
) -> Any:
    """The harmonic mean of precision and recall."""
    counts, labels = _prepare(y_true, y_pred, labels, pos_label, average, sample_weight)
    return ratios(counts, labels, average, zero_division).f_score(1)


@metric("fbeta", "labels", LabelCounts, "maximise", 0, 1)
def fbeta_score(
    y_true: Any,
    y_pred: Any,
    *,
    beta: float,
    labels: Any = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: Any = None,
    zero_division: Any = "warn",
) -> Any:
    """The harmonic mean of precision and recall, with recall `beta`² times as heavy."""
    _check_beta(beta)
    counts, labels = _prepare(y_true, y_pred, labels, pos_label, average, sample_weight)
    return ratios(counts, labels, average, zero_division, ("f-score",)).f_score(beta)
