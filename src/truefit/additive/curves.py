"""Where a row lies among each column's knots.

A column has a slot for each knot or level, and a last one for a gap or any other level. A number
shares a weight of 1 between the knots on either side, so a value for each slot makes a piecewise
linear curve, flat beyond the outer knots.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from truefit.compute.compile import Array, compiled, frozen
from truefit.compute.matrices import SparseMatrix

_INTERVALS = 24  # between quantiles
_TAIL = 0.01  # the share of rows at each end that may be wild
_REACH = 1.0  # how far a line runs past the other rows, in their ranges
_TREND_REACH = 10.0


class Features(NamedTuple):
    dense: Array  # numbers and categories' codes, with NaN for a gap
    sparse: SparseMatrix | None = None  # plain linear terms, such as words

    def take(self, rows: Array | slice) -> "Features":
        return Features(self.dense[rows], None if self.sparse is None else self.sparse[rows])


class Places(NamedTuple):
    """For each column and row, a slot, and the share of the weight that goes to the next."""

    slots: Array
    shares: Array

    def matrix(self, width: int) -> SparseMatrix:
        columns, rows = self.slots.shape
        indices = np.stack([self.slots, self.slots + (self.shares > 0)]).T
        data = np.stack([1 - self.shares, self.shares]).T
        starts = np.arange(rows + 1, dtype=np.int32 if data.size < 2**31 else np.int64) * (
            2 * columns
        )
        hats = sparse.csr_array((data.ravel(), indices.ravel(), starts), shape=(rows, width))
        hats.eliminate_zeros()
        return hats

    def read(self, values: Array, columns: Array) -> Array:
        """(columns, rows): the curves of these columns, from a value for each slot."""
        curves = np.empty((len(columns), self.slots.shape[1]))
        _read(self.slots, self.shares, frozen(values, np.float64), frozen(columns), curves)
        return curves


@dataclass(frozen=True)
class Knots:
    points: Array  # for each slot: a knot, a level's code, or 0 for a column's last
    starts: Array  # of each column's slots, and the end of the last's
    categorical: Array

    @classmethod
    def learn(cls, X: Array, weights: Array, categorical: Array, trends: Array) -> Self:
        parts = []
        for column, is_category, is_trend in zip(X.T, categorical, trends, strict=True):
            present = ~np.isnan(column)
            values, codes, counts = np.unique(
                column[present], return_inverse=True, return_counts=True
            )
            if is_category:
                points = values[counts > 1]  # a level of one row would give that row away
            else:
                points = _number_knots(values, np.bincount(codes, weights[present]), is_trend)
            parts.append(np.append(points, 0.0))
        starts = np.cumsum([0, *map(len, parts)])
        return cls(np.concatenate([[], *parts]), starts, np.array(categorical, bool))

    @property
    def numbers(self) -> list[int]:
        """The columns of numbers that vary."""
        return list(map(int, np.flatnonzero(~self.categorical & (np.diff(self.starts) > 1))))

    def slots(self, column: int) -> slice:
        return slice(self.starts[column], self.starts[column + 1])

    def span(self, column: int) -> slice:
        """The column's slots, but for the last."""
        return slice(self.starts[column], self.starts[column + 1] - 1)

    def are_clipped(self, X: Array) -> Array:
        """Whether each row has a number beyond its limits."""
        numbers = np.array(self.numbers, np.intp)
        below = X[:, numbers] < self.points[self.starts[numbers]]
        above = X[:, numbers] > self.points[self.starts[numbers + 1] - 2]
        return np.asarray((below | above).any(axis=1))

    def locate(self, X: Array) -> Places:
        places = Places(np.empty(X.T.shape, np.int32), np.zeros(X.T.shape))
        knots = frozen(self.points), frozen(self.starts), frozen(self.categorical)
        _locate(frozen(X, np.float64), *knots, *places)
        return places


def _number_knots(values: Array, weights: Array, is_trend: bool) -> Array:
    """Quantiles of the distinct values, and a limit on each side at which wild values stop."""
    if len(values) < 2:
        return np.empty(0)
    ranks = np.cumsum(weights) / weights.sum()
    low, high = values[np.searchsorted(ranks, [_TAIL, 1 - _TAIL])]
    if len(values) > 10:  # in a short table, one row is more than the tail
        low = max(low, values[1])
        high = min(high, values[-2])
    if low >= high:
        low, high = values[[0, -1]]
    reach = (high - low) * (_TREND_REACH if is_trend else _REACH)
    tame = (values >= low - reach) & (values <= high + reach)
    inner = values[tame]
    if len(inner) > _INTERVALS + 8:
        # The square root keeps one common value, such as zero, from taking most of the knots.
        ranks = np.cumsum(np.sqrt(weights[tame]))
        levels = np.r_[0, _TAIL, np.arange(1, _INTERVALS) / _INTERVALS, 1 - _TAIL, 1]
        inner = np.unique(inner[np.searchsorted(ranks, levels * ranks[-1])])
    margin = reach / 100
    return np.r_[min(low - reach, inner[0] - margin), inner, max(high + reach, inner[-1] + margin)]


@compiled()
def _locate(
    X: Array, points: Array, starts: Array, categorical: Array, slots: Array, shares: Array
) -> None:
    for i in range(len(X)):
        for j in range(X.shape[1]):
            x = X[i, j]
            at = starts[j]
            other = starts[j + 1] - 1
            count = other - at
            if count == 0 or np.isnan(x):
                slots[j, i] = other
                continue
            while count > 1:
                half = count // 2
                at += half if points[at + half] <= x else 0
                count -= half
            if categorical[j]:
                at = at if points[at] == x else other
            elif at + 1 < other and x > points[at]:
                shares[j, i] = (x - points[at]) / (points[at + 1] - points[at])
            slots[j, i] = at


@compiled()
def _read(slots: Array, shares: Array, values: Array, columns: Array, curves: Array) -> None:
    for at, j in enumerate(columns):
        for i in range(slots.shape[1]):
            low = values[slots[j, i]]
            high = values[min(slots[j, i] + 1, len(values) - 1)]
            curves[at, i] = low + shares[j, i] * (high - low)
