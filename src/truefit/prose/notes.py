"""Notes on what `fit` and `score` did. A function's parameters are the evidence that it words."""

from collections.abc import Mapping, Sequence
from typing import Literal

from truefit.advice import Advice, Option, overridable
from truefit.phrases import counted, listed, quoted

TaskReason = Literal[
    "two values", "few whole numbers", "one whole value", "quantities", "fractions"
]

NOT_BY_ROWS = "they do not split by rows"

CLASSICAL_INTERVALS = "The intervals are the classical ones, which assume independent errors."
ROBUST_INTERVALS = "The intervals and tests are robust ones (HC3), as the variance is uneven."
INTERVALS_FROM_FOLDS = "The intervals come from how the folds' models differ."

_TASK_REASONS: dict[TaskReason, str] = {
    "two values": "has two values",
    "few whole numbers": "holds only {values} different whole numbers",
    "one whole value": "has one whole value",
    "quantities": "holds quantities",
    "fractions": "holds fractions",
}

_GUESSES = {  # about columns, which `keep` overrides
    "identifier": "Left out as identifiers: {}",
    "repeated": "Left out as identifiers: {}",
    "text": "Left out as free text: {}",
    "words": "Used as words: {}",
    "code": "Used as categories, since the numbers look like codes: {}",
    "clock": "Used as hours, so that 1:30 counts as 1.5: {}",
}
_FACTS = {
    "unused words": "Left out as free text, which this model does not take: {}.",
    "empty": "Left out as empty: {}.",
    "constant": "Left out as constant: {}.",
    "pooled": "Only the {levels} commonest values are told apart in {}.",
    "date": "The dates in {} give a trend, and any cycles that they span.",
}


def on_columns(remarks: Mapping[str, Sequence[str]], most_levels: int) -> list[str]:
    """A sentence for each remark that is worth making, from the columns that it holds for."""
    keys = [key for key in _GUESSES | _FACTS if key in remarks]
    return [_on_columns(key, listed(remarks[key]), most_levels) for key in keys]


def _on_columns(remark: str, names: str, most_levels: int) -> str:
    if remark in _FACTS:
        note = _FACTS[remark].format(names, levels=most_levels)
        way = " ", Option("model", "auto"), " uses its words."
        return Advice(note, *way) if remark == "unused words" else note
    note = overridable(_GUESSES[remark].format(names), "keep")
    way = " If rows that share one belong together, pass it as ", Option("group"), "."
    return Advice(note, *way) if remark == "repeated" else note


def task_as_asked(task: str, target: str) -> str:
    return f"{task.capitalize()} of {quoted(target)}, as asked."


def task_of_text(target: str) -> str:
    return f"Classification, since {quoted(target)} holds text."


def task_of_classes(target: str) -> str:
    return f"Classification, since {quoted(target)} holds classes."


def task_inferred(task: str, column: str, reason: TaskReason, values: int) -> str:
    since = _TASK_REASONS[reason].format(values=values)
    return overridable(f"{task.capitalize()}, since {quoted(column)} {since}", "task")


def marker_as_class(target: str, label: str) -> str:
    found = f"{quoted(label)} counts as a class; if it means missing, pass "
    return Advice(found, Option("missing", f"{target}={label}"), ".")


def unknown_classes(target: str, source: str, classes: Sequence[str], rows: int) -> str:
    return (
        f"{quoted(target)} in {source} has {listed(classes)}, which training lacks; no prediction "
        f"can be right for {counted(rows, 'row')}."
    )


def left_out(columns: Sequence[str]) -> str:
    return f"Left out as asked: {listed(columns)}."


def row_numbers(columns: Sequence[str]) -> str:
    return overridable(_GUESSES["identifier"].format(listed(columns)), "keep")


def dropped_rows(rows: int, source: str, column: str, weight: str | None = None) -> str:
    lacked = quoted(column) if weight is None else f"{quoted(column)}, or no {quoted(weight)}"
    return f"Dropped {counted(rows, 'row')} of {source} with no value of {lacked}."


def weightless_rows(rows: int, source: str, column: str) -> str:
    return f"Dropped {counted(rows, 'row')} of {source} where {quoted(column)} is 0."


def read_on_cluster(source: str, files: int, rows: int) -> str:
    return f"Read {source} on Dask: {counted(files, 'file')}, {counted(rows, 'row')}."


def sampled(rows: int) -> str:
    return (
        "The model and its scores use every row. The plots, the findings on columns and the "
        f"columns' scales come from a sample of {rows:,}."
    )


def test_on(source: str) -> str:
    return f"a test on {source}"


def forward_folds(count: int) -> str:
    return f"{counted(count, 'fold')} forward in time"


def common_positive(positive: object, rare: object) -> Advice:
    return Advice(
        f"The positive class is the common {quoted(positive)}. For recall, cut-offs and gains "
        "about the rare one, pass ",
        Option("positive", str(rare)),
        ".",
    )


def untested_rows(rows: int) -> str:
    return f'Left out {counted(rows, "row")} with no "fold" and no "prediction", as never tested.'


def streamed(most_rows: int) -> str:
    return f"Past {most_rows:,} rows, metrics that sort the rows are left out."


def ridge_stands_in(rows: int, features: int) -> str:
    return f"With {features:,} features for {rows:,} rows, the linear model has a ridge penalty."


def weak_prior(features: Sequence[str]) -> str:
    """`features` are those whose coefficients would have no bound."""
    cause = "No fit is best"
    if features:
        cause = f"Some rows are predicted perfectly by {listed(features)}"
    return (
        f"{cause}, so a weak penalty keeps the coefficients finite; the sizes of the largest say "
        "little."
    )


def wild_targets(values: Sequence[float]) -> str:
    shown = ", ".join(f"{value:,.15g}" for value in values)
    return (
        f"The model was fitted without {counted(len(values), 'row')} whose target lies far from "
        f"all others ({shown}). The scores leave out no row."
    )


def saves_rows(rows: int) -> str:
    return (
        f"The model holds {counted(rows, 'training row')}, as its support vectors; share its file "
        "only with those who may see the data."
    )


def skipped(title: str, reason: str) -> str:
    return f"Skipped the {title}: {reason}."


def least_rows(rows: int) -> str:
    return f"fewer than {rows} rows could not show it to be better"


def tuned_on_samples(title: str, rows: int, largest_c: float) -> str:
    return (
        f"To save time, tuned the {title} on samples of {rows:,} rows, and skipped values of C "
        f"above {largest_c:g}."
    )


def intervals_from_refits(ordered: bool, grouped: bool) -> str:
    parts = "groups" if grouped else "rows"
    return (
        "The intervals come from refits on random shares of the "
        f"{'stretches of time' if ordered else parts}."
    )
