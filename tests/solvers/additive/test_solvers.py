"""The table model's solvers, each beside a dense, naive twin."""

from itertools import repeat

import numpy as np
import pytest
from scipy import optimize, sparse, special, stats

from truefit.additive.curves import Features, Knots
from truefit.additive.grids import Grids
from truefit.additive.link import Target
from truefit.additive.terms import Kind, SlotTerms
from truefit.solvers.additive import kernel
from truefit.solvers.additive.backfitting import Cells, backfit
from truefit.solvers.additive.smoothing import smooth

ROWS = 300


def target_of(kind, eta, rng):
    weights = rng.uniform(0.5, 1.5, len(eta))
    if kind == "gaussian":
        return Target.of_numbers(eta + rng.normal(size=len(eta)), weights, 0)
    if kind == "poisson":
        return Target.of_numbers(rng.poisson(np.exp(eta)).astype(float), weights, 1)
    cuts = [0] if kind == "binomial" else [-0.7, 0.7]
    codes = np.digitize(eta + rng.logistic(size=len(eta)), cuts)
    return Target.of_classes(codes, weights, len(cuts) + 1)


def naive_objective(kind, response, Z, l2, offset=0.0):
    """The value and gradient, for flat coefficients."""
    y = response.y

    def objective(flat):
        theta = flat.reshape(-1, Z.shape[1])
        eta = offset + theta @ Z.T
        if kind == "multinomial":
            truth = np.eye(len(eta))[y].T
            losses = special.logsumexp(eta, axis=0) - (truth * eta).sum(axis=0)
            errors = special.softmax(eta, axis=0) - truth
        else:
            cumulant, mean = {
                "gaussian": lambda: (eta**2 / 2, eta),
                "poisson": lambda: (np.exp(eta), np.exp(eta)),
                "binomial": lambda: (np.logaddexp(0, eta), special.expit(eta)),
            }[kind]()
            losses = (cumulant - y * eta)[0]
            errors = mean - y
        value = response.weights @ losses + (l2 * theta**2).sum() / 2
        return value, ((errors * response.weights) @ Z + l2 * theta).ravel()

    return objective


def minimum(objective, start):
    options = {"ftol": 1e-15, "gtol": 1e-9}
    return optimize.minimize(objective, start, jac=True, method="L-BFGS-B", options=options)


def terms_of(X, categorical, weights, words=None):
    knots = Knots.learn(X, weights, np.array(categorical), np.zeros(X.shape[1], bool))
    return SlotTerms.of(knots, Features(X, words), weights)


KINDS = ["gaussian", "poisson", "binomial", "multinomial"]


@pytest.mark.parametrize("kind", KINDS)
def test_smoothing_is_optimal_for_the_penalties_that_it_settles_on(kind):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=(ROWS, 2)), rng.integers(5, size=ROWS)])
    response = target_of(kind, np.sin(2 * X[:, 0]) + X[:, 2] / 3 - 0.5, rng).response
    X[::9, 1] = np.nan
    words = sparse.csr_array(rng.random((ROWS, 6)) < 0.2, dtype=float)
    terms = terms_of(X, [False, False, True], response.weights, words)
    fit = smooth(terms, response, None, {})
    Z = terms.times(np.eye(len(terms.groups))).T
    objective = naive_objective(kind, response, Z, fit.penalties[terms.groups])
    gap = objective(fit.theta.ravel())[0] - minimum(objective, fit.theta.ravel()).fun
    assert gap < 0.05 * fit.dispersion
    np.testing.assert_allclose(terms.transposed_times(np.eye(ROWS)), Z, atol=1e-12)


def test_a_categorys_penalty_is_the_ratio_of_variances_of_a_random_effects_model():
    rng = np.random.default_rng(1)
    levels = np.repeat(np.arange(200), 6)
    y = 0.7 * rng.normal(size=200)[levels] + rng.normal(size=len(levels))
    by_level = y.reshape(200, 6)
    within = by_level.var(axis=1, ddof=1).mean()
    between = by_level.mean(axis=1).var(ddof=1) - within / 6
    weights = np.ones(len(y))
    terms = terms_of(levels[:, None].astype(float), [True], weights)
    fit = smooth(terms, Target.of_numbers(y, weights, 0).response, None, {})
    assert fit.penalties[terms.kinds == Kind.LEVELS] == pytest.approx(within / between, rel=0.1)


@pytest.mark.parametrize("kind", KINDS)
def test_backfitting_converges_to_the_ridge_optimum(kind):
    rng = np.random.default_rng(2)
    of_rows = rng.integers(5, size=(8, ROWS)).astype(np.uint16)
    response = target_of(kind, (of_rows[0] - 2.0) / 2, rng).response
    offset = rng.normal(size=(response.loss.outputs, ROWS)) / 4
    l2 = rng.uniform(10, 30, 8)
    *_, fit = backfit(Cells(of_rows, 5 * np.arange(9)), response, offset, repeat(l2, 80))
    Z = np.hstack([np.diag([0, 1, 1, 1, 1])[cells] for cells in of_rows])
    objective = naive_objective(kind, response, Z, np.repeat(l2, 5), offset)
    np.testing.assert_allclose(
        fit.coef.ravel(), minimum(objective, 0 * fit.coef.ravel()).x, atol=1e-4
    )
    np.testing.assert_allclose(fit.eta, offset + fit.coef @ Z.T, atol=1e-5)


def naive_kernel(axes, rates, amplitudes):
    distances = np.minimum(np.abs(axes[:, :, None] - axes[:, None]), 1)
    return np.tensordot(amplitudes, np.exp(-np.tensordot(rates, distances, 1)), 1)


def test_the_kernels_gradient_is_that_of_the_normal_likelihood():
    rng = np.random.default_rng(3)
    axes = np.vstack([rng.random((2, 70)), rng.integers(4, size=70)]).astype(np.float32)
    residuals, roots = rng.uniform(0.5, 1.5, (2, 70)).astype(np.float32)
    values = rng.uniform(0.3, 2, 13).astype(np.float32)

    def negative_log_likelihood(logs):
        values = np.exp(logs)
        signal = np.outer(roots, roots) * naive_kernel(axes, values[:9].reshape(3, 3), values[9:12])
        return -stats.multivariate_normal(cov=signal + values[12] * np.eye(70)).logpdf(residuals)

    at = kernel.Kernel(values[:9].reshape(3, 3), values[9:12], values[12])
    found = kernel._gradient(kernel._Rows(axes, residuals, roots), at)
    expected = optimize.approx_fprime(np.log(values, dtype=float), negative_log_likelihood, 1e-6)
    np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-3)


def test_the_kernel_learns_which_axes_matter():
    rng = np.random.default_rng(4)
    axes = rng.random((6, 900), np.float32)
    residuals = np.sin(6 * axes[1]) * np.sin(6 * axes[4]) + rng.normal(size=900) / 5
    learnt = kernel.learn_kernel(axes, residuals[None], np.ones((1, 900)), rng)
    importance = learnt.amplitudes @ learnt.rates
    assert importance[[1, 4]].min() > 5 * importance[[0, 2, 3, 5]].max()


def test_rows_share_a_cell_as_often_as_the_kernel_says():
    rng = np.random.default_rng(5)
    codes = np.vstack([rng.integers(256, size=(2, 30)), rng.integers(3, size=30)]).astype(np.uint8)
    rates = np.array([[3.0, 1.0, 0.5], [0.5, 8.0, 0.1]])
    amplitudes = np.array([0.8, 0.2])
    unordered = np.array([False, False, True])
    grids, l2 = Grids.draw(kernel.Kernel(rates, amplitudes, 1.0), codes, unordered, 6000, rng)
    keys = grids.keys(codes)
    drawn = np.tensordot(1 / l2, keys[:, :, None] == keys[:, None], 1)
    expected = naive_kernel(codes / np.array([[255], [255], [1]]), rates, amplitudes)
    np.testing.assert_allclose(drawn, expected, atol=0.03)


def test_no_cell_holds_fewer_than_three_rows():
    rng = np.random.default_rng(6)
    codes = rng.integers(256, size=(3, 200)).astype(np.uint8)
    fine = kernel.Kernel(np.full((1, 3), 4.0), np.ones(1), 1.0)
    grids, _ = Grids.draw(fine, codes, np.zeros(3, bool), 50, rng)
    cells, keys = grids.cells(codes, 1)
    for own_keys, own_cells, start in zip(
        grids.keys(codes), cells.of_rows, cells.starts, strict=False
    ):
        sharers = (own_keys[:, None] == own_keys).sum(axis=1)
        np.testing.assert_array_equal(own_cells > 0, sharers >= 3)
        np.testing.assert_array_equal(keys[start + own_cells][sharers >= 3], own_keys[sharers >= 3])
