"""A fitted model of a table: its predictions, and its way to a file and back."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd

from truefit.compute.blocks import row_blocks
from truefit.compute.compile import Array
from truefit.compute.matrices import Columns
from truefit.evaluation import Evaluation
from truefit.model.archive import damaged, read_archive, require_declared_types, write_archive
from truefit.model.coefficients import Coefficient
from truefit.model.machine import Kind, Machine
from truefit.model.options import ModelError, Task
from truefit.model.preparation import Preparation
from truefit.tables import ReadOptions, Table, atomic_write, load_table
from truefit.tables.table import Notation

FILE_NAME = "model.truefit"

_BLOCK_VALUES = 1 << 22  # of features, held at once while predicting


@dataclass(frozen=True, repr=False, eq=False)
class Model:
    """What `truefit.fit` returns and `truefit.load` reads."""

    target: str
    labels: list[Any]  # the classes; none in a regression
    rows: int  # that it was fitted on
    source: str
    preparation: Preparation
    machine: Machine
    evaluation: Evaluation
    coefficients: list[Coefficient]  # the intercept first; none unless the model is one line
    coefficient_note: str
    reading: list[str]  # sentences on how the table was read
    notes: list[str]  # and on what was done with it
    command: str  # that repeats the fit
    missing: list[str]  # new rows are read with these two options of the fit
    day_first: bool | None
    unnamed: list[str]  # all the table's columns, if it had no header
    notation: Notation = field(default_factory=dict)  # the table's units and conventions

    @property
    def task(self) -> Task:
        return self.evaluation.task

    @property
    def kind(self) -> Kind:
        """The estimator that was chosen: linear, ridge, linear-svm or svm."""
        return self.machine.kind

    def predict(self, rows: Any, **reading: Any) -> Array:
        """A value or a class for each row of a frame, a file, or a list of dictionaries.

        Columns are matched by name. The keywords are those of `read_table`.
        """
        if not reading and (numbers := self._ready(rows)) is not None:
            return self._decoded(self.machine.predict(numbers))
        frame = self.typed(self._table(rows, reading))
        made = np.concatenate([self.machine.predict(X) for X in self._blocks(frame)])
        return self._decoded(made)

    def predict_table(self, rows: Any, **reading: Any) -> pd.DataFrame:
        """The columns that `truefit predict` adds, with the index of `rows` if it has one."""
        added = self.columns_for(self._table(rows, reading))
        return added.set_axis(rows.index) if isinstance(rows, pd.DataFrame) else added

    def columns_for(self, table: Table) -> pd.DataFrame:
        """`prediction`, then its 95% interval or each class's probability, then `flag`."""
        frame, machine = self.typed(table), self.machine
        if self.labels:
            blocks = [machine.probabilities(X, len(self.labels)) for X in self._blocks(frame)]
            chances = np.concatenate(blocks)
            added = {"prediction": self._decoded(chances.argmax(axis=1))}
            added |= {f"probability_{c}": chances[:, at] for at, c in enumerate(self.labels)}
        else:
            pairs = [(y := machine.predict(X), machine.margins(X, y)) for X in self._blocks(frame)]
            made, margins = map(np.concatenate, zip(*pairs, strict=True))
            added = {"prediction": made}
            added |= {"prediction_low": made - margins, "prediction_high": made + margins}
        return pd.DataFrame(added | {"flag": pd.array(self.preparation.flags(frame), "str")})

    def read_options(self, given: ReadOptions) -> ReadOptions:
        """What counted as missing in training still does, and a row of gaps is still a row."""
        day_first = self.day_first if given.day_first is None else given.day_first
        missing, blank_rows = (*self.missing, *given.missing), given.blank_rows is not False
        return replace(given, missing=missing, day_first=day_first, blank_rows=blank_rows)

    def typed(self, table: Table) -> pd.DataFrame:
        """The columns that the model uses, read as they were in training."""
        kinds = self.preparation.kinds
        if not (self.unnamed and table.named_by_position):
            table.expect(self.notation)
            return table.typed(kinds)
        names = self.unnamed
        if len(table.names) == len(names) - 1:
            names = [name for name in names if name != self.target]
        if len(table.names) != len(names):
            raise ModelError(
                f"{table.source} has no header and {len(table.names)} columns; the model needs "
                f"the {len(names)} that it was fitted on, or all of them but the target."
            )
        own = dict(zip(names, table.names, strict=True))
        if names == self.unnamed:
            table.expect(self.notation)
        frame = table.typed({own[name]: kind for name, kind in kinds.items()})
        return frame.set_axis(list(kinds), axis=1)

    def _ready(self, rows: Any) -> Array | None:
        """The features, where they are a frame's own finite numbers and need no reading."""
        names = self.preparation.plain_numbers
        if names is None or self.missing or not isinstance(rows, pd.DataFrame):
            return None
        if not (
            len(rows) and rows.columns.is_unique and (rows.columns.get_indexer(names) >= 0).all()
        ):
            return None
        used = rows if rows.columns.equals(names) else rows[names]
        if any(dtype.kind not in "fi" for dtype in set(used.dtypes)):
            return None
        numbers = used.to_numpy(np.float64)
        return numbers if np.isfinite(numbers).all() else None

    def _table(self, rows: Any, reading: dict[str, Any]) -> Table:
        rows = rows.to_dict() if isinstance(rows, pd.Series) else rows
        if isinstance(rows, Mapping) and not any(map(np.ndim, rows.values())):
            rows = [rows]
        rows = pd.DataFrame(rows) if isinstance(rows, list | Mapping) else rows
        return load_table(rows, self.read_options(ReadOptions(**reading)))

    def _blocks(self, frame: pd.DataFrame) -> Iterator[Columns]:
        if not len(frame):
            raise ModelError("there are no rows to predict.")
        size = max(_BLOCK_VALUES // (len(self.preparation.features) + 1), 2000)
        for block in row_blocks(len(frame), size):
            yield self.preparation.encode(frame.iloc[block])

    def _decoded(self, made: Array) -> Array:
        return np.asarray(pd.Index(self.labels).to_numpy()[made]) if self.labels else made

    def to_dict(self) -> dict[str, Any]:
        """What `truefit fit --json` prints."""
        scored = self.evaluation.to_dict()
        return {
            "task": self.task,
            "model": self.kind,
            "settings": self.machine.settings,
            "target": self.target,
            "rows": self.rows,
            "columns": list(self.preparation.kinds),
            "tested_rows": scored.pop("n_rows"),
            **scored,
            "coefficients": [asdict(each) for each in self.coefficients],
            "reading": self.reading,
            "notes": self.notes,
            "command": self.command,
        }

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the model file, completely or not at all. It replaces another only if asked."""
        with atomic_write(path, overwrite=overwrite) as file:
            self.write(file)

    def write(self, file: BinaryIO) -> None:
        header = {each.name: getattr(self, each.name) for each in fields(self)}
        header |= {
            "preparation": self.preparation.to_list(),
            "machine": {"kind": self.kind, "settings": self.machine.settings},
            "evaluation": self.evaluation.to_dict(),
            "coefficients": [asdict(each) for each in self.coefficients],
        }
        write_archive(file, header, self.machine.arrays)

    def __repr__(self) -> str:
        name, score = next(iter(self.evaluation.scores.items()))
        return f"<truefit {self.kind} model of {self.target!r}, {self.rows:,} rows: {name} {score}>"


def load(path: str | os.PathLike[str]) -> Model:
    """Read a model file, or the one in the folder that `truefit fit --out` wrote.

    Nothing in the file is run. One that is damaged, foreign, newer or too large raises
    `truefit.model.ModelError`, which is a `ValueError`.
    """
    file = model_path(path)
    header, arrays = read_archive(file)
    try:
        stored = {each.name: header[each.name] for each in fields(Model) if each.name in header}
        stored |= {
            "preparation": Preparation.from_list(header["preparation"]),
            "machine": Machine(**header["machine"], arrays=arrays),
            "evaluation": Evaluation.from_dict(header["evaluation"]),
            "coefficients": [Coefficient(**each) for each in header["coefficients"]],
        }
        model = Model(**stored)
        for part in (model, model.machine, *model.preparation.columns):
            require_declared_types(part)
        model.machine.check(len(model.preparation.features) or 1, len(model.labels))
    except KeyError as error:
        raise damaged(file, f"it lacks {error}") from None
    except (TypeError, ValueError, AttributeError, IndexError) as error:
        raise damaged(file, error) from None
    return model


def carried_over(table: Table, reading: ReadOptions) -> dict[str, Any]:
    """The fields of a `Model` by which new rows are read as the training table was."""
    return {
        "missing": list(reading.missing),
        "day_first": reading.day_first,
        "unnamed": table.names if table.named_by_position else [],
        "notation": table.notation,
    }


def model_path(path: str | os.PathLike[str]) -> Path:
    given = Path(path).expanduser()
    return given / FILE_NAME if given.is_dir() else given
