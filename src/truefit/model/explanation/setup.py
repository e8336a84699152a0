"""Set up the measuring of a fit's effects."""

from collections.abc import Sequence

import numpy as np

from truefit.evaluation import Evaluation
from truefit.model.explanation.effects import Explainer, Refit
from truefit.model.explanation.probe import Probe
from truefit.model.pipeline.backend import Backend
from truefit.model.pipeline.recipe import Trained
from truefit.model.prediction.intervals import possible_range

_LEAST_FOLDS = 3  # for a band
_SAMPLED_ROWS = 100_000  # among which each column's values are counted


def explainer_of(
    backend: Backend, trained: Trained, folds: Sequence[Trained | None], found: Evaluation
) -> Explainer:
    data = backend.data
    refits = [
        Refit(each, _share_seen(backend, found, fold))
        for fold, each in enumerate(folds)
        if each is not None and len(folds) >= _LEAST_FOLDS
    ]
    limits = possible_range(np.array([0.0, 1.0]) if data.labels else data.y)
    probe = Probe(trained, data.sample(_SAMPLED_ROWS))
    chances = None
    if data.weights is not None:
        weights = data.weights[probe.frame.index]
        chances = weights / weights.sum()
    labels = [str(label) for label in data.labels]
    return Explainer(probe, backend.rows, labels, limits, refits, chances)


def _share_seen(backend: Backend, found: Evaluation, fold: int) -> float:
    """Of the rows, by the model that was tested on this fold."""
    tested = found.rows[found.folds == fold]
    unseen = backend.data.rows - np.min(tested) if backend.problem.ordered else len(tested)
    return float(1 - max(unseen, 1) / backend.data.rows)
