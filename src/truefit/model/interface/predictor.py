"""A fitted model as plain arrays. A new model and a reloaded one predict through this alike."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Literal

import numpy as np

from truefit.compute.compile import Array
from truefit.compute.matrices import Matrix
from truefit.model.features.preparation import Preparation

Arrays = dict[str, Array]
Shapes = dict[str, tuple[int, ...]]
Link = Literal["identity", "log", "logit", "softmax"]


@dataclass(frozen=True)
class Predictor(ABC):
    """docs/model-file.md lists the arrays. Their names must differ from all the file's others."""

    arrays: Arrays

    @abstractmethod
    def shapes(self, preparation: Preparation, classes: int) -> Shapes:
        """What a file must hold, since compiled code trusts sizes. It may raise ValueError."""

    @abstractmethod
    def predict(self, X: Matrix) -> Array:
        """Quantities on the target's scale, or classes numbered from 0."""

    def expected(self, X: Matrix, classes: int) -> Array:
        """The quantity, or a column for each class's probability."""
        return self.predict(X)

    @property
    def link(self) -> Link | None:
        """The scale of `line`. None is an SVM's margin."""
        return "identity"

    def line(self) -> Array | None:
        """The intercept and then the slopes, in the features' own units, if there is one line."""
        return None


class ClassPredictor(Predictor):
    """A predictor of classes."""

    @abstractmethod
    def probabilities(self, X: Matrix, classes: int) -> Array:
        """A column for each class, including any that the training rows lacked."""

    def expected(self, X: Matrix, classes: int) -> Array:
        return self.probabilities(X, classes)

    def classify(self, chances: Array) -> Array:
        """The classes that `predict` gives for rows with these probabilities."""
        return np.asarray(chances.argmax(axis=1))


def widened(chances: Array, known: Array, classes: int) -> Array:
    """The probabilities of the `known` classes, among zeros for the others."""
    table = np.zeros((len(chances), classes))
    table[:, known] = chances
    return table
