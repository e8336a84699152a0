"""Ask a model about rows in which some cells are swapped for those of other rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from truefit.compute.compile import Array
from truefit.model.explanation.learnt import GridKind, Point
from truefit.model.pipeline.recipe import Trained

Swap = Mapping[str, Array | int]  # for each column, the rows or the one row that it is taken from
_CURVE_POINTS = 24
_MOST_LEVELS = 12
_COMMON = 0.03  # of the commonest level's rows, for a level to have a curve of its own
_TRIMMED = 0.005  # of the rows at each end of a curve, where a wild value would stretch it
_NARROW_FEATURES = 100  # a wider table is asked about fewer rows
_LEAST_ROWS = 8


@dataclass(frozen=True)
class Probe:
    """A model, and training rows to build its questions from."""

    trained: Trained
    frame: pd.DataFrame

    @property
    def roles(self) -> dict[str, str]:
        return {column.name: column.role for column in self.trained.preparation.columns}

    def affordable(self, predictions: int, swaps: int) -> int:
        """How many rows each of these swaps can have."""
        thrift = min(1, _NARROW_FEATURES / max(len(self.trained.preparation.features), 1))
        return max(int(predictions * thrift / max(swaps, 1)), _LEAST_ROWS)

    def ask(self, rows: Array, swaps: Sequence[Swap]) -> Array:
        """Of shape (swaps, rows, outputs): one quantity, or each class's probability."""
        stacked = self.frame.take(np.tile(rows, len(swaps)))
        for name in {name for swap in swaps for name in swap}:
            donors = np.tile(rows, (len(swaps), 1))
            for at, swap in enumerate(swaps):
                if name in swap:
                    donors[at] = swap[name]
            stacked[name] = self.frame[name].array.take(donors.ravel())
        made = [self._outputs(batch) for batch in self.trained.preparation.batches(stacked)]
        return np.concatenate(made).reshape(len(swaps), len(rows), -1)

    def _outputs(self, batch: pd.DataFrame) -> Array:
        classes = self.trained.family.problem.classes
        return self.trained.fit.predictor.expected(self.trained.encode(batch), classes)


@dataclass(frozen=True)
class Grid:
    """The values of a column at which to ask."""

    column: str
    kind: GridKind
    points: list[Point]  # numbers, dates in ISO form, or the names of levels
    donors: list[int]  # a row that has each
    rows: Array  # that have the level, or lie nearest to the point

    @classmethod
    def of(cls, column: pd.Series, ordered: bool) -> Self:
        """A number with only two values is shown as two levels."""
        present = np.flatnonzero(column.notna())
        if ordered and len(present):
            values = column.to_numpy()[present]
            if ((values > values.min()) & (values < values.max())).any():
                return cls._along(str(column.name), values, present)
        codes, levels = pd.factorize(column, sort=True, use_na_sentinel=False)
        counts = np.bincount(codes)
        shown = np.sort(np.argsort(-counts, kind="stable")[:_MOST_LEVELS])
        donors = [int(np.argmax(codes == level)) for level in shown]
        names: list[Point] = [_level_name(levels[level]) for level in shown]
        return cls(str(column.name), "category", names, donors, counts[shown])

    @classmethod
    def _along(cls, name: str, values: Array, positions: Array) -> Self:
        """Every value of a few. Of many, half are spaced by rank and half by size."""
        dated = values.dtype.kind == "M"
        numbers = values.astype(np.float64)
        ordered = np.sort(numbers)
        at = ordered[np.append(True, ordered[1:] > ordered[:-1])]
        if len(at) > _CURVE_POINTS:
            shares = np.linspace(_TRIMMED, 1 - _TRIMMED, _CURVE_POINTS // 2 + 1)
            by_rank = ordered[np.rint(shares * (len(ordered) - 1)).astype(np.intp)]
            by_size = np.linspace(by_rank[0], by_rank[-1], _CURVE_POINTS // 2)
            if by_rank[0] == by_rank[-1]:  # nearly all rows have one value
                by_size = np.linspace(at[0], at[-1], _CURVE_POINTS // 2)
            at = np.unique(at[at.searchsorted(np.append(by_rank, by_size))])
        ends = ordered.searchsorted(at[:-1] / 2 + at[1:] / 2, "right")
        counts = np.diff(ends, prepend=0, append=len(ordered))
        donors = (numbers == at[:, None]).argmax(axis=1)
        points = np.datetime_as_string(values[donors], "auto") if dated else at
        kind: GridKind = "date" if dated else "number"
        return cls(name, kind, points.tolist(), positions[donors].tolist(), counts)

    def neighbours(self, column: pd.Series, count: int) -> Array:
        """For each point, so many rows that have its level, or that lie near it in rank."""
        codes, _ = pd.factorize(column, sort=True, use_na_sentinel=False)
        order = np.argsort(codes, kind="stable")
        if self.kind == "category":
            first = codes[order].searchsorted(codes[self.donors])
            last = codes[order].searchsorted(codes[self.donors], "right") - 1
        else:
            ranks = np.argsort(order)[self.donors]
            first = ranks - len(order) // len(self.donors)
            last = ranks + len(order) // len(self.donors)
        near = np.linspace(first, last, count, axis=1).round().astype(np.intp)
        return np.asarray(order[near.clip(0, len(order) - 1)])

    def few(self, count: int) -> Self:
        """The commonest levels, or else a low, a middling and a high value."""
        if self.kind == "category":
            kept = np.sort(np.argsort(-self.rows, kind="stable")[:count])
            kept = kept[self.rows[kept] >= _COMMON * self.rows.max()]
        else:
            kept = np.unique((self.rows.cumsum() / self.rows.sum()).searchsorted([0.1, 0.5, 0.9]))
            kept = kept if len(kept) > 1 else np.array([0, len(self.rows) - 1])
        points = [self.points[at] for at in kept]
        donors = [self.donors[at] for at in kept]
        return type(self)(self.column, self.kind, points, donors, self.rows[kept])


def _level_name(level: object) -> str:
    if pd.isna(level):
        return "(missing)"
    return f"{level:.15g}" if isinstance(level, float) else str(level)
