"""Class probabilities: Platt's sigmoid for each pair, coupled as Wu, Lin and Weng describe."""

import numpy as np
from scipy.special import expit

from truefit.compute.blocks import row_blocks
from truefit.compute.compile import Array
from truefit.solvers.program import Program, Solution, feasible_part
from truefit.svm.trainers import Trainer

_FOLDS = 5
_LEAST = 1e-7  # a pair's probability is kept this far from 0 and 1, as in LIBSVM
_BLOCK_VALUES = 1 << 20


def held_out_values(
    trainer: Trainer, rows: Array, program: Program, found: Solution, seed: int
) -> Array:
    """Each row's value from a machine that did not see it. `found` saw them all."""
    signs, values = program.targets, np.empty(len(rows))
    order = np.random.default_rng(seed).permutation(len(rows))
    folds = np.argsort(order[np.argsort(signs[order], kind="stable")]) % _FOLDS
    for fold in range(min(_FOLDS, len(rows))):
        kept, held = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        if np.ptp(signs[kept]) == 0:
            values[held] = signs[kept[0]]
        else:
            # Fewer rows get a larger C, to keep their values on the scale of the whole model.
            more = len(rows) / len(kept)
            start = feasible_part(found.beta[kept]) * more
            part = trainer.solve(rows[kept], program.take(kept).scaled(more), start)
            values[held] = trainer.values(rows[kept], part, rows[held])
    return values


def fit_sigmoid(values: Array, positive: Array, weights: Array) -> Array:
    """(A, B) such that 1 / (1 + exp(A value + B)) is the chance of the positive class.

    Newton's method on the log loss, against targets softened as if by one more row a class.
    """
    weights = weights / weights.mean()
    ups, downs = weights @ positive, weights @ ~positive
    targets = np.where(positive, (ups + 1) / (ups + 2), 1 / (downs + 2))
    centre, spread = values.mean(), values.std() or 1.0  # a small C gives a tiny spread
    design = np.array([(values - centre) / spread, np.ones(len(values))])

    def loss(line: Array) -> float:
        odds = line @ design
        return float(weights @ (np.logaddexp(0, odds) - targets * odds))

    line = np.array([0.0, np.log((ups + 1) / (downs + 1))])
    for _ in range(100):
        chances, before = expit(line @ design), loss(line)
        slope = design @ (weights * (chances - targets))
        curvature = (design * (weights * chances * (1 - chances))) @ design.T
        step = np.linalg.solve(curvature + 1e-12 * np.eye(2), slope)
        if step @ slope < 1e-10 * before:
            break
        while loss(line - step) > before:
            step /= 2
        line -= step
    return -np.array([line[0] / spread, line[1] - line[0] * centre / spread])


def probabilities(values: Array, slopes: Array, offsets: Array, classes: int) -> Array:
    """(rows, classes), from the (pairs, rows) decision values."""
    chances = np.clip(expit(-(values.T * slopes + offsets)), _LEAST, 1 - _LEAST)
    if classes == 2:
        return np.hstack([1 - chances, chances])
    blocks = row_blocks(len(chances), _BLOCK_VALUES // classes**2 + 1)
    return np.concatenate([_couple(chances[block], classes) for block in blocks])


def _couple(chances: Array, classes: int) -> Array:
    """The p of sum 1 that minimises Σ (r_ji p_i - r_ij p_j)². r_ij is the chance of i over j."""
    first, second = np.triu_indices(classes, 1)
    r = np.zeros((len(chances), classes, classes))
    r[:, first, second], r[:, second, first] = chances, 1 - chances
    system = 1.0 - r * r.transpose(0, 2, 1)  # adding 1 everywhere builds in the constraint
    system[:, range(classes), range(classes)] += np.square(r).sum(axis=1)
    p = np.maximum(np.linalg.solve(system, np.ones(classes)), _LEAST**2)
    return np.asarray(p / p.sum(axis=1, keepdims=True))
