"""The SVM with a radial basis function kernel on standardised features, tuned on a sample.

Its budget is a size and not a time, so that any machine makes the same choice.
"""

import math

import numpy as np
import pandas as pd

from truefit.advice import Option
from truefit.compute.matrices import Matrix
from truefit.model.families.support_vectors import SupportVectorClassifier, SupportVectorRegressor
from truefit.model.features.preparation import Preparation, Values
from truefit.model.interface.family import Family, Fit, Settings
from truefit.model.interface.folds import inner_folds
from truefit.model.interface.predictor import Arrays, Predictor
from truefit.model.interface.training import Training
from truefit.model.options import ModelError
from truefit.prose import notes
from truefit.svm import SVC, SVR, TunedSVC, TunedSVR

MOST_ROWS = 250_000
TUNING_ROWS = 4000  # of a narrow table
_NARROW_FEATURES = 100
_LARGE_ROWS = 25_000  # past this, an SVR with C = 10 can take ten times as long as with C = 3


class RadialSVM(Family):
    """Its support vectors, which a model file keeps, are training rows."""

    name = "svm"
    title = "RBF SVM"
    stiffer = "linear"
    linear = False
    takes_words = False
    takes_family = False

    def check(self) -> None:
        super().check()
        self._require_room(self.problem.features)
        if self.problem.rows > MOST_ROWS:
            raise ModelError(
                Option("model", self.name),
                f" takes up to {MOST_ROWS:,} rows, and there are {self.problem.rows:,}; fit a "
                "sample, or use ",
                Option("model", "interactions"),
                ".",
            )

    def notes(self) -> list[str]:
        if not (grid := self._grid()):
            return []
        return [notes.tuned_on_samples(self.title, self._tuning_rows, max(grid["Cs"]))]

    @staticmethod
    def encode(preparation: Preparation, rows: pd.DataFrame | Values) -> Matrix:
        X = preparation.encode(rows)
        return X.toarray() if preparation.is_sparse else X

    def fit(self, training: Training, settings: Settings) -> Fit:
        settings = settings or self._tune(training)
        scaling = training.scaling
        X, y = scaling.apply(training.X, training.y)
        svm = SVC(probability=True) if self.problem.classes else SVR()
        svm.set_params(**settings).fit(X, y, training.weights)
        predictor: Predictor
        if self.problem.classes:
            predictor = SupportVectorClassifier.of(svm, scaling)
        else:
            predictor = SupportVectorRegressor.of(
                svm,
                scaling,
                target_centre=np.asarray(scaling.target_centre),
                target_scale=np.asarray(scaling.target_scale),
            )
        return Fit(settings, predictor, not svm.fit_status_, [notes.saves_rows(len(svm.support_))])

    @staticmethod
    def predictor(arrays: Arrays) -> Predictor:
        if "classes" in arrays:
            return SupportVectorClassifier(arrays)
        return SupportVectorRegressor(arrays)

    @property
    def _tuning_rows(self) -> int:
        """As many as cost a kernel what `TUNING_ROWS` of a narrow table do."""
        share = math.sqrt(min(1, _NARROW_FEATURES / self.problem.features))
        return int(round(TUNING_ROWS * share, -2))

    def _grid(self) -> dict[str, tuple[float, ...]]:
        """Where a sample is tuned on, a smaller grid than the tuner's own."""
        problem = self.problem
        if problem.rows <= self._tuning_rows:
            return {}
        costs = (0.3, 1.0, 3.0, 10.0)
        if problem.classes:
            return {"Cs": costs}
        return {"Cs": costs[:-1] if problem.rows > _LARGE_ROWS else costs, "epsilons": (0.1,)}

    def _tune(self, training: Training) -> Settings:
        """The defaults, where the rows are too few to choose by."""
        rows = np.random.default_rng(self.problem.options.seed).permutation(len(training.y))
        sample = training.part(np.sort(rows[: self._tuning_rows]))
        if not (folds := inner_folds(self.problem, sample)):
            return {}
        tuner = TunedSVC if self.problem.classes else TunedSVR
        tuned = tuner(cv=folds, scoring=self.problem.criterion.scorer).set_params(**self._grid())
        tuned.fit(*training.scaling.apply(sample.X, sample.y), sample.weights)
        return {name: float(value) for name, value in tuned.best_params_.items()}
