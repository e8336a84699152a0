"""The interior-point method's parts, and the other forms that it retries in."""

import pickle
from copy import copy
from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.solvers.linear_svm import naive
from truefit.data.blocks import ThreadBlocks
from truefit.data.memory import design_of
from truefit.solvers.hinges import Hinges
from truefit.solvers.linear_svm import driver, interior_point, screening
from truefit.solvers.linear_svm.blocks import HingeBlock
from truefit.solvers.linear_svm.cholesky import factorise, substitute
from truefit.solvers.linear_svm.forms import Form, around_margin, caps
from truefit.solvers.linear_svm.interior_point import Path, minimise, minimise_blocks
from truefit.solvers.linear_svm.problem import Problem
from truefit.solvers.linear_svm.sweeps import Phase
from truefit.solvers.program import Settings, regression


def hinges_of(X, program):
    return design_of(X, program.targets), Hinges.of(program, 0.0)


def optimum(method, *rows, size):
    theta = np.zeros(size)
    method(*rows, theta, Path(1.0, np.zeros(size)))
    return theta


@pytest.mark.parametrize("size", [1, 3, 8, 14])
def test_the_factor_solves_the_penalised_normal_equations(size):
    rng = np.random.default_rng(size)
    Z = rng.normal(size=(30, size))
    x = rng.normal(size=size)
    expected = np.linalg.solve(Z.T @ Z + np.diag(np.arange(size) < size - 1), x)
    factor = np.empty((size, size))
    factorise(np.triu(Z.T @ Z), factor)
    substitute(factor, x)
    assert_allclose(x, expected)


@pytest.mark.parametrize("density", [None, 0.3])
def test_several_blocks_reach_the_optimum_of_one(density):
    design, hinges = hinges_of(*naive.sample(200, 6, regress=True, density=density))
    parts = [HingeBlock.of(design, hinges.take(span)) for span in (slice(1), slice(1, None))]
    spread = optimum(minimise_blocks, ThreadBlocks(parts), size=7)
    assert_allclose(spread, optimum(minimise, design, hinges, size=7), atol=1e-9)


def test_a_path_that_is_jammed_ends_at_once():
    design, hinges = hinges_of(*naive.sample(200, 6))
    parts = [HingeBlock.of(design, hinges.take(span)) for span in (slice(1), slice(1, None))]
    with mock.patch.object(interior_point, "_step_length", return_value=1e-64):
        end = minimise_blocks(ThreadBlocks(parts), np.zeros(7), Path(1.0, np.zeros(7)))
    assert end.steps == 1
    assert end.residual > 1e-6


def test_what_travels_has_no_padding_and_a_copy_steps_alone():
    block = HingeBlock.of(*hinges_of(*naive.sample(50, 2)))
    block.sweep(Phase.START, np.zeros(3), 1.0, 0.0)
    assert [part.shape for part in block.sweep(Phase.ADVANCE, np.zeros(3), 0.0, 0.0).system] == [
        (3, 3),
        (3,),
        (3,),
    ]
    assert "workspace" not in vars(pickle.loads(pickle.dumps(block)))
    before = block.iterate.alpha.copy()
    copy(block).sweep(Phase.START, np.ones(3), 1.0, 0.0)
    assert_array_equal(block.iterate.alpha, before)


@pytest.mark.parametrize("regress", [False, True])
def test_screening_reaches_the_optimum_without_a_step_over_all_hinges(regress):
    design, hinges = hinges_of(*naive.sample(20_000, 4, regress))
    with mock.patch.object(screening, "minimise", wraps=minimise) as inner:
        screened = optimum(screening.minimise_screened, design, hinges, size=5)
    assert max(len(call.args[1].rows) for call in inner.call_args_list) < len(hinges.rows) / 2
    assert_allclose(screened, optimum(minimise, design, hinges, size=5), atol=1e-8)


def wild_row():
    X, program = naive.sample(500, 5)
    X[0] = 1e9
    return X, program


def offset_rows_inside_the_tube():
    X, _ = naive.sample(12, 30)
    return X + 1e5, regression(X[:, 0], np.full(12, 1e7), 0.1)


@pytest.mark.parametrize(
    ("make", "is_remedy"),
    [
        (wild_row, lambda form: form.cap),
        (offset_rows_inside_the_tube, lambda form: form.rough_weights is not None),
    ],
)
def test_another_form_is_proved_where_the_plain_one_is_not(make, is_remedy):
    X, program = make()
    problem = Problem.of(X, program, Settings())
    with mock.patch.object(driver, "solve_form", wraps=driver.solve_form) as tried:
        found = driver.solve_with_retries(problem, Form.plain(problem))
    assert is_remedy(tried.call_args.args[1])
    assert naive.exact_gap(X, program, found.beta, found.weights, found.intercept) <= 1e-6


def test_a_smaller_c_that_binds_nothing_proves_the_optimum_of_a_huge_one():
    X, program = naive.sample(100, 20, seed=22, C=1e12)
    X *= 1e5
    problem = Problem.of(X, program, Settings())
    plain = Form.plain(problem)
    rough = driver.solve_form(problem, plain, minimise)
    cap = caps(problem, rough)[0]
    found = driver.solve_form(
        problem, replace(plain, cap=cap, rough_weights=rough.weights), minimise
    )
    assert np.abs(found.beta).max() < cap(problem.design) < 1
    assert naive.exact_gap(X, program, found.beta, found.weights, found.intercept) <= 1e-6


def test_axes_around_the_margin_span_its_rows_first_and_keep_the_optimum():
    X, program = naive.sample(200, 6)
    X[:, 2:] *= 1e-3  # so that few rows lie on the margin
    problem = Problem.of(X, program, Settings())
    plain = driver.solve_form(problem, Form.plain(problem), minimise)
    form = around_margin(problem, Form.plain(problem), plain)
    free = (plain.beta != 0) & (np.abs(plain.beta) < program.costs)
    assert 1 < free.sum() < 6
    assert_allclose(form.features(problem.design).X[free, free.sum() - 1 :], 0, atol=1e-12)
    assert_allclose(driver.solve_form(problem, form, minimise).weights, plain.weights, atol=1e-9)
