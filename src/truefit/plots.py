"""Plots of models and evaluations. Each takes a matplotlib Axes as `ax`, and returns it."""

from truefit.report.plots.models import boundary, fitted_line
from truefit.report.plots.results import (
    confusion_matrix,
    importance,
    precision_recall,
    predicted_against_actual,
    qq,
    residuals,
    roc,
)

__all__ = [
    "boundary",
    "confusion_matrix",
    "fitted_line",
    "importance",
    "precision_recall",
    "predicted_against_actual",
    "qq",
    "residuals",
    "roc",
]
