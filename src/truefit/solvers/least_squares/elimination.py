"""Pivoted Cholesky elimination of the moments, in double-double throughout.

The column of ones goes first, which centres the rest. Each later step takes the column whose
remainder stands highest above its noise. A remainder within the rounding of the columns that it
came from marks a dependent column, unless it plainly explains a target, which rounding cannot.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from truefit.compute.compile import ZERO, Array, compiled, subroutine
from truefit.compute.double_double import Pair, less_product, quotient
from truefit.compute.matrices import NotFiniteError
from truefit.compute.threads import checkpoint
from truefit.solvers.least_squares.factor import MOST_PENALTY, Factor
from truefit.solvers.least_squares.moments import Moments
from truefit.solvers.rank import ARITHMETIC_NOISE, EPSILON, noise_levels

_TELLING = 40.0  # twice the log of a likelihood ratio that chance reaches once in a billion times
_LEAST_GAIN = 1e-10  # of a target's squares: less may be the target's own share of the rounding
_NEAR_NOISE = 16  # times the noise of all columns, in squares: a pivot under it is examined
_STEPS_PER_CALL = 64  # between chances for Ctrl-C


class _State(NamedTuple):
    """Where an array has a first axis of two, it holds high and low parts."""

    lead: int  # 1 if the ones are eliminated first, and 0 if they play no part
    observations: int
    order: Array  # the ones, the pivots so far, the other features, the targets
    rows: Array  # of the eliminated matrix, with its columns in `order`
    remainders: Array  # of the diagonal of Z'WZ
    norms: Array  # of the columns of Z
    noise: Array  # of each feature
    set_aside: Array  # whether each feature's remainder has proved to be rounding


def factorise(moments: Moments, alpha: float) -> Factor:
    features = moments.features
    state = _start(moments, alpha)
    lead = state.lead
    steps = 0
    for stop in range(_STEPS_PER_CALL, features + lead + _STEPS_PER_CALL, _STEPS_PER_CALL):
        checkpoint()
        steps = _eliminate(moments.sums, state, np.empty(stop), steps, min(stop, features + lead))
    slopes = np.empty((2, steps, len(state.order) - steps))
    triangle = np.zeros((steps - lead, steps - lead))
    intercepts = np.zeros(moments.targets)
    residual_norms = np.zeros(moments.targets)
    means = np.zeros(len(moments.shift))
    _finish(
        state, moments.shift, moments.scale, slopes, triangle, intercepts, residual_norms, means
    )
    return Factor(
        basis=state.order[lead:steps],
        dependent=state.order[steps : features + lead],
        triangle=triangle,
        slopes=slopes[0, lead:],
        intercepts=intercepts,
        residual_norms=residual_norms,
        means=means,
        noise=state.noise / moments.scale[:features],
        rounding=moments.rounding,
        weight=float(moments.sums[0, -1, -1]),
        rows=moments.rows,
        centred=moments.centred,
        alpha=alpha,
    )


def moments_of(factor: Factor) -> Moments:
    """The reverse: moments that stand for the fitted rows, so that more rows can join them."""
    X, Y = factor.reduced()
    X = np.vstack([X, np.zeros((Y.shape[1], factor.features))])
    moments = Moments.of(X, np.vstack([Y, np.diag(factor.residual_norms)]), centre=False)
    moments.sums[:, :, -1] = 0.0  # these rows are deviations, and their shift is the mean
    moments.sums[0, -1, -1] = factor.weight
    features = np.arange(factor.features)
    scale = moments.scale[features]
    moments.sums[0, features, features] -= factor.alpha * scale * scale
    return replace(
        moments,
        shift=factor.means,
        rounding=factor.rounding,
        rows=factor.rows,
        centred=factor.centred,
    )


def _start(moments: Moments, alpha: float) -> _State:
    features = moments.features
    ones = len(moments.shift)
    lead = int(moments.centred)
    order = np.arange(-lead, ones)
    order[:lead] = ones
    remainders = np.empty((2, ones + 1))
    norms = np.empty(ones + 1)
    raw_norms = np.empty(features)
    if not _measure(
        moments.sums, moments.shift, moments.scale, alpha, remainders, norms, raw_norms
    ):
        raise NotFiniteError
    noise = noise_levels(moments.rounding, raw_norms, norms[:features])
    rows = np.zeros((2, features + lead, ones + lead))
    return _State(
        lead, moments.rows, order, rows, remainders, norms, noise, np.zeros(features, bool)
    )


@compiled()
def _measure(
    sums: Array,
    shift: Array,
    scale: Array,
    alpha: float,
    diagonal: Array,
    norms: Array,
    raw_norms: Array,
) -> bool:
    """The penalised diagonal, and the norms with and without the shift. False if not finite."""
    weight = sums[0, -1, -1]
    for j in range(len(norms)):
        if not sums[0, j, j] < np.inf:
            return False
        squares = max(sums[0, j, j], 0.0)
        norms[j] = np.sqrt(squares)
        penalty = 0.0
        if j < len(raw_norms):
            penalty = min(alpha * scale[j] * scale[j], MOST_PENALTY)
            mean = sums[0, j, -1] / weight
            centred = np.sqrt(max(squares - mean * mean * weight, 0.0))
            raw_norms[j] = np.hypot(centred, (shift[j] * scale[j] + mean) * np.sqrt(weight))
        diagonal[0, j], diagonal[1, j] = less_product(_at(sums, j, j), (penalty, 0.0), (-1.0, 0.0))
    return True


@subroutine()
def _at(pairs: Array, i: int, j: int) -> Pair:
    return pairs[0, i, j], pairs[1, i, j]


@compiled()
def _take_away(pairs: Array, into: int, multiple: Pair, source: int, first: int) -> None:
    """Row `into` -= multiple * row `source`, from column `first` on."""
    high, low = pairs[0, into, first:], pairs[1, into, first:]
    other_high, other_low = pairs[0, source, first:], pairs[1, source, first:]
    for j in range(len(high)):
        high[j], low[j] = less_product((high[j], low[j]), multiple, (other_high[j], other_low[j]))


@compiled()
def _eliminate(sums: Array, state: _State, scratch: Array, done: int, stop: int) -> int:
    """Take steps `done` to `stop`, or fewer if the rank is reached, and return the steps taken."""
    k = done
    while k < stop:
        pivot, height = (k, np.inf) if k < state.lead else _choose_pivot(state, k)
        if height == 0:
            return k
        _form_row(sums, state, k, pivot)
        if height * height < _NEAR_NOISE * len(state.noise) and _sets_aside(state, k, scratch):
            continue
        high, low = state.remainders[0], state.remainders[1]
        for p in range(k + 1, len(state.order)):
            j = state.order[p]
            entry = _at(state.rows, k, p)
            multiple = quotient(entry, _at(state.rows, k, k))
            high[j], low[j] = less_product((high[j], low[j]), multiple, entry)
        k += 1
    return stop


@subroutine()
def _choose_pivot(state: _State, k: int) -> tuple[int, float]:
    """Its place in the order, and its remainder over its noise: zero if there is none."""
    pivot = k
    height = 0.0
    for p in range(k, len(state.noise) + state.lead):
        j = state.order[p]
        left = np.sqrt(state.remainders[0, j])
        eligible = left > ARITHMETIC_NOISE * state.norms[j] and not state.set_aside[j]
        if eligible and left / state.noise[j] > height:
            pivot = p
            height = left / state.noise[j]
    return pivot, height


@subroutine()
def _form_row(sums: Array, state: _State, k: int, pivot: int) -> None:
    order = state.order
    rows = state.rows
    order[k], order[pivot] = order[pivot], order[k]
    for part in range(2):
        for i in range(k):
            rows[part, i, k], rows[part, i, pivot] = rows[part, i, pivot], rows[part, i, k]
        for p in range(k + 1, len(order)):
            rows[part, k, p] = sums[part, min(order[k], order[p]), max(order[k], order[p])]
        rows[part, k, k] = state.remainders[part, order[k]]
    for i in range(k):
        _take_away(rows, k, quotient(_at(rows, i, k), _at(rows, i, i)), i, k + 1)


@subroutine()
def _sets_aside(state: _State, k: int, mix: Array) -> bool:
    """Set pivot k aside if it is within the noise of the mix of columns that nearly makes it."""
    rows = state.rows[0]
    column = state.order[k]
    squares = state.noise[column] * state.noise[column]
    for i in range(k - 1, state.lead - 1, -1):
        left = rows[i, k]
        for p in range(i + 1, k):
            left -= rows[i, p] * mix[p]
        mix[i] = left / rows[i, i]
        noise = mix[i] * state.noise[state.order[i]]
        squares += noise * noise
    if rows[k, k] > squares:
        return False
    if _explains_a_target(state, k):  # the noise was overrated, so every column gets another look
        for j in range(len(state.noise)):
            state.noise[j] = ARITHMETIC_NOISE * state.norms[j]
            state.set_aside[j] = False
        return False
    state.noise[column] = np.sqrt(squares)
    state.set_aside[column] = True
    return True


@subroutine()
def _explains_a_target(state: _State, k: int) -> bool:
    """A likelihood-ratio test of pivot k, for each target."""
    freedom = state.observations - k - 1
    if freedom < 1:
        return False
    for p in range(len(state.noise) + state.lead, len(state.order)):
        target = state.order[p]
        gain = state.rows[0, k, p] * state.rows[0, k, p] / state.rows[0, k, k]
        by_chance = -np.expm1(-_TELLING / freedom) * state.remainders[0, target]
        if gain > max(by_chance, _LEAST_GAIN * state.norms[target] * state.norms[target]):
            return True
    return False


@subroutine()
def _substitute(rows: Array, slopes: Array) -> None:
    """Regress each column that was not eliminated on those that were."""
    _, steps, others = slopes.shape
    for k in range(steps - 1, -1, -1):
        for c in range(others):
            slopes[0, k, c], slopes[1, k, c] = _at(rows, k, steps + c)
        for i in range(k + 1, steps):
            _take_away(slopes, k, _at(rows, k, i), i, ZERO)
        for c in range(others):
            slopes[0, k, c], slopes[1, k, c] = quotient(_at(slopes, k, c), _at(rows, k, k))


@subroutine()
def _find_intercepts(
    state: _State, shift: Array, scale: Array, slopes: Array, intercepts: Array, means: Array
) -> None:
    """And the means. Taking the shift back needs all the digits."""
    _, steps, others = slopes.shape
    for p in range(1, len(state.order)):
        j = state.order[p]
        means[j] = shift[j] + state.rows[0, 0, p] / state.rows[0, 0, 0] / scale[j]
    for target in range(len(intercepts)):
        c = others - len(intercepts) + target
        j = state.order[steps + c]
        intercept = less_product(_at(slopes, 0, c), (shift[j] * scale[j], 0.0), (-1.0, 0.0))
        for k in range(1, steps):
            i = state.order[k]
            intercept = less_product(intercept, (shift[i] * scale[i], 0.0), _at(slopes, k, c))
        intercepts[target] = intercept[0] / scale[j]


@compiled()
def _finish(
    state: _State,
    shift: Array,
    scale: Array,
    slopes: Array,
    triangle: Array,
    intercepts: Array,
    residual_norms: Array,
    means: Array,
) -> None:
    """Fill in the arrays of the factor, in the data's own units."""
    _substitute(state.rows, slopes)
    if state.lead:
        _find_intercepts(state, shift, scale, slopes, intercepts, means)
    _, steps, others = slopes.shape
    order = state.order
    for k in range(state.lead, steps):
        for c in range(others):
            slopes[0, k, c] *= scale[order[k]] / scale[order[steps + c]]
        root = np.sqrt(state.rows[0, k, k])
        for p in range(k, steps):
            triangle[k - state.lead, p - state.lead] = state.rows[0, k, p] / root / scale[order[p]]
    for target in range(len(residual_norms)):
        j = len(state.noise) + target
        left = np.sqrt(max(state.remainders[0, j], 0.0))
        if left > EPSILON * state.norms[j]:  # less is the arithmetic's own rounding
            residual_norms[target] = left / scale[j]
