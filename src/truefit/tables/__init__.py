"""Files to frames, and frames to files.

Names load on first use, so that a command line can offer `ReadOptions` without loading pandas.
"""

from typing import TYPE_CHECKING

from truefit.lazy import on_first_use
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
    "Table": ".table",
    "kind_of": ".table",
    "load_table": ".reading",
    "read_batches": ".reading",
    "read_table": ".reading",
    "write_batches": ".writing",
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

__getattr__ = on_first_use(__name__, _HOMES)
