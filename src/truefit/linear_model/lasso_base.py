"""What the lasso's estimators and path functions share: rules, alphas, and storing a fit."""

import warnings
from collections.abc import Sequence
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_scalar

from truefit.compute.compile import Array
from truefit.data.design import MemoryDesign
from truefit.estimator.parameters import (
    FLAG,
    NONE,
    NOT_NEGATIVE,
    POSITIVE,
    SEED,
    SEQUENCE,
    one_of,
    whole,
)
from truefit.linear_model.base import LinearModel
from truefit.solvers.lasso.problem import Path
from truefit.solvers.result import Answer, Result, Status

DEFAULT_ALPHAS = 100
SOLVER_RULES = {
    "copy_X": FLAG,
    "max_iter": NONE | whole(1),
    "tol": NOT_NEGATIVE,
    "positive": FLAG,
    "random_state": SEED,
    "selection": one_of("cyclic", "random"),
}
GRID_RULES = {
    "eps": POSITIVE,
    "alphas": whole(1) | SEQUENCE,
    "precompute": FLAG | one_of("auto") | SEQUENCE,
    "verbose": FLAG | whole(0),
}


class SparseLinearModel(LinearModel):
    """A linear model that keeps some of the columns."""

    def _keep(self, fits: Sequence[Path], specimen: MemoryDesign) -> None:
        """Store the fit at one alpha for each target. The `specimen` has X's type and y's shape."""
        dtype = coefficient_type(specimen)
        coef = np.array([fit.coef[0] for fit in fits], dtype)
        intercepts = np.array([fit.intercepts[0] for fit in fits], dtype)
        gaps = np.array([fit.gaps[0] for fit in fits], dtype)
        iterations = [int(fit.iterations[0]) for fit in fits]
        targets = 0 if len(fits) == 1 else slice(None)
        self.coef_ = coef[targets]
        self.intercept_ = intercepts[0] if specimen.y.ndim == 1 else intercepts
        if not self.fit_intercept:
            self.intercept_ = 0.0
        self.active_ = np.flatnonzero(coef.any(axis=0))
        self.dual_gap_ = gaps[targets]
        self.n_iter_ = iterations[targets]


def coefficient_type(specimen: MemoryDesign) -> np.dtype[np.floating]:
    return np.dtype(np.float32 if specimen.X.dtype == np.float32 else np.float64)


def alphas_asked(alphas: int | ArrayLike | None, n_alphas: int | None) -> int | ArrayLike:
    """A count or a list, from either of scikit-learn's ways to ask."""
    if alphas is None or np.array_equal(alphas, DEFAULT_ALPHAS):
        return DEFAULT_ALPHAS if n_alphas is None else n_alphas
    return alphas


def given_alphas(alphas: ArrayLike) -> Array:
    """Checked, and largest first."""
    values = np.asarray(alphas, object)
    if values.ndim != 1 or not values.size:
        raise ValueError(f"alphas must be a count, or a list of one or more numbers: {alphas!r}")
    for place, alpha in enumerate(values):
        if not NOT_NEGATIVE.holds(alpha):
            check_scalar(alpha, f"alphas[{place}]", Real, min_val=0.0)
            raise ValueError(f"alphas[{place}] == {alpha}, must be finite.")
    return np.sort(values.astype(np.float64))[::-1]


def answer_of(result: Result[Answer]) -> Answer:
    """With a warning, if it is not the optimum."""
    if result.status is not Status.SOLVED:
        warnings.warn(
            f"Objective did not converge: the duality gap is {result.certificate:.1e}. The columns "
            "are nearly dependent; a larger alpha, or a smaller l1_ratio, converges sooner.",
            ConvergenceWarning,
            stacklevel=4,
        )
    return result.answer
