"""A model or a set of scores as plain text. Nothing in it is markup or a control code."""

import textwrap
from collections.abc import Iterable
from typing import TYPE_CHECKING

from truefit.evaluation import Evaluation
from truefit.evaluation.layout import figure, text_table
from truefit.phrases import plain, shortened
from truefit.report import wording

if TYPE_CHECKING:
    from truefit.model import Model

_MOST_LINES = 12  # of coefficients or of importance
_MOST_IN_MATRIX, _MOST_CLASSES = 12, 30
_NAME_WIDTH = 44


def lines(sentences: Iterable[str], width: int | None, indent: str = "  ") -> str:
    """A sentence a line, wrapped if there is a `width`."""
    shown = [plain(sentence) for sentence in sentences if sentence]
    if width is not None:
        wrapper = textwrap.TextWrapper(width, "", indent, break_on_hyphens=False)
        shown = [wrapper.fill(sentence) for sentence in shown]
    return "\n".join(shown)


def describe_scores(found: Evaluation, width: int | None = None) -> str:
    return _blocks([*_scores(found, width), *_conclusion(found, width)])


def describe_fit(model: "Model", width: int | None = None, brief: bool = False) -> str:
    """The verdict comes last, where a terminal leaves it in view."""
    found = model.evaluation
    heading = f"Model: {wording.describe_model(model)}, fitted on {model.rows:,} rows."
    scores = _scores(found, width, 4 if brief else None, heading)
    influence = _influence(model, width, 5 if brief else _MOST_LINES)
    return _blocks([*scores, influence, *_conclusion(found, width)])


def _blocks(blocks: list[str]) -> str:
    return "\n\n".join(filter(None, blocks))


def _short(text: object) -> str:
    return shortened(text, _NAME_WIDTH)


def _scores(
    found: Evaluation, width: int | None, most: int | None = None, heading: str = ""
) -> list[str]:
    about = lines([heading, wording.how_scored(found), wording.about_classes(found)], width)
    table = [["", "score", "95% interval", "baseline"]] + [
        [plain(name), figure(score.value), score.interval, figure(score.baseline)]
        for name, score in list(found.scores.items())[:most]
    ]
    return [about, text_table(table), *_classes(found)]


def _classes(found: Evaluation) -> list[str]:
    if found.report is None:
        return []
    shares, rows = ("precision", "recall", "f1-score"), list(found.report.items())
    shown = rows
    if len(rows) > _MOST_CLASSES:
        shown = sorted(rows, key=lambda row: -row[1]["support"])[:_MOST_CLASSES]
    report = [["class", *shares, "support"]] + [
        [_short(label), *(f"{row[key]:.3f}" for key in shares), f"{row['support']:,}"]
        for label, row in shown
    ]
    if len(rows) > _MOST_IN_MATRIX:
        return [text_table(report) + _more(len(rows) - len(shown))]
    names = [_short(label) for label in found.report]
    matrix = [["true \\ predicted", *names]] + [
        [label, *(f"{count:,}" for count in row)]
        for label, row in zip(names, found.confusion_matrix, strict=True)
    ]
    return [text_table(report), f"Confusion matrix\n{text_table(matrix)}"]


def _influence(model: "Model", width: int | None, most: int) -> str:
    if model.coefficients:
        slopes = wording.ranked(model)
        shown = [*slopes[:most], model.coefficients[0]]
        table = [["", "coefficient", "95% interval"]] + [
            [_short(each.name), wording.amount(each.value), wording.span(each)] for each in shown
        ]
        against = {f"{_short(c.column)} = {_short(c.against)}": 0 for c in shown if c.against}
        compared = f"Categories are compared with {', '.join(against)}." if against else ""
        about = lines([wording.about_coefficients(model), compared], width)
        return f"{about}\n{text_table(table)}{_more(len(slopes) - most)}"
    if not (importance := model.evaluation.importance):
        return ""
    score = "R²" if model.task == "regression" else "balanced accuracy"
    table = [["column", f"fall in {score} when shuffled"]] + [
        [_short(name), f"{fall or 0:.3f}"] for name, fall in list(importance.items())[:most]
    ]
    return text_table(table) + _more(len(importance) - most)


def _more(count: int) -> str:
    return f"\n... and {count:,} more" if count > 0 else ""


def _conclusion(found: Evaluation, width: int | None) -> list[str]:
    findings = [f"Finding ({each.code}): {each.message}" for each in found.findings]
    judged, score = wording.verdict(found), found.scores[found.headline]
    headline = (
        f"{judged.title}: {wording.metric_title(found.headline)} {figure(score.value)} "
        f"(95% interval {score.interval}; baseline {figure(score.baseline)})."
    )
    return [lines(findings, width), lines([headline, judged.detail], width, "")]
