"""The delete-a-group jackknife: a metric without each part of the rows in turn.

No metric is computed afresh. A loss is a mean, or a ratio of two, so a part's sums come off the
totals. Any other metric moves by a known amount when one row is left out, and a part's rows add up.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from truefit.compute.compile import Array
from truefit.evaluation.losses import Form, as_loss
from truefit.evaluation.measures import Measure
from truefit.evaluation.predictions import Predictions
from truefit.evaluation.resampling import Cuts, Replicates
from truefit.evaluation.tails import Tail
from truefit.metrics import LabelCounts
from truefit.metrics.summary import Summary

_MOST_PARTS = 200  # the standard error is then good to 5%
_MOST_REGRESSION_PARTS = 2000  # the tail of the errors shows only in parts of few rows
_RUNNERS_UP = 5  # a new maximum falls below the fifth runner-up one time in 2⁶


class _Ranking(NamedTuple):
    """One class against the rest, at each distinct score from the highest down."""

    negatives: Array
    positives: Array
    slots: Array  # each row's place in the negatives and then the positives


class Jackknife:
    """Predictions dealt into parts. The same cuts give the same parts, so models can be paired."""

    def __init__(self, made: Predictions, counts: LabelCounts | None, cuts: Cuts) -> None:
        self.made = made
        self.counts = counts
        self.cuts = cuts
        self.parts = min(cuts.count, _MOST_REGRESSION_PARTS if counts is None else _MOST_PARTS)
        self.part = cuts.deal(self.parts, np.random.default_rng(cuts.seed)).astype(np.intp)
        weights = made.truth.weights
        self.weights = None if weights is None else weights / weights.mean()
        self.rows_left = cuts.rows - np.bincount(self.part, self.weights, self.parts)

    def of(self, measure: Measure, value: float) -> Replicates | None:
        """None for a metric that has to be resampled."""
        if measure.metric is None or self.parts < 2:
            return None
        if measure.metric.takes == "labels":
            return Replicates.of_jackknife(self._of_labels(measure, value), self.cuts)
        if set(measure.options) - {"threshold"}:
            return None
        if measure.form is Form.MAXIMUM:
            maxima = np.zeros(self.parts)
            np.maximum.at(maxima, self.part, self._sizes)
            return _of_maximum(maxima, self.cuts)
        if measure.form is Form.MEDIAN and self.weights is None:
            return self._of_median(value)
        if measure.key in _AREA_CHANGES and self.weights is None:
            return self._of_row_changes(value, self._area_changes(_AREA_CHANGES[measure.key]))
        left = self._loss_left(measure)
        if left is None:
            return None
        to_loss, from_loss = as_loss(measure.key, value)
        return Replicates.of_jackknife(from_loss(to_loss(np.asarray(value)) * left), self.cuts)

    def _of_row_changes(self, value: float, changes: Array) -> Replicates:
        """From what leaving out each row adds to the metric."""
        values = self._moved(value, np.bincount(self.part, changes, self.parts))
        return Replicates.of_jackknife(values, self.cuts)

    def _of_median(self, value: float) -> Replicates:
        """A row moves the median by half the usual step between the errors near it."""
        ordered = np.sort(self._sizes)
        low, high = _middle_ranks(self.cuts.rows, self.cuts.count)
        step = (ordered[high] - ordered[low]) / (high - low)
        found = self._of_row_changes(value, np.sign(value - self._sizes) * step / 2)
        # Among ties, the median jumps or stays put, whatever its standard error.
        low, high = _middle_ranks(self.cuts.rows, self.cuts.rows)
        return replace(found, plausible=(ordered[low], ordered[high]))

    def _loss_left(self, measure: Measure) -> Array | None:
        """The loss without each part, as a multiple of the loss of all rows."""
        truth = self.made.truth.values
        match measure.form:
            case Form.SQUARES:
                return self._squares_left
            case Form.SQUARES_OVER_VARIANCE:
                return self._squares_left / self._truth_variance_left
            case Form.VARIANCE_OVER_VARIANCE:
                return self._variance_left(self._errors) / self._truth_variance_left
            case Form.ABSOLUTE:
                return self._mean_left(self._sizes)
            case Form.RELATIVE:
                least = measure.options.get("threshold", math.ulp(0))
                return self._mean_left(self._sizes / np.maximum(abs(truth), least))
            case Form.LOG:
                return self._mean_left(-np.log(self._chances.clip(np.finfo(float).eps)))
            case Form.BRIER:
                table = np.asarray(self.made.probabilities)
                return self._mean_left(np.einsum("ij,ij->i", table, table) - 2 * self._chances + 1)
        return None

    def _sums(self, terms: Array) -> Array:
        """Of each part."""
        weighted = terms if self.weights is None else terms * self.weights
        return np.bincount(self.part, weighted, self.parts)

    def _mean_left(self, terms: Array) -> Array:
        sums = self._sums(terms)
        total = sums.sum()
        if not total:
            return np.ones(self.parts)
        return (1 - sums / total) * (len(terms) / self.rows_left)

    def _variance_left(self, values: Array) -> Array:
        """About the mean of the rows that are left, which a large group moves."""
        offsets = _in_range(values - np.average(values, weights=self.weights))
        shifts = self._sums(offsets) / self.rows_left
        squares = np.square(offsets, out=offsets)
        variance = np.average(squares, weights=self.weights) or 1
        return np.asarray(self._mean_left(squares) - shifts**2 / variance)

    def _moved(self, value: float, changes: Array) -> Array:
        """From the sum of each part's single changes. Among fewer rows, each counts for more."""
        return value + changes * ((len(self.part) - 1) / self.rows_left)

    @cached_property
    def _errors(self) -> Array:
        return self.made.truth.values - self.made.values

    @cached_property
    def _sizes(self) -> Array:
        return abs(self._errors)

    @cached_property
    def _squares_left(self) -> Array:
        return self._mean_left(np.square(_in_range(self._errors)))

    @cached_property
    def _truth_variance_left(self) -> Array:
        left = self._variance_left(self.made.truth.values)
        return np.maximum(left, 1 / len(self.part) ** 2)  # one part may hold all the variation

    @cached_property
    def _chances(self) -> Array:
        """The probability that each row's true class got."""
        table = np.asarray(self.made.probabilities)
        return table[np.arange(len(table)), self.made.truth.values]

    def _of_labels(self, measure: Measure, value: float) -> Array:
        summaries, rows_in_cells = self._counts_left
        values = np.array([measure.figure_or_nan(summary) for summary in summaries])
        if rows_in_cells is None:
            return values
        return self._moved(value, rows_in_cells @ (values - value))

    @cached_property
    def _counts_left(self) -> tuple[list[LabelCounts], Array | None]:
        """The counts less one row of each occupied cell, and each part's rows in those cells.

        Where rows are weighted or cells outnumber parts, these are the counts less each part.
        """
        assert self.counts is not None
        counts = self.counts
        classes = len(self.made.truth.counts)
        true, predicted, amounts = counts.cells
        cells = len(amounts)
        cell_at = np.empty((classes, classes), np.intp)
        cell_at[counts.labels[true], counts.labels[predicted]] = np.arange(cells)
        cell = cell_at[self.made.truth.values, self.made.values]
        if (weights := self.made.truth.weights) is not None:
            kept = (np.bincount(cell, weights * (self.part != p), cells) for p in range(self.parts))
            return [counts.with_counts(each) for each in kept], None
        if cells > self.parts:
            gone = (np.bincount(cell[self.part == p], minlength=cells) for p in range(self.parts))
            return [counts.with_counts(amounts - each) for each in gone], None
        table = np.bincount(self.part * cells + cell, minlength=self.parts * cells)
        fewer = [counts.with_counts(amounts - one) for one in np.eye(cells, dtype=np.int64)]
        return fewer, table.reshape(self.parts, cells).astype(np.float64)

    def _area_changes(self, changes: Callable[[Array, Array], tuple[Array, Array]]) -> Array:
        total = np.zeros(len(self.part))
        for negatives, positives, slots in self._ranked:
            total += np.concatenate(changes(negatives, positives))[slots]
        return total / len(self._ranked)

    @cached_property
    def _ranked(self) -> list[_Ranking]:
        ranked = []
        for positive, scores in self.made.rankings():
            distinct, level = np.unique(-scores, return_inverse=True)
            slots = level + len(distinct) * positive
            negatives, positives = np.bincount(slots, minlength=2 * len(distinct)).reshape(2, -1)
            ranked.append(_Ranking(negatives, positives, slots))
        return ranked


def of_summaries(
    measure: Measure, parts: Sequence[Summary | None], others: Sequence[Summary | None], cuts: Cuts
) -> Replicates:
    """From the summary of each part, or None if it is empty, and of all parts but each."""
    if measure.form is Form.MAXIMUM and len(others) > 1:
        return _of_maximum(np.array([measure.figure(part) for part in parts if part]), cuts)
    return Replicates.of_jackknife(np.array([*map(measure.figure_or_nan, others)]), cuts)


def _in_range(values: Array) -> Array:
    """Scaled so that their squares neither overflow nor vanish."""
    return values / (max(values.max(), -values.min()) or 1)


def _middle_ranks(rows: int, units: int) -> tuple[int, int]:
    """The ranks between which the true median lies 95% of the time."""
    middle = (rows - 1) / 2
    reach = rows / math.sqrt(units)
    return max(int(middle - reach), 0), min(math.ceil(middle + reach), rows - 1)


def _of_maximum(maxima: Array, cuts: Cuts) -> Replicates:
    """From each part's worst error. What is plausible is the worst among as many new rows."""
    worst, *runners_up = np.sort(maxima)[::-1][: _RUNNERS_UP + 1]
    values = np.full(len(maxima), worst)
    # The gap below the worst error is erratic, so take what an exponential tail would leave.
    values[maxima.argmax()] -= np.mean([worst, *runners_up[:-1]]) - runners_up[-1]
    tail = Tail.of(maxima)
    low = runners_up[-1] if len(runners_up) == _RUNNERS_UP else 0.0
    high = tail.next_maximum() if tail else math.inf
    return replace(Replicates.of_jackknife(values, cuts), plausible=(low, high))


def _roc_changes(negatives: Array, positives: Array) -> tuple[Array, Array]:
    """For a negative row at each score, and for a positive one. A lone row decides everything."""
    false = negatives.cumsum()
    true = positives.cumsum()
    outscored_by = (true - positives / 2) / true[-1]
    outscores = 1 - (false - negatives / 2) / false[-1]
    area = positives @ outscores / true[-1]
    of_negative, of_positive = (
        (area - wins) / (rows - 1) if rows > 1 else np.full(len(wins), 0.5)
        for wins, rows in ((outscored_by, false[-1]), (outscores, true[-1]))
    )
    return of_negative, of_positive


def _precision_changes(negatives: Array, positives: Array) -> tuple[Array, Array]:
    """As `_roc_changes`. A row that goes changes the precision at its score and at all below."""

    def from_here_down(terms: Array) -> Array:
        return terms[::-1].cumsum()[::-1]

    true = positives.cumsum()
    predicted = (positives + negatives).cumsum()
    precision = true / predicted
    fewer = np.maximum(predicted - 1, 1)
    area = positives @ precision / true[-1]
    of_negative = from_here_down(positives * (true / fewer - precision)) / true[-1]
    if true[-1] == 1:
        return of_negative, np.full(len(true), 0.5)
    lowered = (true - 1) / fewer
    change = from_here_down(positives * (lowered - precision)) - lowered + area
    return of_negative, change / (true[-1] - 1)


_AREA_CHANGES = {"roc_auc": _roc_changes, "average_precision": _precision_changes}
