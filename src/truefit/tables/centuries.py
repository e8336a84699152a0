"""Which century a year of two digits is in."""

import re
from datetime import date

import numpy as np

from truefit.tables.parsed import Rules

# Words in a column's name that say on which side of today its dates lie.
_PAST = re.compile(
    r"(?i)birth|born|(?<![a-z])d\W?o\W?b(?![a-z])|bday|death|geb(urt|oren)|naiss|nacim|出生|生日"
)
_FUTURE = re.compile(r"(?i)expir|matur|until|deadline|forecast|(?<![a-z])due(?![a-z])")
_YEARS_AHEAD = 20  # that a column may reach, or twice as many under a name of the future
_NEAR_YEARS = 5  # a column that ends no further ahead is of the present


def full_years(years: np.ndarray, rules: Rules) -> tuple[np.ndarray, bool]:
    """Two-digit years in full, and whether their century is plain."""
    short = (years >= 0) & (years < 100)
    if not short.any():
        return years, True
    first_year = rules.first_year
    plain = True
    if first_year is None:
        first_year, plain = _find_first_year(np.unique(years[short]), rules.name)
    return np.where(short, first_year + (years - first_year) % 100, years), plain


def _find_first_year(met: np.ndarray, name: str) -> tuple[int, bool]:
    """The years start after the longest stretch that none falls in. The present's counts double."""
    now = date.today().year
    gaps = np.diff(met, append=met[0] + 100)  # after each
    present = (met.searchsorted(now % 100, "right") - 1) % len(met)
    last = present if 2 * gaps[present] >= gaps.max() and gaps[present] > 2 else gaps.argmax()
    plain = gaps[last] > 2 and (last == present or gaps[last] >= 2 * np.sort(gaps)[-2])
    is_future = bool(_FUTURE.search(name))
    limit = now if _PAST.search(name) else now + _YEARS_AHEAD * (1 + is_future)
    latest = limit - (limit - met[last]) % 100
    earliest = latest - 100 + gaps[last]
    could_be_1900s = earliest >= 2000 and latest > now + _NEAR_YEARS and not is_future
    return int(latest - 99), bool(plain and not could_be_1900s)


def first_year_around(dates: np.ndarray) -> int | None:
    """The hundred years in which to place the two-digit years of rows that follow these."""
    dates = dates[~np.isnat(dates)]
    if not dates.size:
        return None
    least, most = (
        int(each.astype("datetime64[Y]").astype(int)) + 1970 for each in (dates.min(), dates.max())
    )
    centred = (least + most) // 2 - 49
    return max(most - 99, min(least, max(centred, date.today().year - 99)))
