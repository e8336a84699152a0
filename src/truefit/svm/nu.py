"""The nu models, in which a share of the rows stands in for C or for epsilon."""

import math
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import OutlierMixin

from truefit.compute.compile import Array
from truefit.compute.matrices import Matrix
from truefit.compute.progress import Advance, progress_bar
from truefit.data.checks import read_weights
from truefit.data.cluster import is_collection, predict_lazily
from truefit.data.design import MemoryDesign
from truefit.data.inputs import read_features, require_fitted
from truefit.data.labels import ClassWeight
from truefit.data.memory import design_of
from truefit.data.rules import Rule
from truefit.estimator.parameters import number
from truefit.estimator.refits import all_or_nothing
from truefit.solvers.kernel_svm.kernels import Kernel
from truefit.solvers.kernel_svm.nu import (
    largest_nu,
    solve_classifier,
    solve_one_class,
    solve_regressor,
)
from truefit.solvers.multiclass.models import Models
from truefit.solvers.multiclass.trainers import NuMethod, NuTrainer
from truefit.solvers.program import Settings
from truefit.svm.base import SupportVectorMachine, costs_of
from truefit.svm.classifier import Seed, SupportVectorClassifier
from truefit.svm.fitted import KernelChoice
from truefit.svm.passages import shared
from truefit.svm.regressor import SupportVectorRegressor

_NU: dict[str, Rule] = {"nu": number("(0.0, 1.0]", lambda value: 0 < value <= 1)}


class NuMachine(SupportVectorMachine):
    """The linear solver has no nu, so a linear kernel is solved as any other is."""

    _method: ClassVar[NuMethod]
    _uses_linear_solver = False
    _easier = "a larger nu"

    C = 1.0  # unless it is a parameter, a row's bound is its weight
    nu: float

    def _kernel_trainer(self, kernel: Kernel, settings: Settings, columns: int) -> NuTrainer:
        return NuTrainer(kernel, settings, columns, type(self)._method, self.nu)


@shared
class NuSVC(NuMachine, SupportVectorClassifier):
    """A support vector classifier with a chosen share of support vectors, one class against one.

    Parameters
    ----------
    nu : float, default=0.5
        At least this share of a pair's rows are support vectors, and at most this share are inside
        the margin. It can be no more than twice the share of the smaller class, by weight.
    {kernel_parameters}
    {class_parameters}
    {vote_parameters}

    Attributes
    ----------
    {class_attributes}
    {kernel_attributes}

    Examples
    --------
    >>> NuSVC().fit([[0], [1], [3], [4]], ["a", "a", "b", "b"]).predict([[2.5]])
    array(['b'], dtype='<U1')
    """

    _rules: ClassVar[dict[str, Rule]] = SupportVectorClassifier._rules | _NU
    _method = solve_classifier
    _why_stalled = "as it does where the classes overlap too much for nu to leave a margin"

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: KernelChoice = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: ClassWeight = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Seed = None,
    ) -> None:
        self.nu = nu
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.probability = probability
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.verbose = verbose
        self.max_iter = max_iter
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state

    def _fit_in_memory(self, design: MemoryDesign, advance: Advance) -> Models:
        sizes = np.bincount(design.y, costs_of(self.C, design))
        most = largest_nu(sizes) * (1 + 1e-12)
        if self.nu > most:
            unit = 10.0 ** (math.floor(math.log10(most)) - 2)
            raise ValueError(
                f"specified nu is infeasible: class {self.classes_[sizes.argmin()]} is too small "
                f"beside class {self.classes_[sizes.argmax()]} for nu={self.nu}. The largest that "
                f'works is {math.floor(most / unit) * unit:.3g}; or pass class_weight="balanced".'
            )
        return super()._fit_in_memory(design, advance)


@shared
class NuSVR(NuMachine, SupportVectorRegressor):
    """Support vector regression whose tube widens until a chosen share of the rows is outside it.

    Parameters
    ----------
    nu : float, default=0.5
        At most this share of the rows are outside the tube.
    {C}
    {kernel_parameters}

    Attributes
    ----------
    {kernel_attributes}

    Examples
    --------
    >>> NuSVR(kernel="linear", C=100).fit([[0], [1], [2]], [1, 3, 5]).coef_.round(2)
    array([[2.]])
    """

    _rules: ClassVar[dict[str, Rule]] = SupportVectorRegressor._rules | _NU
    _method = solve_regressor
    _easier = SupportVectorRegressor._easier

    def __init__(
        self,
        *,
        nu: float = 0.5,
        C: float = 1.0,
        kernel: KernelChoice = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float = 200,
        verbose: bool | int = False,
        max_iter: int = -1,
    ) -> None:
        self.nu = nu
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.tol = tol
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter


@shared
class OneClassSVM(OutlierMixin, NuMachine):
    """Find the region that holds most of the rows, and call anything outside it an outlier.

    Parameters
    ----------
    nu : float, default=0.5
        About this share of the training rows are left outside.
    {kernel_parameters}

    Attributes
    ----------
    offset_ : ndarray of shape (1,)
        `score_samples` less `decision_function`.
    {kernel_attributes}

    Examples
    --------
    >>> OneClassSVM(gamma=0.1).fit([[0], [1], [2], [3]]).predict([[1.5], [9]])
    array([ 1, -1])
    """

    _rules: ClassVar[dict[str, Rule]] = SupportVectorMachine._rules | _NU
    _method = solve_one_class

    def __init__(
        self,
        *,
        kernel: KernelChoice = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        nu: float = 0.5,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool | int = False,
        max_iter: int = -1,
    ) -> None:
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.tol = tol
        self.nu = nu
        self.shrinking = shrinking
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter

    @property
    def offset_(self) -> Array:
        """The score at the edge of the region."""
        require_fitted(self, "intercept_")
        return -self.intercept_

    @all_or_nothing
    @shared
    def fit(self, X: Matrix, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Find the region.

        Parameters
        ----------
        {X}
        y : object, default=None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            How many rows each one counts as.

        {returns_self}
        """
        X = read_features(self, self._training_matrix(X, None, sample_weight), reset=True)
        rows = X.shape[0]
        design = design_of(X, np.zeros(rows), read_weights(sample_weight, rows))
        with progress_bar("OneClassSVM", 1, bool(self.verbose)) as advance:
            model = self._fit_one_model(design, 0.0, advance)
        self.n_iter_ = int(model.iterations[0])
        self._store(model)
        return self

    @shared
    def decision_function(self, X: Matrix) -> Array:
        """The decision values, which are negative for outliers.

        Parameters
        ----------
        {X}

        Returns
        -------
        values : ndarray of shape (n_samples,)
            One for each row.
        """
        if is_collection(X):
            return predict_lazily(self, "decision_function", X)
        return self._decide(X, lambda values: values[0])

    @shared
    def score_samples(self, X: Matrix) -> Array:
        """The decision values without their intercept.

        Parameters
        ----------
        {X}

        Returns
        -------
        scores : ndarray of shape (n_samples,)
            Larger for rows that are more typical.
        """
        return self.decision_function(X) + self.offset_[0]

    @shared
    def predict(self, X: Matrix) -> Array:
        """Whether each row is inside the region.

        Parameters
        ----------
        {X}

        Returns
        -------
        labels : ndarray of shape (n_samples,)
            1 for an inlier, and -1 for an outlier.
        """
        if is_collection(X):
            return predict_lazily(self, "predict", X)
        return self._decide(X, lambda values: np.where(values[0] < 0, -1, 1), signs_only=True)
