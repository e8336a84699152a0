"""Score each row by the model that did not see its fold, through summaries of fixed size."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from truefit.compute.matrices import Matrix
from truefit.evaluation import Evaluation
from truefit.evaluation.predictions import Predictions
from truefit.evaluation.streams import BlockScorer, Totals, merge_totals
from truefit.evaluation.target import Marginal, Target
from truefit.model.files.features import Encoded, Encoder
from truefit.model.interface.predictor import ClassPredictor, Predictor
from truefit.model.options import ScoreOptions
from truefit.prose.scores import own_folds


@dataclass(frozen=True)
class HeldOut:
    """Predicts rows as cross-validation does. Their X is the frame, since the folds differ."""

    encoders: list[Callable[[pd.DataFrame], Matrix]]
    predictors: list[Predictor]  # each fitted without one fold
    marginal: Marginal  # of the target, over all rows
    positive: int

    def predict(self, rows: Encoded) -> Predictions:
        labels = self.marginal.labels
        made = np.empty_like(rows.y)
        chances = np.empty((len(made), 0 if labels is None else len(labels)))
        for fold in np.unique(rows.folds):
            at = np.flatnonzero(rows.folds == fold)
            X = self.encoders[fold](rows.X.take(at))
            predictor = self.predictors[fold]
            if isinstance(predictor, ClassPredictor):
                chances[at] = predictor.probabilities(X, chances.shape[1])
                made[at] = predictor.classify(chances[at])
            else:
                made[at] = predictor.predict(X)
        truth = Target(rows.y, labels, weights=rows.weights)
        if labels is None:
            return Predictions(truth, made)
        decision = chances[:, self.positive] if len(labels) == 2 else None
        return Predictions(truth, made, self.positive, decision, chances)

    def evaluate(self, encoder: Encoder, sample: Encoded, options: ScoreOptions) -> Evaluation:
        """The scores are of all rows. The predictions that it keeps for plots are the sample's."""
        made = self.predict(sample)
        scorer = BlockScorer.of(made, self.marginal, options.metric, options.threshold)
        totals = encoder.map_reduce(partial(self._summarise, scorer), merge_totals)
        return replace(
            scorer.finish(totals, options.seed, encoder.folds),
            method=own_folds(encoder.folds, grouped=False, stratified=False),
            target=encoder.files.target,
            rows=np.arange(len(sample.y)),
            folds=sample.folds,
            weights=sample.weights,
            weighted=sample.weights is not None,
            truth=made.truth.decode(made.truth.values),
            predictions=made.truth.decode(made.values),
            decision=made.decision,
            probabilities=made.probabilities,
        )

    def _summarise(self, scorer: BlockScorer, rows: Encoded) -> Totals:
        return scorer.summarise([self.predict(rows)], np.random.default_rng(rows.tickets[0]))
