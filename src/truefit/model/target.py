"""The column to predict: whether it is a quantity or a class, and which classes."""

from typing import Any

import numpy as np
import pandas as pd

from truefit.compute.compile import Array
from truefit.model.options import (
    LARGEST_TARGET,
    MOST_CLASSES,
    ModelError,
    Task,
    require_usable_size,
)
from truefit.phrases import listed, quoted
from truefit.tables.markers import MARKERS
from truefit.tables.numbers import EXACT_INTEGERS, are_whole

FEW_VALUES = 10  # up to this many whole numbers are taken for classes
_ROWS_PER_VALUE = 4  # with fewer, a short table of quantities would pass for classes
_PROBE = 1000


def infer_task(values: Array, rows: int) -> tuple[Task, str]:
    """The task for a numeric target with these distinct values, and the reason."""
    if len(values) == 2:
        return "classification", "has two values"
    if len(values) <= min(FEW_VALUES, rows / _ROWS_PER_VALUE) and are_whole(values.astype(float)):
        return "classification", f"holds only {len(values)} different whole numbers"
    return "regression", "holds quantities"


def choose_task(column: pd.Series, wanted: Task | None, ridge: bool) -> tuple[Task, str]:
    """The task for a column without gaps, and a sentence that gives the reason."""
    name, numeric = quoted(column.name), column.dtype.kind in "fiub"
    if column.dtype.kind == "M":
        raise ModelError(f"{name} holds dates; predict a number, such as the days until then.")
    many = column.iloc[:_PROBE].nunique() > FEW_VALUES
    values = np.asarray((column.iloc[:_PROBE] if many else column).unique())
    if len(values) == 1:
        raise ModelError(f"{name} is {quoted(values[0])} in every row: there is nothing to learn.")
    if not numeric and (wanted == "regression" or ridge):
        needs = "--model ridge" if ridge else "a regression"
        raise ModelError(f"{name} holds text, such as {quoted(values[0])}; {needs} needs numbers.")
    if ridge and wanted == "classification":
        raise ModelError("--model ridge predicts quantities; for classes use --model linear-svm.")
    if wanted is not None or ridge:
        task = wanted or "regression"
        return task, f"{task.capitalize()} of {name}, as asked."
    if not numeric:
        return "classification", f"Classification, since {name} holds text."
    task, reason = infer_task(values, len(column))
    return task, f"{task.capitalize()}, since {name} {reason} (--task overrides)."


def as_labels(values: Array) -> Array:
    """Classes as whole numbers, booleans or text: class 1 is never 1.0."""
    if values.dtype.kind != "f":
        return values
    if are_whole(values) and (np.abs(values) < EXACT_INTEGERS).all():
        return values.astype(np.int64)
    distinct, where = np.unique(values, return_inverse=True)
    return np.array([f"{value:.15g}" for value in distinct], object)[where]


def fractional_labels(column: pd.Series, y: Array) -> dict[str, float]:
    """The numbers that `as_labels` has made text of, by that text."""
    if column.dtype.kind != "f" or y.dtype != object:
        return {}
    return dict(zip(y.tolist(), column.tolist(), strict=True))


def target_values(column: pd.Series, task: Task) -> Array:
    if task == "regression":
        y = np.asarray(column.to_numpy(np.float64))
        require_usable_size(str(column.name), max(-y.min(), y.max()), LARGEST_TARGET)
        return y
    _require_few_classes(str(column.name), column.nunique(), column.dtype.kind in "fiu")
    return as_labels(column.to_numpy(bool if column.dtype.kind == "b" else None))


def _require_few_classes(name: str, classes: int, numeric: bool) -> None:
    if classes > MOST_CLASSES:
        advice = "for quantities, pass --task regression" if numeric else "merge the rarer ones"
        raise ModelError(
            f"{quoted(name)} has at least {classes:,} different values, and the limit is "
            f"{MOST_CLASSES} classes; {advice}."
        )


def marker_classes(labels: list[Any]) -> list[str]:
    """A sentence for each class whose name could also mean that the value is missing."""
    return [
        f"{quoted(label)} counts as a class; if it means missing, pass --missing {quoted(label)}."
        for label in labels
        if isinstance(label, str) and label.lower() in MARKERS
    ]


def find_positive(labels: list[Any], wanted: Any) -> Any:
    """The label that a user's word stands for."""
    if wanted is None:
        return None
    names, word = [str(label) for label in labels], str(wanted).strip()
    alike = [name for name in names if name == word] or [
        name for name in names if name.casefold() == word.casefold().removeprefix("+")
    ]
    if len(labels) != 2 or len(alike) != 1:
        found = f"the classes are {listed(names)}" if labels else "this is a regression"
        raise ModelError(f"--positive {quoted(word)} must be one of two classes, and {found}.")
    return labels[names.index(alike[0])]
