"""Fit the three stages of the table model, and keep the simplest that is not clearly worse."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from truefit.additive.choice import HeldOut, Stage, StageScore, compare_stages, held_out_part
from truefit.additive.curves import Features, Knots
from truefit.additive.link import NO_CEILING, Link, Target
from truefit.additive.model import AdditiveModel
from truefit.additive.rows import Sample, gather_sample
from truefit.additive.smooths import Fits, fit_smooths, targets_to_try
from truefit.additive.subjects import find_subjects
from truefit.additive.terms import SlotTerms
from truefit.additive.tuning import fit_interactions
from truefit.additive.wild import wild_rows
from truefit.compute.compile import Array
from truefit.compute.threads import serial_blas
from truefit.solvers.additive.smoothing import Smooth


@dataclass(frozen=True)
class AdditiveFit:
    model: AdditiveModel
    stage: Stage
    held_out: HeldOut | None  # None where there was no choice to make
    target: Target
    terms: SlotTerms
    smooth: Smooth  # of the terms: the model without its interactions
    wild: Array  # the rows that were left out for their targets

    @property
    def scores(self) -> dict[Stage, StageScore]:
        return {} if self.held_out is None else self.held_out.scores

    @property
    def power(self) -> float:
        return self.target.power


class _Curves(NamedTuple):
    sample: Sample
    terms: SlotTerms
    folds: list[Array]
    target: Target
    whole: Fits
    fold_fits: list[Fits]


def fit_additive(
    features: Features,
    y: Array,
    weights: Array | None = None,
    *,
    categorical: Array,
    trends: Array | None = None,
    classes: int = 0,
    stages: Sequence[Stage] = tuple(Stage),
    power: float | None = None,
    groups: Array | None = None,
    ordered: bool = False,
    choose: Callable[[HeldOut], Stage] | None = None,
    seed: int = 0,
) -> AdditiveFit:
    """Fit numbers or, with `classes`, their codes. docs/additive.md gives the method.

    `categorical` and `trends` mark dense columns; a column that is in order is a trend too. `power`
    is 0 for the identity link, Tweedie's for the log link, or None to find the link. Rows of
    one of the `groups` are held out together; of `ordered` rows, the last are. `choose` replaces
    the rule that picks a stage.
    """
    rng = np.random.default_rng(seed)
    features = features._replace(dense=np.asarray(features.dense, np.float64))
    weights = np.ones(len(y)) if weights is None else weights
    categorical = np.asarray(categorical, bool)
    given = np.zeros_like(categorical) if trends is None else np.asarray(trends, bool)
    trends = (given | _in_order(features.dense)) & ~categorical
    stages = sorted(stages, key=list(Stage).index)

    def fit_curves(weights: Array) -> _Curves:
        sample = gather_sample(features, y, weights, groups, ordered, rng)
        X = sample.features.dense
        knots = Knots.learn(X, sample.weights, categorical, trends)
        subjects = find_subjects(X, categorical, np.random.default_rng(seed))
        terms = SlotTerms.of(knots, sample.features, sample.weights, subjects)
        folds = [] if stages in ([Stage.LINEAR], [Stage.CURVES]) else sample.folds
        targets = targets_to_try(sample, classes, power)
        return _Curves(sample, terms, folds, *fit_smooths(terms, stages, sample, targets, folds))

    with serial_blas():
        found = fit_curves(weights)
        is_wild = np.zeros(len(y), bool) if classes else _is_wild(found)
        if is_wild.any():
            found = fit_curves(np.where(is_wild, 0, weights))
        sample, terms, folds, target, whole, fold_fits = found
        etas = {}
        for stage in whole if folds else ():
            etas[stage] = held_out_part([fits[stage].eta for fits in fold_fits], folds)
        interactions = None
        if len(sample.y) < len(categorical) and Stage.CURVES in etas and len(stages) > 1:
            etas[Stage.INTERACTIONS] = etas[Stage.CURVES]  # too few rows to tell any from luck
        elif folds and Stage.INTERACTIONS in stages:
            curves = [fits[Stage.CURVES] for fits in (whole, *fold_fits)]
            interactions, etas[Stage.INTERACTIONS] = fit_interactions(
                terms, trends, target, curves, folds, rng
            )

    held_out = None
    stage = stages[0]
    if folds and len(stages) > 1:
        held_out = compare_stages(sample, target, {stage: etas[stage] for stage in stages})
        stage = held_out.suggested if choose is None else choose(held_out)
    base = whole[Stage.LINEAR if stage is Stage.LINEAR else Stage.CURVES]
    model = _curves_model(base.terms, target, base.smooth)
    if target.link is Link.LOG:
        model = _with_room_for_trends(model, trends)
    if stage is Stage.INTERACTIONS:
        model = replace(model, interactions=interactions)
    return AdditiveFit(
        model, stage, held_out, target, base.terms, base.smooth, np.flatnonzero(is_wild)
    )


def _is_wild(found: _Curves) -> Array:
    """For each of the caller's rows."""
    *_, fit = found.whole.values()
    return np.isin(found.sample.places, wild_rows(found.sample, found.target, fit))


def _in_order(X: Array) -> Array:
    """Whether each column only rises, or only falls, and does so more than once."""
    rises = (X[1:] > X[:-1]).sum(axis=0)
    falls = (X[1:] < X[:-1]).sum(axis=0)
    return np.asarray(
        (np.minimum(rises, falls) == 0) & (rises + falls > 1) & ~np.isnan(X).any(axis=0)
    )


def _with_room_for_trends(model: AdditiveModel, trends: Array) -> AdditiveModel:
    """Each trend raises the ceiling by the factor that it spans over the training rows."""
    curves = [model.effect(j).values[1:-1] for j in model.knots.numbers if trends[j]]
    with np.errstate(over="ignore"):
        ceiling = model.ceiling * np.exp(sum(map(np.ptp, curves)))
    return replace(model, ceiling=min(float(ceiling), NO_CEILING))


def _curves_model(terms: SlotTerms, target: Target, fit: Smooth) -> AdditiveModel:
    intercepts, values, sparse_coef = terms.parts(target.scale * fit.theta)
    return AdditiveModel(
        target.link,
        target.floor,
        target.ceiling,
        terms.knots,
        intercepts + target.shift,
        terms.damped(values),
        sparse_coef,
    )
