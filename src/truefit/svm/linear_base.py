"""What fitting a LinearSVC and a LinearSVR share."""

import warnings
from collections.abc import Callable, Sequence
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags

from truefit.compute.compile import Array
from truefit.compute.matrices import Matrix, is_sparse
from truefit.compute.progress import progress_bar
from truefit.compute.threads import parallel_map, serial_blas
from truefit.data.checks import refuse_collections
from truefit.data.design import MemoryDesign
from truefit.data.inputs import require_finite
from truefit.data.rules import Rule
from truefit.data.training import explaining_not_finite
from truefit.estimator.parameters import FLAG, POSITIVE, SEED, check_parameters, one_of, whole
from truefit.estimator.pickling import Pickled
from truefit.estimator.twins import Twinned
from truefit.solvers.linear_svm.features import Features
from truefit.solvers.linear_svm.penalised import PenalisedProblem, solve
from truefit.solvers.program import Coefficients
from truefit.solvers.result import Result, Status

_THREADED_VALUES = 20_000  # in X; below this the classes only queue for the GIL


class PenalisedLinearModel(Twinned, Pickled):
    _rules: ClassVar[dict[str, Rule]] = {
        "dual": FLAG | one_of("auto"),
        "tol": POSITIVE,
        "C": POSITIVE,
        "fit_intercept": FLAG,
        "intercept_scaling": POSITIVE,
        "verbose": FLAG | whole(0),
        "random_state": SEED,
        "max_iter": whole(0),
    }

    C: float
    fit_intercept: bool
    intercept_scaling: float
    verbose: bool | int
    max_iter: int

    coef_: Matrix
    intercept_: Array | float

    def _check(self, X: Matrix, y: ArrayLike, weights: ArrayLike | None) -> None:
        check_parameters(self, self._rules)
        needs = f"{type(self).__name__} trains on rows in memory"
        instead = 'SVC and SVR with kernel="linear" leave them on their workers.'
        refuse_collections(needs, instead, X=X, y=y, sample_weight=weights)

    def _features(self, design: MemoryDesign) -> tuple[Features, MemoryDesign]:
        """Of the rows that have weight, and those rows."""
        require_finite(None, design.y)
        scaling = float(self.intercept_scaling) if self.fit_intercept else 0.0
        present = design.present()
        if present is not design:
            require_finite(design.X)
        X = present.X if is_sparse(present.X) else np.asarray(present.X, np.float64)
        with explaining_not_finite(present):
            return Features.of(X, scaling), present

    def _fit_models(
        self, design: MemoryDesign, problem_of: Callable[[int], PenalisedProblem], count: int
    ) -> None:
        name = type(self).__name__
        with (
            progress_bar(name, count, bool(self.verbose)) as advance,
            explaining_not_finite(design),
            serial_blas(),
        ):

            def fit(number: int) -> Result[Coefficients]:
                found = solve(problem_of(number))
                advance(1)
                return found

            if design.entries > _THREADED_VALUES:
                self._store(parallel_map(fit, range(count)))
            else:
                self._store([fit(number) for number in range(count)])

    def _store(self, results: Sequence[Result[Coefficients]]) -> None:
        self.coef_ = np.array([found.answer.weights for found in results])
        intercepts = np.array([found.answer.intercept for found in results])
        self.intercept_ = intercepts if self.fit_intercept else 0.0
        self.n_iter_ = max(int(found.iterations) for found in results)
        self.gap_ = max(float(found.certificate) for found in results)
        statuses = {found.status for found in results}
        if Status.OUT_OF_ITERATIONS in statuses:
            cause = f"in max_iter={self.max_iter} steps; increase the number of iterations"
        elif Status.STALLED in statuses:
            cause = "on a problem too hard for float64; scale the columns, or use a smaller C"
        else:
            return
        message = f"The solver failed to converge {cause}. The relative gap is {self.gap_:.3g}."
        warnings.warn(message, ConvergenceWarning, stacklevel=5)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
