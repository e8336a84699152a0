"""The same problems with every coefficient at or above zero."""

import numpy as np

from truefit.compute.compile import Array
from truefit.solvers.centred import CentredSystem
from truefit.solvers.least_squares.conjugate_gradients import (
    MOST_STEPS,
    TOLERANCE,
    Iterated,
    inverse_diagonal,
)
from truefit.solvers.least_squares.factor import Factor

_STEPS_PER_COLUMN = 30  # of an active-set method; SciPy's own three are sometimes too few
_OPTIMAL = 1e-11  # the most gradient from one row, where columns and target reach 1


def from_factor(factor: Factor) -> tuple[Array, Array]:
    """Coefficients and intercepts."""
    coef, intercepts = factor.shortest_solution()
    if (coef >= 0).all():
        return coef, intercepts
    coef = by_active_set(*factor.reduced())
    return coef, factor.intercepts_for(coef)


def by_active_set(A: Array, B: Array) -> Array:
    """Lawson and Hanson's method (1974), for each column of B."""
    scale = np.abs(A).max(axis=0)
    scale[scale == 0] = 1.0
    scaled = A / scale
    return np.column_stack([_checked_nnls(scaled, b) / scale for b in B.T])


def _checked_nnls(A: Array, b: Array) -> Array:
    """SciPy's `nnls` can miss the optimum when a column is orthogonal to the rest and to b."""
    from scipy.optimize import lsq_linear, nnls

    size = np.abs(b).max(initial=0.0) or 1.0
    b = b / size
    most = _STEPS_PER_COLUMN * A.shape[1]
    x = nnls(A, b, maxiter=most)[0]
    descent = (b - A @ x) @ A
    if np.where(x > 0, np.abs(descent), descent).max() > _OPTIMAL * len(b) * (1 + x.max()):
        x = lsq_linear(A, b, (0.0, np.inf), method="bvls", tol=1e-14, max_iter=most).x
    return np.asarray(np.maximum(x, 0.0) * size)


def by_descent(A: CentredSystem, alpha: float, b: Array) -> Iterated:
    """L-BFGS-B (Byrd, Lu, Nocedal and Zhu 1995), on scaled columns."""
    from scipy import optimize

    scale = np.sqrt(inverse_diagonal(A, alpha))
    size = float(np.linalg.norm(b)) or 1.0

    def loss(scaled: Array) -> tuple[float, Array]:
        coef = scaled * scale
        excess = A.matvec(coef) - b / size
        gradient = A.rmatvec(excess) + alpha * coef
        return (excess @ excess + alpha * (coef @ coef)) / 2, gradient * scale

    limits = {"ftol": 0.0, "gtol": TOLERANCE, "maxiter": MOST_STEPS, "maxfun": 2 * MOST_STEPS}
    bounds = optimize.Bounds(0.0, np.inf)
    found = optimize.minimize(
        loss, 0 * scale, jac=True, method="L-BFGS-B", bounds=bounds, options=limits
    )
    return Iterated(found.x * scale * size, found.nit, converged=found.status != 1)
