"""Fit RBF machines for a rising series of C on one fold, and evaluate them on its test rows."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from truefit.compute.compile import Array
from truefit.compute.matrices import compressed
from truefit.solvers.kernel_svm.kernels import Kernel
from truefit.solvers.kernel_svm.path import solve_path
from truefit.solvers.kernel_svm.solve import Settings, quickest
from truefit.solvers.program import Program, regression
from truefit.svm import pairs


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
        members = [self.train[part] for part in pairs.rows_by_class(own, len(known))]
        return known, self._values(
            pairs.pair_program(members[first], members[second], self.weights)
            for first, second in pairs.class_pairs(len(known))
        )

    def regress(self, y: Array, epsilon: float) -> Array:
        """Predictions as (Cs, test rows)."""
        unit = regression(y[self.train], self.weights[self.train], epsilon)
        return self._values([(self.train, unit)])[:, 0]

    def _values(self, machines: Iterable[tuple[Array, Program]]) -> Array:
        """Every machine at every C, from one pass over the kernel values of the test rows."""
        # A tenth of `tol` from one term leaves the ranking of the candidates unchanged.
        most = self.weights.max() * self.Cs[-1]
        quick, _ = quickest(self.kernel, self.train, most, self.settings.tol / 10)
        found = [
            (rows, *solve_path(self.kernel, quick, rows, unit, self.Cs, self.settings))
            for rows, unit in machines
        ]
        betas = np.concatenate([part.ravel() for _, part, _ in found])
        rows = np.concatenate([np.tile(rows, len(self.Cs)) for rows, _, _ in found])
        sizes = np.repeat([len(rows) for rows, _, _ in found], len(self.Cs))
        outputs, used = np.repeat(np.arange(len(sizes)), sizes), np.flatnonzero(betas)
        coefs = sparse.csr_array(
            (betas[used], (rows[used], outputs[used])), (len(self.weights), len(sizes))
        )
        values = np.zeros((len(sizes), len(self.test)))
        if len(support := np.flatnonzero(np.diff(coefs.indptr))):
            sources, targets = quick.sources(support), quick.targets(self.test)
            values = quick.expand(sources, compressed(coefs[support]), targets, len(sizes))
        values = (
            values[:, : len(self.test)] + np.concatenate([part for _, _, part in found])[:, None]
        )
        return np.asarray(values.reshape(len(found), len(self.Cs), -1).swapaxes(0, 1))
