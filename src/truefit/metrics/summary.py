"""What all summaries share. A metric is a short formula over one of them."""

from __future__ import annotations

from collections.abc import Callable
from copy import copy
from functools import partial
from typing import Any, ClassVar, Self, TypeAlias, TypeVar

from numpy.typing import ArrayLike

from truefit.data.cluster import is_collection
from truefit.docstrings import documented
from truefit.metrics.passages import PASSAGES

# A metric's arguments. A summary may stand in for the truth, and then there is no prediction.
Truth: TypeAlias = "ArrayLike | Summary"
Prediction: TypeAlias = "ArrayLike | None"
Weights: TypeAlias = "ArrayLike | None"
# Which it is depends on an option. A union would make each caller narrow it to pass a type check.
FloatOrArray: TypeAlias = Any
Part = TypeVar("Part")


class Summary:
    """Sufficient statistics for a family of metrics. A subclass writes `_fill`."""

    OPTIONS: ClassVar[tuple[str, ...]] = ()  # the metrics' options that change what is summed

    rows: int = 0
    weight: float = 0  # of all rows together

    @classmethod
    @documented(PASSAGES)
    def of(
        cls, y_true: Truth, y_pred: Prediction, sample_weight: Weights = None, **settings: Any
    ) -> Self:
        """Summarise a whole data set. A summary in place of `y_true` stands for itself.

        Parameters
        ----------
        {batch}
        {sample_weight}
        **settings
            The parameters of the summary's class.

        Returns
        -------
        Summary
            It has at least one row, and some weight.
        """
        if not isinstance(y_true, Summary):
            summary = cls.of_batch(y_true, y_pred, sample_weight, **settings)
        elif not isinstance(y_true, cls):
            raise TypeError(f"This metric needs {cls.__name__}, not {type(y_true).__name__}.")
        elif y_pred is not None or sample_weight is not None:
            raise TypeError("A summary already holds its predictions and its sample_weight.")
        else:
            summary = y_true
        if not summary.rows:
            raise ValueError(
                "Found empty input array (e.g., `y_true` or `y_pred`) while a minimum of 1 sample "
                "is required."
            )
        if not summary.weight:
            raise ValueError("Sample weights must contain at least one non-zero number.")
        return summary

    @classmethod
    @documented(PASSAGES)
    def of_batch(
        cls, y_true: Truth, y_pred: Prediction, sample_weight: Weights = None, **settings: Any
    ) -> Self:
        """Summarise part of a data set.

        Parameters
        ----------
        {batch}
        {sample_weight}
        **settings
            The parameters of the summary's class.

        Returns
        -------
        Summary
            It may have no rows, or no weight.
        """
        lazy = is_collection(y_true) or is_collection(y_pred) or is_collection(sample_weight)
        if lazy and issubclass(cls, FixedSizeSummary):  # the others refuse one as they read it
            return cls._of_collections(y_true, y_pred, sample_weight, **settings)
        summary = cls(**settings)
        summary._fill(y_true, y_pred, sample_weight)
        return summary

    def _fill(self, y_true: Truth, y_pred: Prediction, sample_weight: Weights) -> None:
        """Turn this empty summary into that of some rows in memory."""
        raise NotImplementedError


class FixedSizeSummary(Summary):
    """A summary that does not grow with the rows. A new one is empty."""

    @documented(PASSAGES)
    def update(self, y_true: Truth, y_pred: Prediction, sample_weight: Weights = None) -> Self:
        """Take in a batch of rows. A refused batch changes nothing.

        Parameters
        ----------
        {batch}
        {sample_weight}

        Returns
        -------
        Summary
            This one.
        """
        batch = self.of_batch(y_true, y_pred, sample_weight, **self._settings())
        vars(self).update(vars(self.merge(batch)))
        return self

    def merge(self, other: Self) -> Self:
        """Combine two summaries, and change neither.

        Parameters
        ----------
        other : Summary
            Of the same class and with the same settings.

        Returns
        -------
        Summary
            A new one, of the rows of both.
        """
        if not (self.rows and other.rows):
            return copy(other if other.rows else self)
        if type(other) is not type(self):
            raise TypeError(f"Cannot merge {type(self).__name__} with {type(other).__name__}.")
        if other._settings() != self._settings():
            raise ValueError(
                f"Cannot merge summaries made with {self._settings()} and {other._settings()}."
            )
        merged = copy(self)
        merged._absorb(other)
        merged.rows += other.rows
        merged.weight += other.weight
        return merged

    @classmethod
    def _of_collections(cls, *inputs: object, **settings: Any) -> Self:
        merged = reduce_partitions(partial(cls.of_batch, **settings), cls.merge, *inputs)
        return merged or cls(**settings)

    def _settings(self) -> dict[str, object]:
        """The keywords that make another summary like this one."""
        return {}

    def _absorb(self, other: Self) -> None:
        """Add all but `rows` and `weight`. Copies share arrays, so replace them, never write."""
        raise NotImplementedError


def reduce_partitions(
    summarise: Callable[..., Part], merge: Callable[[Part, Part], Part], *inputs: object
) -> Part | None:
    """Summarise each partition where it lies, and merge. None if there are no rows."""
    from truefit.data.cluster.alignment import map_rows  # it loads the cluster's library

    return map_rows(summarise, *inputs).reduce(merge)
