"""Newton's method for the problem of `primal.py`, on the steps of `quadratic.py`.

A squared loss is piecewise quadratic already. A hinge becomes so in the augmented Lagrangian (Yan
and Li 2020, "An efficient augmented Lagrangian method for support vector machine"), which rounds
its kink over a width of 1 / sigma. Each time that problem is nearly solved, the betas become the
centres of the next one, and sigma grows. The later problems are solved on the rows near their
kinks, and then checked on all.

On separable classes, a loss that is stiff beside the penalty lets only a few rows change their
piece in a step. So sigma starts lower there, and a squared loss too grows into its real one.
"""

from typing import NamedTuple

import numpy as np

from truefit.compute.compile import Array, compiled, subroutine
from truefit.compute.threads import checkpoint
from truefit.data.centring import SAMPLE_ROWS
from truefit.solvers.lasso.active_set import minimise_quadratic
from truefit.solvers.linear_svm.certificate import relative_gap
from truefit.solvers.linear_svm.cholesky import factorise, substitute
from truefit.solvers.linear_svm.primal import FINITE, GOAL, Primal, sum_terms
from truefit.solvers.linear_svm.quadratic import (
    SQUARED_SIGMA,
    State,
    advance,
    fill_hessian,
    follow_errors,
    shed_rounding,
)
from truefit.solvers.points import Points
from truefit.solvers.program import Coefficients
from truefit.solvers.result import Result, Status

MOST_COLUMNS = 512  # past this the factorisations cost more than the other methods do

_MOST_STEPS = 250
_FINE_GOAL = 1e-11  # at `GOAL` the values have three digits, and the rest cost a few steps
_VALUES_PER_CALL = 1 << 27  # that are read between chances for Ctrl-C
_FIRST_SIGMA = 0.5  # over the size of a typical target
_GROWTH = 3.0  # of sigma; more means fewer problems, with more steps for each
_SQUARED_GROWTH = 10.0  # the same, for a squared loss
_ROUGHNESS = 0.1  # of the rows' gap, and of the betas' move: a smaller decrement ends one sigma
_FIRST_STIFFNESS = 0.3  # sigma times C times a column's variance
_FEW_STIFF = 32  # columns may be stiffer than that, since they add only a few steps
_LEAST_SHRUNK = 3000  # rows; on fewer, setting some aside costs more than it saves
_ROUGH_GAPS = (1e-2, 1e-3, 1e-4, 1e-5, 1e-6)  # at which that is tried
_NEAR = 1.5  # over sigma: a row further from its kink is expected to stay on its side
_FEW_NEAR = 0.25  # of the rows
_PROHIBITIVE = 1e200  # an L1 penalty for an intercept that must stay at zero
_ROUNDING = 1e-24  # of the objective: a smaller decrement is noise
_L1_FALL = 0.3  # of the penalty in each step, on its way down to the real one
_L1_CURVATURE = 1e-12  # of each column's over all the rows, since the free ones may be too few


class _Aim(NamedTuple):
    gap: float
    penalty: float  # on the intercept, 1 / s²: 0 if it is free, and infinite if there is none
    unit: float  # the size of a typical target
    held_loss: float = 0.0  # of the rows that are set aside


class _Descent:
    """The steps taken so far, and the sigma that they have reached."""

    def __init__(self, sigma: float, size: int, most_steps: int) -> None:
        self.sigma = sigma
        self.steps = 0
        self.most_steps = most_steps
        self.room = np.empty((2, size, size))

    def run(self, state: State, aim: _Aim) -> None:
        work = len(state.beta) * len(state.theta) + self.room.size
        while self.steps < self.most_steps:
            checkpoint()
            allowed = min(self.most_steps - self.steps, _VALUES_PER_CALL // work + 1)
            taken, self.sigma = _descend(state, aim, self.sigma, allowed, *self.room)
            self.steps += taken
            if taken < allowed:
                break


def minimise_l2(problem: Primal, max_iter: int) -> Result[Coefficients]:
    """A negative `max_iter` leaves only the method's own limit."""
    most_steps = _MOST_STEPS if max_iter < 0 else min(max_iter, _MOST_STEPS)
    state = State.at_zero(problem)
    scaling = problem.intercept_scaling
    penalty = 0.0 if scaling is None else 1 / scaling / scaling if scaling else np.inf
    unit = 1.0 if problem.squared else float(np.abs(state.errors).mean()) or 1.0
    aim = _Aim(_FINE_GOAL, penalty, unit)
    sigma = min(SQUARED_SIGMA if problem.squared else _FIRST_SIGMA / unit, _soft_sigma(problem))
    descent = _Descent(sigma, len(state.theta), most_steps)
    if not problem.squared and len(state.beta) >= _LEAST_SHRUNK:
        _solve_near_kinks(problem, state, aim, descent)
    descent.run(state, aim)
    shed_rounding(state)
    objective, excess, residual = _measure(state, aim)
    return _result(state, relative_gap(excess + residual, objective), descent.steps, most_steps)


def _soft_sigma(problem: Primal) -> float:
    """The largest at which few columns are stiff."""
    rows, columns = problem.X.shape
    if columns <= _FEW_STIFF or problem.program.is_regression:
        return np.inf
    sample = problem.X[:: -(-rows // SAMPLE_ROWS)]
    variance = np.sort(Points.of(sample).squares)[-_FEW_STIFF - 1] / sample.shape[0]
    stiffness = float(variance * problem.program.costs.mean())
    return _FIRST_STIFFNESS / stiffness if 0 < stiffness < np.inf else np.inf


def _solve_near_kinks(problem: Primal, state: State, aim: _Aim, descent: _Descent) -> None:
    """Once few rows are near their kinks, go on with those alone, and hold the other betas."""
    for gap in _ROUGH_GAPS:
        descent.run(state, aim._replace(gap=gap))
        distances = np.abs(np.abs(state.errors) - problem.program.epsilon)
        near = np.flatnonzero((distances * descent.sigma <= _NEAR) | (state.weights != 0))
        if 0 < len(near) <= _FEW_NEAR * len(distances):
            break
    else:
        return
    part = state.take(problem, near)
    held_loss = _measure(state, aim)[0] - _measure(part, aim)[0]
    descent.run(part, aim._replace(held_loss=held_loss))
    state.put(near, part)


def _result(state: State, gap: float, steps: int, most_steps: int) -> Result[Coefficients]:
    status = Status.OUT_OF_ITERATIONS if steps >= most_steps else Status.STALLED
    answer = Coefficients(state.beta, float(state.theta[-1]), state.theta[:-1])
    return Result(answer, Status.SOLVED if gap <= GOAL else status, gap, steps)


@compiled()
def _descend(
    state: State, aim: _Aim, sigma: float, allowed: int, hessian: Array, factor: Array
) -> tuple[int, float]:
    """Returns the steps taken, and sigma."""
    steps = 0
    while True:
        follow_errors(state, sigma)
        objective, excess, residual = _measure(state, aim)
        if steps == allowed or not excess + residual > aim.gap * objective:
            break
        decrement, curvature = _find_direction(state, aim, sigma, hessian, factor)
        if _is_time_to_stiffen(state, sigma, decrement, excess, aim.gap * objective / 2):
            sigma = _stiffen(state, sigma)
            follow_errors(state, sigma)
            decrement, curvature = _find_direction(state, aim, sigma, hessian, factor)
        elif not decrement > _ROUNDING * objective:
            break
        advance(state, sigma, decrement, curvature, np.inf)
        steps += 1
    return steps, sigma


@subroutine(fastmath=FINITE)
def _is_time_to_stiffen(
    state: State, sigma: float, decrement: float, excess: float, negligible: float
) -> bool:
    """Whether this sigma's problem is nearly solved, and its answer is not yet the real one's.

    The rows' gap grows with C, however soft the loss is. The betas' move from their centres does
    not (Rockafellar 1976), and so it is the stricter test on separable classes.
    """
    is_real = state.squared and sigma == SQUARED_SIGMA
    if is_real or not excess > max(decrement / _ROUGHNESS, negligible):
        return False
    _, low, high, _ = state.program
    move = 0.0
    for i in range(len(state.beta)):
        move += (state.beta[i] - state.centres[i]) ** 2 / max(high[i], -low[i])
    return move / sigma > decrement / _ROUGHNESS


@subroutine()
def _stiffen(state: State, sigma: float) -> float:
    """Pose the next problem, and return its sigma."""
    if state.squared:
        return min(sigma * _SQUARED_GROWTH, SQUARED_SIGMA)
    for i in range(len(state.beta)):
        state.centres[i] = state.beta[i]
    return sigma * _GROWTH


@compiled()
def _measure(state: State, aim: _Aim) -> tuple[float, float, float]:
    """The objective, and the parts of the duality gap that are due to the rows and to theta."""
    theta, pull = state.theta, state.sums.pull
    objective, excess = sum_terms(state.program, state.squared, state.beta, state.errors)
    residual = 0.0
    for j in range(len(theta) - 1):
        objective += theta[j] ** 2 / 2
        residual += (theta[j] - pull[j]) ** 2 / 2
    if aim.penalty == 0:
        residual += abs(pull[-1]) * (abs(theta[-1]) + aim.unit)
    elif aim.penalty < np.inf:
        objective += aim.penalty * theta[-1] ** 2 / 2
        residual += (aim.penalty * theta[-1] - pull[-1]) ** 2 / (2 * aim.penalty)
    return objective + aim.held_loss, excess, residual


@compiled()
def _find_direction(
    state: State, aim: _Aim, sigma: float, hessian: Array, factor: Array
) -> tuple[float, float]:
    """Returns the squared Newton decrement, and the penalty's curvature along the direction."""
    direction = state.direction
    last = len(direction) - 1
    fill_hessian(state.sums, sigma, hessian)
    hessian[last, last] += aim.penalty
    if hessian[last, last] == 0:  # nothing holds the intercept, so the line search will place it
        hessian[last, last] = sigma * max(state.program.high[0], -state.program.low[0])
    factorise(hessian, factor)
    for j in range(len(direction)):
        direction[j] = state.sums.pull[j] - _penalty(aim, j, last) * state.theta[j]
    substitute(factor, direction)
    decrement = curvature = 0.0
    for j in range(len(direction)):
        decrement += direction[j] * (state.sums.pull[j] - _penalty(aim, j, last) * state.theta[j])
        curvature += _penalty(aim, j, last) * direction[j] ** 2
    return decrement, curvature


@subroutine()
def _penalty(aim: _Aim, j: int, last: int) -> float:
    if j < last:
        return 1.0
    return aim.penalty if aim.penalty < np.inf else 0.0  # the intercept then stays at zero


def minimise_l1(problem: Primal, max_iter: int) -> Result[Coefficients]:
    """A squared loss with the penalty |w|_1 + |b / s|. Each step is a lasso on the Hessian.

    The penalty starts large, since otherwise separable classes bring in every column at first.
    """
    most_steps = min(max_iter, _MOST_STEPS)
    state = State.at_zero(problem)
    theta, pull, direction = state.theta, state.sums.pull, state.direction
    l1 = np.ones(len(theta))
    l1[-1] = 1 / problem.intercept_scaling if problem.intercept_scaling else _PROHIBITIVE
    follow_errors(state, SQUARED_SIGMA)
    ridge = np.diag(_L1_CURVATURE * state.sums.added.diagonal()[: len(theta)])
    hessian = np.zeros_like(ridge)
    alpha = float(np.abs(pull).max())
    for steps in range(most_steps + 1):
        objective, gap = _measure_l1(state, l1)
        if steps == most_steps or not gap > _FINE_GOAL:
            break
        alpha = max(alpha * _L1_FALL, 1.0)
        penalty = alpha * l1
        fill_hessian(state.sums, SQUARED_SIGMA, hessian)
        least = minimise_quadratic(hessian + ridge, -pull, penalty, theta)
        direction[:] = least - theta
        decrement = pull @ direction - penalty @ (np.abs(least) - np.abs(theta))
        if decrement > _ROUNDING * objective:
            advance(state, SQUARED_SIGMA, decrement, 0.0, 1.0)
            follow_errors(state, SQUARED_SIGMA)
        elif alpha == 1:
            break
    shed_rounding(state)
    return _result(state, _measure_l1(state, l1)[1], steps, most_steps)


@compiled()
def _measure_l1(state: State, l1: Array) -> tuple[float, float]:
    """The objective, and the relative gap to the betas scaled down until they are feasible."""
    theta, pull = state.theta, state.sums.pull
    loss, _ = sum_terms(state.program, state.squared, state.beta, state.errors)
    penalty = work = 0.0
    scale = 1.0
    for j in range(len(theta)):
        penalty += l1[j] * abs(theta[j])
        work += theta[j] * pull[j]
        scale = min(scale, l1[j] / abs(pull[j]))
    excess = penalty - scale * work + (1 - scale) ** 2 * loss
    return loss + penalty, abs(excess) / (loss + penalty + 1e-300)
