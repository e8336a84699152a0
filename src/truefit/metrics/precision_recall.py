"""Precision, recall and their F-scores, for each label or averaged."""

from __future__ import annotations

from collections.abc import Collection
from math import inf

import numpy as np
from numpy.typing import ArrayLike

from truefit.compute.compile import Array
from truefit.metrics.catalogue import metric
from truefit.metrics.counts import LabelCounts
from truefit.metrics.labels import Label, require_pos_label
from truefit.metrics.multilabel import ClassCounts, IndicatorCounts, count_classes
from truefit.metrics.parameters import public
from truefit.metrics.ratios import RATIOS, Ratios, ZeroDivision, count_labels
from truefit.metrics.summary import FloatOrArray, Prediction, Truth, Weights
from truefit.metrics.warn import warn

_AVERAGES = [None, "micro", "macro", "weighted"]


@public()
def precision_recall_fscore_support(
    y_true: Truth,
    y_pred: Prediction,
    *,
    beta: float = 1.0,
    labels: ArrayLike | None = None,
    pos_label: Label = 1,
    average: str | None = None,
    warn_for: Collection[str] = RATIOS,
    sample_weight: Weights = None,
    zero_division: ZeroDivision = "warn",
) -> tuple[FloatOrArray, FloatOrArray, FloatOrArray, FloatOrArray]:
    """Precision, recall, F-score and support, from one reading of the rows.

    Parameters
    ----------
    {classes_or_indicators}
    {beta}
    {labels}
    {averaging}
    warn_for : list, tuple or set of str
        Those of "precision", "recall" and "f-score" that warn of 0 / 0. By default, all.
    {sample_weight}
    {zero_division}

    Returns
    -------
    precision, recall, f_score : float or ndarray of shape (n_labels,)
        Arrays only for average=None, which is the default.
    support : ndarray of shape (n_labels,) or None
        The rows that have each label. None if the figures are averaged.

    Examples
    --------
    >>> precision, recall, f1, support = precision_recall_fscore_support([0, 1, 1], [0, 0, 1])
    >>> precision, recall, support
    (array([0.5, 1. ]), array([1. , 0.5]), array([1, 2]))
    """
    counts, chosen = _count(y_true, y_pred, sample_weight, labels, pos_label, average)
    ratios = Ratios(counts, chosen, average, zero_division, warn_for)
    betas = dict.fromkeys((0, inf, beta))  # distinct, so that each warns once
    scores = {each: ratios.f_score(each) for each in betas}
    return scores[0], scores[inf], scores[beta], None if average else ratios.support()


@metric("precision", "labels", LabelCounts, "maximise", 0, 1)
@public()
def precision_score(
    y_true: Truth,
    y_pred: Prediction,
    *,
    labels: ArrayLike | None = None,
    pos_label: Label = 1,
    average: str | None = "binary",
    sample_weight: Weights = None,
    zero_division: ZeroDivision = "warn",
) -> FloatOrArray:
    """The share of the rows predicted as a label that have it: TP / (TP + FP).

    Parameters
    ----------
    {classes_or_indicators}
    {labels}
    {averaging}
    {sample_weight}
    {zero_division}

    Returns
    -------
    {for_labels}

    Examples
    --------
    >>> precision_score([1, 0, 0, 0], [1, 1, 0, 0])
    0.5
    """
    counts, chosen = _count(y_true, y_pred, sample_weight, labels, pos_label, average)
    return Ratios(counts, chosen, average, zero_division).f_score(0)


@metric("recall", "labels", LabelCounts, "maximise", 0, 1)
@public()
def recall_score(
    y_true: Truth,
    y_pred: Prediction,
    *,
    labels: ArrayLike | None = None,
    pos_label: Label = 1,
    average: str | None = "binary",
    sample_weight: Weights = None,
    zero_division: ZeroDivision = "warn",
) -> FloatOrArray:
    """The share of the rows with a label that are predicted as it: TP / (TP + FN).

    Parameters
    ----------
    {classes_or_indicators}
    {labels}
    {averaging}
    {sample_weight}
    {zero_division}

    Returns
    -------
    {for_labels}

    Examples
    --------
    >>> recall_score([1, 1, 0, 0], [1, 0, 0, 0], average=None)
    array([1. , 0.5])
    """
    counts, chosen = _count(y_true, y_pred, sample_weight, labels, pos_label, average)
    return Ratios(counts, chosen, average, zero_division).f_score(inf)


@metric("f1", "labels", LabelCounts, "maximise", 0, 1)
@public()
def f1_score(
    y_true: Truth,
    y_pred: Prediction,
    *,
    labels: ArrayLike | None = None,
    pos_label: Label = 1,
    average: str | None = "binary",
    sample_weight: Weights = None,
    zero_division: ZeroDivision = "warn",
) -> FloatOrArray:
    """The harmonic mean of precision and recall: 2 TP / (2 TP + FP + FN).

    Parameters
    ----------
    {classes_or_indicators}
    {labels}
    {averaging}
    {sample_weight}
    {zero_division}

    Returns
    -------
    {for_labels}

    Examples
    --------
    >>> f1_score(["spam", "spam", "spam"], ["spam", "ham", "spam"], pos_label="spam")
    0.8
    """
    counts, chosen = _count(y_true, y_pred, sample_weight, labels, pos_label, average)
    return Ratios(counts, chosen, average, zero_division).f_score(1)


@metric("fbeta", "labels", LabelCounts, "maximise", 0, 1, routine=False)
@public()
def fbeta_score(
    y_true: Truth,
    y_pred: Prediction,
    *,
    beta: float,
    labels: ArrayLike | None = None,
    pos_label: Label = 1,
    average: str | None = "binary",
    sample_weight: Weights = None,
    zero_division: ZeroDivision = "warn",
) -> FloatOrArray:
    """The harmonic mean of precision and recall, with recall `beta`² times as heavy.

    Parameters
    ----------
    {classes_or_indicators}
    {beta}
    {labels}
    {averaging}
    {sample_weight}
    {zero_division}

    Returns
    -------
    {for_labels}

    Examples
    --------
    >>> fbeta_score([1, 0, 0, 0], [1, 1, 1, 1], beta=2)
    0.625
    """
    counts, chosen = _count(y_true, y_pred, sample_weight, labels, pos_label, average)
    return Ratios(counts, chosen, average, zero_division, ("f-score",)).f_score(beta)


def _count(
    y_true: Truth,
    y_pred: Prediction,
    sample_weight: Weights,
    labels: ArrayLike | None,
    pos_label: Label,
    average: str | None,
) -> tuple[ClassCounts, Array | None]:
    """The summary, and the labels to report on."""
    if average != "binary":
        if pos_label not in (None, 1):
            warn(
                f"Note that pos_label (set to {pos_label!r}) is ignored when average != 'binary' "
                f"(got {average!r}). You may use labels=[pos_label] to specify a single positive "
                "class."
            )
        return count_labels(y_true, y_pred, sample_weight, labels)
    counts = count_classes(y_true, y_pred, sample_weight)
    advice = "but average='binary'. Please choose another average setting, one of"
    if isinstance(counts, IndicatorCounts):
        raise ValueError(f"Target is multilabel-indicator {advice} {[*_AVERAGES, 'samples']}.")
    if len(counts.labels) > 2:
        raise ValueError(f"Target is multiclass {advice} {_AVERAGES}.")
    require_pos_label(pos_label, counts.labels)
    return counts, np.array([pos_label], object)
