"""Columns together: what one column leaves open, the others and earlier batches settle."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from truefit.compute.threads import parallel_map
from truefit.phrases import counted, listed, quoted
from truefit.tables.cells import Origin, as_text
from truefit.tables.errors import TableError
from truefit.tables.kinds import Column, Rules, read_column
from truefit.tables.numbers import EXACT_INTEGERS, are_whole
from truefit.tables.options import Kind, ReadOptions

_THREADED_ROWS = 20_000  # with fewer, a column's time is spent in Python
_DATE_NAME = re.compile(r"date|datum|fecha|日期|^day$", re.IGNORECASE)
_CONVENTIONS: dict[Kind, tuple[str, str]] = {"number": (".", ","), "date": ("day", "month")}

Place = Callable[[int, str], str]


def _jars(values: np.ndarray, marked: np.ndarray) -> bool:
    """Whether a reading sets 1.197 beside 913, so that the mark may part thousands after all."""
    if values.dtype.kind != "f":
        return False
    sizes = np.abs(values)
    with_mark, bare = sizes[marked & (sizes > 0)], sizes[~marked & (sizes > 0)]
    return bool(len(bare) and np.median(bare) > 30 * np.median(with_mark))


def _may_be_packed_dates(name: str, column: Column) -> bool:
    """20240131 is a date only under a name that says so."""
    if column.kind != "number" or column.parsed is None or not _DATE_NAME.search(name):
        return False
    values = next(iter(column.parsed.values.values()))
    present = values[~np.isnan(values)]
    return bool(len(present) and present.min() > 1900_00_00 and present.max() < 2100_00_00)


class Typer:
    """Types a file's columns, and remembers its decisions for the batches that follow."""

    def __init__(self, options: ReadOptions, origin: Origin, batched: bool) -> None:
        self.options, self.origin, self.batched = options, origin, batched
        self.kinds: dict[str, Kind] = {}
        self.conventions: dict[str, str] = {}
        self.notes: dict[tuple[str, str], str] = {}
        self.markers: dict[str, None] = {}
        self.units: dict[str, str] = {}
        self.expected: dict[str, str] = {}  # conventions that settle what the table leaves open

    def convert(
        self, cells: Mapping[str, pa.ChunkedArray], kinds: Mapping[str, Kind | None], place: Place
    ) -> dict[str, Any]:
        """The arrays of the columns in `kinds`. A kind of None is inferred."""
        columns = self._read(cells, kinds)
        if any(self._is_open(column) for column in columns.values()):
            self._read(cells, {name: None for name in cells if name not in kinds})
        arrays = {}
        for name, column in columns.items():
            arrays[name] = self._finish(name, column, kinds[name] is not None, cells[name], place)
            self._check_unit(name, column)
            self._take_notes(name, column)
            if self.batched:
                self.kinds[name] = column.kind
        return arrays

    def convention(self, kind: Kind) -> str | None:
        """The decimal mark or the order of dates, where the columns that show one agree."""
        shown = set(self.conventions.values()) & set(_CONVENTIONS[kind])
        return shown.pop() if len(shown) == 1 else None

    def _read(
        self, cells: Mapping[str, pa.ChunkedArray], kinds: Mapping[str, Kind | None]
    ) -> dict[str, Column]:
        def read(name: str) -> Column:
            rules = self._rules(name, kinds[name])
            column = read_column(cells[name], rules)
            if rules.kind is None and _may_be_packed_dates(name, column):
                dates = read_column(cells[name], replace(rules, kind="date"))
                if dates.parsed and not np.any(dates.parsed.strays):
                    return dates
            return column

        large = any(len(cells[name]) > _THREADED_ROWS for name in kinds)
        results = parallel_map(read, kinds) if large else map(read, kinds)
        columns = dict(zip(kinds, results, strict=True))
        for name, column in columns.items():
            if column.parsed and len(column.parsed.values) == 1:
                (convention,) = column.parsed.values
                if convention:
                    self.conventions[name] = convention
        return columns

    def _rules(self, name: str, kind: Kind | None) -> Rules:
        first = {None: None, True: "day", False: "month"}[self.options.day_first]
        rules = Rules(self.options, kind or self.kinds.get(name), self.options.decimal, first)
        earlier = self.conventions.get(name) if self.batched else None
        if earlier in _CONVENTIONS["number"]:
            return replace(rules, decimal=earlier)
        return replace(rules, first=earlier or first)

    def _is_open(self, column: Column) -> bool:
        ambiguous = column.parsed is not None and len(column.parsed.values) > 1
        return ambiguous and self.convention(column.kind) is None

    def _finish(
        self, name: str, column: Column, imposed: bool, cells: pa.ChunkedArray, place: Place
    ) -> Any:
        if column.parsed is None:
            return pd.array(column.text, dtype="str")
        if (strays := column.parsed.strays) is not None and strays.any():
            at, more = int(strays.argmax()), int(strays.sum()) - 1
            value = quoted(as_text(cells.slice(at, 1))[0].as_py())
            raise TableError(
                f"{place(at, name)} holds {value}, which does not fit a column of "
                f"{column.kind}s{f' (nor do {more:,} more)' if more else ''}; correct it, or "
                f"pass --missing {value}{'' if imposed else f' or --text {quoted(name)}'}."
            )
        values = column.parsed.values[self._choose(name, column, cells, place)]
        if column.kind == "boolean":
            gaps = np.isnan(values)
            masked = imposed or self.batched or gaps.any()
            return pd.arrays.BooleanArray(values == 1, gaps) if masked else values == 1
        if column.kind == "number" and (imposed or self.batched):
            values = values.astype(np.float64, copy=False)
        elif values.dtype == np.float64 and are_whole(values):
            values = values.astype(int) if (np.abs(values) < EXACT_INTEGERS).all() else values
        return values

    def _choose(self, name: str, column: Column, cells: pa.ChunkedArray, place: Place) -> Any:
        assert column.parsed is not None
        readings = column.parsed.values
        if len(readings) == 1:
            return next(iter(readings))
        one, other = readings.values()
        at = int(((one != other) & ~np.isnan(one)).argmax())
        value = as_text(cells.slice(at, 1))[0].as_py()
        chosen = self.convention(column.kind)
        if column.kind == "number" and "," not in value:
            # Programs write points. They part thousands only in text saved in such a locale.
            delimiter = self.origin.delimiter
            if delimiter is None or (chosen is None and delimiter in ", "):
                return "."
        if chosen is not None and not _jars(readings[chosen], one != other):
            self.conventions[name] = chosen
            return chosen
        if chosen is None and (expected := self.expected.get(name)) in readings:
            self.notes[name, "expected"] = (
                f"Column {quoted(name)} could be read in two ways, and is read as in training."
            )
            return expected
        if column.kind == "number":
            choice = f'{one[at]:.15g} or {other[at]:.15g}; pass --decimal "." or --decimal ","'
        else:
            days = [np.datetime_as_string(reading[at], "D") for reading in (one, other)]
            choice = f"{days[0]} or {days[1]}; pass --day-first or --no-day-first"
        raise TableError(f"{place(at, name)} holds {quoted(value)}, which could be {choice}.")

    def _check_unit(self, name: str, column: Column) -> None:
        unit = column.parsed.unit if column.parsed else ""
        if unit and (earlier := self.units.setdefault(name, unit)) != unit:
            raise TableError(
                f"column {quoted(name)} of {self.origin.name} is in {quoted(unit)}, and earlier "
                f"rows were in {quoted(earlier)}; convert it."
            )

    def _take_notes(self, name: str, column: Column) -> None:
        if column.remark:
            self.notes[name, "kind"] = f"Column {quoted(name)} is text, because {column.remark}."
        if column.parsed is None:
            if column.alike:
                self.notes[name, "spelling"] = (
                    f"Column {quoted(name)} has both {listed(column.alike)}, "
                    "which count as different values."
                )
            return
        if unit := column.parsed.unit:
            how = "5% is read as 0.05" if unit == "%" else f"{quoted(unit)} is left off the numbers"
            self.notes[name, "unit"] = f"In column {quoted(name)}, {how}."
        if column.parsed.markers:
            self.markers |= dict.fromkeys(column.parsed.markers)
            self.notes[name, "markers"] = ""

    def sentences(self) -> list[str]:
        marked = [name for name, topic in self.notes if topic == "markers"]
        where = listed(marked) if len(marked) <= 3 else counted(len(marked), "column")
        missing = f"Read {listed(list(self.markers))} as missing in {where} (--text overrides)."
        return [*filter(None, self.notes.values()), *([missing] if marked else [])]
