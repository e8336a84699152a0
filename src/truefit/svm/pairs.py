"""One against one: a machine for each pair of classes, LIBSVM's layout of them, and their votes.

Pairs run (0, 1), (0, 2), ... (1, 2), ... and a positive value is a vote for the pair's first class.
With two classes scikit-learn turns the sign round, so there the one pair is (1, 0).
"""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
from scipy import sparse

from truefit.compute.compile import Array, kernel
from truefit.solvers.program import Program, classification


def class_pairs(classes: int) -> list[tuple[int, int]]:
    return [(1, 0)] if classes == 2 else list(combinations(range(classes), 2))


def rows_by_class(codes: Array, classes: int) -> list[Array]:
    return [(codes == code).nonzero()[0] for code in range(classes)]


def pair_program(first: Array, second: Array, costs: Array) -> tuple[Array, Program]:
    rows, signs = np.concatenate([first, second]), np.ones(len(first) + len(second))
    signs[len(first) :] = -1.0
    return rows, classification(signs, costs[rows])


def lay_out(
    codes: Array, classes: int, machines: Sequence[tuple[Array, Array]]
) -> tuple[Array, Array]:
    """The support, class by class, and `dual_coef_`, from each pair's support rows and betas.

    A support vector has one coefficient for each other class, in the order of the classes.
    """
    rows, betas = (np.concatenate(parts) for parts in zip(*machines, strict=True))
    used = np.flatnonzero(betas)
    rows, betas = rows[used], betas[used]
    support = np.flatnonzero(np.bincount(rows))
    support = support[np.argsort(codes[support], kind="stable")]
    places, own = np.empty(len(codes), np.intp), codes[rows]
    places[support] = np.arange(len(support))
    sums = [first + second for first, second in class_pairs(classes)]
    other = np.repeat(sums, [len(part) for part, _ in machines])[used] - own
    dual_coef = np.zeros((classes - 1, len(support)))
    dual_coef[other - (other > own), places[rows]] = betas
    return support, dual_coef


def coefs_by_pair(dual_coef: Any, n_support: Array) -> Any:
    """`dual_coef_` as a CSR matrix: a row for each support vector, a column for each pair."""
    classes, table = (
        len(n_support),
        dual_coef.toarray() if sparse.issparse(dual_coef) else dual_coef,
    )
    vectors, places = np.nonzero(table.T)
    own = np.repeat(np.arange(classes), n_support)[vectors]
    other = places + (places >= own)
    low, high = np.minimum(own, other), np.maximum(own, other)
    pair = low * (2 * classes - low - 3) // 2 + high - 1
    starts = np.searchsorted(vectors, np.arange(table.shape[1] + 1))
    shape = (table.shape[1], classes * (classes - 1) // 2)
    return sparse.csr_array((table[places, vectors], pair, starts), shape=shape)


def winners(values: Array, classes: int) -> Array:
    """The class with most votes at each row, and of those the first. `values` is (pairs, rows)."""
    if classes == 2:
        return np.asarray(values[0] >= 0).view(np.uint8)
    return np.asarray(_tally(values, classes, 1.0)[0].argmax(axis=0))


def class_scores(values: Array, classes: int) -> Array:
    """(rows, classes): the votes, with the summed values squeezed in to settle ties alone."""
    votes, sums = _tally(values, classes, -1.0)
    return np.asarray((votes + sums / (3 * (np.abs(sums) + 1))).T)


def _tally(values: Array, classes: int, side: float) -> Array:
    """Zero votes for the second class on side 1 (as LIBSVM), the first on -1 (as scikit-learn)."""
    _count(np.ascontiguousarray(values), side, tally := np.zeros((2, classes, values.shape[1])))
    return tally


@kernel()
def _count(values: Array, side: float, tally: Array) -> None:
    votes, sums, pair = tally[0], tally[1], 0
    for first in range(len(votes)):
        for second in range(first + 1, len(votes)):
            for code, sign in ((first, 1.0), (second, -1.0)):
                for row in range(values.shape[1]):
                    votes[code, row] += (side * values[pair, row] > 0) == (side * sign > 0)
                    sums[code, row] += sign * values[pair, row]
            pair += 1
