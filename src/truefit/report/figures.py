"""The page's plots as SVG. Their text stays text, so the reader's own fonts draw any script."""

import io
import re
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.rcsetup import cycler
from matplotlib.style import context
from matplotlib.ticker import AutoLocator, EngFormatter, ScalarFormatter

from truefit.evaluation import Evaluation
from truefit.report import wording
from truefit.report.effects import about_pair, extremes
from truefit.report.plots import effects, results
from truefit.report.plots.canvas import NothingToPlotError

if TYPE_CHECKING:
    from truefit.model import Model

_COLOURS = ["#2563a8", "#d9772b", "#3d8b5f", "#b8434e", "#7d5fb0", "#8a6a52", "#c667a8", "#6b7480"]
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "font.size": 10.5,
    "axes.prop_cycle": cycler(color=_COLOURS),
    "axes.edgecolor": "#9aa3ad",
    "axes.labelcolor": "#1c2530",
    "xtick.color": "#5a6572",
    "ytick.color": "#5a6572",
    "legend.fontsize": "small",
    "legend.title_fontsize": "small",
    "legend.edgecolor": "none",
}
# In inches. On a phone, the lettering keeps about the size of the text.
_SQUARE = (4.4, 3.7)
_LOW = (4.4, 3.1)
_WIDE = (6.4, 5.8)
_LONG = (6.4, 3.4)
_LEGEND_LINE = 0.19
_MARGIN = 0.08
_FEW_CLASSES = 6
_MOST_EFFECTS = 9  # with the pairs

_OF_QUANTITIES = {
    results.predicted_against_actual: (
        "Predicted against actual",
        "Each dot is a row that the model had not seen. Perfect ones lie on the line.",
    ),
    results.residuals: (
        "Errors against predictions",
        "An even band is good. A curve or a funnel is a pattern that the model misses.",
    ),
    results.qq: (
        "Shape of the errors",
        "Ends that leave the line mean more large errors than a bell curve has.",
    ),
    results.over_time: (
        "Over time",
        "Each stretch was predicted from the rows before it alone.",
    ),
}
_OF_CLASSES = {
    results.confusion_matrix: (
        "Confusion matrix",
        "Rows on the diagonal got the right class. The others show what is taken for what.",
    ),
    results.roc: (
        "ROC curve",
        "Rows found against false alarms, at every cut-off. The dashed line is chance.",
    ),
    results.precision_recall: (
        "Precision against recall",
        "How many of the picked rows are right, as more of the class is found.",
    ),
    results.calibration: (
        "Calibration",
        "On the dashed line, a probability of 30% comes true 30% of the time.",
    ),
    results.gain: (
        "Gain",
        "How much of the class is found by taking the likeliest rows first.",
    ),
    results.over_time: _OF_QUANTITIES[results.over_time],
}


@dataclass(frozen=True)
class Plot:
    """One figure of the page."""

    title: str
    caption: str
    svg: str
    wide: bool


@dataclass(frozen=True)
class _Wanted:
    draw: Callable[..., Axes]  # takes `ax`
    title: str
    caption: str
    size: tuple[float, float]


def of_results(found: Evaluation) -> list[Plot]:
    """A reloaded model has no predictions, and so only its confusion matrix."""
    sizes = {results.over_time: _LONG}
    classes = len(found.labels or ())
    if classes > _FEW_CLASSES:
        sizes[results.confusion_matrix] = _WIDE
    if classes > results.MOST_NAMED_INSIDE:
        width, height = _SQUARE
        tall = width, height + _LEGEND_LINE * (min(classes, results.MOST_CURVES) + 2)
        sizes |= dict.fromkeys([results.roc, results.precision_recall, results.gain], tall)
    plots = _OF_QUANTITIES if found.task == "regression" else _OF_CLASSES
    return _drawn(
        _Wanted(partial(plot, found), title, caption, sizes.get(plot, _SQUARE))
        for plot, (title, caption) in plots.items()
    )


def of_effects(model: "Model") -> list[Plot]:
    """Pairs and single columns, the strongest first. The first pair comes third at worst."""
    ranked = [
        (
            each.importance,
            _Wanted(
                partial(effects.effect, model, each.column),
                wording.name(each.column),
                f"{extremes(each)}.",
                _LOW,
            ),
        )
        for each in model.effects
        if each.points
    ]
    second = min((size for size, _ in ranked[:2]), default=0)
    for rank, each in enumerate(model.pairs):
        title = f"{wording.name(each.column)} with {wording.name(each.by)}"
        wanted = _Wanted(partial(effects.pair, model, rank), title, about_pair(each), _LOW)
        ranked.append((each.strength if rank else max(each.strength, second), wanted))
    ranked.sort(key=lambda each: -each[0])
    return _drawn(wanted for _, wanted in ranked[:_MOST_EFFECTS])


def of_path(model: "Model") -> list[Plot]:
    caption = "The penalty with the least loss decides how many columns are kept."
    return _drawn([_Wanted(partial(effects.penalty_path, model), "Along the path", caption, _LOW)])


def _drawn(wanted: Iterable[_Wanted]) -> list[Plot]:
    plots = []
    for each in wanted:
        try:
            plots.append(Plot(each.title, each.caption, _svg(each), each.size in (_WIDE, _LONG)))
        except NothingToPlotError:
            continue
    return plots


def _svg(wanted: _Wanted) -> str:
    # A fixed salt gives the same ids in every run; a different one keeps two plots' ids apart.
    style = _STYLE | {"svg.hashsalt": ascii([wanted.title, wanted.caption])}
    with context(["default", style]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently|constrained_")
        figure = Figure(wanted.size)
        FigureCanvasSVG(figure)
        _shorten_ticks(wanted.draw(ax=figure.add_subplot()))
        # As the figure's own, the engine would draw it twice.
        ConstrainedLayoutEngine(h_pad=_MARGIN, w_pad=_MARGIN).execute(figure)
        text = io.StringIO()
        unsigned = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        figure.savefig(text, format="svg", metadata=unsigned, transparent=True)
    svg = text.getvalue()
    svg = re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :])
    return re.sub(r">\n +<", "><", svg)


def _shorten_ticks(ax: Axes) -> None:
    for axis in (ax.xaxis, ax.yaxis):
        if isinstance(locator := axis.get_major_locator(), AutoLocator):
            locator.set_params(nbins=5)
        low, high = axis.get_view_interval()
        large = high - low > 1e4 and max(-low, high) < min(1e12, 100 * (high - low))
        if large and isinstance(axis.get_major_formatter(), ScalarFormatter):
            axis.set_major_formatter(EngFormatter(sep=""))
