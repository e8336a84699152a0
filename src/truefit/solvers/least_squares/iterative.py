"""Iterative solvers, for data too long and too wide for any Gram matrix."""

from typing import NamedTuple

import numpy as np

from truefit.compute.compile import Array
from truefit.compute.threads import checkpoint
from truefit.solvers.least_squares.wide import Centred

_REFRESH = 32
_EVEN = 30  # squared column norms within this factor need no preconditioner
_TOLERANCE = 1e-11  # of the scaled gradient, against its first value
_MOST_STEPS = 50_000


class Iterated(NamedTuple):
    coef: Array
    steps: int
    converged: bool


def iterate(A: Centred, alpha: float, b: Array) -> Iterated:
    """The shortest minimiser of |b - A x|² + alpha |x|², for one target."""
    inverse_diagonal = _inverse_diagonal(A, alpha)
    varying = (inverse_diagonal > 0).astype(float)
    if inverse_diagonal.max() < _EVEN * inverse_diagonal.min(where=varying > 0, initial=np.inf):
        return _conjugate_gradients(A, alpha, b, varying * inverse_diagonal.max())
    scaled = _conjugate_gradients(A, alpha, b, inverse_diagonal)
    if alpha > 0:
        return scaled
    # Scaling changes which solution is the shortest. Without it the iteration stays in the row
    # space, so it finds the shortest way to the same fit; the last run mends what it left.
    fitted = A.times(scaled.coef)
    short = _conjugate_gradients(A, 0.0, fitted, varying * np.median(inverse_diagonal[varying > 0]))
    mended = _conjugate_gradients(A, 0.0, fitted, inverse_diagonal, short.coef)
    steps = scaled.steps + short.steps + mended.steps
    return Iterated(mended.coef, steps, scaled.converged and mended.converged)


def _inverse_diagonal(A: Centred, alpha: float) -> Array:
    """Zero for a constant column, which so keeps a coefficient of zero."""
    return np.divide(1.0, A.norms**2 + alpha, out=np.zeros(A.shape[1]), where=A.norms > A.noise)


def _conjugate_gradients(
    A: Centred, alpha: float, b: Array, preconditioner: Array, start: Array | None = None
) -> Iterated:
    """On the normal equations, with the residual kept in the space of the rows (CGLS)."""
    coef = np.zeros(A.shape[1]) if start is None else start.copy()
    residual, first = b - A.times(coef), A.transposed_times(b)
    goal = _TOLERANCE**2 * max(first @ (preconditioner * first), (b @ b) * 1e-6 * bool(first.any()))
    direction, image, previous, fresh = np.zeros_like(coef), np.empty_like(residual), np.inf, 0.0
    for step in range(_MOST_STEPS):
        checkpoint()
        if step % _REFRESH == 0 or previous < 1e-8 * fresh:  # before the running gradient drifts
            gradient = A.transposed_times(residual) - alpha * coef
            fresh = float(gradient @ (preconditioner * gradient))
        scaled = preconditioner * gradient
        size = float(gradient @ scaled)
        if size <= goal:
            return Iterated(coef, step, True)
        direction *= size / previous
        direction += scaled
        bend, previous = A.there_and_back(direction, image) + alpha * direction, size
        length = size / (image @ image + alpha * (direction @ direction))
        coef += length * direction
        residual -= length * image
        gradient -= length * bend
    return Iterated(coef, _MOST_STEPS, False)


def iterate_nonnegative(A: Centred, alpha: float, b: Array) -> Iterated:
    """The same problem with x >= 0."""
    from scipy import optimize

    scale, size = np.sqrt(_inverse_diagonal(A, alpha)), float(np.linalg.norm(b)) or 1.0

    def loss(scaled: Array) -> tuple[float, Array]:
        coef = scaled * scale
        excess = A.times(coef) - b / size
        gradient = A.transposed_times(excess) + alpha * coef
        return (excess @ excess + alpha * (coef @ coef)) / 2, gradient * scale

    limits = {"ftol": 0.0, "gtol": _TOLERANCE, "maxiter": _MOST_STEPS, "maxfun": 2 * _MOST_STEPS}
    bounds = optimize.Bounds(0.0, np.inf)
    found = optimize.minimize(
        loss, 0 * scale, jac=True, method="L-BFGS-B", bounds=bounds, options=limits
    )
    return Iterated(found.x * scale * size, found.nit, found.status != 1)
