"""The linear equations of the interior-point method, for a kernel matrix or for a factor of one.

With a diagonal D, they ask for a change x in beta, and intercepts b, such that

    K (beta + x) + D x + sides b = values    and    sides'x = sums

`sides` has a column of ones for each sum that is kept. A Newton step solves them on all the rows.
A crossover solves them on the free rows, with no D.
"""

from contextlib import suppress
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy import linalg

from truefit.compute.compile import Array

_JITTER = 1e-13  # relative, on the diagonal: a matrix is only semidefinite to within its rounding
_PASSES = 3  # of iterative refinement, which takes the jitter out of a factor's solution
_LEAST_PIVOT = 1e-8  # over its diagonal, for which such passes converge
_DEPENDENT = 1e-12  # share of a factor's largest singular value, below which one counts as zero


class System(Protocol):
    def solve(self, values: Array, sums: Array) -> Array:
        """x."""


@dataclass(frozen=True)
class Whole:
    """A step costs the cube of the rows."""

    K: Array
    most_steps = 40

    def diagonal(self) -> Array:
        return self.K.diagonal()

    def times(self, beta: Array) -> Array:
        return np.asarray(self.K @ beta)

    def system(self, beta: Array, diagonal: Array, sides: Array) -> System:
        return _Bordered(self.K.copy(), self.times(beta), diagonal, sides)

    def settle(self, rows: Array, beta: Array, values: Array, sides: Array, sums: Array) -> Array:
        """x on these rows."""
        system = _Bordered(self.K[np.ix_(rows, rows)], self.times(beta)[rows], 0.0, sides[rows])
        return system.solve(values, sums)


@dataclass(frozen=True)
class Factored:
    """K = L L'. A step costs the rows times the square of the rank."""

    L: Array
    most_steps = 100

    def diagonal(self) -> Array:
        return np.asarray(np.einsum("ij,ij->i", self.L, self.L))

    def times(self, beta: Array) -> Array:
        return np.asarray(self.L @ (beta @ self.L))

    def system(self, beta: Array, diagonal: Array, sides: Array) -> System:
        return _Normal(self.L, beta @ self.L, diagonal, sides)

    def settle(self, rows: Array, beta: Array, values: Array, sides: Array, sums: Array) -> Array:
        """The shortest x on these rows. It is found from L, which has twice the digits of K."""
        L, sides = self.L[rows], sides[rows]
        means = sides.T / np.maximum(sides.sum(axis=0), 1)[:, None]
        even = sums @ means
        centred = L - sides @ (means @ L)
        left = values - L @ (beta @ self.L + even @ L)
        change = _least_squares(centred, left - sides @ (means @ left))
        x = _least_squares(centred.T, change)
        return np.asarray(even + x - sides @ (means @ x))


def _least_squares(A: Array, values: Array) -> Array:
    if not A.size:
        return np.zeros(A.shape[1])
    found = linalg.lstsq(A, values, _DEPENDENT, check_finite=False, lapack_driver="gelsy")
    return np.asarray(found[0])


def _cholesky(matrix: Array, diagonal: Array | float) -> tuple[Array, bool]:
    """Of a symmetric matrix plus a diagonal. The matrix is overwritten."""
    np.fill_diagonal(matrix, matrix.diagonal() * (1 + _JITTER) + diagonal)
    factor, lower = linalg.cho_factor(matrix.T, lower=True, overwrite_a=True, check_finite=False)
    return factor, lower


class _Bordered:
    """K + D is factorised, and b eliminated. `known` is K beta."""

    def __init__(self, K: Array, known: Array, diagonal: Array | float, sides: Array) -> None:
        self.factor = _cholesky(K, diagonal)
        self.known = known
        self.sides = sides
        self.solved_sides = linalg.cho_solve(self.factor, sides, check_finite=False)

    def solve(self, values: Array, sums: Array) -> Array:
        x = linalg.cho_solve(self.factor, values - self.known, check_finite=False)
        intercepts = np.linalg.pinv(self.sides.T @ self.solved_sides) @ (x @ self.sides - sums)
        return np.asarray(x - self.solved_sides @ intercepts)


class _Normal:
    """x is eliminated, which leaves normal equations in w = L'(beta + x) and b.

    `weights` is L'beta. Its product with L, which may dwarf the values, is never formed.
    """

    def __init__(self, L: Array, weights: Array, diagonal: Array, sides: Array) -> None:
        self.roots = np.sqrt(diagonal)
        self.features = np.vstack([L.T, sides.T])
        self.features /= self.roots
        self.penalty = np.append(np.ones(len(weights)), np.zeros(sides.shape[1]))
        self.factor = self._factorise()
        self.weights = weights

    def _factorise(self) -> tuple[Array, bool]:
        """Near the optimum the Gram matrix may lose its digits, and QR takes over."""
        gram = self.features @ self.features.T
        diagonal = gram.diagonal() + self.penalty
        with suppress(np.linalg.LinAlgError):
            factor, lower = _cholesky(gram, self.penalty)
            if (factor.diagonal() ** 2 > _LEAST_PIVOT * diagonal).all():
                return factor, lower
        stacked = np.hstack([self.features, np.diag(self.penalty)]).T
        return linalg.qr(stacked, overwrite_a=True, mode="raw", check_finite=False)[1], False

    def solve(self, values: Array, sums: Array) -> Array:
        left = values / self.roots
        known = np.append(self.weights, -sums)
        for _ in range(_PASSES):
            step = linalg.cho_solve(self.factor, self.features @ left + known, check_finite=False)
            left -= step @ self.features
            known -= self.penalty * step
        return np.asarray(left / self.roots)
