"""The program of `solvers/program.py` with a linear kernel, solved as a sum of hinges."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import linalg

from truefit.compute.compile import Array
from truefit.compute.matrices import is_sparse
from truefit.solvers.linear_svm.design import Design, from_points
from truefit.solvers.linear_svm.interior_point import MOST_STEPS, PROMISED_GAP, Outcome, Plan
from truefit.solvers.linear_svm.screening import minimise_screened
from truefit.solvers.linear_svm.sweeps import Hinges
from truefit.solvers.points import Points
from truefit.solvers.program import Program, Solution, Status

_WILD = 1e4
_MOST_ROTATED = 1 << 27  # values; a rotation makes sparse data dense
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
    # The last two bits are noise. Without them, a share of a quarter is exactly 0.25.
    shares = ((shares.view(np.int64) + 2) & -4).view(np.float64)
    return np.bincount(rows, hinges.signs * hinges.costs * shares, count)


def solve(points: Points, rows: Array, program: Program, max_iter: int = -1) -> Solution:
    """`program` has an entry for each of `rows` of the points."""
    least, most = program.targets.min(), program.targets.max()
    if most - least <= 2 * program.epsilon:  # a flat line fits inside the tube
        flat = np.zeros(points.X.shape[1])
        return Solution(np.zeros(len(rows)), (least + most) / 2, 0.0, 0, Status.SOLVED, flat)
    if len(rows) < points.X.shape[1] and not is_sparse(points.X):
        found = _solve_rotated(points, rows, program, max_iter, rows, "economic")
    else:
        found = _solve_firmly(points, rows, program, max_iter)
    return _made_safe(points, rows, program, found)


def _solve_firmly(points: Points, rows: Array, program: Program, max_iter: int) -> Solution:
    """If rounding stops the method short, try equivalent problems that magnify it less."""
    first = _solve_hinges(points, rows, program, max_iter)
    if first.status is not Status.STALLED:
        return first
    span, most = np.ptp(program.targets), (program.high - program.low).max()
    for cap in [*_tamed_costs(points, rows, program), *smaller_costs(first, span, most), np.inf]:
        capped = program._replace(
            low=np.maximum(program.low, -cap), high=np.minimum(program.high, cap)
        )
        found = first if np.all(cap == np.inf) else _solve_hinges(points, rows, capped, -1)
        if found.status is Status.STALLED and len(rows) * points.X.shape[1] <= _MOST_ROTATED:
            anchors = _on_margin(points, rows, capped, found)
            found = _solve_rotated(points, rows, capped, -1, anchors, "full")
        if found.status is Status.SOLVED and np.all(np.abs(found.beta) < 0.99 * cap):
            return found
    return first


def smaller_costs(rough: Solution, span: float, most: float) -> list[float]:
    """Where no beta comes near C, a smaller C has the same optimum. The betas sum to about |w|².

    `span` is the range of the targets, and `most` is the largest C of any row.
    """
    size = float(np.square(np.asarray(rough.weights)).sum() / span)
    return [size * factor for factor in (4, 1e2, 1e4) if 0 < size * factor < most / 10]


def _tamed_costs(points: Points, rows: Array, program: Program) -> list[Any]:
    """A wild row can pull no harder than all the others together, which limits its beta."""
    wild = (reach := _reach(points, rows)) > _WILD
    others = (program.high - program.low) @ (reach * ~wild)
    return [np.where(wild, 4 * others / np.maximum(reach, 1), np.inf)] if wild.any() else []


def _reach(points: Points, rows: Array) -> Array:
    """Each row's distance from the middle, over the typical one."""
    X = points.X[rows]
    sizes = np.asarray(abs(X if is_sparse(X) else X - np.median(X, axis=0)).sum(axis=1))
    return np.asarray(sizes / (np.median(sizes) or sizes.mean() or 1.0))


def _on_margin(points: Points, rows: Array, program: Program, rough: Solution) -> Array:
    errors = program.targets - points.X[rows] @ rough.weights - rough.intercept
    distance = np.abs(np.abs(errors) - program.epsilon)
    wild = _reach(points, rows) > _WILD  # these swamp the Gram matrix wherever they lie
    return np.asarray(rows[wild | ~(distance > distance.min() + 1e-6 * np.ptp(program.targets))])


def _solve_rotated(
    points: Points, rows: Array, program: Program, max_iter: int, anchors: Array, mode: str
) -> Solution:
    """Solve on axes that are centred on the anchors, and whose first few span them.

    With all rows as anchors, the "economic" axes suffice for wide data. The rows on the margin have
    weights that grow without bound: with those as anchors, the "full" axes set apart the directions
    that they leave open, where rounding in the Gram matrix cannot hide them.
    """
    X, spanned = (
        points.X[part].toarray()
        if is_sparse(points.X)
        else points.X[part].astype(np.float64, copy=False)
        for part in (rows, anchors)
    )
    centre = spanned[np.abs(spanned - np.median(X, axis=0)).sum(axis=1).argmin()]
    order = np.argsort(-np.ptp(X, axis=0), kind="stable")  # QR keeps small rows if they come last
    axes = linalg.qr((spanned - centre).T[order], mode=mode, pivoting=True)[0][np.argsort(order)]
    rotated, everyone = Points.of((X - centre) @ axes), np.arange(len(X))
    if mode == "full":
        found = _solve_hinges(rotated, everyone, program, max_iter, np.zeros(len(centre)))
    else:
        found = _solve_firmly(rotated, everyone, program, max_iter)
    weights = axes @ found.weights
    return replace(found, weights=weights, intercept=found.intercept - float(centre @ weights))


def _solve_hinges(
    points: Points, rows: Array, program: Program, max_iter: int, centre: Array | None = None
) -> Solution:
    level = program.level
    own, hinges = to_hinges(program, level)
    Z, centre = from_points(points, rows[own], centre)
    theta = np.zeros(len(centre) + 1)
    plan = first_plan(float(np.abs(hinges.goals).sum()) / len(own), len(theta), max_iter)
    outcome, shares = minimise_screened(Z, hinges, theta, plan)
    if not outcome.gap <= PROMISED_GAP:
        outcome = outcome._replace(
            gap=min(_gap_as_it_stands(Z, hinges, theta, shares), outcome.gap)
        )
    return to_solution(to_beta(own, hinges, shares, len(rows)), theta, centre, level, outcome, plan)


def _gap_as_it_stands(Z: Design, hinges: Hinges, theta: Array, shares: Array) -> float:
    """Where C dwarfs the penalty, the last step can spoil theta and yet find the right shares."""
    (signs, goals, costs), matrix, weights = hinges, Z.matrix(), theta[:-1]
    with np.errstate(all="ignore"):
        excess, pull = signs * (matrix @ theta) - goals, (costs * signs * shares) @ matrix
        gap = costs @ np.maximum(shares * excess, (shares - 1) * excess)
        gap += np.square(weights - pull[:-1]).sum() / 2 + abs(pull[-1]) * (1 + abs(theta[-1]))
        relative = gap / (weights @ weights / 2 + costs @ np.maximum(-excess, 0.0))
    return float(relative) if relative >= 0 else np.inf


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
    intercept *= (
        abs(intercept) > _ROUNDING * plan.mu / 8
    )  # below the goals' own rounding, it is zero
    return Solution(beta, intercept, outcome.gap, max(outcome.steps, 1), status, weights)


def _made_safe(points: Points, rows: Array, program: Program, found: Solution) -> Solution:
    taken = np.abs(found.beta).sum()
    spare = (program.high - program.low) @ (found.beta != 0) - taken
    if program.is_regression or spare < 8 * taken:
        return found
    sizes = np.abs(points.means) + np.sqrt(points.squares / points.X.shape[0])
    free = np.flatnonzero((program.low < found.beta) & (found.beta < program.high))
    margins = program.targets[free] * (points.X[rows[free]] @ found.weights + found.intercept)
    return widened(found, taken, spare, sizes, 1 - margins.min(initial=1.0))


def widened(found: Solution, taken: float, spare: float, sizes: Array, short: float) -> Solution:
    """Widen a classifier's margins by their rounding, where falling short by that would be costly.

    On separable data with a huge C, a shortfall of 1e-16 costs more than the whole objective. The
    support has `taken` some of its costs and has the rest `spare`, the columns have typical
    `sizes`, and the rows that belong on the margin fall `short` of it by at most so much.
    """
    weights = np.asarray(found.weights)
    short += _ROUNDING * float(1 + sizes @ np.abs(weights))
    widen = 1 + 2 * short if spare * short > 1e-8 * taken and short < PROMISED_GAP else 1.0
    return replace(found, weights=weights * widen, intercept=found.intercept * widen)
