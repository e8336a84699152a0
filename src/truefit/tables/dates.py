"""Dates as people and spreadsheets write them. A time with a zone is moved to UTC."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from truefit.tables.cells import flags
from truefit.tables.parsed import Parsed, best_fitting

DATE = np.dtype("datetime64[us]")

_MONTHS = (
    *("jan(?:uary)?", "feb(?:ruary)?", "mar(?:ch)?", "apr(?:il)?", "may", "june?", "july?"),
    *("aug(?:ust)?", "sep(?:t|tember)?", "oct(?:ober)?", "nov(?:ember)?", "dec(?:ember)?"),
)
_MONTH_STARTS = pa.array([month[:3] for month in _MONTHS])
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})\.?"
_DAY, _YEAR = r"(?P<day>\d\d?)(?:st|nd|rd|th)?", r"(?P<year>\d{4}|\d\d)"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_TIME = (
    r"(?:(?:t|,? +)(?P<hour>\d\d?):?(?P<minute>\d\d)(?::?(?P<second>\d\d)(?:[.,](?P<part>\d+))?)?"
    r" ?(?P<half>[ap]m)? ?(?:z|utc|gmt)?(?:(?P<sign>[-+])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?)?"
)
_EITHER_ORDER = rf"(?P<day>\d\d?)[-/](?P<month>\d\d?)[-/]{_YEAR}"
_DOTTED = (  # no country puts the month first in these
    r"(?P<day>\d\d?)\. ?(?P<month>\d\d?)\. ?(?P<year>\d{4})",
    r"(?P<day>\d\d)\.(?P<month>\d\d)\.(?P<year>\d\d)",
)
_YEAR_AND_MONTH = r"(?P<year>(?:19|20)\d\d)[-/年](?P<month>\d\d)月?"
_FORMS = (
    r"(?P<year>\d{4})[-/.年](?P<month>\d\d?)[-/.月](?P<day>\d\d?)日?",
    _EITHER_ORDER,
    *_DOTTED,
    r"(?P<year>(?:19|20)\d\d)(?P<month>\d\d)(?P<day>\d\d)",
    rf"{_DAY}[-/ ]?{_MONTH},?[-/ ]?{_YEAR}",
    rf"{_MONTH}[-/ ]{_DAY},?[-/ ]{_YEAR}",
    rf"{_MONTH}[-/ ](?P<year>\d{{4}})",
    _YEAR_AND_MONTH,
)
_HOURS = r"^(?P<h>\d{1,4}):(?P<m>[0-5]\d)(?::(?P<s>[0-5]\d(?:\.\d+)?))?(?: ?(?P<half>[ap])m)?$"
_SERIAL_EPOCH = np.datetime64("1899-12-30", "us")
_SERIAL_DAYS = (10_000, 80_000)  # 1927 to 2119; a smaller number is more likely a year


def parse_dates(text: pa.ChunkedArray, first: str | None, serials: bool = False) -> Parsed:
    """Read trimmed text in which whatever is missing is null.

    `first` is "day" or "month" where that is known. With `serials`, a number is a spreadsheet's
    count of days.
    """
    try:
        return Parsed({None: text.cast(pa.timestamp("us")).to_numpy()})
    except pa.ArrowInvalid:
        pass
    present, text = flags(text.is_valid()), pc.utf8_lower(text)
    readings = {order: np.full(len(text), "NaT", DATE) for order in ("day", "month")}
    left = np.flatnonzero(present)
    for form in _FORMS:
        if not left.size:
            break
        found = pc.extract_regex(text.take(left), f"^{_WEEKDAY}{form}{_TIME}$")
        matched = flags(found.is_valid())
        if matched.any():
            fields = _Fields(found.drop_null().combine_chunks())
            day, month = fields.number("day", 1), fields.month()
            if form == _YEAR_AND_MONTH and month.max() > 12:
                break  # seasons, such as 2012-13
            either = form == _EITHER_ORDER or (form in _DOTTED and first == "month")
            readings["day"][left[matched]] = by_day = fields.moments(month, day)
            by_month = fields.moments(day, month) if either else by_day
            readings["month"][left[matched]] = by_month
            left = left[~matched]
    if serials and left.size:
        for values in readings.values():
            values[left] = _from_serials(text.take(left))
    if first and not np.array_equal(readings["day"], readings["month"], equal_nan=True):
        readings = {first: readings[first]}
    return Parsed(*best_fitting(readings, present))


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
    plausible = (_SERIAL_DAYS[0] <= days) & (days <= _SERIAL_DAYS[1])
    return np.where(plausible, moments, np.datetime64("NaT", "us"))


class _Fields:
    """The parts of dates that share one form."""

    def __init__(self, found: pa.StructArray) -> None:
        self.parts = dict(zip((field.name for field in found.type), found.flatten(), strict=True))
        self.parts["part"] = pc.utf8_rpad(pc.utf8_slice_codeunits(self.parts["part"], 0, 6), 6, "0")

    def number(self, name: str, default: int = 0) -> np.ndarray:
        if name not in self.parts:
            return np.array(default)
        return np.asarray(pc.utf8_lpad(self.parts[name], 1, "0").cast(pa.int64()).to_numpy())

    def month(self) -> np.ndarray:
        if self.parts["month"][0].as_py().isdigit():
            return self.number("month")
        starts = pc.utf8_slice_codeunits(self.parts["month"], 0, 3)
        return np.asarray(pc.index_in(starts, _MONTH_STARTS).to_numpy() + 1)

    def moments(self, month: np.ndarray, day: np.ndarray) -> np.ndarray:
        """NaT where there is no such day or time."""
        year, hour, minute, second = map(self.number, ("year", "hour", "minute", "second"))
        year = np.where(year < 69, year + 2000, np.where(year < 100, year + 1900, year))
        months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
        days = months.astype("datetime64[D]") + (day - 1).astype("timedelta64[D]")
        valid = (month >= 1) & (month <= 12) & (days.astype("datetime64[M]") == months)
        valid &= (hour * 60 + minute <= 24 * 60) & (minute < 60) & (second <= 60)
        morning, afternoon = (flags(pc.equal(self.parts["half"], half)) for half in ("am", "pm"))
        hour = np.where(morning | afternoon, hour % 12 + 12 * afternoon, hour)
        zone = self.number("hours") * 60 + self.number("minutes")
        minute = (
            hour * 60 + minute + np.where(flags(pc.equal(self.parts["sign"], "-")), zone, -zone)
        )
        clock = ((minute * 60 + second) * 10**6 + self.number("part")).astype("timedelta64[us]")
        return np.where(valid, days + clock, np.datetime64("NaT", "us"))
