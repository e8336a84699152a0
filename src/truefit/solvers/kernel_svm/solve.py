"""The program of `solvers/program.py` for any kernel, to a violation of `tol`.

Descent runs in float32 where the data allow, and its residuals are checked in float64 before it is
believed. Whenever it has used its allowance of work, a rescue gets as much, and the allowance grows.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from truefit.compute.compile import Array
from truefit.compute.matrices import NotFiniteError, is_sparse
from truefit.compute.progress import ignore
from truefit.compute.simd import LANES
from truefit.solvers.kernel_svm.descent import Descent
from truefit.solvers.kernel_svm.formula import Formula
from truefit.solvers.kernel_svm.kernels import (
    DenseKernel,
    Kernel,
    SparseKernel,
    product,
    sparse_cost,
)
from truefit.solvers.kernel_svm.rescue import rescue
from truefit.solvers.kernel_svm.smo import State
from truefit.solvers.kernel_svm.working_set import Survey, survey
from truefit.solvers.points import Points
from truefit.solvers.program import Program, Solution, Status

_QUICK_DOUBT = 30  # times tol: rounding from one float32 term that checking can still put right
_QUICK_ROUNDS = 4
_SPOT_CHECKS = 48
_FIRST_PASSES = 6  # over the whole kernel matrix: work that an ordinary problem does not need
_LEAST_WORK = 3e7
_FRUITLESS_ROUNDS = 5
_NARROW = 512  # sparse data with more columns is never expanded


@dataclass(frozen=True)
class Settings:
    tol: float = 1e-3
    max_iter: int = -1
    shrinking: bool = True
    memory: float = 200 * 2**20  # bytes
    watch: Callable[[float], None] = ignore  # told each violation on the way down


def kernel_of(
    formula: Formula, points: Points, memory: float, *, centred: bool
) -> DenseKernel | SparseKernel:
    """Whichever form gives values sooner. Centring leaves RBF as it is, and keeps its digits."""
    rows, columns = points.X.shape
    expandable = not is_sparse(points.X) or (columns <= _NARROW and 8 * rows * columns <= memory)
    dense_cost = (columns + 24) / (4 * LANES)
    if expandable and (dense_cost < 2.5 or dense_cost < sparse_cost(points)):
        return DenseKernel.of(formula, points, centred=centred)
    return SparseKernel.of(formula, points, centred=centred)


def solve(
    kernel: Kernel, rows: Array, program: Program, settings: Settings, start: Array | None = None
) -> Solution:
    """`program` has an entry for each of `rows` of the kernel. `start` is a feasible beta."""
    tol, targets = settings.tol, program.targets - (level := program.level)
    beta = np.zeros(len(rows)) if start is None else start.copy()
    state = State(beta, targets.copy(), program.low, program.high, program.epsilon)
    most_steps = np.inf if settings.max_iter < 0 else settings.max_iter
    quick, doubts = _quickest(kernel, rows, program, tol)
    descent = Descent(quick, settings.shrinking, most_steps, settings.watch)
    descent.most_work = max(_LEAST_WORK, _FIRST_PASSES * len(rows) ** 2 * quick.cost)
    if start is not None:
        state.residual[:] -= descent.effect(rows, beta, quick.targets(rows), len(rows))
    rounds, fruitless, least, status = 0, 0, np.inf, Status.SOLVED
    while True:
        descent.descend(rows, state, tol)
        seen, noise = _checked(descent.kernel, rows, state, targets, doubts, tol)
        if seen.violation <= tol:
            break
        rounds, fruitless = rounds + 1, 0 if seen.violation < least / 2 else fruitless + 1
        least = min(least, seen.violation) if not fruitless else least
        exact = descent.kernel is kernel
        if descent.steps >= most_steps or (
            exact and (fruitless >= _FRUITLESS_ROUNDS or seen.violation < noise)
        ):
            status = Status.OUT_OF_ITERATIONS if descent.steps >= most_steps else Status.STALLED
            break
        if not exact and (rounds >= _QUICK_ROUNDS or not descent.may_continue):
            descent.kernel, doubts, fruitless = kernel, kernel.doubts(rows), 0
            state.residual[:] = targets - descent.effect(
                rows, beta, kernel.targets(rows), len(rows)
            )
        if not descent.may_continue:
            rescue(kernel, rows, state, descent.work, settings.memory)
            descent.most_work = 3 * descent.work
    return Solution(beta, _intercept(seen) + level, seen.violation, descent.steps, status)


def _quickest(
    kernel: Kernel, rows: Array, program: Program, tol: float
) -> tuple[Kernel, tuple[Array, Array]]:
    """The float32 twin if its rounding is small enough to be put right, and the rounding."""
    with np.errstate(over="ignore", invalid="ignore"):
        for twin in (kernel.quick, kernel) if isinstance(kernel, DenseKernel) else (kernel,):
            units, sizes = twin.doubts(rows)
            largest = units.max() * sizes.max()
            if largest < 1 and largest * (program.high - program.low).max() < _QUICK_DOUBT * tol:
                break
    if not largest < 1e130:  # SMO squares its residuals
        raise NotFiniteError
    return twin, (units, sizes)


def _checked(
    kernel: Kernel,
    rows: Array,
    state: State,
    targets: Array,
    doubts: tuple[Array, Array],
    tol: float,
) -> tuple[Survey, float]:
    """Recompute in float64 the residuals whose rounding could matter. Also gives its typical size.

    The bound on the rounding is a worst case, so a few rows first show how much of it is real.
    """
    seen, bounds = survey(state), doubts[0] * (np.abs(state.beta) @ doubts[1])
    if bounds.max() < tol / 4:
        return seen, 0.0
    support, exact = np.flatnonzero(state.beta), kernel.exact

    def recompute(some: Array) -> Array:
        values = product(
            exact, rows[support], state.beta[support], exact.targets(rows[some]), len(some)
        )
        errors = state.residual[some] - (fresh := targets[some] - values)
        state.residual[some] = fresh
        return np.asarray(np.abs(errors))

    noise = float(np.median(bounds)) if exact is kernel else 0.0
    spots = np.linspace(0, len(support) - 1, min(_SPOT_CHECKS, len(support))).astype(np.int64)
    spots = support[np.argsort(bounds[support], kind="stable")[spots]]
    bounds *= 3 * (recompute(spots) / (bounds[spots] + 1e-300)).max()
    slack = np.minimum(seen.bottom - seen.gains, seen.losses - seen.top)
    doubtful = np.flatnonzero((bounds > tol / 4) & (slack < bounds + bounds[spots].mean() + tol))
    if len(doubtful):
        recompute(doubtful)
        seen = survey(state)
    return seen, noise


def _intercept(seen: Survey) -> float:
    """The mean over the free rows, or else the middle of the range that is optimal."""
    free = seen.gains[seen.gains == seen.losses]
    return float(free.sum() / len(free) if len(free) else (seen.top + seen.bottom) / 2)


def solve_to_gap(
    kernel: Kernel, rows: Array, program: Program, settings: Settings, gap: float
) -> Solution:
    """Tighten `tol` until the relative duality gap, which the result then reports, is `gap`."""
    scale, found, steps = float(np.ptp(program.targets)) or 1.0, None, 0
    for tol in scale * gap * np.array([1e-1, 1e-3, 1e-6, 1e-9]):
        tighter = replace(settings, tol=min(tol, settings.tol))
        found = solve(kernel, rows, program, tighter, None if found is None else found.beta)
        beta, support, steps = found.beta, np.flatnonzero(found.beta), steps + found.iterations
        values = product(kernel, rows[support], beta[support], kernel.targets(rows), len(rows))
        reached = program.relative_gap(beta, values + found.intercept, beta @ values / 2)
        if reached <= gap or found.status is not Status.SOLVED:
            break
    failure = Status.STALLED if found.status is Status.SOLVED else found.status
    return replace(
        found, gap=reached, iterations=steps, status=Status.SOLVED if reached <= gap else failure
    )
