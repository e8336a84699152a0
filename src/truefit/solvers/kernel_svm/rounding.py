"""When float32 kernel values will do, and how their rounding is kept out of the answer."""

import numpy as np

from truefit.compute.compile import Array
from truefit.compute.matrices import NotFiniteError
from truefit.solvers.kernel_svm.kernels import DenseKernel, Kernel, product
from truefit.solvers.kernel_svm.smo import State
from truefit.solvers.kernel_svm.working_set import Survey, survey

_SPOT_CHECKS = 48
_FLOAT32_REACH = 1e25  # of C: the coefficients are multiplied in the kernel's own precision


def quickest(
    kernel: Kernel, rows: Array, C: float, allowed: float
) -> tuple[Kernel, tuple[Array, Array]]:
    """The float32 twin if no term's rounding exceeds what is allowed, and its `doubts`."""
    held = 1 / _FLOAT32_REACH < C < _FLOAT32_REACH
    with np.errstate(over="ignore", invalid="ignore"):
        twins = (kernel.quick, kernel) if held and isinstance(kernel, DenseKernel) else (kernel,)
        for twin in twins:
            units, sizes = twin.doubts(rows)
            largest = units.max() * sizes.max()
            if largest < 1 and largest * C < allowed:
                break
    if not largest < 1e130:  # SMO squares its residuals
        raise NotFiniteError
    return twin, (units, sizes)


def checked(
    kernel: Kernel,
    rows: Array,
    state: State,
    targets: Array,
    doubts: tuple[Array, Array],
    tol: float,
) -> tuple[Survey, float]:
    """Recompute in float64 the residuals whose rounding could matter. Also gives its typical size.

    The bound on the rounding is a worst case, so a few rows first show how much of it is real.
    """
    seen, bounds = survey(state), doubts[0] * (np.abs(state.beta) @ doubts[1])
    if bounds.max() < tol / 4:
        return seen, 0.0
    support, exact = np.flatnonzero(state.beta), kernel.exact

    def recompute(some: Array) -> Array:
        values = product(
            exact, rows[support], state.beta[support], exact.targets(rows[some]), len(some)
        )
        errors = state.residual[some] - (fresh := targets[some] - values)
        state.residual[some] = fresh
        return np.asarray(np.abs(errors))

    noise = float(np.median(bounds)) if exact is kernel else 0.0
    spots = np.linspace(0, len(support) - 1, min(_SPOT_CHECKS, len(support))).astype(np.int64)
    spots = support[np.argsort(bounds[support], kind="stable")[spots]]
    bounds *= 3 * (recompute(spots) / (bounds[spots] + 1e-300)).max()
    slack = np.minimum(seen.bottom - seen.gains, seen.losses - seen.top)
    doubtful = np.flatnonzero((bounds > tol / 2) & (slack < bounds + bounds[spots].mean() + tol))
    if len(doubtful):
        recompute(doubtful)
        seen = survey(state)
    return seen, noise
