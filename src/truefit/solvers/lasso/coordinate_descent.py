"""A lasso on sparse columns, by coordinate descent (Friedman, Hastie and Tibshirani 2010).

    minimise  g'd + (Ad)'W(Ad) / 2 + sum of l2_j d_j² / 2 + l1_j |start_j + d_j|

With several outputs, d has a row for each, and each row of A couples them as the softmax does:
W is diag(c) - cc' / sum(c) for that row's curvatures c. With one output, A may be centred
without filling it in, by taking (u'd)² / 2 from the objective.
"""

from typing import NamedTuple

import numpy as np

from truefit.compute.compile import REORDER, Array, compiled, frozen, subroutine
from truefit.compute.matrices import CSR, SparseMatrix, csr_arrays
from truefit.compute.threads import checkpoint
from truefit.solvers.lasso.active_set import KKT_SLACK

_MOST_SWEEPS = 1000
_HISTORY = 6  # sweeps behind each extrapolation


class Quadratic(NamedTuple):
    """Arrays over the rows or the coefficients have a first axis for the outputs."""

    columns: SparseMatrix  # A', in CSR form
    curvature: Array | None  # None for one output and W = I
    gradient: Array
    l2: Array
    l1: Array
    centring: Array | None = None  # u
    positive: bool = False  # whether start + d >= 0 too


class _Data(NamedTuple):
    columns: CSR
    curvature: Array  # empty for W = I
    shares: Array  # c / sum(c), or empty for a single output
    diagonal: Array  # of the Hessian
    at_zero: Array  # the gradient, less the L2 term's; that term's slope at x is then l2 x
    l2: Array
    l1: Array
    centring: Array
    positive: bool


class _State(NamedTuple):
    x: Array
    shifts: Array  # Ad
    means: Array  # of each row's shifts, weighted by `shares`


def descend_coordinates(problem: Quadratic, start: Array, share: float, negligible: float) -> Array:
    """Sweep until one gains at most a `share` of all that was gained, or a `negligible` amount."""
    return converge(problem, start, np.zeros(len(problem.l1)), _MOST_SWEEPS, share, negligible)[0]


def converge(
    problem: Quadratic,
    start: Array,
    goals: Array,
    most_sweeps: int,
    share: float = 0.0,
    negligible: float = 0.0,
) -> tuple[Array, int]:
    """Sweep until no slope is off by more than its goal, or as above. Returns x and the sweeps.

    After each sweep of all the columns come a few of those that are not zero, and an Anderson
    extrapolation from them (Bertrand and Massias 2021).
    """
    data, state = _prepare(problem, start)
    origin = start[0] @ data.centring
    order = np.random.default_rng(0).permutation(len(data.l1))
    gained = 0.0

    def settles(columns: Array) -> bool:
        nonlocal gained
        gain, within_goals = _sweep(data, columns, state, origin, goals)
        gained += gain
        return within_goals or gain <= max(share * gained, negligible)

    for sweeps in range(1, most_sweeps, _HISTORY + 1):
        checkpoint()
        if settles(order):
            return state.x, sweeps
        kept = order[state.x[:, order].any(axis=0)]
        history = [_State(*map(np.copy, state))]
        while len(history) <= _HISTORY and not settles(kept):
            history.append(_State(*map(np.copy, state)))
        if len(history) > _HISTORY:
            _extrapolate(data, start, state, history)
    return state.x, most_sweeps


def _prepare(problem: Quadratic, start: Array) -> tuple[_Data, _State]:
    size, rows = problem.columns.shape
    columns = csr_arrays(problem.columns)
    curvature = shares = np.empty((1, 0))
    if problem.curvature is not None:
        curvature = problem.curvature
    if len(curvature) > 1:
        shares = curvature / np.maximum(curvature.sum(axis=0), np.finfo(float).tiny)
    centring = np.zeros(size) if problem.centring is None else problem.centring
    diagonal = np.tile(problem.l2 - centring**2, (len(start), 1))
    _add_squares(columns, frozen(curvature * (1 - shares) if shares.size else curvature), diagonal)
    data = _Data(
        columns,
        frozen(curvature),
        frozen(shares),
        diagonal,
        frozen(problem.gradient - problem.l2 * start),
        frozen(problem.l2),
        frozen(problem.l1),
        frozen(centring),
        bool(problem.positive),
    )
    shifts = np.zeros((len(start), rows))
    return data, _State(np.array(start, order="C"), shifts, np.zeros(shares.shape[1]))


def _extrapolate(data: _Data, start: Array, state: _State, history: list[_State]) -> None:
    """Move to the mix of the last points whose steps cancel best, if the objective is lower."""
    steps = np.diff([past.x.ravel() for past in history], axis=0)
    mix = np.linalg.lstsq((steps[:-1] - steps[-1]).T, -steps[-1])[0]
    pasts = zip(*history[1:-1], strict=True)
    move = _State(
        *(np.tensordot(mix, past - now, 1) for past, now in zip(pasts, state, strict=True))
    )
    if _change(data, start, state, move) < 0 and not (data.positive and (state.x < -move.x).any()):
        for values, change in zip(state, move, strict=True):
            values += change


def _change(data: _Data, start: Array, state: _State, move: _State) -> float:
    """In the objective, term by term, since the objective itself has too few digits to show it."""
    x, step = state.x, move.x
    halfway = state.shifts + move.shifts / 2
    if data.shares.size:
        halfway -= state.means + move.means / 2
    if data.curvature.size:
        halfway *= data.curvature
    along = data.centring @ step[0]
    lengthening = np.where(x * (x + step) > 0, np.sign(x) * step, np.abs(x + step) - np.abs(x))
    return float(
        np.vdot(step, data.at_zero + data.l2 * (x + step / 2))
        + np.vdot(move.shifts, halfway)
        - along * (data.centring @ (x - start)[0] + along / 2)
        + (lengthening @ data.l1).sum()
    )


@compiled(fastmath=REORDER)
def _add_squares(columns: CSR, weights: Array, diagonal: Array) -> None:
    values, rows, indptr = columns
    for k in range(len(diagonal)):
        for j in range(len(indptr) - 1):
            total = 0.0
            for p in range(indptr[j], indptr[j + 1]):
                total += values[p] * values[p] * (weights[k, rows[p]] if weights.size else 1.0)
            diagonal[k, j] += total


@compiled(fastmath=("contract",))
def _sweep(
    data: _Data, order: Array, state: _State, origin: float, goals: Array
) -> tuple[float, bool]:
    """Minimise along each coordinate in turn. `origin` is u'start.

    Returns the sum of H_jj d_j² over its steps, and whether each H_jj |d_j| was within its goal.
    """
    values, rows, indptr = data.columns
    along = -origin  # u'd
    for j in range(len(data.l1)):
        along += data.centring[j] * state.x[0, j]
    gain = 0.0
    settled = True
    for j in order:
        for k in range(len(state.x)):
            diagonal, x, l1 = data.diagonal[k, j], state.x[k, j], data.l1[j]
            if not diagonal > 0:
                continue
            slope = data.at_zero[k, j] + data.l2[j] * x - data.centring[j] * along
            slope += _curved_product(data, state, k, j)
            if x == 0 and abs(slope) <= (1 + KKT_SLACK) * l1:
                continue
            unpenalised = x - slope / diagonal
            sign = 1.0 if data.positive else np.sign(unpenalised)
            shrunk = sign * unpenalised - l1 / diagonal
            state.x[k, j] = sign * shrunk if shrunk > 0 else 0.0
            change = state.x[k, j] - x
            gain += diagonal * change * change
            settled &= diagonal * abs(change) <= goals[j]
            along += data.centring[j] * change
            shifts = state.shifts[k]
            for p in range(indptr[j], indptr[j + 1]):
                shifts[rows[p]] += change * values[p]
            if data.shares.size:
                for p in range(indptr[j], indptr[j + 1]):
                    state.means[rows[p]] += data.shares[k, rows[p]] * change * values[p]
    return gain, settled


@subroutine(fastmath=REORDER)
def _curved_product(data: _Data, state: _State, k: int, j: int) -> float:
    """Column j's entry of A'WAd, for output k."""
    values, rows, indptr = data.columns
    shifts, curvature = state.shifts[k], data.curvature[k]
    total = 0.0
    if len(curvature):
        for p in range(indptr[j], indptr[j + 1]):
            i = rows[p]
            mean = state.means[i] if data.shares.size else 0.0
            total += values[p] * curvature[i] * (shifts[i] - mean)
    else:
        for p in range(indptr[j], indptr[j + 1]):
            total += values[p] * shifts[rows[p]]
    return total
