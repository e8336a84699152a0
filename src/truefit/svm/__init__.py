"""Support vector machines."""

from truefit.lazy import uncollected

with uncollected():
    from truefit.svm.classifier import SVC
    from truefit.svm.regressor import SVR
    from truefit.svm.tuned import TunedSVC, TunedSVR

__all__ = ["SVC", "SVR", "TunedSVC", "TunedSVR"]
