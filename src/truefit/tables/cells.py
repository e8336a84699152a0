"""What every format's reader hands over: cells as they were typed, and where they stood."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from truefit.tables.options import Kind

Row = Sequence[str]


@dataclass(frozen=True)
class Layout:
    """Where the table starts in a text file or a sheet. Rows are counted from 0."""

    sample: Sequence[Row]  # the file's first rows, without padding
    titles: Sequence[Row]  # the rows above the table, as they were typed
    names: list[str] | None
    start: int  # the first row below the names
    first_record: int  # which is later where further headings follow the names
    value_columns: list[int]  # that hold numbers or dates


@dataclass
class Origin:
    """What is learnt about a file. Its batches share one."""

    name: str
    how: list[str] = field(default_factory=list)  # phrases for the summary line
    notes: dict[str, str] = field(default_factory=dict)  # by topic
    delimiter: str | None = None
    encoding: str | None = None
    layout: Layout | None = None  # None for a format that holds nothing but records
    declared: dict[int, Kind] = field(default_factory=dict)  # by column position
    sparse: bool = False  # a feature that the file never mentions is zero
    sectioned: bool = False  # headings part the records
    overlong: list[int] = field(default_factory=list)  # rows with more cells than the table
    skipped: dict[str, tuple[int, str]] = field(default_factory=dict)  # a count, and the first

    @property
    def has_header(self) -> bool:
        return self.layout is None or self.layout.names is not None


@dataclass(frozen=True)
class Cells:
    """Rows of one file. The table's column names are the header as it was typed."""

    table: pa.Table
    rows: np.ndarray  # as a spreadsheet would number them
    origin: Origin
    aside: np.ndarray | None = None  # the numbers of the rows that are no records, such as totals

    @staticmethod
    def joined(parts: Sequence["Cells"]) -> "Cells":
        table = pa.concat_tables(part.table for part in parts)
        return Cells(table, np.concatenate([part.rows for part in parts]), parts[0].origin)

    def row(self, index: int) -> Row:
        return [spelled(column[index].as_py()).strip() for column in self.table.columns]

    def keep(self, wanted: np.ndarray) -> "Cells":
        if wanted.all():
            return self
        table = self.table.filter(wanted) if wanted.any() else self.table.slice(0, 0)
        return replace(self, table=table, rows=self.rows[wanted])

    def records(self) -> "Cells":
        if self.aside is None:
            return self
        return replace(self.keep(~np.isin(self.rows, self.aside)), aside=None)


def is_text(column: pa.ChunkedArray) -> bool:
    return bool(pa.types.is_string(column.type) or pa.types.is_large_string(column.type))


def flags(mask: pa.ChunkedArray | pa.Array) -> np.ndarray:
    """An Arrow mask for NumPy, with null as False."""
    return np.array(mask.fill_null(False).to_numpy(zero_copy_only=False), dtype=bool)


def matches(text: pa.ChunkedArray, pattern: str, never: str | None = None) -> np.ndarray:
    """`never` is a range of first characters, such as "09", whose cells need not be searched.

    Of the other cells, each spelling is then searched once.
    """
    if never is None:
        return flags(pc.match_substring_regex(text, pattern))
    found = flags(pc.or_(pc.less(text, never[0]), pc.greater_equal(text, chr(ord(never[1]) + 1))))
    if found.any():
        rest = text.filter(found)
        distinct = rest.unique()
        found[found] = flags(pc.is_in(rest, distinct.filter(matches(distinct, pattern))))
    return found


def blank_cells(column: pa.ChunkedArray) -> np.ndarray:
    absent = flags(column.is_null(nan_is_null=True))
    return absent | matches(column, r"^[\s\pZ]*$", never="!~") if is_text(column) else absent


def blank_rows(table: pa.Table) -> np.ndarray:
    blank = np.ones(len(table), dtype=bool)
    for column in table.columns:
        if not (left := np.flatnonzero(blank)).size:
            break
        blank[left] = blank_cells(column if len(left) == len(blank) else column.take(left))
    return blank


def spelled(value: object) -> str:
    """A Python value as a spreadsheet shows it: 3.0 is 3."""
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, float):
        return str(value).removesuffix(".0") if value == value else ""
    return "" if value is None else str(value)


def column_of(values: Sequence[object]) -> pa.Array:
    """Python values, None for missing, as a column: of their own type if they share one."""
    if len(set(map(type, values)) - {type(None)}) == 1:
        try:
            column = pa.array(values)
            if not pa.types.is_nested(column.type):
                return column
        except (pa.ArrowException, OverflowError):
            pass
    cells = [None if value is None else spelled(value) for value in values]
    for at, value in enumerate(values):  # beside the text "2,5", 1.234 must not become 1234
        if isinstance(value, float) and re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", str(value)):
            cells[at] = f"{value}0"
    return pa.array(cells, pa.string())


def _spelled_span(span: timedelta) -> str:
    """As a spreadsheet shows a duration: 26:03:00."""
    hours, rest = divmod(abs(span), timedelta(hours=1))
    fraction = f".{rest.microseconds:06}".rstrip(".0")
    sign = "-" if span < timedelta(0) else ""
    return f"{sign}{hours}:{rest.seconds // 60:02}:{rest.seconds % 60:02}{fraction}"


def as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Any column as text. Whole numbers have no point or exponent, and dates no midnight."""
    if is_text(column):
        return column
    if pa.types.is_timestamp(column.type) and column.type.tz is None:
        return pc.replace_substring_regex(column.cast(pa.string()), r"( 00:00:00)?(\.0+)?$", "")
    if pa.types.is_time(column.type):
        return pc.replace_substring_regex(column.cast(pa.string()), r"\.0+$", "")
    if pa.types.is_duration(column.type):  # Arrow would give a count of its own ticks
        spans = [None if span is None else _spelled_span(span) for span in column.to_pylist()]
        return pa.chunked_array([spans], pa.string())
    try:
        text = column.cast(pa.string())
    except pa.ArrowException:
        values = [None if value is None else spelled(value) for value in column.to_pylist()]
        return pa.chunked_array([values], pa.string())
    if pa.types.is_floating(column.type):
        numbers = column.cast(pa.float64())
        whole = pc.and_(pc.equal(pc.floor(numbers), numbers), pc.less(pc.abs(numbers), 2.0**53))
        digits = pc.if_else(whole, numbers, 0.0).cast(pa.int64()).cast(pa.string())
        return pc.if_else(pc.is_nan(numbers), None, pc.if_else(whole, digits, text))
    return text
