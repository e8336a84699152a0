"""A linear model of any link, with an L1 penalty that keeps only some of its features."""

import numpy as np

from truefit.compute.compile import Array
from truefit.data.design import MemoryDesign
from truefit.model.families.generalised import Penalised, Penalty
from truefit.solvers.glm.losses import Loss

_STEPS = np.logspace(0, -5, 51)  # shares of the least alpha that keeps no feature


class Lasso(Penalised):
    """Alpha stands beside the mean of the losses, as in glmnet (Friedman et al. 2010)."""

    name = "lasso"
    title = "lasso"
    patience = 6

    def _alphas(self, loss: Loss, design: MemoryDesign) -> Array:
        weights = design.row_weights
        outputs = loss.outputs
        targets = design.y[:, None] if outputs == 1 else np.eye(outputs)[design.y]
        residuals = targets - np.average(targets, axis=0, weights=weights)
        gradient = design.rmatvec(residuals * weights[:, None]) / weights.sum()
        return (float(np.abs(gradient).max()) or 1.0) * _STEPS

    def _penalty(self, alpha: float, rows: float) -> Penalty:
        return 0.0, alpha * rows
