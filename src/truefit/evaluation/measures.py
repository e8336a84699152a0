"""Turn the `metrics` option into the list of things to measure."""

import difflib
import math
import re
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from truefit.evaluation.target import Target
from truefit.metrics import CATALOGUE, Metric

_FIRST = ("r2", "rmse", "mae", "accuracy", "balanced_accuracy", "precision", "recall", "f1")
_AVERAGED = ("precision", "recall", "f1", "fbeta")
_REQUIRED = {"thresholded_ape": "threshold", "fbeta": "beta"}
# With these, a metric of the catalogue is called like any function: they name labels or rows, or
# change its range.
_OPAQUE_OPTIONS = {"labels", "pos_label", "sample_weight", "adjusted"}
_NEEDS = {"scores": "decision_function or predict_proba", "probabilities": "predict_proba"}
_SOUNDS_LIKE_A_LOSS = re.compile(
    r"error|loss|cost|deviance|(^|_)(r?msl?e|mae|s?m?ape)($|_)", re.IGNORECASE
)


@dataclass(frozen=True)
class Measure:
    """A metric of the catalogue with its options, or else the user's `function`.

    An area that is not a plain mean over the classes has both: its function takes all columns.
    """

    name: str
    greater_is_better: bool
    metric: Metric | None = None
    options: dict[str, Any] = field(default_factory=dict)
    function: Callable[..., Any] | None = None
    total: bool = False  # measured as a mean, and reported as the sum over the rows

    @property
    def family(self) -> Any:
        """Measures of one family read the same summary. Functions of the rows stand alone."""
        if self.function is not None or self.metric is None:
            return self.name
        return self.metric.summary, self.options.get("threshold")

    def figure(self, summary: Any) -> float:
        """The measure of what `Predictions.summarise` gives."""
        if self.function is not None:
            value = self.function(*summary)
        elif isinstance(summary, list):  # one for each class
            return sum(map(self.figure, summary)) / len(summary) if summary else math.nan
        else:
            assert self.metric is not None
            value = self.metric.from_summary(summary, **self.options)
        if np.ndim(value):
            raise ValueError(f'the metric "{self.name}" must return one number')
        return float(value)

    def figure_or_nan(self, summary: Any) -> float:
        """The same for a subsample, which may lack a class."""
        try:
            return self.figure(summary)
        except (ValueError, ZeroDivisionError):
            return math.nan


def one_of_each_family(measures: list[Measure]) -> dict[Hashable, Measure]:
    return {each.family: each for each in measures}


def choose_measures(
    metrics: Any, threshold: float | None, target: Target, available: set[str], positive: int
) -> list[Measure]:
    """Those asked for, then every other that fits. `available` is what the predictions offer."""
    chosen: dict[str, Measure] = {}
    for name, wanted in _named(metrics):
        measure = _resolve(wanted, threshold, target, positive)
        _require_fit(measure, target, available)
        name = measure.name if name is None else str(name)
        if name in chosen:
            raise ValueError(f'two metrics are called "{name}"; name them in a dictionary')
        clash = name in CATALOGUE and (measure.metric is not CATALOGUE[name] or measure.total)
        name = f"{name} (given)" if clash else name  # findings rely on the catalogue's meaning
        chosen[name] = replace(measure, name=name)
    for name in dict.fromkeys([*_FIRST, *CATALOGUE]):
        if name not in chosen and _is_default(CATALOGUE[name], threshold, target, available):
            chosen[name] = _resolve(name, threshold, target, positive)
    return list(chosen.values())


def _named(metrics: Any) -> list[tuple[Any, Any]]:
    if isinstance(metrics, Mapping):
        return list(metrics.items())
    single = isinstance(metrics, str) or callable(metrics)
    return [(None, each) for each in ([metrics] if single else () if metrics is None else metrics)]


def _is_default(metric: Metric, threshold: Any, target: Target, available: set[str]) -> bool:
    if metric.task != target.task or metric.takes not in available or metric.name == "fbeta":
        return False
    if metric.name == "mape":
        return bool(target.values.all())
    if metric.name == "thresholded_ape":
        return threshold is not None
    return metric.takes != "scores" or bool(target.counts.all())


def _require_fit(measure: Measure, target: Target, available: set[str]) -> None:
    if (metric := measure.metric) is None:
        return
    if metric.task != target.task:
        raise ValueError(f"{measure.name} is for {metric.task}, and this is a {target.task}")
    if metric.takes not in available:
        needed = _NEEDS["probabilities" if len(target.counts) > 2 else metric.takes]
        raise ValueError(f"{measure.name} needs the output of {needed}, and there is none")


def _resolve(wanted: Any, threshold: float | None, target: Target, positive: int) -> Measure:
    if isinstance(wanted, str):
        return _with_options(*_look_up(wanted), threshold, target, positive)
    if not callable(wanted) or type(wanted).__name__.endswith("Scorer"):
        raise TypeError(f"a metric is a name or a function of (y_true, y_pred), not {wanted!r}")
    function, given = wanted, {}
    if isinstance(wanted, partial) and not wanted.args:
        function, given = wanted.func, wanted.keywords
    known = _catalogued(function)
    if known is None or _OPAQUE_OPTIONS & set(given):
        name = getattr(function, "__name__", type(function).__name__)
        greater = known.greater_is_better if known else not _SOUNDS_LIKE_A_LOSS.search(name)
        return Measure(name, getattr(wanted, "greater_is_better", greater), function=wanted)
    name = f"{known.name}_{given['average']}" if "average" in given else known.name
    return _with_options(name, known, given, threshold, target, positive)


def _with_options(
    name: str, metric: Metric, given: dict[str, Any], threshold: Any, target: Target, positive: int
) -> Measure:
    options = _default_options(metric, threshold, target, positive) | given
    if options.get("average") != "binary":
        options.pop("pos_label", None)
    if (required := _REQUIRED.get(metric.name)) and options.get(required) is None:
        raise ValueError(
            f"{metric.name} needs its {required}: pass functools.partial("
            f"{metric.function.__name__}, {required}=...) among the metrics"
        )
    total = not options.pop("normalize", True)
    function = None
    if metric.takes == "scores" and given and target.labels is not None and len(target.labels) > 2:
        each_against_rest = {"multi_class": "ovr"} if metric.name == "roc_auc" else {}
        function = partial(metric.function, **each_against_rest | given)
    return Measure(name, metric.greater_is_better, metric, options, function, total)


def _catalogued(function: Any) -> Metric | None:
    """The entry for one of our functions, or for scikit-learn's of the same name."""
    if (getattr(function, "__module__", None) or "").startswith(("truefit.", "sklearn.")):
        name = getattr(function, "__name__", None)
        return next((each for each in CATALOGUE.values() if each.function.__name__ == name), None)
    return None


def _look_up(name: str) -> tuple[str, Metric, dict[str, Any]]:
    stem, _, average = name.rpartition("_")
    if stem in _AVERAGED and average in ("macro", "micro", "weighted"):
        return name, CATALOGUE[stem], {"average": average}
    known = {each.function.__name__: each for each in CATALOGUE.values()} | CATALOGUE
    if name not in known:
        near = difflib.get_close_matches(name.lower(), known, 1)
        advice = f'did you mean "{near[0]}"?' if near else f"there are {', '.join(CATALOGUE)}"
        raise ValueError(f'no metric is called "{name}"; {advice}')
    return name, known[name], {}


def _default_options(metric: Metric, threshold: Any, target: Target, positive: int) -> Any:
    if metric.name == "thresholded_ape":
        return {"threshold": threshold}
    if metric.name in _AVERAGED and target.labels is not None:
        average = "binary" if len(target.labels) == 2 else "macro"
        return {"average": average, "pos_label": positive, "zero_division": 0.0}
    return {}
