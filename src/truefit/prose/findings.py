"""Each finding's message: its evidence, and then a next step.

A function's parameters are the evidence that it words, and the finding's `columns`. The evidence
has `model` when that is one of the kinds of `truefit.fit`, rather than the user's own estimator.
A message that names an option is an `Advice`, which the command line shows with flags.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from truefit.advice import Advice, Option
from truefit.phrases import counted, listed, plain, quoted
from truefit.prose.formulas import product, weighted_sum
from truefit.prose.layout import figure, percent, span

Names = Sequence[str]

_MOST_SETTINGS = 20  # of one option, in one piece of advice
_METRICS = {"r2": "R²", "accuracy": "accuracy"}
_LEAKS_OF_ONE_COLUMN = {
    "linear": "the target is an exact linear function of it",
    "variance": "it alone explains {r2:.2%} of the target's variance",
    "order": "it puts the rows in the target's order (rank R² {r2:.5f})",
    "levels": "the target barely varies within each of its {levels} values",
    "classes": "it alone tells the class of {right:,} of the {rows:,} rows checked",
    "bands": "each class has its own narrow band of its values",
    "ranges": "the classes are exactly ranges of its values, as if cut from it",
}


def message(code: str, columns: Names, evidence: Mapping[str, Any]) -> str:
    """The message of the finding with this code."""
    return _MESSAGES[code](columns=columns, **evidence)


def _leak(columns: Names, kind: str, **evidence: Any) -> str:
    if kind in _LEAKS_OF_ONE_COLUMN:
        reason = _LEAKS_OF_ONE_COLUMN[kind].format(**evidence)
        found = f"Column {quoted(columns[0])} gives the target away: {reason}."
        if others := columns[1:]:
            found += f" So {'do' if len(others) > 1 else 'does'} {listed(others)}."
    else:
        formula = _formula(columns, **evidence)
        found = f"Columns {listed(columns)} together give the target away: it is {formula}."
    they, them = ("they", "them") if len(columns) > 1 else ("it", "it")
    return (
        f"{found} If {they} would not be known when a prediction is needed, the scores are too "
        f"good: drop {them}."
    )


def _formula(
    terms: Names,
    exact: bool,
    slopes: Sequence[float] = (),
    constant: float = 0,
    powers: Sequence[int] = (),
    **_: object,
) -> str:
    closeness = "exactly" if exact else "almost exactly"
    if powers:
        return f"{closeness} proportional to {product(terms, powers)}"
    spelt_out = weighted_sum(terms, slopes, constant) if slopes else ""
    return f"{closeness} {spelt_out or f'a weighted sum of {listed(terms)}'}"


def _collinear(redundant: Names, **evidence: Any) -> str:
    first, *others = redundant
    also = f" The like holds for {listed(others)}." if others else ""
    return (
        f"Column {quoted(first)} is {_formula(**evidence)}.{also} Predictions are not harmed, but "
        f"these columns' coefficients cannot be told apart. To read them, drop {listed(redundant)}."
    )


def _duplicates(
    copies: int,
    rows: int,
    tested_on_a_copy: int,
    example: Sequence[int],
    places: Names = (),
    model: str = "",
    apart: Names = (),
    ignoring: Names = (),
    **_: object,
) -> str:
    if apart:
        return (
            f"{tested_on_a_copy:,} test rows match a training row in every column that is used, "
            f"and differ in {listed(apart, 3)}. If they are the same cases, the scores flatter."
        )
    original, copy = places or [f"row {position + 1:,}" for position in example]
    counting = "" if places else "counting from 1, "
    instance = f"{counting}{copy} repeats {original}"
    but = f", if {listed(ignoring, 3)} may differ" if ignoring else ""
    found = f"{copies:,} of {rows:,} rows repeat an earlier row{but} ({instance})."
    if not tested_on_a_copy:
        return (
            f"{found} No row was tested on a model that saw its copy, so the scores are fair, but "
            "those rows count more than once. Remove them if they are accidents."
        )
    advice = "Remove the copies" if model else "Remove the copies, or use the default folds"
    return (
        f"{found} With these splits, {tested_on_a_copy:,} test rows have a copy among the training "
        f"rows, so the scores may be too good. {advice}."
    )


def _missing_code(codes: Mapping[str, Sequence[float]], **_: object) -> str:
    """Each setting names its column, since the same number may be a true value in another."""
    settings = [f"{name}={_exactly(code)}" for name in codes for code in codes[name]]
    first, *others = dict.fromkeys(_exactly(code) for name in codes for code in codes[name])
    found = f"The value {first} repeats"
    they_stand = "it stands"
    if others:
        found = f"Values such as {first} and {others[0]} repeat"
        they_stand = "they stand"
    return Advice(
        f"{found}, apart from all others, in {listed(list(codes), 4)}. If {they_stand} for a "
        "missing reading, the model and its scores are wrong: pass ",
        Option("missing", settings[:_MOST_SETTINGS] if settings[1:] else settings[0]),
        ", and likewise for the other columns." if settings[_MOST_SETTINGS:] else ".",
    )


def _exactly(value: float) -> str:
    """The shortest text that reads back as this number."""
    return repr(float(value)).removesuffix(".0")


def _time_order(columns: Names, target: str, correlation: float, **_: object) -> str:
    return Advice(
        f"The level of {quoted(target)} changes little from one {quoted(columns[0])} to the next "
        f"(correlation {correlation:.2f}), so shuffled folds score how well the model fills gaps "
        "within this period. To score it on later rows, pass ",
        Option("time", columns[0]),
        ".",
    )


def _unknown_class(rows: int, of_rows: int, unknown: Names, known: Names, **_: object) -> str:
    return (
        f"{rows:,} of the {of_rows:,} predictions are {listed(unknown)}, which the truth never is: "
        f"it has {listed(known)}. They all count as mistakes; if they mean the same, spell both "
        "columns alike."
    )


def _no_better_than_baseline(
    metric: str,
    value: float,
    low: float,
    high: float,
    baseline: float,
    guess: str,
    tried_all: bool = False,
    roc_auc: float | None = None,
    **_: object,
) -> str:
    row = [value, low, high]
    more = " or more rows" if tried_all else ", more rows or another kind of model"
    found = (
        f"The model is not clearly better than the baseline ({guess}): its {_METRICS[metric]} is "
        f"{figure(value, row)} ({span(low, high, row)}), against {figure(baseline, row)}."
    )
    if roc_auc is None:
        return f"{found} Do not rely on its predictions; try more telling columns{more}."
    return (
        f"{found} Yet it ranks the rows better than chance (ROC area {figure(roc_auc)}), so act on "
        "that order and not on the predicted classes."
    )


def _few_rows(rows: int, metric: str, low: float, high: float, **_: object) -> str:
    return (
        f"The scores rest on only {counted(rows, 'distinct row')}, so the interval of "
        f"{_METRICS[metric]} is {span(low, high)}. Quote the interval, and collect more rows if "
        "you can."
    )


def _rare_class(rows: Mapping[str, int], folds: int, **_: object) -> str:
    fewest, most = min(rows.values()), max(rows.values())
    amount = counted(most, "row") if fewest == most else f"{fewest} to {most} rows"
    names = listed(list(rows))
    subject = f"Class {names} has" if len(rows) == 1 else f"Classes {names} have"
    short = f", too few to appear in each of the {folds} folds" if fewest < folds else ""
    return (
        f"{subject} only {amount}{short}. Scores for so small a class are mostly chance; collect "
        "more of it, or merge it with a similar class."
    )


def _missed_class(
    recalls: Mapping[str, float],
    never: Names,
    classes: int,
    model: str = "",
    cut: bool = False,
    **_: object,
) -> str:
    label, recall = next(iter(recalls.items()))
    named = never or [label]
    share = f"Only {percent(recall)}" if recall else "None"
    found = f"{share} of the rows of class {quoted(label)} are found"
    if never:
        found = f"{'Classes' if never[1:] else 'Class'} {listed(never, 4)} "
        found += f"{'are' if never[1:] else 'is'} never predicted"
    if others := [each for each in recalls if each not in named]:
        found += f", and most rows of {listed(others, 4)} are missed"
    if classes > 2:
        return f"{found}. Act on the probabilities, or merge classes that are alike."
    if not model or cut:
        return f"{found}. To find more at the cost of false alarms, move the cut-off."
    return Advice(
        f"{found}. To find more at the cost of false alarms, pass ",
        Option("metric", "balanced_accuracy"),
        ", or set ",
        Option("cutoff"),
        ".",
    )


def _wild_cell(columns: Names, cells: Sequence[Mapping[str, Any]], count: int, **_: object) -> str:
    first = cells[0]
    others = [cell for cell in cells[1:] if cell["position"] == first["position"]]
    elsewhere = count - 1 - len(others)
    found = (
        f"{quoted(first['column'])} is {_exactly(first['value'])} in {first['place']}, and "
        f"otherwise from {first['low']:,.6g} to {first['high']:,.6g}."
    )
    if others:
        found += f" That row is as wild in {listed([cell['column'] for cell in others], 2)}."
    if elsewhere:
        found += f" Other rows have {counted(elsewhere, 'such cell')}."
    return f"{found} One such value can bend a model and its score: if it is wrong, empty it."


def _costly_row(place: str, truth: float, prediction: float, share: float, **_: object) -> str:
    return (
        f"One row makes {percent(share)} of the squared error: {place}, which is "
        f"{truth:,.10g} and was predicted {figure(prediction)}. Check its cells; if they are "
        "right, MAE says more about the other rows than R² does."
    )


def _curved_residuals(share: float, model: str = "", tried_all: bool = False, **_: object) -> str:
    found = f"The errors follow a curve along the predictions ({share:.0%} of their variance). "
    if tried_all:
        return f"{found}No other kind of model did better, so look for a column that is lacking."
    if model:
        return Advice(found, "Try ", Option("model", "auto"), ", which can follow curves.")
    return f"{found}Try a model that can follow curves, or the logarithm of a skewed target."


def _uneven_variance(spreads: Sequence[float], model: str = "", **_: object) -> str:
    ends = span(min(spreads), max(spreads))
    found = f"A typical error runs from {ends}, depending on the prediction"
    if model:
        return f"{found}. Quote each row's own interval, which allows for that."
    return f"{found}. One average error, or one margin, misleads about most rows."


def _skewed_residuals(ratio: float, model: str = "", **_: object) -> str:
    side, other = ("above", "below") if ratio > 1 else ("below", "above")
    found = (
        f"The truth strays {max(ratio, 1 / ratio):,.1f} times as far {side} the prediction as "
        f"{other} it"
    )
    if model:
        return f"{found}. Each row's interval is lopsided to match."
    return f"{found}. An even margin is too short on that side."


def _not_converged(
    folds: int = 0,
    of_folds: int = 0,
    warning: str = "",
    model: str = "",
    tried_all: bool = False,
    **_: object,
) -> str:
    found = "The solver stopped before it had converged"
    if folds:
        found += f" in {folds} of {of_folds} folds"
    effect = "so the scores are those of an unfinished model"
    if tried_all:
        return f"{found}, {effect}. Look for wild values, and for columns that repeat others."
    if model:  # the solver's own warning is for those who set its parameters
        return Advice(f"{found}, {effect}. Try another kind, with ", Option("model"), ".")
    if warning:
        found += f" ({plain(warning.splitlines()[0].rstrip('.:'))})"
    return f"{found}, {effect}. Scale the columns, or raise max_iter."


def _overfit(
    metric: str,
    training: float,
    held_out: float,
    model: str = "",
    stiffer: str | None = None,
    **_: object,
) -> str:
    remedy: list[str | Option] = []
    if not model:
        remedy = ["a stronger penalty (a larger alpha, a smaller C or gamma), "]
    elif stiffer:
        remedy = [Option("model", stiffer), ", "]
    return Advice(
        f"The model's {_METRICS[metric]} is {figure(training)} on rows it was fitted on, but "
        f"{figure(held_out)} on new ones: it learns noise. Trust the lower figure, and try ",
        *remedy,
        "fewer columns or more rows.",
    )


def _unscaled(**evidence: Any) -> str:
    return _unscaled_columns(**evidence) if "ratio" in evidence else _unscaled_target(**evidence)


def _unscaled_columns(
    columns: Names, ratio: float, widest: float, typical: float, **_: object
) -> str:
    subject = f"Column {quoted(columns[0])}" if columns else "One prepared column"
    return (
        f"{subject} varies {ratio:,.0f} times as widely as a typical one (standard deviation "
        f"{figure(widest)} against {figure(typical)}), and this model weighs columns by their "
        "size. Scale them: make_pipeline(StandardScaler(), model)."
    )


def _unscaled_target(target_deviation: float, C: float, epsilon: float, **_: object) -> str:
    if target_deviation < epsilon:
        problem = f"less than epsilon={epsilon:g}, within which errors are ignored"
    else:
        problem = f"far more than C={C:g} lets the model follow"
    return (
        f"The target's standard deviation is {figure(target_deviation)}, {problem}. Use TunedSVR, "
        "or scale the target: TransformedTargetRegressor(model, transformer=StandardScaler())."
    )


_MESSAGES: dict[str, Callable[..., str]] = {
    "collinear": _collinear,
    "curved-residuals": _curved_residuals,
    "duplicates": _duplicates,
    "few-rows": _few_rows,
    "leak": _leak,
    "missed-class": _missed_class,
    "missing-code": _missing_code,
    "no-better-than-baseline": _no_better_than_baseline,
    "not-converged": _not_converged,
    "overfit": _overfit,
    "rare-class": _rare_class,
    "skewed-residuals": _skewed_residuals,
    "time-order": _time_order,
    "uneven-variance": _uneven_variance,
    "unknown-class": _unknown_class,
    "unscaled": _unscaled,
    "wild-cell": _wild_cell,
    "costly-row": _costly_row,
}
