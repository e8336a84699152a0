"""The one error of this package, and the sizes past which it is raised."""

MAX_COLUMNS = 20_000
MAX_CELLS = 500_000_000  # of a LIBSVM file or a sheet once its gaps are filled: 4 GB of numbers
MAX_ROW_BYTES = 64 << 20
MAX_EXPANSION = 500  # real tables compress 3 to 50 times
FREE_EXPANSION_BYTES = 256 << 20  # below this size, any ratio is harmless


class TableError(ValueError):
    """A table cannot be read or written. The message is a sentence for the user."""


def check_columns(count: int, source: str) -> None:
    if count > MAX_COLUMNS:
        raise TableError(f"{source} has {count:,} columns, and the limit is {MAX_COLUMNS:,}.")


def check_cells(rows: int, columns: int, source: str) -> None:
    check_columns(columns, source)
    if rows * columns > MAX_CELLS:
        raise TableError(
            f"{source} spans {rows:,} rows by {columns:,} columns, "
            f"and the limit is {MAX_CELLS:,} cells."
        )


def check_expansion(packed: int, unpacked: int, source: str) -> None:
    if unpacked > max(FREE_EXPANSION_BYTES, MAX_EXPANSION * packed):
        raise TableError(
            f"{source} unpacks to more than {MAX_EXPANSION} times its size, which is the limit; "
            "if it really is a table, unpack it or save it as CSV first."
        )
