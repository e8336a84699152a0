"""Which columns are of use to a model, and whether as numbers, dates, categories or words."""

import re
from collections.abc import Collection
from typing import Literal

import numpy as np
import pandas as pd

from truefit.model.features.columns import MOST_LEVELS
from truefit.model.features.words import Words
from truefit.prose import notes
from truefit.tables.dates import parse_hours
from truefit.tables.markers import MARKERS
from truefit.tables.numbers import are_whole

Role = Literal["number", "date", "clock", "category", "text"]

_FEW_LEVELS = 30  # an identifier with no more values, such as a shop's, is a category
_LEAST_COUNTED = 20  # rows, before 1, 2, 3... is taken for a row number
_PROBE = 5000
_SENTENCE_SPACES = 4  # on average, from which texts that repeat are still read as words
_WORD_PROBE = 1000

# These match the words of a name, in lower case with spaces between.
_IDENTIFIER = re.compile(r"(^| )(id|ids|uid|uuid|guid)$|^id |序号|编号|序號|編號")
_SERIAL = re.compile(
    r"(^| )(no|nr|number|key|code|idx|row|serial|sku)$|id$|^id(?!le|ea)|^(row )?index$|^unnamed"
)
_PLAIN_WORD = re.compile(r"(paid|bid|acid|liquid|fluid|solid|lipid|humid|valid|covid|oid|grid)$")
_POSTCODE = re.compile(r"(^| )(zip|zip ?code|post ?code|postal code|plz)$|邮编|郵遞區號")
_BLOCK = re.compile(r"(block|batch|lot|run|rep|replicate|site|plot|plate)( (no|nr|number))?")
_SCALE = re.compile(
    r"(^| )(year|month|week|day|hour|minute|second|time|period|age|t|x|n)s?( |$)|年"
)


def assign_roles(
    frame: pd.DataFrame, keep: Collection[str], *, words: bool = True
) -> tuple[dict[str, Role], list[str]]:
    """The role of each usable column, and a sentence on the others. A sample of rows will do.

    Without `words`, free text is used only if nothing else is left.
    """
    alone = frame.shape[1] == 1
    judged = {str(name): _judge(str(name), frame[name], name in keep, alone) for name in frame}
    if not words and any(role not in (None, "text") for role, _ in judged.values()):
        texts = [name for name, (role, _) in judged.items() if role == "text"]
        judged |= dict.fromkeys(texts, (None, "unused words"))
    remarks: dict[str, list[str]] = {}
    for name, (_, remark) in judged.items():
        remarks.setdefault(remark, []).append(name)
    roles = {name: role for name, (role, _) in judged.items() if role is not None}
    return roles, notes.on_columns(remarks, MOST_LEVELS)


def _judge(name: str, column: pd.Series, kept: bool, alone: bool) -> tuple[Role | None, str]:
    probe = column.iloc[:_PROBE]
    if probe.nunique() < 2:
        if not column.count():
            return None, "empty"
        if column.nunique(dropna=False) == 1:
            return None, "constant"
    if column.dtype.kind == "M":
        return "date", "date"
    words = " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()))
    if column.dtype.kind not in "fiub":
        role, remark = _judge_text(words, column.dropna(), kept)
        return ("clock", "clock") if remark and not kept and _are_times(column) else (role, remark)
    if kept or column.dtype.kind == "b" or not are_whole(probe.to_numpy(np.float64)):
        return "number", ""
    return _judge_whole(words, column.dropna(), alone)


def _judge_text(words: str, values: pd.Series, kept: bool) -> tuple[Role | None, str]:
    counts = values.value_counts()
    levels = int(np.count_nonzero(counts))
    # What share of new rows would bring a value never seen before (Good and Turing).
    novel = np.count_nonzero(counts == 1) / len(values)
    if not kept:
        if (levels > _FEW_LEVELS and novel > 0.5) or (levels >= 5 and novel == 1):
            return _judge_free_text(values) if _mean_spaces(values) >= 1 else (None, "identifier")
        if levels > MOST_LEVELS and _mean_spaces(values) >= _SENTENCE_SPACES:
            return "text", "words"
        if levels > _FEW_LEVELS and _IDENTIFIER.search(words):
            return None, "repeated"
    return "category", "pooled" if levels > MOST_LEVELS else ""


def _mean_spaces(values: pd.Series) -> float:
    return float(values.iloc[:_PROBE].astype(str).str.count(" ").mean())


def _judge_free_text(values: pd.Series) -> tuple[Role | None, str]:
    shared = Words.learn("", "text", values.iloc[:: len(values) // _WORD_PROBE + 1]).words
    return ("text", "words") if shared else (None, "text")


def _are_times(column: pd.Series) -> bool:
    """Beside 1:02:03, 59:30 would be minutes and seconds, so all must have one form."""
    cells = [cell for cell in column.dropna().unique() if cell.lower() not in MARKERS]
    forms = {cell.count(":") for cell in cells}
    return forms in ({1}, {2}) and not np.isnan(parse_hours(cells)).any()


def _judge_whole(words: str, values: pd.Series, alone: bool) -> tuple[Role | None, str]:
    if _POSTCODE.search(words) or (_BLOCK.fullmatch(words) and values.nunique() <= _FEW_LEVELS):
        return "category", "code"
    if _IDENTIFIER.search(words):
        levels = values.nunique()
        if levels > 0.9 * len(values):
            return None, "identifier"
        return ("category", "code") if levels <= _FEW_LEVELS else (None, "repeated")
    if alone or len(values) < _LEAST_COUNTED or not values.iloc[:_PROBE].is_unique:
        return "number", ""
    least, most = values.min(), values.max()
    if _SCALE.search(words) or 1500 <= least <= most <= 2200 or not values.is_unique:
        return "number", ""
    # Rows without a target leave gaps in a row number, but do not disorder it.
    counts = most - least + 1 == len(values) or (values.diff() == 1).mean() > 0.6
    named = _SERIAL.search(words) and not _PLAIN_WORD.search(words)
    return (None, "identifier") if counts or named else ("number", "")
