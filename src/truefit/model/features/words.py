"""A column of free text as TF-IDF features (Salton and Buckley 1988).

A word's feature is (1 + log of its count) times its inverse document frequency, and each row is
then scaled to a length of 1.
"""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple, Self
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from scipy import sparse

from truefit.compute.compile import Array
from truefit.compute.matrices import SparseMatrix
from truefit.model.features.columns import Feature, NotPlainError
from truefit.tables import Kind
from truefit.tables.markers import MARKERS

LEAST_TEXTS = 5  # different ones that hold a word; a rarer word could give a row away
MOST_WORDS = 20_000  # of a column

_MOST_SHARE = 0.95  # of the texts, past which a word tells them apart no more
_WORD = re.compile(r"\w\w+")


class _Counts(NamedTuple):
    """Of each word in each distinct text. The last row, which code -1 reaches, is empty."""

    table: SparseMatrix
    words: pd.Index


# The folds of a table share their column's type, so its texts are split into words only once.
_COUNTED: WeakKeyDictionary[pd.CategoricalDtype, _Counts] = WeakKeyDictionary()


@dataclass(frozen=True)
class Words:
    """A feature for each word that several texts hold. A gap holds no words."""

    role: ClassVar[str] = "text"

    name: str
    kind: Kind
    words: list[str]
    weights: list[float]  # their inverse document frequencies

    def __post_init__(self) -> None:
        if len(self.words) != len(self.weights):
            raise ValueError("its words and their weights differ in number")

    @classmethod
    def learn(cls, name: str, kind: Kind, column: pd.Series) -> Self:
        codes, counts = _count(column)
        texts = counts.table[np.unique(codes[codes >= 0])]
        holders = np.bincount(texts.indices, minlength=len(counts.words))
        usable = np.flatnonzero(
            (holders >= LEAST_TEXTS) & (holders <= _MOST_SHARE * texts.shape[0])
        )
        kept = np.sort(usable[np.argsort(-holders[usable], kind="stable")[:MOST_WORDS]])
        weights = 1 + np.log((1 + texts.shape[0]) / (1 + holders[kept]))
        return cls(name, kind, counts.words[kept].tolist(), weights.round(4).tolist())

    def read(self, column: pd.Series) -> SparseMatrix:
        """The features."""
        codes, counts = _count(column)
        met = counts.words.get_indexer(self.words)
        known = np.flatnonzero(met >= 0)
        own = counts.table[codes][:, met[known]]
        return self._weighted(own.data, known[own.indices], own.indptr)

    def read_cell(self, cell: object) -> SparseMatrix:
        if not isinstance(cell, str) or cell.strip().lower() in MARKERS:
            raise NotPlainError
        counts = Counter(map(self._positions.get, _WORD.findall(cell.lower())))
        indices = sorted(at for at in counts if at is not None)
        data = np.array([counts[at] for at in indices], np.float64)
        return self._weighted(data, np.array(indices, np.int32), np.array([0, len(indices)]))

    def features(self) -> list[Feature]:
        return [Feature(self.name, f'has "{word}"') for word in self.words]

    def flags(self, column: pd.Series) -> dict[str, Array]:
        return {}

    def _weighted(self, counts: Array, indices: Array, indptr: Array) -> SparseMatrix:
        data = (1 + np.log(counts)) * self._weights[indices]
        rows = np.repeat(np.arange(len(indptr) - 1), np.diff(indptr))
        data /= np.sqrt(np.bincount(rows, data * data))[rows]
        return sparse.csr_array((data, indices, indptr), shape=(len(indptr) - 1, len(self.words)))

    @cached_property
    def _weights(self) -> Array:
        return np.array(self.weights)

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {word: at for at, word in enumerate(self.words)}


def _count(column: pd.Series) -> tuple[Array, _Counts]:
    """Each row's position among the distinct texts, and their counts."""
    texts = column.array if column.dtype == "category" else pd.Categorical(column)
    if (counts := _COUNTED.get(texts.dtype)) is None:
        counts = _count_texts([*map(str, texts.categories.tolist()), ""])
        _COUNTED[texts.dtype] = counts
    return texts.codes, counts


def _count_texts(texts: list[str]) -> _Counts:
    from sklearn.feature_extraction.text import CountVectorizer  # slow to import

    counter = CountVectorizer(token_pattern=_WORD.pattern, dtype=np.float64)
    if not any(map(_WORD.search, texts)):  # which it would refuse
        return _Counts(sparse.csr_array((len(texts), 0)), pd.Index([], object))
    table = sparse.csr_array(counter.fit_transform(texts)).sorted_indices()
    return _Counts(table, pd.Index(counter.get_feature_names_out(), object))
