"""Exact leave-one-out errors of ridge regression, for many penalties from one factorisation.

Let the centred, weighted X be U S V' and the targets b. Penalty alpha leaves the share
k = alpha / (s² + alpha) of each direction unfitted. Row i's residual is then
`outside_i + (U k U'b)_i`, one less its leverage is `free_i + sum of U_i² k`, and their ratio is
its error when it is left out. `outside` and `free` belong to what U does not span.

For wide data and a few penalties, inverting the rows' system for each is quicker than finding U.
"""

from collections.abc import Callable, Iterator
from contextlib import nullcontext
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import linalg

from truefit.compute.blocks import reduce_blocks
from truefit.compute.compile import Array
from truefit.compute.matrices import is_sparse
from truefit.compute.threads import serial_blas
from truefit.solvers.least_squares import cholesky
from truefit.solvers.least_squares.batch import EPSILON, Batch
from truefit.solvers.least_squares.by_rows import RowSystem
from truefit.solvers.least_squares.centred import Centred
from truefit.solvers.least_squares.narrowing import narrow
from truefit.solvers.least_squares.solution import Solution
from truefit.solvers.least_squares.solve import is_tall, solve_by_rows
from truefit.solvers.least_squares.tall import TallProblem, solve_factored

_BLOCK_VALUES = 1 << 17
_THREADED_SIDE = 1000
_MOST_EXPANDED = 1 << 27
_FEW_PENALTIES = 6
_NEARLY_WIDE = 1.5  # rows for each column, up to which the rows' system is the cheaper one
_FEW_DIRECTIONS = 24  # so few cost little by the most careful method
_GRADED = 1e5  # columns whose norms differ by more need the slower SVD that keeps small values
_FULL_LEVERAGE = 1e-11  # a row this close to leverage 1 is alone in some direction
_LEGIBLE = 1e-7  # the most relative error in a row's error, by a worst-case bound
MOST_SPARSE_SIDE = 16_384  # the factorisation is dense: 2 GB at this size

Refit = Callable[[Array], Solution]


class Directions(NamedTuple):
    U: Array
    squares: Array
    doubt: float = 0.0  # the rounding in a share k, where it does not shrink with k


def leave_one_out(
    batch: Batch, alphas: Array, *, centre: bool, errors: Array | None = None
) -> tuple[Array, Refit]:
    """Sums of weighted squared errors (alphas, targets), and a way to refit.

    `errors`, of shape (alphas, rows, targets), receives each error times the root of its weight.
    """
    if is_sparse(batch.X) and min(batch.X.shape) > MOST_SPARSE_SIDE:
        raise ValueError(
            f"leave-one-out is limited to sparse data with at most {MOST_SPARSE_SIDE:,} rows or "
            f"columns, and X has shape {batch.X.shape}; pass cv=5 to use folds"
        )
    rows, columns = batch.present_rows, batch.X.shape[1]
    few = len(alphas) <= _FEW_PENALTIES
    # NumPy's and SciPy's BLAS each have threads, which get in each other's way on small matrices.
    with serial_blas() if min(rows, columns) < _THREADED_SIDE else nullcontext():
        problem = TallProblem(batch, centre=centre)
        refit: Refit = partial(solve_factored, problem.factorise)
        if rows <= columns or (few and _FEW_DIRECTIONS < rows < min(_NEARLY_WIDE * columns, 4096)):
            system = RowSystem(Centred(batch, centre=centre))
            if (found := _wide_errors(system, alphas, few=few)) is not None:
                if errors is not None:
                    errors[:, batch.roots > 0] = found
                return _squared(found), refit if is_tall(batch) else partial(_refit_wide, system)
        for directions in _column_directions(problem, alphas):
            sums = _tall_errors(problem, directions, alphas, errors)
            if not np.isinf(sums).any():
                break
        return sums, refit


def _refit_wide(system: RowSystem, alphas: Array) -> Solution:
    with serial_blas():
        return solve_by_rows(system, alphas)


def _squared(errors: Array) -> Array:
    return np.asarray(np.einsum("ait,ait->at", errors, errors))


def _errors(directions: Directions, along: Array, b: Array, free: Array, alphas: Array) -> Array:
    """(alphas, rows, targets). They are infinite where the directions' doubt would spoil them."""
    U, squares, doubt = directions
    unfitted, leverages = alphas[:, None] / (squares + alphas[:, None]), U * U
    free = free - leverages.sum(axis=1)
    spanned = free < _FULL_LEVERAGE
    free[spanned] = 0.0
    outside = b - U @ along
    outside[spanned] = 0.0
    shrunk, divisors = unfitted[:, :, None] * along, unfitted @ leverages.T + free
    errors = (shrunk[:, :, 0] @ U.T)[:, :, None] if b.shape[1] == 1 else U @ shrunk
    errors += outside
    with np.errstate(invalid="ignore", divide="ignore"):  # a single row has no such error
        errors *= 1 / divisors[:, :, None]
    if doubt > _LEGIBLE * divisors.min(initial=1.0):
        errors[:] = np.inf
    return np.asarray(errors)


def _tall_errors(
    problem: TallProblem, directions: Directions, alphas: Array, errors: Array | None
) -> Array:
    batch, factor = problem.batch, problem.unpenalised
    to_u = np.zeros((factor.features, factor.rank))
    to_u[factor.basis] = linalg.solve_triangular(factor.triangle, directions.U)
    along = directions.U.T @ (factor.triangle @ factor.slopes[:, len(factor.dependent) :])
    x_means, y_means = np.split(factor.means, [factor.features])

    def summarise(rows: slice) -> Array:
        block = batch[rows]
        U = block.X @ to_u - x_means @ to_u if is_sparse(block.X) else (block.X - x_means) @ to_u
        b, roots = block.Y - y_means, block.roots
        if block.weights is not None:
            U, b = U * roots[:, None], b * roots[:, None]
        free = 1.0 - roots**2 / factor.weight * factor.centred
        own = _errors(directions._replace(U=U), along, b, free, alphas)
        if errors is not None:
            errors[:, rows] = own
        return _squared(own)

    width = factor.features + len(alphas) * batch.Y.shape[1]
    block_rows = max(32, min(factor.features, 256), _BLOCK_VALUES // width)
    return reduce_blocks(summarise, len(batch.Y), block_rows)


def _column_directions(problem: TallProblem, alphas: Array) -> Iterator[Directions]:
    """Of the reduced X: by a quick method if one may do, and then by the careful one."""
    X = problem.unpenalised.reduced()[0]
    if len(X) > _FEW_DIRECTIONS and np.abs(X).max() < 1e100:
        if (plain := _from_gram(X @ X.T, alphas)) is not None:
            yield plain
        elif (ridge := problem.factorise(np.sqrt(alphas.min() * alphas.max()))).rank == X.shape[1]:
            # The shares that one penalty fits lie between 0 and 1, however uneven the columns are.
            whitened = X[:, ridge.basis] @ cholesky.invert(ridge.triangle)
            fitted, U = np.linalg.eigh(whitened @ whitened.T)
            fitted = np.clip(fitted, 0.0, 1 - EPSILON)
            scaled = ridge.triangle / np.linalg.norm(ridge.triangle, axis=0)
            doubt = EPSILON * cholesky.error_growth(scaled) * alphas.max() / ridge.alpha
            if doubt < _LEGIBLE:
                yield Directions(U, ridge.alpha * fitted / (1 - fitted), doubt)
    yield _careful_directions(X)


def _from_gram(gram: Array, alphas: Array, dropped: int = 0) -> Directions | None:
    """The eigenvectors after the first `dropped`, unless the small ones drown in rounding."""
    diagonal = np.abs(gram.diagonal())
    if not EPSILON * diagonal.max() < _LEGIBLE * (diagonal.min() + alphas.min()):
        return None
    squares, U = np.linalg.eigh(gram)
    squares, U = np.maximum(squares[dropped:], 0.0), U[:, dropped:]
    sound = len(squares) and EPSILON * squares[-1] < _LEGIBLE * (squares[0] + alphas.min())
    return Directions(U, squares) if sound else None


def _wide_errors(system: RowSystem, alphas: Array, *, few: bool) -> Array | None:
    """None where the columns' Gram matrix will do better."""
    A, directions = system.A, None
    if not (few or len(system.heavy)) and system.noise**2 < _LEGIBLE * alphas.min():
        # Push the direction that centring emptied to the bottom, and drop it.
        empty = ((system.size or 1.0) * system.empty) @ system.empty.T
        directions = _from_gram(system.gram - empty, alphas, system.empty.shape[1])
    if directions is None:
        if (found := _by_inverses(system, alphas)) is not None or A.shape[0] > A.shape[1]:
            return found
        if is_sparse(A.stored) and A.shape[0] * A.shape[1] > _MOST_EXPANDED:
            raise ValueError(
                "some columns of this sparse X are so large beside the smallest alpha that "
                "leave-one-out would lose its digits; scale them, or pass cv=5 to use folds"
            )
        directions = _careful_directions(narrow(A.densified())[0])
    free = 1.0 - A.roots**2 / A.weight * A.centre
    return _errors(directions, directions.U.T @ A.b, A.b, free, alphas)


def _by_inverses(system: RowSystem, alphas: Array) -> Array | None:
    errors = np.empty((len(alphas), *system.A.b.shape))
    for place in np.argsort(alphas):  # the least is the likeliest to fail
        factor = system.factorise(alphas[place])
        if factor is None or (found := factor.leave_one_out()) is None:
            return None
        errors[place] = found
    return errors


def _careful_directions(matrix: Array) -> Directions:
    """Each is accurate even where the columns' sizes differ by many powers of ten."""
    sizes = np.abs(matrix).max(axis=0, initial=0.0)
    if not sizes.any() or sizes.max() < _GRADED * sizes[sizes > 0].min():
        U, values, _ = np.linalg.svd(matrix, full_matrices=False)
        return Directions(U, values**2)
    flipped = matrix.shape[0] < matrix.shape[1]  # Jacobi's method wants a tall matrix
    values, U, V, work, _, _ = linalg.lapack.dgejsv(matrix.T if flipped else matrix, joba=2)
    return Directions(V if flipped else U, (values * (work[0] / work[1])) ** 2)
