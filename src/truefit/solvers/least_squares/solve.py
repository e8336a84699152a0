"""Minimise sum of w (y - b - x'c)² + alpha |c|² for each target, by the quickest sound route.

Among equally good coefficients c, the shortest is returned. The intercept b is not penalised.
"""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from truefit.compute.blocks import row_blocks
from truefit.compute.compile import Array
from truefit.compute.matrices import is_sparse
from truefit.compute.threads import serial_blas
from truefit.solvers.least_squares import doubled_factor, iterative, wide
from truefit.solvers.least_squares.batch import Batch, choose_units
from truefit.solvers.least_squares.factor import Factor, join_targets
from truefit.solvers.least_squares.moments import Moments, summarise
from truefit.solvers.least_squares.plain_factor import PlainGram

SPARSE_GRAM_SIDE = (
    2048  # past this, factorising a Gram matrix of sparse data is slower than iterating
)
_SMALL_WORK = 1_000_000  # rows x columns² up to which doubled precision costs no more than plain
_GROUP_TARGETS = 96
_FEW_COLUMNS = 128  # a Gram matrix of so few is cheap, however few the rows
_THREADED_COLUMNS = 64  # from here on, BLAS would start threads that then spin


@dataclass(frozen=True)
class Solution:
    coef: Array  # (features, targets)
    intercepts: Array
    rank: int | None = None  # iteration does not find it
    factor: Factor | None = None  # wide data has none
    steps: int = 0
    converged: bool = True
    rows: int = 0  # these stand in for the factor, to give singular values
    row_gram: Array | None = None
    narrowed_values: Array | None = None

    def singular_values(self) -> Array | None:
        """Of the centred, weighted X, largest first, without those that are zero."""
        if self.factor is not None:
            return np.asarray(np.linalg.svd(self.factor.reduced()[0], compute_uv=False))
        if self.row_gram is not None:
            return np.asarray(np.sqrt(np.linalg.eigvalsh(self.row_gram)[::-1][: self.rank]))
        return self.narrowed_values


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


def is_tall(batch: Batch, *, positive: bool = False) -> bool:
    """Whether the Gram matrix of the columns is the way to solve it."""
    columns = batch.X.shape[1]
    if columns <= (SPARSE_GRAM_SIDE if positive else _FEW_COLUMNS):
        return True
    return columns <= batch.present_rows and not (is_sparse(batch.X) and columns > SPARSE_GRAM_SIDE)


def solve(batch: Batch, alphas: Array, *, centre: bool, positive: bool = False) -> Solution:
    """`alphas` holds a penalty for each target."""
    if is_tall(batch, positive=positive and (is_sparse(batch.X) or bool(alphas.any()))):
        return solve_factored(
            TallProblem(batch, centre=centre).factorise, alphas, positive=positive
        )
    with serial_blas():
        values = batch.X.data if is_sparse(batch.X) else np.asarray(batch.X)
        reach = max(float(values.max(initial=0)), -float(values.min(initial=0)))
        if not (0 < reach < 1e-100 or 1e100 < reach < np.inf):
            return solve_wide(wide.Centred(batch, centre=centre), alphas, positive=positive)
        # Squares would leave the range of float64.
        A = wide.Centred(replace(batch, X=batch.X[:] / reach), centre=centre)
        with np.errstate(over="ignore"):
            found = solve_wide(A, np.minimum(alphas / reach / reach, 1e300), positive=positive)
        values = found.singular_values()
        values = None if values is None else values * reach
        return replace(found, coef=found.coef / reach, row_gram=None, narrowed_values=values)


def solve_moments(moments: Moments, alphas: Array, *, centre: bool, positive: bool) -> Solution:
    factorise = partial(doubled_factor.factorise, moments, centre=centre)
    return solve_factored(factorise, alphas, positive=positive)


def solve_factored(
    factorise: Callable[[float], Factor], alphas: Array, *, positive: bool = False
) -> Solution:
    finish = _nonnegative_solution if positive else Factor.shortest_solution
    first, *others = sorted(set(alphas.tolist()))
    factor = factorise(first)
    coef, intercepts = finish(factor)
    for alpha in others:
        own_coef, own_intercepts = finish(factorise(alpha))
        coef = np.where(alphas == alpha, own_coef, coef)
        intercepts = np.where(alphas == alpha, own_intercepts, intercepts)
    return Solution(coef, intercepts, factor.rank, factor)


def _nonnegative_solution(factor: Factor) -> tuple[Array, Array]:
    coef, intercepts = factor.shortest_solution()
    if (coef >= 0).all():
        return coef, intercepts
    coef = _nonnegative(*factor.reduced())
    return coef, factor.intercepts_for(coef)


def _nonnegative(A: Array, B: Array) -> Array:
    from scipy.optimize import nnls

    scale = np.abs(A).max(axis=0)
    scale[scale == 0] = 1.0
    scaled = A / scale
    return np.column_stack([nnls(scaled, b, maxiter=30 * len(scale))[0] / scale for b in B.T])


def solve_wide(A: wide.Centred, alphas: Array, *, positive: bool = False) -> Solution:
    rows, dense = A.shape[0], not is_sparse(A.stored)
    if positive:
        if dense and not alphas.any():
            coef = _nonnegative(A.stored, A.b)
            return Solution(coef, A.intercepts_for(coef))
        return _iterated(iterative.iterate_nonnegative, A, alphas)
    if dense or rows <= SPARSE_GRAM_SIDE:
        coef = np.empty((A.shape[1], len(alphas)))
        for alpha in np.unique(alphas):
            part = wide.solve_by_rows(A, alpha, A.b[:, alphas == alpha])
            if part is None:
                break
            coef[:, alphas == alpha] = part
        else:
            return Solution(
                coef, A.intercepts_for(coef), rows - A.centre, rows=rows, row_gram=A.row_gram[0]
            )
    if not dense:
        return _iterated(iterative.iterate, A, alphas)
    features, rotation = wide.narrow(A)
    coef = np.zeros((A.shape[1], len(alphas)))
    if features.size:
        narrowed = TallProblem(Batch(features, A.b), centre=False)
        coef = rotation @ solve_factored(narrowed.factorise, alphas).coef
    values = np.linalg.svd(features, compute_uv=False)
    return Solution(coef, A.intercepts_for(coef), len(values), rows=rows, narrowed_values=values)


def _iterated(
    method: Callable[[wide.Centred, float, Array], iterative.Iterated],
    A: wide.Centred,
    alphas: Array,
) -> Solution:
    runs = [method(A, alpha, b) for alpha, b in zip(alphas, A.b.T, strict=True)]
    coef = np.column_stack([run.coef for run in runs])
    steps, converged = max(run.steps for run in runs), all(run.converged for run in runs)
    return Solution(coef, A.intercepts_for(coef), steps=steps, converged=converged)
