"""The folds that `evaluate` does not make itself: forward in time, and inside a training set."""

from itertools import pairwise

import numpy as np

from truefit.compute.compile import Array
from truefit.evaluation.folds import plan_folds
from truefit.evaluation.target import Target
from truefit.model.interface.problem import TableProblem
from truefit.model.interface.training import Training

Folds = list[tuple[Array, Array]]

_INNER_FOLDS = 5
_HELD_OUT_ROWS = 4000  # enough to tune by; a longer table uses fewer of the folds


def forward_folds(times: Array, count: int) -> Folds:
    """Cut rising times into `count` + 1 stretches, and predict each from those before it.

    Rows of one moment stay together, so there may be fewer folds.
    """
    marks = times[np.arange(1, count + 1) * len(times) // (count + 1)]
    starts = np.unique(np.append(np.searchsorted(times, marks), len(times)))
    return [(np.arange(a), np.arange(a, b)) for a, b in pairwise(starts[starts > 1].tolist())]


def inner_folds(problem: TableProblem, training: Training) -> Folds:
    """Of the kind that the model is scored on. There are none unless two could be fitted."""
    y = training.y
    if problem.ordered:
        folds = forward_folds(np.arange(len(y)), _INNER_FOLDS)
    else:
        target = Target.read(y, "classification" if problem.classes else "regression")
        rng = np.random.default_rng(problem.options.seed)
        folds = _shuffled_folds(target, training.groups, rng)
    if problem.classes:  # no setting could predict a class that the fit lacks
        folds = [(train, test[np.isin(y[test], y[train])]) for train, test in folds]
    usable = [(train, test) for train, test in folds if len(test) and np.ptp(y[train]) > 0]
    wanted = -(-_HELD_OUT_ROWS * _INNER_FOLDS // len(y))
    return usable[-wanted:] if len(usable) > 1 else []


def _shuffled_folds(target: Target, groups: Array | None, rng: np.random.Generator) -> Folds:
    rows = len(target.values)
    units = None if groups is None else np.unique(groups, return_inverse=True)[1]
    count = min(_INNER_FOLDS, rows if units is None else int(units.max()) + 1)
    if count < 2:
        return []
    splits = plan_folds(None, target, count, None, units, rng).splits
    return [(split.train(rows), split.test) for split in splits]
