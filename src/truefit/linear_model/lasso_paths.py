"""The coefficients of the lasso and the elastic net, along a grid of alphas."""

import warnings
from numbers import Integral
from types import SimpleNamespace

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from truefit.compute.compile import Array
from truefit.compute.matrices import Matrix
from truefit.data.design import MemoryDesign
from truefit.data.training import explaining_not_finite, regression_design
from truefit.docstrings import documented
from truefit.estimator.parameters import RATIO, check_parameters
from truefit.linear_model.lasso_base import (
    GRID_RULES,
    SOLVER_RULES,
    alphas_asked,
    answer_of,
    coefficient_type,
    given_alphas,
)
from truefit.linear_model.lasso_passages import LASSO_PASSAGES
from truefit.solvers.lasso.multi_task import solve_multi_task
from truefit.solvers.lasso.problem import Problem
from truefit.solvers.lasso.solve import solve
from truefit.solvers.lasso.sources import source_of
from truefit.solvers.lasso.tuning import alpha_grid

Paths = tuple[Array, Array, Array] | tuple[Array, Array, Array, list[int]]

_RULES = SOLVER_RULES | GRID_RULES | {"l1_ratio": RATIO}
_SOLVER_SETTINGS = {"tol", "max_iter", "random_state", "selection", "do_screening", "check_input"}


class _Arguments(SimpleNamespace, BaseEstimator):
    """Stands where the checks expect an estimator."""


_Arguments.__name__ = "enet_path"  # what their errors call it


@documented(LASSO_PASSAGES)
def enet_path(
    X: Matrix,
    y: ArrayLike,
    *,
    l1_ratio: float = 0.5,
    eps: float = 1e-3,
    n_alphas: int | str = "deprecated",
    alphas: int | ArrayLike | None = 100,
    precompute: bool | str | ArrayLike = "auto",
    Xy: ArrayLike | None = None,
    copy_X: bool = True,
    coef_init: ArrayLike | None = None,
    verbose: bool | int = False,
    return_n_iter: bool = False,
    positive: bool = False,
    check_input: bool = True,
    **params: ArrayLike | None,
) -> Paths:
    """The coefficients of `ElasticNet` with no intercept, for each of a grid of alphas.

    Parameters
    ----------
    {path_data}
    {l1_ratio}
    {grid}
    {precompute}
    {copy_X}
    {positive}
    {check_input}
    {path_options}

    {path}

    Examples
    --------
    >>> enet_path([[-1], [1]], [-2, 2], alphas=[4, 2])[1]
    array([[0. , 0.5]])
    """
    if unknown := set(params) - _SOLVER_SETTINGS - {"sample_weight"}:
        raise ValueError(f"Unexpected parameters in params: {sorted(unknown)}")
    alphas = _without_deprecated(alphas, n_alphas)
    arguments = _Arguments(l1_ratio=l1_ratio, eps=eps, alphas=alphas, precompute=precompute)
    arguments.__dict__.update(params, copy_X=copy_X, verbose=verbose, positive=positive)
    check_parameters(arguments, {name: _RULES[name] for name in vars(arguments) if name in _RULES})
    design = regression_design(arguments, X, y, params.get("sample_weight"), several=True)
    specimen = design if isinstance(design, MemoryDesign) else design.sample(1)
    if specimen.y.ndim > 1 and positive:
        raise ValueError("positive=True is not allowed for multi-output (y.ndim != 1)")
    with explaining_not_finite(design):
        source = source_of(design, centre=False, path=True)
    if isinstance(alphas, Integral):
        grid = alpha_grid(source, l1_ratio, int(alphas), eps, positive)
    else:
        grid = given_alphas(alphas)

    shape = (*specimen.y.shape[1:], design.columns)
    start = None if coef_init is None else np.reshape(coef_init, shape)
    problem = Problem(source, grid, l1_ratio, positive, start=start)
    path = answer_of(solve_multi_task(problem)) if len(shape) > 1 else answer_of(solve(problem))
    coefs = np.moveaxis(path.coef, 0, -1).astype(coefficient_type(specimen), copy=False)
    gaps, iterations = path.gaps, path.iterations.tolist()
    return (grid, coefs, gaps, iterations) if return_n_iter else (grid, coefs, gaps)


@documented(LASSO_PASSAGES)
def lasso_path(
    X: Matrix,
    y: ArrayLike,
    *,
    eps: float = 1e-3,
    n_alphas: int | str = "deprecated",
    alphas: int | ArrayLike | None = 100,
    precompute: bool | str | ArrayLike = "auto",
    Xy: ArrayLike | None = None,
    copy_X: bool = True,
    coef_init: ArrayLike | None = None,
    verbose: bool | int = False,
    return_n_iter: bool = False,
    positive: bool = False,
    **params: ArrayLike | None,
) -> Paths:
    """The coefficients of `Lasso` with no intercept, for each of a grid of alphas.

    Parameters
    ----------
    {path_data}
    {grid}
    {precompute}
    {copy_X}
    {positive}
    {path_options}

    {path}

    Examples
    --------
    >>> lasso_path([[-1], [1]], [-2, 2], alphas=[2, 0.5])[1]
    array([[0. , 1.5]])
    """
    return enet_path(
        X,
        y,
        l1_ratio=1.0,
        eps=eps,
        n_alphas=n_alphas,
        alphas=alphas,
        precompute=precompute,
        Xy=Xy,
        copy_X=copy_X,
        coef_init=coef_init,
        verbose=verbose,
        return_n_iter=return_n_iter,
        positive=positive,
        check_input=bool(params.pop("check_input", True)),
        **params,
    )


def _without_deprecated(alphas: int | ArrayLike | None, n_alphas: int | str) -> int | ArrayLike:
    """The spellings that scikit-learn 1.9 still takes, with its warnings."""
    if n_alphas != "deprecated":
        message = "'n_alphas' was deprecated in 1.9 and will be removed in 1.11 of scikit-learn"
        warnings.warn(f"{message}; give the number to 'alphas'.", FutureWarning, stacklevel=3)
    if alphas is None:
        message = "'alphas=None' is deprecated and will be removed in 1.11 of scikit-learn"
        warnings.warn(f"{message}; leave it out.", FutureWarning, stacklevel=3)
    return alphas_asked(alphas, None if isinstance(n_alphas, str) else n_alphas)
