"""Columns that give the target away. A strong predictor is not one, so the limits are strict."""

import numpy as np

from truefit.compute.compile import Array
from truefit.evaluation.columns import Column
from truefit.evaluation.findings.mixes import EXACT, Correlations
from truefit.evaluation.result import Finding
from truefit.evaluation.target import Target
from truefit.phrases import listed

_LEAST_ROWS = 20
_LEAST_OF_A_CLASS = 5
_ROWS_PER_LEVEL = 5  # with fewer, a category is more like an identifier
_MOST_LEVELS = 30  # of a numeric column that is also tried as a category
# The share of the target's variance that may be left: by one column, and by a few among many.
_LEFT_BY_ONE, _LEFT_BY_A_FEW, _A_FEW = 5e-4, 1e-5, 3
_LEFT_OF_RANKS = 1e-4
_NARROW = 0.06  # a class's spread, as a share of the distance to the next class
_LEFT_OF_CLASSES = 0.01  # of the baseline's mistakes
_ADVICE = "If {} would not be known when a prediction is needed, the scores are too good: drop {}."
_DROP_IT, _DROP_THEM = _ADVICE.format("it", "it"), _ADVICE.format("they", "them")


def find_leak(columns: list[Column], target: Target, both: Correlations | None) -> Finding | None:
    """`both` holds the columns and then the target."""
    if len(target.values) < _LEAST_ROWS or np.ptp(target.values) == 0:
        return None
    # A lone column that predicts very well is a calibration curve, and all there is to go by.
    limit = _LEFT_BY_ONE if len(columns) > 1 else EXACT
    if target.labels is None:
        ranks = _ranks(target.values)
        reasons = [_gives_number(each, target.values, ranks, limit) for each in columns]
    else:
        reasons = [_gives_class(each, target.values) for each in columns]
    found = {each.name: reason for each, reason in zip(columns, reasons, strict=True) if reason}
    if not found:
        return None if both is None else _mix(both, target)
    first, *others = found
    also = f" So {'do' if others[1:] else 'does'} {listed(others)}." if others else ""
    return Finding(
        "leak",
        f"Column {listed([first])} gives the target away: {found[first]}.{also} "
        + (_DROP_THEM if others else _DROP_IT),
        tuple(found),
        {"rows": len(target.values)},
    )


def _gives_number(column: Column, y: Array, ranks: Array, limit: float) -> str:
    present = np.isfinite(column.values)
    if column.numeric and present.sum() >= max(_LEAST_ROWS, len(y) / 2):
        x, known = column.values[present], y[present]
        left = _unexplained(x, known)
        if left < 0.9:
            # Ranks keep one shared outlier from passing for a leak, and see through a logarithm.
            in_order = _unexplained(_ranks(x), ranks if present.all() else _ranks(known))
            if left <= EXACT and in_order <= _LEFT_OF_RANKS:
                return "the target is an exact linear function of it"
            if left <= limit and in_order <= 100 * limit:
                return f"it alone explains {1 - left:.2%} of the target's variance"
            if in_order <= _LEFT_OF_RANKS and limit > EXACT:
                return f"it puts the rows in the target's order (rank R² {1 - in_order:.5f})"
    levels = _levels(column)
    if levels is None:
        return ""
    sizes, centred = np.bincount(levels), y - y.mean()
    within = np.square(centred - (np.bincount(levels, centred) / sizes)[levels]).sum()
    if within / (len(y) - len(sizes)) > limit * centred.var():
        return ""
    return f"the target barely varies within each of its {len(sizes)} values"


def _gives_class(column: Column, y: Array) -> str:
    counts = np.bincount(y)
    if len(y) - counts.max() < _LEAST_OF_A_CLASS:
        return ""
    if (levels := _levels(column)) is not None:
        cells, sizes = np.unique(levels * len(counts) + y, return_counts=True)
        best = np.zeros(levels.max() + 1, np.int64)
        np.maximum.at(best, cells // len(counts), sizes)
        # A value seen once tells nothing, so its row gets the baseline's guess.
        alone = np.bincount(levels)[levels] == 1
        wrong = len(y) - best.sum() + np.count_nonzero(y[alone] != counts.argmax())
        if wrong <= _LEFT_OF_CLASSES * (len(y) - counts.max()):
            return f"it alone tells the class of {len(y) - wrong:,} of the {len(y):,} rows checked"
    present = np.isfinite(column.values)
    if not column.numeric or present.mean() < 0.5:
        return ""
    return _separates(column.values[present], np.unique(y[present], return_inverse=True)[1])


def _separates(x: Array, y: Array) -> str:
    """Natural clusters are neither razor thin nor edge to edge."""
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
    if len(y) >= 2 * _LEAST_ROWS and gaps.max() <= max(1.01 * step, 0.1 * x.std()):
        return "the classes are exactly ranges of its values, as if cut from it"
    return ""


def _mix(both: Correlations, target: Target) -> Finding | None:
    last = len(both.columns) - 1
    step = np.diff(np.unique(target.values)).min() / both.spreads[last]
    rounding = min(step * step / 6, _LEFT_BY_ONE)  # twice what rounding the target leaves
    for chosen, left in both.explain_last():
        few = len(chosen) <= min(_A_FEW, last / 2)
        close = left <= max(EXACT, rounding * (last > 1), _LEFT_BY_A_FEW * few)
        if close and not _by_luck(left, len(chosen), last, both.rows):
            mix = both.mix(last, chosen)
            if not mix.holds_for_most():
                continue
            how = "exactly" if left <= EXACT else "almost exactly"
            formula = mix.formula() if target.labels is None else ""
            return Finding(
                "leak",
                f"Columns {listed(mix.names)} together give the target away: it is {how} "
                f"{formula or 'a weighted sum of them'}. " + _DROP_THEM,
                tuple(mix.names),
                {"r2": 1 - left, "rows": both.rows},
            )
    return None


def _by_luck(left: float, terms: int, columns: int, rows: int) -> bool:
    """Whether some choice among so many columns could fit so few rows this well by chance."""
    surprise = -np.log(max(left, EXACT / 1e4)) * (rows - terms - 1) / 2
    return bool(surprise < terms * np.log(columns * rows) + 10)


def _levels(column: Column) -> Array | None:
    """The column as a category. Of many values, only the commonest and a gap stand out."""
    values = column.values
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) > (_MOST_LEVELS if column.numeric else len(values) / _ROWS_PER_LEVEL):
        if counts.max() < _LEAST_OF_A_CLASS:
            return None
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
    x, y = x / np.abs(x).max(), y / np.abs(y).max()
    x, y = x - x.mean(), y - y.mean()
    return float(1 - (x * y).sum() ** 2 / ((x * x).sum() * (y * y).sum()))
