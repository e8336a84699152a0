"""The routes through the Gram matrix of the columns."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import cached_property, partial

import numpy as np

from truefit.compute.blocks import row_blocks
from truefit.compute.compile import Array
from truefit.compute.threads import serial_blas
from truefit.solvers.least_squares import cholesky, doubled_factor, nonnegative
from truefit.solvers.least_squares.batch import Batch, choose_units
from truefit.solvers.least_squares.factor import Factor, join_targets
from truefit.solvers.least_squares.moments import Moments, summarise
from truefit.solvers.least_squares.plain_factor import PlainGram
from truefit.solvers.least_squares.solution import Solution

_SMALL_WORK = 1_000_000  # rows x columns² up to which doubled precision costs no more than plain
_GROUP_TARGETS = 96
_THREADED_COLUMNS = 64  # from here on, BLAS would start threads that then spin
_FEW_PENALTIES = 4  # so few are quicker factorised apart


class TallProblem:
    """Rows that can be factorised for several penalties, with each kind of pass made once."""

    def __init__(self, batch: Batch, *, centre: bool) -> None:
        self.batch, self.centre = batch, centre

    @cached_property
    def plain(self) -> PlainGram:
        return PlainGram(self.batch, centre=self.centre)

    @cached_property
    def moments(self) -> Moments:
        return summarise(self.batch, choose_units(self.batch, centre=self.centre))

    @cached_property
    def groups(self) -> list["TallProblem"]:
        """Many targets go a group at a time, or their products with each other would dominate."""
        X, Y, weights = self.batch.X, self.batch.Y, self.batch.weights
        spans = row_blocks(Y.shape[1], max(_GROUP_TARGETS, X.shape[1]))
        batches = [Batch(X, Y[:, span], weights) for span in spans] if len(spans) > 1 else []
        return [TallProblem(batch, centre=self.centre) for batch in batches]

    @cached_property
    def unpenalised(self) -> Factor:
        return self.factorise(0.0)

    def factorise(self, alpha: float) -> Factor:
        if self.batch.Y.shape[1] > _GROUP_TARGETS and self.groups:
            with serial_blas():
                factors = [group.factorise(alpha) for group in self.groups]
            if all(np.array_equal(factor.basis, factors[0].basis) for factor in factors):
                return join_targets(factors)
        rows, columns = self.batch.X.shape
        if rows * (columns + self.batch.Y.shape[1] + 4) ** 2 > _SMALL_WORK:
            with serial_blas() if columns >= _THREADED_COLUMNS else nullcontext():
                if (factor := self.plain.factorise(alpha)) is not None:
                    return factor
        return doubled_factor.factorise(self.moments, alpha, centre=self.centre)


def solve_moments(moments: Moments, alphas: Array, *, centre: bool, positive: bool) -> Solution:
    factorise = partial(doubled_factor.factorise, moments, centre=centre)
    return solve_factored(factorise, alphas, positive=positive)


def solve_factored(
    factorise: Callable[[float], Factor], alphas: Array, *, positive: bool = False
) -> Solution:
    """`alphas` holds a penalty for each target."""
    finish = nonnegative.of_factor if positive else Factor.shortest_solution
    first = factor = factorise(float(alphas.min()))
    coef, intercepts = finish(first)
    left = alphas > first.alpha
    while left.any():
        if len(set(alphas[left].tolist())) > _FEW_PENALTIES and not positive:
            near, shrunk = _raise_penalties(factor, alphas)
            near &= left
            coef[:, near], intercepts[near] = shrunk[:, near], factor.intercepts_for(shrunk)[near]
            left &= ~near
        if left.any():
            factor = factorise(float(alphas[left].min()))
            own, (own_coef, own_intercepts) = alphas == factor.alpha, finish(factor)
            coef[:, own], intercepts[own] = own_coef[:, own], own_intercepts[own]
            left &= ~own
    return Solution(coef, intercepts, first.rank, first)


def _raise_penalties(factor: Factor, alphas: Array) -> tuple[Array, Array]:
    """Which targets' penalties are near enough to the factor's, and coefficients for those.

    R'R + delta I is R'(I + delta R⁻ᵀR⁻¹)R. Diagonalising the inverse, not R'R, keeps the digits of
    the small directions, which are the ones that a penalty shrinks.
    """
    coef = np.zeros((factor.features, len(alphas)))
    if factor.rank < factor.features:
        return np.zeros(len(alphas), bool), coef
    with serial_blas(), np.errstate(over="ignore", invalid="ignore"):
        inverse = cholesky.invert(factor.triangle)
        if not np.isfinite(product := inverse.T @ inverse).all():
            return np.zeros(len(alphas), bool), coef
        values, vectors = np.linalg.eigh(product)
        divisors = 1 + np.outer(values, np.maximum(alphas - factor.alpha, 0.0))
        along = vectors.T @ (factor.triangle @ factor.slopes)
        coef[factor.basis] = inverse @ (vectors @ (along / divisors))
    return divisors[-1] < cholesky.HARMLESS_GROWTH, coef
