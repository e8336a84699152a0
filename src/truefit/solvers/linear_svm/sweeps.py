"""The interior-point method's passes over a block of hinges. Each gives sums that blocks can merge.

A hinge's excess is split into surplus - slack, both positive, and its alpha has the complement
1 - alpha. The KKT conditions ask for alpha surplus = complement slack = 0, and the central path has
both products equal to mu. Eliminating these four from Newton's equations leaves the normal
equations in theta, whose matrix is a Gram matrix with the weights cost x scaling.
"""

from enum import IntEnum, auto
from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from truefit.compute.compile import REORDER, Array, subroutine
from truefit.solvers.hinges import Hinges
from truefit.solvers.linear_svm.products import Features, add_gram, add_transposed, multiply

_FINITE = (*REORDER, "nnan", "ninf", "arcp")


class Phase(IntEnum):
    """What a sweep does, and what it takes for its `vector` and its `amount`."""

    START = auto()  # theta; mu
    ADVANCE = auto()  # nothing; the step's length
    PREDICT = auto()  # the affine-scaling direction
    CORRECT = auto()  # the corrected direction; mu
    SNAP = auto()  # theta; the fraction of the way to a bound that counts as all of it
    SETTLE = auto()  # theta
    PROJECT = auto()  # the direction on the active set


@register_jitable
def makes_gram(phase: int) -> bool:
    return phase == Phase.ADVANCE or phase == Phase.SNAP or phase == Phase.SETTLE


class Iterate(NamedTuple):
    """What each hinge carries from one sweep to the next."""

    alpha: Array
    complement: Array
    surplus: Array
    slack: Array
    d_alpha: Array  # these three are the direction of the next step
    d_surplus: Array
    d_slack: Array
    final_alpha: Array  # on the active set
    final_excess: Array


class System(NamedTuple):
    """The rows' part of the normal equations."""

    gram: Array
    rhs: Array
    second_order: Array  # the right-hand side of Mehrotra's correction


class Workspace(NamedTuple):
    """All that a compiled sweep touches."""

    Z: Features
    hinges: Hinges
    iterate: Iterate
    system: System
    values: Array  # Z times the vector, and then each hinge's factor in `rhs`
    weights: Array  # each hinge's factor in `gram` or in `second_order`
    panel: Array


class Totals(NamedTuple):
    gap: float  # complementarity; from PREDICT, its term in the square of the step
    loss: float
    cost: float  # of all the hinges; from PROJECT, times their alphas
    inverse_step: float  # one over the longest step that stays inside the bounds
    rise: float  # the least that the intercept must rise, or fall; infinite if a hinge is free
    fall: float

    def merge(self, other: "Totals") -> "Totals":
        return Totals(
            self.gap + other.gap,
            self.loss + other.loss,
            self.cost + other.cost,
            max(self.inverse_step, other.inverse_step),
            max(self.rise, other.rise),
            max(self.fall, other.fall),
        )


def sweep(
    work: Workspace, phase: int, vector: Array, amount: float, damping: float
) -> tuple[float, ...]:
    """Fill the workspace's system, and return the fields of `Totals`. It is only run compiled."""
    Z, hinges, iterate, system, values, weights, panel = work
    totals = Totals(0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
    if phase != Phase.ADVANCE:
        multiply(Z, vector, values)
    if phase == Phase.START:
        _start(hinges, iterate, values, amount)
    elif phase == Phase.ADVANCE:
        totals = _advance(hinges, iterate, values, weights, amount)
    elif phase == Phase.PREDICT:
        totals = _predict(hinges, iterate, values, weights)
        system.second_order.fill(0.0)
        add_transposed(Z, weights, system.second_order)
    elif phase == Phase.CORRECT:
        totals = _correct(hinges, iterate, values, amount, damping)
    elif phase == Phase.PROJECT:
        totals = _project(hinges, iterate, values)
    else:
        _settle(hinges, iterate, values, weights, phase == Phase.SNAP, amount)
    if makes_gram(phase):
        system.gram.fill(0.0)
        add_gram(Z, weights, panel, system.gram)
    if phase != Phase.START and phase != Phase.CORRECT:
        system.rhs.fill(0.0)
        add_transposed(Z, values, system.rhs)
    return totals[:]


@subroutine(fastmath=_FINITE)
def _scaling(at: Iterate, i: int) -> float:
    """How far alpha moves for a unit change in the excess."""
    alpha, complement = at.alpha[i], at.complement[i]
    return alpha * complement / (at.surplus[i] * complement + at.slack[i] * alpha)


@subroutine(fastmath=_FINITE)
def _start(hinges: Hinges, at: Iterate, values: Array, mu: float) -> None:
    """Put each hinge on the central path for its present excess."""
    for i in range(len(values)):
        excess = hinges.signs[i] * values[i] - hinges.goals[i]
        smaller = mu + 2 * mu * mu / (np.sqrt(excess * excess + 4 * mu * mu) + abs(excess))
        at.surplus[i] = surplus = smaller + max(excess, 0.0)
        at.slack[i] = slack = smaller - min(excess, 0.0)
        at.alpha[i] = mu / surplus
        at.complement[i] = mu / slack
        at.d_alpha[i] = at.d_surplus[i] = at.d_slack[i] = 0.0


@subroutine(fastmath=_FINITE)
def _advance(hinges: Hinges, at: Iterate, values: Array, weights: Array, step: float) -> Totals:
    """Take the step, and set up Newton's equations at the new point."""
    gap = loss = total_cost = 0.0
    for i in range(len(values)):
        cost = hinges.costs[i]
        at.alpha[i] = alpha = at.alpha[i] + step * at.d_alpha[i]
        at.complement[i] = complement = at.complement[i] - step * at.d_alpha[i]
        at.surplus[i] = surplus = at.surplus[i] + step * at.d_surplus[i]
        at.slack[i] = slack = at.slack[i] + step * at.d_slack[i]
        scaling = _scaling(at, i)
        weights[i] = cost * scaling
        values[i] = cost * hinges.signs[i] * (alpha + scaling * (slack - surplus))
        gap += cost * (alpha * surplus + complement * slack)
        loss += cost * max(slack - surplus, 0.0)
        total_cost += cost
    return Totals(gap, loss, total_cost, inverse_step=0.0, rise=0.0, fall=0.0)


@subroutine(fastmath=_FINITE)
def _predict(hinges: Hinges, at: Iterate, values: Array, weights: Array) -> Totals:
    """The affine-scaling direction, and the right-hand sides that centre it and correct it."""
    curvature = inverse_step = 0.0
    for i in range(len(values)):
        surplus, slack = at.surplus[i], at.slack[i]
        per_alpha, per_complement = 1 / at.alpha[i], 1 / at.complement[i]
        scaling = _scaling(at, i)
        weight = hinges.costs[i] * hinges.signs[i] * scaling
        at.d_alpha[i] = d_alpha = scaling * (slack - surplus - hinges.signs[i] * values[i])
        relative_step = d_alpha * per_alpha  # of alpha
        complement_step = d_alpha * per_complement
        at.d_surplus[i] = d_surplus = -surplus * (1 + relative_step)
        at.d_slack[i] = d_slack = -slack * (1 - complement_step)
        values[i] = weight * (per_alpha - per_complement)
        weights[i] = -weight * (relative_step * d_surplus + complement_step * d_slack)
        curvature += hinges.costs[i] * d_alpha * (d_surplus - d_slack)
        limit = max(
            max(-relative_step, 1 + relative_step), max(complement_step, 1 - complement_step)
        )
        inverse_step = max(inverse_step, limit)
    return Totals(curvature, loss=0.0, cost=0.0, inverse_step=inverse_step, rise=0.0, fall=0.0)


@subroutine(fastmath=_FINITE)
def _correct(hinges: Hinges, at: Iterate, values: Array, mu: float, damping: float) -> Totals:
    """The direction to the central path at `mu`, with `damping` times Mehrotra's correction."""
    inverse_step = 0.0
    for i in range(len(values)):
        surplus, slack = at.surplus[i], at.slack[i]
        per_alpha, per_complement = 1 / at.alpha[i], 1 / at.complement[i]
        predicted = damping * at.d_alpha[i]
        d_surplus = (mu - predicted * at.d_surplus[i]) * per_alpha - surplus
        d_slack = (mu + predicted * at.d_slack[i]) * per_complement - slack
        d_alpha = _scaling(at, i) * (d_surplus - d_slack - hinges.signs[i] * values[i])
        relative_step = d_alpha * per_alpha
        complement_step = d_alpha * per_complement
        at.d_alpha[i] = d_alpha
        at.d_surplus[i] = d_surplus = d_surplus - surplus * relative_step
        at.d_slack[i] = d_slack = d_slack + slack * complement_step
        limit = max(
            max(-relative_step, complement_step), max(-d_surplus / surplus, -d_slack / slack)
        )
        inverse_step = max(inverse_step, limit)
    return Totals(gap=0.0, loss=0.0, cost=0.0, inverse_step=inverse_step, rise=0.0, fall=0.0)


@subroutine()
def _settle(
    hinges: Hinges, at: Iterate, values: Array, weights: Array, snap: bool, fraction: float
) -> None:
    """Newton's equations for putting the free hinges on their kinks, with the rest held still.

    An alpha first snaps to a bound if the predicted direction covers `fraction` of the way there.
    """
    for i in range(len(values)):
        alpha = at.alpha[i] if snap else at.final_alpha[i]
        if snap and at.d_alpha[i] < -fraction * alpha:
            alpha = 0.0
        elif snap and at.d_alpha[i] > fraction * at.complement[i]:
            alpha = 1.0
        scaling = _scaling(at, i) if 0 < alpha < 1 else 0.0
        at.final_alpha[i] = alpha
        at.final_excess[i] = excess = hinges.signs[i] * values[i] - hinges.goals[i]
        weights[i] = hinges.costs[i] * scaling
        values[i] = hinges.costs[i] * hinges.signs[i] * (alpha - scaling * excess)


@subroutine()
def _project(hinges: Hinges, at: Iterate, values: Array) -> Totals:
    """Take that step in full, and sum what is left of complementarity."""
    gap = loss = beta_norm = 0.0
    rise = fall = -np.inf
    for i in range(len(values)):
        sign = hinges.signs[i]
        cost = hinges.costs[i]
        alpha = at.final_alpha[i]
        excess = at.final_excess[i] + sign * values[i]
        if 0 < alpha < 1:
            at.final_alpha[i] = alpha = min(max(alpha - _scaling(at, i) * excess, 0.0), 1.0)
        values[i] = cost * sign * alpha
        gap += cost * max(alpha * excess, (alpha - 1) * excess)
        loss += cost * max(-excess, 0.0)
        beta_norm += cost * alpha
        if 0 < alpha < 1:
            rise = fall = np.inf
        elif (sign > 0) == (alpha == 0):
            rise = max(rise, -sign * excess)
        else:
            fall = max(fall, sign * excess)
    return Totals(gap, loss, beta_norm, inverse_step=0.0, rise=rise, fall=fall)
