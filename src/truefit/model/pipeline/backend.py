"""`Backend`: the steps of a fit that differ between a table in memory and files on a cluster."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from truefit.advice import Option
from truefit.compute.compile import Array
from truefit.compute.matrices import Matrix
from truefit.evaluation import Evaluation
from truefit.model.features.preparation import Preparation
from truefit.model.interface.family import Covariance, Family
from truefit.model.interface.problem import TableProblem
from truefit.model.options import (
    LARGEST_VALUE,
    MOST_FEATURES,
    WILDEST,
    ModelError,
    require_usable_size,
)
from truefit.model.pipeline.choice import Choice
from truefit.model.pipeline.dataset import Dataset
from truefit.model.pipeline.recipe import Refit, Trained
from truefit.model.prediction.new_rows import Reader
from truefit.model.target import find_positive
from truefit.phrases import quoted

Progress = Callable[[int, int], object]  # called with the fits done, and all fits

_SIZING_ROWS = 20_000  # enough to count the features by


@dataclass(frozen=True)
class Final:
    """The fit on all rows."""

    trained: Trained
    # Half the 95% interval of each entry of its line, from refits, and a note on the method.
    resampled_margins: Callable[[], tuple[Array, str]]
    refits: Callable[[], list[Refit]]  # the folds' models, or others where there are no folds
    # Its covariance under uneven variance, from the classical one. Only rows in memory give it.
    robust: Callable[[Covariance], Covariance] | None = None


@dataclass(frozen=True)
class Validation:
    """How the recipe did on rows held out, and what each fold chose."""

    evaluation: Evaluation
    choices: list[Choice]
    fit_all: Callable[[Family], Final]


@dataclass(frozen=True)
class Backend(ABC):
    """A table that has been read."""

    in_memory: ClassVar[bool]

    data: Dataset
    source: str  # what to call it
    rows: int  # all that the model is fitted on
    reading: list[str]  # notes on how it was read
    reader: Reader

    @abstractmethod
    def place(self, row: int) -> str:
        """Where a row of `data` stands in the user's files."""

    @abstractmethod
    def cross_validate(self, candidates: list[Family], progress: Progress) -> Validation:
        """Fit without each fold in turn, and score the predictions for it."""

    @abstractmethod
    def add_up(self, preparation: Preparation, function: Callable[[Matrix], Array]) -> Array:
        """The sum of a function of the features over batches of all the training rows."""

    @cached_property
    def problem(self) -> TableProblem:
        """Raises ModelError for a table that no family could fit."""
        data = self.data
        if data.options.metric == "mape" and not data.y.all():
            raise ModelError(
                f"{quoted(data.target)} is sometimes 0, where mape is infinite; use ",
                Option("metric", "thresholded_ape"),
                " with ",
                Option("threshold"),
                ".",
            )
        for name in (name for name, role in data.roles.items() if role == "number"):
            self._require_usable(name)
        sized = Preparation.learn(data.sample(_SIZING_ROWS), data.roles)
        require_features(sized.width - sized.words, MOST_FEATURES)
        label = find_positive(data.labels, data.options.positive)
        positive = None
        if len(data.labels) == 2:
            positive = 1 if label is None else data.labels.index(label)
        return TableProblem(
            rows=self.rows,
            features=sized.width,
            words=sized.words,
            stored=sized.stored,
            classes=len(data.labels),
            positive=positive,
            options=data.options,
            in_memory=self.in_memory,
        )

    def _require_usable(self, name: str) -> None:
        """A fold that has not seen a wild value predicts a wild one, whose square overflows."""
        values = self.data.X[name].to_numpy(np.float64, na_value=np.nan)
        sizes = abs(values)
        largest = np.fmax.reduce(sizes)
        if largest > WILDEST and largest / WILDEST > np.quantile(sizes[sizes > 0], 0.5):
            row = int(np.nanargmax(sizes))
            raise ModelError(
                f"{quoted(name)} holds {values[row]} in {self.place(row)}, far beyond its other "
                "values; correct it, or pass ",
                Option("missing", f"{name}={values[row]}"),
                ".",
            )
        require_usable_size(name, largest, LARGEST_VALUE)


def require_features(features: int, limit: int) -> None:
    if features > limit:
        raise ModelError(
            f"the columns make {features:,} features, and the limit is {limit:,}; leave some out "
            "with ",
            Option("drop"),
            ", starting with the categories that have many values.",
        )
