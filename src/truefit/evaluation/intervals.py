"""95% intervals for the score, on new rows, of the model fitted on all rows.

Each has two parts. The standard error gives what the rows that were seen leave in doubt. But one
sample of n rows in forty misses all cases as rare as 3.7 / n (the two-sided "rule of three": see
Jovanovic and Levy, 1997), and a sample that lacks them looks both better and surer than it is. So
the interval also allows for those unseen rows. docs/intervals.md has the formulas and the coverage.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special

from truefit.compute.compile import Array
from truefit.evaluation.losses import Form, as_loss
from truefit.evaluation.measures import Measure
from truefit.evaluation.resampling import Cuts, Replicates
from truefit.evaluation.shares import Shares
from truefit.evaluation.tails import Tail

_UNSEEN_ROWS = -math.log(0.025)
_WIDENING = 1.15  # the folds' models vary and share their rows, which no replicate shows
_FROM_MORE_ROWS = 4  # the final model sees more rows and may lose less, by a share of this / rows
_MOST_TAIL_FACTOR = 5  # a bound further out would be all extrapolation, so the interval is open
_EXACT = 1e-20  # a loss below this share of the baseline's is rounding


class Interval(NamedTuple):
    low: float
    high: float


class Measured(NamedTuple):
    """All that a score with its interval is made from."""

    measure: Measure
    value: float
    baseline: float
    replicates: Replicates


@np.errstate(all="ignore")
def score_intervals(
    measured: Sequence[Measured], confusion: Array | None, cuts: Cuts
) -> list[Interval]:
    """An end that the sample cannot bound is the end of the metric's range, maybe infinite."""
    rmse = next((each for each in measured if each.measure.name == "rmse"), None)
    squares_factor = _tail_factor(rmse) if rmse else 1.0  # serves every form of the squared error
    return [_interval(each, squares_factor, confusion, cuts) for each in measured]


@np.errstate(all="ignore")
def difference_margin(own: Measured, other: Measured, confusion: Array | None, cuts: Cuts) -> float:
    """For two models on the same cuts, where what the rows do to both cancels."""
    metric = own.measure.metric
    paired = replace(own.replicates, values=own.replicates.values - other.replicates.values)
    error = paired.standard_error()
    if own.measure.form is Form.MAXIMUM:  # among new rows, the worst may be another
        error = math.hypot(error, other.replicates.standard_error() / 2)
    if confusion is not None:  # agreeing on few rows is no proof of a tie
        one_row = 1 / cuts.count
        if metric and metric.takes == "labels":
            shares = Shares.of(own.measure, own.value, own.baseline, confusion)
            one_row = max(one_row, replace(shares, values=0.0).shift(1, more_rows=1))
        error = math.hypot(error, one_row)
    return _critical_value(paired) * error


def _critical_value(replicates: Replicates) -> float:
    return _WIDENING * float(special.stdtrit(replicates.freedom, 0.975))


def _interval(
    measured: Measured, squares_factor: float, confusion: Array | None, cuts: Cuts
) -> Interval:
    measure, value, baseline, replicates = measured
    if not math.isfinite(value):
        return Interval(value, value)
    metric = measure.metric
    least, most = metric.range if metric else (-math.inf, math.inf)
    error = replicates.standard_error()
    if math.isnan(error):  # too few rows to show any variation
        return Interval(least, most)
    if metric is None:
        # With no variation to go by, the unseen rows may still be as bad as the baseline.
        margin = _critical_value(replicates) * error or abs(value - baseline) * _unseen_share(cuts)
        low, high = value - margin, value + margin
    elif confusion is not None and metric.greater_is_better:
        low, high = _of_share(measured, error, confusion, cuts)
    else:
        low, high = _of_loss(measured, squares_factor, cuts)
    held = (value, *replicates.plausible)
    return Interval(float(min(max(low, least), *held)), float(max(min(high, most), *held)))


def _of_share(measured: Measured, error: float, confusion: Array, cuts: Cuts) -> Interval:
    """The interval of Wilson (1927), at the number of trials that gives this standard error."""
    measure, value, baseline, replicates = measured
    assert measure.metric is not None
    least, most = measure.metric.range
    span = most - least
    share = (value - least) / span
    variance = share * (1 - share)
    trials = variance * (span / error) ** 2 if error > 1e-12 and variance > 0 else cuts.count
    pull = _critical_value(replicates) ** 2 / trials
    drift = span * pull * (0.5 - share) / (1 + pull)
    half = span * math.sqrt(pull * max(variance, 0) + pull**2 / 4) / (1 + pull)
    shares = Shares.of(measure, value, baseline, confusion)
    down = max(half - drift, shares.shift(shares.worst, _UNSEEN_ROWS))
    up = max(half + drift, shares.shift(most, _UNSEEN_ROWS))
    return Interval(value - down, value + up)


def _of_loss(measured: Measured, squares_factor: float, cuts: Cuts) -> Interval:
    """An interval whose loss stays positive, and reaches further on the bad side."""
    measure, value, baseline, replicates = measured
    to_loss, from_loss = as_loss(measure.key, value)
    loss, trivial = to_loss(np.array([value, baseline]))
    margin = _critical_value(replicates) * replicates.standard_error(to_loss)
    low = loss * np.exp(-margin / loss - _FROM_MORE_ROWS / cuts.rows) if loss > 0 else 0.0
    high = loss + margin
    match measure.form:
        case Form.BRIER:
            high = loss + math.hypot(margin, _UNSEEN_ROWS / cuts.rows)
        case Form.LOG:  # a model whose loss is L gives the wrong classes a probability near L
            mistake = max(1, -math.log(loss + math.ulp(1)))
            high = loss + math.hypot(margin, mistake * _UNSEEN_ROWS / cuts.rows)
        case _ if loss <= _EXACT * trivial:
            low = 0.0
            high = trivial * _unseen_share(cuts)
        case Form.MAXIMUM:  # the plausible figures are the interval
            low = high = loss
        case Form.MEDIAN:
            pass  # no tail moves it
        case Form.SQUARES:
            high *= squares_factor**2
        case Form.ABSOLUTE:
            high *= _tail_factor(measured)
        case Form.SQUARES_OVER_VARIANCE | Form.VARIANCE_OVER_VARIANCE:
            low *= np.exp(-2 / cuts.count)  # few groups overstate the MSE, and understate var(y)
            if high < 1:  # a large error adds as much to var(y), so the tail multiplies the odds
                high /= high + (1 - high) / squares_factor
        case _:
            high *= _tail_factor(measured) ** 2
    return Interval(*sorted(from_loss(np.array([low, high]))))


def _tail_factor(measured: Measured) -> float:
    """By how much the unseen rows may multiply the root of a mean loss. Infinite if unbounded.

    MAE and R² reach their coverage without squaring it, which keeps them narrow.
    """
    if not measured.replicates.is_jackknife:
        return 1.0
    to_loss, _ = as_loss(measured.measure.key, measured.value)
    left = to_loss(measured.replicates.values)
    parts = len(left)
    tail = Tail.of(1 + (parts - 1) * (1 - left / left.mean()))  # each part's loss, over the mean
    added = tail.mean_excess() / parts if tail else math.inf
    factor = 1 + _UNSEEN_ROWS * added / 2
    return factor if factor < _MOST_TAIL_FACTOR else math.inf


def _unseen_share(cuts: Cuts) -> float:
    return _UNSEEN_ROWS / (cuts.count + _UNSEEN_ROWS)
