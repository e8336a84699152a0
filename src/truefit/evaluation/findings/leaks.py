"""Single columns that give the target away. Strict limits spare the strong predictors."""

import math
from typing import Any

import numpy as np

from truefit.compute.compile import Array
from truefit.evaluation.columns import Column
from truefit.evaluation.findings.mixes import EXACT
from truefit.evaluation.result import Finding
from truefit.evaluation.target import Target

LEAST_ROWS = 20
_LEAST_OF_A_CLASS = 5
_ROWS_PER_LEVEL = 5  # with fewer, a category is more like an identifier
_MOST_LEVELS = 30  # of a numeric column that is also tried as a category
LEFT_BY_ONE = 5e-4  # of the target's variance
_LEFT_OF_RANKS = 1e-4  # of the variance of its ranks
_NOT_WORTH_RANKING = 0.9  # of the target's variance, left by a line
_NARROW = 0.06  # a class's spread, as a share of the distance to the next class
_LEFT_OF_CLASSES = 0.01  # of the baseline's mistakes
# Of so many pairs of rows far apart in the target, a column that follows it turns few around.
_PAIRS = 200
_TURNED_SHARE = 0.1

Evidence = dict[str, Any]


def leak_by_one(columns: list[Column], target: Target) -> Finding | None:
    """The columns that each give the target away, with the evidence against the first."""
    # A lone column that predicts very well is a calibration curve, and all there is to go by.
    limit = LEFT_BY_ONE if len(columns) > 1 else EXACT
    lower, upper = _far_pairs(target)
    found = {}
    for column in columns:
        evidence = None
        if column.numeric and _keeps_order(column.values[lower], column.values[upper]):
            evidence = _as_quantity(column, target, limit)
        evidence = evidence or _as_category(column, target, limit)
        if evidence:
            found[column.name] = evidence
    if not found:
        return None
    return Finding.of("leak", found, rows=len(target), **next(iter(found.values())))


def _as_quantity(column: Column, target: Target, limit: float) -> Evidence | None:
    present = np.isfinite(column.values)
    if present.mean() < 0.5:
        return None
    x = column.values[present]
    y = target.values[present]
    return _follows(x, y, limit) if target.labels is None else _separates(x, y)


def _as_category(column: Column, target: Target, limit: float) -> Evidence | None:
    levels = _levels(column)
    if levels is None:
        return None
    if target.labels is None:
        return _tells_number(levels, target.values, limit)
    return _tells_class(levels, target.values)


def _far_pairs(target: Target) -> tuple[Array, Array]:
    """Rows half the target's range of ranks apart, or from its two largest classes."""
    if target.labels is None:
        lower, upper = np.array_split(target.values.argsort(), 2)
    else:
        lower, upper = (np.flatnonzero(target.values == c) for c in target.counts.argsort()[-2:])
    pairs = min(len(lower), len(upper))
    chosen = slice(0, pairs, math.ceil(pairs / _PAIRS))
    return lower[chosen], upper[chosen]


def _keeps_order(lower: Array, upper: Array) -> bool:
    """A quick test that nearly all honest columns fail, which spares ranking them."""
    turned = min(np.count_nonzero(lower < upper), np.count_nonzero(lower > upper))
    return bool(turned <= _TURNED_SHARE * len(lower))


def _follows(x: Array, y: Array, limit: float) -> Evidence | None:
    """Whether the target is a linear or a monotone function of x."""
    left = _unexplained(x, y)
    if len(y) < LEAST_ROWS or left >= _NOT_WORTH_RANKING:
        return None
    # Ranks keep one shared outlier from passing for a leak, and see through a logarithm.
    in_order = _unexplained(_ranks(x), _ranks(y))
    if left <= EXACT and in_order <= _LEFT_OF_RANKS:
        return {"kind": "linear"}
    if left <= limit and in_order <= 100 * limit:
        return {"kind": "variance", "r2": 1 - left}
    if in_order <= _LEFT_OF_RANKS and limit > EXACT:
        return {"kind": "order", "r2": 1 - in_order}
    return None


def _tells_number(levels: Array, y: Array, limit: float) -> Evidence | None:
    """Whether the variance within levels is next to nothing, as in a one-way ANOVA."""
    sizes = np.bincount(levels)
    centred = _centred(y)
    within = centred - (np.bincount(levels, centred) / sizes)[levels]
    if within @ within / (len(y) - len(sizes)) > limit * (centred @ centred) / len(y):
        return None
    return {"kind": "levels", "levels": len(sizes)}


def _tells_class(levels: Array, y: Array) -> Evidence | None:
    """Whether each level's commonest class is nearly always right."""
    counts = np.bincount(y)
    if len(y) - counts.max() < _LEAST_OF_A_CLASS:
        return None
    cells, sizes = np.unique(levels * len(counts) + y, return_counts=True)
    best = np.zeros(levels.max() + 1, np.int64)
    np.maximum.at(best, cells // len(counts), sizes)
    # A value seen once tells nothing, so its row gets the baseline's guess.
    alone = np.bincount(levels)[levels] == 1
    wrong = len(y) - best.sum() + np.count_nonzero(y[alone] != counts.argmax())
    if wrong > _LEFT_OF_CLASSES * (len(y) - counts.max()):
        return None
    return {"kind": "classes", "right": int(len(y) - wrong)}


def _separates(x: Array, classes: Array) -> Evidence | None:
    """Natural clusters are neither razor thin nor edge to edge."""
    y = np.unique(classes, return_inverse=True)[1]
    counts = np.bincount(y)
    if len(y) - counts.max() < _LEAST_OF_A_CLASS or np.ptp(x) == 0:
        return None
    x = x / np.abs(x).max()
    lows = np.full(len(counts), np.inf)
    highs = -lows
    np.minimum.at(lows, y, x)
    np.maximum.at(highs, y, x)
    order = lows.argsort()
    gaps = lows[order][1:] - highs[order][:-1]
    if gaps.min() <= 0:
        return None
    means = np.bincount(y, x) / counts
    if (x - means[y]).std() <= _NARROW * np.diff(means[order]).min():
        return {"kind": "bands"}
    step = np.diff(np.unique(x)).min()
    if len(y) >= 2 * LEAST_ROWS and gaps.max() <= max(1.01 * step, 0.1 * x.std()):
        return {"kind": "ranges"}
    return None


def _levels(column: Column) -> Array | None:
    """The column as a category. Of many values, only the commonest and a gap stand out."""
    values = column.values
    ordered = np.sort(values)
    step = _ROWS_PER_LEVEL - 1
    if not (np.isnan(ordered[-step - 1]) or (ordered[step:] == ordered[:-step]).any()):
        return None  # no value comes up often enough
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) > (_MOST_LEVELS if column.numeric else len(values) / _ROWS_PER_LEVEL):
        values = np.where(np.isnan(values), np.nan, values == distinct[counts.argmax()])
        distinct = np.unique(values)
    usable = 1 < len(distinct) <= len(values) / _ROWS_PER_LEVEL
    return distinct.searchsorted(values) if usable else None


def _ranks(values: Array) -> Array:
    """Midranks, so that ties share one."""
    _, where, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((counts.cumsum() - counts / 2)[where])


def _unexplained(x: Array, y: Array) -> float:
    """1 - R² of a line."""
    if np.ptp(x) == 0 or np.ptp(y) == 0:
        return 1.0
    x, y = _centred(x), _centred(y)
    return float(1 - (x @ y) ** 2 / ((x @ x) * (y @ y)))


def _centred(values: Array) -> Array:
    """Scaled too, so that squares stay in range."""
    scaled = values / abs(values).max()
    return np.asarray(scaled - scaled.sum() / len(scaled))
