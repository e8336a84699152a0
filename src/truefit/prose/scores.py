"""How scores were come by, in words, and the tables that show them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Protocol

from truefit.phrases import counted, listed, plain, quoted
from truefit.prose.layout import Table, figure, span

GIVEN_PREDICTIONS = "given predictions"
TRAINING_MEAN = "always the training mean"  # whose R² on other rows is below 0

_SHARES = ("precision", "recall", "f1-score")

Namer = Callable[[object], str]


class Estimate(Protocol):
    """A figure and its 95% interval."""

    @property
    def value(self) -> float: ...
    @property
    def low(self) -> float: ...
    @property
    def high(self) -> float: ...


class Score(Estimate, Protocol):
    @property
    def baseline(self) -> float: ...


def own_folds(count: int, grouped: bool, stratified: bool) -> str:
    manner = "grouped" if grouped else "shuffled"
    return f"{count} {manner}, stratified folds" if stratified else f"{count} {manner} folds"


def given_folds(count: int, splitter: str | None) -> str:
    splits = f"{count} folds" if count > 1 else "one test split"
    return f"{splits} from {splitter}" if splitter else splits


def guess(classes: Sequence[object]) -> str:
    """What the baseline predicts. The commonest class may differ between training sets."""
    if not classes:
        return "always the mean"
    return f"always {listed(classes)}" if len(classes) == 1 else "always the commonest class"


def weighting(weighted: bool) -> str:
    return " Every score and count goes by the rows' weights." if weighted else ""


def heading(task: str, rows: int, method: str, baseline: str, positive: object) -> str:
    text = f"{task.capitalize()}, {counted(rows, 'row')}, {method}. Baseline: {baseline}."
    return text if positive is None else f"{text} Positive class: {quoted(positive)}."


def cells(estimate: Estimate) -> list[str]:
    row = [estimate.value, estimate.low, estimate.high]
    return [figure(estimate.value, row), span(estimate.low, estimate.high, row)]


def score_cells(score: Score) -> list[str]:
    return [*cells(score), figure(score.baseline, [score.value, score.low, score.high])]


def score_table(scores: Mapping[str, Score]) -> Table:
    rows = [[plain(name), *score_cells(score)] for name, score in scores.items()]
    return [["", "score", "95% interval", "baseline"], *rows]


def class_table(report: Mapping[str, Mapping[str, float]], name: Namer = plain) -> Table:
    rows = [
        [name(label), *(f"{row[share]:.3f}" for share in _SHARES), f"{row['support']:,}"]
        for label, row in report.items()
    ]
    return [["class", *_SHARES, "support"], *rows]


def confusion_table(
    labels: Iterable[object], matrix: Iterable[Iterable[int]], name: Namer = plain
) -> Table:
    names = [name(label) for label in labels]
    rows = [
        [label, *(f"{count:,}" for count in counts)]
        for label, counts in zip(names, matrix, strict=True)
    ]
    return [["true \\ predicted", *names], *rows]
