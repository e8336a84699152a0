"""Whether a table is fitted in memory or on a cluster."""

import math
import os
from contextlib import suppress
from pathlib import Path

import proclimits

from truefit.advice import Advice, Option
from truefit.data.cluster import is_available
from truefit.model.files.family import ClusterFamily
from truefit.model.interface.family import family_named
from truefit.model.options import FitOptions, ModelError
from truefit.tables import find_files

EXTRA = 'pip install "truefit[dask]"'

LEAST_BYTES = 200_000_000  # in memory; smaller files are fitted before a cluster has started
_MOST_SHARE = 1 / 3  # of the machine's memory for the table, since a fit copies it
_PACKED = (".gz", ".bz2", ".xz")
_PACKING = 3  # tables compress at least so many times


def needs_cluster(source: object, options: FitOptions) -> bool:
    """Raises where the table needs a cluster and cannot have one."""
    if options.scheduler is not None:
        if why := _obstacle(source, options):
            raise ModelError(Option("scheduler"), " ", why, ".")
        return True
    if not _is_path(source):
        return False
    files = find_files(str(source))
    size = sum(map(_bytes_in_memory, files))
    memory = machine_memory()
    if size < (LEAST_BYTES if len(files) > 1 else memory * _MOST_SHARE):
        return False
    why = _obstacle(source, options)
    if why and size > memory:
        raise ModelError(
            f"{source} would take about {size / 1e9:,.1f} GB, and this process may use "
            f"{memory / 1e9:,.1f} GB of memory. Fitting it in parts ",
            why,
            ".",
        )
    return not why


def machine_memory() -> float:
    """In bytes: the limit of the container or job that we run in, or else all that there is."""
    budget = proclimits.get_memory_budget()
    return budget.limit if budget else proclimits.get_machine_memory_bytes() or math.inf


def _is_path(source: object) -> bool:
    return isinstance(source, str | os.PathLike) and str(source) != "-"


def _obstacle(source: object, options: FitOptions) -> str:
    """The end of a sentence on why a cluster cannot serve; empty if it can."""
    if not _is_path(source) or not all(file.is_file() for file in find_files(str(source))):
        return "takes a file, a folder or a glob, which can be read more than once"
    if options.model != "auto":
        family = family_named(options.model)
        if not issubclass(family, ClusterFamily):
            return f"is not for the {family.title}, which does not split by rows; fit a sample"
    for name in ("group", "time", "test"):
        if getattr(options, name) is not None:
            return Advice(
                "scores on shuffled folds alone; leave out ", Option(name), ", or fit a sample"
            )
    return "" if is_available() else f"needs Dask: {EXTRA}"


def _bytes_in_memory(file: Path) -> int:
    """Roughly, and without reading the rows."""
    if file.suffix.lower() in (".parquet", ".pq"):
        import pyarrow.parquet

        with suppress(pyarrow.ArrowException, OSError):  # reading it will name the fault
            about = pyarrow.parquet.read_metadata(file)
            return int(8 * about.num_rows * about.num_columns)
    return file.stat().st_size * (_PACKING if file.suffix.lower() in _PACKED else 1)
