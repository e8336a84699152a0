"""Spreadsheets: xlsx, xlsb, xls and ods."""

import re
import zipfile
import zlib
from collections.abc import Iterator
from itertools import zip_longest
from typing import IO, Any

import numpy as np
import pyarrow as pa
import python_calamine as calamine

from truefit.phrases import listed, quoted
from truefit.tables.cells import Cells, Origin, column_of, spelled
from truefit.tables.errors import TableError, check_cells, check_expansion
from truefit.tables.layout import SAMPLE_ROWS, find_layout
from truefit.tables.options import ReadOptions
from truefit.tables.sources import Source
from truefit.tables.trimming import trim


def read_workbook(source: Source, options: ReadOptions, origin: Origin) -> Iterator[Cells]:
    try:
        with source.seekable() as file:
            if source.head.startswith(b"PK"):
                _check_archive(file, origin.name)
            file.seek(0)
            sheet = _choose_sheet(calamine.CalamineWorkbook.from_filelike(file), options, origin)
            check_cells(sheet.total_height, sheet.total_width, origin.name)
            grid = sheet.to_python(skip_empty_area=False, empty_as_none=True)
    except calamine.PasswordError:
        raise TableError(f"{origin.name} has a password; save a copy without one.") from None
    except (calamine.CalamineError, zipfile.BadZipFile, zlib.error, RuntimeError):
        raise TableError(
            f"{origin.name} is not a workbook, or is damaged; if it is an archive, unpack it."
        ) from None
    sample = [list(map(spelled, row)) for row in grid[: (options.skip_rows or 0) + SAMPLE_ROWS]]
    layout = find_layout(sample, options, origin)
    header = [""] * len(grid[0]) if layout.header is None else sample[layout.header]
    columns = [column_of(values) for values in zip_longest(*grid[layout.start :])]
    if columns:
        rows = np.arange(layout.start + 1, len(grid) + 1)
        yield from trim(iter([Cells(pa.table(columns, names=header), rows, origin)]), options)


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


def _choose_sheet(book: calamine.CalamineWorkbook, options: ReadOptions, origin: Origin) -> Any:
    names = book.sheet_names
    if options.sheet is None:
        shown = [
            sheet.name
            for sheet in book.sheets_metadata
            if sheet.visible == calamine.SheetVisibleEnum.Visible
            and sheet.typ == calamine.SheetTypeEnum.WorkSheet
        ]
        sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in shown]
        filled = [sheet for sheet in sheets if sheet.height]
        if not filled:
            raise TableError(f"{origin.name} is empty.")
        # A cover sheet is passed over: it has a single column, or a tiny share of the cells.
        largest = max(sheet.height * sheet.width for sheet in filled)
        tables = [s for s in filled if s.width > 1 and s.height * s.width * 20 > largest]
        chosen = (tables or filled)[0]
        if others := [sheet.name for sheet in filled if sheet is not chosen]:
            origin.note(f"Sheets not read: {listed(others)} (--sheet overrides).")
    else:
        choices = {str(position): name for position, name in enumerate(names, 1)}
        choices |= {name.strip().casefold(): name for name in names}
        name = choices.get(str(options.sheet).strip().casefold())
        if name is None:
            raise TableError(
                f"{origin.name} has no sheet {quoted(options.sheet)}, only {listed(names)}."
            )
        chosen = book.get_sheet_by_name(name, load_merged_cells=False)
    origin.how.append(f"sheet {quoted(chosen.name)} of a workbook")
    return chosen
