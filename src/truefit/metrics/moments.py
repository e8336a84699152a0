"""The summaries of a regression's errors, e = truth - prediction.

One pass finds every moment. Variances are summed about an anchor, a value close to the data, so
that a large offset costs no digits and a constant has a variance of exactly zero. A mean is kept
as its anchor plus a small remainder, so that merging loses nothing either.
"""

import math
from typing import Any, Self

import numpy as np

from truefit.compute.blocks import reduce_blocks
from truefit.compute.compile import REORDER, Array, kernel, subroutine
from truefit.metrics.inputs import BLOCK_VALUES, EXACT_INTEGERS, require_finite, weights_at
from truefit.metrics.operands import (
    needs_copy,
    operands,
    read_values,
    require_same_outputs,
    unrounded_operands,
)
from truefit.metrics.summary import FixedSizeSummary, Summary

# The rows of `ErrorMoments.table`. Truth and error each have an anchor, a remainder and a variance.
_SQUARED, _ABSOLUTE, _RELATIVE, _THRESHOLDED, _LARGEST = range(5)
_TRUTH, _ERROR, _FIELDS = 5, 8, 11

# A block is summed again, about its means, if they leave less than this share of a sum of squares.
_LEAST_SHARE = 1 / 256
# Blocks that are read in place can be longer, which spares calls and merges.
_IN_PLACE_VALUES = 4 * BLOCK_VALUES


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
        truth, predicted, weights, outputs = read_values(y_true, y_pred, sample_weight)
        rows, block_rows = len(truth), max(BLOCK_VALUES // outputs, 64)
        if rows <= block_rows:
            return cls(threshold)._fill(truth, predicted, weights_at(weights), outputs)
        in_place = not (needs_copy(truth) or needs_copy(predicted))
        if in_place and weights is None and rows > 2 * _IN_PLACE_VALUES:
            block_rows = _IN_PLACE_VALUES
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
        self.weight, bound = _moments(*operands(truth, predicted), weights, self.threshold, table)
        if not math.isfinite(bound):
            require_finite(truth, "y_true")
            require_finite(predicted, "y_pred")
        if bound >= EXACT_INTEGERS and (block := unrounded_operands(truth, predicted)):
            _moments(*block, weights, self.threshold, table)
            if block.origin:
                table[_TRUTH + 1] += table[_TRUTH]
                table[_TRUTH] = block.origin
        return self

    def _settings(self) -> dict[str, Any]:
        return {"threshold": self.threshold}

    def _absorb(self, other: Self) -> None:
        require_same_outputs(self.table.shape[1], other.table.shape[1], "The batches")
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
        truth, predicted, weights, outputs = read_values(y_true, y_pred, sample_weight)
        self = cls()
        self.rows, self.weights = len(truth), weights
        self.weight = self.rows if weights is None else weights.sum(dtype=np.float64)
        self.errors = np.empty((outputs, self.rows))
        block = unrounded_operands(truth, predicted) or operands(truth, predicted)
        if not math.isfinite(_distances(*block[:3], self.errors.ravel())):
            require_finite(truth, "y_true")
            require_finite(predicted, "y_pred")
        return self


@kernel(fastmath=REORDER)
def _distances(truth: Array, predicted: Array, keep: float, distances: Array) -> float:
    total = 0.0
    for i in range(len(truth)):
        distances[i] = abs(keep * truth[i] - predicted[i])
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
    keep: float,
    origin: float,
    weights: Array | None,
    threshold: float,
    table: Array,
) -> tuple[float, float]:
    """Fill `table`. Return the total weight, and a bound on the size of the inputs."""
    rows = len(truth) // table.shape[1]
    first = 0
    if weights is not None:
        while first < rows - 1 and weights[first] == 0:
            first += 1
    total, bound, per_threshold = 0.0, 0.0, 1 / threshold
    for output in range(table.shape[1] if rows else 0):
        start = np.uint64(output * rows)
        t_anchor = np.float64(truth[output * rows + first])
        e_anchor = _minus(keep * t_anchor, predicted[output * rows + first])
        for _ in range(3):
            total = squared = absolute = relative = thresholded = 0.0
            t_sum = t_squares = e_sum = e_squares = 0.0
            largest = np.int64(0)  # bits order as the values do, and their maximum vectorises
            for i in range(np.uint64(rows)):
                w = 1.0 if weights is None else weights[i]
                e = _minus(keep * truth[start + i], predicted[start + i])
                t_off, e_off = _minus(truth[start + i], t_anchor), _minus(e, e_anchor)
                size, scale = w * abs(e), abs(truth[start + i] + origin)
                ratio = size / scale if size != 0 else 0.0
                bits = np.float64(abs(e) if w > 0 else 0.0).view(np.int64)
                largest = bits if bits > largest else largest
                total += w
                bound += scale + abs(e)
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
        table[_SQUARED, output], table[_ABSOLUTE, output] = squared / total, absolute / total
        table[_RELATIVE, output] = relative / total
        table[_THRESHOLDED, output] = thresholded / total
        table[_LARGEST, output] = np.int64(largest).view(np.float64)
        table[_TRUTH + 2, output] = 0.0 if t_spread < 0 else t_spread / total
        table[_ERROR + 2, output] = 0.0 if e_spread < 0 else e_spread / total
    return total, bound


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
