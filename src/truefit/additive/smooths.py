"""Fit the lines and the curves: under the better link, to all rows and without each fold."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from truefit.additive.choice import Stage
from truefit.additive.leaders import find_leaders
from truefit.additive.link import Link, Target
from truefit.additive.rows import Sample
from truefit.additive.terms import Kind, SlotTerms
from truefit.compute.compile import Array
from truefit.compute.threads import parallel_map
from truefit.solvers.additive.response import Response
from truefit.solvers.additive.smoothing import Smooth, smooth

LOG_POWER = 1.0  # Poisson's loss: it allows zeros, and its predictions add up to the targets
_LEAST_VARIATION = 0.1  # over the mean; with less, the two links hardly differ
_EASING = 2.5  # between one trial of the sparse features' penalty and the next
_MOST_EASINGS = 10
_HEADROOM = 1.25  # over the greatest y; several large cells in one row would multiply far past it
_LOG_MARGIN = 0.99  # the share of the identity link's error that the log link must beat


@dataclass(frozen=True)
class CurveFit:
    """The fits of a short table's folds differ in their terms."""

    terms: SlotTerms
    smooth: Smooth

    @property
    def eta(self) -> Array:
        return self.smooth.eta

    @property
    def values(self) -> Array:
        """Of the slots."""
        return self.terms.parts(self.smooth.theta)[1]


Fits = dict[Stage, CurveFit]
Nested = dict[Stage, SlotTerms]


def targets_to_try(sample: Sample, classes: int, power: float | None) -> list[Target]:
    """One for each link."""
    y = sample.y
    weights = sample.weights
    if classes:
        return [Target.of_classes(y, weights, classes)]
    identity = Target.of_numbers(y, weights, 0)
    if power == 0:
        return [identity]
    identity = replace(identity, floor=bool(y.min() >= 0))
    if y.min() < 0 or y.max() == 0:
        if power:
            raise ValueError("The log link needs a y that is never negative, and not always zero.")
        return [identity]
    ceiling = _HEADROOM * float(y.max())
    log = replace(Target.of_numbers(y, weights, power or LOG_POWER), ceiling=ceiling)
    if power:
        return [log]
    varies = np.ptp(y) and identity.scale > _LEAST_VARIATION * identity.shift
    return [identity, log] if varies else [identity]


def fit_smooths(
    terms: SlotTerms,
    stages: Sequence[Stage],
    sample: Sample,
    targets: list[Target],
    folds: list[Array],
) -> tuple[Target, Fits, list[Fits]]:
    """The best target, its fits to all rows, and those without each fold."""
    nest = partial(_nest, terms, stages)
    tried = parallel_map(lambda each: _fit_nested(nest(each), {}, {}, each.response), targets)
    best = _better_link(tried, sample, targets)
    target = targets[best]
    whole = tried[best]
    nested = {stage: fit.terms for stage, fit in whole.items()}
    # Curves may pass through rows that repeat, and a fold that starts there would recall its own.
    starts = whole if terms.is_long and not sample.has_repeats else {}
    fixed: dict[int, float] = {}
    if sample.features.sparse is not None and sample.folds:
        *_, fullest = nested.values()
        fixed = _tune_sparse_penalty(fullest, target.response, sample.folds[0])
        whole = _fit_nested(nested, fixed, whole, target.response)
        starts = {}  # rare words would still recall the held-out rows when the steps stop

    def fit_fold(fold: Array) -> Fits:
        own = replace(target, response=target.response.without(fold))
        return _fit_nested(nested if terms.is_long else nest(own), fixed, starts, own.response)

    return target, whole, parallel_map(fit_fold, folds)


def _nest(terms: SlotTerms, stages: Sequence[Stage], target: Target) -> Nested:
    """The terms of the lines and, unless those are all that is asked for, of the curves."""
    if target.link is Link.LOG:
        terms = terms.unskewed
    if not terms.is_long:
        terms = terms.led_by(*find_leaders(terms, target.response))
    lines = {Stage.LINEAR: terms.without_curves()}
    return lines if stages == [Stage.LINEAR] else lines | {Stage.CURVES: terms}


def _fit_nested(nested: Nested, fixed: dict[int, float], starts: Fits, response: Response) -> Fits:
    fits: Fits = {}
    for stage, terms in nested.items():
        start = starts.get(stage, fits.get(Stage.LINEAR))
        found = smooth(terms, response, start.smooth if start else None, fixed)
        fits[stage] = CurveFit(terms, found)
    return fits


def _tune_sparse_penalty(terms: SlotTerms, response: Response, fold: Array) -> dict[int, float]:
    """Words overlap, so their degrees of freedom are overcounted and their penalty overstated."""
    group = terms.kinds.tolist().index(Kind.SPARSE)
    training = response.without(fold)
    held_out = response.take(fold)
    fit = smooth(terms, training, None, {})
    for _ in range(_MOST_EASINGS):
        eased = smooth(terms, training, fit, {group: fit.penalties[group] / _EASING})
        if not held_out.deviance(eased.eta[:, fold]) < held_out.deviance(fit.eta[:, fold]):
            break
        fit = eased
    return {group: fit.penalties[group]}


def _better_link(fitted: list[Fits], sample: Sample, targets: list[Target]) -> int:
    """By generalised cross-validation, with each squared error taken over the row's mean."""
    if len(targets) == 1:
        return 0
    fits = [list(each.values())[-1].smooth for each in fitted]
    means = [target.means(fit.eta) for target, fit in zip(targets, fits, strict=True)]
    unit = targets[0].shift
    weights = sample.weights / (means[1] / unit + 0.1)
    identity_error, log_error = (
        weights @ ((mean - sample.y) / unit) ** 2 / max(1 - fit.edf / len(weights), 0.1) ** 2
        for mean, fit in zip(means, fits, strict=True)
    )
    return 1 if log_error < _LOG_MARGIN * identity_error else 0
