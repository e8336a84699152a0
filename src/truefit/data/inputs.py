"""Check X, y and weights without copying them.

Plain numeric input takes a short cut. Anything else goes to scikit-learn's validation, which
converts it or words the error. NaN and infinity are left for the pass that reads the data, and
`explain_not_finite` then names the culprit.
"""

from contextlib import suppress
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.validation import validate_data

from truefit.compute.compile import Array
from truefit.compute.matrices import Columns, Matrix, SparseMatrix, is_sparse
from truefit.data import checks
from truefit.data.detection import refuse_collection

_IN_MEMORY = "this step needs all its rows at once"
_NUMERIC = "fiub"
_SHORT_FRAME = 4096  # rows
_SMALL_FRAME = 1 << 17  # values; below this a copy is quicker than fetching each column


def read_features(estimator: BaseEstimator, X: Matrix, *, reset: bool) -> Matrix:
    """X as a numeric array, `Columns` or a canonical CSR matrix. `reset` records its columns."""
    matrix, names = _plain(X)
    if matrix is None:
        matrix = validate_data(
            estimator,
            X,
            reset=reset,
            accept_sparse="csr",
            dtype=_dtypes(X),
            ensure_all_finite=False,
        )
        return _canonical(matrix) if is_sparse(matrix) else matrix
    if reset:
        estimator.n_features_in_ = matrix.shape[1]
        vars(estimator).pop("feature_names_in_", None)
        if names is not None:
            estimator.feature_names_in_ = np.array(names, dtype=object)
        return matrix
    known = vars(estimator).get("feature_names_in_")
    same_names = names == (None if known is None else known.tolist())
    if not same_names or matrix.shape[1] != vars(estimator).get("n_features_in_"):
        if same_names:
            require_finite(matrix)
        validate_data(estimator, X, reset=False, skip_check_array=True)
    return matrix


def _dtypes(X: object) -> str | list[type]:
    """Arrays of text are refused rather than parsed."""
    text = isinstance(X, np.ndarray) and X.dtype.kind in "USV"
    return "numeric" if text else [np.float64, np.float32]


def _plain(X: Matrix) -> tuple[Matrix | None, list[str] | None]:
    """The matrix and its column names, if X is plainly numeric and not empty."""
    if isinstance(X, np.ma.MaskedArray):
        X = np.ma.filled(X.astype(np.float64), np.nan)
    if type(X) in (np.ndarray, np.memmap):
        usable = X.ndim == 2 and X.size and X.dtype.kind in _NUMERIC
        return np.asarray(X) if usable else None, None
    if isinstance(X, Columns):
        return X, None
    refuse_collection(X, "X", _IN_MEMORY)
    if sparse.issparse(X):
        usable = X.ndim == 2 and min(X.shape) and X.dtype.kind in _NUMERIC
        return _canonical(X.tocsr()) if usable else None, None
    if not (hasattr(X, "columns") and hasattr(X, "to_numpy") and min(X.shape)):
        return None, None
    names = X.columns if isinstance(X.columns, list) else X.columns.tolist()
    kinds = set(map(type, names))
    if kinds not in ({str}, {int}) or len(set(names)) < len(names):
        return None, None
    return _frame_values(X, names), names if kinds == {str} else None


def _frame_values(frame: Any, names: list[str]) -> Matrix | None:
    rows = frame.shape[0]
    is_small = rows * len(names) <= _SMALL_FRAME
    kinds = set(frame.dtypes) if rows > 1 else {None}  # one row is not worth the look
    if len(kinds) == 1 and not is_small:  # pandas 2.2 would convert mixed types without a word
        with suppress(ValueError, RuntimeError):  # how pandas and polars say that it takes a copy
            if (whole := frame.__array__(copy=False)).dtype.kind in _NUMERIC:
                return whole
    if is_small or rows <= _SHORT_FRAME:
        if len(kinds) == 1 and (whole := frame.to_numpy()).dtype.kind in _NUMERIC:
            return whole
        if all(map(_rounds_as_float64, set(frame.dtypes))):
            return frame.to_numpy(np.float64, na_value=np.nan)
    columns = [frame[name].to_numpy() for name in names]  # each keeps its own type's rounding
    return Columns(columns) if all(part.dtype.kind in _NUMERIC for part in columns) else None


def _rounds_as_float64(dtype: Any) -> bool:
    """For pandas' types, nullable ones too."""
    kind = getattr(dtype, "kind", "O")
    return kind in "iub" or (kind == "f" and getattr(dtype, "itemsize", 0) == 8)


def _canonical(matrix: SparseMatrix) -> SparseMatrix:
    if matrix.dtype not in (np.float64, np.float32):
        matrix = matrix.astype(np.float64)
    if not matrix.has_canonical_format:
        # Word counts come unsorted, and two transposes are a counting sort.
        matrix = matrix.tocsc().tocsr() if matrix.nnz > matrix.shape[1] else matrix.copy()
        matrix.sum_duplicates()
    return matrix


def read_target(estimator: BaseEstimator, y: Any, rows: int, *, several: bool = False) -> Array:
    """y as an array of the right length, with one dimension unless `several` targets may be."""
    if y is None:
        name = type(estimator).__name__
        raise ValueError(
            f"This {name} estimator requires y to be passed, but the target y is None."
        )
    refuse_collection(y, "y", _IN_MEMORY)
    values = y.to_numpy() if hasattr(y, "to_numpy") and not hasattr(y, "to_pylist") else y
    if not (type(values) is np.ndarray and values.ndim and values.dtype.kind != "c"):
        values = check_array(
            y, ensure_2d=False, dtype=None, ensure_all_finite=False, input_name="y"
        )
    if values.ndim != 1:
        if several:
            check_array(values, dtype=None, ensure_all_finite=False, input_name="y")
        else:
            values = column_or_1d(values, warn=True)
    checks.require_same_length([rows, len(values)])
    return np.asarray(values)


def read_numbers(
    estimator: BaseEstimator, y: ArrayLike, rows: int, *, several: bool = False
) -> Array:
    """A regression target, as float64."""
    values = read_target(estimator, y, rows, several=several)
    try:
        return values.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise ValueError(f"y must hold a number in every row for a regression: {error}") from None


def read_offset(offset: ArrayLike, rows: int) -> Array:
    values = np.asarray(offset, np.float64)
    if values.shape not in ((), (rows,)):
        raise ValueError(f"offset must have a number for each of {rows} rows, not {values.shape}.")
    checks.require_finite(np.atleast_1d(values), "offset")
    return np.broadcast_to(values, rows)


def require_fitted(estimator: BaseEstimator, attribute: str) -> None:
    if attribute not in vars(estimator):
        raise NotFittedError(
            f"This {type(estimator).__name__} instance is not fitted yet. Call 'fit' first."
        )


def require_finite(X: Matrix, y: Array | None = None) -> None:
    """Of whichever are not None, unless scikit-learn has been told to assume it."""
    if get_config()["assume_finite"]:
        return
    for name, values in (("X", X), ("y", y)):
        if values is not None:
            checks.require_finite(values, name)


def explain_not_finite(X: Matrix, y: Array | None = None) -> NoReturn:
    require_finite(X, y)
    raise ValueError(
        "The dual coefficients or intercepts are not finite, or would not be: X or y holds such "
        "large values that their squares overflow. Divide them by a power of ten."
    )
