"""The files' rows as features, targets and folds: what a family is fitted on, on a cluster."""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from truefit.compute.compile import Array
from truefit.compute.matrices import Matrix, is_sparse, take_rows
from truefit.data.design import Design, MemoryDesign
from truefit.data.memory import joined
from truefit.model.features.preparation import Preparation
from truefit.model.files.source import Batch, Files, Merge, Summary
from truefit.model.interface.training import Scaling, Training
from truefit.solvers.least_squares.moments import Moments

NO_FOLD = -1  # leaving this one out leaves all rows

LazyArray = Any  # on the cluster, where an estimator's `fit` takes it
Designer = Callable[[Matrix, Array, Array | None], MemoryDesign]  # from X, y and any weights


class Encoded(NamedTuple):
    """A batch as numbers."""

    X: Matrix
    y: Array  # float64 quantities, or classes numbered from 0
    weights: Array | None
    folds: Array
    tickets: Array

    def take(self, rows: Array) -> tuple[Matrix, Array, Array | None]:
        """X, y and the weights."""
        weights = None if self.weights is None else self.weights[rows]
        return take_rows(self.X, rows), self.y[rows], weights


@dataclass(frozen=True)
class FoldMoments:
    """Each fold's least-squares summary. Any training set's is a sum of these."""

    by_fold: dict[int, Moments]

    @classmethod
    def of(cls, scaling: Scaling | None, rows: Encoded) -> Self:
        by_fold = {}
        for fold in np.unique(rows.folds).tolist():
            X, y, weights = rows.take(np.flatnonzero(rows.folds == fold))
            if scaling is not None:
                X, y = scaling.apply(X, y)
            by_fold[fold] = Moments.of(X, y, weights)
        return cls(by_fold)

    def merge(self, other: "FoldMoments") -> "FoldMoments":
        shared = self.by_fold.keys() & other.by_fold.keys()
        sums = {fold: self.by_fold[fold] + other.by_fold[fold] for fold in shared}
        return FoldMoments(self.by_fold | other.by_fold | sums)

    def without(self, fold: int) -> Moments:
        return reduce(operator.add, (self.by_fold[at] for at in sorted(self.by_fold) if at != fold))


@dataclass(frozen=True)
class Encoder:
    """Passes over all the files' rows."""

    files: Files
    features: Callable[[pd.DataFrame], Matrix]
    classes: pd.Index  # as the files hold them; empty in a regression
    folds: int
    hashed: list[str]  # rows that agree in these columns share a fold; with none, chance decides
    mean_weight: float

    def encode(self, batch: Batch) -> Encoded:
        keys = batch.tickets
        if self.hashed:
            hashes = pd.util.hash_pandas_object(batch.frame[self.hashed], index=False).to_numpy()
            keys = pd.util.hash_array(hashes + np.uint64(self.files.seed))
        target = batch.frame[self.files.target]
        y = self.classes.get_indexer(target) if len(self.classes) else target.to_numpy(np.float64)
        folds = (keys % self.folds).astype(np.intp)
        weights = None
        if self.files.weight is not None:
            weights = batch.frame[self.files.weight].to_numpy(np.float64) / self.mean_weight
        return Encoded(self.features(batch.frame), y, weights, folds, batch.tickets)

    def map_reduce(self, summarise: Callable[[Encoded], Summary], merge: Merge[Summary]) -> Summary:
        """One pass, in bounded memory."""
        return self.files.map_reduce(partial(self._summarise, summarise), merge)

    def _summarise(self, summarise: Callable[[Encoded], Summary], batch: Batch) -> Summary | None:
        return summarise(self.encode(batch)) if len(batch.frame) else None

    def batches(self, number: int) -> Iterator[Encoded]:
        """Those of one file."""
        return (self.encode(each) for each in self.files.batches(number) if len(each.frame))


@dataclass(frozen=True)
class Partitioned:
    """All the rows and a sample of them, as one family encodes them."""

    encoder: Encoder
    preparation: Preparation
    sample: Encoded

    @cached_property
    def training(self) -> Training:
        """The whole sample."""
        return Training(self.preparation, self.sample.X, self.sample.y, self.sample.weights)

    def sample_without(self, fold: int) -> Training:
        return self.training.part(np.flatnonzero(self.sample.folds != fold))

    @cached_property
    def moments(self) -> FoldMoments:
        """For least squares, one pass serves every fold."""
        return self.encoder.map_reduce(partial(FoldMoments.of, None), FoldMoments.merge)

    @cached_property
    def scaled_moments(self) -> FoldMoments:
        summarise = partial(FoldMoments.of, self.training.scaling)
        return self.encoder.map_reduce(summarise, FoldMoments.merge)

    def design(self, fold: int, designer: Designer) -> Design:
        """The rows outside the fold, read once more and then held by the workers."""
        from truefit.data.cluster.design import ClusterDesign  # which needs the extra

        parts = self.encoder.files.map(partial(_design, self.encoder, fold, designer))
        return ClusterDesign(parts).persist()

    def lazy_arrays(self, fold: int) -> tuple[LazyArray, LazyArray, LazyArray]:
        """Standardised X and y, and weights that leave the fold out."""
        scaling = self.training.scaling
        no_rows = np.empty((0, len(scaling.scales) + 2))
        parts = self.encoder.files.map(partial(_table, self.encoder, fold, scaling, no_rows))
        table = parts.to_array(no_rows)
        return table[:, :-2], table[:, -2].astype(self.sample.y.dtype), table[:, -1]


def _design(encoder: Encoder, fold: int, designer: Designer, number: int) -> MemoryDesign | None:
    kept = ((rows, np.flatnonzero(rows.folds != fold)) for rows in encoder.batches(number))
    parts = [designer(*rows.take(at)) for rows, at in kept if len(at)]
    return joined(parts) if parts else None


def _table(encoder: Encoder, fold: int, scaling: Scaling, no_rows: Array, number: int) -> Array:
    parts = [no_rows]
    for rows in encoder.batches(number):
        X, y = scaling.apply(rows.X, rows.y)
        weights = np.where(rows.folds == fold, 0.0, 1.0 if rows.weights is None else rows.weights)
        parts.append(np.column_stack([X.toarray() if is_sparse(X) else X, y, weights]))
    return np.concatenate(parts)
