"""Mehrotra's (1992) interior-point method for a working set, on its own kernel matrix.

Each hinge h of `solvers/hinges.py` has an amount a in [0, cost], which adds sign a to its row's
beta. Its slope g = sign (K beta + b) - goal must equal lower - upper, the multipliers of its two
bounds, and the central path has a lower = (cost - a) upper = mu. Eliminating all but beta and b
from Newton's equations leaves K plus a diagonal, so a step costs one Cholesky factorisation.
"""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy import linalg

from truefit.compute.compile import Array
from truefit.compute.threads import checkpoint
from truefit.solvers.hinges import Hinges
from truefit.solvers.kernel_svm.kkt import State, measure_kkt
from truefit.solvers.program import Program

_MOST_STEPS = 40
_FIRST_SHARE = 0.02  # of the costs: a start suits optima near the bounds, or those far below
_FIRST_SLOPE = 10  # the first multipliers, over the goals; smaller ones block the steps
_FIRST_CROSSOVER = 1e-4  # the relative gap from which the active set may be plain to see
_LAST_CROSSOVER = 1e-10
_CROSSOVER_TRIES = 4
_MOSTLY_RIGHT = 0.97  # share of the free amounts within their bounds, for another try
_TO_BOUNDS = 0.995  # the share of the way that a step may go
_EPSILON = float(np.finfo(np.float64).eps)
_JITTER = 1e-13  # relative, on the diagonal: K is only semidefinite to within its rounding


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


class _Bordered:
    """(K + diagonal) x + sides b = values, and sides'x = sums. K is overwritten.

    `sides` has a column of ones for each sum that is kept.
    """

    def __init__(self, K: Array, diagonal: Array | float, sides: Array) -> None:
        np.fill_diagonal(K, K.diagonal() * (1 + _JITTER) + diagonal)
        self.factor = linalg.cho_factor(K.T, lower=True, overwrite_a=True, check_finite=False)
        self.sides = sides
        self.solved_sides = linalg.cho_solve(self.factor, sides, check_finite=False)

    def solve(self, values: Array, sums: Array) -> Array:
        x = linalg.cho_solve(self.factor, values, check_finite=False)
        intercepts = np.linalg.pinv(self.sides.T @ self.solved_sides) @ (x @ self.sides - sums)
        return np.asarray(x - self.solved_sides @ intercepts)


class _Newton:
    """The equations at one iterate."""

    def __init__(self, K: Array, hinges: Hinges, sides: Array, at: _Iterate) -> None:
        self.hinges = hinges
        self.at = at
        self.scaling = 1 / (at.lower / at.amount + at.upper / at.room)
        self.row_scaling = np.bincount(hinges.rows, self.scaling)
        self.system = _Bordered(K.copy(), 1 / self.row_scaling, sides)

    def direction(
        self, slopes: Array, shortfall: Array, low_aim: Array, high_aim: Array
    ) -> _Iterate:
        """Towards these products at the two bounds. The intercepts are found afresh."""
        rows, signs, _, _ = self.hinges
        amount, room, lower, upper = self.at
        free = self.scaling * (low_aim / amount - high_aim / room - slopes)
        pull = np.bincount(rows, signs * free)
        change = self.system.solve(pull / self.row_scaling, shortfall)
        step = free + signs * self.scaling * ((change - pull) / self.row_scaling)[rows]
        d_lower = (low_aim - lower * step) / amount - lower
        d_upper = (high_aim + upper * step) / room - upper
        return _Iterate(step, -step, d_lower, d_upper)


def optimise_by_interior_point(K: Array, state: State, goal: float) -> Array:
    """Betas with the same sums, and a KKT violation within `goal` if float64 allows it."""
    targets = state.residual + K @ state.beta
    program = Program(targets, state.low, state.high, state.epsilon)
    hinges = Hinges.of(program, float(np.median(targets)))
    rows, signs, goals, costs = hinges
    sides = np.column_stack(state.sides).astype(np.float64)
    sums = state.beta @ sides
    sizes = np.sqrt(np.abs(K.diagonal()))
    scale = max(np.abs(goals).mean(), state.residual.std())  # a nu model has no goals
    at = _first_iterate(costs, scale)
    beta = state.beta
    with suppress(np.linalg.LinAlgError):  # the kernel is indefinite, or the path is at its end
        for _ in range(_MOST_STEPS):
            checkpoint()
            beta = np.bincount(rows, signs * at.amount)
            slopes = signs * (K @ beta)[rows] - goals
            shortfall = sums - beta @ sides
            newton = _Newton(K, hinges, sides, at)
            affine = newton.direction(slopes, shortfall, 0 * costs, 0 * costs)
            gap = 2 * len(costs) * at.mu / (scale * at.amount.sum())
            near = gap < _FIRST_CROSSOVER
            trial = _cross_over(K, hinges, sides, sums, at, affine) if near else None
            if trial is not None:
                kkt = measure_kkt(state._replace(beta=trial, residual=targets - K @ trial))
                rounding = _EPSILON * sizes.max() * (np.abs(trial) @ sizes)
                if kkt.violation <= max(goal, rounding):
                    return trial
            if gap < _LAST_CROSSOVER:
                break
            mu = at.moved(affine, min(at.longest_step(affine), 1.0)).mu ** 3 / at.mu**2
            aims = mu - affine.amount * affine.lower, mu - affine.room * affine.upper
            step = newton.direction(slopes, shortfall, *aims)
            at = at.moved(step, min(_TO_BOUNDS * at.longest_step(step), 1.0))
    return beta


def _first_iterate(costs: Array, scale: float) -> _Iterate:
    amount = _FIRST_SHARE * costs
    mu = amount.mean() * _FIRST_SLOPE * scale
    return _Iterate(amount, costs - amount, mu / amount, mu / (costs - amount))


def _cross_over(
    K: Array, hinges: Hinges, sides: Array, sums: Array, at: _Iterate, affine: _Iterate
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
        system = _Bordered(K[np.ix_(rows, rows)], 0.0, sides[rows])
        change = system.solve(signs * goals - (K @ beta)[rows], sums - beta @ sides)
        moved = amount[free] + signs * change
        amount[free] = np.clip(moved, 0.0, costs)
        inside = amount[free] == moved
        if inside.all():
            return np.bincount(hinges.rows, hinges.signs * amount)
        if inside.mean() < _MOSTLY_RIGHT:
            break
        free = free[inside]
    return None
