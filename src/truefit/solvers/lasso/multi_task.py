"""The multi-task elastic net (Obozinski, Taskar and Jordan 2006), whose targets share columns:

    minimise  mean of |y - W'x|² / 2 + sum of l1 |w_j| + l2 |w_j|² / 2

Row w_j of W has column j's coefficient for each target, and |.| is the Euclidean norm. Block
coordinate descent on a working set finds the rows that are not zero. Where correlated columns make
it crawl, Newton's method on those rows does not.
"""

from typing import NamedTuple

import numpy as np

from truefit.compute.compile import REORDER, Array, compiled, frozen
from truefit.compute.threads import checkpoint, serial_blas
from truefit.solvers.lasso.active_set import GRAM_ROUNDING, LEAST_PIVOT
from truefit.solvers.lasso.certificate import TOLERANCE
from truefit.solvers.lasso.problem import Problem
from truefit.solvers.lasso.sources import Covariances, Source
from truefit.solvers.result import Result, Status

_LEAST_ADDED = 100  # columns that may join the working set at once
_MOST_WORKING_SETS = 40  # at one alpha
_MOST_NEWTON_STEPS = 200  # on one working set
_MOST_HALVINGS = 30  # of one step
_NEWTON_SWEEPS = 30  # take as long as a Newton step on many columns, and
_NEWTON_OVERHEAD = 3e5  # so many multiplications as long as one on few


class SharedPath(NamedTuple):
    """An entry for each alpha."""

    coef: Array  # of shape (targets, columns)
    gaps: Array
    iterations: Array


class _Penalty(NamedTuple):
    l1: float
    l2: float


@serial_blas()
def solve_multi_task(problem: Problem) -> Result[SharedPath]:
    """For all the source's targets. A `start` has a row for each."""
    source = problem.source
    W = np.broadcast_to(problem.first_guess(), source.correlations.shape).T.copy()
    gradient, error = _measure(source, W)
    coef = np.empty((len(problem.alphas), *W.T.shape))
    gaps = np.empty(len(coef))
    sweeps = np.zeros(len(coef), np.int64)
    status = Status.SOLVED
    for place, alpha in enumerate(problem.alphas):
        penalty = _Penalty(alpha * problem.l1_ratio, alpha * (1 - problem.l1_ratio))
        for _ in range(_MOST_WORKING_SETS):
            goals = _goals(source, penalty, W)
            missed = _kkt_residuals(penalty, W, gradient)
            if (missed <= goals).all():
                break
            chosen = _working_set(source, W, missed - goals)
            hessian = _hessian(source, chosen)
            W[chosen], taken = _minimise(
                hessian, penalty, W[chosen], gradient[chosen], goals[chosen]
            )
            sweeps[place] += taken
            gradient, error = _measure(source, W)
        else:
            status = Status.OUT_OF_ITERATIONS
        coef[place] = W.T
        gaps[place] = _duality_gap(penalty, W, gradient, error)
    return Result(SharedPath(coef, gaps, sweeps), status, float(gaps.max()), int(sweeps.sum()))


def _lengths(rows: Array) -> Array:
    return np.asarray(np.sqrt(np.vecdot(rows, rows)))


def _measure(source: Source, W: Array) -> tuple[Array, float]:
    """The loss's gradient, and the mean squared error summed over the targets."""
    if isinstance(source, Covariances):
        gradient = source.hessian @ W - source.correlations.T
        explained = np.vdot(W, source.correlations.T - gradient)
        return gradient, float(source.target_norms @ source.target_norms - explained)
    kept = np.flatnonzero(W.any(axis=1))
    errors = source.errors(kept, source.take(kept), W[kept].T, slice(None))
    gradient = source.products(errors) * (source.norms > 0)
    return gradient.T, float(np.vdot(errors, errors) / source.weight)


def _hessian(source: Source, chosen: Array) -> Array:
    if isinstance(source, Covariances):
        return source.hessian.take(chosen, axis=0).take(chosen, axis=1)
    return source.hessian(chosen, source.take(chosen))


def _goals(source: Source, penalty: _Penalty, W: Array) -> Array:
    """For each column's KKT residual: the tolerance, and the rounding in its gradient."""
    size = source.norms @ _lengths(W) + np.linalg.norm(source.target_norms)
    slope = penalty.l1 + penalty.l2 * min(np.sqrt(np.vdot(W, W) / len(W)), 1.0)
    return np.asarray(TOLERANCE * slope + 16 * GRAM_ROUNDING * size * source.norms)


def _kkt_residuals(penalty: _Penalty, W: Array, gradient: Array) -> Array:
    lengths = _lengths(W)
    kept = lengths > 0
    shrinkage = penalty.l2 + penalty.l1 / np.where(kept, lengths, np.inf)
    return np.asarray(
        np.maximum(_lengths(gradient + shrinkage[:, None] * W) - penalty.l1 * ~kept, 0)
    )


def _working_set(source: Source, W: Array, excess: Array) -> Array:
    """The columns that are kept, and those that break the KKT conditions most."""
    chosen = _lengths(W) > 0
    violators = np.flatnonzero((excess > 0) & ~chosen)
    worst_first = np.argsort(-excess[violators] / source.norms[violators])
    chosen[violators[worst_first[: max(_LEAST_ADDED, int(chosen.sum()))]]] = True
    return np.flatnonzero(chosen)


def _duality_gap(penalty: _Penalty, W: Array, gradient: Array, error: float) -> float:
    """At the dual points of `certificate.py`."""
    l1, l2 = penalty
    slopes = gradient + l2 * W
    missed = np.square(_kkt_residuals(penalty, W, gradient)).sum()
    strongest = _lengths(slopes).max()
    scale = l1 / strongest if strongest > l1 else 1.0
    gap = (1 - scale) ** 2 * (error + l2 * np.vdot(W, W)) / 2
    gap += l1 * _lengths(W).sum() + scale * np.vdot(W, slopes)
    if l2 > 0:
        gap = min(gap, missed / (2 * l2))
    return float(max(gap, 0.0) if l1 + l2 > 0 else missed)


def _minimise(
    hessian: Array, penalty: _Penalty, W: Array, gradient: Array, goals: Array
) -> tuple[Array, int]:
    """On a working set. Returns W and the sweeps taken."""
    hessian, goals = frozen(hessian), frozen(goals / 4)
    by_target = np.array(gradient.T, order="C")  # a sweep's inner loop then runs over the columns
    allowed = _NEWTON_SWEEPS + int(_NEWTON_OVERHEAD / (W.size * (len(W) + 50)))
    sweeps = 0
    for _ in range(_MOST_NEWTON_STEPS):
        checkpoint()
        taken = _sweep(hessian, penalty.l1, penalty.l2, W, by_target, goals, allowed)
        sweeps += taken
        if taken < allowed:
            break
        kept = np.flatnonzero(W.any(axis=1))
        move = _newton_move(hessian[np.ix_(kept, kept)], penalty, W[kept], by_target.T[kept])
        W[kept] += move
        by_target += move.T @ hessian[kept]
    return W, sweeps


@compiled(fastmath=REORDER)
def _sweep(
    hessian: Array, l1: float, l2: float, W: Array, gradient: Array, goals: Array, most: int
) -> int:
    """Minimise over each row of W in turn, until none has a residual beyond its goal."""
    columns, targets = W.shape
    for sweeps in range(1, most):
        settled = True
        for j in range(columns):
            own = hessian[j, j]
            squares = 0.0
            for t in range(targets):
                squares += (own * W[j, t] - gradient[t, j]) ** 2
            share = (1 - l1 / np.sqrt(squares)) / (own + l2) if squares > l1 * l1 else 0.0
            moved = 0.0
            for t in range(targets):
                change = share * (own * W[j, t] - gradient[t, j]) - W[j, t]
                if change != 0:
                    W[j, t] += change
                    moved += change * change
                    for k in range(columns):
                        gradient[t, k] += change * hessian[j, k]
            settled &= (own + l2) * np.sqrt(moved) <= goals[j]
        if settled:
            return sweeps
    return most


def _newton_move(hessian: Array, penalty: _Penalty, W: Array, gradient: Array) -> Array:
    """For rows that are not zero. It ends where the first of them would pass zero."""
    lengths = _lengths(W)
    step = _newton_step(hessian, penalty, W / lengths[:, None], lengths, gradient)
    shrinking = -np.vecdot(step, W) / lengths**2
    move = step / shrinking.max(initial=1.0)
    blocking = (shrinking == shrinking.max(initial=1.0))[:, None]
    moves = [np.where(blocking, -W, move), *(move / 2**k for k in range(_MOST_HALVINGS))]
    falls = (move for move in moves if _change(hessian, penalty, W, gradient, move) < 0)
    return next(falls, 0 * W)


def _newton_step(
    hessian: Array, penalty: _Penalty, units: Array, lengths: Array, gradient: Array
) -> Array:
    """A norm curves across its row and not along it, which is a term of rank one for each row.

    Without those terms all the targets share one matrix, and Woodbury's identity does the rest.
    """
    across = penalty.l1 / lengths
    slopes = gradient + (penalty.l1 + penalty.l2 * lengths)[:, None] * units
    shared = hessian + np.diag(penalty.l2 + LEAST_PIVOT * hessian.diagonal())
    inverse = np.linalg.inv(shared + np.diag(across))
    step = -inverse @ slopes
    capacitance = (inverse @ shared) * (units @ units.T)  # I - inverse * across, uncancelled
    along = np.linalg.solve(capacitance, np.vecdot(units, step))
    return np.asarray(step + inverse @ (units * (across * along)[:, None]))


def _change(hessian: Array, penalty: _Penalty, W: Array, gradient: Array, move: Array) -> float:
    """In the objective, term by term, since the objective itself has too few digits to show it."""
    squares = np.vecdot(move, 2 * W + move)
    of_penalty = squares @ (penalty.l1 / (_lengths(W + move) + _lengths(W)) + penalty.l2 / 2)
    return float(np.vdot(move, gradient + hessian @ move / 2) + of_penalty)
