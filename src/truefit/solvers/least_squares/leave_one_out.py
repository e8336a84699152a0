"""Exact leave-one-out errors of ridge regression, for many penalties from one factorisation.

Let the centred, weighted X be U S V' and the targets b. Penalty alpha leaves the share
k = alpha / (s² + alpha) of each direction unfitted. Row i's residual is then
`outside_i + (U k U'b)_i`, one less its leverage is `free_i + sum of U_i² k`, and their ratio is
its error when it is left out. `outside` and `free` belong to what U does not span.
"""

from collections.abc import Callable
from contextlib import nullcontext
from functools import partial

import numpy as np
from scipy import linalg

from truefit.compute.blocks import row_blocks
from truefit.compute.compile import Array
from truefit.compute.matrices import is_sparse
from truefit.compute.threads import parallel_map, serial_blas
from truefit.solvers.least_squares import wide
from truefit.solvers.least_squares.batch import Batch
from truefit.solvers.least_squares.plain_factor import HARMLESS_GROWTH, REFINABLE_GROWTH
from truefit.solvers.least_squares.solve import Solution, TallProblem, solve_factored, solve_wide

_BLOCK_VALUES = 1 << 17
_THREADED_SIDE = 1000
_MOST_EXPANDED = 1 << 27
_GRADED = 1e5  # columns whose norms differ by more need the slower SVD that keeps small values
_FULL_LEVERAGE = 1e-11  # a row this close to leverage 1 is alone in some direction
MOST_SPARSE_SIDE = 16_384  # the factorisation is dense: 2 GB at this size


def leave_one_out(
    batch: Batch, alphas: Array, *, centre: bool
) -> tuple[Array, Callable[[Array], Solution]]:
    """Errors (alphas, rows, targets), each times the root of its weight, and a way to refit."""
    if is_sparse(batch.X) and min(batch.X.shape) > MOST_SPARSE_SIDE:
        raise ValueError(
            f"leave-one-out is limited to sparse data with at most {MOST_SPARSE_SIDE:,} rows or "
            f"columns, and X has shape {batch.X.shape}; pass cv=5 to use folds"
        )
    # NumPy's and SciPy's BLAS each have threads, which get in each other's way on small matrices.
    with serial_blas() if min(batch.X.shape) < _THREADED_SIDE else nullcontext():
        return _leave_one_out(batch, alphas, centre)


def _leave_one_out(
    batch: Batch, alphas: Array, centre: bool
) -> tuple[Array, Callable[[Array], Solution]]:
    if batch.X.shape[1] < batch.present_rows:
        problem = TallProblem(batch, centre=centre)
        return _tall_errors(problem, alphas), partial(solve_factored, problem.factorise)
    A = wide.Centred(batch, centre=centre)
    errors = np.zeros((len(alphas), *batch.Y.shape))
    U, squares = _row_directions(A, alphas.min())
    free = 1.0 - A.roots**2 / A.weight * centre
    errors[:, batch.roots > 0] = _errors(U, squares, U.T @ A.b, A.b, free, alphas)
    return errors, partial(solve_wide, A)


def _errors(U: Array, squares: Array, along: Array, b: Array, free: Array, alphas: Array) -> Array:
    unfitted, leverages = alphas / (squares[:, None] + alphas), U * U
    free = free - leverages.sum(axis=1)
    spanned = free < _FULL_LEVERAGE
    free[spanned] = 0.0
    outside = np.where(spanned[:, None], 0.0, b - U @ along)
    shrunk = (unfitted[:, :, None] * along[:, None]).reshape(len(along), len(alphas) * b.shape[1])
    errors = (U @ shrunk).reshape(len(b), len(alphas), -1).swapaxes(0, 1) + outside
    with np.errstate(invalid="ignore"):  # a single row has no leave-one-out error
        errors /= (unfitted.T @ leverages.T + free)[:, :, None]
    return np.asarray(errors)


def _tall_errors(problem: TallProblem, alphas: Array) -> Array:
    batch, factor = problem.batch, problem.factorise(0.0)
    X, Y = factor.reduced()
    rotation, squares = _directions(X)
    to_u = np.zeros((factor.features, factor.rank))
    to_u[factor.basis] = linalg.solve_triangular(factor.triangle, rotation)
    along, (x_means, y_means) = rotation.T @ Y, np.split(factor.means, [factor.features])
    errors = np.empty((len(alphas), *batch.Y.shape))

    def fill(rows: slice) -> None:
        block = batch[rows]
        U = block.X @ to_u - x_means @ to_u if is_sparse(block.X) else (block.X - x_means) @ to_u
        roots = block.roots[:, None]
        U *= roots
        free = 1.0 - roots[:, 0] ** 2 / factor.weight * factor.centred
        errors[:, rows] = _errors(U, squares, along, (block.Y - y_means) * roots, free, alphas)

    block_rows = max(256, _BLOCK_VALUES // (factor.features + errors[:, 0].size))
    parallel_map(fill, row_blocks(len(batch.Y), block_rows))
    return errors


def _row_directions(A: wide.Centred, least_alpha: float) -> tuple[Array, Array]:
    """U and s² of wide data."""
    gram, size = A.row_gram
    if size < REFINABLE_GROWTH * least_alpha:
        # Push the direction that centring emptied to the bottom, and drop it.
        empty = np.outer(A.roots, A.roots * (A.centre * (size or 1.0) / A.weight))
        squares, U = linalg.eigh(gram - empty, driver="evd")
        return U[:, int(A.centre) :], np.maximum(squares[int(A.centre) :], 0.0)
    if is_sparse(A.stored) and A.shape[0] * A.shape[1] > _MOST_EXPANDED:
        raise ValueError(
            "some columns of this sparse X are so large beside the smallest alpha that "
            "leave-one-out would lose its digits; scale them, or pass cv=5 to use folds"
        )
    return _directions(wide.narrow(A.densified())[0])


def _directions(matrix: Array) -> tuple[Array, Array]:
    """U and s², each accurate even where the columns' sizes differ by many powers of ten."""
    sizes = np.abs(matrix).max(axis=0, initial=0.0)
    if not sizes.any() or sizes.max() < _GRADED * sizes[sizes > 0].min():
        if 0 < len(matrix) <= len(sizes) and sizes.max() < 1e100:
            squares, U = np.linalg.eigh(matrix @ matrix.T)  # thrice as quick, if it is enough
            if squares[0] * HARMLESS_GROWTH * len(squares) > squares[-1]:
                return U, squares
        U, values, _ = np.linalg.svd(matrix, full_matrices=False)
        return U, values**2
    flipped = matrix.shape[0] < matrix.shape[1]  # Jacobi's method wants a tall matrix
    values, U, V, work, _, _ = linalg.lapack.dgejsv(matrix.T if flipped else matrix, joba=2)
    return V if flipped else U, (values * (work[0] / work[1])) ** 2
