"""The program of `solvers/program.py` for any kernel, to a violation of `tol`.

Descent runs in float32 where the data allow, and its residuals are checked in float64 before it is
believed. When it has used its allowance of work, a rescue gets as much, and the allowance grows.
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
from truefit.solvers.kernel_svm.rescue import Reach, rescue
from truefit.solvers.kernel_svm.smo import State
from truefit.solvers.kernel_svm.working_set import Survey, intercept, survey
from truefit.solvers.points import Points
from truefit.solvers.program import Program, Solution, Status

_QUICK_DOUBT = 30  # times tol: rounding from one float32 term that checking can still put right

_SPOT_CHECKS = 48
_FIRST_PASSES = 16  # over the whole kernel matrix: work that an ordinary problem does not need
_LEAST_WORK = 3e7
_FRUITLESS_ROUNDS = 3
_PATIENT_WORK = 5e9  # until then, rescues may be failing only for being small
_NARROW = 512  # sparse data with more columns is never expanded


@dataclass(frozen=True)
class Settings:
    tol: float = 1e-3
    max_iter: int = -1
    shrinking: bool = True
    memory: float = 200 * 2**20  # bytes
    watch: Callable[[float], None] = ignore  # told each violation on the way down

    def shared(self) -> "Settings":
        """For one of several solves at once. The share is fixed, so that threads change no bits."""
        return replace(self, memory=self.memory / 4)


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
    kernel: Kernel,
    rows: Array,
    program: Program,
    settings: Settings,
    start: Array | None = None,
    residual: Array | None = None,
) -> Solution:
    """`program` has an entry for each of `rows` of the kernel.

    `start` is a feasible beta, whose `residual` may be known too.
    """
    tol, targets = settings.tol, program.targets - (level := program.level)
    beta = np.zeros(len(rows)) if start is None else start.copy()
    first = targets.copy() if residual is None else residual - level
    state = State(beta, first, program.low, program.high, program.epsilon)
    most_steps = np.inf if settings.max_iter < 0 else settings.max_iter
    quick, doubts = quickest(kernel, rows, (program.high - program.low).max(), _QUICK_DOUBT * tol)
    descent = Descent(quick, settings.shrinking, settings.memory, most_steps, settings.watch)
    descent.most_work = allowance = max(_LEAST_WORK, _FIRST_PASSES * len(rows) ** 2 * quick.cost)
    if start is not None and residual is None:
        state.residual[:] -= descent.effect(rows, beta, quick.targets(rows), len(rows))
    record, reach = _Record(), Reach.PART
    while True:
        if reach is not Reach.ILLEGIBLE:
            descent.descend(rows, state, tol)
        seen, noise = _checked(descent.kernel, rows, state, targets, doubts, tol)
        if seen.violation <= tol or descent.steps >= most_steps:
            break
        swift = seen.violation < min(record.violation / 3, np.ptp(targets) / 10)
        record.add(seen.violation, _objective(state, targets), descent, reach)
        stuck = (
            reach is Reach.ILLEGIBLE
            or seen.violation < noise
            or record.fruitless >= _FRUITLESS_ROUNDS
        )
        if stuck and descent.kernel is kernel:
            break
        if not descent.may_continue:
            reach = (
                reach
                if swift
                else rescue(kernel, rows, program, state, descent.work, settings.memory)
            )
            # After a whole solve, only polishing is left.
            descent.most_work = (
                3 * descent.work if reach is Reach.PART else descent.work + allowance
            )
        if descent.kernel is not kernel and (
            stuck or record.refuted > 2 or reach is not Reach.PART
        ):
            descent.kernel, doubts, record = kernel, kernel.doubts(rows), _Record()
            state.residual[:] = targets - descent.effect(
                rows, beta, kernel.targets(rows), len(rows)
            )
    failure = Status.OUT_OF_ITERATIONS if descent.steps >= most_steps else Status.STALLED
    status = Status.SOLVED if seen.violation <= tol else failure
    found = Solution(beta, intercept(state) + level, seen.violation, descent.steps, status)
    return replace(found, residual=state.residual + level)


def _objective(state: State, targets: Array) -> float:
    return float(
        state.beta @ (targets + state.residual) / 2 - state.epsilon * np.abs(state.beta).sum()
    )


@dataclass
class _Record:
    """How the rounds have gone."""

    refuted: int = 0  # rounds in which descent thought it had finished
    fruitless: int = 0  # rounds since the last that brought the end nearer
    violation: float = np.inf
    objective: float = 0.0

    def add(self, violation: float, objective: float, descent: Descent, reach: Reach) -> None:
        # An objective that still grows by half when the work is tripled is nowhere near its top.
        settling = 1 + 1e-6 < objective / (self.objective or np.inf) < 1.5
        slow = reach is Reach.PART and not descent.may_continue
        halved = violation < self.violation / 2
        fruitful = halved or (slow and (settling or descent.work < _PATIENT_WORK))
        self.refuted += descent.may_continue
        self.fruitless = 0 if fruitful else self.fruitless + 1
        self.violation, self.objective = violation if halved else self.violation, objective


def quickest(
    kernel: Kernel, rows: Array, C: float, allowed: float
) -> tuple[Kernel, tuple[Array, Array]]:
    """The float32 twin if no term's rounding exceeds what is allowed, and its `doubts`."""
    with np.errstate(over="ignore", invalid="ignore"):
        for twin in (kernel.quick, kernel) if isinstance(kernel, DenseKernel) else (kernel,):
            units, sizes = twin.doubts(rows)
            largest = units.max() * sizes.max()
            if largest < 1 and largest * C < allowed:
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
    doubtful = np.flatnonzero((bounds > tol / 2) & (slack < bounds + bounds[spots].mean() + tol))
    if len(doubtful):
        recompute(doubtful)
        seen = survey(state)
    return seen, noise


def solve_to_gap(
    kernel: Kernel, rows: Array, program: Program, settings: Settings, gap: float
) -> Solution:
    """Tighten `tol` until the relative duality gap, which the result then reports, is `gap`."""
    scale, beta, steps = float(np.ptp(program.targets)) or 1.0, None, 0
    for tol in scale * gap * np.array([1e-1, 1e-3, 1e-6, 1e-9]):
        tighter = replace(settings, tol=min(tol, settings.tol))
        found = solve(kernel, rows, program, tighter, beta)
        beta, support, steps = found.beta, np.flatnonzero(found.beta), steps + found.iterations
        values = product(kernel, rows[support], beta[support], kernel.targets(rows), len(rows))
        reached = program.relative_gap(beta, values + found.intercept, beta @ values / 2)
        if reached <= gap or found.status is not Status.SOLVED:
            break
    failure = Status.STALLED if found.status is Status.SOLVED else found.status
    return replace(
        found, gap=reached, iterations=steps, status=Status.SOLVED if reached <= gap else failure
    )
