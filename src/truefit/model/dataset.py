"""From a table as it was read to the rows and columns that a model is fitted on."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from truefit.compute.compile import Array
from truefit.model.metric import wanted_task
from truefit.model.options import LEAST_ROWS, FitOptions, ModelError, Task
from truefit.model.roles import Role, assign_roles
from truefit.model.target import (
    choose_task,
    fractional_labels,
    marker_classes,
    target_values,
)
from truefit.phrases import counted, listed, quoted
from truefit.tables import Kind, ReadOptions, Table, TableError, kind_of, load_table
from truefit.tables.cells import spelled
from truefit.tables.kinds import spelling

_SHORT_ROWS = 20_000  # below this, a copy that joins the columns costs less than it saves


@dataclass(frozen=True)
class Dataset:
    """The training rows, in order of time if that is given, and then any test rows."""

    source: Any  # as it was given
    tables: list[Table]  # the training table, and any test table
    target: str
    task: Task
    roles: dict[str, Role]
    X: pd.DataFrame
    y: Array
    labels: list[Any]  # the training rows' classes; none in a regression
    rows: int  # of training
    origins: Array  # each row's position in its table
    groups: Array | None
    times: Array | None  # of the training rows
    notes: list[str]
    meanings: dict[Any, Any]  # what the table holds for each label that is scored as text

    def place(self, row: int) -> str:
        return self.tables[int(row >= self.rows)].place(int(self.origins[row]))

    @property
    def given_labels(self) -> list[Any]:
        """The classes as the table holds them, where they are scored as text: 0.5, not "0.5"."""
        return [self.meanings.get(label, label) for label in self.labels]

    @property
    def reading(self) -> list[str]:
        """How the tables were read, with a sentence for each guess."""
        return [line for table in self.tables for line in [table.summary, *table.notes]]


def gather(source: Any, target: str | int, options: FitOptions, reading: ReadOptions) -> Dataset:
    table = load_table(source, reading)
    name = table.find(target)
    group, time = (None if c is None else table.find(c) for c in (options.group, options.time))
    dropped = find_all(table, options.drop)
    if name in (group, time, *dropped):
        raise ModelError(f"{quoted(name)} is the target, so it is no --drop, --group or --time.")
    inputs = [column for column in table.names if column not in {name, group, *dropped}]
    notes = [f"Left out as asked: {listed(dropped)}."] if dropped else []
    frame = table.typed(dict.fromkeys(filter(None, [*inputs, name, group, time])))
    frame = _complete(frame, list(filter(None, [name, time])), table, notes)
    if len(frame) < LEAST_ROWS:
        raise ModelError(
            f"{table.source} has {counted(len(frame), 'row')} with a value of {quoted(name)}, "
            f"and a model needs at least {LEAST_ROWS}."
        )
    wanted = wanted_task(options, kind_of(frame[name]) == "number")
    task, why = choose_task(frame[name], wanted, ridge=options.model == "ridge")
    y = target_values(frame[name], task)
    labels = sorted(pd.unique(y).tolist()) if task == "classification" else []
    meanings = table.categories(name) or fractional_labels(frame[name], y)
    roles, remarks = assign_roles(frame[inputs], find_all(table, options.keep))
    if not roles:
        raise ModelError(" ".join([f"{table.source} has no column to predict from.", *remarks]))
    notes = [why, *marker_classes(labels), *notes, *remarks]

    times, rows, tables = None, len(frame), [table]
    if time is not None:
        order = _time_order(frame[time])
        frame, y = frame.take(order), y[order]
        times = frame[time].to_numpy()
    groups = None if group is None else _number_groups(frame[group])
    if options.test is not None:
        tables.append(load_table(options.test, reading.for_new_rows()))
        tables[1].expect(table.notation)
        frame = _with_test_rows(frame[[*roles, name]], tables[1], bool(labels), notes)
        y = target_values(frame[name], task)
        groups = None if groups is None else np.append(groups, rows + np.arange(len(y) - rows))
    return Dataset(
        source=source,
        tables=tables,
        target=name,
        task=task,
        roles=roles,
        X=_features_frame(frame, list(roles)),
        y=y,
        labels=labels,
        rows=rows,
        origins=frame.index.to_numpy(),
        groups=groups,
        times=times,
        notes=notes,
        meanings=meanings,
    )


def _with_test_rows(
    trained: pd.DataFrame, table: Table, classify: bool, notes: list[str]
) -> pd.DataFrame:
    """The training rows, whose last column is the target, and then the table's, read alike."""
    name = trained.columns[-1]
    kinds: dict[str, Kind] = {str(each): kind_of(column) for each, column in trained.items()}
    test = _complete(table.typed(kinds), [name], table, notes)
    if not len(test):
        raise ModelError(f"{table.source} has no row with a value of {quoted(name)}.")
    if classify:
        test[name] = _known_classes(test[name], trained[name], table, notes)
    return pd.concat([trained, test])


def _features_frame(frame: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """The columns in the form from which folds are taken soonest."""
    X = frame[names].reset_index(drop=True)
    for name in X.select_dtypes("str"):
        X[name] = X[name].astype("category")
    return X.copy() if len(X) < _SHORT_ROWS else X


def find_all(table: Table, wanted: tuple[str, ...]) -> list[str]:
    """Each may be one column, or several with commas between."""
    found = []
    for text in wanted:
        try:
            found.append(table.find(text))
        except TableError:
            if "," not in text:
                raise
            found += [table.find(part.strip()) for part in text.split(",") if part.strip()]
    return list(dict.fromkeys(found))


def _complete(
    frame: pd.DataFrame, needed: list[str], table: Table, notes: list[str]
) -> pd.DataFrame:
    for name in needed:
        if (absent := frame[name].isna()).any():
            count = counted(int(absent.sum()), "row")
            notes.append(f"Dropped {count} of {table.source} with no value of {quoted(name)}.")
            frame = frame[~absent]
    return frame


def _known_classes(
    test: pd.Series, trained: pd.Series, table: Table, notes: list[str]
) -> pd.Series:
    """The test rows' classes, spelt as in training: ">50K." is ">50K"."""
    known = trained.unique().tolist()
    if kind_of(trained) == "text":
        meant = {spelling(label): label for label in known}
        test = test.where(test.isin(known), test.map(spelling).map(meant).fillna(test))
    if (new := ~test.isin(known)).any():
        classes = listed([spelled(label) for label in test[new].unique().tolist()])
        found = f"{quoted(test.name)} in {table.source} has {classes}, which training lacks"
        if new.all():
            raise ModelError(f"{found}; spell the classes alike in both tables.")
        notes.append(f"{found}; no prediction can be right for {counted(int(new.sum()), 'row')}.")
    return test


def _time_order(column: pd.Series) -> Array:
    if kind_of(column) not in ("date", "number"):
        raise ModelError(
            f"--time needs dates or numbers, and {quoted(column.name)} holds values such as "
            f"{quoted(column.iloc[0])}; if those are dates, add --dates {quoted(column.name)}."
        )
    return np.argsort(column.to_numpy(), kind="stable")


def _number_groups(column: pd.Series) -> Array:
    """A row without a group is a group of its own."""
    codes = pd.factorize(column)[0]
    codes[codes < 0] = codes.max() + 1 + np.arange(np.count_nonzero(codes < 0))
    if not codes.any():
        raise ModelError(f"--group needs several groups, and {quoted(column.name)} has one value.")
    return np.asarray(codes)
