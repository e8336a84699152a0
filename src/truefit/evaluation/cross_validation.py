"""`evaluate`: plan the folds, fit them, score the predictions, and look for reasons to doubt."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from joblib import Parallel, delayed
from joblib.parallel import get_active_backend
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import get_tags

from truefit.compute.compile import Array
from truefit.compute.progress import progress_bar
from truefit.compute.threads import serial_blas
from truefit.data.cluster import check_joblib_backend
from truefit.evaluation.columns import Features, column_names, indexable, row_count
from truefit.evaluation.copies import Copies, find_copies
from truefit.evaluation.findings.data import Sample, duplicates
from truefit.evaluation.findings.fits import judge_fits
from truefit.evaluation.findings.scores import judge_scores
from truefit.evaluation.fitting import FoldResult, Job, fit_fold
from truefit.evaluation.folds import FoldPlan, join, plan_folds
from truefit.evaluation.measures import EVERY_INPUT, choose_measures
from truefit.evaluation.parameters import (
    Cv,
    Metrics,
    Progress,
    RandomState,
    seed_of,
    with_shared_help,
)
from truefit.evaluation.predictions import Predictions, concatenate, positive_class
from truefit.evaluation.result import Evaluation, Finding, Task
from truefit.evaluation.scoring import Scored, score
from truefit.evaluation.target import Target, read_groups, require_in_memory
from truefit.prose.scores import TRAINING_MEAN


@with_shared_help
def evaluate(
    estimator: BaseEstimator,
    X: Features,
    y: ArrayLike,
    *,
    cv: Cv = None,
    groups: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    metrics: Metrics = None,
    threshold: float | None = None,
    pos_label: object = None,
    importance: bool = False,
    extract: Callable[[Any], object] | None = None,
    random_state: RandomState = 0,
    n_jobs: int | None = None,
    progress: Progress = None,
) -> Evaluation:
    """Cross-validate any scikit-learn regressor or classifier, and say how far to trust the score.

    Parameters
    ----------
    estimator : estimator
        It is cloned for each fold, and itself left as it is.
    {data}
    {metrics}
    importance : bool, default=False
        Whether to measure how much each column matters, by shuffling it.
    extract : callable, optional
        Called on each fold's fitted clone. What it returns is kept in the result's `extracts`,
        with None for a fold whose training rows hold one class, since that is not fitted.
    {random_state}
    {running}

    Returns
    -------
    Evaluation
        Each score with its interval and baseline, the findings, and the held-out predictions.

    Examples
    --------
    >>> from truefit.datasets import load_diabetes
    >>> from truefit.linear_model import LinearRegression
    >>> result = evaluate(LinearRegression(), *load_diabetes(return_X_y=True))
    >>> round(result.scores["r2"].value, 1), result.findings
    (0.5, [])
    """
    study = Study.of([estimator], X, y, cv, groups, sample_weight, pos_label, random_state)
    job = replace(study.job(estimator), importance=importance, extract=extract)
    return study.run(job, metrics, threshold, n_jobs, progress).evaluation


@dataclass(frozen=True)
class Study:
    """The data and its folds, which any number of estimators can share."""

    X: Features
    target: Target
    plan: FoldPlan
    copies: Copies | None
    together: Array | None  # a number for each row, shared within a group and by copies
    positive: int
    seed: int

    @classmethod
    def of(
        cls,
        estimators: list[BaseEstimator],
        X: Features,
        y: ArrayLike,
        cv: Cv,
        groups: ArrayLike | None,
        sample_weight: ArrayLike | None,
        pos_label: object,
        random_state: RandomState,
    ) -> Self:
        require_in_memory(X=X, y=y, groups=groups, sample_weight=sample_weight)
        tasks = set(map(_task, estimators))
        if len(tasks) > 1:
            raise ValueError("cannot compare regressors with classifiers")
        X = indexable(X)
        target = Target.read(y, tasks.pop()).weighted(sample_weight)
        if row_count(X) != len(target):
            raise ValueError(f"X has {row_count(X):,} rows, but y has {len(target):,}")
        if target.labels is not None and len(target.labels) < 2:
            raise ValueError(f"y has only one class, {target.labels.tolist()[0]!r}")
        positive = positive_class(target, pos_label)
        copies = find_copies(X, target.values)
        together = join(read_groups(groups, len(target)), None if copies is None else copies.sets)
        seed = seed_of(random_state)
        plan = plan_folds(X, target, cv, groups, together, np.random.default_rng(seed))
        return cls(X, target, plan, copies, together, positive, seed)

    def job(self, estimator: BaseEstimator) -> Job:
        kernel = get_tags(estimator).input_tags.pairwise
        folds = len(self.plan.splits)
        return Job(estimator, kernel, self.target, self.together, self.positive, folds, self.seed)

    def run(
        self,
        job: Job,
        metrics: Metrics,
        threshold: float | None,
        n_jobs: int | None,
        progress: Progress,
    ) -> Scored:
        # A mistake in the metrics should not wait for the fits.
        choose_measures(metrics, threshold, self.target.marginal, EVERY_INPUT, self.positive)
        fits = self._fit(job, n_jobs, progress)
        tested = self.plan.tested
        made = concatenate([fit.held_out for fit in fits]).at(tested.order)
        measures = made.measures(metrics, threshold)
        scored = score(made, self._baseline(made, fits), measures, tested.units, self.seed + 1)
        result = scored.evaluation
        result.n_rows = tested.distinct
        result.method = self.plan.method
        if result.task == "regression" and tested.distinct < len(self.target):
            result.baseline = TRAINING_MEAN
        result.rows = tested.rows
        result.folds = tested.folds
        result.importance = self._importance(fits)
        result.extracts = [fit.extract for fit in fits] if job.extract else None
        result.findings = self._findings(result, made, fits)
        return scored

    def _fit(self, job: Job, n_jobs: int | None, progress: Progress) -> list[FoldResult]:
        splits = enumerate(self.plan.splits)
        tasks = (delayed(fit_fold)(job, self.X, split, number) for number, split in splits)
        backend, _ = get_active_backend()
        check_joblib_backend(backend)
        # The multiprocessing backend can only hand back all results at once.
        streams = progress and backend.supports_return_generator
        report = progress if callable(progress) else lambda done, total: None
        report(0, job.folds)
        fits = []
        with progress_bar("Folds", job.folds, progress is True) as advance:
            for fit in Parallel(n_jobs, return_as="generator" if streams else "list")(tasks):
                fits.append(fit)
                advance(1)
                report(len(fits), job.folds)
        return fits

    def _baseline(self, made: Predictions, fits: list[FoldResult]) -> Predictions:
        """Where rows are held back for good, the baseline may know only what the model knew.

        Elsewhere it knows all rows, since what is left after a fold leans away from that fold.
        """
        if self.plan.tested.distinct == len(self.target):
            return made.trivial(self.target.marginal)
        parts = [
            fit.held_out.trivial(self.target.at(split.train(len(self.target))).marginal)
            for fit, split in zip(fits, self.plan.splits, strict=True)
        ]
        return replace(concatenate(parts).at(self.plan.tested.order), truth=made.truth)

    def _importance(self, fits: list[FoldResult]) -> dict[str, float] | None:
        measured = [fit.importance for fit in fits if fit.importance is not None]
        if not measured:
            return None
        pairs = zip(column_names(self.X), np.mean(measured, axis=0).tolist(), strict=True)
        return dict(sorted(pairs, key=lambda pair: -pair[1]))

    @cached_property
    def _sample(self) -> Sample:
        return Sample.of(self.X, self.target, self.copies, self.seed)

    @serial_blas()
    def _findings(
        self, result: Evaluation, made: Predictions, fits: list[FoldResult]
    ) -> list[Finding]:
        notes = [fit.notes for fit in fits]
        shows_slopes = self.target.labels is None and notes[-1].linear
        found = [
            self._sample.leak,
            duplicates(self.copies, self.plan.splits),
            *judge_scores(result, self.target.marginal, len(fits), len(self._sample.target)),
            *judge_fits(result, made, notes),
            self._sample.collinear if shows_slopes else None,
        ]
        return list(filter(None, found))


def _task(estimator: BaseEstimator) -> Task:
    if isinstance(estimator, type):
        raise TypeError(f"pass an estimator, {estimator.__name__}(), rather than its class")
    kind = get_tags(estimator).estimator_type if hasattr(estimator, "__sklearn_tags__") else None
    if kind not in ("regressor", "classifier"):
        raise TypeError(
            f"{type(estimator).__name__} is neither a scikit-learn regressor nor a classifier"
        )
    return "regression" if kind == "regressor" else "classification"
