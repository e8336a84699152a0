"""The summaries of a regression's errors, e = truth - prediction.

One pass finds every moment. Variances are summed about an anchor, a value close to the data, so
that a large offset costs no digits and a constant has a variance of exactly zero. A mean is kept
as its anchor plus a small remainder, so that merging loses nothing either.
"""

import math
from typing import Any, Self

import numpy as np

from truefit.compute.blocks import reduce_blocks
from truefit.compute.compile import REORDER, Array, frozen, kernel, subroutine
from truefit.metrics.inputs import BLOCK_VALUES, as_numbers, check_rows, require_finite, weights_at
from truefit.metrics.summary import FixedSizeSummary, Summary

# The rows of `ErrorMoments.table`. Truth and error each have an anchor, a remainder and a variance.
_SQUARED, _ABSOLUTE, _RELATIVE, _THRESHOLDED, _LARGEST = range(5)
_TRUTH, _ERROR, _FIELDS = 5, 8, 11

# A block is summed again, about its means, if they leave less than this share of a sum of squares.
_LEAST_SHARE = 1 / 256
_EXACT_INTEGERS = 2**53
_FLOAT32 = np.dtype(np.float32)


def _field(row: int, meaning: str) -> Any:
    return property(lambda self: self.table[row], doc=f"{meaning}, for each output.")


class ErrorMoments(FixedSizeSummary):
    """The weighted moments of a regression's errors. `threshold` is `thresholded_ape`'s."""

    table: Array = np.zeros((_FIELDS, 0))

    squared = _field(_SQUARED, "The mean of e²")
    absolute = _field(_ABSOLUTE, "The mean of |e|")
    relative = _field(_RELATIVE, "The mean of |e| / |truth|")
    thresholded = _field(_THRESHOLDED, "The mean of |e| / max(|truth|, threshold)")
    largest = _field(_LARGEST, "The largest |e| among the rows that have weight")
    truth_variance = _field(_TRUTH + 2, "The variance of the truth")
    error_variance = _field(_ERROR + 2, "The variance of e")

    def __init__(self, threshold: float = 0.0) -> None:
        self.threshold = float(threshold)

    @classmethod
    def of_batch(
        cls, y_true: Any, y_pred: Any, sample_weight: Any = None, threshold: float = 0.0
    ) -> Self:
        truth, predicted, weights, outputs = _read(y_true, y_pred, sample_weight)
        rows, block_rows = len(truth), max(BLOCK_VALUES // outputs, 64)
        if rows <= block_rows:
            return cls(threshold)._fill(truth, predicted, weights_at(weights), outputs)
        return reduce_blocks(
            lambda at: cls(threshold)._fill(
                truth[at], predicted[at], weights_at(weights, at), outputs
            ),
            rows,
            block_rows,
            cls.merge,
        )

    def _fill(self, truth: Array, predicted: Array, weights: Array | None, outputs: int) -> Self:
        self.rows = len(truth)
        self.table = table = np.zeros((_FIELDS, outputs))
        flat_truth, flat_predicted, origin = _flatten(truth, predicted)
        self.weight, finite = _moments(
            flat_truth, flat_predicted, weights, origin, self.threshold, table
        )
        if not finite:
            require_finite(truth, "y_true")
            require_finite(predicted, "y_pred")
        if origin:
            table[_TRUTH + 1] += table[_TRUTH]
            table[_TRUTH] = origin
        return self

    def _settings(self) -> dict[str, Any]:
        return {"threshold": self.threshold}

    def _absorb(self, other: Self) -> None:
        _require_same_outputs(self.table.shape[1], other.table.shape[1], "The batches")
        if not (self.weight and other.weight):
            self.table = self.table if self.weight else other.table
            return
        # The heavier part keeps its anchors, since they lie nearer to the new means.
        heavy, light = (self, other) if self.weight >= other.weight else (other, self)
        table = np.empty_like(self.table)
        _pool(heavy.table, light.table, light.weight / (self.weight + other.weight), table)
        self.table = table


class AbsoluteErrors(Summary):
    """Every |e|, as outputs by rows, with the rows' weights if they have any."""

    errors: Array
    weights: Array | None

    @classmethod
    def of_batch(cls, y_true: Any, y_pred: Any, sample_weight: Any = None) -> Self:
        truth, predicted, weights, outputs = _read(y_true, y_pred, sample_weight)
        self = cls()
        self.rows, self.weights = len(truth), weights
        self.weight = self.rows if weights is None else weights.sum(dtype=np.float64)
        self.errors = np.empty((outputs, self.rows))
        flat_truth, flat_predicted, _ = _flatten(truth, predicted)
        if not math.isfinite(_distances(flat_truth, flat_predicted, self.errors.ravel())):
            require_finite(truth, "y_true")
            require_finite(predicted, "y_pred")
        return self


def _read(y_true: Any, y_pred: Any, sample_weight: Any) -> tuple[Array, Array, Array | None, int]:
    truth, predicted = as_numbers(y_true, "y_true"), as_numbers(y_pred, "y_pred")
    weights, _ = check_rows(len(truth), len(predicted), sample_weight)
    outputs = 1 if truth.ndim == 1 else truth.shape[1]
    if outputs != 1 or predicted.ndim != 1:
        _require_same_outputs(outputs, math.prod(predicted.shape[1:]), "y_true and y_pred")
        if not outputs:
            raise ValueError("y_true and y_pred have no columns.")
    return truth, predicted, weights, outputs


def _require_same_outputs(first: int, second: int, what: str) -> None:
    if first != second:
        raise ValueError(f"{what} have different number of output ({first}!={second})")


def _flatten(truth: Array, predicted: Array) -> tuple[Array, Array, float]:
    """Both as floats, one output after another, and the origin that they are measured from."""
    origin = 0
    if truth.ndim + predicted.ndim > 2:
        truth, predicted = truth.T.ravel(), predicted.T.ravel()
    if truth.dtype.kind in "iu" and predicted.dtype.kind in "iu":
        truth, predicted, origin = _near_origin(truth, predicted)
    dtype = _FLOAT32 if truth.dtype is _FLOAT32 and predicted.dtype is _FLOAT32 else np.float64
    return frozen(truth, dtype), frozen(predicted, dtype), float(origin)


def _near_origin(truth: Array, predicted: Array) -> tuple[Array, Array, int]:
    """Shift whole numbers that float64 would round, such as times in nanoseconds, towards zero."""
    if len(truth) and truth.itemsize == predicted.itemsize == 8:
        first = int(truth[0])
        if abs(first) > _EXACT_INTEGERS // 2:
            origin = first >> 11 << 11  # exact as a float64
            ends = [int(end(side)) for side in (truth, predicted) for end in (np.min, np.max)]
            if all(abs(end - origin) < abs(origin) / 2 for end in ends):
                return (truth - origin).astype(int), (predicted - origin).astype(int), origin
    return truth, predicted, 0


@kernel(fastmath=REORDER)
def _distances(truth: Array, predicted: Array, distances: Array) -> float:
    total = 0.0
    for i in range(len(truth)):
        distances[i] = abs(np.float64(truth[i]) - np.float64(predicted[i]))
        total += distances[i]
    return total


@subroutine()
def _minus(a: float, b: float) -> float:
    """A difference that the compiler may not reorder with the sums around it."""
    return np.float64(a) - np.float64(b)


@kernel(fastmath=REORDER)
def _moments(
    truth: Array,
    predicted: Array,
    weights: Array | None,
    origin: float,
    threshold: float,
    table: Array,
) -> tuple[float, bool]:
    """Fill `table`. Return the total weight, and False if an input may not be finite."""
    rows = len(truth) // table.shape[1]
    first = 0
    if weights is not None:
        while first < rows - 1 and weights[first] == 0:
            first += 1
    total, finite, per_threshold = 0.0, True, 1 / threshold
    for output in range(table.shape[1] if rows else 0):
        start = np.uint64(output * rows)
        t_anchor = np.float64(truth[output * rows + first])
        e_anchor = _minus(t_anchor, predicted[output * rows + first])
        for _ in range(3):
            total = squared = absolute = relative = thresholded = 0.0
            t_sum = t_squares = e_sum = e_squares = 0.0
            largest = 0  # as bits, which order as the values do and whose maximum vectorises
            for i in range(np.uint64(rows)):
                w = 1.0 if weights is None else weights[i]
                e = _minus(truth[start + i], predicted[start + i])
                t_off, e_off = _minus(truth[start + i], t_anchor), _minus(e, e_anchor)
                size, scale = w * abs(e), abs(truth[start + i] + origin)
                ratio = size / scale if size != 0 else 0.0
                bits = np.float64(abs(e) if w > 0 else 0.0).view(np.int64)
                largest = bits if bits > largest else largest
                total += w
                squared += size * abs(e)
                absolute += size
                relative += ratio
                thresholded += ratio if scale >= threshold else size * per_threshold
                t_sum += w * t_off
                t_squares += w * t_off * t_off
                e_sum += w * e_off
                e_squares += w * e_off * e_off
            t_mean, e_mean = t_sum / total, e_sum / total
            t_spread, e_spread = t_squares - t_sum * t_mean, e_squares - e_sum * e_mean
            table[_TRUTH, output], table[_TRUTH + 1, output] = t_anchor, t_mean
            table[_ERROR, output], table[_ERROR + 1, output] = e_anchor, e_mean
            if not (t_spread < _LEAST_SHARE * t_squares or e_spread < _LEAST_SHARE * e_squares):
                break
            t_anchor, e_anchor = t_anchor + t_mean, e_anchor + e_mean
        finite = finite and absolute < np.inf
        table[_SQUARED, output], table[_ABSOLUTE, output] = squared / total, absolute / total
        table[_RELATIVE, output] = relative / total
        table[_THRESHOLDED, output] = thresholded / total
        table[_LARGEST, output] = np.int64(largest).view(np.float64)
        table[_TRUTH + 2, output] = 0.0 if t_spread < 0 else t_spread / total
        table[_ERROR + 2, output] = 0.0 if e_spread < 0 else e_spread / total
    return total, finite


@kernel()
def _pool(a: Array, b: Array, share: float, table: Array) -> None:
    """The moments of two parts together, of which `b` has `share` of the weight."""
    for j in range(table.shape[1]):
        for field in range(_FIELDS):
            table[field, j] = (1 - share) * a[field, j] + share * b[field, j]
        table[_LARGEST, j] = a[_LARGEST, j] if a[_LARGEST, j] > b[_LARGEST, j] else b[_LARGEST, j]
        for at in range(_TRUTH, _FIELDS, 3):
            gap = (b[at, j] - a[at, j]) + (b[at + 1, j] - a[at + 1, j])
            table[at, j], table[at + 1, j] = a[at, j], a[at + 1, j] + share * gap
            table[at + 2, j] += share * (1 - share) * gap * gap
