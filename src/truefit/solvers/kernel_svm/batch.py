"""Batched SMO: many short programs on rows of one kernel, with no return to Python between them.

Each program is one working set, solved in *stages*: without each of its folds in turn, and then
whole, for a rising series of C. Kernel rows are made only as SMO asks for them, so an easy program
is cheap even if it is long. One that outruns its limits is left for `solve.py`.
"""

import math
from typing import NamedTuple, cast

import numpy as np

from truefit.compute.blocks import row_blocks
from truefit.compute.compile import Array, compiled, frozen, subroutine
from truefit.compute.matrices import Strided, aligned, strided
from truefit.compute.simd import TAGS
from truefit.compute.threads import parallel_map
from truefit.solvers.kernel_svm import dense, smo
from truefit.solvers.kernel_svm.kernels import DenseKernel, Kernel, MatrixKernel
from truefit.solvers.kernel_svm.kkt import State, fill_slopes
from truefit.solvers.kernel_svm.nu_block import optimise_nu
from truefit.solvers.kernel_svm.smo import Block, RowSource
from truefit.solvers.kernel_svm.stored import StoredKernel, matrix_fits, store
from truefit.solvers.program import Program, Settings

WHOLE_ROWS = 640  # a longer program may make only as many kernel values as one of this length
NU_ROWS = 1280  # a nu program needs most of its kernel matrix, so a longer one is not tried
_STEPS_PER_ROW = 25  # SMO that needs more is better off with shrinking
_LEAST_CALL = 300_000  # values that one compiled call works on: enough to repay a thread,
_MOST_CALL = 10_000_000  # and few enough for Ctrl-C
_FOLD_TOL = 1e-3  # held-out values only calibrate
_NO_POINTS = strided(np.empty((0, 0)))


class Batch(NamedTuple):
    """Program p has entries `starts[p]` to `starts[p + 1]` of the other three.

    `folds` may be empty. An entry whose fold is -1 is never held out. With a `nu`, the programs
    are NuSVC's.
    """

    starts: Array
    rows: Array
    program: Program
    folds: Array
    nu: float = 0.0


class Limits(NamedTuple):
    """For each program: the kernel rows that it may make, and the steps of one stage."""

    rows: Array
    steps: Array


class Stages(NamedTuple):
    """A row for each stage. Where a program did not finish it, violation and intercept are NaN."""

    beta: Array  # a column for each entry
    residual: Array
    violation: Array  # a column for each program
    intercept: Array
    iterations: Array


class BatchResult(NamedTuple):
    """The first five have a value for each program, and the others for each entry."""

    solved: Array  # to a KKT violation of tol that rounding leaves in no doubt
    iterations: Array
    intercept: Array
    violation: Array
    rounding: Array  # a bound on that of any decision value
    beta: Array
    residual: Array
    held_out: Array  # the decision value without the entry's fold, or NaN if that is unknown


class _Entries(NamedTuple):
    """What the blocks are made from. With no columns in X, rows are looked up in the source."""

    X: Strided
    centre: Array
    diagonal: Array
    source: RowSource


def suits_batch(sizes: Array, settings: Settings) -> bool:
    """Whether any program of these sizes can be tried. A batch has its own limits on steps."""
    return bool(settings.max_iter < 0 and sizes.min() <= TAGS)


def usual_limits(kernel: Kernel, sizes: Array, nu: float = 0.0) -> Limits:
    longest = TAGS if kernel.is_lazy else WHOLE_ROWS
    rows = np.where(sizes <= longest, np.minimum(sizes, WHOLE_ROWS**2 // sizes), 0)
    if nu:
        rows = np.where(sizes <= NU_ROWS, sizes, 0)
    return Limits(rows, _STEPS_PER_ROW * rows + 200)


def most_rows(kernel: Kernel, memory: float) -> float:
    """How many distinct rows a batch may use."""
    return np.inf if kernel.is_lazy else math.sqrt(memory / kernel.dtype.itemsize)


def solve_batch(
    kernel: Kernel,
    batch: Batch,
    settings: Settings,
    *,
    aim: float | None = None,
    limits: Limits | None = None,
) -> BatchResult:
    """Solve each program once, and without each fold. `aim` is a tighter tolerance to try for."""
    sizes = np.diff(batch.starts)
    limits = limits or usual_limits(kernel, sizes, batch.nu)
    largest = kernel.rounding(batch.rows).largest
    if not largest < settings.tol:  # no answer could be trusted, so none is tried
        limits = limits._replace(rows=np.zeros_like(sizes))
        largest = 0.0
    stages = solve_stages(kernel, batch, np.ones(1), aim or settings.tol, limits, settings.memory)
    beta, residual, violation, intercept, iterations = (field[-1] for field in stages)
    rounding = largest * np.add.reduceat(np.abs(beta), batch.starts[:-1])
    accurate = rounding < settings.tol / 4
    held_out = np.empty(0)
    if len(batch.folds):  # a fold's number is that of its stage, and -1 is the last
        owners = np.repeat(np.arange(len(sizes)), sizes)
        sums = batch.program.targets - stages.residual[batch.folds, np.arange(len(owners))]
        held_out = np.where(accurate[owners], sums + stages.intercept[batch.folds, owners], np.nan)
    solved = accurate & (violation <= settings.tol)
    return BatchResult(solved, iterations, intercept, violation, rounding, beta, residual, held_out)


def solve_stages(
    kernel: Kernel, batch: Batch, Cs: Array, tol: float, limits: Limits, memory: float
) -> Stages:
    """The folds, and then the programs with their bounds multiplied by each of `Cs`."""
    sizes = np.diff(batch.starts)
    count = int(batch.folds.max(initial=-1)) + 1 + len(Cs)
    beta, residual = np.zeros((2, count, len(batch.rows)))
    violation, intercept = np.full((2, count, len(sizes)), np.nan)
    stages = Stages(beta, residual, violation, intercept, np.zeros(violation.shape, np.int64))
    tried = limits.rows > 0
    entries = _entries(kernel, batch, tried, memory) if tried.any() else None
    if entries is None:
        return stages
    longest = int(sizes[tried].max())

    def run(programs: slice) -> None:
        points = dense.empty_pack(longest, entries.X.columns, kernel.dtype)
        shape = (int(limits.rows.max()), len(points.terms))
        values = aligned(shape, kernel.dtype, zero=not entries.X.columns)
        room = smo.new_block(values, np.zeros(longest), entries.source._replace(points=points))
        bounds = np.empty((2, longest))
        first, last = programs.start, programs.stop
        _solve_programs(entries, batch, first, last, Cs, tol, limits, room, bounds, stages)

    work = float((sizes + 100) @ limits.rows) * count
    calls = work / min(max(work / 8, _LEAST_CALL), _MOST_CALL)
    parallel_map(run, row_blocks(len(sizes), int(len(sizes) / calls) + 1))
    return stages


def _entries(kernel: Kernel, batch: Batch, tried: Array, memory: float) -> _Entries | None:
    """None if the kernel matrix of the programs that are `tried` is needed, and does not fit."""
    source = smo.empty_source(kernel.dtype)._replace(rows=batch.rows)
    diagonal = kernel.diagonal(batch.rows)
    if isinstance(kernel, DenseKernel) and kernel.is_lazy:
        return _Entries(kernel.X, kernel.centre, diagonal, source._replace(formula=kernel.formula))
    if not isinstance(kernel, StoredKernel):
        entries = np.flatnonzero(np.repeat(tried, np.diff(batch.starts)))
        latest = np.full(batch.rows.max() + 1, -1)
        latest[batch.rows[entries]] = entries
        used = batch.rows[np.sort(latest[latest >= 0])]  # a program's rows stay together
        if not matrix_fits(len(used), kernel.dtype, memory):
            return None
        kernel = store(cast(MatrixKernel, kernel), used, kernel.dtype)
    places = kernel.places.take(batch.rows, mode="clip")  # those of untried programs are not read
    source = source._replace(matrix=frozen(kernel.values), rows=places)
    return _Entries(_NO_POINTS, np.empty(0), diagonal, source)


@compiled()
def _solve_programs(
    entries: _Entries,
    batch: Batch,
    first: int,
    last: int,
    Cs: Array,
    tol: float,
    limits: Limits,
    room: Block,
    bounds: Array,
    stages: Stages,
) -> None:
    """`room` and `bounds` are arrays for the longest program."""
    folds = len(stages.beta) - len(Cs)
    for p in range(first, last):
        if not limits.rows[p]:
            continue
        span = slice(batch.starts[p], batch.starts[p + 1])
        targets = batch.program.targets[span]
        low, high = bounds[0, : len(targets)], bounds[1, : len(targets)]
        block = _empty_block(entries, span, limits.rows[p], room)
        for stage in range(len(stages.beta)):
            beta, residual = stages.beta[stage, span], stages.residual[stage, span]
            state = State(beta, residual, low, high, batch.program.epsilon, by_sign=False)
            if stage <= folds:
                _start_cold(state, batch, span, Cs[0], stage)
            else:
                for i in range(len(beta)):
                    beta[i] = stages.beta[stage - 1, span.start + i]
                    residual[i] = stages.residual[stage - 1, span.start + i]
                smo.raise_c(state, targets, Cs[stage - folds] / Cs[stage - folds - 1])
            goal = _FOLD_TOL if stage < folds else tol
            if batch.nu:
                steps = optimise_nu(block, state, targets, batch.nu, goal, limits.steps[p])
            else:
                steps = smo.optimise(block, state, goal, 0.0, limits.steps[p])
            if steps == limits.steps[p]:
                break
            _, _, violation, intercept = fill_slopes(state, room.scratch[0], room.scratch[1])
            stages.violation[stage, p] = violation
            stages.intercept[stage, p] = intercept
            stages.iterations[stage, p] = steps


@subroutine()
def _empty_block(entries: _Entries, span: slice, most_rows: int, room: Block) -> Block:
    """The block of these entries, in the room's arrays, with no row made yet."""
    formula, spare, matrix, all_rows, _ = room.source
    rows = all_rows[span]
    groups = -(-len(rows) // spare.values.shape[2])
    points = dense.Pack(spare.values[:groups], spare.terms, len(rows))
    dense.gather(entries.X, rows, entries.centre, formula.scale, points)
    for i in range(len(rows)):
        room.slots[i] = -1
        room.diagonal[i] = entries.diagonal[span.start + i]
    source = RowSource(formula, points, matrix, rows, rows)
    slots = room.slots[: len(rows)]
    return Block(room.values[:most_rows], slots, room.diagonal, source, room.scratch)


@subroutine()
def _start_cold(state: State, batch: Batch, span: slice, C: float, held_out: int) -> None:
    """Fewer rows get a larger C. A held-out row has no room to move, yet its residual is kept."""
    folds = batch.folds[span]
    kept = size = len(state.beta)
    for fold in folds:
        kept -= fold == held_out
    for i in range(size):
        factor = 0.0 if kept < size and folds[i] == held_out else C * (size / kept)
        state.residual[i] = batch.program.targets[span.start + i]
        state.low[i] = batch.program.low[span.start + i] * factor
        state.high[i] = batch.program.high[span.start + i] * factor
