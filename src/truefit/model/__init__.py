"""From a table to a model: its columns as features, the choice of estimator, the model file.

Names load on first use, so that a command line can offer `FitOptions` without loading pandas.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from truefit.model.options import FitOptions, ModelError

if TYPE_CHECKING:
    from truefit.model.fitted import Model, load
    from truefit.model.fitting import fit

_HOMES = {"Model": "fitted", "fit": "fitting", "load": "fitted"}

__all__ = ["FitOptions", "Model", "ModelError", "fit", "load"]


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
