"""The shapes that a number's effect is made of, as values at its knots.

`points` are the knots, of which the outer two are limits, and `masses` their weights of rows.
"""

import numpy as np

from truefit.compute.compile import Array

_TOP = 0.99  # the quantile that shows how long a tail is
_SKEWED = 3.0  # its distance from the least value, over the mean's
_NEGLIGIBLE = 1e-12  # of the largest eigenvalue


def unskewed(points: Array, masses: Array) -> Array:
    """If the upper tail is long, a shifted logarithm that puts the mean halfway along it."""
    x = (points - points[1]) / (points[-2] - points[1])
    mean = np.average(x, weights=masses)
    top = np.interp(_TOP, np.cumsum(masses) / masses.sum(), x)
    if len(points) < 7 or not top > _SKEWED * mean > 0:
        return points
    logs = np.log(np.maximum(x, 0) + mean**2 / (top - 2 * mean))
    logs[0] += x[0] * (logs[-1] - logs[-2]) / (x[-1] - x[-2])  # the gentlest of its slopes
    return np.asarray(logs)


def line_basis(points: Array, masses: Array) -> Array:
    """The standardised value at each knot."""
    scaled = (points - points[1]) / (points[-1] - points[0])  # whose squares cannot overflow
    centred = scaled - np.average(scaled, weights=masses)
    return np.asarray(centred / np.sqrt(np.average(centred**2, weights=masses)))


def curve_basis(line: Array, masses: Array) -> Array:
    """The basis at the knots. The prior is a random walk along the knots, less its line."""
    if len(line) < 5:  # two values, and the limits
        return np.empty((len(line), 0))
    shares = masses / masses.sum()
    along = knot_positions(line)
    covariance = -np.abs(along[:, None] - along)  # generalised: it holds once the mean is taken out
    inner = np.clip(line, line[1], line[-2])
    off_line = (
        np.eye(len(line)) - shares - np.outer(inner, shares * line) / (shares @ (inner * line))
    )
    covariance = off_line @ covariance @ off_line.T
    roots = np.sqrt(shares)
    variances, vectors = np.linalg.eigh(roots[:, None] * covariance * roots)
    kept = variances > max(1e-6 * variances[-1], _NEGLIGIBLE)
    scales = np.sqrt(variances[kept] * variances[kept].sum())
    return np.asarray(covariance @ (roots[:, None] * vectors[:, kept]) / scales)


def knot_positions(points: Array) -> Array:
    """From 0 to 1 over the inner knots: the mean of a knot's rank and its value."""
    inner = points[1:-1]
    along = np.linspace(0, 0.5, len(inner)) + (inner - inner[0]) / (2 * np.ptp(inner))
    return np.r_[0.0, along, 1.0]


def principal_axes(X: Array) -> Array:
    """The right singular vectors that count, from the smaller Gram matrix."""
    wide = X.shape[1] > len(X)
    squares, vectors = np.linalg.eigh(X @ X.T if wide else X.T @ X)
    kept = squares > _NEGLIGIBLE * squares.max(initial=0)
    return np.asarray(X.T @ vectors[:, kept] / np.sqrt(squares[kept]) if wide else vectors[:, kept])
