"""Solutions for a rising series of C, each started from the last, for cross-validation.

They serve to rank candidates, so kernel values whose rounding is far below `tol` go unchecked.
Kernel values must be at most 1. All the folds read one kernel matrix, if it is costly and fits.
"""

import threading
from dataclasses import dataclass, fields, replace
from typing import NamedTuple, Self, cast

import numpy as np

from truefit.compute.blocks import row_blocks
from truefit.compute.compile import Array
from truefit.solvers.kernel_svm.batch import Batch, Stages, most_rows, solve_stages, usual_limits
from truefit.solvers.kernel_svm.formula import Formula
from truefit.solvers.kernel_svm.kernels import FLOAT32, MatrixKernel, kernel_of
from truefit.solvers.kernel_svm.kkt import State
from truefit.solvers.kernel_svm.problem import Problem
from truefit.solvers.kernel_svm.rounding import choose_precision
from truefit.solvers.kernel_svm.smo import raise_c
from truefit.solvers.kernel_svm.solve import solve
from truefit.solvers.kernel_svm.stored import StoredKernel, matrix_fits, store
from truefit.solvers.points import Points
from truefit.solvers.program import Settings
from truefit.solvers.result import Status

_UNCHECKED_ROUNDING = 0.1  # times tol: from one term, which leaves candidates ranked as they are
_COSTLY = 2.0  # cycles a value, past which the folds share a matrix
_SHARED_MEMORY = 2**28  # bytes for that matrix: 8,192 rows in float32
_BLOCK_VALUES = 1 << 16  # of the kernel, multiplied while they are in the processor's cache


class PathKernel(NamedTuple):
    exact: MatrixKernel
    unchecked: MatrixKernel  # the same in float32, or its stored matrix, or itself


@dataclass
class SharedKernel:
    """One kernel for the paths of all the folds, whose bounds reach `largest_c`.

    The first of its `users` makes it, and the last lets it go. Another process makes its own.
    `order` lists the rows, with those that are read together side by side.
    """

    formula: Formula
    points: Points
    order: Array
    largest_c: float
    settings: Settings
    users: int

    def __post_init__(self) -> None:
        self._lock = threading.Lock()
        self._made: PathKernel | None = None

    def __reduce__(self) -> tuple[type[Self], tuple[object, ...]]:
        return type(self), tuple(getattr(self, each.name) for each in fields(self))

    def take(self) -> PathKernel:
        with self._lock:
            made = self._made or self._make()
            self.users -= 1
            self._made = made if self.users > 0 else None
        return made

    def _make(self) -> PathKernel:
        exact = kernel_of(self.formula, self.points, self.settings.memory, centred=True)
        allowed = _UNCHECKED_ROUNDING * self.settings.tol
        chosen, _ = choose_precision(exact, self.order, self.largest_c, allowed)
        unchecked = cast(MatrixKernel, chosen)
        # Values that must be worked out in float64 may still be kept in float32.
        dtype = FLOAT32 if np.finfo(FLOAT32).eps * self.largest_c < allowed else unchecked.dtype
        if unchecked.cost > _COSTLY and matrix_fits(len(self.order), dtype, _SHARED_MEMORY):
            return PathKernel(exact, store(unchecked, self.order, dtype))
        return PathKernel(exact, unchecked)


class CPath:
    """Programs on the `train` rows of a kernel for each of `Cs`, and their sums at `test`.

    A row's bound is its weight times C. Both methods number the rows within `train`.
    """

    def __init__(self, kernel: SharedKernel, train: Array, test: Array, Cs: Array) -> None:
        self._exact, self._unchecked = kernel.take()
        self.train = train
        self.Cs = Cs
        self.settings = kernel.settings
        self._test = self._unchecked.targets(test)
        self.most_rows = most_rows(self._unchecked, self.settings.memory)

    def solve(self, batch: Batch) -> tuple[Array, Array]:
        """Betas as (Cs, entries), and intercepts as (Cs, programs)."""
        batch = batch._replace(rows=self.train[batch.rows])
        limits = usual_limits(self._unchecked, np.diff(batch.starts))
        settings = self.settings
        stages = solve_stages(
            self._unchecked, batch, self.Cs, settings.tol, limits, settings.memory
        )
        for p in np.flatnonzero(np.isnan(stages.intercept[-1])):
            self._finish(batch, int(p), stages)
        return stages.beta, stages.intercept

    def test_sums(self, members: Array, coefs: Array) -> Array:
        """coefs' K(members, test rows), with a row of coefs for each member."""
        kernel = self._unchecked
        count = self._test.size
        used = np.flatnonzero(coefs.any(axis=1))
        sums = np.zeros((coefs.shape[1], count))
        for span in row_blocks(len(used), max(_BLOCK_VALUES // count, 32)):
            some = used[span]
            matrix = kernel.matrix(kernel.sources(self.train[members[some]]), self._test)
            sums += coefs[some].astype(matrix.dtype).T @ matrix[: len(some), :count]
        return sums

    def _finish(self, batch: Batch, p: int, stages: Stages) -> None:
        """Fill in the stages of program p that were too much for the batch."""
        span = slice(batch.starts[p], batch.starts[p + 1])
        rows = batch.rows[span]
        done = int(np.isnan(stages.intercept[:, p]).argmax())
        program = batch.program.take(span).scaled(self.Cs[max(done - 1, 0)])
        stored = isinstance(self._unchecked, StoredKernel)
        for stage in range(done, len(self.Cs)):
            problem = Problem(self._exact, rows, program)
            if stage:
                beta = stages.beta[stage - 1, span].copy()
                residual = stages.residual[stage - 1, span].copy()
                state = State(beta, residual, program.low, program.high, program.epsilon)
                raise_c(state, program.targets, self.Cs[stage] / self.Cs[stage - 1])
                problem = replace(problem, start=beta, residual=residual)
            if stored:
                found = solve(replace(problem, kernel=self._unchecked), self.settings)
                stored = found.status is Status.SOLVED
            if not stored:
                found = solve(problem, self.settings)
            stages.beta[stage, span] = found.answer.beta
            stages.residual[stage, span] = found.answer.residual
            stages.intercept[stage, p] = found.answer.intercept
