"""The summary of multilabel data: a matrix of rows by labels, dense or sparse, of 0 and 1."""

from typing import Any, Self

import numpy as np

from truefit.compute.compile import Array
from truefit.metrics.counts import ClassCounts, Margins
from truefit.metrics.inputs import is_sparse
from truefit.metrics.labels import Target, positions, read_labels, refuse_kinds
from truefit.metrics.tally import tally


class IndicatorCounts(ClassCounts):
    """The counts of multilabel data. `columns` limits those that average="samples" looks at."""

    by_label: Array  # the `Margins` of each label
    by_row: Array  # the `Margins` of each kind of row
    row_weights: Array

    def __init__(self, columns: Any = None) -> None:
        self.columns = None if columns is None else read_labels(columns).tolist()

    @classmethod
    def _count(
        cls, truth: Target, predicted: Target, weights: Array | None, columns: Any = None
    ) -> Self:
        if truth.values.ndim + predicted.values.ndim < 4:
            refuse_kinds(truth, predicted)
        true, guessed = truth.indicators(), predicted.indicators()
        if true is None or guessed is None:
            refuse_kinds(truth, predicted)
        if true.shape != guessed.shape:
            raise ValueError("Multi-label binary indicator input with different numbers of labels")
        self = cls(columns)
        self.labels, self.weighted = np.arange(true.shape[1]), weights is not None
        self.row_weights = np.ones(true.shape[0]) if weights is None else weights.astype(float)
        hits = guessed * true if is_sparse(guessed) else true * guessed
        parts = [hits.tocsr() if is_sparse(hits) else hits, true, guessed]
        self.by_label = np.array([_column_sums(part, self.row_weights) for part in parts])
        self.by_row = np.array([_row_sums(part) for part in parts])
        exact = 2 * self.by_row[0] == self.by_row[1] + self.by_row[2]
        self.matches = float(self.row_weights.dot(exact))
        self.misses = float(self.row_weights.dot(~exact))
        if self.columns is not None:
            chosen = self._positions(np.array(self.columns))
            self.by_row = np.array([_row_sums(part[:, chosen]) for part in parts])
        return self

    def _settings(self) -> dict[str, Any]:
        return {"columns": self.columns}

    def _absorb(self, other: Self) -> None:
        if len(self.labels) != len(other.labels):
            raise ValueError("Multi-label binary indicator input with different numbers of labels")
        super()._absorb(other)
        self.weighted |= other.weighted
        self.by_label = self.by_label + other.by_label
        hits, true, predicted = np.hstack([self.by_row, other.by_row])
        weights = np.concatenate([self.row_weights, other.row_weights])
        hits, both, self.row_weights = tally(hits, true << 32 | predicted, weights)
        self.by_row = np.array([hits, both >> 32, both & 0xFFFFFFFF])

    def margins(self, labels: Array | None = None) -> Margins:
        return Margins(
            *self.by_label[:, self.labels if labels is None else self._positions(labels)]
        )

    def row_margins(self, labels: Array | None) -> Margins:
        """The margins of each kind of row over `labels`. `row_weights` go with them."""
        everything = self.labels.tolist()
        if (everything if labels is None else labels.tolist()) != (self.columns or everything):
            raise ValueError("average='samples' needs the labels of IndicatorCounts(columns=...).")
        return Margins(*self.by_row)

    def _positions(self, labels: Array) -> Array:
        at = positions(labels, self.labels)
        if at.min(initial=0) < 0:
            raise ValueError(
                "All labels must be in [0, n labels) for multilabel targets. "
                f"Got {labels[at < 0][0]} for {len(self.labels)} labels."
            )
        return at


def _column_sums(matrix: Any, weights: Array) -> Array:
    return weights @ matrix if is_sparse(matrix) else np.einsum("i,ij->j", weights, matrix)


def _row_sums(matrix: Any) -> Array:
    return matrix.sum(axis=1) if is_sparse(matrix) else np.einsum("ij->i", matrix, dtype=np.int64)
