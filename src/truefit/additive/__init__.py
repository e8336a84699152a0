"""The table model: a curve for each column, plus interactions."""

from typing import TYPE_CHECKING

from truefit.lazy import on_first_use

__all__ = ["AdditiveClassifier", "AdditiveRegressor"]

if TYPE_CHECKING:
    from truefit.additive.estimators import AdditiveClassifier, AdditiveRegressor
else:
    __getattr__ = on_first_use(__name__, dict.fromkeys(__all__, ".estimators"))
