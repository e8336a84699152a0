"""Validate, solve, store: the steps that the generalised linear models share."""

import warnings
from dataclasses import replace
from typing import ClassVar

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags

from truefit.compute.compile import Array
from truefit.data.design import Design
from truefit.data.inputs import require_fitted
from truefit.data.training import explaining_not_finite
from truefit.estimator.parameters import FLAG, Rule, whole
from truefit.estimator.pickling import Pickled
from truefit.estimator.twins import Twinned
from truefit.linear_model.glm_summary import GLMSummary, summarise
from truefit.phrases import listed
from truefit.solvers.glm.information import Information, information, robust_root
from truefit.solvers.glm.losses import Loss
from truefit.solvers.glm.problem import PROMISED_GAP, Coefficients, Problem
from truefit.solvers.glm.solve import solve
from truefit.solvers.result import Result, Status

MOST_SUMMARISED = 2048  # coefficients; an unpenalised fit of more keeps no covariance

SOLVERS = ("auto", "lbfgs", "newton-cd", "newton-cd-gram", "newton-cg", "newton-cholesky")
SHARED_RULES = {"fit_intercept": FLAG, "verbose": FLAG | whole(0)}


class SeparationWarning(ConvergenceWarning):
    """With no penalty, some columns predict some rows perfectly, and have no best coefficients."""


class GeneralisedModel(Twinned, Pickled):
    _rules: ClassVar[dict[str, Rule]]
    _penalty_advice: ClassVar[str]  # how to turn the penalty on, and off
    _no_penalty: ClassVar[str]
    _dispersed: ClassVar[bool] = False

    fit_intercept: bool
    tol: float
    max_iter: int
    coef_: Array

    def _problem(self, design: Design, loss: Loss) -> Problem:
        """With no penalty. The gap goes as the square of the gradient, which `tol` bounds."""
        gap = min(PROMISED_GAP / 10, max(self.tol**2, 1e-22))
        return Problem(
            design, loss, fit_intercept=bool(self.fit_intercept), gap=gap, max_iter=self.max_iter
        )

    def _solve(self, problem: Problem) -> Result[Coefficients]:
        with explaining_not_finite(problem.design):
            result = solve(problem)
        self._warn(result)
        self.gap_ = result.certificate
        self._information = None
        if np.any(problem.l1) or np.any(problem.l2):
            self._no_summary = (
                "a penalty pulls the coefficients towards zero, so their standard errors and "
                f"p-values would be wrong. Fit with {self._no_penalty}"
            )
        elif len(result.answer.unbounded):
            self._no_summary = f"{self._separation(result)}, so there is no best fit to test"
        elif result.status is not Status.SOLVED:
            self._no_summary = "the fit did not converge"
        elif result.answer.coef.size > MOST_SUMMARISED:
            self._no_summary = f"it is given for up to {MOST_SUMMARISED:,} coefficients"
        else:
            found = information(problem, result.answer, dispersed=self._dispersed)
            self._information = found._asdict()
        return result

    def _warn(self, result: Result[Coefficients]) -> None:
        if len(result.answer.unbounded):
            warnings.warn(
                f"With no penalty, {self._separation(result)}: the fit improves for ever as their "
                "coefficients grow, so the sizes of those mean nothing. Check that they do not "
                f"give the target away, or fit with {self._penalty_advice}.",
                SeparationWarning,
                stacklevel=5,
            )
        elif result.status is not Status.SOLVED:
            out_of_steps = result.status is Status.OUT_OF_ITERATIONS
            warnings.warn(
                f"Newton's method failed to converge after {result.iterations} iteration(s): the "
                f"objective may be {result.certificate:.1e} of itself above its optimum. "
                + ("Increase max_iter." if out_of_steps else "float64 can get no closer."),
                ConvergenceWarning,
                stacklevel=5,
            )

    def _column_names(self) -> list[str]:
        default = [f"x{j}" for j in range(self.n_features_in_)]
        return [str(name) for name in vars(self).get("feature_names_in_", default)]

    def _separation(self, result: Result[Coefficients]) -> str:
        names = self._column_names()
        columns = [names[j] for j in result.answer.unbounded]
        return f"some rows are perfectly separated by {listed(columns)}"

    def _summarise(
        self, title: str, ratio: str | None, rows: Problem | None, cov_type: str, level: float
    ) -> GLMSummary:
        """`rows` holds the training rows again, for robust errors."""
        require_fitted(self, "coef_")
        if self._information is None:
            raise ValueError(f"This fit has no summary: {self._no_summary}.")
        found = Information(**self._information)
        if cov_type not in ("nonrobust", "HC0", "HC3"):
            raise ValueError(f'cov_type must be "nonrobust", "HC0" or "HC3", not {cov_type!r}')
        if (cov_type == "nonrobust") != (rows is None):
            raise ValueError("the training X and y go with a robust cov_type: pass all, or none")
        if rows is None:
            root = found.root * np.sqrt(found.dispersion)
        else:
            if cov_type == "HC3" and rows.loss.outputs > 1:
                raise ValueError('HC3 is for two classes; with more, use cov_type="HC0"')
            _require_same_rows(rows, found)
            root = robust_root(rows, found, leave_out=cov_type == "HC3")
        classes = vars(self).get("classes_", ())
        names = self._column_names()
        return summarise(found, root, title, names, classes, ratio, cov_type, level)

    def __sklearn_is_fitted__(self) -> bool:
        return "coef_" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _require_same_rows(rows: Problem, found: Information) -> None:
    own = found.in_callers_units(found.theta)
    columns = len(found.scale)
    fit = Coefficients(own[:, :columns], own[:, columns:].sum(axis=1))
    with explaining_not_finite(rows.design):
        again = information(replace(rows, fit_intercept=own.shape[1] > columns), fit)
    if again.rows != found.rows or not np.isclose(again.deviance, found.deviance, 1e-6, 1e-9):
        raise ValueError("robust errors need the rows of the fit, and these are different")
