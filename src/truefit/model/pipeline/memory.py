"""The backend for a table in memory, where each fold prepares, tunes and chooses for itself."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from truefit.advice import Option
from truefit.compute.compile import Array
from truefit.compute.matrices import Matrix
from truefit.evaluation import Evaluation, evaluate
from truefit.evaluation.copies import find_copies
from truefit.evaluation.folds import join
from truefit.model.features.preparation import Preparation
from truefit.model.interface.family import Family, Settings
from truefit.model.interface.folds import Folds, forward_folds
from truefit.model.interface.training import Training
from truefit.model.options import FitOptions, ModelError
from truefit.model.pipeline.backend import Backend, Final, Progress, Validation
from truefit.model.pipeline.choice import Choice, usual_link
from truefit.model.pipeline.dataset import Dataset
from truefit.model.pipeline.recipe import Learner, Refit, Trained
from truefit.model.pipeline.sandwich import robust_covariance
from truefit.model.pipeline.selection import Selection
from truefit.model.pipeline.subsamples import Subsamples
from truefit.model.prediction.new_rows import Reader
from truefit.model.target import find_positive
from truefit.prose import notes
from truefit.tables import ReadOptions, load_table


class _Outcome(NamedTuple):
    """What is kept of a fold's fit."""

    choice: Choice
    trained: Trained
    training: Training | None = None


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
            extract=_outcome if data.test is None else _whole_outcome,
            random_state=options.seed,
            progress=progress,
        )
        evaluation.target = data.target
        evaluation.method = method or evaluation.method
        outcomes = {fold: each for fold, each in enumerate(evaluation.extracts or []) if each}
        evaluation.extracts = None
        choices = [each.choice for each in outcomes.values()]
        return Validation(evaluation, choices, partial(self._fit_all, evaluation, outcomes))

    def _folds(self) -> tuple[Folds | int | None, str]:
        """`evaluate`'s cv, and its description unless it is plain cross-validation."""
        data = self.data
        wanted = data.options.folds
        if data.test is not None:
            split = (np.arange(data.rows), np.arange(data.rows, len(data.y)))
            return [split], notes.test_on(data.test.source)
        if data.times is None:
            available = data.rows if data.groups is None else int(data.groups.max()) + 1
            return None if wanted == FitOptions.folds else min(wanted, available), ""
        if not (folds := forward_folds(data.times, wanted)):
            raise ModelError(Option("time", data.options.time), " leaves no later rows to test on.")
        return folds, notes.forward_folds(len(folds))

    def _fit_all(self, found: Evaluation, outcomes: dict[int, _Outcome], family: Family) -> Final:
        """The model that a second table tested has already seen every training row."""
        data = self.data
        tested = outcomes.get(0)
        if tested and tested.training and len(tested.training.y) == data.rows:
            final = tested
        else:
            settings = usual_link(family, [each.choice for each in outcomes.values()])
            final = _whole_outcome(self._fit_training_rows(family, settings))
        assert final.training is not None

        def folds() -> list[Refit]:
            return [Refit(each.trained, self._share(found, at)) for at, each in outcomes.items()]

        subsamples = Subsamples(final.trained, final.training, self._of_training(data.groups))
        refits = folds if data.test is None else subsamples.refits
        robust = partial(robust_covariance, final.trained, final.training)
        return Final(final.trained, subsamples.margins, refits, robust)

    def _fit_training_rows(self, family: Family, settings: Settings) -> Learner:
        data = self.data
        X = data.X.iloc[: data.rows]
        y = data.y[: data.rows]
        learner = Learner(data.roles, [family], pd.Index(data.labels), settings)
        # Folds inside the fit keep copies together, as `evaluate` has each of its own fits do.
        copies = None if family.in_place else find_copies(X, learner.numbered(y))
        together = join(self._of_training(data.groups), None if copies is None else copies.sets)
        return learner.fit(X, y, self._of_training(data.weights), together)

    def _of_training(self, values: Array | None) -> Array | None:
        return None if values is None else values[: self.rows]

    def _share(self, found: Evaluation, fold: int) -> float:
        """Of the rows, that the model which was tested on this fold had seen."""
        tested = found.rows[found.folds == fold]
        unseen = self.rows - tested.min() if self.problem.ordered else len(tested)
        return float(1 - unseen / self.rows)

    def add_up(self, preparation: Preparation, function: Callable[[Matrix], Array]) -> Array:
        batches = preparation.batches(self.data.X.iloc[: self.rows])
        return np.asarray(sum(function(preparation.encode(batch)) for batch in batches))


def _outcome(learner: Learner) -> _Outcome:
    trained = learner.trained_
    return _Outcome(learner.choice_, replace(trained, fit=trained.fit.without_rows()))


def _whole_outcome(learner: Learner) -> _Outcome:
    return _Outcome(learner.choice_, learner.trained_, learner.training_)
