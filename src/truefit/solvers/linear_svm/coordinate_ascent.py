"""Dual coordinate ascent with shrinking, whose step costs one row's non-zeros.

Hsieh, Chang, Lin, Keerthi and Sundararajan (2008), "A dual coordinate descent method for
large-scale linear SVM". One beta moves at a time, and w = X'beta follows it. That cannot keep the
betas' sum at zero, so the intercept is the weight of one more column, a light one with a stiff
penalty. As much of that penalty as the problem does not ask for is centred on the last value after
each epoch, and so vanishes as the method converges: the method of multipliers.

The method crawls where a few unscaled columns dwarf the rest, as a length does beside word counts.
Shrinking a column by s penalises its weight 1/s² times as much, and the extra penalty is centred
likewise: a proximal term (Rockafellar 1976). That converges quickly, since the rows on the margin
hold the weight far more firmly than the penalty does.

A *round* starts with all the rows, and sets aside those that are held at a bound. Where rows are
nearly dependent the betas drift for many rounds, and momentum between rounds shortens that.
"""

from typing import NamedTuple

import numpy as np

from truefit.compute.compile import REORDER, Array, compiled, frozen, subroutine
from truefit.compute.matrices import CSR, Matrix, csr_arrays, is_sparse
from truefit.compute.prefetch import prefetch
from truefit.compute.threads import checkpoint
from truefit.data.centring import Centring
from truefit.solvers.linear_svm.certificate import relative_gap
from truefit.solvers.linear_svm.primal import GOAL, Primal, row_terms
from truefit.solvers.program import Coefficients, Program
from truefit.solvers.result import Result, Status

_ROUND_SHARE = 0.01  # of the gap, after which the rows set aside are looked at again
_ROUND_PASSES = 8  # over all the rows, likewise
_SHRINKING = 2.0  # times the typical violation: a row held more firmly at a bound is set aside
_INTERCEPT_NORM = 0.02  # of a typical row's squared norm; more slows the betas, less the intercept
_MOST_FETCHED = 256  # values at the start of a coming row that are asked for early
_LEAST_FETCHED = 24  # so that short rows share one loop length, which the processor can predict
_MOST_HEAVY = 50
_HEAVY = 3  # times the sum of squares of all the light columns together
_PATIENCE = 30  # proofs in a row that may be no better than an earlier one
_ROW_WORK = 20  # what a visit to a row costs, in values


class _Rows(NamedTuple):
    X: CSR  # dense rows have no indices
    norms: Array  # squared
    program: Program
    squared: bool
    scaling: float  # the square of the intercept's column


class _Iterate(NamedTuple):
    beta: Array
    theta: Array  # the weights of the shrunk columns, and then the intercept
    proximal: Array  # the places in theta whose penalty is moved,
    shares: Array  # the share of it that moves,
    centres: Array  # and how much of their value is due to that


class _Momentum:
    """Nesterov's extrapolation, restarted when a round undoes it (O'Donoghue and Candès 2015)."""

    def __init__(self, problem: Primal) -> None:
        program = problem.program
        self.low, self.high = program.low, program.high
        if problem.squared:
            self.low = np.where(program.low < 0, -np.inf, 0.0)
            self.high = np.where(program.high > 0, np.inf, 0.0)
        self.last = self.start = np.zeros(len(program.low))
        self.rounds = 0

    def push(self, beta: Array) -> Array:
        """Where to move the betas that a round has left. Those at zero stay there."""
        step = beta - self.last
        self.rounds = 0 if (beta - self.start) @ step < 0 else self.rounds + 1
        ahead = beta + max(self.rounds - 1, 0) / (self.rounds + 2) * step
        self.last = beta.copy()
        self.start = np.where(beta != 0, np.clip(ahead, self.low, self.high), 0.0)
        return self.start


def shrinkage(squares: Array) -> Array | None:
    """A power of two for each column that brings the heavy ones down to size, if there are any."""
    ordered = np.sort(squares)[::-1]
    rest = np.cumsum(ordered[::-1])[::-1][1 : _MOST_HEAVY + 1]
    steps = np.flatnonzero((ordered[: len(rest)] > _HEAVY * rest) & (rest > 0))
    if not len(steps):
        return None
    light = rest[steps[-1]] / 4
    factors = np.exp2(np.round(np.log2(light / np.maximum(squares, light)) / 2))
    return np.where(squares >= ordered[steps[-1]], factors, 1.0)


def ascend(problem: Primal, factors: Array | None, most_passes: float) -> Result[Coefficients]:
    """`factors` shrink the columns. It gives up after the work of so many passes over X.

    The iterations are epochs.
    """
    design = problem.design
    if factors is None:
        factors = np.ones(design.columns)
    else:
        design = design.centred(Centring(problem.shift, factors))
    rows = _rows_of(problem, design.matrix())
    iterate = _first_iterate(problem, factors, rows.scaling)
    momentum = _Momentum(problem)
    one_pass = design.entries + _ROW_WORK * design.rows
    allowed = _ROUND_PASSES * one_pass
    passes = 0.0
    epochs = 0
    gaps = []
    goal = excess = np.inf
    shrinking = _SHRINKING
    while True:
        checkpoint()
        order = np.arange(design.rows, dtype=np.uint32)
        done, work = _run_epochs(rows, iterate, order, goal, shrinking, allowed, epochs)
        epochs += done
        passes += work / one_pass + 1
        weights = iterate.theta[:-1] * factors
        intercept = float(iterate.theta[-1])
        before = excess
        loss, excess = _measure(rows, iterate)
        if excess > before and work < allowed:  # the round solved for the wrong rows
            shrinking *= 2
        objective = loss + problem.penalty(weights, intercept)
        last = passes >= most_passes or not np.isfinite(objective)
        if last or excess <= GOAL * objective:
            answer = Coefficients(problem.feasible(iterate.beta), intercept, weights)
            gap = relative_gap(objective - problem.dual_objective(answer.beta), objective)
            gaps.append(gap)
            if gap <= GOAL:
                return Result(answer, Status.SOLVED, gap, epochs)
            if last or len(gaps) - np.argmin(gaps) > _PATIENCE:
                status = Status.OUT_OF_ITERATIONS if last else Status.STALLED
                return Result(answer, status, gap, epochs)
        goal = min(goal / 2, max(_ROUND_SHARE * min(excess, objective), GOAL * objective / 2))
        if work >= allowed:  # the round ended short of its goal
            _move(rows, iterate, momentum.push(iterate.beta))


def _first_iterate(problem: Primal, factors: Array, scaling: float) -> _Iterate:
    stated = scaling / problem.intercept_scaling**2 if problem.intercept_scaling else 0.0
    shares = 1 - np.append(factors**2, stated)
    proximal = np.flatnonzero(shares)
    beta = np.zeros(problem.X.shape[0])
    theta = np.zeros(len(shares))
    return _Iterate(beta, theta, proximal, shares[proximal], np.zeros(len(proximal)))


def _rows_of(problem: Primal, X: Matrix) -> _Rows:
    count, columns = X.shape
    if is_sparse(X):
        arrays = csr_arrays(X)
    else:
        indptr = np.arange(count + 1, dtype=np.uint64) * np.uint64(columns)
        arrays = CSR(frozen(X).reshape(-1), frozen((), np.uint32), frozen(indptr))
    norms = np.empty(count)
    _fill_norms(arrays, norms)
    scaling = _INTERCEPT_NORM * float(norms.mean()) or 1.0
    if problem.intercept_scaling is not None:
        scaling = min(scaling, problem.intercept_scaling**2)
    return _Rows(arrays, norms, problem.program, problem.squared, scaling)


@compiled(fastmath=REORDER)
def _fill_norms(X: CSR, norms: Array) -> None:
    for i in range(len(norms)):
        total = 0.0
        for p in range(X.indptr[i], X.indptr[i + 1]):
            total += X.data[p] * X.data[p]
        norms[i] = total


@subroutine()
def _fetch_row(X: CSR, i: int) -> None:
    """The processor cannot foresee a shuffled order."""
    first = int(np.int64(X.indptr[i]))
    length = min(max(int(np.int64(X.indptr[i + 1])) - first, _LEAST_FETCHED), _MOST_FETCHED)
    for p in range(first, first + length, 8):
        prefetch(X.data, p)
        prefetch(X.indices, p)


@subroutine(fastmath=REORDER)
def _error(rows: _Rows, i: int, theta: Array) -> float:
    data, indices, indptr = rows.X
    value = 0.0
    if len(indices):
        for p in range(indptr[i], indptr[i + 1]):
            value += data[p] * theta[indices[p]]
    else:
        row = data[indptr[i] : indptr[i + 1]]
        for j in range(len(row)):
            value += row[j] * theta[j]
    return float(rows.program.targets[i] - theta[-1] - value)


@subroutine(fastmath=REORDER)
def _add_row(rows: _Rows, i: int, factor: float, theta: Array) -> None:
    data, indices, indptr = rows.X
    if len(indices):
        for p in range(indptr[i], indptr[i + 1]):
            theta[indices[p]] += factor * data[p]
    else:
        row = data[indptr[i] : indptr[i + 1]]
        for j in range(len(row)):
            theta[j] += factor * row[j]
    theta[-1] += factor * rows.scaling


@compiled()
def _move(rows: _Rows, iterate: _Iterate, beta: Array) -> None:
    for i in range(len(beta)):
        if beta[i] != iterate.beta[i]:
            _add_row(rows, i, beta[i] - iterate.beta[i], iterate.theta)
            iterate.beta[i] = beta[i]


@compiled()
def _measure(rows: _Rows, iterate: _Iterate) -> tuple[float, float]:
    """The sums of `row_terms`."""
    total_loss = total_excess = 0.0
    for i in range(len(iterate.beta)):
        error = _error(rows, i, iterate.theta)
        loss, excess = row_terms(rows.program, rows.squared, i, iterate.beta[i], error)
        total_loss += loss
        total_excess += excess
    return total_loss, total_excess


@subroutine()
def _best_beta(rows: _Rows, i: int, beta: float, error: float) -> tuple[float, float, float]:
    """With the others held. Also the slope that moves it, and the slope that then holds it."""
    _, lows, highs, epsilon = rows.program
    low, high = lows[i], highs[i]
    curvature = rows.norms[i] + rows.scaling + 1e-100
    if rows.squared:
        softness = 0.5 / max(high, -low)
        curvature += softness
        error -= softness * beta
        low = -np.inf if low else 0.0
        high = np.inf if high else 0.0
    rising = beta + (error - epsilon) / curvature
    falling = beta + (error + epsilon) / curvature
    best = min(max(rising, 0.0), high) + max(min(falling, 0.0), low)
    up = abs(rising - best) if high and best >= 0 else np.inf
    down = abs(falling - best) if low and best <= 0 else np.inf
    return best, abs(best - beta) * curvature, min(up, down) * curvature


@compiled()
def _run_epochs(
    rows: _Rows,
    iterate: _Iterate,
    order: Array,
    goal: float,
    shrinking: float,
    allowed: int,
    seed: int,
) -> tuple[int, int]:
    """Until the active rows' gap is within the goal. Returns the epochs and the work."""
    beta, theta, proximal, shares, centres = iterate
    random = np.uint64(seed)
    active = len(order)
    epochs = work = 0
    firm = np.inf
    while active and work < allowed:
        for k in range(active):  # Fisher and Yates's shuffle, by Knuth's generator
            random = random * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            other = (random >> np.uint64(32)) * np.uint64(k + 1) >> np.uint64(32)
            order[k], order[other] = order[other], order[k]
        kept = moved = 0
        excess = squares = 0.0
        for k in range(active):
            i = order[k]
            _fetch_row(rows.X, order[min(k + 2, active - 1)])
            error = _error(rows, i, theta)
            excess += row_terms(rows.program, rows.squared, i, beta[i], error)[1]
            best, violation, hold = _best_beta(rows, i, beta[i], error)
            work += _ROW_WORK + int(np.int64(rows.X.indptr[i + 1] - rows.X.indptr[i]))
            if violation:
                _add_row(rows, i, best - beta[i], theta)
                beta[i] = best
                squares += violation * violation
                moved += 1
            if violation or hold <= firm:
                order[kept] = i
                kept += 1
        for k in range(len(proximal)):
            centre = shares[k] * theta[proximal[k]]
            theta[proximal[k]] += centre - centres[k]
            centres[k] = centre
        active = kept
        firm = shrinking * np.sqrt(squares / max(moved, 1))
        epochs += 1
        if excess <= goal:
            break
    return epochs, work
