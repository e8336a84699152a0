"""Least squares in exact rational arithmetic: slow, and obviously right."""

from fractions import Fraction

import numpy as np


def exactly(values):
    return np.vectorize(Fraction, otypes=[object])(np.asarray(values, np.float64))


def least_squares(X, y, weights=None, alpha=0.0, intercept=True):
    """(coef, intercept). A vanishing penalty picks the shortest of equally good solutions."""
    X, y = exactly(X), exactly(y)
    w = exactly(np.ones(len(y)) if weights is None else weights)
    x_mean, y_mean = (w @ X / w.sum(), w @ y / w.sum()) if intercept else (0 * X[0], 0)
    X, y = X - x_mean, y - y_mean
    penalty = np.eye(X.shape[1], dtype=object) * (Fraction(alpha) or Fraction(1, 2**300))
    coef = solve((X.T * w) @ X + penalty, (X.T * w) @ y)
    return coef.astype(float), float(y_mean - x_mean @ coef)


def solve(matrix, right):
    """For a positive definite matrix of fractions."""
    system = np.column_stack([matrix, right])
    for i in range(len(system)):
        system[i] /= system[i, i]
        for other in set(range(len(system))) - {i}:
            system[other] -= system[other, i] * system[i]
    return system[:, -1]
