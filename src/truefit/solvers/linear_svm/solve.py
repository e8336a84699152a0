"""The program of `solvers/program.py` with a linear kernel, solved as a sum of hinges."""

from dataclasses import replace

import numpy as np
from scipy import linalg

from truefit.compute.compile import Array
from truefit.solvers.linear_svm.design import from_points
from truefit.solvers.linear_svm.interior_point import MOST_STEPS, Outcome, Plan
from truefit.solvers.linear_svm.screening import minimise_screened
from truefit.solvers.linear_svm.sweeps import Hinges
from truefit.solvers.points import Points
from truefit.solvers.program import Program, Solution, Status

PROMISED_GAP = 1e-6
_ROUNDING = 4 * np.finfo(np.float64).eps


def to_hinges(program: Program, level: float) -> tuple[Array, Hinges]:
    """A hinge for each direction in which a beta may move, the upward ones first, and their rows.

    `level` is taken from the targets, and belongs to the intercept.
    """
    up, down = np.flatnonzero(program.high), np.flatnonzero(program.low)
    rows, signs = np.concatenate([up, down]), np.repeat([1.0, -1.0], [len(up), len(down)])
    goals = signs * (program.targets[rows] - level) - program.epsilon
    return rows, Hinges(signs, goals, np.concatenate([program.high[up], -program.low[down]]))


def to_beta(rows: Array, hinges: Hinges, shares: Array, count: int) -> Array:
    return np.bincount(rows, hinges.signs * hinges.costs * shares, count)


def solve(points: Points, rows: Array, program: Program, max_iter: int = -1) -> Solution:
    """`program` has an entry for each of `rows` of the points."""
    least, most = program.targets.min(), program.targets.max()
    if most - least <= 2 * program.epsilon:  # a flat line fits inside the tube
        flat = np.zeros(points.X.shape[1])
        return Solution(np.zeros(len(rows)), (least + most) / 2, 0.0, 0, Status.SOLVED, flat)
    level = program.level
    own, hinges = to_hinges(program, level)
    Z, centre = from_points(points, rows[own])
    theta = np.zeros(len(centre) + 1)
    plan = first_plan(float(np.abs(hinges.goals).sum()) / len(own), len(theta), max_iter)
    outcome, shares = minimise_screened(Z, hinges, theta, plan)
    if not program.is_regression:
        theta *= 1 + _safety(points, theta, outcome)
    return to_solution(to_beta(own, hinges, shares, len(rows)), theta, centre, level, outcome, plan)


def solve_wide(X: Array, program: Program, max_iter: int = -1) -> Solution:
    """For more columns than rows: w lies in the span of the rows, so rotate into that."""
    centre = X.mean(axis=0)
    order = np.argsort(-np.ptp(X, axis=0), kind="stable")  # QR keeps small rows if they come last
    rotation, triangle, pivots = linalg.qr((X - centre).T[order], mode="economic", pivoting=True)
    narrow = Points.of(triangle[:, np.argsort(pivots)].T)
    found = solve(narrow, np.arange(len(X)), program, max_iter)
    weights = (rotation @ found.weights)[np.argsort(order)]
    return replace(found, weights=weights, intercept=found.intercept - float(centre @ weights))


def first_plan(typical_goal: float, size: int, max_iter: int) -> Plan:
    return Plan(
        typical_goal,
        np.zeros(size),
        steps=MOST_STEPS if max_iter < 0 else min(max_iter, MOST_STEPS),
    )


def to_solution(
    beta: Array, theta: Array, centre: Array, level: float, outcome: Outcome, plan: Plan
) -> Solution:
    status = Status.SOLVED
    if not outcome.gap <= PROMISED_GAP:
        status = Status.OUT_OF_ITERATIONS if plan.steps < MOST_STEPS else Status.STALLED
    weights = theta[:-1]
    intercept = float(theta[-1] + level - centre @ weights)
    return Solution(beta, intercept, outcome.gap, max(outcome.steps, 1), status, weights)


def _safety(points: Points, theta: Array, outcome: Outcome) -> float:
    """How much to widen the margins so that no row falls short of them by rounding.

    On separable data with a huge C, a shortfall of 1e-16 would cost more than the whole objective.
    """
    sizes = np.abs(points.means) + np.sqrt(points.squares / points.X.shape[0])
    rounding = _ROUNDING * float(1 + sizes @ np.abs(theta[:-1]))
    costly = outcome.free_cost * rounding > 1e-8 * outcome.objective
    return 2 * rounding if costly and outcome.free_cost > 8 * outcome.objective else 0.0
