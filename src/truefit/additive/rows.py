"""Which rows a fit sees, and which of them it holds out."""

from typing import NamedTuple

import numpy as np

from truefit.additive.curves import Features
from truefit.compute.compile import Array

_FOLDS = 5
_HELD_OUT_ROWS = 1300  # enough to choose by; longer tables use fewer of the folds
_LEAST_ROWS = 2 * _FOLDS
_MOST_COPIES = 4  # of a row, on average; more may be replicates, as in a designed experiment
_MOSTLY_DISTINCT = 0.75  # of the rows
_FEW_CASES = 50  # distinct rows; so few are the cases that there are, and no sample of them
_MOST_TARGETS = 1.1  # among a row's copies, on average


class Sample(NamedTuple):
    features: Features
    y: Array
    weights: Array  # with a mean of 1
    folds: list[Array]  # the rows that each holds out; none, if the rows are too few
    places: Array  # of each given row among these; -1 if it has no weight
    has_repeats: bool  # whether many rows share their features with another


def gather_sample(
    features: Features,
    y: Array,
    weights: Array,
    groups: Array | None,
    ordered: bool,
    rng: np.random.Generator,
) -> Sample:
    """The rows in a random order, with the copies of each merged into one heavier row.

    A fold holds whole groups or, of rows that are in time order, the last stretch. Otherwise rows
    with the same features share a fold, since recalling them would pass for an interaction.
    """
    present = np.flatnonzero(weights)
    y = y[present]
    prints = ranks(fingerprints(features, rng)[present])
    distinct = prints.max() + 1
    if _are_replicates(prints, features.dense[present], y):
        prints = rng.permutation(len(prints))
    if ordered:
        units = np.arange(len(y))[::-1] * _FOLDS // len(y)
    elif groups is not None:
        units = rng.permutation(len(y))[ranks(groups[present])]
    else:
        units = prints
    order = np.lexsort((y, units, prints))
    changes = [key[order][1:] != key[order][:-1] for key in (y, units, prints)]
    is_first = np.r_[True, np.any(changes, axis=0)]
    places = np.full(len(weights), -1)
    places[present[order]] = np.cumsum(is_first) - 1
    merged = np.bincount(places[present], weights[present] / weights.max())
    kept = order[is_first]
    folds = _folds(ranks(units[kept]))[: 1 if ordered else None]
    has_repeats = bool(distinct < _MOSTLY_DISTINCT * len(kept))
    return Sample(
        features.take(present[kept]), y[kept], merged / merged.mean(), folds, places, has_repeats
    )


def _are_replicates(prints: Array, X: Array, y: Array) -> bool:
    """Whether rows that repeat each count, unlike the copies that stacking or joining tables makes.

    Copies share a target, and few are left once the right half of the columns is shuffled.
    """
    distinct = prints.max() + 1
    if distinct * _MOST_COPIES >= len(y):
        return False
    outcomes = ranks(prints * len(y) + ranks(y)).max() + 1
    if distinct < _FEW_CASES or outcomes > _MOST_TARGETS * distinct:
        return True
    rng = np.random.default_rng(0)
    left, right = np.array_split(X, 2, axis=1)
    shuffled = Features(np.hstack([left, rng.permutation(right)]))
    return bool(len(np.unique(fingerprints(shuffled, rng))) <= _MOST_COPIES * distinct)


def ranks(values: Array) -> Array:
    """Equal values share one, and none is skipped."""
    return np.unique(values, return_inverse=True)[1]


def fingerprints(features: Features, rng: np.random.Generator) -> Array:
    """A random number for each row, the same for rows that are equal."""
    prints = np.zeros(len(features.dense), np.uint64)
    columns = list(features.dense.T)
    if features.sparse is not None:
        columns.append(features.sparse @ rng.random(features.sparse.shape[1]))
    for column in columns:
        prints ^= (column + 0.0).view(np.uint64)  # -0 becomes 0
        prints ^= prints >> 32
        prints *= rng.integers(1 << 63, dtype=np.uint64) | 1
    return prints


def _folds(units: Array) -> list[Array]:
    """Each holds whole units, and together they hold enough rows to choose by."""
    if len(units) < _LEAST_ROWS or not units.any():
        return []
    folds = [np.flatnonzero(units % _FOLDS == fold) for fold in range(min(_FOLDS, units.max() + 1))]
    return folds[: np.searchsorted(np.cumsum(list(map(len, folds))), _HELD_OUT_ROWS) + 1]
