"""The sentences and figures that the terminal and the page share."""

from collections import Counter
from typing import TYPE_CHECKING

from truefit.evaluation import Evaluation
from truefit.phrases import counted, listed, shortened
from truefit.prose import scores

if TYPE_CHECKING:
    from truefit.model import Model
    from truefit.model.explanation.learnt import Coefficient

_LONGEST_NAME = 90
_LEADING_LEVELS = 4

# Each metric's everyday name, and what it tells.
METRICS = {
    "r2": ("R²", "Share of the variation that is explained"),
    "rmse": ("RMSE", "Typical error, with large ones counting more"),
    "mae": ("MAE", "Average size of an error"),
    "mse": ("MSE", "Average squared error"),
    "mse_score": ("MSE score", "1 / (1 + MSE)"),
    "median_absolute_error": ("Median error", "Half of the errors are smaller"),
    "max_error": ("Largest error", "The worst single prediction"),
    "explained_variance": ("Explained variance", "R², forgiving a constant offset"),
    "mape": ("MAPE", "Average error as a share of the truth"),
    "thresholded_ape": ("Thresholded APE", "MAPE, with small truths raised to the threshold"),
    "accuracy": ("Accuracy", "Share of rows that get the right class"),
    "balanced_accuracy": ("Balanced accuracy", "Accuracy if all classes were equally common"),
    "precision": ("Precision", "Of the rows given a class, the share that have it"),
    "recall": ("Recall", "Of the rows that have a class, the share that are given it"),
    "f1": ("F1", "Precision and recall in one figure"),
    "matthews_corrcoef": ("Matthews correlation", "Agreement with the truth, from −1 to 1"),
    "cohen_kappa": ("Cohen's kappa", "Agreement beyond chance"),
    "roc_auc": ("ROC area", "Chance that a row of the class is ranked above another"),
    "average_precision": ("Average precision", "Precision over all thresholds"),
    "log_loss": ("Log loss", "Penalty for confident mistakes"),
    "brier_score": ("Brier score", "Squared error of the probabilities"),
}


def metric_title(name: str) -> str:
    return METRICS.get(name, (name,))[0]


def name(text: object) -> str:
    """A user's name for something: on one line, and not so long that it swamps the rest."""
    return shortened(text, _LONGEST_NAME)


def describe_model(model: "Model") -> str:
    return model.family.describe(model.settings, len(model.labels))


def how_scored(found: Evaluation) -> str:
    given = found.method == scores.GIVEN_PREDICTIONS
    unseen = "" if given else f" that the model had not seen ({found.method})"
    return f"Scored on {counted(found.n_rows, 'row')}{unseen}.{scores.weighting(found.weighted)}"


def about_classes(found: Evaluation) -> str:
    if found.labels is None:
        return ""
    if found.pos_label is None:
        return "Precision, recall and F1 are averages over the classes."
    return f'Precision, recall and F1 are about class "{name(found.pos_label)}".'


def about_cutoff(model: "Model") -> str:
    if model.cutoff is None:
        return ""
    label = name(model.evaluation.pos_label)
    return f'The model predicts "{label}" from a probability of {model.cutoff:g} up.'


def coefficient_title(model: "Model") -> str:
    return {"logit": "odds ratio", "log": "ratio"}.get(model.link or "", "coefficient")


def about_coefficients(model: "Model") -> str:
    label = f'"{name(model.evaluation.pos_label)}"'
    target = f'"{name(model.target)}"'
    does = f"adds to the score for class {label}" if model.labels else f"adds to {target}"
    if model.link in ("logit", "log"):
        does = f"multiplies {f'the odds of {label}' if model.labels else target} by"
    return f"What one unit more of a column {does}, the others being equal."


def about_kept(model: "Model") -> str:
    """The columns that a lasso has not left out."""
    if model.path is None or not model.coefficients:
        return ""
    kept = list(dict.fromkeys(each.column for each in ranked(model) if each.value))
    columns = counted(len(model.preparation.columns), "column")
    return f"The lasso kept {len(kept):,} of {columns}{': ' if kept else ''}{listed(kept)}."


def ranked(model: "Model") -> list["Coefficient"]:
    """The slopes, by the least effect that their intervals allow for a typical change.

    A category's lesser levels come after the other columns, which they would crowd out.
    """

    def least_effect_first(each: "Coefficient") -> tuple[float, float]:
        if each.low is None or each.high is None:
            return 1, -each.weight
        return -max(each.low, -each.high, 0) * each.spread, -each.weight

    slopes = [each for each in model.coefficients[1:] if each.value or model.path is None]
    seen = Counter[str]()
    first: list[Coefficient] = []
    rest: list[Coefficient] = []
    for each in sorted(slopes, key=least_effect_first):
        seen[each.column] += 1
        (first if seen[each.column] <= _LEADING_LEVELS else rest).append(each)
    return first + rest
