"""What the linear families share: a GLM of standardised features, in memory or on a cluster."""

import math
from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, Self

import numpy as np

from truefit.compute.compile import Array
from truefit.compute.matrices import Matrix
from truefit.data.design import Design, MemoryDesign
from truefit.data.memory import design_of
from truefit.model.families.line import Line, Logits, linear_predictor, without_noise
from truefit.model.files.family import ClusterFamily
from truefit.model.files.features import Partitioned
from truefit.model.interface.family import Fit, PenaltyPath, Settings
from truefit.model.interface.folds import Folds, inner_folds
from truefit.model.interface.predictor import Predictor
from truefit.model.interface.training import Scaling, Training
from truefit.solvers.glm.losses import Binomial, Loss, Multinomial, Tweedie
from truefit.solvers.glm.problem import Coefficients, Problem
from truefit.solvers.glm.solve import solve, solve_path
from truefit.solvers.result import Result, Status

Penalty = tuple[float, float]  # L2 and L1, beside the sum of the losses

_TRIAL_GAP = 1e-6  # far below the noise in a held-out loss
_NEGLIGIBLE = 1e-3  # of the held-out loss
_MOST_GROWTH = 2.0  # over the largest training value
_TITLES = {0.0: "linear", 1.0: "Poisson", 2.0: "gamma"}


@dataclass(frozen=True)
class Standard:
    """How rows are put to the solver. The log link's target is taken over its mean."""

    scaling: Scaling
    loss: Loss

    @classmethod
    def of(cls, training: Training, classes: int, power: float) -> Self:
        scaling = training.scaling
        if classes:
            return cls(scaling, Binomial() if classes == 2 else Multinomial(classes))
        if power:
            scaling = replace(scaling, target_centre=0.0, target_scale=scaling.target_centre or 1.0)
        return cls(scaling, Tweedie(power, log_link=power > 0))

    def design(self, X: Matrix, y: Array, weights: Array | None) -> MemoryDesign:
        return design_of(*self.scaling.apply(X, y), weights)

    def predictor(self, answer: Coefficients) -> Predictor:
        if isinstance(self.loss, Tweedie) and not self.loss.log_link:
            return Line.of_scaled(answer.coef, answer.intercepts, self.scaling)
        slopes, offsets = self.scaling.restore(without_noise(answer.coef), answer.intercepts)
        if not isinstance(self.loss, Tweedie):
            return Logits({"slopes": slopes, "offsets": offsets})
        offset = offsets[0] + math.log(self.scaling.target_scale)
        return Line.of(slopes[0], offset, log_link=np.asarray(1))


@dataclass(frozen=True)
class Designs:
    """The rows to fit, and those in memory to choose settings on. Off a cluster they are one."""

    standard: Standard
    whole: Design
    sample: MemoryDesign
    training: Training  # the sample before it was standardised


class Generalised(ClusterFamily):
    """A linear model of any link. Subclasses say how it is penalised."""

    predictor = staticmethod(linear_predictor)

    @classmethod
    def full_title(cls, power: float, classes: int) -> str:
        return f"{'logistic' if classes else _TITLES.get(power, 'Tweedie')} regression"

    def fit(self, training: Training, settings: Settings) -> Fit:
        standard = Standard.of(training, self.problem.classes, self.power(settings))
        design = standard.design(training.X, training.y, training.weights)
        return self._fit(Designs(standard, design, design, training), settings)

    def fit_files(self, rows: Partitioned, fold: int, settings: Settings) -> Fit:
        sample = rows.sample_without(fold)
        standard = Standard.of(rows.training, self.problem.classes, self.power(settings))
        of_sample = standard.design(sample.X, sample.y, sample.weights)
        whole = rows.design(fold, standard.design)
        return self._fit(Designs(standard, whole, of_sample, sample), settings)

    @abstractmethod
    def _fit(self, rows: Designs, settings: Settings) -> Fit:
        """The same in memory and on a cluster."""

    def _kept(self, rows: Designs, result: Result[Coefficients], settings: Settings) -> Fit:
        if power := self.power(settings):
            settings = settings | {"power": power}
        predictor = self._bounded(rows.standard.predictor(result.answer), rows.training)
        return Fit(settings, predictor, converged=result.status is Status.SOLVED)

    def _bounded(self, predictor: Predictor, training: Training) -> Predictor:
        """`auto` keeps a line from turning negative, and an exponential from running away."""
        if not self.problem.automatic or self.problem.classes or training.y.min() < 0:
            return predictor
        most = np.finfo(float).max
        if predictor.link == "log" and not training.preparation.has_trend:
            most = _MOST_GROWTH * training.y.max()
        return Line(predictor.arrays | {"bounds": np.array([0.0, most])})


class Penalised(Generalised):
    """Its one setting, "alpha", is that of least deviance on held-out rows."""

    patience: ClassVar[int]  # alphas past the best, after which the path ends

    @classmethod
    def full_title(cls, power: float, classes: int) -> str:
        plain = super().full_title(power, classes)
        return f"{cls.name} {plain.removeprefix('linear ')}"

    @abstractmethod
    def _alphas(self, loss: Loss, design: MemoryDesign) -> Array:
        """Those to try, falling."""

    @abstractmethod
    def _penalty(self, alpha: float, rows: float) -> Penalty:
        """For rows of this total weight."""

    def _fit(self, rows: Designs, settings: Settings) -> Fit:
        loss = rows.standard.loss
        path = None
        if "alpha" not in settings:
            alphas = self._alphas(loss, rows.sample)
            if folds := inner_folds(self.problem, rows.training):
                path = self._path(loss, rows.sample, folds, alphas)
            best = len(alphas) // 2 if path is None else path.chosen
            settings = settings | {"alpha": float(alphas[best])}
        l2, l1 = self._penalty(settings["alpha"], rows.whole.total_weight())
        fit = self._kept(rows, solve(Problem(rows.whole, loss, l2, l1)), settings)
        return replace(fit, path=path) if l1 else fit

    def _path(self, loss: Loss, design: MemoryDesign, folds: Folds, alphas: Array) -> PenaltyPath:
        """The folds go down the path together, each from its last answer."""
        tests = [design.take(test) for _, test in folds]
        paths = [self._answers(loss, design.take(train), alphas) for train, _ in folds]
        weight = sum(test.total_weight() for test in tests)
        losses: list[float] = []
        kept: list[int] = []
        for answers in zip(*paths, strict=True):
            losses.append(sum(map(partial(_held_out_loss, loss), answers, tests)) / weight)
            kept.append(round(np.median([each.coef.any(axis=0).sum() for each in answers])))
            if self._has_levelled_off(losses):
                break
        return PenaltyPath(alphas[: len(losses)].tolist(), losses, kept, int(np.argmin(losses)))

    def _has_levelled_off(self, losses: list[float]) -> bool:
        """The first losses are level too, but each of those falls further than the last."""
        if len(losses) <= self.patience:
            return False
        gain = min(losses[: -self.patience]) - min(losses)
        slowing = losses[-2] - losses[-1] <= losses[-3] - losses[-2]
        return gain == 0 or (slowing and gain < _NEGLIGIBLE * losses[-1])

    def _answers(self, loss: Loss, design: MemoryDesign, alphas: Array) -> Iterable[Coefficients]:
        weight = design.total_weight()
        penalties = [self._penalty(alpha, weight) for alpha in alphas.tolist()]
        results = solve_path(Problem(design, loss, gap=_TRIAL_GAP), penalties)
        return (result.answer for result in results)


def _held_out_loss(loss: Loss, answer: Coefficients, test: MemoryDesign) -> float:
    """The sum of the log losses, or else of the deviances."""
    eta = np.ascontiguousarray((test.matvec(answer.coef.T) + answer.intercepts).T)
    y = test.y.astype(np.intp if loss.outputs > 1 else np.float64)
    weights = test.row_weights
    with np.errstate(over="ignore", invalid="ignore"):  # at a wild row
        total = loss.derivatives(y, weights, eta).loss + loss.constant(y, weights)
    return min(np.finfo(float).max / 100, 2 * total if isinstance(loss, Tweedie) else total)
