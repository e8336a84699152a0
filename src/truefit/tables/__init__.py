"""Files to frames, and frames to files.

Names load on first use, so that a command line can offer `ReadOptions` without loading pandas.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from truefit.tables.atomic import atomic_write
from truefit.tables.errors import TableError
from truefit.tables.names import find_column
from truefit.tables.options import Kind, ReadOptions
from truefit.tables.sources import find_files

if TYPE_CHECKING:
    from truefit.tables.reading import load_table, read_batches, read_table
    from truefit.tables.table import Table, kind_of
    from truefit.tables.writing import write_batches

_HOMES = {
    "Table": "table",
    "kind_of": "table",
    "load_table": "reading",
    "read_batches": "reading",
    "read_table": "reading",
    "write_batches": "writing",
}

__all__ = [
    "Kind",
    "ReadOptions",
    "Table",
    "TableError",
    "atomic_write",
    "find_column",
    "find_files",
    "kind_of",
    "load_table",
    "read_batches",
    "read_table",
    "write_batches",
]


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
