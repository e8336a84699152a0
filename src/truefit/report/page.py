"""The report: one HTML file that needs no network and runs no script."""

import math
import os
from typing import TYPE_CHECKING, NamedTuple

from truefit import __version__
from truefit.evaluation import Evaluation, Score
from truefit.phrases import plain
from truefit.prose.scores import score_cells
from truefit.report import tables, wording
from truefit.report.effects import importance_cells
from truefit.report.verdict import verdict
from truefit.tables import atomic_write

if TYPE_CHECKING:
    from truefit.model import Model
    from truefit.model.explanation.learnt import Coefficient

_SHOWN = 12  # coefficients or columns in view
_MOST_LISTED = 200  # with those that are folded away


class _Whisker(NamedTuple):
    """A value and its interval, in percent of a bar."""

    low: float
    value: float
    high: float


def write_report(
    model: "Model | Evaluation", path: str | os.PathLike[str], *, overwrite: bool = False
) -> None:
    """Write a report as one HTML file, completely or not at all.

    Parameters
    ----------
    model : Model or Evaluation
        From `truefit.fit`, `truefit.evaluate` or `truefit.score_predictions`. One that was read
        from a file has no held-out predictions to plot.
    path : str or path
        The file. Missing folders are made.
    overwrite : bool, default=False
        Whether an existing file may be replaced.
    """
    with atomic_write(path, overwrite=overwrite) as file:
        file.write(render_page(model))


def render_page(model: "Model | Evaluation") -> bytes:
    """Make the report that `write_report` writes.

    Parameters
    ----------
    model : Model or Evaluation
        As for `write_report`.

    Returns
    -------
    bytes
        The page, in UTF-8.
    """
    # These take most of a second to import, and a command that prints only text needs neither.
    from jinja2 import Environment, PackageLoader, StrictUndefined

    from truefit.report import figures

    environment = Environment(
        loader=PackageLoader("truefit.report", "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"cells": score_cells, "name": wording.name, "plain": plain}
    fitted = None if isinstance(model, Evaluation) else model
    found = model if isinstance(model, Evaluation) else model.evaluation
    page = environment.get_template("page.html").render(
        model=fitted,
        found=found,
        words=wording,
        tables=tables,
        figures=figures,
        version=__version__,
        verdict=verdict(found, fitted.column_tests if fitted else ()),
        gauge=_gauge(found.scores[found.headline]),
        slopes=_slopes(wording.ranked(fitted)[:_MOST_LISTED]) if fitted else [],
        importance=_importance(found),
        shown=_SHOWN,
        most=_MOST_LISTED,
    )
    return page.encode(errors="replace")


def _gauge(score: Score) -> dict[str, float] | None:
    """Where each figure lies, in percent of the way from the worst of them to a perfect score.

    The open end of an interval runs to the end of the gauge.
    """
    figures = {key: getattr(score, key) for key in ("value", "low", "high", "baseline")}
    if any(map(math.isnan, figures.values())) or math.isinf(score.value):
        return None
    finite = list(filter(math.isfinite, figures.values()))
    perfect = 1.0 if score.greater_is_better else 0.0
    worst = min(finite) if score.greater_is_better else max(finite)
    if worst == perfect:
        return None
    shares = {key: (value - worst) / (perfect - worst) for key, value in figures.items()}
    at = {key: 100 * min(max(share, 0), 1) for key, share in shares.items()}
    low, high = sorted([at["low"], at["high"]])
    return at | {"low": low, "high": high}


def _slopes(slopes: list["Coefficient"]) -> list[tuple["Coefficient", _Whisker | None]]:
    """Each with its effect for a typical change, on a bar whose middle is zero."""
    effects = {
        each: [end * each.spread for end in (each.low, each.value, each.high)]
        for each in slopes
        if each.low is not None and each.high is not None
    }
    reach = max((abs(end) for ends in effects.values() for end in ends), default=0) or 1
    whiskers = {
        each: _Whisker(*(50 + 48 * end / reach for end in ends)) for each, ends in effects.items()
    }
    return [(each, whiskers.get(each)) for each in slopes]


def _importance(found: Evaluation) -> list[tuple[str, str, float]]:
    """Each column, its figure, and the length of its bar in percent."""
    sizes = [max(size or 0, 0) for size in (found.importance or {}).values()]
    most = max(sizes, default=0) or 1
    cells = importance_cells(found).items()
    bars = [
        (name, cell, 100 * size / most) for (name, cell), size in zip(cells, sizes, strict=True)
    ]
    return bars[:_MOST_LISTED]
