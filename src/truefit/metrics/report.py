"""The classification report."""

from collections.abc import KeysView, Mapping, ValuesView
from math import inf
from numbers import Integral
from typing import Any

from truefit.compute.compile import Array
from truefit.metrics.inputs import as_array
from truefit.metrics.multilabel import IndicatorCounts
from truefit.metrics.parameters import check_flag, refuse, warn
from truefit.metrics.precision_recall import count_classes, ratios, support

_HEADINGS = ("precision", "recall", "f1-score", "support")
_BETAS = (0, inf, 1)  # of the first three headings
_CELL = 9

Row = tuple[str, tuple[Any, ...]]


def classification_report(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    target_names: Any = None,
    sample_weight: Any = None,
    digits: int = 2,
    output_dict: bool = False,
    zero_division: Any = "warn",
) -> Any:
    """Precision, recall, F1 and support for each label and on average, as text or a dictionary.

    `target_names` is a name for each label in order, or a mapping between labels and names.
    """
    if not (isinstance(digits, Integral) and digits >= 0):
        refuse("digits", "a whole number, 0 or more", digits)
    check_flag("output_dict", output_dict)
    counts, chosen = count_classes(y_true, y_pred, sample_weight, labels)
    names = _names(counts.labels if chosen is None else chosen, target_names, chosen is not None)

    each = ratios(counts, chosen, None, zero_division)
    supports = support(counts, each.margins)
    figures = zip(*(each.f_score(beta).tolist() for beta in _BETAS), supports.tolist(), strict=True)
    classes: list[Row] = list(zip(names, figures, strict=False))

    multilabel = isinstance(counts, IndicatorCounts)
    complete = chosen is None or set(chosen.tolist()).issuperset(counts.labels.tolist())
    total = supports.sum().item()
    averages: list[Row] = []
    for average in ("micro", "macro", "weighted", "samples")[: 3 + multilabel]:
        mean = ratios(counts, chosen, average, zero_division)
        if average == "micro" and complete and not multilabel:
            averages.append(("accuracy", (None, None, mean.f_score(0), total)))
        else:
            averages.append((f"{average} avg", (*map(mean.f_score, _BETAS), total)))
    return _as_dict(classes + averages) if output_dict else _as_text(classes, averages, digits)


def _names(labels: Array, target_names: Any, labels_given: bool) -> list[Any]:
    listed = labels.tolist()
    if target_names is None:
        return [_text(label) for label in listed]
    if isinstance(target_names, Mapping):
        if not any(label in target_names for label in listed):  # the keys are the names
            target_names = {label: name for name, label in target_names.items()}
        if not any(label in target_names for label in listed):
            raise ValueError(f"target_names has none of the labels, such as {listed[:1]}.")
        return [_text(target_names.get(label, label)) for label in listed]
    if not isinstance(target_names, (list, tuple, KeysView, ValuesView)):
        target_names = as_array(target_names, "target_names").tolist()
    if len(target_names) != len(labels):
        mismatch = f"{len(labels)}, does not match size of target_names, {len(target_names)}"
        if not labels_given:
            raise ValueError(f"Number of classes, {mismatch}. Try specifying the labels parameter")
        warn(f"labels size, {mismatch}")
    return list(target_names)


def _text(name: Any) -> str:
    return name.decode(errors="backslashreplace") if isinstance(name, bytes) else str(name)


def _as_dict(rows: list[Row]) -> dict[Any, Any]:
    report: dict[Any, Any] = {}
    for name, figures in rows:
        if name in report:
            raise ValueError(
                f"Two rows of the report are called {name!r}, and a dictionary would lose one. "
                "Rename the class with target_names."
            )
        if figures[0] is None:
            report[name] = figures[2]
        else:
            report[name] = dict(zip(_HEADINGS, map(float, figures), strict=True))
    return report


def _as_text(classes: list[Row], averages: list[Row], digits: int) -> str:
    classes = [(_text(name), figures) for name, figures in classes]
    width = max(digits, *(_width(name) for name, _ in classes + averages))

    def line(name: str, cells: Any) -> str:
        padding = " " * (width - _width(name))
        return f"{padding}{name}  {' '.join([cell.rjust(_CELL) for cell in cells])}\n"

    def block(rows: list[Row]) -> str:
        return "".join(
            line(name, ["" if x is None else f"{x:.{digits}f}" for x in scores] + [str(count)])
            for name, (*scores, count) in rows
        )

    return "\n".join([line("", _HEADINGS), block(classes), block(averages)])


def _width(text: str) -> int:
    """Columns in a terminal, where a Chinese character takes two."""
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)
