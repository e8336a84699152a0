"""One pass for a sample of bounded size, and for the target's totals.

Beside its random rows the sample has each column's extremes, a gap if there is one, and a row of
each class and category. So what is learnt from it about the columns holds for every row.
"""

from collections import Counter
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np
import pandas as pd

from truefit.compute.compile import Array
from truefit.model.columns import MOST_LEVELS
from truefit.model.files.source import Files, Rows
from truefit.model.options import MOST_CLASSES

SAMPLE_ROWS = 50_000
_SAMPLE_CELLS = 4_000_000  # a wide table gets fewer rows


@dataclass(frozen=True)
class Survey:
    sample: pd.DataFrame  # in the files' order
    tickets: Array
    target: str
    rows: int
    dropped: int
    total: float  # of the target, if it is a number
    counts: Counter[Any]  # of the target's values, unless they are too many to be classes

    def merge(self, other: "Survey") -> "Survey":
        sample = pd.concat([self.sample, other.sample], ignore_index=True)
        counts = self.counts + other.counts
        return Survey(
            *_thinned(sample, np.append(self.tickets, other.tickets), self.target),
            self.target,
            self.rows + other.rows,
            self.dropped + other.dropped,
            self.total + other.total,
            counts if len(counts) <= MOST_CLASSES else Counter(),
        )


def survey(files: Files) -> Survey:
    found: Survey = files.numbers().map(partial(_of_file, files)).reduce(Survey.merge)
    return found


def _of_file(files: Files, number: int) -> Survey | None:
    surveys = (_of_batch(rows, files.target) for rows in files.batches(number))
    first = next(surveys, None)
    return None if first is None else reduce(Survey.merge, surveys, first)


def _of_batch(rows: Rows, target: str) -> Survey:
    y = rows.frame[target]
    counts = y.value_counts(sort=False)
    return Survey(
        *_thinned(rows.frame, rows.tickets, target),
        target,
        len(y),
        rows.dropped,
        float(y.sum()) if y.dtype.kind in "fb" else 0.0,
        Counter(counts.to_dict() if len(counts) <= MOST_CLASSES else {}),
    )


def _thinned(frame: pd.DataFrame, tickets: Array, target: str) -> tuple[pd.DataFrame, Array]:
    """The rows with the lowest tickets are a fair sample, however they were batched."""
    size = min(SAMPLE_ROWS, max(_SAMPLE_CELLS // frame.shape[1], 1000))
    if len(frame) <= size:
        return frame, tickets
    kept = [np.argpartition(tickets, size)[:size]]
    kept += [_witnesses(column, name == target) for name, column in frame.items()]
    rows = np.unique(np.concatenate(kept))
    return frame.take(rows).reset_index(drop=True), tickets[rows]


def _witnesses(column: pd.Series, is_target: bool) -> Array:
    absent = column.isna().to_numpy()
    rows, ordered = np.flatnonzero(absent)[:1].tolist(), column.dtype.kind in "fM"
    if ordered and not absent.all():
        rows += [column.argmin(), column.argmax()]
    if is_target and column.dtype.kind == "f":
        rows.append(column.abs().argmin())  # a zero rules out percentage errors
    if is_target or not ordered:
        rows += np.flatnonzero(~column.duplicated())[: MOST_LEVELS + 1].tolist()
    return np.array(rows, np.intp)
