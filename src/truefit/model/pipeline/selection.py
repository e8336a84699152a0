"""The columns that a user has named, found in a table."""

from dataclasses import dataclass
from typing import Self

from truefit.advice import Option
from truefit.model.options import FitOptions, ModelError
from truefit.phrases import quoted
from truefit.tables import Table, TableError


@dataclass(frozen=True)
class Selection:
    """Each name is as the table spells it."""

    target: str
    inputs: list[str]  # all that may become features
    dropped: list[str]
    kept: list[str]
    group: str | None
    time: str | None
    weight: str | None

    @classmethod
    def of(cls, table: Table, wanted: str | int, options: FitOptions) -> Self:
        target = table.find(wanted)
        group = None if options.group is None else table.find(options.group)
        time = None if options.time is None else table.find(options.time)
        weight = None if options.weight is None else table.find(options.weight)
        dropped = _find_all(table, options.drop)
        named = [("group", group), ("time", time), ("weight", weight)]
        for option, name in [*named, *(("drop", each) for each in dropped)]:
            if name == target:
                found = f"{quoted(target)} is the target, so it cannot be given as "
                raise ModelError(found, Option(option), ".")
        others = {target, group, weight, *dropped}
        inputs = [name for name in table.names if name not in others]
        return cls(target, inputs, dropped, _find_all(table, options.keep), group, time, weight)

    @property
    def columns(self) -> list[str]:
        """All that must be read."""
        names = [*self.inputs, self.target, self.group, self.time, self.weight]
        return [name for name in dict.fromkeys(names) if name is not None]


def _find_all(table: Table, wanted: tuple[str, ...]) -> list[str]:
    """Each may be one column, or several with commas between."""
    found = []
    for text in wanted:
        try:
            found.append(table.find(text))
        except TableError:
            if "," not in text:
                raise
            found += [table.find(part.strip()) for part in text.split(",") if part.strip()]
    return list(dict.fromkeys(found))
