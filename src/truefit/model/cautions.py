"""Findings that only a table shows, and `evaluate`'s own in the terms of the user's file."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from truefit.compute.compile import Array
from truefit.evaluation import Finding
from truefit.model.dataset import Dataset
from truefit.model.machine import Kind
from truefit.phrases import listed, quoted

_SAMPLED_ROWS = 20_000
_MOST_COLUMNS = 1000
_LEAST_CODED = 3  # rows with a code for missing
_CODE = re.compile(r"-?9{2,}(\.9+)?|-[1-9]0{2,}")
_LEAST_DATED = 30
_ALIKE = 0.5  # the correlation of neighbours in time from which shuffled folds flatter


def table_findings(data: Dataset, found: list[Finding], kind: Kind) -> list[Finding]:
    coded = _missing_code(data)
    if coded and data.target in coded.columns:  # a code that they share only looks like a leak
        found = [f for f in found if f.code != "leak" or not set(f.columns) <= set(coded.columns)]
    shuffled = data.times is None and len(data.tables) == 1
    own = [coded, _time_order(data) if shuffled else None]
    return [_in_table_terms(each, data, kind) for each in found] + [each for each in own if each]


def _in_table_terms(finding: Finding, data: Dataset, kind: Kind) -> Finding:
    message = finding.message
    if finding.code == "duplicates" and "example" in finding.evidence:
        original, copy = map(data.place, finding.evidence["example"])
        where = f"({copy} repeats {original})"
        message = re.sub(r"\(counting from 1[^)]*\)", lambda _: where, message)
        message = message.replace(", or use the default folds", "")
    elif finding.code == "overfit":
        stiffer = {"linear": "--model ridge, ", "svm": "--model linear, "}.get(kind, "")
        message = re.sub(r"a stronger penalty \([^)]*\), ", stiffer, message)
    elif finding.code == "not-converged":
        message = re.sub(r" \(.*\),", ",", message)  # the solver's advice is for Python's users
        message = message.replace("Scale the columns, or raise max_iter.", "Try another --model.")
    return replace(finding, message=message)


def _missing_code(data: Dataset) -> Finding | None:
    """A value such as -999 that repeats, far from all others."""
    step, coded = len(data.y) // _SAMPLED_ROWS + 1, dict[str, list[str]]()
    names = [name for name, role in data.roles.items() if role == "number"][:_MOST_COLUMNS]
    columns = {name: data.X[name].to_numpy(np.float64)[::step] for name in names}
    if data.task == "regression":
        columns = {data.target: data.y[::step]} | columns
    for name, values in columns.items():
        values = values[~np.isnan(values)]
        for end in (values.min(), values.max()) if len(values) else ():
            if _CODE.fullmatch(code := f"{end:.15g}") and _stands_apart(values, end):
                coded.setdefault(code, []).append(name)
    if not coded:
        return None
    code = max(coded, key=lambda each: len(coded[each]))
    return Finding(
        "missing-code",
        f"The value {code} repeats, far from all others, in {listed(coded[code], 4)}. If it stands "
        f"for a missing reading, the model and its scores are wrong: pass --missing={code}.",
        tuple(coded[code]),
        {"value": float(code)},
    )


def _stands_apart(values: Array, end: float) -> bool:
    others = values[values != end]
    if len(values) - len(others) < _LEAST_CODED or len(others) < _LEAST_CODED:
        return False
    gap = np.abs(others - end).min()
    alone_below_zero = end < 0 <= others.min()
    return bool(alone_below_zero or gap > np.ptp(others))


def _time_order(data: Dataset) -> Finding | None:
    """Where neighbours in time are alike, a shuffled fold is filled in rather than forecast."""
    for name in (name for name, role in data.roles.items() if role == "date"):
        dates = data.X[name].dropna().sort_values(kind="stable")
        y = data.y[dates.index.to_numpy()]
        later = np.flatnonzero(dates.to_numpy()[1:] > dates.to_numpy()[:-1])
        if len(later) < _LEAST_DATED:
            continue
        # Any row of each date, since a file may be sorted by the target within a date.
        ends = np.append(later + 1, len(y))
        y = y[np.random.default_rng(0).integers(np.append(0, ends[:-1]), ends)]
        if (alike := _neighbours_agree(y, data.task == "classification")) > _ALIKE:
            return Finding(
                "time-order",
                f"{quoted(data.target)} changes little from one {quoted(name)} to the next "
                f"(correlation {alike:.2f}), so shuffled folds score how well the model fills gaps "
                f"within this period. To score it on later rows, pass --time {quoted(name)}.",
                (name,),
                {"correlation": alike},
            )
    return None


def _neighbours_agree(y: Array, classify: bool) -> float:
    if classify:
        chance = float(np.square(pd.Series(y).value_counts(normalize=True)).sum())
        return (float(np.mean(y[1:] == y[:-1])) - chance) / (1 - chance or 1)
    ranks = pd.Series(y).rank().to_numpy() - (len(y) + 1) / 2
    return float(ranks[1:] @ ranks[:-1] / (ranks @ ranks or 1))
