"""LinearSVC and LinearSVR: LIBLINEAR's models, solved to their optimum."""

from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from truefit.compute.compile import Array
from truefit.compute.matrices import Matrix
from truefit.data.cluster import is_collection, predict_lazily
from truefit.data.inputs import read_features, require_fitted
from truefit.data.labels import ClassWeight
from truefit.data.rules import Rule
from truefit.data.training import classification_design, regression_design
from truefit.estimator.linear import LinearClassifier, linear_values
from truefit.estimator.parameters import DICT, NONE, NOT_NEGATIVE, one_of
from truefit.estimator.refits import all_or_nothing
from truefit.estimator.scores import Regressor
from truefit.solvers.linear_svm.penalised import PenalisedProblem
from truefit.svm.base import costs_of
from truefit.svm.classifier import Seed
from truefit.svm.linear_base import PenalisedLinearModel
from truefit.svm.passages import shared


@shared
class LinearSVC(LinearClassifier, PenalisedLinearModel):
    """A linear support vector classifier with a penalised intercept, one class against the rest.

    Parameters
    ----------
    penalty : {"l2", "l1"}, default="l2"
        "l1" sets weights to zero, and needs the squared hinge.
    loss : {"squared_hinge", "hinge"}, default="squared_hinge"
        Of a row that falls short of its margin.
    multi_class : {"ovr"}, default="ovr"
        Crammer and Singer's joint problem is refused.
    class_weight : dict or "balanced", default=None
        A factor on C for each class. With more than two, it counts only in the class's own model.
    {linear_parameters}

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels.
    coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
        The weights: one row for two classes.
    {linear_attributes}

    Examples
    --------
    >>> LinearSVC().fit([[-2], [-1], [1], [2]], ["a", "a", "b", "b"]).predict([[0.5]])
    array(['b'], dtype='<U1')
    """

    _rules: ClassVar[dict[str, Rule]] = PenalisedLinearModel._rules | {
        "penalty": one_of("l1", "l2"),
        "loss": one_of("hinge", "squared_hinge"),
        "multi_class": one_of("ovr", "crammer_singer"),
        "class_weight": NONE | one_of("balanced") | DICT,
    }

    def __init__(
        self,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        *,
        dual: bool | str = "auto",
        tol: float = 1e-4,
        C: float = 1.0,
        multi_class: str = "ovr",
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: ClassWeight = None,
        verbose: bool | int = 0,
        random_state: Seed = None,
        max_iter: int = 1000,
    ) -> None:
        self.penalty = penalty
        self.loss = loss
        self.dual = dual
        self.tol = tol
        self.C = C
        self.multi_class = multi_class
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.verbose = verbose
        self.random_state = random_state
        self.max_iter = max_iter

    @all_or_nothing
    @shared
    def fit(self, X: Matrix, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit a binary classifier for each class, or one for two classes.

        Parameters
        ----------
        {rows}
        {y_and_weights}

        {returns_self}
        """
        self._check(X, y, sample_weight)
        self._check_combination()
        whole, self.classes_, class_weights, _ = classification_design(
            self, X, y, sample_weight, self.class_weight, balance_weights=True
        )
        features, design = self._features(whole.gather())
        costs = costs_of(self.C, design)
        binary = len(self.classes_) == 2
        costs_among_rest = costs if binary else costs / class_weights[design.y]

        def problem_of(number: int) -> PenalisedProblem:
            own = design.y == (1 if binary else number)
            return PenalisedProblem(
                features,
                np.where(own, 1.0, -1.0),
                np.where(own, costs, costs_among_rest),
                epsilon=None,
                squared=self.loss == "squared_hinge",
                l1=self.penalty == "l1",
                max_iter=self.max_iter,
            )

        self._fit_models(design, problem_of, 1 if binary else len(self.classes_))
        return self

    def _check_combination(self) -> None:
        if self.multi_class == "crammer_singer":
            raise ValueError(
                'truefit does not solve multi_class="crammer_singer"; use "ovr", which is about as '
                "accurate, or scikit-learn's LinearSVC."
            )
        needs_dual = self.loss == "hinge"
        needs_primal = self.penalty == "l1"
        dual = needs_dual if self.dual == "auto" else self.dual
        if needs_primal if dual else needs_dual:
            raise ValueError(
                f"Unsupported set of arguments: penalty={self.penalty!r} and loss={self.loss!r} "
                f"with dual={self.dual!r}. The hinge needs penalty='l2'; and leave dual as 'auto'."
            )


@shared
class LinearSVR(Regressor, PenalisedLinearModel):
    """Linear support vector regression with a penalised intercept.

    Parameters
    ----------
    epsilon : float, default=0.0
        Half the width of the tube in which errors are free, in the units of y.
    loss : {"epsilon_insensitive", "squared_epsilon_insensitive"}, default="epsilon_insensitive"
        The distance from the tube, or its square.
    {linear_parameters}

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
        The weights.
    {linear_attributes}

    Examples
    --------
    >>> LinearSVR(C=100).fit([[0], [1], [2]], [1, 3, 5]).coef_.round(6)
    array([2.])
    """

    _rules: ClassVar[dict[str, Rule]] = PenalisedLinearModel._rules | {
        "epsilon": NOT_NEGATIVE,
        "loss": one_of("epsilon_insensitive", "squared_epsilon_insensitive"),
    }

    def __init__(
        self,
        *,
        epsilon: float = 0.0,
        tol: float = 1e-4,
        C: float = 1.0,
        loss: str = "epsilon_insensitive",
        fit_intercept: bool = True,
        intercept_scaling: float = 1.0,
        dual: bool | str = "auto",
        verbose: bool | int = 0,
        random_state: Seed = None,
        max_iter: int = 1000,
    ) -> None:
        self.epsilon = epsilon
        self.tol = tol
        self.C = C
        self.loss = loss
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.dual = dual
        self.verbose = verbose
        self.random_state = random_state
        self.max_iter = max_iter

    @all_or_nothing
    @shared
    def fit(self, X: Matrix, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the regressor.

        Parameters
        ----------
        {rows}
        {y_and_weights}

        {returns_self}
        """
        self._check(X, y, sample_weight)
        features, design = self._features(regression_design(self, X, y, sample_weight).gather())
        problem = PenalisedProblem(
            features,
            design.y,
            costs_of(self.C, design),
            float(self.epsilon),
            squared=self.loss == "squared_epsilon_insensitive",
            max_iter=self.max_iter,
        )
        self._fit_models(design, lambda _: problem, 1)
        self.coef_ = self.coef_[0]
        return self

    @shared
    def predict(self, X: Matrix) -> Array:
        """The fitted function's values.

        Parameters
        ----------
        {rows}

        Returns
        -------
        y : ndarray of shape (n_samples,)
            One value for each row.
        """
        require_fitted(self, "coef_")
        if is_collection(X):
            return predict_lazily(self, "predict", X)
        return linear_values(read_features(self, X, reset=False), self.coef_, self.intercept_)
