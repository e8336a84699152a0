"""The steps from typed columns to a model. Each fold follows all of them for itself."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import Tags

from truefit.compute.compile import Array
from truefit.compute.matrices import Matrix
from truefit.model.features.preparation import Preparation
from truefit.model.features.roles import Role
from truefit.model.interface.family import Family, Fit, Settings, family_named
from truefit.model.interface.predictor import ClassPredictor
from truefit.model.interface.problem import TableProblem
from truefit.model.interface.training import Training
from truefit.model.pipeline.choice import Choice, choose
from truefit.model.pipeline.cutoff import has_cutoff, with_cutoff
from truefit.prose import notes

LEAST_AUTO_ROWS = 20  # with fewer, no difference between two models is clear

_LEARNING_ROWS = 20_000  # of a fold that is fitted in place, to learn its preparation from


@dataclass(frozen=True)
class Trained:
    """A family's fit, and the preparation that feeds it."""

    family: Family
    preparation: Preparation
    fit: Fit

    def encode(self, frame: pd.DataFrame) -> Matrix:
        return self.family.encode(self.preparation, frame)

    def predict(self, frame: pd.DataFrame) -> Array:
        return self.fit.predictor.predict(self.encode(frame))


@dataclass(frozen=True)
class Refit:
    """A model of some of the training rows, and their share of all."""

    trained: Trained
    share: float


def list_candidates(problem: TableProblem) -> tuple[list[Family], list[str]]:
    """The families to try, the simplest first, and notes on them and on those that are skipped."""
    has_cutoff(problem)  # which refuses one that does not suit, before any fit
    names, skipped = (
        _names_for_auto(problem) if problem.automatic else ([problem.options.model], [])
    )
    candidates = list({each.name: each for each in (_set_up(n, problem) for n in names)}.values())
    for family in candidates:
        family.check()
    return candidates, [*(note for family in candidates for note in family.notes()), *skipped]


def _names_for_auto(problem: TableProblem) -> tuple[list[str], list[str]]:
    if problem.rows < LEAST_AUTO_ROWS:
        return ["linear"], [notes.skipped("additive model", notes.least_rows(LEAST_AUTO_ROWS))]
    lines = ["linear", "ridge", "lasso"] if problem.is_wide else ["linear", "ridge"]
    if problem.in_memory:
        return [*lines, "additive", "interactions"], []
    return [*lines, "additive"], [notes.skipped("interactions", notes.NOT_BY_ROWS)]


def _set_up(name: str, problem: TableProblem) -> Family:
    family = family_named(name)(problem)
    stand_in = family.stand_in()
    return family if stand_in is None else _set_up(stand_in, problem)


def learn_preparation(
    problem: TableProblem, frame: pd.DataFrame, roles: Mapping[str, Role]
) -> Preparation:
    """Under `auto`, a line too is safe from wild cells."""
    limited = [name for name, role in roles.items() if role == "number" and problem.automatic]
    return Preparation.learn(frame, roles, limited)


class Learner(BaseEstimator):
    """The whole recipe as one estimator of a frame: it prepares, tunes, chooses and fits."""

    def __init__(
        self,
        roles: Mapping[str, Role],
        candidates: Sequence[Family],
        labels: pd.Index,
        settings: Settings | None = None,
    ) -> None:
        self.roles = roles
        self.candidates = candidates
        self.labels = labels  # empty in a regression
        self.settings = settings  # of a lone candidate
        self.problem = candidates[0].problem

    def __sklearn_clone__(self) -> Self:
        """Clones share their parameters, which none changes."""
        return type(self)(**self.get_params(deep=False))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "classifier" if self.problem.classes else "regressor"
        return tags

    @property
    def zero_weight_is_absent(self) -> bool:
        """Lets `evaluate` weight a fold's test rows out, in place of copying the others."""
        return len(self.candidates) == 1 and self.candidates[0].in_place

    @property
    def coef_(self) -> Array:
        """Tells `evaluate` that collinear columns would mislead whoever reads this model."""
        if (line := self.trained_.fit.predictor.line()) is None:
            raise AttributeError("only a linear model has coef_")
        return line[1:]

    @property
    def fit_status_(self) -> int:
        return 0 if self.trained_.fit.converged else 1

    @property
    def classes_(self) -> Array:
        return np.asarray(self.labels.to_numpy())

    def fit(
        self,
        X: pd.DataFrame,
        y: Array,
        sample_weight: Array | None = None,
        groups: Array | None = None,
    ) -> Self:
        known = self._rows_to_learn_from(X, sample_weight)
        preparation = learn_preparation(self.problem, known, self.roles)
        values = preparation.read(X)
        targets = self.numbered(y)

        @cache
        def encode(family: Family) -> Training:
            features = family.encode(preparation, values)
            return Training(preparation, features, targets, sample_weight, groups)

        if len(self.candidates) > 1:
            self.choice_, fit = choose(self.candidates, encode)
        else:
            (only,) = self.candidates
            fit = only.fit(encode(only), self.settings or {})
            self.choice_ = Choice(only.name, fit.settings)
        family = next(each for each in self.candidates if each.name == self.choice_.family)
        self.training_ = encode(family)
        fit = with_cutoff(self.problem, fit, self.training_.X, sample_weight)
        self.trained_ = Trained(family, preparation, fit)
        self._frame = X
        self._latest: tuple[pd.DataFrame, Array] | None = None
        return self

    def numbered(self, y: Array) -> Array:
        """Classes as their positions, and quantities as they are."""
        if not self.problem.classes:
            return y
        codes, found = pd.factorize(y)  # several times as quick as looking up each row's text
        return np.asarray(self.labels.get_indexer(found)[codes])

    def _rows_to_learn_from(self, X: pd.DataFrame, weights: Array | None) -> pd.DataFrame:
        if weights is None or weights.all():
            return X
        rows = np.flatnonzero(weights)
        rng = np.random.default_rng(self.problem.options.seed)
        return X.take(np.sort(rng.choice(rows, min(len(rows), _LEARNING_ROWS), replace=False)))

    def predict(self, X: pd.DataFrame) -> Array:
        predictor = self.trained_.fit.predictor
        if isinstance(predictor, ClassPredictor):
            return np.asarray(self.classes_[predictor.classify(self.predict_proba(X))])
        # A fold that is fitted in place is asked about the same rows, and encodes them once.
        return predictor.predict(self.training_.X if X is self._frame else self.trained_.encode(X))

    def predict_proba(self, X: pd.DataFrame) -> Array:
        """`evaluate` asks for the classes and then the probabilities, which are found once."""
        predictor = self.trained_.fit.predictor
        assert isinstance(predictor, ClassPredictor)
        if self._latest is None or X is not self._latest[0]:
            self._latest = X, predictor.probabilities(self.trained_.encode(X), self.problem.classes)
        return self._latest[1]
