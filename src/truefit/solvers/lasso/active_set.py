"""A lasso on a Gram matrix, solved exactly by an active set (Osborne, Presnell and Turlach 2000).

    minimise  g'd + d'Hd / 2 + alpha (sum of l1_j |x_j| + l2_j x_j² / 2),  where x = start + d

With the signs of the coefficients that are not zero held fixed, the problem is a linear system.
Each round moves towards its solution, and drops the first coefficient to reach zero on the way. If
none does, it adds those that break the KKT conditions most. The Cholesky factor of the active
columns is updated, and is made again only when alpha changes the L2 term.
"""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from truefit.compute.compile import REORDER, Array, compiled, frozen, subroutine
from truefit.compute.threads import checkpoint
from truefit.solvers.lasso.cholesky import drop_row, solve_lower, solve_upper

KKT_SLACK = 1e-10  # of a column's L1 penalty
GRAM_ROUNDING = 2e-15  # of a gradient, as a share of its column's norm x the sum of norm_j |x_j|

# A dependent column gets this pivot, relatively. The step along the dependence is then so long
# that it ends where another coefficient reaches zero, and that one makes room for it.
LEAST_PIVOT = 1e-13
_DAMPINGS = (0.0, 2e-13, 1e-11, 1e-8, 1.0)  # of the diagonal, tried in turn
_BATCH_PIVOT = 1e-6  # relative; a column with less joins alone, once it is known to be needed
_FIRST_BATCH = 4  # columns that join together; it doubles while they stay
_MOST_POLISHES = 2  # full steps on one active set; after them only rounding is left
_ROUNDS_PER_COLUMN = 20  # only rounding could make more than a few
_LAPACK_COLUMNS = 96  # from which a factorisation repays the return to Python
_WORK_PER_CALL = 1e9  # between chances for Ctrl-C


class GramLasso(NamedTuple):
    hessian: Array  # both triangles
    l1: Array
    l2: Array
    alphas: Array  # falling
    positive: bool = False  # whether x >= 0 too


class Minima(NamedTuple):
    """A row for each alpha."""

    x: Array
    gradients: Array  # g + Hd
    rounds: Array


class _State(NamedTuple):
    x: Array
    gradient: Array
    norms: Array  # the roots of the Hessian's diagonal
    active: Array  # the first `count` are the active columns, in the factor's order
    signs: Array  # 0 for a column that is not active
    factor: Array  # lower triangular
    step: Array
    violations: Array  # of the inactive columns, over their norms


@compiled()
def mirror(matrix: Array) -> None:
    """Copy the upper triangle to the lower."""
    for i in range(len(matrix)):
        for j in range(i):
            matrix[i, j] = matrix[j, i]


def minimise_quadratic(hessian: Array, gradient: Array, l1: Array, start: Array) -> Array:
    """For one alpha of 1, with no L2 term. Only the Hessian's upper triangle is read."""
    whole = np.array(hessian, order="C")
    mirror(whole)
    problem = GramLasso(whole, l1, np.zeros(len(l1)), np.ones(1))
    return np.asarray(follow_path(problem, gradient, start).x[0])


def follow_path(problem: GramLasso, gradient: Array, start: Array) -> Minima:
    """Each alpha starts from the last one's answer. The zeros of `start` are a first guess."""
    arrays = (problem.hessian, problem.l1, problem.l2, problem.alphas)
    hessian, l1, l2, alphas = (frozen(values, np.float64) for values in arrays)
    problem = GramLasso(hessian, l1, l2, alphas, bool(problem.positive))
    size = len(start)
    state = _State(
        x=start.copy(),
        gradient=gradient.copy(),
        norms=np.sqrt(np.maximum(hessian.diagonal(), 0.0)),
        active=np.empty(size, np.int64),
        signs=np.zeros(size),
        factor=np.empty((size, size)),
        step=np.empty(size),
        violations=np.empty(size),
    )
    shape = (len(alphas), size)
    minima = Minima(np.empty(shape), np.empty(shape), np.zeros(len(alphas), np.int64))
    count = _activate_start(problem, state)
    done = 0
    while done < len(alphas):
        checkpoint()
        if count and (l2.any() or not minima.rounds.any()):
            _factorise(problem, state, count, alphas[done])
        count, done = _follow(problem, state, count, done, minima)
    return minima


def _factorise(problem: GramLasso, state: _State, count: int, alpha: float) -> None:
    """A start may have many dependent columns, whose rounding compounds unless they are damped."""
    if count < _LAPACK_COLUMNS and _factorise_by_rows(problem, state, count, alpha):
        return
    active = state.active[:count]
    matrix = problem.hessian.take(active, axis=0).take(active, axis=1)
    diagonal = matrix.diagonal() + alpha * problem.l2[active]
    for damping in _DAMPINGS:
        matrix.flat[:: count + 1] = diagonal * (1 + damping)
        with suppress(np.linalg.LinAlgError):
            factor = np.linalg.cholesky(matrix.T)
            state.factor[:count, :count] = factor
            if (factor.diagonal() ** 2 > LEAST_PIVOT * diagonal).all():
                return


@compiled()
def _factorise_by_rows(problem: GramLasso, state: _State, count: int, alpha: float) -> bool:
    """Returns whether the columns are independent."""
    independent = True
    for place in range(count):
        pivot = _extend_factor(problem, state, place, state.active[place], alpha)
        independent &= pivot > LEAST_PIVOT
    return independent


@compiled()
def _activate_start(problem: GramLasso, state: _State) -> int:
    count = 0
    for j in range(len(state.x)):
        if state.norms[j] > 0 and state.x[j] != 0:
            state.active[count] = j
            state.signs[j] = np.sign(state.x[j])
            count += 1
        elif problem.alphas[0] * problem.l1[j] > abs(state.gradient[j]):
            state.x[j] = 0.0  # the loss is flat along it
    return count


@compiled()
def _follow(
    problem: GramLasso, state: _State, count: int, done: int, minima: Minima
) -> tuple[int, int]:
    """Go on for a while. Returns how many columns are active, and how many alphas are done."""
    size = len(state.x)
    allowance = int(_WORK_PER_CALL / (size * size + 1)) + 2 * _MOST_POLISHES
    has_l2 = False
    for j in range(size):
        has_l2 |= problem.l2[j] > 0
    while True:
        count = _anticipate(problem, state, count, done, minima)
        left = _ROUNDS_PER_COLUMN * (size + 1) - minima.rounds[done]
        count, rounds = _improve(problem, state, count, problem.alphas[done], min(left, allowance))
        minima.rounds[done] += rounds
        allowance -= rounds
        if allowance == 0:
            return count, done
        for j in range(size):
            minima.x[done, j] = state.x[j]
            minima.gradients[done, j] = state.gradient[j]
        done += 1
        if done == len(problem.alphas) or (has_l2 and count >= _LAPACK_COLUMNS):
            return count, done
        if has_l2:
            _factorise_by_rows(problem, state, count, problem.alphas[done])


@subroutine()
def _anticipate(problem: GramLasso, state: _State, count: int, done: int, minima: Minima) -> int:
    """Add the columns that the gradient's trend brings in at the next alpha, to save rounds."""
    alphas = problem.alphas
    if done < 2 or minima.rounds[done] > 0 or alphas[done - 1] == alphas[done - 2]:
        return count
    onward = (alphas[done] - alphas[done - 1]) / (alphas[done - 1] - alphas[done - 2])
    trend, earlier = state.step, minima.gradients[done - 2]
    for j in range(len(trend)):
        trend[j] = state.gradient[j] + onward * (state.gradient[j] - earlier[j])
    return _add_violators(problem, state, trend, count, alphas[done], len(trend), count)


@subroutine()
def _improve(
    problem: GramLasso, state: _State, count: int, alpha: float, most_rounds: int
) -> tuple[int, int]:
    """Returns how many columns are active, and the rounds taken: fewer than allowed, if solved."""
    batch = _FIRST_BATCH
    polishes = 0
    unmoved_count = -1  # before columns were added, until x moves
    for rounds in range(most_rounds):
        if polishes == _MOST_POLISHES or _is_stationary(problem, state, count, alpha):
            unmoved_count = count
            count = _add_violators(problem, state, state.gradient, count, alpha, batch, count + 1)
            if count == unmoved_count:
                return count, rounds
            batch = min(2 * batch, len(state.x))
            polishes = 0
        _solve_active(problem, state, count, alpha)
        length, blocking = _longest_step(problem, state, count, alpha)
        if length > 0:
            _move(problem.hessian, state, count, length)
            unmoved_count = -1
        polishes += 1
        if blocking >= 0:
            _drop(state, count, blocking)
            count -= 1
            if count == unmoved_count:
                return count, rounds  # those just added violate only by rounding
            batch = max(batch // 2, 1)
            polishes = 0
    return count, most_rounds


@subroutine()
def _slope(problem: GramLasso, state: _State, j: int, alpha: float) -> float:
    """Of the whole objective, along an active column."""
    return state.gradient[j] + alpha * (problem.l1[j] * state.signs[j] + problem.l2[j] * state.x[j])


@subroutine()
def _is_stationary(problem: GramLasso, state: _State, count: int, alpha: float) -> bool:
    for j in state.active[:count]:
        if abs(_slope(problem, state, j, alpha)) > KKT_SLACK * alpha * problem.l1[j]:
            return False
    return True


@subroutine()
def _solve_active(problem: GramLasso, state: _State, count: int, alpha: float) -> None:
    """The step to the minimum over the active columns, if none changed its sign."""
    step = state.step
    for i in range(count):
        step[i] = -_slope(problem, state, state.active[i], alpha)
    solve_lower(state.factor, step, count)
    solve_upper(state.factor, step, count)


@subroutine()
def _longest_step(problem: GramLasso, state: _State, count: int, alpha: float) -> tuple[float, int]:
    """The share of the step that keeps every sign, and the place of what blocks it, or -1."""
    length, blocking = 1.0, -1
    for i in range(count):
        j = state.active[i]
        towards_zero = -state.step[i] * state.signs[j]
        has_kink = problem.positive or alpha * problem.l1[j] > 0
        if has_kink and towards_zero > 0 and abs(state.x[j]) <= length * towards_zero:
            length = abs(state.x[j]) / towards_zero
            blocking = i
    return length, blocking


@compiled(fastmath=REORDER)
def _move(hessian: Array, state: _State, count: int, length: float) -> None:
    """Four rows at a time share each load and store of the gradient."""
    gradient, active, step = state.gradient, state.active, state.step
    for i in range(count):
        step[i] *= length
        state.x[active[i]] += step[i]
    for i in range(0, count - 3, 4):
        a, b = hessian[active[i]], hessian[active[i + 1]]
        c, d = hessian[active[i + 2]], hessian[active[i + 3]]
        p, q, r, s = step[i], step[i + 1], step[i + 2], step[i + 3]
        for k in range(len(gradient)):
            gradient[k] += p * a[k] + q * b[k] + r * c[k] + s * d[k]
    for i in range(count - count % 4, count):
        a, p = hessian[active[i]], step[i]
        for k in range(len(gradient)):
            gradient[k] += p * a[k]


@compiled()
def _add_violators(
    problem: GramLasso,
    state: _State,
    gradient: Array,
    count: int,
    alpha: float,
    batch: int,
    needed: int,
) -> int:
    """Add the columns that could lower the objective most by themselves. Returns the new count.

    Once there are as many as are `needed`, a nearly dependent column ends the batch.
    """
    violations = state.violations
    size = 0.0
    for j in state.active[:count]:
        size += state.norms[j] * abs(state.x[j])
    for j in range(len(violations)):
        pull = -gradient[j] if problem.positive else abs(gradient[j])
        excess = pull - (1 + KKT_SLACK) * alpha * problem.l1[j]
        may_join = state.signs[j] == 0 and state.norms[j] > 0
        violations[j] = excess / state.norms[j] if may_join else 0.0
    for place in range(count, count + batch):
        worst, largest = -1, GRAM_ROUNDING * size
        for j in range(len(violations)):
            if violations[j] > largest:
                worst = j
                largest = violations[j]
        if worst < 0:
            return place
        pivot = _extend_factor(problem, state, place, worst, alpha)
        if place >= needed and pivot < _BATCH_PIVOT:
            return place
        state.active[place] = worst
        state.signs[worst] = -np.sign(gradient[worst])
        violations[worst] = 0.0
    return count + batch


@compiled(fastmath=REORDER)
def _extend_factor(problem: GramLasso, state: _State, count: int, j: int, alpha: float) -> float:
    """Write column j's row of the factor. Returns its pivot, as a share of its diagonal."""
    row = state.factor[count]
    for i in range(count):
        row[i] = problem.hessian[j, state.active[i]]
    solve_lower(state.factor, row, count)
    diagonal = problem.hessian[j, j] + alpha * problem.l2[j]
    pivot = diagonal
    for i in range(count):
        pivot -= row[i] * row[i]
    row[count] = np.sqrt(max(pivot, LEAST_PIVOT * diagonal))
    return pivot / diagonal


@subroutine()
def _drop(state: _State, count: int, place: int) -> None:
    active = state.active
    state.x[active[place]] = 0.0
    state.signs[active[place]] = 0.0
    for i in range(place, count - 1):
        active[i] = active[i + 1]
    drop_row(state.factor, count, place)
