"""A fitted model of a table: its predictions, and its way to a file."""

import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, BinaryIO, Unpack

import numpy as np
import pandas as pd

from truefit.compute.compile import Array
from truefit.docstrings import documented
from truefit.evaluation import Evaluation
from truefit.model.archive import write_archive
from truefit.model.explanation.learnt import (
    BadRow,
    Candidate,
    Coefficient,
    ColumnTest,
    Effect,
    Pair,
)
from truefit.model.features.columns import Number
from truefit.model.features.preparation import Preparation
from truefit.model.interface.family import Family, PenaltyPath, Settings, family_named
from truefit.model.interface.predictor import Arrays, ClassPredictor, Link, Predictor
from truefit.model.options import ModelError, Task
from truefit.model.pipeline.cutoff import CutOff
from truefit.model.prediction.dependences import Dependences
from truefit.model.prediction.intervals import prediction_intervals
from truefit.model.prediction.new_rows import Reader
from truefit.model.target import Label
from truefit.tables import Table, atomic_write, load_table
from truefit.tables.keywords import ReadKeywords, read_options

FILE_NAME = "model.truefit"

# The fields that model.json holds as they are.
PLAIN = ("target", "labels", "rows", "source", "coefficient_note", "reading", "notes", "command")
# The lists of records. A file of version 1 has only the first.
RECORDS = {
    "coefficients": Coefficient,
    "column_tests": ColumnTest,
    "effects": Effect,
    "pairs": Pair,
    "candidates": Candidate,
    "worst_rows": BadRow,
}

_PASSAGES = {
    "rows": """
    rows : data frame, path, list of dict, or dict
        New rows, or one. Columns are matched by name, and extra ones are ignored.
    **reading
        The keywords of `read_table`.
    """
}


@dataclass(frozen=True, repr=False, eq=False)
class Model:
    """What `truefit.fit` returns and `truefit.load` reads.

    Attributes
    ----------
    target : str
        The column that is predicted.
    labels : list
        Its classes, sorted; none in a regression.
    rows : int
        How many rows the model was fitted on.
    source : str
        The name of their table.
    kind : str
        The family that was fitted, as the `model` option names it.
    settings : dict
        Its hyperparameters, such as C and gamma, on standardised data.
    preparation : Preparation
        How columns become features.
    arrays : dict of ndarray
        All that predictions and their intervals are computed from, as in the model file.
    reader : Reader
        How the table was written, so that new rows are read alike.
    evaluation : Evaluation
        The scores on rows held out, and the findings.
    coefficients : list of Coefficient
        The intercept and then the slopes, in the columns' units; none unless the model is a line.
    coefficient_note : str
        How their intervals were found.
    reading, notes : list of str
        Sentences on how the table was read, and on what was done with it.
    command : str
        The command or the call that repeats the fit.
    column_tests : list of ColumnTest
        For a line without a penalty on independent rows, a test of each whole column.
    effects : list of Effect
        Each column's importance, the greatest first, and the leading ones' curves or levels.
    pairs : list of Pair
        The strongest interactions.
    candidates : list of Candidate
        Each kind of model that was tried.
    worst_rows : list of BadRow
        The held-out rows that cost most.
    path : PenaltyPath or None
        A lasso's penalties, with the loss and the count of coefficients at each.
    forecast : list of str
        Columns of time, in which new rows are expected to come later.
    origins : ndarray or None
        Each fitted or tested row's position in its table. A file does not keep them.
    """

    target: str
    labels: list[Label]
    rows: int
    source: str
    kind: str
    settings: Settings
    preparation: Preparation
    arrays: Arrays
    reader: Reader
    evaluation: Evaluation
    coefficients: list[Coefficient]
    coefficient_note: str
    reading: list[str]
    notes: list[str]
    command: str
    column_tests: list[ColumnTest] = field(default_factory=list)
    effects: list[Effect] = field(default_factory=list)
    pairs: list[Pair] = field(default_factory=list)
    candidates: list[Candidate] = field(default_factory=list)
    worst_rows: list[BadRow] = field(default_factory=list)
    path: PenaltyPath | None = None
    forecast: list[str] = field(default_factory=list)
    origins: Array | None = None

    @property
    def task(self) -> Task:
        """Either "regression" or "classification"."""
        return self.evaluation.task

    @property
    def cutoff(self) -> float | None:
        """The probability from which the positive class is predicted, if it is not one half."""
        return float(self.arrays["cutoff"]) if "cutoff" in self.arrays else None

    @property
    def link(self) -> Link | None:
        """The scale of the coefficients, such as "log" or "logit". None is an SVM's margin."""
        return self.predictor.link

    @cached_property
    def family(self) -> type[Family]:
        """The class that `kind` names."""
        return family_named(self.kind)

    @cached_property
    def predictor(self) -> Predictor:
        """What turns features into predictions."""
        return CutOff.restored(self.family.predictor(self.arrays))

    @documented(_PASSAGES)
    def predict(self, rows: object, **reading: Unpack[ReadKeywords]) -> Array:
        """Predict new rows.

        Parameters
        ----------
        {rows}

        Returns
        -------
        ndarray of shape (rows,)
            A quantity, or the likeliest class, for each row.
        """
        if not reading and (row := self.reader.plain_row(rows, self.preparation)) is not None:
            return self._decoded(self.predictor.predict(self.family.encode(self.preparation, row)))
        if not reading and (numbers := self._bare_numbers(rows)) is not None:
            as_they_are = self.family.linear and not self.preparation.clips
            X = numbers if as_they_are else self.family.encode(self.preparation, list(numbers.T))
            return self._decoded(self.predictor.predict(X))
        batches = self._batches(self._table(rows, reading))
        made = [self.predictor.predict(self.family.encode(self.preparation, b)) for b in batches]
        return self._decoded(np.concatenate(made))

    @documented(_PASSAGES)
    def predict_table(self, rows: object, **reading: Unpack[ReadKeywords]) -> pd.DataFrame:
        """Predict new rows, and say how far to trust each prediction.

        Parameters
        ----------
        {rows}

        Returns
        -------
        DataFrame
            `prediction`, then its 95% interval or each class's probability, then `flag`, which is
            empty unless the row is unlike those of training. It has the index of `rows`, if any.
        """
        added = self.columns_for(self._table(rows, reading))
        return added.set_axis(rows.index) if isinstance(rows, pd.DataFrame) else added

    def columns_for(self, table: Table) -> pd.DataFrame:
        """Predict a table, or a batch of one, that has already been read.

        Parameters
        ----------
        table : Table
            Read with the options that `reader.options` gives.

        Returns
        -------
        DataFrame
            As from `predict_table`.
        """
        parts = [self._added_columns(batch) for batch in self._batches(table)]
        added = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        return pd.DataFrame(added | {"flag": pd.array(added["flag"], "str")})

    def _added_columns(self, frame: pd.DataFrame) -> dict[str, Array]:
        values = self.preparation.read(frame)
        X = self.family.encode(self.preparation, values)
        if isinstance(self.predictor, ClassPredictor):
            chances = self.predictor.probabilities(X, len(self.labels))
            added = {"prediction": self._decoded(self.predictor.classify(chances))}
            added |= _probability_columns(self.labels, chances)
        else:
            made = self.predictor.predict(X)
            low, high = prediction_intervals(self.arrays, X, made)
            added = {"prediction": made, "prediction_low": low, "prediction_high": high}
        dependences = Dependences.from_arrays(self.arrays)
        broken = None
        if dependences is not None:
            features = X if self.family.linear else self.preparation.encode(values)
            broken = dependences.broken(features)
        return added | {"flag": self._expected.flags(frame, broken)}

    @cached_property
    def _expected(self) -> Preparation:
        """A forecast is in range as far past the training rows as those reach back."""
        return Preparation(
            [
                replace(each, high=2 * each.high - each.low)
                if isinstance(each, Number) and each.name in self.forecast
                else each
                for each in self.preparation.columns
            ]
        )

    def held_out(self) -> pd.DataFrame:
        """The prediction that each row got while it was held out.

        Returns
        -------
        DataFrame
            `prediction`, any classes' probabilities, and `fold`, from 1. The index is the row's
            position in the table that was scored.
        """
        found = self.evaluation
        if self.origins is None:
            raise ModelError("only a model that was just fitted in memory has held-out rows.")
        added = {"prediction": found.predictions}
        if found.labels is not None:
            added |= _probability_columns(found.labels, found.probabilities)
        added["fold"] = found.folds + 1
        return pd.DataFrame(added, self.origins[found.rows]).sort_index()

    def _bare_numbers(self, rows: object) -> Array | None:
        """The columns, where they are a frame's own finite numbers and need no reading."""
        names = self.preparation.plain_numbers
        if names is None or not isinstance(rows, pd.DataFrame) or not len(rows):
            return None
        if not self.reader.takes_bare_numbers or not rows.columns.is_unique:
            return None
        if (rows.columns.get_indexer(names) < 0).any():
            return None
        used = rows if rows.columns.equals(names) else rows[names]
        if any(dtype.kind not in "fi" for dtype in set(used.dtypes)):
            return None
        numbers = used.to_numpy(np.float64)
        return numbers if np.isfinite(numbers).all() else None

    def _table(self, rows: object, reading: ReadKeywords) -> Table:
        rows = rows.to_dict() if isinstance(rows, pd.Series) else rows
        if isinstance(rows, Mapping) and not any(map(np.ndim, rows.values())):
            rows = [rows]
        rows = pd.DataFrame(rows) if isinstance(rows, list | Mapping) else rows
        return load_table(rows, self.reader.options(read_options(reading)))

    def _batches(self, table: Table) -> list[pd.DataFrame]:
        frame = self.reader.typed(table, self.preparation.kinds, self.target)
        if not len(frame):
            raise ModelError("there are no rows to predict.")
        return self.preparation.batches(frame)

    def _decoded(self, made: Array) -> Array:
        return np.asarray(self._classes[made]) if self.labels else made

    @cached_property
    def _classes(self) -> Array:
        return np.asarray(pd.Index(self.labels).to_numpy())

    def to_dict(self) -> dict[str, Any]:
        """What `truefit fit --json` prints, in JSON's types."""
        scored = self.evaluation.to_dict()
        return {
            "task": self.task,
            "model": self.kind,
            "settings": self.settings,
            "cutoff": self.cutoff,
            "target": self.target,
            "rows": self.rows,
            "columns": list(self.preparation.kinds),
            "tested_rows": scored.pop("n_rows"),
            **scored,
            "link": self.link,
            **_records(self),
            "reading": self.reading,
            "notes": self.notes,
            "command": self.command,
        }

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the model file, completely or not at all.

        Parameters
        ----------
        path : str or path
            The file. Missing folders are made.
        overwrite : bool, default=False
            Whether an existing file may be replaced.
        """
        with atomic_write(path, overwrite=overwrite) as file:
            write_model(self, file)

    def __repr__(self) -> str:
        name, score = next(iter(self.evaluation.scores.items()))
        return f"<truefit {self.kind} model of {self.target!r}, {self.rows:,} rows: {name} {score}>"


def _probability_columns(labels: list[Label], chances: Array) -> dict[str, Array]:
    return {f"probability_{label}": chances[:, at] for at, label in enumerate(labels)}


def _records(model: Model) -> dict[str, Any]:
    lists = {name: [asdict(each) for each in getattr(model, name)] for name in RECORDS}
    return lists | {"path": None if model.path is None else model.path._asdict()}


def write_model(model: Model, file: BinaryIO) -> None:
    header = {name: getattr(model, name) for name in PLAIN} | {
        "preparation": model.preparation.to_list(),
        "machine": {"kind": model.kind, "settings": model.settings},
        "evaluation": model.evaluation.to_dict(),
        "forecast": model.forecast,
        **_records(model),
        **asdict(model.reader),
    }
    write_archive(file, header, model.arrays)
