"""Where SMO crawls (a huge C, an unscaled polynomial), the interior-point method gets through.

A pivoted Cholesky factor K = L L' turns rows into features of a linear problem. If the kernel
has a low numerical rank, that is the whole problem. If not, it is a large working set.
"""

from enum import Enum, auto

import numpy as np

from truefit.compute.compile import Array
from truefit.compute.threads import checkpoint
from truefit.solvers.kernel_svm.kernels import Kernel, product
from truefit.solvers.kernel_svm.smo import State
from truefit.solvers.kernel_svm.working_set import select, survey
from truefit.solvers.linear_svm import solve as linear
from truefit.solvers.linear_svm.design import from_matrix
from truefit.solvers.linear_svm.interior_point import MOST_STEPS, Plan, minimise
from truefit.solvers.points import Points
from truefit.solvers.program import Program, Status

_CYCLES = 1.0  # of a whole solve, for each row and pair of features
_WHOLE_FAVOUR = 8  # a whole solve ends the search, so it may cost this much more
_COPIES = 5  # of the factor's size, that a solve holds at once
_SPENT = 2e-15  # share of its diagonal at which a row has nothing left but rounding
_LEAST_SIZE = 128
_FIRST_TRY = MOST_STEPS - 1  # a limit of its own spares a hopeless problem the retries
_LEGIBLE = 0.02  # share of the targets' range: with more rounding than this, a model is noise


class Reach(Enum):
    PART = auto()
    WHOLE = auto()
    ILLEGIBLE = auto()  # the optimum's terms cancel beyond float64, so a smaller C stands in


def rescue(
    kernel: Kernel,
    rows: Array,
    program: Program,
    state: State,
    work: float,
    memory: float,
    reach: Reach,
) -> Reach:
    """Improve the state, at a cost of about `work` cycles and `memory` bytes.

    `reach` is that of the last rescue. The whole is solved only once, and then parts polish it.
    """
    count, room = len(rows), memory / (8 * _COPIES)
    affordable = min(np.sqrt(_WHOLE_FAVOUR * work / (_CYCLES * count)), room / count)
    rank = min(max(int(affordable), _LEAST_SIZE), count)
    if reach is Reach.PART and (features := _features(kernel, rows, rank)) is not None:
        beta, reach = _solve_whole(features, program, kernel.doubts(rows))
        _accept(kernel, rows, state, np.arange(count), beta, forced=reach is Reach.ILLEGIBLE)
        return reach
    size = max(int(min(np.cbrt(work / _CYCLES), np.sqrt(room))), _LEAST_SIZE)
    free = np.flatnonzero((seen := survey(state)).gains == seen.losses)
    members = select(seen, np.random.default_rng(int(work)).permutation(free), size * 3 // 4, size)
    if len(members) and (features := _features(kernel, rows[members], len(members))) is not None:
        _accept(kernel, rows, state, members, _solve_part(features, state.take(members)))
    return reach


def _accept(
    kernel: Kernel, rows: Array, state: State, members: Array, beta: Array, *, forced: bool = False
) -> None:
    """Take the members' new betas if they are better, which an indefinite kernel's may not be."""
    old, low, high = state.beta[members], state.low[members], state.high[members]
    room = np.minimum(np.minimum(beta - low, high - beta), np.abs(beta))
    excess = (beta - old).sum()
    if abs(excess) < room.sum():
        beta = beta - excess * room / room.sum()
    elif not abs(excess) <= 1e-12 * np.abs(beta).sum():
        return
    effect = product(kernel, rows[members], beta - old, kernel.targets(rows), len(rows))
    tube = state.epsilon * (np.abs(beta).sum() - np.abs(old).sum())
    if forced or (beta - old) @ (state.residual[members] - effect[members] / 2) > tube:
        state.beta[members] = beta
        state.residual[:] -= effect


def _features(kernel: Kernel, rows: Array, most: int) -> Array | None:
    """L', or None if it would need more than `most` rows."""
    left, targets = kernel.diagonal(rows), kernel.targets(rows)
    spent, factor = _SPENT * np.abs(left), np.zeros((most, len(rows)))
    for rank in range(most + 1):
        checkpoint()
        left[left <= spent * np.sqrt(rank + 1)] = 0.0
        pivot = int(left.argmax())
        if left[pivot] == 0:
            return factor[: max(rank, 1)]
        if rank < most:
            column = product(kernel, rows[pivot : pivot + 1], np.ones(1), targets, len(rows))
            factor[rank] = (column - factor[:rank, pivot] @ factor[:rank]) / np.sqrt(left[pivot])
            left -= factor[rank] ** 2
            left[pivot] = 0.0
    return None


def _solve_whole(
    features: Array, program: Program, doubts: tuple[Array, Array]
) -> tuple[Array, Reach]:
    points, everyone = Points.of(features.T), np.arange(features.shape[1])
    found = linear.solve(points, everyone, program, _FIRST_TRY)
    noise = np.median(doubts[0]) * (np.abs(found.beta) @ doubts[1]) / np.ptp(program.targets)
    if noise > _LEGIBLE:
        tamer = program.scaled(_LEGIBLE / noise)
        return linear.solve(points, everyone, tamer).beta, Reach.ILLEGIBLE
    if found.status is not Status.SOLVED:
        found = linear.solve(points, everyone, program)
    return found.beta, Reach.WHOLE


def _solve_part(features: Array, state: State) -> Array:
    """The best betas with the same sum, given the residuals that all the other rows leave."""
    features -= features.mean(axis=1, keepdims=True)
    pull = np.append(np.zeros(len(features)), -state.beta.sum())
    targets = state.residual + (features @ state.beta) @ features
    program = Program(targets, state.low, state.high, state.epsilon)
    own, hinges = linear.to_hinges(program, float(np.median(targets)))
    Z = from_matrix(np.vstack([features[:, own], np.ones(len(own))]).T)
    plan = Plan(float(np.abs(hinges.goals).mean()) or 1.0, pull)
    _, shares = minimise(Z, hinges, np.zeros(len(pull)), plan)
    return linear.to_beta(own, hinges, shares, len(targets))
