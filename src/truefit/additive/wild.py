"""Find the few targets that are no measurements: slips of the hand, and codes such as 99999.

An honest tail, however heavy, thins out by degrees. If it is Pareto's, the logarithm of the ratio
between neighbouring values is at most exponential, with a mean that Hill's (1975) estimator gives
from the values below. Wild values lie past a gap that this cannot explain.
"""

import numpy as np

from truefit.additive.link import Target
from truefit.additive.rows import Sample
from truefit.additive.smooths import CurveFit
from truefit.additive.terms import SlotTerms
from truefit.compute.compile import Array
from truefit.solvers.additive.smoothing import smooth

_MOST_ROWS = 3  # more are a population of their own, such as large claims
_FALSE_ALARMS = 0.01  # the chance of such a gap in Pareto's tail
_TAIL_ROWS = (10, 50)  # that show how heavy the tail is: a fifth of all, within these bounds
_LEAST_HARM = 0.25  # their sum of squares, over that of all the others


def wild_rows(sample: Sample, target: Target, fit: CurveFit) -> Array:
    """Rows whose targets are far from the others, or from the curves, for no reason that shows."""
    y = sample.y
    usual = np.quantile(y, 0.5, method="lower")
    # Rows at the median, such as those with no claim, say nothing of the tail. A light row may well
    # be noisy, and a heavy one is many that agree.
    counts = (y != usual) & (sample.weights <= _MOST_ROWS)
    roots = counts * np.sqrt(np.minimum(sample.weights, 1))
    far = _past_a_gap(roots * np.abs(y - usual))
    if not len(far):
        roots[fit.terms.knots.are_clipped(sample.features.dense)] = 0  # the curves stop short
        errors = roots * np.abs(y - target.means(fit.eta))
        worst = errors.argmax(keepdims=True)
        if errors[worst] > np.sqrt(_LEAST_HARM) * np.hypot.reduce(np.delete(errors, worst)):
            eta = smooth(fit.terms, target.response.without(worst), None, {}).eta
            errors = roots * np.abs(y - target.means(eta))  # it has pulled the curves off the rest
        far = _past_a_gap(errors)
    return far[:0] if len(far) > 1 and _are_foretold(fit.terms, far) else far


def _past_a_gap(distances: Array) -> Array:
    order = np.argsort(-distances, kind="stable")[: np.count_nonzero(distances)]
    logs = np.log(distances[order])
    squares = np.exp(2 * (logs - logs[:1]))
    for count in range(_MOST_ROWS, 0, -1):
        tame = logs[count:]
        rows = min(int(np.clip(len(tame) // 5, *_TAIL_ROWS)), len(tame) // 2)
        if rows <= _MOST_ROWS or squares[:count].sum() < _LEAST_HARM * squares[count:].sum():
            continue
        hill = (tame[:rows].sum() + 1) / rows - tame[rows]  # the 1 is for values that tie
        if logs[count - 1] - tame[0] > hill * rows * (_FALSE_ALARMS ** (-1 / rows) - 1):
            return order[:count]
    return order[:0]


def _are_foretold(terms: SlotTerms, rows: Array) -> bool:
    """Whether the columns that single out the others of these rows also pick the last."""
    marks = np.zeros(len(terms.weights))
    marks[rows] = 1
    target = Target.of_numbers(marks, terms.weights, 0)
    eta = smooth(terms, target.response.without(rows[-1:]), None, {}).eta
    return bool(target.means(eta)[rows[-1]] > 0.5)
