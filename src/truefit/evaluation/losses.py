"""The form of each loss in the catalogue, which settles its jackknife and its interval."""

from collections.abc import Callable
from enum import Enum, auto

import numpy as np

from truefit.compute.compile import Array

Transform = Callable[[Array], Array]


class Form(Enum):
    """What a loss is made of. The jackknife resamples any OTHER, and gives it a heavy tail."""

    SQUARES = auto()  # the mean squared error
    SQUARES_OVER_VARIANCE = auto()  # of the truth
    VARIANCE_OVER_VARIANCE = auto()  # that of the errors, over that of the truth
    ABSOLUTE = auto()
    RELATIVE = auto()
    MEDIAN = auto()
    MAXIMUM = auto()
    LOG = auto()
    BRIER = auto()
    OTHER = auto()


UNEXPLAINED = (Form.SQUARES_OVER_VARIANCE, Form.VARIANCE_OVER_VARIANCE)

FORMS = {
    "mse": Form.SQUARES,
    "rmse": Form.SQUARES,
    "mse_score": Form.SQUARES,
    "r2": Form.SQUARES_OVER_VARIANCE,
    "explained_variance": Form.VARIANCE_OVER_VARIANCE,
    "mae": Form.ABSOLUTE,
    "mape": Form.RELATIVE,
    "thresholded_ape": Form.RELATIVE,
    "median_absolute_error": Form.MEDIAN,
    "max_error": Form.MAXIMUM,
    "log_loss": Form.LOG,
    "brier_score": Form.BRIER,
}


def as_loss(name: str, value: float) -> tuple[Transform, Transform]:
    """From a metric near this value to its form, a loss from 0 up, and back."""
    if FORMS.get(name) in UNEXPLAINED:
        return lambda score: 1 - score, lambda loss: 1 - loss
    unit = value or 1.0  # so that a square stays in range
    of_squares: dict[str, tuple[Transform, Transform]] = {
        "rmse": (lambda score: (score / unit) ** 2, lambda loss: np.sqrt(loss) * unit),
        "mse_score": (lambda score: 1 / score - 1, lambda loss: 1 / (1 + loss)),
    }
    return of_squares.get(name, (np.asarray, np.asarray))
