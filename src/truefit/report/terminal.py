"""A model or a set of scores as plain text. Nothing in it is markup or a control code."""

import textwrap
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from truefit.evaluation import Evaluation
from truefit.phrases import plain, shortened
from truefit.prose.layout import text_table
from truefit.prose.scores import class_table, confusion_table, score_cells, score_table
from truefit.report import tables, wording
from truefit.report.effects import about_pair, extremes, importance_cells, importance_heading
from truefit.report.verdict import verdict

if TYPE_CHECKING:
    from truefit.model import Model
    from truefit.model.explanation.learnt import ColumnTest

_MAIN_SCORES = (
    *("r2", "rmse", "mae", "thresholded_ape"),
    *("accuracy", "balanced_accuracy", "precision", "recall", "f1", "roc_auc"),
)
_MOST_EFFECTS = 5
_MOST_COEFFICIENTS = 8
_MOST_ROWS = 3
_MOST_CLASSES = 12
_NAME_WIDTH = 44


def lines(sentences: Iterable[str], width: int | None, indent: str = "  ") -> str:
    """A sentence a line, wrapped if there is a `width`."""
    shown = [plain(sentence) for sentence in sentences if sentence]
    if width is not None:
        wrapper = textwrap.TextWrapper(width, "", indent, break_on_hyphens=False)
        shown = [wrapper.fill(sentence) for sentence in shown]
    return "\n".join(shown)


def describe_scores(found: Evaluation, width: int | None = None) -> str:
    about = lines([wording.how_scored(found), wording.about_classes(found)], width)
    scores = text_table(score_table(found.scores))
    cutoffs = text_table(tables.cutoffs(found)) if found.cutoffs else ""
    classes = [_class_scores(found), _confusion(found), cutoffs]
    return _blocks([about, scores, *classes, *_conclusion(found, (), width)])


def describe_fit(model: "Model", width: int | None = None, brief: bool = False) -> str:
    """About a screen. The verdict comes last, where a terminal leaves it in view."""
    found = model.evaluation
    about = [
        f"Model: {wording.describe_model(model)}, fitted on {model.rows:,} rows.",
        _tried(model),
        wording.how_scored(found),
        wording.about_classes(found),
        wording.about_cutoff(model),
    ]
    main = {name: s for name, s in found.scores.items() if name in (found.headline, *_MAIN_SCORES)}
    blocks = [lines(about, width), text_table(score_table(main))]
    blocks += [_confusion(found) or _class_scores(found), _effects(model, width)]
    if not brief:
        blocks += [_coefficients(model, width), lines([_worst_rows(model)], width)]
    return _blocks([*blocks, *_conclusion(found, model.column_tests, width)])


def _blocks(blocks: list[str]) -> str:
    return "\n\n".join(filter(None, blocks))


def _short(text: object) -> str:
    return shortened(text, _NAME_WIDTH)


def _tried(model: "Model") -> str:
    if len(model.candidates) < 2:
        return ""
    (_, metric, _), *rows = tables.candidates(model)
    scores = ", ".join(f"{title} {score}" for title, score, _ in rows if score)
    reason = next(each.reason for each in model.candidates if each.chosen)
    return f"It is {reason}. {metric} in trials within the training rows: {scores}."


def _class_scores(found: Evaluation) -> str:
    if found.report is None:
        return ""
    rows = list(found.report.items())
    if len(rows) > _MOST_CLASSES:
        rows.sort(key=lambda row: -row[1]["support"])
    table = text_table(class_table(dict(rows[:_MOST_CLASSES]), _short))
    return table + _more(len(rows) - _MOST_CLASSES)


def _confusion(found: Evaluation) -> str:
    if found.report is None or len(found.report) > _MOST_CLASSES:
        return ""
    matrix = confusion_table(found.report, found.confusion_matrix, _short)
    return f"Confusion matrix\n{text_table(matrix)}"


def _effects(model: "Model", width: int | None) -> str:
    sizes = importance_cells(model.evaluation)
    if not sizes:
        return ""
    heading = importance_heading(model.evaluation)
    shown = list(sizes.items())[:_MOST_EFFECTS]
    head, *rows = text_table([["column", heading], *([_short(n), s] for n, s in shown)]).split("\n")
    head += "  lowest and highest average" if model.effects else ""
    for at, each in enumerate(model.effects[: len(rows)]):
        whose = f"class {_short(each.label)}: " if len(model.labels) > 2 and each.values else ""
        rows[at] = f"{rows[at]}  {whose}{plain(extremes(each))}".rstrip()
    pairs = lines(map(about_pair, model.pairs[:1]), width)
    return "\n".join(filter(None, [head, *rows, pairs]))


def _coefficients(model: "Model", width: int | None) -> str:
    if not model.coefficients:
        return ""
    slopes = wording.ranked(model)
    shown = [*slopes[:_MOST_COEFFICIENTS], model.coefficients[0]]
    table = [["", *tables.coefficient_headings(model)]] + [
        [_short(each.name), *tables.coefficient_cells(model, each)] for each in shown
    ]
    references = [f"{_short(c.column)} = {_short(c.against)}" for c in shown if c.against]
    against = ", ".join(dict.fromkeys(references))
    compared = f"Categories are compared with {against}." if against else ""
    about = lines([wording.about_kept(model), wording.about_coefficients(model), compared], width)
    return f"{about}\n{text_table(table)}{_more(len(slopes) - _MOST_COEFFICIENTS)}"


def _worst_rows(model: "Model") -> str:
    _, *rows = tables.worst_rows(model)
    worst = [f"{row} (is {truth}, predicted {made})" for row, truth, made, *_ in rows[:_MOST_ROWS]]
    files = {each.file for each in model.worst_rows}
    elsewhere = f" of {_short(*files)}" if len(files) == 1 and model.source not in files else ""
    return f"Worst rows{elsewhere}: {', '.join(worst)}." if worst else ""


def _more(count: int) -> str:
    return f"\n... and {count:,} more" if count > 0 else ""


def _conclusion(found: Evaluation, tests: Sequence["ColumnTest"], width: int | None) -> list[str]:
    findings = [f"Finding ({each.code}): {each.message}" for each in found.findings]
    judged = verdict(found, tests)
    value, interval, baseline = score_cells(found.scores[found.headline])
    headline = (
        f"{judged.title}: {wording.metric_title(found.headline)} {value} "
        f"(95% interval {interval}; baseline {baseline})."
    )
    return [lines(findings, width), lines([headline, judged.detail], width, "")]
