"""Fit the machine of every pair of classes, and its sigmoid if probabilities are wanted."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import sparse

from truefit.compute.compile import Array
from truefit.compute.progress import Advance
from truefit.compute.threads import parallel_map
from truefit.solvers.kernel_svm import batch
from truefit.solvers.program import Solution, Status
from truefit.svm import pairs
from truefit.svm.labels import Labelled
from truefit.svm.probability import deal_folds, fit_sigmoids, held_out_values
from truefit.svm.trainers import Fitted, LinearTrainer, Trainer, keep

_THREADED_VALUES = 4000  # in a pair's rows; below this the pairs only queue for the GIL
_BATCHED_ROWS = 320  # in a pair; up to here, Python's overhead would outweigh the solving
_EXACT_TOL = 1e-10
_SOUND_GAP = 1e-7
_NO_FOLDS = np.empty(0, np.int64)


def fit_pairs(
    trainer: Trainer, labels: Labelled, costs: Array, seed: int | None, advance: Advance
) -> tuple[list[Fitted], Array]:
    """The machines and their sigmoids. `seed` deals the folds; None asks for no sigmoids."""
    classes, folds = len(labels.classes), None if seed is None else deal_folds(labels.codes, seed)
    members, tasks = pairs.rows_by_class(labels.codes, classes), pairs.class_pairs(classes)
    typical, fitted, held_out = 2 * len(costs) / classes, {}, {}

    def fit_pair(p: int) -> None:
        rows, program = pairs.pair_program(members[tasks[p][0]], members[tasks[p][1]], costs)
        found = trainer.solve(rows, program)
        if folds is not None:
            held_out[p] = held_out_values(trainer, rows, program, found, folds[rows])
        fitted[p] = keep(trainer, rows, found, len(tasks))
        advance(1)

    batched = typical <= _BATCHED_ROWS and (classes > 2 or not isinstance(trainer, LinearTrainer))
    for chunk in _chunks(members, tasks, trainer.settings.memory) if batched else ():
        problems = _line_up([members[code] for p in chunk for code in tasks[p]], costs, folds)
        for place, machine, values in _fit_together(trainer, problems, len(tasks)):
            fitted[chunk[place]], held_out[chunk[place]] = machine, values
        advance(sum(p in fitted for p in chunk))
    left = [p for p in range(len(tasks)) if p not in fitted]
    if classes > 3 and typical * trainer.columns > _THREADED_VALUES:
        trainer = replace(trainer, settings=trainer.settings.shared())
        parallel_map(fit_pair, left)
    else:
        for p in left:
            fit_pair(p)
    sigmoids = np.empty((0, 2))
    if folds is not None:
        problems = _line_up([members[code] for pair in tasks for code in pair], costs, folds)
        held, factors = [held_out[p] for p in range(len(tasks))], labels.class_weights[labels.codes]
        weights, factors = (labels.weights / factors)[problems.rows], factors[problems.rows]
        sigmoids = fit_sigmoids(
            problems.starts, np.concatenate(held), problems.signs, weights, factors
        )
    return [fitted[p] for p in range(len(tasks))], sigmoids


def _chunks(members: list[Array], tasks: list[tuple[int, int]], memory: float) -> list[list[int]]:
    """The pairs of small classes, in sets whose rows have a kernel matrix that fits in memory."""
    sizes = np.array([len(rows) for rows in members])
    small, side = sizes <= 2 * _BATCHED_ROWS, np.sqrt(memory / 8)
    sizes *= small
    bands = np.cumsum(sizes) // (side if sizes.sum() < side else max(side / 2 - sizes.max(), 1))
    band, chunks = np.where(small, bands, -1).tolist(), defaultdict(list)
    for p, (first, second) in enumerate(tasks):
        if band[first] >= 0 and band[second] >= 0:
            chunks[band[first], band[second]].append(p)
    return list(chunks.values())


def _line_up(sides: list[Array], costs: Array, folds: Array | None) -> batch.Problems:
    """`sides` holds each pair's positive rows, then its negative ones."""
    rows, sizes = np.concatenate(sides), np.array([0, *map(len, sides)])
    signs = np.repeat(1.0 - np.arange(len(sides)) % 2 * 2, sizes[1:])
    starts = sizes.cumsum()[::2].copy()
    return batch.Problems(
        starts, rows, signs, costs[rows], _NO_FOLDS if folds is None else folds[rows]
    )


def _fit_together(
    trainer: Trainer, problems: batch.Problems, machines: int
) -> Iterator[tuple[int, Fitted, Array]]:
    """The problems that SMO solves quickly and soundly: each one's place, machine and values."""
    tol, firsts = trainer.settings.tol, problems.starts[:-1]
    used = np.flatnonzero(np.bincount(problems.rows))
    if (stored := trainer.small_matrix(used)) is None:
        return
    places = np.empty(used[-1] + 1, np.intp)
    matrix, places[used] = stored
    aim = tol
    if trainer.is_exacting and machines <= 3:
        aim = min(tol, _EXACT_TOL)
    elif isinstance(trainer, LinearTrainer):
        aim = min(tol, _SOUND_GAP / 10)
    facts, beta, held_out = batch.solve_batch(
        matrix, problems._replace(rows=places[problems.rows]), aim
    )
    intercepts, gaps, weights = facts[:, batch.INTERCEPT], facts[:, batch.VIOLATION], None
    doubt = trainer.doubt * np.add.reduceat(np.abs(beta), firsts)
    sound = (facts[:, batch.STEPS] >= 0) & (gaps <= tol) & (doubt < tol / 4)
    if isinstance(trainer, LinearTrainer):
        blur = doubt + trainer.offset_rounding * np.sqrt(np.abs(facts[:, batch.SQUARED_NORM]))
        risk = blur * np.add.reduceat(problems.costs * (beta != 0), firsts)
        relative = (np.maximum(facts[:, batch.DUALITY_GAP], 0.0) + risk) / facts[:, batch.OBJECTIVE]
        # Where C binds nothing, widening the margins past the violation removes all the loss.
        separable = np.maximum.reduceat(np.abs(beta) / problems.costs, firsts) < 1
        widen = (gaps + blur) * (separable & (relative > _SOUND_GAP))
        gaps = np.where(widen > 0, 4 * widen, relative)
        sound &= gaps <= _SOUND_GAP
        scaled = beta * np.repeat(1 + widen, np.diff(problems.starts))
        coefs = sparse.csr_array(
            (scaled, problems.rows, problems.starts), (len(facts), len(trainer.rows))
        )
        weights, intercepts = trainer.uncentre(coefs, intercepts * (1 + widen), machines)
        beta = scaled if weights is None else beta
    edges = problems.starts.tolist()
    figures = np.column_stack([intercepts, gaps, facts[:, batch.STEPS]]).tolist()
    for p in np.flatnonzero(sound).tolist():
        span, (intercept, gap, steps) = slice(edges[p], edges[p + 1]), figures[p]
        own = None if weights is None else weights[p]
        found = Solution(beta[span], intercept, gap, int(steps), Status.SOLVED, own)
        yield p, Fitted(problems.rows[span], found), held_out[span]
