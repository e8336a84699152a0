"""The finite Newton method, and the sums that it keeps up to date."""

from unittest import mock

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from tests.solvers.linear_svm import naive
from truefit.solvers.linear_svm import newton
from truefit.solvers.linear_svm.primal import Primal
from truefit.solvers.linear_svm.quadratic import State
from truefit.solvers.linear_svm.running_sums import (
    RunningSums,
    ShiftedRows,
    add_to_gram,
    add_to_pull,
    multiply,
)
from truefit.solvers.program import classification
from truefit.solvers.result import Status

FORMS = [np.ascontiguousarray, np.asfortranarray, sparse.csr_array]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("columns", [1, 8, 19])
@pytest.mark.parametrize("share", [0.1, 1.0])
def test_running_sums_are_the_plain_products(form, columns, share):
    X, program = naive.sample(300, columns)
    rng = np.random.default_rng(1)
    shift = rng.normal(size=columns)
    theta = rng.normal(size=columns + 1)
    factors = rng.normal(size=300) * (rng.random(300) < share)
    chosen = np.flatnonzero(factors).astype(np.uint32)
    rows = ShiftedRows.of(Primal(form(X), program, shift))
    sums = RunningSums.empty(columns + 1)
    values = np.empty(300)
    multiply(rows, theta, sums.tail, values)
    add_to_pull(rows, chosen, factors, sums)
    add_to_gram(rows, chosen, factors, sums)
    Z = np.column_stack([X - shift, np.ones(300)])
    gram = (sums.added - sums.removed)[: columns + 1, : columns + 1]
    assert_allclose(values, Z @ theta, atol=1e-12)
    assert_allclose(sums.pull, factors @ Z, atol=1e-11)
    assert_allclose(np.triu(gram), np.triu(Z.T * factors @ Z), atol=1e-10)


@pytest.mark.parametrize("regress", [False, True])
def test_a_hinge_with_a_free_intercept_has_the_betas_of_a_general_solver(regress):
    X, program = naive.sample(20, 3, regress)
    found = newton.minimise_l2(Primal(X, program, np.zeros(3)), -1)
    assert found.status is Status.SOLVED
    assert_allclose(found.answer.beta, naive.dual_optimum(X, program), atol=1e-5)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("regress", [False, True])
@pytest.mark.parametrize("near", [1.5, 0.0])  # with only the free rows, the check must mend it
def test_rows_far_from_their_kinks_are_set_aside_and_checked(form, regress, near, monkeypatch):
    monkeypatch.setattr(newton, "_NEAR", near)
    X, program = naive.sample(4000, 6, regress)
    problem = Primal(form(X), program, np.full(6, 0.1))
    with mock.patch.object(State, "take", autospec=True, side_effect=State.take) as take:
        beta, intercept, weights, _ = newton.minimise_l2(problem, -1).answer
    assert len(take.call_args.args[2]) <= 1000
    assert naive.relative_gap(X - 0.1, program, beta, weights, intercept) <= 1e-9


@pytest.mark.parametrize("squared", [False, True])
def test_separable_pixels_with_a_large_c_take_few_steps(squared):
    rng = np.random.default_rng(0)
    y = rng.choice([-1.0, 1.0], 1500)
    X = rng.normal(size=(1500, 200)) + 0.2 * y[:, None]
    X = np.round(50 * X)
    program = classification(y, np.full(1500, 1000.0))
    found = newton.minimise_l2(Primal(X, program, np.zeros(200), squared), 50)
    assert found.status is Status.SOLVED
    beta, intercept, weights, _ = found.answer
    # C is so large that both losses have nearly the hard margin's answer.
    margin = (y * (X @ weights + intercept)).min()
    assert naive.relative_gap(X, program, beta, weights / margin, intercept / margin) <= 1e-5


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("scaling", [0.0, 0.5])
@pytest.mark.parametrize("rows", [15, 300])
def test_an_l1_answer_meets_the_kkt_conditions(form, scaling, rows):
    X, program = naive.sample(rows, 30, C=0.1)
    found = newton.minimise_l1(Primal(form(X), program, np.zeros(30), True, scaling), 1000)
    _, intercept, weights, _ = found.answer
    y = program.targets
    beta = 2 * program.costs * y * np.maximum(1 - y * (X @ weights + intercept), 0)
    pull = np.append(beta @ X, scaling * beta.sum())
    signs = np.sign(np.append(weights, intercept))
    assert found.status is Status.SOLVED
    assert 0 < np.count_nonzero(weights) < 30
    assert_allclose(pull[signs != 0], signs[signs != 0], atol=1e-7)
    assert np.abs(pull).max() <= 1 + 1e-7


def test_the_limit_on_steps_is_kept():
    X, program = naive.sample(300, 5)
    found = newton.minimise_l2(Primal(X, program, np.zeros(5)), 2)
    assert (found.status, found.iterations) == (Status.OUT_OF_ITERATIONS, 2)
