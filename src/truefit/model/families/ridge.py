"""A linear model of any link, with an L2 penalty on its standardised coefficients."""

import numpy as np

from truefit.compute.compile import Array
from truefit.data.design import MemoryDesign
from truefit.linear_model import Ridge, RidgeCV
from truefit.model.families.generalised import Penalised, Penalty
from truefit.model.families.line import Line
from truefit.model.files.features import Partitioned
from truefit.model.interface.family import Fit, Settings
from truefit.model.interface.training import Training
from truefit.prose import notes
from truefit.solvers.glm.losses import Loss

_ALPHAS = np.logspace(-3, 5, 17)


class RidgeRegression(Penalised):
    """The best alpha is the noise over the slopes' size at any n, so a sample's serves all rows.

    For least squares on dense features, leave-one-out chooses it at the cost of no further fit.
    """

    name = "ridge"
    title = "ridge regression"
    for_quantities = True
    patience = 2

    def notes(self) -> list[str]:
        if self.problem.options.model != "linear":
            return []
        return [notes.ridge_stands_in(self.problem.rows, self.problem.features)]

    def fit(self, training: Training, settings: Settings) -> Fit:
        if not self._has_closed_form(training, settings):
            return super().fit(training, settings)
        ridge = Ridge(settings["alpha"]) if "alpha" in settings else RidgeCV(_ALPHAS)
        ridge.fit(*training.scaling.apply(training.X, training.y), training.weights)
        return self._least_squares(ridge, training)

    def fit_files(self, rows: Partitioned, fold: int, settings: Settings) -> Fit:
        if not self._has_closed_form(rows.training, settings):
            return super().fit_files(rows, fold, settings)
        ridge = Ridge(self.fit(rows.sample_without(fold), settings).settings["alpha"])
        ridge.fit_moments(rows.scaled_moments.without(fold))
        return self._least_squares(ridge, rows.training)

    def _has_closed_form(self, training: Training, settings: Settings) -> bool:
        return not (self.problem.classes or self.power(settings) or training.preparation.is_sparse)

    def _least_squares(self, ridge: Ridge | RidgeCV, training: Training) -> Fit:
        alpha = np.asarray(ridge.alpha_ if isinstance(ridge, RidgeCV) else ridge.alpha)
        line = Line.of_scaled(ridge.coef_, ridge.intercept_, training.scaling)
        return Fit({"alpha": float(alpha)}, self._bounded(line, training))

    def _alphas(self, loss: Loss, design: MemoryDesign) -> Array:
        return _ALPHAS[::-1]

    def _penalty(self, alpha: float, rows: float) -> Penalty:
        return alpha, 0.0
