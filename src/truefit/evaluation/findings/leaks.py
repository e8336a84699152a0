"""Single columns that give the target away. Strict limits spare the strong predictors."""

import numpy as np

from truefit.compute.compile import Array
from truefit.evaluation.columns import Column
from truefit.evaluation.findings.mixes import EXACT
from truefit.evaluation.result import Finding
from truefit.evaluation.target import Target
from truefit.phrases import listed

LEAST_ROWS = 20
_LEAST_OF_A_CLASS = 5
_ROWS_PER_LEVEL = 5  # with fewer, a category is more like an identifier
_MOST_LEVELS = 30  # of a numeric column that is also tried as a category
LEFT_BY_ONE = 5e-4  # of the target's variance
_LEFT_OF_RANKS = 1e-4
_NARROW = 0.06  # a class's spread, as a share of the distance to the next class
_LEFT_OF_CLASSES = 0.01  # of the baseline's mistakes
# Of so many pairs of rows far apart in the target, a column that follows it turns few around.
_PAIRS, _TURNED_SHARE = 200, 0.1
_ADVICE = "If {} would not be known when a prediction is needed, the scores are too good: drop {}."
_DROP_IT, DROP_THEM = _ADVICE.format("it", "it"), _ADVICE.format("they", "them")


def leak_by_one(columns: list[Column], target: Target) -> Finding | None:
    # A lone column that predicts very well is a calibration curve, and all there is to go by.
    limit = LEFT_BY_ONE if len(columns) > 1 else EXACT
    y, classes, found = target.values, target.labels is not None, {}
    lower, upper = _far_pairs(target)
    for each in columns:
        reason = ""
        if (levels := _levels(each)) is not None:
            reason = _tells_class(levels, y) if classes else _tells_number(levels, y, limit)
        if each.numeric and _keeps_order(each.values[lower], each.values[upper]):
            present = np.isfinite(each.values)
            x, known = each.values[present], y[present]
            if 2 * len(x) >= len(y) and classes:
                reason = reason or _separates(x, known)
            elif 2 * len(x) >= len(y):
                reason = _follows(x, known, limit) or reason
        if reason:
            found[each.name] = reason
    if not found:
        return None
    first, *others = found
    also = f" So {'do' if others[1:] else 'does'} {listed(others)}." if others else ""
    return Finding(
        "leak",
        f"Column {listed([first])} gives the target away: {found[first]}.{also} "
        + (DROP_THEM if others else _DROP_IT),
        tuple(found),
        {"rows": len(target.values)},
    )


def _far_pairs(target: Target) -> tuple[Array, Array]:
    """Rows half the target's range of ranks apart, or from its two largest classes."""
    if target.labels is None:
        lower, upper = np.array_split(target.values.argsort(), 2)
    else:
        lower, upper = (np.flatnonzero(target.values == c) for c in target.counts.argsort()[-2:])
    pairs = min(len(lower), len(upper))
    chosen = slice(0, pairs, -(-pairs // _PAIRS))
    return lower[chosen], upper[chosen]


def _keeps_order(lower: Array, upper: Array) -> bool:
    """A quick test that nearly all honest columns fail, which spares ranking them."""
    turned = min(np.count_nonzero(lower < upper), np.count_nonzero(lower > upper))
    return bool(turned <= _TURNED_SHARE * len(lower))


def _follows(x: Array, y: Array, limit: float) -> str:
    if len(y) < LEAST_ROWS or (left := _unexplained(x, y)) >= 0.9:
        return ""
    # Ranks keep one shared outlier from passing for a leak, and see through a logarithm.
    in_order = _unexplained(_ranks(x), _ranks(y))
    if left <= EXACT and in_order <= _LEFT_OF_RANKS:
        return "the target is an exact linear function of it"
    if left <= limit and in_order <= 100 * limit:
        return f"it alone explains {1 - left:.2%} of the target's variance"
    if in_order <= _LEFT_OF_RANKS and limit > EXACT:
        return f"it puts the rows in the target's order (rank R² {1 - in_order:.5f})"
    return ""


def _tells_number(levels: Array, y: Array, limit: float) -> str:
    sizes, centred = np.bincount(levels), _centred(y)
    within = centred - (np.bincount(levels, centred) / sizes)[levels]
    if within @ within / (len(y) - len(sizes)) > limit * (centred @ centred) / len(y):
        return ""
    return f"the target barely varies within each of its {len(sizes)} values"


def _tells_class(levels: Array, y: Array) -> str:
    counts = np.bincount(y)
    if len(y) - counts.max() < _LEAST_OF_A_CLASS:
        return ""
    cells, sizes = np.unique(levels * len(counts) + y, return_counts=True)
    best = np.zeros(levels.max() + 1, np.int64)
    np.maximum.at(best, cells // len(counts), sizes)
    # A value seen once tells nothing, so its row gets the baseline's guess.
    alone = np.bincount(levels)[levels] == 1
    wrong = len(y) - best.sum() + np.count_nonzero(y[alone] != counts.argmax())
    if wrong > _LEFT_OF_CLASSES * (len(y) - counts.max()):
        return ""
    return f"it alone tells the class of {len(y) - wrong:,} of the {len(y):,} rows checked"


def _separates(x: Array, classes: Array) -> str:
    """Natural clusters are neither razor thin nor edge to edge."""
    y = np.unique(classes, return_inverse=True)[1]
    counts = np.bincount(y)
    if len(y) - counts.max() < _LEAST_OF_A_CLASS or np.ptp(x) == 0:
        return ""
    x = x / np.abs(x).max()
    lows, highs = np.full(len(counts), np.inf), np.full(len(counts), -np.inf)
    np.minimum.at(lows, y, x)
    np.maximum.at(highs, y, x)
    order = lows.argsort()
    gaps = lows[order][1:] - highs[order][:-1]
    if gaps.min() <= 0:
        return ""
    means = np.bincount(y, x) / counts
    if (x - means[y]).std() <= _NARROW * np.diff(means[order]).min():
        return "each class has its own narrow band of its values"
    step = np.diff(np.unique(x)).min()
    if len(y) >= 2 * LEAST_ROWS and gaps.max() <= max(1.01 * step, 0.1 * x.std()):
        return "the classes are exactly ranges of its values, as if cut from it"
    return ""


def _levels(column: Column) -> Array | None:
    """The column as a category. Of many values, only the commonest and a gap stand out."""
    values = column.values
    ordered, step = np.sort(values), _ROWS_PER_LEVEL - 1
    if not (np.isnan(ordered[-step - 1]) or (ordered[step:] == ordered[:-step]).any()):
        return None  # no value comes up often enough
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) > (_MOST_LEVELS if column.numeric else len(values) / _ROWS_PER_LEVEL):
        values = np.where(np.isnan(values), np.nan, values == distinct[counts.argmax()])
        distinct = np.unique(values)
    usable = 1 < len(distinct) <= len(values) / _ROWS_PER_LEVEL
    return distinct.searchsorted(values) if usable else None


def _ranks(values: Array) -> Array:
    _, where, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((counts.cumsum() - counts / 2)[where])


def _unexplained(x: Array, y: Array) -> float:
    if np.ptp(x) == 0 or np.ptp(y) == 0:
        return 1.0
    x, y = _centred(x), _centred(y)
    return float(1 - (x @ y) ** 2 / ((x @ x) * (y @ y)))


def _centred(values: Array) -> Array:
    """Scaled too, so that squares stay in range."""
    scaled = values / abs(values).max()
    return np.asarray(scaled - scaled.sum() / len(scaled))
