"""What all plots share: their axes, a limit on points, and lettering that keeps users' text."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from matplotlib import font_manager, rcParams
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.container import BarContainer
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.legend import Legend
from matplotlib.text import Text

from truefit.compute.compile import Array
from truefit.phrases import shortened

MOST_POINTS = 2000
GUIDE: dict[str, Any] = {"color": "0.35", "linestyle": "--", "linewidth": 1}
_LONGEST_NAME = 40

PASSAGES = {
    "evaluation": """
    evaluation : Evaluation
        From `truefit.evaluate` or `truefit.score_predictions`, or a model's own.
    """,
    "model": """
    model : Model
        From `truefit.fit` or `truefit.load`.
    """,
    "ax": """
    ax : matplotlib Axes, optional
        Where to draw; by default, in a new figure.
    """,
    "returns": """
    Returns
    -------
    matplotlib Axes
        Those that were drawn in.
    """,
}


class NothingToPlotError(ValueError):
    """The result lacks what a plot needs."""


def axes(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


def some_rows(*columns: Array, most: int = MOST_POINTS) -> Array:
    """A fixed random sample that also holds each column's least and greatest row."""
    rows = len(columns[0])
    if rows <= most:
        return np.arange(rows)
    extremes = [end for column in columns for end in (column.argmin(), column.argmax())]
    return np.union1d(np.random.default_rng(0).choice(rows, most - len(extremes), False), extremes)


def dots(count: int) -> dict[str, Any]:
    """Smaller and fainter as they crowd."""
    crowded = count > 300
    return {"s": 9 if crowded else 22, "alpha": 0.45 if crowded else 0.8, "linewidths": 0}


def note_sample(ax: Axes, shown: int, rows: int) -> None:
    if shown < rows:
        ax.set_title(f"{shown:,} of {rows:,} rows", loc="right", size="small", color="0.35")


def tick_dates(ax: Axes, across: Array) -> None:
    """Few and short ticks, if these are dates."""
    if across.dtype.kind == "M":
        locator = AutoDateLocator(minticks=3, maxticks=7)
        ax.xaxis.set_major_locator(locator)
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))


def short(name: object, longest: int = _LONGEST_NAME) -> str:
    return shortened(name, longest)


def name_marks(
    ax: Axes, marks: Sequence[Artist | BarContainer], names: Sequence[str], **layout: Any
) -> Legend:
    """A legend. The names go in afterwards, since Matplotlib before 3.10 drops one such as "_a"."""
    legend = ax.legend(marks, [""] * len(names), **layout)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set_text(name)
    return legend


def finish(ax: Axes, across: str, up: str) -> Axes:
    """Label the axes, and set all their names as plain text in fonts that have the characters."""
    ax.set(xlabel=across, ylabel=up)
    ax.spines[["top", "right"]].set_visible(False)
    texts = [ax.xaxis.label, ax.yaxis.label]
    if legend := ax.get_legend():
        texts += [*legend.get_texts(), legend.get_title()]
    as_plain_text(texts)
    return ax


def as_plain_text(texts: list[Text]) -> None:
    for text in texts:
        text.set(parse_math=False, usetex=False)
        if not text.get_text().isascii():
            usual = font_manager.findfont(text.get_fontproperties())
            extra = _fonts_for(frozenset(map(ord, text.get_text())) - _characters(usual))
            text.set_fontfamily([*rcParams["font.family"], *extra])


def _fonts_for(missing: frozenset[int]) -> list[str]:
    """Installed families that between them have these characters, sans-serif ones first."""
    families = []
    fonts = font_manager.fontManager.ttflist if missing else []
    for font in sorted(fonts, key=lambda font: ("Sans" not in font.name, font.name)):
        # Matplotlib's own last resort draws a box for every character.
        if missing and "Last Resort" not in font.name and missing & _characters(font.fname):
            families.append(font.name)
            missing -= _characters(font.fname)
    return families


@lru_cache(maxsize=1024)
def _characters(path: str) -> frozenset[int]:
    try:
        return frozenset(font_manager.get_font(path).get_charmap())
    except (OSError, RuntimeError):  # a font that has been removed or is damaged
        return frozenset()
