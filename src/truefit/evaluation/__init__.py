"""Scores that can be believed: folds, intervals, baselines and findings.

The results load without scikit-learn or Numba; the functions load on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from truefit.evaluation.result import Evaluation, Finding, Score

if TYPE_CHECKING:
    from truefit.evaluation.comparison import Comparison, Difference, compare
    from truefit.evaluation.cross_validation import evaluate
    from truefit.evaluation.scoring import score_predictions

_HOMES = {
    "Comparison": "comparison",
    "Difference": "comparison",
    "compare": "comparison",
    "evaluate": "cross_validation",
    "score_predictions": "scoring",
}

__all__ = [
    "Comparison",
    "Difference",
    "Evaluation",
    "Finding",
    "Score",
    "compare",
    "evaluate",
    "score_predictions",
]


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
