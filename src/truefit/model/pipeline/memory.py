"""The backend for a table in memory, where each fold prepares, tunes and chooses for itself."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Self

import numpy as np
import pandas as pd

from truefit.advice import Option
from truefit.compute.compile import Array
from truefit.compute.matrices import Matrix
from truefit.evaluation import evaluate
from truefit.evaluation.copies import find_copies
from truefit.evaluation.folds import join
from truefit.model.explanation.coefficients import refitted_margins
from truefit.model.explanation.sandwich import robust_covariance
from truefit.model.features.preparation import Preparation
from truefit.model.interface.family import Family
from truefit.model.interface.folds import Folds, forward_folds
from truefit.model.options import FitOptions, ModelError
from truefit.model.pipeline.backend import Backend, Final, Progress, Validation
from truefit.model.pipeline.choice import Choice, usual_link
from truefit.model.pipeline.dataset import Dataset
from truefit.model.pipeline.recipe import Learner, Trained
from truefit.model.pipeline.selection import Selection
from truefit.model.prediction.new_rows import Reader
from truefit.model.target import find_positive
from truefit.prose import notes
from truefit.tables import ReadOptions, load_table


class InMemory(Backend):
    """`data` holds every row."""

    in_memory = True

    @classmethod
    def read(
        cls, source: object, target: str | int, options: FitOptions, reading: ReadOptions
    ) -> Self:
        table = load_table(source, reading)
        selection = Selection.of(table, target, options)
        frame = table.typed(selection.columns)
        data = Dataset.of(table, frame, selection, options)
        if options.test is not None:
            data = data.with_test_rows(frame, load_table(options.test, reading.for_new_rows()))
        how_read = [line for each in data.tables for line in [each.summary, *each.notes]]
        return cls(data, table.source, data.rows, how_read, Reader.of(table, reading))

    def place(self, row: int) -> str:
        table = self.data.tables[0 if row < self.rows else 1]
        return table.place(int(self.data.origins[row]))

    def cross_validate(self, candidates: list[Family], progress: Progress) -> Validation:
        data = self.data
        options = data.options
        folds, method = self._folds()
        evaluation = evaluate(
            Learner(data.roles, candidates, pd.Index(data.labels)),
            data.X,
            data.y,
            cv=folds,
            groups=data.groups,
            sample_weight=data.weights,
            metrics=options.metric,
            threshold=options.threshold,
            pos_label=find_positive(data.labels, options.positive),
            extract=_outcome,
            random_state=options.seed,
            progress=progress,
        )
        evaluation.target = data.target
        evaluation.method = method or evaluation.method
        outcomes = evaluation.extracts or []
        evaluation.extracts = None
        choices = [outcome[0] for outcome in outcomes if outcome]
        trained = [outcome[1] if outcome else None for outcome in outcomes]
        return Validation(evaluation, choices, trained, partial(self._fit_all, choices))

    def _folds(self) -> tuple[Folds | int | None, str]:
        """`evaluate`'s cv, and its description unless it is plain cross-validation."""
        data = self.data
        wanted = data.options.folds
        if len(data.tables) > 1:
            split = (np.arange(data.rows), np.arange(data.rows, len(data.y)))
            return [split], notes.test_on(data.tables[1].source)
        if data.times is None:
            available = data.rows if data.groups is None else int(data.groups.max()) + 1
            return None if wanted == FitOptions.folds else min(wanted, available), ""
        if not (folds := forward_folds(data.times, wanted)):
            raise ModelError(Option("time", data.options.time), " leaves no later rows to test on.")
        return folds, notes.forward_folds(len(folds))

    def _fit_all(self, choices: list[Choice], family: Family) -> Final:
        data = self.data
        X = data.X.iloc[: data.rows]
        y = data.y[: data.rows]
        groups = None if data.groups is None else data.groups[: data.rows]
        learner = Learner(data.roles, [family], pd.Index(data.labels), usual_link(family, choices))
        # Folds inside the fit keep copies together, as `evaluate` has each of its own fits do.
        copies = None if family.in_place else find_copies(X, learner.numbered(y))
        weights = None if data.weights is None else data.weights[: data.rows]
        learner.fit(X, y, weights, join(groups, None if copies is None else copies.sets))
        margins = partial(refitted_margins, learner.trained_, learner.training_, groups)
        robust = partial(robust_covariance, learner.trained_, learner.training_)
        return Final(learner.trained_, margins, robust)

    def add_up(self, preparation: Preparation, function: Callable[[Matrix], Array]) -> Array:
        batches = preparation.batches(self.data.X.iloc[: self.rows])
        return np.asarray(sum(function(preparation.encode(batch)) for batch in batches))


def _outcome(learner: Learner) -> tuple[Choice, Trained]:
    trained = learner.trained_
    return learner.choice_, replace(trained, fit=trained.fit.without_rows())
