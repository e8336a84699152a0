"""Reading new rows as the training table was read."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import pandas as pd

from truefit.model.features.columns import NotPlainError
from truefit.model.features.preparation import Preparation, Values
from truefit.model.options import ModelError
from truefit.tables import Kind, ReadOptions, Table
from truefit.tables.table import Notation


@dataclass(frozen=True)
class Reader:
    """What a fit learnt, or was told, about how its table is written."""

    missing: list[str]
    day_first: bool | None
    unnamed: list[str]  # all the table's columns, if it had no header
    notation: Notation = field(default_factory=dict)

    @classmethod
    def of(cls, table: Table, reading: ReadOptions) -> Self:
        unnamed = table.names if table.named_by_position else []
        return cls(list(reading.missing), reading.day_first, unnamed, table.notation)

    def options(self, given: ReadOptions) -> ReadOptions:
        """What counted as missing in training still does, and a row of gaps is still a row."""
        return replace(
            given,
            missing=(*self.missing, *given.missing),
            day_first=self.day_first if given.day_first is None else given.day_first,
            blank_rows=given.blank_rows is not False,
        )

    @property
    def takes_bare_numbers(self) -> bool:
        """Whether a frame's numbers mean what they say, and so need no reading."""
        return not self.missing and "%" not in self.notation.get("units", {}).values()

    def plain_row(self, row: object, preparation: Preparation) -> Values | None:
        """One row from a dictionary, unless a name or a value needs the reader of tables."""
        if not isinstance(row, dict) or not self.takes_bare_numbers:
            return None
        try:
            return [column.read_cell(row[column.name]) for column in preparation.columns]
        except (KeyError, NotPlainError):
            return None

    def typed(self, table: Table, kinds: Mapping[str, Kind], target: str) -> pd.DataFrame:
        """These columns of the table, under their names in training."""
        if not (self.unnamed and table.named_by_position):
            table.expect(self.notation)
            return table.typed(kinds)
        names = self.unnamed
        if len(table.names) == len(names) - 1:
            names = [name for name in names if name != target]
        if len(table.names) != len(names):
            raise ModelError(
                f"{table.source} has no header and {len(table.names)} columns; the model needs "
                f"the {len(names)} that it was fitted on, or all of them but the target."
            )
        table.expect(self.notation, names)
        own = dict(zip(names, table.names, strict=True))
        frame = table.typed({own[name]: kind for name, kind in kinds.items()})
        return frame.set_axis(list(kinds), axis=1)
