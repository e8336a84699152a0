"""Spreadsheets: xlsx, xlsb, xls and ods."""

import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from itertools import zip_longest
from typing import IO

import numpy as np
import pyarrow as pa
import python_calamine as calamine

from truefit.advice import overridable
from truefit.phrases import listed, quoted
from truefit.tables.cells import Cells, Origin, column_of, spelled
from truefit.tables.errors import TableError, check_cells, check_expansion
from truefit.tables.layout import SAMPLE_ROWS, find_layout
from truefit.tables.options import ReadOptions
from truefit.tables.sources import Source

_Range = tuple[tuple[int, int], tuple[int, int]]  # the first and the last row and column


def read_workbook(source: Source, options: ReadOptions, origin: Origin) -> Iterator[Cells]:
    try:
        file = source.in_memory()
        if source.stream.head.startswith(b"PK"):
            _check_archive(file, origin.name)
        file.seek(0)
        book = calamine.CalamineWorkbook.from_filelike(file)
        sheet = _choose_sheet(book, options, origin)
        check_cells(sheet.total_height, sheet.total_width, origin.name)
        grid = sheet.to_python(skip_empty_area=False, empty_as_none=True)
        try:
            _fill_merged(grid, sheet.merged_cell_ranges)
        except calamine.MergedCellsNotSupported:
            _fill_merged(grid, _merged_in_ods(file, book.sheet_names.index(sheet.name)))
    except calamine.PasswordError:
        raise TableError(f"{origin.name} has a password; save a copy without one.") from None
    except (calamine.CalamineError, zipfile.BadZipFile, zlib.error, RuntimeError):
        raise TableError(f"{origin.name} is not a workbook, or is damaged.") from None
    sample = [list(map(spelled, row)) for row in grid[: (options.skip_rows or 0) + SAMPLE_ROWS]]
    layout = origin.layout = find_layout(sample, options, origin)
    columns = [column_of(values) for values in zip_longest(*grid[layout.start :])]
    if columns:
        table = pa.table(columns, names=layout.names or [""] * len(columns))
        yield Cells(table, np.arange(layout.start + 1, len(grid) + 1), origin)


def _fill_merged(grid: list[list], ranges: Iterable[_Range]) -> None:
    """A merged cell's value stands for all that it covers, unless it is alone, as a title is."""
    for (top, left), (bottom, right) in ranges:
        first = grid[top] if top < len(grid) else []
        if left < len(first) and len(first) - first.count(None) > 1:
            for row in grid[top : bottom + 1]:
                row[left : right + 1] = [first[left]] * len(row[left : right + 1])


def _merged_in_ods(file: IO[bytes], position: int) -> Iterator[_Range]:
    with zipfile.ZipFile(file) as archive:
        sheet = re.split(rb"<table:table\s", archive.read("content.xml"))[position + 1]
    if b"-spanned" not in sheet:
        return
    row = next_row = column = 0
    for tag in re.finditer(rb"<table:(?:covered-)?table-(row|cell)(\s[^>]*)?/?>", sheet):
        counts = {name: int(n) for name, n in re.findall(rb'number-([\w-]+)="(\d+)"', tag[0])}
        if tag[1] == b"row":
            row, column = next_row, 0
            next_row += counts.get(b"rows-repeated", 1)
            continue
        height, width = counts.get(b"rows-spanned", 1), counts.get(b"columns-spanned", 1)
        if height * width > 1:
            yield (row, column), (row + height - 1, column + width - 1)
        column += counts.get(b"columns-repeated", 1)


def _sheet(book: calamine.CalamineWorkbook, name: str) -> calamine.CalamineSheet:
    try:
        return book.get_sheet_by_name(name, load_merged_cells=True)
    except calamine.MergedCellsNotSupported:  # by the reader of ods
        return book.get_sheet_by_name(name, load_merged_cells=False)


def _check_archive(file: IO[bytes], source: str) -> None:
    """Refuse by the stated sizes, because the reader fills a sheet's whole span at once."""
    with zipfile.ZipFile(file) as archive:
        parts = archive.infolist()
        packed = sum(part.compress_size for part in parts)
        check_expansion(packed, sum(part.file_size for part in parts), source)
        for part in parts:
            if part.filename.startswith("xl/worksheets/"):
                with archive.open(part) as sheet:
                    span = re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', sheet.read(4096))
                if span:
                    columns = sum((c - 64) * 26**at for at, c in enumerate(reversed(span[1])))
                    check_cells(int(span[2]), columns, source)


def _choose_sheet(
    book: calamine.CalamineWorkbook, options: ReadOptions, origin: Origin
) -> calamine.CalamineSheet:
    names = book.sheet_names
    if options.sheet is None:
        shown = [
            sheet.name
            for sheet in book.sheets_metadata
            if sheet.visible == calamine.SheetVisibleEnum.Visible
            and sheet.typ == calamine.SheetTypeEnum.WorkSheet
        ]
        sheets = [_sheet(book, name) for name in shown]
        filled = [sheet for sheet in sheets if sheet.height]
        if not filled:
            raise TableError(f"{origin.name} is empty.")
        # A cover sheet is passed over: it has a single column, or a tiny share of the cells.
        largest = max(sheet.height * sheet.width for sheet in filled)
        tables = [s for s in filled if s.width > 1 and s.height * s.width * 20 > largest]
        chosen = (tables or filled)[0]
        if others := [sheet.name for sheet in filled if sheet is not chosen]:
            origin.notes["sheets"] = overridable(f"Sheets not read: {listed(others)}", "sheet")
    else:
        choices = {str(position): name for position, name in enumerate(names, 1)}
        choices |= {name.strip().casefold(): name for name in names}
        name = choices.get(str(options.sheet).strip().casefold())
        if name is None:
            raise TableError(
                f"{origin.name} has no sheet {quoted(options.sheet)}, only {listed(names)}."
            )
        chosen = _sheet(book, name)
    origin.how.append(f"sheet {quoted(chosen.name)} of a workbook")
    return chosen
