"""How much a metric varies from one sample of rows to another.

Cut the rows at random into k parts, many times over. A statistic of a share f of the rows varies
about its mean with (1 - f) / f times its own sampling variance, so the parts give a standard error
for any metric. Few rows are halved many times; many rows are cut finely once, in a single pass.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import accumulate
from typing import Any

import numpy as np

from truefit.compute.compile import Array

_FREEDOM = 120  # degrees of freedom to aim for: the standard error is then good to 6%
_LEAST_FREEDOM = 30
_ROWS_READ = 500_000  # by all the cuts together, unless one cut takes more
_LEAST_OF_A_CLASS = 15  # in a part, on average


@dataclass(frozen=True)
class Replicates:
    """A metric on many subsamples, each with `share` of the rows."""

    values: Array
    share: float

    def standard_error(self, transform: Callable[[Array], Array] = np.asarray) -> float:
        with np.errstate(all="ignore"):
            values = transform(self.values)
            values = values[np.isfinite(values)]
            if len(values) < 2:
                return math.nan
            return float(values.std() * math.sqrt(self.share / (1 - self.share)))


@dataclass(frozen=True)
class Cuts:
    """`rounds` random cuts into `parts`. The rows of a unit stay together."""

    rows: int
    units: Array | None  # numbered from 0
    count: int  # of units, or else of rows
    parts: int
    rounds: int
    seed: int

    @classmethod
    def of(cls, rows: int, units: Array | None, rarest: int, seed: int) -> "Cuts":
        if units is not None:
            units = np.unique(units, return_inverse=True)[1]
            units = units if units.any() else None
        count = rows if units is None else int(units.max()) + 1
        affordable = min(max(_ROWS_READ // rows, 1), _FREEDOM)
        parts = max(2, min(1 + _FREEDOM // affordable, count, rarest // _LEAST_OF_A_CLASS))
        rounds = max(min(affordable, _FREEDOM // (parts - 1)), -(-_LEAST_FREEDOM // (parts - 1)))
        return cls(rows, units, count, parts, rounds if count > 1 else 0, seed)

    @property
    def freedom(self) -> int:
        """The degrees of freedom of a standard error from these cuts."""
        return max(1, min(self.count - 1, self.rounds * (self.parts - 1)))

    def __iter__(self) -> Iterator[list[Array]]:
        rng = np.random.default_rng(self.seed)
        hand = np.resize(np.arange(self.parts, dtype=np.uint8), self.count)
        for _ in range(self.rounds):
            if self.count > _ROWS_READ / 10:  # near enough equal, and far quicker than a shuffle
                part = rng.integers(self.parts, size=self.count, dtype=np.uint8)
            else:
                part = rng.permutation(hand)
            part = part if self.units is None else part[self.units]
            ends = np.bincount(part, minlength=self.parts).cumsum().tolist()
            order = part.argsort(kind="stable")
            yield [order[start:end] for start, end in zip([0, *ends], ends, strict=False)]


def all_but_one(summaries: list[Any]) -> list[Any]:
    """For each part, the summary of the others. Nearly all rows show a metric's true curvature."""

    def merge(first: Any, second: Any) -> Any:
        return first.merge(second)

    before = [[], *([each] for each in accumulate(summaries[:-1], merge))]
    after = [[], *([each] for each in accumulate(summaries[:0:-1], merge))][::-1]
    return [reduce(merge, one + other) for one, other in zip(before, after, strict=True)]
