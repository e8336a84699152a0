"""Linear regression, support vector machines and model evaluation.

Names load on first use, so that `import truefit` costs nothing.
"""

from truefit.lazy import on_first_use

__version__ = "0.1.0"

_HOMES = {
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

__all__ = list(_HOMES)

__getattr__ = on_first_use(__name__, _HOMES)


def __dir__() -> list[str]:
    return list(__all__)
