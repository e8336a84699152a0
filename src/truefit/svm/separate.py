"""A linear machine for classes that lie well apart, where few of the rows matter.

The interior-point method would work on every row at every step. Here a small set of the rows
nearest the boundary is solved, and is renewed from those inside its margin until there are none.
"""

import numpy as np

from truefit.compute.compile import Array
from truefit.compute.matrices import is_sparse
from truefit.compute.threads import checkpoint
from truefit.estimator.linear import linear_values
from truefit.solvers.kernel_svm import batch
from truefit.solvers.linear_svm.design import dense_cost
from truefit.solvers.program import Program, Solution, Status
from truefit.svm.pairs import Pairing
from truefit.svm.together import LINEAR_WHOLE_ROWS, SOUND_GAP, solve_together
from truefit.svm.trainers import LinearTrainer, Trainer

_LEAST_WORK = 200_000  # cycles in an interior-point step; below this, asking would cost too much
_SAMPLE = 128  # rows of each class, half to find a direction and half to try it
_MOST_OVERLAP = 0.06  # share of those on the wrong side
_ROUNDS = 15
_MOST_KEPT = 0.8  # share of the set that may be support, which leaves room for new rows


def solve_pair(
    trainer: Trainer, rows: Array, program: Program, start: Array | None = None
) -> Solution:
    """As `trainer.solve`, for two classes with the positive rows first."""
    if isinstance(trainer, LinearTrainer) and _is_long(trainer, len(rows)):
        sides = np.split(rows, [np.count_nonzero(program.targets > 0)])
        direction, overlap = _parting(trainer.points.X, sides)
        apart = overlap <= _MOST_OVERLAP
        if apart and (found := _solve_by_sets(trainer, rows, program, direction)):
            return found
    return trainer.solve(rows, program, start)


def is_better_alone(trainer: Trainer, pairing: Pairing, sizes: Array, *, calibrated: bool) -> bool:
    """Whether linear pairs of these `sizes` should go straight to `solve_pair`, past the batch.

    The batch also solves calibration's folds, so it is given up then only for a lone pair that
    overlaps, on which it would fail.
    """
    if not isinstance(trainer, LinearTrainer):
        return False
    rows = int(sizes.min())
    if not calibrated:
        return _is_long(trainer, rows)
    if len(sizes) > 1 or rows <= LINEAR_WHOLE_ROWS or not _is_dense_and_narrow(trainer, rows):
        return False
    return _parting(trainer.points.X, [pairing.members(code) for code in pairing.pairs[0]])[1] > 0


def _is_dense_and_narrow(trainer: LinearTrainer, rows: int) -> bool:
    return not is_sparse(trainer.points.X) and trainer.is_narrow(rows)


def _is_long(trainer: LinearTrainer, rows: int) -> bool:
    usual = trainer.settings.max_iter < 0 and _is_dense_and_narrow(trainer, rows)
    return usual and rows * dense_cost(trainer.columns) > _LEAST_WORK


def _parting(X: Array, sides: list[Array]) -> tuple[Array, float]:
    """The difference of the classes' means, and the share of a sample that it leaves misplaced."""
    if min(map(len, sides)) < 2:
        return np.zeros(X.shape[1]), 1.0
    up, down = (X[side[:: len(side) // _SAMPLE + 1]] for side in sides)
    direction = up[::2].mean(axis=0, dtype=float) - down[::2].mean(axis=0, dtype=float)
    highs, lows = up[1::2] @ direction, down[1::2] @ direction
    middle = (highs.mean() + lows.mean()) / 2
    wrong = np.count_nonzero(highs <= middle) + np.count_nonzero(lows >= middle)
    return direction, wrong / (len(highs) + len(lows))


def _solve_by_sets(
    trainer: LinearTrainer, rows: Array, program: Program, direction: Array
) -> Solution | None:
    """None if the support outgrows the set, or a set is too hard."""
    signs, costs = program.targets, program.high - program.low
    X, places = (
        (trainer.points.X, rows)
        if 2 * len(rows) > len(trainer.rows)
        else (trainer.points.X[rows], slice(None))
    )
    size, steps = min(2 * trainer.columns + 80, batch.WHOLE_ROWS), 0
    margins = signs * linear_values(X, direction, 0.0)[places]
    sides = np.split(np.arange(len(rows)), [np.count_nonzero(signs > 0)])
    members = np.concatenate([side[_least(margins[side], size // 2)] for side in sides])
    for _ in range(_ROUNDS if trainer.doubt < trainer.settings.tol else 0):
        checkpoint()
        members.sort()
        problems = batch.Problems(
            np.array([0, len(members)]), rows[members], program.take(members), rows[:0]
        )
        found, _ = solve_together(trainer, problems, np.zeros(1, np.intp), 1)
        if found.weights is None or not len(found.numbers):
            return None
        weights, intercept, steps = (
            found.weights[0],
            float(found.intercepts[0]),
            steps + int(found.steps[0]),
        )
        support = members[np.isin(rows[members], found.support.rows)]
        margins = signs * linear_values(X, weights, intercept)[places]
        short = np.maximum(1 - margins, 0.0)
        short[members] = 0.0
        if (added := costs @ short / (weights @ weights / 2 + 1e-300)) <= SOUND_GAP:
            beta = np.zeros(len(rows))
            beta[support] = found.support.betas
            return Solution(beta, intercept, found.gaps[0] + added, steps, Status.SOLVED, weights)
        if len(support) > _MOST_KEPT * size or np.count_nonzero(margins < 0) > size:
            return None
        margins[support] = -np.inf
        members = _least(margins, size)
    return None


def _least(values: Array, count: int) -> Array:
    return np.argpartition(values, count)[:count] if count < len(values) else np.arange(len(values))
