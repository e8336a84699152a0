"""Find repeated measurements: sets of rows that several columns together fail to tell apart.

A patient's age, height and weight recur at every visit. Rows that tie in one such column agree in
the others far more often than chance explains, which Cohen's kappa measures. If the columns are
measured anew each time, a subject's rows are still much nearer to each other than to any other.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse, spatial
from scipy.sparse.csgraph import connected_components

from truefit.additive.curves import Features
from truefit.additive.rows import fingerprints, ranks
from truefit.compute.compile import Array

_LEAST_SUBJECTS = 12  # fewer are the cases that there are, and no sample of them
_MOST_SUBJECTS = 0.75  # over the rows
_LEAST_KAPPA = 0.15
_MOST_ANCHORS = 8  # columns whose ties are tried: those with the most values
_MOST_ROWS = 1000  # or pairs of them, from which a share is estimated
_SPACE = (3, 12)  # the fewest and the most columns in which neighbours are sought
_MOST_VISITS = 40  # neighbours of a row
_LEAST_JUMP = 3.0  # in distance, from a subject's own rows to the next
_PROBE_ROWS = 50
_MOST_CROWDED_ROWS = 20_000  # so many are more subjects than the curves could recall


class Subjects(NamedTuple):
    of_rows: Array
    columns: Array  # those that describe a subject, and hardly vary within one


def find_subjects(X: Array, categorical: Array, rng: np.random.Generator) -> Subjects | None:
    """The rows of X are in a random order, but for equal ones."""
    some = np.sort(np.nan_to_num(X[:_MOST_ROWS], nan=np.inf), axis=0)
    values = 1 + (some[1:] != some[:-1]).sum(axis=0)
    richest = np.argsort(-values, kind="stable")[: np.count_nonzero(values >= _LEAST_SUBJECTS)]
    tied = richest[values[richest] <= _MOST_SUBJECTS * len(some)]
    found = _by_ties(X, tied[:_MOST_ANCHORS], rng) or _by_crowds(X, richest[~categorical[richest]])
    return found if found and found.of_rows.max() < _MOST_SUBJECTS * len(X) else None


def _by_ties(X: Array, anchors: Array, rng: np.random.Generator) -> Subjects | None:
    if not len(anchors):
        return None
    chance = _agreement(X, *rng.integers(len(X), size=(2, _MOST_ROWS)))
    kappas = np.array([_kappas(X, anchor, chance) for anchor in anchors])
    best = int(kappas.sum(axis=1).argmax())
    columns = np.flatnonzero(kappas[best] > max(_LEAST_KAPPA, kappas[best].max() / 2))
    if not len(columns):
        return None
    columns = np.append(columns, anchors[best])
    return Subjects(ranks(fingerprints(Features(X[:, columns]), rng)), columns)


def _kappas(X: Array, anchor: int, chance: Array) -> Array:
    """Of each other column, over pairs of rows that tie in the anchor. Gaps are no ties."""
    order = np.argsort(X[:, anchor], kind="stable")
    ties = np.flatnonzero(X[order[1:], anchor] == X[order[:-1], anchor])
    if not len(ties):
        return np.zeros(X.shape[1])
    ties = ties[:: len(ties) // _MOST_ROWS + 1]
    kappas = (_agreement(X, order[ties], order[ties + 1]) - chance) / (1 - chance + 1e-9)
    kappas[anchor] = 0.0
    return np.asarray(kappas)


def _agreement(X: Array, rows: Array, partners: Array) -> Array:
    return np.asarray((X[rows] == X[partners]).mean(axis=0))


def _by_crowds(X: Array, columns: Array) -> Subjects | None:
    """Where most rows' distances to their neighbours jump, those before the jump join them."""
    if len(columns) < _SPACE[0] or not _MOST_VISITS < len(X) <= _MOST_CROWDED_ROWS:
        return None
    space = X[:, columns[: _SPACE[1]]]
    points = np.column_stack([ranks(column) for column in space.T])
    points = points / points.max(axis=0)
    probe = spatial.distance.cdist(points[:: len(X) // _PROBE_ROWS + 1], points)
    nearest = np.sort(np.partition(probe, _MOST_VISITS)[:, :_MOST_VISITS])
    if np.median(_before_a_jump(nearest)) < 2:
        return None
    distances, neighbours = spatial.KDTree(points).query(points, _MOST_VISITS)
    rows, nth = np.nonzero(np.arange(_MOST_VISITS) < _before_a_jump(distances)[:, None])
    graph = sparse.csr_matrix((np.ones(len(rows)), (rows, neighbours[rows, nth])), (len(X), len(X)))
    return Subjects(connected_components(graph)[1], columns)


def _before_a_jump(distances: Array) -> Array:
    """How many of each row's rising distances, the first to itself, precede the last jump."""
    jumps = distances[:, 1:] > _LEAST_JUMP * distances[:, :-1]
    return np.asarray((jumps * np.arange(1, _MOST_VISITS)).max(axis=1))
