"""Least squares with more columns than a Gram matrix of the columns can serve.

With A the centred, weighted X, the shortest solution is A'u where (AA' + alpha I) u = b. That
n x n system is used where it is well conditioned. Otherwise a dense A is rotated down to n
columns, and a sparse one is solved by iteration.
"""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import linalg, sparse
from scipy.linalg import lapack

from truefit.compute.blocks import reduce_blocks
from truefit.compute.compile import REORDER, Array, kernel
from truefit.compute.matrices import Compressed, NotFiniteError, compressed, is_sparse, round_up
from truefit.compute.simd import LANES
from truefit.solvers.least_squares.batch import EPSILON, Batch, Units
from truefit.solvers.least_squares.factor import noise_levels
from truefit.solvers.least_squares.plain_factor import REFINABLE_GROWTH, error_growth
from truefit.solvers.least_squares.plain_sums import gram_matrix

_THREAD_VALUES = 200_000


class Centred:
    """A = diag(roots) (X - means) and b likewise, over the rows that have weight.

    A is `stored - outer(roots, unsubtracted)`: sparse columns keep their zeros.
    """

    def __init__(self, batch: Batch, *, centre: bool) -> None:
        values = batch.X.data if is_sparse(batch.X) else np.asarray(batch.X)
        if not (np.isfinite(values).all() and np.isfinite(batch.Y).all()):
            raise NotFiniteError
        self.batch, self.rounding, self.centre = batch, batch.rounding, centre
        if batch.present_rows < len(batch.Y):
            batch = batch[np.flatnonzero(batch.roots)]
        self.roots = roots = batch.roots
        self.shape, self.weight = batch.X.shape, float(roots @ roots)
        shares = roots**2 / self.weight * centre
        self.b, self.target_means = _centre(batch.Y, shares)
        self.b *= roots[:, None]
        if is_sparse(batch.X):
            X = sparse.csr_array(batch.X, dtype=np.float64)
            self.means = shares @ X
            full, values = np.bincount(X.indices, minlength=X.shape[1]) == X.shape[0], X.data
            if full.any():
                values = values - (self.means * full)[X.indices]
            if batch.weights is not None:
                values = values * np.repeat(roots, np.diff(X.indptr))
            self.stored: Any = sparse.csr_array((values, X.indices, X.indptr), shape=X.shape)
            self.unsubtracted = (shares / roots) @ self.stored
        else:
            self.stored, self.means = _centre(np.asarray(batch.X), shares)
            if batch.weights is not None:
                self.stored *= roots[:, None]
            self.unsubtracted = np.zeros(self.shape[1])

    def densified(self) -> "Centred":
        if not is_sparse(self.stored):
            return self
        return Centred(replace(self.batch, X=self.batch.X.toarray()), centre=self.centre)

    def times(self, coef: Array) -> Array:
        return np.asarray(
            self.stored @ coef - np.multiply.outer(self.roots, self.unsubtracted @ coef)
        )

    def transposed_times(self, u: Array) -> Array:
        return np.asarray(self.stored.T @ u - np.multiply.outer(self.unsubtracted, self.roots @ u))

    def there_and_back(self, coef: Array, image: Array) -> Array:
        """Put A coef in `image` and return A' image, in one pass over a sparse A."""
        level, back = float(self.unsubtracted @ coef), np.zeros(len(coef))

        def summarise(rows: slice) -> Array:
            own = back if rows.start == 0 else np.zeros(len(coef))
            _there_and_back(
                self._compressed, self.roots, level, coef, rows.start, rows.stop, image, own
            )
            return own

        shared = self.stored.nnz > max(_THREAD_VALUES, 8 * len(coef))
        back = reduce_blocks(summarise, len(image), len(image) // 4 + 1 if shared else len(image))
        return np.asarray(back - self.unsubtracted * (self.roots @ image))

    @cached_property
    def _compressed(self) -> Compressed:
        return compressed(self.stored)

    @cached_property
    def norms(self) -> Array:
        """Of the columns of A."""
        if is_sparse(self.stored):
            squares = np.bincount(self.stored.indices, self.stored.data**2, self.shape[1])
        else:
            squares = np.einsum("ij,ij->j", self.stored, self.stored)
        return np.asarray(np.sqrt(np.maximum(squares - self.weight * self.unsubtracted**2, 0.0)))

    @cached_property
    def noise(self) -> Array:
        raw = np.hypot(self.norms, self.means * np.sqrt(self.weight))
        return noise_levels(self.rounding, raw, self.norms)

    @cached_property
    def row_gram(self) -> tuple[Array, float]:
        """AA', and the size of the entries from which it was computed."""
        if not is_sparse(self.stored):
            rows, width = self.shape[0], round_up(self.shape[0] + 1, LANES)
            turned = Batch(self.stored.T, np.empty((self.shape[1], 0)))
            upper = np.triu(
                gram_matrix(turned, Units(np.zeros(width), np.ones(width)))[:rows, :rows]
            )
            return upper + np.triu(upper, 1).T, float(upper.diagonal().max())
        gram, cross = (self.stored @ self.stored.T).toarray(), self.stored @ self.unsubtracted
        size = float(gram.diagonal().max())
        cross -= self.roots * (self.unsubtracted @ self.unsubtracted) / 2
        gram -= np.outer(cross, self.roots)
        gram -= np.outer(self.roots, cross)
        return gram, size

    def intercepts_for(self, coef: Array) -> Array:
        return np.asarray(self.target_means - self.means @ coef)


@kernel(fastmath=REORDER)
def _there_and_back(
    A: Compressed,
    roots: Array,
    level: float,
    coef: Array,
    first: int,
    last: int,
    image: Array,
    back: Array,
) -> None:
    values, columns, starts = A
    for row in range(first, last):
        dot = -level * roots[row]
        for p in range(starts[row], starts[row + 1]):
            dot += values[p] * coef[columns[p]]
        image[row] = dot
        for p in range(starts[row], starts[row + 1]):
            back[columns[p]] += values[p] * dot


def _centre(values: Array, shares: Array) -> tuple[Array, Array]:
    """Values less their means, and the means. The first row goes first, to cancel any offset."""
    first = values[0].astype(np.float64) * shares.any()
    centred = values - first
    drift = shares @ centred
    centred -= drift
    return centred, first + drift


def solve_by_rows(A: Centred, alpha: float, b: Array) -> Array | None:
    """The coefficients from the n x n system, or None where it would lose digits."""
    gram, size = A.row_gram
    size += alpha
    if not 0 < size < np.inf:
        return None
    system = gram / size
    system[np.diag_indices_from(system)] += alpha / size
    if A.centre:  # centring leaves this direction empty, and b has no part in it
        system += np.outer(A.roots, A.roots / A.weight)
    triangle, failed = lapack.dpotrf(system.T, overwrite_a=True)
    if failed:
        return None
    growth = error_growth(triangle)
    if not growth < REFINABLE_GROWTH or growth * A.noise.max() ** 2 > 0.01 * size:
        return None
    u = lapack.dpotrs(triangle, b)[0] / size
    coef = A.transposed_times(u)
    step = lapack.dpotrs(triangle, b - A.times(coef) - alpha * u)[0] / size
    return np.asarray(coef + A.transposed_times(step))


def narrow(A: Centred) -> tuple[Array, Array]:
    """Independent columns F and orthonormal V with A = F V', for a dense A at any scaling."""
    live = np.flatnonzero(A.norms > A.noise)
    live = live[np.argsort(-A.norms[live], kind="stable")]  # QR keeps small rows if they come last
    if not len(live):
        return np.zeros((A.shape[0], 0)), np.zeros((A.shape[1], 0))
    columns = A.stored[:, live]
    values = linalg.svdvals(columns / A.noise[live])
    # The first is what independent noise in every column gives, the second the SVD's own error.
    least = max(1 + np.sqrt(len(live) / A.shape[0]), max(columns.shape) * EPSILON * values[0])
    rank = max(int(np.count_nonzero(values > least)), 1)
    rank = min(rank, A.shape[0] - A.centre)
    rotation, triangle, pivots = linalg.qr(columns.T, mode="economic", pivoting=True)
    V = np.zeros((A.shape[1], rank))
    V[live] = rotation[:, :rank]
    return triangle[:rank, np.argsort(pivots)].T, V
