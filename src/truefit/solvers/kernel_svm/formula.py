"""The built-in kernels, each as a function of an inner product and the two points' terms.

Points are multiplied by `scale` first. For RBF that makes the kernel 2^(x'z - |x|²/2 - |z|²/2),
and the others are (x'z + coef0)^degree and tanh(x'z + coef0). A point's term is -|x|²/2.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from truefit.compute.compile import Array, subroutine
from truefit.compute.simd import exp2, lanes_of, load, smaller, store

RBF, POLYNOMIAL, SIGMOID = range(3)
_TO_BASE_TWO = 2 * math.log2(math.e)


class RoundingBound(NamedTuple):
    """The rounding error of K(i, j) is at most `left[i] * right[j]`."""

    left: Array
    right: Array

    @property
    def largest(self) -> float:
        return float(self.left.max()) * float(self.right.max())

    def of_sums(self, coefs: Array) -> Array:
        """For each i, the bound on the sum of coefs_j K(i, j)."""
        return np.asarray(self.left * (np.abs(coefs) @ self.right))


class Formula(NamedTuple):
    """`by_differences` takes RBF distances from x - z, for points whose terms would cancel."""

    kind: int
    scale: float
    coef0: float = 0.0
    degree: int = 1
    by_differences: bool = False

    @classmethod
    def named(cls, name: str, gamma: float, coef0: float, degree: int) -> Self:
        """From scikit-learn's name for the kernel, and its constants."""
        if name == "linear":
            return cls(POLYNOMIAL, 1.0)
        if name == "rbf":
            return cls(RBF, math.sqrt(gamma * _TO_BASE_TWO))
        kind = POLYNOMIAL if name == "poly" else SIGMOID
        return cls(kind, math.sqrt(gamma), float(coef0), int(degree))

    def diagonal(self, terms: Array) -> Array:
        """K(x, x) for the points with these terms."""
        if self.kind == RBF:
            return np.ones(len(terms))
        inner = self.coef0 - 2 * terms.astype(np.float64)
        return np.asarray(inner**self.degree if self.kind == POLYNOMIAL else np.tanh(inner))

    def most_rank(self, columns: int) -> float:
        """Of any kernel matrix: a polynomial's is at most the number of its monomials."""
        return math.comb(columns + self.degree, columns) if self.kind == POLYNOMIAL else math.inf

    @np.errstate(over="ignore", invalid="ignore")
    def rounding(self, terms: Array, depth: float, dtype: np.dtype) -> RoundingBound:
        """`depth` is the length of the inner products, whose roundings add like a random walk."""
        eps = float(np.finfo(dtype).eps)
        walk = 1 + math.sqrt(depth) / 4
        if self.kind == RBF:  # z is either about as far out as x, or too far from x to count
            units = (2 + walk) - (2 * walk) * terms
            units = np.sqrt(units) if self.by_differences else units
            return RoundingBound(eps * units, np.ones(len(terms)))
        squares = abs(self.coef0) - 2 * terms
        sizes = squares ** (self.degree / 2) if self.kind == POLYNOMIAL else 1 + np.sqrt(squares)
        return RoundingBound(sizes * (eps * (1 + walk * max(self.degree, 1))), sizes)


LINEAR = Formula(POLYNOMIAL, 1.0)


@subroutine()
def apply(
    formula: Formula, values: Array, at: int, count: int, term: float, terms: Array, first: int
) -> None:
    """Turn `count` inner products of one point, in whole vectors from `at` on, into kernel values.

    The other points' terms start at `terms[first]`.
    """
    for offset in range(0, count, lanes_of(values)):
        both = load(terms, first + offset) + term
        store(values, at + offset, value_of(formula, load(values, at + offset), both))


@subroutine()
def value_of(formula: Formula, inner: Array, terms: Array) -> Array:
    """A vector of kernel values, from inner products and the sums of the two points' terms."""
    if formula.kind == RBF:
        return exp2(smaller(inner + terms, 0.0))
    if formula.kind == SIGMOID:
        return 1.0 - 2.0 / (exp2(smaller((inner + formula.coef0) * _TO_BASE_TWO, 90.0)) + 1.0)
    value = inner * 0.0 + 1.0
    for _ in range(formula.degree):
        value = value * (inner + formula.coef0)
    return value
