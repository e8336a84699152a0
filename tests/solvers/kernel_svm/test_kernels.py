import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from tests.solvers.kernel_svm import naive
from truefit.solvers.kernel_svm.expansion import Expansion
from truefit.solvers.kernel_svm.formula import Formula
from truefit.solvers.kernel_svm.kernels import (
    FLOAT32,
    FLOAT64,
    DenseKernel,
    SparseKernel,
    kernel_of,
    kernel_sums,
)
from truefit.solvers.kernel_svm.stored import RowCache, store
from truefit.solvers.points import Points

RBF = Formula.named("rbf", naive.GAMMA, 0.0, 1)


@pytest.mark.parametrize("name", ["rbf", "poly", "sigmoid"])
@pytest.mark.parametrize("form", ["dense", "float32", "sparse"])
@pytest.mark.parametrize(("sources", "targets", "columns"), [(1, 1, 1), (53, 600, 7), (97, 5, 90)])
def test_values_and_sums_are_the_formulas(name, form, sources, targets, columns):
    rng = np.random.default_rng(0)
    X, _ = naive.problem(700, columns)
    kernel = naive.kernel(X, name, form)
    rows = rng.choice(700, sources, replace=False)
    others = rng.choice(700, targets, replace=False)
    coefs = rng.normal(size=sources) * (rng.random(sources) < 0.8)
    expected = naive.kernel_matrix(X[rows], X[others], name)
    # The reference rounds too, so float64 gets twice its bound.
    bound = np.outer(kernel.rounding(rows).right, kernel.rounding(others).left)
    bound *= 1 if form == "float32" else 2
    matrix = kernel.matrix(kernel.sources(rows), kernel.targets(others))[:sources, :targets]
    assert (np.abs(matrix - expected) <= bound).all()
    sums = kernel_sums(kernel, rows, coefs, others)
    assert (np.abs(sums - coefs @ expected) <= np.abs(coefs) @ bound).all()
    assert_allclose(kernel.diagonal(rows), naive.kernel_matrix(X[rows], X[rows], name).diagonal())


def test_the_cheaper_form_is_chosen_whatever_form_the_rows_came_in():
    narrow = sparse.random_array((100, 10), density=0.3, format="csr", random_state=0)
    wide = sparse.random_array((100, 2000), density=0.002, format="csr", random_state=0)
    assert isinstance(kernel_of(RBF, Points.of(narrow), 1e8, centred=True), DenseKernel)
    assert isinstance(kernel_of(RBF, Points.of(narrow), 1e3, centred=True), SparseKernel)
    assert isinstance(kernel_of(RBF, Points.of(wide.toarray()), 1e8, centred=True), SparseKernel)


def test_distances_come_from_differences_where_their_expansion_would_cancel():
    X, _ = naive.problem(60, 3)
    X[::2] += 1e6
    kernel = kernel_of(RBF, Points.of(X), 1e8, centred=True)
    points = kernel.sources(np.arange(60))
    assert kernel.formula.by_differences
    assert_allclose(kernel.matrix(points, points)[:60, :60], naive.kernel_matrix(X, X), atol=1e-9)


@pytest.mark.parametrize(
    ("form", "dtype"),
    [("dense", FLOAT64), ("dense", FLOAT32), ("float32", FLOAT32), ("sparse", FLOAT32)],
)
def test_a_stored_matrix_has_both_halves_and_its_rows_keep_their_numbers(form, dtype):
    rng = np.random.default_rng(0)
    X, _ = naive.problem(1300, 6)
    rows = rng.choice(1300, 1001, replace=False)
    stored = store(naive.kernel(X, form=form), rows, dtype)
    K = naive.kernel_matrix(X[rows], X[rows])
    eps = np.finfo(dtype).eps
    assert_allclose(stored.matrix(stored.sources(rows), stored.targets(rows)), K, atol=30 * eps)
    coefs = rng.normal(size=len(rows))
    assert_allclose(
        kernel_sums(stored, rows, coefs, rows[::-1]), coefs @ K[:, ::-1], atol=500 * eps
    )


@pytest.mark.parametrize("form", ["dense", "float32", "sparse"])
def test_the_row_cache_makes_each_row_once_and_gives_the_kernels_sums(form):
    rng = np.random.default_rng(0)
    X, _ = naive.problem(400, 6)
    rows = rng.choice(400, 203, replace=False)
    K = naive.kernel_matrix(X[rows], X[rows])
    cache = RowCache(naive.kernel(X, form=form), rows)
    asked = set()
    for count in (1, 70, 70, 203):
        some = rng.choice(203, count, replace=False)
        others = rng.choice(203, 50, replace=False)
        coefs = rng.normal(size=count)
        sums = kernel_sums(cache, some, coefs, others)
        asked.update(some)
        assert_allclose(sums, coefs @ K[np.ix_(some, others)], atol=200 * np.finfo(cache.dtype).eps)
        assert cache.made == len(asked)


@pytest.mark.parametrize("outputs", [1, 3])
@pytest.mark.parametrize("rows", [1, 12, 13, 2000])
def test_an_expansion_gives_the_kernels_sums_and_uses_float32_only_for_many_signs(outputs, rows):
    rng = np.random.default_rng(0)
    vectors, new = rng.normal(size=(3000, 4)), rng.normal(size=(rows, 4))
    coefs = rng.normal(size=(3000, outputs)) * (rng.random((3000, outputs)) < 2 / outputs)
    intercepts = rng.normal(size=outputs)
    expansion = Expansion(RBF, vectors, sparse.csr_array(coefs), intercepts)
    expected = (naive.kernel_matrix(new, vectors) @ coefs + intercepts).T
    assert_allclose(expansion.values(new), expected, atol=1e-11)
    signed = expansion.signed_values(new)
    assert (np.sign(signed) == np.sign(expected)).all()
    assert (np.abs(signed - expected).max() > 1e-9) == (rows == 2000)
