"""What the rows say of an unpenalised fit's precision: its Fisher information, and its sandwich."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import special

from truefit.compute.compile import Array
from truefit.compute.threads import serial_blas
from truefit.data.centring import Centring
from truefit.data.design import MemoryDesign
from truefit.solvers.glm.coordinates import Coordinates
from truefit.solvers.glm.factor import HessianFactor
from truefit.solvers.glm.losses import Loss, Tweedie
from truefit.solvers.glm.objective import Objective, linear_predictor
from truefit.solvers.glm.problem import Coefficients, Problem

_BLOCK_VALUES = 1 << 18
_INVOLVED = 1e-6  # a column's share in a dependence, below which it is rounding


class Information(NamedTuple):
    """Plain values. Arrays have theta's first two axes; see `coordinates.py`."""

    theta: Array
    root: Array  # with a dispersion of 1, theta's covariance is root root'
    estimable: Array  # in the caller's coordinates
    shift: Array
    scale: Array
    rows: int
    rank: int
    deviance: float
    dispersion: float
    log_likelihood: float

    def in_callers_units(self, values: Array) -> Array:
        """Theta, or its root, as the coefficients of X and then the intercept."""
        columns = len(self.scale)
        values = np.moveaxis(values, 1, -1).copy()
        values[..., :columns] *= self.scale
        values[..., columns:] -= (values[..., :columns] @ self.shift)[..., None]
        return np.moveaxis(values, -1, 1)


def information(problem: Problem, fit: Coefficients, *, dispersed: bool = False) -> Information:
    """If the model is `dispersed`, its dispersion is Pearson's estimate, and otherwise 1."""
    loss = problem.loss
    if isinstance(loss, Tweedie):
        loss = replace(loss, curvature="expected")
    coordinates = Coordinates.of(problem)
    objective = Objective(problem.design, loss, coordinates)
    point = objective.evaluate(coordinates.to_theta(fit))
    with serial_blas():
        hessian = objective.hessian()
        factor = HessianFactor.of(objective, hessian)
        root = factor.root()
    root = root.reshape(*objective.shape, root.shape[1])
    rank = root.shape[2]
    if loss.outputs > 1:
        rank -= coordinates.width  # the classes' common shift
    found = Information(
        point.theta,
        root,
        np.ones(objective.shape, bool),
        *coordinates.centring,
        objective.totals.rows,
        rank,
        deviance=2 * max(point.value, 0.0),
        dispersion=1.0,
        log_likelihood=-point.value,
    )
    if factor.flat.size:
        found = found._replace(estimable=_estimable(found, factor.flat, hessian.diagonal()))
    return _with_likelihood(problem, loss, found, dispersed) if isinstance(loss, Tweedie) else found


def _estimable(found: Information, flat: Array, diagonal: Array) -> Array:
    """Which coefficients no flat direction moves."""
    sizes = np.abs(flat) * np.sqrt(np.where(diagonal > 0, diagonal, 1.0))[:, None]
    moves = (flat * (sizes > _INVOLVED * sizes.max(axis=0))).reshape(*found.theta.shape, -1)
    # The intercept's move is a sum, whose terms may cancel to rounding.
    terms = found._replace(shift=-np.abs(found.shift)).in_callers_units(np.abs(moves))
    return np.asarray((np.abs(found.in_callers_units(moves)) <= _INVOLVED * terms).all(axis=2))


def _with_likelihood(
    problem: Problem, loss: Tweedie, found: Information, dispersed: bool
) -> Information:
    """The log-likelihood is that of the exact fit, less the deviance over twice the dispersion."""
    design = problem.design.centred(Centring(found.shift, found.scale))
    dispersion = 1.0
    if dispersed:
        pearson = design.map_reduce(partial(_pearson, loss, found.theta))
        dispersion = pearson / (found.rows - found.rank) if found.rows > found.rank else np.nan
    # For normal errors, the usual figure takes the variance that makes it greatest.
    fitted = found.deviance / found.rows if loss.power == 0 and not loss.log_link else dispersion
    with np.errstate(all="ignore"):
        exact = design.map_reduce(partial(_saturated_likelihood, loss.power, fitted))
        likelihood = exact - np.divide(found.deviance, 2 * fitted)
    return found._replace(dispersion=dispersion, log_likelihood=float(likelihood))


def _pearson(loss: Tweedie, theta: Array, design: MemoryDesign) -> float:
    design = design.present()
    weights = design.row_weights
    _, slopes, curvature = loss.derivatives(design.y, weights, linear_predictor(design, theta))
    return float((slopes**2 / curvature).sum())


def _saturated_likelihood(power: float, dispersion: float, design: MemoryDesign) -> float:
    """NaN for the powers whose density has no closed form. Weights are precisions."""
    design = design.present()
    y, weights = design.y, design.row_weights
    if power == 1 and dispersion == 1:
        y, weights = y[y > 0], weights[y > 0]
        return float(weights @ (y * np.log(y) - y - special.gammaln(y + 1)))
    shapes = weights / dispersion
    if power == 2:
        return float((shapes * np.log(shapes) - shapes - special.gammaln(shapes) - np.log(y)).sum())
    if power in (0, 3):
        return float(np.log(shapes / (2 * np.pi * y**power)).sum() / 2)
    return np.nan


def robust_root(problem: Problem, found: Information, *, leave_out: bool) -> Array:
    """As `Information.root`, for the sandwich covariance (White 1982), which has no dispersion.

    With `leave_out`, each row's score is taken as if the fit had not seen it: HC3, in place of HC0.
    """
    design = problem.design.centred(Centring(found.shift, found.scale))
    loss = problem.loss
    if isinstance(loss, Tweedie):
        loss = replace(loss, curvature="observed")
    summarise = partial(_sandwich, loss, found, leave_out)
    bread, meat = design.map_reduce(summarise, block_rows=_BLOCK_VALUES // found.theta.size + 1)
    variances, axes = np.linalg.eigh(meat)
    return np.asarray(found.root @ np.linalg.solve(bread, axes * np.sqrt(np.maximum(variances, 0))))


def _sandwich(loss: Loss, found: Information, leave_out: bool, design: MemoryDesign) -> Array:
    """The observed Hessian and the scores' products, on axes where the information is 1."""
    design = design.present()
    weights = design.row_weights
    size = found.root.shape[2]
    y = design.y.astype(np.intp if loss.outputs > 1 else np.float64)
    _, slopes, curvature = loss.derivatives(y, weights, linear_predictor(design, found.theta))
    without_offset = replace(design, offset=None)
    whitened = np.array([linear_predictor(without_offset, own.T) for own in found.root])
    scores = np.einsum("kn,kan->an", slopes, whitened)
    if loss.outputs > 1:
        return np.array([np.eye(size) * design.rows / found.rows, scores @ scores.T])
    bread = (whitened[0] * curvature) @ whitened[0].T
    if leave_out:
        if isinstance(loss, Tweedie):
            eta = linear_predictor(design, found.theta)
            curvature = replace(loss, curvature="expected").derivatives(y, weights, eta).curvature
        free = 1 - curvature[0] * np.square(whitened[0]).sum(axis=0)
        if free.min(initial=1.0) < 1e-8:
            raise ValueError(
                "HC3 is undefined here: some row is alone in determining a coefficient"
            )
        scores /= free
    return np.array([bread, scores @ scores.T])
