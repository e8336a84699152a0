"""What lies around a table's records: blank rows, totals and remarks below, empty columns."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from truefit.phrases import counted, quoted
from truefit.tables.cells import Cells, as_text, blank_cells, blank_rows, flags, spelled
from truefit.tables.errors import TableError
from truefit.tables.layout import Row, filled, looks_like_value
from truefit.tables.numbers import parse_numbers
from truefit.tables.options import ReadOptions

_TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt|合计|总计|合計|總計|итого):?", re.I)
# "average" may be a class and "Max" a name, so these count only below a total or if they add up.
_STATISTIC = re.compile(
    r"(average|avg|mean|median|(min|max)(imum)?|count|sd|std?\.? ?(dev)?|mittelwert|平均值?)[.:]?",
    re.IGNORECASE,
)
_FOOTER_ROWS = 20  # further from the end, nothing is taken for a footer
_LEAST_SUMMED = 6  # rows; fewer add up to the next one by chance
_SUMMED_COLUMNS = 8  # that are tried
_SUM_ROUNDING, _MEAN_ROUNDING = 1e-4, 0.01  # as shares of the sum, and of the cells' spread


def trim(batches: Iterator[Cells], options: ReadOptions) -> Iterator[Cells]:
    """Leave out blank rows unless they count, and set the last batch's footer aside."""
    held, reach = None, max(_FOOTER_ROWS, options.footer_rows or 0)
    for batch in batches:
        blank = blank_rows(batch.table)
        records = int(np.count_nonzero(~blank))
        if options.blank_rows:  # a line of spaces has no cells, unless the table is one column
            lines = bool(batch.origin.delimiter) and batch.table.num_columns > 1
            blank &= flags(batch.table.columns[-1].is_null()) & lines
        batch = batch.keep(~blank)
        if held is not None and min(len(held.rows), records) <= reach:
            table = pa.concat_tables([held.table, batch.table])
            batch = Cells(table, np.concatenate([held.rows, batch.rows]), batch.origin)
        elif held is not None:
            yield held
        held = batch
    if held is not None:
        yield _set_aside(held, options)


def _set_aside(cells: Cells, options: ReadOptions) -> Cells:
    """Mark all that follows the last record, and the empty rows that part a sheet."""
    blank = blank_rows(cells.table)
    used = cells.keep(~blank)
    footer = _count_footer(used) if options.footer_rows is None else options.footer_rows
    aside = cells.rows > used.rows[: max(0, len(used.rows) - footer)].max(initial=0)
    if cells.origin.delimiter is None and cells.table.num_columns > 1:
        aside |= blank
    return replace(cells, aside=cells.rows[aside]) if aside.any() else cells


def _count_footer(cells: Cells) -> int:
    table, count = cells.table.slice(max(0, len(cells.rows) - _FOOTER_ROWS)), 0
    typed = list(zip(*(column.to_pylist() for column in table.columns), strict=True))
    rows = [[spelled(cell).strip() for cell in row] for row in typed]
    numbers = cells.rows[len(cells.rows) - len(rows) :]
    for index in range(len(rows) - 1, 0, -1):
        row = rows[index]
        if filled(row) == 1 and len(row) > 1 and not looks_like_value("".join(row)):
            # A remark. A row with one cell filled is told from it by the gap, or by its commas.
            apart = numbers[index] - numbers[index - 1] > 1 and filled(rows[index - 1]) > 1
            bare = cells.origin.delimiter and row[0] and typed[index][1] is None
            if apart or (bare and (" " in row[0] or not row[0][0].isalnum())):
                count = len(rows) - index
        else:
            statistic = _is_labelled(row, rows[:index], _STATISTIC)
            total = _is_labelled(row, rows[:index], _TOTAL)
            if total or _sums_up(cells, len(rows) - index, mean=statistic):
                count = len(rows) - index
            elif not statistic:
                break
    if count:
        cells.origin.note(
            f"Skipped {counted(count, 'row')} below the table, starting with "
            f"{quoted(next(filter(None, rows[-count])))} in row {numbers[-count]:,} "
            "(--footer-rows overrides)."
        )
    return count


def _is_labelled(row: Row, above: Sequence[Row], labels: re.Pattern[str]) -> bool:
    words = [(at, cell) for at, cell in enumerate(row) if cell and not looks_like_value(cell)]
    if len(words) != 1 or len(above) < 2 or filled(row) < 2:
        return False
    at, word = words[0]
    return bool(labels.fullmatch(word)) and all(other[at] != word for other in above)


def _sums_up(cells: Cells, from_end: int, mean: bool) -> bool:
    """Whether most of a row's numbers are the sums, or the means, of those above."""
    at = len(cells.rows) - from_end
    if at < _LEAST_SUMMED:
        return False
    columns = (column[: at + 1] for column in cells.table.columns)
    numeric = (column for column in columns if looks_like_value(spelled(column[at].as_py())))
    tried = list(islice(numeric, _SUMMED_COLUMNS))

    def mostly(test: Callable[[np.ndarray], Any], rows: slice) -> bool:
        misses = (each for each in tried if not any(map(test, _readings(each[rows]))))
        half = (len(tried) + 1) // 2
        return len(list(islice(misses, half))) < half

    if mean:
        return mostly(_ends_with_mean, slice(None))
    return mostly(_ends_large, slice(-_FOOTER_ROWS, None)) and mostly(_ends_with_sum, slice(None))


def _readings(column: pa.ChunkedArray) -> Iterator[np.ndarray]:
    """A column's numbers, with each decimal mark that fits."""
    if pa.types.is_floating(column.type):
        found = [column.to_numpy()]
    else:
        text = pc.utf8_trim_whitespace(as_text(column).cast(pa.string()))
        found = list(parse_numbers(text, None, None).values.values())
    finite = (values[np.isfinite(values)].astype(float) for values in found)
    return (values for values in finite if len(values) > 1)


def _ends_large(values: np.ndarray) -> Any:
    return abs(values[-1]) / 2.5 > np.median(np.abs(values[:-1]))


def _ends_with_sum(values: np.ndarray) -> Any:
    close = abs(values[:-1].sum() - values[-1]) < _SUM_ROUNDING * abs(values[-1])
    return close and np.count_nonzero(values) > _LEAST_SUMMED


def _ends_with_mean(values: np.ndarray) -> Any:
    return abs(values[:-1].mean() - values[-1]) < _MEAN_ROUNDING * values.std()


def without_margins(batches: Iterator[Cells]) -> Iterator[Cells]:
    """Leave out the columns with neither a name nor, in the first batch, a value."""
    margins = None
    for batch in batches:
        table = batch.table
        if margins is None:
            unnamed = [at for at, name in enumerate(table.column_names) if not name.strip()]
            margins = {at for at in unnamed if blank_cells(table.column(at)).all()}
            if not batch.origin.has_header:  # positions are the names, so only the end may go
                last = max(set(range(table.num_columns)) - margins, default=0)
                margins = {at for at in margins if at > last}
        else:
            records = batch.records()
            for at in margins:
                if not (blank := blank_cells(records.table.column(at))).all():
                    raise TableError(
                        f"row {records.rows[blank.argmin()]:,} of {batch.origin.name} has a value "
                        f"in column {at + 1}, which has no name and is empty before; name it."
                    )
        kept = [at for at in range(table.num_columns) if at not in margins]
        yield replace(batch, table=table.select(kept))
