"""Scores that can be believed: folds, intervals, baselines and findings.

The results load without scikit-learn or Numba; the functions load on first use.
"""

from typing import TYPE_CHECKING

from truefit.evaluation.result import Evaluation, Finding, Score
from truefit.lazy import on_first_use

if TYPE_CHECKING:
    from truefit.evaluation.comparison import Comparison, Difference, compare
    from truefit.evaluation.cross_validation import evaluate
    from truefit.evaluation.scoring import score_predictions

_HOMES = {
    "Comparison": ".comparison",
    "Difference": ".comparison",
    "compare": ".comparison",
    "evaluate": ".cross_validation",
    "score_predictions": ".scoring",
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

__getattr__ = on_first_use(__name__, _HOMES)
