"""A linear model's coefficients in the user's own units, with 95% intervals."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from truefit.compute.compile import Array
from truefit.compute.matrices import Columns
from truefit.compute.threads import parallel_map
from truefit.evaluation.columns import deviation
from truefit.evaluation.resampling import Cuts
from truefit.linear_model import LinearRegression
from truefit.model.columns import Category
from truefit.model.learner import Learner
from truefit.model.preparation import Preparation
from truefit.model.training import Scaled, least_squares, train

_REFITS = 20
_PART_ROWS = 10_000  # a refit takes half the rows, or about this many, or a twentieth
_STRETCHES = 20  # of time, each of which counts as one independent observation
_SPREAD_ROWS = 100_000


@dataclass(frozen=True)
class Coefficient:
    """What one unit more of a feature adds to the prediction, the others being equal.

    `column` is empty for the intercept. `low` and `high` are None where the data cannot tell.
    """

    name: str
    column: str
    value: float
    low: float | None
    high: float | None
    spread: float  # the feature's standard deviation
    against: str | None = None  # the level that a category's other levels are compared with

    @property
    def weight(self) -> float:
        """How far the prediction moves with a typical change in the feature."""
        return abs(self.value) * self.spread

    def estimated(self, value: float, margin: float) -> "Coefficient":
        """The same term with these figures. A margin that is not finite gives no interval."""
        low, high = float(value - margin), float(value + margin)
        if math.isfinite(low) and math.isfinite(high):
            return replace(self, value=float(value), low=low, high=high)
        return replace(self, value=float(value), low=None, high=None)


def describe_line(
    learner: Learner, features: Columns, y: Array, groups: Array | None
) -> tuple[list[Coefficient], str]:
    """The intercept and the slopes, and how their intervals were found. Empty without one line."""
    line, plan, preparation = learner.machine_.line, learner.plan, learner.preparation_
    if line is None or not preparation.features:
        return [], ""
    if plan.ordered:
        groups = np.arange(len(y)) * min(_STRETCHES, len(y)) // len(y)
    margins = (
        classical_margins(learner.exact_)
        if learner.machine_.kind == "linear"
        else np.zeros(len(line))
    )
    method = "The intervals are those of least squares, which assume independent errors."
    if learner.machine_.kind != "linear" or groups is not None:
        margins = np.where(np.isnan(margins), np.nan, _resampled(learner, features, y, groups))
        parts = "stretches of time" if plan.ordered else "rows" if groups is None else "groups"
        method = f"The intervals come from refits on random shares of the {parts}."
    sign = -1 if plan.classify and plan.positive == 0 else 1
    figures = zip(_terms(preparation, features), sign * line, margins, strict=True)
    return [each.estimated(value, margin) for each, value, margin in figures], method


def _terms(preparation: Preparation, features: Columns) -> Iterator[Coefficient]:
    """The intercept and each feature, as yet without figures."""
    against = {c.name: c.reference for c in preparation.columns if isinstance(c, Category)}
    step = features.shape[0] // _SPREAD_ROWS + 1
    yield Coefficient("intercept", "", 0.0, None, None, 0.0)
    for term, values in zip(preparation.features, features.columns, strict=True):
        typical = float(deviation(values[::step]))
        yield Coefficient(
            term.name, term.column, 0.0, None, None, typical, against.get(term.column)
        )


def classical_margins(exact: LinearRegression) -> Array:
    try:
        summary = exact.summary()
    except ValueError:  # no rows are left over to measure the error
        return np.full(len(exact.coef_) + 1, np.nan)
    return np.asarray(summary.high - summary.coef)


def _resampled(learner: Learner, features: Columns, y: Array, groups: Array | None) -> Array:
    """A fit on a share f of the rows varies (1 - f) / f times as much as one on all of them."""
    machine, plan = learner.machine_, learner.plan
    units = None if groups is None else np.unique(groups, return_inverse=True)[1]
    count = len(y) if units is None else int(units.max()) + 1
    parts = min(max(2, len(y) // _PART_ROWS), _REFITS, count)
    cuts = Cuts(len(y), units, count, parts, -(-_REFITS // max(parts - 1, 1)), plan.seed)
    data = None if machine.kind == "linear" else Scaled.of(features, y, plan.classify)

    def refit(rows: Array) -> Array | None:
        if data is None:
            exact = least_squares(Columns([column[rows] for column in features.columns]), y[rows])
            return np.append(exact.intercept_, exact.coef_)
        weights = np.full(len(rows), len(y) / len(rows))  # so that the penalty weighs as before
        return train(machine.kind, machine.settings, data, rows, weights, chances=False).line

    shares = [rows for cut in cuts for rows in cut if len(rows) and np.ptp(y[rows]) > 0]
    lines = parallel_map(refit, shares)
    if len(lines) < 3 or parts < 2:
        return np.full(features.shape[1] + 1, np.nan)
    errors = deviation(np.array(lines)) / math.sqrt(parts - 1)
    return np.asarray(errors * special.stdtrit(cuts.freedom, 0.975))
