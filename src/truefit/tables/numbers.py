"""Numbers as people and spreadsheets write them. Arrow rounds the digits, correctly."""

import re
import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from truefit.tables.cells import flags
from truefit.tables.parsed import Parsed, best_fitting

EXACT_INTEGERS = 2.0**53

_GLANCE = 256  # cells that are tried first, as they usually answer for the whole column
_CACHED = 16_384  # values that are tested at a time
_CURRENCY = r"(?:US|R|A|C|HK|NT)?\p{Sc}|USD|EUR|GBP|CHF|CNY|RMB|JPY|INR|kr\.?|zł|Kč|元"
_UNITS = (
    r"%|°[CF]?|[kmμ]?g|lbs?|oz|[kcmμ]m|m[23]?|ft|km/h|m/s|mph|m[lL]|[mμ]?g/[lL]|ppm|ppb|kWh?|"
    r"[kMh]Pa|[kMG]?Hz|[kMGT]B|ms|min|sec|hours?|days?|weeks?|months?|years?"
)
_DECORATED = (
    rf"^(?P<open>\(?)(?P<sign>[-+]?) ?(?P<before>(?:{_CURRENCY})?) ?(?P<inner>[-+(]?) ?"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*[\d.])?(?:[eE][-+]?\d+)?)(?P<close>[-)]?) ?"
    rf"(?P<after>(?:{_CURRENCY}|{_UNITS})?)(?P<end>\)?)$"
)
_POSITIVE, _NEGATIVE = pa.array(["", "+"]), pa.array(["-", "()"])
_POINT_CURRENCIES = ("$", "US$", "£", "¥", "₹", "USD", "GBP")  # never with a decimal comma
_COULD_BE_THOUSANDS = r"^[-+]?([1-9]\d{0,2}\.\d{3}|\d+)$"


def _floats(text: pa.ChunkedArray) -> np.ndarray:
    chunks = text.cast(pa.float64()).chunks
    return np.concatenate([np.empty(0), *(each.to_numpy(zero_copy_only=False) for each in chunks)])


def _matches(text: pa.ChunkedArray, pattern: str) -> pa.ChunkedArray:
    return pc.match_substring_regex(text, pattern)


def _all_match(text: pa.ChunkedArray, pattern: str) -> bool:
    return all(
        pc.all(_matches(part, pattern), min_count=0).as_py() for part in (text[:_GLANCE], text)
    )


def are_whole(values: np.ndarray) -> bool:
    """Whether no value has a fraction. NaN has none."""
    blocks = (values[start : start + _CACHED] for start in range(0, len(values), _CACHED))
    return not any((np.floor(block) < block).any() for block in blocks)


def parse_plain(text: pa.ChunkedArray, decimal: str | None) -> Parsed | None:
    """The quick way, for a column of nothing but finite numbers as a program writes them."""
    try:
        text[:_GLANCE].cast(pa.float64())
        values = _floats(text)
    except pa.ArrowInvalid:
        return None
    if np.count_nonzero(np.isfinite(values)) + text.null_count < len(values):
        return None
    whole = are_whole(values)
    if whole and not pc.any(pc.match_substring(text, ".")).as_py():
        return _integers(text, values)
    short = all(
        len(cell.partition(".")[2]) in (0, 3) for cell in filter(None, text[:4].to_pylist())
    )
    if decimal is None and short and _all_match(text, _COULD_BE_THOUSANDS):
        return Parsed({".": values, ",": _floats(pc.replace_substring(text, ".", ""))})
    return None if decimal == "," else Parsed({".": values})


def _integers(text: pa.ChunkedArray, values: np.ndarray) -> Parsed:
    padded = pc.and_(pc.starts_with(text, "0"), pc.greater(pc.binary_length(text), 1))
    codes = bool(pc.any(padded).as_py()) and _all_match(text, r"^\d+$")
    if (np.abs(values) >= EXACT_INTEGERS).any() and _all_match(text, r"^-?\d+$"):
        try:
            if not text.null_count:
                values = text.cast(pa.int64()).to_numpy()
        except pa.ArrowInvalid:
            codes = True
    return Parsed({None: values}, codes=codes)


def _parse_plain_commas(text: pa.ChunkedArray) -> Parsed | None:
    """The quick way, where the only marks are commas that cannot all part thousands."""
    if not pc.any(_matches(text[:_GLANCE], r"^-?\d+,(\d\d?|\d{4,})$")).as_py():
        return None
    if pc.any(pc.match_substring(text, ".")).as_py():
        return None
    plain = parse_plain(pc.replace_substring(text, ",", "."), ".")
    return plain and Parsed({",": plain.values["."]})


def parse_numbers(text: pa.ChunkedArray, decimal: str | None, thousands: str | None) -> Parsed:
    """Read trimmed text in which whatever is missing is null."""
    if plain := parse_plain(text, decimal):
        return plain
    if decimal != "." and (plain := _parse_plain_commas(text)):
        return plain
    present, unit = flags(text.is_valid()), ""
    if thousands and thousands not in ".,":
        text = pc.replace_substring(text, thousands, " ")
    if not _all_match(text, r"^-?[\d.,]+$"):
        text, unit = _undecorated(text)
    readings = {mark: _read(text, mark, unit == "%") for mark in decimal or ".,"}
    values, strays = best_fitting(readings, present)
    if len(values) > 1 and unit in _POINT_CURRENCIES:
        del values[","]
    return Parsed(values, strays, unit)


def _read(text: pa.ChunkedArray, decimal: str, percent: bool) -> np.ndarray:
    """NaN where the digits are not a finite number with this decimal mark."""
    other = "," if decimal == "." else "."
    group, mark = f"[{other}' ]", re.escape(decimal)
    whole = rf"\d+|[1-9]\d{{0,2}}({group}\d{{3}})+|[1-9]\d?({group}\d\d)+{group}\d{{3}}"
    valid = _matches(text, rf"^-?(({whole})({mark}\d*)?|{mark}\d+)([eE][-+]?\d+)?$")
    digits = pc.if_else(valid, text, None)
    for separator in (other, "'", " "):
        digits = pc.replace_substring(digits, separator, "")
    digits = pc.replace_substring(digits, decimal, ".")
    if percent:  # moving the point in the text rounds once, where dividing would round twice
        scientific = flags(pc.match_substring(digits, "e", ignore_case=True))
        moved = pc.binary_join_element_wise(digits, "e-2", "")
        values = _floats(pc.if_else(scientific, digits, moved)) / np.where(scientific, 100, 1)
    else:
        values = _floats(digits)
    return np.where(np.isinf(values), np.nan, values)


def _undecorated(text: pa.ChunkedArray) -> tuple[pa.ChunkedArray, str]:
    """Signed digits, and the column's currency or unit. A cell with another one becomes null."""
    if not pc.all(pc.string_is_ascii(text)).as_py():
        plain = [cell and _plain_characters(cell) for cell in text.to_pylist()]
        text = pa.chunked_array([plain], pa.string())
    text = pc.replace_substring_regex(text, r"^(\p{Sc}) *-$", r"\10")  # an accountant's zero
    found = pc.extract_regex(text, _DECORATED)

    def joined(*names: str) -> pa.ChunkedArray:
        return pc.binary_join_element_wise(*(pc.struct_field(found, name) for name in names), "")

    signs, units = joined("open", "sign", "inner", "close", "end"), joined("before", "after")
    units = pc.replace_substring_regex(units, r"^(\w{2,})s$", r"\1")  # 1 year, 2 years
    digits = pc.struct_field(found, "digits")
    negative = pc.is_in(signs, _NEGATIVE)
    counts = {row["values"]: row["counts"] for row in pc.value_counts(units).to_pylist()}
    bare = counts.get("", 0)
    unit = max(filter(None, counts), key=counts.__getitem__, default="")
    is_money = bool(unit) and _matches(pa.array([unit]), f"^({_CURRENCY})$")[0].as_py()
    if not is_money and bare >= counts.get(unit, 0):
        unit = ""
    fits = pc.is_in(units, pa.array([unit, ""] if is_money else [unit]))
    fits = pc.and_(fits, pc.or_(negative, pc.is_in(signs, _POSITIVE)))
    signed = pc.if_else(negative, pc.binary_join_element_wise("-", digits, ""), digits)
    return pc.if_else(fits, signed, None), unit


def _plain_characters(cell: str) -> str:
    """Full-width digits, no-break spaces and typographic signs as ASCII. 10² is not 102."""
    if re.search(r"\d[²³¹⁰-₉¼-¾]", cell):
        return cell
    return unicodedata.normalize("NFKC", cell).replace("−", "-").replace("–", "-").replace("’", "'")
