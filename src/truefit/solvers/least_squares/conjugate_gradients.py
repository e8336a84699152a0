"""Conjugate gradients (Hestenes and Stiefel 1952) on the normal equations of sparse data.

They are (A'A + alpha I) x = A'b, under Jacobi's preconditioner, or else those of the rows.
"""

from collections.abc import Callable
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from truefit.compute.compile import REORDER, Array, compiled, frozen
from truefit.compute.matrices import SparseMatrix, csr_arrays
from truefit.compute.threads import checkpoint, parallel_map
from truefit.data.products import multiply_gram
from truefit.solvers.centred import SMALLEST_SQUARE, CentredSystem

TOLERANCE = 1e-11  # of the scaled gradient, against its first value
MOST_STEPS = 50_000
_REFRESH = 64  # steps after which the running gradient may have drifted
_EVEN = 30  # squared column norms within this factor need no preconditioner
_THREAD_VALUES = 100_000  # a share of the pass that repays handing it to a thread
_LONG_VALUES = 2_000_000  # each so many earn two more shares, for machines with more cores
_MOST_SHARES = 16
_MOST_ROW_STEPS = 1000  # the rows have no preconditioner, so a slow start is given up
_RESTARTS = 3  # each wins back what rounding took from the last
_DIVERGED = 1e4  # rise of the squared residual, past which the rows cannot all be fitted
_STALE = 1e-12  # fall of the gradient's square after which its running value is mere rounding
_LEAST_GRADIENT = 1e-6  # of b's square: the goal is no lower where A explains almost none of b
_UNWEIGHTED = frozen(np.empty(0))


class Iterated(NamedTuple):
    coef: Array
    steps: int
    converged: bool
    gradient_norm: float = np.inf


class _NormalMatrix:
    """S'S - outer(cross, right) - outer(right, cross): the Gram matrix of a sparse S, centred."""

    def __init__(self, S: SparseMatrix, cross: Array, right: Array) -> None:
        # With the rows in order of length, the processor foresees where each loop ends.
        lengths = np.diff(S.indptr)
        order = np.argsort(np.minimum(lengths, 255).astype(np.uint8), kind="stable")
        rows = csr_arrays(S[order[np.count_nonzero(lengths == 0) :]])
        shares = min(S.nnz // max(_THREAD_VALUES, 4 * S.shape[1]), 2 + S.nnz // _LONG_VALUES * 2)
        ends = np.linspace(0, S.nnz, min(max(shares, 1), _MOST_SHARES) + 1).astype(np.uint64)
        spans = pairwise(np.searchsorted(rows.indptr, ends).tolist())
        self.parts = [rows._replace(indptr=rows.indptr[a : b + 1]) for a, b in spans]
        self.sums = np.empty((len(self.parts), S.shape[1]))
        self.cross = cross
        self.right = right

    def times(self, v: Array, alpha: float, out: Array) -> float:
        """Put the matrix times v, plus alpha v, in `out`, and return its product with v."""
        parallel_map(
            lambda p: multiply_gram(self.parts[p], _UNWEIGHTED, v, 0.0, self.sums[p]),
            range(len(self.parts)),
        )
        return _combine(self.sums, self.cross, self.right, alpha, v, out)


@compiled(fastmath=REORDER)
def _combine(sums: Array, cross: Array, right: Array, alpha: float, v: Array, out: Array) -> float:
    by_cross = by_right = curvature = 0.0
    for j in range(len(v)):
        by_cross += cross[j] * v[j]
        by_right += right[j] * v[j]
    for j in range(len(v)):
        out[j] = alpha * v[j] - cross[j] * by_right - right[j] * by_cross
    for part in range(len(sums)):
        for j in range(len(v)):
            out[j] += sums[part, j]
    for j in range(len(v)):
        curvature += out[j] * v[j]
    return curvature


@compiled(fastmath=REORDER)
def advance(
    x: Array,
    gradient: Array,
    direction: Array,
    product: Array,
    scales: Array,
    length: float,
    before: float,
) -> float:
    """Step along the direction and turn it. Returns the scaled gradient's new square."""
    size = 0.0
    for j in range(len(x)):
        x[j] += length * direction[j]
        gradient[j] -= length * product[j]
        size += scales[j] * gradient[j] * gradient[j]
    for j in range(len(x)):
        direction[j] = scales[j] * gradient[j] + (size / before) * direction[j]
    return size


def _conjugate_gradients(
    normal: _NormalMatrix,
    alpha: float,
    scales: Array,
    start: Array,
    gradient_at: Callable[[Array], Array],
    goal: float,
    most: int,
    diverged: float = np.inf,
) -> Iterated:
    """Until the gradient's square, weighted by the preconditioner `scales`, is under `goal`."""
    x = start.copy()
    gradient = gradient_at(start)
    direction = scales * gradient
    product = np.empty(len(x))
    size = fresh = least = float(gradient @ direction)
    for step in range(most):
        checkpoint()
        if size <= goal or size > diverged * least:
            return Iterated(x, step, size <= goal, float(np.linalg.norm(gradient)))
        curvature = normal.times(direction, alpha, product)
        if not curvature > 0:
            return Iterated(x, step, False)
        length = size / curvature
        refreshing = (step + 1) % _REFRESH == 0 or size < _STALE * fresh
        if refreshing:  # this product makes the step land on the true gradient
            product = (gradient - gradient_at(x + length * direction)) / length
        size = advance(x, gradient, direction, product, scales, length, size)
        least = min(least, size)
        if refreshing:
            fresh = size
    return Iterated(x, most, False)


class ConjugateGradients:
    """The shortest minimiser of |b - A x|² + alpha |x|², for one b and alpha after another."""

    def __init__(self, A: CentredSystem, most_steps: int = MOST_STEPS) -> None:
        self.A = A
        self.most_steps = most_steps

    @cached_property
    def _of_columns(self) -> _NormalMatrix:
        A = self.A
        return _NormalMatrix(A.stored, A.unsubtracted * (A.weight / 2), A.unsubtracted)

    @cached_property
    def _of_rows(self) -> _NormalMatrix:
        A = self.A
        return _NormalMatrix(A.transposed.tocsr(), A.row_cross(A.unsubtracted), A.roots)

    def solve(self, alpha: float, b: Array) -> Iterated:
        scales = inverse_diagonal(self.A, alpha)
        varying = (scales > 0).astype(float)
        even = scales.max() < _EVEN * scales.min(where=scales > 0, initial=np.inf)
        start = Iterated(np.zeros(len(scales)), 0, False)
        if self.A.shape[0] < varying.sum():
            start = self._through_rows(alpha, b, float(b @ b)) if alpha > 0 else self.interpolate(b)
            start = start._replace(coef=np.where(start.converged, start.coef * varying, 0.0))
            if alpha == 0 and start.converged:
                return start
        found = self._through_columns(alpha, b, varying * scales.max() if even else scales, start)
        if even or alpha > 0 or not found.converged:
            return found
        # Scaling changes which solution is the shortest. Without it the iteration stays in the row
        # space, so it finds the shortest way to the same fit; the last run mends what it left.
        fitted = self.A.matvec(found.coef)
        plain = varying * np.median(scales[scales > 0])
        short = self._through_columns(0.0, fitted, plain, found._replace(coef=0 * scales))
        return self._through_columns(0.0, fitted, scales, short)

    def interpolate(self, b: Array) -> Iterated:
        """The shortest x with A x = b. It converges only if there is one."""
        coef = np.zeros(self.A.shape[1])
        left = b
        steps = 0
        for _ in range(_RESTARTS):
            found = self._through_rows(0.0, left, float(b @ b))
            coef += found.coef
            steps += found.steps
            if not found.converged:
                break
            left = b - self.A.matvec(coef)
            if left @ left <= TOLERANCE**2 * (b @ b):
                return Iterated(coef, steps, True)
        return Iterated(coef, steps, False)

    def _through_columns(self, alpha: float, b: Array, scales: Array, start: Iterated) -> Iterated:
        A = self.A
        first = A.rmatvec(b)

        def gradient_at(x: Array) -> Array:
            return A.rmatvec(b - A.matvec(x)) - alpha * x if x.any() else first.copy()

        goal = TOLERANCE**2 * max(first @ (scales * first), _LEAST_GRADIENT * (b @ b))
        if start.converged:
            gradient = gradient_at(start.coef)
            if gradient @ (scales * gradient) <= goal:
                return start._replace(gradient_norm=float(np.linalg.norm(gradient)))
        most = self.most_steps - start.steps
        found = _conjugate_gradients(
            self._of_columns, alpha, scales, start.coef, gradient_at, goal, most
        )
        return found._replace(steps=found.steps + start.steps)

    def _through_rows(self, alpha: float, b: Array, size: float) -> Iterated:
        """(AA' + alpha I) u = b has shorter vectors, and A'u is sure to be the shortest x.

        The residual's square is judged against `size`.
        """
        A = self.A

        def gradient_at(u: Array) -> Array:
            return b - A.matvec(A.rmatvec(u)) - alpha * u if u.any() else b.copy()

        goal = (TOLERANCE / 2) ** 2 * size
        most = min(self.most_steps, _MOST_ROW_STEPS)
        found = _conjugate_gradients(
            self._of_rows, alpha, np.ones(len(b)), 0 * b, gradient_at, goal, most, _DIVERGED
        )
        return found._replace(coef=A.rmatvec(found.coef))


def inverse_diagonal(A: CentredSystem, alpha: float) -> Array:
    """Of A'A + alpha I, but zero for a constant column, which so keeps a coefficient of zero."""
    diagonal = A.norms**2 + alpha
    varying = A.norms > A.noise
    if (faint := np.flatnonzero(varying & (diagonal < SMALLEST_SQUARE))).size:
        raise ValueError(
            f"Column {faint[0]} of X is so small that its squares vanish in float64, and data of "
            "this size is solved by iteration. Multiply it by a power of ten, or drop it."
        )
    return np.divide(1.0, diagonal, out=np.zeros(A.shape[1]), where=varying)
