"""Batches to CSV, TSV or Parquet."""

import codecs
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from truefit.tables.atomic import atomic_write
from truefit.tables.cells import as_text, is_text
from truefit.tables.errors import TableError
from truefit.tables.formats import frame_cells
from truefit.tables.names import tidy_names
from truefit.tables.numbers import parse_plain
from truefit.tables.sources import BLOCK_BYTES, PathLike

_LINES_AT_ONCE = 65_536
_FORMULA = r"^\s*[-+=@]"
_HARMLESS = r"^\s*([-+]+|[-+]\p{Sc}?[\d.,' \x{a0}\x{202f}]+([eE][-+]?\d+)? ?[%\p{Sc}]?)\s*$"
_TERMINAL_CODES = r"[\x00-\x08\x0b-\x1f\x7f-\x{9f}]"
_NOT_WRITTEN = (".xlsx", ".xls", ".xlsm", ".xlsb", ".ods", ".gz", ".bz2", ".xz", ".zip", ".json")


def write_batches(
    batches: Iterable[Any],
    path: PathLike = "-",
    *,
    overwrite: bool = False,
    delimiter: str | None = None,
    decimal: str | None = None,
) -> int:
    """Write frames or Arrow tables with the same columns, and return the number of rows.

    A `path` that ends in .parquet gets Parquet, .tsv gets tabs, and any other CSV; "-" is standard
    output. A file appears only once it is complete. To write CSV as the input had it, pass on
    `Table.delimiter` and `Table.decimal`; the latter applies to columns of floats.
    """
    suffix = Path(path).suffix.lower()
    if suffix in _NOT_WRITTEN:
        raise TableError(f"{suffix} files are not written; use .csv, .tsv or .parquet.")
    tables = (frame_cells(batch).table for batch in batches)
    if suffix == ".tsv":
        delimiter = "\t"
    elif delimiter in (None, " ") or (delimiter == "\t" and suffix == ".csv"):
        delimiter = ";" if decimal == "," else ","
    assert delimiter is not None
    if str(path) == "-":
        sys.stdout.flush()
        return _write_text(tables, _Stream(sys.stdout.buffer), delimiter, decimal)
    with atomic_write(path, overwrite=overwrite) as file:
        if suffix in (".parquet", ".pq"):
            return _write_parquet(tables, file)
        return _write_text(tables, _SavedText(file), delimiter, decimal)


def _write_parquet(tables: Iterator[pa.Table], file: BinaryIO) -> int:
    from pyarrow.parquet import ParquetWriter

    rows, writer = 0, None
    with ExitStack() as stack:
        for table in tables:
            if len(set(table.column_names)) < table.num_columns:
                table = table.rename_columns(tidy_names(table.column_names))
            if writer is None:  # a column that is empty so far can only be kept as text
                fields = [
                    f.with_type(pa.string()) if f.type == pa.null() else f for f in table.schema
                ]
                writer = stack.enter_context(ParquetWriter(file, pa.schema(fields)))
            try:
                writer.write_table(table.cast(writer.schema))
            except (ValueError, pa.ArrowException):
                raise TableError(
                    f"the columns change their types after row {rows:,}; write CSV instead."
                ) from None
            rows += len(table)
    if writer is None:
        raise TableError("there are no rows to write.")
    return rows


class _Stream:
    def __init__(self, file: BinaryIO) -> None:
        self.file = file

    def write(self, data: bytes) -> None:
        # Redirected to a file, it may be opened in Excel. The next program in a pipe wants no mark.
        at_start = not self.file.isatty() and self.file.seekable() and self.file.tell() == 0
        rest = memoryview(codecs.BOM_UTF8 + data if at_start and not data.isascii() else data)
        while rest:  # unbuffered output may take only a part, and fail at the next try
            rest = rest[self.file.write(rest) :]
        self.file.flush()


class _SavedText(_Stream):
    """Excel reads UTF-8 only after a byte-order mark. Other programs prefer ASCII without one."""

    marked = False

    def write(self, data: bytes) -> None:
        if not self.marked and not data.isascii():
            self._insert_mark()
        self.file.write(data)

    def _insert_mark(self) -> None:
        self.marked, carried = True, codecs.BOM_UTF8
        self.file.seek(0)
        while block := self.file.read(BLOCK_BYTES):
            self.file.seek(-len(block), 1)
            moved = carried + block
            self.file.write(moved[: len(block)])
            carried = moved[len(block) :]
        self.file.write(carried)


def _write_text(
    tables: Iterator[pa.Table], out: _Stream, delimiter: str, decimal: str | None
) -> int:
    def lines(columns: list[pa.ChunkedArray]) -> bytes:
        fields = [_fields(column, delimiter, decimal) for column in columns]
        text = pc.binary_join_element_wise(*fields, delimiter)
        if len(fields) == 1:  # a blank line would be no row
            text = pc.if_else(pc.equal(text, ""), '""', text)
        if out.file.isatty():
            text = pc.replace_substring_regex(text, _TERMINAL_CODES, "\ufffd")
        return b"\n".join([*text.cast(pa.binary()).to_pylist(), b""])

    rows, header = 0, None
    for table in tables:
        pending = b""
        if header is None:
            header = table.column_names
            pending = lines([pa.chunked_array([[name]]) for name in header])
        elif table.column_names != header:
            raise TableError(f"the columns change after row {rows:,}.")
        for start in range(0, max(1, len(table)), _LINES_AT_ONCE):
            out.write(pending + lines(table.slice(start, _LINES_AT_ONCE).columns))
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
        formula = pc.and_not(
            pc.match_substring_regex(text, _FORMULA), pc.match_substring_regex(text, _HARMLESS)
        )
        text = pc.if_else(formula, pc.binary_join_element_wise("'", text, ""), text)
    # Any of these may be the delimiter of the spreadsheet that opens the file.
    special = f'"\r\n\t;{delimiter}' + ("" if decimal == "," else ",")
    if any(character.encode() in characters for character in special):
        enclosed = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
        pattern = "|".join(f"\\x{{{ord(character):x}}}" for character in special)
        text = pc.if_else(pc.match_substring_regex(text, pattern), enclosed, text)
    return text
