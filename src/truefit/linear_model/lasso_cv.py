"""The lasso and the elastic net, with the penalty chosen by cross-validation."""

from collections.abc import Iterable
from numbers import Integral
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.utils import Tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing

from truefit.compute.compile import Array
from truefit.compute.matrices import Matrix
from truefit.data.design import Design, MemoryDesign
from truefit.data.training import explaining_not_finite, regression_design
from truefit.docstrings import documented
from truefit.estimator.parameters import (
    FLAG,
    INTEGER,
    NONE,
    RATIO,
    SEQUENCE,
    SPLITS,
    Rule,
    check_parameters,
    refuse_unrouted,
    whole,
)
from truefit.estimator.refits import all_or_nothing
from truefit.estimator.releases import OtherReleases
from truefit.linear_model.lasso_base import (
    DEFAULT_ALPHAS,
    GRID_RULES,
    SOLVER_RULES,
    SparseLinearModel,
    alphas_asked,
    answer_of,
    given_alphas,
)
from truefit.linear_model.lasso_passages import LASSO_PASSAGES
from truefit.linear_model.lasso_paths import enet_path, lasso_path
from truefit.solvers.lasso.folds import Split, make_folds
from truefit.solvers.lasso.problem import Problem
from truefit.solvers.lasso.solve import solve
from truefit.solvers.lasso.tuning import alpha_grid, cross_validate

if TYPE_CHECKING:
    from sklearn.model_selection import BaseCrossValidator

_DEFAULT_GRID = (DEFAULT_ALPHAS, 1e-3)  # alphas and eps


class _TunedModel(SparseLinearModel, OtherReleases):
    _rules: ClassVar[dict[str, Rule]] = {
        **SOLVER_RULES,
        **GRID_RULES,
        "alphas": NONE | GRID_RULES["alphas"],
        "n_alphas": NONE | whole(1),
        "fit_intercept": FLAG,
        "cv": SPLITS,
        "n_jobs": NONE | INTEGER,
    }
    _of_other_releases = ("n_alphas",)
    eps: float
    alphas: int | ArrayLike | None
    n_alphas: int | None
    cv: "int | BaseCrossValidator | Iterable[Split] | None"
    positive: bool

    @documented(LASSO_PASSAGES)
    @all_or_nothing
    def fit(
        self, X: Matrix, y: ArrayLike, sample_weight: ArrayLike | None = None, **params: object
    ) -> Self:
        """Choose the penalty with the least held-out error, and fit all the rows with it.

        Parameters
        ----------
        {X}
        y : array-like of shape (n_samples,)
            The target.
        sample_weight : float or array-like of shape (n_samples,), default=None
            Weights for the fits and for the held-out errors, none of them negative.
        **params : dict
            For the splitter, such as `groups`, with metadata routing.

        {self}
        """
        check_parameters(self, self._rules)
        ratios = self._ratios()
        asked = alphas_asked(self.alphas, self.n_alphas)
        counted = isinstance(asked, Integral)
        given = None if counted else given_alphas(asked)
        design = regression_design(self, X, y, sample_weight)
        splits = self._splits(design, sample_weight, params)
        with explaining_not_finite(design):
            folds = make_folds(design, splits, centre=bool(self.fit_intercept))
        if isinstance(asked, Integral):
            grid = (int(asked), self.eps, self.positive)
            alphas = np.array([alpha_grid(folds.whole, ratio, *grid) for ratio in ratios])
        else:
            alphas = np.array([given] * len(ratios))
        extend = counted and (asked, self.eps) == _DEFAULT_GRID
        result = cross_validate(folds, ratios, alphas, positive=self.positive, extend=extend)
        curves = answer_of(result)

        ratio, place = curves.best
        chosen = Problem(folds.whole, curves.alphas[ratio, [place]], ratios[ratio], self.positive)
        specimen = design if isinstance(design, MemoryDesign) else design.sample(1)
        self._keep([answer_of(solve(chosen))], specimen)
        self.alpha_ = chosen.alphas[0]
        self.alphas_ = curves.alphas if counted and len(ratios) > 1 else curves.alphas[0]
        self.mse_path_ = np.squeeze(curves.errors)
        if hasattr(self, "l1_ratio"):
            self.l1_ratio_ = ratios[ratio]
        return self

    def _ratios(self) -> Array:
        given = getattr(self, "l1_ratio", 1.0)
        ratios = np.atleast_1d(np.asarray(given, object))
        if not (len(ratios) and all(map(RATIO.holds, ratios))):
            raise ValueError(f"l1_ratio must be one or more numbers from 0 to 1, but is {given!r}")
        return ratios.astype(np.float64)

    def _splits(
        self, design: Design, sample_weight: ArrayLike | None, params: dict[str, object]
    ) -> int | list[Split]:
        if get_config()["enable_metadata_routing"]:
            routed = process_routing(self, "fit", sample_weight=sample_weight, **params)
            params = routed.splitter.split
        else:
            refuse_unrouted(set(params))
        cv = 5 if self.cv is None else self.cv
        if not isinstance(design, MemoryDesign):
            if not isinstance(cv, Integral):
                raise ValueError("On a cluster, cv must be a number of folds.")
            return int(cv)
        if isinstance(cv, Integral) and int(cv) <= design.rows:
            return int(cv)

        from sklearn.model_selection import check_cv

        rows = np.arange(design.rows)  # masks and lists become positions
        splits = check_cv(cv).split(design.X, design.y, **params)
        if not (listed := [(rows[train], rows[test]) for train, test in splits]):
            raise ValueError("cv gave no splits. A generator serves one fit; make it a list.")
        return listed

    def get_metadata_routing(self) -> MetadataRouter:
        """For scikit-learn's metadata routing: whatever `cv` requests is passed on."""
        from sklearn.model_selection import check_cv

        to_split = MethodMapping().add(caller="fit", callee="split")
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        splitter = self.cv if hasattr(self.cv, "split") else check_cv()
        return router.add(splitter=splitter, method_mapping=to_split)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = False
        return tags


@documented(LASSO_PASSAGES)
class LassoCV(_TunedModel):
    """`Lasso`, with alpha chosen by cross-validation along exact paths.

    Parameters
    ----------
    {grid}
    {fit_intercept}
    {precompute}
    {iteration}
    {copy_X}
    {cv}
    {jobs}
    {positive}
    {order}

    Attributes
    ----------
    {tuned}
    {fitted}

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(50, 4))
    >>> LassoCV().fit(X, 3 * X[:, 2]).active_
    array([2])
    """

    path = staticmethod(lasso_path)

    def __init__(
        self,
        *,
        eps: float = 1e-3,
        n_alphas: int | None = None,
        alphas: int | ArrayLike | None = 100,
        fit_intercept: bool = True,
        precompute: bool | str | ArrayLike = "auto",
        max_iter: int = 1000,
        tol: float = 1e-4,
        copy_X: bool = True,
        cv: "int | BaseCrossValidator | Iterable[Split] | None" = None,
        verbose: bool | int = False,
        n_jobs: int | None = None,
        positive: bool = False,
        random_state: int | np.random.RandomState | None = None,
        selection: str = "cyclic",
    ) -> None:
        self.eps = eps
        self.n_alphas = n_alphas
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.max_iter = max_iter
        self.tol = tol
        self.copy_X = copy_X
        self.cv = cv
        self.verbose = verbose
        self.n_jobs = n_jobs
        self.positive = positive
        self.random_state = random_state
        self.selection = selection


@documented(LASSO_PASSAGES)
class ElasticNetCV(_TunedModel):
    """`ElasticNet`, with alpha and the L1 ratio chosen by cross-validation along exact paths.

    Parameters
    ----------
    l1_ratio : float or array-like, default=0.5
        The share of the penalty that is L1, or several to choose among.
    {grid}
    {fit_intercept}
    {precompute}
    {iteration}
    {copy_X}
    {cv}
    {jobs}
    {positive}
    {order}

    Attributes
    ----------
    {tuned}
    l1_ratio_ : float
        The ratio that goes with `alpha_`.
    {fitted}

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(50, 4))
    >>> float(ElasticNetCV(l1_ratio=[0.1, 1]).fit(X, 3 * X[:, 2]).l1_ratio_)
    1.0
    """

    _rules: ClassVar[dict[str, Rule]] = _TunedModel._rules | {"l1_ratio": RATIO | SEQUENCE}
    path = staticmethod(enet_path)

    def __init__(
        self,
        *,
        l1_ratio: ArrayLike = 0.5,
        eps: float = 1e-3,
        n_alphas: int | None = None,
        alphas: int | ArrayLike | None = 100,
        fit_intercept: bool = True,
        precompute: bool | str | ArrayLike = "auto",
        max_iter: int = 1000,
        tol: float = 1e-4,
        cv: "int | BaseCrossValidator | Iterable[Split] | None" = None,
        copy_X: bool = True,
        verbose: bool | int = 0,
        n_jobs: int | None = None,
        positive: bool = False,
        random_state: int | np.random.RandomState | None = None,
        selection: str = "cyclic",
    ) -> None:
        self.l1_ratio = l1_ratio
        self.eps = eps
        self.n_alphas = n_alphas
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.max_iter = max_iter
        self.tol = tol
        self.cv = cv
        self.copy_X = copy_X
        self.verbose = verbose
        self.n_jobs = n_jobs
        self.positive = positive
        self.random_state = random_state
        self.selection = selection
