"""Linear models, support vector machines and model evaluation.

Names load on first use, so that `import truefit` costs nothing.
"""

from typing import TYPE_CHECKING

from truefit.lazy import on_first_use

if TYPE_CHECKING:
    from truefit import additive, datasets, linear_model, metrics, model_selection, plots, svm
    from truefit.evaluation import compare, evaluate, score_predictions
    from truefit.model import fit, load
    from truefit.report import write_report
    from truefit.tables import read_table

__version__ = "0.2.0"

_HOMES = {
    "additive": ".additive",
    "compare": ".evaluation",
    "datasets": ".datasets",
    "evaluate": ".evaluation",
    "fit": ".model",
    "linear_model": ".linear_model",
    "load": ".model",
    "metrics": ".metrics",
    "model_selection": ".model_selection",
    "plots": ".plots",
    "read_table": ".tables",
    "score_predictions": ".evaluation",
    "svm": ".svm",
    "write_report": ".report",
}

__all__ = [
    "additive",
    "compare",
    "datasets",
    "evaluate",
    "fit",
    "linear_model",
    "load",
    "metrics",
    "model_selection",
    "plots",
    "read_table",
    "score_predictions",
    "svm",
    "write_report",
]

if not TYPE_CHECKING:  # which would then accept any name
    __getattr__ = on_first_use(__name__, _HOMES)


def __dir__() -> list[str]:
    return list(__all__)
