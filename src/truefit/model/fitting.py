"""`fit`: read a table, fit a model on all its rows, and score the recipe on rows held out."""

from collections.abc import Callable
from dataclasses import fields, replace
from typing import Any

import numpy as np
import pandas as pd

from truefit.compute.compile import Array
from truefit.evaluation import Evaluation, evaluate
from truefit.evaluation.copies import find_copies
from truefit.evaluation.folds import join
from truefit.model.cautions import table_findings
from truefit.model.choice import follow_folds, make_plan
from truefit.model.coefficients import describe_line
from truefit.model.dataset import Dataset, gather
from truefit.model.files.placement import needs_dask
from truefit.model.fitted import Model, carried_over
from truefit.model.folds import forward_folds
from truefit.model.learner import Learner, TableClassifier, TableRegressor
from truefit.model.margins import with_intervals
from truefit.model.metric import metric_name
from truefit.model.options import (
    LARGEST_VALUE,
    MOST_FEATURES,
    WILDEST,
    FitOptions,
    ModelError,
    require_usable_size,
)
from truefit.model.preparation import Preparation
from truefit.model.recipe import describe_run
from truefit.model.target import find_positive
from truefit.phrases import quoted
from truefit.tables import ReadOptions

Progress = Callable[[int, int], Any]

_SIZING_ROWS = 20_000  # enough to count the features by


def fit(
    source: Any, target: str | int, *, progress: Progress | None = None, **options: Any
) -> Model:
    """Fit a model that predicts one column of a table from the others, and score it.

    `source` is a data frame, or a path as `read_table` takes it. The keywords are the fields of
    `truefit.model.FitOptions` and of `truefit.tables.ReadOptions`, which are the flags of
    `truefit fit`. `progress` is called with (fits done, all fits).

    Examples
    --------
    >>> from truefit.datasets import load_diabetes
    >>> model = fit(load_diabetes(as_frame=True).frame, "target", model="linear")
    >>> model.task, round(model.evaluation.scores["r2"].value, 1)
    ('regression', 0.5)
    """
    reading = {f.name: options.pop(f.name) for f in fields(ReadOptions) if f.name in options}
    wanted, how = FitOptions(**options), ReadOptions(**reading)
    if needs_dask(source, wanted):
        from truefit.model.files.fitting import fit_files

        return fit_files(source, target, wanted, how, progress)
    return fit_dataset(gather(source, target, wanted, how), wanted, how, progress)


def fit_dataset(
    data: Dataset, options: FitOptions, reading: ReadOptions, progress: Progress | None = None
) -> Model:
    options = replace(options, metric=metric_name(options, data.task))
    if options.metric == "mape" and not data.y.all():
        raise ModelError(
            f"{quoted(data.target)} is sometimes 0, where mape is infinite; use --metric "
            "thresholded_ape with a --threshold."
        )
    learner, notes = _learner(data, options)
    report = progress or (lambda done, total: None)
    evaluation = _held_out(learner, data, options, lambda done, total: report(done, total + 1))
    learner.plan, chosen = follow_folds(learner.plan, learner.choices)

    X, y = data.X.iloc[: data.rows], data.y[: data.rows]
    groups = None if data.groups is None else data.groups[: data.rows]
    learner.fit(X, y, groups=_together(learner, X, y, groups))
    coefficients, intervals = describe_line(learner, learner.features(X), learner.encode(y), groups)
    found = [each for each in evaluation.findings if coefficients or each.code != "collinear"]
    evaluation.findings = table_findings(data, found, learner.machine_.kind)
    steps = int(evaluation.folds.max()) + 2
    report(steps, steps)
    table, independent = data.tables[0], groups is None and data.times is None
    exact = learner.exact_ if independent and learner.machine_.kind == "linear" else None
    return Model(
        target=data.target,
        labels=data.given_labels,
        rows=data.rows,
        source=table.source,
        preparation=learner.preparation_,
        machine=with_intervals(learner.machine_, exact, evaluation, data.rows),
        evaluation=evaluation,
        coefficients=coefficients,
        coefficient_note=intervals,
        reading=data.reading,
        notes=[*data.notes, *notes, *chosen],
        command=describe_run(data.source, data.target, options, reading),
        **carried_over(table, reading),
    )


def _learner(data: Dataset, options: FitOptions) -> tuple[Learner, list[str]]:
    sample = data.X.iloc[: data.rows : data.rows // _SIZING_ROWS + 1]
    preparation = Preparation.learn(sample, data.roles)
    for name in (name for name, role in data.roles.items() if role == "number"):
        _require_usable(data, name)
    features = max(1, len(preparation.features))
    if features > MOST_FEATURES:
        raise ModelError(
            f"the columns make {features:,} features, and the limit is {MOST_FEATURES:,}; "
            "--drop some, starting with the categories that have many values."
        )
    plan, notes = make_plan(options, data.rows, features, len(data.labels))
    positive = find_positive(data.labels, options.positive)
    if len(data.labels) == 2:
        plan = replace(plan, positive=1 if positive is None else data.labels.index(positive))
    kind = TableClassifier if data.labels else TableRegressor
    return kind(data.roles, plan, data.labels, choices=[]), notes


def _require_usable(data: Dataset, name: str) -> None:
    """A fold that has not seen a wild value predicts a wild one, whose square overflows."""
    sizes = abs(data.X[name].to_numpy(np.float64, na_value=np.nan))
    largest = np.fmax.reduce(sizes)
    if largest > WILDEST and largest / WILDEST > np.quantile(sizes[sizes > 0], 0.5):
        row = int(np.nanargmax(sizes))
        raise ModelError(
            f"{quoted(name)} holds {(value := data.X[name].iloc[row])} in {data.place(row)}, far "
            f"beyond its other values; correct it, or pass --missing={value}."
        )
    require_usable_size(name, largest, LARGEST_VALUE)


def _held_out(
    learner: Learner, data: Dataset, options: FitOptions, progress: Progress
) -> Evaluation:
    folds, method = _folds(data, options)
    evaluation = evaluate(
        learner,
        data.X,
        data.y,
        cv=folds,
        groups=data.groups,
        metrics=options.metric,
        threshold=options.threshold,
        pos_label=find_positive(data.labels, options.positive),
        importance=learner.plan.kernel or len(data.labels) > 2,
        random_state=options.seed,
        progress=progress,
    )
    evaluation.target, evaluation.method = data.target, method or evaluation.method
    return evaluation


def _together(learner: Learner, X: pd.DataFrame, y: Array, groups: Array | None) -> Array | None:
    """The rows that tuning must keep in one fold, as `evaluate` tells each of its own fits."""
    copies = find_copies(X, learner.encode(y)) if learner.plan.kernel else None
    return join(groups, None if copies is None else copies.sets)


def _folds(data: Dataset, options: FitOptions) -> tuple[Any, str]:
    """`evaluate`'s cv, and its description unless it is plain cross-validation."""
    if len(data.tables) > 1:
        split = (np.arange(data.rows), np.arange(data.rows, len(data.y)))
        return [split], f"a test on {data.tables[1].source}"
    if data.times is None:
        available = data.rows if data.groups is None else int(data.groups.max()) + 1
        return None if options.folds == FitOptions.folds else min(options.folds, available), ""
    if not (folds := forward_folds(data.times, options.folds)):
        raise ModelError(f"--time {quoted(options.time)} leaves no later rows to test on.")
    return folds, f"{len(folds)} fold{'s' * (len(folds) > 1)} forward in time"
