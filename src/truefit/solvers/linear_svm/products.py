"""Z, which has a centred row and a 1 for each hinge, and the products with it.

The interior-point method makes a hundred passes over Z, so it keeps a copy, by column if dense.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from truefit.compute.blocks import row_blocks
from truefit.compute.compile import REORDER, ZERO, Array, compiled, frozen
from truefit.compute.gram import DEPTH, add_panel, add_sparse_rows, pack, weigh_panel
from truefit.compute.matrices import CSR, Matrix, Strided, csr_arrays, is_sparse, strided
from truefit.data.design import MemoryDesign

_CHUNK = 512  # rows whose running sums stay in L1
_THREAD_VALUES = 1 << 19
_GATHERED = 64  # rows that are turned into columns at a time
NO_VALUES = frozen(np.empty(0))
NOT_SPARSE = CSR(NO_VALUES, frozen(np.empty(0, np.uint32)), frozen(np.empty(0, np.uint64)))


class Features(NamedTuple):
    """Z as one Numba type for both forms, so that the solver compiles once. One form is empty."""

    dense: Strided
    sparse: CSR

    @classmethod
    def of(cls, Z: Matrix) -> "Features":
        rows, columns = Z.shape
        if is_sparse(Z):
            return cls(Strided(NO_VALUES, rows, columns, 1, rows), csr_arrays(Z))
        return cls(Strided(frozen(Z.T).reshape(-1), rows, columns, 1, rows), NOT_SPARSE)


def dense_cost(columns: int) -> float:
    """Rough cycles that one row adds to one iteration."""
    return 25 + columns + columns**2 / 24


def sparse_cost(filled: float) -> float:
    return 60 + 6 * filled + 0.6 * filled**2


def sparse_is_cheaper(filled: float, columns: int) -> bool:
    """For rows that have so many values that are not zero."""
    return bool(sparse_cost(filled + 1) < dense_cost(columns + 1))


def product_spans(design: MemoryDesign) -> list[slice]:
    """Runs of rows whose product with a vector repays a thread. Slicing sparse rows would not."""
    rows = design.rows if is_sparse(design.X) else _THREAD_VALUES // design.columns
    return row_blocks(design.rows, max(rows, design.rows // 8 + 1))


def gather(design: MemoryDesign, rows: Array) -> Matrix:
    """Z for these rows, which may repeat, of a design that is shifted at most."""
    columns = design.columns
    if is_sparse(design.X):
        X = design.matrix()[rows]
        data = np.insert(X.data, X.indptr[1:], 1.0)
        indices = np.insert(X.indices, X.indptr[1:], columns)
        indptr = X.indptr + np.arange(len(rows) + 1)
        return sparse.csr_array((data, indices, indptr), (len(rows), columns + 1))
    shift = design.centring.shift if design.centring else np.zeros(columns)
    transposed = np.empty((columns + 1, len(rows)))
    transposed[columns] = 1.0
    _gather(strided(design.X), frozen(rows), frozen(shift), transposed)
    return transposed.T


@compiled()
def _gather(X: Strided, rows: Array, shift: Array, transposed: Array) -> None:
    for start in range(0, len(rows), _GATHERED):
        some = rows[start : start + _GATHERED]
        for j in range(X.columns):
            out = transposed[j, start:]
            for k in range(len(some)):
                out[k] = X.values[np.uint64(some[k] * X.down + j * X.across)] - shift[j]


@compiled(fastmath=REORDER)
def multiply(Z: Features, theta: Array, out: Array) -> None:
    """out = Z theta."""
    values, rows, columns, _, _ = Z.dense
    if not len(values):
        data, indices, indptr = Z.sparse
        for i in range(rows):
            dot = 0.0
            for p in range(indptr[i], indptr[i + 1]):
                dot += data[p] * theta[indices[p]]
            out[i] = dot
        return
    for start in range(0, rows, _CHUNK):
        part = out[start : start + _CHUNK]
        for i in range(len(part)):
            part[i] = theta[columns - 1]
        for j in range(columns - 1):
            column = values[j * rows + start :]
            factor = theta[j]
            for i in range(len(part)):
                part[i] += column[i] * factor


@compiled(fastmath=REORDER)
def add_transposed(Z: Features, factors: Array, out: Array) -> None:
    """out += Z' factors."""
    values, rows, columns, _, _ = Z.dense
    if not len(values):
        data, indices, indptr = Z.sparse
        for i in range(rows):
            for p in range(indptr[i], indptr[i + 1]):
                out[indices[p]] += data[p] * factors[i]
        return
    for j in range(columns):
        column = values[j * rows :]
        dot = 0.0
        for i in range(rows):
            dot += column[i] * factors[i]
        out[j] += dot


@compiled()
def add_gram(Z: Features, weights: Array, panel: Array, gram: Array) -> None:
    """gram += Z' diag(weights) Z. The weights are overwritten."""
    if not len(Z.dense.values):
        add_sparse_rows(Z.sparse, weights, gram)
        return
    for i in range(len(weights)):
        weights[i] = np.sqrt(weights[i])
    for start in range(0, len(weights), DEPTH):
        count = min(DEPTH, len(weights) - start)
        pack(Z.dense, start, count, panel, ZERO)
        weigh_panel(panel, count, weights, start)
        add_panel(panel, count, gram)
