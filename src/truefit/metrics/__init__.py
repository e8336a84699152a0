"""scikit-learn's metrics, each a short formula over a summary of the rows."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:  # first, so that our own names replace them
    import sklearn.metrics as _theirs
    from sklearn.metrics import *  # noqa: F403

from truefit.data.rules import InvalidParameterError
from truefit.lazy import hand_through
from truefit.metrics.agreement import (
    accuracy_score,
    balanced_accuracy_score,
    cohen_kappa_score,
    confusion_matrix,
    matthews_corrcoef,
)
from truefit.metrics.areas import average_precision_score, roc_auc_score
from truefit.metrics.catalogue import CATALOGUE, Metric
from truefit.metrics.counts import LabelCounts
from truefit.metrics.curves import auc, precision_recall_curve, roc_curve
from truefit.metrics.deviance_sums import Deviances, NullDeviances
from truefit.metrics.deviances import (
    d2_tweedie_score,
    mean_gamma_deviance,
    mean_poisson_deviance,
    mean_tweedie_deviance,
)
from truefit.metrics.medians import AbsoluteErrors
from truefit.metrics.moments import ErrorMoments
from truefit.metrics.multilabel import IndicatorCounts
from truefit.metrics.precision_recall import (
    f1_score,
    fbeta_score,
    precision_recall_fscore_support,
    precision_score,
    recall_score,
)
from truefit.metrics.probabilities import (
    brier_score_loss,
    d2_brier_score,
    d2_log_loss_score,
    log_loss,
)
from truefit.metrics.probability_losses import ProbabilityLosses
from truefit.metrics.regression import (
    explained_variance_score,
    max_error,
    mean_absolute_error,
    mean_absolute_percentage_error,
    mean_squared_error,
    median_absolute_error,
    mse_score,
    r2_score,
    root_mean_squared_error,
    thresholded_ape,
)
from truefit.metrics.report import classification_report
from truefit.metrics.thresholds import ThresholdCounts

__all__ = [
    "CATALOGUE",
    "AbsoluteErrors",
    "Deviances",
    "ErrorMoments",
    "IndicatorCounts",
    "InvalidParameterError",
    "LabelCounts",
    "Metric",
    "NullDeviances",
    "ProbabilityLosses",
    "ThresholdCounts",
    "accuracy_score",
    "auc",
    "average_precision_score",
    "balanced_accuracy_score",
    "brier_score_loss",
    "classification_report",
    "cohen_kappa_score",
    "confusion_matrix",
    "d2_brier_score",
    "d2_log_loss_score",
    "d2_tweedie_score",
    "explained_variance_score",
    "f1_score",
    "fbeta_score",
    "log_loss",
    "matthews_corrcoef",
    "max_error",
    "mean_absolute_error",
    "mean_absolute_percentage_error",
    "mean_gamma_deviance",
    "mean_poisson_deviance",
    "mean_squared_error",
    "mean_tweedie_deviance",
    "median_absolute_error",
    "mse_score",
    "precision_recall_curve",
    "precision_recall_fscore_support",
    "precision_score",
    "r2_score",
    "recall_score",
    "roc_auc_score",
    "roc_curve",
    "root_mean_squared_error",
    "thresholded_ape",
]
if TYPE_CHECKING:
    __all__ += _theirs.__all__

__getattr__ = hand_through(globals(), "sklearn.metrics")
