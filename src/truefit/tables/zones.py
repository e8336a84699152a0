"""Times with zones, put on one clock: that of the place whose offsets from UTC most rows have."""

from typing import NamedTuple

import numpy as np
import pandas as pd

Clock = tuple[str, ...]  # the places and fixed offsets that fit alike, or else one unknown name
UTC: Clock = ("UTC",)

_PLACES = (  # one for each widely kept summer time
    *(f"Europe/{city}" for city in ("London", "Berlin", "Athens", "Moscow", "Istanbul")),
    *(f"America/{city}" for city in ("New_York", "Chicago", "Denver", "Los_Angeles", "Anchorage")),
    *(f"America/{city}" for city in ("Halifax", "St_Johns", "Mexico_City", "Sao_Paulo")),
    *("America/Santiago", "Australia/Sydney", "Australia/Adelaide", "Pacific/Auckland"),
    *("Asia/Jerusalem", "Asia/Tehran", "Africa/Cairo", "Africa/Casablanca"),
)
_HOURS_AHEAD = {
    **{"z": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "bst": 1, "cet": 1, "cest": 2, "eet": 2},
    **{"eest": 3, "msk": 3, "idt": 3, "hkt": 8, "sgt": 8, "awst": 8, "jst": 9, "kst": 9},
    **{"acst": 9.5, "acdt": 10.5, "aest": 10, "aedt": 11, "nzst": 12, "nzdt": 13, "hst": -10},
    **{"akst": -9, "akdt": -8, "pst": -8, "pdt": -7, "mst": -7, "mdt": -6, "cdt": -5, "est": -5},
    **{"edt": -4, "": np.nan},
}
_HOMONYMS = (  # a name, one of its meanings, and the names and clocks that confirm it
    ("cst", -6, {"cdt", "est", "mst", "pst", "America/Chicago", "America/New_York", "-06:00"}),
    ("cst", 8, {"hkt", "+08:00"}),
    ("ist", 1, {"gmt", "Europe/London"}),
    ("ist", 2, {"idt", "Asia/Jerusalem"}),
    ("ist", 5.5, {"+05:30", "Asia/Kolkata"}),
)
_SAMPLED = 1000  # rows that choose the clock


class Zones(NamedTuple):
    """The zone of each of a column's cells."""

    hours: np.ndarray  # ahead of UTC, or NaN where no offset is stated
    names: np.ndarray  # in lower case, or ""
    place: str = ""  # where the column's type names one


class UnknownZoneError(Exception):
    """A zone's name gives no offset, and its times stand beside those of another zone."""


def local_times(times: np.ndarray, zones: Zones, earlier: Clock) -> tuple[np.ndarray, Clock]:
    """The times on the clock of earlier rows, or else on the column's own, and that clock.

    A time that any of the clock's places could have shown stays. The others move to the first.
    """
    where, names = pd.factorize(np.where(np.isnan(zones.hours), zones.names, ""))
    stated = [_offset_name(each) for each in pd.unique(zones.hours) if each == each]
    met = {*names, *stated, *earlier[:1]} - {""}
    known = _HOURS_AHEAD | {name: hours for name, hours, signs in _HOMONYMS if met & signs}
    if unknown := sorted(name for name in met if name.islower() and name not in known):
        if len(met) > 1:
            raise UnknownZoneError(unknown[0].upper())
        return times, tuple(unknown)
    hours = np.fmin(zones.hours, np.array([known[name] for name in names])[where])
    offsets = (hours * 3600).round().astype("timedelta64[s]")
    instants = times - offsets
    foreign = np.flatnonzero(~np.isnat(instants))
    if not foreign.size:
        return times, earlier
    clock = tuple(place for place in earlier or [zones.place] if place and not place.islower())
    if not clock:
        sample = foreign[:: len(foreign) // _SAMPLED + 1]
        clock = _find_clock(times[sample], instants[sample], hours[sample])
    for place in clock[::-1]:
        foreign = foreign[_shown(instants[foreign], place) != times[foreign]]
    moved = times.copy()
    moved[foreign] = _shown(instants[foreign], clock[0])
    return moved, clock


def _find_clock(times: np.ndarray, instants: np.ndarray, hours: np.ndarray) -> Clock:
    commonest = _offset_name(pd.Series(hours).mode()[0])
    shown = {place: _shown(instants, place) for place in (*UTC, *_PLACES, commonest)}
    best = max(shown.values(), key=lambda own: np.count_nonzero(own == times))
    return tuple(place for place, own in shown.items() if np.array_equal(own, best))


def _shown(instants: np.ndarray, place: str) -> np.ndarray:
    """What the place's clocks showed at these times of UTC."""
    try:
        there = pd.DatetimeIndex(instants).tz_localize("UTC").tz_convert(place)
    except (KeyError, ValueError):  # a model file may name a place that this system lacks
        raise UnknownZoneError(place) from None
    return np.asarray(there.tz_localize(None))


def _offset_name(hours: float) -> str:
    return "{}{:02}:{:02}".format("-" if hours < 0 else "+", *divmod(round(abs(hours) * 60), 60))
