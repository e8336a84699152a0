import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from statsmodels.stats.outliers_influence import variance_inflation_factor

from truefit.linear_model import LinearRegression


def sample(rows):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 3)) @ [[1, 0.8, 0], [0, 1, 50], [0, 0, 100]] + [5, 0, 1000]
    return X, X @ [1, 0, 0.01] + rng.normal(size=rows) * X[:, 0], rng.uniform(0.5, 2, rows)


@pytest.mark.parametrize("rows", [40, 40_000])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("weighted", [True, False])
@pytest.mark.parametrize("cov_type", ["nonrobust", "HC3"])
def test_the_summary_agrees_with_statsmodels(rows, intercept, weighted, cov_type):
    X, y, w = sample(rows)
    w = w if weighted else np.ones(rows)
    design = sm.add_constant(X) if intercept else X
    peer = sm.WLS(y, design, w).fit(cov_type=cov_type, use_t=True)
    model = LinearRegression(fit_intercept=intercept).fit(X, y, w)
    ours = model.summary(*((X, y, w) if cov_type == "HC3" else ()), cov_type=cov_type, level=0.9)
    expected = [peer.params, peer.bse, peer.tvalues, peer.pvalues, *peer.conf_int(0.1).T]
    assert_allclose(ours.to_frame().iloc[:, :6].T, expected, rtol=1e-7, atol=1e-200)
    assert_allclose(
        [ours.r2, ours.adjusted_r2, ours.f_statistic, ours.f_p_value, ours.sigma**2],
        [peer.rsquared, peer.rsquared_adj, peer.fvalue, peer.f_pvalue, peer.scale],
        rtol=1e-7,
    )


def test_variance_inflation_and_prediction_intervals_agree_with_statsmodels():
    X, y, _ = sample(60)
    design, model = sm.add_constant(X), LinearRegression().fit(X, y)
    inflation = [variance_inflation_factor(design, j) for j in (1, 2, 3)]
    assert_allclose(model.summary().vif[1:], inflation)
    peer = sm.OLS(y, design).fit().get_prediction(design * [1, 2, 2, 2])
    assert_allclose(model.predict_interval(X * 2, level=0.8), peer.conf_int(obs=True, alpha=0.2))


@pytest.mark.parametrize("rows", [60, 60_000])
def test_only_the_coefficients_in_a_dependence_are_not_estimable(rows):
    X, y, _ = sample(rows)
    groups = np.eye(3)[np.arange(rows) % 3]
    model = LinearRegression().fit(np.hstack([X, groups]), y)
    summary, peer = model.summary(), sm.OLS(y, np.hstack([X, groups])).fit()
    assert summary.estimable.tolist() == [False, True, True, True, False, False, False]
    assert np.isnan(summary.p_value[~summary.estimable]).all()
    assert_allclose(summary.std_err[1:4], peer.bse[:3])
    assert str(summary).count("not estimable") == 4
    bounds = peer.get_prediction().conf_int(obs=True)
    assert_allclose(model.predict_interval(np.hstack([X, groups])), bounds, atol=1e-8)


def test_a_copied_column_leaves_the_intercept_estimable():
    X, y, _ = sample(50)
    summary = LinearRegression().fit(np.column_stack([X, 0.1 * X[:, 0]]), y).summary()
    assert summary.estimable.tolist() == [True, False, True, True, False]


def test_names_stay_text_in_a_notebook_and_a_terminal():
    X, y, _ = sample(20)
    summary = (
        LinearRegression().fit(pd.DataFrame(X, columns=["<b>", "\x1b[2J", "浊度"]), y).summary()
    )
    assert "&lt;b&gt;" in summary._repr_html_()
    assert "\x1b" not in str(summary)


def test_each_target_has_its_own_summary_and_intervals():
    X, y, w = sample(30)
    both, alone = LinearRegression().fit(X, np.column_stack([y, w])), LinearRegression().fit(X, w)
    assert_allclose(both.summary(target=1).p_value, alone.summary().p_value)
    assert_allclose(both.predict_interval(X)[:, 1], alone.predict_interval(X))
    with pytest.raises(ValueError, match="2 targets"):
        both.summary()


def test_requests_that_cannot_be_met_say_why():
    X, y, _ = sample(30)
    model = LinearRegression().fit(X, y)
    with pytest.raises(ValueError, match="pass all three"):
        model.summary(cov_type="HC3")
    with pytest.raises(ValueError, match="these are different"):
        model.summary(X, y[::-1], cov_type="HC3")
    with pytest.raises(ValueError, match="between 0 and 1"):
        model.predict_interval(X, level=95)
    with pytest.raises(ValueError, match="none is left"):
        LinearRegression().fit(X[:4], y[:4]).summary()
    with pytest.raises(ValueError, match="positive=True"):
        LinearRegression(positive=True).fit(X, -y).summary()
