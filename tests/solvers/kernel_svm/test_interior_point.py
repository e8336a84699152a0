"""The interior-point method on a whole kernel matrix, and on a factor of one."""

import numpy as np
import pytest

from tests.solvers.kernel_svm import naive
from truefit.solvers.kernel_svm.interior_point import optimise_by_interior_point
from truefit.solvers.kernel_svm.kernels import whole_matrix
from truefit.solvers.kernel_svm.kkt import State
from truefit.solvers.kernel_svm.newton_system import Factored, Whole


@pytest.fixture(params=["whole", "factored"])
def matrices(request):
    """For some rows, a kernel matrix and the solver's form of it."""

    def make(X):
        if request.param == "whole":
            K = naive.kernel_matrix(X, X)
            return K, Whole(K)
        L = np.hstack([X, X**2])
        return L @ L.T, Factored(L)

    return make


@pytest.mark.parametrize("task", ["classification", "regression"])
@pytest.mark.parametrize("C", [1.0, 1e5])
def test_the_optimum_keeps_the_sum_that_it_started_with(task, C, matrices):
    X, program = naive.problem(120, 2, C, task)
    K, form = matrices(X)
    start = program.high / 50
    state = State(start, program.targets - K @ start, program.low, program.high, program.epsilon)
    beta = optimise_by_interior_point(form, program.targets, state, 1e-5)
    assert beta.sum() == pytest.approx(start.sum())
    assert naive.violation(K, program, beta, total=start.sum()) <= 1e-5


def test_each_sign_can_keep_a_sum_of_its_own(matrices):
    X, program = naive.problem(120, 2)
    K, form = matrices(X)
    start = (program.high + program.low) / 2
    state = State(start, -K @ start, program.low, program.high, 0.0, by_sign=True)
    beta = optimise_by_interior_point(form, 0 * start, state, 1e-7)
    slopes = -K @ beta
    for side in program.high > 0, program.low < 0:
        assert beta @ side == pytest.approx(start @ side)
        rising, falling = side & (beta < program.high), side & (beta > program.low)
        assert slopes[rising].max() - slopes[falling].min() <= 1e-7


@pytest.mark.parametrize("form", ["dense", "sparse"])
def test_the_whole_matrix_is_the_naive_one(form):
    X, _ = naive.problem(50, 3)
    rows = np.array([7, 3, 3, 41, 20])
    found = whole_matrix(naive.kernel(X, form=form), rows)
    np.testing.assert_allclose(found, naive.kernel_matrix(X[rows], X[rows]), atol=1e-12)
