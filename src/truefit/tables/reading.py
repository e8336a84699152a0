"""The ways in: a whole table, or batches, from a file, a folder, a glob or a frame."""

import os
from collections.abc import Generator, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from truefit.phrases import listed
from truefit.tables.cells import Cells
from truefit.tables.errors import TableError
from truefit.tables.formats import Mode, NoRowsError, frame_cells, read_cells
from truefit.tables.names import match_columns, tidy_names
from truefit.tables.options import ReadOptions
from truefit.tables.sources import PathLike, find_files
from truefit.tables.table import Table
from truefit.tables.typer import Typer


def read_table(path: PathLike, **overrides: Any) -> pd.DataFrame:
    """Read a saved table into a frame of numbers, dates, booleans and text.

    `path` is a CSV or other delimited file, a workbook, Parquet, ARFF or LIBSVM text, a folder or
    glob of such files, or "-" for standard input. The keywords are the fields of `ReadOptions`.
    What cannot be read, or could be read in two ways, raises `TableError`.

    Examples
    --------
    >>> read_table("water.csv", decimal=",", missing=[-200])  # doctest: +SKIP
    """
    return load_table(path, ReadOptions(**overrides)).typed()


def load_table(source: Any, options: ReadOptions | None = None) -> Table:
    """Read all the cells of a path, as `read_table` takes it, or of a data frame."""
    options = options or ReadOptions()
    parts = list(_parts(source, options, Mode.VALUES))
    name = parts[0].origin.name if len(parts) == 1 else str(source)
    skipped_text = any(part.origin.numbers for part in parts)
    as_typed = _parts(source, options, Mode.WHOLE) if skipped_text else None
    return Table(parts, name, Typer(options, parts[0].origin, batched=False), as_typed)


def read_batches(
    source: Any, options: ReadOptions | None = None, only: list[Path] | None = None
) -> Generator[Table, None, None]:
    """Read what `load_table` reads, but delimited text and Parquet in bounded memory.

    A column keeps the kind that it is first given, and numbers are always float64. `only` picks
    some of a folder's or a glob's files.
    """
    options, typer = options or ReadOptions(), None
    for part in _parts(source, options, Mode.BATCHES, only):
        typer = typer or Typer(options, part.origin, batched=True)
        yield Table([part], part.origin.name, typer)


def _parts(
    source: Any, options: ReadOptions, mode: Mode, only: list[Path] | None = None
) -> Iterator[Cells]:
    if not isinstance(source, str | os.PathLike):
        yield frame_cells(source)
        return
    files, header = only or find_files(source), None
    for file in files:
        try:
            for part in read_cells(file, options, mode):
                if os.path.isdir(source):
                    part = _with_partitions(part, file.relative_to(source))
                header = header or part.table.column_names
                yield _in_order(part, header)
        except NoRowsError:
            if header is None and file == files[-1]:
                raise


def _with_partitions(part: Cells, file: Path) -> Cells:
    """In a partitioned data set, a folder called `year=2024` stands for a column."""
    from urllib.parse import unquote

    table, part.origin.name = part.table, str(file)
    for name, equals, value in (folder.partition("=") for folder in file.parts[:-1]):
        if equals and name not in table.column_names:
            cell = "" if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
            table = table.append_column(name, pa.repeat(cell, len(table)))
    return replace(part, table=table)


def _in_order(part: Cells, header: list[str]) -> Cells:
    """A later file's columns, arranged and named as the first file has them."""
    if part.table.column_names == header:
        return part
    names = tidy_names(part.table.column_names)
    own = match_columns(names, tidy_names(header), part.origin.name).values()
    if extra := [name for name in names if name not in own]:
        raise TableError(f"{part.origin.name} has {listed(extra)}, which earlier files lack.")
    table = part.table.rename_columns(names).select(list(own)).rename_columns(header)
    return replace(part, table=table)
