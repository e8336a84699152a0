"""Passes over the rows in ordinary precision: the Gram matrix of Z, and residuals."""

from typing import Any

import numpy as np

from truefit.compute.compile import Array, kernel
from truefit.compute.gram import (
    DEPTH,
    STRIP,
    add_panel,
    add_sparse_rows,
    empty_gram,
    empty_panel,
    weigh_panel,
)
from truefit.compute.matrices import Strided, aligned, compressed, is_sparse
from truefit.compute.simd import LANES, fma, load, splat, store, total
from truefit.solvers.least_squares.batch import Batch, Units, pack_rows

_SPARSE_DENSITY = 0.15  # above this, expanding a block and using vectors is quicker


def stays_sparse(X: Any) -> bool:
    return is_sparse(X) and X.nnz < _SPARSE_DENSITY * X.shape[0] * X.shape[1]


def sparse_units(X: Any, units: Units) -> Units:
    """The same units, but a column keeps its shift only if every row stores a value for it."""
    shift = units.shift.copy()
    shift[: X.shape[1]] *= np.bincount(X.indices, minlength=X.shape[1]) == X.shape[0]
    return Units(shift, units.scale)


def gram_matrix(batch: Batch, units: Units) -> Array:
    """The upper triangle of Z'WZ."""
    if stays_sparse(batch.X):
        return batch.reduce(lambda block: _sparse_gram(block, units), dense=False)

    def summarise(block: Batch) -> Array:
        panel = empty_panel(len(units.shift))
        gram = empty_gram(panel)
        _add_gram(*block.for_kernels(), units, panel, gram)
        return gram

    return batch.reduce(summarise)


def residual_sums(batch: Batch, units: Units, mixes: Array) -> Array:
    """For each row m of `mixes` and r = Z m: a row of Z'Wr, followed by r'Wr."""
    if stays_sparse(batch.X):
        return batch.reduce(lambda block: _sparse_residuals(block, units, mixes), dense=False)

    def summarise(block: Batch) -> Array:
        sums = aligned((len(mixes), mixes.shape[1] + LANES))
        panel, residuals = empty_panel(len(units.shift)), np.empty(DEPTH)
        _add_residuals(*block.for_kernels(), units, mixes, panel, residuals, sums)
        return sums[:, : mixes.shape[1] + 1]

    return batch.reduce(summarise)


@kernel()
def _pack_z(X: Strided, Y: Strided, roots: Array, units: Units, first: int, panel: Array) -> int:
    rows = pack_rows(X, Y, first, panel)
    for strip in range(len(panel)):
        shift, scale = load(units.shift, strip * LANES), load(units.scale, strip * LANES)
        for at in range(strip * STRIP, strip * STRIP + rows * LANES, LANES):
            store(panel, at, (load(panel, at) - shift) * scale)
    if len(roots):
        weigh_panel(panel, rows, roots, first)
    return rows


@kernel()
def _add_gram(
    X: Strided, Y: Strided, roots: Array, units: Units, panel: Array, gram: Array
) -> None:
    for first in range(0, X.rows, DEPTH):
        add_panel(panel, _pack_z(X, Y, roots, units, first, panel), gram)


@kernel()
def _add_residuals(
    X: Strided,
    Y: Strided,
    roots: Array,
    units: Units,
    mixes: Array,
    panel: Array,
    residuals: Array,
    sums: Array,
) -> None:
    width = mixes.shape[1]
    for first in range(0, X.rows, DEPTH):
        rows = _pack_z(X, Y, roots, units, first, panel)
        for m in range(len(mixes)):
            squares = 0.0
            for k in range(rows):
                dot = splat(0.0)
                for strip in range(len(panel)):
                    mix = load(mixes, m * width + strip * LANES)
                    dot = fma(load(panel, strip * STRIP + k * LANES), mix, dot)
                residuals[k] = total(dot)
                squares += residuals[k] * residuals[k]
            sums[m, width] += squares
            for strip in range(len(panel)):
                dot = splat(0.0)
                for k in range(rows):
                    dot = fma(load(panel, strip * STRIP + k * LANES), residuals[k], dot)
                at = m * sums.shape[1] + strip * LANES
                store(sums, at, load(sums, at) + dot)


def _sparse_z(block: Batch, units: Units) -> tuple[Any, Array]:
    """Z's sparse columns and its dense ones (Y, the ones and the padding)."""
    X, (rows, targets), features = block.X, block.Y.shape, block.X.shape[1]
    values = (X.data - units.shift[X.indices]) * units.scale[X.indices]
    rest = np.column_stack([block.Y, np.ones(rows)])
    span = slice(features, features + targets + 1)
    sparse = type(X)((values, X.indices, X.indptr), shape=X.shape)
    return sparse, (rest - units.shift[span]) * units.scale[span]


def _sparse_gram(block: Batch, units: Units) -> Array:
    sparse, rest = _sparse_z(block, units)
    weights = np.ones(len(rest)) if block.weights is None else block.weights
    gram, weighted = np.zeros((len(units.shift),) * 2), rest * weights[:, None]
    add_sparse_rows(compressed(sparse), weights.copy(), gram)
    features, used = sparse.shape[1], sparse.shape[1] + rest.shape[1]
    gram[:used, features:used] = np.vstack([sparse.T @ weighted, rest.T @ weighted])
    return gram


def _sparse_residuals(block: Batch, units: Units, mixes: Array) -> Array:
    sparse, rest = _sparse_z(block, units)
    features, used = sparse.shape[1], sparse.shape[1] + rest.shape[1]
    residuals = sparse @ mixes[:, :features].T + rest @ mixes[:, features:used].T
    weighted = residuals if block.weights is None else residuals * block.weights[:, None]
    sums = np.zeros((len(mixes), mixes.shape[1] + 1))
    sums[:, :used] = np.vstack([sparse.T @ weighted, rest.T @ weighted]).T
    sums[:, -1] = np.einsum("ij,ij->j", residuals, weighted)
    return sums
