"""Where the table lies among a file's rows: titles above it, its header, a row of units."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median_low

from truefit.phrases import counted, quoted
from truefit.tables.cells import Origin
from truefit.tables.errors import TableError
from truefit.tables.markers import MARKERS
from truefit.tables.options import ReadOptions

SAMPLE_ROWS = 200
_BODY_ROWS = 40  # the last of them, which are taken to be records

_VALUE = re.compile(
    r"[-+−(]?[$€£¥]? ?[-+]?[.,]?\d[\d\s.,:/'’T+-]*(e[-+]?\d+)?\)?( ?[%$€£Z]| [ap]m)?|true|false",
    re.IGNORECASE,
)

Row = Sequence[str]


@dataclass(frozen=True)
class Layout:
    header: int | None  # positions among the rows, from 0
    start: int


def looks_like_value(cell: str) -> bool:
    return _VALUE.fullmatch(cell) is not None


def filled(row: Row) -> int:
    return sum(map(bool, row))


class _Sample:
    """A file's first rows, and the columns in which the later of them hold numbers or dates."""

    def __init__(self, rows: list[Row]) -> None:
        used = [row for row in rows if any(row)]
        self.rows, self.body = rows, used[len(used) // 2 :][-_BODY_ROWS:]
        self.fill = median_low(map(filled, self.body))
        self.value_columns = []
        for column in range(max(map(len, self.body))):
            values, words = self._sort([row[column] for row in self.body if column < len(row)])
            if values and len(values) >= len(words):
                self.value_columns.append(column)

    @staticmethod
    def _sort(cells: list[str]) -> tuple[list[str], list[str]]:
        values, words = list[str](), list[str]()
        for cell in cells:
            if cell.lower() not in MARKERS:
                (values if _VALUE.fullmatch(cell) else words).append(cell)
        return values, words

    def values_and_words(self, row: Row) -> tuple[list[str], list[str]]:
        return self._sort([row[column] for column in self.value_columns if column < len(row)])

    def could_be_header(self, row: Row) -> bool:
        if filled(row) * 2 <= self.fill and not (len(row) == 2 and not row[0] and row[1]):
            return False
        if not self.value_columns:
            return True
        values, words = self.values_and_words(row)
        if words and len(words) >= len(values):
            return True
        return self._are_labels(values, bool(words)) and row is not self.body[-1]

    def _are_labels(self, values: list[str], beside_words: bool) -> bool:
        """Years, wavelengths or 0, 1, 2, ... used as names."""
        if len(values) < 2 or not all(re.fullmatch(r"[0-9]{1,4}", value) for value in values):
            return False
        numbers = list(map(int, values))
        steps = {later - earlier for earlier, later in pairwise(numbers)}
        if min(steps) <= 0:
            return False
        below = [cell for row in self.body for cell in self.values_and_words(row)[0]]
        if all(1900 <= year <= 2100 for year in numbers):
            return not any(re.fullmatch(r"(19|20)\d\d", cell) for cell in below[:5])
        fractions = sum(not cell.lstrip("-").isdigit() for cell in below) * 2 > len(below)
        counts = steps == {1} and numbers[0] == 0 and len(numbers) > 2 and fractions
        return len(steps) == 1 and (beside_words or counts or len(numbers) > 5)

    def header(self) -> int | None:
        """Of the rows above the data that could be names, the one with the most distinct cells."""
        best, best_rank, widest_record, records = None, (0, False), 0, 0
        for index, row in enumerate(self.rows[: SAMPLE_ROWS // 2]):
            after_gap = index > 0 and not any(self.rows[index - 1])
            slip = (
                best_rank[0] * 2 > len(row) > 0
                and not after_gap
                and all(self.values_and_words(row))
            )
            if self.could_be_header(row) and not slip:  # a word among the first row's numbers
                rank = (len(set(row) - {""}), after_gap and (best is None or self.fill <= 2))
                if (filled(row) > widest_record or after_gap) and rank > best_rank:
                    best, best_rank = index, rank
                if not self.value_columns:
                    break
            elif self.values_and_words(row)[0]:
                widest_record = max(widest_record, filled(row))
                records += best is not None
                # Only a few details such as "Exported, 2024-01-31" may stand above the header.
                detail = max(widest_record, best_rank[0]) <= 2 and not looks_like_value(row[0])
                if not detail or (records > 1 and self.fill <= 2):
                    break
        return None if best is None or self._recurs(best) else best

    def _recurs(self, index: int) -> bool:
        """In a table of text alone, a first row whose cells come again below is data."""
        if self.value_columns:
            return False
        first = self.rows[index]
        below = [row for row in self.rows[index + 1 :] if row != first or len(first) == 1]
        return any(
            cell and sum(row[column : column + 1] == [cell] for row in below) > 1
            for column, cell in enumerate(first)
        )

    def is_units(self, index: int) -> bool:
        """A row of data with words for all its numbers differs in that its cells come again."""
        if index + 1 >= len(self.rows) or not self.value_columns:
            return False
        row, below = self.rows[index], self.rows[index + 1 :]
        if filled(row) > 1 and all(re.fullmatch(r"(:?[-=]+:?)?", cell) for cell in row):
            return True
        values, words = self.values_and_words(row)
        marked = any(re.fullmatch(r"[(\[].*[)\]]|[$€£¥%]|°[CF]", word) for word in words)
        named = any(  # a record has a name or a class beside its numbers, and units have none
            cell.lower() not in MARKERS and column not in self.value_columns
            for column, cell in enumerate(row)
        )
        several = len(words) > 1 and not (named or any(word[0] in "<>" for word in words))
        return (
            not values
            and (marked or several)
            and not any(
                cell.lower() not in MARKERS and other[column : column + 1] == [cell]
                for other in below
                for column, cell in enumerate(row)
            )
        )

    def first_record(self) -> int:
        """Without a header, only a lone cell of text is taken for a title."""
        for index, row in enumerate(self.rows):
            lone = filled(row) == 1 and self.fill > 1 and not any(map(looks_like_value, row))
            if any(row) and not (lone and (len(row) == 1 or 0 in self.value_columns)):
                return index
        return 0


def find_layout(rows: Sequence[Row], options: ReadOptions, origin: Origin) -> Layout:
    """Find the header and the first row of data among a file's first rows."""
    skipped = options.skip_rows or 0
    stripped: list[Row] = [[cell.strip() for cell in row] for row in rows[skipped:]]
    if not any(map(any, stripped)):
        raise TableError(f"{origin.name} is empty{f' below row {skipped}' if skipped else ''}.")
    sample = _Sample(stripped)
    header = None if options.header is False else sample.header()
    if options.skip_rows is not None:
        top = next(index for index, row in enumerate(stripped) if any(row))
        named = header is not None and sample.could_be_header(stripped[top])
    else:
        top = sample.first_record() if header is None else header
        named = header is not None
        if titles := [row for row in stripped[:top] if any(row)]:
            origin.note(
                f"Skipped {counted(top, 'row')} above the table, starting with "
                f"{quoted(next(filter(None, titles[0])))} (--skip-rows overrides)."
            )
    if not (named or options.header):
        origin.has_header = False
        return Layout(None, skipped + top)
    units = options.unit_rows
    if units is None and (units := int(sample.is_units(top + 1))):
        origin.note(f"Skipped row {skipped + top + 2} as a row of units (--unit-rows overrides).")
    return Layout(skipped + top, skipped + top + 1 + (units or 0))
