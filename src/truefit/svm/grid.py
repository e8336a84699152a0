"""Fit a grid of RBF machines on one fold, each starting from its neighbour's solution."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from truefit.compute.compile import Array
from truefit.solvers.program import Program, Solution, regression
from truefit.svm import pairs
from truefit.svm.trainers import KernelTrainer


@dataclass(frozen=True)
class Fold:
    """`weights` has an entry for every row of the data, and none of `train` has weight zero."""

    trainer: KernelTrainer
    train: Array
    test: Array
    weights: Array

    def path(self, rows: Array, unit: Program, Cs: Sequence[float]) -> Iterator[Array]:
        """The test rows' values for each C, in rising order. `unit` is the program with C = 1."""
        found: Solution | None = None
        for C, before in zip(Cs, [Cs[0], *Cs], strict=False):
            program = unit._replace(low=unit.low * C, high=unit.high * C)
            if found is None:
                found = self.trainer.solve(rows, program)
            else:
                bound = (found.beta == unit.low * before) | (found.beta == unit.high * before)
                held = np.count_nonzero(bound & (found.beta != 0))
                if not held:  # C restrained nothing, so a larger one changes nothing
                    yield values
                    continue
                start = found.beta
                if held > _SCALED * np.count_nonzero(found.beta):
                    # Betas at their bounds mostly stay there as the bounds move.
                    edge = np.where(start > 0, program.high, np.where(start < 0, program.low, 0.0))
                    start = np.where(
                        bound, edge, np.clip(start * (C / before), program.low, program.high)
                    )
                found = self.trainer.solve(rows, program, start)
            values = self.trainer.values(rows, found, self.test)
            yield values

    def classify(self, codes: Array, Cs: Sequence[float]) -> tuple[Array, Array]:
        """The classes that were trained on, and their pairs' values as (Cs, pairs, test rows)."""
        known, own = np.unique(codes[self.train], return_inverse=True)
        members = [self.train[part] for part in pairs.rows_by_class(own, len(known))]
        values = np.empty((len(Cs), len(known) * (len(known) - 1) // 2, len(self.test)))
        for pair, (first, second) in enumerate(pairs.class_pairs(len(known))):
            rows, unit = pairs.pair_program(members[first], members[second], self.weights)
            values[:, pair] = list(self.path(rows, unit, Cs))
        return known, values

    def regress(self, y: Array, epsilon: float, Cs: Sequence[float]) -> Array:
        """Predictions as (Cs, test rows)."""
        unit = regression(y[self.train], self.weights[self.train], epsilon)
        return np.array(list(self.path(self.train, unit, Cs)))


import os

_SCALED = float(os.environ.get("SC", 0.5))
