"""How good an answer is, recomputed in float64 from public attributes, for every contender."""

from collections.abc import Iterator
from itertools import combinations
from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import pairwise_kernels


def _array(matrix: Any) -> np.ndarray:
    return matrix.toarray() if sparse.issparse(matrix) else np.asarray(matrix, np.float64)


def machines(model: Any, y: np.ndarray, weights: Any = None) -> Iterator[tuple[np.ndarray, ...]]:
    """For each machine: its rows, and their targets, betas, lower bounds and upper bounds."""
    y, costs = np.asarray(y), model.C * (np.ones(len(y)) if weights is None else weights)
    dual = np.zeros((model.dual_coef_.shape[0], len(y)))
    dual[:, model.support_] = _array(model.dual_coef_)
    if not hasattr(model, "classes_"):
        yield np.arange(len(y)), y, dual[0], -costs, costs
        return
    factors = np.ones(len(model.classes_)) if model.class_weight is None else model.class_weight_
    for i, j in combinations(range(len(model.classes_)), 2):
        rows = np.flatnonzero((y == model.classes_[i]) | (y == model.classes_[j]))
        first = y[rows] == model.classes_[i]
        signs = np.where(first, 1.0, -1.0) * (-1 if len(model.classes_) == 2 else 1)
        ends = signs * costs[rows] * np.where(first, factors[i], factors[j])
        beta = np.where(first, dual[j - 1, rows], dual[i, rows])
        yield rows, signs, beta, np.minimum(ends, 0), np.maximum(ends, 0)


def _losses(errors: np.ndarray, low: np.ndarray, high: np.ndarray, epsilon: float) -> float:
    return float(high @ np.maximum(errors - epsilon, 0) + low @ np.minimum(errors + epsilon, 0))


def _require_feasible(beta: np.ndarray, low: np.ndarray, high: np.ndarray) -> None:
    slack = 1e-6 * (high - low)
    assert ((low - slack <= beta) & (beta <= high + slack)).all(), "a beta is out of bounds"
    assert abs(beta.sum()) <= 1e-6 * np.abs(beta).sum(), "the betas do not sum to zero"


def duality_gap(model: Any, X: Any, y: np.ndarray, weights: Any = None) -> float:
    """The worst relative gap between a linear machine's primal and dual objectives."""
    gaps, epsilon, coefs = [], getattr(model, "epsilon", 0.0), _array(model.coef_)
    for k, (rows, targets, beta, low, high) in enumerate(machines(model, y, weights)):
        _require_feasible(beta, low, high)
        w, part = coefs[k], X[rows]
        primal = w @ w / 2 + _losses(targets - part @ w - model.intercept_[k], low, high, epsilon)
        pull = beta @ (part if sparse.issparse(part) else part - part.mean(axis=0))
        dual = (targets - targets.mean()) @ beta - epsilon * np.abs(beta).sum() - pull @ pull / 2
        gaps.append((primal - dual) / primal if primal else 0.0)
    return max(gaps)


def hinge_objective(model: Any, X: Any, y: np.ndarray) -> float:
    """Of any two-class linear model, with the intercept not penalised."""
    w, signs = _array(model.coef_)[0], np.where(y == model.classes_[1], 1.0, -1.0)
    return float(
        w @ w / 2 + model.C * np.maximum(1 - signs * (X @ w + model.intercept_[0]), 0).sum()
    )


def kernel_values(model: Any, gamma: float, A: Any, B: Any) -> np.ndarray:
    if model.kernel == "rbf" and not sparse.issparse(A) and A.shape[1] <= 10:
        return np.exp(-gamma * cdist(A, B, "sqeuclidean"))
    if model.kernel == "poly":
        return (gamma * _array(A @ B.T) + model.coef0) ** model.degree
    return pairwise_kernels(A, B, model.kernel, filter_params=True, gamma=gamma, coef0=model.coef0)


def violation(model: Any, X: Any, y: np.ndarray, weights: Any = None, most: int = 60) -> float:
    """The most that any pair of rows breaks the optimality conditions by, in `most` machines."""
    seen = X if weights is None else X[weights > 0]
    variance = seen.multiply(seen).mean() - seen.mean() ** 2 if sparse.issparse(X) else seen.var()
    scale = 1 / X.shape[1] / variance if variance else 1.0
    gamma = {"scale": scale, "auto": 1 / X.shape[1]}.get(model.gamma, model.gamma)
    worst, epsilon = 0.0, getattr(model, "epsilon", 0.0)
    everything = list(machines(model, y, weights))
    for rows, targets, beta, low, high in everything[:: len(everything) // most + 1]:
        _require_feasible(beta, low, high)
        support, residual = np.flatnonzero(beta), targets.astype(np.float64)
        for part in np.array_split(np.arange(len(rows)), len(rows) * len(support) // 2**23 + 1):
            if len(support):
                residual[part] -= (
                    kernel_values(model, gamma, X[rows[part]], X[rows[support]]) @ beta[support]
                )
        slack = 1e-12 * (high - low)
        gains = (residual - np.where(beta >= 0, epsilon, -epsilon))[beta < high - slack]
        losses = (residual - np.where(beta > 0, epsilon, -epsilon))[beta > low + slack]
        worst = float(np.maximum(worst, gains.max() - losses.min()))  # NaN stays
    return worst


def correct_digits(coef: np.ndarray, X: Any, y: np.ndarray, alpha: float = 0.0) -> float:
    """How many digits of the fitted values a further, QR, step of least squares leaves alone."""
    centred, coef = _array(X) - _array(X).mean(axis=0), np.asarray(coef, np.float64)
    scale = np.sqrt(np.square(centred).sum(axis=0) + alpha + 1e-300)
    design = np.vstack([centred / scale, np.diag(np.sqrt(alpha) / scale)])
    left = np.append(y - y.mean() - centred @ coef, -np.sqrt(alpha) * coef)
    step = np.linalg.lstsq(design, left, rcond=1e-12)[0]
    return float(-np.log10(np.abs(step).max() / np.abs(coef * scale).max() + 1e-16))
