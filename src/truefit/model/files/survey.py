"""One pass for a sample of bounded size, and for the target's totals.

Beside its random rows the sample has each column's extremes, a gap if there is one, and a row of
each class and category. So what is learnt from it about the columns holds for every row.
"""

from collections import Counter
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from truefit.compute.compile import Array
from truefit.model.features.columns import MOST_LEVELS
from truefit.model.files.source import Batch, Files
from truefit.model.options import MOST_CLASSES
from truefit.model.target import Label

SAMPLE_ROWS = 50_000
_SAMPLE_CELLS = 4_000_000  # a wide table gets fewer rows
_LEAST_SAMPLE_ROWS = 1000


@dataclass(frozen=True)
class Survey:
    """What one pass shows of some batches."""

    sample: Batch  # in the files' order; its `dropped` and `notation` are those of all batches
    rows: int
    weight: float  # of all the rows
    total: float  # of the weighted target, if it is a number
    counts: Counter[Label]  # of the target's values, unless they are too many to be classes
    class_weights: Counter[Label]  # the weight of the same


def survey(files: Files) -> Survey:
    return files.map_reduce(
        partial(_of_batch, files.target, files.weight), partial(_merge, files.target)
    )


def _of_batch(target: str, weight: str | None, batch: Batch) -> Survey:
    y = batch.frame[target]
    weights = pd.Series(1.0, y.index) if weight is None else batch.frame[weight]
    counts = y.value_counts(sort=False)
    few = len(counts) <= MOST_CLASSES
    return Survey(
        _thinned(batch, target),
        len(y),
        float(weights.sum()),
        float((weights * y).sum()) if y.dtype.kind in "fb" else 0.0,
        Counter(counts.to_dict() if few else {}),
        Counter(weights.groupby(y).sum().to_dict() if few else {}),
    )


def _merge(target: str, one: Survey, other: Survey) -> Survey:
    both = Batch(
        pd.concat([one.sample.frame, other.sample.frame], ignore_index=True),
        np.append(one.sample.tickets, other.sample.tickets),
        one.sample.dropped + other.sample.dropped,
        {topic: other.sample.notation[topic] | own for topic, own in one.sample.notation.items()},
    )
    counts = one.counts + other.counts
    few = len(counts) <= MOST_CLASSES
    return Survey(
        _thinned(both, target),
        one.rows + other.rows,
        one.weight + other.weight,
        one.total + other.total,
        counts if few else Counter(),
        one.class_weights + other.class_weights if few else Counter(),
    )


def _thinned(batch: Batch, target: str) -> Batch:
    """The rows with the lowest tickets are a fair sample, however they were batched."""
    frame = batch.frame
    size = min(SAMPLE_ROWS, max(_SAMPLE_CELLS // frame.shape[1], _LEAST_SAMPLE_ROWS))
    if len(frame) <= size:
        return batch
    kept = [np.argpartition(batch.tickets, size)[:size]]
    kept += [_witnesses(column, name == target) for name, column in frame.items()]
    rows = np.unique(np.concatenate(kept))
    return batch._replace(
        frame=frame.take(rows).reset_index(drop=True), tickets=batch.tickets[rows]
    )


def _witnesses(column: pd.Series, is_target: bool) -> Array:
    absent = column.isna().to_numpy()
    rows = np.flatnonzero(absent)[:1].tolist()
    ordered = column.dtype.kind in "fM"
    if ordered and not absent.all():
        rows += [column.argmin(), column.argmax()]
    if is_target and column.dtype.kind == "f":
        rows.append(column.abs().argmin())  # a zero rules out percentage errors
    if is_target or not ordered:
        rows += np.flatnonzero(~column.duplicated())[: MOST_LEVELS + 1].tolist()
    return np.array(rows, np.intp)
