"""Anyone's column of class labels as numbers, and the checks that they are labels."""

from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any, NoReturn

import numpy as np

from truefit.compute.compile import Array
from truefit.metrics.inputs import as_array, is_missing, is_sparse, require_finite
from truefit.metrics.tally import encode_text, tally

# Below this many, Python's own sets and dictionaries beat the set-up of NumPy's and Arrow's.
_FEW = 200
_FAMILIES = {
    "U": "string",
    "S": "bytes",
    "b": "number",
    "i": "number",
    "u": "number",
    "f": "number",
}


class NotLabelsError(ValueError):
    """The values are continuous."""


@dataclass(slots=True)
class Target:
    """A column of labels, or a matrix. Where there are `names`, `values` index them."""

    name: str
    values: Any
    names: Array | None = None

    def decode(self, keys: Array) -> Array:
        """The labels that some of the `values` stand for, after `tally` has widened them."""
        labels = keys if self.names is None else self.names[keys]
        if labels.dtype.kind == "f":
            _require_whole(labels, self.name)
            return labels + 0.0  # -0.0 is 0.0
        if labels.dtype.kind == "u":  # beside a signed integer, NumPy would make it a float
            return labels.astype(np.int64 if labels.max(initial=0) < 2**63 else object)
        return labels.astype(bool) if self.values.dtype.kind == "b" else labels

    def labels(self) -> Array:
        """The distinct labels, in order."""
        return distinct(self.decode(tally(self.values, self.values).first))

    def equals(self, label: Any) -> Array:
        """Which rows have the label."""
        if self.names is None:
            return self.values == label
        return np.array([name == label for name in self.names.tolist()])[self.values]

    def codes(self, labels: Array) -> Array:
        """Each row's position in `labels`, which are in order and complete."""
        if self.names is None and len(labels) == 2:
            return (self.values != labels[0]).astype(np.intp)
        if self.names is None:
            return labels.searchsorted(self.values)
        return labels.searchsorted(self.names)[self.values]

    def kind(self) -> str:
        """scikit-learn's word for this kind of target. Slow: it serves error messages."""
        if self.values.ndim == 2 and self.indicators() is not None:
            return "multilabel-indicator"
        values = self.values.data if is_sparse(self.values) else self.values.ravel()
        suffix = "-multioutput" if self.values.ndim == 2 else ""
        if self.names is not None:
            values = self.names if self.names.dtype.kind == "f" else np.arange(len(self.names))
        if values.dtype.kind == "f":
            require_finite(values, self.name)
            if (values != np.rint(values)).any():
                return "continuous" + suffix
        if suffix or ((values != values.min()) & (values != values.max())).any():
            return "multiclass" + suffix
        return "binary"

    def indicators(self) -> Any:
        """A matrix as booleans, sparse if it was; None unless it holds two whole values at most."""
        values = self.values.data if is_sparse(self.values) else self.values
        if self.names is not None:
            return None
        if values.dtype.kind != "b" and values.size:
            low, high = values.min(), values.max()
            if not (low % 1 == high % 1 == 0 and ((values == low) | (values == high)).all()):
                return None
            if low and high and low != high:
                if is_sparse(self.values) or (low, high) != (-1, 1):
                    return None
                return values == 1
        return self.values.astype(bool, copy=False)


def read_target(values: Any, name: str) -> Target:
    """Read labels. Text is encoded by hashing; numbers stay as they are."""
    if type(values) is not np.ndarray:
        if is_sparse(values):
            return _read_sparse(values, name)
        if (encoded := _read_encoded(values, name)) is not None:
            return encoded
    array = as_array(values, name)
    if array.dtype.kind in "US" and isinstance(values, (list, tuple)):
        array = np.array(values, dtype=object)  # NumPy has turned any 1 or NaN into text
    if array.ndim > 1:
        if array.ndim > 2 or not array.shape[1]:
            raise ValueError(f"unknown is not supported: {name} has the shape {array.shape}.")
        array = array[:, 0] if array.shape[1] == 1 else array
    if array.dtype.kind in "iubf":
        return Target(name, array)
    if array.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} must hold labels.")
    if array.dtype.kind == "U" and array.itemsize:
        codes, names = encode_text(array.ravel())
        return Target(name, codes.reshape(array.shape), names)
    target = _read_objects(array.ravel().tolist(), name)
    target.values = target.values.reshape(array.shape)
    if array.ndim == 2 and target.names is not None and family(target.names) == "number":
        return Target(name, target.names[target.values])
    return target


def _read_sparse(matrix: Any, name: str) -> Target:
    from scipy.sparse import csr_array

    if matrix.ndim == 1 or matrix.shape[1] == 1:
        raise TypeError("Sparse input is only supported when targets are of multilabel type")
    matrix = csr_array(matrix, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return Target(name, matrix)


def _read_encoded(column: Any, name: str) -> Target | None:
    """Read text and categories without making a Python object of every row, where that can be."""
    if isinstance(column, (list, tuple)):
        return _read_objects(column, name) if column and isinstance(column[0], str) else None
    library = type(column).__module__.partition(".")[0]
    if library == "pandas":
        column = getattr(column, "values", column)
        if hasattr(column, "categories") and column.codes.min(initial=0) >= 0:
            return Target(name, column.codes, _as_labels(column.categories.tolist(), name))
        if not hasattr(column, "__arrow_array__") or column.dtype.kind not in "OU":
            return None
        if getattr(column.dtype, "storage", None) != "pyarrow":
            return None
        column = column.__arrow_array__()
    elif library == "polars" and hasattr(column, "dtype") and not column.dtype.is_numeric():
        column = column.to_arrow()
    elif library != "pyarrow" or not hasattr(column, "type"):
        return None
    return _read_arrow(column, name)


def _read_arrow(column: Any, name: str) -> Target | None:
    from pyarrow import types

    if column.null_count:
        raise _missing(None, name)
    if types.is_primitive(column.type) or types.is_nested(column.type):
        return None
    if len(column) < _FEW:
        return _read_objects(column.to_pylist(), name)
    column = column.dictionary_encode()
    if hasattr(column, "combine_chunks"):
        column = column.combine_chunks()
    return Target(name, column.indices.to_numpy(), _as_labels(column.dictionary.to_pylist(), name))


def _read_objects(values: list[Any] | tuple[Any, ...], name: str) -> Target:
    try:
        positions = {label: at for at, label in enumerate(dict.fromkeys(values))}
    except TypeError as error:
        raise ValueError(
            f"{name} holds values that cannot be labels ({error}). Sequence of sequences are no "
            "longer supported as multilabel data; use a binary array or sparse matrix."
        ) from error
    names = _as_labels(list(positions), name)
    return Target(name, np.fromiter(map(positions.__getitem__, values), int, len(values)), names)


def _as_labels(labels: list[Any], name: str) -> Array:
    """Distinct Python objects as an array, once they are known to be all of one family."""
    if set(map(type, labels)) <= {str}:
        return np.array(labels, dtype=str)
    examples: dict[str, Any] = {}
    for label in labels:
        if is_missing(label):
            raise _missing(label, name)
        examples.setdefault(_family_of(label), label)
    if len(examples) > 1:
        raise _mixed(examples.values(), f"{name} holds")
    if "tuple" in examples or "frozenset" in examples:
        raise ValueError(f"{name} holds {labels[0]!r}; use a binary array for multilabel data.")
    if "string" in examples:  # NumPy would take an enumeration's name, cut short, for its value
        return np.array([str.__str__(label) for label in labels])
    return np.array([float(label) if isinstance(label, Decimal) else label for label in labels])


def _family_of(label: Any) -> str:
    if isinstance(label, (str, bytes)):
        return "string" if isinstance(label, str) else "bytes"
    return "number" if isinstance(label, (Real, np.bool_, Decimal)) else type(label).__name__


def family(labels: Array) -> str:
    """Labels of different families, such as strings and numbers, are never equal."""
    return _FAMILIES.get(labels.dtype.kind) or _family_of(labels[0])


def _missing(value: Any, name: str) -> ValueError:
    return ValueError(
        f"Input {name} contains NaN or another missing value ({value!r}), which is not a label. "
        "Drop those rows or give them a class."
    )


def _mixed(examples: Iterable[Any], where: str) -> ValueError:
    shown = " and ".join(map(repr, examples))
    return ValueError(f"Mix of label input types (string and number); {where} {shown}.")


def _require_whole(labels: Array, name: str) -> None:
    if len(labels) < _FEW and all(map(float.is_integer, labels.tolist())):
        return
    require_finite(labels, name)
    if len(fractions := labels[labels != np.rint(labels)]):
        raise NotLabelsError(
            f"continuous is not supported: {name} holds {fractions[0]}, which is not a class label."
        )


def refuse_continuous(target: Target) -> None:
    """Look at a few rows, so that continuous values are refused before they are counted."""
    if target.values.dtype.kind == "f" and len(target.values) > _FEW:
        spread = target.values[:: len(target.values) // _FEW + 2]
        _require_whole(spread.astype(np.float64), target.name)


def distinct(labels: Array) -> Array:
    if len(labels) < _FEW:
        return np.array(sorted(set(labels.tolist())), labels.dtype)
    ordered = np.sort(labels)
    return ordered[np.append(True, ordered[1:] != ordered[:-1])]


def union(first: Array, second: Array) -> Array:
    """The distinct labels of both, in order; in the first's dtype if the second adds none."""
    if first.dtype == second.dtype:
        return distinct(np.concatenate((first, second)))
    require_one_family(first, second)
    own, both = distinct(first), distinct(np.concatenate((first, second)))
    return own if len(own) == len(both) else both


def require_one_family(first: Array, second: Array) -> None:
    if len(first) and len(second) and family(first) != family(second):
        raise _mixed(first[:1].tolist() + second[:1].tolist(), "got")


def read_labels(labels: Any) -> Array:
    """The `labels` option, in the order given."""
    target = read_target(labels, "labels")
    if target.values.ndim != 1:
        raise ValueError(f"labels should be a 1d array, got the shape {target.values.shape}.")
    return target.values if target.names is None else target.names[target.values]


def positions(labels: Array, among: Array) -> Array:
    """Where each of `labels` is in `among`, or -1."""
    where = {label: at for at, label in enumerate(among.tolist())}
    return np.array([where.get(label, -1) for label in labels.tolist()], np.intp)


def require_pos_label(pos_label: Any, labels: Array) -> None:
    """With one label only, the positive one may simply not have come up."""
    if len(labels) > 1 and pos_label not in labels.tolist():
        raise ValueError(
            f"pos_label={pos_label} is not a valid label. It should be one of {labels}"
        )


def refuse_kinds(truth: Target, predicted: Target) -> NoReturn:
    """Say why these two cannot be counted together."""
    kinds = truth.kind(), predicted.kind()
    advice = ""
    if "continuous" in kinds:
        advice = ". Pass class labels, not scores or probabilities, or use a regression metric."
    if kinds[0] != kinds[1] and set(kinds) != {"binary", "multiclass"}:
        problem = f"Classification metrics can't handle a mix of {kinds[0]} and {kinds[1]} targets"
        raise ValueError(problem + advice) from None
    raise ValueError(f"{kinds[0]} is not supported{advice}") from None
