"""What all the kernel estimators share: parameters, checks, the trainer, and what is stored."""

import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags

from truefit.compute.compile import Array, frozen
from truefit.compute.matrices import Columns, Matrix, NotFiniteError, is_sparse
from truefit.compute.progress import Advance
from truefit.compute.threads import serial_blas
from truefit.data.checks import refuse_collections
from truefit.data.design import Design, MemoryDesign
from truefit.data.inputs import require_finite
from truefit.data.training import explaining_not_finite
from truefit.estimator.parameters import (
    CALLABLE,
    FINITE,
    FLAG,
    NOT_NEGATIVE,
    POSITIVE,
    Rule,
    check_parameters,
    number,
    one_of,
    whole,
)
from truefit.estimator.twins import Twinned
from truefit.solvers.kernel_svm.kernels import Kernel, kernel_of
from truefit.solvers.kernel_svm.stored import StoredKernel
from truefit.solvers.linear_svm.solve import MOST_COLUMNS
from truefit.solvers.multiclass.models import Models
from truefit.solvers.multiclass.trainers import KernelTrainer, LinearTrainer, Trainer
from truefit.solvers.points import Points
from truefit.solvers.program import Settings, regression
from truefit.solvers.result import Status
from truefit.svm.fitted import FittedSVM, kernel_matrix
from truefit.svm.support import FROM_ROWS

_HARD_MARGIN = 1e12  # what C=inf stands for
_SMALL = 1 << 16  # values; sparse data this small is quicker to solve dense
_TINY = 5000  # values; below this, holding BLAS to one thread costs more than it saves


class SupportVectorMachine(Twinned, FittedSVM):
    _rules: ClassVar[dict[str, Rule]] = {
        "kernel": one_of("linear", "poly", "rbf", "sigmoid", "precomputed") | CALLABLE,
        "degree": whole(0),
        "gamma": one_of("scale", "auto") | NOT_NEGATIVE,
        "coef0": FINITE,
        "tol": POSITIVE,
        "C": number("(0.0, inf]", lambda value: value > 0),
        "shrinking": FLAG,
        "cache_size": POSITIVE,
        "verbose": FLAG | whole(0),
        "max_iter": whole(-1),
    }

    _why_stalled = "on a problem too hard for float64"
    _easier = "a smaller C"

    gamma: str | float
    tol: float
    C: float
    shrinking: bool
    cache_size: float
    verbose: bool | int
    max_iter: int

    @property
    def _uses_linear_solver(self) -> bool:
        return self.kernel == "linear"

    def _training_matrix(self, X: Matrix, y: ArrayLike | None, weights: ArrayLike | None) -> Matrix:
        """The features, or the kernel matrix."""
        check_parameters(self, self._rules)
        if not self._uses_linear_solver:
            needs = "kernel training does not split by rows"
            refuse_collections(
                needs, 'An SVC or SVR with kernel="linear" does.', X=X, y=y, sample_weight=weights
            )
        if callable(self.kernel):
            self._training_rows = X
            return kernel_matrix(self.kernel, X, X)
        if self.kernel == "precomputed" and sparse.issparse(X):
            raise TypeError("Sparse precomputed kernels are not supported.")
        return X

    @property
    def _settings(self) -> Settings:
        memory = self.cache_size * 2**20
        return Settings(float(self.tol), int(self.max_iter), bool(self.shrinking), memory)

    @contextmanager
    def _training(
        self, design: MemoryDesign, present: Array, models: int, advance: Advance
    ) -> Iterator[Trainer]:
        """A trainer on the rows that are `present`. `advance` follows a lone model's progress."""
        settings = self._settings
        if self.verbose and models == 1:
            settings = replace(settings, watch=_convergence(advance, self.tol))
        X = np.asarray(design.X) if isinstance(design.X, Columns) else design.X
        if self._is_stored or len(present) < design.rows:
            require_finite(X)
        with (
            explaining_not_finite(design),
            serial_blas() if math.prod(X.shape) > _TINY else nullcontext(),
        ):
            if self._is_stored:
                yield self._stored_trainer(X, present, settings)
            else:
                yield self._trainer(
                    X[present] if len(present) < design.rows else X, models, settings
                )

    def _stored_trainer(self, X: Array, present: Array, settings: Settings) -> Trainer:
        if X.shape[0] != X.shape[1]:
            raise ValueError(
                "Precomputed matrix must be a square matrix. "
                f"Input is a {X.shape[0]}x{X.shape[1]} matrix."
            )
        if callable(self.kernel):
            del self.n_features_in_  # those were the kernel matrix's columns
        self.gamma_ = 0.0
        matrix = X[np.ix_(present, present)] if len(present) < len(X) else X
        return self._kernel_trainer(StoredKernel(frozen(matrix, np.float64)), settings, len(matrix))

    def _trainer(self, X: Matrix, models: int, settings: Settings) -> Trainer:
        points = Points.of(X.toarray() if is_sparse(X) and math.prod(X.shape) <= _SMALL else X)
        self.gamma_ = resolve_gamma(self.gamma, points)
        if self._uses_linear_solver:
            return LinearTrainer(points, settings, models)
        kernel = kernel_of(self._formula(), points, settings.memory, centred=self.kernel == "rbf")
        return self._kernel_trainer(kernel, settings, X.shape[1])

    def _kernel_trainer(self, kernel: Kernel, settings: Settings, columns: int) -> KernelTrainer:
        return KernelTrainer(kernel, settings, columns)

    def _fit_one_model(self, design: MemoryDesign, epsilon: float, advance: Advance) -> Models:
        require_finite(None, design.y)
        costs = costs_of(self.C, design)
        present = (costs > 0).nonzero()[0]
        program = regression(design.y[present], costs[present], epsilon)
        with self._training(design, present, 1, advance) as trainer:
            found = trainer.solve(np.arange(len(present)), program)
        model = trainer.kept(Models.one(0, present, found))
        self.n_support_ = np.array([len(model.support.rows)], np.int32)
        self._store_support(design.X, model.support.rows, model.support.betas[None])
        return model

    def _on_cluster(self, design: Design) -> Design:
        """The checked rows, with their C for weights. The model will hold none of them."""
        if self.n_features_in_ > MOST_COLUMNS:
            raise ValueError(
                f"A linear SVM on a cluster takes at most {MOST_COLUMNS:,} columns, and X has "
                f"{self.n_features_in_:,}; pass X.compute(), or fewer columns"
            )
        design = design.map(partial(with_costs, self.C)).persist()
        with explaining_not_finite(design):
            self.shape_fit_ = (design.blocks().map_reduce(_finite_rows), self.n_features_in_)
        for name in FROM_ROWS:
            self.__dict__.pop(name, None)
        self._sparse = False
        self.gamma_ = 0.0
        return design

    def _store_support(self, X: Matrix, support: Array, dual_coef: Array) -> None:
        self._sparse = is_sparse(X)
        self.shape_fit_ = X.shape
        self.support_ = support.astype(np.int32)
        self.dual_coef_ = self._in_own_form(dual_coef)
        if self._is_stored:
            self.support_vectors_ = np.empty((0, 0))
        else:
            self.support_vectors_ = self._in_own_form(X[support].astype(np.float64, copy=False))

    def _store(self, models: Models) -> None:
        self._cache = {}
        self._weights = models.weights
        self.intercept_ = models.intercepts
        self.gap_ = float(models.certificates.max())
        self.fit_status_ = 0 if models.statuses == {Status.SOLVED} else 1
        if self.fit_status_:
            warnings.warn(self._shortfall(models.statuses), ConvergenceWarning, stacklevel=4)

    def _shortfall(self, statuses: frozenset[Status]) -> str:
        measure = "relative duality gap" if self._uses_linear_solver else "optimality gap"
        remedy = "Consider pre-processing your data with StandardScaler or MinMaxScaler"
        if Status.OUT_OF_ITERATIONS in statuses:
            cause = f"Solver terminated early (max_iter={self.max_iter})."
            return f"{cause}  {remedy}. The {measure} is {self.gap_:.3g}."
        return (
            f"The solver stalled at a gap of {self.gap_:.3g}, {self._why_stalled}. "
            f"{remedy}, or {self._easier}."
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = self.kernel != "precomputed"
        return tags


def finite_c(C: float) -> float:
    return _HARD_MARGIN if math.isinf(C) else float(C)


def costs_of(C: float, design: MemoryDesign) -> Array:
    """Each row's C."""
    if design.weights is None:
        return np.full(design.rows, finite_c(C))
    return finite_c(C) * design.weights


def with_costs(C: float, design: MemoryDesign) -> MemoryDesign:
    return replace(design, weights=costs_of(C, design))


def _finite_rows(design: MemoryDesign) -> int:
    Points.of(design.X)
    if not np.isfinite(design.y).all():
        raise NotFiniteError
    return design.weighted_rows


def resolve_gamma(gamma: str | float, points: Points) -> float:
    columns = points.X.shape[1]
    if gamma == "scale":
        variance = points.variance
        return 1 / (columns * variance) if variance > 1e-300 else 1.0
    return 1 / columns if gamma == "auto" else float(gamma)


def _convergence(advance: Advance, tol: float) -> Callable[[float], None]:
    """Moves a bar of length 1 by the share of the way to `tol` covered, on a log scale."""
    first = done = 0.0

    def watch(violation: float) -> None:
        nonlocal first, done
        left = math.log(max(violation / tol, 1.0))
        first = first or left
        if first and 1 - left / first > done:
            advance(1 - left / first - done)
            done = 1 - left / first

    return watch
