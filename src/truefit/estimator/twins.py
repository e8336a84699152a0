"""A fitted estimator as scikit-learn's class of the same name."""

from copy import deepcopy
from importlib import import_module

import numpy as np
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils.validation import check_is_fitted

_OURS_ALONE = ("gap_", "gamma_", "active_", "cv_values_")


class Twinned:
    """For an estimator that has a namesake in scikit-learn."""

    def to_sklearn(self: BaseEstimator) -> BaseEstimator:
        """A fitted scikit-learn estimator with the same predictions, and no trace of truefit.

        It suits ONNX, MLflow and skops, and serves without Numba. A linear one holds only its
        coefficients, so its pickle is small.

        Returns
        -------
        estimator
            scikit-learn's class of this name, with these parameters and fitted attributes.
        """
        check_is_fitted(self)
        base = _truefit_class(type(self))
        package = base.__module__.split(".")[1]
        twin = getattr(import_module(f"sklearn.{package}"), base.__name__)()
        # Releases of scikit-learn differ in their parameters, and in how they spell a default.
        own = self.get_params(deep=False)
        defaults = vars(base())
        for name in own.keys() & defaults.keys() & twin.get_params().keys():
            if repr(own[name]) != repr(defaults[name]):
                setattr(twin, name, deepcopy(own[name]))
        for name in filter(_is_fitted_name, dir(self)):
            if hasattr(self, name) and not hasattr(type(twin), name):
                setattr(twin, name, deepcopy(getattr(self, name)))
        if hasattr(twin, "_get_loss"):
            twin._base_loss = twin._get_loss()
        if hasattr(twin, "kernel"):
            _add_libsvm_state(self, twin)
        self._finish_twin(twin)
        return twin

    def _finish_twin(self, twin: BaseEstimator) -> None:
        """Mend whatever the same parameters would mean differently there."""


def _truefit_class(ours: type) -> type:
    """A user's subclass has the twin of the class that it extends."""
    return next(each for each in ours.__mro__ if each.__module__.startswith("truefit."))


def _is_fitted_name(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_") and name not in _OURS_ALONE


def _add_libsvm_state(ours: BaseEstimator, twin: BaseEstimator) -> None:
    """What scikit-learn keeps in private and hands to LIBSVM, whose binary signs are reversed."""
    if callable(ours.kernel):
        raise TypeError("A model with a callable kernel has no twin; use kernel='precomputed'.")
    vectors = ours.support_vectors_  # a model that has none says why
    classifier = is_classifier(ours)
    sign = -1 if classifier and len(ours.classes_) == 2 else 1
    twin._sparse = hasattr(vectors, "indptr")
    if twin._sparse:
        for matrix in (twin.support_vectors_, twin.dual_coef_):
            matrix.indices = matrix.indices.astype(np.int32)
            matrix.indptr = matrix.indptr.astype(np.int32)
    twin._dual_coef_ = sign * twin.dual_coef_
    twin._intercept_ = sign * ours.intercept_
    twin._n_support = np.resize(ours.n_support_, max(len(ours.n_support_), 2)).astype(np.int32)
    twin._probA = np.array(getattr(ours, "probA_", ()), np.float64)
    twin._probB = np.array(getattr(ours, "probB_", ()), np.float64)
    twin._effective_probability = len(twin._probA) > 0
    twin._gamma = ours.gamma_
