"""Score each row by the machine that did not see its fold, through summaries of fixed size."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from truefit.compute.compile import Array
from truefit.compute.matrices import Columns
from truefit.evaluation import Evaluation
from truefit.evaluation.predictions import Predictions
from truefit.evaluation.streams import Scheme, Totals, counted_classes, merge_totals
from truefit.evaluation.target import Target
from truefit.model.files.features import Encoded, Encoder
from truefit.model.files.survey import Survey
from truefit.model.machine import Machine
from truefit.model.options import FitOptions


@dataclass(frozen=True)
class Folds:
    encoder: Encoder
    machines: list[Machine]  # each without one fold
    labels: list[Any]
    positive: int

    def predict(self, rows: Encoded) -> Predictions:
        classes, X = len(self.labels), rows.features.columns
        made: Array = np.empty((len(rows.y), classes) if classes else len(rows.y))
        for fold, machine in enumerate(self.machines):
            if len(at := np.flatnonzero(rows.folds == fold)):
                own = Columns([column[at] for column in X])
                made[at] = machine.probabilities(own, classes) if classes else machine.predict(own)
        if not classes:
            return Predictions(Target(rows.y), made)
        truth = Target(rows.y, pd.Index(self.labels).to_numpy())
        decision = made[:, self.positive] if classes == 2 else None
        return Predictions(truth, made.argmax(axis=1), self.positive, decision, made)

    def evaluate(self, found: Survey, sample: Encoded, options: FitOptions) -> Evaluation:
        """The scores are of all rows. The predictions that it keeps for plots are the sample's."""
        made = self.predict(sample)
        truth, guess = made.truth, np.float64(found.total) / found.rows
        if truth.labels is not None:
            counts = np.array([found.counts[value] for value in self.encoder.classes])
            truth, guess = counted_classes(truth.labels, counts), counts / found.rows
        else:
            truth = Target(np.abs(truth.values).min(keepdims=True))
        scheme = Scheme.of(made, found.rows, guess, truth, options.metric, options.threshold)
        totals = self.encoder.files.numbers().map(partial(self._summarise, scheme))
        return replace(
            scheme.finish(totals.reduce(merge_totals), options.seed, len(self.machines)),
            method=f"{len(self.machines)} shuffled folds",
            target=found.target,
            rows=np.arange(len(sample.y)),
            folds=sample.folds,
            truth=made.truth.decode(made.truth.values),
            predictions=made.truth.decode(made.values),
            decision=made.decision,
            probabilities=made.probabilities,
        )

    def _summarise(self, scheme: Scheme, number: int) -> Totals:
        rng = np.random.default_rng([self.encoder.files.seed, number, 1])
        return scheme.summarise(map(self.predict, self.encoder.batches(number)), rng)
