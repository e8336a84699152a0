"""Least squares, ridge regression, the lasso and generalised linear models.

The rest of `sklearn.linear_model` is here too, and loads on first use.
"""

from typing import TYPE_CHECKING

from truefit.lazy import hand_through, uncollected

if TYPE_CHECKING:
    import sklearn.linear_model as _theirs
    from sklearn.linear_model import *  # noqa: F403

with uncollected():
    from truefit.linear_model.generalised import SeparationWarning
    from truefit.linear_model.glm_summary import GLMSummary
    from truefit.linear_model.inference import Uncertainty
    from truefit.linear_model.lasso import ElasticNet, Lasso
    from truefit.linear_model.lasso_cv import ElasticNetCV, LassoCV
    from truefit.linear_model.lasso_paths import enet_path, lasso_path
    from truefit.linear_model.logistic import LogisticRegression
    from truefit.linear_model.logistic_cv import LogisticRegressionCV
    from truefit.linear_model.ordinary import LinearRegression
    from truefit.linear_model.ridge import Ridge
    from truefit.linear_model.ridge_cv import RidgeCV
    from truefit.linear_model.summary import Summary
    from truefit.linear_model.tweedie import GammaRegressor, PoissonRegressor, TweedieRegressor

__all__ = [
    "ElasticNet",
    "ElasticNetCV",
    "GLMSummary",
    "GammaRegressor",
    "Lasso",
    "LassoCV",
    "LinearRegression",
    "LogisticRegression",
    "LogisticRegressionCV",
    "PoissonRegressor",
    "Ridge",
    "RidgeCV",
    "SeparationWarning",
    "Summary",
    "TweedieRegressor",
    "Uncertainty",
    "enet_path",
    "lasso_path",
]
if TYPE_CHECKING:
    __all__ += _theirs.__all__

__getattr__ = hand_through(globals(), "sklearn.linear_model", RANSACRegressor=".ransac")
