"""One column of a table as features: what is learnt from training rows, and how it is applied.

Each kind learns a few plain values. It then reads any rows without looking at others, either from
a typed column or from one Python value, and encodes what it has read.
"""

import math
import re
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property, lru_cache
from typing import ClassVar, NamedTuple, Self, cast

import numpy as np
import pandas as pd

from truefit.additive.cycles import YEAR, phases, spanned_cycles
from truefit.compute.compile import Array
from truefit.tables import Kind
from truefit.tables.dates import parse_hours
from truefit.tables.kinds import spelling

MOST_LEVELS = 200  # of a category; rarer values share one feature

_MEDIAN_ROWS = 50_000  # a larger column's median is taken from this many rows
_LEAST_FOR_LIMITS = 20  # rows; fewer do not show what is usual
_TAIL = 0.01  # the share of rows at each end that may be wild
_USUAL_POOL = 0.01  # of the training rows; a smaller pool's own rows are flagged, as unseen ones
_LARGEST = float(np.finfo(float).max)
_DAY = np.timedelta64(1, "D")
_EPOCH = np.datetime64(0, "us")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d)?)?", re.ASCII)

WEEKEND = "is on a weekend"
OUTSIDE = "outside training range"
MISSING = "missing"
UNSEEN = "unseen category"
RARE = "rare or unseen category"
_TERMS = {
    "year": ["(season, sine)", "(season, cosine)"],
    "week": [WEEKEND],
    "day": ["(time of day, sine)", "(time of day, cosine)"],
}

Level = str | int | float | None  # booleans included


class NotPlainError(Exception):
    """A Python value whose meaning only the reader of tables can tell."""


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
    limits: list[float] = field(default_factory=list, kw_only=True)  # at which values are clipped

    @classmethod
    def learn(cls, name: str, kind: Kind, column: pd.Series) -> Self:
        return cls(name, kind, *_describe(cls.read(column)))

    @staticmethod
    def read(column: pd.Series) -> Array:
        """The numbers, with NaN for a gap."""
        if isinstance(column.dtype, np.dtype):
            return np.asarray(column.to_numpy(), np.float64)
        return np.asarray(column.to_numpy(np.float64, na_value=np.nan))

    def read_cell(self, cell: object) -> Array:
        if cell is None:
            return np.array([np.nan])
        if self.kind == "boolean" and isinstance(cell, bool | np.bool_):
            return np.array([float(cell)])
        is_number = isinstance(cell, float | np.integer) or type(cell) is int
        if self.kind != "number" or not is_number or abs(cell) > 2**53:  # type: ignore[arg-type]
            raise NotPlainError
        return np.array([cell], np.float64)

    def features(self) -> list[Feature]:
        terms = [*self._terms(), "is missing"] if self.gaps else self._terms()
        return [Feature(self.name, term) for term in terms]

    def encode(self, values: Array) -> list[Array]:
        """A complete column within its limits is not copied."""
        least = values[0] if len(values) == 1 else values.min()
        most = values[0] if len(values) == 1 else values.max()
        absent = np.isnan(values) if self.gaps or math.isnan(most) else None
        if self.limits and not self.limits[0] <= least <= most <= self.limits[1]:
            values = np.clip(values, self.limits[0], self.limits[1])
        if absent is None:
            return self._expand(values)
        parts = self._expand(np.where(absent, self.fill, values))
        return [*parts, absent] if self.gaps else parts

    def axes(self, values: Array) -> list[Array]:
        """What a curve may be drawn along, with NaN for a gap."""
        return [values]

    def flags(self, column: pd.Series) -> dict[str, Array]:
        """The rows that are unlike any in training, by the reason."""
        values = self.read(column)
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
        days = cls.read(column)
        fill, gaps, low, high = _describe(days)
        has_weekends = 0 < _is_weekend(days).sum() < np.isfinite(days).sum() / 2
        cycles = [cycle for cycle in spanned_cycles(days) if cycle != "week" or has_weekends]
        return cls(name, kind, fill, gaps, low, high, cycles)

    @staticmethod
    def read(column: pd.Series) -> Array:
        return np.asarray((column.to_numpy() - _EPOCH) / _DAY)

    def read_cell(self, cell: object) -> Array:
        text = str(cell) if isinstance(cell, date | str) else ""
        if not _ISO_DATE.fullmatch(text):
            raise NotPlainError
        try:
            return np.asarray((np.array([text], "datetime64[us]") - _EPOCH) / _DAY)
        except ValueError:
            raise NotPlainError from None

    def axes(self, values: Array) -> list[Array]:
        return [values, *(phases(values, cycle) for cycle in self.cycles)]

    def _terms(self) -> list[str]:
        return ["(per day)", *(term for cycle in self.cycles for term in _TERMS[cycle])]

    def _expand(self, values: Array) -> list[Array]:
        parts = [values - self.low]
        for cycle in self.cycles:
            period = YEAR if cycle == "year" else 1
            parts += [_is_weekend(values)] if cycle == "week" else _cycle(values / period)
        return parts


@dataclass(frozen=True)
class Clock(Number):
    """Text such as 13:45 or 1:45:00 PM as hours and, if training stays within a day, its cycle."""

    role: ClassVar[str] = "clock"

    @staticmethod
    def read(column: pd.Series) -> Array:
        codes, values = _factorise(column)
        return np.asarray(parse_hours(cast(list[str | None], values))[codes])

    def flags(self, column: pd.Series) -> dict[str, Array]:
        unread = np.isnan(self.read(column)) & column.notna().to_numpy()
        return super().flags(column) | {"not a time": unread}

    def _terms(self) -> list[str]:
        return ["(per hour)", *_TERMS["day"]] if self.high <= 24 else ["(per hour)"]

    def _expand(self, values: Array) -> list[Array]:
        return [values, *_cycle(values / 24)] if self.high <= 24 else [values]


@dataclass(frozen=True)
class Category:
    """An indicator for each level but the first, which is the commonest. None stands for missing.

    A value that training never met counts as the level that it misspells (`male` for `Male`), or
    among the `pooled` rare ones, or else as the first.
    """

    role: ClassVar[str] = "category"

    name: str
    kind: Kind
    levels: list[Level]
    pooled: bool
    pooled_share: float = 0.0  # of the training rows

    @classmethod
    def learn(cls, name: str, kind: Kind, column: pd.Series) -> Self:
        codes, values = _factorise(column)
        counts = np.bincount(codes % len(values), minlength=len(values))
        order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        first, *others = order[:MOST_LEVELS].tolist()
        levels = [values[at] for at in [first, *sorted(others)]]
        share = float(counts[order[MOST_LEVELS:]].sum() / max(len(codes), 1))
        return cls(name, kind, levels, share > 0, share)

    def read(self, column: pd.Series) -> Array:
        """Positions among the levels, and one past the last for any other value."""
        codes, values = _factorise(column)
        return np.array([self._position(value) for value in values], np.int16)[codes]

    def read_cell(self, cell: object) -> Array:
        if cell is None or (isinstance(cell, float) and math.isnan(cell)):
            return np.array([self._positions.get(None, len(self.levels))], np.int16)
        if type(cell) not in (str, int, float) or cell not in self._positions:
            raise NotPlainError
        return np.array([self._positions[cell]], np.int16)

    def features(self) -> list[Feature]:
        terms = [_level_term(level) for level in self.levels[1:]]
        return [Feature(self.name, term) for term in [*terms, "is rare"][: self.width]]

    def encode(self, values: Array) -> list[Array]:
        return list(self._indicated == values)

    def axes(self, values: Array) -> list[Array]:
        return [values]

    def flags(self, column: pd.Series) -> dict[str, Array]:
        """Where many training rows were pooled, one more rare value is nothing unusual."""
        unknown = self.read(column) == len(self.levels)
        absent = column.isna().to_numpy()
        unusual = unknown & ~absent & (self.pooled_share < _USUAL_POOL)
        return {RARE if self.pooled else UNSEEN: unusual, MISSING: unknown & absent}

    @property
    def reference(self) -> str:
        return _level_term(self.levels[0]).removeprefix("= ").removeprefix("is ")

    @property
    def width(self) -> int:
        """How many features it has."""
        return len(self.levels) if self.pooled else len(self.levels) - 1

    @cached_property
    def _indicated(self) -> Array:
        return np.arange(1, self.width + 1, dtype=np.int16)[:, None]

    @cached_property
    def _positions(self) -> dict[object, int]:
        return {level: at for at, level in enumerate(self.levels)}

    @cached_property
    def _loose_positions(self) -> dict[Level, int]:
        return {_folded(level): at for at, level in reversed([*enumerate(self.levels)])}

    def _position(self, value: Level) -> int:
        if value in self._positions:
            return self._positions[value]
        return self._loose_positions.get(_folded(value), len(self.levels))


def find_limits(values: Array) -> list[float]:
    """A `_reach` beyond the tame values. A gap of more than that starts the wild ones.

    A column that is in order is a trend, and has no limits.
    """
    present = values[~np.isnan(values)]
    steps = np.diff(present)
    if len(present) < _LEAST_FOR_LIMITS or (steps >= 0).all() or (steps <= 0).all():
        return []
    tail = math.ceil(_TAIL * len(present))
    ordered = np.sort(present)
    width = ordered[-1 - tail] - ordered[tail] or ordered[-1] - ordered[0]
    low = -_last_tame(-ordered[tail::-1], width)
    high = _last_tame(ordered[-1 - tail :], width)
    reach = float(_reach(high - low, width))
    return [max(low - reach, -_LARGEST), min(high + reach, _LARGEST)]


def _reach(span: Array | float, width: float) -> Array:
    """The values' span, times more where a heavy tail has taken it past their usual width."""
    with np.errstate(over="ignore"):
        return np.asarray(np.divide(span, width) * span)


def _last_tame(tail: Array, width: float) -> float:
    """`tail` rises from the end of the usual values, which span `width`."""
    wild = np.flatnonzero(np.diff(tail) > _reach(width + tail[:-1] - tail[0], width))
    return float(tail[wild[0] if len(wild) else -1])


def _factorise(column: pd.Series) -> tuple[Array, list[Level]]:
    """Positions in a sorted list of the values. That ends with None, which position -1 reaches."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.array.codes.astype(np.intp), [*column.dtype.categories.tolist(), None]
    codes, values = pd.factorize(column, sort=True)
    return codes, [*values.tolist(), None]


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
    return phases(days, "week") >= 5


@lru_cache(maxsize=1 << 16, typed=True)  # each batch and fold meets the same rare values again
def _folded(level: Level) -> Level:
    return spelling(level) if isinstance(level, str) else level


def _level_term(level: Level) -> str:
    if level is None:
        return "is missing"
    return f"= {level:.15g}" if isinstance(level, float) else f"= {level}"
