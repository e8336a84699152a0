"""Regression for counts and for positive amounts."""

from dataclasses import replace
from functools import partial
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from truefit.compute.compile import Array
from truefit.compute.matrices import Matrix
from truefit.data.checks import require_finite
from truefit.data.cluster import is_collection, predict_lazily
from truefit.data.design import MemoryDesign
from truefit.data.inputs import read_features, read_offset, require_fitted
from truefit.data.training import regression_design
from truefit.docstrings import documented
from truefit.estimator.linear import linear_values
from truefit.estimator.parameters import (
    FINITE,
    FLAG,
    NONE,
    NOT_NEGATIVE,
    POSITIVE,
    RATIO,
    Rule,
    check_parameters,
    one_of,
    whole,
)
from truefit.estimator.refits import all_or_nothing
from truefit.estimator.releases import OtherReleases
from truefit.linear_model.generalised import SHARED_RULES, SOLVERS, GeneralisedModel
from truefit.linear_model.glm_passages import GLM_PASSAGES
from truefit.linear_model.glm_summary import GLMSummary
from truefit.metrics import d2_tweedie_score
from truefit.solvers.glm.losses import Tweedie
from truefit.solvers.glm.problem import Coefficients, Problem


class _TweedieFamily(RegressorMixin, GeneralisedModel, OtherReleases):
    _rules: ClassVar[dict[str, Rule]] = SHARED_RULES | {
        "alpha": NOT_NEGATIVE,
        "l1_ratio": NONE | RATIO,
        "solver": one_of(*SOLVERS),
        "max_iter": whole(1),
        "tol": POSITIVE,
        "warm_start": FLAG,
    }
    _of_other_releases = ("l1_ratio",)
    _penalty_advice = "alpha above 0"
    _no_penalty = "alpha=0"
    intercept_: float
    _title: ClassVar[str]
    _ratio_name: ClassVar[str] = "mean ratio"

    def __init__(
        self,
        *,
        alpha: float = 1.0,
        l1_ratio: float | None = None,
        fit_intercept: bool = True,
        solver: str = "lbfgs",
        max_iter: int = 100,
        tol: float = 1e-4,
        warm_start: bool = False,
        verbose: int = 0,
    ) -> None:
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.solver = solver
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start
        self.verbose = verbose

    def _loss(self) -> Tweedie:
        raise NotImplementedError

    @documented(GLM_PASSAGES)
    @all_or_nothing
    def fit(
        self,
        X: Matrix,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
    ) -> Self:
        """Find the coefficients.

        Parameters
        ----------
        {X}
        {y}
        {offset}

        {self}
        """
        check_parameters(self, self._rules)
        problem = self._read(X, y, sample_weight, offset, reset=True)
        design = problem.design
        if self.alpha:
            penalty = self.alpha * design.total_weight()
            l1_ratio = self.l1_ratio or 0.0
            problem = replace(problem, l2=penalty * (1 - l1_ratio), l1=penalty * l1_ratio)
        if self.warm_start and np.shape(vars(self).get("coef_", ())) == (design.columns,):
            start = Coefficients(self.coef_[None], np.array([self.intercept_]))
            problem = replace(problem, start=start)
        result = self._solve(problem)
        dtype: type = np.float32 if design.sample(1).X.dtype == np.float32 else np.float64
        self.coef_ = result.answer.coef[0].astype(dtype)
        self.intercept_ = dtype(result.answer.intercepts[0]) if self.fit_intercept else 0.0
        self.n_iter_ = result.iterations
        self._fitted_power = self._loss().power
        self._log_link = self._loss().log_link
        return self

    def _read(
        self,
        X: Matrix,
        y: ArrayLike,
        sample_weight: ArrayLike | None,
        offset: ArrayLike | None,
        *,
        reset: bool,
    ) -> Problem:
        loss = self._loss()
        design = regression_design(self, X, y, sample_weight, offset=offset, reset=reset)
        checked = design.map(partial(_in_range, loss.power, type(self).__name__))
        return self._problem(checked.persist(), loss)

    @documented(GLM_PASSAGES)
    def predict(self, X: Matrix, *, offset: ArrayLike | None = None) -> Array:
        """Predict the mean of the target for each row.

        Parameters
        ----------
        {X}
        {offset}

        Returns
        -------
        ndarray of shape (n_samples,)
            The predictions, which are lazy if X is. With no offset, they are for an exposure of 1.
        """
        eta = self._linear_predictor(X)
        if is_collection(offset):
            eta = eta + getattr(offset, "values", offset)
        elif offset is not None:
            eta = eta + (np.asarray(offset) if is_collection(X) else read_offset(offset, len(eta)))
        return np.exp(eta) if self._log_link else eta

    def _linear_predictor(self, X: Matrix) -> Array:
        require_fitted(self, "coef_")
        if is_collection(X):
            return predict_lazily(self, "_linear_predictor", X)
        return linear_values(read_features(self, X, reset=False), self.coef_, self.intercept_)

    @documented(GLM_PASSAGES)
    def score(
        self,
        X: Matrix,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
    ) -> float:
        """D², the share of the deviance that the predictions explain.

        Parameters
        ----------
        {X}
        {y}
        {offset}

        Returns
        -------
        float
            1 for exact predictions, and 0 for those no better than the mean of y.
        """
        predicted = self.predict(X, offset=offset)
        power = self._fitted_power
        return float(d2_tweedie_score(y, predicted, sample_weight=sample_weight, power=power))

    @documented(GLM_PASSAGES)
    def summary(
        self,
        X: Matrix | None = None,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
        cov_type: str = "nonrobust",
        level: float = 0.95,
    ) -> GLMSummary:
        """Standard errors, p-values, ratios with intervals, deviance and AIC, for `alpha=0`.

        Parameters
        ----------
        {summary}
        {offset}

        {table}
        """
        require_fitted(self, "coef_")
        rows = None
        if X is not None and y is not None:
            rows = self._read(X, y, sample_weight, offset, reset=False)
        ratio_name = self._ratio_name if self._log_link else None
        return self._summarise(self._title, ratio_name, rows, cov_type, level)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        power = getattr(self, "power", 1)
        tags.target_tags.positive_only = FINITE.holds(power) and power > 0
        return tags


def _in_range(power: float, model: str, design: MemoryDesign) -> MemoryDesign:
    require_finite(design.y, "y")
    least = design.y.min()
    if (power >= 2 and least <= 0) or (power > 0 and least < 0):
        bound = "above" if power >= 2 else "at least"
        raise ValueError(
            f"Some value(s) of y are out of the valid range of the loss of this {model}: "
            f"y must be {bound} 0, and y[{design.y.argmin()}] is {least:g}."
        )
    return design


@documented(GLM_PASSAGES)
class PoissonRegressor(_TweedieFamily):
    """Regression for counts and rates, with a log link, at its optimum at any scaling.

    Parameters
    ----------
    {alpha}
    {fit_intercept}
    {convergence}
    {warm_start}

    Attributes
    ----------
    {regressor}
    {recorded}

    Examples
    --------
    >>> model = PoissonRegressor(alpha=0).fit([[0], [0], [1], [1]], [1, 3, 5, 7])
    >>> model.predict([[0], [1]]).round(6)
    array([2., 6.])
    """

    _title = "Poisson regression"
    _ratio_name = "rate ratio"

    def _loss(self) -> Tweedie:
        return Tweedie(1.0)


@documented(GLM_PASSAGES)
class GammaRegressor(_TweedieFamily):
    """Regression for positive amounts whose spread grows with their size, with a log link.

    Parameters
    ----------
    {alpha}
    {fit_intercept}
    {convergence}
    {warm_start}

    Attributes
    ----------
    {regressor}
    {recorded}

    Examples
    --------
    >>> model = GammaRegressor(alpha=0).fit([[0], [0], [1], [1]], [1, 3, 10, 30])
    >>> model.summary().ratio.round(6)
    array([ 2., 10.])
    """

    _title = "Gamma regression"
    _dispersed = True

    def _loss(self) -> Tweedie:
        return Tweedie(2.0)


@documented(GLM_PASSAGES)
class TweedieRegressor(_TweedieFamily):
    """Regression for a target whose variance is a power of its mean.

    Parameters
    ----------
    power : float, default=0.0
        0 is normal, 1 Poisson, 2 gamma and 3 inverse Gaussian. Between 1 and 2 it suits amounts
        that are often exactly zero, such as claims.
    link : {"auto", "identity", "log"}, default="auto"
        "auto" is the logarithm for a power above 0.
    {alpha}
    {fit_intercept}
    {convergence}
    {warm_start}

    Attributes
    ----------
    {regressor}
    {recorded}

    Examples
    --------
    >>> model = TweedieRegressor(power=1.5, alpha=0).fit([[0], [0], [1], [1]], [0, 4, 0, 12])
    >>> model.predict([[0], [1]]).round(6)
    array([2., 6.])
    """

    _rules: ClassVar[dict[str, Rule]] = _TweedieFamily._rules | {
        "power": FINITE,
        "link": one_of("auto", "identity", "log"),
    }
    _title = "Tweedie regression"
    _dispersed = True

    def __init__(
        self,
        *,
        power: float = 0.0,
        alpha: float = 1.0,
        l1_ratio: float | None = None,
        fit_intercept: bool = True,
        link: str = "auto",
        solver: str = "lbfgs",
        max_iter: int = 100,
        tol: float = 1e-4,
        warm_start: bool = False,
        verbose: int = 0,
    ) -> None:
        super().__init__(
            alpha=alpha,
            l1_ratio=l1_ratio,
            fit_intercept=fit_intercept,
            solver=solver,
            max_iter=max_iter,
            tol=tol,
            warm_start=warm_start,
            verbose=verbose,
        )
        self.power = power
        self.link = link

    def _loss(self) -> Tweedie:
        log_link = self.power > 0 if self.link == "auto" else self.link == "log"
        return Tweedie(float(self.power), bool(log_link))
