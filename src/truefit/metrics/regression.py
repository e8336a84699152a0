"""Regression metrics."""

from __future__ import annotations

from math import inf, nan
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from truefit.compute.compile import Array
from truefit.data.checks import require_finite
from truefit.metrics.catalogue import metric
from truefit.metrics.inputs import as_numbers
from truefit.metrics.medians import AbsoluteErrors
from truefit.metrics.moments import ErrorMoments
from truefit.metrics.parameters import public, weights_or
from truefit.metrics.summary import FloatOrArray, Prediction, Truth, Weights
from truefit.metrics.warn import warn_undefined

_UNIFORM = "uniform_average"
_BY_VARIANCE_TOO = weights_or("raw_values", _UNIFORM, "variance_weighted")
Multioutput: TypeAlias = "str | ArrayLike | None"


@metric("mse", "values", ErrorMoments, "minimise", 0, inf)
@public()
def mean_squared_error(
    y_true: Truth,
    y_pred: Prediction,
    *,
    sample_weight: Weights = None,
    multioutput: Multioutput = _UNIFORM,
) -> FloatOrArray:
    """The mean of the squared errors.

    Parameters
    ----------
    {values}
    {sample_weight}
    {multioutput}

    Returns
    -------
    {for_outputs}

    Examples
    --------
    >>> mean_squared_error([1, 2, 3, 4], [1, 2, 4, 7])
    2.5
    """
    return _combine(ErrorMoments.of(y_true, y_pred, sample_weight).squared, multioutput)


@metric("rmse", "values", ErrorMoments, "minimise", 0, inf)
@public()
def root_mean_squared_error(
    y_true: Truth,
    y_pred: Prediction,
    *,
    sample_weight: Weights = None,
    multioutput: Multioutput = _UNIFORM,
) -> FloatOrArray:
    """The square root of each output's mean squared error, in the unit of the truth.

    Parameters
    ----------
    {values}
    {sample_weight}
    {multioutput}

    Returns
    -------
    {for_outputs}

    Examples
    --------
    >>> root_mean_squared_error([1, 2, 3, 4], [1, 2, 6, 8])
    2.5
    """
    return _combine(ErrorMoments.of(y_true, y_pred, sample_weight).root_squared, multioutput)


@metric("mae", "values", ErrorMoments, "minimise", 0, inf)
@public()
def mean_absolute_error(
    y_true: Truth,
    y_pred: Prediction,
    *,
    sample_weight: Weights = None,
    multioutput: Multioutput = _UNIFORM,
) -> FloatOrArray:
    """The mean size of the errors.

    Parameters
    ----------
    {values}
    {sample_weight}
    {multioutput}

    Returns
    -------
    {for_outputs}

    Examples
    --------
    >>> mean_absolute_error([[1, 10], [2, 20]], [[2, 10], [2, 26]], multioutput="raw_values")
    array([0.5, 3. ])
    """
    return _combine(ErrorMoments.of(y_true, y_pred, sample_weight).moments["absolute"], multioutput)


@metric("median_absolute_error", "values", AbsoluteErrors, "minimise", 0, inf)
@public()
def median_absolute_error(
    y_true: Truth,
    y_pred: Prediction,
    *,
    multioutput: Multioutput = _UNIFORM,
    sample_weight: Weights = None,
) -> FloatOrArray:
    """The median size of the errors. A whole weight counts as that many copies of its row.

    Parameters
    ----------
    {values}
    {multioutput}
    {sample_weight}

    Returns
    -------
    {for_outputs}

    Examples
    --------
    >>> median_absolute_error([1, 2, 3], [1, 4, 300])
    2.0
    """
    return _combine(AbsoluteErrors.of(y_true, y_pred, sample_weight).medians(), multioutput)


@metric("max_error", "values", ErrorMoments, "minimise", 0, inf)
@public()
def max_error(y_true: Truth, y_pred: Prediction) -> float:
    """The size of the worst error.

    Parameters
    ----------
    {one_output}

    Returns
    -------
    float
        The greatest |truth - prediction|.

    Examples
    --------
    >>> max_error([1, 2, 3], [1, 4, 2])
    2.0
    """
    largest = ErrorMoments.of(y_true, y_pred).moments["error"]["largest"]
    if len(largest) > 1:
        raise ValueError("Multioutput not supported in max_error")
    return largest.item()


@metric("r2", "values", ErrorMoments, "maximise", -inf, 1)
@public(multioutput=_BY_VARIANCE_TOO)
def r2_score(
    y_true: Truth,
    y_pred: Prediction,
    *,
    sample_weight: Weights = None,
    multioutput: Multioutput = _UNIFORM,
    force_finite: bool = True,
) -> FloatOrArray:
    """The coefficient of determination, R²: 1 - MSE / the variance of the truth.

    It is 1 for exact predictions and 0 for the mean of the truth. One row gives NaN.

    Parameters
    ----------
    {values}
    {sample_weight}
    {multioutput}
        "variance_weighted" weighs each output by the variance of its truth.
    {force_finite}

    Returns
    -------
    {for_outputs}

    Examples
    --------
    >>> r2_score([0, 0, 4, 4], [1, 1, 5, 5])
    0.75
    """
    errors = ErrorMoments.of(y_true, y_pred, sample_weight)
    multioutput = _UNIFORM if multioutput is None else multioutput
    score = _explained(errors, errors.moments["squared"], multioutput, force_finite)
    if errors.rows < 2:
        warn_undefined("R^2 score is not well-defined with less than two samples.")
        return nan
    return score


@metric("explained_variance", "values", ErrorMoments, "maximise", -inf, 1)
@public(multioutput=_BY_VARIANCE_TOO)
def explained_variance_score(
    y_true: Truth,
    y_pred: Prediction,
    *,
    sample_weight: Weights = None,
    multioutput: Multioutput = _UNIFORM,
    force_finite: bool = True,
) -> FloatOrArray:
    """1 - the variance of the errors / that of the truth: R², but blind to a constant bias.

    Parameters
    ----------
    {values}
    {sample_weight}
    {multioutput}
        "variance_weighted" weighs each output by the variance of its truth.
    {force_finite}

    Returns
    -------
    {for_outputs}

    Examples
    --------
    >>> explained_variance_score([0, 0, 4, 4], [1, 1, 5, 5])
    1.0
    """
    errors = ErrorMoments.of(y_true, y_pred, sample_weight)
    return _explained(errors, errors.moments["error"]["variance"], multioutput, force_finite)


@metric("mape", "values", ErrorMoments, "minimise", 0, inf)
@public()
def mean_absolute_percentage_error(
    y_true: Truth,
    y_pred: Prediction,
    *,
    sample_weight: Weights = None,
    multioutput: Multioutput = _UNIFORM,
) -> FloatOrArray:
    """The mean of |error| / |truth|, as a fraction. Missing a truth of zero makes it infinite.

    Parameters
    ----------
    {values}
    {sample_weight}
    {multioutput}

    Returns
    -------
    {for_outputs}

    Examples
    --------
    >>> mean_absolute_percentage_error([2, 100], [3, 100])
    0.25
    """
    relative = ErrorMoments.of(y_true, y_pred, sample_weight).moments["relative"]
    if relative.max() == inf:
        warn_undefined(
            "The percentage error is infinite, because y_true is zero where y_pred is not. "
            "Use thresholded_ape, which stays finite near zero."
        )
    return _combine(relative, multioutput)


@metric("mse_score", "values", ErrorMoments, "maximise", 0, 1)
@public()
def mse_score(
    y_true: Truth,
    y_pred: Prediction,
    *,
    sample_weight: Weights = None,
    multioutput: Multioutput = _UNIFORM,
) -> FloatOrArray:
    """1 / (1 + MSE), where the MSE is `mean_squared_error` with the same arguments.

    Parameters
    ----------
    {values}
    {sample_weight}
    {multioutput}

    Returns
    -------
    {for_outputs}

    Examples
    --------
    >>> mse_score([4, 5, 6], [1, 2, 3])
    0.1
    """
    errors = ErrorMoments.of(y_true, y_pred, sample_weight)
    return 1 / (1 + _combine(errors.squared, multioutput))


@metric("thresholded_ape", "values", ErrorMoments, "minimise", 0, inf)
@public()
def thresholded_ape(
    y_true: Truth,
    y_pred: Prediction,
    *,
    threshold: float,
    sample_weight: Weights = None,
    multioutput: Multioutput = _UNIFORM,
) -> FloatOrArray:
    """The mean of |error| / max(|truth|, threshold): a percentage error that stays sane near zero.

    Parameters
    ----------
    {values}
    threshold : float
        The least divisor. It is positive, and in the unit of the truth.
    {sample_weight}
    {multioutput}

    Returns
    -------
    {for_outputs}

    Examples
    --------
    >>> thresholded_ape([0, 8], [1, 10], threshold=2)
    0.375
    """
    errors = ErrorMoments.of(y_true, y_pred, sample_weight, threshold=threshold)
    if errors.threshold != threshold:
        raise ValueError(f"This needs the summary ErrorMoments(threshold={threshold}).")
    return _combine(errors.moments["thresholded"], multioutput)


def _explained(
    errors: ErrorMoments, residual: Array, multioutput: Multioutput, force_finite: bool
) -> FloatOrArray:
    """1 - `residual` / the truth's variance. Both are scaled, so neither need be in range."""
    truth = errors.moments["truth"]
    with np.errstate(all="ignore"):
        ratio = residual / truth["variance"]
        scale = truth["scale"] / errors.moments["error"]["scale"]
        scores = 1 - np.where(residual > 0, ratio * scale * scale, ratio)
    if force_finite and not scores[scores.argmin()] > -inf:  # 0 / 0 then counts as perfect
        scores = np.where(errors.truth_deviation > 0, scores, np.isnan(scores))
    if isinstance(multioutput, str) and multioutput == "variance_weighted":
        deviations = errors.truth_deviation
        weights = np.square(deviations / deviations.max()) if deviations.any() else None
        with np.errstate(invalid="ignore"):
            return float(np.average(scores, weights=weights))
    return _combine(scores, multioutput)


def _combine(figures: Array, multioutput: Multioutput) -> float | Array:
    """One figure for each output, combined as `multioutput` asks."""
    if isinstance(multioutput, str):
        if multioutput == "raw_values":
            return figures.copy()
        return figures.item() if len(figures) == 1 else float(figures.mean())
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
    return float(np.average(figures[counted], weights=weights[counted]))
