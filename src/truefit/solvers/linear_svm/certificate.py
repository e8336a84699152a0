"""The duality gap that a linear model's weights w, intercept b and betas prove, as rounded.

With errors e_i = y_i - w'x_i - b, primal less dual objective is a sum of terms that cannot cancel:

    sum of (C_i loss(e_i) - beta_i e_i + epsilon |beta_i|)  +  |w - X'beta|² / 2

Rounded betas seldom sum to exactly zero. So X is taken about its typical row, and what is left of
their sum is charged at the size of the intercept there.
"""

import math
import operator
from dataclasses import dataclass
from functools import partial
from sys import getsizeof
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from truefit.compute.compile import Array, compiled, frozen
from truefit.compute.double_double import exact_sum, less_product
from truefit.compute.matrices import CSR, csr_arrays
from truefit.data.blocks import Blocks
from truefit.data.design import MemoryDesign
from truefit.solvers.kernel_svm.batch import Batch, BatchResult
from truefit.solvers.linear_svm.problem import AIM, Problem, program_of
from truefit.solvers.points import to_csr
from truefit.solvers.program import Program

ROUNDING = 4 * float(np.finfo(np.float64).eps)  # of a decision value, over its terms' sizes
NEGLIGIBLE = AIM / 10  # a gap that is less certain than this is measured again

Sum = TypeVar("Sum", float, Array)


@dataclass(frozen=True)
class Dual:
    """Some rows with their betas. `rows` numbers them within the rows in memory."""

    design: MemoryDesign
    beta: Array
    rows: range | Array

    def __sizeof__(self) -> int:
        return getsizeof(self.design) + self.beta.nbytes


class Terms(NamedTuple, Generic[Sum]):
    """Sums over the rows of a program, or arrays of them for several programs."""

    loss: Sum
    complementarity: Sum
    beta_norm: Sum  # the sum of |beta|
    unused_cost: Sum  # the sum of C - |beta| over the support
    shortfall: Sum  # the most by which a free support vector misses its margin


class Certificate:
    """`stationarity` is w - X'beta, and `imbalance` the betas' sum, which has a `price` a unit."""

    def __init__(
        self,
        terms: Terms[float],
        squared_norm: float,
        stationarity: Array,
        imbalance: float,
        price: float,
    ) -> None:
        self.terms = terms
        self.squared_norm = squared_norm
        self.stationarity = stationarity
        self.imbalance = imbalance
        self.price = price
        excess = terms.complementarity + stationarity @ stationarity / 2 + abs(imbalance) * price
        self.objective = terms.loss + squared_norm / 2
        if math.isfinite(excess + self.objective):
            self.gap = float(relative_gap(excess, self.objective))
        else:  # such a model proves nothing
            self.gap = self.objective = math.inf

    @property
    def dual_objective(self) -> float:
        return self.objective * (1 - self.gap)

    @property
    def lacks_only_digits(self) -> bool:
        """Whether the gap is missed through X'beta alone, as it is beside a huge column."""
        return AIM < self.gap < math.inf and self.terms.complementarity <= AIM * self.objective


def relative_gap(excess: Sum, objective: Sum) -> Sum:
    """Primal less dual objective, over the primal. Rounding may leave `excess` just below zero."""
    return abs(excess) / (abs(objective) + 1e-300)


def _terms_of(program: Program, beta: Array, errors: Array, starts: Array) -> Terms[Array]:
    """Program p has the entries `starts[p]` to `starts[p + 1]`."""
    terms = Terms(*np.zeros((len(Terms._fields), len(starts) - 1)))
    _sum_terms(program, beta, errors, starts, terms)
    return terms


@compiled()
def _sum_terms(
    program: Program, beta: Array, errors: Array, starts: Array, out: Terms[Array]
) -> None:
    _, low, high, epsilon = program
    for p in range(len(starts) - 1):
        total_loss = complementarity = beta_norm = unused_cost = shortfall = 0.0
        for i in range(np.uint64(starts[p]), np.uint64(starts[p + 1])):
            above, below = errors[i] - epsilon, errors[i] + epsilon
            loss = high[i] * max(above, 0.0) + low[i] * min(below, 0.0)
            outside = above if beta[i] > 0 else -below  # the tube, on beta's side
            room = max(high[i], -low[i]) - abs(beta[i]) if beta[i] else 0.0
            total_loss += loss
            complementarity += loss - abs(beta[i]) * outside
            beta_norm += abs(beta[i])
            unused_cost += room
            shortfall = max(shortfall, outside if room > 0 else 0.0)
        out.loss[p] = total_loss
        out.complementarity[p] = complementarity
        out.beta_norm[p] = beta_norm
        out.unused_cost[p] = unused_cost
        out.shortfall[p] = shortfall


def certify(problem: Problem, duals: Blocks[Dual], weights: Array, intercept: float) -> Certificate:
    """In float64 if that is sure to be enough."""
    found = _certify(problem, duals, weights, intercept, double_double=False)
    beta_norm = found.terms.beta_norm
    value_error = ROUNDING * (problem.sizes @ np.abs(weights) + abs(intercept))
    error_bound = value_error * (beta_norm + found.terms.unused_cost)
    pull_error = ROUNDING * beta_norm * problem.sizes
    error_bound += pull_error @ (pull_error + np.abs(found.stationarity))
    uncertainty = relative_gap(error_bound, found.objective)
    if uncertainty <= NEGLIGIBLE and found.gap + uncertainty <= AIM:
        return found
    return _certify(problem, duals, weights, intercept, double_double=True)


def batch_gaps(batch: Batch, found: BatchResult, centre: Array) -> tuple[Array, Array]:
    """Bounds on the gaps of many classifiers, from SMO's residuals and their rounding error bounds.

    Each comes with a factor for its model. Where C binds nothing, widening the margins past the
    KKT violation removes all the loss.
    """
    firsts = batch.starts[:-1]
    errors = found.residual - np.repeat(found.intercept, np.diff(batch.starts))
    terms = _terms_of(batch.program, found.beta, errors, batch.starts)
    norms = np.add.reduceat(found.beta * (batch.program.targets - found.residual), firsts)
    value_error = found.rounding + ROUNDING * np.linalg.norm(centre) * np.sqrt(np.abs(norms))
    excess = terms.complementarity + value_error * (terms.beta_norm + terms.unused_cost)
    gaps = relative_gap(excess, terms.loss + norms / 2)
    separable = np.maximum.reduceat(np.abs(found.beta) / batch.program.costs, firsts) < 1
    widens = found.solved & separable & (gaps > NEGLIGIBLE)
    margins = np.where(widens, found.violation + value_error, 0.0)
    return np.where(widens, 4 * margins, gaps), 1 + margins


class _Sums(NamedTuple):
    terms: Terms[float]
    products: Array  # rows that add up to X'beta, and then the sum of the betas

    def merge(self, other: "_Sums") -> "_Sums":
        terms = Terms(*map(operator.add, self.terms, other.terms))
        terms = terms._replace(shortfall=max(self.terms.shortfall, other.terms.shortfall))
        return _Sums(terms, np.vstack([self.products, other.products]))


def _certify(
    problem: Problem, duals: Blocks[Dual], weights: Array, intercept: float, *, double_double: bool
) -> Certificate:
    measure = partial(_measure, problem.epsilon, weights, intercept, double_double)
    terms, parts = duals.map_reduce(measure, _Sums.merge)
    # Two parts add with one rounding. More may cancel.
    cancel = double_double and len(parts) > 2
    products = np.array(list(map(math.fsum, parts.T))) if cancel else parts.sum(axis=0)
    imbalance = products[-1]
    stationarity = weights - (products[:-1] - problem.shift * imbalance)
    price = abs(intercept + problem.shift @ weights - problem.level) + problem.span / 2
    return Certificate(terms, float(weights @ weights), stationarity, imbalance, price)


def _measure(
    epsilon: float | None, weights: Array, intercept: float, double_double: bool, dual: Dual
) -> _Sums:
    design = dual.design
    beta = dual.beta if dual.beta.flags.writeable else dual.beta.copy()  # for one Numba type
    program = program_of(design, epsilon)
    if double_double:
        errors = program.targets.copy()
        products = np.zeros((2, design.columns + 1))
        X = csr_arrays(to_csr(design.X))
        _double_double_products(X, frozen(weights), float(intercept), beta, errors, products)
    else:
        errors = program.targets - intercept - design.matvec(weights)
        products = np.concatenate([design.rmatvec(beta), beta.sum(keepdims=True)])[None]
    terms = _terms_of(program, beta, errors, np.array([0, len(beta)]))
    return _Sums(Terms(*(each.item() for each in terms)), products)


@compiled()
def _double_double_products(
    X: CSR, weights: Array, intercept: float, beta: Array, errors: Array, products: Array
) -> None:
    """Take the model's values from `errors`, and add [X, 1]'beta to the high and low `products`."""
    high, low = products[0], products[1]
    for i in range(len(beta)):
        error = exact_sum(errors[i], -intercept)
        negated = (-beta[i], 0.0)
        for p in range(X.indptr[i], X.indptr[i + 1]):
            j = X.indices[p]
            value = (X.data[p], 0.0)
            error = less_product(error, value, (weights[j], 0.0))
            high[j], low[j] = less_product((high[j], low[j]), value, negated)
        high[-1], low[-1] = less_product((high[-1], low[-1]), (1.0, 0.0), negated)
        errors[i] = error[0]
