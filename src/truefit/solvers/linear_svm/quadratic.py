"""The steps of Newton's method on a loss that is piecewise quadratic in each row's error.

Keerthi and DeCoste (2005), "A modified finite Newton method for fast solution of large scale linear
SVMs". The loss's slope is the row's beta: its centre plus sigma C times the error, brought sigma C
epsilon nearer to zero, and kept inside its bounds. With no centres, no outer bounds and a sigma of
2, that is a squared loss. A row is *free* where beta follows the error. Only free rows are in the
Hessian, so a step has to visit only those that changed their piece.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from truefit.compute.compile import Array, compiled, subroutine
from truefit.solvers.linear_svm.primal import FINITE, Primal
from truefit.solvers.linear_svm.running_sums import (
    RunningSums,
    ShiftedRows,
    add_to_gram,
    add_to_pull,
    multiply,
)
from truefit.solvers.program import Program

SQUARED_SIGMA = 2.0

_UNBOUNDED = 1e200  # times C, for the betas of a squared loss
_FLAT = 0.02  # of its first slope, at which a line search ends
_MOST_TRIALS = 40  # in one line search


class State(NamedTuple):
    """The problem, and all that the steps carry from one to the next."""

    Z: ShiftedRows
    program: Program
    squared: bool
    sums: RunningSums
    theta: Array  # the weights, and then the intercept
    direction: Array
    errors: Array  # from here on, each field has an entry for each row
    beta: Array
    centres: Array
    weights: Array  # in the Gram matrix: C if the row is free, and else 0
    changes: Array  # of the betas, or of the model's values along the direction
    weight_changes: Array
    chosen: Array

    @classmethod
    def at_zero(cls, problem: Primal) -> "State":
        rows, columns = problem.X.shape
        size = columns + 1
        return cls(
            ShiftedRows.of(problem),
            problem.program,
            problem.squared,
            RunningSums.empty(size),
            theta=np.zeros(size),
            direction=np.zeros(size),
            errors=np.array(problem.program.targets, np.float64),
            beta=np.zeros(rows),
            centres=np.zeros(rows),
            weights=np.zeros(rows),
            changes=np.empty(rows),
            weight_changes=np.empty(rows),
            chosen=np.empty(rows, np.uint32),
        )

    def take(self, problem: Primal, rows: Array) -> "State":
        """Some rows, with all the free ones among them. Theta and the sums stay shared."""
        some = replace(problem, X=problem.X[rows], program=problem.program.take(rows))
        vectors = {
            name: getattr(self, name)[rows] for name in self._fields[self._fields.index("errors") :]
        }
        return self._replace(Z=ShiftedRows.of(some), program=some.program, **vectors)

    def put(self, rows: Array, part: "State") -> None:
        """Take back the rows of `take`, and follow the steps that they made."""
        self.beta[rows] = part.beta
        self.centres[rows] = part.centres
        self.weights[rows] = part.weights
        shed_rounding(self)


@subroutine(fastmath=FINITE)
def _beta_at(state: State, sigma: float, i: int, error: float) -> tuple[float, float]:
    """Row i's beta, and its weight in the Gram matrix."""
    _, low, high, epsilon = state.program
    cost = max(high[i], -low[i])
    reach = _UNBOUNDED if state.squared else 1.0
    rising = state.centres[i] + sigma * cost * (error - epsilon)
    falling = state.centres[i] + sigma * cost * (error + epsilon)
    up = min(max(rising, 0.0), reach * high[i])
    down = max(min(falling, 0.0), reach * low[i])
    free = ((up == rising) & (high[i] > 0)) | ((down == falling) & (low[i] < 0))
    return up + down, cost if free else 0.0


@compiled(fastmath=FINITE)
def follow_errors(state: State, sigma: float) -> None:
    """Bring the betas and the sums up to date."""
    beta, weights, chosen = state.beta, state.weights, state.chosen
    free = crossed = 0
    for i in range(len(beta)):
        new_beta, weight = _beta_at(state, sigma, i, state.errors[i])
        state.changes[i] = new_beta - beta[i]
        state.weight_changes[i] = weight - weights[i]
        free += weight != 0
        crossed += weight != weights[i]
        beta[i] = new_beta
        weights[i] = weight
    add_to_pull(state.Z, chosen[: _find(state.changes, chosen)], state.changes, state.sums)
    gained = state.weight_changes
    if crossed > free:  # starting again is quicker, and sheds the rounding of the rows that left
        state.sums.added.fill(0.0)
        state.sums.removed.fill(0.0)
        gained = weights
    add_to_gram(state.Z, chosen[: _find(gained, chosen)], gained, state.sums)


@compiled()
def _find(values: Array, places: Array) -> int:
    """List where the values are not zero, and count them."""
    count = np.uint64(0)
    for i in range(len(values)):
        places[count] = i
        count += np.uint64(values[i] != 0)  # a branch would often be mispredicted
    return int(np.int64(count))


@compiled()
def shed_rounding(state: State) -> None:
    """Compute the errors and the pull afresh, so that they can serve as a proof."""
    multiply(state.Z, state.theta, state.sums.tail, state.errors)
    for i in range(len(state.errors)):
        state.errors[i] = state.program.targets[i] - state.errors[i]
    state.sums.pull.fill(0.0)
    add_to_pull(state.Z, state.chosen[: _find(state.beta, state.chosen)], state.beta, state.sums)


@compiled()
def fill_hessian(sums: RunningSums, sigma: float, hessian: Array) -> None:
    """The loss's, in the upper triangle."""
    for j in range(len(hessian)):
        added, removed, row = sums.added[j, j:], sums.removed[j, j:], hessian[j, j:]
        for k in range(len(row)):
            row[k] = sigma * (added[k] - removed[k])


@compiled()
def advance(state: State, sigma: float, decrement: float, curvature: float, longest: float) -> None:
    """To the least point along the direction, found by Newton's method on the length.

    The objective starts to fall at the rate `decrement`, and the penalty has this `curvature`.
    """
    multiply(state.Z, state.direction, state.sums.tail, state.changes)
    short, long = 0.0, longest
    length = 1.0
    for _ in range(_MOST_TRIALS):
        rise, stiffness = _along(state, sigma, length)
        slope = rise + length * curvature - decrement
        if slope > 0:
            long = length
        else:
            short = length
        if abs(slope) <= _FLAT * decrement or short == long:
            break
        length -= slope / (stiffness + curvature)
        if not short < length < long:
            length = min((short + long) / 2, 4 * max(short, 1.0))
    for j in range(len(state.theta)):
        state.theta[j] += length * state.direction[j]
    for i in range(len(state.errors)):
        state.errors[i] -= length * state.changes[i]


@compiled(fastmath=FINITE)
def _along(state: State, sigma: float, length: float) -> tuple[float, float]:
    """How far the loss's slope has risen at this length, and its curvature there."""
    rise = stiffness = 0.0
    for i in range(len(state.errors)):
        change = state.changes[i]
        beta, weight = _beta_at(state, sigma, i, state.errors[i] - length * change)
        rise += (state.beta[i] - beta) * change
        stiffness += weight * change * change
    return rise, sigma * stiffness
