"""A regression's truth and predictions, checked and laid out for the kernels."""

import math
from typing import Any, NamedTuple

import numpy as np

from truefit.compute.compile import Array, frozen
from truefit.metrics.inputs import as_numbers, check_rows, would_round

# Kernels read these without a copy, at the price of a compilation that only long blocks repay.
_NATIVE = frozenset(map(np.dtype, ("f8", "f4", "i8", "i4", "i2", "i1", "u4", "u2", "u1")))
_LONG = 100_000


class Operands(NamedTuple):
    """A block of rows, one output after another: error = keep * truth - predicted.

    Where float64 would round the inputs, as it does times in nanoseconds, `keep` is 0, `predicted`
    is minus the error, and `truth` is measured from `origin`.
    """

    truth: Array
    predicted: Array
    keep: float = 1.0
    origin: float = 0.0


def read_values(
    y_true: Any, y_pred: Any, sample_weight: Any
) -> tuple[Array, Array, Array | None, int]:
    """The truth, the predictions, the weights and the number of outputs."""
    truth, predicted = as_numbers(y_true, "y_true"), as_numbers(y_pred, "y_pred")
    weights, _ = check_rows(len(truth), len(predicted), sample_weight)
    outputs = 1 if truth.ndim == 1 else truth.shape[1]
    if outputs != 1 or predicted.ndim != 1:
        require_same_outputs(outputs, math.prod(predicted.shape[1:]), "y_true and y_pred")
        if not outputs:
            raise ValueError("y_true and y_pred have no columns.")
    return truth, predicted, weights, outputs


def require_same_outputs(first: int, second: int, what: str) -> None:
    if first != second:
        raise ValueError(f"{what} have different number of output ({first}!={second})")


def needs_copy(values: Array) -> bool:
    return not (values.size == len(values) and values.flags.forc and values.dtype in _NATIVE)


def operands(truth: Array, predicted: Array) -> Operands:
    if truth.ndim + predicted.ndim > 2:
        truth, predicted = truth.T.ravel(), predicted.T.ravel()
    if len(truth) < _LONG:
        return Operands(frozen(truth, np.float64), frozen(predicted, np.float64))
    a, b = (frozen(x, None if x.dtype in _NATIVE else np.float64) for x in (truth, predicted))
    return Operands(a, b)


def unrounded_operands(truth: Array, predicted: Array) -> Operands | None:
    """None unless there are integers too large for float64."""
    if not (would_round(truth) or would_round(predicted)):
        return None
    high, low = _split(truth.T.ravel())
    predicted_high, predicted_low = _split(predicted.T.ravel())
    origin = float(high[0]) if np.ptp(high) < abs(high[0]) / 2 else 0.0
    minus_errors = (predicted_high - high) + (predicted_low - low)
    return Operands(frozen((high - origin) + low), frozen(minus_errors), 0.0, origin)


def _split(values: Array) -> tuple[Array, Array]:
    """Two floats whose sum is exactly each value."""
    if not would_round(values):
        return values.astype(np.float64), np.zeros(len(values))
    low = values & 2047
    return (values - low).astype(np.float64), low.astype(np.float64)
