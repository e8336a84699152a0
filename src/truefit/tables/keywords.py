"""The fields of `ReadOptions` as keywords, for editors, in all the forms that Python may give."""

from collections.abc import Iterable, Mapping
from typing import Any, TypedDict

from truefit.tables.options import Format, ReadOptions

Columns = str | int | Iterable[str | int]  # by name, or by position from 1
Codes = str | float | Iterable[str | float]


class ReadKeywords(TypedDict, total=False):
    """`ReadOptions` describes each."""

    format: Format | None
    encoding: str | None
    delimiter: str | None
    decimal: str | None
    thousands: str | None
    header: bool | None
    skip_rows: int | None
    unit_rows: int | None
    footer_rows: int | None
    all_rows: bool
    skip_bad_rows: bool
    blank_rows: bool | None
    sheet: str | int | None
    missing: Codes | Mapping[str, Codes]
    day_first: bool | None
    first_year: int | None
    utc: bool
    same_unit: Columns
    text: Columns
    numbers: Columns
    dates: Columns


def read_options(keywords: Mapping[str, Any]) -> ReadOptions:
    """A misspelt keyword is refused as the caller's, and not as that of a class it never named."""
    if unknown := keywords.keys() - ReadKeywords.__optional_keys__:
        raise TypeError(f"got an unexpected keyword argument {min(unknown)!r}")
    return ReadOptions(**keywords)
