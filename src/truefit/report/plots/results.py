"""Plots of an evaluation's held-out predictions."""

import numpy as np
from matplotlib.axes import Axes
from scipy import special

from truefit import metrics
from truefit.compute.compile import Array
from truefit.docstrings import documented
from truefit.evaluation import Evaluation
from truefit.report.effects import importance_heading
from truefit.report.plots.canvas import (
    GUIDE,
    PASSAGES,
    NothingToPlotError,
    as_plain_text,
    axes,
    dots,
    finish,
    name_marks,
    note_sample,
    short,
    some_rows,
    tick_dates,
)

_CURVE_POINTS = 400
_QUANTILES = 500
_STRETCHES = 300  # of time, in each of which the rows are averaged
_CALIBRATION_BINS = 10
_BIN_ROWS = 15  # at least, on average
MOST_CURVES = 8
MOST_NAMED_INSIDE = 3
_BELOW_AXES = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "borderaxespad": 4}  # in ems
_MOST_CLASSES = 40
_MOST_COUNTED_CLASSES = 12  # with their counts written in the cells


@documented(PASSAGES)
def predicted_against_actual(evaluation: Evaluation, ax: Axes | None = None) -> Axes:
    """Each prediction against its true value. Perfect ones lie on the diagonal.

    Parameters
    ----------
    {evaluation}
    {ax}

    {returns}
    """
    truth, predicted = _quantities(evaluation)
    ax = _scatter(axes(ax), truth, predicted)
    ax.axline((float(truth[0]), float(truth[0])), slope=1, **GUIDE)
    return finish(ax, _about("Actual", evaluation), _about("Predicted", evaluation))


@documented(PASSAGES)
def residuals(evaluation: Evaluation, ax: Axes | None = None) -> Axes:
    """Each error against its prediction. A curve or a funnel is a pattern the model misses.

    Parameters
    ----------
    {evaluation}
    {ax}

    {returns}
    """
    truth, predicted = _quantities(evaluation)
    ax = _scatter(axes(ax), predicted, truth - predicted)
    ax.axhline(0, **GUIDE)
    return finish(ax, _about("Predicted", evaluation), "Residual (actual − predicted)")


@documented(PASSAGES)
def qq(evaluation: Evaluation, ax: Axes | None = None) -> Axes:
    """The errors' quantiles against a normal distribution's, with a line through the quartiles.

    Parameters
    ----------
    {evaluation}
    {ax}

    {returns}
    """
    errors = np.sort(np.subtract(*_quantities(evaluation)))
    ax = axes(ax)
    rows = len(errors)
    ranks = np.arange(rows)
    if rows > _QUANTILES:  # evenly along the axis, which keeps the tails' rows
        end = special.ndtri(0.5 / rows)
        ranks = np.unique((special.ndtr(np.linspace(end, -end, _QUANTILES)) * rows).astype(int))
    ax.scatter(special.ndtri((ranks + 0.5) / rows), errors[ranks], **dots(len(ranks)))
    low, high = np.quantile(errors, [0.25, 0.75])
    ax.axline((0, (low + high) / 2), slope=(high - low) / (2 * special.ndtri(0.75)), **GUIDE)
    return finish(ax, "Normal quantile", "Residual (actual − predicted)")


@documented(PASSAGES)
def confusion_matrix(evaluation: Evaluation, ax: Axes | None = None) -> Axes:
    """Counts of true against predicted classes, shaded by their share of the true class.

    Parameters
    ----------
    {evaluation}
    {ax}

    {returns}
    """
    if evaluation.labels is None:
        raise NothingToPlotError("a confusion matrix needs the evaluation of a classification")
    table = evaluation.confusion_matrix
    ax = axes(ax)
    totals = table.sum(axis=1)
    kept = np.sort(np.argsort(-totals, kind="stable")[:_MOST_CLASSES])
    counts = table[np.ix_(kept, kept)]
    shares = counts / np.maximum(totals[kept], 1)[:, None]
    names = [short(evaluation.labels[at], 20) for at in kept]
    counted = len(kept) <= _MOST_COUNTED_CLASSES
    crowded = (max(map(len, names)) - 2) * len(kept) > 30
    ax.imshow(shares, "Blues", vmin=0, vmax=1, interpolation="nearest")
    ax.set_xticks(range(len(kept)), names)
    ax.set_yticks(range(len(kept)), names)
    for (row, column), count in np.ndenumerate(counts) if counted else ():
        colour = "white" if shares[row, column] > 0.55 else "0.1"
        size = "medium" if len(kept) <= 6 else "x-small"
        ax.text(column, row, f"{count:,}", ha="center", va="center", color=colour, size=size)
    for label in ax.get_xticklabels() if crowded else ():
        label.set(rotation=45, ha="right", rotation_mode="anchor")
    ax.tick_params(length=0, labelsize="medium" if counted else "x-small")
    if len(kept) < len(table):
        ax.set_title(
            f"the {len(kept)} largest of {len(table):,} classes", loc="right", size="small"
        )
    as_plain_text(ax.get_xticklabels() + ax.get_yticklabels())
    finish(ax, _about("Predicted", evaluation), _about("Actual", evaluation))
    ax.spines[:].set_visible(False)
    return ax


@documented(PASSAGES)
def roc(evaluation: Evaluation, ax: Axes | None = None) -> Axes:
    """The ROC curve of the positive class, or of each of the largest classes against the rest.

    Parameters
    ----------
    {evaluation}
    {ax}

    {returns}
    """
    ranked = _rankings(evaluation)
    ax = axes(ax)
    names = []
    for label, counts in ranked:
        false, true, _ = metrics.roc_curve(counts, None)
        ax.plot(*_thinned(false, true))
        names.append(f"{short(label, 20)} (area {metrics.roc_auc_score(counts, None):.3f})")
    _name_curves(ax, evaluation, names, "lower right")
    ax.plot([0, 1], [0, 1], **GUIDE)
    return finish(_unit_square(ax), "False positive rate", "True positive rate")


@documented(PASSAGES)
def precision_recall(evaluation: Evaluation, ax: Axes | None = None) -> Axes:
    """Precision against recall, for the same classes as `roc`. The dashed line is chance.

    Parameters
    ----------
    {evaluation}
    {ax}

    {returns}
    """
    ranked = _rankings(evaluation)
    ax = axes(ax)
    names = []
    for label, counts in ranked:
        precision, recall, _ = metrics.precision_recall_curve(counts, None)
        ax.plot(*_thinned(recall, precision), drawstyle="steps-post")
        average = metrics.average_precision_score(counts, None)
        names.append(f"{short(label, 20)} (average {average:.3f})")
    _name_curves(ax, evaluation, names, "best")
    if len(ranked) == 1:
        ax.axhline(counts.positives / counts.weight, **GUIDE)
    return finish(_unit_square(ax), "Recall", "Precision")


@documented(PASSAGES)
def calibration(evaluation: Evaluation, ax: Axes | None = None) -> Axes:
    """How often probabilities come true: the positive class's, or else each row's greatest.

    Parameters
    ----------
    {evaluation}
    {ax}

    {returns}
    """
    _require_rows(evaluation, "classification")
    if evaluation.probabilities is None or evaluation.labels is None:
        raise NothingToPlotError("this plot needs predict_proba")
    labels = np.array(evaluation.labels, evaluation.truth.dtype)
    which = evaluation.probabilities.argmax(axis=1)
    if evaluation.pos_label is not None:
        which[:] = evaluation.labels.index(evaluation.pos_label)
    chances = evaluation.probabilities[np.arange(len(which)), which]
    count = min(max(len(which) // _BIN_ROWS, 1), _CALIBRATION_BINS)
    bins = np.minimum(chances * count, count - 1).astype(np.intp)
    weights = np.ones(len(bins)) if evaluation.weights is None else evaluation.weights
    totals = np.bincount(bins, weights)
    used = totals > 0
    said, happened = (
        np.bincount(bins, weights * each)[used] / totals[used]
        for each in (chances, evaluation.truth == labels[which])
    )
    rows = np.bincount(bins)[used]
    hits = happened * rows
    low, high = special.betaincinv(hits + 0.5, rows - hits + 0.5, [[0.025], [0.975]])  # Jeffreys
    ax = axes(ax)
    ax.vlines(said, low, high, alpha=0.4)
    ax.plot(said, happened, marker="o", markersize=4)
    ax.plot([0, 1], [0, 1], **GUIDE)
    return finish(_unit_square(ax), "Predicted probability", "Share that came true")


@documented(PASSAGES)
def gain(evaluation: Evaluation, ax: Axes | None = None) -> Axes:
    """The share of a class that is found among the likeliest rows, for the same classes as `roc`.

    Parameters
    ----------
    {evaluation}
    {ax}

    {returns}
    """
    ranked = _rankings(evaluation)
    ax = axes(ax)
    for _, counts in ranked:
        false, true, _ = metrics.roc_curve(counts, None)
        taken = (false * counts.negatives + true * counts.positives) / counts.weight
        ax.plot(*_thinned(taken, true))
    _name_curves(ax, evaluation, [short(label, 20) for label, _ in ranked], "lower right")
    ax.plot([0, 1], [0, 1], **GUIDE)
    return finish(_unit_square(ax), "Share of rows taken", "Share of the class found")


@documented(PASSAGES)
def over_time(evaluation: Evaluation, ax: Axes | None = None) -> Axes:
    """The truth and the prediction against time, from `truefit.fit` with `time`.

    Many rows are averaged in stretches. Two classes are shown as the share of the positive one.

    Parameters
    ----------
    {evaluation}
    {ax}

    {returns}
    """
    if evaluation.times is None or len(evaluation.labels or ()) > 2:
        raise NothingToPlotError("this plot needs a fit with time, of a quantity or two classes")
    truth = evaluation.truth
    predicted = evaluation.predictions
    name = short(evaluation.target)
    most = _STRETCHES
    if evaluation.labels is not None:
        truth = truth == evaluation.pos_label
        predicted = evaluation.decision
        name = f"Share of {short(evaluation.pos_label)}"
        most = min(most, len(truth) // _BIN_ROWS + 1)
    moments, moment = np.unique(evaluation.times, return_inverse=True)
    step = -(-len(moments) // most)
    rows = np.bincount(moment // step)
    ax = axes(ax)
    for label, values in (("Actual", truth), ("Predicted", predicted)):
        means = np.bincount(moment // step, values) / rows
        ax.plot(moments[::step], means, label=label, linewidth=1.2)
    tick_dates(ax, moments)
    if rows.max() > 1:
        ax.set_title(
            f"means of about {rows.mean():,.0f} rows", loc="right", size="small", color="0.35"
        )
    ax.legend()
    return finish(ax, "", name)


@documented(PASSAGES)
def importance(evaluation: Evaluation, ax: Axes | None = None, *, most: int = 15) -> Axes:
    """What shuffling does, for each of the `most` important columns.

    Parameters
    ----------
    {evaluation}
    {ax}
    most : int, default=15
        How many columns to show.

    {returns}
    """
    if evaluation.importance is None:
        raise NothingToPlotError(
            "this evaluation has no importance; pass importance=True to evaluate"
        )
    top = list(evaluation.importance.items())[:most][::-1]
    ax = axes(ax)
    ax.barh(range(len(top)), [fall or 0 for _, fall in top])
    ax.set_yticks(range(len(top)), [short(name, 28) for name, _ in top])
    as_plain_text(ax.get_yticklabels())
    heading = importance_heading(evaluation)
    return finish(ax, heading[0].upper() + heading[1:], "")


def _require_rows(evaluation: Evaluation, task: str) -> None:
    if evaluation.task != task:
        raise NothingToPlotError(
            f"this plot is for a {task}, and the evaluation is of a {evaluation.task}"
        )
    if evaluation.predictions is None:
        raise NothingToPlotError(
            "this plot needs the predictions, which a saved evaluation does not keep"
        )


def _quantities(evaluation: Evaluation) -> tuple[Array, Array]:
    _require_rows(evaluation, "regression")
    return evaluation.truth, evaluation.predictions


def _rankings(evaluation: Evaluation) -> list[tuple[object, metrics.ThresholdCounts]]:
    _require_rows(evaluation, "classification")
    if evaluation.decision is not None:
        scores = [(evaluation.pos_label, evaluation.decision)]
    elif evaluation.probabilities is not None and evaluation.labels is not None:
        largest = np.argsort(-evaluation.confusion_matrix.sum(axis=1), kind="stable")[:MOST_CURVES]
        scores = [(evaluation.labels[j], evaluation.probabilities[:, j]) for j in np.sort(largest)]
    else:
        raise NothingToPlotError(
            "this plot needs predict_proba or, for two classes, decision_function"
        )
    each = [
        (
            label,
            metrics.ThresholdCounts.of_mask(evaluation.truth == label, column, evaluation.weights),
        )
        for label, column in scores
    ]
    if not (usable := [pair for pair in each if pair[1].positives and pair[1].negatives]):
        raise NothingToPlotError("this plot needs test rows of more than one class")
    return usable


def _about(word: str, evaluation: Evaluation) -> str:
    return f"{word} {short(evaluation.target)}" if evaluation.target else word


def _scatter(ax: Axes, across: Array, up: Array) -> Axes:
    rows = some_rows(across, up)
    ax.scatter(across[rows], up[rows], **dots(len(rows)))
    note_sample(ax, len(rows), len(across))
    return ax


def _thinned(across: Array, up: Array) -> tuple[Array, Array]:
    """Points at even steps along the curve's length."""
    if len(across) <= _CURVE_POINTS:
        return across, up
    length = np.append(0, np.hypot(np.diff(across), np.diff(up)).cumsum())
    kept = np.unique(length.searchsorted(np.linspace(0, length[-1], _CURVE_POINTS)))
    return across[kept], up[kept]


def _name_curves(ax: Axes, evaluation: Evaluation, names: list[str], corner: str) -> None:
    """The last lines drawn. Many names would cover them, and so go below the axes."""
    place = {"loc": corner} if len(names) <= MOST_NAMED_INSIDE else _BELOW_AXES
    title = short(evaluation.target or "Class", 20)
    name_marks(ax, ax.lines[-len(names) :], names, title=title, **place)


def _unit_square(ax: Axes) -> Axes:
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), aspect="equal")
    return ax
