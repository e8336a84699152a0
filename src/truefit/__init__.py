"""Linear regression, support vector machines and model evaluation.

Names load on first use, so that `import truefit` costs nothing.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_PACKAGES = ("datasets", "linear_model", "metrics", "model_selection", "plots", "svm")
_HOMES: dict[str, str] = {
    "compare": "evaluation",
    "evaluate": "evaluation",
    "score_predictions": "evaluation",
    "fit": "model",
    "load": "model",
    "read_table": "tables",
    "write_report": "report",
}

__all__ = [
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


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return import_module(f"truefit.{name}")
    if name in _HOMES:
        return getattr(import_module(f"truefit.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'truefit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
