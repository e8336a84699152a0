"""The interior-point method on a problem's rows, wherever they lie, until its answer is proved."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from operator import attrgetter

import numpy as np

from truefit.compute.compile import Array
from truefit.data.blocks import Blocks
from truefit.data.design import MemoryDesign
from truefit.solvers.hinges import Hinges
from truefit.solvers.linear_svm import forms
from truefit.solvers.linear_svm.attempt import Attempt, attempt_of
from truefit.solvers.linear_svm.blocks import HingeBlock
from truefit.solvers.linear_svm.certificate import ROUNDING, Dual
from truefit.solvers.linear_svm.forms import Form
from truefit.solvers.linear_svm.interior_point import (
    MOST_STEPS,
    Path,
    PathEnd,
    minimise,
    minimise_blocks,
)
from truefit.solvers.linear_svm.problem import AIM, Problem
from truefit.solvers.linear_svm.screening import is_worth_screening
from truefit.solvers.result import Status

_MOST_ROTATED = 1 << 27  # values; a rotation copies the rows, and makes sparse ones dense

Minimiser = Callable[[MemoryDesign, Hinges, Array, Path], tuple[PathEnd, Array]]


def is_tall(problem: Problem) -> bool:
    """Whether screening pays."""
    design = problem.design
    if not isinstance(design, MemoryDesign):
        return False
    hinges = design.rows if problem.epsilon is None else 2 * design.rows
    return is_worth_screening(hinges, design.columns)


def solve_with_retries(problem: Problem, form: Form, method: Minimiser = minimise) -> Attempt:
    """The first attempt that is proved, or else the best primal and the best dual of them all."""
    primal = dual = first = solve_form(problem, form, method)
    if first.is_proved or first.status is Status.OUT_OF_ITERATIONS:
        return first
    for attempt in _retries(problem, form, method, first):
        if attempt.is_proved:
            return attempt
        primal = min(primal, attempt, key=lambda each: each.certificate.objective)
        dual = max(dual, attempt, key=lambda each: each.certificate.dual_objective)
    if primal is dual:
        return primal
    beta = dual.beta if problem.in_memory else dual.duals
    return attempt_of(
        problem, beta, primal.weights, primal.intercept, first.iterations, dual.status
    )


def _retries(problem: Problem, plain: Form, method: Minimiser, first: Attempt) -> Iterator[Attempt]:
    """Rounding stopped the first attempt short. Other forms may magnify it less."""
    values = problem.partitions.map_reduce(attrgetter("rows")) * problem.design.columns
    for cap in [*forms.caps(problem, first), None]:
        form = replace(plain, cap=cap, rough_weights=first.weights)
        attempt = solve_form(problem, form, method)
        yield attempt
        if attempt.status is Status.STALLED and values <= _MOST_ROTATED:
            yield solve_form(problem, forms.around_margin(problem, form, attempt), method)


def solve_form(problem: Problem, form: Form, method: Minimiser) -> Attempt:
    """`method` serves rows in memory."""
    design = problem.design
    theta = np.zeros(1 + (design.columns if form.axes is None else form.axes.shape[1]))
    path = _first_path(problem, len(theta))
    beta: Array | Blocks[Dual]
    if isinstance(design, MemoryDesign):
        hinges = form.hinges(design)
        end, alpha = method(form.features(design), hinges, theta, path)
        beta = hinges.beta(alpha, design.rows)
    else:
        blocks = design.blocks().map(partial(_block, form))
        end = minimise_blocks(blocks, theta, path)
        beta = blocks.map(_dual)
    weights, intercept = form.restore(theta)
    if abs(intercept) <= ROUNDING * path.mu / 8:  # below the goals' own rounding
        intercept = 0.0
    if end.residual <= AIM:
        status = Status.SOLVED
    else:
        status = Status.OUT_OF_ITERATIONS if path.most_steps < MOST_STEPS else Status.STALLED
    return attempt_of(problem, beta, weights, intercept, max(end.steps, 1), status)


def _first_path(problem: Problem, size: int) -> Path:
    """It starts where mu is the size of a typical goal."""
    mu = 1.0
    if problem.epsilon is not None:
        total, rows = problem.partitions.map_reduce(partial(_goals, problem.level, problem.epsilon))
        mu = float(total / rows)
    limit = problem.settings.max_iter
    return Path(mu, np.zeros(size), most_steps=MOST_STEPS if limit < 0 else min(limit, MOST_STEPS))


def _goals(level: float, epsilon: float, design: MemoryDesign) -> Array:
    targets = design.y[design.weights != 0]
    return np.array([np.maximum(np.abs(targets - level), epsilon).sum(), len(targets)])


def _block(form: Form, partition: MemoryDesign) -> HingeBlock:
    return replace(
        HingeBlock.of(form.features(partition), form.hinges(partition)), source=partition
    )


def _dual(block: HingeBlock) -> Dual:
    rows = block.source.rows
    return Dual(block.source, block.hinges.beta(block.iterate.final_alpha, rows), range(rows))
