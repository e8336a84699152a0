"""Plots of what a model from `truefit.fit` has learnt."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.container import BarContainer
from matplotlib.ticker import PercentFormatter

from truefit.compute.compile import Array
from truefit.docstrings import documented
from truefit.phrases import listed, quoted
from truefit.report.effects import point_name
from truefit.report.plots.canvas import (
    GUIDE,
    PASSAGES,
    NothingToPlotError,
    as_plain_text,
    axes,
    finish,
    name_marks,
    short,
    tick_dates,
)

if TYPE_CHECKING:
    from truefit.model import Model

_STRIP = 0.12  # of the plot's height, for where the rows lie
_STRIP_BINS = 24
_LEGEND_LETTERS = 30  # that fit in one line above a plot


@documented(PASSAGES)
def effect(model: "Model", column: str, ax: Axes | None = None) -> Axes:
    """The average prediction along a column, or for each level, with its band and its rows.

    Parameters
    ----------
    {model}
    column : str
        One of those that matter most.
    {ax}

    {returns}
    """
    drawn = {each.column: each for each in model.effects if each.points}
    if column not in drawn:
        raise NothingToPlotError(
            f"the model has no curve for {quoted(column)}; it has {listed([*drawn], 9) or 'none'}"
        )
    found = drawn[column]
    ax = axes(ax)
    if found.kind == "category":
        places = np.arange(len(found.points))
        ax.barh(places, found.values, 0.6, alpha=0.8)
        if found.low:
            ax.hlines(places, found.low, found.high, color="0.15", linewidth=1.5)
        _name_levels(ax, found.points, found.rows)
        return _finished(ax, model, found.label, None)
    across = _positions(found.points, found.kind)
    ax.plot(across, found.values, linewidth=2)
    if found.low:
        ax.fill_between(across, found.low, found.high, alpha=0.18, linewidth=0)
    # On one scale for all columns, a slight effect looks slight.
    ax.update_datalim(
        [(0, value) for each in drawn.values() for value in each.values], updatex=False
    )
    ax.autoscale_view()
    _show_rows(ax, across, found.rows)
    return _finished(ax, model, found.label, column)


@documented(PASSAGES)
def pair(model: "Model", rank: int = 0, ax: Axes | None = None) -> Axes:
    """The average prediction along one column, for each of a few values of another.

    Parameters
    ----------
    {model}
    rank : int, default=0
        Its position in `model.pairs`, where the strongest is first.
    {ax}

    {returns}
    """
    if not 0 <= rank < len(model.pairs):
        raise NothingToPlotError(f"the model has {len(model.pairs)} pairs of columns that interact")
    found = model.pairs[rank]
    ax = axes(ax)
    marks: Sequence[Artist | BarContainer]
    levels = found.kind == "category"
    if levels:
        step = 0.8 / len(found.values)
        places = np.arange(len(found.points)) - 0.4 + step / 2
        marks = [ax.barh(places + at * step, each, step) for at, each in enumerate(found.values)]
        _name_levels(ax, found.points, found.rows)
    else:
        across = _positions(found.points, found.kind)
        marks = [ax.plot(across, each, linewidth=2)[0] for each in found.values]
        _show_rows(ax, across, found.rows)
    names = [short(point_name(group), 16) for group in found.groups]
    across_top = len(names) if len("".join(names)) <= _LEGEND_LETTERS else 2
    name_marks(
        ax,
        marks,
        names,
        title=short(found.by),
        loc="lower center",
        bbox_to_anchor=(0.5, 1),
        ncols=across_top,
        borderaxespad=0,
        columnspacing=1,
        handlelength=1.2,
    )
    return _finished(ax, model, found.label, None if levels else found.column)


@documented(PASSAGES)
def penalty_path(model: "Model", ax: Axes | None = None) -> Axes:
    """A lasso's held-out loss at each penalty that was tried. The chosen one is marked.

    Parameters
    ----------
    {model}
    {ax}

    {returns}
    """
    if (path := model.path) is None:
        raise NothingToPlotError("only a lasso has a path of penalties")
    ax = axes(ax)
    ax.semilogx(path.penalties, path.losses, linewidth=2)
    kept = f"chosen: {path.kept[path.chosen]:,} kept"
    ax.axvline(path.penalties[path.chosen], label=kept, **GUIDE)
    ax.invert_xaxis()
    ax.legend()
    return finish(ax, "Penalty (more is kept to the right)", "Held-out loss")


def _positions(points: Sequence[float | str], kind: str | None) -> Array:
    return np.array(points, "datetime64[s]" if kind == "date" else np.float64)


def _name_levels(ax: Axes, levels: Sequence[float | str], rows: Sequence[int]) -> None:
    names = [f"{short(level, 16)} ({count:,})" for level, count in zip(levels, rows, strict=True)]
    ax.set_yticks(range(len(names)), names)
    ax.tick_params(axis="y", length=0)
    ax.invert_yaxis()
    as_plain_text(ax.get_yticklabels())


def _show_rows(ax: Axes, across: Array, rows: Sequence[int]) -> None:
    """A histogram along the foot, from the rows that lie nearest to each point.

    Points are values of rows and are spread by size, so a gap of several bins holds no rows.
    """
    tick_dates(ax, across)
    if across.dtype.kind == "f":
        ax.locator_params("x", integer=bool((across == across.round()).all()))
    at = np.asarray(ax.convert_xunits(across), np.float64)
    reach = np.minimum(np.diff(at) / 2, np.ptp(at) / (_STRIP_BINS - 2))
    room = reach.min() if len(reach) else 0.5  # for the rows of the first and last
    bounds = np.column_stack([at - np.append(room, reach), at + np.append(reach, room)]).ravel()
    many = len(at) > _STRIP_BINS / 2
    edges = np.linspace(bounds[0], bounds[-1], _STRIP_BINS + 1) if many else bounds
    counts = np.diff(np.interp(edges, bounds, np.append(0, np.cumsum(rows)).repeat(2)[1:-1]))
    low, high = ax.get_ylim()
    ax.set_ylim(low - 1.2 * _STRIP * (high - low), high)
    heights = _STRIP * counts / counts.max()
    ax.stairs(heights, edges, fill=True, color="0.82", transform=ax.get_xaxis_transform())


def _finished(ax: Axes, model: "Model", label: str | None, along: str | None) -> Axes:
    """`along` is the column across the plot, or None where levels go down it."""
    outcome = f"Predicted {short(model.target, 28)}"
    if label is not None:
        outcome = f"Chance of {short(model.target, 14)} = {short(label, 14)}"
        (ax.xaxis if along is None else ax.yaxis).set_major_formatter(PercentFormatter(1))
    return finish(ax, outcome, "") if along is None else finish(ax, short(along), outcome)
