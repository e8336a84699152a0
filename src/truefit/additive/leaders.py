"""The few columns of a short table that stand out from the rest, by stepwise selection.

A penalty that hundreds of idle columns share shrinks the useful ones to nothing, and one for each
fits the noise. So only leaders get their own. Orthogonal matching pursuit (Pati, Rezaiifar and
Krishnaprasad 1993) takes more shapes than can count, since useful ones hide each other at first,
and backward elimination ranks them. Each leader must then add Bonferroni's price to the marginal
likelihood of a ridge regression on all the lines. Classes go by least squares too.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from truefit.additive.bases import principal_axes
from truefit.additive.terms import SlotTerms
from truefit.compute.compile import Array
from truefit.solvers.additive.response import Response

_FALSE_LEADERS = 0.2  # expected, among columns of noise
_ROWS_PER_STEP = 3
_MOST_STEPS = 60
_LEAST_GAIN = 0.5  # by slopes, over the ridge's own evidence; correlated columns gain less by luck
_SIGNALS = np.r_[0, np.geomspace(0.01, 1e4, 13)]  # the ridge's variance, over the noise's
_NEGLIGIBLE = 1e-9  # a share of a sum of squares


class _Ridge(NamedTuple):
    axes: Array  # the lines' left singular vectors
    squares: Array  # of their singular values


def find_leaders(terms: SlotTerms, response: Response) -> tuple[Array, Array]:
    """The positions in `terms.knots.numbers` of those that lead by their slopes, and of all."""
    shapes, owners = terms.simple_shapes()
    numbers = len(terms.knots.numbers)
    rows = np.flatnonzero(response.weights)
    roots = np.sqrt(response.weights[rows, None])
    null = np.tile(response.null_intercepts()[:, None], len(response.y))
    residuals = response.expand(null).slopes.T[rows] / roots
    if not numbers or not residuals.any():
        return owners[:0], owners[:0]
    residuals /= np.linalg.norm(residuals)
    Z = (terms.hats[rows] @ shapes).toarray()
    Z -= np.average(Z, axis=0, weights=response.weights[rows])
    Z *= roots
    Z /= np.linalg.norm(Z, axis=0) + _NEGLIGIBLE
    axes = principal_axes(Z[:, :numbers].T)
    ridge = _Ridge(axes, ((axes.T @ Z[:, :numbers]) ** 2).sum(axis=1))
    sloped = _select(Z[:, :numbers], residuals, ridge, _LEAST_GAIN)
    return sloped, np.union1d(sloped, owners[_select(Z, residuals, ridge, 0)])


def _select(Z: Array, residuals: Array, ridge: _Ridge, least_gain: float) -> Array:
    taken = _pursue(Z, residuals)
    ranked = taken[_rank(Z[:, taken], residuals)]
    freedom = max(residuals.shape[1] - 1, 1)
    price = special.chdtri(freedom, _FALSE_LEADERS / Z.shape[1]) / freedom
    evidence = _evidence(ridge, Z[:, ranked], residuals)
    evidence -= price * np.arange(len(evidence))
    evidence[0] *= 1 + least_gain
    return ranked[: evidence.argmax()]


def _pursue(Z: Array, residuals: Array) -> Array:
    """Columns of Z, each of which explains the most of what the earlier ones leave."""
    spanned = np.empty((len(Z), 0))  # orthonormal
    sizes = np.einsum("ij,ij->j", Z, Z)  # of the parts outside that span
    products = Z.T @ residuals
    taken = []
    for _ in range(min(len(Z) // _ROWS_PER_STEP, _MOST_STEPS)):
        gains = (products**2).sum(axis=1) / np.where(sizes**2 > _NEGLIGIBLE, sizes, np.inf)
        best = gains.argmax()
        if gains[best] < _NEGLIGIBLE:
            break
        taken.append(best)
        direction = (Z[:, best] - spanned @ (spanned.T @ Z[:, best])) / np.sqrt(sizes[best])
        spanned = np.column_stack([spanned, direction])
        overlaps = direction @ Z
        sizes -= overlaps**2
        products -= np.outer(overlaps, direction @ residuals)
    return np.array(taken, np.intp)


def _rank(Z: Array, residuals: Array) -> Array:
    """The columns of Z, the most useful first, from dropping the least useful in turn."""
    inverse = np.linalg.inv(Z.T @ Z + _NEGLIGIBLE * np.eye(Z.shape[1]))
    coef = inverse @ Z.T @ residuals
    left = list(range(Z.shape[1]))
    dropped = []
    while left:
        costs = (coef[left] ** 2).sum(axis=1) / inverse.diagonal()[left]
        dropped.append(worst := left.pop(costs.argmin()))
        pivot = inverse[worst] / inverse[worst, worst]
        coef -= np.outer(pivot, coef[worst])
        inverse -= np.outer(pivot, inverse[worst])
    return np.array(dropped[::-1], np.intp)


def _evidence(ridge: _Ridge, ranked: Array, residuals: Array) -> Array:
    """Twice the best log marginal likelihood with no ranked column, with one, and so on."""
    count = ranked.shape[1]
    both = np.hstack([ranked, residuals])
    along = ridge.axes.T @ both
    gram = both.T @ both + _NEGLIGIBLE * np.eye(both.shape[1])
    freedoms = len(both) - 1 - np.arange(count + 1)
    best = np.full(count + 1, -np.inf)
    for variances in np.outer(_SIGNALS, ridge.squares):
        whitened = gram - along.T * (variances / (1 + variances)) @ along
        explained = (np.linalg.cholesky(whitened)[count:] ** 2).sum(axis=0)
        errors = np.cumsum(explained[::-1])[::-1][: count + 1]
        gains = -freedoms * np.diff(np.log(errors), prepend=0)
        best = np.maximum(best, np.cumsum(gains) - np.log1p(variances).sum())
    return best
