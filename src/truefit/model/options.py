"""What a user can ask of a fit, and the sizes past which it is refused."""

import math
import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, get_args

from truefit.advice import Advice, Option
from truefit.docstrings import documented
from truefit.model.kinds import FAMILIES
from truefit.phrases import listed, quoted

if TYPE_CHECKING:
    ModelName = str
else:  # from which the command line lists and checks the choices
    ModelName = Literal["auto", *FAMILIES]
Task = Literal["regression", "classification"]
Distribution = Literal["gaussian", "poisson", "gamma", "tweedie"]
# The variance goes as this power of the mean.
POWERS: dict[Distribution, float] = {"gaussian": 0.0, "poisson": 1.0, "gamma": 2.0, "tweedie": 1.5}

LEAST_ROWS = 5
MOST_CLASSES = 100  # each pair of classes has a classifier
MOST_FEATURES = 20_000  # beside any words
MOST_VALUES = 500_000_000  # of the features, for a model that scales a copy of them: 4 GB
# Each bounds a column's largest value, and by its reciprocal the least that this may be.
LARGEST_VALUE = 1e280  # leaves room for sums and for slopes
LARGEST_TARGET = 1e140  # whose errors are squared
WILDEST = 1e100  # times the usual size of its column's values

_PASSAGES = {
    "scoring": """
    task
        Whether the target is a quantity or a class; by default its values tell.
    metric
        The score that leads, and that any choice of model goes by, such as mae or f1.
    threshold
        Adds thresholded_ape: each error as a share of the truth, or of this if it is larger.
    positive
        Of two classes, the one that precision, recall and F1 are about; by default the last.
    seed
        Seeds the folds, the samples and the intervals.
    """,
    "fitting": """
    model
        The kind of model; auto takes the simplest that no other clearly beats.
    family
        How a quantity varies: poisson for counts and rates, gamma for positive amounts, tweedie
        for amounts that are often zero. These have the log link. By default, auto finds the link.
    weight
        A column that says how much each row counts, in the fit and in the scores.
    drop
        Columns to leave out.
    keep
        Columns to use as they are, although they look like identifiers, codes or free text.
    group
        A column, such as a patient, whose rows are never split between training and test.
    time
        A column that orders the rows, so that each fold is predicted from earlier rows alone.
    test
        A second table to score on, in place of cross-validation.
    folds
        How many folds to cross-validate on.
    cutoff
        Of two classes, the probability from which the positive one is predicted; by default 0.5,
        or the best for a metric such as f1 or balanced_accuracy.
    scheduler
        Fit the files on a cluster: its Dask scheduler's address, or local to start one.
    """,
}
with_options_help = documented(_PASSAGES)


class ModelError(ValueError):
    """A model cannot be fitted, saved, loaded or applied.

    Parameters
    ----------
    *parts : str or Option
        The message for the user. Options read as keywords, or as flags on the command line.
    """

    def __init__(self, *parts: str | Option) -> None:
        super().__init__(Advice(*parts))


@with_options_help
@dataclass(frozen=True, kw_only=True)
class ScoreOptions:
    """How to judge predictions.

    Parameters
    ----------
    {scoring}
    """

    task: Task | None = None
    metric: str | None = None
    threshold: float | None = None
    positive: str | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        _require_among("task", self.task, (None, *get_args(Task)))
        if self.threshold is not None and not 0 < self.threshold < math.inf:
            raise ModelError(Option("threshold"), f" is a positive number, not {self.threshold}.")
        if self.metric == "thresholded_ape" and self.threshold is None:
            raise ModelError(
                "thresholded_ape needs ", Option("threshold"), ", in the target's unit."
            )
        if not 0 <= self.seed < 2**32:
            raise ModelError(
                Option("seed"), f" is a whole number from 0 to {2**32 - 1}, not {self.seed}."
            )

    @property
    def plain_metric(self) -> str:
        """`metric`, spelt as the catalogue would."""
        return (self.metric or "").strip().lower().replace("-", "_").replace("²", "2")


@with_options_help
@dataclass(frozen=True, kw_only=True)
class FitOptions(ScoreOptions):
    """How to fit and judge a model.

    Parameters
    ----------
    {scoring}
    {fitting}
    """

    model: ModelName = "auto"
    family: Distribution | None = None
    weight: str | None = None
    drop: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    group: str | None = None
    time: str | None = None
    test: str | None = None  # or, from Python, a path or a frame
    folds: int = 5
    cutoff: float | None = None
    scheduler: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        _require_among("model", self.model, ("auto", *FAMILIES))
        _require_among("family", self.family, (None, *POWERS))
        for name in ("drop", "keep"):
            given = getattr(self, name)
            values = [given] if isinstance(given, str | int) else () if given is None else given
            object.__setattr__(self, name, tuple(map(str, values)))
        if isinstance(self.test, os.PathLike):
            object.__setattr__(self, "test", os.fspath(self.test))
        if not 2 <= self.folds <= 100:
            raise ModelError(Option("folds"), f" is from 2 to 100, not {self.folds}.")
        if self.cutoff is not None and not 0 < self.cutoff < 1:
            raise ModelError(Option("cutoff"), f" is between 0 and 1, not {self.cutoff}.")
        if self.group is not None and self.time is not None:
            raise ModelError(
                Option("group"),
                " scores the model on new groups and ",
                Option("time"),
                " on later rows; give one of them.",
            )


def require_usable_size(name: str, largest: float, limit: float) -> None:
    """Refuse a column whose sums would overflow or vanish, by its largest absolute value."""
    if largest > limit or 0 < largest < 1 / limit:
        raise ModelError(
            f"{quoted(name)} reaches {largest}, and a model needs it to reach from "
            f"{1 / limit:g} to {limit:g}; change its unit, or pass a code as ",
            Option("missing"),
            ".",
        )


def _require_among(name: str, value: str | None, allowed: tuple[str | None, ...]) -> None:
    if value not in allowed:
        choices = listed([each for each in allowed if each])
        raise ModelError(Option(name), f" is one of {choices}, not {quoted(value)}.")
