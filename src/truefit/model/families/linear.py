"""Least squares, logistic regression and the Tweedie regressions, with classical intervals."""

import math
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import linalg

from truefit.compute.compile import Array
from truefit.linear_model import LinearRegression
from truefit.linear_model.generalised import MOST_SUMMARISED
from truefit.model.families.generalised import Designs, Generalised, Standard
from truefit.model.families.line import ROUNDING, Line, without_noise
from truefit.model.features.preparation import Preparation
from truefit.model.files.features import Partitioned
from truefit.model.interface.family import Covariance, Fit, Settings
from truefit.model.interface.predictor import Arrays
from truefit.model.interface.training import Training
from truefit.model.prediction.intervals import classical_arrays
from truefit.prose import notes
from truefit.solvers.glm.information import information, robust_root
from truefit.solvers.glm.losses import Tweedie
from truefit.solvers.glm.problem import Coefficients, Problem
from truefit.solvers.glm.solve import solve
from truefit.solvers.result import Status

_MOST_ROOT_FEATURES = 1000  # classical prediction intervals take a square matrix of this size
_MOST_NAMED = 4  # features in a note
_LEAST_ROWS_A_FEATURE = 2  # with fewer, any classes can be separated (Cover 1965)
_WEAK_PRIOR = 1 / 2.5**2  # the precision of an indicator's coefficient (Gelman et al. 2008)
_MEASURED_SHARE = 1 / 4**2  # of that, for a standardised number, whose effect can be far larger


class Unpenalised(Generalised):
    """Maximum likelihood. Where that has no answer, as with separated classes, a weak prior."""

    name = "linear"
    title = "linear model"
    stiffer = "ridge"
    takes_words = False

    @property
    def in_place(self) -> bool:
        return self._is_least_squares({})

    @classmethod
    def describe(cls, settings: Settings, classes: int) -> str:
        title = cls.full_title(settings.get("power", 0.0), classes)
        return f"{title} with a weak penalty" if "alpha" in settings else title

    def _is_least_squares(self, settings: Settings) -> bool:
        return not (self.problem.classes or self.power(settings))

    def stand_in(self) -> str | None:
        """Least squares that was asked for by name has an answer at any width."""
        problem = self.problem
        coefficients = (problem.features + 1) * max(problem.classes - 1, 1)
        wide = problem.rows < _LEAST_ROWS_A_FEATURE * coefficients
        if problem.words or (wide and (problem.automatic or not self.in_place)):
            return "ridge"
        return None

    def fit(self, training: Training, settings: Settings) -> Fit:
        if not self._is_least_squares(settings):
            return super().fit(training, settings)
        estimator = LinearRegression().fit(training.X, training.y, training.weights)
        return self._least_squares(estimator, training)

    def fit_files(self, rows: Partitioned, fold: int, settings: Settings) -> Fit:
        if not self._is_least_squares(settings):
            return super().fit_files(rows, fold, settings)
        estimator = LinearRegression().fit_moments(rows.moments.without(fold))
        return self._least_squares(estimator, rows.training)

    def _least_squares(self, estimator: LinearRegression, training: Training) -> Fit:
        noise = ROUNDING * np.ptp(training.y)
        slopes = without_noise(estimator.coef_, noise / training.preparation.magnitudes())
        line = Line.of(slopes, without_noise(estimator.intercept_, noise))
        return Fit(
            {},
            self._bounded(line, training),
            covariance=partial(_classical_covariance, estimator),
            intervals=partial(_classical_intervals, estimator),
        )

    def _fit(self, rows: Designs, settings: Settings) -> Fit:
        """A fit that needed the prior gives its "alpha", so that refits have it too."""
        standard = rows.standard
        shares = np.where(standard.scaling.scales == 1, 1.0, _MEASURED_SHARE)
        problem = Problem(rows.whole, standard.loss, settings.get("alpha", 0.0) * shares)
        result = solve(problem)
        unbounded = result.answer.unbounded.tolist()
        remarks = []
        if unbounded or result.status is not Status.SOLVED:
            remarks.append(notes.weak_prior(_names(rows.training.preparation, unbounded)))
            settings = settings | {"alpha": _WEAK_PRIOR}
            problem = replace(problem, l2=_WEAK_PRIOR * shares)
            result = solve(problem)
        weighted = self.problem.options.weight is not None
        return replace(
            self._kept(rows, result, settings),
            notes=remarks,
            covariance=partial(_wald_covariance, standard, problem, result.answer, weighted),
        )


def _names(preparation: Preparation, positions: list[int]) -> list[str]:
    """Of these features or, if they are many, of their columns."""
    features = [preparation.features[at] for at in positions if preparation.features]
    few = len(features) <= _MOST_NAMED
    return list(dict.fromkeys(each.name if few else each.column for each in features))


def _classical_covariance(estimator: LinearRegression) -> Covariance:
    entries = len(estimator.coef_) + 1
    try:
        known = estimator.uncertainty()
    except ValueError:  # no rows are left over to measure the error, or no factor was formed
        return Covariance(np.zeros((entries, 1)), 1.0, np.zeros(entries, bool))
    root = linalg.block_diag(math.sqrt(known.level), known.root)
    root[0, 1:] = -known.means @ known.root
    estimable = (
        np.ones(entries, bool) if root.shape[1] == entries else estimator.summary().estimable
    )
    return Covariance(known.sigma[0] * root, known.degrees_of_freedom, estimable)


def _classical_intervals(estimator: LinearRegression) -> Arrays | None:
    if len(estimator.coef_) > _MOST_ROOT_FEATURES:
        return None
    try:
        return classical_arrays(estimator.uncertainty())
    except ValueError:
        return None


def _wald_covariance(
    standard: Standard, problem: Problem, answer: Coefficients, weighted: bool
) -> Covariance | None:
    """With the prior, Laplace's approximation. A quantity's dispersion is Pearson's estimate.

    Classes have no dispersion to take up the unit of their weights, so they take the sandwich.
    """
    if problem.loss.outputs > 1 or answer.coef.size > MOST_SUMMARISED:
        return None
    dispersed = isinstance(problem.loss, Tweedie)
    found = information(problem, answer, dispersed=dispersed)
    robust = weighted and not dispersed and not np.any(problem.l2)
    theta_root = robust_root(problem, found, leave_out=False) if robust else found.root
    scaled = _with_prior(found.in_callers_units(theta_root)[0], problem.l2)
    slopes, intercept = standard.scaling.restore(scaled[:-1].T, scaled[-1])
    root = math.sqrt(found.dispersion) * np.vstack([intercept, slopes.T])
    return Covariance(root, math.inf, np.roll(found.estimable[0], 1))


def _with_prior(root: Array, precision: Array | float) -> Array:
    """The root of (H + precision)⁻¹ from that of H⁻¹. The last row, the intercept's, has none."""
    inner = np.eye(root.shape[1]) + (precision * root[:-1].T) @ root[:-1]
    return np.asarray(linalg.solve_triangular(np.linalg.cholesky(inner), root.T, lower=True).T)
