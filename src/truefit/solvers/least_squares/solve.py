"""Minimise sum of w (y - b - x'c)² + alpha |c|² for each target, by the quickest sound route.

Among equally good coefficients c, the shortest is returned. The intercept b is not penalised.

    data                            first route                     its solution keeps
    tall                            `tall.py`                       a factor and the rank
    wide                            `by_rows.py`, or `narrowing.py` the rank
    sparse, long on both sides      `iterative.py`                  neither

Sparse data of middling size iterates briefly first, if that is cheaper. It then keeps neither, so
with no penalty this is tried only past `_SPARSE_GRAM_SIDE` columns.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from truefit.compute.compile import Array
from truefit.compute.matrices import is_sparse
from truefit.compute.threads import serial_blas
from truefit.solvers.least_squares import nonnegative
from truefit.solvers.least_squares.batch import Batch
from truefit.solvers.least_squares.by_rows import RowSystem
from truefit.solvers.least_squares.centred import Centred
from truefit.solvers.least_squares.iterative import MOST_STEPS, Iterated, Iteration
from truefit.solvers.least_squares.narrowing import narrow
from truefit.solvers.least_squares.solution import Solution
from truefit.solvers.least_squares.tall import TallProblem, solve_factored

_SPARSE_GRAM_SIDE = 2048  # past this, sparse data gets no Gram matrix
_SPARSE_DIRECT_SIDE = 256  # up to this, it is never iterated
_FEW_COLUMNS = 128  # a Gram matrix of so few is cheap, however few the rows
_MOST_NARROWED = 1 << 20  # values of sparse data that may be made dense, as a last resort
_LEAST_TRIAL = 40  # steps: even easy data needs about so many
_PROVED_ERROR = 1e-8  # of the coefficients' length, for an iteration to stand in for a factor


def solve(batch: Batch, alphas: Array, *, centre: bool, positive: bool = False) -> Solution:
    """`alphas` holds a penalty for each target."""
    if not is_tall(batch, bounded=positive and is_sparse(batch.X)):
        return _solve_centred(batch, alphas, centre, positive)
    if not positive and _trial_steps(batch.X, alphas):
        with serial_blas():
            A = Centred(batch, centre=centre)
            if A.units() == (1, 1) and (found := _iterate_briefly(A, alphas)):
                return found
    return solve_factored(TallProblem(batch, centre=centre).factorise, alphas, positive=positive)


def is_tall(batch: Batch, *, bounded: bool = False) -> bool:
    """Whether the columns have a Gram matrix that is worth making."""
    columns = batch.X.shape[1]
    if is_sparse(batch.X) and columns > _SPARSE_GRAM_SIDE:
        return False
    return bounded or columns <= max(_FEW_COLUMNS, batch.present_rows)


def _trial_steps(X: Any, alphas: Array) -> int:
    """How many steps for each target would cost as much as a Gram matrix, if that is enough."""
    side, length = sorted(X.shape)
    if not is_sparse(X) or side <= _SPARSE_DIRECT_SIDE:
        return 0
    if not alphas.all() and X.shape[1] <= _SPARSE_GRAM_SIDE:
        return 0
    direct = side**3 / 200 + 3 * side**2 + X.nnz**2 / length / 2  # in nanoseconds, roughly
    steps = int(direct / len(alphas) / (X.nnz / 2 + 10_000))
    return steps if steps >= _LEAST_TRIAL else 0


def _iterate_briefly(A: Centred, alphas: Array) -> Solution | None:
    """The solution, if the trial steps reach it and what they leave proves it."""
    if not (steps := _trial_steps(A.stored, alphas)):
        return None
    iteration, runs = Iteration(A, steps), []
    for alpha, b in zip(alphas, A.b.T, strict=True):
        run = iteration.solve(alpha, b) if alpha > 0 else iteration.interpolate(b)
        runs.append(run)
        # No direction is flatter than alpha, and an exact fit leaves a flat one nothing to explain.
        error = run.gradient / alpha if alpha > 0 else 0.0
        if not (run.converged and error <= _PROVED_ERROR * np.linalg.norm(run.coef)):
            return None
    return _from_runs(A, runs)


def _solve_centred(batch: Batch, alphas: Array, centre: bool, positive: bool) -> Solution:
    finish = _solve_nonnegative if positive else _solve_wide
    with serial_blas():
        A = Centred(batch, centre=centre)
        x_unit, y_unit = A.units()
        if x_unit == y_unit == 1:
            return finish(A, alphas)
        A = Centred(Batch(batch.X[:] / x_unit, batch.Y / y_unit, batch.weights), centre=centre)
        with np.errstate(over="ignore"):
            found = finish(A, np.minimum(alphas / x_unit / x_unit, 1e300))
    return replace(
        found,
        coef=found.coef * (y_unit / x_unit),
        intercepts=found.intercepts * y_unit,
        root=None if found.root is None else found.root * x_unit,
    )


def _solve_wide(A: Centred, alphas: Array) -> Solution:
    rows, columns = A.shape
    if is_sparse(A.stored) and rows > _SPARSE_GRAM_SIDE:
        return _iterate(A, alphas)
    found = _iterate_briefly(A, alphas) or solve_by_rows(RowSystem(A), alphas)
    if is_sparse(A.stored) and rows > _SPARSE_DIRECT_SIDE and columns > _SPARSE_GRAM_SIDE:
        return replace(found, rank=None, root=None)  # whichever route it took
    return found


def solve_by_rows(system: RowSystem, alphas: Array) -> Solution:
    """Through the system where that is sound, and otherwise by a slower route."""
    A, found = system.A, system.solve(alphas)
    if found is not None:
        coef, root = found
        rank = None if root is None else A.shape[0] - system.empty.shape[1]
        return Solution(coef, A.intercepts_for(coef), rank, root=root)
    if is_sparse(A.stored) and A.shape[0] * A.shape[1] > _MOST_NARROWED:
        return _iterate(A, alphas)
    features, rotation = narrow(A.densified())
    coef = np.zeros((A.shape[1], len(alphas)))
    if features.size:
        narrowed = TallProblem(Batch(features, A.b), centre=False)
        coef = rotation @ solve_factored(narrowed.factorise, alphas).coef
    return Solution(coef, A.intercepts_for(coef), features.shape[1], root=features)


def _iterate(A: Centred, alphas: Array) -> Solution:
    return _from_runs(A, map(Iteration(A, MOST_STEPS).solve, alphas, A.b.T))


def _solve_nonnegative(A: Centred, alphas: Array) -> Solution:
    if not (is_sparse(A.stored) or alphas.any()):
        coef = nonnegative.by_active_set(A.stored, A.b)
        return Solution(coef, A.intercepts_for(coef))
    found = [nonnegative.by_rows(A, alpha, b) for alpha, b in zip(alphas, A.b.T, strict=True)]
    if all(coef is not None for coef in found):
        return _from_runs(A, (Iterated(coef, 0, True) for coef in found if coef is not None))
    if A.shape[1] <= _SPARSE_GRAM_SIDE:
        return solve_factored(
            TallProblem(A.batch, centre=A.centre).factorise, alphas, positive=True
        )
    return _from_runs(A, map(partial(nonnegative.iterate, A), alphas, A.b.T))


def _from_runs(A: Centred, runs: Iterable[Iterated]) -> Solution:
    coefs, steps, converged, _ = zip(*runs, strict=True)
    coef = np.column_stack(coefs)
    return Solution(coef, A.intercepts_for(coef), steps=max(steps), converged=all(converged))
