"""A table as it was read: its cells as typed, and its columns as values."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, get_args

import numpy as np
import pandas as pd
import pyarrow as pa

from truefit.phrases import counted, listed, quoted
from truefit.tables.cells import Cells, as_text, is_text
from truefit.tables.errors import TableError
from truefit.tables.formats import FEATURE
from truefit.tables.names import find_column, match_columns, pair_columns, tidy_names
from truefit.tables.options import Kind
from truefit.tables.typer import Typer

Notation = dict[str, dict[str, str]]


def kind_of(column: pd.Series) -> Kind:
    """The kind of a column of `Table.typed`, to impose on new rows later."""
    kinds: dict[str, Kind] = {"f": "number", "i": "number", "M": "date", "b": "boolean"}
    return kinds.get(column.dtype.kind, "text")


class Table:
    """A whole table, or one batch of it. Made by `load_table` and `read_batches`.

    Attributes
    ----------
    source : str
        What to call it in a message.
    names : list of str
        The columns' names, distinct and without padding.
    """

    def __init__(
        self,
        parts: Sequence[Cells],
        source: str,
        typer: Typer,
        as_typed: Iterable[Cells] | None = None,
    ) -> None:
        """`as_typed` reads the parts again, on demand, where they hold numbers without text."""
        self.source, self._typer, self._as_typed = source, typer, as_typed
        self._parts, self._last = [part.records() for part in parts], parts[-1]
        self._origin = origin = parts[0].origin
        self._cells = _stacked([part.table for part in self._parts])
        self.names = tidy_names(self._cells.column_names)
        self._given: dict[str, Kind] = {self.names[at]: k for at, k in origin.declared.items()}
        options = typer.options
        overrides: dict[Kind, tuple[str, ...]]
        overrides = {"text": options.text, "number": options.numbers, "date": options.dates}
        for kind, columns in overrides.items():
            self._given |= {self.find(column): kind for column in columns}

    def __len__(self) -> int:
        return len(self._cells)

    @property
    def cells(self) -> pa.Table:
        """The cells as they were typed, under the header as it was typed."""
        self._restore_text()
        return self._cells if self._origin.has_header else self._cells.rename_columns(self.names)

    def _restore_text(self) -> None:
        if self._as_typed is not None:
            tables = [part.table for part in self._as_typed]
            if not tables or (cells := _stacked(tables)).shape != self._cells.shape:
                raise TableError(f"{self.source} changed while it was being read.")
            self._cells, self._as_typed = cells, None

    def find(self, column: str | int) -> str:
        """The name of the column that a user means; see `find_column`."""
        return find_column(self.names, column, self.source)

    def place(self, index: int, column: str | None = None) -> str:
        """Where the row at this position, from 0, stands in its file: `row 7 of a.csv`."""
        for part in self._parts:
            if index < len(part.rows):
                cell = "" if column is None else f", column {quoted(column)}"
                return f"row {part.rows[index]:,}{cell} of {part.origin.name}"
            index -= len(part.rows)
        raise IndexError("the table has no such row")

    def typed(
        self, columns: Iterable[str] | Mapping[str, Kind | None] | None = None
    ) -> pd.DataFrame:
        """The columns as numbers, dates, booleans and text, with one row for each row of cells.

        `columns` names those that matter, all by default; a fault in another stops nothing. As a
        mapping it also imposes their kinds, where None leaves one to be inferred. Names are
        matched as by `find`, but never as positions, and the frame has them as they were asked.
        """
        asked: Mapping[str, Kind | None] = (
            columns
            if isinstance(columns, Mapping)
            else dict.fromkeys(self.names if columns is None else columns)
        )
        if unknown := set(asked.values()) - {None, *get_args(Kind)}:
            raise TableError(f"a kind is one of {listed([*get_args(Kind)])}, not {unknown.pop()}.")
        cells = dict(zip(self.names, self._cells.columns, strict=True))
        if self._origin.sparse:
            zeros = pa.chunked_array([np.zeros(len(self))])
            cells = {name: zeros for name in asked if re.fullmatch(rf"{FEATURE}\d+", name)} | cells
        own = match_columns(list(cells), asked, self.source)
        kinds = {own[name]: kind or self._given.get(own[name]) for name, kind in asked.items()}
        unread = (kinds[name] for name in kinds if not is_text(cells[name]))
        if self._as_typed is not None and set(unread) - {None, "number"}:
            self._restore_text()
            return self.typed(asked)
        try:
            arrays = self._typer.convert(cells, kinds, self.place)
        except TableError:
            if self._as_typed is None:
                raise
            self._restore_text()  # the way that other numbers are written may settle it
            return self.typed(asked)
        # pandas copies a shared series before it is changed, and a bare array never.
        shared = {series.to_numpy().ctypes.data: series for series in self._origin.numbers}
        typed = {name: arrays[own[name]] for name in asked}
        for name, values in typed.items():
            if isinstance(values, np.ndarray) and not values.flags.writeable:
                address = values.ctypes.data
                typed[name] = shared[address] if address in shared else values.copy()
        return pd.DataFrame(typed, index=pd.RangeIndex(len(self)), copy=False)

    @property
    def notation(self) -> Notation:
        """The `units` that `typed` has met, and the decimal mark or date order, by column."""
        return {"units": dict(self._typer.units), "conventions": dict(self._typer.conventions)}

    def expect(self, notation: Notation) -> None:
        """Refuse other units than an earlier table's, and read as it did where this is unclear."""
        units, conventions = (
            {own: known[name] for name, own in pair_columns(self.names, known).items()}
            for known in (notation.get("units", {}), notation.get("conventions", {}))
        )
        self._typer.units |= units
        self._typer.expected = conventions

    def categories(self, column: str) -> dict[str, Any]:
        """A categorical column is typed as text. These are its own numbers or booleans, by that."""
        cells = self._cells.column(self.names.index(column))
        if not pa.types.is_dictionary(cells.type):
            return {}
        values = pa.chunked_array([cells.cast(cells.type.value_type).unique()])
        pairs = zip(as_text(values).to_pylist(), values.to_pylist(), strict=True)
        return {text: value for text, value in pairs if isinstance(value, int | float)}

    def with_columns(self, added: Mapping[str, Any] | pd.DataFrame) -> pa.Table:
        """The cells as typed and then new columns, for `write_batches`.

        A new column whose name is taken gets a number: `prediction_2`. A batch's rows that are no
        records, such as totals, come back in their places, with gaps in the new columns.
        """
        table, columns = self.cells, [pa.array(added[name], from_pandas=True) for name in added]
        if (aside := self._last.aside) is not None:
            gaps = np.isin(self._last.rows, aside)
            places = pa.array(np.cumsum(~gaps) - 1, mask=gaps)
            table = self._last.table.rename_columns(table.column_names)
            columns = [column.take(places) for column in columns]
        names = tidy_names([*self.names, *map(str, added)])[len(self.names) :]
        return pa.table([*table.columns, *columns], names=[*table.column_names, *names])

    @property
    def named_by_position(self) -> bool:
        """Whether the file has no header, so that `column_3` is just whatever comes third."""
        return not (self._origin.has_header or self._origin.sparse)

    @property
    def delimiter(self) -> str | None:
        """What parts the cells, in delimited text."""
        return self._origin.delimiter

    @property
    def decimal(self) -> str | None:
        """The decimal mark, once `typed` has met one."""
        return self._typer.options.decimal or self._typer.convention("number")

    @property
    def summary(self) -> str:
        """One line on how the table was read. It says more after `typed`."""
        origin, how = self._origin, list(self._origin.how)
        if origin.encoding:
            how.append(origin.encoding.removesuffix("-sig"))
        if not origin.has_header:
            how.append("no header")
        if self.decimal == ",":
            how.append("decimal commas")
        if first := self._typer.convention("date"):
            how.append(f"dates with the {first} first")
        size = counted(len(self.names), "column")
        if not self._typer.batched:
            size = f"{counted(len(self), 'row')}, {size}"
        return f"Read {self.source} ({', '.join(how)}): {size}."

    @property
    def notes(self) -> list[str]:
        """A sentence for each further guess so far, with its override."""
        origins = {id(part.origin): part.origin for part in self._parts}.values()
        prefix = len(origins) > 1
        layout = [f"{o.name}: {note}" if prefix else note for o in origins for note in o.notes]
        return layout + self._typer.sentences()


def _stacked(tables: list[pa.Table]) -> pa.Table:
    """Files' rows in turn. Where their types for a column cannot be reconciled, it is text."""
    if len(tables) == 1:
        return tables[0]
    columns = []
    for pieces in zip(*(table.columns for table in tables), strict=True):
        try:
            alone = (pa.table({"": piece}) for piece in pieces)
            columns.append(pa.concat_tables(alone, promote_options="permissive").column(0))
        except pa.ArrowException:
            texts = (as_text(piece).cast(pa.string()) for piece in pieces)
            columns.append(pa.chunked_array([c for text in texts for c in text.chunks]))
    return pa.table(columns, names=tables[0].column_names)
