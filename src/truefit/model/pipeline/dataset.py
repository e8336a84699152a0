"""From a table as it was read to the rows and columns that a model is fitted on."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from truefit.advice import Option
from truefit.compute.compile import Array
from truefit.model.features.roles import Role, assign_roles
from truefit.model.interface.family import family_named
from truefit.model.metric import metric_name, wanted_task
from truefit.model.options import LEAST_ROWS, FitOptions, ModelError, Task
from truefit.model.pipeline.selection import Selection
from truefit.model.target import (
    Label,
    choose_task,
    find_weightless,
    fractional_labels,
    marker_classes,
    require_in_range,
    target_values,
)
from truefit.phrases import counted, listed, quoted
from truefit.prose import notes
from truefit.tables import Kind, Table, kind_of
from truefit.tables.cells import spelled
from truefit.tables.kinds import spelling

_SHORT_ROWS = 20_000  # below this, a copy that joins the columns costs less than it saves


@dataclass(frozen=True)
class Dataset:
    """The training rows, in order of time if that is given, and then any test rows.

    For files on a cluster, the training rows are a sample and the table is their first batch.
    """

    tables: list[Table]  # the training table, and any test table
    options: FitOptions  # with the metric as the catalogue names it
    target: str
    roles: dict[str, Role]
    X: pd.DataFrame
    y: Array
    labels: list[Label]  # the training rows' classes; none in a regression
    given_labels: list[Label]  # as the table holds them: 0.5, where "0.5" is scored
    rows: int  # of training
    origins: Array  # each row's position in its table
    groups: Array | None
    times: Array | None  # of the training rows
    weight: str | None  # the column that holds the weights
    weights: Array | None  # positive, with a mean of 1 over the training rows
    notes: list[str]

    @classmethod
    def of(
        cls, table: Table, frame: pd.DataFrame, selection: Selection, options: FitOptions
    ) -> Self:
        """`frame` has the table's selected columns, typed."""
        target = selection.target
        weight = selection.weight
        needed = [name for name in (target, selection.time, weight) if name is not None]
        frame, dropped = _complete(frame, needed, weight, table)
        if len(frame) < LEAST_ROWS:
            raise ModelError(
                f"{table.source} has {counted(len(frame), 'row')} with a value of "
                f"{quoted(target)}, and a model needs at least {LEAST_ROWS}."
            )
        task, why = choose_task(frame[target], _wanted_task(options, frame[target]))
        words = options.model == "auto" or family_named(options.model).takes_words
        roles, remarks = assign_roles(frame[selection.inputs], selection.kept, words=words)
        if not roles:
            reasons = [part for remark in remarks for part in (" ", remark)]
            raise ModelError(f"{table.source} has no column to predict from.", *reasons)
        if selection.time is not None:
            frame = frame.take(_time_order(frame[selection.time]))
        y = target_values(frame[target], task)
        require_in_range(target, y, options.family)
        labels = sorted(pd.unique(y).tolist()) if task == "classification" else []
        meanings = table.categories(target) or fractional_labels(frame[target], y)
        left_out = [notes.left_out(selection.dropped)] if selection.dropped else []
        return cls(
            tables=[table],
            options=replace(options, metric=metric_name(options, task)),
            target=target,
            roles=roles,
            X=_features_frame(frame, list(roles)),
            y=y,
            labels=labels,
            given_labels=[meanings.get(label, label) for label in labels],
            rows=len(frame),
            origins=frame.index.to_numpy(),
            groups=None if selection.group is None else _number_groups(frame[selection.group]),
            times=None if selection.time is None else frame[selection.time].to_numpy(),
            weight=weight,
            weights=None if weight is None else _relative(frame[weight], len(frame)),
            notes=[why, *marker_classes(target, labels), *left_out, *dropped, *remarks],
        )

    def with_test_rows(self, frame: pd.DataFrame, table: Table) -> Self:
        """Add a second table's rows, read as `frame`, from which these rows were taken, was."""
        needed = [self.target] if self.weight is None else [self.target, self.weight]
        trained = frame.loc[self.origins, [*self.roles, *needed]]
        kinds: dict[str, Kind] = {str(name): kind_of(column) for name, column in trained.items()}
        table.expect(self.tables[0].notation)
        test, remarks = _complete(table.typed(kinds), needed, self.weight, table)
        if not len(test):
            raise ModelError(f"{table.source} has no row with a value of {quoted(self.target)}.")
        if self.labels:
            test = test.copy()  # which pandas 2 may take for a view
            test[self.target] = _spelt_alike(test[self.target], trained[self.target])
            remarks += _unknown_classes(test[self.target], trained[self.target], table.source)
        both = pd.concat([trained, test])
        own_groups = self.rows + np.arange(len(test))
        return replace(
            self,
            tables=[*self.tables, table],
            X=_features_frame(both, list(self.roles)),
            y=target_values(both[self.target], self.task),
            origins=both.index.to_numpy(),
            groups=None if self.groups is None else np.append(self.groups, own_groups),
            weights=None if self.weight is None else _relative(both[self.weight], self.rows),
            notes=[*self.notes, *remarks],
        )

    @property
    def task(self) -> Task:
        return "classification" if self.labels else "regression"

    @property
    def test(self) -> Table | None:
        """The table that is scored in place of folds."""
        return self.tables[1] if len(self.tables) > 1 else None

    @property
    def independent(self) -> bool:
        """Whether the rows count as independent observations."""
        return self.groups is None and self.times is None

    def sample(self, most_rows: int) -> pd.DataFrame:
        """Evenly spaced training rows."""
        return self.X.iloc[: self.rows : self.rows // most_rows + 1]


def _wanted_task(options: FitOptions, target: pd.Series) -> Task | None:
    numeric = kind_of(target) == "number"
    wanted = wanted_task(options, numeric and not _means_cutoff(options, target))
    if options.family is None:
        implied = options.model != "auto" and family_named(options.model).for_quantities
        return wanted or ("regression" if implied and numeric else None)
    if wanted == "classification" or kind_of(target) == "text":
        found = f" is for a quantity, and predicting {quoted(target.name)} is a classification."
        raise ModelError(Option("family"), found)
    return "regression"


def _means_cutoff(options: FitOptions, target: pd.Series) -> bool:
    """Whether `threshold` was more likely given for two classes, which `metric_name` asks."""
    is_chance = options.threshold is not None and options.threshold < 1
    return is_chance and options.metric is None and target.nunique() == 2


def _relative(weights: pd.Series, rows: int) -> Array:
    """With a mean of 1 over the first rows."""
    values = weights.to_numpy(np.float64)
    values = values / values.max()  # whose sum cannot overflow
    return np.asarray(values / values[:rows].mean())


def _features_frame(frame: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """The columns in the form from which folds are taken soonest."""
    X = frame[names].reset_index(drop=True)
    for name, dtype in X.dtypes.items():
        if dtype.kind == "O":
            X[name] = X[name].astype("category")
    return X.copy() if len(X) < _SHORT_ROWS else X


def _complete(
    frame: pd.DataFrame, needed: list[str], weight: str | None, table: Table
) -> tuple[pd.DataFrame, list[str]]:
    """The rows that have all the needed columns and some weight, and notes on the others."""
    remarks = []
    for name in needed:
        if (absent := frame[name].isna()).any():
            remarks.append(notes.dropped_rows(int(absent.sum()), table.source, name))
            frame = frame[~absent]
    if weight is not None and (weightless := find_weightless(frame[weight], table)).any():
        remarks.append(notes.weightless_rows(int(weightless.sum()), table.source, weight))
        frame = frame[~weightless]
    return frame, remarks


def _spelt_alike(test: pd.Series, trained: pd.Series) -> pd.Series:
    """The test rows' classes, spelt as in training: ">50K." is ">50K"."""
    if kind_of(trained) != "text":
        return test
    known = trained.unique().tolist()
    meant = {spelling(label): label for label in known}
    return test.map(lambda label: label if label in known else meant.get(spelling(label), label))


def _unknown_classes(test: pd.Series, trained: pd.Series, source: str) -> list[str]:
    unknown = test[~test.isin(trained.unique())]
    classes = [spelled(label) for label in unknown.unique().tolist()]
    if len(unknown) == len(test):
        raise ModelError(
            f"{quoted(test.name)} in {source} has {listed(classes)}, which training lacks; spell "
            "the classes alike in both tables."
        )
    return [notes.unknown_classes(str(test.name), source, classes, len(unknown))] if classes else []


def _time_order(column: pd.Series) -> Array:
    if kind_of(column) not in ("date", "number"):
        raise ModelError(
            Option("time"),
            f" needs dates or numbers, and {quoted(column.name)} holds values such as "
            f"{quoted(column.iloc[0])}; if those are dates, add ",
            Option("dates", str(column.name)),
            ".",
        )
    return np.argsort(column.to_numpy(), kind="stable")


def _number_groups(column: pd.Series) -> Array:
    """A row without a group is a group of its own."""
    codes = pd.factorize(column)[0]
    codes[codes < 0] = codes.max() + 1 + np.arange(np.count_nonzero(codes < 0))
    if not codes.any():
        found = f" needs several groups, and {quoted(column.name)} has one value."
        raise ModelError(Option("group"), found)
    return np.asarray(codes)
