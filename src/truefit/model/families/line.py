"""The predictors of the linear models."""

from typing import Self

import numpy as np
from scipy import special

from truefit.compute.compile import Array
from truefit.compute.matrices import Matrix
from truefit.estimator.linear import linear_values
from truefit.model.features.preparation import Preparation
from truefit.model.interface.predictor import Arrays, ClassPredictor, Link, Predictor, Shapes
from truefit.model.interface.training import Scaling

ROUNDING = 1e-11  # a slope between standardised values that is smaller than this is zero

_LARGEST_EXPONENT = 300.0  # whose exponential can still be squared


class Line(Predictor):
    """X @ slopes + offset, or with "log_link" its exponential. Any "bounds" clip it."""

    @classmethod
    def of(cls, slopes: Array, offset: Array | float, **more: Array) -> Self:
        return cls({"slopes": np.asarray(slopes), "offset": np.asarray(offset), **more})

    @classmethod
    def of_scaled(cls, coef: Array, intercept: Array | float, scaling: Scaling) -> Self:
        """From the line through standardised rows."""
        slopes, offset = scaling.restore(without_noise(np.ravel(coef)), np.ravel(intercept)[0])
        unit = scaling.target_scale
        return cls.of(slopes * unit, offset * unit + scaling.target_centre)

    @property
    def link(self) -> Link:
        return "log" if "log_link" in self.arrays else "identity"

    def shapes(self, preparation: Preparation, classes: int) -> Shapes:
        optional: Shapes = {"bounds": (2,)} if "bounds" in self.arrays else {}
        return {"slopes": (preparation.width,), "offset": (), **optional}

    def predict(self, X: Matrix) -> Array:
        values = linear_values(X, self.arrays["slopes"], self.arrays["offset"])
        if self.link == "log":
            values = np.exp(np.minimum(values, _LARGEST_EXPONENT))
        return values.clip(*self.arrays["bounds"]) if "bounds" in self.arrays else values

    def line(self) -> Array:
        return np.append(self.arrays["offset"], self.arrays["slopes"])


class Logits(ClassPredictor):
    """X @ slopes' + offsets: the log odds of the second of two classes, or a column for each."""

    @property
    def link(self) -> Link:
        return "logit" if len(self.arrays["offsets"]) == 1 else "softmax"

    def shapes(self, preparation: Preparation, classes: int) -> Shapes:
        outputs = 1 if classes == 2 else classes
        return {"slopes": (outputs, preparation.width), "offsets": (outputs,)}

    def predict(self, X: Matrix) -> Array:
        return np.asarray(self._logits(X).argmax(axis=1))

    def probabilities(self, X: Matrix, classes: int) -> Array:
        return np.asarray(special.softmax(self._logits(X), axis=1))

    def line(self) -> Array | None:
        if self.link == "softmax":
            return None
        return np.append(self.arrays["offsets"], self.arrays["slopes"])

    def _logits(self, X: Matrix) -> Array:
        values = linear_values(X, self.arrays["slopes"], self.arrays["offsets"])
        return values if self.link == "softmax" else np.hstack([np.zeros_like(values), values])


def linear_predictor(arrays: Arrays) -> Predictor:
    return Logits(arrays) if "offsets" in arrays else Line(arrays)


def without_noise(coef: Array | float, noise: Array | float = ROUNDING) -> Array:
    return np.where(np.abs(coef) > noise, coef, 0.0)
