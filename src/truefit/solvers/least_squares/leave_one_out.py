"""Exact leave-one-out errors of ridge regression, for many penalties (Rifkin and Lippert 2007).

Let the centred, weighted X be U S V' and the targets b. Penalty alpha leaves the share
k = alpha / (s² + alpha) of each direction unfitted. Row i's residual is then
`outside_i + (U k U'b)_i`, one less its leverage is `free_i + sum of U_i² k`, and their ratio is
its error when it is left out. `outside` and `free` belong to what U does not span.

For a row with a wild value, both terms of the ratio are lost in rounding. `held_out.py` fits the
other rows without such rows instead.
"""

from contextlib import nullcontext
from typing import NamedTuple

import numpy as np
from scipy import linalg

from truefit.compute.blocks import row_blocks
from truefit.compute.compile import Array
from truefit.compute.matrices import is_sparse
from truefit.compute.threads import parallel_map, serial_blas
from truefit.solvers.centred import CentredSystem
from truefit.solvers.least_squares import cholesky
from truefit.solvers.least_squares.factor import Factor
from truefit.solvers.least_squares.held_out import held_out_errors, rotated
from truefit.solvers.least_squares.narrowing import narrow
from truefit.solvers.least_squares.passes import Passes
from truefit.solvers.least_squares.row_gram import RowGram
from truefit.solvers.rank import EPSILON

_BLOCK_VALUES = 1 << 17  # a block's products stay in the cache
_THREADED_SIDE = 1000  # below this, NumPy's and SciPy's BLAS threads get in each other's way
_MOST_SPARSE_SIDE = 16_384  # the factorisation is dense: 2 GB at this size
_MOST_EXPANDED = 1 << 27  # values of wide sparse data that may be made dense
_FEW_DIRECTIONS = 24  # so few cost little by the most careful method
_MOST_SQUARED = 1e100  # larger values might overflow a Gram matrix
_GRADED = 1e5  # columns whose norms differ by more need the slower SVD that keeps small values
_MOST_ERROR = 1e-7  # relative, in a row's error, by a worst-case bound
_HIGH_LEVERAGE = 0.01  # one less the leverage: above this, a refit would gain few digits
_LEAST_SHARE = 1e-9  # of the largest k, for a sum of U_i² k to keep its digits


class Spectrum(NamedTuple):
    U: Array
    squares: Array
    error_bound: float = 0.0  # on the rounding in a share k, where it does not shrink with k


def leave_one_out(passes: Passes, alphas: Array, errors: Array | None = None) -> Array:
    """Sums of weighted squared errors, (alphas, targets).

    `errors`, of shape (alphas, rows, targets), receives each error times the root of its weight.
    """
    design = passes.design
    if is_sparse(design.X) and min(design.X.shape) > _MOST_SPARSE_SIDE:
        raise ValueError(
            f"leave-one-out is limited to sparse data with at most {_MOST_SPARSE_SIDE:,} rows or "
            f"columns, and X has shape {design.X.shape}; pass cv=5 to use folds"
        )
    with serial_blas() if min(design.X.shape) < _THREADED_SIDE else nullcontext():
        if design.weighted_rows > design.columns:
            return _tall_sums(passes, alphas, errors)
        found = _wide_errors(passes, alphas)
    if errors is not None:
        errors[:, design.roots > 0] = found
    return _sums_of_squares(found)


def _sums_of_squares(errors: Array) -> Array:
    return np.asarray(np.einsum("ait,ait->at", errors, errors))


def _spectral_errors(
    spectrum: Spectrum, along: Array, outside: Array | float, free: Array | float, alphas: Array
) -> tuple[Array, Array]:
    """The errors (alphas, rows, targets), and one less each leverage. `along` is U'b."""
    U = spectrum.U
    unfitted = alphas[:, None] / (spectrum.squares + alphas[:, None])
    divisors = unfitted @ (U * U).T + free
    shrunk = unfitted[:, :, None] * along
    errors = (shrunk[:, :, 0] @ U.T)[:, :, None] if along.shape[1] == 1 else U @ shrunk
    errors += outside
    with np.errstate(invalid="ignore", divide="ignore"):  # a single row has no such error
        errors *= 1 / divisors[:, :, None]
    return errors, divisors


def _tall_sums(passes: Passes, alphas: Array, errors: Array | None) -> Array:
    design = passes.design
    factor = passes.factorise(0.0)
    X, Y = factor.reduced()
    spectrum = _column_spectrum(passes, X, alphas)
    to_u = np.zeros((factor.features, factor.rank))
    to_u[factor.basis] = linalg.solve_triangular(factor.triangle, spectrum.U)
    along = spectrum.U.T @ Y
    x_means, y_means = np.split(factor.means, [factor.features])
    error_bound = spectrum.error_bound + EPSILON * (factor.rank + _condition(factor))
    least_divisor = min(error_bound / _MOST_ERROR, _HIGH_LEVERAGE)

    def errors_of(rows: Array | slice) -> tuple[Array, Array]:
        """The rows' errors, and whether each (alpha, row) is lost in rounding."""
        block = design.take(rows)
        U = block.X @ to_u - x_means @ to_u if is_sparse(block.X) else (block.X - x_means) @ to_u
        b = block.targets - y_means
        roots = block.roots
        if block.weights is not None:
            U *= roots[:, None]
            b *= roots[:, None]
        free = 1.0 - np.einsum("ij,ij->i", U, U)
        if factor.centred:
            free -= roots**2 / factor.weight
        own, divisors = _spectral_errors(spectrum._replace(U=U), along, b - U @ along, free, alphas)
        return own, divisors < least_divisor

    def summarise(rows: slice) -> tuple[Array, Array]:
        """The sums over the sound rows, and the numbers of the others."""
        own, lost = errors_of(rows)
        unsound = np.flatnonzero(lost.any(axis=0))
        own[:, unsound] = 0.0
        if errors is not None:
            errors[:, rows] = own
        return _sums_of_squares(own), rows.start + unsound

    width = factor.features + len(alphas) * passes.targets
    block_rows = max(32, min(factor.features, 256), _BLOCK_VALUES // width)
    sums, numbers = zip(*parallel_map(summarise, row_blocks(design.rows, block_rows)), strict=True)
    held = np.concatenate(numbers)
    if not len(held):
        return np.asarray(np.sum(sums, axis=0))
    own, lost = errors_of(held)
    redone = lost.any(axis=1)
    own[redone] = held_out_errors(passes, held, alphas[redone])
    if errors is not None:
        errors[:, held] = own
    return np.asarray(np.sum(sums, axis=0) + _sums_of_squares(own))


def _condition(factor: Factor) -> float:
    """Of the Gram matrix of the basis, at unit columns."""
    if not factor.rank:
        return 1.0
    return cholesky.estimate_condition(factor.triangle / np.abs(factor.triangle).max(axis=0))


def _column_spectrum(passes: Passes, X: Array, alphas: Array) -> Spectrum:
    """Of the reduced X, by the quickest method that keeps the small directions."""
    found = None
    if len(X) > _FEW_DIRECTIONS and np.abs(X).max() < _MOST_SQUARED:
        found = _gram_spectrum(X @ X.T, alphas) or _whitened_spectrum(passes, X, alphas)
    return found or _careful_spectrum(X)


def _whitened_spectrum(passes: Passes, X: Array, alphas: Array) -> Spectrum | None:
    """The shares that one penalty fits lie between 0 and 1, however uneven the columns are."""
    ridge = passes.factorise(np.sqrt(alphas.min() * alphas.max()))
    error_bound = EPSILON * _condition(ridge) * alphas.max() / ridge.alpha
    if ridge.rank < X.shape[1] or not error_bound < _MOST_ERROR * _HIGH_LEVERAGE:
        return None
    whitened = X[:, ridge.basis] @ cholesky.invert(ridge.triangle)
    fitted, U = np.linalg.eigh(whitened @ whitened.T)
    fitted = np.clip(fitted, 0.0, 1 - EPSILON)
    return Spectrum(U, ridge.alpha * fitted / (1 - fitted), error_bound)


def _gram_spectrum(gram: Array, alphas: Array, dropped: int = 0) -> Spectrum | None:
    """The eigenvectors after the first `dropped`, unless the small ones drown in rounding."""
    diagonal = np.abs(gram.diagonal())
    if not EPSILON * diagonal.max() < _MOST_ERROR * (diagonal.min() + alphas.min()):
        return None
    squares, U = np.linalg.eigh(gram)
    squares = np.maximum(squares[dropped:], 0.0)
    sound = len(squares) and EPSILON * squares[-1] < _MOST_ERROR * (squares[0] + alphas.min())
    return Spectrum(U[:, dropped:], squares) if sound else None


def _careful_spectrum(matrix: Array) -> Spectrum:
    """Accurate however much the columns' sizes differ (Drmač and Veselić 2008)."""
    sizes = np.abs(matrix).max(axis=0, initial=0.0)
    if not sizes.any() or sizes.max() < _GRADED * sizes[sizes > 0].min():
        U, values, _ = np.linalg.svd(matrix, full_matrices=False)
        return Spectrum(U, values**2)
    flipped = matrix.shape[0] < matrix.shape[1]  # Jacobi's method wants a tall matrix
    values, U, V, work, _, info = linalg.lapack.dgejsv(matrix.T if flipped else matrix, joba=2)
    if info:
        raise np.linalg.LinAlgError(
            f"the SVD behind leave-one-out failed (LAPACK's dgejsv gave info={info}); bring the "
            "columns of X to like sizes, or pass cv=5 to use folds"
        )
    return Spectrum(V if flipped else U, (values * (work[0] / work[1])) ** 2)


def _wide_errors(passes: Passes, alphas: Array) -> Array:
    """Of the rows that have weight."""
    A = passes.centred
    spectrum = _row_spectrum(passes.row_gram, alphas)
    if spectrum is None:
        errors = _errors_by_inverses(passes.row_gram, alphas)
        if errors is not None:
            return errors
        _require_expandable(A)
        spectrum = _careful_spectrum(narrow(A)[0])
    along = spectrum.U.T @ A.b
    spanned = np.hstack([A.emptied, spectrum.U])
    if spanned.shape[1] == len(spanned):  # nothing lies outside
        errors, divisors = _spectral_errors(spectrum, along, 0.0, 0.0, alphas)
        largest_shares = alphas / (spectrum.squares.min(initial=np.inf) + alphas)
        lost = divisors < _LEAST_SHARE * largest_shares[:, None]
    else:
        free = 1.0 - np.square(spanned).sum(axis=1)
        errors, divisors = _spectral_errors(spectrum, along, A.b - spectrum.U @ along, free, alphas)
        lost = divisors < EPSILON * len(spanned) / _MOST_ERROR
    if lost.any():
        _require_expandable(A)
        redone = np.flatnonzero(lost.any(axis=1))
        held = np.flatnonzero(lost.any(axis=0))
        errors[np.ix_(redone, held)] = held_out_errors(rotated(passes), held, alphas[redone])
    return errors


def _require_expandable(A: CentredSystem) -> None:
    if is_sparse(A.stored) and A.shape[0] * A.shape[1] > _MOST_EXPANDED:
        raise ValueError(
            "some columns of this sparse X are so large beside the smallest alpha that "
            "leave-one-out would lose its digits; scale them, or pass cv=5 to use folds"
        )


def _row_spectrum(gram: RowGram, alphas: Array) -> Spectrum | None:
    if len(gram.heavy) or not gram.noise**2 < _MOST_ERROR * alphas.min():
        return None
    # Push the direction that centring emptied to the bottom, and drop it.
    emptied = gram.A.emptied
    pushed = gram.matrix - ((gram.size or 1.0) * emptied) @ emptied.T
    return _gram_spectrum(pushed, alphas, emptied.shape[1])


def _errors_by_inverses(gram: RowGram, alphas: Array) -> Array | None:
    """A factorisation for each penalty, which can keep heavy columns apart."""
    errors = np.empty((len(alphas), *gram.A.b.shape))
    for place in np.argsort(alphas):  # the least is the likeliest to fail
        factor = gram.factorise(alphas[place])
        found = factor.leave_one_out() if factor else None
        if found is None:
            return None
        errors[place] = found
    return errors
