"""The folds that `evaluate` does not make itself: forward in time, and inside a training set."""

from itertools import pairwise

import numpy as np

from truefit.compute.compile import Array
from truefit.evaluation.folds import plan_folds
from truefit.evaluation.target import Target

Folds = list[tuple[Array, Array]]


def forward_folds(times: Array, count: int) -> Folds:
    """Cut rising times into `count` + 1 stretches, and predict each from those before it.

    Rows of one moment stay together, so there may be fewer folds.
    """
    marks = times[np.arange(1, count + 1) * len(times) // (count + 1)]
    starts = np.unique(np.append(np.searchsorted(times, marks), len(times)))
    return [(np.arange(a), np.arange(a, b)) for a, b in pairwise(starts[starts > 1].tolist())]


def inner_folds(
    y: Array,
    classify: bool,
    groups: Array | None,
    ordered: bool,
    count: int,
    rng: np.random.Generator,
) -> Folds:
    """Folds of the same kind as those that the model is scored on; none if there are too few."""
    if ordered:
        return forward_folds(np.arange(len(y)), count)
    units = None if groups is None else np.unique(groups, return_inverse=True)[1]
    count = min(count, len(y) if units is None else int(units.max()) + 1)
    if count < 2:
        return []
    target = Target.read(y, "classification" if classify else "regression")
    splits = plan_folds(None, target, count, None, units, rng).splits
    return [(split.train(len(y)), split.test) for split in splits]
