"""Fit RBF machines for a rising series of C on one fold, and evaluate them on its test rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from truefit.compute.blocks import row_blocks
from truefit.compute.compile import Array
from truefit.solvers.kernel_svm.batch import Problems, most_rows
from truefit.solvers.kernel_svm.kernels import Kernel
from truefit.solvers.kernel_svm.path import UNCHECKED_DOUBT, solve_paths
from truefit.solvers.kernel_svm.rounding import quickest
from truefit.solvers.kernel_svm.solve import Settings
from truefit.solvers.program import regression
from truefit.svm.pairs import Pairing

_BLOCK_VALUES = 1 << 16  # of the kernel, multiplied while they are in the cache


@dataclass(frozen=True)
class Fold:
    """`weights` has an entry for every row of the kernel, and none of them is zero."""

    kernel: Kernel
    settings: Settings
    train: Array
    test: Array
    weights: Array
    Cs: Array

    def classify(self, codes: Array) -> tuple[Array, Array]:
        """The classes that were trained on, and their pairs' values as (Cs, pairs, test rows)."""
        known, own = np.unique(codes[self.train], return_inverse=True)
        if len(known) == 1:
            return known, np.empty((len(self.Cs), 0, len(self.test)))
        pairing = Pairing(own)
        coefs = np.zeros((len(own), len(known) - 1, len(self.Cs)))
        values = np.empty((len(pairing.pairs), len(self.Cs), len(self.test)))
        for chunk in pairing.chunks(most_rows(self._quick, self.settings.memory)):
            problems = pairing.line_up(chunk, self.weights[self.train])
            betas, intercepts = self._solve(problems)
            owners = np.repeat(chunk, np.diff(problems.starts))
            coefs[problems.rows, pairing.places(owners, problems.rows)] = betas.T
            values[chunk] = intercepts.T[:, :, None]
        for code in range(len(known)):
            members, pairs = pairing.members(code), (pairing.pairs == code).any(axis=1)
            sums = self._sums(members, coefs[members].reshape(len(members), -1))
            values[pairs] += sums.reshape(-1, *values.shape[1:])
        return known, values.swapaxes(0, 1)

    def regress(self, y: Array, epsilon: float) -> Array:
        """Predictions as (Cs, test rows)."""
        unit, rows = (
            regression(y[self.train], self.weights[self.train], epsilon),
            np.arange(len(self.train)),
        )
        level = unit.level
        unit = unit._replace(targets=unit.targets - level)
        betas, intercepts = self._solve(Problems(np.array([0, len(rows)]), rows, unit, rows[:0]))
        return np.asarray(self._sums(rows, betas.T) + (intercepts + level))

    @cached_property
    def _quick(self) -> Any:
        most = self.weights.max() * self.Cs[-1]
        return quickest(self.kernel, self.train, most, UNCHECKED_DOUBT * self.settings.tol)[0]

    @cached_property
    def _targets(self) -> Any:
        return self._quick.targets(self.test)

    def _solve(self, problems: Problems) -> tuple[Array, Array]:
        """The problems' rows are numbered within the training rows."""
        problems = problems._replace(rows=self.train[problems.rows])
        return solve_paths(self.kernel, self._quick, problems, self.Cs, self.settings)

    def _sums(self, members: Array, coefs: Array) -> Array:
        """coefs' K(members, test rows), with a row of coefs for each member."""
        used, count = np.flatnonzero(coefs.any(axis=1)), len(self.test)
        sums = np.zeros((coefs.shape[1], count))
        for span in row_blocks(len(used), max(_BLOCK_VALUES // count, 32)) if len(used) else ():
            matrix = self._quick.empty_matrix(len(some := used[span]), self._targets)
            self._quick.fill(self._quick.sources(self.train[members[some]]), self._targets, matrix)
            sums += coefs[some].astype(matrix.dtype).T @ matrix[: len(some), :count]
        return sums
