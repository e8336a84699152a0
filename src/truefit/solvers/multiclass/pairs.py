"""One against one: which rows each pair of classes has, and LIBSVM's layout of their betas.

Pairs run (0, 1), (0, 2), ... (1, 2), ... and a positive value is a vote for the pair's first class.
With two classes scikit-learn turns the sign round, so there the one pair is (1, 0).
"""

import numpy as np
from scipy import sparse

from truefit.compute.compile import Array
from truefit.compute.matrices import Matrix, SparseMatrix
from truefit.solvers.kernel_svm.batch import Batch
from truefit.solvers.program import classification

_MOST_ENTRIES = 500_000  # in the programs of one chunk


def class_pairs(classes: int) -> Array:
    """(pairs, 2): each pair's positive class, then its negative one."""
    if classes == 2:
        return np.array([[1, 0]])
    return np.argwhere(np.arange(classes)[:, None] < np.arange(classes))


class Pairing:
    """Rows are numbered as `codes` are. An *entry* is one row in one pair."""

    def __init__(self, codes: Array, classes: int) -> None:
        self.codes = codes
        self.pairs = class_pairs(classes)
        self.class_sizes = np.bincount(codes, minlength=classes)
        self.pair_sizes = self.class_sizes[self.pairs].sum(axis=1)
        self.order = np.argsort(codes.astype(np.int16), kind="stable")  # class by class
        self._ends = np.cumsum(self.class_sizes)

    def members(self, code: int) -> Array:
        return self.order[self._ends[code] - self.class_sizes[code] : self._ends[code]]

    def entries(self, pair: int) -> tuple[Array, Array]:
        """The pair's rows, the positive class first, and their signs."""
        positive, negative = map(self.members, self.pairs[pair].tolist())
        signs = np.ones(len(positive) + len(negative))
        signs[len(positive) :] = -1.0
        return np.concatenate([positive, negative]), signs

    def batch(self, chosen: Array, costs: Array, folds: Array | None = None) -> Batch:
        """The chosen pairs' programs, end to end."""
        sides = self.pairs[chosen].ravel()
        sizes = self.class_sizes[sides]
        ends = np.cumsum(sizes)
        rows = self.order[np.arange(ends[-1]) + np.repeat(self._ends[sides] - ends, sizes)]
        signs = np.repeat(np.where(np.arange(len(sides)) % 2, -1.0, 1.0), sizes)
        starts = np.concatenate([[0], ends[1::2]])
        own_folds = rows[:0] if folds is None else folds[rows]
        return Batch(starts, rows, classification(signs, costs[rows]), own_folds)

    def chunks(self, most_rows: float) -> list[Array]:
        """The pairs, in sets of bounded size, each on at most `most_rows` rows or two classes."""
        keys = np.zeros(len(self.pairs), np.intp)
        if len(self.codes) > most_rows:
            bands = _bands(self.class_sizes, most_rows / 2)[self.pairs]
            second = np.maximum(bands[:, 1], 1)  # pairs within a band go with its neighbour's
            keys = np.minimum(bands[:, 0], second - 1) * len(self.class_sizes) + second
        elif self.pair_sizes.sum() <= _MOST_ENTRIES:
            return [np.arange(len(keys))]
        order = np.argsort(keys, kind="stable")
        filled = np.cumsum(self.pair_sizes[order]) // _MOST_ENTRIES
        return np.split(order, np.flatnonzero(np.diff(keys[order]) | np.diff(filled)) + 1)

    def places(self, pairs: Array, rows: Array) -> Array:
        """Each row has a coefficient for every other class, in order: which is that pair's?"""
        own = self.codes[rows]
        other = self.pairs.sum(axis=1)[pairs] - own
        return np.where(other > own, other - 1, other)

    def lay_out(self, pairs: Array, rows: Array, betas: Array) -> tuple[Array, Array]:
        """The support, class by class, and `dual_coef_`, from the betas that are not zero."""
        support = self.order[np.bincount(rows, minlength=len(self.codes))[self.order] > 0]
        columns = np.empty(len(self.codes), np.intp)
        columns[support] = np.arange(len(support))
        dual_coef = np.zeros((len(self.class_sizes) - 1, len(support)))
        dual_coef[self.places(pairs, rows), columns[rows]] = betas
        return support, dual_coef


def _bands(sizes: Array, most: float) -> Array:
    """Number runs of consecutive sizes, each of which sums to at most `most` or is one size."""
    bands = np.empty(len(sizes), np.intp)
    band = total = 0
    for code, size in enumerate(sizes.tolist()):
        total += size
        if total > most:
            band += 1
            total = size
        bands[code] = band
    return bands


def coefs_by_pair(dual_coef: Matrix, n_support: Array) -> SparseMatrix:
    """`dual_coef_` with a row for each support vector and a column for each pair."""
    classes = len(n_support)
    table = dual_coef.toarray() if sparse.issparse(dual_coef) else dual_coef
    vectors, places = np.nonzero(table.T)
    own = np.repeat(np.arange(classes), n_support)[vectors]
    other = np.where(places < own, places, places + 1)
    first = np.minimum(own, other)
    pair = first * (2 * classes - first - 3) // 2 + np.maximum(own, other) - 1
    starts = np.searchsorted(vectors, np.arange(table.shape[1] + 1))
    shape = (table.shape[1], classes * (classes - 1) // 2)
    return sparse.csr_array((table[places, vectors], pair, starts), shape=shape)
