"""A linear kernel in which a few unscaled columns dwarf the rest, as a length beside word counts.

SMO crawls on such a kernel. Shrinking a column by s is the same as penalising its weight 1/s² times
as much, and moving the targets centres that penalty anywhere. Centred on the last weight found, the
extra penalty is a proximal term, which vanishes as the rounds converge. They converge quickly,
since the rows on the margin hold the weight far more firmly than the penalty does.
"""

from dataclasses import replace

import numpy as np

from truefit.compute.compile import Array
from truefit.compute.matrices import is_sparse
from truefit.solvers.kernel_svm.formula import Formula
from truefit.solvers.kernel_svm.kernels import kernel_of
from truefit.solvers.kernel_svm.solve import Settings, solve
from truefit.solvers.points import Points
from truefit.solvers.program import Program, Solution, Status

_MOST_HEAVY = 50
_HEAVY = 3  # times the variance of all the light columns together
_ROUNDS = 200


def shrinkage(points: Points) -> Array | None:
    """A factor for each column that brings the heavy ones down to size, if there are any."""
    squares = np.sort(points.squares)[::-1]
    rest = np.cumsum(squares[::-1])[::-1][1 : _MOST_HEAVY + 1]
    steps = np.flatnonzero((squares[: len(rest)] > _HEAVY * rest) & (rest > 0))
    if not len(steps):
        return None
    light = rest[steps[-1]] / 4
    heavy = points.squares >= squares[steps[-1]]
    return np.where(heavy, np.sqrt(light / np.maximum(points.squares, light)), 1.0)


def solve_shrunk(
    points: Points, factors: Array, rows: Array, program: Program, settings: Settings, gap: float
) -> Solution:
    """To a relative duality gap of `gap`, which the result reports."""
    centre = points.sparse_centre if is_sparse(points.X) else points.means
    X = points.compressed[rows] if is_sparse(points.X) else points.X[rows] - centre
    shrunk = Points.of(X.multiply(factors).tocsr() if is_sparse(X) else X * factors)
    kernel = kernel_of(Formula.named("linear", 1.0, 0.0, 1), shrunk, settings.memory, centred=False)
    scale, everyone = float(np.ptp(program.targets)) or 1.0, np.arange(len(rows))
    weights, beta, tol, steps = np.zeros(len(factors)), None, 1e-2 * scale, 0
    for _ in range(_ROUNDS):
        anchor = weights * (1 - factors**2)
        moved = program._replace(targets=program.targets - (pull := X @ anchor))
        found = solve(kernel, everyone, moved, replace(settings, tol=tol), beta)
        beta, steps, dual = found.beta, steps + found.iterations, found.beta @ X
        weights = anchor + factors**2 * dual
        values, half_square = X @ weights + found.intercept, weights @ weights / 2
        reached = program.relative_gap(
            beta, values, half_square, np.square(weights - dual).sum() / 2
        )
        if reached <= gap or found.status is not Status.SOLVED:
            break
        change = np.abs(X @ (weights * (1 - factors**2)) - pull).mean()
        tol = max(min(tol, max(change / 10, tol / 100)), 1e-13 * scale)
    failure = Status.STALLED if found.status is Status.SOLVED else found.status
    status = Status.SOLVED if reached <= gap else failure
    return Solution(
        found.beta, found.intercept - float(centre @ weights), reached, steps, status, weights
    )
