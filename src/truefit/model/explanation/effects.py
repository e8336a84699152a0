"""What any model has learnt, from its predictions alone.

An effect is a partial dependence (Friedman, 2001). Its band comes from refits: one that
saw a share f of the rows differs from the final model with (1 - f) / f times that one's variance.

Columns that move together, as in a spectrum, can have huge effects that cancel in every real row.
Where one alone would move a prediction more than all columns do, it is moved with its partners.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, pairwise
from typing import Self

import numpy as np
from scipy import special

from truefit.compute.compile import Array
from truefit.model.explanation.learnt import Effect, Pair
from truefit.model.explanation.probe import Grid, Probe, Swap
from truefit.model.interface.predictor import Arrays
from truefit.model.pipeline.backend import Backend, Final
from truefit.model.pipeline.recipe import Refit
from truefit.model.prediction.intervals import possible_range, within_range

_PREDICTIONS = 16_000  # for each of importance, curves and pairs: time against sampling noise
_SAMPLED_ROWS = 100_000  # among which each column's values are counted
_MOST_ROWS = 1000  # drawn at random
_TYPICAL_ROWS = 160  # chosen among those, to stand for all in a curve
_MOST_COLUMNS = 300  # whose importance is measured
_CURVES = 9
_LEAST_REFITS = 3  # for a band
_BAND_THINNING = 8  # the refits are asked about one row in so many
_PAIRED_COLUMNS = 6
_PAIRS = 3
_GROUPS = 4
_LEAST_PAIR = 0.1  # of the greatest importance
_PARTNERS = 0.9  # correlation
_UNDOING = 0.7  # of a group's move, the most that may be left once a further partner joins it
_CANCELLING = 1.25  # times what all columns together move, which leaves room for chance
_ORDERED_ROLES = ("number", "date")


@dataclass(frozen=True)
class Explainer:
    """The effects and the pairs of one model."""

    probe: Probe
    rows: int  # of training, of which the probe may hold a sample
    labels: list[str]
    limits: Arrays  # of a prediction, as `possible_range` gives them
    refits: Sequence[Refit]
    chances: Array | None  # that each of the probe's rows is drawn, unless all are alike

    @classmethod
    def of(cls, backend: Backend, final: Final) -> Self:
        data = backend.data
        probe = Probe(final.trained, data.sample(_SAMPLED_ROWS))
        chances = None
        if data.weights is not None:
            weights = data.weights[probe.frame.index]
            chances = weights / weights.sum()
        labels = [str(label) for label in data.labels]
        limits = possible_range(np.array([0.0, 1.0]) if labels else data.y)
        refits = final.refits()
        enough = len(refits) >= _LEAST_REFITS
        return cls(probe, backend.rows, labels, limits, refits if enough else [], chances)

    def effects(self) -> list[Effect]:
        """The most important first."""
        grids = list(self._grids.values())
        curves = dict(zip(self._grids, self._curves(grids), strict=True)) if grids else {}
        return [curves.get(name, effect) for name, effect in self._importance.items()]

    def pairs(self) -> list[Pair]:
        """The strongest first."""
        names = [name for name in self._grids if not self._importance[name].partners]
        if len(names) < 2 or self.probe.trained.fit.predictor.line() is not None:
            return []
        strongest = self._interactions(names[:_PAIRED_COLUMNS])[:_PAIRS]
        pairs = [self._pair(*both, strength) for both, strength in strongest]
        least = _LEAST_PAIR * self._importance[names[0]].importance
        return [pair for pair in pairs if _unevenness(pair) > least]

    @cached_property
    def _draws(self) -> Array:
        """Rows, and as many others to take cells from."""
        rng = np.random.default_rng(self.probe.trained.family.problem.options.seed)
        return rng.choice(len(self.probe.frame), (2, _MOST_ROWS), p=self.chances)

    @cached_property
    def _usual(self) -> Array:
        """The predictions of the rows that were drawn."""
        return np.asarray(self.probe.ask(self._draws[0], [{}])[0])

    def _swapped(self, groups: Sequence[Sequence[str]]) -> Array:
        """Predictions as they are, and then with each group of columns from other rows."""
        rows, donors = self._draws[:, : self.probe.affordable(_PREDICTIONS, len(groups))]
        return self.probe.ask(rows, [dict.fromkeys(names, donors) for names in [(), *groups]])

    @cached_property
    def _importance(self) -> dict[str, Effect]:
        """Effects without points, the greatest first. Partners have none of their own."""
        names = self._worth_measuring()
        made = self._swapped([names, *([name] for name in names)])
        moves = made[1:] - made[0]
        together, *sizes = _mean_size(moves).tolist()
        found = {name: Effect(name, size) for name, size in zip(names, sizes, strict=True)}
        ranked = sorted(names, key=lambda name: -found[name].importance)
        limit = _CANCELLING * together
        cancelling = [name for name in ranked if found[name].importance > limit]
        if groups := self._partnerships(
            cancelling, dict(zip(names, moves[1:], strict=True)), limit
        ):
            made = self._swapped(groups)
            for (name, *partners), size in zip(groups, _mean_size(made[1:] - made[0]), strict=True):
                found = {other: each for other, each in found.items() if other not in partners}
                found[name] = Effect(name, float(size), partners=partners)
        return dict(sorted(found.items(), key=lambda each: -each[1].importance))

    def _partnerships(
        self, leaders: list[str], moves: dict[str, Array], limit: float
    ) -> list[list[str]]:
        """Each leader that is still free, the numbers that follow it, and what else cancels it."""
        if not leaders:
            return []
        roles = self.probe.roles
        numbers = [name for name in moves if roles[name] == "number"]
        alike = self.probe.frame.take(self._draws[0])[numbers].corr().abs() > _PARTNERS
        free = dict(moves)
        groups = []
        for leader in leaders:
            if leader not in free:
                continue
            followers = alike.index[alike[leader]] if leader in numbers else []
            group = [leader, *(name for name in followers if name in free and name != leader)]
            others = {name: move for name, move in free.items() if name not in group}
            group += _undoing(np.sum([moves[name] for name in group], axis=0), others, limit)
            if len(group) > 1:
                groups.append(group)
                free = {name: move for name, move in others.items() if name not in group}
        return groups

    def _worth_measuring(self) -> list[str]:
        """Of very many columns, those with the steepest slopes or that follow the predictions."""
        preparation = self.probe.trained.preparation
        if len(preparation.columns) <= _MOST_COLUMNS:
            return list(preparation.kinds)
        drawn = self.probe.frame.take(self._draws[0])
        spreads = preparation.spreads(drawn)
        if (line := self.probe.trained.fit.predictor.line()) is not None:
            sizes = abs(line[1:]) * spreads
        else:
            centred = self._usual - self._usual.mean(axis=0)
            covariances = preparation.encode(drawn)[:].T @ centred
            sizes = abs(covariances).max(axis=1) / np.where(spreads > 0, spreads, np.inf)
        owners = (preparation.features[at].column for at in np.argsort(-sizes, kind="stable"))
        return list(dict.fromkeys(owners))[:_MOST_COLUMNS]

    @cached_property
    def _grids(self) -> dict[str, Grid]:
        roles = self.probe.roles
        moving = [each.column for each in self._importance.values() if each.importance]
        names = [name for name in moving if roles[name] != "text"]
        frame = self.probe.frame
        grids = [Grid.of(frame[name], roles[name] in _ORDERED_ROLES) for name in names[:_CURVES]]
        return {each.column: replace(each, rows=self._of_all_rows(each.rows)) for each in grids}

    def _of_all_rows(self, counts: Array) -> Array:
        return np.rint(counts * (self.rows / len(self.probe.frame))).astype(np.int64)

    def _typical_rows(self, predictions: int, swaps: int) -> Array:
        """Spread evenly over the predictions, so that a few stand for all."""
        count = min(self.probe.affordable(predictions, swaps), _TYPICAL_ROWS)
        ranks = ((np.arange(count) + 0.5) * _MOST_ROWS / count).astype(np.intp)
        return np.asarray(self._draws[0][np.argsort(self._usual[:, -1], kind="stable")[ranks]])

    def _curves(self, grids: list[Grid]) -> list[Effect]:
        rows = self._typical_rows(_PREDICTIONS, sum(len(grid.donors) for grid in grids))
        swaps = [swap for grid in grids for swap in self._swaps(grid, len(rows))]
        made = self.probe.ask(rows, swaps)
        few = slice(_BAND_THINNING // 2, None, _BAND_THINNING)
        thinned = [{name: donors[few] for name, donors in swap.items()} for swap in swaps]
        gaps = np.array(
            [
                (Probe(each.trained, self.probe.frame).ask(rows[few], thinned) - made[:, few])
                * np.sqrt(each.share / (1 - each.share))
                for each in self.refits
            ]
        ).reshape(-1, *made[:, few].shape)
        ends = np.cumsum([0, *(len(grid.donors) for grid in grids)])
        return [
            self._effect(grid, made[start:end].mean(axis=1), gaps[:, start:end].mean(axis=2))
            for grid, (start, end) in zip(grids, pairwise(ends), strict=True)
        ]

    def _swaps(self, grid: Grid, rows: int) -> list[dict[str, Array]]:
        """For each point. Partners come from many rows near it, so that no row's quirks show."""
        partners = self._importance[grid.column].partners
        if not partners:
            return [{grid.column: np.full(rows, donor)} for donor in grid.donors]
        near = grid.neighbours(self.probe.frame[grid.column], rows)
        return [dict.fromkeys([grid.column, *partners], donors) for donors in near]

    def _effect(self, grid: Grid, means: Array, gaps: Array) -> Effect:
        """`means` is (points, outputs), and `gaps` has the like for each refit."""
        output = self._output(means)
        values = means[:, output]
        effect = replace(
            self._importance[grid.column],
            kind=grid.kind,
            points=grid.points,
            values=values.tolist(),
            rows=grid.rows.tolist(),
            label=self.labels[output] if self.labels else None,
        )
        if not self.refits:
            return effect
        gaps = gaps[:, :, output]
        gaps = gaps - np.average(gaps, axis=1, weights=grid.rows, keepdims=True)
        errors = np.hypot.reduce(gaps, axis=0) / np.sqrt(len(gaps))
        margins = errors * special.stdtrit(len(gaps) - 1, 0.975)
        band = np.array([values - margins, values + margins])
        low, high = within_range(self.limits, band).tolist()
        return replace(effect, low=low, high=high)

    def _output(self, means: Array) -> int:
        """The positive class, or else the one whose probability moves most."""
        positive = self.probe.trained.family.problem.positive
        return int(np.ptp(means, axis=0).argmax()) if positive is None else positive

    def _interactions(self, names: list[str]) -> list[tuple[tuple[str, str], float]]:
        """Columns that add up, or that multiply a quantity or the odds, do not interact."""
        first, second = np.array([*combinations(range(len(names)), 2)]).T
        pairs = [(names[a], names[b]) for a, b in zip(first, second, strict=True)]
        made = self._swapped([*([name] for name in names), *pairs])

        def strengths(values: Array) -> tuple[Array, Array]:
            moves = values[1:] - values[0]
            alone, both = moves[: len(names)], moves[len(names) :]
            sizes = _mean_size(both - alone[first] - alone[second])
            return sizes, sizes / (_mean_size(alone).max() or 1)

        sizes, shares = strengths(made)
        if self.labels or made.min() > 0:
            logs = np.log(made.clip(np.finfo(float).tiny))
            logs -= logs.mean(axis=2, keepdims=True) if self.labels else 0
            shares = np.minimum(shares, strengths(logs)[1])
        order = np.argsort(-shares, kind="stable")
        return [(pairs[at], float(sizes[at])) for at in order if shares[at] > _LEAST_PAIR]

    def _pair(self, first: str, second: str, strength: float) -> Pair:
        grids = [self._grids[first], self._grids[second]]
        by, along = sorted(grids, key=lambda grid: (grid.kind != "category", len(grid.points)))
        by = by.few(_GROUPS)
        swaps: list[Swap] = [
            {by.column: group, along.column: donor} for group in by.donors for donor in along.donors
        ]
        means = self.probe.ask(self._typical_rows(_PREDICTIONS // _PAIRS, len(swaps)), swaps)
        means = means.mean(axis=1)
        output = self._output(means)
        return Pair(
            along.column,
            by.column,
            strength,
            along.kind,
            along.points,
            along.rows.tolist(),
            by.points,
            means[:, output].reshape(len(by.donors), -1).tolist(),
            self.labels[output] if self.labels else None,
        )


def _undoing(move: Array, others: dict[str, Array], limit: float) -> list[str]:
    """The columns that, one after another, cancel a move until it is within the limit."""
    others = dict(others)
    found = []
    while others and (size := _mean_size(move[None])[0]) > limit:
        left = _mean_size(move + np.array([*others.values()]))
        if left.min() > _UNDOING * size:
            break
        found.append([*others][left.argmin()])
        move = move + others.pop(found[-1])
    return found


def _unevenness(pair: Pair) -> float:
    """The most that the gap between two of its curves typically strays from its mean."""
    values = np.array(pair.values)
    centred = values - np.average(values, axis=1, weights=pair.rows, keepdims=True)
    return float(np.average(abs(centred[:, None] - centred), axis=2, weights=pair.rows).max())


def _mean_size(moves: Array) -> Array:
    """For each swap. Probability that leaves one class arrives at another, and counts once."""
    sizes = abs(moves).sum(axis=2).mean(axis=1)
    return np.asarray(sizes / 2 if moves.shape[2] > 1 else sizes)
