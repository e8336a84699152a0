"""Columns together: what one column leaves open, the others and earlier rows settle."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from truefit.advice import Advice, Option, overridable
from truefit.compute.threads import parallel_map
from truefit.phrases import counted, listed, quoted
from truefit.tables.cells import Origin, as_text
from truefit.tables.centuries import first_year_around
from truefit.tables.errors import TableError
from truefit.tables.kinds import Column, are_choices, read_column
from truefit.tables.layout import as_headings
from truefit.tables.numbers import EXACT_INTEGERS, are_whole, is_same_unit, size_of
from truefit.tables.options import Kind, ReadOptions
from truefit.tables.parsed import Parsed, Rules
from truefit.tables.zones import UTC, UnknownZoneError, Zones, local_times

_THREADED_ROWS = 20_000  # with fewer, a column's time is spent in Python
_DATE_NAME = re.compile(r"date|datum|fecha|日期|^day$", re.IGNORECASE)
_CONVENTIONS: dict[Kind, tuple[str, str]] = {"number": (".", ","), "date": ("day", "month")}
_PROBE = 200  # numbers that may give cause to try a column as dates
_NAMED_STRAYS = 8  # different ones, in one piece of advice

Notation = dict[str, dict[str, str]]  # by topic, and then by column
Locate = Callable[[int], tuple[str, int]]  # a record's file and row
Values: TypeAlias = np.ndarray | pd.Series | pd.arrays.BooleanArray


class Typer:
    """Types a file's columns, and remembers its decisions for the batches that follow."""

    def __init__(self, options: ReadOptions, origin: Origin, batched: bool) -> None:
        self.options = options
        self.origin = origin
        self.batched = batched
        self.kinds: dict[str, Kind] = {}
        self.missing: dict[str, tuple[str, ...]] = {}  # beside those of every column
        self.same_unit: set[str] = set()
        self.learnt: Notation = defaultdict(dict)
        self.expected: Notation = defaultdict(dict)  # from an earlier table
        self.notes: dict[tuple[str, str], str] = {}
        self.markers: dict[str, list[str]] = {}

    def convert(
        self, cells: Mapping[str, pa.ChunkedArray], kinds: Mapping[str, Kind | None], locate: Locate
    ) -> dict[str, Values]:
        """The arrays of the columns in `kinds`. A kind of None is inferred."""
        columns = self._read(cells, kinds)
        ambiguous = {c.kind for c in columns.values() if c.parsed and len(c.parsed.values) > 1}
        if not all(map(self.convention, ambiguous)):
            self._read(cells, {name: None for name in cells if name not in kinds})
        shown = {kind: self.convention(kind) for kind in _CONVENTIONS}
        if self.origin.delimiter is None and "," in self.learnt["conventions"].values():
            shown["number"] = ","  # in a sheet, points may be those of stored numbers
        arrays: dict[str, Values] = {}
        for name, column in columns.items():
            if column.parsed is None:
                assert column.text is not None
                arrays[name] = _as_series(column.text)
            else:
                site = _Site(name, cells[name], locate, imposed=kinds[name] is not None)
                if column.parsed.stray_count:
                    raise self._misfit(site, column.parsed, column.kind)
                convention = self._choose(site, column.parsed, column.kind, shown.get(column.kind))
                values = self._hold(site, column.parsed, column.kind, convention)
                arrays[name] = _finished(values, column.kind, site.imposed or self.batched)
            self._take_notes(name, column)
            if self.batched:
                self.kinds[name] = column.kind
        return arrays

    def convention(self, kind: Kind) -> str | None:
        """The decimal mark or the order of dates, where the columns that show one agree."""
        shown = set(self.learnt["conventions"].values()) & set(_CONVENTIONS[kind])
        return shown.pop() if len(shown) == 1 else None

    def _held(self, topic: str, name: str) -> str | None:
        return self.expected[topic].get(name, self.learnt[topic].get(name))

    def _read(
        self, cells: Mapping[str, pa.ChunkedArray], kinds: Mapping[str, Kind | None]
    ) -> dict[str, Column]:
        def read(name: str) -> Column:
            column = read_column(cells[name], rules[name])
            if rules[name].kind is None and _may_be_packed_dates(name, column):
                dates = read_column(cells[name], replace(rules[name], kind="date"))
                if dates.parsed and not dates.parsed.stray_count:
                    return dates
            return column

        rules = {name: self._rules(name, kind) for name, kind in kinds.items()}
        large = any(len(cells[name]) > _THREADED_ROWS for name in kinds)
        results = parallel_map(read, kinds) if large else map(read, kinds)
        columns = dict(zip(kinds, results, strict=True))
        points = any(column.convention == "." for column in columns.values())
        for name, column in columns.items():
            commas = column.convention == "," and not rules[name].kind and not self.options.decimal
            if (
                commas
                and (points or self.origin.delimiter != ";")
                and are_choices(cells[name], points)
            ):
                text = read_column(cells[name], replace(rules[name], kind="text"))
                reason = 'a cell such as "1,2" looks like a list'
                columns[name] = replace(text, reason=reason, override="numbers")
            elif column.convention:
                self.learnt["conventions"][name] = column.convention
        return columns

    def _rules(self, name: str, kind: Kind | None) -> Rules:
        options = self.options
        earlier = self.learnt["conventions"].get(name) if self.batched else None
        first = {None: None, True: "day", False: "month"}[options.day_first]
        first_year = options.first_year or self._held("first_years", name)
        return Rules(
            name=name,
            kind=kind or self.kinds.get(name),
            missing=options.missing + self.missing.get(name, ()),
            decimal=earlier if earlier in _CONVENTIONS["number"] else options.decimal,
            thousands=options.thousands,
            same_unit=name in self.same_unit,
            first=earlier if earlier in _CONVENTIONS["date"] else first,
            first_year=None if first_year is None else int(first_year),
        )

    def _misfit(self, site: "_Site", parsed: Parsed, kind: Kind) -> TableError:
        """A refusal of the cells that are not of the column's kind, with each way to read them."""
        strays = np.flatnonzero(np.asarray(parsed.strays))
        more = f" (nor do {len(strays) - 1:,} more)" if len(strays) > 1 else ""
        fault = f"{site.holds(strays[0])}, which does not fit a column of {kind}s{more}; correct it"
        ways: list[str | Option] = []
        if (layout := self.origin.layout) and site.locate(strays[-1])[0] == self.origin.name:
            ways += as_headings(layout, site.locate(strays[-1])[1])
        lenient = read_column(site.cells, replace(self._rules(site.name, kind), same_unit=True))
        if lenient.parsed and not lenient.parsed.stray_count:
            ways += [
                ", or if all its digits are in one unit, pass ",
                Option("same_unit", site.name),
            ]
        if len(cells := as_text(site.cells.take(strays)).unique()) <= _NAMED_STRAYS:
            codes = [f"{site.name}={cell.strip()}" for cell in cells.to_pylist()]
            ways += [", or pass ", Option("missing", codes)]
        if not site.imposed:
            ways += [", or pass ", Option("text", site.name)]
        return TableError(Advice(fault, *ways, "."))

    def _choose(self, site: "_Site", parsed: Parsed, kind: Kind, shown: str | None) -> str | None:
        """A convention: the column's own, that of the other columns, or that of earlier rows."""
        readings = parsed.values
        if len(readings) == 1:
            return next(iter(readings))
        one, other = readings.values()
        at = int(((one != other) & ~np.isnan(one)).argmax())
        expected = self.expected["conventions"].get(site.name)
        unchanged = dict(self.learnt["conventions"].items() & self.expected["conventions"].items())
        if expected not in (None, shown) and shown in unchanged.values():
            shown = None  # the other columns are as they were, so this one is too
        delimiter = self.origin.delimiter or ""
        if kind == "number" and "," not in site.cell(at) and delimiter in ("", ",", " "):
            # Programs write points. They part thousands only in text saved in such a locale.
            as_before = self.expected["delimiters"].get(site.name) == delimiter
            if (shown or (expected if as_before else None)) != ",":
                return "."
        if shown is not None and not _jars(readings[shown], one != other):
            return shown
        if shown is None and expected in readings:
            self.notes[site.name, "expected"] = (
                f"Column {quoted(site.name)} could be read in two ways, and is read as in training."
            )
            return expected
        if kind == "number":
            meanings = [f"{reading[at]:.15g}" for reading in (one, other)]
            options = [Option("decimal", "."), Option("decimal", ",")]
        else:
            meanings = [np.datetime_as_string(reading[at], "D") for reading in (one, other)]
            options = [Option("day_first", True), Option("day_first", False)]
        fault = f"{site.holds(at)}, which could be {' or '.join(meanings)}; pass "
        raise TableError(Advice(fault, options[0], " or ", options[1], "."))

    def _hold(
        self, site: "_Site", parsed: Parsed, kind: Kind, convention: str | None
    ) -> np.ndarray:
        """The values in the notation of earlier rows. Where there were none, it is learnt."""
        values = parsed.values[convention]
        found = {"conventions": convention}
        if kind == "number":
            found["delimiters"] = (self.origin.delimiter or "") if convention == "," else None
            if size := size_of(values):
                found |= {"units": parsed.unit, "sizes": f"{size:.2g}"}
            unit, earlier = parsed.unit, self._held("units", site.name)
            earlier_size = float(self._held("sizes", site.name) or 1)
            if size and earlier is not None and not is_same_unit(unit, earlier, size, earlier_size):
                if site.name not in self.same_unit:
                    raise site.changed_unit(unit, earlier)
                values = values * (100 if unit == "%" else 1) / (100 if earlier == "%" else 1)
        elif kind == "date":
            first_year = self.options.first_year or first_year_around(values)
            if not parsed.plain_century:
                fault = (
                    f"{site.holds(int(np.isnat(values).argmin()))}, and the column's two-digit "
                    "years show no century; give the first year that they can stand for, as in "
                )
                raise TableError(Advice(fault, Option("first_year", 1925), "."))
            if parsed.zones:
                values, found["zones"] = self._on_one_clock(site, values, parsed.zones)
            found["first_years"] = None if first_year is None else str(first_year)
        for topic, value in found.items():
            if value is not None:
                self.learnt[topic].setdefault(site.name, value)
        return values

    def _on_one_clock(
        self, site: "_Site", times: np.ndarray, zones: Zones
    ) -> tuple[np.ndarray, str | None]:
        earlier = UTC if self.options.utc else (self._held("zones", site.name) or "").split()
        try:
            times, clock = local_times(times, zones, tuple(earlier))
        except UnknownZoneError as name:
            raise TableError(
                f"the times in column {quoted(site.name)} of {site.locate(0)[0]} must be put on "
                f"one clock, and the zone {name} has no sure offset; write one, such as +02:00."
            ) from None
        if clock[:1] != UTC:
            local = f"The times in {quoted(site.name)} are read as local times"
            self.notes[site.name, "zones"] = overridable(local, "utc")
        return times, " ".join(clock) or None

    def _take_notes(self, name: str, column: Column) -> None:
        if column.reason:
            sentence = f"Column {quoted(name)} is text, because {column.reason}"
            worded = overridable(sentence, column.override) if column.override else f"{sentence}."
            self.notes[name, "kind"] = worded
        if column.alike:
            self.notes[name, "spelling"] = (
                f"Column {quoted(name)} has both {listed(column.alike)}, "
                "which count as different values."
            )
        if column.parsed is not None:
            for remark in column.parsed.remarks:
                self.notes[name, remark] = f"In column {quoted(name)}, {remark}."
            if column.parsed.markers:
                self.markers[name] = self.markers.get(name, []) + column.parsed.markers

    def sentences(self) -> list[str]:
        if not self.markers:
            return list(self.notes.values())
        marked = list(self.markers)
        where = listed(marked) if len(marked) <= 3 else counted(len(marked), "column")
        met = dict.fromkeys(marker for markers in self.markers.values() for marker in markers)
        missing = overridable(f"Read {listed(list(met))} as missing in {where}", "text")
        return [*self.notes.values(), missing]


@dataclass(frozen=True)
class _Site:
    """A column where it stands in its file, for the messages that refuse it."""

    name: str
    cells: pa.ChunkedArray
    locate: Locate
    imposed: bool

    def cell(self, at: int) -> str:
        return str(as_text(self.cells.slice(at, 1))[0].as_py())

    def holds(self, at: int) -> str:
        file, row = self.locate(at)
        return f"row {row:,}, column {quoted(self.name)} of {file} holds {quoted(self.cell(at))}"

    def changed_unit(self, unit: str, earlier: str) -> TableError:
        now, before = (
            f"in {quoted(each)}" if each else "plain numbers" for each in (unit, earlier)
        )
        sign = " The percent sign divides by 100." if "%" in (unit, earlier) else ""
        fault = (
            f"{self.holds(0)}: the column is {now}, and earlier rows were {before}.{sign} "
            "Convert it, or if its digits mean what theirs did, pass "
        )
        return TableError(Advice(fault, Option("same_unit", self.name), "."))


def _as_series(text: pa.ChunkedArray) -> pd.Series:
    """In pandas' own type for text, with NaN for a gap. Among objects, Arrow would put None."""
    series = text.to_pandas()
    if text.null_count:
        series[series.isna()] = np.nan
    return series


def _finished(values: np.ndarray, kind: Kind, uniform: bool) -> Values:
    """With `uniform`, the type does not depend on whether these rows have fractions or gaps."""
    if kind == "boolean":
        gaps = np.isnan(values)
        return pd.arrays.BooleanArray(values == 1, gaps) if uniform or gaps.any() else values == 1
    if kind == "number" and uniform:
        values = values.astype(np.float64, copy=False)
    elif values.dtype == np.float64 and are_whole(values):
        values = values.astype(int) if (np.abs(values) < EXACT_INTEGERS).all() else values
    return values if values.flags.writeable else values.copy()


def _jars(values: np.ndarray, marked: np.ndarray) -> bool:
    """Whether a reading sets 1.197 beside 913, so that the mark may part thousands after all."""
    if values.dtype.kind != "f":
        return False
    sizes = np.abs(values)
    with_mark, bare = sizes[marked & (sizes > 0)], sizes[~marked & (sizes > 0)]
    return bool(len(bare) and np.median(bare) > 30 * np.median(with_mark))


def _may_be_packed_dates(name: str, column: Column) -> bool:
    """20240131 is a date only under a name that says so, and 10.2024 only beside 09.2024."""
    if column.kind != "number" or column.parsed is None:
        return False
    first = next(iter(column.parsed.values.values()))[:_PROBE]
    packed = (first > 1900_00_00) & (first < 2100_00_00) & bool(_DATE_NAME.search(name))
    return bool(packed.any() or ((first < 10).any() and not (abs(first % 1 - 0.2) > 0.011).any()))
