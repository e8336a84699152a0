"""Z'beta and a weighted Gram matrix of Z = [X - shift, 1], kept up to date as a few rows change."""

from typing import NamedTuple

import numpy as np

from truefit.compute.compile import REORDER, Array, compiled, frozen, subroutine
from truefit.compute.gram import DEPTH, STRIP, add_panel, empty_panel
from truefit.compute.matrices import CSR, Strided, aligned, csr_arrays, is_sparse, strided
from truefit.compute.simd import LANES, load, load_doubles, store
from truefit.data import products
from truefit.solvers.linear_svm.primal import Primal
from truefit.solvers.linear_svm.products import NO_VALUES, NOT_SPARSE

_MANY_ROWS = 0.25  # of them all: a pass over dense X is then quicker than a visit to each


class ShiftedRows(NamedTuple):
    """One Numba type for both forms of X, of which one is empty. Sparse rows come shifted."""

    dense: Strided
    sparse: CSR
    shift: Array

    @classmethod
    def of(cls, problem: Primal) -> "ShiftedRows":
        X = problem.X
        rows, columns = X.shape
        shift = frozen(problem.shift)
        if is_sparse(X):
            return cls(
                Strided(NO_VALUES, rows, columns, 0, 0), csr_arrays(problem.design.matrix()), shift
            )
        return cls(strided(X), NOT_SPARSE, shift)


class RunningSums(NamedTuple):
    """The Gram matrix is `added - removed`, since a panel's weights cannot be negative."""

    pull: Array  # Z'beta
    added: Array
    removed: Array
    panel: Array
    tail: Array  # room for one vector

    @classmethod
    def empty(cls, size: int) -> "RunningSums":
        panel = empty_panel(size)
        added, removed = aligned((2, len(panel) * LANES, len(panel) * LANES))
        return cls(np.zeros(size), added, removed, panel, np.empty(LANES))


@compiled(fastmath=REORDER)
def multiply(Z: ShiftedRows, theta: Array, tail: Array, out: Array) -> None:
    """out = Z theta."""
    data, indices, indptr = Z.sparse
    if not len(indptr):
        products.multiply(Z.dense, Z.shift, theta, tail, out)
        for i in range(len(out)):
            out[i] += theta[len(theta) - 1]
        return
    for i in range(len(out)):
        value = theta[len(theta) - 1]
        for p in range(indptr[i], indptr[i + 1]):
            value += data[p] * theta[indices[p]]
        out[i] = value


@compiled(fastmath=REORDER)
def add_to_pull(Z: ShiftedRows, chosen: Array, factors: Array, sums: RunningSums) -> None:
    """pull += Z' factors. Only the chosen rows have factors that are not zero."""
    values, rows, columns, down, across = Z.dense
    data, indices, indptr = Z.sparse
    pull = sums.pull
    if len(indptr):
        for i in chosen:
            for p in range(indptr[i], indptr[i + 1]):
                pull[indices[p]] += factors[i] * data[p]
    elif len(chosen) > _MANY_ROWS * rows:
        products.add_transposed(Z.dense, Z.shift, factors, sums.tail, pull)
    else:
        for i in chosen:
            row = values[np.int64(i) * down :]
            for j in range(columns):
                pull[j] += factors[i] * (row[np.uint64(j * across)] - Z.shift[j])
    total = 0.0
    for i in chosen:
        total += factors[i]
    pull[columns] += total


@compiled()
def add_to_gram(Z: ShiftedRows, chosen: Array, weights: Array, sums: RunningSums) -> None:
    """The Gram matrix gains the chosen rows, with weights of either sign."""
    for sign, gram in (1.0, sums.added), (-1.0, sums.removed):
        packed = 0
        for i in chosen:
            weight = sign * weights[i]
            if weight > 0 and len(Z.sparse.indptr):
                _add_sparse_row(Z, i, weight, gram)
            elif weight > 0:
                _pack_row(Z, int(np.int64(i)), np.sqrt(weight), sums.panel, packed)
                packed += 1
            if packed == DEPTH:
                add_panel(sums.panel, packed, gram)
                packed = 0
        if packed:
            add_panel(sums.panel, packed, gram)


@subroutine(fastmath=REORDER)
def _add_sparse_row(Z: ShiftedRows, i: int, weight: float, gram: Array) -> None:
    data, indices, indptr = Z.sparse
    last = np.uint64(Z.dense.columns)
    for p in range(indptr[i], indptr[i + 1]):
        weighted = weight * data[p]
        for q in range(p, indptr[i + 1]):
            gram[indices[p], indices[q]] += weighted * data[q]
        gram[indices[p], last] += weighted
    gram[last, last] += weight


@subroutine()
def _pack_row(Z: ShiftedRows, i: int, root: float, panel: Array, place: int) -> None:
    values, _, columns, down, across = Z.dense
    row = values[i * down :]
    whole = columns // LANES if across == 1 else 0
    for strip in range(whole):
        centred = load_doubles(row, strip * LANES) - load(Z.shift, strip * LANES)
        store(panel, strip * STRIP + place * LANES, centred * root)
    for j in range(whole * LANES, columns):
        value = row[np.uint64(j * across)] - Z.shift[np.uint64(j)]
        panel[np.uint64(j // LANES), np.uint64(place), np.uint64(j % LANES)] = value * root
    panel[columns // LANES, place, columns % LANES] = root
