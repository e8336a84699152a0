"""`Family`: all that the pipeline, the model file and the report know of a kind of model."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import ClassVar, NamedTuple

import pandas as pd

from truefit.advice import Option
from truefit.compute.compile import Array
from truefit.compute.matrices import Matrix
from truefit.model.features.preparation import Preparation, Values
from truefit.model.interface.predictor import Arrays, Predictor
from truefit.model.interface.problem import TableProblem
from truefit.model.interface.training import Training
from truefit.model.kinds import FAMILIES
from truefit.model.options import MOST_VALUES, ModelError

Settings = dict[str, float]  # hyperparameters, such as C and gamma, or Tweedie's power


class Covariance(NamedTuple):
    """That of a line is root root'."""

    root: Array  # (1 + features, rank)
    freedom: float  # Student's; infinite for Wald's intervals
    estimable: Array  # for each entry of the line


class PenaltyPath(NamedTuple):
    """How the held-out loss went as the lasso's penalty fell."""

    penalties: list[float]
    losses: list[float]
    kept: list[int]  # coefficients that are not zero, in a typical fold
    chosen: int


@dataclass(frozen=True)
class Fit:
    """One fitted model. A file keeps the settings and the predictor's arrays."""

    settings: Settings
    predictor: Predictor
    converged: bool = True
    notes: list[str] = field(default_factory=list)
    path: PenaltyPath | None = None
    # Where theory gives them for independent rows: the line's, and the intervals' arrays.
    covariance: Callable[[], Covariance | None] = lambda: None
    intervals: Callable[[], Arrays | None] = lambda: None

    def without_rows(self) -> "Fit":
        """Those two functions hold on to the training rows."""
        return Fit(self.settings, self.predictor, self.converged)


class Family(ABC):
    """A kind of model, set up for one problem. Only `fit` and `predictor` have no default."""

    name: ClassVar[str]  # as in `FAMILIES`
    title: ClassVar[str]  # in a report
    stiffer: ClassVar[str | None] = None  # the family to advise when this one overfits
    linear: ClassVar[bool] = True  # whether it has coefficients
    takes_words: ClassVar[bool] = True  # otherwise it uses free text only for want of all else
    takes_family: ClassVar[bool] = True  # whether the option of that name applies
    for_quantities: ClassVar[bool] = False  # whether to ask for it makes any numbers a quantity

    def __init__(self, problem: TableProblem) -> None:
        self.problem = problem

    @classmethod
    def describe(cls, settings: Settings, classes: int) -> str:
        """A fitted model, in words."""
        shown = ", ".join(f"{k} {value:.3g}" for k, value in settings.items() if k != "power")
        title = cls.full_title(settings.get("power", 0.0), classes)
        return f"{title} ({shown})" if shown else title

    @classmethod
    def full_title(cls, power: float, classes: int) -> str:
        return f"{cls.title} with the log link" if power else cls.title

    @property
    def in_place(self) -> bool:
        """Whether it copies no features, and a weight of 0 leaves a row out."""
        return False

    def stand_in(self) -> str | None:
        """The family that is fitted under this name, where the problem calls for another."""
        return None

    def check(self) -> None:
        """Raise ModelError if the problem is too large, or not of a kind that it fits."""
        problem = self.problem
        if problem.power is not None and not self.takes_family:
            way = Option("model", "linear")
            raise ModelError(Option("family"), f" is not for the {self.title}; use ", way, ".")
        if problem.in_memory and not self.in_place:
            self._require_room(problem.stored)

    def _require_room(self, values_a_row: int) -> None:
        if self.problem.rows * values_a_row > MOST_VALUES:
            raise ModelError(
                f"{self.problem.rows:,} rows of {values_a_row:,} features are past the limit of "
                f"{MOST_VALUES:,} values for the {self.title}; fit a sample, or leave some columns "
                "out with ",
                Option("drop"),
                ".",
            )

    def notes(self) -> list[str]:
        """Notes on how it is fitted to this problem."""
        return []

    @staticmethod
    def encode(preparation: Preparation, rows: pd.DataFrame | Values) -> Matrix:
        """Typed columns as the X that `fit` and the predictor take."""
        return preparation.encode(rows)

    def power(self, settings: Settings) -> float:
        """Tweedie's: as `auto` has found it, or as it was asked for. 0 is the identity link."""
        return settings.get("power") or self.problem.power or 0.0

    @abstractmethod
    def fit(self, training: Training, settings: Settings) -> Fit:
        """Fit rows in memory. It chooses any settings that are not given, on these rows alone."""

    @staticmethod
    @abstractmethod
    def predictor(arrays: Arrays) -> Predictor:
        """The predictor of a model file's arrays."""


def family_named(name: str) -> type[Family]:
    if name not in FAMILIES:
        raise ModelError(f"this truefit has no model called {name!r}")
    family: type[Family] = resolve_name(f"truefit.model.families.{FAMILIES[name]}")
    return family
