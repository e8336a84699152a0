"""Support vector machines."""

from typing import TYPE_CHECKING

from truefit.lazy import hand_through, uncollected

if TYPE_CHECKING:
    import sklearn.svm as _theirs
    from sklearn.svm import *  # noqa: F403

with uncollected():
    from truefit.svm.classifier import SVC
    from truefit.svm.linear import LinearSVC, LinearSVR
    from truefit.svm.nu import NuSVC, NuSVR, OneClassSVM
    from truefit.svm.regressor import SVR
    from truefit.svm.tuned import TunedSVC, TunedSVR

__all__ = [
    "SVC",
    "SVR",
    "LinearSVC",
    "LinearSVR",
    "NuSVC",
    "NuSVR",
    "OneClassSVM",
    "TunedSVC",
    "TunedSVR",
]
if TYPE_CHECKING:
    __all__ += _theirs.__all__

__getattr__ = hand_through(globals(), "sklearn.svm")
