"""The ways in: a whole table, or batches, from a file, a folder, a glob or a frame."""

import os
from collections.abc import Generator, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Unpack
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa

from truefit.docstrings import documented
from truefit.phrases import listed
from truefit.tables.cells import Cells
from truefit.tables.errors import TableError
from truefit.tables.formats import NoRowsError, read_cells
from truefit.tables.frames import frame_cells
from truefit.tables.keywords import ReadKeywords, read_options
from truefit.tables.names import match_columns, tidy_names
from truefit.tables.options import ReadOptions
from truefit.tables.sources import PathLike, find_files, folder_of
from truefit.tables.table import Table
from truefit.tables.typer import Typer

_PASSAGES = {
    "source": """
        source : str, path or data frame
            A path as `read_table` takes it, or any frame with Arrow's interface.
        options : ReadOptions, optional
            Overrides of what is otherwise worked out from the file.
    """
}


def read_table(path: PathLike, **overrides: Unpack[ReadKeywords]) -> pd.DataFrame:
    """Read a saved table into a frame of numbers, dates, booleans and text.

    What cannot be read, or could be read in two ways, raises `TableError`.

    Parameters
    ----------
    path : str or path
        Delimited text, a workbook, Parquet, Stata, SAS, SPSS, ARFF or LIBSVM text; a zip of one of
        them; a folder or glob of such files; or "-" for standard input.
    **overrides
        The fields of `truefit.tables.ReadOptions`.

    Returns
    -------
    pandas.DataFrame

    Examples
    --------
    >>> read_table("water.csv", decimal=",", missing=[-200])  # doctest: +SKIP
    """
    return load_table(path, read_options(overrides)).typed()


@documented(_PASSAGES)
def load_table(source: object, options: ReadOptions | None = None) -> Table:
    """Read all the cells of a file or a data frame, to be typed later.

    Parameters
    ----------
    {source}

    Returns
    -------
    Table
    """
    options = options or ReadOptions()
    parts = list(_parts(source, options, whole=True))
    name = parts[0].origin.name if len(parts) == 1 else str(source)
    return Table(parts, name, Typer(options, parts[0].origin, batched=False))


@documented(_PASSAGES)
def read_batches(
    source: object, options: ReadOptions | None = None, only: list[Path] | None = None
) -> Generator[Table, None, None]:
    """Read what `load_table` reads, but delimited text and Parquet in bounded memory.

    Parameters
    ----------
    {source}
    only : list of Path, optional
        Some of a folder's or a glob's files.

    Yields
    ------
    Table
        A column keeps the kind and notation of its first batch, and numbers are always float64.
    """
    options = options or ReadOptions()
    typer = None
    for part in _parts(source, options, whole=False, only=only):
        typer = typer or Typer(options, part.origin, batched=True)
        yield Table([part], part.origin.name, typer)


def _parts(
    source: object, options: ReadOptions, whole: bool, only: list[Path] | None = None
) -> Iterator[Cells]:
    if not isinstance(source, str | os.PathLike):
        yield frame_cells(source)
        return
    files = only or find_files(source)
    folder = folder_of(source)
    header = None
    for file in files:
        try:
            for part in read_cells(file, options, whole):
                if folder in file.parents:
                    part = _with_partitions(part, file.relative_to(folder))
                header = header or part.table.column_names
                yield _in_order(part, header)
        except NoRowsError:
            if header is None and file == files[-1]:
                raise


def _with_partitions(part: Cells, file: Path) -> Cells:
    """In a partitioned data set, a folder called `year=2024` stands for a column."""
    table = part.table
    part.origin.name = str(file)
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
