"""Which format a file has, and the readers that need no guesses: Parquet, LIBSVM and frames."""

import io
import re
from collections.abc import Iterator
from enum import Enum, auto
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from truefit.tables.cells import Cells, Origin, column_of
from truefit.tables.delimited import read_arff, read_delimited
from truefit.tables.errors import MAX_CELLS, TableError, check_cells, check_columns, check_expansion
from truefit.tables.options import Format, ReadOptions
from truefit.tables.sources import Source, open_source
from truefit.tables.trimming import without_margins

FEATURE = "feature_"  # and its index, in a LIBSVM file

_BATCH_CELLS = 2_000_000
_MAGIC: dict[bytes, Format] = {
    b"PAR1\x15": "parquet",
    b"PK\x03\x04": "workbook",
    b"\xd0\xcf\x11\xe0": "workbook",
}
_LIBSVM_LINE = re.compile(rb"\s*[-+]?[\d.]+([eE][-+]?\d+)?(\s+(qid|[1-9]\d*|0):[-+.\deE]+)*+\s*")


class Mode(Enum):
    BATCHES = auto()
    WHOLE = auto()
    VALUES = auto()  # whole, and numbers need not be kept as they were typed


def read_cells(path: Path, options: ReadOptions, mode: Mode) -> Iterator[Cells]:
    """One file's cells, in one batch or more, none of them empty."""
    with open_source(path, options.encoding) as source:
        origin, empty = Origin(source.name), True
        batches = _read(source, options, origin, mode)
        if mode is not Mode.BATCHES and (parts := [batch.records() for batch in batches]):
            table = pa.concat_tables(part.table for part in parts)
            batches = iter([Cells(table, np.concatenate([part.rows for part in parts]), origin)])
        for batch in without_margins(batches):
            origin.encoding = source.encoding or origin.encoding
            if len(batch.records().rows):
                empty = False
                yield batch
        if empty:
            raise NoRowsError(f"{source.name} has no rows of data.")


class NoRowsError(TableError):
    """Harmless in one of a folder's files."""


def _read(source: Source, options: ReadOptions, origin: Origin, mode: Mode) -> Iterator[Cells]:
    by_magic = (format for magic, format in _MAGIC.items() if source.head.startswith(magic))
    format = options.format or next(by_magic, None)
    if format == "parquet":
        return _read_parquet(source, origin, mode)
    if format == "workbook":
        from truefit.tables.workbooks import read_workbook

        return read_workbook(source, options, origin)
    blocks = source.text()
    first = next(blocks, b"")
    format = format or _text_format(first[: 1 << 18], source.name)
    if format == "arff":
        return read_arff(first, blocks, origin)
    if format == "libsvm":
        return _read_libsvm(first, blocks, origin)
    ordinary = source.encoding in (None, "utf-8", "utf-8-sig") and options.decimal != ","
    path = source.path if ordinary and mode is Mode.VALUES else None
    return read_delimited(first, blocks, options, origin, path)


def _text_format(sample: bytes, source: str) -> Format:
    if re.match(rb"(?i)(\s|%[^\r\n]*)*+@relation", sample):
        return "arff"
    if found := re.match(
        rb'(?i)\s*(?:(<(?:!doctype|html|\?xml|table))|(%PDF)|[\[\s]*\{\s*")', sample
    ):
        what = "HTML or XML" if found[1] else "a PDF" if found[2] else "JSON"
        raise TableError(f"{source} is {what}; save the table as CSV, xlsx or Parquet.")
    lines = [line.partition(b"#")[0] for line in sample.splitlines()[:50]]
    lines = [line for line in lines[:-1] or lines if line.strip()]
    matching = [line for line in lines if _LIBSVM_LINE.fullmatch(line)]
    if matching[:1] == lines[:1] and any(b":" in line for line in matching):
        return "libsvm"
    return "csv"


def _read_parquet(source: Source, origin: Origin, mode: Mode) -> Iterator[Cells]:
    import pyarrow.parquet

    origin.how.append("Parquet")
    try:
        with pyarrow.parquet.ParquetFile(
            source.path or pa.BufferReader(b"".join(source.blocks())),
            pre_buffer=False,
            buffer_size=1 << 16,
        ) as file:
            names = file.schema_arrow.names
            check_columns(len(names), origin.name)
            cells = file.metadata.num_rows * len(names)
            if mode is not Mode.BATCHES and cells > MAX_CELLS:
                size = source.path.stat().st_size if source.path else source.packed.given
                check_expansion(size, 8 * cells, origin.name)
            kept = [at for at, name in enumerate(names) if not name.startswith("__index_level_")]
            done = 0
            for batch in file.iter_batches(max(1, _BATCH_CELLS // max(1, len(names)))):
                rows = np.arange(done + 1, done + len(batch) + 1)
                yield Cells(pa.table(batch).select(kept), rows, origin)
                done += len(batch)
    except pa.ArrowException:
        raise TableError(f"{origin.name} is not Parquet, or is damaged or cut short.") from None


def _read_libsvm(first: bytes, rest: Iterator[bytes], origin: Origin) -> Iterator[Cells]:
    early = re.findall(rb"\s(\d{1,18}):", first[: 1 << 18])
    check_columns(max(map(int, early), default=0), origin.name)
    from sklearn.datasets import load_svmlight_file

    lines = b"".join([first, *rest]).splitlines()
    try:
        matrix, labels = load_svmlight_file(io.BytesIO(b"\n".join(lines)), zero_based=True)
    except (ValueError, OverflowError) as error:
        bad = (
            f"row {row:,} of "
            for row, line in enumerate(lines, 1)
            if (data := line.partition(b"#")[0].strip()) and not _LIBSVM_LINE.fullmatch(data)
        )
        raise TableError(
            f"{next(bad, '')}{origin.name} is not LIBSVM text: {str(error).rstrip('.')}."
        ) from None
    check_cells(matrix.shape[0], matrix.shape[1], origin.name)
    dense = matrix.toarray(order="F")
    indices = range(0 if (matrix.indices == 0).any() else 1, matrix.shape[1])
    columns = {"label": labels} | {f"{FEATURE}{index}": dense[:, index] for index in indices}
    rows = [row for row, line in enumerate(lines, 1) if line.partition(b"#")[0].strip()]
    origin.how.append("LIBSVM text")
    origin.sparse = True
    yield Cells(pa.table(columns), np.array(rows), origin)


def frame_cells(frame: Any) -> Cells:
    """The cells of a pandas frame, or of any frame that offers Arrow's interface."""
    origin = Origin("the frame", ["a frame"])
    if isinstance(frame, pd.DataFrame):
        check_columns(frame.shape[1], origin.name)
        columns = [_series_cells(series) for _, series in frame.items()]
        table = pa.table(columns, names=list(map(str, frame.columns)))
    elif hasattr(frame, "__arrow_c_stream__") and hasattr(frame, "columns"):
        table = pa.table(frame)
        check_columns(table.num_columns, origin.name)
    else:
        raise TableError(f"a table is a path or a data frame, not {type(frame).__name__}.")
    return Cells(table, np.arange(1, len(table) + 1), origin)


def _series_cells(series: pd.Series) -> pa.Array:
    categorical = isinstance(series.dtype, pd.CategoricalDtype)
    dtype = series.cat.categories.dtype if categorical else series.dtype
    if isinstance(dtype, pd.IntervalDtype | pd.PeriodDtype):
        series = series.astype("str")  # as pandas shows them: (0, 10] and 2024-01
    if series.dtype != object:
        try:
            return pa.array(series)
        except (pa.ArrowException, TypeError):
            pass  # a sparse or complex column, or categories of mixed types
    return column_of(series.astype(object).where(series.notna(), None).tolist())
