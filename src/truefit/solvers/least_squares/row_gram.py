"""Least squares through the n x n Gram matrix of the rows, for data with more columns than that.

The shortest solution is A'u where (AA' + alpha I) u = b. Two things would spoil that system.

*Heavy* columns H, a few that dwarf the light ones L, would round the light ones away. They stay out
of it: with M = LL' + alpha I = R'R, their coefficients h minimise |R⁻ᵀ(b - H h)|² + |h|², and then
M u = b - H h.

The *null space* of A', which centring and repeated rows leave, would make it singular. No
coefficients can fit b there, so b loses that part, and M is filled in.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg

from truefit.compute.compile import Array
from truefit.compute.matrices import is_sparse
from truefit.compute.threads import checkpoint
from truefit.data.memory import design_of
from truefit.solvers.centred import CentredSystem
from truefit.solvers.least_squares import cholesky
from truefit.solvers.least_squares.factor import ridge_of_one

_HEAVY = 1e4  # a column's square, over the light columns' mean eigenvalue
_REFINED_PAST = (cholesky.HARMLESS_CONDITION, 1e7, 1e10, 1e12)  # one more refinement past each
_SUSPECT_CONDITION = 1e5  # past this, a null direction that was not filled in would cost digits
_MOST_CONDITION = 1e13  # each refinement then still gains two digits
_ABOVE_NOISE = 100  # times its rounding, for a direction to be believed
_LEAST_KEPT = 1e-7  # share of a sum that may survive a subtraction


class RowGram:
    """LL' and H, which serve every alpha."""

    def __init__(self, A: CentredSystem) -> None:
        self.A = A
        self.heavy = _heavy_columns(A)
        self.H = A.columns(self.heavy)
        light = np.ones(A.shape[1])
        light[self.heavy] = 0.0
        self.matrix, self.size = _gram_of_rows(A, light)
        self.noise = float((A.noise * light).max())
        self.null_space = A.emptied  # orthonormal

    def solve(self, alphas: Array) -> tuple[Array, Array | None] | None:
        """Coefficients, and with no penalty a square matrix F with FF' = AA'. None if unsound."""
        least = self.factorise(alphas.min())
        if (least is None or least.condition > _SUSPECT_CONDITION) and self._widen_null_space():
            least = self.factorise(alphas.min())
        b = self.A.b - self.null_space @ (self.null_space.T @ self.A.b)
        coef = np.empty((self.A.shape[1], len(alphas)))
        for alpha in np.unique(alphas):
            factor = least if alpha == alphas.min() else self.factorise(alpha)
            if factor is None:
                return None
            coef[:, alphas == alpha] = factor.coef(b[:, alphas == alpha])
        return coef, least.root() if least and least.alpha == 0 else None

    def factorise(self, alpha: float) -> "RowFactor | None":
        """None where the system would lose too many digits."""
        checkpoint()
        size = self.size + alpha
        if not 0 < size < np.inf:
            return None
        system = self._filled / size
        system.flat[:: len(system) + 1] += alpha / size
        triangle = cholesky.factorise(system)
        if triangle is None:
            return None
        condition = cholesky.estimate_condition(triangle)
        if not (condition < _MOST_CONDITION and condition * _ABOVE_NOISE * self.noise**2 < size):
            return None
        triangle *= np.sqrt(size)
        return RowFactor(self, alpha, triangle, condition)

    @cached_property
    def _filled(self) -> Array:
        return np.asarray(self.matrix + (self.size * self.null_space) @ self.null_space.T)

    def _widen_null_space(self) -> bool:
        """Look for mixes of rows that cancel in every column, and say whether there were more."""
        if not 0 < self.size < np.inf:
            return False
        system = self._filled / (2 * self.size)
        kept, triangle = cholesky.factorise_pivoted(system.copy())
        others = np.setdiff1d(np.arange(len(system)), kept)
        if not (len(kept) and len(others)):
            return False
        mixes = np.zeros((len(system), len(others)))
        mixes[others, range(len(others))] = 1.0
        mixes[kept] = -cholesky.solve(triangle, system[np.ix_(kept, others)])
        mixes = np.linalg.qr(np.hstack([self.null_space, mixes]))[0]
        left = self.A.rmatvec(mixes[:, self.null_space.shape[1] :])
        if (np.abs(left).max(axis=1) > self.A.noise).any():
            return False
        self.null_space = mixes
        del self._filled
        return True


@dataclass(frozen=True)
class RowFactor:
    """R, for one alpha."""

    gram: RowGram
    alpha: float
    triangle: Array
    condition: float

    def coef(self, b: Array) -> Array:
        """With as many steps of iterative refinement as the condition number calls for."""
        A = self.gram.A
        u, h = self._solve(b)
        coef = A.rmatvec(u)
        coef[self.gram.heavy] = h
        for _ in range(np.searchsorted(_REFINED_PAST, self.condition)):
            step, h = self._solve(b - A.matvec(coef) - self.alpha * u)
            change = A.rmatvec(step)
            change[self.gram.heavy] = h
            u += step
            coef += change
        return coef

    def root(self) -> Array:
        null_space = self.gram.null_space
        light = self.triangle - (self.triangle @ null_space) @ null_space.T
        if not self.gram.H.size:
            return np.asarray(light.T)
        return np.asarray(np.linalg.qr(np.vstack([self.gram.H.T, light]), mode="r")).T

    def leave_one_out(self) -> Array | None:
        """Each row's error when it is left out: (G b)_i / G_ii, with G = (AA' + alpha I)⁻¹."""
        if not self.condition < cholesky.REFINABLE_CONDITION:
            return None
        gram = self.gram
        inverse = cholesky.invert(self.triangle)
        whole = np.einsum("ij,ij->i", inverse, inverse)
        # The intercept and the heavy columns each take their part of it away.
        taken = np.square(gram.null_space).sum(axis=1) / (gram.size + self.alpha)
        Q = np.linalg.qr(np.vstack([inverse.T @ gram.H, np.eye(len(gram.heavy))]))[0]
        taken += np.square(inverse @ Q[: len(inverse)]).sum(axis=1)
        if not (whole - taken > _LEAST_KEPT * whole).all():
            return None
        return np.asarray(self._solve(gram.A.b)[0] / (whole - taken)[:, None])

    def _solve(self, b: Array) -> tuple[Array, Array]:
        """u and h."""
        H = self.gram.H
        h = np.empty((0, b.shape[1]))
        if H.size:
            whitened = linalg.solve_triangular(self.triangle, np.hstack([H, b]), trans="T")
            h = ridge_of_one(*np.hsplit(whitened, [H.shape[1]]))
            b = b - H @ h
        return cholesky.solve(self.triangle, b), h


def _heavy_columns(A: CentredSystem) -> Array:
    """Largest first. There are none if rounding is all that tells them apart."""
    rows = A.shape[0]
    squares = A.norms**2
    most = min(rows // 4 + 1, len(squares) - 1)
    largest, others = np.split(np.argpartition(-squares, most), [most])
    heavy = largest[squares[largest] > _HEAVY * squares[others].sum() / rows]
    if not (len(heavy) and squares[others[0]]):
        return heavy[:0]
    if linalg.svdvals(A.columns(heavy) / A.noise[heavy]).min() < _ABOVE_NOISE:
        return heavy[:0]
    return np.asarray(heavy[np.argsort(-squares[heavy])])


def _gram_of_rows(A: CentredSystem, chosen: Array) -> tuple[Array, float]:
    """AA' over the columns where `chosen` is 1, and the size of the entries that it came from."""
    transposed = A.transposed.tocsr() if is_sparse(A.stored) else A.transposed
    no_targets = np.empty((len(chosen), 0))
    design = design_of(transposed, no_targets, None if chosen.all() else chosen)
    upper = np.triu(design.map_reduce(lambda block: block.gram(block.weights))[:-1, :-1])
    gram = upper + upper.T
    np.fill_diagonal(gram, upper.diagonal())
    means = A.unsubtracted * chosen
    if means.any():
        pair = np.column_stack([A.row_cross(means), A.roots])
        gram -= pair @ pair[:, ::-1].T
    return gram, float(upper.diagonal().max())
