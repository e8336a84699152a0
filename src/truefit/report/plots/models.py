"""Plots of a fitted model over its data."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from truefit.compute.compile import Array
from truefit.docstrings import documented
from truefit.evaluation.columns import column, column_names, indexable, row_count
from truefit.evaluation.findings.scales import last_step
from truefit.evaluation.result import Task
from truefit.evaluation.target import Target, require_in_memory
from truefit.report.plots.canvas import (
    MOST_POINTS,
    PASSAGES,
    axes,
    dots,
    finish,
    name_marks,
    note_sample,
    short,
    some_rows,
)

_STEPS = 200  # along each axis
_MOST_NAMED_CLASSES = 12


@documented(PASSAGES)
def fitted_line(
    model: BaseEstimator, X: ArrayLike, y: ArrayLike, ax: Axes | None = None, *, level: float = 0.95
) -> Axes:
    """One column against the target, with a fitted regressor's line and its band.

    The band is `predict_interval` where the model has one, and an SVR's tube otherwise.

    Parameters
    ----------
    model : estimator
        A regressor or a pipeline, fitted on one column.
    X : array-like of shape (rows, 1)
        That column.
    y : array-like of shape (rows,)
        The target.
    {ax}
    level : float, default=0.95
        The share of new rows that the band of `predict_interval` is to hold.

    {returns}
    """
    X, (x,), target = _read(X, y, 1, "regression")
    ax = axes(ax)
    rows = some_rows(x, target.values)
    steps = np.linspace(x.min(), x.max(), _STEPS)
    grid = _like(X, steps[:, None])
    line = np.ravel(model.predict(grid))
    final = last_step(model)
    ax.scatter(x[rows], target.values[rows], **dots(len(rows)))
    ax.plot(steps, line, color="C1", label="Fit")
    band: dict[str, Any] = {"color": "C1", "alpha": 0.18, "linewidth": 0, "zorder": 0}
    if hasattr(final, "predict_interval"):
        prepared = model[:-1].transform(grid) if len(getattr(model, "steps", ())) > 1 else grid
        low, high = final.predict_interval(prepared, level).reshape(-1, 2).T
        ax.fill_between(steps, low, high, label=f"{level * 100:g}% of new rows", **band)
    elif hasattr(final, "support_") and (tube := getattr(final, "epsilon", None)):
        ax.fill_between(steps, line - tube, line + tube, label="Within epsilon", **band)
    ax.legend(loc="upper left" if line[-1] >= line[0] else "upper right")
    note_sample(ax, len(rows), len(x))
    return finish(ax, short(column_names(X)[0]), short(target.name or "y"))


@documented(PASSAGES)
def boundary(model: BaseEstimator, X: ArrayLike, y: ArrayLike, ax: Axes | None = None) -> Axes:
    """A fitted classifier's regions over two columns; for an SVM of two classes, its margin too.

    Parameters
    ----------
    model : estimator
        A classifier or a pipeline, fitted on two columns.
    X : array-like of shape (rows, 2)
        Those columns.
    y : array-like of shape (rows,)
        The classes.
    {ax}

    {returns}
    """
    X, (across, up), target = _read(X, y, 2, "classification")
    ax = axes(ax)
    mesh = np.meshgrid(_span(across), _span(up))
    grid = _like(X, np.column_stack([each.ravel() for each in mesh]))
    labels = target.decode(np.arange(len(target.counts))).tolist()
    palette = colormaps["tab10" if len(labels) <= 10 else "tab20"]
    colours = [palette(at % palette.N) for at in range(len(labels))]
    ax.imshow(
        target.encode(model.predict(grid)).reshape(_STEPS, _STEPS),
        ListedColormap(colours),
        aspect="auto",
        interpolation="nearest",
        alpha=0.15,
        vmin=-0.5,
        vmax=len(labels) - 0.5,
        origin="lower",
        extent=(mesh[0].min(), mesh[0].max(), mesh[1].min(), mesh[1].max()),
    )
    if len(labels) == 2 and hasattr(model, "decision_function"):
        _draw_margin(ax, mesh, model, grid)
    marks = []
    shown = 0
    for at, colour in enumerate(colours):
        rows = np.flatnonzero(target.values == at)
        share = max(MOST_POINTS * len(rows) // len(across), 20)  # a rare class stays visible
        rows = rows[some_rows(across[rows], up[rows], most=share)]
        marks.append(ax.scatter(across[rows], up[rows], color=colour, **dots(len(across))))
        shown += len(rows)
    if len(labels) <= _MOST_NAMED_CLASSES:
        names = [short(label, 20) for label in labels]
        legend = name_marks(ax, marks, names, title=target.name and short(target.name), loc="best")
        for mark in filter(None, legend.legend_handles):
            mark.update({"alpha": 1, "sizes": [30]})
    note_sample(ax, shown, len(across))
    return finish(ax, *map(short, column_names(X)))


def _draw_margin(ax: Axes, mesh: tuple[Array, ...], model: BaseEstimator, grid: ArrayLike) -> None:
    values = np.reshape(model.decision_function(grid), (_STEPS, _STEPS))
    final = last_step(model)
    has_margin = hasattr(final, "support_") or "hinge" in str(getattr(final, "loss", ""))
    for height in (-1, 0, 1) if has_margin else (0,):
        if values.min() < height < values.max():
            style = "dashed" if height else "solid"
            ax.contour(*mesh, values, [height], colors="0.2", linewidths=1, linestyles=style)


def _read(X: Any, y: ArrayLike, width: int, task: Task) -> tuple[Any, list[Array], Target]:
    require_in_memory(X=X, y=y)
    X = indexable(X)
    target = Target.read(y, task)
    if (found := len(column_names(X))) != width:
        raise ValueError(f"this plot needs a model of {width} column(s), and X has {found}")
    if row_count(X) != len(target.values):
        raise ValueError(f"X has {row_count(X):,} rows, but y has {len(target.values):,}")
    X = X.toarray() if hasattr(X, "toarray") else X
    found_columns = [column(X, j) for j in range(width)]
    if not all(each.numeric and np.isfinite(each.values).all() for each in found_columns):
        raise ValueError("this plot needs a finite number in every cell of X")
    return X, [each.values for each in found_columns], target


def _span(values: Array) -> Array:
    room = 0.05 * np.ptp(values) or 1.0
    return np.linspace(values.min() - room, values.max() + room, _STEPS)


def _like(X: Any, points: Array) -> Any:
    """New rows in the kind of table that the model was fitted on."""
    if not hasattr(X, "columns"):
        return points
    import narwhals as nw

    frame = nw.from_native(X, eager_only=True)
    table = dict(zip(frame.columns, points.T, strict=True))
    return nw.from_dict(table, backend=frame.implementation).to_native()
