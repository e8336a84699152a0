"""The list of metrics that give one number. Each enters itself with the `metric` decorator."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from truefit.metrics.summary import FixedSizeSummary, Summary

Function = TypeVar("Function", bound=Callable[..., Any])
Direction = Literal["maximise", "minimise"]
Takes = Literal["values", "labels", "scores", "probabilities"]


@dataclass(frozen=True)
class Metric:
    """One metric. `takes` says what its second argument holds."""

    name: str
    function: Callable[..., Any]
    takes: Takes
    summary: type[Summary]
    direction: Direction
    range: tuple[float, float]

    @property
    def task(self) -> Literal["regression", "classification"]:
        return "regression" if self.takes == "values" else "classification"

    @property
    def greater_is_better(self) -> bool:
        return self.direction == "maximise"

    @property
    def streams(self) -> bool:
        """Whether its summary has a fixed size, and so `update` and `merge`."""
        return issubclass(self.summary, FixedSizeSummary)

    def from_summary(self, summary: Summary, **options: Any) -> Any:
        """The metric of the rows that `summary` stands for. `options` are the function's."""
        return self.function(summary, None, **options)


CATALOGUE: dict[str, Metric] = {}


def metric(
    name: str, takes: Takes, summary: type[Summary], direction: Direction, low: float, high: float
) -> Callable[[Function], Function]:
    """Enter a function in the catalogue. It must get its summary from `summary.of`."""

    def enter(function: Function) -> Function:
        CATALOGUE[name] = Metric(name, function, takes, summary, direction, (low, high))
        return function

    return enter
