"""Regression metrics.

All take `multioutput`: "uniform_average", "raw_values" for an array with one figure for each
output, or a weight for each output.
"""

from math import inf, nan
from typing import Any

import numpy as np

from truefit.compute.compile import Array
from truefit.metrics.catalogue import metric
from truefit.metrics.inputs import as_numbers, require_finite
from truefit.metrics.medians import AbsoluteErrors
from truefit.metrics.moments import ErrorMoments
from truefit.metrics.parameters import check_flag, is_number, refuse, warn_undefined

_UNIFORM = "uniform_average"


@metric("mse", "values", ErrorMoments, "minimise", 0, inf)
def mean_squared_error(
    y_true: Any, y_pred: Any, *, sample_weight: Any = None, multioutput: Any = _UNIFORM
) -> Any:
    """The mean of the squared errors."""
    return _combine(ErrorMoments.of(y_true, y_pred, sample_weight).squared, multioutput)


@metric("rmse", "values", ErrorMoments, "minimise", 0, inf)
def root_mean_squared_error(
    y_true: Any, y_pred: Any, *, sample_weight: Any = None, multioutput: Any = _UNIFORM
) -> Any:
    """The square root of each output's mean squared error."""
    return _combine(ErrorMoments.of(y_true, y_pred, sample_weight).root_squared, multioutput)


@metric("mae", "values", ErrorMoments, "minimise", 0, inf)
def mean_absolute_error(
    y_true: Any, y_pred: Any, *, sample_weight: Any = None, multioutput: Any = _UNIFORM
) -> Any:
    """The mean size of the errors."""
    return _combine(ErrorMoments.of(y_true, y_pred, sample_weight).absolute, multioutput)


@metric("median_absolute_error", "values", AbsoluteErrors, "minimise", 0, inf)
def median_absolute_error(
    y_true: Any, y_pred: Any, *, multioutput: Any = _UNIFORM, sample_weight: Any = None
) -> Any:
    """The median size of the errors. A whole weight counts as that many copies of its row."""
    return _combine(AbsoluteErrors.of(y_true, y_pred, sample_weight).medians(), multioutput)


@metric("max_error", "values", ErrorMoments, "minimise", 0, inf)
def max_error(y_true: Any, y_pred: Any) -> float:
    """The size of the worst error, for one output."""
    largest = ErrorMoments.of(y_true, y_pred).largest
    if len(largest) > 1:
        raise ValueError("Multioutput not supported in max_error")
    return largest.item()


@metric("r2", "values", ErrorMoments, "maximise", -inf, 1)
def r2_score(
    y_true: Any,
    y_pred: Any,
    *,
    sample_weight: Any = None,
    multioutput: Any = _UNIFORM,
    force_finite: bool = True,
) -> Any:
    """R²: 1 - MSE / the variance of the truth.

    A constant truth scores 1 if it is predicted exactly and 0 if not; NaN and -inf without
    `force_finite`. `multioutput` may also be "variance_weighted".
    """
    errors = ErrorMoments.of(y_true, y_pred, sample_weight)
    multioutput = _UNIFORM if multioutput is None else multioutput
    score = _explained(errors, errors.unexplained(), multioutput, force_finite)
    if errors.rows < 2:
        warn_undefined("R^2 score is not well-defined with less than two samples.")
        return nan
    return score


@metric("explained_variance", "values", ErrorMoments, "maximise", -inf, 1)
def explained_variance_score(
    y_true: Any,
    y_pred: Any,
    *,
    sample_weight: Any = None,
    multioutput: Any = _UNIFORM,
    force_finite: bool = True,
) -> Any:
    """Like `r2_score`, but blind to a constant bias: it takes the variance of the errors."""
    errors = ErrorMoments.of(y_true, y_pred, sample_weight)
    return _explained(errors, errors.unexplained(centred=True), multioutput, force_finite)


@metric("mape", "values", ErrorMoments, "minimise", 0, inf)
def mean_absolute_percentage_error(
    y_true: Any, y_pred: Any, *, sample_weight: Any = None, multioutput: Any = _UNIFORM
) -> Any:
    """The mean of |error| / |truth|, as a fraction. Missing a truth of zero makes it infinite."""
    relative = ErrorMoments.of(y_true, y_pred, sample_weight).relative
    if relative[relative.argmax()] == inf:
        warn_undefined(
            "The percentage error is infinite, because y_true is zero where y_pred is not. "
            "Use thresholded_ape, which stays finite near zero."
        )
    return _combine(relative, multioutput)


@metric("mse_score", "values", ErrorMoments, "maximise", 0, 1)
def mse_score(
    y_true: Any, y_pred: Any, *, sample_weight: Any = None, multioutput: Any = _UNIFORM
) -> Any:
    """1 / (1 + MSE), where the MSE is `mean_squared_error` with the same arguments.

    >>> mse_score([4, 5, 6], [1, 2, 3])
    0.1
    """
    errors = ErrorMoments.of(y_true, y_pred, sample_weight)
    return 1 / (1 + _combine(errors.squared, multioutput))


@metric("thresholded_ape", "values", ErrorMoments, "minimise", 0, inf)
def thresholded_ape(
    y_true: Any,
    y_pred: Any,
    *,
    threshold: float,
    sample_weight: Any = None,
    multioutput: Any = _UNIFORM,
) -> Any:
    """The mean of |error| / max(|truth|, threshold): a percentage error that stays sane near zero.

    `threshold` is positive, and in the target's unit.
    """
    if isinstance(threshold, bool) or not (is_number(threshold) and 0 < threshold < inf):
        refuse("threshold", "a positive, finite number", threshold)
    errors = ErrorMoments.of(y_true, y_pred, sample_weight, threshold=threshold)
    if errors.threshold != threshold:
        raise ValueError(f"This needs the summary ErrorMoments(threshold={threshold}).")
    return _combine(errors.thresholded, multioutput)


def _explained(errors: ErrorMoments, left: Array, multioutput: Any, force_finite: bool) -> Any:
    """The share of each output's variance that is explained, when the share `left` is not."""
    check_flag("force_finite", force_finite)
    scores = 1 - left
    if force_finite and not scores[scores.argmin()] > -inf:  # 0 / 0 then counts as perfect
        scores = np.where(errors.truth_deviation > 0, scores, np.isnan(scores))
    if isinstance(multioutput, str) and multioutput == "variance_weighted":
        deviations = errors.truth_deviation
        weights = np.square(deviations / deviations.max()) if deviations.any() else None
        with np.errstate(invalid="ignore"):
            return float(np.average(scores, weights=weights))
    return _combine(scores, multioutput)


def _combine(figures: Array, multioutput: Any) -> Any:
    """One figure for each output, combined as `multioutput` asks."""
    if isinstance(multioutput, str):
        if multioutput == _UNIFORM:
            return figures.item() if len(figures) == 1 else float(figures.sum()) / len(figures)
        if multioutput == "raw_values":
            return figures.copy()
        refuse("multioutput", "'raw_values', 'uniform_average' or weights", multioutput)
    weights = as_numbers(multioutput, "multioutput").astype(np.float64)
    require_finite(weights, "multioutput")
    if len(figures) == 1:
        raise ValueError("Custom weights are useful only in multi-output cases.")
    if weights.shape != figures.shape:
        raise ValueError(
            f"There must be equally many custom weights ({weights.size}) "
            f"as outputs ({len(figures)})."
        )
    if weights.min() < 0 or not weights.any():
        raise ValueError("The weights in multioutput must not be negative, nor all zero.")
    counted = weights > 0  # an infinite figure with no weight counts for nothing
    return float(figures[counted] @ weights[counted] / weights.sum())
