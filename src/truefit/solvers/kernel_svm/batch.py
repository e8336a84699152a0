"""Many small classification problems on one stored kernel matrix, without returning to Python."""

from typing import NamedTuple

import numpy as np

from truefit.compute.blocks import row_blocks
from truefit.compute.compile import Array, frozen, kernel
from truefit.compute.matrices import aligned, round_up
from truefit.compute.simd import LANES
from truefit.compute.threads import parallel_map
from truefit.solvers.kernel_svm.kernels import Block, ready_block
from truefit.solvers.kernel_svm.smo import State, offsets, optimise
from truefit.solvers.kernel_svm.stored import copy_block
from truefit.solvers.kernel_svm.working_set import intercept

_STEPS_PER_ROW = 25  # a problem that needs more is left for the full solver
_CALL_VALUES = 400_000  # of the problems' kernel matrices, in one call
_FOLD_TOL = 1e-3

# Columns of the facts about each problem. STEPS is negative if it was left unsolved.
STEPS, INTERCEPT, VIOLATION, DUALITY_GAP, OBJECTIVE, SQUARED_NORM = range(6)


class Problems(NamedTuple):
    """Problem p is entries `starts[p]` to `starts[p + 1]`. `folds` may be empty."""

    starts: Array
    rows: Array
    signs: Array
    costs: Array
    folds: Array


class Answers(NamedTuple):
    facts: Array
    beta: Array
    held_out: (
        Array  # each entry's value from the machine that was fitted without its fold, or with all
    )


def solve_batch(matrix: Array, problems: Problems, tol: float) -> Answers:
    count, entries, matrix = len(problems.starts) - 1, len(problems.rows), frozen(matrix)
    answers = Answers(np.zeros((count, 6)), np.zeros(entries), np.zeros(entries))
    size = int(np.diff(problems.starts).max())

    def run(span: slice) -> None:
        block = ready_block(aligned((size, round_up(size, LANES))), size)
        _solve(matrix, problems, span.start, span.stop, tol, block, np.empty((4, size)), answers)

    parallel_map(run, row_blocks(count, _CALL_VALUES // (size * (size + 100)) + 1))
    return answers


@kernel()
def _solve(
    matrix: Array,
    problems: Problems,
    first: int,
    last: int,
    tol: float,
    block: Block,
    scratch: Array,
    answers: Answers,
) -> None:
    for p in range(first, last):
        start, stop, facts = problems.starts[p], problems.starts[p + 1], answers.facts[p]
        rows, signs, size = problems.rows[start:stop], problems.signs[start:stop], stop - start
        costs, folds = problems.costs[start:stop], problems.folds[start:stop]
        copy_block(matrix, rows, rows, block.values)
        for i in range(size):
            block.diagonal[i] = block.values[i, i]
        state = State(
            scratch[0, :size], scratch[1, :size], scratch[2, :size], scratch[3, :size], 0.0
        )
        members, most, parts = np.arange(size), _STEPS_PER_ROW * size + 200, 0
        for fold in folds:
            parts = max(parts, fold + 1)
        for fold in range(parts - 1, -2, -1):  # last comes -1, which holds nothing out
            kept = size
            for own in folds:
                kept -= own == fold >= 0
            for i in range(size):
                # A row with no room is never moved, yet its residual is kept up to date.
                end = 0.0 if fold >= 0 and folds[i] == fold else signs[i] * costs[i] * (size / kept)
                state.beta[i], state.residual[i] = 0.0, signs[i]
                state.low[i], state.high[i] = min(end, 0.0), max(end, 0.0)
            steps = optimise(
                block, state, members, tol if fold < 0 else _FOLD_TOL, 0.0, most, state.residual
            )
            facts[STEPS], facts[INTERCEPT] = steps if steps < most else -1, intercept(state)
            if steps == most:
                break
            for i in range(size):
                answers.beta[start + i] = state.beta[i]
                if len(folds) and folds[i] == fold:
                    answers.held_out[start + i] = signs[i] - state.residual[i] + facts[INTERCEPT]
        _measure(state, signs, facts)


@kernel()
def _measure(state: State, signs: Array, facts: Array) -> None:
    top, bottom = -np.inf, np.inf
    for i in range(len(signs)):
        rise, fall = offsets(state, i)
        top, bottom = max(top, state.residual[i] + rise), min(bottom, state.residual[i] + fall)
        error = state.residual[i] - facts[INTERCEPT]
        loss = max(state.high[i] * error, state.low[i] * error)
        facts[DUALITY_GAP] += loss - state.beta[i] * error
        facts[SQUARED_NORM] += state.beta[i] * (signs[i] - state.residual[i])
        facts[OBJECTIVE] += loss
    facts[OBJECTIVE] += facts[SQUARED_NORM] / 2
    facts[VIOLATION] = max(top - bottom, 0.0)
