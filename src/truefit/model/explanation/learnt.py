"""What a fit learnt, tried and got wrong, in the plain records that JSON and a model file hold."""

from dataclasses import dataclass, field
from typing import Literal

from truefit.model.target import Label

GridKind = Literal["number", "date", "category"]
Point = float | str


@dataclass(frozen=True)
class Effect:
    """The average prediction if every row had each value of a column. A lesser one has no points.

    Attributes
    ----------
    column : str
        Its name.
    importance : float
        How far a prediction moves, on average, when the column comes from another row: in the
        target's unit, or in probability.
    kind : {"number", "date", "category"} or None
        What the points are.
    points : list
        Numbers, dates in ISO form, or the names of the commonest levels.
    values : list of float
        The average prediction at each point.
    low, high : list of float
        A 95% band for how the values differ from their mean; empty without cross-validation.
    rows : list of int
        How many training rows have each level, or lie nearest to each point.
    label : str or None
        The class whose probability the values are.
    partners : list of str
        Columns that are moved with it, since they follow it closely and cancel its effect.
    """

    column: str
    importance: float
    kind: GridKind | None = None
    points: list[Point] = field(default_factory=list)
    values: list[float] = field(default_factory=list)
    low: list[float] = field(default_factory=list)
    high: list[float] = field(default_factory=list)
    rows: list[int] = field(default_factory=list)
    label: str | None = None
    partners: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Pair:
    """Two columns, each of whose effects depends on the other.

    Attributes
    ----------
    column, by : str
        There is a curve along the first for each of a few values of the second.
    strength : float
        How far swapping one changes, on average, what swapping the other does.
    kind, points, rows, label
        As for the `Effect` of `column`.
    groups : list
        The values of `by`.
    values : list of list of float
        For each group, the average prediction at each point.
    """

    column: str
    by: str
    strength: float
    kind: GridKind
    points: list[Point]
    rows: list[int]
    groups: list[Point]
    values: list[list[float]]
    label: str | None


@dataclass(frozen=True)
class Coefficient:
    """What one unit more of a feature adds on the scale of the link, the others being equal.

    `column` is empty for the intercept. `low` and `high` are None where the data cannot tell.
    """

    name: str
    column: str
    value: float
    low: float | None
    high: float | None
    spread: float  # the feature's standard deviation
    against: str | None = None  # the level that a category's other levels are compared with
    p_value: float | None = None  # for a fit without a penalty, on independent rows
    vif: float | None = None  # by how much the other features multiply its variance
    # Under a log or logit link, the exponentials: the factor on the mean, or on the odds.
    ratio: float | None = None
    ratio_low: float | None = None
    ratio_high: float | None = None

    @property
    def weight(self) -> float:
        """How far the prediction moves with a typical change in the feature."""
        return abs(self.value) * self.spread


@dataclass(frozen=True)
class ColumnTest:
    """Wald's test that all of a column's coefficients are zero, the other columns being kept.

    Attributes
    ----------
    column : str
        Its name.
    terms : int
        How many coefficients it has.
    statistic, p_value : float
        F, and the chance of so large a one if the column had no effect.
    """

    column: str
    terms: int
    statistic: float
    p_value: float


@dataclass(frozen=True)
class Candidate:
    """A kind of model that was tried.

    Attributes
    ----------
    model, title : str
        As the `model` option names it, and as a report does.
    metric : str
        What the choice went by.
    score : float or None
        Its mean over the folds, each of which held some of its own training rows out.
    wins : int
        The folds that chose it.
    chosen : bool
        Whether the saved model is of this kind.
    reason : str
        Why, or why not.
    """

    model: str
    title: str
    metric: str
    score: float | None
    wins: int
    chosen: bool
    reason: str


@dataclass(frozen=True)
class BadRow:
    """A row that was badly predicted while it was held out.

    Attributes
    ----------
    row : int
        Its number in its file, as a spreadsheet shows it.
    file : str
        That file's name.
    truth, prediction : float or label
        The target, and what was predicted.
    probability : float or None
        What the model gave to the true class.
    share : float
        Of all rows' squared error, or log loss.
    """

    row: int
    file: str
    truth: Label
    prediction: Label
    probability: float | None
    share: float
