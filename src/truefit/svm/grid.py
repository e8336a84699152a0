"""Fit RBF machines for a rising series of C on one fold, each from its neighbour's solution."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from truefit.compute.compile import Array
from truefit.solvers.program import Program, regression
from truefit.svm import pairs
from truefit.svm.trainers import KernelTrainer

import os

_MOSTLY_BOUND = float(
    os.environ.get("SC", 0.5)
)  # share of the support at its bound, past which the betas grow with C


@dataclass(frozen=True)
class Fold:
    """`weights` has an entry for every row of the data, and none of them is zero."""

    trainer: KernelTrainer
    train: Array
    test: Array
    weights: Array

    def classify(self, codes: Array, Cs: Sequence[float]) -> tuple[Array, Array]:
        """The classes that were trained on, and their pairs' values as (Cs, pairs, test rows)."""
        known, own = np.unique(codes[self.train], return_inverse=True)
        members = [self.train[part] for part in pairs.rows_by_class(own, len(known))]
        values = np.empty((len(Cs), len(known) * (len(known) - 1) // 2, len(self.test)))
        for pair, (first, second) in enumerate(pairs.class_pairs(len(known))):
            rows, unit = pairs.pair_program(members[first], members[second], self.weights)
            values[:, pair] = list(self._path(rows, unit, Cs))
        return known, values

    def regress(self, y: Array, epsilon: float, Cs: Sequence[float]) -> Array:
        """Predictions as (Cs, test rows)."""
        unit = regression(y[self.train], self.weights[self.train], epsilon)
        return np.array(list(self._path(self.train, unit, Cs)))

    def _path(self, rows: Array, unit: Program, Cs: Sequence[float]) -> Iterator[Array]:
        """The test rows' values for each C. `unit` is the program with C = 1."""
        found = self.trainer.solve(rows, unit.scaled(Cs[0]))
        yield (values := self.trainer.values(rows, found, self.test))
        for before, C in zip(Cs, Cs[1:], strict=False):
            old, new, beta = unit.scaled(before), unit.scaled(C), found.beta
            upper, lower = (beta > 0) & (beta == old.high), (beta < 0) & (beta == old.low)
            if bound := np.count_nonzero(upper | lower):  # otherwise a larger C changes nothing
                if bound > _MOSTLY_BOUND * np.count_nonzero(beta):
                    grown = np.clip(beta * (C / before), new.low, new.high)
                    beta = np.where(upper, new.high, np.where(lower, new.low, grown))
                found = self.trainer.solve(rows, new, beta)
                values = self.trainer.values(rows, found, self.test)
            yield values
