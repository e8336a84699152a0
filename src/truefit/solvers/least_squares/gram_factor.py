"""The quick factorisation: LAPACK's Cholesky of the float64 Gram matrix, checked as it goes.

Rounding in the Gram matrix reaches the answer multiplied by its condition number. Where that costs
digits, one step of iterative refinement wins them back: the corrected seminormal equations of
Björck (1987). The same pass proves that the columns which look dependent really are.
"""

from typing import NamedTuple

import numpy as np

from truefit.compute.compile import Array, compiled
from truefit.solvers.least_squares import cholesky
from truefit.solvers.least_squares.factor import MOST_PENALTY, Factor
from truefit.solvers.least_squares.gram import Gram
from truefit.solvers.rank import ARITHMETIC_NOISE

_LEAST_UNEXPLAINED = 1e-6  # below this share, the residual sum is lost in the target's own
_MOST_MAGNIFIED_NOISE = 0.01  # of a column's square: past it, the rank needs a closer look


class _Basis(NamedTuple):
    """Well-separated columns, and the Cholesky factor of their Gram matrix at unit norms."""

    columns: Array
    norms: Array
    triangle: Array
    condition: float

    def solve(self, right: Array) -> Array:
        return cholesky.solve(self.triangle, right / self.norms[:, None]) / self.norms[:, None]


class _Regression(NamedTuple):
    """Of the other columns of Z on the basis."""

    slopes: Array
    intercepts: Array
    residual_squares: Array


def factorise(gram: Gram, alpha: float) -> Factor | None:
    """None if float64 cannot give the digits, or cannot prove the rank."""
    shift, scale = gram.centring
    features = gram.design.columns
    penalties = np.zeros(len(scale))
    with np.errstate(over="ignore"):
        penalties[:features] = np.minimum(alpha * scale[:features] * scale[:features], MOST_PENALTY)
    basis = _choose_basis(gram, penalties)
    if basis is None:
        return None
    kept = basis.columns
    others = np.flatnonzero(np.bincount(kept, minlength=len(scale)) == 0)
    fit = _regress(gram, basis, others, penalties)
    cancelled = fit.residual_squares < _LEAST_UNEXPLAINED * gram.squares[others]
    if basis.condition > cholesky.HARMLESS_CONDITION or cancelled.any():
        fit = _refine(gram, basis, others, penalties, fit)
    nullity = features - len(kept)
    dependent = others[:nullity]
    if (fit.residual_squares[:nullity] > ARITHMETIC_NOISE**2 * gram.squares[dependent]).any():
        return None
    with np.errstate(over="ignore", invalid="ignore"):  # `Factor.dependence` names the columns
        slopes = fit.slopes * (scale[kept, None] / scale[others])
        intercepts = shift[others] + fit.intercepts / scale[others] - shift[kept] @ slopes
    return Factor(
        basis=kept,
        dependent=dependent,
        triangle=np.multiply(basis.triangle, basis.norms / scale[kept], out=basis.triangle),
        slopes=slopes,
        intercepts=intercepts[nullity:],
        residual_norms=np.sqrt(np.maximum(fit.residual_squares[nullity:], 0.0)) / scale[features:],
        means=shift + gram.means / scale,
        noise=gram.noise / scale[:features],
        rounding=gram.rounding,
        weight=gram.weight,
        rows=gram.design.weighted_rows,
        centred=gram.centre,
        alpha=alpha,
    )


def _choose_basis(gram: Gram, penalties: Array) -> _Basis | None:
    varying = (gram.centred_squares + penalties)[: len(gram.noise)] > gram.noise**2
    columns = np.flatnonzero(varying)
    if not len(columns):
        return None
    norms = np.sqrt(gram.squares + penalties)

    def scaled() -> Array:
        out = np.empty((len(columns), len(columns)))
        _centre_and_scale(gram.matrix, columns, gram.means, penalties, 1 / norms[columns], out)
        return out

    triangle = cholesky.factorise(scaled())
    if triangle is None or triangle.diagonal().min() ** 2 < cholesky.SUSPECT_PIVOT:
        independent, triangle = cholesky.factorise_pivoted(scaled())
        columns = columns[independent]
    if not len(columns):
        return None
    condition = cholesky.estimate_condition(triangle)
    noise = (gram.noise[columns] / norms[columns]).max()
    sound = (
        condition < cholesky.REFINABLE_CONDITION and condition * noise**2 <= _MOST_MAGNIFIED_NOISE
    )
    return _Basis(columns, norms[columns], triangle, condition) if sound else None


def _regress(gram: Gram, basis: _Basis, others: Array, penalties: Array) -> _Regression:
    kept = basis.columns
    products = gram.matrix[np.minimum.outer(kept, others), np.maximum.outer(kept, others)]
    products -= gram.weight * np.outer(gram.means[kept], gram.means[others])
    slopes = basis.solve(products)
    left = (gram.centred_squares + penalties)[others] - np.einsum("ij,ij->j", products, slopes)
    return _Regression(slopes, gram.means[others] - gram.means[kept] @ slopes, left)


def _refine(
    gram: Gram, basis: _Basis, others: Array, penalties: Array, fit: _Regression
) -> _Regression:
    kept = basis.columns
    mixes = np.zeros((len(others), len(gram.matrix)))
    mixes[range(len(others)), others] = 1.0
    mixes[:, kept] = -fit.slopes.T
    mixes[:, -1] = -fit.intercepts
    sums = gram.residual_sums(mixes)
    totals, squares = sums[:, -2:].T
    mean = totals / gram.weight if gram.centre else 0.0
    gradient = sums[:, kept].T - np.outer(gram.means[kept], totals)
    gradient -= penalties[kept, None] * fit.slopes
    step = basis.solve(gradient)
    left = squares + mixes[:, :-1] ** 2 @ penalties - gram.weight * mean**2
    left -= np.einsum("ij,ij->j", gradient, step)
    return _Regression(fit.slopes + step, fit.intercepts + mean - gram.means[kept] @ step, left)


@compiled()
def _centre_and_scale(
    gram: Array, kept: Array, means: Array, penalties: Array, scales: Array, out: Array
) -> None:
    """The upper triangle of the centred, penalised, scaled Gram matrix of the `kept` columns."""
    weight = gram[-1, -1]
    for p in range(len(kept)):
        i = kept[p]
        for q in range(np.uint64(p), np.uint64(len(kept))):
            j = np.uint64(kept[q])
            out[p, q] = (gram[i, j] - weight * means[i] * means[j]) * (scales[p] * scales[q])
        out[p, p] += penalties[i] * scales[p] * scales[p]
