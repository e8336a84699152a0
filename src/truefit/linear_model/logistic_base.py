"""A fitted logistic model: its predictions and its summary."""

from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy import special
from sklearn.base import BaseEstimator

from truefit.compute.compile import Array
from truefit.compute.matrices import Matrix
from truefit.data.checks import refuse_collections
from truefit.data.cluster import is_collection, predict_lazily
from truefit.data.inputs import require_fitted
from truefit.data.labels import ClassWeight
from truefit.data.training import Classes, classification_design
from truefit.docstrings import documented
from truefit.estimator.linear import LinearClassifier
from truefit.estimator.parameters import (
    DICT,
    FLAG,
    INTEGER,
    NONE,
    NOT_NEGATIVE,
    POSITIVE,
    SEED,
    Rule,
    one_of,
    whole,
)
from truefit.estimator.releases import OtherReleases
from truefit.linear_model.generalised import SHARED_RULES, SOLVERS, GeneralisedModel
from truefit.linear_model.glm_passages import GLM_PASSAGES
from truefit.linear_model.glm_summary import GLMSummary
from truefit.solvers.glm.losses import Binomial, Multinomial
from truefit.solvers.glm.problem import Coefficients, Problem


class LogisticModel(LinearClassifier, GeneralisedModel, OtherReleases):
    _rules: ClassVar[dict[str, Rule]] = SHARED_RULES | {
        "dual": FLAG,
        "tol": NOT_NEGATIVE,
        "intercept_scaling": POSITIVE,
        "class_weight": NONE | DICT | one_of("balanced"),
        "random_state": SEED,
        "solver": one_of(*SOLVERS, "liblinear", "sag", "saga"),
        "max_iter": whole(0),
        "n_jobs": NONE | INTEGER,
        "multi_class": NONE | one_of("auto", "ovr", "multinomial", "deprecated"),
    }
    _penalty_advice = "a finite C"
    _no_penalty = "C=np.inf"

    class_weight: ClassWeight
    multi_class: str | None = None
    intercept_: Array

    def _read(
        self, X: Matrix, y: ArrayLike, sample_weight: ArrayLike | None, *, reset: bool = True
    ) -> tuple[Classes, Problem]:
        classes = classification_design(
            self, X, y, sample_weight, self.class_weight, balance_weights=True, reset=reset
        )
        count = len(classes.labels)
        if self.multi_class == "ovr" and count > 2:
            needs = 'multi_class="ovr" fits rows in memory'
            refuse_collections(needs, "Leave it out.", X=X, y=y, sample_weight=sample_weight)
        return classes, self._problem(
            classes.design, Binomial() if count == 2 else Multinomial(count)
        )

    def _store(self, fit: Coefficients, dtype: type = np.float64) -> None:
        self.coef_ = fit.coef.astype(dtype)
        self.intercept_ = fit.intercepts.astype(dtype)

    @property
    def _is_one_against_rest(self) -> bool:
        return self.multi_class == "ovr" and len(self.classes_) > 2

    def _penalties_at(self, C: float, l1_ratio: float) -> tuple[float, float]:
        """The L2 and the L1 penalty, beside the sum of the losses.

        A softmax of two classes gives each half of the log odds, which halves their squares' sum.
        """
        halved = self.multi_class == "multinomial" and len(self.classes_) == 2
        return (1 - l1_ratio) / (2 * C if halved else C), l1_ratio / C

    def _logits(self, X: Matrix) -> Array:
        """The log odds of two classes, or the values whose softmax gives more their chances."""
        values = self.decision_function(X)
        return np.asarray(special.log_expit(values)) if self._is_one_against_rest else values

    def _finish_twin(self, twin: BaseEstimator) -> None:
        """Up to 1.7, scikit-learn's probabilities go by `multi_class`, and else by the solver."""
        if "multi_class" in twin.get_params():
            softmax = len(self.classes_) > 2 and not self._is_one_against_rest
            if softmax and twin.solver == "liblinear":
                twin.solver = "saga"
            if len(self.classes_) == 2:
                twin.multi_class = type(twin)().multi_class
        elif self._is_one_against_rest:
            raise TypeError(
                'This scikit-learn has no multi_class="ovr", so the model has no twin. Fit '
                "scikit-learn's OneVsRestClassifier, or leave multi_class out."
            )

    @documented(GLM_PASSAGES)
    def predict_proba(self, X: Matrix) -> Array:
        """The probability of each class.

        Parameters
        ----------
        {X}

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            In the order of `classes_`.
        """
        if is_collection(X):
            return predict_lazily(self, "predict_proba", X)
        values = self._logits(X)
        if values.ndim > 1:
            return np.asarray(special.softmax(values, axis=1))
        with np.errstate(over="ignore"):
            return np.asarray(1 / (1 + np.exp(np.stack([values, -values], axis=1))))

    @documented(GLM_PASSAGES)
    def predict_log_proba(self, X: Matrix) -> Array:
        """The logarithm of each class's probability, which stays finite where that underflows.

        Parameters
        ----------
        {X}

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            In the order of `classes_`.
        """
        if is_collection(X):
            return predict_lazily(self, "predict_log_proba", X)
        values = self._logits(X)
        if values.ndim > 1:
            return np.asarray(special.log_softmax(values, axis=1))
        return np.asarray(special.log_expit(np.stack([-values, values], axis=1)))

    @documented(GLM_PASSAGES)
    def summary(
        self,
        X: Matrix | None = None,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        *,
        cov_type: str = "nonrobust",
        level: float = 0.95,
    ) -> GLMSummary:
        """Standard errors, p-values, odds ratios with intervals, deviance and AIC, for `C=np.inf`.

        Parameters
        ----------
        {summary}

        {table}
        """
        require_fitted(self, "coef_")
        rows = None
        if self.class_weight is not None and cov_type == "nonrobust":
            raise ValueError(
                "class_weight changes how often each class seems to occur, so the usual standard "
                'errors would be wrong. Fit without it, or use cov_type="HC0".'
            )
        if X is not None and y is not None:
            _, rows = self._read(X, y, sample_weight, reset=False)
        return self._summarise("Logistic regression", "odds ratio", rows, cov_type, level)
