"""The report: one HTML file that needs no network and runs no script."""

import math
import os
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from truefit.evaluation import Score
    from truefit.model import Model

_LONG = 1e8  # from here on, a figure's digits do not fit a phone's column
_SHOWN, _FOLDED = 15, 200  # coefficients or columns in view, and in all


def write_report(model: "Model", path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
    """Write a model's report, completely or not at all. It replaces a file only if asked.

    A reloaded model keeps no predictions, so its report lacks the plots of them.
    """
    from truefit.tables import atomic_write

    with atomic_write(path, overwrite=overwrite) as file:
        file.write(render_page(model))


def render_page(model: "Model") -> bytes:
    """The report, in UTF-8."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    from truefit import __version__
    from truefit.evaluation.layout import figure
    from truefit.phrases import plain
    from truefit.report import wording
    from truefit.report.figures import draw

    def short_figure(value: float) -> str:
        return f"{value:.2e}" if abs(value) >= _LONG else figure(value)

    environment = Environment(
        loader=PackageLoader("truefit.report", "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"figure": short_figure, "name": wording.name, "plain": plain}
    found = model.evaluation
    page = environment.get_template("page.html").render(
        model=model,
        found=found,
        words=wording,
        version=__version__,
        gauge=_gauge(found.scores[found.headline]),
        plots=draw(found),
        slopes=_slopes(wording.ranked(model)[:_FOLDED]),
        importance=_importance(found.importance or {}),
        shown=_SHOWN,
    )
    return page.encode(errors="replace")


def _gauge(score: "Score") -> dict[str, float] | None:
    """Where each figure lies, in percent of the way from the worst of them to a perfect score."""
    figures = {key: getattr(score, key) for key in ("value", "low", "high", "baseline")}
    perfect = float(score.greater_is_better)
    worst = (min if score.greater_is_better else max)(figures.values())
    if not all(map(math.isfinite, figures.values())) or worst == perfect:
        return None
    at = {key: 100 * (value - worst) / (perfect - worst) for key, value in figures.items()}
    low, high = sorted([at["low"], at["high"]])
    return at | {"low": low, "high": high, "perfect": perfect}


def _slopes(slopes: list[Any]) -> list[tuple[Any, list[float] | None]]:
    """Each with its low end, value and high end for a typical change, in percent of a bar."""
    ends = [
        None if each.low is None else [x * each.spread for x in (each.low, each.value, each.high)]
        for each in slopes
    ]
    reach = max((abs(x) for three in ends if three for x in three), default=0) or 1
    bars = [three and [50 + 48 * x / reach for x in three] for three in ends]
    return list(zip(slopes, bars, strict=True))


def _importance(falls: dict[str, float]) -> list[tuple[str, float, float]]:
    pairs = [(name, fall or 0.0) for name, fall in falls.items()][:_FOLDED]
    most = max([1e-12, *(fall for _, fall in pairs)])
    return [(name, fall, 100 * max(fall, 0) / most) for name, fall in pairs]
