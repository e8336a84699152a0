"""`auto`: the simplest of the candidates that is not clearly worse than the best.

One fit of the table model finds the link, and predicts held-out rows by a line, by curves and by
interactions. Where its line does well, the linear families are fitted on the same folds,
until one is good enough. A wide table tries them all, since the lasso may beat any other.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from truefit.compute.compile import Array
from truefit.compute.matrices import take_rows
from truefit.metrics.warn import silenced
from truefit.model.interface.family import Family, Fit, Settings
from truefit.model.interface.training import Training
from truefit.model.metric import Criterion
from truefit.model.pipeline.cutoff import has_cutoff

if TYPE_CHECKING:  # the other models need not wait for it to load
    from truefit.additive.choice import HeldOut, Stage
    from truefit.model.families.additive import TableModel

# The held-out log-likelihood by which a simpler model may trail the best. By a metric that is no
# likelihood, or where rows come in groups, it may trail by the jackknife's error of the gap.
_LUCK = 2.5
_LEAST_GAIN = 0.002  # the share of its loss that the best must also remove
_PARTS = 20  # of the held-out rows, for the jackknife


@dataclass(frozen=True)
class Choice:
    """What one training set chose."""

    family: str
    settings: Settings
    scores: dict[str, float] = field(default_factory=dict)  # by family, where several were tried
    metric: str = ""


def choose(
    candidates: Sequence[Family], encode: Callable[[Family], Training]
) -> tuple[Choice, Fit]:
    """`candidates` has the simplest first, and `encode` gives the same rows as each takes them."""
    from truefit.additive.choice import Stage
    from truefit.model.families.additive import TableModel

    tables = {each.stage: each for each in candidates if isinstance(each, TableModel)}
    table = tables[Stage.CURVES]
    training = encode(table)
    contest = _Contest([each for each in candidates if each.linear], tables, encode, training)
    found = table.fit_stages(training, [Stage.LINEAR, *tables], contest.judge)
    if found.stage is Stage.LINEAR:
        simplest = contest.lines[0]  # where the rows are too few to hold any out
        family, fit = contest.winner or (simplest, contest.fit_line(simplest, found.power))
    else:
        family = tables[found.stage]
        fit = family.kept(found, training)
    return Choice(family.name, fit.settings, contest.scores, contest.criterion.name), fit


@dataclass
class _Contest:
    """`judge` settles the stage, and leaves the scores and any linear winner here."""

    lines: list[Family]
    tables: "dict[Stage, TableModel]"
    encode: Callable[[Family], Training]
    training: Training
    scores: dict[str, float] = field(default_factory=dict)
    winner: tuple[Family, Fit] | None = None

    @property
    def criterion(self) -> Criterion:
        """Where a cut-off is still to come, classes at one half would say little."""
        problem = self.lines[0].problem
        metric = None if has_cutoff(problem) else problem.options.metric
        return Criterion.for_choice(metric, problem.classes > 0, problem.positive)

    def judge(self, held: "HeldOut") -> "Stage":
        line_stage, *_ = held.predictions
        line = self._trial(held, held.predictions[line_stage])
        trials: dict[Family, _Trial] = {
            family: self._trial(held, held.predictions[stage])
            for stage, family in self.tables.items()
        }
        problem = self.lines[0].problem
        promising = held.suggested is line_stage or not line.trails(trials.values())
        fits = {}
        for family in self._lines_to_try(promising):
            fits[family], trials[family] = self._try_line(family, held)
            if not (problem.is_wide or trials[family].trails([line, *trials.values()])):
                break
        tried = [*fits, *self.tables.values()]
        self.scores = {self.lines[0].name: line.score} | {f.name: trials[f].score for f in tried}
        winner = next(each for each in tried if not trials[each].trails(trials.values()))
        if winner in fits:
            self.winner = winner, fits[winner]
        return next((s for s, family in self.tables.items() if family is winner), line_stage)

    def _lines_to_try(self, promising: bool) -> list[Family]:
        """Least squares is cheap, and follows a heavy tail that the table model's line clips."""
        first = self.lines[0]
        if promising or first.problem.is_wide:
            return self.lines
        return [first] if first.name == "linear" and not first.problem.classes else []

    def _try_line(self, family: Family, held: "HeldOut") -> "tuple[Fit, _Trial]":
        """With the link that suits the curves, unless the identity suits a line clearly better."""
        tried = []
        for power in dict.fromkeys([held.power, family.problem.power or 0.0]):
            fit = self.fit_line(family, power)
            tried.append((fit, self._trial(held, self._refitted(family, fit.settings, held.folds))))
        return next(each for each in tried if not each[1].trails(trial for _, trial in tried))

    def fit_line(self, family: Family, power: float) -> Fit:
        return family.fit(self.encode(family), {"power": power} if power else {})

    def _refitted(self, family: Family, settings: Settings, folds: list[Array]) -> Array:
        """Each fold's predictions, from a fit of the other rows."""
        training = self.encode(family)
        made = []
        for test in folds:
            part = training.part(np.delete(np.arange(len(training.y)), test))
            predictor = family.fit(part, settings).predictor
            made.append(predictor.expected(take_rows(training.X, test), family.problem.classes))
        return np.concatenate(made)

    @silenced()  # few rows leave some metrics undefined
    def _trial(self, held: "HeldOut", made: Array) -> "_Trial":
        rows = np.concatenate(held.folds)
        y = self.training.y[rows]
        weights = np.ones(len(y)) if self.training.weights is None else self.training.weights[rows]
        criterion = self.criterion
        score = criterion.score(y, made, weights)
        loss = criterion.loss(score)
        # What a unit of log-likelihood in each row is worth: for errors, normal or Laplace's.
        unit = {"log_loss": 1.0, "rmse": loss, "mae": loss}.get(criterion.name)
        luck = _LUCK * (unit or 0.0) * (weights @ weights) / weights.sum() ** 2
        if unit is not None and self.lines[0].problem.options.group is None:
            return _Trial(score, loss, luck)
        parts = self._parts(rows)
        kept = [parts != part for part in np.unique(parts) if np.ptp(parts)]
        without = [criterion.loss(criterion.score(y[at], made[at], weights[at])) for at in kept]
        return _Trial(score, loss, luck, np.array(without))

    def _parts(self, rows: Array) -> Array:
        """Groups stay whole, and so do stretches of time."""
        if self.lines[0].problem.ordered:
            return np.asarray(rows.argsort().argsort() * _PARTS // len(rows))
        units = rows if self.training.groups is None else self.training.groups[rows]
        return np.asarray(np.unique(units, return_inverse=True)[1] % _PARTS)


@dataclass(frozen=True)
class _Trial:
    """One model's held-out score."""

    score: float
    loss: float  # how far the score is from a perfect one
    luck: float  # the loss that `_LUCK` is worth
    without: Array | None = None  # the loss with each part of the rows left out

    def trails(self, rivals: "Iterable[_Trial]") -> bool:
        """Whether it is clearly worse than the best of them."""
        best = min(rivals, key=lambda trial: trial.loss)
        allowed = best.luck
        if self.without is not None and best.without is not None:
            gaps = self.without - best.without
            gaps = gaps[np.isfinite(gaps)]
            allowed = max(allowed, gaps.std() * math.sqrt(len(gaps) - 1) if len(gaps) else 0.0)
        return bool(self.loss - best.loss > max(allowed, _LEAST_GAIN * self.loss))


def most_chosen(candidates: Sequence[Family], choices: Sequence[Choice]) -> Family:
    """The simplest family that was enough for at least half of the folds."""
    names = [family.name for family in candidates]
    ranks = sorted(names.index(choice.family) for choice in choices) or [0]
    return candidates[ranks[(len(ranks) - 1) // 2]]


def usual_link(family: Family, choices: Sequence[Choice]) -> Settings:
    """The power that most folds found, of those that chose this family."""
    powers = Counter(c.settings.get("power", 0.0) for c in choices if c.family == family.name)
    power = max(powers, key=powers.__getitem__, default=0.0)
    return {"power": power} if power else {}
