"""The dense and the sparse design."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import sparse

from truefit.compute.compile import Array, frozen
from truefit.compute.gram import add_sparse_rows, empty_gram, empty_panel
from truefit.compute.matrices import (
    CSR,
    Matrix,
    SparseMatrix,
    Strided,
    csr_arrays,
    is_float,
    is_sparse,
    strided,
)
from truefit.compute.simd import LANES
from truefit.data import products
from truefit.data.centring import Centring
from truefit.data.design import MemoryDesign

_BLOCK_VALUES = 1 << 18  # about 0.1 ms of work, which repays handing it to a thread
_LARGE_BLOCK_VALUES = 1 << 22
_COPIED_VALUES = (1 << 17, 1 << 20)  # the least and the most in a block that is converted
_SPARSE_DENSITY = 0.15  # above this, a Gram matrix is quicker from an expanded block


def design_of(X: Matrix, y: Array, weights: Array | None = None) -> MemoryDesign:
    """The design of rows that have been checked."""
    return (SparseDesign if is_sparse(X) else DenseDesign)(X, y, weights)


def joined(parts: Sequence[MemoryDesign]) -> MemoryDesign:
    """The rows of several designs that have one centring."""
    if any(is_sparse(part.X) for part in parts):
        X = sparse.vstack([sparse.csr_array(part.X[:]) for part in parts], format="csr")
    else:
        X = np.concatenate([part.X[:] for part in parts])
    y = np.concatenate([part.y for part in parts])
    whole = design_of(X, y, _joined_vector([part.weights for part in parts]))
    offset = _joined_vector([part.offset for part in parts])
    return replace(whole, centring=parts[0].centring, offset=offset)


def _joined_vector(parts: Sequence[Array | None]) -> Array | None:
    present = [part for part in parts if part is not None]
    return np.concatenate(present) if present else None


class DenseDesign(MemoryDesign):
    """X is an array or a frame's `Columns`. Floats are read where they lie."""

    @cached_property
    def _centring(self) -> Centring:
        shift, scale = self.centring or (np.zeros(self.columns), np.ones(self.columns))
        return Centring(frozen(shift), frozen(scale))

    @cached_property
    def _in_place(self) -> Strided | None:
        return strided(self.X) if is_float(self.X) else None

    @property
    def _strided(self) -> Strided:
        return self._in_place or strided(self.X)

    def matrix(self) -> Array:
        if self.centring is None:
            return np.asarray(self.X, np.float64)
        X = self._strided
        if X.across == 1:
            Z = np.empty(self.X.shape)
            products.fill_centred(X, *self._centring, Z)
        else:
            Z = np.subtract(self.X, self.centring.shift, dtype=np.float64)
            Z *= self.centring.scale
        return Z

    def matvec(self, coef: Array) -> Array:
        if coef.ndim > 1:
            return np.asarray((coef.T @ self.matrix().T).T)  # each product in one piece
        shift, scale = self._centring
        out = np.empty(self.rows)
        products.multiply(self._strided, shift, coef * scale, np.empty(LANES), out)
        return out

    def rmatvec(self, values: Array) -> Array:
        if values.ndim > 1:
            return np.asarray((values.T @ self.matrix()).T)
        shift, scale = self._centring
        out = np.zeros(self.columns)
        factors = frozen(values, np.float64)
        products.add_transposed(self._strided, shift, factors, np.empty(LANES), out)
        return out * scale

    def gram(
        self,
        weights: Array | None = None,
        beside: Array | None = None,
        beside_centring: Centring | None = None,
    ) -> Array:
        beside = np.empty((self.rows, 0)) if beside is None else beside
        size = self.columns + beside.shape[1] + 1
        roots = frozen(() if weights is None else np.sqrt(weights), np.float64)
        centring = products.padded(self._centring, size)
        if beside_centring is not None:
            centring.shift[self.columns : size - 1] = beside_centring.shift
            centring.scale[self.columns : size - 1] = beside_centring.scale
        panel = empty_panel(size)
        gram = empty_gram(panel)
        products.add_gram(self._strided, strided(beside), roots, centring, panel, gram)
        return gram[:size, :size]

    def squares(self, weights: Array) -> Array:
        return np.square(self.matrix()).T @ weights

    def densified(self) -> "DenseDesign":
        return self

    @property
    def entries(self) -> int:
        return self.rows * self.columns

    @property
    def block_rows(self) -> int:
        rows, columns = self.X.shape
        if not is_float(self.X):
            return _copied_block_rows(rows, columns)
        # Few blocks, since each one's summary has columns² values to clear and to add.
        share = min(rows // 2 + 1, max(_LARGE_BLOCK_VALUES // columns, 8 * columns))
        return int(max(_BLOCK_VALUES // (columns + 8), share))

    def __sizeof__(self) -> int:
        """Dask goes by this when it weighs moving a value, or spilling it."""
        return int(self.rows * (self.X.dtype.itemsize * self.columns + 16))


class SparseDesign(MemoryDesign):
    """X is in CSR form. A shifted column is filled in, so shifts should be mostly zero."""

    @cached_property
    def _Z(self) -> SparseMatrix:
        Z = sparse.csr_array(self.X, dtype=np.float64)
        if self.centring is None:
            return Z
        shift, scale = self.centring
        if shift.any():
            Z = Z - sparse.csr_array(shift[None])[np.zeros(self.rows, np.int32)]
        if (scale != 1).any():
            Z = sparse.csr_array((Z.data * scale[Z.indices], Z.indices, Z.indptr), shape=Z.shape)
        return Z

    @cached_property
    def _arrays(self) -> CSR:
        return csr_arrays(self._Z)

    @cached_property
    def _transposed(self) -> SparseMatrix:
        """A view, which SciPy takes longer to make than to multiply if the rows are few."""
        return self._Z.T

    @property
    def is_mostly_filled(self) -> bool:
        return bool(self.X.nnz >= _SPARSE_DENSITY * self.rows * self.columns)

    def densified(self) -> DenseDesign:
        return DenseDesign(self.X.toarray(), self.y, self.weights, self.centring, self.offset)

    def matrix(self) -> SparseMatrix:
        return self._Z

    def matvec(self, coef: Array) -> Array:
        return np.asarray(self._Z @ coef)

    def rmatvec(self, values: Array) -> Array:
        return np.asarray(self._transposed @ values)

    def gram(
        self,
        weights: Array | None = None,
        beside: Array | None = None,
        beside_centring: Centring | None = None,
    ) -> Array:
        if self.is_mostly_filled:
            return self.densified().gram(weights, beside, beside_centring)
        if beside_centring is not None:
            beside = (beside - beside_centring.shift) * beside_centring.scale
        ones = np.ones((self.rows, 1))
        rest = ones if beside is None else np.hstack([beside, ones])
        weights = np.array(ones[:, 0] if weights is None else weights)
        weighted = rest * weights[:, None]
        gram = np.zeros((self.columns + rest.shape[1],) * 2)
        add_sparse_rows(self._arrays, weights, gram)
        gram[:, self.columns :] = np.vstack([self.rmatvec(weighted), rest.T @ weighted])
        return gram

    def gram_times(self, weights: Array, coef: Array, constant: float) -> Array:
        out = np.empty(self.columns + 1)
        out[-1] = products.multiply_gram(self._arrays, frozen(weights), coef, constant, out[:-1])
        return out

    def squares(self, weights: Array) -> Array:
        Z = self._Z
        return np.asarray(sparse.csr_array((Z.data**2, Z.indices, Z.indptr), Z.shape).T @ weights)

    @property
    def entries(self) -> int:
        return int(self.X.nnz)

    @property
    def block_rows(self) -> int:
        if self.is_mostly_filled:
            return _copied_block_rows(self.rows, self.columns)
        values = max(_BLOCK_VALUES, self.columns**2 // 4)
        return int(max(self.rows * values // (self.X.nnz + 1), 1))

    def __sizeof__(self) -> int:
        return int(12 * self.X.nnz + 16 * self.rows)


def _copied_block_rows(rows: int, columns: int) -> int:
    """Each block is a float64 copy: enough to repay a call for each column, yet little of X."""
    least, most = _COPIED_VALUES
    values = min(max(rows * columns // 32, least), most)
    return max(values // columns, min(4 * columns, 4 * _LARGE_BLOCK_VALUES // columns))
