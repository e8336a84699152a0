"""The probability from which the positive one of two classes is predicted.

To choose it, each training row counts as positive with the probability that the model gives it,
and the cut-off with the best expected score wins (Lewis, 1995). No label is read, so a flexible
model cannot flatter the choice, and no further fit is needed.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from truefit.advice import Option
from truefit.compute.compile import Array
from truefit.compute.matrices import Matrix, take_rows
from truefit.metrics import LabelCounts
from truefit.metrics.warn import silenced
from truefit.model.features.preparation import Preparation
from truefit.model.interface.family import Fit
from truefit.model.interface.predictor import ClassPredictor, Link, Predictor, Shapes
from truefit.model.interface.problem import TableProblem
from truefit.model.options import ModelError

# Precision or recall alone is best at an end, and accuracy at one half.
TUNED_METRICS = {
    "balanced_accuracy",
    "cohen_kappa",
    "f1",
    "f1_macro",
    "f1_weighted",
    "matthews_corrcoef",
}
_SAMPLED_ROWS = 10_000
_TRIALS = 100


@dataclass(frozen=True)
class CutOff(ClassPredictor):
    """Another predictor's probabilities, and classes from the arrays "cutoff" and "positive"."""

    inner: ClassPredictor

    @classmethod
    def of(cls, inner: ClassPredictor, cutoff: float, positive: int) -> Self:
        added = {"cutoff": np.asarray(cutoff), "positive": np.asarray(positive)}
        return cls(inner.arrays | added, inner)

    @classmethod
    def restored(cls, predictor: Predictor) -> Predictor:
        """A model file's predictor, with its cut-off if it has one."""
        if isinstance(predictor, ClassPredictor) and "cutoff" in predictor.arrays:
            return cls(predictor.arrays, predictor)
        return predictor

    def shapes(self, preparation: Preparation, classes: int) -> Shapes:
        if classes != 2 or self.arrays["positive"].tolist() not in (0, 1):
            raise ValueError("its cut-off is not for one of two classes")
        return self.inner.shapes(preparation, classes) | {"cutoff": ()}

    def predict(self, X: Matrix) -> Array:
        return self.classify(self.probabilities(X, 2))

    def classify(self, chances: Array) -> Array:
        positive = int(self.arrays["positive"])
        return np.where(chances[:, positive] >= self.arrays["cutoff"], positive, 1 - positive)

    def probabilities(self, X: Matrix, classes: int) -> Array:
        return self.inner.probabilities(X, classes)

    @property
    def link(self) -> Link | None:
        return self.inner.link

    def line(self) -> Array | None:
        return self.inner.line()


def has_cutoff(problem: TableProblem) -> bool:
    """Whether classes will come from a cut-off that is given or chosen."""
    options = problem.options
    if options.cutoff is not None and problem.positive is None:
        found = f"there are {problem.classes}" if problem.classes else "this is a regression"
        raise ModelError(Option("cutoff"), f" is for two classes, and {found}.")
    tuned = problem.positive is not None and options.metric in TUNED_METRICS
    return tuned or options.cutoff is not None


def with_cutoff(problem: TableProblem, fit: Fit, X: Matrix, weights: Array | None = None) -> Fit:
    """`X` and `weights` are those of the rows that it was fitted on."""
    if not has_cutoff(problem):
        return fit
    assert isinstance(fit.predictor, ClassPredictor)
    assert problem.positive is not None
    cutoff = problem.options.cutoff
    if cutoff is None:
        weights = np.ones(X.shape[0]) if weights is None else weights
        rows = np.flatnonzero(weights)
        rows = rows[:: len(rows) // _SAMPLED_ROWS + 1]
        chances = fit.predictor.probabilities(take_rows(X, rows), 2)[:, problem.positive]
        cutoff = _best_cutoff(problem, chances, weights[rows])
    return replace(fit, predictor=CutOff.of(fit.predictor, cutoff, problem.positive))


def _best_cutoff(problem: TableProblem, chances: Array, weights: Array) -> float:
    """Trials are spaced evenly in log odds, and have two significant digits there."""
    assert problem.positive is not None
    labels = [1 - problem.positive, problem.positive]
    expected = np.array([1 - chances, chances]) * weights
    score = problem.criterion.function

    def expected_score(cutoff: float) -> float:
        picked = chances >= cutoff
        table = expected @ np.column_stack([~picked, picked])
        return score(LabelCounts.from_table(labels, table), None)

    lower = [float(f"{each:.2g}") for each in np.geomspace(0.5, 1e-4, _TRIALS)]
    trials = [trial for each in lower for trial in (each, round(1 - each, 6))]
    with silenced():  # a cut-off that picks no row leaves some metrics undefined
        return max(trials, key=expected_score)  # of equals, the nearest to one half
