"""What a regression keeps in order to give each prediction its 95% interval."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from truefit.compute.compile import Array
from truefit.evaluation import Evaluation
from truefit.model.machine import Machine

_MOST_ROOT_FEATURES = 1000  # exact prediction intervals take a square matrix of this size
_BAND_ROWS, _MOST_BANDS = 300, 12  # errors in each band of predictions, and bands


def with_intervals(machine: Machine, exact: Any, evaluation: Evaluation, rows: int) -> Machine:
    """Least squares on independent rows has exact intervals. Others go by their held-out errors."""
    if evaluation.task == "classification":
        return machine
    if exact is not None and len(exact.coef_) <= min(_MOST_ROOT_FEATURES, rows - 2):
        known = exact.uncertainty()
        added = {
            "means": known.means,
            "root": known.root,
            "sigma": known.sigma,
            "level": known.level,
            "freedom": known.degrees_of_freedom,
        }
    else:
        added = _error_bands(evaluation.predictions, evaluation.truth)
    arrays = {name: np.asarray(value) for name, value in added.items()}
    return replace(machine, arrays=machine.arrays | arrays)


def _error_bands(predicted: Array, truth: Array) -> dict[str, Any]:
    """What 95% of the errors stay within, among small predictions and among larger ones."""
    count = min(max(len(truth) // _BAND_ROWS, 1), _MOST_BANDS)
    knots, margins = [], []
    for rows in np.array_split(np.argsort(predicted), count):
        errors = np.abs(truth[rows] - predicted[rows])
        rank = min(math.ceil(0.95 * (len(rows) + 1)), len(rows)) - 1
        knots.append(predicted[rows[len(rows) // 2]])
        margins.append(np.partition(errors, rank)[rank])
    return {"knots": knots, "margins": margins}
