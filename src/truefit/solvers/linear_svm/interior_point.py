"""The predictor-corrector method of Mehrotra (1992), for the sum of hinges in `solvers/hinges.py`.

A step costs one weighted Gram matrix (Ferris and Munson 2002), and the number of steps hardly
depends on scaling, offset or C. The last steps cross over to the active set, so that alphas come
out exactly 0 or 1. The rows are reached only through `_sweep`, so one loop serves a single block
(compiled whole), blocks on threads, and a cluster.
"""

from typing import NamedTuple

import numpy as np
from numba.extending import overload, register_jitable

from truefit.compute.compile import JIT_OPTIONS, Array, compiled
from truefit.data.blocks import Blocks, ThreadBlocks
from truefit.data.design import MemoryDesign
from truefit.solvers.hinges import Hinges
from truefit.solvers.linear_svm.blocks import HingeBlock, MergedBlocks, thread_blocks
from truefit.solvers.linear_svm.cholesky import factorise, substitute
from truefit.solvers.linear_svm.problem import AIM
from truefit.solvers.linear_svm.sweeps import Phase, System, Totals, Workspace, sweep

MOST_STEPS = 200
_FIRST_CROSSOVER = 1e-7  # the relative gap at which the active set is usually plain to see
_LAST_CROSSOVER = 1e-14  # further steps would only stir the rounding
_LEAST_LENGTH = 1e-20  # of a step; a shorter one means that the factorisation has broken down
_FINISHED = 1e-10  # the residual that a crossover should leave
_FINISHED_LATE = 5e-8  # what will do, once the path itself is past `_FINISHED`
_SUM_ROUNDING = 1e-14  # of Z' beta, over its terms' sizes. No step removes it
# An alpha bound for its limit is predicted to go all the way, and a free one not at all. One that
# is both at its limit and on its kink goes half way, and is tried as either.
_SNAPS = (0.6, 0.2)
# Aiming far down the path saves a third of the steps on unbalanced classes, but can jam against
# the bounds. If it has not finished after so many steps, the method turns cautious.
_BOLD_CENTRING = 0.03
_BOLD_STEPS = 50


class Path(NamedTuple):
    """Where to join the central path, and where to leave it.

    Hinges that are held on their sloping side add held_loss - held_slope'theta to the objective.
    """

    mu: float
    held_slope: Array
    held_loss: float = 0.0
    rough_gap: float = 0.0  # if set, stop here, with theta alone
    most_steps: int = MOST_STEPS


class PathEnd(NamedTuple):
    residual: float  # of the KKT conditions, over the objective
    steps: int
    objective: float


def minimise(
    design: MemoryDesign, hinges: Hinges, theta: Array, path: Path
) -> tuple[PathEnd, Array]:
    """Move theta to the optimum. Unless the path is a rough one, the alphas come back too."""
    blocks = thread_blocks(design, hinges)
    end = minimise_blocks(blocks, theta, path)
    return end, np.concatenate([block.iterate.final_alpha for block in blocks.items])


def minimise_blocks(blocks: Blocks[HingeBlock], theta: Array, path: Path) -> PathEnd:
    """Move theta to the optimum, and leave the alphas in the blocks."""
    if isinstance(blocks, ThreadBlocks) and len(blocks.items) == 1:
        return PathEnd(*_compiled_path(blocks.items[0].workspace, theta, path))
    with np.errstate(all="ignore"):
        return PathEnd(*_follow_path(MergedBlocks(blocks), theta, path))


def _sweep(
    work: Workspace | MergedBlocks, phase: Phase, vector: Array, amount: float, damping: float
) -> Totals:
    assert isinstance(work, MergedBlocks)
    return work.sweep(phase, vector, amount, damping)


@overload(_sweep, strict=False, jit_options={"_nrt": False})  # type: ignore[typeddict-unknown-key]
def _sweep_when_compiled(work, phase, vector, amount, damping):  # type: ignore[no-untyped-def]
    """Numba optimises a function's callees over again with it, so there is no wrapper between."""
    return sweep


def _follow_path(
    work: Workspace | MergedBlocks, theta: Array, path: Path
) -> tuple[float, int, float]:
    """Move theta in place. Returns the fields of a `PathEnd`."""
    factor = np.empty((len(theta), len(theta)))
    direction = theta.copy()
    _sweep(work, Phase.START, theta, path.mu, 0.0)
    length = 0.0
    step = 0
    while True:
        now = Totals(*_sweep(work, Phase.ADVANCE, theta, length, 0.0))
        objective = _objective(now.loss, theta, path)
        gap = now.gap / objective
        if now.gap < path.rough_gap * objective or objective < 0:
            return abs(gap), step, objective

        _newton_step(work.system, theta, path, factor, direction)
        affine = Totals(*_sweep(work, Phase.PREDICT, direction, 0.0, 0.0))
        mu, damping = _centring(now, affine, step < _BOLD_STEPS)
        _add_corrector(work.system, mu, damping, factor, direction)

        jammed = step > 0 and length < _LEAST_LENGTH
        last = jammed or step >= path.most_steps or not gap > _LAST_CROSSOVER
        late = last or gap < _FINISHED
        if last or gap < _FIRST_CROSSOVER:
            trial, residual = theta, np.inf
            for fraction in _SNAPS:
                trial, residual = _cross_over(work, theta, path, factor, fraction)
                if residual <= _FINISHED_LATE or not late:
                    break
            if last or residual <= (_FINISHED_LATE if late else _FINISHED):
                if residual <= AIM:
                    for j in range(len(theta)):
                        theta[j] = trial[j]
                return residual, step, objective

        corrected = Totals(*_sweep(work, Phase.CORRECT, direction, mu, damping))
        length = _step_length(corrected, gap)
        _move(theta, length, direction)
        step += 1


# With the options of `_compiled_path`, Numba compiles `_sweep` once for both of them.
@register_jitable(**JIT_OPTIONS, no_cpython_wrapper=False)
def _cross_over(
    work: Workspace | MergedBlocks, theta: Array, path: Path, factor: Array, fraction: float
) -> tuple[Array, float]:
    """Solve on the active set, and return that theta and its residual."""
    trial = theta.copy()
    direction = theta.copy()
    sizes = theta.copy()
    residual = np.inf
    middle = 0.0
    for attempt in range(6):
        _sweep(work, Phase.SETTLE if attempt else Phase.SNAP, trial, fraction, 0.0)
        _newton_step(work.system, trial, path, factor, direction)
        _column_sizes(work.system.gram, sizes)
        totals = Totals(*_sweep(work, Phase.PROJECT, direction, 0.0, 0.0))
        _move(trial, 1.0, direction)
        before = residual
        residual = _residual(work.system.rhs, sizes, totals, trial, path)
        # With no free hinge, a range of intercepts is optimal. Like LIBSVM, take its middle.
        middle = (totals.rise - totals.fall) / 2
        if attempt and not _FINISHED < residual < before / 2:
            break
    if abs(middle) < np.inf:
        trial[-1] += middle
    return trial, residual


_compiled_path = compiled(allocates=True)(_follow_path)


@compiled()
def _objective(loss: float, theta: Array, path: Path) -> float:
    """Negative only if the held hinges were wrongly chosen."""
    total = loss + path.held_loss
    for j in range(len(theta) - 1):
        total += theta[j] * theta[j] / 2
    for j in range(len(theta)):
        total -= path.held_slope[j] * theta[j]
    return total


@compiled()
def _column_sizes(gram: Array, sizes: Array) -> None:
    """Among the hinges that weigh most."""
    weight = gram[len(sizes) - 1, len(sizes) - 1]
    for j in range(len(sizes)):
        sizes[j] = np.sqrt(gram[j, j] / weight) if weight else 0.0


@compiled()
def _residual(rhs: Array, sizes: Array, totals: Totals, theta: Array, path: Path) -> float:
    """Complementarity, the betas' sum, and stationarity beyond rounding. `rhs` holds Z' beta."""
    last = len(theta) - 1
    residual = totals.gap + abs(rhs[last] + path.held_slope[last]) * (1 + abs(theta[last]))
    for j in range(last):
        rounding = _SUM_ROUNDING * totals.cost * sizes[j]
        residual += max(abs(theta[j] - rhs[j] - path.held_slope[j]) - rounding, 0.0) ** 2 / 2
    return float(residual / abs(_objective(totals.loss, theta, path)))


@compiled()
def _newton_step(system: System, theta: Array, path: Path, factor: Array, step: Array) -> None:
    factorise(system.gram, factor)
    for j in range(len(theta)):
        penalty = theta[j] if j < len(theta) - 1 else 0.0
        step[j] = system.rhs[j] + path.held_slope[j] - penalty
    substitute(factor, step)


@register_jitable(**JIT_OPTIONS)
def _centring(now: Totals, affine: Totals, bold: bool) -> tuple[float, float]:
    """The next mu, by Mehrotra's rule, and how much of his correction to trust."""
    length = 1 / max(affine.inverse_step, 1.0)
    sigma = min(max(1 - length + length * length * affine.gap / now.gap, 0.0), 1.0) ** 3
    mu = now.gap / (2 * now.cost)
    if bold:
        return mu * min(sigma, _BOLD_CENTRING), 1.0
    return mu * sigma, min(1.0, 2 * length)


@compiled()
def _add_corrector(system: System, mu: float, damping: float, factor: Array, step: Array) -> None:
    corrector = system.rhs
    for j in range(len(step)):
        corrector[j] = mu * system.rhs[j] + damping * system.second_order[j]
    substitute(factor, corrector)
    _move(step, 1.0, corrector)


@register_jitable(**JIT_OPTIONS)
def _step_length(corrected: Totals, gap: float) -> float:
    """Most of the way to the bounds, and more of it as the gap closes."""
    return min(1.0, (1 - min(0.03, max(gap, 1e-4))) / max(corrected.inverse_step, 0.5))


@compiled()
def _move(theta: Array, length: float, direction: Array) -> None:
    for j in range(len(theta)):
        theta[j] += length * direction[j]
