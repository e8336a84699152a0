"""What is settled on the whole table, so that every fold follows one recipe."""

from dataclasses import dataclass

from truefit.model.metric import Criterion
from truefit.model.options import POWERS, FitOptions

_WIDE = 5  # rows for each feature


@dataclass(frozen=True)
class TableProblem:
    """A table's size, and what the user asks of it."""

    rows: int
    features: int
    words: int  # among the features
    stored: int  # values for each row, which are fewer than the features if those are sparse
    classes: int  # 0 in a regression
    positive: int | None  # its position, where there are two classes
    options: FitOptions
    in_memory: bool

    @property
    def ordered(self) -> bool:
        """Whether the rows are in order of time."""
        return self.options.time is not None

    @property
    def is_wide(self) -> bool:
        """Whether so many features could hide the few that matter. Words seldom have so few."""
        return self.rows < _WIDE * self.features and not self.words

    @property
    def automatic(self) -> bool:
        """Whether the choice of model is ours, and so are its limits."""
        return self.options.model == "auto"

    @property
    def power(self) -> float | None:
        """Tweedie's, of the `family` that is asked for. Any above 0 has the log link."""
        return None if self.options.family is None else POWERS[self.options.family]

    @property
    def criterion(self) -> Criterion:
        return Criterion.of(self.options.metric, self.classes > 0, self.positive)
