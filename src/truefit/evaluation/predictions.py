"""The truth beside what was predicted, and the trivial prediction to hold that against."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from truefit.compute.compile import Array
from truefit.evaluation.measures import Measure
from truefit.evaluation.result import Task
from truefit.evaluation.target import Target
from truefit.metrics import ThresholdCounts
from truefit.metrics.inputs import as_numbers, require_finite
from truefit.metrics.labels import union
from truefit.phrases import listed

_ROUNDED_CHANCES = 0.05  # how far from one a row of them may sum


@dataclass(frozen=True)
class Predictions:
    truth: Target
    values: Array  # in the form of the truth's
    positive: int = 1  # of two classes
    decision: Array | None = None  # of two classes: higher means positive
    probabilities: Array | None = None  # (rows, classes)

    @classmethod
    def read(
        cls, y_true: Any, y_pred: Any, task: Task, y_score: Any, y_proba: Any, pos_label: Any
    ) -> Self:
        truth, made = Target.read(y_true, task, "y_true"), Target.read(y_pred, task, "y_pred")
        rows = len(truth.values)
        if len(made.values) != rows:
            raise ValueError(f"y_true has {rows:,} rows, but y_pred has {len(made.values):,}")
        if truth.labels is None or made.labels is None:
            if y_score is not None or y_proba is not None:
                raise ValueError("y_score and y_proba are for classification")
            return cls(truth, made.values.copy())
        labels = union(truth.labels, made.labels)
        truth = Target(labels.searchsorted(truth.labels)[truth.values], labels, truth.name)
        positive, binary = positive_class(truth, pos_label), len(labels) == 2
        if y_score is not None and not binary:
            raise ValueError(f"y_score is for two classes, and there are {len(labels)}")
        if binary and np.ndim(y_proba) == 1:
            chance = _numbers(y_proba, "y_proba", (rows,))
            y_proba = np.column_stack([1 - chance, chance] if positive else [chance, 1 - chance])
        table = None if y_proba is None else _numbers(y_proba, "y_proba", (rows, len(labels)))
        if table is not None and abs(table.sum(axis=1) - 1).max() > _ROUNDED_CHANCES:
            warnings.warn("The rows of y_proba do not sum to one.", stacklevel=3)
        decision = None if y_score is None else _numbers(y_score, "y_score", (rows,))
        if decision is None and binary and table is not None:
            decision = table[:, positive]
        return cls(truth, labels.searchsorted(made.labels)[made.values], positive, decision, table)

    @property
    def available(self) -> set[str]:
        """The kinds of input that these predictions offer to a metric."""
        return offered(self.decision is not None, self.probabilities is not None)

    def at(self, rows: Any) -> "Predictions":
        decision, table = (
            None if each is None else each[rows] for each in (self.decision, self.probabilities)
        )
        return Predictions(self.truth.at(rows), self.values[rows], self.positive, decision, table)

    def summarise(self, measure: Measure) -> Any:
        """What the measure is computed from."""
        truth, metric = self.truth.values, measure.metric
        if metric is None:
            return self.truth.decode(truth).copy(), self.truth.decode(self.values).copy()
        if metric.takes in ("values", "labels"):
            settings = {key: value for key, value in measure.options.items() if key == "threshold"}
            return metric.summary.of(truth, self.values, **settings)
        table: Any = self.probabilities
        if metric.takes == "probabilities":
            return metric.summary.of(truth, table, labels=np.arange(table.shape[1]))
        if measure.function is not None:
            return truth, table
        return [ThresholdCounts.of_mask(*each) for each in self.rankings()]

    def rankings(self) -> Iterator[tuple[Array, Array]]:
        """The rows of each class that has some but not all, and the scores that rank them."""
        table: Any = self.probabilities
        ranked = enumerate(table.T) if self.decision is None else [(self.positive, self.decision)]
        for label, scores in ranked:
            if 0 < self.truth.counts[label] < len(scores):
                yield self.truth.values == label, scores


def offered(decision: bool, probabilities: bool) -> set[str]:
    kinds = {"scores": decision or probabilities, "probabilities": probabilities}
    return {"values", "labels", *(kind for kind, present in kinds.items() if present)}


def positive_class(target: Target, pos_label: Any) -> int:
    labels = [] if target.labels is None else target.labels.tolist()
    if pos_label is not None and (len(labels) != 2 or pos_label not in labels):
        found = f"the classes are {listed(labels)}" if labels else "this is a regression"
        raise ValueError(f"pos_label={pos_label!r} must be one of two classes, and {found}")
    return 1 if pos_label is None else labels.index(pos_label)


def trivial(made: Predictions, known: Target) -> Predictions:
    """Predictions that ignore X: the mean of `known`, or its commonest class and class shares."""
    if known.labels is not None:
        return guessing(made, known.counts / known.counts.sum())
    constant = np.ptp(known.values) == 0  # whose mean may be off by a rounding
    return guessing(made, known.values[0] if constant else known.values.mean())


def guessing(made: Predictions, guess: Any) -> Predictions:
    """The same `guess` for every row: a number, or the classes' shares."""
    rows = len(made.values)
    return replace(
        made,
        values=np.full(rows, guess if made.truth.labels is None else guess.argmax()),
        decision=None if made.decision is None else np.zeros(rows),
        probabilities=None if made.probabilities is None else np.tile(guess, (rows, 1)),
    )


def concatenate(parts: list[Predictions]) -> Predictions:
    def joined(arrays: list[Any]) -> Any:
        return None if any(each is None for each in arrays) else np.concatenate(arrays)

    return Predictions(
        replace(parts[0].truth, values=joined([part.truth.values for part in parts])),
        joined([part.values for part in parts]),
        parts[0].positive,
        joined([part.decision for part in parts]),
        joined([part.probabilities for part in parts]),
    )


def _numbers(values: Any, name: str, shape: tuple[int, ...]) -> Array:
    numbers = as_numbers(values, name).astype(np.float64)
    if numbers.shape != shape:
        raise ValueError(f"{name} must have the shape {shape}, not {numbers.shape}")
    require_finite(numbers, name)
    return numbers
