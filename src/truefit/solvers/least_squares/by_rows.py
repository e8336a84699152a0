"""Least squares through the n x n Gram matrix of the rows, for data with more columns than that.

The shortest solution is A'u where (AA' + alpha I) u = b. Two things would spoil that system.

*Heavy* columns H, a few that dwarf the light ones L, would round the light ones away. They stay out
of it: with M = LL' + alpha I = R'R, their coefficients h minimise |R⁻ᵀ(b - H h)|² + |h|², and then
M u = b - H h.

*Empty* directions, which centring and repeated rows leave, would make it singular. No coefficients
can fit b along them, so b loses that part, and M is filled in there.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg

from truefit.compute.compile import Array
from truefit.compute.matrices import is_sparse, round_up
from truefit.compute.simd import LANES
from truefit.compute.threads import checkpoint
from truefit.solvers.least_squares import cholesky
from truefit.solvers.least_squares.batch import Batch, Units
from truefit.solvers.least_squares.centred import Centred
from truefit.solvers.least_squares.factor import ridge_of_one
from truefit.solvers.least_squares.plain_sums import gram_matrix

_HEAVY = 1e4  # a column's square, over the light columns' mean eigenvalue
_REFINED_AGAIN = (1e7, 1e10, 1e12)  # growths past which one more refinement is needed
_SUSPECT_GROWTH = 1e5  # past this, an empty direction that was not filled in would cost digits
_MOST_GROWTH = 1e13  # each refinement then still gains two digits
_ABOVE_NOISE = 100  # times its rounding, for a direction to be believed
_LEAST_KEPT = 1e-7  # share of a sum that may survive a subtraction


class RowSystem:
    """LL' and H, which serve every alpha."""

    def __init__(self, A: Centred) -> None:
        self.A, self.heavy = A, _heavy_columns(A)
        self.H, self.light = A.columns(self.heavy), np.ones(A.shape[1])
        self.light[self.heavy] = 0.0
        self.gram, self.size = row_gram(A, self.light if len(self.heavy) else None)
        self.noise = float((A.noise * self.light).max())
        self.empty = A.level  # orthonormal

    def factorise(self, alpha: float) -> "RowFactor | None":
        """None where the system would lose too many digits."""
        checkpoint()
        size = self.size + alpha
        if not 0 < size < np.inf:
            return None
        system = self._filled / size
        system.flat[:: len(system) + 1] += alpha / size
        if (triangle := cholesky.factorise(system)) is None:
            return None
        growth = cholesky.error_growth(triangle)
        if not growth < min(_MOST_GROWTH, size / (_ABOVE_NOISE * self.noise**2 + 1e-300)):
            return None
        triangle *= np.sqrt(size)
        return RowFactor(self, alpha, triangle, growth)

    @cached_property
    def _filled(self) -> Array:
        return np.asarray(self.gram + (self.size * self.empty) @ self.empty.T)

    def _find_empty_directions(self) -> bool:
        """Look for mixes of rows that cancel in every column, and say whether there were more."""
        if not 0 < self.size < np.inf:
            return False
        system = self._filled / (2 * self.size)
        kept, triangle = cholesky.factorise_independent(system.copy())
        others = np.setdiff1d(np.arange(len(system)), kept)
        if not (len(kept) and len(others)):
            return False
        mixes = np.zeros((len(system), len(others)))
        mixes[others, range(len(others))] = 1.0
        mixes[kept] = -cholesky.solve(triangle, self._filled[np.ix_(kept, others)] / self.size / 2)
        mixes = np.linalg.qr(np.hstack([self.empty, mixes]))[0]
        left = self.A.transposed_times(mixes[:, self.empty.shape[1] :])
        if (np.abs(left).max(axis=1) > self.A.noise).any():
            return False
        self.empty = mixes
        del self._filled
        return True

    def solve(self, alphas: Array) -> tuple[Array, Array | None] | None:
        """Coefficients, and with no penalty a square matrix F with FF' = AA'. None if unsound."""
        least = self.factorise(alphas.min())
        if (least is None or least.growth > _SUSPECT_GROWTH) and self._find_empty_directions():
            least = self.factorise(alphas.min())
        b = self.A.b - self.empty @ (self.empty.T @ self.A.b)
        u, h, root = np.zeros_like(b), np.zeros((len(self.heavy), len(alphas))), None
        refined = []
        for alpha in np.unique(alphas):
            if (factor := least if alpha == alphas.min() else self.factorise(alpha)) is None:
                return None
            own = alphas == alpha
            if factor.growth > cholesky.HARMLESS_GROWTH:
                refined.append((own, factor.refined_coef(b[:, own])))
            else:  # these share one pass over A
                u[:, own], h[:, own] = factor.solve(b[:, own])
            root = factor.root() if alpha == 0 else root
        coef = self.coef(u, h) if u.any() or h.any() else np.zeros((self.A.shape[1], len(alphas)))
        for own, part in refined:
            coef[:, own] = part
        return coef, root

    def coef(self, u: Array, h: Array) -> Array:
        coef = self.A.transposed_times(u)
        coef[self.heavy] = h
        return coef


@dataclass(frozen=True)
class RowFactor:
    """R, for one alpha."""

    system: RowSystem
    alpha: float
    triangle: Array
    growth: float

    def refined_coef(self, b: Array) -> Array:
        u, h = self.solve(b)
        coef = self.system.coef(u, h)
        for _ in range(1 + sum(self.growth > bound for bound in _REFINED_AGAIN)):
            step, h = self.solve(b - self.system.A.times(coef) - self.alpha * u)
            u, coef = u + step, coef + self.system.coef(step, h)
        return coef

    def solve(self, b: Array) -> tuple[Array, Array]:
        """u and h."""
        H, h = self.system.H, np.empty((0, b.shape[1]))
        if H.size:
            whitened = linalg.solve_triangular(self.triangle, np.hstack([H, b]), trans="T")
            h = ridge_of_one(*np.hsplit(whitened, [H.shape[1]]))
            b = b - H @ h
        return cholesky.solve(self.triangle, b), h

    def root(self) -> Array:
        empty, H = self.system.empty, self.system.H
        light = self.triangle - (self.triangle @ empty) @ empty.T
        return np.asarray(np.linalg.qr(np.vstack([H.T, light]), mode="r") if H.size else light).T

    def leave_one_out(self) -> Array | None:
        """Each row's error when it is left out: (G b)_i / G_ii, with G = (AA' + alpha I)⁻¹."""
        if not self.growth < cholesky.REFINABLE_GROWTH:
            return None
        system, inverse = self.system, cholesky.invert(self.triangle)
        whole = np.einsum("ij,ij->i", inverse, inverse)
        # The intercept and the heavy columns each take their part of it away.
        taken = np.square(system.empty).sum(axis=1) / (system.size + self.alpha)
        if count := system.H.shape[1]:
            Q = np.linalg.qr(np.vstack([inverse.T @ system.H, np.eye(count)]))[0]
            taken += np.square(inverse @ Q[:-count]).sum(axis=1)
        if not (whole - taken > _LEAST_KEPT * whole).all():
            return None
        return np.asarray(self.solve(system.A.b)[0] / (whole - taken)[:, None])


def _heavy_columns(A: Centred) -> Array:
    """Largest first. There are none if rounding is all that tells them apart."""
    rows, squares = A.shape[0], A.norms**2
    most = min(rows // 4 + 1, len(squares) - 1)
    order = np.argpartition(-squares, most)
    heavy = order[:most][squares[order[:most]] > _HEAVY * squares[order[most:]].sum() / rows]
    if not (len(heavy) and squares[order[most]]):
        return heavy[:0]
    if linalg.svdvals(A.columns(heavy) / A.noise[heavy]).min() < _ABOVE_NOISE:
        return heavy[:0]
    return np.asarray(heavy[np.argsort(-squares[heavy])])


def row_gram(A: Centred, chosen: Array | None = None) -> tuple[Array, float]:
    """AA' over the columns where `chosen` is 1, and the size of the entries that it came from."""
    rows = A.shape[0]
    turned = A.turned.tocsr() if is_sparse(A.stored) else A.turned
    batch = Batch(turned, np.empty((A.shape[1], 0)), chosen)
    width = round_up(rows + 1, LANES)
    upper = np.triu(gram_matrix(batch, Units(np.zeros(width), np.ones(width)))[:rows, :rows])
    gram, size = upper + upper.T, float(upper.diagonal().max())
    np.fill_diagonal(gram, upper.diagonal())
    if (means := A.unsubtracted if chosen is None else A.unsubtracted * chosen).any():
        pair = np.column_stack([A.row_cross(means), A.roots])
        gram -= pair @ pair[:, ::-1].T
    return gram, size
