"""Metrics of predicted probabilities."""

from math import inf
from typing import Any

from truefit.compute.compile import Array
from truefit.metrics.catalogue import metric
from truefit.metrics.labels import family, require_pos_label
from truefit.metrics.parameters import check_flag, check_pos_label, refuse, warn
from truefit.metrics.probability_losses import LOG, SQUARED, ProbabilityLosses
from truefit.metrics.thresholds import implied_positive


@metric("log_loss", "probabilities", ProbabilityLosses, "minimise", 0, inf)
def log_loss(
    y_true: Any,
    y_proba: Any = None,
    *,
    normalize: bool = True,
    sample_weight: Any = None,
    labels: Any = None,
    y_pred: Any = "deprecated",
) -> float:
    """The mean of -log(the true class's probability); the sum without `normalize`.

    The columns follow the sorted labels, and a single one is for the greater label. Probabilities
    are kept their dtype's epsilon away from 0 and 1. scikit-learn also takes them as `y_pred`.
    """
    check_flag("normalize", normalize)
    if not isinstance(y_pred, str):
        if y_proba is not None:
            raise ValueError(
                "Cannot use both `y_pred` and `y_proba`. `y_pred` is deprecated, use `y_proba` "
                "instead."
            )
        warn(
            "`y_pred` was renamed to `y_proba` in version 1.9 and will be removed in 1.11. "
            "Use `y_proba` instead.",
            FutureWarning,
        )
        y_proba = y_pred
    losses = ProbabilityLosses.of(y_true, y_proba, sample_weight, labels=labels)
    labels = losses.labels if labels is None else labels
    total = losses.total(LOG, losses.classes(labels).item(-1) if losses.columns == 1 else None)
    return total / losses.weight if normalize else total


@metric("brier_score", "probabilities", ProbabilityLosses, "minimise", 0, 2)
def brier_score_loss(
    y_true: Any,
    y_proba: Any,
    *,
    sample_weight: Any = None,
    pos_label: Any = None,
    labels: Any = None,
    scale_by_half: bool | str = "auto",
) -> float:
    """The mean squared distance from the probabilities to the truth, summed over the classes.

    A single column is for `pos_label`. By default it is halved for two classes, to lie in [0, 1].
    """
    check_pos_label(pos_label)
    if scale_by_half not in (True, False, "auto"):
        refuse("scale_by_half", "True, False or 'auto'", scale_by_half)
    losses = ProbabilityLosses.of(y_true, y_proba, sample_weight, labels=labels)
    if losses.columns == 1:
        if len(losses.seen) > 2:
            raise ValueError(
                "The type of the target inferred from y_true is multiclass but should be binary "
                "according to the shape of y_prob."
            )
        if pos_label is None:
            pos_label = _greater_number(losses.seen)
        require_pos_label(pos_label, losses.seen)
    halved = losses.columns < 3 if scale_by_half == "auto" else scale_by_half
    return losses.total(SQUARED, pos_label) / losses.weight / (2 if halved else 1)


def _greater_number(labels: Array) -> Any:
    if family(labels) == "number" and labels.tolist() not in ([0], [-1]):
        return labels.item(-1)
    return implied_positive(labels)
