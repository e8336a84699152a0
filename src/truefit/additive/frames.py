"""An estimator's X as `Features`: numbers, dates, categories and sparse columns."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

from truefit.additive.curves import Features
from truefit.additive.cycles import phases, spanned_cycles
from truefit.compute.compile import Array
from truefit.compute.matrices import Matrix, SparseMatrix, is_sparse
from truefit.data.checks import require_finite
from truefit.data.cluster import refuse_collection

Table: TypeAlias = pd.DataFrame | Array | SparseMatrix
Level = Any  # whatever a column holds; None stands for a gap

_SECONDS_A_DAY = 86_400
_DATES = {"datetime64", "datetime", "date"}
_FEW_COLUMNS = 128  # sparse ones that are cheap to hold as dense
_FILLED = 0.5  # the share of rows with a value that makes a column a measurement, and no word


def read_table(estimator: BaseEstimator, X: Matrix, *, reset: bool) -> Table:
    """A frame, an array or CSR. `reset` records its columns, which are otherwise checked."""
    refuse_collection(X, "X", "this estimator needs all its rows at once")
    if hasattr(X, "to_pandas"):
        X = X.to_pandas()
    if isinstance(X, pd.DataFrame):
        names = vars(estimator).get("feature_names_in_")
        if reset or names is None or X.columns.tolist() != names.tolist():
            validate_data(estimator, X, reset=reset, skip_check_array=True)
        if X.empty:
            raise ValueError(f"X has the shape {X.shape}; at least 1 row and 1 column is required.")
        return X
    if isinstance(X, np.ma.MaskedArray):
        X = np.ma.filled(X.astype(np.float64), np.nan)
    options = {"accept_sparse": "csr", "dtype": None, "ensure_all_finite": False}
    return validate_data(estimator, X, reset=reset, **options)


@dataclass(frozen=True)
class Encoding:
    """What each column of X becomes. Those that are not among `dense` are plain linear terms."""

    dense: list[int]
    levels: dict[int, dict[Level, int]]  # the codes of each category
    dates: list[int]
    cycles: list[tuple[int, str]]  # of dates; their phases follow the dense columns

    @classmethod
    def learn(cls, X: Table, categories: list[int]) -> Self:
        """`categories` are columns to take so, besides those whose type says that they are."""
        dense = np.union1d(_dense_columns(X), categories).astype(int).tolist()
        is_number = _are_numbers(X)
        columns = {j: _column(X, j) for j in dense if j in categories or not is_number[j]}
        levels = {j: _levels(c) for j, c in columns.items() if j in categories or _is_category(c)}
        dates = [j for j, column in columns.items() if j not in levels and _kind(column) in _DATES]
        cycles = [(j, cycle) for j in dates for cycle in spanned_cycles(_dates(columns[j]))]
        return cls(dense, levels, dates, cycles)

    @property
    def sources(self) -> list[tuple[int, str | None]]:
        """The column of each dense feature, and any cycle."""
        return [*((j, None) for j in self.dense), *self.cycles]

    def mark(self, columns: Collection[int]) -> Array:
        """Whether each dense feature is one of these columns."""
        return np.array([j in columns and not cycle for j, cycle in self.sources], bool)

    def encode(self, X: Table) -> Features:
        is_plain = _are_numbers(X)[self.dense] & ~np.isin(self.dense, [*self.levels, *self.dates])
        dense = numbers = _numbers(X, np.array(self.dense, int)[is_plain])
        if not is_plain.all():
            dense = np.empty((X.shape[0], len(self.dense)))
            dense[:, is_plain] = numbers
            for at in np.flatnonzero(~is_plain):
                dense[:, at] = self._values(X, self.dense[at])
        if np.isinf(dense).any():
            row, at = np.argwhere(np.isinf(dense))[0]
            raise ValueError(
                f"Input X contains infinity. The first is at X[{row}, {self.dense[at]}]."
            )
        turns = [phases(dense[:, self.dense.index(j)], cycle) for j, cycle in self.cycles]
        return Features(np.column_stack([dense, *turns]) if turns else dense, self._sparse_part(X))

    def _values(self, X: Table, j: int) -> Array:
        column = _column(X, j)
        if j in self.levels:
            codes, values = pd.factorize(column)
            known = self.levels[j]
            return np.array([known.get(value, np.nan) for value in [*values, None]])[codes]
        try:
            if j in self.dates:
                return _dates(column)
            if column.dtype.kind == "m":
                return _days(column)
            if column.dtype.kind == "c":
                raise ValueError("Complex data not supported")
            return np.asarray(column.to_numpy(np.float64, na_value=np.nan))
        except ValueError as error:
            raise ValueError(f"Column {column.name!r} of X must hold numbers: {error}") from None

    def _sparse_part(self, X: Table) -> SparseMatrix | None:
        if len(self.dense) == X.shape[1]:
            return None
        matrix = _as_sparse(_take(X, np.delete(np.arange(X.shape[1]), self.dense)))
        require_finite(matrix.data, "X's sparse data")
        return matrix


def _dense_columns(X: Table) -> Array:
    """All but the sparse ones that are mostly zero, if those are many."""
    dtypes = X.dtypes if isinstance(X, pd.DataFrame) else []
    marked = np.flatnonzero([isinstance(dtype, pd.SparseDtype) for dtype in dtypes])
    every = np.arange(X.shape[1])
    held = every if is_sparse(X) else marked
    if len(held) <= _FEW_COLUMNS:
        return every
    matrix = _as_sparse(_take(X, held))
    counts = np.bincount(matrix.indices, matrix.data != 0, len(held))
    return np.delete(every, held[counts < _FILLED * X.shape[0]])


def _are_numbers(X: Table) -> Array:
    """Whether each column's type is one of real numbers."""
    if isinstance(X, pd.DataFrame):
        return np.array([dtype.kind in "fiu" for dtype in X.dtypes])
    return np.full(X.shape[1], X.dtype.kind in "fiu")


def _take(X: Table, columns: Array) -> Table:
    """The columns are in order."""
    if len(columns) == X.shape[1]:
        return X
    return X.iloc[:, columns] if isinstance(X, pd.DataFrame) else X[:, columns]


def _numbers(X: Table, columns: Array) -> Array:
    part = _take(X, columns)
    if isinstance(part, pd.DataFrame):
        return np.asarray(part.to_numpy(np.float64, na_value=np.nan))
    return np.asarray(sparse.csr_array(part).toarray() if is_sparse(part) else part, np.float64)


def _as_sparse(X: Table) -> SparseMatrix:
    matrix = check_array(X, accept_sparse="csr", dtype=np.float64, ensure_all_finite=False)
    return sparse.csr_array(matrix)


def _column(X: Table, j: int) -> pd.Series:
    if isinstance(X, pd.DataFrame):
        return X.iloc[:, j]
    return pd.Series(_numbers(X, np.array([j]))[:, 0] if is_sparse(X) else X[:, j], name=j)


def _kind(column: pd.Series) -> str:
    return str(pd.api.types.infer_dtype(column))


def _is_category(column: pd.Series) -> bool:
    kind = _kind(column)
    if kind.startswith("mixed"):
        return any(isinstance(value, str) for value in column)
    return kind in {"string", "bytes", "categorical", "boolean"}


def _levels(column: pd.Series) -> dict[Level, int]:
    """Those of several rows. One that names a single row is left out, with the unseen."""
    counts = column.value_counts(sort=False)
    common = counts.index[counts > 1].tolist()
    return {level: code for code, level in enumerate([*sorted(common, key=str), None])}


def _dates(column: pd.Series) -> Array:
    return _days(pd.to_datetime(column, utc=True) - pd.Timestamp(0, tz="UTC"))


def _days(durations: pd.Series) -> Array:
    return np.asarray(
        durations.dt.total_seconds().to_numpy(np.float64, na_value=np.nan) / _SECONDS_A_DAY
    )
