"""The predictors of the SVMs: an estimator's own arrays, beside the scaling of its features."""

from abc import abstractmethod
from functools import cached_property
from typing import Self

import numpy as np

from truefit.compute.compile import Array
from truefit.compute.matrices import Matrix
from truefit.estimator.linear import linear_values
from truefit.model.features.preparation import Preparation
from truefit.model.interface.predictor import Arrays, ClassPredictor, Predictor, Shapes, widened
from truefit.model.interface.training import Scaling
from truefit.solvers.multiclass import coupling
from truefit.solvers.multiclass.calibration import Sigmoids
from truefit.svm import SVC, SVR


class _Scaled(Predictor):
    def shapes(self, preparation: Preparation, classes: int) -> Shapes:
        scaling = dict.fromkeys(["centres", "scales"], (preparation.width,))
        return {**scaling, "intercept": (max(1, classes * (classes - 1) // 2),)}

    @property
    def _scaling(self) -> Scaling:
        return Scaling(self.arrays["centres"], self.arrays["scales"])


class _Paired(_Scaled, ClassPredictor):
    """One against one, with Platt's sigmoid for each pair unless the fit was a trial."""

    @property
    def link(self) -> None:
        return None

    def shapes(self, preparation: Preparation, classes: int) -> Shapes:
        if not np.array_equal(self.arrays["classes"], np.arange(classes)):
            raise ValueError("the classes are not those of the labels")
        shapes = super().shapes(preparation, classes)
        return shapes | {"probA": shapes["intercept"], "probB": shapes["intercept"]}

    def predict(self, X: Matrix) -> Array:
        return np.asarray(self.arrays["classes"][self._chances(X).argmax(axis=1)])

    def probabilities(self, X: Matrix, classes: int) -> Array:
        return widened(self._chances(X), self.arrays["classes"], classes)

    @abstractmethod
    def _chances(self, X: Matrix) -> Array:
        """Of the classes that the training rows had."""


class PairedLines(_Paired):
    """A linear SVM of classes."""

    def shapes(self, preparation: Preparation, classes: int) -> Shapes:
        shapes = super().shapes(preparation, classes)
        return shapes | {"coef": (*shapes["intercept"], preparation.width)}

    def line(self) -> Array | None:
        if len(self.arrays["classes"]) > 2:
            return None
        slopes, offset = self._scaling.restore(self.arrays["coef"], self.arrays["intercept"])
        return np.append(offset, slopes)

    def _chances(self, X: Matrix) -> Array:
        arrays = self.arrays
        values = linear_values(self._scaling.features(X), arrays["coef"], arrays["intercept"])
        sigmoids = Sigmoids(arrays["probA"], arrays["probB"])
        return coupling.probabilities(values.T, sigmoids, len(arrays["classes"]))


class _Expansion(_Scaled):
    """A sum of RBF kernels at the support vectors."""

    @classmethod
    def of(cls, estimator: SVC | SVR, scaling: Scaling, **more: Array) -> Self:
        arrays = {"centres": scaling.centres, "scales": scaling.scales, **estimator.to_arrays()}
        del arrays["n_features_in"]
        return cls(arrays | more)

    def shapes(self, preparation: Preparation, classes: int) -> Shapes:
        if (self.arrays["n_support"] < 0).any():
            raise ValueError("n_support is negative")
        vectors = int(self.arrays["n_support"].sum())
        return super().shapes(preparation, classes) | {
            "gamma": (),
            "n_support": (classes or 1,),
            "support_vectors": (vectors, preparation.width),
            "dual_coef": (max(1, classes - 1), vectors),
        }

    def _estimator_arrays(self) -> Arrays:
        """A file's "coef" would make the kernel linear, and no shape has been asked of it."""
        arrays = {name: array for name, array in self.arrays.items() if name != "coef"}
        return arrays | {"n_features_in": np.array(len(self.arrays["centres"]))}


class SupportVectorRegressor(_Expansion):
    """An RBF SVR of the standardised target."""

    def shapes(self, preparation: Preparation, classes: int) -> Shapes:
        return super().shapes(preparation, classes) | {"target_centre": (), "target_scale": ()}

    def predict(self, X: Matrix) -> Array:
        scaled = self._svr.predict(self._scaling.features(X))
        return np.asarray(scaled * self.arrays["target_scale"] + self.arrays["target_centre"])

    @cached_property
    def _svr(self) -> SVR:
        return SVR().load_arrays(self._estimator_arrays())


class SupportVectorClassifier(_Expansion, _Paired):
    """An RBF SVM of classes."""

    def _chances(self, X: Matrix) -> Array:
        return np.asarray(self._svc.predict_proba(self._scaling.features(X)))

    @cached_property
    def _svc(self) -> SVC:
        return SVC(probability=True).load_arrays(self._estimator_arrays())
