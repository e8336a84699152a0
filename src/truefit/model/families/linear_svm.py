"""The linear SVM on standardised features, with C = 1."""

import numpy as np

from truefit.compute.compile import Array
from truefit.compute.matrices import Matrix, is_sparse
from truefit.model.families.line import Line, without_noise
from truefit.model.families.support_vectors import PairedLines
from truefit.model.files.family import ClusterFamily
from truefit.model.files.features import Partitioned
from truefit.model.interface.family import Fit, Settings
from truefit.model.interface.predictor import Arrays, Predictor
from truefit.model.interface.training import Scaling, Training
from truefit.solvers.multiclass.calibration import Sigmoids, pair_sigmoids
from truefit.svm import SVC, SVR

# With so many support vectors a feature in each class, a line hardly flatters its own rows.
_SUPPORT_PER_FEATURE = 20
_NOISE = 1e-5  # in margins; the hinge makes many slopes zero, and the solver leaves them below this


class LinearSVM(ClusterFamily):
    """The hinge loss for classes, and the epsilon-insensitive loss for a quantity.

    The classes are balanced, since the hinge's optimum is otherwise w = 0 where one is rare. The
    probabilities, and so the predictions, follow their real frequencies again.
    """

    name = "linear-svm"
    title = "linear SVM"
    takes_family = False

    def fit(self, training: Training, settings: Settings) -> Fit:
        scaling = training.scaling
        X, y = scaling.apply(training.X, training.y)
        weights = training.weights
        if not self.problem.classes:
            return _regression(SVR(kernel="linear").fit(X, y, weights), scaling)
        enough = _SUPPORT_PER_FEATURE * X.shape[1]
        if training.calibrate and np.bincount(y).min() > 2 * enough:
            svc = _classifier().fit(X, y, weights)
            if svc.n_support_.min() > enough:  # which spares the fits of held-out calibration
                return _classification(svc, scaling, _sigmoids(svc, X, y, weights))
        svc = _classifier(probability=training.calibrate).fit(X, y, weights)
        return _classification(svc, scaling, Sigmoids(svc.probA_, svc.probB_))

    def fit_files(self, rows: Partitioned, fold: int, settings: Settings) -> Fit:
        scaling = rows.training.scaling
        X, y, weights = rows.lazy_arrays(fold)
        if not self.problem.classes:
            return _regression(SVR(kernel="linear").fit(X, y, weights), scaling)
        svc = _classifier().fit(X, y, weights)
        sample = rows.sample_without(fold)
        sigmoids = _sigmoids(svc, scaling.features(sample.X), sample.y, sample.weights)
        return _classification(svc, scaling, sigmoids)

    @staticmethod
    def predictor(arrays: Arrays) -> Predictor:
        return PairedLines(arrays) if "classes" in arrays else Line(arrays)


def _classifier(*, probability: bool = False) -> SVC:
    return SVC(kernel="linear", class_weight="balanced", probability=probability)


def _coef(svm: SVC | SVR) -> Array:
    return without_noise(svm.coef_.toarray() if is_sparse(svm.coef_) else svm.coef_, _NOISE)


def _regression(svr: SVR, scaling: Scaling) -> Fit:
    return Fit({}, Line.of_scaled(_coef(svr), svr.intercept_, scaling), not svr.fit_status_)


def _classification(svc: SVC, scaling: Scaling, sigmoids: Sigmoids) -> Fit:
    arrays = {"centres": scaling.centres, "scales": scaling.scales, "classes": svc.classes_}
    arrays |= {"coef": _coef(svc), "intercept": svc.intercept_}
    arrays |= {"probA": sigmoids.A, "probB": sigmoids.B}
    return Fit({}, PairedLines(arrays), not svc.fit_status_)


def _sigmoids(svc: SVC, X: Matrix, y: Array, weights: Array | None) -> Sigmoids:
    """From the classifier's own training rows, which must be many."""
    values = X @ _coef(svc).T + svc.intercept_
    return pair_sigmoids(values, svc.classes_.searchsorted(y), len(svc.classes_), weights)
