"""The one thing that a reader should take away."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from truefit.evaluation import Evaluation
from truefit.phrases import listed, quoted
from truefit.prose.layout import percent
from truefit.prose.scores import score_cells
from truefit.report.wording import metric_title

if TYPE_CHECKING:
    from truefit.model.explanation.learnt import ColumnTest

_WEAK = 0.3
# By the share of the way from guessing to perfection, in R² or in balanced accuracy.
_GRADES = {0.9: "An excellent fit", 0.6: "A good fit", _WEAK: "A fair fit"}
_FALSE_DISCOVERIES = 0.05
_WEAK_CLASS = 0.2  # how far a class's recall lies below the accuracy


@dataclass(frozen=True)
class Verdict:
    tone: Literal["good", "caution", "bad"]
    title: str
    detail: str


def verdict(found: Evaluation, tests: Sequence["ColumnTest"] = ()) -> Verdict:
    codes = {finding.code for finding in found.findings}
    skill = _skill(found)
    detail = _in_plain_words(found)
    if skill < _WEAK or "no-better-than-baseline" in codes:
        detail += _beyond_chance(tests)
    if "leak" in codes:
        return Verdict("bad", "Probably too good to be true", detail)
    if "no-better-than-baseline" in codes:
        if (ranking := found.scores.get("roc_auc")) and ranking.beats_baseline:
            return Verdict("caution", "It ranks the rows, but its classes are like guesses", detail)
        return Verdict("bad", "Not clearly better than guessing", detail)
    if not found.scores[found.headline].beats_baseline:
        title = f"Not clearly better than guessing in {metric_title(found.headline)}"
        return Verdict("caution", title, detail)
    grade = next((words for least, words in _GRADES.items() if skill >= least), None)
    if grade is None:
        return Verdict("caution", "A weak fit, though better than guessing", detail)
    if not all(finding.harmless for finding in found.findings):
        return Verdict("caution", f"{grade}, but read the findings", detail)
    return Verdict("good", f"{grade}. Clearly better than guessing", detail)


def _skill(found: Evaluation) -> float:
    if found.task == "regression":
        return found.scores["r2"].value
    score = found.scores["balanced_accuracy"]
    return (score.value - score.baseline) / (1 - score.baseline or 1)


def _in_plain_words(found: Evaluation) -> str:
    for_baseline = f"for the baseline ({found.baseline})"
    if found.task == "regression":
        r2 = found.scores["r2"].value
        error, _, trivial = score_cells(found.scores["mae"])
        share = f"{percent(r2)} of" if r2 > 0 else "none of"
        return (
            f"The predictions explain {share} the variation and are off by {error} on average, "
            f"against {trivial} {for_baseline}."
        )
    accuracy = found.scores["accuracy"]
    return (
        f"The predictions are right for {percent(accuracy.value)} of rows, against "
        f"{percent(accuracy.baseline)} {for_baseline}.{_weakest_class(found)}"
    )


def _weakest_class(found: Evaluation) -> str:
    """Accuracy alone hides a class that is mostly missed."""
    recalls = {key: row["recall"] for key, row in (found.report or {}).items() if row["support"]}
    label = min(recalls, key=lambda key: recalls[key])
    if recalls[label] > found.scores["accuracy"].value - _WEAK_CLASS:
        return ""
    share = f"only {percent(recalls[label])}" if recalls[label] else "none"
    return f" They find {share} of the rows of class {quoted(label)}."


def _beyond_chance(tests: Sequence["ColumnTest"]) -> str:
    """Those that pass the procedure of Benjamini and Hochberg (1995), as many columns are tried."""
    ranked = sorted(tests, key=lambda test: test.p_value)
    step = _FALSE_DISCOVERIES / max(len(ranked), 1)
    passed = [rank for rank, test in enumerate(ranked, 1) if test.p_value <= rank * step]
    if not passed:
        return ""
    names = [test.column for test in ranked[: passed[-1]]]
    found = f"{listed(names, 4)} {'are' if names[1:] else 'is'} tied to the target beyond chance"
    return f" Though single rows are hard to predict, {found}."
