"""The kernel matrix of a working set, as SMO takes it."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from truefit.compute.compile import Array, frozen
from truefit.compute.matrices import aligned, round_up
from truefit.compute.simd import LANES
from truefit.solvers.kernel_svm import dense
from truefit.solvers.kernel_svm.formula import RBF, Formula

NO_FORMULA = Formula(RBF, 0.0)


class Lookup(NamedTuple):
    """Value (i, j) is `matrix[rows[i], columns[j]]`, unless the matrix is empty."""

    matrix: Array
    rows: Array
    columns: Array


class Block(NamedTuple):
    """Row i is `values[slots[i]]`.

    A slot of -1 means that the row is still to be looked up, or else made from the points.
    """

    values: Array
    slots: Array
    diagonal: Array
    formula: Formula
    points: dense.Pack
    lookup: Lookup
    scratch: Array


def new_scratch(size: int) -> Array:
    """The spare vector keeps its rows out of each other's cache sets."""
    return aligned((3, round_up(size, 2 * LANES) + LANES), zero=False)


def block_of_values(values: Array, slots: Array, diagonal: Array, lookup: Lookup) -> Block:
    padded = np.zeros(values.shape[1])
    padded[: len(diagonal)] = diagonal
    no_points = dense.Pack(np.empty((0, 0, 0), values.dtype), np.empty(0, values.dtype), 0, False)
    return Block(values, slots, padded, NO_FORMULA, no_points, lookup, new_scratch(len(slots)))


@lru_cache
def no_lookup(dtype: Any) -> Lookup:
    return Lookup(frozen(np.empty((0, 0), dtype)), np.empty(0, np.int64), np.empty(0, np.int64))
