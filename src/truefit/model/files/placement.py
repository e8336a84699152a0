"""Whether a table is fitted in memory or on Dask."""

import os
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from truefit.model.options import FitOptions, ModelError
from truefit.tables import find_files

EXTRA = 'pip install "truefit[dask]"'

LEAST_BYTES = 200_000_000  # in memory; smaller files are fitted before a cluster has started
_MOST_SHARE = 1 / 3  # of the machine's memory for the table, since a fit copies it
_PACKED = (".gz", ".bz2", ".xz")
_PACKING = 3  # tables compress at least so many times


def needs_dask(source: Any, options: FitOptions) -> bool:
    """Raises where the table needs Dask and cannot have it."""
    if options.scheduler is not None:
        if why := _obstacle(source, options):
            raise ModelError(f"--scheduler {why}.")
        return True
    if not _is_path(source):
        return False
    files = find_files(source)
    size, memory = sum(map(_bytes_in_memory, files)), machine_memory()
    if size < (LEAST_BYTES if len(files) > 1 else memory * _MOST_SHARE):
        return False
    why = _obstacle(source, options)
    if why and size > memory:
        raise ModelError(
            f"{source} would take about {size / 1e9:,.1f} GB, and this machine has "
            f"{memory / 1e9:,.1f} GB of memory. Fitting it in parts {why}."
        )
    return not why


def machine_memory() -> float:
    with suppress(AttributeError, ValueError, OSError):  # Windows does not say
        return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return float("inf")


def _is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike) and str(source) != "-"


def _obstacle(source: Any, options: FitOptions) -> str:
    if not _is_path(source) or not all(file.is_file() for file in find_files(source)):
        return "takes a file, a folder or a glob, which can be read more than once"
    if options.model == "svm":
        return "is for the linear models, as kernel training does not split by rows; fit a sample"
    for name in ("group", "time", "test"):
        if getattr(options, name) is not None:
            return f"scores on shuffled folds alone; leave out --{name}, or fit a sample"
    if not (find_spec("dask") and find_spec("distributed")):
        return f"needs Dask: {EXTRA}"
    return ""


def _bytes_in_memory(file: Path) -> int:
    """Roughly, and without reading the rows."""
    if file.suffix.lower() in (".parquet", ".pq"):
        import pyarrow.parquet

        with suppress(pyarrow.ArrowException, OSError):  # reading it will name the fault
            about = pyarrow.parquet.read_metadata(file)
            return int(8 * about.num_rows * about.num_columns)
    return file.stat().st_size * (_PACKING if file.suffix.lower() in _PACKED else 1)
