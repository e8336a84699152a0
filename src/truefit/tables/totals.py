"""Rows that sum up other rows: subtotals and totals, below their records or above them.

Arithmetic decides. A label such as "East Total" only lowers the proof that is needed, so totals are
found in any language, and a record called "Total Recall" stays.
"""

import re
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from truefit.tables.cells import Cells, Layout, as_text, matches
from truefit.tables.layout import looks_like_value
from truefit.tables.numbers import parse_numbers
from truefit.tables.parsed import Rules

FOOTER_ROWS = 20  # further from the end, nothing is taken for a footer

_SUM = r"(grand |sub-?)?total[es]?|sum|(zwischen)?summe|(ins)?gesamt|итого|[合总總小][计計]"
_MEAN = r"average|avg|mean|mittelwert|durchschnitt|moyenne|promedio|среднее|平均值?"
_COUNT = r"count|anzahl|nombre|cuenta|количество|[计計][数數]"
_LABEL = r"(?i)^(.{0,40}[^\pL\pN])?(%s)([^\pL\pN].{0,40})?$"
_STATISTIC = rf"(?i)({_SUM}|{_MEAN}|median|(min|max)(imum)?|{_COUNT}|sd|std?\.? ?(dev)?)[.:]?"
_TRIED_COLUMNS = 4  # from each end of the table
_HEAD_ROWS = 5000  # a longer table is searched only if these, its labels or its end give cause
_LEAST_SUMMED = 6  # rows; fewer add up to the next one by chance
_VARIED = 0.8  # the share of a column's values that differ; a short one counts as 30
_EXACT = 1e-12  # what floating point loses of a sum, as a share of its terms
_ROUNDING = 1e-3  # of a sum, as a share of it
_LABELLED_ROUNDING = 1e-2  # likewise; for a mean, as a share of the records' standard deviation


def find_totals(cells: Cells, layout: Layout, final: bool) -> np.ndarray:
    """A mask of the rows that are totals. With `final`, the table's last row is the file's."""
    table = cells.table
    found = np.zeros(len(table), bool)
    if final:
        found[len(table) - _count_closing(cells) :] = True
    columns = [table.column(at) for at in layout.value_columns if at < table.num_columns]
    del columns[_TRIED_COLUMNS:-_TRIED_COLUMNS]
    if not columns or len(table) < 3:
        return found
    labelled = _labelled(table, layout, f"{_SUM}|{_MEAN}|{_COUNT}")
    if labelled.any():
        counts = labelled.copy()
        counts[labelled] = _labelled(table.filter(labelled), layout, _COUNT)
        proven = _counts(cells, counts, labelled)
        if proven.any():  # the other totals are then sought without these rows
            found[~proven] = find_totals(cells.keep(~proven), layout, final)
            return found | proven
        labelled &= ~counts
    if len(table) > _HEAD_ROWS and not labelled.any():
        is_first = cells.rows[0] < layout.first_record + _HEAD_ROWS
        may_run = is_first or "all_rows" in cells.origin.skipped  # as in an earlier batch
        runs = may_run and _running_totals(_numbers([c[:_HEAD_ROWS] for c in columns]))
        if not runs and not (final and _ends_large(columns)):
            return found
    numbers = _numbers(columns)
    unfound = np.flatnonzero(~found)
    for direction in (1, -1):
        rows = np.arange(len(table))[::direction]
        found[rows[_labelled_totals(numbers[rows], labelled[rows])]] = True
        rows = unfound[::direction]
        found[rows[_running_totals(numbers[rows])]] = True
    return found


def _labelled(table: pa.Table, layout: Layout, words: str) -> np.ndarray:
    found = np.zeros(len(table), bool)
    for at in [at for at in range(table.num_columns) if at not in layout.value_columns[1:]][:3]:
        found |= matches(as_text(table.column(at)), _LABEL % words, never="-9")
    return found


def _counts(cells: Cells, counts: np.ndarray, labelled: np.ndarray) -> np.ndarray:
    """The rows of `counts` that hold only a label and whole numbers, if most give a run's length.

    A spreadsheet counts in any column, and leaves out its gaps.
    """
    found = np.zeros(len(counts), bool)
    places = np.flatnonzero(labelled)
    runs = np.diff(places, prepend=-1, append=len(labelled)) - 1
    proofs = 0
    for tried, at in enumerate(np.flatnonzero(counts).tolist()):
        if tried > 2 * proofs + FOOTER_ROWS:
            break
        row = [re.sub(r"[.,]00?$", "", cell) for cell in cells.row(at) if cell]
        numbers = [int(cell) for cell in row if cell.isdecimal() and len(cell) < 10]
        if len(numbers) == len(row) - 1 > 0:
            found[at] = True
            near = max(0, int(places.searchsorted(at)) - 1)  # a total may stand between
            lengths = {*runs[near : near + 4].tolist(), len(labelled) - len(places)}
            proofs += max(numbers) in lengths and min(numbers) * 2 > max(numbers)
    return found & (proofs * 2 > counts.sum())


def _numbers(columns: list[pa.ChunkedArray]) -> np.ndarray:
    """The columns side by side, with NaN for what is no number. In doubt, 1.234 is 1234."""
    read = []
    for column in columns:
        text = pc.utf8_trim_whitespace(as_text(column).cast(pa.string()))
        parsed = parse_numbers(pc.if_else(pc.equal(text, ""), None, text), Rules())
        read.append(max(parsed.values.values(), key=lambda values: np.nansum(np.abs(values))))
    return np.column_stack(read).astype(float)


def _ends_large(columns: list[pa.ChunkedArray]) -> bool:
    end = np.abs(_numbers([column[-FOOTER_ROWS:] for column in columns]))
    return bool((end[-1] > np.nansum(end[:-1], axis=0)).any())


def _count_closing(cells: Cells) -> int:
    """At the very end, a plain "Total" needs no proof, and nor do the statistics below it."""
    rows = [cells.row(at) for at in range(len(cells.rows))[-FOOTER_ROWS:]]
    count = 0
    for at in range(len(rows) - 1, 1, -1):
        words = [cell for cell in rows[at] if cell and not looks_like_value(cell)]
        if len(words) != 1 or not re.fullmatch(_STATISTIC, words[0]):
            break
        is_class = any(words[0] in row for row in rows[:at])
        has_values = any(map(looks_like_value, rows[at]))
        if re.fullmatch(f"(?i)({_SUM}):?", words[0]) and has_values and not is_class:
            count = len(rows) - at
    return count


def _labelled_totals(numbers: np.ndarray, labelled: np.ndarray) -> list[int]:
    """The blocks of labelled rows that hold the sums or means of the run before, if most do.

    A block's rows may share the sum, as where each group's total stands at the end.
    """
    totals: list[int] = []
    proofs: set[tuple[int, float]] = set()  # distinct, since a design may repeat 1, 2, 3
    blocks = np.flatnonzero(np.diff(labelled, prepend=False, append=False)).reshape(-1, 2)
    start = 0
    for tried, (at, end) in enumerate(blocks):
        if tried > 2 * len(totals) + FOOTER_ROWS:
            return []
        run = np.ma.masked_invalid(numbers[start:at] if at else numbers[:1] * np.nan)
        own = np.vstack([numbers[at:end], np.cumsum(numbers[at:end], axis=0)[1:]])
        is_sum = (abs(own - run.sum(0)) < _LABELLED_ROUNDING * abs(own)).filled(False)
        is_mean = (abs(own - run.mean(0)) < _LABELLED_ROUNDING * run.std(0)).filled(False)
        proven = is_mean | (is_sum & (np.count_nonzero(run.filled(0), axis=0) > 1))
        proofs |= {(column, own[row, column]) for row, column in np.argwhere(proven)}
        if is_sum.any() or is_mean.any():
            totals += range(at, end)
        start = end
    needed = max(min(2, np.isfinite(numbers[labelled]).sum()), len(blocks) / 2)
    return totals if len(proofs) >= needed and len(totals) * 2 >= labelled.sum() else []


def _running_totals(numbers: np.ndarray) -> list[int]:
    """Rows that part the table into runs and hold their sums, where that cannot be chance."""
    votes: Counter[tuple[int, ...]] = Counter()
    for values in np.nan_to_num(numbers).T:
        runs = _runs(values)
        telling = {values[at]: count for at, count in runs.items() if count > 1}  # each sum once
        summed = sum(telling.values())
        last = max(runs, default=0)
        enough = 2 if last == len(values) - 1 else 3
        if len(telling) >= enough and summed >= 2 * _LEAST_SUMMED and last * 2 > len(values):
            votes[tuple(runs)] += 2  # one column is proof enough
        elif summed >= _LEAST_SUMMED and last == len(values) - 1:
            votes[tuple(runs)] += 1 if np.isfinite(numbers[-1]).sum() > 1 else 2
    proven = [totals for totals, count in votes.items() if count > 1]
    return list(max(proven, key=lambda totals: (totals[-1], votes[totals]), default=()))


def _runs(values: np.ndarray) -> dict[int, int]:
    """From the top, each place that holds the sum of the run before it, and that run's length.

    The longest run is taken, since a short one may add up by chance. A total of totals has none.
    """
    runs: dict[int, int] = {}
    sums: list[float] = []  # that no total of totals has covered yet
    varied = len(np.unique(values[:_HEAD_ROWS])) > _VARIED * np.clip(len(values), 30, _HEAD_ROWS)
    start = 0
    reach = len(values)
    lone = 0  # runs of one, which any repeated value makes
    while start < len(values) and lone * 2 <= len(runs) + 2:
        ahead = values[start : start + reach]
        tolerance = _ROUNDING * np.abs(ahead)
        covers = np.flatnonzero(abs(np.cumsum(sums[:-reach:-1])[1:] - ahead[0]) < tolerance[0])
        misses = abs(np.cumsum(ahead) - 2 * ahead)
        sizes = np.cumsum(np.abs(ahead))
        # Terms that cancel prove a sum only if it is exact, among values that seldom coincide.
        is_sum = (misses < tolerance) & (
            (3 * abs(ahead) > sizes) | varied & (misses < _EXACT * sizes)
        )
        if not (covers.size or is_sum.any()):
            break
        length = 0 if covers.size else int(np.flatnonzero(is_sum)[-1])
        if covers.size:
            del sums[-2 - covers[0] :]
        sums.append(ahead[length])
        runs[start + length] = int(np.count_nonzero(ahead[:length]))
        if runs[start + length] == 1:
            lone += 1
        start += length + 1
        reach = max(_HEAD_ROWS, 10 * length)
    return runs
