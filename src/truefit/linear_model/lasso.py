"""The lasso and the elastic net, at a given alpha."""

from dataclasses import replace
from functools import partial
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn import get_config
from sklearn.utils.metadata_routing import UNUSED

from truefit.compute.blocks import row_blocks
from truefit.compute.compile import Array
from truefit.compute.matrices import Matrix, SparseMatrix
from truefit.data.design import MemoryDesign
from truefit.data.training import explaining_not_finite, regression_design
from truefit.docstrings import documented
from truefit.estimator.parameters import FLAG, NOT_NEGATIVE, RATIO, SEQUENCE, Rule, check_parameters
from truefit.estimator.refits import all_or_nothing
from truefit.linear_model.lasso_base import SOLVER_RULES, SparseLinearModel, answer_of
from truefit.linear_model.lasso_passages import LASSO_PASSAGES
from truefit.linear_model.lasso_paths import enet_path
from truefit.solvers.lasso.problem import Problem
from truefit.solvers.lasso.solve import solve
from truefit.solvers.lasso.sources import source_of

_GROUP_TARGETS = 256  # more in a group share a pass, but each has a product with every other


@documented(LASSO_PASSAGES)
class ElasticNet(SparseLinearModel):
    """Least squares with L1 and L2 penalties, solved exactly.

    It minimises half the mean squared error, plus
    `alpha * (l1_ratio * sum(abs(coef)) + (1 - l1_ratio) * sum(coef**2) / 2)`.

    Parameters
    ----------
    {alpha}
    {l1_ratio}
    {fit_intercept}
    {precompute}
    {iteration}
    {copy_X}
    {warm_start}
    {positive}
    {order}

    Attributes
    ----------
    {fitted}
    sparse_coef_ : sparse matrix of shape (n_targets, n_features)
        `coef_`, in CSR form.

    Examples
    --------
    >>> ElasticNet(alpha=2.0).fit([[-1], [1]], [1, 5]).coef_
    array([0.5])
    """

    __metadata_request__fit: ClassVar[dict[str, str]] = {"check_input": UNUSED}
    _rules: ClassVar[dict[str, Rule]] = SOLVER_RULES | {
        "alpha": NOT_NEGATIVE,
        "l1_ratio": RATIO,
        "fit_intercept": FLAG,
        "precompute": FLAG | SEQUENCE,
        "warm_start": FLAG,
    }
    path = staticmethod(enet_path)

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        l1_ratio: float = 0.5,
        fit_intercept: bool = True,
        precompute: bool | ArrayLike = False,
        max_iter: int = 1000,
        copy_X: bool = True,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: int | np.random.RandomState | None = None,
        selection: str = "cyclic",
    ) -> None:
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.max_iter = max_iter
        self.copy_X = copy_X
        self.tol = tol
        self.warm_start = warm_start
        self.positive = positive
        self.random_state = random_state
        self.selection = selection

    @documented(LASSO_PASSAGES)
    @all_or_nothing
    def fit(
        self,
        X: Matrix,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        check_input: bool = True,
    ) -> Self:
        """Fit to these rows. Each of several targets has a fit of its own.

        Parameters
        ----------
        {X}
        {y}
        {check_input}

        {self}
        """
        check_parameters(self, self._rules)
        design = regression_design(self, X, y, sample_weight, several=True)
        specimen = design if isinstance(design, MemoryDesign) else design.sample(1)
        starts = self._starts(specimen.targets.shape[1])
        alphas = np.array([self.alpha], np.float64)
        fits = []
        for span in row_blocks(len(starts), _GROUP_TARGETS):
            group = design.map(partial(_with_targets, span))
            with explaining_not_finite(design):
                source = source_of(group, centre=bool(self.fit_intercept), path=len(starts) > 1)
            for target, start in enumerate(starts[span]):
                problem = Problem(source, alphas, self.l1_ratio, self.positive, target, start)
                fits.append(answer_of(solve(problem)))
        self._keep(fits, specimen)
        return self

    def _starts(self, targets: int) -> Array:
        """The last fit's coefficients, if they are wanted and have the shape."""
        starts = np.zeros((targets, self.n_features_in_))
        last = np.atleast_2d(vars(self).get("coef_", starts))
        return last if self.warm_start and last.shape == starts.shape else starts

    @property
    def sparse_coef_(self) -> SparseMatrix:
        """`coef_` in CSR form, with a row for each target."""
        as_array = get_config().get("sparse_interface") == "sparray"
        return (sparse.csr_array if as_array else sparse.csr_matrix)(np.atleast_2d(self.coef_))


def _with_targets(span: slice, rows: MemoryDesign) -> MemoryDesign:
    return replace(rows, y=rows.targets[:, span])


@documented(LASSO_PASSAGES)
class Lasso(ElasticNet):
    """Least squares with an L1 penalty, solved exactly (Tibshirani 1996).

    It minimises half the mean squared error, plus `alpha * sum(abs(coef))`.

    Parameters
    ----------
    {alpha}
    {fit_intercept}
    {precompute}
    {iteration}
    {copy_X}
    {warm_start}
    {positive}
    {order}

    Attributes
    ----------
    {fitted}
    sparse_coef_ : sparse matrix of shape (n_targets, n_features)
        `coef_`, in CSR form.

    Examples
    --------
    >>> Lasso(alpha=0.5).fit([[-1, 0.1], [1, 0.2]], [1, 5]).coef_
    array([1.5, 0. ])
    """

    l1_ratio = 1.0

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        precompute: bool | ArrayLike = False,
        copy_X: bool = True,
        max_iter: int = 1000,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: int | np.random.RandomState | None = None,
        selection: str = "cyclic",
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.copy_X = copy_X
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start
        self.positive = positive
        self.random_state = random_state
        self.selection = selection
