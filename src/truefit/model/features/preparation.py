"""A table's columns as features. It is learnt once, from rows or a sample, and applied by batch."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import linalg, sparse

from truefit.compute.blocks import row_blocks
from truefit.compute.compile import Array
from truefit.compute.matrices import Columns, Matrix, SparseMatrix, column_sums, is_sparse
from truefit.compute.threads import serial_blas
from truefit.evaluation.columns import deviation
from truefit.model.features.columns import (
    WEEKEND,
    Category,
    Clock,
    Date,
    Feature,
    Number,
    find_limits,
)
from truefit.model.features.words import Words
from truefit.tables import Kind, kind_of

_PROBE_ROWS = 2000
_FLAT = 1e-13  # a Gram matrix's singular value, over its greatest, that is only rounding
_NAMED_REASONS = 4  # in a row's flag
_BATCH_VALUES = 1 << 22  # of features, held at once
_LEAST_BATCH_ROWS = 2000
_LEAST_SPARSE_FEATURES = 100
_MOST_DENSITY = 0.1  # the share of a row's features that may be filled, for CSR to be quicker
_WORDS_A_ROW = 100  # a rough guess, for the memory that a text takes

UNDETERMINED = "unseen combination"

Column = Number | Category | Words
BY_ROLE: dict[str, type[Column]] = {
    each.role: each for each in (Number, Date, Clock, Category, Words)
}
Values = list[Matrix]  # what each column has read of the same rows


@dataclass(frozen=True)
class Preparation:
    """The columns that a model uses, in the order of their features. Free text comes last."""

    columns: list[Column]

    @classmethod
    def learn(
        cls, frame: pd.DataFrame, roles: Mapping[str, str], limited: Collection[str] = ()
    ) -> Self:
        """`roles` has the columns to use. The `limited` numbers have their wild values clipped."""
        columns: list[Column] = []
        for name in sorted(roles, key=lambda name: roles[name] == Words.role):
            cells = frame[name]
            column = BY_ROLE[roles[name]].learn(name, kind_of(cells), cells)
            if isinstance(column, Number) and name in limited:
                column = replace(column, limits=find_limits(column.read(cells)))
            columns.append(column)
        learnt = cls(columns)
        return cls([learnt._without_known_weekend(column, frame) for column in columns])

    def _without_known_weekend(self, column: Column, frame: pd.DataFrame) -> Column:
        """Beside the user's own columns for the weekend, ours would make theirs not estimable."""
        if not isinstance(column, Date) or "week" not in column.cycles:
            return column
        if len(self.features) - self.words >= _PROBE_ROWS // 4:  # so many would span anything
            return column
        X = self.without_words(self.read(frame.iloc[:: len(frame) // _PROBE_ROWS + 1]))[:]
        at = self.features.index(Feature(column.name, WEEKEND))
        X = (X - X.mean(axis=0)) / np.maximum(np.ptp(X, axis=0), 1e-300)
        others = np.delete(X, at, axis=1)
        with serial_blas():  # on so small a matrix, its threads mostly wait for each other
            normal = others.T @ others, others.T @ X[:, at]
            left = X[:, at] - others @ linalg.lstsq(*normal, _FLAT, lapack_driver="gelsy")[0]
        if np.abs(left).max() > 1e-6:
            return column
        return replace(column, cycles=[cycle for cycle in column.cycles if cycle != "week"])

    @property
    def kinds(self) -> dict[str, Kind]:
        """What `Table.typed` needs to read new rows as the training rows were read."""
        return {column.name: column.kind for column in self.columns}

    @cached_property
    def features(self) -> list[Feature]:
        return [feature for column in self.columns for feature in column.features()]

    @property
    def width(self) -> int:
        """Of the X that `encode` makes, which has a column of zeros where nothing varies."""
        return len(self.features) or 1

    @cached_property
    def axis_owners(self) -> list[int]:
        """For each of the columns' axes, its column's position."""
        values = [np.zeros(1)] * len(self.columns)
        axes = [len(column.axes(own)) for column, own in self.tabular(values)]
        return [at for at, count in enumerate(axes) for _ in range(count)]

    @cached_property
    def words(self) -> int:
        """How many of the features are words."""
        return sum(len(column.words) for column in self.columns if isinstance(column, Words))

    @cached_property
    def numeric(self) -> Array:
        """The positions of the features that are neither levels nor words."""
        names = {column.name for column in self.columns if isinstance(column, Number)}
        return np.flatnonzero([feature.column in names for feature in self.features])

    @cached_property
    def clips(self) -> bool:
        return any(isinstance(each, Number) and each.limits for each in self.columns)

    @property
    def has_trend(self) -> bool:
        """Whether some date or number has no limits."""
        numbers = (each for each in self.columns if isinstance(each, Number))
        return any(each.role != "clock" and not each.limits for each in numbers)

    @cached_property
    def is_sparse(self) -> bool:
        features = len(self.features)
        mostly_zero = self._filled < _MOST_DENSITY * features and features > _LEAST_SPARSE_FEATURES
        return mostly_zero or self.words > 0

    @property
    def stored(self) -> int:
        """About how many values `encode` keeps for a row."""
        return self._filled if self.is_sparse else len(self.features)

    @cached_property
    def _filled(self) -> int:
        roles = [column.role for column in self.columns]
        return len(self.numeric) + roles.count("category") + _WORDS_A_ROW * roles.count("text")

    @cached_property
    def plain_numbers(self) -> pd.Index | None:
        """The columns' names, if each is a number with one feature."""
        numbers = [each for each in self.columns if isinstance(each, Number)]
        plain = all(each.role == each.kind == "number" for each in numbers)
        if plain and len(numbers) == len(self.features) == len(self.columns):
            return pd.Index([*self.kinds])
        return None

    def ranges(self) -> Array:
        """How far each feature ran in training. Indicators and cycles count as 1."""
        spans = {c.features()[0]: c.high - c.low for c in self.columns if isinstance(c, Number)}
        return np.array([spans.get(feature) or 1.0 for feature in self.features])

    def magnitudes(self) -> Array:
        """The larger of each feature's range and of its size in training."""
        numbers = (each for each in self.columns if isinstance(each, Number))
        sizes = {each.features()[0]: max(-each.low, each.high) for each in numbers}
        own = np.maximum(self.ranges(), [sizes.get(feature, 0.0) for feature in self.features])
        return own if self.features else np.ones(1)

    def spreads(self, frame: pd.DataFrame) -> Array:
        """Each feature's standard deviation over these rows."""
        X = self.encode(frame)
        if not is_sparse(X):
            return np.array([deviation(values) for values in X.columns])
        with np.errstate(over="ignore", invalid="ignore"):  # numbers are measured again below
            _, means, squares = column_sums(X) / len(frame)
            spreads = np.sqrt(np.maximum(squares - means**2, 0))
        spreads[self.numeric] = deviation(X[:, self.numeric].toarray())
        return np.asarray(spreads)

    def read(self, rows: pd.DataFrame | Values) -> Values:
        """What has been read already comes back as it is."""
        if isinstance(rows, list):
            return rows
        return [column.read(rows[column.name]) for column in self.columns]

    def encode(self, rows: pd.DataFrame | Values) -> Matrix:
        """The features: CSR if `is_sparse`, or else `Columns` that copy no complete number."""
        values = self.read(rows)
        if not self.is_sparse:
            return self.without_words(values)
        blocks = [self._sparse_block(values), self.only_words(values)]
        present = [block for block in blocks if block is not None]
        return present[0] if len(present) == 1 else sparse.hstack(present, format="csr")

    def without_words(self, values: Values) -> Columns:
        parts = [part for column, own in self.tabular(values) for part in column.encode(own)]
        return Columns(parts or [np.zeros(values[0].shape[0])])  # in a fold, nothing may vary

    def only_words(self, values: Values) -> SparseMatrix | None:
        if not self.words:
            return None
        blocks = [own for own in values if is_sparse(own)]
        return blocks[0] if len(blocks) == 1 else sparse.hstack(blocks, format="csr")

    def tabular(self, values: Values) -> list[tuple[Number | Category, Array]]:
        """Each column that is not free text, with what it has read."""
        pairs = zip(self.columns, values, strict=True)
        return [(column, own) for column, own in pairs if not isinstance(column, Words)]

    def _sparse_block(self, values: Values) -> SparseMatrix | None:
        """All but the words. A row has one entry for a category, which is 0 for the first level."""
        if len(self.features) == self.words:
            return None
        rows = values[0].shape[0]
        data: list[Array] = []
        indices: list[Array] = []
        start = 0
        for column, own in self.tabular(values):
            if isinstance(column, Category):
                indicated = (own > 0) & (own <= column.width)
                data.append(indicated)
                indices.append((own + np.int32(start - 1)) * indicated)
                start += column.width
            else:
                for part in column.encode(own):
                    data.append(part)
                    indices.append(np.full(rows, start, np.int32))
                    start += 1
        arrays = np.array(data, np.float64).T.ravel(), np.array(indices, np.int32).T.ravel()
        block = sparse.csr_array((*arrays, np.arange(rows + 1) * len(data)), shape=(rows, start))
        block.eliminate_zeros()
        return block

    def batches(self, frame: pd.DataFrame) -> list[pd.DataFrame]:
        """Consecutive rows, few enough to hold as features at once."""
        size = max(_BATCH_VALUES // (len(self.features) + 1), _LEAST_BATCH_ROWS)
        return [frame.iloc[block] for block in row_blocks(len(frame), size)]

    def flags(self, frame: pd.DataFrame, broken: Array | None = None) -> Array:
        """For each row, how it is unlike the training rows; empty if it is not.

        `broken` is what `Dependences.broken` gives for these rows.
        """
        text = np.full(len(frame), "", object)
        counts = np.zeros(len(frame), np.int32)
        for reason, name, rows in self._reasons(frame, broken):
            if rows.any():
                text[rows & (counts < _NAMED_REASONS)] += f"; {reason}: {name}"
                text[rows & (counts == _NAMED_REASONS)] += "; and more"
                counts += rows
        flagged = np.flatnonzero(counts)
        text[flagged] = [flag.removeprefix("; ") for flag in text[flagged]]
        return text

    def _reasons(
        self, frame: pd.DataFrame, broken: Array | None
    ) -> Iterator[tuple[str, str, Array]]:
        """Each reason for a flag, its column, and the rows that it holds for."""
        for column in self.columns:
            for reason, rows in column.flags(frame[column.name]).items():
                yield reason, column.name, rows
        if broken is not None and broken.any():
            owners = np.array([feature.column for feature in self.features])
            for column in self.columns:
                own = broken[:, owners == column.name]
                yield UNDETERMINED, column.name, np.asarray(own.any(axis=1))

    def to_list(self) -> list[dict[str, Any]]:
        return [{"role": column.role, **asdict(column)} for column in self.columns]

    @classmethod
    def from_list(cls, stored: list[dict[str, Any]]) -> Self:
        copies = map(dict, stored)
        return cls([BY_ROLE[column.pop("role")](**column) for column in copies])
