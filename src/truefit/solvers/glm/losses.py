"""The losses: half a row's deviance, as a function of its linear predictor eta.

Arrays with a value for each row have a first axis for the outputs, of which only the multinomial
loss has more than one. Weights are always given.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from scipy import special

from truefit.compute.compile import REORDER, Array, compiled
from truefit.compute.elementary import exponentiate, log1p_of_fraction
from truefit.data.design import MemoryDesign
from truefit.data.memory import design_of
from truefit.solvers.lasso.active_set import mirror

_EPSILON = float(np.finfo(float).eps)
_EXPANDED_VALUES = 1 << 18  # of the rows times their probabilities, held at once


class Derivatives(NamedTuple):
    loss: float  # the weighted sum, less `Loss.constant`
    slopes: Array  # of each row's weighted loss
    curvature: Array  # its second derivative, or what a loss of several outputs makes that from


class Loss(ABC):
    outputs = 1
    log_link = False
    is_smooth = True  # its curvature has no jumps

    @abstractmethod
    def derivatives(self, y: Array, weights: Array, eta: Array) -> Derivatives:
        """May overwrite eta."""

    @abstractmethod
    def link(self, means: Array) -> Array:
        """The eta that predicts these means."""

    def totals(self, y: Array, weights: Array) -> Array:
        """The weighted sum of the targets, for each output."""
        return np.array([weights @ y])

    def constant(self, y: Array, weights: Array) -> float:
        """The part of the loss that does not depend on eta."""
        return 0.0

    def typical_curvature(self, mean: float) -> float:
        """Of a row of weight 1 that is predicted to be the mean of y."""
        return 1.0

    def felt(self, curvature: Array, shifts: Array) -> Array:
        """The part of a move in eta that counts. Times the curvature, it is the slopes' change."""
        return shifts

    def diagonal(self, curvature: Array) -> Array:
        """Each slope's derivative by its own eta."""
        return curvature

    def hessian(self, design: MemoryDesign, curvature: Array) -> Array:
        """The upper triangle of the Hessian for [Z, ones], one output after another."""
        return design.gram(curvature[0])


class Binomial(Loss):
    """log(1 + exp(eta)) - y eta, for y of 0 or 1."""

    def derivatives(self, y: Array, weights: Array, eta: Array) -> Derivatives:
        curvature = np.empty_like(eta)
        loss = _binomial(y, weights, eta[0], curvature[0])
        return Derivatives(loss, eta, curvature)

    def link(self, means: Array) -> Array:
        return np.asarray(special.logit(np.clip(means, _EPSILON, 1 - _EPSILON)))


@compiled(fastmath=REORDER)
def _binomial_from_odds(y: Array, weights: Array, eta: Array, odds: Array) -> float:
    """From the odds of the less likely class, which keep their digits in the tails."""
    loss = 0.0
    for i in range(len(y)):
        sign = 2.0 * y[i] - 1.0
        margin = sign * eta[i]
        likelier = 1.0 / (1.0 + odds[i])
        unlikelier = odds[i] * likelier
        loss += weights[i] * (max(-margin, 0.0) + log1p_of_fraction(odds[i]))
        eta[i] = -sign * weights[i] * (unlikelier if margin > 0 else likelier)
        odds[i] = weights[i] * likelier * unlikelier
    return loss


@compiled()
def _binomial(y: Array, weights: Array, eta: Array, curvature: Array) -> float:
    """The loss. The slopes replace eta."""
    for i in range(len(y)):
        curvature[i] = -abs(eta[i])
    exponentiate(curvature)
    return _binomial_from_odds(y, weights, eta, curvature)


@dataclass(frozen=True)
class Multinomial(Loss):
    """log(sum of exp(eta_k)) - eta_y. Its curvature is the weight times each probability."""

    outputs: int

    def derivatives(self, y: Array, weights: Array, eta: Array) -> Derivatives:
        curvature = np.empty_like(eta)
        scratch = np.empty((3, len(y)))
        loss = _multinomial(y, weights, eta, curvature, scratch[0], scratch[1], scratch[2])
        return Derivatives(loss + float(weights @ np.log1p(scratch[0])), eta, curvature)

    def link(self, means: Array) -> Array:
        logs = np.log(np.maximum(means, _EPSILON))  # a fold may lack a class
        return np.asarray(logs - logs.mean())

    def totals(self, y: Array, weights: Array) -> Array:
        return np.bincount(y, weights, self.outputs)

    def felt(self, curvature: Array, shifts: Array) -> Array:
        """Centred twice, since the first leaves a nearly certain class nothing but rounding."""
        weights = _weights_of(curvature)
        for _ in range(2):
            shifts = shifts - np.einsum("kn,kn->n", curvature, shifts) / weights
        return shifts

    def diagonal(self, curvature: Array) -> Array:
        return np.asarray(curvature * (1 - curvature / _weights_of(curvature)))

    def hessian(self, design: MemoryDesign, curvature: Array) -> Array:
        """Block (k, l) is -Z' diag(w p_k p_l) Z, and each row of blocks sums to zero."""
        classes, width = self.outputs, design.columns + 1
        roots = curvature / np.sqrt(_weights_of(curvature))
        products = np.zeros((classes * width + 1,) * 2)
        chunk = max(_EXPANDED_VALUES // (classes * width), 2 * classes * width)
        for first in range(0, design.rows, chunk):
            part = design.take(slice(first, first + chunk)).densified()
            Z = np.ones((width, part.rows))
            Z[:-1] = part.matrix().T
            expanded = (roots[:, None, first : first + chunk] * Z).reshape(-1, part.rows)
            products -= design_of(expanded.T, part.y).gram()
        mirror(products)
        blocks = products[:-1, :-1].reshape(classes, width, classes, width)
        own = np.arange(classes)
        blocks[own, :, own] = 0.0
        blocks[own, :, own] = -blocks.sum(axis=2)
        return np.asarray(blocks.reshape(classes * width, -1))


@compiled(fastmath=("contract",))
def _multinomial(
    y: Array, weights: Array, eta: Array, curvature: Array, rest: Array, own: Array, factors: Array
) -> float:
    """The slopes replace eta. Each row's loss is log(1 + rest) more than the sum returned."""
    classes, rows = eta.shape
    highest = factors
    highest.fill(-np.inf)
    for k in range(classes):
        for i in range(rows):
            highest[i] = eta[k, i] if eta[k, i] > highest[i] else highest[i]
    loss = 0.0
    for i in range(rows):
        loss += weights[i] * (highest[i] - eta[y[i], i])
    rest.fill(0.0)
    for k in range(classes):
        odds = curvature[k]
        for i in range(rows):
            odds[i] = eta[k, i] - highest[i]
        exponentiate(odds)
        # Summing the other classes apart keeps the digits of a row that is nearly certain.
        for i in range(rows):
            rest[i] += 0.0 if y[i] == k else odds[i]
            own[i] = odds[i] if y[i] == k else own[i]
    for i in range(rows):
        factors[i] = weights[i] / (rest[i] + own[i])
    for k in range(classes):
        for i in range(rows):
            eta[k, i] = factors[i] * (-rest[i] if y[i] == k else curvature[k, i])
            curvature[k, i] *= factors[i]
    for i in range(rows):
        rest[i] += own[i] - 1.0
    return loss


def _weights_of(curvature: Array) -> Array:
    return np.asarray(np.maximum(curvature.sum(axis=0), np.finfo(float).tiny))


@dataclass(frozen=True)
class Tweedie(Loss):
    """mu^(2-p) / (2-p) - y mu^(1-p) / (1-p), for a variance of mu^p (Jørgensen 1987).

    The powers 0, 1 and 2 are the Gaussian, Poisson and gamma losses. The "positive" curvature is
    the observed one where the loss is convex in eta, and elsewhere the expected one.
    """

    power: float
    log_link: bool = True
    curvature: Literal["observed", "expected", "positive"] = "positive"

    def derivatives(self, y: Array, weights: Array, eta: Array) -> Derivatives:
        if self.log_link:
            return self._of_logarithm(y, weights, eta)
        if self.power == 0:
            residuals = eta - y
            slopes = weights * residuals
            return Derivatives(float(np.vdot(slopes, residuals)) / 2, slopes, weights[None])
        loss, slopes, curvature = self._of_logarithm(y, weights, np.log(eta))
        if self.curvature == "observed":
            curvature = curvature - slopes
        inside = bool((eta > 0).all())
        return Derivatives(loss if inside else np.inf, slopes / eta, curvature / eta**2)

    def _of_logarithm(self, y: Array, weights: Array, eta: Array) -> Derivatives:
        rising, rising_loss = _power_term(2 - self.power, weights, eta)
        falling, falling_loss = _power_term(1 - self.power, weights * y, eta)
        convex = self.log_link and 1 < self.power <= 2
        if self.curvature == "observed" or (self.curvature == "positive" and convex):
            curvature = (2 - self.power) * rising + (self.power - 1) * falling
        else:
            curvature = rising
        return Derivatives(rising_loss - falling_loss, rising - falling, curvature)

    def link(self, means: Array) -> Array:
        return np.log(np.where(means > 0, means, _EPSILON)) if self.log_link else means

    def typical_curvature(self, mean: float) -> float:
        exponent = 2 - self.power if self.log_link else -self.power
        return abs(mean) ** exponent if mean else 1.0

    def constant(self, y: Array, weights: Array) -> float:
        if self.power == 0 and not self.log_link:
            return 0.0
        positive = np.flatnonzero(y > 0)  # the others' least loss is zero
        exact = np.log(y[positive])[None]
        return -self._of_logarithm(y[positive], weights[positive], exact).loss


def _power_term(exponent: float, factors: Array, eta: Array) -> tuple[Array, float]:
    """factor mu^exponent for each row, and the sum of its integrals over eta."""
    if exponent == 0:
        return factors[None], float(factors @ eta[0])
    terms = exponent * eta
    exponentiate(terms[0])
    terms *= factors
    return terms, float(terms.sum()) / exponent
