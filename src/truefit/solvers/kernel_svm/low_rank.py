"""The interior-point method, for where SMO crawls: a huge C, or an unscaled polynomial.

A pivoted Cholesky factor K = L L' makes a step's cost linear in the rows (Fine and Scheinberg 2001,
"Efficient SVM training using low-rank kernel representations", JMLR 2). If K has a low numerical
rank, that solves the whole problem. If not, the method solves a large working set.

`work` is the cycles that a solve may take, and `memory` the bytes.
"""

from typing import NamedTuple

import numpy as np

from truefit.compute.compile import Array
from truefit.compute.threads import checkpoint, serial_blas
from truefit.solvers.kernel_svm.decomposition import select_working_set
from truefit.solvers.kernel_svm.interior_point import optimise_by_interior_point
from truefit.solvers.kernel_svm.kernels import Kernel, kernel_sums, sums_at, whole_matrix
from truefit.solvers.kernel_svm.kkt import State, measure_kkt
from truefit.solvers.kernel_svm.newton_system import Factored, Whole
from truefit.solvers.kernel_svm.problem import Problem
from truefit.solvers.program import Settings

_WHOLE_FAVOUR = 8  # a whole solve ends the search, so it may cost this much more
_BYTES = 4 * 8  # for each value of the factor, since a solve holds up to four copies at once
_SET_BYTES = 2 * 8  # for each kernel value of a working set: it and its factor
_SET_SPEED = 4  # a working set takes the cube of its size over this, in cycles
_FACTORED_STEPS = 30  # that the method usually takes on a factor
_LOW_RANK = 0.25  # of the rows; past this, one working set of them all is quicker
_LEAST_SIZE = 128  # of a rank or a working set; smaller ones save nothing
_SPENT = 2e-15  # share of its diagonal at which a row has nothing left but rounding
_MOST_ROUNDING = 0.02  # share of the targets' range: with more than this, a model is noise


class Factor(NamedTuple):
    """K is L L' plus a semidefinite matrix whose diagonal is `remainder`."""

    L: Array
    remainder: Array

    @property
    def is_complete(self) -> bool:
        return not self.remainder.any()

    def errors(self, beta: Array) -> Array:
        """About the most by which L L' beta falls short of K beta."""
        return np.asarray(np.sqrt(self.remainder * (self.remainder @ beta**2)))


def pivoted_cholesky(kernel: Kernel, rows: Array, most_rank: int) -> Factor:
    remainder = kernel.diagonal(rows)
    spent = _SPENT * np.abs(remainder)
    targets = kernel.targets(rows)
    columns = np.zeros((most_rank, len(rows)))
    for rank in range(most_rank + 1):
        checkpoint()
        remainder[remainder <= spent * np.sqrt(rank + 1)] = 0.0
        pivot = int(remainder.argmax())
        if remainder[pivot] == 0 or rank == most_rank:
            break
        column = sums_at(kernel, rows[[pivot]], np.ones(1), targets)
        column -= columns[:rank, pivot] @ columns[:rank]
        columns[rank] = column / np.sqrt(remainder[pivot])
        remainder -= columns[rank] ** 2
        remainder[pivot] = 0.0
    return Factor(columns[: max(rank, 1)].T, remainder)


def affordable_rank(rows: int, work: float, memory: float) -> int:
    """The largest for which the whole problem is in reach, at rows x rank² cycles."""
    rank = int(min(np.sqrt(_WHOLE_FAVOUR * work / rows), memory / (_BYTES * rows)))
    if _SET_BYTES * rows * rows <= memory:
        rank = min(rank, int(_LOW_RANK * rows))
    return min(max(rank, _LEAST_SIZE), rows)


def factored_work(rows: int, rank: float, memory: float) -> float:
    """About that of the whole problem on a factor. It is infinite if that is out of reach."""
    if rank > affordable_rank(rows, np.inf, memory):
        return np.inf
    return _FACTORED_STEPS * rows * (rank**2 / 8 + 20 * rank + 500)


def bearable_share(problem: Problem, errors: Array) -> float:
    """Of C, for a usable model, given the errors in the decision values at the whole of it."""
    allowed = _MOST_ROUNDING * np.ptp(problem.program.targets)
    return float(allowed / np.median(errors)) if 0 < allowed < np.median(errors) else 1.0


def largest_set(memory: float) -> tuple[int, float]:
    """The size of the largest working set, and its cycles."""
    size = int(np.sqrt(memory / _SET_BYTES))
    return size, size**3 / _SET_SPEED


def optimum_of(factor: Factor, targets: Array, state: State, tol: float) -> Array:
    return _optimise(Factored(factor.L), targets, state, tol)


def _optimise(K: Whole | Factored, targets: Array, state: State, tol: float) -> Array:
    with np.errstate(all="ignore"), serial_blas():
        return optimise_by_interior_point(K, targets, state, tol / 2)


def improve_working_set(problem: Problem, state: State, work: float, settings: Settings) -> bool:
    """Solve for some free rows and violators, with the others held. Says whether that was all."""
    count = len(problem.rows)
    most, _ = largest_set(settings.memory)
    size = max(min(int(np.cbrt(_SET_SPEED * work)), most), _LEAST_SIZE)
    if count <= min(np.cbrt(_WHOLE_FAVOUR) * size, most):
        members = np.arange(count)
    else:
        shuffled = np.random.default_rng(int(work)).permutation(count)
        members = select_working_set(measure_kkt(state), shuffled, size * 3 // 4, size)
    if not len(members):  # the residuals have overflowed
        return False
    K = whole_matrix(problem.kernel, problem.rows[members])
    part = state.take(members)
    whole = len(members) == count
    targets = problem.program.targets[members] if whole else part.residual + K @ part.beta
    beta = _optimise(Whole(K), targets, part, settings.tol)
    move(problem, state, members, beta)
    return whole


def move(
    problem: Problem, state: State, members: Array, beta: Array, *, even_if_worse: bool = False
) -> None:
    """Take the members' new betas if they are better, which an indefinite kernel's may not be."""
    old = state.take(members)
    room = np.minimum(np.minimum(beta - old.low, old.high - beta), np.abs(beta))
    for side in old.sides:
        excess = (beta - old.beta) @ side
        if abs(excess) < room @ side:
            beta = beta - excess * room * side / (room @ side)
        elif not abs(excess) <= 1e-12 * np.abs(beta).sum():
            return
    moved = beta - old.beta
    effect = kernel_sums(problem.kernel, problem.rows[members], moved, problem.rows)
    tube = state.epsilon * (np.abs(beta).sum() - np.abs(old.beta).sum())
    if even_if_worse or moved @ (old.residual - effect[members] / 2) > tube:
        state.beta[members] = beta
        state.residual[:] -= effect
