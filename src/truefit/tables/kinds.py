"""One column: which kind of values it holds, and those values."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from truefit.tables.cells import as_text, flags, is_text, matches
from truefit.tables.dates import parse_dates
from truefit.tables.markers import MARKERS, NEVER_A_VALUE
from truefit.tables.numbers import are_whole, parse_numbers, parse_plain
from truefit.tables.options import Kind
from truefit.tables.parsed import Parsed, Rules
from truefit.tables.zones import Zones

_PROBE = 500  # cells that are tried before a whole column is parsed as some kind
_REPEAT_PROBE = 2000  # where nine in ten of these differ, a column is not searched for repeats
_PADDING = " \t\r\n\0\xa0\u3000\u200b\ufeff"
_STRAY_SHARE = 0.1  # up to this share, words among numbers are mistakes
_FEW_WORDS = 3
_FEW_CLASSES = 10
_INFERRED: tuple[Kind, ...] = ("number", "date", "boolean")  # in the order that they are tried
_TRUTHS = {"true": 1.0, "false": 0.0}
_IMPOSED_TRUTHS = _TRUTHS | {"yes": 1.0, "no": 0.0, "1": 1.0, "0": 0.0, "1.0": 1.0, "0.0": 0.0}


@dataclass(frozen=True)
class Column:
    kind: Kind
    parsed: Parsed | None = None  # for every kind but text
    text: pa.ChunkedArray | None = None
    reason: str = ""  # why a column with many numbers is text
    override: str = ""  # and the option that says otherwise
    alike: tuple[str, ...] = ()  # two categories that may be one

    @property
    def convention(self) -> str | None:
        """The decimal mark or the order of dates, if the column shows one."""
        if self.parsed is None or len(self.parsed.values) > 1:
            return None
        return next(iter(self.parsed.values))


def read_column(cells: pa.ChunkedArray, rules: Rules) -> Column:
    if pa.types.is_dictionary(cells.type):
        cells = cells.cast(cells.type.value_type)
        rules = replace(rules, kind=rules.kind or "text")
    if not is_text(cells):
        if native := _native(cells, rules):
            return native
        rules = replace(rules, decimal=".")
    text = as_text(cells)
    plain = parse_plain(text, rules.decimal) if rules.kind in (None, "number") else None
    if plain and (rules.kind or not plain.codes):
        return _without_sentinels(Column("number", plain), rules)
    distinct, where = _distinct(text)
    words = _without(pc.utf8_trim(distinct, _PADDING), rules.missing)
    column = Column("text") if rules.kind == "text" else _parse(words, where, rules)
    if rules.kind is None and column.parsed and column.parsed.codes:
        column = Column("text", reason="its digits look like codes", override="numbers")
    if column.parsed is not None:
        return _without_sentinels(column, rules)
    words = _tidy_text(words)
    if not words.equals(distinct):
        text = words if where is None else words.take(where)
    free_text = len(pc.unique(text[:_PROBE])) > _PROBE // 2
    return replace(column, text=text, alike=() if free_text else _look_alikes(words))


def are_choices(cells: pa.ChunkedArray, beside_points: bool) -> bool:
    """Whether the cells are the boxes that were ticked on a form: 1, 3, "1,2", "2,3".

    Without decimal points in other columns, it takes several lists that are all in order.
    """
    distinct = pa.chunked_array([pc.utf8_trim(as_text(cells), _PADDING).unique().drop_null()])
    listed = distinct.filter(matches(distinct, r"\d"))
    if not matches(listed, r"^([1-9]|1\d|20)(, ?([1-9]|1\d|20))*$").all():
        return False
    answers = [list(map(int, cell.split(","))) for cell in listed.to_pylist() if "," in cell]
    if beside_points:
        return all(len(set(boxes)) == len(boxes) for boxes in answers)
    varied = len({boxes[-1] for boxes in answers}) > 1 and 2 < len(answers) < len(cells) / 3
    return varied and all(boxes == sorted(set(boxes)) for boxes in answers)


def _distinct(text: pa.ChunkedArray) -> tuple[pa.ChunkedArray, np.ndarray | None]:
    """The different cells and each row's position among them, so that each is parsed once.

    A column with few repeats comes back as it is, with None.
    """
    if not len(text) or len(pc.unique(text[:_REPEAT_PROBE])) > 0.9 * _REPEAT_PROBE:
        return text, None
    encoded = text.dictionary_encode(null_encoding="encode").combine_chunks()
    return pa.chunked_array([encoded.dictionary]), encoded.indices.to_numpy()


def _native(cells: pa.ChunkedArray, rules: Rules) -> Column | None:
    """A column that a workbook, Parquet or a frame already holds in the right type."""
    own = cells.type
    kind = rules.kind
    if pa.types.is_boolean(own) and kind in (None, "boolean", "number"):
        return Column(kind or "boolean", Parsed({None: cells.cast(pa.float64()).to_numpy()}))
    if (pa.types.is_timestamp(own) or pa.types.is_date(own)) and kind in (None, "date"):
        times = cells.cast(pa.timestamp("us"), safe=False).to_numpy()
        if getattr(own, "tz", None) is None:
            return Column("date", Parsed({None: times}))
        shown = cells.to_pandas().dt.tz_localize(None).to_numpy(times.dtype)
        zones = Zones((shown - times) / np.timedelta64(1, "h"), np.full(len(times), ""), own.tz)
        return Column("date", Parsed({None: shown}, zones=zones))
    if kind not in (None, "number"):
        return None
    if pa.types.is_duration(own):
        values = cells.to_numpy() / np.timedelta64(1, "s")
    elif pa.types.is_signed_integer(own) and not cells.null_count:
        values = cells.cast(pa.int64()).to_numpy()
    elif pa.types.is_integer(own) or pa.types.is_floating(own):
        values = cells.cast(pa.float64(), safe=False).to_numpy()
    else:
        return None
    strays = np.isinf(values)
    if strays.any() and {"inf", "-inf"} & set(rules.missing):
        values, strays = np.where(strays, np.nan, values), None
    return _without_sentinels(Column("number", Parsed({None: values}, strays)), rules)


def _without(text: pa.ChunkedArray, values: list[str] | tuple[str, ...]) -> pa.ChunkedArray:
    if not values:
        return text
    return pc.if_else(pc.is_in(text, pa.array(values, text.type)), None, text)


def _spellings(text: pa.ChunkedArray, markers: frozenset[str]) -> list[str]:
    """The markers that occur, as they are written."""
    short = text.filter(pc.less_equal(pc.binary_length(text), 8))
    found = short.filter(pc.is_in(pc.ascii_lower(short), pa.array(markers, text.type)))
    return list(pc.unique(found).to_pylist())


def _without_sentinels(column: Column, rules: Rules) -> Column:
    """Where -200 means missing, so does -200.0."""
    if column.kind != "number" or column.parsed is None or not rules.missing:
        return column
    rules = replace(rules, decimal=None if column.convention == "," else ".")
    codes = (parse_numbers(pa.chunked_array([[code]]), rules) for code in rules.missing)
    alike = (code for code in codes if not code.remarks or code.unit == column.parsed.unit != "")
    sentinels = [next(iter(code.values.values()))[0] for code in alike]  # "3 g" spares 3 kg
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
    """A category without its case, width or final full stop. A lone letter keeps them.

    A number loses the zeros that a spreadsheet adds or drops, and TRUE is 1.
    """
    folded = unicodedata.normalize("NFKC", value).casefold().rstrip(".").removeprefix("'")
    if number := re.fullmatch(r"(-?)0*(\d+?)(?:[.,](\d*?)0*)?", folded):
        return f"{number[1]}{number[2]}.{number[3] or ''}".rstrip(".")
    if folded in _TRUTHS:
        return f"{_TRUTHS[folded]:.0f}"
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
    column = Column("text")
    for kind in [rules.kind] if rules.kind else _possible_kinds(text, where, rules):
        cells = text
        parsed = _as(kind, cells, rules)
        if where is not None and 0 < parsed.stray_count < len(text) - text.null_count:
            cells = text.take(where)  # the rows, and not their spellings, say what is a stray
            parsed = _as(kind, cells, rules)
        if rules.kind or not parsed.stray_count or _are_mistakes(cells, parsed, kind):
            return Column(
                kind, replace(parsed.take(where if cells is text else None), markers=markers)
            )
        present = len(cells) - cells.null_count
        if (fitting := present - parsed.stray_count) * 2 > present:
            reason = f"only {fitting:,} of its {present:,} values are {kind}s"
            column = Column("text", reason=reason, override="" if kind == "boolean" else f"{kind}s")
    return column


def _possible_kinds(
    text: pa.ChunkedArray, where: np.ndarray | None, rules: Rules
) -> Iterator[Kind]:
    """The kinds that some of a sample of the cells fit. Mostly words are no numbers or dates."""
    present = text.drop_null()
    probe = present.take(np.linspace(0, len(present) - 1, min(len(present), _PROBE), dtype=int))
    digits = bool(matches(probe, r"\pN").any() or not len(probe))
    if digits and where is not None:
        rows = np.bincount(where) * flags(text.is_valid())
        words = matches(text, r"^\PN*$")
        digits = words.sum() <= _FEW_WORDS or 2 * rows[words].sum() <= rows.sum()
    for kind in _INFERRED if digits else _INFERRED[-1:]:
        if len(present) <= _PROBE or _as(kind, probe, rules).stray_count < len(probe):
            yield kind


def _as(kind: Kind, text: pa.ChunkedArray, rules: Rules) -> Parsed:
    text = text.cast(pa.string())
    if kind == "date":
        return parse_dates(text, rules)
    if kind == "boolean":
        return _parse_truths(text, _IMPOSED_TRUTHS if rules.kind else _TRUTHS)
    numbers = parse_numbers(text, rules)
    if rules.kind and numbers.stray_count:  # where training had 0 and 1, new rows may have FALSE
        truths = _parse_truths(text, _IMPOSED_TRUTHS)
        return numbers if truths.stray_count else truths
    return numbers


def _parse_truths(text: pa.ChunkedArray, truths: dict[str, float]) -> Parsed:
    which = pc.index_in(pc.ascii_lower(text), pa.array(truths.keys()))
    values = pa.chunked_array([list(truths.values())]).take(which).to_numpy()
    return Parsed({None: values}, flags(text.is_valid()) & np.isnan(values))


def _are_mistakes(text: pa.ChunkedArray, parsed: Parsed, kind: Kind) -> bool:
    """Whether the cells that do not fit a kind are slips, or a sign that the column is text."""
    strays = parsed.stray_count
    present = len(text) - text.null_count
    if kind == "boolean" or strays == present:  # true, false and maybe are three classes
        return False
    words = pa.chunked_array([pc.unique(text.filter(parsed.strays))])
    values = pc.count_distinct(text).as_py() - len(words)
    apart = _as(kind, words, Rules())
    are_names = matches(words, r"^\d+(\pL+$| \p{Lu}\p{Ll}{2})").all()  # 5more, 12B, 12 Main St
    if not (apart.stray_count or are_names):
        return True  # they are of this kind too, in another convention or unit
    if parsed.unit.isalpha() and values <= _FEW_CLASSES:
        return False  # 2 rooms, 3 rooms and Studio
    if strays <= _STRAY_SHARE * present:
        return True
    if len(words) > _FEW_WORDS:  # measurements, or ticket numbers of which some have letters
        fractions = kind == "number" and not are_whole(next(iter(parsed.values.values())))
        share = 0.5 if fractions or kind == "date" else 2 * _STRAY_SHARE
        return values > _FEW_CLASSES and strays <= share * present
    # Measurements with "ND" among them, unlike the classes 2, 3, 4 and "5 or more".
    return values > _FEW_CLASSES or (strays <= _FEW_WORDS and strays * 2 < present)
