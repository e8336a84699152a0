"""Logistic regression with a given penalty."""

import math
import warnings
from dataclasses import replace
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from truefit.compute.matrices import Matrix
from truefit.data.labels import ClassWeight
from truefit.docstrings import documented
from truefit.estimator.parameters import (
    FLAG,
    NONE,
    NOT_NEGATIVE,
    RATIO,
    Rule,
    check_parameters,
    number,
    one_of,
)
from truefit.estimator.refits import all_or_nothing
from truefit.linear_model.glm_passages import GLM_PASSAGES
from truefit.linear_model.logistic_base import LogisticModel
from truefit.linear_model.logistic_grid import reciprocal
from truefit.linear_model.logistic_ovr import fit_against_rest
from truefit.solvers.glm.problem import Coefficients


@documented(GLM_PASSAGES)
class LogisticRegression(LogisticModel):
    """Logistic regression, binary or multinomial, at its optimum at any scaling or offset.

    It minimises C times the sum of the log losses, plus `l1_ratio` times the coefficients' L1 norm,
    plus the rest times half their squared L2 norm.

    Parameters
    ----------
    C : float, default=1.0
        The inverse of the penalty. With `np.inf` there is none, and the fit has a `summary`.
    alpha : float, optional
        1 / C, which scikit-learn takes in its place from 1.10 on.
    l1_ratio : float, default=0.0
        From 0 for an L2 penalty to 1 for an L1 penalty, which sets coefficients exactly to zero.
    {penalty}
    {fit_intercept}
    {class_weight}
    {convergence}
    {warm_start}

    Attributes
    ----------
    {classifier}
    n_iter_ : ndarray of shape (1,)
        The number of Newton steps over all the rows.
    {recorded}

    Examples
    --------
    >>> X, y = [[0], [0], [0], [1], [1], [1]], ["no", "no", "yes", "no", "yes", "yes"]
    >>> model = LogisticRegression(C=float("inf")).fit(X, y)
    >>> model.predict_proba([[1]]).round(6)
    array([[0.333333, 0.666667]])
    >>> model.summary().ratio.round(6)
    array([0.5, 4. ])
    """

    _rules: ClassVar[dict[str, Rule]] = LogisticModel._rules | {
        "penalty": NONE | one_of("l1", "l2", "elasticnet", "deprecated"),
        "C": number("(0.0, inf]", lambda value: value > 0),
        "l1_ratio": NONE | RATIO,
        "alpha": NONE | NOT_NEGATIVE,
        "warm_start": FLAG,
    }
    _of_other_releases = ("alpha", "multi_class")

    def __init__(
        self,
        penalty: str | None = "deprecated",
        *,
        C: float = 1.0,
        alpha: float | None = None,
        l1_ratio: float | None = 0.0,
        dual: bool = False,
        tol: float = 1e-4,
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: ClassWeight = None,
        random_state: int | np.random.RandomState | None = None,
        solver: str = "lbfgs",
        max_iter: int = 100,
        multi_class: str | None = None,
        verbose: int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.penalty = penalty
        self.C = C
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.dual = dual
        self.tol = tol
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.random_state = random_state
        self.solver = solver
        self.max_iter = max_iter
        self.multi_class = multi_class
        self.verbose = verbose
        self.warm_start = warm_start
        self.n_jobs = n_jobs

    @documented(GLM_PASSAGES)
    @all_or_nothing
    def fit(self, X: Matrix, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Find the coefficients.

        Parameters
        ----------
        {X}
        {y}

        {self}
        """
        check_parameters(self, self._rules)
        self._check_penalty()
        classes, problem = self._read(X, y, sample_weight)
        self.classes_ = classes.labels
        if self._is_one_against_rest:
            fit_against_rest(self, classes, sample_weight)
            return self
        l2, l1 = self._penalties_at(*self._asked_penalty())
        start = None
        shape = (problem.loss.outputs, problem.design.columns)
        if self.warm_start and np.shape(vars(self).get("coef_", ())) == shape:
            start = Coefficients(self.densify().coef_, self.intercept_)
        result = self._solve(replace(problem, l2=l2, l1=l1, start=start))
        single = problem.design.sample(1).X.dtype == np.float32
        self._store(result.answer, np.float32 if single else np.float64)
        self.n_iter_ = np.array([result.iterations], np.int32)
        return self

    def _check_penalty(self) -> None:
        if self.alpha is not None and self.C != 1:
            raise ValueError("You must set either 'alpha' or 'C', but not both: alpha is 1 / C.")
        if self.penalty == "elasticnet" and self.l1_ratio is None:
            raise ValueError("l1_ratio must be specified when penalty is elasticnet.")
        if self.penalty not in ("deprecated", "elasticnet") and 0 < (self.l1_ratio or 0) < 1:
            message = "l1_ratio parameter is only used when penalty is 'elasticnet'."
            warnings.warn(f"{message} Got (penalty={self.penalty})", stacklevel=4)
        if self.penalty is None and self.C not in (1.0, math.inf):
            message = "Setting penalty=None will ignore the C and l1_ratio parameters"
            warnings.warn(message, stacklevel=4)

    def _asked_penalty(self) -> tuple[float, float]:
        """C and the L1 ratio, from any release's way to ask for them."""
        if self.penalty is None:
            return math.inf, 0.0
        C = self.C if self.alpha is None else float(reciprocal(self.alpha))
        named = self.penalty in ("l1", "l2")
        return C, float(self.penalty == "l1") if named else self.l1_ratio or 0.0

    def _finish_twin(self, twin: BaseEstimator) -> None:
        C, l1_ratio = self._asked_penalty()
        defaults = type(twin)().get_params()
        if "alpha" in defaults:
            twin.set_params(alpha=1 / C, C=defaults["C"], l1_ratio=l1_ratio)
        elif self.alpha is not None:
            twin.C = C
        if twin.get_params().get("penalty") == "l2" and l1_ratio:  # as it is by default in 1.6
            twin.set_params(penalty="elasticnet", solver="saga")
        super()._finish_twin(twin)
