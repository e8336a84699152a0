"""Which marks part and quote the cells of a text file."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass

from truefit.tables.errors import MAX_ROW_BYTES
from truefit.tables.layout import looks_like_value
from truefit.tables.markers import COMMENT

_SAMPLE_CHARACTERS = 20_000  # clevercsv takes about a millisecond for each thousand
WORD = rb'"(?:[^"]|"")*+"(?!\S)|\S+'


@dataclass(frozen=True)
class Dialect:
    delimiter: str  # a space stands for any run of spaces and tabs
    quote: str = '"'
    escape: str = ""

    def rows(self, block: bytes) -> Iterator[list[str]]:
        """The rows of a block from `whole_rows`, one at a time."""
        csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_BYTES))
        lines = io.TextIOWrapper(io.BytesIO(block), encoding="utf-8", newline="")
        return csv.reader(
            lines, delimiter=self.delimiter, quotechar=self.quote, escapechar=self.escape or None
        )


def detect_dialect(lines: list[bytes], delimiter: str | None) -> Dialect:
    """The dialect of a file's first lines."""
    lines = [line for line in lines if line.strip()]
    lines = [line for line in lines if not re.match(COMMENT.encode(), line)] or lines
    if delimiter == " " or (delimiter is None and _is_aligned(lines)):
        return Dialect(" ")
    room = _SAMPLE_CHARACTERS // max(map(len, lines), default=1)
    sample = b"\n".join(line[: 10 * _SAMPLE_CHARACTERS] for line in lines[: max(4, room)])
    text = sample.decode(errors="ignore").replace("\0", "")
    delimiter = delimiter or _between_decimal_commas(text.split("\n"))
    candidates = [mark for mark in delimiter or ",;\t|" if mark in text]
    found = None
    if len(candidates) > 1 or (candidates and ("'" in text or "\\" in text)):
        import clevercsv

        found = clevercsv.Detector().detect(text, delimiters=candidates)
    delimiter = delimiter or (found and found.delimiter) or max(",;\t|", key=text.count)
    if delimiter == "," and _is_one_column_of_numbers(lines):
        return Dialect(";")
    # Apostrophes and backslashes are ordinary text, unless they plainly serve as quoting.
    single = found and found.quotechar == "'" and all(line.count(b"'") > 1 for line in lines[1:])
    escaped = found and found.escapechar == "\\" and '\\"' in text
    return Dialect(delimiter, "'" if single else '"', "\\" if escaped else "")


def _between_decimal_commas(lines: list[str]) -> str | None:
    """The mark that parts numbers such as 1 234,5 €, which clevercsv would part at their commas."""
    mark = max(";\t|", key=lines[len(lines) // 2].count)
    parted = [line for line in lines if mark in line]
    later = parted[len(parted) // 2 :]
    if len(parted) * 2 <= len(lines) or any(re.search(r"\D,|,\D|,\d*,", line) for line in later):
        return None
    commas = {line.count(",") for line in lines if mark not in line}  # maybe those of a header
    return None if later[0].count(",") in commas or "," not in "".join(later) else mark


def _is_one_column_of_numbers(lines: list[bytes]) -> bool:
    """One name above numbers with decimal commas is not a title above two columns."""
    numbers = all(re.fullmatch(rb"-?[\d.]+(,\d+)?", line) for line in lines[1:])
    return len(lines) > 1 and numbers and b"," not in lines[0] and b"," in b"".join(lines)


def aligned_from(lines: list[bytes]) -> int:
    """Where the last run of lines with equally many words starts."""
    counts = [len(re.findall(WORD, line)) for line in lines]
    width = next(filter(None, reversed(counts)), 0)
    return max((at + 1 for at, count in enumerate(counts) if count not in (0, width)), default=0)


def _is_aligned(lines: list[bytes]) -> bool:
    """Whether blanks part the columns. Their runs, as in printed tables, are no CSV dialect."""
    run = lines[aligned_from(lines) :]
    if len(run) < min(3, len(lines) - 1) or not run:
        run = lines[len(lines) // 2 : -1]  # the last line may be cut short
    bare = [re.sub(rb'"[^"]*"', b"q", line).strip() for line in run[-20:]]
    if not bare or any(re.search(rb"[;|]|\D,|,\D|,\S*,", line) for line in bare):
        return False
    if any(b"\t" in line for line in bare):
        return all(re.search(rb"[\d.?]  +[-\d.?]", line) for line in bare)
    words = [line.decode(errors="ignore").split() for line in bare[-3:]]
    if any(b"," in line for line in bare):
        if b"," in lines[0] and len(run) < len(lines):
            return False
        if any("," in word and not re.fullmatch(r"-?\d+,\d+", word) for word in words[-1]):
            return False
    if len(run) == len(lines) and min(map(len, words)) > 2:
        return True
    numbers = all(re.fullmatch(r"[-+\d.,eEdD]+", word) for word in words[-1])
    named = not any(map(looks_like_value, run[0].decode(errors="ignore").split()))
    if len(lines[0].split()) == 1 and len(run) == len(lines) - 1 and not (numbers or named):
        return False  # one column, of addresses or of dates with times
    return all(len(row) > 1 and any(map(looks_like_value, row)) for row in words[1:] or words)
