"""Dates, periods and times as people and programs write them. A period is its first day."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from truefit.tables.cells import flags, matches
from truefit.tables.centuries import full_years
from truefit.tables.parsed import Parsed, Rules, best_fitting
from truefit.tables.zones import Zones

_MONTH_NAMES = (  # in English, German, French and Spanish
    "jan january januar janv janvier ene enero",
    "feb february februar févr février febrero",
    "mar march mär mrz märz mars marzo",
    "apr april avr avril abr abril",
    "may mai mayo",
    "jun june juni juin junio",
    "jul july juli juil juillet julio",
    "aug august août ago agosto",
    "sep sept september septembre septiembre",
    "oct october okt oktober octobre octubre",
    "nov november novembre noviembre",
    "dec december dez dezember déc décembre dic diciembre",
)
_MONTHS = {name: month for month, names in enumerate(_MONTH_NAMES, 1) for name in names.split()}
_WORDS: dict[str, dict[str, int]] = {
    "named": _MONTHS,
    "half": {"a": 0, "p": 12},
    "sign": {"+": 1, "-": -1},
}
_MONTH = rf"(?P<named>{'|'.join(_MONTHS)})\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_RECENT = r"(?P<year>(?:1[89]|20)\d\d)"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_TIME = (
    r"(?:(?:[t:_]|,? +(?:at )?)(?P<hour>\d\d?)[:.]?(?P<minute>\d\d)"
    r"(?:[:.]?(?P<second>\d\d)(?:[.,](?P<part>\d+))?)? ?(?:(?P<half>[ap])\.?m\b\.?)?"
    r" ?(?:hrs|uhr)?(?P<zone>z|utc|[a-z]{2,4}t|[a-z]{3,4}|[a-z]+/[a-z_/-]+)?"
    r" ?(?:(?P<sign>[-+])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?"
    r"(?: ?[(\[][a-z_/ ]+[)\]]| [a-z]{3,4})?)?"
)
_YEAR_LAST = r"^(.* \d\d?) (\d\d:[\d:]+(?: \S+)?) (\d{4})$"  # Mon May 2 07:00:00 EDT 2022
_EITHER_ORDER = rf"(?P<day>\d\d?)[-/](?P<month>\d\d?)[-/]{_YEAR}"
_DOTTED = (  # no country puts the month first in these
    r"(?P<day>\d\d?)\. ?(?P<month>\d\d?)\. ?(?P<year>\d{4})",
    r"(?P<day>\d\d)\.(?P<month>\d\d)\.(?P<year>\d\d)",
)
_YEAR_AND_MONTH = rf"{_RECENT}(?:[-/年]|[-_ ]?m)(?P<month>\d\d?)月?"
_MONTH_AND_YEAR = rf"{_MONTH},?[-/ ]?'?{_YEAR}"
_PERIOD = (  # of a year
    r"(?:(?:[qtk第]|qtr |quarter )(?P<quarter>[1-4])(?:季度)?|[hs](?P<semester>[12])"
    r"|(?:k?w|wk|week) ?(?P<week>\d\d?))"
)
_FORMS = (
    r"(?P<year>\d{4})[-/.年](?P<month>\d\d?)[-/.月](?P<day>\d\d?)日?",
    _EITHER_ORDER,
    *_DOTTED,
    rf"{_RECENT}(?P<month>\d\d)(?P<day>\d\d)",
    rf"{_DAY}[-/ ]?{_MONTH},?[-/ ]?{_YEAR}",
    rf"{_MONTH}[-/ ]{_DAY},?[-/ ]{_YEAR}",
    rf"{_RECENT}[-/ ]?{_MONTH}(?:[-/ ]{_DAY})?",
    _MONTH_AND_YEAR,
    _YEAR_AND_MONTH,
    rf"(?P<month>\d\d?)[-/]{_RECENT}",
    rf"(?P<month>\d\d)\.{_RECENT}",
    rf"{_RECENT}[-/ :._年]?{_PERIOD}(?:-(?P<day>[1-7]))?",
    rf"{_PERIOD}[-/ ]{_RECENT}",
    rf"q(?P<quarter>[1-4])(?:[-/ ]'?|'){_YEAR}",
    rf"(?P<quarter>[1-4])q[-/ ']?{_YEAR}",
    r"(?P<year>\d{4})-(?P<month>\d\d)-(?P<day>\d\d)/\d{4}-\d\d-\d\d",  # a week, in pandas
)
_HOURS = r"^(?P<h>\d{1,4}):(?P<m>[0-5]\d)(?::(?P<s>[0-5]\d(?:\.\d+)?))?(?: ?(?P<half>[ap])m)?$"
_SERIAL_EPOCH = np.datetime64("1899-12-30", "us")
_SERIAL_DAYS = (10_000, 80_000)  # 1927 to 2119; a smaller number is more likely a year
_NOT_A_TIME = np.datetime64("NaT", "us")


def parse_dates(text: pa.ChunkedArray, rules: Rules) -> Parsed:
    """Read trimmed text in which whatever is missing is null.

    Where the column is known to hold dates, a number is a spreadsheet's count of days.
    """
    try:
        return Parsed({None: text.cast(pa.timestamp("us")).to_numpy()})
    except pa.ArrowInvalid:
        pass
    parts = _Parts(text, rules)
    year, plain = full_years(parts.number("year"), rules)
    day = parts.number("day", 1)
    month = np.where(parts.has("named"), parts.number("named"), parts.number("month", 1))
    month += 3 * (parts.number("quarter", 1) - 1) + 6 * (parts.number("semester", 1) - 1)
    in_week = _in_week(year, parts.number("week"), day)
    by_day = np.where(parts.has("week"), in_week, _on(year, month, day))
    days = {"day": by_day, "month": np.where(parts.either, _on(year, day, month), by_day)}
    if rules.first and not np.array_equal(days["day"], days["month"], equal_nan=True):
        days = {rules.first: days[rules.first]}
    others = np.full(len(text), _NOT_A_TIME)
    if rules.kind == "date":
        others[parts.left] = _from_serials(text.take(parts.left))
    time = parts.time_of_day()
    readings = {order: np.where(parts.has("year"), on + time, others) for order, on in days.items()}
    values, strays = best_fitting(readings, flags(text.is_valid()))
    return Parsed(values, strays, zones=parts.zones(), plain_century=plain)


def parse_hours(cells: list[str | None]) -> np.ndarray:
    """Times of day and durations, such as 1:30 PM and 100:30:15, in hours. Any other is NaN."""
    found = pc.extract_regex(pc.utf8_lower(pa.array(cells, pa.string())), _HOURS)
    *parts, half = found.flatten()
    hour, minute, second = (
        pc.utf8_lpad(part, 1, "0").cast(pa.float64()).to_numpy(zero_copy_only=False)
        for part in parts
    )
    hour = np.where(flags(pc.not_equal(half, "")), hour % 12, hour)
    return np.asarray(hour + 12 * flags(pc.equal(half, "p")) + minute / 60 + second / 3600)


def _from_serials(text: pa.ChunkedArray) -> np.ndarray:
    digits = pc.if_else(pc.match_substring_regex(text, r"^\d{5}([.,]\d+)?$"), text, "0")
    days = pc.replace_substring(digits, ",", ".").cast(pa.float64()).to_numpy()
    moments = _SERIAL_EPOCH + np.round(days * 86_400).astype("timedelta64[s]")
    return np.where((_SERIAL_DAYS[0] <= days) & (days <= _SERIAL_DAYS[1]), moments, _NOT_A_TIME)


def _on(year: np.ndarray, month: np.ndarray, day: np.ndarray) -> np.ndarray:
    """NaT where there is no such day."""
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (day - 1).astype("timedelta64[D]")
    valid = (month >= 1) & (month <= 12) & (days.astype("datetime64[M]") == months)
    return np.where(valid, days, np.datetime64("NaT", "D"))


def _in_week(year: np.ndarray, week: np.ndarray, day: np.ndarray) -> np.ndarray:
    """By ISO 8601, in which week 1 starts on the Monday up to January 4."""
    fourth = (year - 1970).astype("datetime64[Y]").astype("datetime64[D]").astype(int) + 3
    monday = fourth - (fourth + 3) % 7
    days = (monday + 7 * (week - 1) + day - 1).astype("datetime64[D]")
    return np.where(week <= 53, days, np.datetime64("NaT", "D"))


class _Parts:
    """Each cell's year, month, hour and so on, by the first form that it fits."""

    def __init__(self, text: pa.ChunkedArray, rules: Rules) -> None:
        self.size = len(text)
        self.left = np.flatnonzero(matches(text, r"\d\d"))  # might be dates, but fit no form yet
        self.either = np.zeros(len(text), bool)  # whether day and month may change places
        self.zone_names = np.full(len(text), "", object)
        self.numbers: dict[str, np.ndarray] = {}  # NaN where a cell lacks the part
        text = pc.replace_substring_regex(pc.utf8_lower(text), r"[\x{a0}\x{202f}]", " ")
        text = pc.replace_substring_regex(text, _YEAR_LAST, r"\1 \3 \2")
        for form in _FORMS:
            if not self.left.size:
                break
            found = pc.extract_regex(text.take(self.left), f"^{_WEEKDAY}{form}{_TIME}$")
            if not (matched := flags(found.is_valid())).any():
                continue
            names = [field.name for field in found.type]
            parts = dict(zip(names, found.drop_null().flatten(), strict=True))
            zones = parts.pop("zone")
            numbers = {name: _as_numbers(name, cells) for name, cells in parts.items()}
            if rules.kind is None and _is_no_period(form, numbers):
                continue
            rows = self.left[matched]
            self.zone_names[rows] = zones.to_numpy()
            for name, values in numbers.items():
                if not np.isnan(values).all():
                    self.numbers.setdefault(name, np.full(self.size, np.nan))[rows] = values
            self.either[rows] = form == _EITHER_ORDER or (
                form in _DOTTED and rules.first == "month"
            )
            self.left = self.left[~matched]

    def has(self, name: str) -> np.ndarray:
        return ~np.isnan(self.numbers.get(name, np.full(self.size, np.nan)))

    def number(self, name: str, default: int = -1) -> np.ndarray:
        return np.where(self.has(name), self.numbers.get(name, default), default).astype(int)

    def time_of_day(self) -> np.ndarray:
        """The time since midnight, or NaT where there is no such time."""
        hour, minute, second = (self.number(name, 0) for name in ("hour", "minute", "second"))
        valid = (hour * 60 + minute <= 24 * 60) & (minute < 60) & (second <= 60)
        valid &= (self.number("hours") < 16) & (self.number("minutes") < 60)  # of the offset
        hour = np.where(self.has("half"), hour % 12 + self.number("half", 0), hour)
        ticks = ((hour * 60 + minute) * 60 + second) * 10**6 + self.number("part", 0)
        return np.where(valid, ticks.astype("timedelta64[us]"), np.timedelta64("NaT", "us"))

    def zones(self) -> Zones | None:
        stated = self.has("sign")
        if not (stated.any() or (self.zone_names != "").any()):
            return None
        hours = self.number("sign") * (self.number("hours", 0) + self.number("minutes", 0) / 60)
        return Zones(np.where(stated, hours, np.nan), self.zone_names)


def _as_numbers(name: str, cells: pa.ChunkedArray) -> np.ndarray:
    """One part of the cells that share a form, with NaN where it is absent."""
    if words := _WORDS.get(name):
        meant = pa.chunked_array([list(words.values())]).take(pc.index_in(cells, pa.array(words)))
    else:
        meant = pc.if_else(pc.equal(cells, ""), None, cells)
        if name == "part":  # of a second
            meant = pc.utf8_rpad(pc.utf8_slice_codeunits(meant, 0, 6), 6, "0")
    return np.asarray(meant.cast(pa.float64()).to_numpy())


def _is_no_period(form: str, numbers: dict[str, np.ndarray]) -> bool:
    """Seasons such as 2008/09 and 2009/10 look like months, and so do days such as Jan-31."""
    year = numbers["year"]
    if form == _MONTH_AND_YEAR:
        return bool(1 <= year.min() <= 2 and 28 <= year.max() <= 31)
    if form != _YEAR_AND_MONTH:
        return False
    month = numbers["month"]
    are_seasons = (month == (year + 1) % 100).all() and year.min() < year.max()
    return bool(are_seasons or month.max() > 12)
