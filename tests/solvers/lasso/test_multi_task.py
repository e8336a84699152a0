import numpy as np
import pytest
from scipy import sparse

from truefit.data.memory import design_of
from truefit.solvers.lasso.multi_task import solve_multi_task
from truefit.solvers.lasso.problem import Problem
from truefit.solvers.lasso.sources import source_of
from truefit.solvers.lasso.tuning import alpha_grid
from truefit.solvers.result import Status

COLUMNS = {
    "tall": lambda X: X[:, :8],
    "wide": lambda X: X,
    "sparse": lambda X: sparse.csr_array(X * (X > 1)),
    "correlated": lambda X: X[:, :25].cumsum(axis=1).cumsum(axis=1) + 100,
    "unscaled": lambda X: X[:, :8] * np.logspace(-2, 2, 8),
    "repeated and empty": lambda X: X[:, [0, 0, 1, 2, 2, 3]] * [1, 1, 1, 1, -1, 0],
}


@pytest.mark.parametrize("columns", COLUMNS)
@pytest.mark.parametrize("ratio", [1.0, 0.5])
@pytest.mark.parametrize("targets", [1, 3])
def test_every_fit_meets_the_optimality_conditions(columns, ratio, targets):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 300))
    Y = X[:, :3] @ rng.normal(size=(3, targets)) + rng.normal(size=(40, targets))
    X = COLUMNS[columns](X)
    weights = np.arange(40) % 5 / 2
    source = source_of(design_of(X, Y, weights), centre=False, path=True)
    alphas = alpha_grid(source, ratio, 8, 1e-3, False)
    result = solve_multi_task(Problem(source, alphas, ratio))

    assert result.status is Status.SOLVED
    assert result.certificate < 1e-7
    assert not result.answer.coef[0].any()
    for alpha, coef in zip(alphas, result.answer.coef, strict=True):
        pulls = (Y - X @ coef.T).T * weights @ X / weights.sum() - alpha * (1 - ratio) * coef
        lengths = np.linalg.norm(coef, axis=0)
        kept = lengths > 0
        expected = ratio * coef[:, kept] / lengths[kept]
        np.testing.assert_allclose(pulls[:, kept] / alpha, expected, atol=1e-8, rtol=0)
        assert np.linalg.norm(pulls, axis=0).max() <= alpha * (ratio + 1e-8)
