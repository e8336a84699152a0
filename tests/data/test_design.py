"""Every form of design against plain NumPy on the centred matrix."""

import pickle
from copy import copy
from dataclasses import dataclass
from fractions import Fraction
from operator import attrgetter, methodcaller

import dask.array as da
import numpy as np
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator

from truefit.compute.matrices import Columns, NotFiniteError
from truefit.data.centring import Centring
from truefit.data.memory import design_of
from truefit.data.training import classification_design, explaining_not_finite, regression_design

FORMS = {
    "rows": np.ascontiguousarray,
    "columns": np.asfortranarray,
    "strided": lambda X: np.repeat(np.repeat(X, 2, 0), 2, 1)[::2, ::2],
    "float32": lambda X: X.astype(np.float32),
    "frame": lambda X: Columns(list(X.T)),
    "sparse": sparse.csr_array,
}


def table(rows, columns, filled=1.0):
    rng = np.random.default_rng(rows)
    X = rng.integers(-50, 50, (rows, columns)) * (rng.random((rows, columns)) < filled) / 4
    X[:, 0] = 4096 + rng.integers(9, size=rows)
    return X, rng.normal(size=rows), rng.random(rows)


def dense(matrix):
    return matrix.toarray() if sparse.issparse(matrix) else matrix


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("shape", [(1, 1), (37, 5), (33, 8), (700, 19, 0.05), (530, 24)])
def test_products_are_those_of_the_centred_matrix(form, shape):
    X, y, weights = table(*shape)
    design = design_of(FORMS[form](X), y)
    centring = design.choose_centring()
    design = design.centred(centring)
    Z = (X - centring.shift) * centring.scale
    coef = np.linspace(-1, 2, X.shape[1])
    A = np.column_stack([Z, y, np.ones(len(y))])

    np.testing.assert_array_equal(dense(design.matrix()), Z)
    np.testing.assert_allclose(design.matvec(coef), Z @ coef, atol=1e-11)
    np.testing.assert_allclose(design.rmatvec(y), Z.T @ y, atol=1e-10)
    product = design.gram_times(weights, coef, 2.0)
    np.testing.assert_allclose(product, weights * (Z @ coef + 2) @ np.delete(A, -2, 1), atol=1e-8)
    np.testing.assert_allclose(design.rmatvec(A), Z.T @ A, atol=1e-8)
    gram = design.map_reduce(lambda part: part.gram(None, part.y[:, None]), block_rows=200)
    np.testing.assert_allclose(np.triu(gram), np.triu(A.T @ A), atol=1e-8)
    weighted = design.gram(weights, y[:, None] * 4 + 3, Centring(np.array([3]), np.array([0.25])))
    np.testing.assert_allclose(np.triu(weighted), np.triu(A.T * weights @ A), atol=1e-8)


@pytest.mark.parametrize("form", ["rows", "columns", "sparse"])
def test_a_large_offset_costs_a_product_no_digits(form):
    X = 1e15 + np.arange(180.0).reshape(20, 9)
    coef = np.linspace(0.1, 0.9, 9)
    design = design_of(FORMS[form](X), np.zeros(20)).centred(Centring(X[0], np.ones(9)))
    exact = [sum(Fraction(z) * Fraction(c) for z, c in zip(r, coef, strict=True)) for r in X - X[0]]
    np.testing.assert_allclose(design.matvec(coef), np.array(exact, float), rtol=1e-15)


def test_the_centre_ignores_a_wild_row_and_rows_without_weight():
    X = np.column_stack([np.r_[1e300, np.arange(20.0), [-1e9] * 30], np.full(51, 0.1)])
    weights = np.r_[np.ones(21), np.zeros(30)]
    assert design_of(X, weights, weights).choose_centring().shift.tolist() == [10.0, 0.1]


def test_a_model_of_the_centred_rows_is_restored_to_the_raw_ones():
    X, y, _ = table(50, 4)
    centring = design_of(X, y).choose_centring()
    coef, intercept = centring.restore(np.arange(4.0), 2.0)
    centred = design_of(X, y).centred(centring)
    np.testing.assert_allclose(X @ coef + intercept, centred.matvec(np.arange(4.0)) + 2)


@dataclass
class Counter:
    total: np.ndarray

    def __copy__(self):
        return Counter(self.total.copy())


def start(part):
    return Counter(part.y.copy())


def double(block):
    block.total *= 2
    return block.total.sum()


@pytest.mark.parametrize("lazy", [False, True])
def test_rows_in_memory_and_on_dask_answer_alike(lazy):
    X, y, weights = table(90, 3)
    weights[:30] = 0
    given = da.from_array(X, ((30, 0, 45, 15), 3)) if lazy else X
    design = regression_design(BaseEstimator(), given, y, weights)
    design = design.map(lambda part: part.take(part.weights > 0))

    assert design.columns == 3
    assert design.map_reduce(attrgetter("rows"), block_rows=7) == 60
    np.testing.assert_array_equal(design.gather().X, X[30:])
    np.testing.assert_array_equal(design.sample(4).X[0], X[30])
    gram = design.centred(Centring(X[0], np.ones(3))).map_reduce(methodcaller("gram"))
    assert gram[1, 2] == pytest.approx((X[30:, 1] - X[0, 1]) @ (X[30:, 2] - X[0, 2]))

    blocks = design.blocks(20).map(start)
    assert [blocks.update(double), blocks.update(double)] == pytest.approx(
        [2 * y[30:].sum(), 4 * y[30:].sum()]
    )


@pytest.mark.parametrize("lazy", [False, True])
def test_a_class_without_weight_is_left_out(lazy):
    y = np.array(["c", "c", "c", "a", "b", "b"], object)
    X = da.ones((6, 1), chunks=2) if lazy else np.ones((6, 1))
    found = classification_design(BaseEstimator(), X, y, [1, 1, 2, 0, 1, 1], "balanced")
    rows = found.design.gather()
    assert found.labels.tolist() == ["b", "c"]
    assert rows.y[rows.weights > 0].tolist() == [1, 1, 1, 0, 0]
    np.testing.assert_allclose(rows.weights, [5 / 6, 5 / 6, 10 / 6, 0, 5 / 4, 5 / 4])


@pytest.mark.parametrize("lazy", [False, True])
def test_a_solvers_nan_is_traced_to_its_cell(lazy):
    X, y, _ = table(9, 3)
    X[2, 1] = np.nan
    design = regression_design(BaseEstimator(), da.from_array(X, 5) if lazy else X, y, None)
    with pytest.raises(ValueError, match=r"X\[2, 1\]"), explaining_not_finite(design):
        raise NotFiniteError


def test_a_design_travels():
    X, y, weights = table(20, 3)
    design = design_of(sparse.csr_array(X), y, weights)
    design = design.centred(design.choose_centring())
    arrived = copy(pickle.loads(pickle.dumps(design)))
    np.testing.assert_array_equal(arrived.gram(weights), design.gram(weights))
