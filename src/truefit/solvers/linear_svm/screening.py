"""Solve for the hinges near their kinks, and check the rest (Portnoy and Koenker 1997).

A sample gives a rough theta. Hinges far from their kinks under it are expected to stay on their
side, where the loss is linear, so they are held there and become one linear term. That problem's
optimum is a lower bound on the whole one's, and equals it if none of them changed sides.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from truefit.compute.compile import Array
from truefit.compute.threads import checkpoint, parallel_map
from truefit.data.design import MemoryDesign
from truefit.solvers.hinges import Hinges
from truefit.solvers.linear_svm.interior_point import Path, PathEnd, minimise
from truefit.solvers.linear_svm.products import product_spans

_LEAST_HINGES = 3000
_BAND = 0.7  # hinges in the first band, for each one in the sample
_ROUGH_GAP = 0.02
_WARMTH = 0.2  # mu at a warm start, over the band's half-width: a smaller one jams
_PATIENCE = 50  # steps; a band that needs more has probably left the problem unbounded
_SOUND_RESIDUAL = 1e-9


class _Guess(NamedTuple):
    theta: Array
    excess: Array  # of each hinge


def is_worth_screening(hinges: int, columns: int) -> bool:
    return hinges >= _LEAST_HINGES and _BAND * _sample_size(hinges, columns) <= hinges / 2


def _sample_size(hinges: int, columns: int) -> float:
    """This balances the sample's cost against that of the band needed to cover its error."""
    return float(hinges * (columns + 1)) ** (2 / 3)


def minimise_screened(
    design: MemoryDesign, hinges: Hinges, theta: Array, path: Path
) -> tuple[PathEnd, Array]:
    """The same result as `minimise`, sooner where rows far outnumber columns."""
    count = len(hinges.rows)
    size = _sample_size(count, design.columns)
    rough, _ = minimise(design, _sample(hinges, size), theta, path._replace(rough_gap=_ROUGH_GAP))
    steps = rough.steps
    guess = _guess(design, hinges, theta)
    near = np.zeros(count, bool)
    band = int(_BAND * size)
    while band < count / 2 and steps < path.most_steps:
        checkpoint()
        distance = np.abs(guess.excess)
        edge = float(np.partition(distance, band)[band])
        if edge < 0.1 * path.mu * band / count:  # the hinges are bunched on their kinks
            break
        near |= distance <= edge
        theta[:] = guess.theta
        warm = path._replace(
            mu=min(edge * _WARMTH, path.mu), most_steps=min(path.most_steps, _PATIENCE)
        )
        end, alpha = _minimise_near(design, hinges, theta, warm, near, guess.excess < 0)
        steps += end.steps
        if end.objective > 0 and end.residual < _SOUND_RESIDUAL:
            found = _guess(design, hinges, theta)
            crossed = np.flatnonzero(((found.excess < 0) != (guess.excess < 0)) & ~near)
            missed_loss = float(hinges.costs[crossed] @ np.abs(found.excess[crossed]))
            residual = end.residual + missed_loss / end.objective
            if residual < _SOUND_RESIDUAL:
                return end._replace(residual=residual, steps=steps), alpha
            if len(crossed) < band / 4:  # theta is close now: draw the band around it
                guess = found
                near &= np.abs(found.excess) <= edge / 2
                near[crossed] = True
                band = int(band * 1.2)
                continue
        band *= 2
    theta[:] = guess.theta
    return minimise(design, hinges, theta, path._replace(mu=path.mu * _WARMTH))


def _sample(hinges: Hinges, size: float) -> Hinges:
    """Each sign gets half of the sample, and costs rise to stand for the hinges passed over."""
    sides = np.split(hinges.costs, [np.count_nonzero(hinges.signs > 0)])
    chances = np.minimum(np.concatenate([costs * (size / 2 / costs.sum()) for costs in sides]), 1.0)
    # Both hinges of a regression's row draw the same ticket, so they come or stay together.
    tickets = np.random.default_rng(0).random(max(map(len, sides)))
    kept = np.flatnonzero(np.concatenate([tickets[: len(costs)] for costs in sides]) < chances)
    return hinges.take(kept)._replace(costs=hinges.costs[kept] / chances[kept])


def _guess(design: MemoryDesign, hinges: Hinges, theta: Array) -> _Guess:
    excess = np.concatenate(_by_spans(design, lambda part, _: part.matvec(theta[:-1])))[hinges.rows]
    excess += theta[-1]
    excess *= hinges.signs
    excess -= hinges.goals
    return _Guess(theta.copy(), excess)


def _minimise_near(
    design: MemoryDesign, hinges: Hinges, theta: Array, path: Path, near: Array, sloping: Array
) -> tuple[PathEnd, Array]:
    alpha = (sloping & ~near).astype(np.float64)
    held_costs = hinges.costs * alpha
    beta = np.bincount(hinges.rows, hinges.signs * held_costs, design.rows)
    slope = sum(_by_spans(design, lambda part, rows: part.rmatvec(beta[rows])))
    held = path._replace(
        held_slope=np.append(slope, beta.sum()), held_loss=float(held_costs @ hinges.goals)
    )
    kept = np.flatnonzero(near)
    end, alpha[kept] = minimise(design, hinges.take(kept), theta, held)
    return end, alpha


def _by_spans(design: MemoryDesign, product: Callable[[MemoryDesign, slice], Array]) -> list[Array]:
    return parallel_map(lambda rows: product(design.take(rows), rows), product_spans(design))
