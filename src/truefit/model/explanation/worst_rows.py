"""The held-out rows that cost the score most."""

import numpy as np

from truefit.compute.compile import Array
from truefit.evaluation import Evaluation
from truefit.evaluation.result import jsonable
from truefit.model.explanation.learnt import BadRow
from truefit.model.pipeline.dataset import Dataset

_ROWS = 10


def worst_rows(data: Dataset, found: Evaluation) -> list[BadRow]:
    """By squared error, or by log loss among the rows that got the wrong class."""
    chances = _chances_of_truth(found) if data.labels else None
    losses = losses_of(found)
    wrong = np.flatnonzero((found.truth != found.predictions) & (losses > 0))
    if len(wrong) > _ROWS:
        wrong = np.sort(wrong[np.argpartition(-losses[wrong], _ROWS)[:_ROWS]])
    total = losses.sum()
    worst = []
    for at in wrong[np.argsort(-losses[wrong], kind="stable")]:
        file, row = data.tables[-1].locate(int(data.origins[found.rows[at]]))
        truth, prediction = jsonable([found.truth[at], found.predictions[at]])
        chance = None if chances is None else float(chances[at])
        worst.append(BadRow(row, file, truth, prediction, chance, float(losses[at] / total)))
    return worst


def losses_of(found: Evaluation) -> Array:
    """Each held-out row's, up to a common factor."""
    if found.labels:
        losses = -np.log(_chances_of_truth(found).clip(np.finfo(float).eps))
    else:
        errors = found.truth - found.predictions
        losses = np.square(errors / (abs(errors).max() or 1))
    return np.asarray(losses if found.weights is None else losses * found.weights)


def _chances_of_truth(found: Evaluation) -> Array:
    classes = np.array(found.labels, found.truth.dtype).searchsorted(found.truth)
    return np.asarray(found.probabilities[np.arange(len(classes)), classes])
