"""Rows and columns of anyone's X: arrays, sparse matrices, frames, or a list of documents."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from truefit.compute.compile import Array
from truefit.compute.matrices import is_sparse

Features: TypeAlias = Any  # these share no interface, so only this module looks inside them


@dataclass(frozen=True)
class Column:
    """`values` are float64, with NaN where missing. Categories are numbered in no useful order."""

    name: str
    values: Array
    numeric: bool = True


def indexable(X: Features) -> Features:
    """X in a form whose rows can be taken. Arrays and frames stay as they are."""
    if hasattr(X, "tocsr"):
        return X.tocsr()
    if hasattr(X, "shape"):
        return X
    if isinstance(X, (str, bytes, dict)) or not hasattr(X, "__len__"):
        raise TypeError(f"X must be an array, a frame or a list of rows, not {type(X).__name__}")
    if len(X) and isinstance(X[0], (list, tuple, np.ndarray)) and len(set(map(len, X))) == 1:
        array = np.asarray(X)
        return array if array.dtype.kind in "fiub" else np.asarray(X, dtype=object)
    return list(X)


def row_count(X: Features) -> int:
    return int(X.shape[0]) if hasattr(X, "shape") else len(X)


def take(X: Features, rows: Array) -> Features:
    if type(X) is np.ndarray and X.flags.c_contiguous:
        return X.take(rows, axis=0)
    if isinstance(X, np.ndarray) or is_sparse(X):
        return X[rows]
    if isinstance(X, list):
        return [X[row] for row in rows.tolist()]
    return X.take(rows) if hasattr(X, "take") else X[rows]


def column_names(X: Features) -> list[str]:
    """A frame's names, or x0, x1... None at all for what is not a table."""
    if hasattr(X, "columns"):
        return [str(name) for name in getattr(X, "column_names", X.columns)]
    shape: tuple[int, ...] = getattr(X, "shape", (0,))
    if len(shape) == 2:
        return [f"x{j}" for j in range(shape[1])]
    return ["x0"] if len(shape) == 1 else []


def column(X: Features, j: int, name: str = "") -> Column:
    """Column j of a dense X."""
    if hasattr(X, "iloc"):
        values = X.iloc[:, j] if X.ndim == 2 else X
    elif hasattr(X, "columns"):
        values = (X.column(j) if hasattr(X, "column_names") else X.to_series(j)).to_numpy()
    elif isinstance(X, list):
        values = np.fromiter(X, object, len(X))
    else:
        values = np.asarray(X).reshape(len(X), -1)[:, j]
    if _is_number(values.dtype):
        return Column(name, np.asarray(values, np.float64))
    return _from_objects(name, values)


def columns(X: Features, most: int) -> list[Column]:
    """The columns of a few rows; none if there are more than `most`."""
    names = column_names(X)
    if len(names) > most:
        return []
    dense = X.toarray() if is_sparse(X) else X
    if hasattr(dense, "iloc") and dense.ndim == 2 and all(map(_is_number, dense.dtypes)):
        dense = dense.to_numpy(np.float64)
    if isinstance(dense, np.ndarray) and _is_number(dense.dtype):  # quicker all at once
        table = np.array(dense.reshape(len(dense), -1).T, np.float64, order="C")
        return [Column(name, values) for name, values in zip(names, table, strict=False)]
    return [column(dense, j, name) for j, name in enumerate(names)]


def deviation(values: Array) -> Array:
    """The standard deviation down the rows, even of values whose squares overflow or vanish."""
    unit = np.ldexp(0.5, np.frexp(np.abs(values).max(axis=0).astype(np.float64))[1])
    return np.asarray((values / unit).std(axis=0) * unit)


def _is_number(dtype: object) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "fiub"


def _from_objects(name: str, values: object) -> Column:
    import pandas as pd

    series = pd.Series(values, copy=False).infer_objects()
    if series.dtype.kind in "fiub":
        return Column(name, series.to_numpy(np.float64, na_value=np.nan))
    if series.dtype.kind in "mM":
        days = (series - series.min()) / pd.Timedelta(days=1)
        return Column(name, days.to_numpy(np.float64, na_value=np.nan))
    try:
        codes = pd.factorize(series)[0]
    except TypeError:  # dictionaries and lists do not hash
        codes = pd.factorize(series.map(repr))[0]
    return Column(name, np.where(codes < 0, np.nan, codes), numeric=False)
