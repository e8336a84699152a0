"""Metrics beside scikit-learn's, validation included. `--full` races every metric at each size."""

from functools import cache, partial

import numpy as np
import pandas as pd
import sklearn.metrics

import truefit.metrics
from benchmarks.race import OURS, Case

_VALUES = [
    "mean_squared_error",
    "r2_score",
    "mean_absolute_error",
    "mean_absolute_percentage_error",
    "root_mean_squared_error",
    "explained_variance_score",
    "max_error",
    "median_absolute_error",
]
_LABELS = [
    "confusion_matrix",
    "accuracy_score",
    "classification_report",
    "f1_score",
    "precision_recall_fscore_support",
    "balanced_accuracy_score",
    "matthews_corrcoef",
    "cohen_kappa_score",
]
_SCORES = [
    "roc_auc_score",
    "roc_curve",
    "precision_recall_curve",
    "average_precision_score",
    "log_loss",
    "brier_score_loss",
]
_OPTIONS = {"f1_score": {"average": "macro"}}


def values(rows):
    rng = np.random.default_rng(0)
    truth = rng.normal(100, 10, rows)
    return truth, truth + rng.normal(size=rows)


def labels(rows, names):
    rng = np.random.default_rng(0)
    truth, guess = rng.choice(names, (2, rows))
    return truth, np.where(rng.random(rows) < 0.8, truth, guess)


def scores(rows):
    rng = np.random.default_rng(0)
    chance = rng.random(rows)
    return (rng.random(rows) < chance).astype(int), chance


def _agreement(peer, answer):
    expected = peer()
    if isinstance(expected, str):
        return "same text" if answer == expected else "DIFFERENT text"
    if isinstance(expected, tuple):
        expected, answer = np.concatenate(expected), np.concatenate(answer)
    same = np.shape(answer) == np.shape(expected) and np.allclose(answer, expected, 1e-11, 0)
    return "agrees to 11 digits" if same else "DIFFERENT"


def _cases(group, names, data):
    for name in names:
        ours, peer = (
            partial(getattr(library, name), *data, **_OPTIONS.get(name, {}))
            for library in (truefit.metrics, sklearn.metrics)
        )
        yield Case(
            name,
            {OURS: ours, "scikit-learn": peer},
            partial(_agreement, cache(peer)),
            group,
        )


def cases(options):
    def first(count, names):
        return names if options.full else names[:count]

    scattered = np.array([-7, 3, 10, 404, 2024, 90210, 10**9])
    words = ["cat", "dog", "horse", "sheep", "zebra"]
    strings = [pd.Series(column) for column in labels(100_000, words)]
    yield from _cases("5,000,000 values", first(4, _VALUES), values(5_000_000))
    yield from _cases("1,000,000 labels, 0 to 9", first(3, _LABELS), labels(10**6, 10))
    yield from _cases("1,000,000 scattered labels", first(1, _LABELS), labels(10**6, scattered))
    yield from _cases("1,000,000 labels, 0 to 999", first(1, _LABELS), labels(10**6, 1000))
    yield from _cases("1,000,000 int8 labels", first(1, _LABELS), labels(10**6, np.int8(range(10))))
    yield from _cases("100,000 strings in a Series", ["classification_report"], strings)
    yield from _cases("1,000,000 scores", first(1, _SCORES), scores(10**6))
    yield from _cases("100 rows", first(2, _VALUES), values(100))
    yield from _cases("100 rows", first(3, _LABELS), labels(100, 3))
    yield from _cases("100 rows", first(2, _SCORES), scores(100))
