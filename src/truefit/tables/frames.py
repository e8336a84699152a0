"""Sources whose columns have types already: data frames, Parquet, Stata, SAS and SPSS."""

import io
import re
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa

from truefit.tables.cells import Cells, Origin, column_of
from truefit.tables.errors import MAX_CELLS, TableError, check_columns, check_expansion
from truefit.tables.sources import Source

_BATCH_CELLS = 2_000_000
_UNNAMED_INDEX = re.compile(r"__(index_level_\d+|null_dask_index)__")
_PROGRAMS = {"stata": "Stata", "sas": "SAS", "spss": "SPSS"}


def frame_cells(frame: object, origin: Origin | None = None) -> Cells:
    """The cells of a pandas frame, or of any frame that offers Arrow's interface."""
    origin = origin or Origin("the frame", ["a frame"])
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
    if isinstance(dtype, pd.IntervalDtype | pd.PeriodDtype):  # as pandas shows them: 2024Q1
        series = series.map(str, na_action="ignore")
    if series.dtype != object:
        try:
            return pa.array(series)
        except (pa.ArrowException, TypeError):
            pass  # a sparse or complex column, or categories of mixed types
    return column_of(series.astype(object).where(series.notna(), None).tolist())


def read_parquet(source: Source, origin: Origin, whole: bool) -> Iterator[Cells]:
    import pyarrow.parquet

    origin.how.append("Parquet")
    try:
        with pyarrow.parquet.ParquetFile(
            source.path or source.in_memory(),
            pre_buffer=False,
            buffer_size=1 << 16,
            coerce_int96_timestamp_unit="us",  # nanoseconds end in the year 2262
        ) as file:
            width = len(file.schema_arrow)
            check_columns(width, origin.name)
            if whole and (cells := file.metadata.num_rows * width) > MAX_CELLS:
                size = source.path.stat().st_size if source.path else source.packed.given
                check_expansion(size, 8 * cells, origin.name)
            described = file.schema_arrow.pandas_metadata or {}
            done = 0
            for batch in file.iter_batches(max(1, _BATCH_CELLS // max(1, width))):
                positions = np.arange(done, done + len(batch))
                yield Cells(_as_saved(pa.table(batch), described, positions), positions + 1, origin)
                done += len(batch)
    except pa.ArrowException:
        raise TableError(f"{origin.name} is not Parquet, or is damaged or cut short.") from None


def _as_saved(table: pa.Table, described: dict, positions: np.ndarray) -> pa.Table:
    """The columns as pandas had them, by its metadata: with periods and a named index."""
    for column in described.get("columns", ()):
        at = table.schema.get_field_index(str(column.get("field_name")))
        if at >= 0 and column["numpy_type"].startswith(("period[", "interval[")):
            values = pd.api.types.pandas_dtype(column["numpy_type"]).__from_arrow__(table[at])
            table = table.set_column(at, table.field(at).name, _series_cells(pd.Series(values)))
    for index in described.get("index_columns", ()):
        if isinstance(index, dict) and index["name"] not in (None, *table.column_names):
            counted = pa.array(index["start"] + index["step"] * positions)
            table = table.append_column(str(index["name"]), counted)
    names = table.column_names
    return table.select([at for at, name in enumerate(names) if not _UNNAMED_INDEX.fullmatch(name)])


def read_statistical(source: Source, format: str, origin: Origin) -> Iterator[Cells]:
    """A file of Stata, SAS or SPSS, with its value labels in place of their codes."""
    program = _PROGRAMS[format]
    origin.how.append(program)
    file = source.in_memory().getvalue()
    try:
        frame = _read_stata(file) if format == "stata" else _read_sas_or_spss(file, format, source)
    except ImportError:
        install = 'pip install "truefit[spss]"'
        raise TableError(f"{origin.name} is a {program} file; to read it, {install}.") from None
    except Exception as error:  # these readers raise whatever a damaged file leads them to
        reason = " ".join(str(error).split()).rstrip(".")
        raise TableError(f"{origin.name} is damaged, or no {program} file: {reason}.") from None
    yield frame_cells(frame, origin)


def _read_stata(content: bytes, columns: list[str] | None = None) -> pd.DataFrame:
    """A column in which two codes share a label, which pandas refuses, has its codes as classes."""
    try:
        return pd.read_stata(io.BytesIO(content), columns=columns)
    except ValueError:
        codes = pd.read_stata(io.BytesIO(content), columns=columns, convert_categoricals=False)
    if codes.shape[1] == 1:
        return codes.astype("category")
    halves = np.array_split(codes.columns.to_numpy(), 2)
    return pd.concat([_read_stata(content, list(half)) for half in halves], axis=1)


def _read_sas_or_spss(content: bytes, format: str, source: Source) -> pd.DataFrame:
    from pyreadstat import read_sas7bdat, read_sav, read_xport

    with TemporaryDirectory() as folder:  # before 1.3.3, pyreadstat takes only a path
        path = Path(folder, "table")
        path.write_bytes(content)
        if format == "spss":
            return read_sav(path, apply_value_formats=True, formats_as_category=False)[0]
        read = read_xport if source.stream.head.startswith(b"HEADER") else read_sas7bdat
        return read(path, encoding=source.encoding)[0]
