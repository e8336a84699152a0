"""From a score and its standard error to a 95% interval.

The aim is the score, on new rows, of the model fitted on all rows. The replicates show only how
the test rows vary. The fitted models vary too, and share their rows, so every interval is
widened. The constants are held to their coverage and width by benchmarks/suites/coverage.py.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from truefit.evaluation.measures import Measure
from truefit.evaluation.resampling import Cuts, Replicates

_WIDENING = 1.15
# The final model sees more rows than a fold's, so its loss may be lower, by a share of this / rows.
_FROM_MORE_ROWS = 8.0
# A loss's reach upwards, by how uneven the rows' losses are: their deviation over their mean, which
# is 1.4 for squared normal errors. Even losses hide no tail; very uneven ones have shown theirs.
_UNEVENNESS, _REACH_UP = (0.7, 1.3, 2.0, 3.0, 5.0), (1.15, 1.35, 1.85, 1.9, 1.5)
_REACH_UP_OF_RATIO = (1.15, 1.35, 1.72, 1.55, 1.05)  # a large error adds to the variance of y too
_REACH_DOWN = 1.05
_FREEDOM_PER_TRIAL = 2  # a standard error that rests on a small class is itself unsure
_MOST_WORTH, _LEAST_ERROR = 4, 0.4  # see `_of_share`
_EXACT = 1e-20  # a loss below this share of the baseline's is rounding

Transform = Callable[[Any], Any]
_SAME: tuple[Transform, Transform] = (np.asarray, np.asarray)


def as_loss(measure: Measure, value: float) -> tuple[Transform, Transform]:
    """To a loss from 0 up, and back. The forms of the squared error thus share one interval."""
    match measure.metric.name if measure.metric else None:
        case "rmse":
            unit = value or 1.0  # so that the square stays in range
            return lambda score: (score / unit) ** 2, lambda loss: np.sqrt(loss) * unit
        case "mse_score":
            return lambda score: 1 / score - 1, lambda loss: 1 / (1 + loss)
        case "r2" | "explained_variance":
            return lambda score: 1 - score, lambda loss: 1 - loss
    return _SAME


def reach(freedom: float) -> float:
    """How many standard errors an interval spans on each side."""
    return _WIDENING * float(special.stdtrit(freedom, 0.975))


def interval(
    measure: Measure, value: float, baseline: float, found: Replicates, cuts: Cuts, trials: float
) -> tuple[float, float]:
    """`trials` is how many rows the figure rests on."""
    metric, transforms = measure.metric, as_loss(measure, value)
    to_loss, back = transforms
    error = found.standard_error(to_loss)
    if not math.isfinite(value):
        return value, value
    least, most = metric.range if metric else (-math.inf, math.inf)
    z = reach(min(found.freedom, _FREEDOM_PER_TRIAL * trials))
    if metric and metric.task == "classification" and metric.greater_is_better:
        span = most - least
        shares = _of_share((value - least) / span, error / span, z, trials, cuts.count)
        low, high = (least + span * share for share in shares)
    elif math.isnan(error):  # too few rows to show any variation
        low, high = least, most
    elif metric and (transforms is not _SAME or not metric.greater_is_better):
        loss, trivial = to_loss(np.array([value, baseline]))
        ups = _REACH_UP_OF_RATIO if metric.name in ("r2", "explained_variance") else _REACH_UP
        low, high = sorted(back(np.array(_of_loss(loss, error, trivial, z, ups, cuts))))
    else:
        # With no variation to go by, a few unseen rows may still be as bad as the baseline.
        margin = z * error or abs(value - baseline) * _unseen_share(cuts)
        low, high = value - margin, value + margin
    held = (value, *found.plausible)
    return float(min(max(low, least), *held)), float(max(min(high, most), *held))


def _of_share(
    share: float, error: float, z: float, trials: float, units: int
) -> tuple[float, float]:
    """Wilson's interval, at the number of trials that would give this standard error.

    A small class whose rows are all right, or all wrong, shows no variation. So its rows count for
    a few trials each at most, unless the error is still near what one of them can change.
    """
    variance = share * (1 - share)
    if error > 1e-12 and variance > 0:
        trials = min(
            variance / error**2, max(_MOST_WORTH * trials, variance * (trials / _LEAST_ERROR) ** 2)
        )
    else:
        trials = min(trials, units)
    pull = z * z / trials
    middle = share + pull / 2
    half = math.sqrt(max(0.0, pull * variance) + pull * pull / 4)
    return (middle - half) / (1 + pull), (middle + half) / (1 + pull)


def _of_loss(
    loss: float, error: float, trivial: float, z: float, ups: tuple[float, ...], cuts: Cuts
) -> tuple[float, float]:
    """An interval that stays positive, and reaches further up than down.

    A sample that happens to lack the rare large errors looks both better and surer than it is.
    """
    if loss <= _EXACT * trivial:
        return 0.0, trivial * _unseen_share(cuts)
    spread = error / loss * z / _WIDENING
    up = np.interp(error / loss * math.sqrt(cuts.count), _UNEVENNESS, ups) * spread
    down = _REACH_DOWN * spread + _FROM_MORE_ROWS / cuts.rows
    return loss * np.exp(-min(down, 10)), loss * (1 + up)


def _unseen_share(cuts: Cuts) -> float:
    """The largest share of cases that so many rows could all plausibly miss."""
    return 1 - 0.025 ** (1 / cuts.count)
