"""The training rows in the two forms that the routes take: covariances, or centred columns."""

from dataclasses import dataclass
from functools import cached_property, partial
from operator import methodcaller

import numpy as np
from scipy import sparse

from truefit.compute.compile import Array, compiled
from truefit.compute.matrices import Matrix, NotFiniteError, is_sparse
from truefit.data.centring import SAMPLE_ROWS, Centring, measure
from truefit.data.design import Design, MemoryDesign
from truefit.data.memory import design_of
from truefit.solvers.centred import CentredSystem
from truefit.solvers.lasso.active_set import mirror

MOST_GRAM_COLUMNS = 4096  # a Gram matrix and its factor then take 270 MB

_FEW_COLUMNS = 256  # their Gram matrix is cheap, however few the rows
_TALL_COLUMNS = 1024  # up to which one fit repays the Gram matrix of tall data
_TALL_PATH_COLUMNS = 2048  # and a path does
_CONSTANT = 1e-13  # a variance that is this share of the mean square is rounding
_LEAST_VALUE = 1e-130  # whose products keep all their digits
_DENSE_ROUNDING = 8e-15  # of an entry of a Gram matrix, as a share of its columns' norms
_SPARSE_ROUNDING = 1e-12  # its sums run over a whole block, a row at a time


@dataclass(frozen=True)
class Origin:
    """A point near the means of X and Y. Gram matrices about one origin add up."""

    of_x: Centring
    of_y: Centring
    centre: bool  # whether there is an intercept; without one, the point is zero
    rounding: float

    @staticmethod
    def of(design: Design, *, centre: bool) -> "Origin":
        sample = design.sample(SAMPLE_ROWS)
        _require_squares(sample)
        of_y = measure(sample.targets, shift=centre, scale=False)
        rounding = _SPARSE_ROUNDING if is_sparse(sample.X) else _DENSE_ROUNDING
        return Origin(sample.choose_centring(shift=centre, scale=False), of_y, centre, rounding)

    def gram(self, design: Design) -> Array:
        """One pass for the weighted Gram matrix of [X, Y, 1]."""
        gram = np.ascontiguousarray(design.map_reduce(self._block_gram))
        mirror(gram)
        return gram

    @np.errstate(over="ignore", invalid="ignore")
    def _block_gram(self, block: MemoryDesign) -> Array:
        return block.centred(self.of_x).gram(block.weights, block.targets, self.of_y)

    def squared_errors(self, gram: Array, coef: Array, intercepts: Array) -> Array:
        """Each fit's mean squared error on the rows of a Gram matrix that has one target."""
        mixes = np.empty((len(coef), len(gram)))
        mixes[:, :-2] = coef
        mixes[:, -2] = -1.0
        mixes[:, -1] = intercepts + coef @ self.of_x.shift - self.of_y.shift
        return np.maximum(np.vecdot(mixes @ gram, mixes), 0.0) / gram[-1, -1]


class Covariances:
    """Of X and Y, from a Gram matrix. With the `design`, answers can be checked on its rows."""

    def __init__(self, origin: Origin, gram: Array, design: Design | None = None) -> None:
        self.origin = origin
        self.design = design
        self.weight = gram[-1, -1]
        columns = len(origin.of_x.shift)
        matrix = np.empty((len(gram) - 1, columns))
        offsets, norms = np.empty((2, len(matrix)))
        if not _find_covariances(gram, origin.centre, offsets, norms, matrix):
            raise NotFiniteError
        self.hessian = matrix[:columns]
        self.correlations = matrix[columns:]  # a row for each target
        self.norms, self.target_norms = norms[:columns], norms[columns:]
        self._x_offsets, self._y_offsets = offsets[:columns], offsets[columns:]
        self.means = origin.of_x.shift + self._x_offsets
        self.target_means = origin.of_y.shift + self._y_offsets

    def measure_gradients(self, coef: Array, target: int) -> tuple[Array, Array]:
        """One pass for each fit's gradient and mean squared error, from its residuals."""
        assert self.design is not None
        constants = self._y_offsets[target] - coef @ self._x_offsets
        summarise = partial(_residual_sums, self.origin, target, coef, constants)
        sums = self.design.map_reduce(summarise) / self.weight
        gradients = sums[:, :-2] - np.outer(sums[:, -2], self._x_offsets)
        return gradients * (self.norms > 0), sums[:, -1]


@compiled()
def _find_covariances(gram: Array, centre: bool, means: Array, norms: Array, out: Array) -> bool:
    """Of each of X and Y with each of X; zero for a constant. Returns whether all are finite."""
    share = 1 / gram[-1, -1]
    for i in range(len(means)):
        square = gram[i, i] * share
        if not np.isfinite(square):
            return False
        means[i] = gram[i, -1] * share if centre else 0.0
        variance = square - means[i] * means[i]
        norms[i] = np.sqrt(variance) if variance > _CONSTANT * square else 0.0
    for i in range(len(means)):
        for j in range(out.shape[1]):
            covariance = gram[i, j] * share - means[i] * means[j]
            out[i, j] = covariance if min(norms[i], norms[j]) > 0 else 0.0
    return True


def _residual_sums(
    origin: Origin, target: int, coef: Array, constants: Array, block: MemoryDesign
) -> Array:
    """For each fit and its errors e: Z'We, 1'We and e'We."""
    Z = block.centred(origin.of_x)
    y = block.targets[:, target] - origin.of_y.shift[target]
    sums = []
    for slopes, constant in zip(coef, constants, strict=True):
        errors = Z.matvec(slopes) + constant - y
        weighted = errors if block.weights is None else errors * block.weights
        sums.append(np.append(Z.rmatvec(weighted), [weighted.sum(), (weighted * errors).sum()]))
    return np.array(sums)


class CentredColumns:
    """X and Y in memory, centred and weighted. Sparse columns keep their zeros."""

    def __init__(self, system: CentredSystem) -> None:
        _require_squares(system.design.sample(SAMPLE_ROWS))
        self.system = system
        self.weight = system.weight
        self.norms = system.norms / np.sqrt(self.weight)
        with np.errstate(over="ignore"):
            self.target_norms = np.linalg.norm(system.b, axis=0) / np.sqrt(self.weight)
        if not (np.isfinite(self.norms).all() and np.isfinite(self.target_norms).all()):
            raise NotFiniteError
        self.means = system.means
        self.target_means = system.target_means
        self.is_sparse = is_sparse(system.stored)
        self._columns = sparse.csr_array(system.stored.T) if self.is_sparse else system.stored.T

    @cached_property
    def correlations(self) -> Array:
        return self.products(self.system.b.T)

    def take(self, chosen: Array) -> Matrix:
        """Some columns as they are stored, one to a row."""
        return self._columns[chosen]

    def products(self, vectors: Array) -> Array:
        """The mean product of each row of `vectors` with each column."""
        vectors = vectors / self.weight
        if not self.is_sparse:
            return np.asarray(vectors @ self.system.stored)
        unsubtracted = np.outer(vectors @ self.system.roots, self.system.unsubtracted)
        return np.asarray((self._columns @ vectors.T).T - unsubtracted)

    def errors(self, chosen: Array, taken: Matrix, coef: Array, target: int | slice) -> Array:
        """Of each row of `coef`, which has the chosen columns alone."""
        system = self.system
        unsubtracted = np.outer(coef @ system.unsubtracted[chosen], system.roots)
        return np.asarray(coef @ taken - unsubtracted - system.b.T[target])

    def hessian(self, chosen: Array, taken: Matrix) -> Array:
        rows = design_of(taken.T.tocsr() if self.is_sparse else taken.T, self.system.roots)
        gram = rows.map_reduce(methodcaller("gram"))
        unsubtracted = self.system.unsubtracted[chosen]
        hessian = gram[:-1, :-1] / self.weight - np.outer(unsubtracted, unsubtracted)
        mirror(hessian)
        return np.asarray(hessian)


def _require_squares(sample: MemoryDesign) -> None:
    """One tiny column is no matter, since any alpha leaves it out."""
    X = sample.X.data if is_sparse(sample.X) else np.asarray(sample.X, np.float64)
    for name, values in (("X", X), ("y", sample.y)):
        if 0 < np.abs(values).max(initial=0.0) < _LEAST_VALUE:
            raise ValueError(
                f"The values of {name} are so small that their squares vanish in float64. "
                "Multiply them by a power of ten."
            )


Source = Covariances | CentredColumns


def wants_gram(design: Design, *, path: bool) -> bool:
    """Whether covariances serve these rows best, for a `path` of alphas or for one."""
    if isinstance(design, MemoryDesign):
        tall = min(design.rows, _TALL_PATH_COLUMNS if path else _TALL_COLUMNS)
        return design.columns <= max(_FEW_COLUMNS, tall)
    if design.columns > MOST_GRAM_COLUMNS:
        raise ValueError(
            f"a lasso on a cluster takes at most {MOST_GRAM_COLUMNS:,} columns, and X has "
            f"{design.columns:,}; fit it to rows in memory"
        )
    return True


def source_of(design: Design, *, centre: bool, path: bool) -> Source:
    if wants_gram(design, path=path):
        origin = Origin.of(design, centre=centre)
        return Covariances(origin, origin.gram(design), design)
    return CentredColumns(CentredSystem(design.gather(), centre=centre))
