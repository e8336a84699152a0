from unittest.mock import Mock

import numpy as np
import pytest
from scipy import ndimage, sparse

from tests.solvers.glm.naive import kkt_violation
from truefit.data.memory import design_of
from truefit.solvers.glm import conjugate, preconditioners
from truefit.solvers.glm import solve as driver
from truefit.solvers.glm.losses import Multinomial
from truefit.solvers.glm.objective import Objective
from truefit.solvers.glm.preconditioners import ClassBlocks
from truefit.solvers.glm.problem import Problem
from truefit.solvers.result import Status

CLASSES = 8


def pictures(rows, side=14):
    """Blurred pixels from 0 to 1, with a blank border, and the pattern that each picture shows."""
    rng = np.random.default_rng(0)
    y = rng.integers(CLASSES, size=rows)
    drawn = rng.normal(size=(CLASSES, side, side))[y] + 2 * rng.normal(size=(rows, side, side))
    X = ndimage.gaussian_filter(drawn, (0, 1.5, 1.5)).clip(0, 1)
    X[:, 0] = 0
    return X.reshape(rows, -1), y


def fit(X, y, weights=None, **options):
    result = driver.solve(Problem(design_of(X, y, weights), Multinomial(CLASSES), **options))
    assert result.status is Status.SOLVED
    return result


@pytest.fixture
def products(monkeypatch):
    counter, times = Mock(), Objective.hessian_times

    def counted(self, direction):
        counter()
        return times(self, direction)

    monkeypatch.setattr(Objective, "hessian_times", counted)
    return counter


@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, sparse.csr_array])
@pytest.mark.parametrize("intercept", [True, False])
def test_the_classes_blocks_lead_to_the_optimum(form, intercept, monkeypatch):
    blocks = Mock(wraps=ClassBlocks)
    monkeypatch.setattr(conjugate, "ClassBlocks", blocks)
    X, y = pictures(1500)
    weights = np.arange(len(y)) % 5 / 2
    result = fit(form(X), y, weights, l2=0.01, gap=1e-14, fit_intercept=intercept)
    assert result.route == "trial Newton-CG"
    assert blocks.called
    judged = {"l2": 0.01, "weights": weights, "intercept": intercept}
    assert kkt_violation("multinomial", X, y, result.answer, **judged) < 1e-8


def test_the_classes_blocks_save_most_products_on_correlated_columns(products, monkeypatch):
    monkeypatch.setattr(driver, "MOST_FORMED", 0)
    X, y = pictures(1500)
    fit(X, y, l2=0.01)
    with_blocks = products.call_count
    products.reset_mock()
    monkeypatch.setattr(ClassBlocks, "cost", lambda _: np.inf)
    fit(X, y, l2=0.01)
    assert with_blocks < products.call_count / 2


def test_large_values_that_separate_the_classes_take_few_steps():
    X, y = pictures(1000)
    result = fit(255 * X, y, l2=1.0, max_iter=12)
    assert result.route == "trial Newton-CG"
    assert kkt_violation("multinomial", 255 * X, y, result.answer, l2=1.0) < 1e-6


def test_a_trial_that_gives_up_under_a_larger_penalty_leaves_the_real_one(monkeypatch):
    monkeypatch.setattr(driver, "_TRIAL_HESSIANS", 0)
    monkeypatch.setattr(driver, "CHEAP_HESSIAN", 0)
    X, y = pictures(300, side=6)
    result = fit(255 * X, y, l2=1.0)
    assert result.route == "Newton-Cholesky"
    assert kkt_violation("multinomial", 255 * X, y, result.answer, l2=1.0) < 1e-6


def test_a_block_is_factorised_even_if_it_comes_unaligned_from_a_cluster():
    X = np.random.default_rng(0).normal(size=(20, 5))
    gram = X.T @ X
    block = np.frombuffer(bytearray(gram.nbytes + 1), offset=1).reshape(gram.shape)
    block[:] = np.triu(gram)
    factor = preconditioners._factorise(block, gram.diagonal())
    np.testing.assert_allclose(np.tril(factor), np.linalg.cholesky(gram))
