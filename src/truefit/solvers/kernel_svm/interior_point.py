"""Mehrotra's (1992) interior-point method on a kernel matrix, whole or as a low-rank factor.

Each hinge h of `solvers/hinges.py` has an amount a in [0, cost], which adds sign a to its row's
beta. Its slope g = sign (K beta + b) - goal must equal lower - upper, the multipliers of its two
bounds, and the central path has a lower = (cost - a) upper = mu. Eliminating all but beta and b
from Newton's equations leaves those of `newton_system.py`, which cost one Cholesky factorisation.
"""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from truefit.compute.compile import Array
from truefit.compute.threads import checkpoint
from truefit.solvers.hinges import Hinges
from truefit.solvers.kernel_svm.kkt import State, measure_kkt
from truefit.solvers.kernel_svm.newton_system import Factored, Whole
from truefit.solvers.program import Program

_FIRST_SHARE = 0.02  # of the costs: a start suits optima near the bounds, or those far below
_FIRST_SLOPE = 10  # the first multipliers, over the goals; smaller ones block the steps
_FIRST_CROSSOVER = 1e-4  # the relative gap from which the active set may be plain to see
_LAST_CROSSOVER = 1e-10
_CROSSOVER_TRIES = 4
_MOSTLY_RIGHT = 0.97  # share of the free amounts within their bounds, for another try
_TO_BOUNDS = 0.995  # the share of the way that a step may go
_EPSILON = float(np.finfo(np.float64).eps)


class _Iterate(NamedTuple):
    """Or a direction. All four are positive."""

    amount: Array
    room: Array  # cost - amount
    lower: Array
    upper: Array

    @property
    def mu(self) -> float:
        return float(self.amount @ self.lower + self.room @ self.upper) / (2 * len(self.amount))

    def moved(self, direction: "_Iterate", length: float) -> "_Iterate":
        return _Iterate(*(np.array(self) + length * np.array(direction)))

    def longest_step(self, direction: "_Iterate") -> float:
        return float(1 / max((-np.array(direction) / np.array(self)).max(), 1e-300))


class _Newton:
    """The equations at one iterate, whose betas are `beta`."""

    def __init__(
        self, K: Whole | Factored, hinges: Hinges, sides: Array, at: _Iterate, beta: Array
    ) -> None:
        self.hinges = hinges
        self.at = at
        self.scaling = 1 / (at.lower / at.amount + at.upper / at.room)
        self.row_scaling = np.bincount(hinges.rows, self.scaling)
        self.coupling = (np.bincount(hinges.rows) - 1) / np.bincount(hinges.rows, 1 / self.scaling)
        self.system = K.system(beta, 1 / self.row_scaling, sides)

    def direction(self, shortfall: Array, low_aim: Array, high_aim: Array) -> _Iterate:
        """Towards these products at the two bounds. The intercepts are found afresh."""
        rows, signs, goals, _ = self.hinges
        amount, room, lower, upper = self.at
        pushes = low_aim / amount - high_aim / room + goals
        share = self.scaling / self.row_scaling[rows]
        change = self.system.solve(np.bincount(rows, signs * share * pushes), shortfall)
        # A row's two hinges also move together, by one amount, so that it cancels exactly in beta.
        together = np.bincount(rows, pushes) * self.coupling
        step = together[rows] + signs * share * change[rows]
        d_lower = (low_aim - lower * step) / amount - lower
        d_upper = (high_aim + upper * step) / room - upper
        return _Iterate(step, -step, d_lower, d_upper)


def optimise_by_interior_point(
    K: Whole | Factored, targets: Array, state: State, goal: float
) -> Array:
    """Betas with the state's sums, and a KKT violation within `goal` if float64 allows it."""
    program = Program(targets, state.low, state.high, state.epsilon)
    hinges = Hinges.of(program, float(np.median(targets)))
    rows, signs, _, costs = hinges
    sides = np.column_stack(state.sides).astype(np.float64)
    sums = state.beta @ sides
    at = _first_iterate(costs, max(_scale(K, hinges, _FIRST_SHARE * costs), state.residual.std()))
    beta = state.beta
    with suppress(np.linalg.LinAlgError):  # the kernel is indefinite, or the path is at its end
        for _ in range(K.most_steps):
            checkpoint()
            beta = np.bincount(rows, signs * at.amount)
            shortfall = sums - beta @ sides
            newton = _Newton(K, hinges, sides, at, beta)
            affine = newton.direction(shortfall, 0 * costs, 0 * costs)
            gap = 2 * len(costs) * at.mu / (_scale(K, hinges, at.amount) * at.amount.sum())
            near = gap < _FIRST_CROSSOVER
            trial = _cross_over(K, hinges, sides, sums, at, affine) if near else None
            if trial is not None and _is_optimal(K, targets, state._replace(beta=trial), goal):
                return trial
            if not gap >= _LAST_CROSSOVER:
                break
            mu = at.moved(affine, min(at.longest_step(affine), 1.0)).mu ** 3 / at.mu**2
            aims = mu - affine.amount * affine.lower, mu - affine.room * affine.upper
            step = newton.direction(shortfall, *aims)
            at = at.moved(step, min(_TO_BOUNDS * at.longest_step(step), 1.0))
    return beta


def _scale(K: Whole | Factored, hinges: Hinges, amount: Array) -> float:
    """Of the goals or, for a nu model that has none, of the decision values."""
    if hinges.goals.any():
        return float(np.abs(hinges.goals).mean())
    return float(K.times(np.bincount(hinges.rows, hinges.signs * amount)).std())


def _is_optimal(K: Whole | Factored, targets: Array, state: State, goal: float) -> bool:
    """To within the goal, once each row is allowed the rounding of its own residual."""
    sizes = np.sqrt(np.abs(K.diagonal()))
    rounding = _EPSILON * sizes * (np.abs(state.beta) @ sizes)
    residual = targets - K.times(state.beta)
    for side in state.sides:
        kkt = measure_kkt(state._replace(residual=residual).take(side))
        if not (kkt.up - rounding[side]).max() - (kkt.down + rounding[side]).min() <= goal:
            return False
    return True


def _first_iterate(costs: Array, scale: float) -> _Iterate:
    amount = _FIRST_SHARE * costs
    mu = amount.mean() * _FIRST_SLOPE * scale
    return _Iterate(amount, costs - amount, mu / amount, mu / (costs - amount))


def _cross_over(
    K: Whole | Factored, hinges: Hinges, sides: Array, sums: Array, at: _Iterate, affine: _Iterate
) -> Array | None:
    """The optimum on the active set, which is the bounds that the affine step mostly reaches.

    An amount that then passes a bound joins the set. None if that keeps happening.
    """
    empty = affine.amount < -at.amount / 2
    full = affine.room < -at.room / 2
    amount = np.where(empty, 0.0, np.where(full, hinges.costs, at.amount))
    free = np.flatnonzero(~empty & ~full)
    for _ in range(_CROSSOVER_TRIES):
        beta = np.bincount(hinges.rows, hinges.signs * amount)
        rows, signs, goals, costs = hinges.take(free)
        change = K.settle(rows, beta, signs * goals, sides, sums - beta @ sides)
        moved = amount[free] + signs * change
        amount[free] = np.clip(moved, 0.0, costs)
        inside = amount[free] == moved
        if inside.all():
            return np.bincount(hinges.rows, hinges.signs * amount)
        if inside.mean() < _MOSTLY_RIGHT:
            break
        free = free[inside]
    return None
