"""Columns that together give the target away, as their weighted sum or as their product."""

import numpy as np

from truefit.compute.compile import Array
from truefit.evaluation.columns import Column
from truefit.evaluation.findings.leaks import DROP_THEM, LEFT_BY_ONE
from truefit.evaluation.findings.mixes import EXACT, Correlations, Mix
from truefit.evaluation.result import Finding
from truefit.evaluation.target import Target
from truefit.phrases import listed, quoted

# The share of the target's variance that a few columns among many may leave.
_LEFT_BY_A_FEW, _A_FEW = 1e-5, 3
_PRODUCT_ROWS = 1000  # enough for a law that must hold to rounding
_MOST_FACTORS, _POWERS = 4, {1: "", 2: "²", 3: "³"}
_OFF_A_POWER = 0.01  # a fitted power law has exponents further from whole numbers than this


def leak_by_sum(both: Correlations, target: Target) -> Finding | None:
    """`both` holds the columns and then the target."""
    columns = len(both.columns) - 1
    rounding = _left_by_rounding(_step(target.values) / both.spreads[-1]) if columns > 1 else 0
    for mix in both.mixes_for_last(max(rounding, _LEFT_BY_A_FEW)):
        few = len(mix.terms) <= min(_A_FEW, columns / 2)
        if (few or mix.unexplained <= max(rounding, EXACT)) and mix.holds_for_most():
            formula = mix.formula() if target.labels is None else ""
            return _finding(mix, formula or "a weighted sum of them", both.rows)
    return None


def leak_by_product(columns: list[Column], target: Target) -> Finding | None:
    """A product or a ratio is a sum of logarithms, whose weights are whole numbers."""
    if target.labels is not None:
        return None
    rows = np.flatnonzero(target.values)
    rows = rows[:: -(-len(rows) // _PRODUCT_ROWS)]
    numeric = [each for each in columns if each.numeric]
    table = abs(np.array([each.values[rows] for each in numeric] + [target.values[rows]]))
    with np.errstate(divide="ignore"):
        *logs, log_target = np.log(table)
    factors = [Column(each.name, log, True) for each, log in zip(numeric, logs, strict=True)]
    both = Correlations.ending_in(factors, Column("", log_target, True))
    if both is None or both.least_unexplained > LEFT_BY_ONE:
        return None
    relative_step = np.sqrt(np.mean(np.square(_step(target.values) / table[-1])))
    rounding = _left_by_rounding(relative_step / both.spreads[-1])
    for mix in both.mixes_for_last(max(rounding, _LEFT_BY_A_FEW)):
        powers = np.rint(mix.slopes)
        whole = abs(mix.slopes - powers).max() <= _OFF_A_POWER and set(abs(powers)) <= set(_POWERS)
        if whole and 2 <= len(powers) <= _MOST_FACTORS and mix.holds_for_most():
            return _finding(mix, f"proportional to {_product(mix.names, powers)}", both.rows)
    return None


def _step(values: Array) -> float:
    return float(np.diff(np.unique(values)).min())


def _left_by_rounding(step: float) -> float:
    """Twice the share of variance that rounding leaves. `step` is in standard deviations."""
    return min(step * step / 6, LEFT_BY_ONE)


def _product(names: list[str], powers: Array) -> str:
    """Such as `"weight" / "height"²`."""
    factors = sorted(zip(names, powers.tolist(), strict=True), key=lambda factor: factor[1] < 0)
    text = "".join(
        f" {'×' if power > 0 else '/'} {quoted(name)}{_POWERS[abs(power)]}"
        for name, power in factors
    )
    return f"1{text}".removeprefix("1 × ")


def _finding(mix: Mix, formula: str, rows: int) -> Finding:
    return Finding(
        "leak",
        f"Columns {listed(mix.names)} together give the target away: it is {mix.closeness} "
        f"{formula}. {DROP_THEM}",
        tuple(mix.names),
        {"r2": 1 - mix.unexplained, "rows": rows},
    )
