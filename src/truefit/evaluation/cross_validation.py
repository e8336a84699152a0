"""`evaluate`: plan the folds, fit them, score the predictions, and look for reasons to doubt."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from sklearn import get_config
from sklearn.utils import get_tags

from truefit.compute.compile import Array
from truefit.compute.progress import progress_bar
from truefit.compute.threads import serial_blas
from truefit.evaluation.columns import column_names, indexable, row_count
from truefit.evaluation.copies import Copies, find_copies
from truefit.evaluation.findings.data import Sample, judge_copies
from truefit.evaluation.findings.outcome import judge_fits, judge_scores
from truefit.evaluation.fitting import Fitted, Job, fit_fold
from truefit.evaluation.folds import Plan, join, plan_folds
from truefit.evaluation.measures import choose_measures
from truefit.evaluation.predictions import (
    Predictions,
    concatenate,
    offered,
    positive_class,
    trivial,
)
from truefit.evaluation.result import Evaluation, Finding, Task
from truefit.evaluation.scoring import Scored, score, seed_of
from truefit.evaluation.target import Target, read_groups, refuse_dask

Progress = bool | Callable[[int, int], Any] | None


def evaluate(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    cv: Any = None,
    groups: Any = None,
    metrics: Any = None,
    threshold: float | None = None,
    pos_label: Any = None,
    importance: bool = False,
    random_state: Any = 0,
    n_jobs: int | None = None,
    progress: Progress = None,
) -> Evaluation:
    """Cross-validate any scikit-learn regressor or classifier, and say how far to trust the score.

    Parameters
    ----------
    estimator : cloned for each fold, and itself left as it is.
    cv : a number of shuffled folds (5 by default), a splitter, or (train, test) pairs.
    groups : a label for each row. Our folds keep each group together; a splitter is given them.
    metrics : names, functions of (y_true, y_pred), or a dictionary of either. They come first,
        and every other fitting metric follows.
    threshold : adds `thresholded_ape` with this threshold.
    pos_label : of two classes, the one that precision, recall and F1 are about; else the last.
    importance : whether to measure how much each column matters, by shuffling it.
    random_state : seeds the folds and the intervals.
    n_jobs : folds to fit at once, through joblib.
    progress : True for a bar, or a function called with (folds done, all folds).

    Examples
    --------
    >>> from truefit.datasets import load_diabetes
    >>> from truefit.linear_model import LinearRegression
    >>> result = evaluate(LinearRegression(), *load_diabetes(return_X_y=True))
    >>> round(result.scores["r2"].value, 1), result.findings
    (0.5, [])
    """
    study = Study.of([estimator], X, y, cv, groups, pos_label, random_state)
    return study.run(estimator, metrics, threshold, importance, n_jobs, progress).evaluation


@dataclass(frozen=True)
class Study:
    """The data and its folds, which any number of estimators can share."""

    X: Any
    target: Target
    plan: Plan
    copies: Copies | None
    together: Array | None  # groups and copies
    positive: int
    seed: int

    @classmethod
    def of(
        cls, estimators: list[Any], X: Any, y: Any, cv: Any, groups: Any, pos_label: Any, seed: Any
    ) -> "Study":
        refuse_dask(X=X, y=y, groups=groups)
        if len(tasks := set(map(_task, estimators))) > 1:
            raise ValueError("cannot compare regressors with classifiers")
        X, target, seed = indexable(X), Target.read(y, tasks.pop()), seed_of(seed)
        rows = len(target.values)
        if row_count(X) != rows:
            raise ValueError(f"X has {row_count(X):,} rows, but y has {rows:,}")
        if target.labels is not None and len(target.labels) < 2:
            raise ValueError(f"y has only one class, {target.labels.tolist()[0]!r}")
        positive, copies = positive_class(target, pos_label), find_copies(X, target.values)
        numbered = None if groups is None else read_groups(groups, rows)
        together = join(numbered, None if copies is None else copies.sets)
        plan = plan_folds(X, target, cv, groups, together, np.random.default_rng(seed))
        return cls(X, target, plan, copies, together, positive, seed)

    def run(
        self,
        estimator: Any,
        metrics: Any,
        threshold: float | None,
        importance: bool,
        n_jobs: int | None,
        progress: Progress,
    ) -> Scored:
        # A mistake in the metrics should not wait for the fits.
        choose_measures(metrics, threshold, self.target, offered(True, True), self.positive)
        fits = self._fit(estimator, importance, n_jobs, progress)
        rows, folds, order = self._tested
        made = concatenate([fit.test for fit in fits]).at(order)
        measures = choose_measures(metrics, threshold, made.truth, made.available, self.positive)
        distinct = 1 + np.count_nonzero(rows[1:] != rows[:-1])
        repeated = rows if distinct < len(rows) else None
        units = repeated if self.plan.units is None else self.plan.units[rows]
        scored = score(made, self._baseline(made, fits, distinct), measures, units, self.seed + 1)
        result = scored.evaluation
        result.n_rows, result.method = int(distinct), self.plan.method
        result.rows, result.folds, result.importance = rows, folds, self._importance(fits)
        result.findings = self._findings(result, made, fits)
        return scored

    def _fit(self, estimator: Any, importance: bool, n_jobs: Any, progress: Any) -> list[Fitted]:
        splits, pairwise = self.plan.splits, get_tags(estimator).input_tags.pairwise
        job = Job(
            estimator, self.positive, len(splits), pairwise, importance, self.seed, get_config()
        )
        tasks = (
            delayed(fit_fold)(job, self.X, self.target, self.together, split, number)
            for number, split in enumerate(splits)
        )
        report, fits = progress if callable(progress) else lambda done, total: None, []
        report(0, len(splits))
        with progress_bar("Folds", len(splits), progress is True) as advance:
            for fit in Parallel(n_jobs, return_as="generator" if progress else "list")(tasks):
                fits.append(fit)
                advance(1)
                report(len(fits), len(splits))
        return fits

    @cached_property
    def _tested(self) -> tuple[Array, Array, Array]:
        """The tested rows in rising order, their folds, and where they are among the folds' own."""
        tests = [split.test for split in self.plan.splits]
        rows = np.concatenate(tests)
        order = rows.argsort(kind="stable")
        return rows[order], np.repeat(np.arange(len(tests)), list(map(len, tests)))[order], order

    def _baseline(self, made: Predictions, fits: list[Fitted], distinct: Any) -> Predictions:
        """Where rows are held back for good, the baseline may know only what the model knew.

        Elsewhere it knows all rows, since what is left after a fold leans away from that fold.
        """
        rows = len(self.target.values)
        if distinct == rows:
            return trivial(made, self.target)
        parts = [
            trivial(fit.test, self.target.at(split.train(rows)))
            for fit, split in zip(fits, self.plan.splits, strict=True)
        ]
        return replace(concatenate(parts).at(self._tested[2]), truth=made.truth)

    def _importance(self, fits: list[Fitted]) -> dict[str, float] | None:
        measured = [fit.importance for fit in fits if fit.importance is not None]
        if not measured:
            return None
        pairs = zip(column_names(self.X), np.mean(measured, axis=0).tolist(), strict=True)
        return dict(sorted(pairs, key=lambda pair: -pair[1]))

    @cached_property
    def _sample(self) -> Sample:
        return Sample.of(self.X, self.target, self.copies, self.seed)

    @serial_blas()
    def _findings(self, result: Evaluation, made: Predictions, fits: list[Fitted]) -> list[Finding]:
        notes = [fit.notes for fit in fits]
        reads_coefficients = self.target.labels is None and notes[-1].linear
        found = [
            self._sample.leak,
            judge_copies(self.copies, self.plan.splits),
            *judge_scores(result, self.target, len(fits), len(self._sample.rows)),
            *judge_fits(result, made, self.target, notes),
            self._sample.collinear if reads_coefficients else None,
        ]
        return [finding for finding in found if finding is not None]


def _task(estimator: Any) -> Task:
    if isinstance(estimator, type):
        raise TypeError(f"pass an estimator, {estimator.__name__}(), rather than its class")
    kind = get_tags(estimator).estimator_type if hasattr(estimator, "__sklearn_tags__") else None
    if kind not in ("regressor", "classifier"):
        raise TypeError(
            f"{type(estimator).__name__} is neither a scikit-learn regressor nor a classifier"
        )
    return "regression" if kind == "regressor" else "classification"
