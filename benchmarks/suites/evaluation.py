"""`evaluate`, intervals and findings included, beside scikit-learn's bare `cross_validate`."""

from functools import partial

import numpy as np
import pandas as pd
from sklearn import linear_model, svm
from sklearn.model_selection import KFold, cross_validate

import truefit
from benchmarks import data
from benchmarks.race import OURS, Case
from truefit.linear_model import LinearRegression
from truefit.svm import SVC


def judge(answer):
    if isinstance(answer, dict):
        return f"score {answer['test_score'].mean():.4f}"
    score = answer.scores[answer.headline]
    return f"score {score.value:.4f} ({score.low:.4f} to {score.high:.4f})"


def case(name, X, y, cv=None):
    """The peer gets its default, unshuffled folds, which are its quickest."""
    numbers = y.dtype.kind == "f"
    ours = LinearRegression() if numbers else SVC()
    theirs = linear_model.LinearRegression() if numbers else svm.SVC()
    contenders = {
        OURS: partial(truefit.evaluate, ours, X, y, cv=cv),
        "scikit-learn": partial(cross_validate, theirs, X, y, cv=cv),
    }
    return Case(name, contenders, judge, "evaluate")


def cases(options):
    for rows, columns in ((500, 10), (20_000, 20)):
        yield case(f"{rows:,} x {columns}", *data.linear(rows, columns))
    for rows, columns, classes in ((150, 4, 3), (500, 10, 2)):
        X, y = data.linear(rows, columns)
        yield case(f"SVC, {rows} x {columns}", X, y.argsort().argsort() * classes // rows)
    X, y = data.linear(1_000_000, 20)
    yield case("1,000,000 x 20", X, y)
    if options.full:
        yield case("1,000,000 x 20, a frame", pd.DataFrame(X).add_prefix("x"), y)
        yield case("1,000,000 x 20, whole numbers", np.rint(X), y)
        yield case("1,000,000 x 20, a splitter", X, y, KFold(5, shuffle=True, random_state=0))
        yield case("50,000 x 200", *data.linear(50_000, 200))
