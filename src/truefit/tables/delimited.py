"""Delimited text, split into cells by Arrow."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from statistics import mode

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from truefit.advice import Advice, Option
from truefit.compute.threads import thread_budget
from truefit.phrases import counted
from truefit.tables.cells import Cells, Layout, Origin, blank_rows, flags
from truefit.tables.dialect import Dialect, aligned_from, detect_dialect
from truefit.tables.errors import TableError, check_cells, check_columns
from truefit.tables.layout import SAMPLE_ROWS, find_layout, looks_like_value
from truefit.tables.markers import COMMENT, FORMULA
from truefit.tables.options import ReadOptions
from truefit.tables.rows import whole_rows

_PARSE_BYTES = 1 << 20  # one thread's share of a block at a time
_COLUMN_BYTES = 4 << 10  # or this for each column, since every share gives each a chunk
_SAMPLE_BYTES = 256 << 10  # of very wide rows, a few are enough
_LEAST_SAMPLED = 30  # rows, which leaves room for titles
_DELIMITERS = {",": "comma", ";": "semicolon", "\t": "tab", " ": "space", "|": "pipe"}
_GUARDED = f"^'({FORMULA})"


def _first_lines(block: bytes, skipped: int) -> list[bytes]:
    """A sample, in which the comments at the top do not count."""
    lines: list[bytes] = []
    comments = 0
    for line in islice(re.finditer(rb"([^\r\n]*)(\r\n?|\n|\Z)", block), skipped, None):
        if len(lines) == comments and re.match(COMMENT.encode(), line[1] or b"#"):
            comments += 1
        lines.append(line[1])
        enough = _LEAST_SAMPLED if line.end() > _SAMPLE_BYTES else comments + SAMPLE_ROWS
        if len(lines) >= enough:
            break
    return lines


def read_delimited(
    first: bytes, rest: Iterator[bytes], options: ReadOptions, origin: Origin
) -> Iterator[Cells]:
    lines = _first_lines(first, options.skip_rows or 0)
    delimiter = options.delimiter
    if hint := re.match(rb'"?sep=([ -~\t])"?[,;]*(?=[\r\n])', first):  # a line meant for Excel
        delimiter, first = delimiter or hint[1].decode(), first[hint.end() :]
    dialect = detect_dialect(lines, delimiter)
    blocks = whole_rows(chain([first], rest), dialect, origin.name)
    first = next(blocks, b"")
    rows = list(islice(dialect.rows(first), (options.skip_rows or 0) + len(lines)))
    check_columns(max(map(len, rows), default=0), origin.name)
    if b"'" in first:
        rows = [[re.sub(_GUARDED, r"\1", cell) for cell in row] for row in rows]
    if dialect.delimiter == " " and options.skip_rows is None:
        _narrow_preamble(rows, aligned_from(lines))
    layout = origin.layout = find_layout(rows, options, origin)
    header = _header(rows, layout, dialect)
    origin.delimiter = dialect.delimiter
    name = _DELIMITERS.get(dialect.delimiter, repr(dialect.delimiter))
    origin.how.append(f"{name}-separated text" if len(header) > 1 else "text")
    blocks = chain([first], blocks)
    return parse_rows(blocks, dialect, header, layout.start, origin, bool(options.blank_rows))


def _header(rows: list[list[str]], layout: Layout, dialect: Dialect) -> list[str]:
    body = [row for row in rows[layout.first_record :] if any(row)]
    widths = list(map(len, body)) or [0]
    if (header := layout.names) is None:
        return [""] * (mode(widths) if dialect.delimiter == " " else max(widths))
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
    if _is_introduced(rows[above[-1]], width) or len(rows[above[-1]]) == width - 1 > 1:
        above.pop()  # the header
    for at in above:
        rows[at] = [" ".join(rows[at])]


def parse_rows(
    blocks: Iterable[bytes],
    dialect: Dialect,
    header: list[str],
    start: int,
    origin: Origin,
    blanks_count: bool = False,
) -> Iterator[Cells]:
    """The cells below the first `start` rows. Those that a row lacks are null."""
    done = 0
    for block in blocks:
        try:
            columns = _parse_block(block, dialect, len(header))
        except pa.ArrowInvalid:  # rows of other lengths, or a very long one
            check_cells(block.count(b"\n"), len(header), origin.name)
            columns, overlong = _parse_ragged(block, dialect, len(header))
            origin.overlong += [done + at + 1 for at in overlong]
        if b"'" in block and dialect.quote != "'":
            columns = list(map(_unguarded, columns))
        table = pa.table(columns, names=header)
        cells = Cells(table, np.arange(done + 1, done + len(table) + 1), origin)
        done += len(table)
        if blanks_count and len(header) > 1 and blank_rows(table).any():
            # Arrow reads an empty line as it does ",,", and only the latter is a record.
            cells = cells.keep(np.fromiter(map(bool, dialect.rows(block)), bool))
        above = int(cells.rows.searchsorted(start, "right"))
        yield Cells(cells.table.slice(above), cells.rows[above:], origin)


def _unguarded(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if not pc.any(pc.starts_with(column, "'")).as_py():
        return column
    return pc.replace_substring_regex(column, _GUARDED, r"\1")


def _parse_ragged(block: bytes, dialect: Dialect, width: int) -> tuple[list[pa.Array], list[int]]:
    """The columns, and the rows with too many cells. As in a remark, their last takes the rest."""
    cells: list[str | None] = []
    overlong = []
    for at, row in enumerate(dialect.rows(block)):
        if len(row) > width and "".join(row[width:]).strip():
            overlong.append(at)
            row[width - 1] = dialect.delimiter.join(row[width - 1 :])
        cells += row[:width]
        cells += [None] * (width - len(row))
    return [pa.array(cells[at::width], pa.string()) for at in range(width)], overlong


def _parse_block(block: bytes, dialect: Dialect, width: int) -> list[pa.ChunkedArray]:
    """Every row, blank ones too, so that rows can be numbered."""
    names = list(map(str, range(width)))
    share = max(_PARSE_BYTES, _COLUMN_BYTES * width)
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
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()), check_utf8=False
        ),
    ).columns


def check_row_lengths(batch: Cells) -> Cells:
    """Refuse a record with too many cells, and note those with too few."""
    origin = batch.origin
    if origin.delimiter is None:
        return batch
    records = batch.records()
    names = batch.table.column_names
    last = max((at for at, name in enumerate(names) if name.strip()), default=len(names) - 1)
    short = records.rows[flags(records.table.column(last).is_null())]
    if (overlong := records.rows[np.isin(records.rows, origin.overlong)]).size:
        fault = (
            f"row {overlong[0]:,} of {origin.name} has more cells than the "
            f"{counted(len(names), 'column')} of the table; put quotes around a cell that holds "
            f"the delimiter, which was taken to be {origin.delimiter!r}"
        )
    elif short.size and origin.delimiter == " ":
        fault = (
            f"row {short[0]:,} of {origin.name} has fewer than {last + 1} cells, and the spaces "
            "that were taken for the delimiter do not show which are missing; write NA in the gaps"
        )
    else:
        if short.size:
            note = f"Rows that end early, such as row {short[0]:,}, are missing their last values."
            origin.notes.setdefault("short rows", note)
        return batch
    way_out = (", or pass ", Option("skip_bad_rows", True)) if origin.layout else ()
    raise TableError(Advice(fault, *way_out, "."))
