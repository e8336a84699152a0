"""Sequential minimal optimisation (SMO) of one working set, whose kernel matrix is a `Block`.

Each step raises the beta with the largest up slope, and lowers the one that then promises most by
the second-order rule of Fan, Chen and Lin (2005). `kkt.py` defines the slopes, and the sides,
which take turns.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from truefit.compute import simd
from truefit.compute.compile import ZERO, Array, compiled, frozen, subroutine
from truefit.compute.matrices import aligned, round_up
from truefit.compute.simd import LANES, fma, larger, load, load_doubles, splat, store, tagged
from truefit.solvers.kernel_svm import dense
from truefit.solvers.kernel_svm.formula import LINEAR, Formula
from truefit.solvers.kernel_svm.kkt import BARRED, State, slope_offsets

_MOSTLY_BOUND = 0.5  # share of the support at its bound, past which the betas grow with C
_FLAT = 1e-12  # stands in for a curvature that is zero or negative: LIBSVM's tau


class RowSource(NamedTuple):
    """K(i, j) is `matrix[rows[i], columns[j]]` or, with no matrix, the formula at the points.

    One type serves both, so that SMO compiles once for each precision.
    """

    formula: Formula
    points: dense.Pack
    matrix: Array
    rows: Array
    columns: Array


class Block(NamedTuple):
    """Row i is `values[slots[i]]`. Until SMO needs it, its slot is -1 and it is in the source."""

    values: Array
    slots: Array
    diagonal: Array
    source: RowSource
    scratch: Array


@cache
def empty_source(dtype: np.dtype) -> RowSource:
    nothing = np.empty(0, np.int64)
    matrix = frozen(np.empty((0, 0), dtype))
    return RowSource(LINEAR, dense.empty_pack(0, 0, dtype), matrix, nothing, nothing)


def new_block(values: Array, diagonal: Array, source: RowSource | None = None) -> Block:
    """Without a source, `values` holds the whole matrix already."""
    size = len(diagonal)
    slots = np.arange(size) if source is None else np.full(size, -1)
    padded = np.zeros(values.shape[1])
    padded[:size] = diagonal
    # The spare vector keeps the scratch rows out of each other's cache sets.
    scratch = aligned((5, round_up(size, 2 * LANES) + LANES), zero=False)
    return Block(values, slots, padded, source or empty_source(values.dtype), scratch)


@subroutine()
def _rows_made(block: Block) -> int:
    made = ZERO
    for slot in block.slots:
        made = max(made, slot + 1)
    return made


@subroutine()
def _make_row(block: Block, i: int, made: int) -> int:
    """Make row i, unless it is among the `made` already. Returns how many are made then."""
    if block.slots[i] >= 0:
        return made
    block.slots[i] = made
    formula, points, matrix, rows, columns = block.source
    if len(matrix):
        stored = matrix[rows[i]]
        out = block.values[made]
        for j in range(len(columns)):
            out[j] = stored[np.uint64(columns[j])]
    else:
        at = made * block.values.shape[1]
        dense.fill_row(formula, points, i, points, ZERO, len(points.values), block.values, at)
    return made + 1


@compiled(fastmath=("contract",))
def subtract_sums(block: Block, state: State) -> None:
    """Take K beta from the residuals. The block must have room for every row."""
    made = _rows_made(block)
    for i in range(len(state.beta)):
        beta = state.beta[i]
        if beta:
            made = _make_row(block, i, made)
            row = block.values[block.slots[i]]
            for j in range(len(state.beta)):
                state.residual[j] -= beta * row[j]


@compiled()
def optimise(block: Block, state: State, goal: float, relative_goal: float, most_steps: int) -> int:
    """Step until the KKT violation is under `goal`, or `relative_goal` times what it was.

    Returns the steps. A block that has no room for a row that may be needed counts as `most_steps`.
    """
    values = block.values
    count = len(state.beta)
    padded = -(-count // LANES) * LANES
    residual, ups, downs = block.scratch[0], block.scratch[1:3], block.scratch[3:5]
    sides = _fill_offsets(state, padded, residual, ups, downs)
    i = _steepest_row(residual, ups[0], padded)
    steps = turns = settled = ZERO
    made = _rows_made(block)
    while steps < most_steps and settled < sides:
        if len(values) < min(count, made + 2):
            steps = most_steps
            break
        up, down = ups[turns & (sides - 1)], downs[turns & (sides - 1)]
        turns += 1
        next_up = ups[turns & (sides - 1)]
        i = min(i, count - 1)
        made = _make_row(block, i, made)
        row_i = block.slots[i] * values.shape[1]
        slope = residual[i] + up[i]
        own = block.diagonal[i]
        flat = _FLAT * abs(own) + 1e-100
        best = worst = splat(-BARRED)
        for at in range(0, padded, LANES):
            excess = larger(slope - (load(residual, at) + load(down, at)), 0.0)
            curvature = fma(load_doubles(values, row_i + at), -2.0, load(block.diagonal, at) + own)
            promise = fma(excess * excess, simd.rough_inverse(larger(curvature, flat)), 1e-200)
            best = larger(best, tagged(promise, at))
            worst = larger(worst, excess)
        j = simd.position_of_largest(best)
        violation = simd.largest(worst)
        if turns <= sides:
            goal = max(goal, relative_goal * violation)
        if not violation > goal or j >= count:
            settled += 1
            i = _steepest_row(residual, next_up, padded)
            continue
        made = _make_row(block, j, made)
        row_j = block.slots[j] * values.shape[1]
        curvature = max(own + block.diagonal[j] - 2.0 * values[block.slots[i], j], flat)
        length = _step(state, i, j, (slope - (residual[j] + down[j])) / curvature)
        up[i], down[i] = slope_offsets(state, i)
        up[j], down[j] = slope_offsets(state, j)
        steepest = splat(-BARRED)
        for at in range(0, padded, LANES):
            change = load_doubles(values, row_j + at) - load_doubles(values, row_i + at)
            updated = fma(change, length, load(residual, at))
            store(residual, at, updated)
            steepest = larger(steepest, tagged(updated + load(next_up, at), at))
        i = simd.position_of_largest(steepest)
        settled = ZERO
        steps += 1
    for i in range(count):
        state.residual[i] = residual[i]
    return steps


@subroutine()
def _fill_offsets(state: State, padded: int, residual: Array, ups: Array, downs: Array) -> int:
    """In each side's offsets, the other's rows are barred. Returns how many sides there are."""
    sides = 1
    for i in range(padded):
        residual[i] = 0.0
        ups[0, i] = ups[1, i] = -BARRED
        downs[0, i] = downs[1, i] = BARRED
    for i in range(len(state.beta)):
        side = 1 if state.by_sign and state.low[i] < 0 else 0
        residual[i] = state.residual[i]
        ups[side, i], downs[side, i] = slope_offsets(state, i)
        sides = max(sides, side + 1)
    return sides


@subroutine()
def _steepest_row(residual: Array, up: Array, padded: int) -> int:
    steepest = splat(-BARRED)
    for at in range(0, padded, LANES):
        steepest = larger(steepest, tagged(load(residual, at) + load(up, at), at))
    return int(simd.position_of_largest(steepest))


@subroutine()
def _step(state: State, i: int, j: int, length: float) -> float:
    """Raise beta i and lower beta j by up to `length`, stopping exactly at a bound or at zero."""
    beta = state.beta
    ceiling = 0.0 if beta[i] < 0 else state.high[i]
    floor = 0.0 if beta[j] > 0 else state.low[j]
    length = min(length, min(ceiling - beta[i], beta[j] - floor))
    beta[i] = ceiling if length == ceiling - beta[i] else beta[i] + length
    beta[j] = floor if length == beta[j] - floor else beta[j] - length
    return length


@compiled()
def raise_c(state: State, targets: Array, factor: float) -> None:
    """Turn a solution into a warm start for C times the factor.

    Betas at their bounds mostly stay there, so if they are the majority, all grow with C.
    """
    beta, residual, low, high, _, _ = state
    support = bound = 0
    for i in range(len(beta)):
        support += beta[i] != 0
        bound += beta[i] != 0 and (beta[i] == low[i] or beta[i] == high[i])
        low[i] *= factor
        high[i] *= factor
    if bound > _MOSTLY_BOUND * support:
        for i in range(len(beta)):
            beta[i] *= factor
            residual[i] = targets[i] - (targets[i] - residual[i]) * factor
