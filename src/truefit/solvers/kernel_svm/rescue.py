"""Where SMO crawls (a huge C, an unscaled polynomial), the interior-point method gets through.

A pivoted Cholesky factor K = L L' turns rows into features of a linear problem. If the kernel
has a low numerical rank, that is the whole problem. If not, it is a large working set.
"""

import numpy as np

from truefit.compute.compile import Array
from truefit.compute.threads import checkpoint
from truefit.solvers.kernel_svm.kernels import Kernel, product
from truefit.solvers.kernel_svm.smo import State
from truefit.solvers.kernel_svm.working_set import select, survey
from truefit.solvers.linear_svm.design import from_matrix
from truefit.solvers.linear_svm.interior_point import Plan, minimise
from truefit.solvers.linear_svm.solve import to_beta, to_hinges
from truefit.solvers.program import Program

_CYCLES = 2.0  # of a whole solve, for each row and pair of features
_COPIES = 6  # of the factor's size, that a solve holds at once
_SPENT = 2e-15  # share of its diagonal at which a row has nothing left but rounding
_LEAST_SIZE = 64


def rescue(kernel: Kernel, rows: Array, state: State, work: float, memory: float) -> None:
    """Improve the state, at a cost of about `work` cycles and `memory` bytes."""
    count, room = len(rows), memory / (8 * _COPIES)
    rank = max(int(min(np.sqrt(work / (_CYCLES * count)), room / count)), min(_LEAST_SIZE, count))
    members, features = np.arange(count), _features(kernel, rows, min(rank, count))
    if features is None:
        size = max(int(min(np.cbrt(work / _CYCLES), np.sqrt(room))), _LEAST_SIZE)
        free = np.flatnonzero((seen := survey(state)).gains == seen.losses)
        free = np.random.default_rng(int(work)).permutation(free)
        members = select(seen, free, size * 3 // 4, size)
        features = _features(kernel, rows[members], len(members))
    if features is None or not len(members):
        return
    beta = _solve_linear(features, state.take(members))
    change = beta - state.beta[members]
    effect = product(kernel, rows[members], change, kernel.targets(rows), count)
    tube = state.epsilon * (np.abs(beta).sum() - np.abs(state.beta[members]).sum())
    balanced = abs(change.sum()) <= 1e-12 * np.abs(beta).sum()
    if balanced and change @ (state.residual[members] - effect[members] / 2) > tube:
        state.beta[members] = beta
        state.residual[:] -= effect


def _features(kernel: Kernel, rows: Array, most: int) -> Array | None:
    """L', or None if it would need more than `most` rows."""
    left, targets = kernel.diagonal(rows), kernel.targets(rows)
    spent, factor = _SPENT * np.abs(left), np.empty((most, len(rows)))
    for rank in range(most + 1):
        checkpoint()
        left[left <= spent * np.sqrt(rank + 1)] = 0.0
        pivot = int(left.argmax())
        if left[pivot] == 0:
            return factor[:rank]
        if rank < most:
            column = product(kernel, rows[pivot : pivot + 1], np.ones(1), targets, len(rows))
            factor[rank] = (column - factor[:rank, pivot] @ factor[:rank]) / np.sqrt(left[pivot])
            left -= factor[rank] ** 2
            left[pivot] = 0.0
    return None


def _solve_linear(features: Array, state: State) -> Array:
    """The best betas with the same sum, given the residuals that all the other rows leave."""
    centre, total = features.mean(axis=1), state.beta.sum()
    features -= centre[:, None]
    pull = np.append(np.zeros(len(centre)), -total)
    targets = state.residual + (features @ state.beta) @ features
    program = Program(targets, state.low, state.high, state.epsilon)
    own, hinges = to_hinges(program, float(np.median(targets)))
    Z = from_matrix(np.vstack([features[:, own], np.ones(len(own))]).T)
    plan = Plan(float(np.abs(hinges.goals).mean()) or 1.0, pull)
    _, shares = minimise(Z, hinges, np.zeros(len(pull)), plan)
    return to_beta(own, hinges, shares, len(targets))
