"""The arrays that give each prediction of a quantity its 95% interval.

Least squares has the classical interval while its held-out errors look normal and even. Any other
is conformal (Lei et al., 2018): the errors are divided by their size at that level of prediction,
and each end is a quantile of those nearby, so that the interval is as lopsided as the errors are.
"""

import math
from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from truefit.compute.compile import Array
from truefit.compute.matrices import Matrix
from truefit.evaluation.findings.residuals import Residuals
from truefit.model.interface.predictor import Arrays, Shapes

if TYPE_CHECKING:
    from truefit.linear_model import Uncertainty

_SAMPLED_ROWS = 200_000
_MOST_BANDS = 40
_BAND_ROWS = 40  # held-out errors that measure their size at one level of prediction
_TAIL_ROWS = 400  # from which an end is taken: ten of them lie beyond it
_TAIL = 0.025
_DOUBT = 0.02  # the p-value below which a pattern in the errors rules out the classical interval
_CEILINGS = {1.0: 0.9, 100.0: 99.0}  # of a share and a percentage, and what their values must reach


def classical_arrays(known: "Uncertainty") -> Arrays:
    """The intervals of least squares on independent rows."""
    return {
        "means": known.means,
        "root": known.root,
        "sigma": known.sigma,
        "level": np.asarray(known.level),
        "freedom": np.asarray(known.degrees_of_freedom),
    }


def interval_arrays(y: Array, truth: Array, predicted: Array, classical: Arrays | None) -> Arrays:
    """`y` is the training rows' target. `truth` and `predicted` are of rows held out."""
    limits = possible_range(y)
    if classical and _suit_classical(truth, predicted):
        return limits | classical
    if len(truth) > _SAMPLED_ROWS:
        rows = np.random.default_rng(0).integers(len(truth), size=_SAMPLED_ROWS)
        truth = truth[rows]
        predicted = predicted[rows]
    return limits | _band_arrays(truth, within_range(limits, predicted))


def interval_shapes(arrays: Arrays, features: int) -> Shapes:
    limits: Shapes = {name: () for name in ("floor", "ceiling") if name in arrays}
    if "root" not in arrays:
        knots = (max(arrays["knots"].size, 1),)
        sides = (2,) if arrays["margins"].ndim > 1 else ()
        return limits | {"knots": knots, "margins": (*sides, *knots)}
    root = (features, arrays["root"].shape[-1])
    return limits | {"means": (features,), "root": root, "sigma": (1,), "level": (), "freedom": ()}


def prediction_intervals(arrays: Arrays, X: Matrix, predicted: Array) -> tuple[Array, Array]:
    """The low and the high end at each row."""
    centres = within_range(arrays, predicted)
    if "root" in arrays:
        from truefit.linear_model import Uncertainty  # other models need not wait for scikit-learn

        known = Uncertainty(
            arrays["means"],
            arrays["root"],
            float(arrays["level"]),
            arrays["sigma"],
            int(arrays["freedom"]),
        )
        below = above = known.margins(X)[:, 0]
    else:
        knots = arrays["knots"]
        sides = np.broadcast_to(arrays["margins"], (2, len(knots)))  # one row may serve both
        below, above = (np.interp(centres, knots, side) for side in sides)
    return within_range(arrays, centres - below), within_range(arrays, centres + above)


def possible_range(y: Array) -> Arrays:
    """A quantity keeps a sign that it always has, and a share stays within its whole."""
    if y.min() < 0:
        return {"ceiling": np.asarray(0.0)} if y.max() <= 0 else {}
    limits = {"floor": np.asarray(0.0)}
    for whole, reach in _CEILINGS.items():
        if reach <= y.max() <= whole:
            limits["ceiling"] = np.asarray(whole)
    return limits


def within_range(arrays: Arrays, values: Array) -> Array:
    return np.clip(values, arrays.get("floor", -np.inf), arrays.get("ceiling", np.inf))


def _suit_classical(truth: Array, predicted: Array) -> bool:
    if (errors := Residuals.of(truth, predicted)) is None:
        return True
    return all(each.p_value > _DOUBT for each in (errors.curve, errors.unevenness, errors.skew))


def _band_arrays(truth: Array, predicted: Array) -> Arrays:
    """At each of some predictions, the "knots", the "margins" below and above it."""
    order = np.argsort(predicted, kind="stable")
    predicted = predicted[order]
    errors = truth[order] - predicted
    count = min(len(errors) // _BAND_ROWS, _MOST_BANDS)
    if count < 2:
        return {"knots": predicted[:1], "margins": np.array([_even_margin(errors)])}
    knots = np.unique([band[len(band) // 2] for band in np.array_split(predicted, count)])
    size = len(errors) // count
    bands = [errors[_around(predicted, knot, 2 * size)] for knot in knots]
    scales = np.array([abs(band).mean() for band in bands])
    scales = np.maximum(scales, np.finfo(float).eps * (scales.max() or 1))
    scaled = errors / np.interp(predicted, knots, scales)
    nearby = [scaled[_around(predicted, knot, max(2 * size, _TAIL_ROWS))] for knot in knots]
    ends = np.array([(_bound(-each, _TAIL), _bound(each, _TAIL)) for each in nearby]).T
    return {"knots": knots, "margins": np.maximum(ends, 0) * scales}


def _around(rising: Array, value: float, count: int) -> slice:
    """All rows that equal this value, and neighbours on both sides to make up `count`."""
    first = int(rising.searchsorted(value, "left"))
    last = int(rising.searchsorted(value, "right"))
    reach = max(count - (last - first), 0) // 2
    return slice(max(first - reach, 0), last + reach)


def _bound(values: Array, share: float) -> float:
    """What a new value exceeds at most `share` of the time, or the greatest if they are too few."""
    rank = min(math.ceil((1 - share) * (len(values) + 1)), len(values)) - 1
    return float(np.partition(values, rank)[rank])


def _even_margin(errors: Array) -> float:
    """Few errors show no shape, and may be small by chance, so Student's margin is the least."""
    typical = np.hypot.reduce(errors, initial=0.0) / math.sqrt(len(errors))
    student = typical * special.stdtrit(len(errors), 1 - _TAIL)
    return max(_bound(abs(errors), 2 * _TAIL), float(student))
