import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.solvers.lasso.naive import by_trying_every_sign
from truefit.solvers.lasso.active_set import minimise_quadratic


@given(st.integers(0, 9999), st.sampled_from([2, 4, 20]), st.booleans())
def test_the_optimum_is_that_of_an_exhaustive_search(seed, rows, repeated):
    rng = np.random.default_rng(seed)
    A, b = rng.normal(size=(rows, 4)).cumsum(axis=1), rng.normal(size=rows)
    if repeated:
        A[:, 3] = A[:, 0]
    l1 = rng.choice([0, 0.01, 0.3, 2], 4)
    start = rng.normal(size=4) * rng.integers(2, size=4)
    x = minimise_quadratic(A.T @ A, A.T @ (A @ start - b), l1, start)
    assert np.square(A @ x - b).sum() / 2 + l1 @ np.abs(x) < by_trying_every_sign(A, b, l1) + 1e-9


@pytest.mark.parametrize(("rows", "columns"), [(10, 90), (60, 400)])
def test_a_start_may_have_many_more_columns_than_the_hessian_has_rank(rows, columns):
    rng = np.random.default_rng(0)
    A, b, start = rng.normal(size=(rows, columns)), rng.normal(size=rows), rng.normal(size=columns)
    x = minimise_quadratic(A.T @ A, (A @ start - b) @ A, np.ones(columns), start)
    pulls = (b - A @ x) @ A
    np.testing.assert_allclose(pulls[x != 0], np.sign(x[x != 0]), atol=1e-8)
    assert np.abs(pulls).max() < 1 + 1e-8
