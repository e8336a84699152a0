"""Fit the machine of every pair of classes, and its sigmoid if probabilities are wanted.

Pairs are tried together in compiled batches first. Those that are too long or too hard for that
go to the trainer one at a time.
"""

from dataclasses import replace

import numpy as np

from truefit.compute.compile import Array
from truefit.compute.progress import Advance
from truefit.compute.threads import parallel_map
from truefit.solvers.kernel_svm import batch
from truefit.svm.labels import Labelled
from truefit.svm.machines import Machines
from truefit.svm.pairs import Pairing
from truefit.svm.probability import deal_folds, fit_sigmoids, held_out_values
from truefit.svm.together import is_worth_batching, solve_together
from truefit.svm.trainers import Trainer

_THREADED_VALUES = 4000  # in a pair's rows; below this the pairs only queue for the GIL


def fit_pairs(
    trainer: Trainer,
    labels: Labelled,
    pairing: Pairing,
    costs: Array,
    seed: int | None,
    advance: Advance,
) -> tuple[Machines, Array]:
    """The machines and their sigmoids. `seed` deals the folds; None asks for no sigmoids."""
    count, parts = len(pairing.pairs), []
    folds = None if seed is None else deal_folds(labels.codes, seed)
    sizes = pairing.sizes[pairing.pairs].sum(axis=1)
    starts = np.cumsum(sizes) - sizes
    held_out, left = np.full(0 if folds is None else sizes.sum(), np.nan), np.ones(count, bool)
    if is_worth_batching(trainer, sizes, calibrated=folds is not None):
        for chunk in pairing.chunks(batch.most_rows(trainer.kernel, trainer.settings.memory)):
            problems = pairing.line_up(chunk, costs, folds)
            found, values = solve_together(trainer, problems, chunk, count)
            parts.append(found)
            left[found.numbers] = False
            if folds is not None:
                shifts = np.repeat(starts[chunk] - problems.starts[:-1], sizes[chunk])
                held_out[np.arange(len(values)) + shifts] = values
            advance(len(found.numbers))

    def fit_pair(p: int) -> Machines:
        rows, program = pairing.program(p, costs)
        found, values = trainer.solve(rows, program), held_out[starts[p] : starts[p] + sizes[p]]
        if folds is not None and np.isnan(values).any():
            values[:] = held_out_values(trainer, rows, program, found, folds[rows])
        advance(1)
        return Machines.one(p, rows, trainer.finish(rows, found, count))

    if left.sum() > 3 and sizes.mean() * trainer.columns > _THREADED_VALUES:
        trainer = replace(trainer, settings=trainer.settings.shared())
        parts += parallel_map(fit_pair, np.flatnonzero(left).tolist())
    else:
        parts += map(fit_pair, np.flatnonzero(left).tolist())
    machines = Machines.joined([part for part in parts if len(part.numbers)])
    if folds is None:
        return machines, np.empty((0, 2))
    problems = pairing.line_up(np.arange(count), costs)
    factors = labels.class_weights[labels.codes]
    weights, factors = (labels.weights / factors)[problems.rows], factors[problems.rows]
    return machines, fit_sigmoids(
        problems.starts, held_out, problems.program.targets, weights, factors
    )
