"""From a table to a model: its columns as features, the choice of estimator, the model file.

Names load on first use, so that a command line can offer `FitOptions` without loading pandas.
"""

from typing import TYPE_CHECKING

from truefit.lazy import on_first_use
from truefit.model.options import FitOptions, ModelError

if TYPE_CHECKING:
    from truefit.model.fitted import Model
    from truefit.model.fitting import fit
    from truefit.model.loading import load

_HOMES = {"Model": ".fitted", "fit": ".fitting", "load": ".loading"}

__all__ = ["FitOptions", "Model", "ModelError", "fit", "load"]

__getattr__ = on_first_use(__name__, _HOMES)
