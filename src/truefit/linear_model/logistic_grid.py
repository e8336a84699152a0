"""The penalties that `LogisticRegressionCV` tries, from any release's way to ask for them."""

from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from truefit.compute.compile import Array

_DEFAULT_COUNT = 10


def reciprocal(values: ArrayLike) -> Array:
    """C from alpha, or alpha from C. No penalty is an alpha of 0."""
    with np.errstate(divide="ignore"):
        return np.asarray(1 / np.asarray(values, np.float64))


def strengths(Cs: int | ArrayLike, alphas: int | ArrayLike | None) -> tuple[Array, Array]:
    """The values of C, and those of alpha."""
    if alphas is not None and not np.array_equal(Cs, _DEFAULT_COUNT):
        raise ValueError("You must set either 'alphas' or 'Cs', but not both: alpha is 1 / C.")
    given = Cs if alphas is None else alphas
    if isinstance(given, Integral):
        return np.logspace(-4, 4, int(given)), np.logspace(4, -4, int(given))
    values = np.array(given, np.float64)
    grid = (values, reciprocal(values)) if alphas is None else (reciprocal(values), values)
    if values.ndim != 1 or not len(values) or not (grid[0] > 0).all():
        name, bound = ("Cs", "above 0") if alphas is None else ("alphas", "from 0 up")
        raise ValueError(f"{name} must be one or more numbers {bound}, but is {given!r}")
    return grid


def l1_ratios(penalty: str, given: ArrayLike | None) -> Array:
    if penalty in ("l1", "l2") or (given is None and penalty != "elasticnet"):
        return np.array([float(penalty == "l1")])
    ratios = np.atleast_1d(np.array([] if given is None else given))
    is_numbers = ratios.dtype.kind in "iuf" and len(ratios)
    if not (is_numbers and ((ratios >= 0) & (ratios <= 1)).all()):
        raise ValueError(
            f"l1_ratios must be an array-like of numbers between 0 and 1; got (l1_ratios={given!r})"
        )
    return ratios.astype(np.float64)
