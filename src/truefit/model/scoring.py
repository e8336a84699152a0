"""Judge a file of anyone's predictions, in memory that does not grow with its rows.

The columns are read once, into a temporary file of numbers. A few rows are then scored whole, and
many by the summaries of their blocks.
"""

import difflib
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain
from tempfile import SpooledTemporaryFile
from typing import IO, Any

import numpy as np
import pandas as pd

from truefit.compute.compile import Array
from truefit.evaluation import Evaluation, score_predictions
from truefit.evaluation.predictions import Predictions, positive_class
from truefit.evaluation.streams import score_blocks
from truefit.evaluation.target import MOST_CLASSES, Target
from truefit.metrics import CATALOGUE
from truefit.model.options import ModelError, ScoreOptions, Task
from truefit.model.target import (
    FEW_VALUES,
    as_labels,
    find_positive,
    infer_task,
    marker_classes,
    wanted_task,
)
from truefit.phrases import counted, quoted
from truefit.tables import Kind, ReadOptions, Table, kind_of, read_batches
from truefit.tables.numbers import are_whole

WHOLE_ROWS = 1_000_000  # up to here every metric is given, with the rows in memory

_BLOCK_ROWS = 1 << 19
_AVERAGED = [
    f"{name}_{how}" for name in ("precision", "recall", "f1") for how in ("macro", "weighted")
]


def metric_name(options: ScoreOptions, task: Task) -> str | None:
    """The catalogue's name for --metric, once it and --threshold are known to suit the task."""
    if options.threshold is not None and task != "regression":
        raise ModelError(
            "--threshold is for thresholded_ape, a score of quantities, and this is a "
            "classification; if it should not be, pass --task regression."
        )
    if options.metric is None:
        return None
    fitting = {
        name: each for name, each in CATALOGUE.items() if each.task == task and name != "fbeta"
    }
    names = [*fitting, *_AVERAGED * (task == "classification")]
    known = {each.function.__name__: name for name, each in fitting.items()} | {n: n for n in names}
    wanted = options.plain_metric
    if wanted in known:
        return known[wanted]
    near = [] if wanted in CATALOGUE else difflib.get_close_matches(wanted, names, 1)
    advice = f"did you mean {quoted(near[0])}?" if near else f"there are {', '.join(names)}."
    raise ModelError(f"{quoted(options.metric)} is not a metric for {task}; {advice}")


@dataclass
class _Spool:
    """Rows of truth, prediction and any probability. Text is numbered as it is first met."""

    file: IO[bytes]
    names: list[str]
    kind: Kind
    rows: int = 0
    dropped: int = 0
    words: dict[str, int] = field(default_factory=dict)
    truths: set[float] = field(default_factory=set)  # these two stop growing past MOST_CLASSES
    values: set[float] = field(default_factory=set)

    def add(self, table: Table) -> None:
        kinds: list[Kind] = [self.kind, self.kind, "number"]
        frame = table.typed(dict(zip(self.names, kinds, strict=False)))
        known = frame[self.names[0]].notna()
        self.dropped += int((~known).sum())
        frame = frame[known]
        for name in self.names[1:]:
            if (absent := frame[name].isna()).any():
                raise ModelError(
                    f"{table.place(absent.idxmax(), name)} is missing, and leaving such rows out "
                    "would flatter the scores; fill it in, or remove the row."
                )
        if self.names[2:] and (wrong := ~frame[self.names[2]].between(0, 1)).any():
            place = table.place(wrong.idxmax(), self.names[2])
            raise ModelError(f"{place} is not a probability from 0 to 1.")
        block = np.column_stack([self._numbers(frame[name]) for name in self.names])
        for seen, values in ((self.truths, block[:, 0]), (self.values, block[:, :2].ravel())):
            if len(seen) <= MOST_CLASSES:
                seen.update(pd.unique(values)[: MOST_CLASSES + 1].tolist())
        self.file.write(block.tobytes())
        self.rows += len(block)

    def _numbers(self, column: pd.Series) -> Array:
        if kind_of(column) != "text":
            return np.asarray(column.to_numpy(np.float64))
        codes, words = pd.factorize(column)
        numbers = [self.words.setdefault(word, len(self.words)) for word in words.tolist()]
        self.require_few(len(self.words))
        return np.array(numbers, np.float64)[codes]

    def require_few(self, classes: int) -> None:
        if classes > MOST_CLASSES:
            raise ModelError(
                f"{quoted(self.names[0])} and {quoted(self.names[1])} have over {MOST_CLASSES:,} "
                "different values, which is the limit for classes."
            )

    def blocks(self, rows: int) -> Iterator[Array]:
        self.file.seek(0)
        while data := self.file.read(rows * 8 * len(self.names)):
            yield np.frombuffer(data).reshape(-1, len(self.names)).T.copy()


def score_file(
    source: Any,
    truth: str,
    predicted: str,
    probability: str | None,
    options: ScoreOptions,
    reading: ReadOptions,
) -> tuple[Evaluation, list[str], list[str]]:
    """The scores, sentences on how the file was read, and sentences on what was done."""
    batches = read_batches(source, reading)
    table = next(batches)
    names = [table.find(name) for name in (truth, predicted, probability) if name is not None]
    if len(set(names)) < len(names):
        raise ModelError("--truth, --predicted and --probability must be different columns.")
    with SpooledTemporaryFile(24 * WHOLE_ROWS) as file:
        spool = _Spool(file, names, _common_kind(table, names[:2], options.task))
        for table in chain([table], batches):  # noqa: B020
            spool.add(table)
        if not spool.rows:
            raise ModelError(f"{table.source} has no row with a value of {quoted(names[0])}.")
        task, why = _task(spool, wanted_task(options, spool.kind == "number"))
        evaluation = _score(spool, task, options)
    evaluation.target = names[0]
    notes = [why, *marker_classes(evaluation.labels or [])]
    if spool.dropped:
        notes.append(f"Dropped {counted(spool.dropped, 'row')} with no {quoted(names[0])}.")
    if spool.rows > WHOLE_ROWS:
        notes.append(f"Past {WHOLE_ROWS:,} rows, metrics that sort the rows are left out.")
    return evaluation, [table.summary, *table.notes], notes


def _common_kind(table: Table, names: list[str], task: Task | None) -> Kind:
    frame = table.typed(names)
    kinds = [kind_of(frame[name]) for name in names]
    if "date" in kinds:
        raise ModelError(f"{quoted(names[kinds.index('date')])} holds dates, which have no score.")
    if task == "regression":
        return "number"
    if task is None and set(kinds) == {"number", "text"}:
        numbers = frame[names[kinds.index("number")]].dropna().unique()
        if len(numbers) > FEW_VALUES or not are_whole(numbers):
            return "number"  # so that the word in the other column is named
    return "text" if "text" in kinds else "boolean" if "boolean" in kinds else "number"


def _task(spool: _Spool, wanted: Task | None) -> tuple[Task, str]:
    name = quoted(spool.names[0])
    if wanted is not None:
        return wanted, f"{wanted.capitalize()}, as asked."
    if spool.kind != "number" or spool.names[2:]:
        return "classification", f"Classification, since {name} holds classes."
    task, reason = infer_task(np.array([*spool.truths]), spool.rows)
    others = np.array([*spool.values - spool.truths])
    if len(spool.truths) == 1 and len(spool.values) <= 2 and are_whole(np.array([*spool.values])):
        task, reason = "classification", "has one whole value"
    elif task == "classification" and not are_whole(others):
        task, name, reason = "regression", quoted(spool.names[1]), "holds fractions"
    return task, f"{task.capitalize()}, since {name} {reason} (--task overrides)."


def _classes(spool: _Spool) -> tuple[Array, Array, Array]:
    """The sorted labels, the spool's sorted numbers, and each number's position in the labels."""
    spool.require_few(len(spool.values))
    numbers = np.sort([*spool.values])
    if spool.kind == "text":
        meant = np.array([*spool.words], object)
    else:
        meant = numbers.astype(bool) if spool.kind == "boolean" else as_labels(numbers)
    labels, where = np.unique(meant, return_inverse=True)
    return labels, numbers, where


def _score(spool: _Spool, task: Task, options: ScoreOptions) -> Evaluation:
    metric, labels = metric_name(options, task), None
    if task == "classification":
        labels, numbers, where = _classes(spool)
    classes = [] if labels is None else labels.tolist()
    # The columns that `predict` writes say whose chance they hold.
    owner = next((c for c in classes if spool.names[2:] == [f"probability_{c}"]), None)
    positive = find_positive(classes, options.positive)
    positive = owner if positive is None else positive
    if spool.names[2:] and (labels is None or len(labels) != 2):
        raise ModelError("--probability is for two classes: it holds that of the positive one.")
    entry = CATALOGUE.get(metric or "")
    if entry and entry.takes not in ("values", "labels") and not spool.names[2:]:
        raise ModelError(f"{metric} needs --probability, the column of chances.")
    if entry and spool.rows > WHOLE_ROWS and not entry.streams:
        raise ModelError(f"{metric} sorts the rows, so it is given for up to {WHOLE_ROWS:,}.")

    def read(block: Array) -> Predictions:
        if labels is None:
            return Predictions(Target(block[0]), block[1])
        truth, made = where[numbers.searchsorted(block[:2])]
        target = Target(truth, labels)
        at, chances = positive_class(target, positive), None
        if len(block) > 2:
            whose = at if owner is None else classes.index(owner)
            chances = np.column_stack([1 - block[2], block[2]][:: 1 if whose else -1])
        return Predictions(target, made, at, probabilities=chances)

    if spool.rows > WHOLE_ROWS:
        return score_blocks(
            lambda: map(read, spool.blocks(_BLOCK_ROWS)), metric, options.threshold, options.seed
        )
    whole = read(next(spool.blocks(WHOLE_ROWS)))
    return score_predictions(
        whole.truth.decode(whole.truth.values),
        whole.truth.decode(whole.values),
        task=task,
        metrics=metric,
        threshold=options.threshold,
        y_proba=whole.probabilities,
        pos_label=positive,
        random_state=options.seed,
    )
