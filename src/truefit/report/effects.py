"""Effects and pairs in words."""

from typing import TYPE_CHECKING

import numpy as np

from truefit.compute.compile import Array
from truefit.evaluation import Evaluation
from truefit.phrases import counted, listed, quoted, shortened
from truefit.prose.layout import figure

if TYPE_CHECKING:
    from truefit.model.explanation.learnt import Effect, Pair

_LONGEST_LEVEL = 24
_ERRORS_IN_BAND = 5  # a band's width in standard errors, by Student's t on a few refits
_FEW_ROWS = 10  # of a level, which is then named with its count


def importance_heading(found: Evaluation) -> str:
    if found.importance_of == "score":
        metric = "R²" if found.task == "regression" else "balanced accuracy"
        return f"fall in {metric} when shuffled"
    return f"moves the {'prediction' if found.task == 'regression' else 'probability'} by"


def importance_cells(found: Evaluation) -> dict[str, str]:
    sizes = {name: size or 0.0 for name, size in (found.importance or {}).items()}
    if found.importance_of == "prediction" and found.task == "classification":
        return {name: _points(size) for name, size in sizes.items()}
    largest = [max(sizes.values(), default=0.0)]
    return {name: figure(size, largest) for name, size in sizes.items()}


def _points(share: float) -> str:
    return f"{100 * share:.1f} points"


def point_name(point: float | str) -> str:
    if isinstance(point, str):
        return shortened(point, _LONGEST_LEVEL)
    return f"{point:,.0f}" if 1e4 <= abs(point) < 1e12 else f"{point:.4g}"


def extremes(effect: "Effect") -> str:
    """The least and the greatest average prediction, in the order of the column's values."""
    if not effect.values:
        return ""
    ends = [int(np.argmin(effect.values)), int(np.argmax(effect.values))]
    ends = ends if effect.kind == "category" else sorted(ends)
    like = [max(map(abs, effect.values))]
    start, end = (
        f"{effect.values[at]:.1%}" if effect.label is not None else figure(effect.values[at], like)
        for at in ends
    )
    first, last = (_place(effect, at) for at in ends)
    along = f", moving with {listed(effect.partners, 2)}" if effect.partners else ""
    doubt = "; uncertain" if _is_lost_in_noise(effect) else ""
    return f"{start} {first}, {end} {last}{along}{doubt}"


def _is_lost_in_noise(effect: "Effect") -> bool:
    """Whether, over the rows, it strays from its mean by less than a standard error."""
    if not effect.low:
        return False
    strays = abs(np.subtract(effect.values, np.average(effect.values, weights=effect.rows)))
    errors = np.subtract(effect.high, effect.low) / _ERRORS_IN_BAND
    return bool(strays @ effect.rows < errors @ effect.rows)


def _place(effect: "Effect", at: int) -> str:
    name = point_name(effect.points[at])
    if effect.kind != "category":
        return f"at {name}"
    rows = effect.rows[at]
    return f"for {name}" if rows >= _FEW_ROWS else f"for {name} ({counted(rows, 'row')})"


def about_pair(pair: "Pair") -> str:
    """The gap between the two groups that differ most, on either side of where it changes most."""
    values = np.array(pair.values)
    rows = np.maximum(pair.rows, 1)
    means = values @ rows
    gaps = values[:, None] - values[None, :]
    unevenness = np.ptp(gaps, axis=2) * (means[:, None] > means[None, :])
    upper, lower = np.unravel_index(unevenness.argmax(), unevenness.shape)
    gap = gaps[upper, lower]
    column = quoted(pair.column)
    if pair.kind == "category":
        ends = [gap.argmin(), gap.argmax()]
        sizes = gap[ends].tolist()
        first, second = (point_name(pair.points[at]) for at in ends)
        places = [f"where {column} is {first}", f"where it is {second}"]
    else:
        split = _sharpest_change(gap, rows)
        sizes = [
            np.average(gap[part], weights=rows[part])
            for part in np.split(np.arange(len(gap)), [split])
        ]
        places = [f"where {column} is below {_between(pair, split)}", "from there on"]
    like = [max(map(abs, sizes))]
    one, other = (_points(size) if pair.label is not None else figure(size, like) for size in sizes)
    high, low = (point_name(pair.groups[at]) for at in (upper, lower))
    change = f"{quoted(pair.by)} at {high} rather than {low}"
    whose = "" if pair.label is None else f" to the chance of {quoted(pair.label)}"
    return f"{change} adds {one}{whose} {places[0]}, and {other} {places[1]}."


def _sharpest_change(values: Array, rows: Array) -> int:
    """The position before which a step best fits the values, by weighted least squares."""
    centred = (values - np.average(values, weights=rows)) / (np.ptp(values) or 1)
    before = rows.cumsum()[:-1]
    sums = (centred * rows).cumsum()[:-1]
    return int(np.argmax(sums**2 / (before * (rows.sum() - before)))) + 1


def _between(pair: "Pair", split: int) -> str:
    """The roundest value above one point and up to the next."""
    before, after = pair.points[split - 1 : split + 1]
    if isinstance(before, str) or isinstance(after, str):
        return point_name(after)
    near = (before / 2 + after / 2, after)
    rounded = (float(f"{each:.{digits}g}") for digits in range(1, 16) for each in near)
    return f"{next((each for each in rounded if before < each <= after), after):,.15g}"
