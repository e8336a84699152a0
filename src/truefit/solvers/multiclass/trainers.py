"""A trainer holds the training rows, and solves programs on any of them, singly or in a batch."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from truefit.compute.compile import Array
from truefit.compute.matrices import Matrix, SparseMatrix, is_sparse
from truefit.solvers.kernel_svm import batch as batched
from truefit.solvers.kernel_svm import solve as smo
from truefit.solvers.kernel_svm.batch import Batch, BatchResult, Limits
from truefit.solvers.kernel_svm.formula import LINEAR
from truefit.solvers.kernel_svm.kernels import (
    FLOAT32,
    DenseKernel,
    Kernel,
    SparseKernel,
    kernel_of,
    kernel_sums,
)
from truefit.solvers.kernel_svm.problem import Problem as KernelProblem
from truefit.solvers.kernel_svm.stored import StoredKernel, is_worth_storing
from truefit.solvers.linear_svm import solve as linear
from truefit.solvers.linear_svm.certificate import NEGLIGIBLE, batch_gaps
from truefit.solvers.linear_svm.problem import Problem
from truefit.solvers.linear_svm.products import dense_cost
from truefit.solvers.multiclass.models import Models, Support
from truefit.solvers.points import Points
from truefit.solvers.program import Coefficients, Program, Settings
from truefit.solvers.result import Result, Status

NuMethod = Callable[[float, KernelProblem, Settings], Result[Coefficients]]

BATCHED = "batched SMO"
# A few programs this short are solved to the last digits, so that a linear kernel gives the same
# small model whether it is named or supplied.
_POLISHED_ROWS = 128
_POLISHED_TOL = 1e-10
_POLISHING_STEPS = 60  # for each row
# A whole kernel matrix costs as much as half of its rows. A sample shows whether more are needed.
_SAMPLED_ROWS = 200
_SAMPLED_SUPPORT = 0.85  # share of the sample that are then support vectors
_LINEAR_WHOLE_ROWS = 320  # past this, needing many kernel rows marks a linear problem as hard
# What the interior-point method would take instead: to start, in cycles, and in steps.
_INTERIOR_START = 600_000
_INTERIOR_STEPS = 15
_LONG_STEP = 200_000  # cycles in such a step, from which the batch seldom wins
_MOST_WEIGHTS = 1 << 24  # past this many, a linear model predicts from its support vectors


@dataclass(frozen=True)
class KernelTrainer:
    kernel: Kernel
    settings: Settings
    columns: int
    stored: StoredKernel | None = field(default=None, kw_only=True)

    def sharing(self, rows: Array, C: float) -> Self:
        """For several programs among these rows, which may then read one kernel matrix."""
        return replace(self, stored=smo.store_for_solves(self.kernel, rows, C, self.settings))

    def solve(
        self, rows: Array, program: Program, start: Array | None = None
    ) -> Result[Coefficients]:
        problem = self._problem(rows, program, start)
        found = self._solve(problem, self.settings)
        small = isinstance(self.kernel, StoredKernel) and len(rows) <= _POLISHED_ROWS
        if not small or found.status is not Status.SOLVED or self.settings.max_iter >= 0:
            return found
        tol = min(self.settings.tol, 1e-12 * (float(np.ptp(program.targets)) or 1.0))
        finer = replace(self.settings, tol=tol, max_iter=_POLISHING_STEPS * len(rows))
        polished = smo.solve(replace(problem, start=found.answer.beta), finer)
        best = min(found, polished, key=lambda result: result.certificate)
        return replace(best, status=found.status, iterations=found.iterations + polished.iterations)

    def _solve(self, problem: KernelProblem, settings: Settings) -> Result[Coefficients]:
        return smo.solve(problem, settings)

    def _problem(self, rows: Array, program: Program, start: Array | None) -> KernelProblem:
        stored = self.stored
        if not stored and self._needs_whole_matrix(rows, program):
            stored = self.sharing(rows, float((program.high - program.low).max())).stored
        return KernelProblem(self.kernel, rows, program, start, stored=stored)

    def _needs_whole_matrix(self, rows: Array, program: Program) -> bool:
        storable = is_worth_storing(self.kernel.astype(FLOAT32), len(rows), self.settings.memory)
        if not storable or len(rows) <= 2 * batched.WHOLE_ROWS:
            return False
        sample = np.linspace(0, len(rows) - 1, _SAMPLED_ROWS).astype(np.intp)
        rough = Settings(self.settings.tol, max_iter=2 * _SAMPLED_ROWS)
        found = self._solve(KernelProblem(self.kernel, rows[sample], program.take(sample)), rough)
        return bool(np.count_nonzero(found.answer.beta) > _SAMPLED_SUPPORT * _SAMPLED_ROWS)

    def values(self, rows: Array, answer: Coefficients, others: Array) -> Array:
        """The model that was found on `rows`, at `others`."""
        return kernel_sums(self.kernel, rows, answer.beta, others) + answer.intercept

    def kept(self, models: Models) -> Models:
        return models

    def suits_batch(self, sizes: Array, *, with_folds: bool) -> bool:
        """`sizes` holds the rows of each program."""
        lone = len(sizes) == 1 and not with_folds
        if lone and sizes[0] > batched.WHOLE_ROWS:
            return False
        return batched.suits_batch(sizes, self.settings)

    def solve_batch(self, batch: Batch, numbers: Array) -> tuple[Models, Array]:
        """The models that came out sound, and the held-out values (NaN where unknown)."""
        aim = self.settings.tol
        if isinstance(self.kernel, StoredKernel) and _is_polished(batch):
            aim = min(aim, _POLISHED_TOL)
        found = batched.solve_batch(self.kernel, batch, self.settings, aim=aim)
        return _solved(batch, numbers, found, found.violation, None), found.held_out


@dataclass(frozen=True)
class NuTrainer(KernelTrainer):
    """`method` is one of `kernel_svm/nu.py`. Each finds a start of its own."""

    method: NuMethod
    nu: float

    def solve(
        self, rows: Array, program: Program, start: Array | None = None
    ) -> Result[Coefficients]:
        return self._solve(self._problem(rows, program, None), self.settings)

    def _solve(self, problem: KernelProblem, settings: Settings) -> Result[Coefficients]:
        return self.method(self.nu, problem, settings)

    def suits_batch(self, sizes: Array, *, with_folds: bool) -> bool:
        return sizes.min() <= batched.NU_ROWS and super().suits_batch(sizes, with_folds=with_folds)

    def solve_batch(self, batch: Batch, numbers: Array) -> tuple[Models, Array]:
        """Only a classifier comes in batches."""
        return super().solve_batch(batch._replace(nu=float(self.nu)), numbers)


@dataclass(frozen=True)
class LinearTrainer:
    points: Points
    settings: Settings
    models: int  # how many it will be asked for

    @property
    def columns(self) -> int:
        return int(self.points.X.shape[1])

    @cached_property
    def kernel(self) -> DenseKernel | SparseKernel:
        return kernel_of(LINEAR, self.points, self.settings.memory, centred=True)

    def sharing(self, rows: Array, C: float) -> Self:
        return self

    def solve(
        self, rows: Array, program: Program, start: Array | None = None
    ) -> Result[Coefficients]:
        X = self.points.X
        if len(rows) < X.shape[0]:
            return linear.solve(Problem.of(_take(X, rows), program, self.settings))
        places = np.empty_like(rows)  # reordering the program spares a copy of X
        places[rows] = np.arange(len(rows))
        found = linear.solve(Problem.of(X, program.take(places), self.settings))
        return replace(found, answer=found.answer._replace(beta=found.answer.beta[rows]))

    def values(self, rows: Array, answer: Coefficients, others: Array) -> Array:
        return np.asarray(self.points.X[others] @ answer.weights + answer.intercept)

    @property
    def _keeps_weights(self) -> bool:
        return self.models * self.columns <= _MOST_WEIGHTS

    def kept(self, models: Models) -> Models:
        return models if self._keeps_weights else models._replace(weights=None)

    def suits_batch(self, sizes: Array, *, with_folds: bool) -> bool:
        X = self.points.X
        shortest = int(sizes.min())
        narrow = linear.is_narrow(X, shortest)
        long = narrow and not is_sparse(X) and shortest * dense_cost(self.columns) > _LONG_STEP
        if len(sizes) > 1:
            better_alone = long and not with_folds
        else:
            better_alone = long if with_folds else narrow or shortest > batched.WHOLE_ROWS
        if better_alone or linear.is_graded(self.points):
            return False
        return batched.suits_batch(sizes, self.settings)

    def solve_batch(self, batch: Batch, numbers: Array) -> tuple[Models, Array]:
        sizes = np.diff(batch.starts)
        polished = _is_polished(batch)
        aim = min(self.settings.tol, _POLISHED_TOL if polished else NEGLIGIBLE / 10)
        limits = self._limits(sizes)
        found = batched.solve_batch(self.kernel, batch, self.settings, aim=aim, limits=limits)
        if not found.solved.any():
            return _solved(batch, numbers, found, found.violation, None), found.held_out
        gaps, widening = batch_gaps(batch, found, self.kernel.centre)
        widened = found.beta * np.repeat(widening, sizes)
        used = (widened != 0).nonzero()[0]
        parts = (widened[used], batch.rows[used], np.searchsorted(used, batch.starts))
        weights, offsets = self._weights(
            sparse.csr_array(parts, (len(sizes), self.points.X.shape[0]))
        )
        found = found._replace(
            solved=found.solved & (gaps <= NEGLIGIBLE),
            intercept=found.intercept * widening - offsets,
            beta=found.beta if self._keeps_weights else widened,
        )
        return _solved(batch, numbers, found, gaps, weights), found.held_out

    def _limits(self, sizes: Array) -> Limits:
        """SMO may take about as long as the interior-point method would."""
        usual = batched.usual_limits(self.kernel, sizes)
        rows = np.maximum(_LINEAR_WHOLE_ROWS**2 // sizes, 48 + 2 * self.columns)
        cycles = _INTERIOR_START + _INTERIOR_STEPS * sizes * dense_cost(self.columns)
        steps = np.minimum(cycles / (200 + 1.2 * sizes), 4 * usual.steps).astype(np.int64)
        return Limits(np.minimum(rows, usual.rows), steps)

    def _weights(self, coefs: SparseMatrix) -> tuple[Array | None, Array]:
        """Of models found on the centred rows: weights, if kept, and their value at the centre."""
        X = self.points.X
        centre = self.kernel.centre
        if is_sparse(X):
            centred = self.points.less(centre)
        else:  # only the support is copied
            used, places = np.unique(coefs.indices, return_inverse=True)
            parts = (coefs.data, places, coefs.indptr)
            coefs = sparse.csr_array(parts, (coefs.shape[0], len(used)))
            centred = X[used] - centre
        if not self._keeps_weights:
            return None, coefs @ (centred @ centre)
        weights = (coefs @ centred).toarray() if is_sparse(X) else coefs @ centred
        return weights, weights @ centre


Trainer = KernelTrainer | LinearTrainer


def _take(X: Matrix, rows: Array) -> Matrix:
    """NumPy's `take` copies whole rows, where indexing copies one value at a time."""
    return X[rows] if is_sparse(X) or not X.flags.c_contiguous else X.take(rows, axis=0)


def _is_polished(batch: Batch) -> bool:
    return len(batch.starts) <= 4 and np.diff(batch.starts).max() <= _POLISHED_ROWS


def _solved(
    batch: Batch, numbers: Array, found: BatchResult, certificates: Array, weights: Array | None
) -> Models:
    solved = found.solved
    owners = np.repeat(np.arange(len(numbers)), np.diff(batch.starts))
    used = (found.beta != 0).nonzero()[0]
    used = used[solved[owners[used]]]
    return Models(
        numbers[solved],
        found.intercept[solved],
        certificates[solved],
        found.iterations[solved],
        None if weights is None else weights[solved],
        Support(numbers[owners[used]], batch.rows[used], found.beta[used]),
        frozenset([Status.SOLVED]),
        frozenset([BATCHED]),
    )
