"""One column: which kind of values it holds, and those values."""

import re
import unicodedata
from collections.abc import Iterator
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
_REPEAT_PROBE = 2000  # where nine in ten of these differ, a column is not searched for repeats
_PADDING = " \t\r\n\0\xa0\u3000\u200b\ufeff"
_STRAY_SHARE = 0.1  # up to this share, words among numbers are mistakes
_FEW_WORDS = 3
_FEW_CLASSES = 10
_INFERRED: tuple[Kind, ...] = ("number", "date", "boolean")  # in the order that they are tried
_TRUTHS = {"true": 1.0, "false": 0.0}
_IMPOSED_TRUTHS = _TRUTHS | {"1": 1.0, "0": 0.0, "yes": 1.0, "no": 0.0}


@dataclass(frozen=True)
class Column:
    kind: Kind
    parsed: Parsed | None = None  # for every kind but text
    text: pa.ChunkedArray | None = None
    remark: str = ""  # why a column with many numbers is text
    alike: tuple[str, ...] = ()  # two categories that may be one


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
    text, missing = as_text(cells), rules.options.missing
    plain = parse_plain(text, rules.decimal) if kind in (None, "number") else None
    if plain and (kind or not plain.codes):
        return _without_sentinels(Column("number", plain), rules.options)
    distinct, where = _distinct(text)
    words = _without(pc.utf8_trim(distinct, _PADDING), missing)
    column = Column("text") if kind == "text" else _parse(words, where, replace(rules, kind=kind))
    if kind is None and column.parsed and column.parsed.codes:
        column = Column("text", remark="its digits look like codes (--numbers overrides)")
    if column.parsed is not None:
        return _without_sentinels(column, rules.options)
    words = _tidy_text(words)
    if not words.equals(distinct):
        text = words if where is None else words.take(where)
    free_text = len(pc.unique(text[:_PROBE])) > _PROBE // 2
    return replace(column, text=text, alike=() if free_text else _look_alikes(words))


def _distinct(text: pa.ChunkedArray) -> tuple[pa.ChunkedArray, np.ndarray | None]:
    """The different cells and each row's position among them, so that each is parsed once.

    A column with few repeats comes back as it is, with None.
    """
    if not len(text) or len(pc.unique(text[:_REPEAT_PROBE])) > 0.9 * _REPEAT_PROBE:
        return text, None
    encoded = text.dictionary_encode(null_encoding="encode").combine_chunks()
    return pa.chunked_array([encoded.dictionary]), encoded.indices.to_numpy()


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
    tidy = [
        cell and unicodedata.normalize("NFC", cell).replace("\xa0", " ")
        for cell in text.to_pylist()
    ]
    return pa.chunked_array([tidy], text.type)


def spelling(value: str) -> str:
    """A category without its case, width or final full stop. A lone letter keeps them."""
    folded = unicodedata.normalize("NFKC", value).casefold().rstrip(".")
    return folded if len(folded) > 1 else value


def _look_alikes(text: pa.ChunkedArray) -> tuple[str, ...]:
    """Two categories that differ only in case, width or a final full stop, if there are any."""
    seen: dict[str, str] = {}
    for value in text.drop_null()[:_PROBE].to_pylist():
        if seen.setdefault(folded := spelling(value), value) != value:
            return seen[folded], value
    return ()


def _parse(text: pa.ChunkedArray, where: np.ndarray | None, rules: Rules) -> Column:
    """The first kind that fits the cells, with a value for each position in `where`."""
    markers = _spellings(text, MARKERS)
    text = _without(text, markers)
    markers = [marker for marker in markers if marker]
    if (
        text.null_count == len(text)
        and not rules.kind
        and {*map(str.lower, markers)} - NEVER_A_VALUE
    ):
        return Column("text")
    remark = ""
    for kind in [rules.kind] if rules.kind else _possible_kinds(text.drop_null(), rules):
        cells, parsed = text, _as(kind, text, rules)
        if where is not None and 0 < parsed.stray_count < len(text) - text.null_count:
            cells = text.take(where)  # the rows, and not their spellings, say what is a stray
            parsed = _as(kind, cells, rules)
        if rules.kind or not parsed.stray_count or _are_mistakes(cells, parsed, kind):
            return Column(
                kind, replace(parsed.take(where if cells is text else None), markers=markers)
            )
        present = len(cells) - cells.null_count
        if (fitting := present - parsed.stray_count) * 2 > present:
            remark = f"only {fitting:,} of its {present:,} values are {kind}s"
            remark += "" if kind == "boolean" else f" (--{kind}s overrides)"
    return Column("text", remark=remark)


def _possible_kinds(present: pa.ChunkedArray, rules: Rules) -> Iterator[Kind]:
    """The kinds that some of a sample of the cells fit."""
    probe = present.take(np.linspace(0, len(present) - 1, min(len(present), _PROBE), dtype=int))
    digits = re.search(r"\d", "".join(probe.to_pylist())) or not len(probe)
    for kind in _INFERRED if digits else _INFERRED[-1:]:
        if len(present) <= _PROBE or _as(kind, probe, rules).stray_count < len(probe):
            yield kind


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


def _are_mistakes(text: pa.ChunkedArray, parsed: Parsed, kind: Kind) -> bool:
    """Whether the cells that do not fit a kind are slips, or a sign that the column is text."""
    strays, present = parsed.stray_count, len(text) - text.null_count
    if kind == "boolean" or strays == present:  # true, false and maybe are three classes
        return False
    if strays <= _STRAY_SHARE * present:
        return True
    words = pc.unique(text.filter(parsed.strays))
    if not _as(kind, pa.chunked_array([words]), Rules(ReadOptions())).stray_count:
        return True  # they are of this kind too, in another convention or unit
    values = pc.count_distinct(text).as_py() - len(words)
    if len(words) > _FEW_WORDS:  # measurements, or ticket numbers of which some have letters
        qualified = flags(pc.match_substring_regex(words, r"^[<>≤≥~≈]")).mean() > 0.5
        fractions = kind == "number" and not are_whole(next(iter(parsed.values.values())))
        share = 0.5 if fractions or kind == "date" else 2 * _STRAY_SHARE
        return values > _FEW_CLASSES and bool(qualified or strays <= share * present)
    # Measurements with "ND" among them, unlike the classes 2, 3, 4 and "5 or more".
    return values > _FEW_CLASSES or (strays <= _FEW_WORDS and strays * 2 < present)
