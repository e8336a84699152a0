"""Numbers as people and spreadsheets write them. Arrow rounds the digits, correctly."""

import re
import unicodedata
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from truefit.phrases import quoted
from truefit.tables.cells import flags, matches
from truefit.tables.parsed import Parsed, Rules, best_fitting

EXACT_INTEGERS = 2.0**53

_GLANCE = 256  # cells that are tried first, as they usually answer for the whole column
_CACHED = 65_536  # values that are converted or tested at a time
_CURRENCY = (
    r"[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|CHF|CNY|RMB|JPY|INR|AUD|CAD|SEK|NOK|DKK|PLN|BRL|MXN|ZAR"
    r"|R[sp]\.?|kr\.?|zł|Kč|元"
)
_UNIT = r"(?:m[23]|[\pL\p{Sc}%‰°/'\"])(?:[^\d()]|[a-z^-][123]|O2|(?:/|per )10+){0,19}"  # L/100 km
_DECORATED = (
    r"^(?P<limit>(?:[<>]=?|[≤≥~≈])?) ?"
    rf"(?P<open>\(?)(?P<sign>[-+]?) ?(?P<before>(?:{_CURRENCY})?) ?(?P<inner>[-+(]?) ?"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*[\d.])?(?:[eE][-+]?\d+)?)(?P<close>[-)]?) ?"
    rf"(?P<after>(?:{_UNIT})?)(?P<end>\)?)$"
)
# Letters of statistical offices and laboratories. In 2a and 2b they name classes, and k is 1000.
_LETTERS = "(?:[a-fijnpqrsuvxz]|[bdeprsu]{2,3}|[AEJPRUX])"
_FOOTNOTE = (
    rf"(\d%?)(?: ?[(\[](?:\w\w?|\pL+\.?)[)\]]| {_LETTERS})$|([.,]\d+){_LETTERS}$"
    r"|([\pL\d%]) ?[*†‡#]+$|^[*†‡]+ ?"
)
_FORTRAN = r"(\.\d*)[dD]([-+]?\d+)$|(\d)[dD]([-+]\d+)$|(\.\d{4,})([-+]\d{3})$"
_FEW_CLASSES = 10  # with no more values, "<5" is the name of one
_POSITIVE, _NEGATIVE = pa.array(["", "+"]), pa.array(["-", "()"])
_POINT_CURRENCIES = ("$", "US$", "£", "¥", "₹", "USD", "GBP")  # never with a decimal comma
_COULD_BE_THOUSANDS = r"^[-+]?([1-9]\d{0,2}\.\d{3}|\d+)$"


@dataclass(frozen=True)
class _Bare:
    """Cells without what was attached to their numbers."""

    digits: pa.ChunkedArray  # signed; null where something else was attached
    unit: str = ""
    below: np.ndarray | bool = False  # where the number is a detection limit
    remarks: list[str] = field(default_factory=list)


def _floats(text: pa.ChunkedArray) -> np.ndarray:
    """A part at a time, since memory that is used again costs far less than fresh memory."""
    values = np.empty(len(text))
    for start in range(0, len(text), _CACHED):
        values[start : start + _CACHED] = text.slice(start, _CACHED).cast(pa.float64()).to_numpy()
    return values


def _all_match(text: pa.ChunkedArray, pattern: str) -> bool:
    present = text.drop_null()
    return all(matches(part, pattern).all() for part in (present[:_GLANCE], present))


def _is_money(unit: str) -> bool:
    return bool(matches(pa.chunked_array([[unit]]), f"^({_CURRENCY})$")[0])


def size_of(values: np.ndarray) -> float | None:
    """How large a column's numbers are, or None if it has none but zeros."""
    sizes = np.abs(values[:: len(values) // _GLANCE + 1])
    sizes = sizes[sizes > 0]
    return 2 * float(np.median(sizes / 2)) if len(sizes) else None  # a sum of two may overflow


def is_same_unit(unit: str, earlier: str, size: float, earlier_size: float) -> bool:
    """Whether numbers can stand beside earlier ones. A unit may be left off, but 45 is not 45%."""
    if {unit, earlier} == {"%", ""}:  # 0.45 is 45%, and not 0.45%
        plain, percent = (size, earlier_size) if earlier else (earlier_size, size)
        return plain <= min(1, 10 * percent)
    if not earlier:
        return not unit or _is_money(unit) or bool(re.fullmatch(_LETTERS, unit))
    return unit in ("", earlier)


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
    if not matches(text[:_GLANCE], r"^-?\d+,(\d\d?|\d{4,})$").any():
        return None
    if pc.any(pc.match_substring(text, ".")).as_py():
        return None
    plain = parse_plain(pc.replace_substring(text, ",", "."), ".")
    return plain and Parsed({",": plain.values["."]})


def parse_numbers(text: pa.ChunkedArray, rules: Rules) -> Parsed:
    """Read trimmed text in which whatever is missing is null."""
    if plain := parse_plain(text, rules.decimal):
        return plain
    if rules.decimal != "." and (plain := _parse_plain_commas(text)):
        return plain
    present = flags(text.is_valid())
    if rules.thousands and rules.thousands not in ".,":
        text = pc.replace_substring(text, rules.thousands, " ")
    bare = _Bare(text) if _all_match(text, r"^-?[\d.,]+$") else _undecorated(text, rules)
    readings = {mark: _read(bare.digits, mark, bare.unit == "%") for mark in rules.decimal or ".,"}
    for values in readings.values():
        values[bare.below & (values > 0)] /= 2
    fitting, strays = best_fitting(readings, present)
    if len(fitting) > 1 and bare.unit in _POINT_CURRENCIES:
        del fitting[","]
    return Parsed(fitting, strays, bare.unit, remarks=bare.remarks)


def _read(text: pa.ChunkedArray, decimal: str, percent: bool) -> np.ndarray:
    """NaN where the digits are not a finite number with this decimal mark."""
    other = "," if decimal == "." else "."
    group = f"[{other}' ]"
    mark = re.escape(decimal)
    whole = rf"\d+|[1-9]\d{{0,2}}({group}\d{{3}})+|[1-9]\d?({group}\d\d)+{group}\d{{3}}"
    valid = matches(text, rf"^-?(({whole})({mark}\d*)?|{mark}\d+)([eE][-+]?\d+)?$")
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


def _undecorated(text: pa.ChunkedArray, rules: Rules) -> _Bare:
    """A unit is whatever most cells have after their number. A cell with another is left unread."""
    if not pc.all(pc.string_is_ascii(text)).as_py():
        plain = [cell and _plain_characters(cell) for cell in text.to_pylist()]
        text = pa.chunked_array([plain], pa.string())
    text = pc.replace_substring_regex(text, r"^(\p{Sc}) *-$", r"\10")  # an accountant's zero
    text = pc.replace_substring_regex(text, _FORTRAN, r"\1\3\5e\2\4\6")
    remarks = []
    if matches(text, _FOOTNOTE).any():
        marks = pc.replace_substring_regex(text.drop_null(), r"^.*\d ?", "").unique().to_pylist()
        if len(marks) > 1 or not marks[0].isalpha():  # one letter that all share is a unit
            text = pc.replace_substring_regex(text, _FOOTNOTE, r"\1\2\3")
            remarks.append("footnote marks are left off the numbers")
    found = pc.extract_regex(text, _DECORATED)

    def joined(*names: str) -> pa.ChunkedArray:
        return pc.binary_join_element_wise(*(pc.struct_field(found, name) for name in names), "")

    units = pc.replace_substring_regex(joined("before", "after"), r"^(\w{2,})s$", r"\1")  # 2 years
    counts = {row["values"]: row["counts"] for row in pc.value_counts(units).to_pylist()}
    unit = max(filter(None, counts), key=counts.__getitem__, default="")
    is_label = len(text.filter(pc.equal(units, unit)).unique()) == 1 < len(counts.keys() - {None})
    if not _is_money(unit) and (counts.get("", 0) >= counts.get(unit, 0) or is_label):
        unit = ""  # as in 1 Male, 2 Female
    if unit:
        remarks.append("5% is read as 0.05" if unit == "%" else f"{quoted(unit)} is left off")
    signs, digits = joined("open", "sign", "inner", "close", "end"), joined("digits")
    negative = flags(pc.is_in(signs, _NEGATIVE))
    fits = (
        flags(pc.is_in(units, pa.array([unit, ""] if _is_money(unit) else [unit])))
        | rules.same_unit
    )
    fits &= (negative & ~matches(text, r"\d-\pL")) | flags(pc.is_in(signs, _POSITIVE))  # not 5-star
    if (limited := matches(joined("limit"), ".")).any():
        remarks.append('a detection limit such as "<2" is read as 1, and ">2" as 2')
        exact = pa.chunked_array([digits.filter(fits & ~limited).unique()])
        classes = _FEW_CLASSES // 3 if matches(exact, "[.,]").any() else _FEW_CLASSES
        if not rules.kind and len(exact) <= classes:
            fits &= ~limited
    signed = pc.if_else(negative, pc.binary_join_element_wise("-", digits, ""), digits)
    return _Bare(pc.if_else(fits, signed, None), unit, matches(joined("limit"), "[<≤]"), remarks)


def _plain_characters(cell: str) -> str:
    """Full-width digits, no-break spaces and typographic signs as ASCII. 10² is not 102."""
    cell = re.sub(r"(?:[ᵃ-ᵛ]+|([.,]\d+)[¹²³⁴-⁹])$", r"\1*", cell)  # a raised footnote
    if re.search(r"\d[²³¹⁰-₉¼-¾]", cell):
        return cell
    return unicodedata.normalize("NFKC", cell).replace("−", "-").replace("–", "-").replace("’", "'")
