"""Ridge regression that chooses its own penalty."""

import warnings
from collections.abc import Callable, Iterable
from numbers import Real
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import config_context, get_config
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import check_scalar
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing

from truefit.compute.compile import Array
from truefit.compute.matrices import Matrix, is_sparse
from truefit.data.checks import refuse_collections
from truefit.data.design import MemoryDesign
from truefit.data.training import explaining_not_finite, regression_design
from truefit.docstrings import documented
from truefit.estimator.parameters import (
    FLAG,
    NONE,
    POSITIVE,
    SCORING,
    SEQUENCE,
    SPLITS,
    Rule,
    check_parameters,
    one_of,
)
from truefit.estimator.refits import all_or_nothing
from truefit.estimator.releases import OtherReleases
from truefit.linear_model.base import LinearModel
from truefit.linear_model.passages import PASSAGES
from truefit.linear_model.ridge import Ridge
from truefit.solvers.least_squares.leave_one_out import leave_one_out
from truefit.solvers.least_squares.passes import Passes
from truefit.solvers.least_squares.problem import Problem
from truefit.solvers.least_squares.solve import solve

if TYPE_CHECKING:
    from sklearn.model_selection import BaseCrossValidator


class _Echo(RegressorMixin, BaseEstimator):
    """Lets a scorer judge predictions that are already made."""

    def predict(self, predictions: Array) -> Array:
        return predictions


@documented(PASSAGES)
class RidgeCV(LinearModel, OtherReleases):
    """Ridge regression with `alpha` chosen by exact leave-one-out, or by the folds of `cv`.

    Parameters
    ----------
    alphas : array-like of shape (n_alphas,), default=(0.1, 1.0, 10.0)
        The penalties to try.
    {fit_intercept}
    scoring : str or callable, default=None
        A scorer or its name. The default is minus the mean squared error, or R² with `cv`.
    cv : int, splitter or iterable of splits, default=None
        Folds, as in scikit-learn. None leaves out each row in turn, from one factorisation.
    gcv_mode : {"auto", "svd", "eigen"}, default=None
        Accepted for scikit-learn's sake. Every setting gives the same answer.
    store_cv_results : bool, default=False
        Whether to keep `cv_results_`. Only without `cv`.
    alpha_per_target : bool, default=False
        Whether to choose a penalty for each column of y. Only without `cv`.
    store_cv_values : bool, optional
        scikit-learn's older name for `store_cv_results`. `cv_values_` is that of `cv_results_`.

    Attributes
    ----------
    alpha_ : float or ndarray of shape (n_targets,)
        The chosen penalty.
    best_score_ : float or ndarray of shape (n_targets,)
        Its score.
    cv_results_ : ndarray of shape (n_samples, n_alphas) or (n_samples, n_targets, n_alphas)
        Each row's weighted squared error when it is left out; with `scoring`, its prediction.
    {fitted}

    Examples
    --------
    >>> RidgeCV(alphas=[0.01, 10]).fit([[0], [1], [2], [3]], [1, 3, 5, 7]).alpha_
    0.01
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "alphas": SEQUENCE | POSITIVE,
        "fit_intercept": FLAG,
        "scoring": SCORING,
        "cv": SPLITS,
        "gcv_mode": NONE | one_of("auto", "svd", "eigen"),
        "store_cv_results": FLAG | NONE,
        "alpha_per_target": FLAG,
        "store_cv_values": FLAG | NONE,
    }
    _of_other_releases = ("store_cv_values",)
    store_cv_values: bool | None = None  # for pickles that lack it

    def __init__(
        self,
        alphas: ArrayLike = (0.1, 1.0, 10.0),
        *,
        fit_intercept: bool = True,
        scoring: str | Callable[..., float] | None = None,
        cv: "int | BaseCrossValidator | Iterable[tuple[Array, Array]] | None" = None,
        gcv_mode: str | None = None,
        store_cv_results: bool | None = False,
        alpha_per_target: bool = False,
        store_cv_values: bool | None = None,
    ) -> None:
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.scoring = scoring
        self.cv = cv
        self.gcv_mode = gcv_mode
        self.store_cv_results = store_cv_results
        self.alpha_per_target = alpha_per_target
        self.store_cv_values = store_cv_values

    @documented(PASSAGES)
    @all_or_nothing
    def fit(
        self, X: Matrix, y: ArrayLike, sample_weight: ArrayLike | None = None, **params: object
    ) -> Self:
        """Choose the penalty, then fit all rows with it.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
            The rows. They are never modified.
        {y}
        **params : dict
            For the `split` method of `cv`, such as `groups`.

        {self}
        """
        check_parameters(self, self._rules)
        instead = "Ridge fits a collection, with an alpha that RidgeCV chose on a sample."
        needs = "RidgeCV keeps an error for every row"
        refuse_collections(needs, instead, X=X, y=y, sample_weight=sample_weight)
        alphas = self._checked_alphas()
        design = regression_design(self, X, y, sample_weight, several=True).gather()
        if self.gcv_mode == "svd" and is_sparse(design.X):
            warnings.warn(
                "The 'svd' mode is not supported for sparse X by scikit-learn, and gcv_mode "
                "changes nothing here; leave it out.",
                FutureWarning,
                stacklevel=3,
            )
        if self.cv is not None:
            self._fit_folds(design, alphas, params)
        elif params:
            raise ValueError(f"leave-one-out has no use for {sorted(params)}; pass cv as well")
        else:
            with explaining_not_finite(design):
                self._fit_leaving_one_out(design, alphas)
        return self

    def get_metadata_routing(self) -> MetadataRouter:
        """For scikit-learn's metadata routing: `fit` passes on whatever `cv` requests."""
        to_split = MethodMapping().add(caller="fit", callee="split")
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        return router.add(splitter=self.cv, method_mapping=to_split)

    @property
    def _stores_results(self) -> bool:
        older = self.store_cv_values
        return bool(self.store_cv_results if older is None else older)

    def _checked_alphas(self) -> Array:
        given = list(self.alphas) if np.iterable(self.alphas) else [self.alphas]
        ends = "neither" if self.cv is None else "left"
        for index, alpha in enumerate(given):
            name = f"alphas[{index}]" if len(given) > 1 else "alphas"
            check_scalar(alpha, name, Real, min_val=0.0, include_boundaries=ends)
        alphas = np.array(given, np.float64)
        if not len(alphas) or not np.isfinite(alphas).all():
            raise ValueError(f"alphas must be one or more finite numbers, but is {self.alphas!r}")
        return alphas

    def _fit_leaving_one_out(self, design: MemoryDesign, alphas: Array) -> None:
        passes = Passes(design, bool(self.fit_intercept))
        targets = passes.targets
        flat = design.y.ndim == 1
        separately = self.alpha_per_target and targets > 1
        kept = self._stores_results or self.scoring is not None
        results = np.zeros((len(alphas), design.rows if kept else 0, targets))
        sums = leave_one_out(passes, alphas, results if kept else None)
        if self.scoring is None:
            np.square(results, out=results)
            scores = -(sums.T if separately else sums.mean(axis=1)) / design.rows
        else:
            roots = design.roots[:, None]
            results = design.targets - np.divide(results, roots, out=results, where=roots > 0)
            if separately:
                scores = np.array([self._scores(design, results, t) for t in range(targets)])
            else:
                scores = self._scores(design, results, 0 if flat else slice(None))
        best = np.where(np.isnan(scores), -np.inf, scores).argmax(axis=-1)
        result = solve(Problem(passes, np.full(targets, alphas[best]), direct=True))
        self._store(result, design.X.dtype, flat=flat)
        self.alpha_ = alphas[best] if separately else float(alphas[best])
        self.best_score_ = scores[range(targets), best] if separately else scores[best]
        if self._stores_results:
            by_row = np.moveaxis(results[:, :, 0] if flat else results, 0, -1)
            self.cv_results_ = by_row.astype(self.coef_.dtype)
            if self.store_cv_values is not None:
                self.cv_values_ = self.cv_results_

    def _scores(self, design: MemoryDesign, predictions: Array, targets: int | slice) -> Array:
        """One for each alpha."""
        from sklearn.metrics import check_scoring

        scorer = check_scoring(self, self.scoring)
        extra = {} if design.weights is None else {"sample_weight": design.weights}
        truth = design.targets[:, targets]
        return np.array([scorer(_Echo(), p[:, targets], truth, **extra) for p in predictions])

    def _fit_folds(self, design: MemoryDesign, alphas: Array, params: dict[str, object]) -> None:
        from sklearn.model_selection import GridSearchCV, check_cv

        if self._stores_results or self.alpha_per_target:
            name = "store_cv_results" if self._stores_results else "alpha_per_target"
            raise ValueError(f"cv!=None and {name}=True are incompatible")
        if get_config()["enable_metadata_routing"]:
            params = process_routing(self, "fit", **params).splitter.split
        X = design.X[:]
        splits = list(check_cv(self.cv).split(X, design.y, **{"groups": None} | params))
        ridge = Ridge(fit_intercept=self.fit_intercept)
        search = GridSearchCV(
            ridge, {"alpha": alphas}, cv=splits, scoring=self.scoring, error_score="raise"
        )
        extra = {} if design.weights is None else {"sample_weight": design.weights}
        with config_context(enable_metadata_routing=False):  # weights always reach the scorer
            search.fit(X, design.y, **extra)
        self.coef_ = search.best_estimator_.coef_
        self.intercept_ = search.best_estimator_.intercept_
        self.alpha_ = search.best_estimator_.alpha
        self.best_score_ = search.best_score_
