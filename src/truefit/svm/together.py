"""Solve many pairs in one compiled batch, and keep the answers that can be trusted."""

import numpy as np
from scipy import sparse

from truefit.compute.compile import Array
from truefit.compute.simd import TAGS
from truefit.solvers.kernel_svm import batch
from truefit.solvers.linear_svm.design import dense_cost
from truefit.solvers.program import Status
from truefit.svm.machines import Machines, Support
from truefit.svm.trainers import POLISHED_ROWS, LinearTrainer, Trainer

_EXACT_TOL = 1e-10
SOUND_GAP = 1e-7
LINEAR_WHOLE_ROWS = 320  # past this, needing many kernel rows marks a linear problem as hard
# What the interior-point method would take instead, in cycles and in passes over the rows.
_INTERIOR_START, _INTERIOR_PASSES = 600_000, 15
_ONE = np.ones(1)


def is_worth_batching(trainer: Trainer, sizes: Array, *, calibrated: bool) -> bool:
    """`sizes` holds the rows of each pair."""
    if trainer.settings.max_iter >= 0 or sizes.min() > TAGS:
        return False
    if len(sizes) == 1 and not calibrated:
        narrow = isinstance(trainer, LinearTrainer) and trainer.is_narrow(sizes[0])
        if narrow or sizes[0] > batch.WHOLE_ROWS:
            return False
    return trainer.doubt < trainer.settings.tol


def solve_together(
    trainer: Trainer, problems: batch.Problems, numbers: Array, machines: int
) -> tuple[Machines, Array]:
    """Those of the programs that came out sound, and the held-out values (NaN where unknown).

    `numbers` are the programs' own among all the `machines`.
    """
    tol, firsts, sizes = trainer.settings.tol, problems.starts[:-1], np.diff(problems.starts)
    linear, aim, limits = isinstance(trainer, LinearTrainer), tol, _limits(trainer, sizes)
    if trainer.is_exacting and machines <= 3 and sizes.max() <= POLISHED_ROWS:
        aim = min(tol, _EXACT_TOL)
    elif linear:
        aim = min(tol, SOUND_GAP / 10)
    (facts,), (beta,), held_out = batch.solve_batch(
        trainer.kernel, problems, _ONE, aim, limits, trainer.settings.memory
    )
    doubt = trainer.doubt * np.add.reduceat(np.abs(beta), firsts)
    intercepts, gaps, weights = facts[:, batch.INTERCEPT], facts[:, batch.VIOLATION], None
    sound = (facts[:, batch.SOLVED] > 0) & (gaps <= tol) & (doubt < tol / 4)
    owners, used = np.repeat(np.arange(len(sizes)), sizes), np.flatnonzero(beta)
    if isinstance(trainer, LinearTrainer) and sound.any():
        blur = doubt + trainer.offset_rounding * np.sqrt(np.abs(facts[:, batch.SQUARED_NORM]))
        gaps, widen = _relative_gaps(problems, facts, beta, blur)
        sound &= gaps <= SOUND_GAP
        widened = beta[used] * (1 + widen)[owners[used]]
        parts = (widened, problems.rows[used], np.searchsorted(used, problems.starts))
        coefs = sparse.csr_array(parts, (len(sizes), trainer.points.X.shape[0]))
        weights, intercepts = trainer.uncentre(coefs, intercepts * (1 + widen), machines)
        if weights is None:
            beta[used] = widened
    used = used[sound[owners[used]]]
    found = Machines(
        numbers[sound],
        intercepts[sound],
        gaps[sound],
        facts[sound, batch.STEPS],
        None if weights is None else weights[sound],
        frozenset([Status.SOLVED]),
        Support(numbers[owners[used]], problems.rows[used], beta[used]),
    )
    if len(held_out) and not (doubt < tol / 4).all():
        held_out[~(doubt < tol / 4)[owners]] = np.nan
    return found, held_out


def _limits(trainer: Trainer, sizes: Array) -> batch.Limits:
    usual = batch.usual_limits(trainer.kernel, sizes)
    if not isinstance(trainer, LinearTrainer):
        return usual
    rows = np.maximum(LINEAR_WHOLE_ROWS**2 // sizes, 48 + 2 * trainer.columns)
    cycles = _INTERIOR_START + _INTERIOR_PASSES * sizes * dense_cost(trainer.columns)
    steps = np.minimum(cycles / (200 + 1.2 * sizes), 4 * usual.steps).astype(np.int64)
    return batch.Limits(np.minimum(rows, usual.rows), steps)


def _relative_gaps(
    problems: batch.Problems, facts: Array, beta: Array, blur: Array
) -> tuple[Array, Array]:
    """The duality gaps, with values as uncertain as `blur`, and the share to widen each margin by.

    Where C binds nothing, widening the margins past the violation removes all the loss.
    """
    firsts, costs = problems.starts[:-1], problems.program.high - problems.program.low
    risk = blur * np.add.reduceat(costs * (beta != 0), firsts)
    gap = np.maximum(facts[:, batch.DUALITY_GAP], 0.0) + risk
    relative = gap / np.maximum(facts[:, batch.OBJECTIVE], 1e-300)
    separable = np.maximum.reduceat(np.abs(beta) / costs, firsts) < 1
    widen = (facts[:, batch.VIOLATION] + blur) * (separable & (relative > SOUND_GAP))
    return np.where(widen > 0, 4 * widen, relative), widen
