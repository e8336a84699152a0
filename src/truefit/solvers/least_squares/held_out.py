"""Leave-one-out errors of rows whose leverage is too near 1 to be subtracted from it.

Fit ridge regression without any of these rows. Let e be their errors under that fit, and
C = I + W W' the covariance of e, where W is the rows as the fit's factor whitens them. Leaving out
row i alone then gives the error (C⁻¹e)_i / (C⁻¹)_ii, and nothing in that cancels.
"""

from dataclasses import replace

import numpy as np
from scipy import linalg

from truefit.compute.compile import Array
from truefit.compute.matrices import dense
from truefit.data.memory import design_of
from truefit.solvers.least_squares.passes import Passes


def held_out_errors(passes: Passes, held: Array, alphas: Array) -> Array:
    """Each error times the root of its weight, (alphas, held rows, targets)."""
    design = passes.design
    if len(held) == design.weighted_rows:  # some rows must stay
        halves = np.array_split(held, 2)
        return np.concatenate([held_out_errors(passes, half, alphas) for half in halves], axis=1)
    weights = design.row_weights.copy()
    weights[held] = 0.0
    rest = Passes(replace(design, weights=weights), passes.centre)
    rows = design.take(held)
    roots = rows.roots[:, None]
    errors = np.empty((len(alphas), len(held), passes.targets))
    for place, alpha in enumerate(alphas):
        factor = rest.factorise(alpha)
        x_means, y_means = np.split(factor.means, [factor.features])
        X = (dense(rows.X) - x_means) * roots
        e = (rows.targets - y_means) * roots - X @ factor.shortest_solution()[0]
        W = X @ factor.shorten(factor.inverse())
        if factor.centred:
            W = np.hstack([W, roots / np.sqrt(factor.weight)])
        root = _inverse_root(np.vstack([W.T, np.eye(len(held))]))
        norms = np.hypot.reduce(root, axis=1, keepdims=True, initial=0.0)  # squares might underflow
        errors[place] = (root / norms) @ (root.T @ e) / norms
    return errors


def rotated(passes: Passes) -> Passes:
    """Wide rows that have weight, on as many axes as rows. Every ridge fit predicts the same."""
    design = passes.design.present()
    X = dense(design.X).astype(np.float64, copy=False)
    if passes.centre:
        X = X - np.median(X, axis=0)  # a mean would spread a wild value over every row
    X = X[:, _largest_first(X.T)]
    axes = linalg.qr(X.T, mode="economic", pivoting=True)[0]
    return Passes(design_of(X @ axes, design.y, design.weights), passes.centre)


def _inverse_root(matrix: Array) -> Array:
    """F with FF' the inverse of the matrix's Gram matrix."""
    triangle, pivots = linalg.qr(matrix[_largest_first(matrix)], mode="r", pivoting=True)
    inverse = linalg.solve_triangular(triangle[: len(pivots)], np.eye(len(pivots)))
    return np.asarray(inverse[np.argsort(pivots)])


def _largest_first(matrix: Array) -> Array:
    """The order of rows in which pivoted QR keeps the small ones."""
    return np.argsort(-np.abs(matrix).max(axis=1), kind="stable")
