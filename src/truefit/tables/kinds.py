"""One column: which kind of values it holds, and those values."""

import unicodedata
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from truefit.tables.cells import as_text, flags, is_text
from truefit.tables.dates import parse_dates
from truefit.tables.markers import MARKERS, NEVER_A_VALUE
from truefit.tables.numbers import are_whole, parse_numbers, parse_plain
from truefit.tables.options import Kind, ReadOptions
from truefit.tables.parsed import Parsed

_PROBE = 500  # cells that are tried before a whole column is parsed as some kind
_STRAY_SHARE = 0.1  # up to this share, words among numbers are mistakes
_FEW_WORDS = 3
_FEW_CLASSES = 10
_TRUTHS = {"true": 1.0, "false": 0.0}
_IMPOSED_TRUTHS = _TRUTHS | {"1": 1.0, "0": 0.0, "yes": 1.0, "no": 0.0}


@dataclass(frozen=True)
class Column:
    kind: Kind
    parsed: Parsed | None = None  # for every kind but text
    text: pa.ChunkedArray | None = None
    remark: str = ""  # why a column with many numbers is text


@dataclass(frozen=True)
class Rules:
    """What is known before a column is read."""

    options: ReadOptions
    kind: Kind | None = None
    decimal: str | None = None
    first: str | None = None  # "day" or "month"


def read_column(cells: pa.ChunkedArray, rules: Rules) -> Column:
    kind = rules.kind
    if pa.types.is_dictionary(cells.type):
        cells, kind = cells.cast(cells.type.value_type), kind or "text"
    if not is_text(cells) and (native := _native(cells, kind, rules.options)):
        return native
    if not is_text(cells) and kind == "number":
        rules = replace(rules, decimal=".")
    text = as_text(cells)
    if kind in (None, "number") and (plain := parse_plain(text, rules.decimal)):
        column = Column("number", plain)
    else:
        text = _without(
            pc.utf8_trim(text, " \t\r\n\0\xa0\u3000\u200b\ufeff"), rules.options.missing
        )
        column = Column("text") if kind == "text" else _parse(text, replace(rules, kind=kind))
    if kind is None and column.parsed and column.parsed.codes:
        column = Column("text", remark="its digits look like codes (--numbers overrides)")
    if column.parsed is None:
        return replace(column, text=_tidy_text(_without(text, rules.options.missing)))
    return _without_sentinels(column, rules.options)


def _native(cells: pa.ChunkedArray, kind: Kind | None, options: ReadOptions) -> Column | None:
    """A column that a workbook, Parquet or a frame already holds in the right type."""
    own, types = cells.type, pa.types
    if types.is_boolean(own) and kind in (None, "boolean", "number"):
        return Column(kind or "boolean", Parsed({None: cells.cast(pa.float64()).to_numpy()}))
    if (types.is_timestamp(own) or types.is_date(own)) and kind in (None, "date"):
        return Column("date", Parsed({None: cells.cast(pa.timestamp("us"), safe=False).to_numpy()}))
    if kind not in (None, "number"):
        return None
    if types.is_duration(own):
        values = cells.to_numpy() / np.timedelta64(1, "s")
    elif types.is_signed_integer(own) and not cells.null_count:
        values = cells.cast(pa.int64()).to_numpy()
    elif types.is_integer(own) or types.is_floating(own):
        values = cells.cast(pa.float64(), safe=False).to_numpy()
    else:
        return None
    strays = np.isinf(values)
    if strays.any() and {"inf", "-inf"} & set(options.missing):
        values, strays = np.where(strays, np.nan, values), None
    return _without_sentinels(Column("number", Parsed({None: values}, strays)), options)


def _without(text: pa.ChunkedArray, values: list[str] | tuple[str, ...]) -> pa.ChunkedArray:
    if not values:
        return text
    return pc.if_else(pc.is_in(text, pa.array(values, text.type)), None, text)


def _spellings(text: pa.ChunkedArray, markers: frozenset[str]) -> list[str]:
    """The markers that occur, as they are written."""
    short = text.filter(pc.less_equal(pc.binary_length(text), 8))
    found = short.filter(pc.is_in(pc.ascii_lower(short), pa.array(markers, text.type)))
    return list(pc.unique(found).to_pylist())


def _without_sentinels(column: Column, options: ReadOptions) -> Column:
    """Where -200 means missing, so does -200.0."""
    if column.kind != "number" or column.parsed is None or not options.missing:
        return column
    given = parse_numbers(pa.chunked_array([options.missing]), options.decimal, options.thousands)
    sentinels = next(iter(given.values.values()))
    values = {
        convention: np.where(hit, np.nan, read) if (hit := np.isin(read, sentinels)).any() else read
        for convention, read in column.parsed.values.items()
    }
    return replace(column, parsed=replace(column.parsed, values=values))


def _tidy_text(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Text that looks the same is the same: accents are composed and spaces are plain."""
    text = _without(text, _spellings(text, NEVER_A_VALUE))
    if pc.all(pc.string_is_ascii(text), min_count=0).as_py():
        return text
    distinct = pc.unique(text).drop_null()
    tidy = [
        unicodedata.normalize("NFC", cell).replace("\xa0", " ") for cell in distinct.to_pylist()
    ]
    return pa.chunked_array([pa.array(tidy, text.type)]).take(pc.index_in(text, distinct))


def spelling(value: str) -> str:
    """A category without its case, width or final full stop. A lone letter keeps them."""
    folded = unicodedata.normalize("NFKC", value).casefold().rstrip(".")
    return folded if len(folded) > 1 else value


def look_alikes(text: pa.ChunkedArray) -> list[str]:
    """Two categories that differ only in case, width or a final full stop, if there are any."""
    if len(pc.unique(text[:_PROBE])) > _PROBE // 2:
        return []  # names or free text
    seen: dict[str, str] = {}
    for value in pc.unique(text).drop_null()[:_PROBE].to_pylist():
        if seen.setdefault(folded := spelling(value), value) != value:
            return [seen[folded], value]
    return []


def _parse(text: pa.ChunkedArray, rules: Rules) -> Column:
    markers = _spellings(text, MARKERS)
    text = _without(text, markers)
    markers = [marker for marker in markers if marker]
    present = text.drop_null()
    if not len(present) and rules.kind is None and set(map(str.lower, markers)) - NEVER_A_VALUE:
        return Column("text")
    probe = present.take(np.linspace(0, len(present) - 1, min(len(present), _PROBE), dtype=int))
    remark = ""
    for kind in [rules.kind] if rules.kind else ("number", "date", "boolean"):
        if (
            rules.kind is None
            and len(probe)
            and _stray_count(_as(kind, probe, rules)) == len(probe)
        ):
            continue
        parsed = replace(_as(kind, text, rules), markers=markers)
        if rules.kind or _are_mistakes(text, parsed, kind):
            return Column(kind, parsed)
        if (fitting := len(present) - _stray_count(parsed)) * 2 > len(present):
            remark = f"only {fitting:,} of its {len(present):,} values are {kind}s"
            remark += "" if kind == "boolean" else f" (--{kind}s overrides)"
    return Column("text", remark=remark)


def _as(kind: Kind, text: pa.ChunkedArray, rules: Rules) -> Parsed:
    text = text.cast(pa.string())
    if kind == "number":
        return parse_numbers(text, rules.decimal, rules.options.thousands)
    if kind == "date":
        return parse_dates(text, rules.first, serials=rules.kind == "date")
    truths = _IMPOSED_TRUTHS if rules.kind else _TRUTHS
    which = pc.index_in(pc.ascii_lower(text), pa.array(truths.keys()))
    values = pa.chunked_array([list(truths.values())]).take(which).to_numpy()
    return Parsed({None: values}, flags(text.is_valid()) & np.isnan(values))


def _stray_count(parsed: Parsed) -> int:
    return 0 if parsed.strays is None else int(parsed.strays.sum())


def _are_mistakes(text: pa.ChunkedArray, parsed: Parsed, kind: Kind) -> bool:
    """Whether the cells that do not fit a kind are slips, or a sign that the column is text."""
    strays, present = _stray_count(parsed), len(text) - text.null_count
    if not strays or kind == "boolean":  # true, false and maybe are three classes
        return not strays
    if strays <= _STRAY_SHARE * present:
        return True
    words = pc.unique(text.filter(parsed.strays))
    if _stray_count(_as(kind, pa.chunked_array([words]), Rules(ReadOptions()))) == 0:
        return True  # they are of this kind too, in another convention or unit
    values = pc.count_distinct(text).as_py() - len(words)
    if len(words) > _FEW_WORDS:  # measurements, or ticket numbers of which some have letters
        qualified = flags(pc.match_substring_regex(words, r"^[<>≤≥~≈]")).mean() > 0.5
        fractions = kind == "number" and not are_whole(next(iter(parsed.values.values())))
        share = 0.5 if fractions or kind == "date" else 2 * _STRAY_SHARE
        return values > _FEW_CLASSES and bool(qualified or strays <= share * present)
    # Measurements with "ND" among them, unlike the classes 2, 3, 4 and "5 or more".
    return values > _FEW_CLASSES or (strays <= _FEW_WORDS and strays * 2 < present)
