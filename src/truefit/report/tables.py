"""The tables that the terminal and the page share, as rows of text under a row of headings."""

import math
import re
from typing import TYPE_CHECKING

from truefit.evaluation import Evaluation
from truefit.prose.layout import Table, figure, span
from truefit.prose.scores import class_table
from truefit.report import wording

if TYPE_CHECKING:
    from truefit.model import Model
    from truefit.model.explanation.learnt import Coefficient

_LEAST_P = 1e-4
_NARROW_RATIO = 0.01  # an interval's width, as a share of the ratio


def p_value(chance: float | None) -> str:
    if chance is None:
        return ""
    return f"<{_LEAST_P:.4f}" if chance < _LEAST_P else f"{chance:.4f}"


def coefficient_headings(model: "Model") -> list[str]:
    tested = ["p"] if any(each.p_value is not None for each in model.coefficients) else []
    return [wording.coefficient_title(model), "95% interval", *tested]


def coefficient_cells(model: "Model", each: "Coefficient") -> list[str]:
    """A ratio stands in for a coefficient that has one."""
    value, low, high = (each.value, each.low, each.high)
    if each.ratio is not None:
        value, low, high = (each.ratio, each.ratio_low, each.ratio_high)
    if low is None or high is None:
        cells = [figure(value), "not estimable"]
    elif each.ratio is not None and 0 < high - low < _NARROW_RATIO * value and 0.1 < value < 10:
        decimals = min(1 - math.floor(math.log10(high - low)), 15)  # they differ after 1.00
        cells = [f"{value:.{decimals}f}", f"{low:.{decimals}f} to {high:.{decimals}f}"]
    else:
        row = [value, low, high]
        cells = [figure(value, row), span(low, high, row)]
    return [*cells, p_value(each.p_value)][: len(coefficient_headings(model))]


def column_tests(model: "Model") -> Table:
    tests = sorted(model.column_tests, key=lambda test: (test.p_value, -test.statistic))
    rows = [
        [
            wording.name(test.column),
            f"{test.terms:,}",
            figure(test.statistic),
            p_value(test.p_value),
        ]
        for test in tests
    ]
    return [["Column", "Coefficients", "F", "p"], *rows]


def candidates(model: "Model") -> Table:
    like = [each.score for each in model.candidates if each.score is not None]
    rows = [
        [
            each.title,
            "" if each.score is None else figure(each.score, like),
            f"Chosen: {each.reason}" if each.chosen else each.reason.capitalize(),
        ]
        for each in model.candidates
    ]
    return [["Model", wording.metric_title(model.candidates[0].metric), ""], *rows]


def worst_rows(model: "Model") -> Table:
    several_files = len({each.file for each in model.worst_rows}) > 1
    rows = []
    for each in model.worst_rows:
        place = f"{each.row:,} of {wording.name(each.file)}" if several_files else f"{each.row:,}"
        if each.probability is None:
            both = [float(each.truth), float(each.prediction)]
            cells = [figure(value, both) for value in both]
            cells[0] = re.sub(r"\.0+$", "", cells[0])  # a count is shown as it was typed
        else:
            cells = [*map(wording.name, [each.truth, each.prediction]), f"{each.probability:.2%}"]
        rows.append([place, *cells, f"{each.share:.1%}"])
    chance = ["Chance of actual"] if model.labels else []
    return [["Row", "Actual", "Predicted", *chance, "Share of loss"], *rows]


def classes(found: Evaluation) -> Table:
    _, *rows = class_table(found.report or {}, wording.name)
    return [["Class", "Precision", "Recall", "F1", "Rows"], *rows]


def cutoffs(found: Evaluation) -> Table:
    shares = ("picked", "precision", "recall", "false_alarms")
    rows = [
        [f"{row['cutoff']:g}", *(f"{row[key]:.1%}" for key in shares), f"{row['f1']:.3f}"]
        for row in found.cutoffs or ()
    ]
    return [["Cut-off", "Rows picked", "Precision", "Recall", "False alarms", "F1"], *rows]
