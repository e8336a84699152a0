"""Batched SMO, and the path along C."""

from itertools import pairwise
from unittest import mock

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.solvers.kernel_svm import naive
from truefit.solvers.kernel_svm import path
from truefit.solvers.kernel_svm.batch import Batch, Limits, solve_batch
from truefit.solvers.kernel_svm.stored import StoredKernel
from truefit.solvers.points import Points
from truefit.solvers.program import Settings

STARTS = np.array([0, 20, 71, 101])
NO_FOLDS = np.empty(0, np.int64)


def three_programs(columns=3, form="dense", C=1.0, folds=NO_FOLDS):
    X, program = naive.problem(120, columns, C)
    K = naive.kernel_matrix(X, X)
    rows = np.random.default_rng(0).permutation(120)[:101]
    kernel = StoredKernel(K) if form == "stored" else naive.kernel(X, form=form)
    return kernel, Batch(STARTS, rows, program.take(rows), folds), K[np.ix_(rows, rows)]


@pytest.mark.parametrize(
    ("form", "columns"), [("dense", 3), ("dense", 70), ("sparse", 3), ("stored", 3)]
)
def test_each_program_of_a_batch_reaches_its_naive_optimum(form, columns):
    kernel, batch, K = three_programs(columns, form)
    found = solve_batch(kernel, batch, Settings(), aim=1e-6)
    assert found.solved.all()
    for p, ends in enumerate(pairwise(STARTS)):
        span = slice(*ends)
        own, program, beta = K[span, span], batch.program.take(span), found.beta[span]
        values = own @ beta + found.intercept[p]
        assert_allclose(values, naive.decision_values(own, program), atol=1e-5)
        assert_allclose(found.residual[span], program.targets - own @ beta, atol=1e-12)
        assert found.violation[p] == pytest.approx(naive.violation(own, program, beta), abs=1e-12)


def test_held_out_values_are_those_of_a_fit_without_the_fold():
    folds = np.arange(101) % 4 - 1
    kernel, batch, K = three_programs(folds=folds)
    found = solve_batch(kernel, batch, Settings())
    own = np.arange(*STARTS[1:3])
    for fold in (-1, 0, 1, 2):
        test = own[folds[own] == fold]
        train = own if fold == -1 else np.setdiff1d(own, test)
        program = batch.program.take(train).scaled(len(own) / len(train))
        beta, intercept = naive.solve(K[np.ix_(train, train)], program)
        assert_allclose(found.held_out[test], K[np.ix_(test, train)] @ beta + intercept, atol=5e-3)


@pytest.mark.parametrize(("rows", "steps"), [(0, 999), (10, 999), (51, 3)])
def test_a_program_that_outruns_its_limits_is_left_unsolved(rows, steps):
    kernel, batch, _ = three_programs(folds=np.arange(101) % 3)
    limits = Limits(np.array([20, rows, 30]), np.array([999, steps, 999]))
    found = solve_batch(kernel, batch, Settings(), limits=limits)
    assert found.solved.tolist() == [True, False, True]
    assert np.flatnonzero(np.isnan(found.held_out)).tolist() == list(range(*STARTS[1:3]))


def test_a_batch_claims_no_tolerance_that_rounding_would_hide():
    kernel, batch, _ = three_programs()
    assert not solve_batch(kernel, batch, Settings(tol=1e-14)).solved.any()


def test_a_batch_makes_no_matrix_that_does_not_fit():
    kernel, batch, _ = three_programs(70)
    assert not solve_batch(kernel, batch, Settings(memory=1e4)).solved.any()


@pytest.mark.parametrize(
    ("rows", "columns", "solved_by"),
    [(100, 3, set()), (1500, 3, {"DenseKernel"}), (700, 120, {"StoredKernel"})],
)
def test_a_path_is_optimal_at_each_c_in_the_batch_or_beyond_it(rows, columns, solved_by):
    X, unit = naive.problem(rows + 30, columns)
    K = naive.kernel_matrix(X, X)
    train, test = np.arange(30, rows + 30), np.arange(30)
    unit = unit.take(train)
    Cs = np.array([0.25, 1.0, 4.0])
    formula = naive.kernel(X).formula
    shared = path.SharedKernel(formula, Points.of(X), np.arange(len(X)), 4.0, Settings(1e-2), 1)
    series = path.CPath(shared, train, test, Cs)
    with mock.patch.object(path, "solve", side_effect=path.solve) as solve:
        betas, _ = series.solve(Batch(np.array([0, rows]), np.arange(rows), unit, NO_FOLDS))
    assert {type(call.args[0].kernel).__name__ for call in solve.call_args_list} == solved_by
    for C, beta in zip(Cs, betas, strict=True):
        assert naive.violation(K[30:, 30:], unit.scaled(C), beta) <= 1.1e-2
    assert_allclose(series.test_sums(np.arange(rows), betas.T), betas @ K[30:, :30], atol=1e-3)
