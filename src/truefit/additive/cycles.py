"""The cycles of a date, which is in days since 1970."""

import numpy as np

from truefit.compute.compile import Array

YEAR = 365.2425
_LEAST_ROWS = 100


def spanned_cycles(days: Array) -> list[str]:
    """Those that these dates go round, and of which they show several phases."""
    days = days[~np.isnan(days)]
    if len(days) < _LEAST_ROWS:
        return []
    span = np.ptp(days)
    spanned = {
        "year": span > 1.5 * YEAR and len(np.unique(phases(days, "year") // 31)) > 3,
        "week": span > 14 and len(np.unique(phases(days, "week"))) > 3,
        "day": span > 2 and len(np.unique(np.floor(phases(days, "day") * 24))) > 3,
    }
    return [cycle for cycle in spanned if spanned[cycle]]


def phases(days: Array, cycle: str) -> Array:
    """Days since the cycle began. The week begins on Monday, and has whole days."""
    if cycle == "week":
        return np.asarray(np.floor(days + 3) % 7)
    return np.asarray(days % (YEAR if cycle == "year" else 1))
