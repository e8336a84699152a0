"""Apply linear coefficients to rows."""

from typing import Self

import numpy as np
from scipy import sparse

from truefit.compute.blocks import row_blocks
from truefit.compute.compile import Array
from truefit.compute.matrices import Matrix, is_sparse
from truefit.compute.threads import parallel_map
from truefit.data.cluster import is_collection, predict_lazily
from truefit.data.inputs import read_features, require_finite, require_fitted
from truefit.docstrings import documented
from truefit.estimator.scores import Classifier

_BLOCK_VALUES = 1 << 18
_PASSAGES = {
    "parameters": """
        Parameters
        ----------
        X : array, frame, sparse matrix or lazy collection of shape (n_samples, n_features)
            The rows to predict.
        """
}


def linear_values(X: Matrix, coef: Matrix, intercept: Array | float) -> Array:
    """X @ coef.T + intercept. NaN or infinity in X shows in the result, and is refused."""
    rows, columns = X.shape
    coef = coef if is_sparse(coef) else np.asarray(coef)
    with np.errstate(invalid="ignore", over="ignore"):
        if is_sparse(X) or is_sparse(coef) or (isinstance(X, np.ndarray) and X.dtype == coef.dtype):
            values = (X if is_sparse(X) else np.asarray(X)) @ coef.T
        else:  # converted a block at a time
            blocks = row_blocks(rows, max(_BLOCK_VALUES // columns, 256))
            values = np.concatenate(parallel_map(lambda block: X[block] @ coef.T, blocks))
        if is_sparse(values):
            values = values.toarray()
        if is_sparse(coef) or not np.isfinite(values.sum()):  # sparse products skip the zeros
            require_finite(X)
    values += intercept
    return np.asarray(values)


class SparseCoefficients:
    """For a linear classifier whose `coef_` may be held in either form."""

    coef_: Matrix

    def sparsify(self) -> Self:
        """Hold `coef_` as a sparse matrix, which saves memory if most of it is zero."""
        require_fitted(self, "coef_")
        self.coef_ = sparse.csr_matrix(self.coef_)
        return self

    def densify(self) -> Self:
        """Hold `coef_` as an array again."""
        require_fitted(self, "coef_")
        self.coef_ = sparse.csr_matrix(self.coef_).toarray()
        return self


class LinearClassifier(Classifier, SparseCoefficients):
    """Its `coef_` has a row for each class, or one row for two classes."""

    classes_: Array
    intercept_: Array | float

    @documented(_PASSAGES)
    def decision_function(self, X: Matrix) -> Array:
        """The decision values, `X @ coef_.T + intercept_`.

        {parameters}

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
            For two classes, one value, which is positive for the second. A logistic model's are
            log odds or, for more classes, log probabilities up to a constant for the row.
        """
        require_fitted(self, "coef_")
        if is_collection(X):
            return predict_lazily(self, "decision_function", X)
        values = linear_values(read_features(self, X, reset=False), self.coef_, self.intercept_)
        return values[:, 0] if values.shape[1:] == (1,) else values

    @documented(_PASSAGES)
    def predict(self, X: Matrix) -> Array:
        """The class with the largest decision value.

        {parameters}

        Returns
        -------
        ndarray of shape (n_samples,)
            Labels from `classes_`.
        """
        if is_collection(X):
            return predict_lazily(self, "predict", X)
        values = self.decision_function(X)
        return self.classes_.take(values > 0 if values.ndim == 1 else values.argmax(axis=1))
