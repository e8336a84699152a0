"""Approximate inverses of the Hessian, for the conjugate gradients of `conjugate.py`."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from truefit.compute.compile import Array
from truefit.solvers.glm.direct import MOST_FORMED, gradient_work
from truefit.solvers.glm.objective import Objective
from truefit.solvers.least_squares import conjugate_gradients

# On text the loss's whole diagonal does worse than none (Hsia, Chiang and Lin 2018).
_DIAGONAL_SHARE = 0.01
_COSTLIEST_SOLVE = 4  # gradients, that applying the blocks may take
_JITTER = 1e-10  # of a block's diagonal, so that rounding cannot make it indefinite


class Search(NamedTuple):
    """The vectors of conjugate gradients. Each is shaped as theta, in C order."""

    step: Array
    residual: Array
    direction: Array
    product: Array  # of the Hessian and the direction


class Preconditioner(ABC):
    """M, at the point that was evaluated last."""

    @abstractmethod
    def solve(self, residual: Array) -> Array:
        """M⁻¹ times the residual."""

    def advance(self, search: Search, length: float, size: float) -> float:
        """Step along the direction and turn it, in place. A size is r'M⁻¹r; returns the new one."""
        step, residual, direction, product = search
        step += length * direction
        residual -= length * product
        solved = self.solve(residual)
        new_size = float(np.vdot(residual, solved))
        direction[:] = solved + new_size / size * direction
        return new_size


class Diagonal(Preconditioner):
    """The penalty, plus a share of the loss's diagonal."""

    def __init__(self, objective: Objective) -> None:
        of_loss = _DIAGONAL_SHARE * objective.loss_diagonal()
        self.scales = reciprocal(np.add(objective.penalty.l2, of_loss, order="C"))

    def solve(self, residual: Array) -> Array:
        return np.asarray(self.scales * residual)

    def advance(self, search: Search, length: float, size: float) -> float:
        """In two passes, since on text the vectors are nearly as long as X."""
        step, residual, direction, product = (vector.ravel() for vector in search)
        scales = self.scales.ravel()
        return conjugate_gradients.advance(step, residual, direction, product, scales, length, size)


class ClassBlocks(Preconditioner):
    """Block Jacobi: each class's own block of the Hessian, which undoes correlated columns."""

    def __init__(self, objective: Objective) -> None:
        diagonals = objective.loss_diagonal() * (1 + _JITTER) + objective.penalty.l2
        diagonals[diagonals <= 0] = 1.0
        self._factors = list(map(_factorise, objective.loss_blocks(), diagonals))

    @staticmethod
    def cost(objective: Objective) -> float:
        """Of making them, roughly, in gradients. It is infinite where they cannot pay."""
        classes, width = objective.shape
        values = classes * width**2
        gradient = gradient_work(objective)
        if classes == 1 or values > min(_COSTLIEST_SOLVE * gradient, MOST_FORMED**2):
            return np.inf
        return values * (objective.totals.rows / 100 + width / 60) / gradient

    def solve(self, residual: Array) -> Array:
        solved = np.empty_like(residual)
        for k, factor in enumerate(self._factors):
            half = blas.dtrsv(factor, residual[k], lower=True)
            solved[k] = blas.dtrsv(factor, half, lower=True, trans=1)
        return solved


def _factorise(block: Array, diagonal: Array) -> Array:
    """The lower Cholesky factor of an upper triangle with this diagonal, or of that alone."""
    np.fill_diagonal(block, diagonal)
    factor, failed = lapack.dpotrf(block.T, lower=True, clean=False, overwrite_a=True)
    return np.diag(np.sqrt(diagonal)).T if failed else np.asarray(factor)


def reciprocal(values: Array) -> Array:
    """With zero for an empty column."""
    return np.asarray(np.divide(1, values, out=np.zeros_like(values), where=values > 0))
