"""Find a column that is a linear mix of others, by elimination on their correlations."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from truefit.compute.compile import Array
from truefit.evaluation.columns import Column
from truefit.phrases import plain

EXACT = 1e-10  # an unexplained share of variance that is only rounding
_MOST_MISSING = 0.3  # of rows, that the columns with gaps may cost together
_MOST_TERMS_SHOWN = 4


@dataclass(frozen=True)
class Mix:
    """`subject` is the sum of `slopes` times `terms`, plus a constant."""

    subject: Column
    terms: list[Column]
    slopes: Array
    constant: float
    unexplained: float  # as a share of the subject's variance

    @property
    def names(self) -> list[str]:
        return [term.name for term in self.terms]

    def holds_for_most(self) -> bool:
        """Whether the fit is not just that of one huge row, such as a line of totals."""
        rest = self.subject.values - self.slopes @ [term.values for term in self.terms]
        pair = np.array([self.subject.values, rest])[:, np.isfinite(rest)]
        spread, left = np.ptp(np.quantile(pair, [0.1, 0.9], axis=1), axis=0)
        return bool(left <= 0.1 * spread or not spread)

    def formula(self) -> str:
        """Such as `2 × "a" - "b" + 1`, or nothing if that would be long."""
        if len(self.terms) > _MOST_TERMS_SHOWN:
            return ""
        text = ""
        for name, slope in zip(self.names, self.slopes, strict=True):
            size = f"{abs(slope):.4g}"
            text += f' {"-+"[int(slope > 0)]} {"" if size == "1" else f"{size} × "}"{plain(name)}"'
        if self.constant:
            text += f" {'-+'[self.constant > 0]} {abs(self.constant):.4g}"
        return text.removeprefix(" +").strip()


class Correlations:
    """Of the numeric columns that vary, on the rows where all are present."""

    def __init__(self, columns: list[Column]) -> None:
        present, usable = np.ones(len(columns[0].values), bool), set()
        finite = [np.isfinite(each.values) for each in columns]
        for j in sorted(range(len(columns)), key=lambda j: -finite[j].sum()):
            if columns[j].numeric and (present & finite[j]).mean() >= 1 - _MOST_MISSING:
                present &= finite[j]
                usable.add(j)
        kept = [each for j, each in enumerate(columns) if j in usable]
        self.columns = [each for each in kept if np.ptp(each.values[present]) > 0]
        self.rows = int(present.sum())
        table = np.array([each.values[present] for each in self.columns]).reshape(-1, self.rows)
        sizes = np.abs(table).max(axis=1)
        table /= sizes[:, None]  # so that no square overflows
        means = table.mean(axis=1)
        table -= means[:, None]
        gram = table @ table.T
        norms = np.sqrt(gram.diagonal())
        self.matrix = gram / np.outer(norms, norms)
        self.means, self.spreads = means * sizes, norms * sizes / np.sqrt(self.rows)

    def explain_last(self) -> Iterator[tuple[list[int], float]]:
        """Add the column that explains most of the last, and yield all so far and the rest."""
        left, chosen = self.matrix.copy(), []
        for _ in range(min(len(left) - 1, (self.rows - 5) // 2)):
            own = left.diagonal()[:-1]
            gains = np.where(own > EXACT, left[-1, :-1] ** 2 / np.maximum(own, EXACT), 0)
            if not gains.any():
                return
            chosen.append(int(gains.argmax()))
            _eliminate(left, chosen[-1])
            yield chosen, max(float(left[-1, -1]), 0.0)

    def dependent(self, count: int, tolerance: float) -> Iterator[Mix]:
        """Each of the first `count` columns that those before it leave less than this share of."""
        left, basis = self.matrix[:count, :count].copy(), []
        for j in range(count):
            if left[j, j] > tolerance:
                basis.append(j)
                _eliminate(left, j)
            else:
                yield self.mix(j, basis)

    def mix(self, subject: int, among: list[int]) -> Mix:
        """The regression of one column on others, without the terms that add next to nothing."""
        inverse = np.linalg.inv(self.matrix[np.ix_(among, among)])
        weights = inverse @ self.matrix[among, subject]
        unexplained = max(1 - weights @ self.matrix[among, subject], 0.0)
        adds = weights**2 / inverse.diagonal()
        needed = np.array(among)[adds >= min(max(unexplained, EXACT), adds.max())]
        weights = np.linalg.solve(self.matrix[np.ix_(needed, needed)], self.matrix[needed, subject])
        order = np.argsort(needed)
        needed, weights = needed[order], weights[order]
        slopes = weights * self.spreads[subject] / self.spreads[needed]
        constant = float(self.means[subject] - slopes @ self.means[needed])
        constant *= bool(abs(constant) > 1e-3 * self.spreads[subject])
        terms = [self.columns[j] for j in needed]
        return Mix(self.columns[subject], terms, slopes, constant, float(unexplained))


def _eliminate(matrix: Array, j: int) -> None:
    matrix -= np.outer(matrix[j], matrix[j] / matrix[j, j])
