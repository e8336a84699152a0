"""Patterns in the errors of a regression: a curve, uneven variance and skew."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from truefit.compute.compile import Array
from truefit.evaluation.result import Finding

_LEAST_ROWS = 50
_SAMPLED_ROWS = 10_000
_BANDS = 5
_SURE = 1e-4  # the p-value for a finding; many tables are checked, and few should be troubled
_CURVE = 0.05  # of the errors' variance
_RATIO = 2.0  # of two bands' errors, or of the two tails
_ROUNDING = 1e-9  # of the truth's range: smaller errors have the patterns of arithmetic


@dataclass(frozen=True)
class Pattern:
    """How strong a pattern is, and the p-value of there being none."""

    size: float
    p_value: float


@dataclass(frozen=True)
class Residuals:
    """What the errors show, in bands that each hold a fifth of the predictions."""

    curve: Pattern  # the share of their variance that the bands explain and a line does not
    unevenness: Pattern  # the widest band's mean error over the narrowest's
    skew: Pattern  # how far the upper tail reaches, over the lower
    spreads: list[float]  # each band's mean error, about its median

    @classmethod
    def of(cls, truth: Array, predicted: Array) -> Self | None:
        """None where the rows are too few to tell, or the errors are only rounding."""
        if len(truth) > _SAMPLED_ROWS:
            rows = np.random.default_rng(0).integers(len(truth), size=_SAMPLED_ROWS)
            truth = truth[rows]
            predicted = predicted[rows]
        order = np.argsort(predicted, kind="stable")[: len(truth) // _BANDS * _BANDS]
        errors = truth[order] - predicted[order]
        if len(order) < _LEAST_ROWS or np.ptp(predicted[order]) == 0:
            return None
        low, middle, high = np.quantile(errors, [0.025, 0.5, 0.975])
        if min(high - middle, middle - low) <= _ROUNDING * np.ptp(truth):
            return None
        unit = high - low
        bands = (errors / unit).reshape(_BANDS, -1)
        sizes = abs(bands - np.median(bands, axis=1, keepdims=True))  # Brown and Forsythe, 1974
        spreads = np.maximum(sizes.mean(axis=1), _ROUNDING)
        # For normal errors, this measure of skew has a standard error near 1 / √rows.
        skew_z = abs(high + low - 2 * middle) / unit * math.sqrt(len(errors))
        return cls(
            _between_bands(_detrended(bands.ravel(), predicted[order]).reshape(_BANDS, -1)),
            Pattern(spreads.max() / spreads.min(), _between_bands(sizes).p_value),
            Pattern((high - middle) / (middle - low), 2 * special.ndtr(-skew_z)),
            (spreads * unit).tolist(),
        )


def judge_residuals(truth: Array, predicted: Array) -> list[Finding]:
    if (errors := Residuals.of(truth, predicted)) is None:
        return []
    found = []
    if errors.curve.p_value < _SURE and errors.curve.size > _CURVE:
        found.append(Finding.of("curved-residuals", share=float(errors.curve.size)))
    if errors.unevenness.p_value < _SURE and errors.unevenness.size > _RATIO:
        found.append(Finding.of("uneven-variance", spreads=errors.spreads))
    if errors.skew.p_value < _SURE and not 1 / _RATIO < errors.skew.size < _RATIO:
        found.append(Finding.of("skewed-residuals", ratio=float(errors.skew.size)))
    return found


def _detrended(errors: Array, predicted: Array) -> Array:
    """Predictions that are merely too bold or too timid leave a slope, which is no curve."""
    x = (predicted - predicted.mean()) / np.ptp(predicted)
    return np.asarray(errors - x * (x @ errors) / (x @ x))


def _between_bands(bands: Array) -> Pattern:
    """A one-way analysis of variance, with the share that the bands' means explain."""
    between = bands.mean(axis=1).var()
    within = max(bands.var(axis=1).mean(), _ROUNDING**2)
    freedom = bands.size - len(bands)
    f = between / within * freedom / (len(bands) - 1)
    return Pattern(between / (between + within), special.fdtrc(len(bands) - 1, freedom, f))
