"""What a metric would be without each of many small parts of the rows, with no resampling.

A loss is a mean, or a ratio of two, so a part's sums come off the totals. Any other metric moves by
a known amount when one row is left out, and a part's rows add up.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from truefit.compute.compile import Array
from truefit.evaluation.intervals import as_loss
from truefit.evaluation.measures import Measure
from truefit.evaluation.predictions import Predictions
from truefit.evaluation.resampling import Cuts, Replicates
from truefit.metrics import LabelCounts

_MOST_PARTS = 200  # the standard error is then good to 5%
_TAIL = 5  # of the worst errors, whose spacing shows how far the very worst may move


class Jackknife:
    """Predictions dealt into parts. The same cuts give the same parts, so models can be paired."""

    def __init__(self, made: Predictions, counts: LabelCounts | None, cuts: Cuts) -> None:
        self.made, self.counts, self.cuts = made, counts, cuts
        self.parts = min(cuts.count, _MOST_PARTS)
        self.part = cuts.deal(self.parts, np.random.default_rng(cuts.seed)).astype(np.intp)
        self.rows_left = cuts.rows - np.bincount(self.part, minlength=self.parts)

    def of(self, measure: Measure, value: float) -> Replicates | None:
        """None for a metric that has to be resampled."""
        if measure.metric is None or self.parts < 2:
            return None
        if measure.metric.takes == "labels":
            values = self._of_labels(measure, value)
        elif set(measure.options) - {"threshold"}:
            return None
        elif (left := self._loss_left(measure)) is not None:
            to_loss, back = as_loss(measure, value)
            values = back(to_loss(np.float64(value)) * left)
        elif (changes := self._row_changes(measure, value)) is not None:
            values = self._moved(value, np.bincount(self.part, changes, self.parts))
        else:
            return None
        found = Replicates.of_jackknife(values, self.cuts)
        if measure.metric.name == "median_absolute_error":  # among ties, it jumps or stays put
            return replace(found, plausible=tuple(self._ordered[_middle(len(self.part))]))
        return found

    def _loss_left(self, measure: Measure) -> Array | None:
        """The loss without each part, as a multiple of the loss of all rows."""
        assert measure.metric is not None
        truth = self.made.truth.values
        match measure.metric.name:
            case "mse" | "rmse" | "mse_score":
                return self._squares_left
            case "r2":
                return self._squares_left / self._truth_variance_left
            case "explained_variance":
                return self._variance_left(self._errors) / self._truth_variance_left
            case "mae":
                return self._mean_left(self._sizes)
            case "mape" | "thresholded_ape":
                least = measure.options.get("threshold", math.ulp(0))
                return self._mean_left(self._sizes / np.maximum(abs(truth), least))
            case "log_loss":
                return self._mean_left(-np.log(self._chances.clip(np.finfo(float).eps)))
            case "brier_score":
                table = np.asarray(self.made.probabilities)
                return self._mean_left(np.einsum("ij,ij->i", table, table) - 2 * self._chances + 1)
        return None

    def _row_changes(self, measure: Measure, value: float) -> Array | None:
        """What leaving out each row adds to the metric."""
        assert measure.metric is not None
        match measure.metric.name:
            case "median_absolute_error":
                return np.sign(value - self._sizes) * _median_step(self._ordered, self.cuts.count)
            case "max_error":
                return _maximum_changes(self._sizes, self._ordered[-_TAIL - 1 :])
            case "roc_auc":
                return self._area_changes(_roc_changes)
            case "average_precision":
                return self._area_changes(_precision_changes)
        return None

    def _mean_left(self, terms: Array) -> Array:
        sums = np.bincount(self.part, terms, self.parts)
        if not (total := sums.sum()):
            return np.ones(self.parts)
        return (1 - sums / total) * (len(terms) / self.rows_left)

    def _variance_left(self, values: Array) -> Array:
        """About the mean of the rows that are left, which a large group moves."""
        offsets = _in_range(values - values.mean())
        shifts = np.bincount(self.part, offsets, self.parts) / self.rows_left
        squares = np.square(offsets, out=offsets)
        return self._mean_left(squares) - shifts**2 / (squares.mean() or 1)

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
    def _ordered(self) -> Array:
        return np.sort(self._sizes)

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
        return np.asarray(self.made.probabilities)[
            np.arange(len(self.part)), self.made.truth.values
        ]

    def _of_labels(self, measure: Measure, value: float) -> Array:
        summaries, rows_in_cells = self._counts_left
        values = np.array([measure.figure_or_nan(summary) for summary in summaries])
        if rows_in_cells is None:
            return values
        return self._moved(value, rows_in_cells @ (values - value))

    @cached_property
    def _counts_left(self) -> tuple[list[LabelCounts], Array | None]:
        """The counts less one row of each occupied cell, and each part's rows in those cells.

        Where cells outnumber parts, it is quicker to give the counts less each part.
        """
        assert self.counts is not None
        counts, made, classes = self.counts, self.made, len(self.made.truth.counts)
        true, predicted, amounts = counts.cells
        cells = len(amounts)
        cell_at = np.empty((classes, classes), np.intp)
        cell_at[counts.labels[true], counts.labels[predicted]] = np.arange(cells)
        cell = cell_at[made.truth.values, made.values]
        if cells > self.parts:
            gone = (np.bincount(cell[self.part == p], minlength=cells) for p in range(self.parts))
            return [counts.with_counts(amounts - each) for each in gone], None
        table = np.bincount(self.part * cells + cell, minlength=self.parts * cells)
        fewer = [counts.with_counts(amounts - one) for one in np.eye(cells, dtype=np.int64)]
        return fewer, table.reshape(self.parts, cells).astype(np.float64)

    def _area_changes(self, changes: Callable[[Array, Array], tuple[Array, Array]]) -> Array:
        total = np.zeros(len(self.part))
        for slots, negatives, positives in self._ranked:
            total += np.concatenate(changes(negatives, positives))[slots]
        return total / len(self._ranked)

    @cached_property
    def _ranked(self) -> list[tuple[Array, Array, Array]]:
        """For each class, the negatives and positives at each falling score, and a row's place."""
        ranked = []
        for positive, scores in self.made.rankings():
            distinct, level = np.unique(-scores, return_inverse=True)
            slots = level + len(distinct) * positive
            negatives, positives = np.bincount(slots, minlength=2 * len(distinct)).reshape(2, -1)
            ranked.append((slots, negatives, positives))
        return ranked


def _in_range(values: Array) -> Array:
    """Scaled so that their squares neither overflow nor vanish."""
    return values / (max(values.max(), -values.min()) or 1)


def _middle(rows: int, units: int | None = None) -> list[int]:
    """The ranks between which the true median lies 95% of the time."""
    middle, reach = (rows - 1) / 2, rows / math.sqrt(units or rows)
    return [max(int(middle - reach), 0), min(math.ceil(middle + reach), rows - 1)]


def _median_step(ordered: Array, units: int) -> Array:
    """A row moves the median by half the usual step between the errors near it."""
    low, high = _middle(len(ordered), units)
    return (ordered[high] - ordered[low]) / (high - low) / 2


def _maximum_changes(sizes: Array, tail: Array) -> Array:
    """The gap below the worst error is erratic, so take what an exponential tail would leave."""
    changes = np.zeros(len(sizes))
    changes[sizes.argmax()] = tail[0] - tail[1:].mean()
    return changes


def _roc_changes(negatives: Array, positives: Array) -> tuple[Array, Array]:
    """For a negative row at each score, and for a positive one. A lone row decides everything."""
    false, true = negatives.cumsum(), positives.cumsum()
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

    true, predicted = positives.cumsum(), (positives + negatives).cumsum()
    precision, fewer = true / predicted, np.maximum(predicted - 1, 1)
    area = positives @ precision / true[-1]
    of_negative = from_here_down(positives * (true / fewer - precision)) / true[-1]
    if true[-1] == 1:
        return of_negative, np.full(len(true), 0.5)
    lowered = (true - 1) / fewer
    change = from_here_down(positives * (lowered - precision)) - lowered + area
    return of_negative, change / (true[-1] - 1)
