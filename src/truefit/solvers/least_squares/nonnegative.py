"""The same problems with every coefficient at or above zero."""

import numpy as np

from truefit.compute.compile import Array
from truefit.compute.matrices import is_sparse
from truefit.solvers.least_squares import cholesky
from truefit.solvers.least_squares.centred import Centred
from truefit.solvers.least_squares.factor import Factor
from truefit.solvers.least_squares.iterative import (
    MOST_STEPS,
    TOLERANCE,
    Iterated,
    inverse_diagonal,
)

_NEWTON_STEPS = 60
_HALVINGS = 40
_OPTIMAL = 1e-11  # the most gradient from one row, where columns and target reach 1


def of_factor(factor: Factor) -> tuple[Array, Array]:
    """Coefficients and intercepts."""
    coef, intercepts = factor.shortest_solution()
    if (coef >= 0).all():
        return coef, intercepts
    coef = by_active_set(*factor.reduced())
    return coef, factor.intercepts_for(coef)


def by_active_set(A: Array, B: Array) -> Array:
    scale = np.abs(A).max(axis=0)
    scale[scale == 0] = 1.0
    scaled = A / scale
    return np.column_stack([_checked_nnls(scaled, b) / scale for b in B.T])


def _checked_nnls(A: Array, b: Array) -> Array:
    """SciPy's `nnls` can miss the optimum when a column is orthogonal to the rest and to b."""
    from scipy.optimize import lsq_linear, nnls

    size = np.abs(b).max(initial=0.0) or 1.0
    b, most = b / size, 30 * A.shape[1]
    x = nnls(A, b, maxiter=most)[0]
    pulls = (b - A @ x) @ A
    if np.where(x > 0, np.abs(pulls), pulls).max() > _OPTIMAL * len(b) * (1 + x.max()):
        x = lsq_linear(A, b, (0.0, np.inf), method="bvls", tol=1e-14, max_iter=most).x
    return np.asarray(np.maximum(x, 0.0) * size)


def by_rows(A: Centred, alpha: float, b: Array) -> Array | None:
    """Newton's method on the dual: x = max(A'u, 0), where u minimises `dual` below.

    Each step is a ridge regression on the columns that are then positive. None if it is unsound.
    """
    if is_sparse(A.stored) or not alpha > 0:
        return None

    def dual(u: Array, pulls: Array) -> float:
        return float((np.square(np.maximum(pulls, 0)).sum() + alpha * (u @ u)) / 2 - b @ u)

    u = b * (b @ b) / (np.square(A.transposed_times(b)).sum() / 2 + alpha * (b @ b) + 1e-300)
    pulls = A.transposed_times(u)
    for _ in range(_NEWTON_STEPS):
        columns = A.stored[:, active := pulls > 0]
        system = columns @ columns.T + alpha * np.eye(len(b))
        size = system.diagonal().max()
        triangle = cholesky.factorise(system + (size * A.level) @ A.level.T)
        if triangle is None or size * cholesky.error_growth(triangle) > cholesky.REFINABLE_GROWTH:
            return None
        step = cholesky.solve(triangle, b - columns @ pulls[active] - alpha * u)
        change = A.transposed_times(step)
        if np.array_equal(pulls + change > 0, active):
            pulls = pulls + change
            left = b - columns @ pulls[active] - alpha * (u + step)
            return np.maximum(pulls + A.transposed_times(cholesky.solve(triangle, left)), 0.0)
        before = dual(u, pulls)
        lengths = (0.5**k for k in range(_HALVINGS))
        length = next((t for t in lengths if dual(u + t * step, pulls + t * change) < before), 0)
        u, pulls = u + length * step, pulls + length * change
    return None


def iterate(A: Centred, alpha: float, b: Array) -> Iterated:
    from scipy import optimize

    scale, size = np.sqrt(inverse_diagonal(A, alpha)), float(np.linalg.norm(b)) or 1.0

    def loss(scaled: Array) -> tuple[float, Array]:
        coef = scaled * scale
        excess = A.times(coef) - b / size
        gradient = A.transposed_times(excess) + alpha * coef
        return (excess @ excess + alpha * (coef @ coef)) / 2, gradient * scale

    limits = {"ftol": 0.0, "gtol": TOLERANCE, "maxiter": MOST_STEPS, "maxfun": 2 * MOST_STEPS}
    bounds = optimize.Bounds(0.0, np.inf)
    found = optimize.minimize(
        loss, 0 * scale, jac=True, method="L-BFGS-B", bounds=bounds, options=limits
    )
    return Iterated(found.x * scale * size, found.nit, found.status != 1)
