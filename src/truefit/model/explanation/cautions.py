"""Findings that only a table shows, and the table's evidence for `evaluate`'s own."""

import numpy as np
import pandas as pd
from scipy import sparse

from truefit.compute.compile import Array
from truefit.evaluation import Evaluation, Finding
from truefit.evaluation.findings.data import are_many
from truefit.evaluation.findings.missing_codes import missing_codes
from truefit.evaluation.findings.wild_cells import wild_cells
from truefit.evaluation.result import PATTERNS
from truefit.model.explanation.worst_rows import losses_of
from truefit.model.interface.family import Family
from truefit.model.pipeline.backend import Backend
from truefit.model.pipeline.cutoff import has_cutoff
from truefit.model.pipeline.dataset import Dataset

_MOST_COLUMNS = 1000  # searched for codes for missing, and for wild cells
_MOST_CELLS = 20
_MOSTLY_COPIES = 0.4  # of the rows, as when a table is appended to itself and then numbered
_LEAST_TESTED = 30  # of so many normal errors, one makes half the sum once in 4,000 tables
_NEARLY_EXACT = 0.999  # an R² at which the errors may be only rounding
_LEAST_DATED = 30
_ROUNDING = 1e-9  # a variance of ranks or shares that is none
_ALIKE = 0.5  # the correlation of neighbouring dates' means from which shuffled folds flatter
_DRIFTING = 0.2  # the share of the target's variance that those means must have in common


def table_findings(
    backend: Backend, evaluation: Evaluation, family: Family, has_coefficients: bool
) -> list[Finding]:
    data = backend.data
    found = evaluation.findings
    if not has_coefficients:
        found = [each for each in found if each.code != "collinear"]
    numbers = _numbers(data)
    coded = missing_codes(numbers)
    if coded and data.target in coded.columns:  # a code that they share only looks like a leak
        found = [f for f in found if f.code != "leak" or not set(f.columns) <= set(coded.columns)]
        found = [each for each in found if each.code not in PATTERNS]  # which the code makes
    uncoded = {name: numbers[name] for name in numbers if not coded or name not in coded.columns}
    shuffled = data.times is None and data.test is None
    wild = _wild_cell(backend, uncoded)
    costly = None if coded or wild else _costly_row(backend, evaluation)
    own = [coded, wild, costly, _time_order(data) if shuffled else None]
    every = filter(None, [*(_in_context(each, backend, family) for each in found), *own])
    return sorted(every, key=lambda finding: finding.harmless)


def _in_context(finding: Finding, backend: Backend, family: Family) -> Finding | None:
    """`auto` has tried the other kinds of model, and so advises none of them."""
    options = backend.data.options
    tried_all = options.model == "auto"
    match finding.code:
        case "duplicates":
            return _duplicates(finding.with_evidence(model=family.name), backend)
        case "overfit" if tried_all and not family.linear:
            return None  # it follows its own rows closely, yet the stiffer models did worse
        case "overfit":
            stiffer = None if tried_all else family.stiffer
            return finding.with_evidence(model=family.name, stiffer=stiffer)
        case "missed-class":
            return finding.with_evidence(model=family.name, cut=has_cutoff(backend.problem))
        case "not-converged" | "no-better-than-baseline" | "curved-residuals":
            return finding.with_evidence(model=family.name, tried_all=tried_all)
        case "uneven-variance" | "skewed-residuals":
            return finding.with_evidence(model=family.name)
    return finding


def _duplicates(finding: Finding, backend: Backend) -> Finding | None:
    """Rows that the unused columns tell apart are different cases, unless most rows are so."""
    data = backend.data
    table = data.tables[0]
    unused = [name for name in table.names if name not in (*data.roles, data.target)]
    evidence = finding.evidence
    example = evidence["example"]
    if unused and evidence["copies"] < _MOSTLY_COPIES * evidence["rows"]:
        used = pd.util.hash_pandas_object(data.X.iloc[: data.rows], index=False).to_numpy()
        cells = table.cells.rename_columns(table.names).select(unused)
        whole = cells.take(data.origins[: data.rows]).to_pandas()
        keys = pd.util.hash_pandas_object(whole, index=False).to_numpy() ^ used
        repeats = np.flatnonzero(pd.Series(keys).duplicated())
        if data.test is not None or not are_many(len(repeats), data.rows):
            return finding.with_evidence(apart=unused) if evidence["tested_on_a_copy"] else None
        example = [int(np.argmax(keys == keys[repeats[0]])), int(repeats[0])]
        finding = finding.with_evidence(copies=len(repeats), example=example)
    elif unused:
        finding = finding.with_evidence(ignoring=unused)
    return finding.with_evidence(places=[backend.place(row) for row in example])


def _numbers(data: Dataset) -> dict[str, Array]:
    names = [name for name, role in data.roles.items() if role == "number"][:_MOST_COLUMNS]
    columns = {name: data.X[name].to_numpy(np.float64) for name in names}
    return columns if data.labels else {data.target: data.y} | columns


def _wild_cell(backend: Backend, numbers: dict[str, Array]) -> Finding | None:
    if not (found := wild_cells(numbers)):
        return None
    worst_row = found[0].position
    found.sort(key=lambda cell: cell.position != worst_row)
    cells = [
        {
            "column": cell.column,
            "position": cell.position,
            "place": backend.place(cell.position),
            "value": cell.value,
            "low": cell.low,
            "high": cell.high,
        }
        for cell in found[:_MOST_CELLS]
    ]
    columns = dict.fromkeys(cell.column for cell in found)
    return Finding.of("wild-cell", columns, cells=cells, count=len(found))


def _costly_row(backend: Backend, found: Evaluation) -> Finding | None:
    """A quantity can be within its column's range, and yet wrong for its row."""
    if not backend.in_memory or found.labels or found.n_rows < _LEAST_TESTED:
        return None
    losses = losses_of(found)
    at = int(losses.argmax())
    if found.scores["r2"].value > _NEARLY_EXACT or 2 * losses[at] <= losses.sum():
        return None
    return Finding.of(
        "costly-row",
        place=backend.place(int(found.rows[at])),
        truth=float(found.truth[at]),
        prediction=float(found.predictions[at]),
        share=float(losses[at] / losses.sum()),
    )


def _time_order(data: Dataset) -> Finding | None:
    """Where neighbours in time are alike, a shuffled fold is filled in rather than forecast."""
    for name in (name for name, role in data.roles.items() if role == "date"):
        dated = data.X[name].notna().to_numpy()
        date, dates = pd.factorize(data.X[name][dated], sort=True)
        if len(dates) <= _LEAST_DATED:
            continue
        shared, between, total = _variances(date, data.y[dated], classes=bool(data.labels))
        if shared > max(_ALIKE * between, _DRIFTING * total, _ROUNDING):
            correlation = min(shared / between, 1.0)
            return Finding.of("time-order", [name], target=data.target, correlation=correlation)
    return None


def _variances(date: Array, y: Array, *, classes: bool) -> tuple[float, float, float]:
    """The lag-one autocovariance of the dates' means, their variance, and that of the rows.

    They are of a quantity's ranks, or are summed over the classes' indicators.
    """
    values = np.ones(len(y)) if classes else pd.Series(y).rank(pct=True).to_numpy()
    columns = pd.factorize(y)[0] if classes else np.zeros_like(date)
    weights = 1 / np.bincount(date)[date]  # each date counts once
    means = sparse.csr_array((values * weights, (date, columns)))
    level = means.mean(axis=0)
    dates = means.shape[0]
    shared = (means[1:] * means[:-1]).sum() / (dates - 1)
    shared -= means[1:].mean(axis=0) @ means[:-1].mean(axis=0)
    between = (means * means).sum() / dates - level @ level
    total = values**2 @ weights / dates - level @ level
    return float(shared), float(between), float(total)
