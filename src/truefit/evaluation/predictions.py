"""The truth beside what was predicted, and the trivial prediction to hold that against."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from truefit.compute.compile import Array
from truefit.data.checks import require_finite
from truefit.evaluation.measures import EVERY_INPUT, Measure, choose_measures
from truefit.evaluation.parameters import Metrics
from truefit.evaluation.result import Task
from truefit.evaluation.target import Marginal, Target
from truefit.metrics import ThresholdCounts
from truefit.metrics.inputs import as_numbers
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
        cls, y_true: ArrayLike, y_pred: ArrayLike, task: Task, pos_label: object = None
    ) -> Self:
        """The classes are those of both columns."""
        truth = Target.read(y_true, task, "y_true")
        made = Target.read(y_pred, task, "y_pred")
        if len(made) != len(truth):
            raise ValueError(f"y_true has {len(truth):,} rows, but y_pred has {len(made):,}")
        if truth.labels is None or made.labels is None:
            return cls(truth, made.values.copy())
        labels = union(truth.labels, made.labels)
        truth = Target(labels.searchsorted(truth.labels)[truth.values], labels, truth.name)
        values = labels.searchsorted(made.labels)[made.values]
        return cls(truth, values, positive_class(truth, pos_label))

    def with_scores(self, y_score: ArrayLike | None, y_proba: ArrayLike | None) -> Self:
        """With a classifier's decision values or probabilities, as a user gives them."""
        if y_score is None and y_proba is None:
            return self
        if self.truth.labels is None:
            raise ValueError("y_score and y_proba are for classification")
        rows = len(self.truth)
        classes = len(self.truth.labels)
        decision = table = None
        if y_proba is not None:
            if classes == 2 and np.ndim(y_proba) == 1:
                chance = _numbers(y_proba, "y_proba", (rows,))
                y_proba = np.where(
                    np.arange(2) == self.positive, chance[:, None], 1 - chance[:, None]
                )
            table = _numbers(y_proba, "y_proba", (rows, classes))
            if abs(table.sum(axis=1) - 1).max() > _ROUNDED_CHANCES:
                warnings.warn("The rows of y_proba do not sum to one.", stacklevel=3)
            decision = table[:, self.positive] if classes == 2 else None
        if y_score is not None:
            if classes != 2:
                raise ValueError(f"y_score is for two classes, and there are {classes}")
            decision = _numbers(y_score, "y_score", (rows,))
        return replace(self, decision=decision, probabilities=table)

    @property
    def available(self) -> set[str]:
        """The kinds of input that these predictions offer to a metric."""
        if self.probabilities is not None:
            return EVERY_INPUT
        return {"values", "labels"} if self.decision is None else {"values", "labels", "scores"}

    def measures(self, metrics: Metrics, threshold: float | None) -> list[Measure]:
        marginal = self.truth.marginal
        return choose_measures(metrics, threshold, marginal, self.available, self.positive)

    def at(self, rows: Array | slice) -> "Predictions":
        decision = None if self.decision is None else self.decision[rows]
        table = None if self.probabilities is None else self.probabilities[rows]
        return Predictions(self.truth.at(rows), self.values[rows], self.positive, decision, table)

    def trivial(self, known: Marginal) -> Self:
        """The baseline, which ignores X: the mean, or the commonest class and the class shares."""
        rows = len(self.truth)
        return replace(
            self,
            values=np.full(rows, known.guess),
            decision=None if self.decision is None else np.zeros(rows),
            probabilities=None if self.probabilities is None else np.tile(known.shares, (rows, 1)),
        )

    def summarise(self, measure: Measure) -> Any:
        """What the measure is computed from."""
        truth = self.truth.values
        weights = self.truth.weights
        metric = measure.metric
        if metric is None:
            return self.truth.decode(truth).copy(), self.truth.decode(self.values).copy(), weights
        if metric.takes in ("values", "labels"):
            return metric.summary.of(truth, self.values, weights, **measure.settings)
        table = np.asarray(self.probabilities)
        if metric.takes == "probabilities":
            return metric.summary.of(truth, table, weights, labels=np.arange(table.shape[1]))
        if measure.function is not None:
            return truth, table, weights
        return [ThresholdCounts.of_mask(*each, weights) for each in self.rankings()]

    def rankings(self) -> Iterator[tuple[Array, Array]]:
        """The rows of each class that has some but not all, and the scores that rank them."""
        table = np.asarray(self.probabilities)
        ranked = enumerate(table.T) if self.decision is None else [(self.positive, self.decision)]
        for label, scores in ranked:
            if 0 < self.truth.counts[label] < len(scores):
                yield self.truth.values == label, scores


def positive_class(target: Target, pos_label: object) -> int:
    labels = [] if target.labels is None else target.labels.tolist()
    if pos_label is not None and (len(labels) != 2 or pos_label not in labels):
        found = f"the classes are {listed(labels)}" if labels else "this is a regression"
        raise ValueError(f"pos_label={pos_label!r} must be one of two classes, and {found}")
    return 1 if pos_label is None else labels.index(pos_label)


def concatenate(parts: list[Predictions]) -> Predictions:
    def joined(arrays: list[Any]) -> Any:
        return None if any(each is None for each in arrays) else np.concatenate(arrays)

    truth = replace(
        parts[0].truth,
        values=joined([part.truth.values for part in parts]),
        weights=joined([part.truth.weights for part in parts]),
    )
    return Predictions(
        truth,
        joined([part.values for part in parts]),
        parts[0].positive,
        joined([part.decision for part in parts]),
        joined([part.probabilities for part in parts]),
    )


def _numbers(values: ArrayLike, name: str, shape: tuple[int, ...]) -> Array:
    numbers = as_numbers(values, name).astype(np.float64)
    if numbers.shape != shape:
        raise ValueError(f"{name} must have the shape {shape}, not {numbers.shape}")
    require_finite(numbers, name)
    return numbers
