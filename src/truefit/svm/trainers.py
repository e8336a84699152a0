"""A trainer holds the training data, and solves programs on any of its rows."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from truefit.compute.compile import Array
from truefit.compute.matrices import is_sparse
from truefit.solvers.kernel_svm import solve as smo
from truefit.solvers.kernel_svm.formula import Formula
from truefit.solvers.kernel_svm.heavy_columns import shrinkage, solve_shrunk
from truefit.solvers.kernel_svm.kernels import DenseKernel, Kernel, SparseKernel, kernel_of, product
from truefit.solvers.kernel_svm.stored import StoredKernel
from truefit.solvers.linear_svm import solve as interior
from truefit.solvers.points import Points
from truefit.solvers.program import Program, Solution, Status

_FEW_COLUMNS = 64
_MOST_COLUMNS = {False: 2000, True: 1000}  # for the interior-point method, by sparsity: it is cubic
_TRIAL_STEPS = 60  # for each row: SMO that needs more is crawling
POLISHED_ROWS = 128
_MOST_WEIGHTS = 1 << 24  # past this many, a linear model predicts from its support vectors
_GRADED = 1e8  # columns whose variances differ by more lose digits in a kernel matrix


@dataclass(frozen=True)
class KernelTrainer:
    kernel: Kernel
    settings: smo.Settings
    rows: Array
    columns: int

    @property
    def is_exacting(self) -> bool:
        """A linear kernel gives the same small model, whether it is named or supplied."""
        return isinstance(self.kernel, StoredKernel)

    @cached_property
    def doubt(self) -> float:
        return _largest_doubt(self.kernel, self.rows)

    def finish(self, rows: Array, found: Solution, machines: int) -> Solution:
        return found

    def solve(self, rows: Array, program: Program, start: Array | None = None) -> Solution:
        found = smo.solve(self.kernel, rows, program, self.settings, start)
        small = self.is_exacting and len(rows) <= POLISHED_ROWS
        if not small or found.status is not Status.SOLVED or self.settings.max_iter >= 0:
            return found
        tol = min(self.settings.tol, 1e-12 * (float(np.ptp(program.targets)) or 1.0))
        finer = replace(self.settings, tol=tol, max_iter=_TRIAL_STEPS * len(rows))
        polished = smo.solve(self.kernel, rows, program, finer, found.beta)
        steps = found.iterations + polished.iterations
        return (
            replace(polished, iterations=steps, status=found.status)
            if polished.gap < found.gap
            else found
        )

    def values(self, rows: Array, found: Solution, others: Array) -> Array:
        """The machine that was found on `rows`, at `others`."""
        support, targets = np.flatnonzero(found.beta), self.kernel.targets(others)
        sums = product(self.kernel, rows[support], found.beta[support], targets, len(others))
        return sums + found.intercept


@dataclass(frozen=True)
class LinearTrainer:
    """The interior-point method, or SMO where the columns are too many for it."""

    points: Points
    settings: smo.Settings
    is_exacting = True

    @property
    def rows(self) -> Array:
        return np.arange(self.points.X.shape[0])

    @property
    def columns(self) -> int:
        return int(self.points.X.shape[1])

    @cached_property
    def doubt(self) -> float:
        return np.inf if self._graded else _largest_doubt(self.kernel, self.rows)

    @property
    def offset_rounding(self) -> float:
        """Of a decision value, for each unit of the weights' length."""
        return 4 * float(np.finfo(np.float64).eps * np.linalg.norm(self.kernel.centre))

    def finish(self, rows: Array, found: Solution, machines: int) -> Solution:
        """With its weights, if all the machines' will fit."""
        fits = machines * self.columns <= _MOST_WEIGHTS
        return replace(found, weights=self.weights(rows, found) if fits else None)

    def uncentre(self, coefs: Any, intercepts: Array, machines: int) -> tuple[Array | None, Array]:
        """Weights, unless too many, and intercepts, for machines found on the centred matrix."""
        X, centre = self.points.X, self.kernel.centre
        if is_sparse(X):
            centred = self.points.less(centre)
        else:  # only the support is copied
            used, columns = np.unique(coefs.indices, return_inverse=True)
            coefs = type(coefs)((coefs.data, columns, coefs.indptr), (coefs.shape[0], len(used)))
            centred = X[used] - centre
        if machines * self.columns > _MOST_WEIGHTS:
            return None, intercepts - coefs @ (centred @ centre)
        weights = (coefs @ centred).toarray() if is_sparse(X) else coefs @ centred
        return weights, intercepts - weights @ centre

    @cached_property
    def _shrinkage(self) -> Array | None:
        return shrinkage(self.points)

    @cached_property
    def kernel(self) -> DenseKernel | SparseKernel:
        formula = Formula.named("linear", 1.0, 0.0, 1)
        return kernel_of(formula, self.points, self.settings.memory, centred=True)

    @cached_property
    def _graded(self) -> bool:
        squares = self.points.squares[self.points.squares > 0]
        return len(squares) > 0 and bool(squares.max() > _GRADED * np.median(squares))

    def is_narrow(self, rows: int) -> bool:
        """Whether so many rows go straight to the interior-point method."""
        most = min(rows / 2, _MOST_COLUMNS[is_sparse(self.points.X)])
        return self.columns <= max(_FEW_COLUMNS, most)

    def solve(self, rows: Array, program: Program, start: Array | None = None) -> Solution:
        X, most = self.points.X, self.settings.max_iter
        columns, fits = X.shape[1], X.shape[1] <= _MOST_COLUMNS[is_sparse(X)]
        if self.is_narrow(len(rows)):
            return interior.solve(self.points, rows, program, most)
        rotatable = not is_sparse(X) and len(rows) < min(columns, _MOST_COLUMNS[False])
        if not (fits or rotatable):
            if self._shrinkage is not None:
                goal = interior.PROMISED_GAP / 2
                return solve_shrunk(
                    self.points, self._shrinkage, rows, program, self.settings, goal
                )
            return self._by_smo(rows, program, most)
        if not self._graded:
            trial = _TRIAL_STEPS * len(rows)
            found = self._by_smo(rows, program, trial if most < 0 else min(most, trial))
            if found.status is Status.SOLVED and self._is_proved(rows, program, found):
                return found
        return interior.solve(self.points, rows, program, most)

    def _by_smo(self, rows: Array, program: Program, max_iter: int) -> Solution:
        kernel, settings = self.kernel, replace(self.settings, max_iter=max_iter)
        found = smo.solve_to_gap(kernel, rows, program, settings, interior.PROMISED_GAP / 2)
        if not kernel.centre.any():
            return found
        weights = self.weights(rows, found)
        return replace(found, weights=weights, intercept=found.intercept - weights @ kernel.centre)

    def _is_proved(self, rows: Array, program: Program, found: Solution) -> bool:
        """By the weights that the caller will see, which round differently from the kernel."""
        if found.weights is None:
            return True
        values, half_square = self.values(rows, found, rows), found.weights @ found.weights / 2
        return program.relative_gap(found.beta, values, half_square) <= interior.PROMISED_GAP

    def weights(self, rows: Array, found: Solution) -> Array:
        if found.weights is not None:
            return found.weights
        support, X = np.flatnonzero(found.beta), self.points.X
        if is_sparse(X):
            return np.asarray(found.beta[support] @ self.points.compressed[rows[support]])
        return np.asarray(found.beta[support] @ (X[rows[support]] - self.points.means))

    def values(self, rows: Array, found: Solution, others: Array) -> Array:
        return np.asarray(self.points.X[others] @ self.weights(rows, found) + found.intercept)


Trainer = KernelTrainer | LinearTrainer


def _largest_doubt(kernel: Kernel, rows: Array) -> float:
    """The most rounding in any one kernel value."""
    with np.errstate(over="ignore", invalid="ignore"):
        units, sizes = kernel.doubts(rows)
        return float(units.max() * sizes.max())
