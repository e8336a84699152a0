"""`fit`: read a table, score the recipe on rows held out, and fit a model on all the rows."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from functools import partial
from typing import Unpack

from truefit.evaluation import Evaluation
from truefit.evaluation.decisions import cutoff_table, lead_with_rare_class
from truefit.evaluation.findings.scores import rare_classes
from truefit.model.command import describe_run
from truefit.model.explanation.candidates import weigh_candidates
from truefit.model.explanation.cautions import table_findings
from truefit.model.explanation.coefficients import infer
from truefit.model.explanation.effects import Explainer
from truefit.model.explanation.learnt import Effect
from truefit.model.explanation.worst_rows import worst_rows
from truefit.model.features.preparation import Preparation
from truefit.model.files.placement import needs_cluster
from truefit.model.fitted import Model
from truefit.model.interface.predictor import Arrays
from truefit.model.options import Distribution, FitOptions, ModelName, Task, with_options_help
from truefit.model.pipeline.backend import Backend, Progress
from truefit.model.pipeline.choice import most_chosen
from truefit.model.pipeline.dataset import Dataset
from truefit.model.pipeline.memory import InMemory
from truefit.model.pipeline.recipe import Trained, list_candidates
from truefit.model.pipeline.sandwich import is_uneven
from truefit.model.prediction import dependences
from truefit.model.prediction.intervals import interval_arrays
from truefit.model.target import Label
from truefit.prose import notes
from truefit.tables import ReadOptions
from truefit.tables.keywords import Columns, ReadKeywords, read_options

_DEPENDENCE_ROWS = 5000


@with_options_help
def fit(
    source: object,
    target: str | int,
    *,
    model: ModelName = "auto",
    family: Distribution | None = None,
    weight: str | int | None = None,
    drop: Columns = (),
    keep: Columns = (),
    group: str | int | None = None,
    time: str | int | None = None,
    test: object = None,
    folds: int = FitOptions.folds,
    cutoff: float | None = None,
    scheduler: str | None = None,
    task: Task | None = None,
    metric: str | None = None,
    threshold: float | None = None,
    positive: Label | None = None,
    seed: int = FitOptions.seed,
    progress: Progress | None = None,
    **reading: Unpack[ReadKeywords],
) -> Model:
    """Fit a model that predicts one column of a table from the others, and score it.

    Parameters
    ----------
    source : data frame or path
        The table, or a file, folder or glob as `read_table` takes it.
    target : str or int
        The column to predict: its name, its position from 1, "first" or "last".
    {fitting}
    {scoring}
    progress : callable, optional
        Called with the number of fits that are done, and the number in all.
    **reading
        The keywords of `read_table`, such as `sheet` or `missing`.

    Returns
    -------
    Model
        The model of all rows, with the cross-validated scores of the recipe that made it.

    Raises
    ------
    ValueError
        If the table cannot be read or fitted as asked. The message names the cause.

    Examples
    --------
    >>> from truefit.datasets import load_diabetes
    >>> model = fit(load_diabetes(as_frame=True).frame, "target", model="linear")
    >>> model.task, round(model.evaluation.scores["r2"].value, 1)
    ('regression', 0.5)
    """
    given = locals()
    options = FitOptions(**{each.name: given[each.name] for each in fields(FitOptions)})
    how_to_read = read_options(reading)
    with open_backend(source, target, options, how_to_read) as backend:
        return fit_model(backend, source, how_to_read, progress or (lambda done, total: None))


@contextmanager
def open_backend(
    source: object,
    target: str | int,
    options: FitOptions,
    reading: ReadOptions,
    default_scheduler: str | None = None,
) -> Iterator[Backend]:
    """Read the table where it will be fitted. With no scheduler, the caller's cluster serves."""
    if not needs_cluster(source, options):
        yield InMemory.read(source, target, options, reading)
        return
    from truefit.model.cluster import on_cluster  # which needs the extra

    scheduler = options.scheduler or default_scheduler
    with on_cluster(str(source), target, options, reading, scheduler) as backend:
        yield backend


def fit_model(backend: Backend, source: object, reading: ReadOptions, progress: Progress) -> Model:
    """The pipeline. `source` and `reading` are those that the backend was opened with."""
    data = backend.data
    candidates, planned = list_candidates(backend.problem)
    validation = backend.cross_validate(candidates, lambda done, total: progress(done, total + 1))
    evaluation = validation.evaluation
    family = most_chosen(candidates, validation.choices)
    final = validation.fit_all(family)
    trained = final.trained
    inference = infer(backend, final, is_uneven(evaluation, trained.fit.settings.get("power", 0.0)))
    explainer = Explainer.of(backend, final)
    effects = explainer.effects()
    pairs = explainer.pairs()
    _complete(evaluation, data, effects)
    evaluation.findings = table_findings(backend, evaluation, family, bool(inference.coefficients))
    arrays = (
        trained.fit.predictor.arrays
        | _interval_arrays(backend, trained, evaluation)
        | _dependence_arrays(backend, trained.preparation)
    )
    fits = int(evaluation.folds.max()) + 2
    progress(fits, fits)
    return Model(
        target=data.target,
        labels=data.given_labels,
        rows=backend.rows,
        source=backend.source,
        kind=family.name,
        settings=trained.fit.settings,
        preparation=trained.preparation,
        arrays=arrays,
        reader=backend.reader,
        evaluation=evaluation,
        coefficients=inference.coefficients,
        coefficient_note=inference.note,
        column_tests=inference.tests,
        effects=effects,
        pairs=pairs,
        candidates=weigh_candidates(candidates, family, validation.choices, evaluation),
        worst_rows=worst_rows(data, evaluation) if backend.in_memory else [],
        path=trained.fit.path,
        forecast=_forecast_columns(data),
        origins=data.origins if backend.in_memory else None,
        reading=backend.reading,
        notes=[*data.notes, *planned, *trained.fit.notes, *_positive_notes(data, evaluation)],
        command=describe_run(source, data.target, data.options, reading),
    )


def _interval_arrays(backend: Backend, trained: Trained, evaluation: Evaluation) -> Arrays:
    data = backend.data
    if data.labels:
        return {}
    alike = data.independent and evaluation.weights is None
    classical = trained.fit.intervals() if alike else None
    return interval_arrays(data.y, evaluation.truth, evaluation.predictions, classical)


def _dependence_arrays(backend: Backend, preparation: Preparation) -> Arrays:
    if preparation.words or not 0 < len(preparation.features) <= dependences.MOST_FEATURES:
        return {}
    sample = preparation.encode(backend.data.sample(_DEPENDENCE_ROWS))
    add_up = partial(backend.add_up, preparation)
    found = dependences.Dependences.find(sample, preparation.ranges(), backend.rows, add_up)
    return {} if found is None else found.to_arrays()


def _complete(evaluation: Evaluation, data: Dataset, effects: list[Effect]) -> None:
    """Add what only the table and the final model can tell."""
    evaluation.importance = {each.column: each.importance for each in effects}
    evaluation.importance_of = "prediction"
    if not evaluation.cutoffs:  # a cluster's are of its sample
        evaluation.cutoffs = cutoff_table(evaluation)
    if data.times is not None and data.test is None:
        evaluation.times = data.times[evaluation.rows]
    if data.options.metric is None:
        lead_with_rare_class(evaluation)


def _positive_notes(data: Dataset, evaluation: Evaluation) -> list[str]:
    """The default goes by the order of the classes' names, and so can miss the one of interest."""
    labels = evaluation.labels or []
    if data.options.positive is not None or len(labels) != 2 or not rare_classes(evaluation)[0]:
        return []
    return [notes.common_positive(labels[1], labels[0])]


def _forecast_columns(data: Dataset) -> list[str]:
    time = None if data.options.time is None else data.tables[0].find(data.options.time)
    return [name for name, role in data.roles.items() if role == "date" or name == time]
