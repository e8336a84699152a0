"""The whole recipe as one estimator, so that each fold prepares, tunes and chooses for itself."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from truefit.compute.compile import Array
from truefit.compute.matrices import Columns
from truefit.model.choice import Choice, Plan, choose
from truefit.model.preparation import Preparation
from truefit.model.training import Scaled, keep_line, least_squares, train

_LEARNING_ROWS = 20_000  # of a fold that is fitted in place, to learn its preparation from


class Learner(BaseEstimator):
    """Takes a frame of typed columns. `labels` are the classes that the machine's numbers mean."""

    def __init__(
        self, roles: dict[str, Any], plan: Plan, labels: list[Any], choices: list[Choice]
    ) -> None:
        self.roles = roles
        self.plan = plan
        self.labels = labels
        self.choices = choices  # clones share the list, and each adds what it chose

    def __sklearn_clone__(self) -> Self:
        return type(self)(self.roles, self.plan, self.labels, self.choices)

    @property
    def zero_weight_is_absent(self) -> bool:
        """Lets `evaluate` weight a fold's test rows out, in place of copying the others."""
        return self.plan.linear == "linear" and not self.plan.kernel

    @property
    def coef_(self) -> Array:
        """Tells `evaluate` that collinear columns would mislead whoever reads this model."""
        if "slopes" not in self.machine_.arrays:
            raise AttributeError("only a linear regression has coef_")
        return self.machine_.arrays["slopes"]

    def fit(self, X: pd.DataFrame, y: Array, weights: Any = None, groups: Any = None) -> Self:
        plan, known = self.plan, X
        if weights is not None:
            rows, rng = np.flatnonzero(weights > 0), np.random.default_rng(plan.seed)
            known = X.take(np.sort(rng.choice(rows, min(len(rows), _LEARNING_ROWS), replace=False)))
        self.preparation_ = Preparation.learn(known, self.roles)
        features, y = self.preparation_.encode(X), self.encode(y)
        self._fitted_on = X, features
        choice = Choice("linear", {})
        if not self.zero_weight_is_absent:
            data = Scaled.of(features, y, plan.classify)
            choice = choose(plan, data, groups)
        self.choices.append(choice)
        if choice.kind == "linear":
            self.exact_ = least_squares(features, y, weights)
            self.machine_ = keep_line("linear", {}, self.exact_.coef_, self.exact_.intercept_)
        else:
            self.machine_ = train(choice.kind, choice.settings, data)
        return self

    def encode(self, y: Array) -> Array:
        return y

    def features(self, X: pd.DataFrame) -> Columns:
        """A fold that is fitted in place is asked about the same rows, and encodes them once."""
        rows, features = self._fitted_on
        return features if X is rows else self.preparation_.encode(X)

    def predict(self, X: pd.DataFrame) -> Array:
        return self.machine_.predict(self.features(X))


class TableRegressor(RegressorMixin, Learner):
    pass


class TableClassifier(ClassifierMixin, Learner):
    @property
    def classes_(self) -> Array:
        return pd.Index(self.labels).to_numpy()

    def encode(self, y: Array) -> Array:
        return np.asarray(pd.Index(self.labels).get_indexer(y))

    def predict(self, X: pd.DataFrame) -> Array:
        return np.asarray(self.classes_[super().predict(X)])

    def predict_proba(self, X: pd.DataFrame) -> Array:
        return self.machine_.probabilities(self.features(X), len(self.labels))
