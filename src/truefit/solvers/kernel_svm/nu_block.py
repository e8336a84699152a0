"""NuSVC on one block, in compiled code, for a batch. `nu.py` states the problem.

Divided by its margin, the answer is that of an SVC whose C is one over the margin, and is left in
the state as such.
"""

from truefit.compute.compile import Array, compiled, subroutine
from truefit.solvers.kernel_svm import smo
from truefit.solvers.kernel_svm.kkt import State, fill_slopes
from truefit.solvers.kernel_svm.smo import Block

_ROUNDING = 1e-13  # of a sum of bounds
_LEAST_MARGIN = 1e-6  # a smaller one loses its digits beside targets of 1
_MOST_ROUNDS = 4  # of tightening the tolerance


@compiled()
def fill_sides(low: Array, high: Array, total: float, beta: Array) -> None:
    """Each side's betas go to their bounds, in turn, until they reach the total."""
    positive = negative = total
    for i in range(len(beta)):
        room = high[i] - low[i]
        left = negative if low[i] < 0 else positive
        # A beta that is free only by rounding would fix an intercept which has a range.
        size = room if left > room - _ROUNDING * total else left
        size = size if left > _ROUNDING * total else 0.0
        if low[i] < 0:
            beta[i] = -size
            negative -= size
        else:
            beta[i] = size
            positive -= size


@compiled()
def optimise_nu(
    block: Block, state: State, targets: Array, nu: float, tol: float, most_steps: int
) -> int:
    """From betas of zero, with the positive rows first, and room in the block for every row.

    Returns the steps. A margin that is too small to find counts as `most_steps`.
    """
    beta, residual, low, high, _, _ = state
    positive = negative = 0.0
    split = 0
    for i in range(len(beta)):
        positive += high[i]
        negative -= low[i]
        split += targets[i] > 0
    fill_sides(low, high, min(nu * (positive + negative) / 2, positive, negative), beta)
    smo.subtract_sums(block, state)
    by_sign = State(beta, residual, low, high, 0.0, by_sign=True)
    goal = tol / 2
    steps = 0
    for _ in range(_MOST_ROUNDS):
        steps += smo.optimise(block, by_sign, goal, 0.0, most_steps - steps)
        above = _intercept(state, slice(0, split), block.scratch)
        below = _intercept(state, slice(split, len(beta)), block.scratch)
        margin = 1 - (above - below) / 2
        if steps == most_steps or not margin > _LEAST_MARGIN:
            break
        if goal <= tol * margin / 2:
            for i in range(len(beta)):
                beta[i] /= margin
                low[i] /= margin
                high[i] /= margin
                residual[i] = targets[i] - (targets[i] - residual[i]) / margin
            return steps
        goal = tol * margin / 3
    return most_steps


@subroutine()
def _intercept(state: State, side: slice, scratch: Array) -> float:
    beta, residual, low, high, _, _ = state
    part = State(beta[side], residual[side], low[side], high[side], 0.0, by_sign=False)
    return fill_slopes(part, scratch[0], scratch[1])[3]
