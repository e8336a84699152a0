"""A fitted estimator as plain arrays. A new model and a reloaded one predict through this alike."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from truefit.compute.compile import Array
from truefit.estimator.linear import linear_values
from truefit.linear_model.inference import Uncertainty
from truefit.svm import SVC, SVR

Kind = Literal["linear", "ridge", "linear-svm", "svm"]


@dataclass(frozen=True)
class Machine:
    """docs/model-file.md lists the arrays of each kind. Classes are numbered from 0."""

    kind: Kind
    settings: dict[str, float]  # such as C and gamma, for the reader
    arrays: dict[str, Array]

    def predict(self, X: Any) -> Array:
        if "slopes" in self.arrays:
            return linear_values(X, self.arrays["slopes"], self.arrays["offset"])
        made = self._svm.predict(self._scaled(X))
        if "classes" in self.arrays:
            return np.asarray(made)
        return np.asarray(made * self.arrays["target_scale"] + self.arrays["target_centre"])

    def probabilities(self, X: Any, classes: int) -> Array:
        table = np.zeros((X.shape[0], classes))
        table[:, self.arrays["classes"]] = self._svm.predict_proba(self._scaled(X))
        return table

    def margins(self, X: Any, predicted: Array) -> Array:
        """Half the width of a 95% prediction interval at each row."""
        arrays = self.arrays
        if "root" not in arrays:
            return np.asarray(np.interp(predicted, arrays["knots"], arrays["margins"]))
        level, freedom = float(arrays["level"]), int(arrays["freedom"])
        known = Uncertainty(arrays["means"], arrays["root"], level, arrays["sigma"], freedom)
        return known.margins(X)[:, 0]

    @property
    def line(self) -> Array | None:
        """The intercept and then the slopes, in the features' own units, if there is one line."""
        arrays = self.arrays
        if "slopes" in arrays:
            return np.append(arrays["offset"], arrays["slopes"])
        if self.kind == "svm" or len(arrays["intercept"]) > 1:
            return None
        slopes = arrays["coef"][0] / arrays["scales"]
        return np.append(arrays["intercept"][0] - slopes @ arrays["centres"], slopes)

    def check(self, features: int, classes: int) -> None:
        """Raise ValueError or KeyError unless the arrays fit together: kernels trust sizes."""
        arrays = self.arrays
        if any(not np.isfinite(array).all() for array in arrays.values()):
            raise ValueError("a number is not finite")
        for name, shape in self._shapes(features, classes).items():
            if arrays[name].shape != shape:
                raise ValueError(f"{name} has the shape {arrays[name].shape}, not {shape}")
        if "n_support" in arrays and (arrays["n_support"] < 0).any():
            raise ValueError("n_support is negative")
        if classes and not np.array_equal(arrays["classes"], np.arange(classes)):
            raise ValueError("the classes are not those of the labels")

    def _shapes(self, features: int, classes: int) -> dict[str, tuple[int, ...]]:
        arrays, row, pairs = self.arrays, (features,), max(1, classes * (classes - 1) // 2)
        shapes: dict[str, tuple[int, ...]] = {}
        if classes:
            shapes = {"probA": (pairs,), "probB": (pairs,)}
        elif "root" in arrays:
            root = (features, arrays["root"].shape[-1])
            shapes = {"means": row, "root": root, "sigma": (1,), "level": (), "freedom": ()}
        else:
            shapes = dict.fromkeys(["knots", "margins"], (max(arrays["knots"].size, 1),))
        if not classes and self.kind != "svm":
            return shapes | {"slopes": row, "offset": ()}
        shapes |= {"centres": row, "scales": row, "intercept": (pairs,), "gamma": ()}
        if not classes:
            shapes |= {"target_centre": (), "target_scale": ()}
        if "coef" in arrays:
            return shapes | {"coef": (pairs, features)}
        vectors = int(arrays["n_support"].sum())
        return shapes | {
            "n_support": (classes or 1,),
            "support_vectors": (vectors, features),
            "dual_coef": (max(1, classes - 1), vectors),
        }

    def _scaled(self, X: Any) -> Array:
        return np.asarray((X[:] - self.arrays["centres"]) / self.arrays["scales"])

    @cached_property
    def _svm(self) -> Any:
        kernel = "rbf" if self.kind == "svm" else "linear"
        arrays = self.arrays | {"n_features_in": np.array(len(self.arrays["centres"]))}
        if "classes" in arrays:
            return SVC(kernel=kernel, probability=True).load_arrays(arrays)
        return SVR(kernel=kernel).load_arrays(arrays)
