"""The classification report."""

from __future__ import annotations

from collections.abc import Iterable, KeysView, Mapping, ValuesView
from math import inf
from typing import Any, NamedTuple

from numpy.typing import ArrayLike

from truefit.compute.compile import Array
from truefit.metrics.inputs import as_array
from truefit.metrics.multilabel import IndicatorCounts
from truefit.metrics.parameters import public
from truefit.metrics.ratios import Ratios, ZeroDivision, count_labels
from truefit.metrics.summary import Prediction, Truth, Weights
from truefit.metrics.warn import warn

_HEADINGS = ("precision", "recall", "f1-score", "support")
_BETAS = (0, inf, 1)  # of the first three headings
_CELL = 9  # characters


class _Line(NamedTuple):
    name: object
    figures: tuple[float, ...]  # precision, recall and F1, or accuracy alone
    support: float


@public()
def classification_report(
    y_true: Truth,
    y_pred: Prediction,
    *,
    labels: ArrayLike | None = None,
    target_names: Iterable[object] | None = None,
    sample_weight: Weights = None,
    digits: int = 2,
    output_dict: bool = False,
    zero_division: ZeroDivision = "warn",
) -> Any:
    """Precision, recall, F1 and support for each label and on average.

    Parameters
    ----------
    {classes_or_indicators}
    {labels}
    target_names : array-like or mapping, optional
        A name for each label in order, or a mapping between labels and names, either way round.
    {sample_weight}
    digits : int, default=2
        The decimal places of the text.
    output_dict : bool, default=False
        Whether to return the figures, unrounded, in place of the text.
    {zero_division}

    Returns
    -------
    str or dict
        The table, or a dictionary from each row's name to its figures by heading.

    Examples
    --------
    >>> print(classification_report([0, 1, 1, 1], [0, 0, 1, 1], target_names=["real", "forged"]))
                  precision    recall  f1-score   support
    <BLANKLINE>
            real       0.50      1.00      0.67         1
          forged       1.00      0.67      0.80         3
    <BLANKLINE>
        accuracy                           0.75         4
       macro avg       0.75      0.83      0.73         4
    weighted avg       0.88      0.75      0.77         4
    """
    counts, chosen = count_labels(y_true, y_pred, sample_weight, labels)
    names = _names(counts.labels if chosen is None else chosen, target_names, chosen is not None)
    each = Ratios(counts, chosen, None, zero_division)
    figures = zip(*(each.each_f_score(beta).tolist() for beta in _BETAS), strict=True)
    supports = each.support()
    classes = list(map(_Line, names, figures, supports.tolist()))
    total = supports.sum().item()

    def mean(average: str) -> _Line:
        ratios = Ratios(counts, chosen, average, zero_division)
        return _Line(f"{average} avg", tuple(map(ratios.mean_f_score, _BETAS)), total)

    averages = [mean("micro"), mean("macro"), mean("weighted")]
    if isinstance(counts, IndicatorCounts):
        averages.append(mean("samples"))
    elif chosen is None or set(chosen.tolist()).issuperset(counts.labels.tolist()):
        averages[0] = _Line("accuracy", averages[0].figures[:1], total)
    return _as_dict(classes + averages) if output_dict else _as_text(classes, averages, digits)


def _names(
    labels: Array, target_names: Iterable[object] | None, labels_given: bool
) -> list[object]:
    listed = labels.tolist()
    if target_names is None:
        return [_text(label) for label in listed]
    if isinstance(target_names, Mapping):
        if not any(label in target_names for label in listed):  # the keys are the names
            target_names = {label: name for name, label in target_names.items()}
        if not any(label in target_names for label in listed):
            raise ValueError(f"target_names has none of the labels, such as {listed[:1]}.")
        return [_text(target_names.get(label, label)) for label in listed]
    plain = isinstance(target_names, (list, tuple, KeysView, ValuesView))
    names = list(target_names) if plain else as_array(target_names, "target_names").tolist()
    if len(names) != len(labels):
        mismatch = f"{len(labels)}, does not match size of target_names, {len(names)}"
        if not labels_given:
            raise ValueError(f"Number of classes, {mismatch}. Try specifying the labels parameter")
        warn(f"labels size, {mismatch}")
    return names


def _text(name: object) -> str:
    return name.decode(errors="backslashreplace") if isinstance(name, bytes) else str(name)


def _as_dict(lines: list[_Line]) -> dict[object, Any]:
    report: dict[object, Any] = {}
    for name, figures, support in lines:
        if name in report:
            raise ValueError(
                f"Two rows of the report are called {name!r}, and a dictionary would lose one. "
                "Rename the class with target_names."
            )
        if len(figures) == 1:
            report[name] = figures[0]
        else:
            report[name] = dict(zip(_HEADINGS, (*figures, float(support)), strict=True))
    return report


def _as_text(classes: list[_Line], averages: list[_Line], digits: int) -> str:
    width = max(digits, *(_width(_text(line.name)) for line in classes + averages))

    def aligned(name: str, cells: Iterable[str]) -> str:
        padding = " " * (width - _width(name))
        return f"{padding}{name}  {' '.join([cell.rjust(_CELL) for cell in cells])}\n"

    def text(line: _Line) -> str:
        blanks = [""] * (len(_BETAS) - len(line.figures))
        figures = [f"{figure:.{digits}f}" for figure in line.figures]
        return aligned(_text(line.name), [*blanks, *figures, str(line.support)])

    blocks = ("".join(map(text, lines)) for lines in (classes, averages))
    return "\n".join([aligned("", _HEADINGS), *blocks])


def _width(text: str) -> int:
    """Columns in a terminal, where a Chinese character takes two."""
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)
