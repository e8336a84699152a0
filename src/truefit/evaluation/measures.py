"""Turn the `metrics` option into the list of things to measure."""

import difflib
import math
import re
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from truefit.evaluation.losses import FORMS, Form
from truefit.evaluation.parameters import Metrics, NameOrFunction
from truefit.evaluation.target import Marginal
from truefit.metrics import CATALOGUE, Metric

EVERY_INPUT = {"values", "labels", "scores", "probabilities"}  # that a metric may take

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
    def key(self) -> str:
        """Its metric's name in the catalogue; empty for the user's own function."""
        return self.metric.name if self.metric else ""

    @property
    def form(self) -> Form:
        return FORMS.get(self.key, Form.OTHER)

    @property
    def settings(self) -> dict[str, Any]:
        """The options that its summary depends on."""
        names = self.metric.settings if self.metric else ()
        return {name: self.options[name] for name in names if name in self.options}

    @property
    def family(self) -> Hashable:
        """Measures of one family read the same summary. Functions of the rows stand alone."""
        if self.function is not None or self.metric is None:
            return self.name
        return self.metric.summary, *self.settings.items()

    def figure(self, summary: Any) -> float:
        """The measure of what `Predictions.summarise` gives."""
        if self.function is not None:
            *columns, weights = summary
            value = self.function(*columns, **{} if weights is None else {"sample_weight": weights})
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
    metrics: Metrics, threshold: float | None, truth: Marginal, available: set[str], positive: int
) -> list[Measure]:
    """Those asked for, then every other that fits. `available` is what the predictions offer."""
    setting = _Setting(threshold, truth, available, positive)
    chosen: dict[str, Measure] = {}
    for given_name, wanted in _named(metrics):
        measure = setting.resolve(wanted)
        name = measure.name if given_name is None else str(given_name)
        if name in chosen:
            raise ValueError(f'two metrics are called "{name}"; name them in a dictionary')
        if name in CATALOGUE and (measure.metric is not CATALOGUE[name] or measure.total):
            name += " (given)"  # findings rely on the catalogue's meaning
        chosen[name] = replace(measure, name=name)
    for name in dict.fromkeys([*_FIRST, *CATALOGUE]):
        if name not in chosen and setting.suits(CATALOGUE[name]):
            chosen[name] = setting.measure(name, CATALOGUE[name], {})
    return list(chosen.values())


def _named(metrics: Metrics) -> list[tuple[str | None, NameOrFunction]]:
    if isinstance(metrics, Mapping):
        return list(metrics.items())
    if isinstance(metrics, str) or callable(metrics):
        return [(None, metrics)]
    return [] if metrics is None else [(None, each) for each in metrics]


@dataclass(frozen=True)
class _Setting:
    """All that decides which metrics fit, and with which options."""

    threshold: float | None
    truth: Marginal
    available: set[str]
    positive: int

    def suits(self, metric: Metric) -> bool:
        """Whether it is measured without being asked for."""
        if metric.task != self.truth.task or metric.takes not in self.available:
            return False
        if metric.name == "thresholded_ape":
            return self.threshold is not None
        if metric.name == "mape":
            return not self.truth.has_zero
        return metric.routine and (metric.takes != "scores" or bool(self.truth.counts.all()))

    def resolve(self, wanted: NameOrFunction) -> Measure:
        if isinstance(wanted, str):
            return self.measure(wanted, *_look_up(wanted))
        if not callable(wanted) or type(wanted).__name__.endswith("Scorer"):
            raise TypeError(f"a metric is a name or a function of (y_true, y_pred), not {wanted!r}")
        bound = wanted if isinstance(wanted, partial) and not wanted.args else None
        function = bound.func if bound else wanted
        given = bound.keywords if bound else {}
        known = _catalogued(function)
        if known is None or _OPAQUE_OPTIONS & set(given):
            name = getattr(function, "__name__", type(function).__name__)
            greater = known.greater_is_better if known else not _SOUNDS_LIKE_A_LOSS.search(name)
            return Measure(name, getattr(wanted, "greater_is_better", greater), function=wanted)
        name = f"{known.name}_{given['average']}" if "average" in given else known.name
        return self.measure(name, known, given)

    def measure(self, name: str, metric: Metric, given: dict[str, Any]) -> Measure:
        """A metric of the catalogue, with the options `given`."""
        many_classes = len(self.truth.counts) > 2
        if metric.task != self.truth.task:
            raise ValueError(f"{name} is for {metric.task}, and this is a {self.truth.task}")
        if metric.takes not in self.available:
            needed = _NEEDS["probabilities" if many_classes else metric.takes]
            raise ValueError(f"{name} needs the output of {needed}, and there is none")
        options = self._defaults(metric) | given
        if options.get("average") != "binary":
            options.pop("pos_label", None)
        required = _REQUIRED.get(metric.name)
        if required and options.get(required) is None:
            raise ValueError(
                f"{metric.name} needs its {required}: pass functools.partial("
                f"{metric.function.__name__}, {required}=...) among the metrics"
            )
        total = not options.pop("normalize", True)
        function = None
        if metric.takes == "scores" and given and many_classes:
            each_against_rest = {"multi_class": "ovr"} if metric.name == "roc_auc" else {}
            function = partial(metric.function, **each_against_rest | given)
        return Measure(name, metric.greater_is_better, metric, options, function, total)

    def _defaults(self, metric: Metric) -> dict[str, Any]:
        if metric.name == "thresholded_ape":
            return {"threshold": self.threshold}
        if metric.name in _AVERAGED:
            average = "binary" if len(self.truth.counts) == 2 else "macro"
            return {"average": average, "pos_label": self.positive, "zero_division": 0.0}
        return {}


def _catalogued(function: object) -> Metric | None:
    """The entry for one of our functions, or for scikit-learn's of the same name."""
    if (getattr(function, "__module__", None) or "").startswith(("truefit.", "sklearn.")):
        name = getattr(function, "__name__", None)
        return next((each for each in CATALOGUE.values() if each.function.__name__ == name), None)
    return None


def _look_up(name: str) -> tuple[Metric, dict[str, Any]]:
    """The metric, and the options that its name implies."""
    stem, _, average = name.rpartition("_")
    if stem in _AVERAGED and average in ("macro", "micro", "weighted"):
        return CATALOGUE[stem], {"average": average}
    known = {each.function.__name__: each for each in CATALOGUE.values()} | CATALOGUE
    if name not in known:
        near = difflib.get_close_matches(name.lower(), known, 1)
        advice = f'did you mean "{near[0]}"?' if near else f"there are {', '.join(CATALOGUE)}"
        raise ValueError(f'no metric is called "{name}"; {advice}')
    return known[name], {}
