"""Batches to CSV, TSV, xlsx or Parquet."""

import codecs
import errno
import os
import re
import stat
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from mmap import mmap
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from truefit.tables.atomic import atomic_write
from truefit.tables.cells import Row, as_text, is_text, matches
from truefit.tables.errors import TableError
from truefit.tables.frames import frame_cells
from truefit.tables.markers import FORMULA
from truefit.tables.names import tidy_names
from truefit.tables.numbers import parse_plain
from truefit.tables.sources import BLOCK_BYTES, PathLike

if TYPE_CHECKING:
    from xlsxwriter.worksheet import Worksheet

_LINES_AT_ONCE = 65_536
_HARMLESS = (  # a number with its unit, which calls nothing
    r"^\s*([-+]+|[-+]\p{Sc}?[\d.,' \x{a0}\x{202f}]+([eE][-+]?\d+)? ?([%\p{Sc}]|°?[\pL/]*))\s*$"
)
_SHEET_ROWS, _SHEET_COLUMNS = 1_048_576, 16_384  # Excel's limits
_WORKBOOK = {
    "constant_memory": True,
    "default_date_format": "yyyy-mm-dd hh:mm:ss",
    "remove_timezone": True,
    "nan_inf_to_errors": True,
}
_TERMINAL_CODES = r"[\x00-\x08\x0b-\x1f\x7f-\x9f]"
_NOT_WRITTEN = (".xls", ".xlsm", ".xlsb", ".ods", ".gz", ".bz2", ".xz", ".zip", ".json")


def write_batches(
    batches: Iterable[object],
    path: PathLike = "-",
    *,
    overwrite: bool = False,
    delimiter: str | None = None,
    decimal: str | None = None,
    titles: Sequence[Row] = (),
) -> int:
    """Write batches of rows to a file, which appears only once it is complete.

    Parameters
    ----------
    batches : iterable of data frames or Arrow tables
        All with the same columns.
    path : str or path
        Its extension says the format: .parquet, .xlsx, .tsv, or else CSV. "-" is standard output.
    overwrite : bool
        Whether an existing file may be replaced.
    delimiter, decimal : str, optional
        Those of a `Table`, to write CSV as the input had it. The latter is for columns of floats.
    titles : sequence of rows
        Those of a `Table`, to stand above the names. Parquet and standard output have none.

    Returns
    -------
    int
        The number of rows.
    """
    suffix = Path(path).suffix.lower()
    if suffix in _NOT_WRITTEN:
        raise TableError(f"{suffix} files are not written; use .csv, .tsv, .xlsx or .parquet.")
    tables = _alike(batches)
    if suffix == ".tsv":
        delimiter = "\t"
    elif delimiter in (None, " ") or (delimiter == "\t" and suffix == ".csv"):
        delimiter = ";" if decimal == "," else ","
    assert delimiter is not None
    if str(path) == "-":
        sys.stdout.flush()
        return _write_text(tables, _print, delimiter, decimal)
    with atomic_write(path, overwrite=overwrite) as file:
        if suffix in (".parquet", ".pq"):
            return _write_parquet(tables, file)
        if suffix == ".xlsx":
            return _write_workbook(tables, file, decimal, titles)
        rows = _write_text(tables, file.write, delimiter, decimal, titles)
        _mark_unicode(file)
        return rows


def _alike(batches: Iterable[object]) -> Iterator[pa.Table]:
    """At least one table, and all with the same columns."""
    names = None
    for batch in batches:
        table = frame_cells(batch).table
        names = names or table.column_names
        if table.column_names != names:
            raise TableError("the columns change from one batch to the next.")
        yield table
    if names is None:
        raise TableError("there are no rows to write.")


def _write_parquet(tables: Iterator[pa.Table], file: BinaryIO) -> int:
    from pyarrow.parquet import ParquetWriter

    first = next(tables)
    names = first.column_names
    names = names if len(set(names)) == len(names) else tidy_names(names)
    # A column that is empty so far can only be kept as text.
    types = (pa.string() if own == pa.null() else own for own in first.schema.types)
    rows = 0
    with ParquetWriter(file, pa.schema(zip(names, types, strict=True))) as writer:
        for table in chain([first], tables):
            try:
                writer.write_table(table.rename_columns(names).cast(writer.schema))
            except (ValueError, pa.ArrowException):
                raise TableError(
                    f"the columns change their types after row {rows:,}; write CSV instead."
                ) from None
            rows += len(table)
    return rows


def _write_workbook(
    tables: Iterator[pa.Table], file: BinaryIO, decimal: str | None, titles: Sequence[Row]
) -> int:
    from xlsxwriter import Workbook

    rows = 0
    # After an error the sheet's scratch file is still open, and Windows cannot delete it.
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        book = Workbook(file, _WORKBOOK | {"tmpdir": scratch})
        sheet = book.add_worksheet()
        sheet.add_write_handler(str, _write_string)
        for table in tables:
            if len(titles) + rows + len(table) >= _SHEET_ROWS or table.num_columns > _SHEET_COLUMNS:
                raise TableError(
                    f"a sheet holds {_SHEET_ROWS:,} rows and {_SHEET_COLUMNS:,} columns; "
                    "write .csv or .parquet instead."
                )
            if not rows:
                for at, cells in enumerate([*titles, table.column_names]):
                    sheet.write_row(at, 0, cells)
            for row in zip(*(_sheet_cells(each, decimal) for each in table.columns), strict=True):
                rows += 1
                if sheet.write_row(len(titles) + rows, 0, row):
                    raise TableError(f"row {rows:,} has too long a cell; write .csv instead.")
        book.close()
    return rows


def _write_string(sheet: "Worksheet", row: int, column: int, text: str, *_: object) -> int:
    """Left to itself, XlsxWriter makes formulas and links of text."""
    return int(sheet.write_string(row, column, text)) if text else 0


def _sheet_cells(column: pa.ChunkedArray, decimal: str | None) -> list[object]:
    """Typed values stay so. In a column of text that is mostly plain numbers, those are numbers."""
    if pa.types.is_primitive(column.type) and not pa.types.is_duration(column.type):
        return [None if value != value else value for value in column.to_pylist()]
    text = as_text(column).cast(pa.string())
    plain = matches(text, rf"^-?(0|[1-9]\d{{0,14}})([{decimal or '.'}]\d+)?$")
    if plain.sum() * 2 < matches(text, r"\S").sum() or matches(text, r"^0\d+$").any():
        return list(text.to_pylist())
    cells = zip(text.to_pylist(), plain, strict=True)
    return [float(cell.replace(",", ".")) if is_number else cell for cell, is_number in cells]


def _print(data: bytes) -> None:
    if sys.stdout.isatty() or not hasattr(sys.stdout, "buffer"):  # a terminal or a notebook
        print(re.sub(_TERMINAL_CODES, "\ufffd", data.decode()), end="", flush=True)
        return
    out = sys.stdout.buffer
    # A file may be opened in Excel. The next program in a pipe wants no mark.
    if not data.isascii() and _is_empty_file(out):
        data = codecs.BOM_UTF8 + data
    rest = memoryview(data)
    try:
        while rest:  # unbuffered output may take only a part, and fail at the next try
            rest = rest[out.write(rest) :]
        out.flush()
    except OSError as error:
        if error.errno == errno.EINVAL:  # how Windows reports a pipe whose reader has gone
            raise BrokenPipeError from None
        raise


def _is_empty_file(stream: BinaryIO) -> bool:
    """The position would not tell: it is 0 in a pipe on Windows, and in a file opened by `>>`."""
    try:
        status = os.fstat(stream.fileno())
    except OSError:  # a stream in memory
        return False
    return stat.S_ISREG(status.st_mode) and not status.st_size


def _mark_unicode(file: BinaryIO) -> None:
    """Excel reads UTF-8 only after a byte-order mark. Other programs prefer ASCII without one."""
    size = file.tell()
    file.seek(0)
    if not all(map(bytes.isascii, iter(partial(file.read, BLOCK_BYTES), b""))):
        file.seek(size)
        room = file.write(codecs.BOM_UTF8)
        file.flush()
        with mmap(file.fileno(), 0) as content:
            content.move(room, 0, size)
            content[:room] = codecs.BOM_UTF8


def _write_text(
    tables: Iterator[pa.Table],
    write: Callable[[bytes], object],
    delimiter: str,
    decimal: str | None,
    titles: Sequence[Row] = (),
) -> int:
    def line(cells: Row) -> bytes:
        fields = _fields(pa.chunked_array([cells], pa.string()), delimiter, decimal)
        return f"{delimiter.join(fields.to_pylist())}\n".encode()

    def lines(columns: list[pa.ChunkedArray]) -> bytes:
        fields = [_fields(column, delimiter, decimal) for column in columns]
        text = pc.binary_join_element_wise(*fields, delimiter)
        if len(fields) == 1:  # a blank line would be no row
            text = pc.if_else(pc.equal(text, ""), '""', text)
        return b"\n".join([*text.cast(pa.binary()).to_pylist(), b""])

    rows = 0
    for index, table in enumerate(tables):
        pending = b"" if index else b"".join(map(line, [*titles, table.column_names]))
        for start in range(0, max(1, len(table)), _LINES_AT_ONCE):
            write(pending + lines(table.slice(start, _LINES_AT_ONCE).columns))
            pending = b""
        rows += len(table)
    return rows


def _fields(column: pa.ChunkedArray, delimiter: str, decimal: str | None) -> pa.ChunkedArray:
    """A column's cells as they stand in the file."""
    text = as_text(column).cast(pa.string()).fill_null("")
    if decimal == "," and pa.types.is_floating(column.type):
        text = pc.replace_substring(text, ".", ",")
    characters = b"".join(chunk.buffers()[2] or b"" for chunk in text.chunks)
    could_be_formula = is_text(column) or not pa.types.is_primitive(column.type)
    signed = any(sign in characters for sign in b"-+=@")
    if could_be_formula and signed and not parse_plain(text, "."):
        formula = matches(text, f"^{FORMULA}") & ~matches(text, _HARMLESS)
        text = pc.if_else(formula, pc.binary_join_element_wise("'", text, ""), text)
    # Any of these may be the delimiter of the spreadsheet that opens the file.
    special = f'"\r\n\t;{delimiter}' + ("" if decimal == "," else ",")
    if any(character.encode() in characters for character in special):
        enclosed = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
        pattern = "|".join(f"\\x{{{ord(character):x}}}" for character in special)
        text = pc.if_else(pc.match_substring_regex(text, pattern), enclosed, text)
    return text
