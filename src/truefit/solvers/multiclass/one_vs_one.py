"""Fit a binary classifier for every pair of classes (Knerr, Personnaz and Dreyfus 1990).

Pairs in memory are tried together in compiled batches first. Those that are too long or too hard
for that are solved one at a time, as are all the pairs of rows on a cluster.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

import numpy as np

from truefit.compute.compile import Array
from truefit.compute.progress import Advance
from truefit.compute.threads import parallel_map
from truefit.data.design import Design, MemoryDesign
from truefit.solvers.kernel_svm.batch import WHOLE_ROWS, most_rows
from truefit.solvers.linear_svm import solve as linear
from truefit.solvers.linear_svm.problem import Problem
from truefit.solvers.multiclass.calibration import NEVER_HELD_OUT
from truefit.solvers.multiclass.models import Models
from truefit.solvers.multiclass.pairs import Pairing
from truefit.solvers.multiclass.trainers import Trainer
from truefit.solvers.program import Coefficients, Program, Settings, classification, feasible_part

_PILOTS = 8
_THREADED_VALUES = 4000  # in a pair's rows; below this the pairs only queue for the GIL


class Pairs(Protocol):
    @property
    def pairs(self) -> Array:
        """As `class_pairs` gives them."""

    def batches(self) -> Iterable[Models]:
        """Any of the pairs that can be solved together."""

    def prepare(self, left: Array) -> bool:
        """Get ready to solve these pairs singly. Says whether that is best done side by side."""

    def solve(self, pair: int) -> Models: ...


def fit_pairs(pairs: Pairs, advance: Advance) -> Models:
    left = np.ones(len(pairs.pairs), bool)

    def counted(found: Models) -> Models:
        left[found.numbers] = False
        advance(len(found.numbers))
        return found

    parts = [counted(found) for found in pairs.batches() if len(found.numbers)]
    rest = np.flatnonzero(left).tolist()
    if rest and pairs.prepare(np.flatnonzero(left)):
        parts += parallel_map(lambda pair: counted(pairs.solve(pair)), rest)
    else:
        parts += [counted(pairs.solve(pair)) for pair in rest]
    return Models.joined(parts)


class MemoryPairs:
    """With `folds`, each entry's value from a model that did not see its fold is `held_out`."""

    def __init__(
        self, trainer: Trainer, pairing: Pairing, costs: Array, folds: Array | None = None
    ) -> None:
        self.trainer = trainer
        self.pairing = pairing
        self.pairs = pairing.pairs
        self.costs = costs
        self.folds = folds
        self.held_out = np.full(0 if folds is None else pairing.pair_sizes.sum(), np.nan)
        self._starts = np.cumsum(pairing.pair_sizes) - pairing.pair_sizes

    def batches(self) -> Iterator[Models]:
        """Where a failure is costly, a few pairs go first, to show whether the rest should try."""
        sizes = self.pairing.pair_sizes
        if not self.trainer.suits_batch(sizes, with_folds=self.folds is not None):
            return
        untried = np.ones(len(sizes), bool)
        if len(sizes) > 3 * _PILOTS and sizes.mean() > WHOLE_ROWS:
            pilots = np.arange(0, len(sizes), len(sizes) // _PILOTS)
            found = self._solve_batch(pilots)
            yield found
            if len(found.numbers) < len(pilots) / 3:
                return
            untried[pilots] = False
        for chunk in self.pairing.chunks(
            most_rows(self.trainer.kernel, self.trainer.settings.memory)
        ):
            if untried[chunk].any():
                yield self._solve_batch(chunk[untried[chunk]])

    def _solve_batch(self, chosen: Array) -> Models:
        batch = self.pairing.batch(chosen, self.costs, self.folds)
        found, values = self.trainer.solve_batch(batch, chosen)
        if self.folds is not None:
            shifts = np.repeat(self._starts[chosen] - batch.starts[:-1], np.diff(batch.starts))
            self.held_out[np.arange(len(values)) + shifts] = values
        return found

    def prepare(self, left: Array) -> bool:
        sizes = self.pairing.pair_sizes[left].astype(np.float64)
        solves = 1 if self.folds is None else 1 + self.folds.max()
        if solves * (sizes @ sizes) > len(self.costs) ** 2:  # their matrices overlap
            self.trainer = self.trainer.sharing(self.pairing.order, self.costs.max())
        if len(left) <= 3 or sizes.mean() * self.trainer.columns <= _THREADED_VALUES:
            return False
        self.trainer = replace(self.trainer, settings=self.trainer.settings.shared())
        return True

    def solve(self, pair: int) -> Models:
        rows, signs = self.pairing.entries(pair)
        program = classification(signs, self.costs[rows])
        found = self.trainer.solve(rows, program)
        values = self.held_out[self._starts[pair] :][: len(rows)]
        if self.folds is not None and np.isnan(values).any():
            values[:] = self._held_out_values(rows, program, found.answer, self.folds[rows])
        return self.trainer.kept(Models.one(pair, rows, found))

    def _held_out_values(
        self, rows: Array, program: Program, whole: Coefficients, folds: Array
    ) -> Array:
        values = np.empty(len(rows))
        for fold in np.unique(folds):
            held = folds == fold
            if fold == NEVER_HELD_OUT:
                values[held] = self.trainer.values(rows, whole, rows[held])
                continue
            kept = np.flatnonzero(~held)
            # Fewer rows get a larger C, to keep their values on the scale of the whole model.
            factor = len(rows) / len(kept)
            start = feasible_part(whole.beta[kept]) * factor
            part = self.trainer.solve(rows[kept], program.take(kept).scaled(factor), start)
            values[held] = self.trainer.values(rows[kept], part.answer, rows[held])
        return values


@dataclass(frozen=True)
class ClusterPairs:
    """Linear classifiers, on a design whose y holds class codes and whose weights are the C."""

    design: Design
    pairs: Array
    settings: Settings

    def batches(self) -> Iterable[Models]:
        return ()

    def prepare(self, left: Array) -> bool:
        return False

    def solve(self, pair: int) -> Models:
        design = self.design.map(partial(_two_classes, *self.pairs[pair]))
        found = linear.solve(Problem(design, settings=self.settings))
        return Models.one(pair, np.empty(0, np.intp), found)


def _two_classes(positive: int, negative: int, design: MemoryDesign) -> MemoryDesign:
    """The other classes' rows lose their weight."""
    signs = np.where(design.y == positive, 1.0, -1.0)
    chosen = np.isin(design.y, (positive, negative))
    return replace(design, y=signs, weights=np.where(chosen, np.asarray(design.weights), 0.0))
