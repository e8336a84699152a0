"""What goes into reading a column's text as one kind of value, and what comes out."""

from dataclasses import dataclass, field, replace

import numpy as np

from truefit.tables.options import Kind
from truefit.tables.zones import Zones


@dataclass(frozen=True)
class Rules:
    """What is known before a column is read, from the options and from earlier rows."""

    name: str = ""  # of the column
    kind: Kind | None = None
    missing: tuple[str, ...] = ()
    decimal: str | None = None
    thousands: str | None = None
    same_unit: bool = False  # whatever follows the digits
    first: str | None = None  # "day" or "month"
    first_year: int | None = None  # that two digits can stand for


@dataclass(frozen=True)
class Parsed:
    """The values under each convention that fits the column best.

    A convention is a decimal mark, or "day" or "month" for what comes first in a date. The key is
    None where the text does not depend on one. Two keys mean that the column is ambiguous.
    """

    values: dict[str | None, np.ndarray]
    strays: np.ndarray | None = None  # the cells that are neither missing nor of this kind
    unit: str = ""
    codes: bool = False  # digits that are better kept as text, such as 007
    markers: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)  # on what was attached to numbers
    zones: Zones | None = None
    plain_century: bool = True

    @property
    def stray_count(self) -> int:
        return 0 if self.strays is None else int(self.strays.sum())

    def take(self, where: np.ndarray | None) -> "Parsed":
        """The cells at these positions; None stands for all."""
        if where is None:
            return self
        values = {convention: read.take(where) for convention, read in self.values.items()}
        strays = self.strays.take(where) if self.strays is not None and self.stray_count else None
        zones = self.zones and Zones(self.zones.hours[where], self.zones.names[where])
        return replace(self, values=values, strays=strays, zones=zones)


def best_fitting(
    readings: dict[str, np.ndarray], present: np.ndarray
) -> tuple[dict[str | None, np.ndarray], np.ndarray]:
    """The conventions that read the most cells, and the cells that even they cannot read."""
    unread = {name: present & np.isnan(values) for name, values in readings.items()}
    fewest = min(mask.sum() for mask in unread.values())
    first, *others = (name for name in readings if unread[name].sum() == fewest)
    if others and np.array_equal(readings[first], readings[others[0]], equal_nan=True):
        return {None: readings[first]}, unread[first]
    if unread[first].any():
        others = []
    return {name: readings[name] for name in (first, *others)}, unread[first]
