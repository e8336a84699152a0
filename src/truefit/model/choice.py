"""Tune the RBF SVM on a sample, and decide whether it is clearly better than the linear model.

The budget is a size and not a time, so that any machine makes the same choice.
"""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from truefit.compute.compile import Array
from truefit.evaluation import compare
from truefit.model.folds import inner_folds
from truefit.model.machine import Kind
from truefit.model.metric import Criterion
from truefit.model.options import MOST_KERNEL_ROWS, MOST_VALUES, FitOptions, ModelError, ModelName
from truefit.model.training import Scaled, estimator_for
from truefit.svm import TunedSVC, TunedSVR

LEAST_AUTO_ROWS = 50  # with fewer, no difference between two models is clear
MOST_AUTO_ROWS = 60_000  # with up to _PLAIN_FEATURES; a kernel fit grows with the square
MOST_AUTO_CLASSES = 30
TUNING_ROWS = 4000
_PLAIN_FEATURES = 100
_COMPARED_ROWS = {True: 16_000, False: 10_000}  # a hit or miss tells less than an error
_ONE_SIDED = 0.72  # of a 95% interval's reach: the gain is then above 0 with 95% confidence
_LEAST_GAIN = 0.03  # the share of the linear model's loss that the SVM must also remove
_INNER_FOLDS = 5
_LARGE_ROWS = 25_000  # past this, an SVR with C = 10 can take ten times as long as with C = 3


@dataclass(frozen=True)
class Plan:
    """What every fold tries. It is settled on the whole table, so that all follow one recipe."""

    linear: Kind | None
    kernel: bool
    classify: bool
    metric: str | None = None
    positive: int | None = None
    ordered: bool = False  # the rows are in order of time
    grid: dict[str, Any] = field(default_factory=dict)  # where it is not the tuner's own
    seed: int = 0

    @property
    def criterion(self) -> Criterion:
        return Criterion.of(self.metric, self.classify, self.positive)


@dataclass(frozen=True)
class Choice:
    kind: Kind
    settings: dict[str, float]
    trial: tuple[str, float, float] | None = None  # a metric, the SVM's score and the other's


def make_plan(
    options: FitOptions, rows: int, features: int, classes: int
) -> tuple[Plan, list[str]]:
    """The plan for a table of this size, and sentences on what it skips. No classes: regression."""
    wanted, (linear, notes) = options.model, _linear_kind(options.model, rows, features, classes)
    if linear != "linear" and rows * features > MOST_VALUES:
        raise ModelError(
            f"{rows:,} rows of {features:,} features are past the limit of {MOST_VALUES:,} values "
            "for ridge and SVMs; fit a sample, or --drop some columns."
        )
    if wanted == "svm" and rows > MOST_KERNEL_ROWS:
        raise ModelError(
            f"--model svm takes up to {MOST_KERNEL_ROWS:,} rows, and there are {rows:,}; fit a "
            "sample, or use --model linear."
        )
    kernel = wanted in ("auto", "svm")
    if wanted == "auto" and (why := _beyond_budget(rows, features, classes)):
        kernel, insist = False, " (--model svm fits it)" * (rows <= MOST_KERNEL_ROWS)
        notes.append(f"Skipped the RBF SVM: {why}{insist}.")
    grid: dict[str, Any] = {}
    if kernel and rows > (sample := _affordable(TUNING_ROWS, features)):
        grid = {"Cs": (0.3, 1.0, 3.0, 10.0)[: 3 if rows > _LARGE_ROWS and not classes else 4]}
        grid |= {} if classes else {"epsilons": (0.1,)}
        notes.append(
            f"To save time, tuned the RBF SVM on samples of {sample:,} rows, and skipped values "
            f"of C above {grid['Cs'][-1]:g}."
        )
    plan = Plan(linear, kernel, classes > 0, options.metric, grid=grid, seed=options.seed)
    return replace(plan, ordered=options.time is not None), notes


def _linear_kind(
    wanted: ModelName, rows: int, features: int, classes: int
) -> tuple[Kind | None, list[str]]:
    if wanted == "svm":
        return None, []
    if wanted in ("ridge", "linear-svm"):
        return wanted, []
    if classes:
        return "linear-svm", []
    if wanted == "auto" and rows < 2 * features + 2:
        why = f"With {features:,} features for {rows:,} rows, the linear model is ridge."
        return "ridge", [why]
    return "linear", []


def _affordable(rows: int, features: int) -> int:
    """As many rows of these features as cost what `rows` of a narrow table do."""
    return int(round(rows * math.sqrt(min(1, _PLAIN_FEATURES / features)), -2))


def _beyond_budget(rows: int, features: int, classes: int) -> str:
    if rows < LEAST_AUTO_ROWS:
        return f"fewer than {LEAST_AUTO_ROWS} rows could not show it to be better"
    if rows > (most := _affordable(MOST_AUTO_ROWS, features)):
        return f"auto tries it on up to {most:,} rows of {features:,} features"
    if classes > MOST_AUTO_CLASSES:
        return f"auto tries it on up to {MOST_AUTO_CLASSES} classes"
    return ""


def choose(plan: Plan, data: Scaled, groups: Array | None) -> Choice:
    if not plan.kernel:
        assert plan.linear is not None
        return Choice(plan.linear, {})
    rng = np.random.default_rng(plan.seed)
    X, y, inner = _sample(plan, data, groups, TUNING_ROWS, rng)
    if inner is None:
        return Choice(plan.linear or "svm", {})
    tuner = (TunedSVC if plan.classify else TunedSVR)(
        cv=inner, scoring=plan.criterion.scorer, **plan.grid
    )
    settings = {name: float(value) for name, value in tuner.fit(X, y).best_params_.items()}
    if plan.linear is None:
        return Choice("svm", settings)
    X, y, inner = _sample(plan, data, groups, _COMPARED_ROWS[plan.classify], rng)  # new folds
    if inner is None:
        return Choice(plan.linear, {})
    better, trial = _contest(plan, settings, X, y, inner)
    return Choice("svm", settings, trial) if better else Choice(plan.linear, {}, trial)


def follow_folds(plan: Plan, choices: list[Choice]) -> tuple[Plan, list[str]]:
    """The final model is of the kind that most folds chose, which is what their score describes."""
    if plan.linear is None or not plan.kernel:
        return plan, []
    wins = sum(choice.kind == "svm" for choice in choices)
    final = replace(plan, linear=None) if 2 * wins > len(choices) else replace(plan, kernel=False)
    if not (trials := [choice.trial for choice in choices if choice.trial]):
        return final, ["Skipped the RBF SVM: there are too few rows or groups to tune it on."]
    name, (svm, linear) = trials[0][0], np.median([trial[1:] for trial in trials], axis=0)
    figures = f"{name.replace('r2', 'R²')} {svm:.3f} against {linear:.3f}"
    if name == "mae":  # of the standardised target
        figures = f"MAE {svm / (linear or 1):.2f} times as large"
    return final, [
        f"Chose the {'linear model' if final.linear else 'RBF SVM'}: a tuned RBF SVM clearly beat "
        f"the linear model in {wins or 'none'} of {len(choices)} trials (typically {figures})."
    ]


def _sample(
    plan: Plan, data: Scaled, groups: Array | None, most: int, rng: np.random.Generator
) -> tuple[Array, Array, list[tuple[Array, Array]] | None]:
    """Some rows in their order, and those folds of them that can be trained on."""
    count, most = len(data.y), _affordable(most, data.X.shape[1])
    rows = np.arange(count) if count <= most else np.sort(rng.choice(count, most, replace=False))
    X, y, units = data.X[rows], data.y[rows], None if groups is None else groups[rows]
    folds = inner_folds(y, plan.classify, units, plan.ordered, _INNER_FOLDS, rng)
    usable = [fold for fold in folds if np.ptp(y[fold[0]]) > 0]
    return X, y, usable if len(usable) > 1 else None


def _contest(
    plan: Plan, settings: dict[str, float], X: Array, y: Array, folds: Any
) -> tuple[bool, tuple[str, float, float]]:
    assert plan.linear is not None
    metrics = {plan.criterion.name: plan.criterion.function}
    rivals = {
        "linear": estimator_for(plan.linear, plan.classify, {}, chances=False),
        "svm": estimator_for("svm", plan.classify, settings, chances=False),
    }
    found = compare(rivals, X, y, cv=folds, metrics=metrics, random_state=plan.seed)
    linear, svm = (found[rival].scores[found.metric] for rival in rivals)
    loss = 1 - linear.value if linear.greater_is_better else linear.value
    gap = found.differences["linear"]
    better = abs(gap.value) > max(_ONE_SIDED * (gap.high - gap.value), _LEAST_GAIN * loss)
    return better, (found.metric, svm.value, linear.value)
