"""A ridge GLM whose groups of coefficients each learn their own penalty.

    minimise   sum of w_i loss(y_i, eta_i)  +  sum of lambda_g |theta_g|² / 2,   eta = Z theta

Truncated Newton steps alternate with MacKay's (1992) update, lambda_g = phi edf_g / |theta_g|²,
which climbs the marginal likelihood. phi is the dispersion, and edf_g the group's effective degrees
of freedom. Z's columns are orthogonal within a group, so the Hessian's diagonal serves both to
count those and to precondition. Z is only ever applied, so a step costs as much as its stored
entries.

Where rows are repeated measurements, a group that is constant within subjects is judged against the
noise between them, as in a split-plot design: its phi is multiplied by the design effect.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from truefit.compute.compile import Array
from truefit.compute.threads import checkpoint
from truefit.solvers.additive.response import Expansion, Response

_MOST_ROUNDS = 30
_MOST_PRODUCTS = 25  # in one Newton step
_SHRINKAGE = 0.01  # of the residual's square, in one Newton step
_SETTLED = 0.5  # a Newton decrement, in units of log-likelihood
_SETTLED_EDF = 0.02  # the share by which the degrees of freedom may still move
_PRIOR_EDF = 0.5  # how strongly a group's variance is drawn to that of its kind
_FIRST_PENALTY = 10.0  # in rows' curvature
_PENALTY_RANGE = (1e-9, 1e9)  # likewise
_MOST_HALVINGS = 30


class Clusters(NamedTuple):
    of_rows: Array  # each row's subject
    groups: Array  # those that never vary within a subject


class Terms(Protocol):
    """Z. Its first column is the intercept's, which is group 0 and has no penalty."""

    @property
    def groups(self) -> Array:
        """Of each column."""

    @property
    def kinds(self) -> Array:
        """Of each group. Those of one kind have comparable coefficients."""

    @property
    def clusters(self) -> Clusters | None: ...

    def times(self, theta: Array) -> Array: ...

    def transposed_times(self, values: Array) -> Array: ...

    def squares(self, weights: Array) -> Array:
        """About the diagonal of Z'WZ."""


@dataclass(frozen=True)
class Smooth:
    theta: Array  # (outputs, columns)
    eta: Array  # (outputs, rows), held-out rows included
    penalties: Array  # of each group
    edf: float
    dispersion: float


def smooth(
    terms: Terms, response: Response, start: Smooth | None, fixed: Mapping[int, float]
) -> Smooth:
    """`start` is a fit of the first few groups. Some groups' penalties may be `fixed`."""
    fixed = {0: 0.0, **fixed}
    theta = np.zeros((response.loss.outputs, len(terms.groups)))
    theta[:, 0] = response.null_intercepts()
    here = response.expand(terms.times(theta))
    unit = float(response.loss.diagonal(here.curvature).mean())
    penalties = unit * _first_penalties(terms, len(response.y))
    if start is not None:
        theta[:, : start.theta.shape[1]] = start.theta
        penalties[: len(start.penalties)] = start.penalties
    eta = terms.times(theta)
    here = response.expand(eta)
    last_edf = np.inf
    for _ in range(_MOST_ROUNDS):
        checkpoint()
        penalties[list(fixed)] = list(fixed.values())
        l2 = penalties[terms.groups]
        diagonal = terms.squares(response.loss.diagonal(here.curvature)) + 1e-12 * unit
        step, decrement = _newton_step(terms, response, here, theta, l2, diagonal)
        theta, eta, here = line_search(response, here, theta, eta, step, terms.times(step), l2)
        edf = _degrees_of_freedom(terms, diagonal, l2)
        dispersion = response.dispersion(eta, edf.sum())
        fit = Smooth(theta, eta, penalties, float(edf.sum()), dispersion)
        steady = abs(fit.edf - last_edf) < _SETTLED_EDF * fit.edf
        if steady and decrement <= _SETTLED * dispersion:
            break
        last_edf = fit.edf
        penalties = _mackay_penalties(terms, fit, edf)
        if terms.clusters is not None:
            penalties[terms.clusters.groups] *= _design_effect(terms.clusters, here.slopes, edf)
        penalties = np.clip(penalties, *np.multiply(_PENALTY_RANGE, unit))
    return fit


def _first_penalties(terms: Terms, rows: int) -> Array:
    """A group of many columns starts with no more variance than the noise, or it would take all."""
    squares = terms.squares(np.full((1, rows), 1 / rows))[0]
    return np.maximum(np.bincount(terms.groups, squares, len(terms.kinds)), _FIRST_PENALTY)


def _newton_step(
    terms: Terms, response: Response, here: Expansion, theta: Array, l2: Array, diagonal: Array
) -> tuple[Array, float]:
    """By preconditioned conjugate gradients; with the fall in the quadratic model."""
    step = np.zeros_like(theta)
    residual = -terms.transposed_times(here.slopes) - l2 * theta
    direction = residual / (diagonal + l2)
    first_size = size = np.vdot(residual, direction)
    fall = 0.0
    for _ in range(_MOST_PRODUCTS):
        bent = here.curvature * response.loss.felt(here.curvature, terms.times(direction))
        product = terms.transposed_times(bent) + l2 * direction
        curvature = np.vdot(direction, product)
        if not curvature > 0:
            break
        step += size / curvature * direction
        residual -= size / curvature * product
        fall += size * size / curvature / 2
        preconditioned = residual / (diagonal + l2)
        last_size, size = size, np.vdot(residual, preconditioned)
        if size <= _SHRINKAGE * first_size:
            break
        direction = preconditioned + size / last_size * direction
    return step, fall


def line_search(
    response: Response,
    here: Expansion,
    theta: Array,
    eta: Array,
    step: Array,
    shift: Array,
    l2: Array | float,
) -> tuple[Array, Array, Expansion]:
    """Theta, eta and the loss after the longest of ever halved steps that lowers the objective."""
    value = here.loss + np.vdot(l2 * theta, theta) / 2
    for length in 0.5 ** np.arange(_MOST_HALVINGS):
        moved = theta + length * step
        shifted = eta + length * shift
        there = response.expand(shifted)
        if there.loss + np.vdot(l2 * moved, moved) / 2 <= value:
            return moved, shifted, there
    return theta, eta, here


def _degrees_of_freedom(terms: Terms, diagonal: Array, l2: Array) -> Array:
    """Of each group. Several classes have one redundant output."""
    outputs = len(diagonal)
    shares = (diagonal / (diagonal + l2)).sum(axis=0) * max(outputs - 1, 1) / outputs
    return np.bincount(terms.groups, shares, len(terms.kinds))


def _design_effect(clusters: Clusters, slopes: Array, edf: Array) -> float:
    """How many times the variance of a subject's total exceeds that of independent rows."""
    totals = np.array([np.bincount(clusters.of_rows, each) for each in slopes])
    used = edf[clusters.groups].sum() / max(np.count_nonzero(totals), 1)
    ratio = np.vdot(totals, totals) / (np.vdot(slopes, slopes) + 1e-300)
    return float(max(ratio / max(1 - used, 0.1), 1))


def _mackay_penalties(terms: Terms, fit: Smooth, edf: Array) -> Array:
    sizes = np.bincount(terms.groups, (fit.theta**2).sum(axis=0), len(terms.kinds))
    kinds = terms.kinds
    pooled = np.bincount(kinds, sizes)[kinds] / (np.bincount(kinds, edf)[kinds] + 1e-300)
    variances = (sizes + _PRIOR_EDF * pooled) / (edf + _PRIOR_EDF)
    return np.asarray(fit.dispersion / (variances + 1e-200))
