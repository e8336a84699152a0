"""Which of a table's rows are records. The others are set aside, so that they can be put back."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from truefit.advice import overridable
from truefit.phrases import counted, quoted
from truefit.tables.cells import Cells, Layout, as_text, blank_cells, blank_rows, flags, matches
from truefit.tables.errors import TableError
from truefit.tables.layout import filled, looks_like_value
from truefit.tables.markers import COMMENT, MARKERS
from truefit.tables.options import ReadOptions
from truefit.tables.totals import FOOTER_ROWS, find_totals

_PROSE = r"^\s*[^\pL\pN\s]|\pL\S* +\S"  # as opposed to a name or a code
_VALUE = r"^\W*\d\PL*(\pL\PL*){0,8}$"  # with too few letters for a sentence
_SORTED = 0.9  # the share of a sorted list's names that follow the one before, in any collation
_PLACES = {  # by the option that overrides
    "unit_rows": "of headings below the names",
    "all_rows": "among the records, such as totals, remarks or headings",
    "footer_rows": "below the table",
}


def set_aside(batches: Iterator[Cells], options: ReadOptions) -> Iterator[Cells]:
    """Leave out blank rows unless they count, and mark the other rows that are no records."""
    reach = max(FOOTER_ROWS, options.footer_rows or 0)
    held = None
    for batch in batches:
        if batch.origin.layout is None:  # the format holds nothing but records
            yield batch
            continue
        blank = blank_rows(batch.table)
        used = int(np.count_nonzero(~blank))
        if options.blank_rows:  # a line of spaces has no cells, unless the table is one column
            blank &= _end_early(batch)
        if held is not None and min(len(held.rows), used) > reach:
            finished = _marked(held, options, final=False)
            yield finished
            held = held.keep(held.rows > finished.rows[-1])
        batch = batch.keep(~blank)
        held = batch if held is None else Cells.joined([held, batch])
    if held is not None:
        yield _marked(held, options, final=True)


def _marked(cells: Cells, options: ReadOptions, final: bool) -> Cells:
    """The rows with their marks. Those after a batch's last subtotal are left for the next."""
    layout = cells.origin.layout
    assert layout is not None
    blank = blank_rows(cells.table)
    used = cells.keep(~blank)
    empty = cells.rows[blank]
    given = options.footer_rows if final else None
    body = used.rows[: max(0, len(used.rows) - (given or 0))]
    records = used.keep((used.rows > layout.first_record) & (used.rows <= body.max(initial=0)))
    if options.skip_bad_rows:
        short = _end_early(records) & (cells.origin.delimiter == " ")
        records = records.keep(~(short | np.isin(records.rows, cells.origin.overlong)))
    if not options.all_rows:
        records = records.keep(~(_repeats(records.table, layout) | _remarks(records, layout)))
        records = _above_remarks(records) if final else records
        records = records.keep(~_section_headings(records, layout))
        totals = find_totals(records, layout, final)
        if not final and totals.any():
            cells = cells.keep(cells.rows <= records.rows[totals][-1])
        records = records.keep(~totals)
    last = records.rows.max(initial=layout.first_record) if final else cells.rows[-1]
    end = last if given is None else body.max(initial=layout.first_record)
    others = used.keep(~np.isin(used.rows, records.rows, kind="table"))
    _note(others.keep(others.rows <= layout.first_record), "unit_rows")
    _note(others.keep((others.rows > layout.first_record) & (others.rows <= last)), "all_rows")
    _note(others.keep((others.rows > end) & final), "footer_rows")
    aside = [others.rows[others.rows <= last], cells.rows[cells.rows > end]]
    if cells.origin.delimiter is None and cells.table.num_columns > 1:
        aside.append(empty)  # empty rows part a sheet
    return replace(cells, aside=np.concatenate(aside))


def _note(skipped: Cells, option: str) -> None:
    if len(skipped.rows):
        origin = skipped.origin
        first = f"{quoted(next(filter(None, skipped.row(0))))} in row {skipped.rows[0]:,}"
        count, first = origin.skipped.get(option, (0, first))
        count += len(skipped.rows)
        origin.skipped[option] = (count, first)
        sentence = f"Skipped {counted(count, 'row')} {_PLACES[option]}, starting with {first}"
        origin.notes[option] = overridable(sentence, option)


def _repeats(table: pa.Table, layout: Layout) -> np.ndarray:
    """Where files or pages were joined, the rows above the records come again, maybe with gaps."""
    found = np.zeros(len(table), bool)
    if layout.names is None or not (table.num_columns > 1 or layout.value_columns):
        return found
    for row in layout.sample[: layout.first_record]:
        cells = [*row, *[""] * table.num_columns][: table.num_columns]
        if not (first := next(filter(None, cells), "")):
            continue
        left = np.flatnonzero(flags(pc.match_substring(as_text(table[cells.index(first)]), first)))
        for column, cell in zip(table.columns, cells, strict=True) if left.size else ():
            text = pc.utf8_trim(as_text(column.take(left)).fill_null(""), " \t\ufeff")
            left = left[flags(pc.is_in(text, pa.array([cell, ""])))]
        found[left] = True
    return found


def _remarks(cells: Cells, layout: Layout) -> np.ndarray:
    """Comments and lines of prose, which have no value in the columns that hold values."""
    table = cells.table
    first = as_text(table[0])
    among_values = 0 in layout.value_columns
    overlong = np.isin(cells.rows, cells.origin.overlong)
    found = matches(first, r"^\s*[#%]" if among_values else COMMENT, never="&~")
    commented = found & (among_values | overlong | _end_early(cells))
    if not layout.value_columns:  # then only its length tells a comment from a record
        return commented
    found |= overlong
    if table.num_columns > 1 and (unlike := _end_early(cells) | among_values).any():
        lone = unlike & blank_rows(table.select(range(1, table.num_columns)))
        found[lone] |= matches(first.filter(lone), _PROSE)
    for at in layout.value_columns:
        if at < table.num_columns and found.any():
            found[found] = ~matches(as_text(table[at].filter(found)), _VALUE)
    found |= commented
    found[found] = ~flags(pc.is_in(pc.utf8_lower(first.filter(found)), pa.array(MARKERS)))
    return found


def _section_headings(cells: Cells, layout: Layout) -> np.ndarray:
    """Lone names that part all the records into sections, unlike the odd record of gaps."""
    table = cells.table
    sampled = filter(any, layout.sample[layout.start :])
    lead = min((row.index(next(filter(None, row))) for row in sampled), default=0)
    if max(layout.value_columns, default=0) <= lead:
        return np.zeros(len(table), bool)
    lone = blank_rows(table.select(range(lead + 1, table.num_columns)))
    if not lone.any() or lone.all():
        return np.zeros(len(table), bool)
    names = as_text(table[lead])
    others = names.filter(~lone).unique()
    lone[lone] = matches(names.filter(lone), r"\pL") & ~flags(pc.is_in(names.filter(lone), others))
    starts = np.flatnonzero(lone)
    if len(starts) and not cells.origin.sectioned:
        above = layout.sample[layout.first_record - 1] if layout.first_record else []
        has_first = lone[0] or (filled(above) == 1 and any(above[lead : lead + 1]))
        are_runs = len(starts) > lone[0] and (np.diff(starts) > 1).all() and lone.mean() < 1 / 3
        stand_out = lead in layout.value_columns or 2 * len(others) <= len(table)
        # Among names that all differ, it takes several empty cells, and a break in their order.
        stand_out |= table.num_columns > lead + 2 and not _is_list(names, lone)
        cells.origin.sectioned = bool(has_first and are_runs and stand_out)
    return lone & cells.origin.sectioned


def _is_list(names: pa.ChunkedArray, lone: np.ndarray) -> bool:
    """Whether names differ only in their digits, or are in order with the lone ones in place."""
    rising = flags(pc.less_equal(names[:-1], names[1:]))
    in_place = np.append(rising, True) & np.append(True, rising)
    stems = pc.replace_substring_regex(names, r"\d+", "").unique()
    return len(stems) == 1 or bool(rising.mean() > _SORTED and in_place[lone].mean() > 0.5)


def _end_early(cells: Cells) -> np.ndarray:
    return flags(cells.table.columns[-1].is_null()) & bool(cells.origin.delimiter)


def _above_remarks(cells: Cells) -> Cells:
    """At the end, a lone cell is no record with gaps if it follows an empty row, or is prose."""
    end = len(cells.rows)
    for at in range(end - 1, max(0, end - FOOTER_ROWS), -1):
        row = cells.row(at)
        if filled(row) != 1 or len(row) == 1 or looks_like_value("".join(row)):
            break
        apart = cells.rows[at] - cells.rows[at - 1] > 1 and filled(cells.row(at - 1)) > 1
        if apart or (_end_early(cells)[at] and matches(pa.array(row[:1]), _PROSE)[0]):
            end = at
    return cells.keep(np.arange(len(cells.rows)) < end)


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
