"""The summaries of predicted classes: which true label met which predicted label, how often."""

from copy import copy
from typing import Any, NamedTuple, NoReturn, Self

import numpy as np

from truefit.compute.blocks import reduce_blocks
from truefit.compute.compile import Array, frozen, kernel
from truefit.metrics.inputs import as_numbers, check_rows, is_sparse
from truefit.metrics.labels import (
    NotLabelsError,
    Target,
    family,
    positions,
    read_labels,
    read_target,
    refuse_continuous,
    union,
)
from truefit.metrics.parameters import warn
from truefit.metrics.summary import FixedSizeSummary
from truefit.metrics.tally import Tally, add_tallies, tally

# A matrix of this many labels takes 5 GB. Only `confusion_matrix` needs one.
MOST_MATRIX_LABELS = 25_000
# Comparing is so quick that only blocks this long repay a second thread.
_COMPARED_ROWS = 1 << 19
_NONE = np.zeros(0, np.int64)


class Margins(NamedTuple):
    """For each label, the weight that is rightly predicted, that is true, and that is predicted."""

    hits: Array
    true: Array
    predicted: Array


class Matches(FixedSizeSummary):
    """The weight of the rows that are predicted exactly. All accuracy needs, and quicker to get."""

    matches: float = 0

    @classmethod
    def of_batch(cls, y_true: Any, y_pred: Any, sample_weight: Any = None, **settings: Any) -> Self:
        truth, predicted = read_target(y_true, "y_true"), read_target(y_pred, "y_pred")
        rows = truth.values.shape[0]
        weights, weight = check_rows(rows, predicted.values.shape[0], sample_weight)
        if not rows:
            return cls(**settings)
        self = cls._count(truth, predicted, weights, **settings)
        self.rows, self.weight = rows, weight
        return self

    @classmethod
    def _count(cls, truth: Target, predicted: Target, weights: Array | None) -> Any:
        self = cls()
        if weights is None and _is_integers(truth) and _is_integers(predicted):
            a, b = truth.values, predicted.values
            self.matches = reduce_blocks(
                lambda at: _equal(frozen(a[at], np.int64), frozen(b[at], np.int64)),
                len(a),
                _COMPARED_ROWS,
            )
        else:
            self.matches = ClassCounts._count(truth, predicted, weights).matches
        return self

    def _absorb(self, other: Self) -> None:
        self.matches += other.matches


class ClassCounts(Matches):
    """`LabelCounts` or `IndicatorCounts`, whichever suits the data."""

    labels: Array = _NONE  # in order
    weighted = False

    def __init__(self, columns: Any = None) -> None:
        self.columns = columns

    @classmethod
    def _count(
        cls, truth: Target, predicted: Target, weights: Array | None, columns: Any = None
    ) -> Any:
        if truth.values.ndim == 2:
            return IndicatorCounts._count(truth, predicted, weights, columns)
        return LabelCounts._count(truth, predicted, weights)

    def margins(self, labels: Array | None = None) -> Margins:
        """The margins of `labels`, in their order, or of all labels."""
        raise NotImplementedError


class LabelCounts(ClassCounts):
    """A confusion matrix, kept as its occupied `cells`: true and predicted position, and count."""

    cells = Tally(_NONE, _NONE, _NONE)

    @classmethod
    def from_table(cls, labels: Any, table: Any) -> Self:
        """From a confusion matrix, with true labels down and predicted labels across."""
        labels, table = read_labels(labels), as_numbers(table, "table")
        self = cls()
        self.labels = union(labels, labels)
        if table.shape != (len(self.labels),) * 2 or len(self.labels) != len(labels):
            raise ValueError("table must be square, with one row for each of the distinct labels.")
        true, predicted = table.nonzero()
        order = self.labels.searchsorted(labels)
        self.cells = Tally(order[true], order[predicted], _NONE)
        return self.with_counts(table[true, predicted])

    def with_counts(self, counts: Any) -> Self:
        """The same cells with other counts: a resample, when they are a multinomial draw."""
        counts = as_numbers(counts, "counts")
        other = copy(self)
        _, other.weight = check_rows(len(self.cells.first), len(counts), counts)
        other.weighted = counts.dtype.kind == "f"
        other.rows = max(self.rows, len(counts)) if other.weighted else int(other.weight)
        counts = counts.astype(np.float64 if other.weighted else np.int64)
        other.cells = self.cells._replace(counts=counts)
        return other

    @classmethod
    def _count(
        cls, truth: Target, predicted: Target, weights: Array | None, columns: Any = None
    ) -> Self:
        if truth.values.ndim + predicted.values.ndim > 2:
            _refuse_kinds(truth, predicted)
        try:
            refuse_continuous(truth)
            refuse_continuous(predicted)
            first, second, counts = tally(truth.values, predicted.values, weights)
            first, second = truth.decode(first), predicted.decode(second)
        except NotLabelsError:
            _refuse_kinds(truth, predicted)
        self = cls()
        self.labels = labels = union(first, second)
        if weights is not None:
            self.weighted = True
            counts = counts if weights.dtype.kind == "f" else counts.astype(np.int64)
        self.cells = Tally(labels.searchsorted(first), labels.searchsorted(second), counts)
        return self

    def _absorb(self, other: Self) -> None:
        labels = union(self.labels, other.labels)
        mine, theirs = (
            part._cells_among(labels.searchsorted(part.labels)) for part in (self, other)
        )
        self.labels, self.cells = labels, add_tallies(mine, theirs)
        self.weighted |= other.weighted

    def _cells_among(self, places: Array) -> Tally:
        first, second, counts = self.cells
        return Tally(places[first], places[second], counts)

    @property
    def matches(self) -> float:  # type: ignore[override]
        first, second, counts = self.cells
        return float(counts.dot(first == second))

    def margins(self, labels: Array | None = None) -> Margins:
        first, second, counts = self.cells
        size = len(self.labels) + (labels is not None)  # absent labels get the spare zero
        sums = (
            np.bincount(first, counts * (first == second), size),
            np.bincount(first, counts, size),
            np.bincount(second, counts, size),
        )
        if labels is None:
            return Margins(*sums)
        at = positions(labels, self.labels)
        return Margins(sums[0][at], sums[1][at], sums[2][at])

    def cells_of(self, labels: Array) -> Tally:
        """The cells whose labels are both in `labels`, as positions in it."""
        first, second, counts = self._cells_among(positions(self.labels, labels))
        kept = (first >= 0) & (second >= 0)
        return Tally(first[kept], second[kept], counts[kept])

    def table(self, labels: Array | None = None) -> Array:
        """The confusion matrix, with true labels down and predicted labels across."""
        size = len(self.labels if labels is None else labels)
        if size > MOST_MATRIX_LABELS:
            raise ValueError(
                f"There are {size:,} distinct labels, too many for a confusion matrix (the limit "
                f"is {MOST_MATRIX_LABELS:,}). If they are quantities, use a regression metric; "
                "if they are classes, choose some with labels=."
            )
        first, second, counts = self.cells if labels is None else self.cells_of(labels)
        table = np.zeros((size, size), counts.dtype)
        np.add.at(table, (first, second), counts)
        return table

    def warn_of_misspelling(self, labels: Array) -> None:
        """Warn if `labels` both names a label that is not in the data and leaves rows out."""
        present, given = self.labels.tolist(), labels.tolist()
        absent, unlisted = set(given).difference(present), set(present).difference(given)
        if absent and unlisted:
            dropped = self.cells.counts.sum() - self.cells_of(labels).counts.sum()
            amount = f"Rows of total weight {dropped:g}" if self.weighted else f"{dropped} row(s)"
            hint = "" if family(labels) == family(self.labels) else " The two differ in type."
            warn(
                f"labels lists {_some(absent)}, which the data never has. {amount} with "
                f"{_some(unlisted)}, which it does not list, are dropped.{hint}"
            )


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
            _refuse_kinds(truth, predicted)
        true, guessed = truth.indicators(), predicted.indicators()
        if true is None or guessed is None:
            _refuse_kinds(truth, predicted)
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


def _is_integers(target: Target) -> bool:
    values = target.values
    return target.names is None and values.ndim == 1 and np.can_cast(values.dtype, np.int64)


def _some(labels: set[Any]) -> str:
    shown = ", ".join(map(repr, sorted(labels)[:5]))
    return shown if len(labels) <= 5 else f"{shown} and {len(labels) - 5} more"


def _refuse_kinds(truth: Target, predicted: Target) -> NoReturn:
    kinds = truth.kind(), predicted.kind()
    advice = ""
    if "continuous" in kinds:
        advice = ". Pass class labels, not scores or probabilities, or use a regression metric."
    if kinds[0] != kinds[1] and set(kinds) != {"binary", "multiclass"}:
        problem = f"Classification metrics can't handle a mix of {kinds[0]} and {kinds[1]} targets"
        raise ValueError(problem + advice) from None
    raise ValueError(f"{kinds[0]} is not supported{advice}") from None


@kernel()
def _equal(a: Array, b: Array) -> int:
    count = 0
    for i in range(len(a)):
        count += a[i] == b[i]
    return count
