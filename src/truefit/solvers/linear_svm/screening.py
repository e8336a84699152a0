"""Solve for the hinges near their kinks, and check the rest (Portnoy and Koenker's preprocessing).

A sample gives a rough theta. Hinges far from their kinks under it are expected to stay on their
side, where the loss is linear, so they are held there and become one linear term. That problem's
optimum is a lower bound on the whole one's, and equals it if none of them changed sides.
"""

import numpy as np
from scipy import sparse

from truefit.compute.blocks import reduce_blocks, row_blocks
from truefit.compute.compile import Array
from truefit.compute.threads import checkpoint, parallel_map
from truefit.solvers.linear_svm.design import Design, add_transposed, from_matrix, times
from truefit.solvers.linear_svm.interior_point import Outcome, Plan, minimise
from truefit.solvers.linear_svm.sweeps import Hinges

_LEAST_ROWS = 3000
# The sample has (rows x columns)^(2/3) rows, which balances its cost against that of the band
# needed to cover its error. The band has this many for each of those.
_BAND = 0.7
_ROUGH_GAP = 0.02
_WARMTH = 0.2  # mu at a warm start, over the band's half-width: a smaller one jams
_PATIENCE = 50  # steps; a band that needs more has probably left the problem unbounded
_SOUND_GAP = 1e-9
_BLOCK_ROWS = 16_384


def minimise_screened(Z: Design, hinges: Hinges, theta: Array, plan: Plan) -> tuple[Outcome, Array]:
    """The same result as `minimise`, sooner where rows far outnumber columns."""
    rows, size = Z.dense.rows, (Z.dense.rows * Z.dense.columns) ** (2 / 3)
    if rows < _LEAST_ROWS or _BAND * size > rows / 2:
        return minimise(Z, hinges, theta, plan)
    steps = _move_near_optimum(Z, hinges, theta, plan, size)
    excess, guess = _excess(Z, hinges, theta), theta.copy()
    distance, short = np.abs(excess), excess < 0
    near, band = np.zeros(rows, bool), int(_BAND * size)
    while band < rows / 2 and steps < plan.steps:
        checkpoint()
        edge = float(np.partition(distance, band)[band])
        if edge < 0.1 * plan.mu * band / rows:  # the hinges are bunched on their kinks
            break
        near |= distance <= edge
        theta[:] = guess
        warm = plan._replace(mu=min(edge * _WARMTH, plan.mu), steps=min(plan.steps, _PATIENCE))
        outcome, shares = _minimise_near(Z, hinges, theta, warm, near, short)
        steps += outcome.steps
        if outcome.objective > 0 and outcome.gap < _SOUND_GAP:
            excess = _excess(Z, hinges, theta)
            wrong = np.flatnonzero(((excess < 0) != short) & ~near)
            gap = (
                outcome.gap + float(hinges.costs[wrong] @ np.abs(excess[wrong])) / outcome.objective
            )
            if gap < _SOUND_GAP:
                return outcome._replace(gap=gap, steps=steps), shares
            if len(wrong) < band / 4:  # theta is close now: draw the band around it
                guess, distance, short = theta.copy(), np.abs(excess), excess < 0
                near = (distance <= edge / 2) & near
                near[wrong] = True
                band = int(band * 1.2)
                continue
        band *= 2
    theta[:] = guess
    return minimise(Z, hinges, theta, plan._replace(mu=plan.mu * _WARMTH))


def _move_near_optimum(Z: Design, hinges: Hinges, theta: Array, plan: Plan, size: float) -> int:
    """Each sign gets half of the sample, and costs rise to stand for the hinges passed over."""
    signs, goals, costs = hinges
    up = signs > 0
    up_total = costs @ up
    chances = np.minimum(costs * np.where(up, size / 2 / up_total, size / 2 / (costs @ ~up)), 1.0)
    # Both hinges of a regression's row draw the same ticket, so they come or stay together.
    tickets = np.random.default_rng(0).random(max(np.count_nonzero(up), np.count_nonzero(~up)))
    kept = np.flatnonzero(np.append(tickets[: up.sum()], tickets[: (~up).sum()]) < chances)
    sample = Hinges(signs[kept], goals[kept], costs[kept] / chances[kept])
    return minimise(
        from_matrix(_take(Z, kept)), sample, theta, plan._replace(rough_gap=_ROUGH_GAP)
    )[0].steps


def _take(Z: Design, rows: Array) -> Array:
    matrix = Z.matrix()
    return matrix[rows] if sparse.issparse(matrix) else matrix.T.take(rows, axis=1).T


def _excess(Z: Design, hinges: Hinges, theta: Array) -> Array:
    out = np.empty(Z.dense.rows)
    parallel_map(
        lambda rows: times(Z, rows.start, theta, out[rows]), row_blocks(len(out), _BLOCK_ROWS)
    )
    out *= hinges.signs
    out -= hinges.goals
    return out


def _minimise_near(
    Z: Design, hinges: Hinges, theta: Array, plan: Plan, near: Array, short: Array
) -> tuple[Outcome, Array]:
    signs, goals, costs = hinges
    held = short & ~near

    def sum_held(rows: slice) -> Array:
        sums, weights = np.zeros(len(theta) + 1), costs[rows] * held[rows]
        add_transposed(Z, rows.start, weights * signs[rows], sums)
        sums[-1] = (weights * goals[rows]).sum()
        return sums

    sums, kept = reduce_blocks(sum_held, len(costs), _BLOCK_ROWS), np.flatnonzero(near)
    free, shares = Hinges(signs[kept], goals[kept], costs[kept]), held.astype(np.float64)
    plan = plan._replace(pull=sums[:-1], held_loss=float(sums[-1]))
    outcome, shares[kept] = minimise(from_matrix(_take(Z, kept)), free, theta, plan)
    return outcome, shares
