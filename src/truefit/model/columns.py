"""One column of a table as features: what is learnt from training rows, and how it is applied.

Each kind learns a few plain values, and then encodes any batch of rows without looking at others.
"""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd

from truefit.compute.compile import Array
from truefit.tables import Kind
from truefit.tables.dates import parse_hours
from truefit.tables.kinds import spelling

MOST_LEVELS = 200  # of a category; rarer values share one feature

_MEDIAN_ROWS = 50_000  # a larger column's median is taken from this many rows
_LEAST_FOR_CYCLES = 100  # rows
_YEAR = 365.2425
_DAY = np.timedelta64(1, "D")
_EPOCH = np.datetime64(0, "us")

WEEKEND = "is on a weekend"
OUTSIDE, MISSING = "outside training range", "missing"
UNSEEN, RARE = "unseen category", "rare or unseen category"
_TERMS = {
    "year": ["(season, sine)", "(season, cosine)"],
    "week": [WEEKEND],
    "day": ["(time of day, sine)", "(time of day, cosine)"],
}


class Feature(NamedTuple):
    column: str
    term: str  # which of the column's features, in words; empty for its plain value

    @property
    def name(self) -> str:
        return f"{self.column} {self.term}".strip()


@dataclass(frozen=True)
class Number:
    """The value, with the median in its gaps, and an indicator of those if training had any."""

    role: ClassVar[str] = "number"

    name: str
    kind: Kind  # as which new rows are read
    fill: float
    gaps: bool
    low: float
    high: float

    @classmethod
    def learn(cls, name: str, kind: Kind, column: pd.Series) -> Self:
        return cls(name, kind, *_describe(cls._values(column)))

    @staticmethod
    def _values(column: pd.Series) -> Array:
        if isinstance(column.dtype, np.dtype):
            return np.asarray(column.to_numpy(), np.float64)
        return np.asarray(column.to_numpy(np.float64, na_value=np.nan))

    def features(self) -> list[Feature]:
        return [Feature(self.name, term) for term in self._terms() + ["is missing"] * self.gaps]

    def encode(self, column: pd.Series) -> list[Array]:
        values = self._values(column)
        if not (self.gaps or np.isnan(values.max())):
            return self._expand(values)
        absent = np.isnan(values)
        return self._expand(np.where(absent, self.fill, values)) + [absent] * self.gaps

    def doubts(self, column: pd.Series) -> dict[str, Array]:
        """The rows that are unlike any in training, by the reason."""
        values = self._values(column)
        found = {OUTSIDE: (values < self.low) | (values > self.high)}
        return found if self.gaps else found | {MISSING: np.isnan(values)}

    def _terms(self) -> list[str]:
        return [""]

    def _expand(self, values: Array) -> list[Array]:
        return [values]


@dataclass(frozen=True)
class Date(Number):
    """Days since the first training date, and its cycles. Its own figures are days since 1970."""

    role: ClassVar[str] = "date"

    cycles: list[str]

    @classmethod
    def learn(cls, name: str, kind: Kind, column: pd.Series) -> Self:
        days = cls._values(column)
        fill, gaps, low, high = _describe(days)
        days = days[~np.isnan(days)]
        spanned = {
            "year": high - low > 1.5 * _YEAR and len(np.unique(days % _YEAR // 31)) > 3,
            "week": high - low > 14 and 0 < _is_weekend(days).mean() < 0.5,
            "day": high - low > 2 and len(np.unique(np.floor(days % 1 * 24))) > 3,
        }
        enough = len(days) >= _LEAST_FOR_CYCLES
        return cls(name, kind, fill, gaps, low, high, [c for c in spanned if spanned[c] and enough])

    @staticmethod
    def _values(column: pd.Series) -> Array:
        return np.asarray((column.to_numpy() - _EPOCH) / _DAY)

    def _terms(self) -> list[str]:
        return ["(per day)", *(term for cycle in self.cycles for term in _TERMS[cycle])]

    def _expand(self, values: Array) -> list[Array]:
        parts = [values - self.low]
        for cycle in self.cycles:
            period = _YEAR if cycle == "year" else 1
            parts += [_is_weekend(values)] if cycle == "week" else _cycle(values / period)
        return parts


@dataclass(frozen=True)
class Clock(Number):
    """Text such as 13:45 or 1:45:00 PM as hours and, if training stays within a day, its cycle."""

    role: ClassVar[str] = "clock"

    @staticmethod
    def _values(column: pd.Series) -> Array:
        codes, values = _factorise(column)
        return np.asarray(parse_hours(values)[codes])

    def doubts(self, column: pd.Series) -> dict[str, Array]:
        unread = np.isnan(self._values(column)) & column.notna().to_numpy()
        return super().doubts(column) | {"not a time": unread}

    def _terms(self) -> list[str]:
        return ["(per hour)", *_TERMS["day"] * (self.high <= 24)]

    def _expand(self, values: Array) -> list[Array]:
        return [values, *_cycle(values / 24) * (self.high <= 24)]


@dataclass(frozen=True)
class Category:
    """An indicator for each level but the first, which is the commonest. None stands for missing.

    A value that training never met counts as the level that it misspells (`male` for `Male`), or
    among the `pooled` rare ones, or else as the first.
    """

    role: ClassVar[str] = "category"

    name: str
    kind: Kind
    levels: list[Any]
    pooled: bool

    @classmethod
    def learn(cls, name: str, kind: Kind, column: pd.Series) -> Self:
        codes, values = _factorise(column)
        counts = np.bincount(codes % len(values), minlength=len(values))
        order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        first, *others = order[:MOST_LEVELS].tolist()
        levels = [values[at] for at in [first, *sorted(others)]]
        return cls(name, kind, levels, len(order) > MOST_LEVELS)

    def features(self) -> list[Feature]:
        terms = [_level_term(level) for level in self.levels[1:]] + ["is rare"] * self.pooled
        return [Feature(self.name, term) for term in terms]

    def encode(self, column: pd.Series) -> list[Array]:
        at = self._positions(column)
        return [at == level for level in range(1, len(self.levels) + self.pooled)]

    def doubts(self, column: pd.Series) -> dict[str, Array]:
        unknown, absent = self._positions(column) == len(self.levels), column.isna().to_numpy()
        return {RARE if self.pooled else UNSEEN: unknown & ~absent, MISSING: unknown & absent}

    @property
    def reference(self) -> str:
        return _level_term(self.levels[0]).removeprefix("= ").removeprefix("is ")

    def _positions(self, column: pd.Series) -> Array:
        codes, values = _factorise(column)
        known = {level: at for at, level in enumerate(self.levels)}
        loose = {_folded(level): at for level, at in reversed(known.items())}
        found = [known.get(value, loose.get(_folded(value), len(known))) for value in values]
        return np.array(found, np.int16)[codes]


Column = Number | Category
BY_ROLE: dict[str, type[Column]] = {kind.role: kind for kind in (Number, Date, Clock, Category)}


def _describe(values: Array) -> tuple[float, bool, float, float]:
    """The median, whether there are gaps, the least and the greatest."""
    present = values[~np.isnan(values)] if np.isnan(values.max()) else values
    if not len(present):
        return 0.0, True, 0.0, 0.0
    sample = present
    if len(present) > _MEDIAN_ROWS:
        sample = present[np.random.default_rng(0).integers(len(present), size=_MEDIAN_ROWS)]
    ordered = np.sort(sample)  # several times as quick as np.median
    median = ordered[(len(ordered) - 1) // 2] / 2 + ordered[len(ordered) // 2] / 2
    return float(median), len(present) < len(values), float(present.min()), float(present.max())


def _cycle(turns: Array) -> list[Array]:
    angle = 2 * np.pi * (turns % 1)
    return [np.sin(angle), np.cos(angle)]


def _is_weekend(days: Array) -> Array:
    return np.asarray((days + 3) % 7 >= 5)  # 1970 began on a Thursday


def _factorise(column: pd.Series) -> tuple[Array, list[Any]]:
    """Positions in a sorted list of the values. That ends with None, which position -1 reaches."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.array.codes.astype(np.intp), [*column.dtype.categories.tolist(), None]
    codes, values = pd.factorize(column, sort=True)
    return codes, [*values.tolist(), None]


def _folded(level: Any) -> Any:
    return spelling(level) if isinstance(level, str) else level


def _level_term(level: Any) -> str:
    if level is None:
        return "is missing"
    return f"= {level:.15g}" if isinstance(level, float) else f"= {level}"
