"""An override for every guess that reading makes."""

from dataclasses import dataclass, replace
from typing import Literal, get_args

from truefit.phrases import listed, quoted
from truefit.tables.errors import TableError

Kind = Literal["number", "date", "boolean", "text"]
Format = Literal["csv", "workbook", "parquet", "arff", "libsvm"]

_DELIMITER_NAMES = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "space": " "}


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read a table. What is left as None is worked out from the file.

    Parameters
    ----------
    format
        The kind of file; csv stands for any delimited text.
    encoding
        The text encoding, such as utf-8, cp1252 or gbk.
    delimiter
        The character between cells, or comma, semicolon, tab or space (any run of blanks).
    decimal
        The decimal mark, a point or a comma.
    thousands
        The mark between thousands.
    header
        Whether the table starts with a row of names.
    skip_rows
        How many rows lie above the table, blank ones included.
    unit_rows
        How many rows lie between the names and the data.
    footer_rows
        How many rows at the end are not data, blank ones aside.
    blank_rows
        Whether rows of empty cells inside the table are data; by default, only when predicting.
    sheet
        The workbook's sheet, by name or by position from 1.
    missing
        More values that mean missing, in every column, such as -999.
    day_first
        Whether 01/02/2024 is the first of February.
    text
        Columns to read as text.
    numbers
        Columns to read as numbers.
    dates
        Columns to read as dates.
    """

    format: Format | None = None
    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    thousands: str | None = None
    header: bool | None = None
    skip_rows: int | None = None
    unit_rows: int | None = None
    footer_rows: int | None = None
    blank_rows: bool | None = None
    sheet: str | None = None
    missing: tuple[str, ...] = ()
    day_first: bool | None = None
    text: tuple[str, ...] = ()
    numbers: tuple[str, ...] = ()
    dates: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for name in ("missing", "text", "numbers", "dates"):
            given = getattr(self, name)
            values = [given] if isinstance(given, str | int | float) else given or ()
            object.__setattr__(self, name, tuple(str(value).strip() for value in values))
        if self.delimiter in _DELIMITER_NAMES:
            object.__setattr__(self, "delimiter", _DELIMITER_NAMES[self.delimiter])
        if self.decimal is None and self.thousands in (".", ","):
            object.__setattr__(self, "decimal", "," if self.thousands == "." else ".")
        self._check()

    def for_new_rows(self) -> "ReadOptions":
        """These options for a second file, whose columns get their kinds from the first."""
        return replace(self, text=(), numbers=(), dates=())

    def _check(self) -> None:
        for name, allowed in (("format", get_args(Format)), ("decimal", (".", ","))):
            if (value := getattr(self, name)) not in (None, *allowed):
                raise TableError(f"--{name} is one of {listed([*allowed])}, not {quoted(value)}.")
        for name in ("skip_rows", "unit_rows", "footer_rows"):
            value = getattr(self, name)
            if value is not None and (not isinstance(value, int) or value < 0):
                flag = name.replace("_", "-")
                raise TableError(f"--{flag} is a count of rows, not {quoted(value)}.")
        mark = self.delimiter
        if mark is not None and (len(mark) != 1 or not mark.isascii() or mark in '"\r\n\0'):
            raise TableError(f"--delimiter is one ASCII character, not {quoted(mark)}.")
        mark = self.thousands
        if mark is not None and (len(mark) != 1 or mark.isalnum() or mark == self.decimal):
            raise TableError(
                f"--thousands is one mark other than the decimal mark, not {quoted(mark)}."
            )
        if self.encoding is not None:
            try:
                "a".encode(self.encoding)
            except LookupError:
                raise TableError(f"{quoted(self.encoding)} is not a known encoding.") from None
