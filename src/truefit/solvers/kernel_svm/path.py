"""Solutions for a rising series of C, each started from the last."""

import numpy as np

from truefit.compute.compile import Array, kernel
from truefit.compute.threads import checkpoint
from truefit.solvers.kernel_svm.descent import fits_one_set
from truefit.solvers.kernel_svm.kernels import Block, Kernel
from truefit.solvers.kernel_svm.smo import State, optimise
from truefit.solvers.kernel_svm.solve import Settings, solve
from truefit.solvers.kernel_svm.stored import CachedKernel, matrix_fits
from truefit.solvers.kernel_svm.working_set import intercept
from truefit.solvers.program import Program, Status

_COSTLY = 2.0  # cycles a value, past which the series shares stored rows of the kernel
_MOSTLY_BOUND = 0.5  # share of the support at its bound, past which the betas grow with C
_STEPS_PER_ROW = 30  # a small problem that needs more is handed to the full solver


def solve_path(
    kernel: Kernel, quick: Kernel, rows: Array, unit: Program, Cs: Array, settings: Settings
) -> tuple[Array, Array]:
    """Betas (Cs, rows) and intercepts. `unit` has C = 1, and `quick` needs no checking.

    Many classes make thousands of small problems, so their whole series runs in one call.
    """
    checkpoint()
    betas, intercepts, done = np.zeros((len(Cs), len(rows))), np.empty(len(Cs)), 0
    if fits_one_set(2 * len(rows), quick):
        targets, most = unit.targets - (level := unit.level), _STEPS_PER_ROW * len(rows)
        state = State(
            betas[0].copy(), targets.copy(), unit.low * Cs[0], unit.high * Cs[0], unit.epsilon
        )
        done = _solve_small(
            quick.block(rows), state, targets, Cs, settings.tol, most, betas, intercepts
        )
        intercepts[:done] += level
    program, start = unit.scaled(Cs[max(done - 1, 0)]), betas[done - 1].copy() if done else None
    fits = matrix_fits(quick, len(rows), settings.memory)
    stored = (
        CachedKernel(quick, rows) if done < len(Cs) - 1 and fits and quick.cost > _COSTLY else None
    )
    for k in range(done, len(Cs)):
        if start is not None:
            state = State(start, np.zeros(len(rows)), program.low, program.high, unit.epsilon)
            _raise_c(state, state.residual, Cs[k] / Cs[k - 1])
        found = solve(stored, np.arange(len(rows)), program, settings, start) if stored else None
        if found is None or found.status is not Status.SOLVED:
            found, stored = solve(kernel, rows, program, settings, start), None
        betas[k], intercepts[k], start = found.beta, found.intercept, found.beta
    return betas, intercepts


@kernel()
def _raise_c(state: State, targets: Array, factor: float) -> None:
    """Betas at their bounds mostly stay there, so if they are the majority, all grow with C."""
    beta, residual, low, high, _ = state
    support = bound = 0
    for i in range(len(beta)):
        support += beta[i] != 0
        bound += beta[i] != 0 and (beta[i] == low[i] or beta[i] == high[i])
        low[i], high[i] = low[i] * factor, high[i] * factor
    for i in range(len(beta) if bound > _MOSTLY_BOUND * support else 0):
        beta[i], residual[i] = beta[i] * factor, targets[i] - (targets[i] - residual[i]) * factor


@kernel()
def _solve_small(
    block: Block,
    state: State,
    targets: Array,
    Cs: Array,
    tol: float,
    most: int,
    betas: Array,
    intercepts: Array,
) -> int:
    members = np.arange(len(targets))
    for k in range(len(Cs)):
        if k:
            _raise_c(state, targets, Cs[k] / Cs[k - 1])
        if optimise(block, state, members, tol, 0.0, most, state.residual) == most:
            return k
        for i in range(len(targets)):
            betas[k, i] = state.beta[i]
        intercepts[k] = intercept(state)
    return len(Cs)
