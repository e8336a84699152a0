"""Delimited text, and ARFF, which is delimited text below a list of attributes."""

import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path
from statistics import mode

import numpy as np
import pyarrow as pa
import pyarrow.csv

from truefit.compute.threads import thread_budget
from truefit.phrases import counted
from truefit.tables.cells import Cells, Origin, blank_rows, flags
from truefit.tables.dialect import Dialect, aligned_from, detect_dialect
from truefit.tables.errors import TableError, check_cells, check_columns
from truefit.tables.layout import SAMPLE_ROWS, Layout, find_layout, looks_like_value
from truefit.tables.options import ReadOptions
from truefit.tables.rows import whole_rows
from truefit.tables.shortcut import read_quickly
from truefit.tables.trimming import trim

_PARSE_BYTES = 1 << 20  # one thread's share of a block at a time
_COLUMN_BYTES = 4 << 10  # or this for each column, since every share gives each a chunk
_SAMPLE_BYTES = 256 << 10  # of very wide rows, a few are enough
_LEAST_SAMPLED = 30  # rows, which leaves room for titles
_DELIMITERS = {",": "comma", ";": "semicolon", "\t": "tab", " ": "space", "|": "pipe"}
_ATTRIBUTE = re.compile(
    r"""^[ \t]*@attribute\s+(?:'((?:[^'\\]|\\.)*)'|"([^"]*)"|([^\s{]+))\s*(\{|\w+)""", re.I | re.M
)


def _first_lines(block: bytes, skipped: int) -> list[bytes]:
    lines = []
    for line in islice(re.finditer(rb"([^\r\n]*)(\r\n?|\n|\Z)", block), skipped, None):
        lines.append(line[1])
        if len(lines) == SAMPLE_ROWS or (
            len(lines) >= _LEAST_SAMPLED and line.end() > _SAMPLE_BYTES
        ):
            break
    return lines


def read_delimited(
    first: bytes, rest: Iterator[bytes], options: ReadOptions, origin: Origin, path: Path | None
) -> Iterator[Cells]:
    """With the `path` of a UTF-8 file, numbers may come as floats, and all in one batch."""
    lines = _first_lines(first, options.skip_rows or 0)
    delimiter = options.delimiter
    if hint := re.match(rb'"?sep=([ -~\t])"?[,;]*(?=[\r\n])', first):  # a line meant for Excel
        delimiter, first = delimiter or hint[1].decode(), first[hint.end() :]
    dialect = detect_dialect(lines, delimiter)
    blocks = whole_rows(chain([first], rest), dialect, origin.name)
    first = next(blocks, b"")
    rows = list(islice(dialect.rows(first), (options.skip_rows or 0) + len(lines)))
    check_columns(max(map(len, rows), default=0), origin.name)
    if dialect.delimiter == " " and options.skip_rows is None:
        _narrow_preamble(rows, aligned_from(lines))
    layout = find_layout(rows, options, origin)
    header = _header(rows, layout, dialect)
    origin.delimiter = dialect.delimiter
    name = _DELIMITERS.get(dialect.delimiter, repr(dialect.delimiter))
    origin.how.append(f"{name}-separated text" if len(header) > 1 else "text")
    parsed = _parse(
        chain([first], blocks), dialect, header, layout.start, origin, options.blank_rows
    )
    if path and len(rows[-1]) == len(header):
        parse_text = partial(_parse_any_block, dialect=dialect, source=origin.name)
        if columns := read_quickly(path, dialect, rows, layout.start, origin, parse_text):
            numbers = np.arange(len(columns[0])) + layout.start + 1
            parsed = iter([Cells(pa.table(columns, names=header), numbers, origin)])
    yield from map(_check_short_rows, trim(parsed, options))


def _header(rows: list[list[str]], layout: Layout, dialect: Dialect) -> list[str]:
    body = [row for row in rows[layout.start :] if any(row)]
    widths = list(map(len, body)) or [0]
    if layout.header is None:
        return [""] * (mode(widths) if dialect.delimiter == " " else max(widths))
    header = rows[layout.header]
    if dialect.delimiter == " " and _is_introduced(header, mode(widths)):
        return header[1:]
    one_short = set(widths) == {len(header) + 1} and any(row[-1] for row in body)
    return ["", *header] if one_short and dialect.delimiter in " \t" else header  # R's row names


def _is_introduced(header: list[str], width: int) -> bool:
    """As in "# x y" and "Data: x y"."""
    return len(header) == width + 1 > 1 and header[0].endswith(("#", ":", "%"))


def _narrow_preamble(rows: list[list[str]], start: int) -> None:
    """Prose splits at blanks as data does, so join again the lines above a block of numbers."""
    block = [row for row in rows[start:] if row]
    if len(block) < 3 or not all(map(looks_like_value, block[-1])):
        return
    above = [at for at in range(start) if rows[at]]
    width = len(block[-1])
    if sum(len(rows[at]) == width for at in above) * 2 >= len(above):
        return  # these are rows of the table, and the odd one is an error to report
    if above and _is_introduced(rows[above[-1]], width):
        del rows[above.pop()][0]
    elif above and len(rows[above[-1]]) == width - 1 > 1:
        above.pop()
    for at in above:
        rows[at] = [" ".join(rows[at])]


def read_arff(first: bytes, rest: Iterator[bytes], origin: Origin) -> Iterator[Cells]:
    mark = re.search(rb"(?i)(?<![^\r\n])[ \t]*@data[ \t]*(?=[\r\n])", first)
    preamble = first[: mark.end()].decode().splitlines() if mark else []
    attributes = _ATTRIBUTE.findall("\n".join(preamble))
    if not mark or not attributes:
        raise TableError(f"{origin.name} is not ARFF: it lacks @attribute lines or @data.")
    check_columns(len(attributes), origin.name)
    data = b"\n" * (len(preamble) - 1) + first[mark.end() :]
    if re.search(rb"[\r\n]\s*\{", data[: 1 << 16]):
        raise TableError(f"{origin.name} is sparse ARFF; save it as plain ARFF, CSV or LIBSVM.")
    for position, (*_, declared) in enumerate(attributes):
        if declared.lower() in ("{", "string"):
            origin.declared[position] = "text"
    origin.how.append("ARFF")
    dialect = Dialect(",", max("'\"", key=lambda quote: data.count(quote.encode())), "\\")
    lines = whole_rows(chain([data], rest), Dialect(",", "\0"), origin.name)
    uncommented = (re.sub(rb"(?<![^\r\n])%[^\r\n]*", b"", block) for block in lines)
    header = ["".join(spellings) for *spellings, _ in attributes]
    blocks = whole_rows(uncommented, dialect, origin.name)
    parsed = _parse(blocks, dialect, header, 0, origin)
    yield from map(_check_short_rows, trim(parsed, ReadOptions(footer_rows=0)))


def _parse(
    blocks: Iterable[bytes],
    dialect: Dialect,
    header: list[str],
    start: int,
    origin: Origin,
    blanks_count: bool | None = None,
) -> Iterator[Cells]:
    done, width = 0, len(header)
    for block in blocks:
        table = _parse_any_block(block, width, dialect, origin.name)
        rows = np.arange(done + 1, done + len(table) + 1)
        skipped, done = min(max(0, start - done), len(table)), done + len(table)
        table, rows = table.slice(skipped), rows[skipped:]
        extra = table.select(range(width, table.num_columns))
        if extra.num_columns and not (fits := blank_rows(extra)).all():
            raise TableError(
                f"row {rows[fits.argmin()]:,} of {origin.name} has more cells than the "
                f"{counted(width, 'column')} of the table; put quotes around a cell that holds "
                "the delimiter, or set --delimiter or --skip-rows."
            )
        cells = Cells(table.select(range(width)).rename_columns(header), rows, origin)
        if blanks_count and width > 1 and blank_rows(table).any():
            # Arrow reads an empty line as it does ",,", and only the latter is a record.
            cells = cells.keep(np.fromiter(map(bool, dialect.rows(block)), bool)[skipped:])
        yield cells


def _parse_any_block(block: bytes, width: int, dialect: Dialect, source: str) -> pa.Table:
    try:
        return _parse_block(block, dialect, width, max(_PARSE_BYTES, _COLUMN_BYTES * width))
    except pa.ArrowInvalid:  # a row with more cells than the header, or a very long one
        widths = list(map(len, dialect.rows(block)))
    check_cells(len(widths), max(width, *widths), source)
    try:
        return _parse_block(block, dialect, max(width, *widths), len(block) + 1)
    except pa.ArrowInvalid:
        raise TableError(f"{source} does not split into rows; check its quotes.") from None


def _parse_block(block: bytes, dialect: Dialect, width: int, share: int) -> pa.Table:
    """Every row, blank ones too, so that rows can be numbered. A cell that is absent is null."""
    names = list(map(str, range(width)))
    threads = len(block) > share and thread_budget() > 1
    return pyarrow.csv.read_csv(
        pa.py_buffer(block),
        pyarrow.csv.ReadOptions(column_names=names, block_size=share, use_threads=threads),
        pyarrow.csv.ParseOptions(
            delimiter=dialect.delimiter,
            quote_char=dialect.quote,
            escape_char=dialect.escape or False,
            newlines_in_values=dialect.quote.encode() in block,
            ignore_empty_lines=False,
            pad_short_rows=True,
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()), check_utf8=False
        ),
    )


def _check_short_rows(batch: Cells) -> Cells:
    records, names, origin = batch.records(), batch.table.column_names, batch.origin
    last = max((at for at, name in enumerate(names) if name.strip()), default=len(names) - 1)
    if not records.table.column(last).null_count:
        return batch
    row = records.rows[flags(records.table.column(last).is_null()).argmax()]
    if origin.delimiter == " ":
        raise TableError(
            f"row {row:,} of {origin.name} has fewer than {last + 1} cells, and spaces do not "
            "show which are missing; write NA in the gaps, or set --delimiter or --skip-rows."
        )
    if not any(note.startswith("Rows that end early") for note in origin.notes):
        origin.note(f"Rows that end early, such as row {row:,}, are missing their last values.")
    return batch
