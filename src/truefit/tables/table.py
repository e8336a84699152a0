"""A table as it was read: its cells as typed, and its columns as values."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import get_args

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike

from truefit.advice import Advice, Option
from truefit.phrases import counted, listed, quoted
from truefit.tables.cells import Cells, as_text
from truefit.tables.errors import TableError
from truefit.tables.names import find_column, match_columns, pair_columns, tidy_names
from truefit.tables.options import Kind
from truefit.tables.sparse import FEATURE
from truefit.tables.typer import Notation, Typer

_FIRST_NOTATION = {"zones": "UTC", "first_years": "1969"}  # of a version 1 model file


def kind_of(column: pd.Series) -> Kind:
    """The kind of a column, to impose on new rows later.

    Parameters
    ----------
    column : pandas.Series
        From `Table.typed`.

    Returns
    -------
    {"number", "date", "boolean", "text"}
    """
    kinds: dict[str, Kind] = {"f": "number", "i": "number", "M": "date", "b": "boolean"}
    return kinds.get(column.dtype.kind, "text")


class Table:
    """A whole table, or one batch of it. Made by `load_table` and `read_batches`.

    Parameters
    ----------
    parts, typer
        Each file's cells, and what types them.
    source : str
        What to call it in a message.

    Attributes
    ----------
    names : list of str
        The columns' names, distinct and without padding.
    """

    def __init__(self, parts: Sequence[Cells], source: str, typer: Typer) -> None:
        self.source = source
        self._typer = typer
        self._parts = [part.records() for part in parts]
        self._last = parts[-1]
        self._origin = parts[0].origin
        self._cells = _stacked([part.table for part in self._parts])
        self.names = tidy_names(self._cells.column_names)
        self._given = {self.names[at]: kind for at, kind in self._origin.declared.items()}
        options = typer.options
        overrides: dict[Kind, tuple[str, ...]]
        overrides = {"text": options.text, "number": options.numbers, "date": options.dates}
        for kind, columns in overrides.items():
            self._given |= {self.find(column): kind for column in columns}
        typer.same_unit = set(map(self.find, options.same_unit))
        self._assign_missing(self.names)

    def _assign_missing(self, names: Sequence[str]) -> None:
        """Give each code such as rating=99 to its column. A name or a code may hold "=" too."""
        typer = self._typer
        typer.missing = {}
        for code in typer.options.missing:
            splits = {code[: at.start()]: code[at.end() :] for at in re.finditer("=", code)}
            found = pair_columns(names, splits)
            for prefix, name in found.items():
                own = self.names[names.index(name)]
                typer.missing[own] = (*typer.missing.get(own, ()), splits[prefix].strip())
            if not found and re.match(r"[^<>=]+=", code):
                typer.notes["", code] = (
                    f"{quoted(code)} names no column, so it is taken for a value."
                )

    def __len__(self) -> int:
        return len(self._cells)

    @property
    def cells(self) -> pa.Table:
        """The cells as they were typed, under the header as it was typed."""
        return self._cells if self._origin.has_header else self._cells.rename_columns(self.names)

    def find(self, column: str | int) -> str:
        """The name of the column that a user means.

        Parameters
        ----------
        column : str or int
            A name or a position, as `find_column` takes it.

        Returns
        -------
        str
        """
        try:
            return find_column(self.names, column, self.source)
        except TableError:
            layout = self._origin.layout
            for above, row in enumerate(layout.sample[: layout.first_record + 3] if layout else ()):
                if str(column) in row and str(column) not in self.names:
                    fault = f"{quoted(column)} is in row {above + 1} of {self.source}, which was "
                    fault += "not taken for the names; if it holds them, pass "
                    options = Option("skip_rows", above), " and ", Option("header", True)
                    raise TableError(Advice(fault, *options, ".")) from None
            raise

    def place(self, index: int, column: str | None = None) -> str:
        """Where a record stands in its file.

        Parameters
        ----------
        index : int
            Its position in this table, from 0.
        column : str, optional
            A column to name too.

        Returns
        -------
        str
            Such as `row 7 of a.csv`.
        """
        file, row = self.locate(index)
        cell = "" if column is None else f", column {quoted(column)}"
        return f"row {row:,}{cell} of {file}"

    def locate(self, index: int) -> tuple[str, int]:
        """The file's name and the row's number that `place` words.

        Parameters
        ----------
        index : int
            A record's position in this table, from 0.

        Returns
        -------
        tuple of str and int
        """
        for part in self._parts:
            if index < len(part.rows):
                return part.origin.name, int(part.rows[index])
            index -= len(part.rows)
        raise IndexError("the table has no such row")

    def typed(
        self, columns: Iterable[str] | Mapping[str, Kind | None] | None = None
    ) -> pd.DataFrame:
        """The columns as numbers, dates, booleans and text.

        Parameters
        ----------
        columns : iterable or mapping, optional
            Those that matter, all by default; a fault in another stops nothing. A mapping also
            imposes their kinds, where None leaves one to be inferred. Names are matched as by
            `find`, but never as positions.

        Returns
        -------
        pandas.DataFrame
            A row for each record, under the names as they were asked.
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
        arrays = self._typer.convert(cells, kinds, self.locate)
        typed = {name: arrays[own[name]] for name in asked}
        return pd.DataFrame(typed, index=pd.RangeIndex(len(self)), copy=False)

    @property
    def notation(self) -> Notation:
        """How the columns that `typed` has met are written: plain text, by topic and column."""
        topics = ("units", "sizes", "conventions", "delimiters", "zones", "first_years")
        return {topic: dict(self._typer.learnt[topic]) for topic in topics}

    def expect(self, notation: Notation, names: Sequence[str] | None = None) -> None:
        """Hold this table to an earlier one's notation.

        Parameters
        ----------
        notation : dict
            The earlier table's `notation`.
        names : sequence of str, optional
            What the earlier table called each of these columns, where they go by position.
        """
        if names is not None:
            self._assign_missing(names)
        own = dict(zip(names or self.names, self.names, strict=True))
        expected = self._typer.expected
        for topic, value in _FIRST_NOTATION.items():
            expected[topic] = dict.fromkeys(self.names, value)
        for topic, known in notation.items():
            pairs = pair_columns(list(own), known).items()
            expected[topic] = {own[name]: known[earlier] for earlier, name in pairs}

    def categories(self, column: str) -> dict[str, float]:
        """The numbers or booleans behind a categorical column, which is typed as text.

        Parameters
        ----------
        column : str
            One of `names`.

        Returns
        -------
        dict
            By their text. It is empty for any other column.
        """
        cells = self._cells.column(self.names.index(column))
        if not pa.types.is_dictionary(cells.type):
            return {}
        values = pa.chunked_array([cells.cast(cells.type.value_type).unique()])
        pairs = zip(as_text(values).to_pylist(), values.to_pylist(), strict=True)
        return {text: value for text, value in pairs if isinstance(value, int | float)}

    def with_columns(self, added: Mapping[str, ArrayLike] | pd.DataFrame) -> pa.Table:
        """The cells as typed and then new columns, for `write_batches`.

        Parameters
        ----------
        added : mapping or pandas.DataFrame
            A value for each record. A name that is taken gets a number: `prediction_2`.

        Returns
        -------
        pyarrow.Table
            A batch's rows that are no records come back in place, with gaps in the new columns.
        """
        table = self.cells
        columns = [pa.array(added[name], from_pandas=True) for name in added]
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
        return not self._origin.has_header

    @property
    def titles(self) -> Sequence[Sequence[str]]:
        """The cells of the rows above the table, such as a title or a logger's preamble."""
        return self._origin.layout.titles if self._origin.layout else []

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
        origin = self._origin
        how = list(origin.how)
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
        layout = [
            Advice(f"{origin.name}: ", note) if len(origins) > 1 else note
            for origin in origins
            for note in origin.notes.values()
        ]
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
