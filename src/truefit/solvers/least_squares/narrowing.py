"""Rotate wide, dense data down to its rank: the slow route, which is sound at any scaling."""

import numpy as np
from scipy import linalg

from truefit.compute.compile import Array
from truefit.solvers.least_squares.batch import EPSILON
from truefit.solvers.least_squares.centred import Centred


def narrow(A: Centred) -> tuple[Array, Array]:
    """Independent columns F and orthonormal V with A = F V', for a dense A at any scaling."""
    live = np.flatnonzero(A.norms > A.noise)
    live = live[np.argsort(-A.norms[live], kind="stable")]  # QR keeps small rows if they come last
    if not len(live):
        return np.zeros((A.shape[0], 0)), np.zeros((A.shape[1], 0))
    columns = A.stored[:, live]
    values = linalg.svdvals((columns / A.noise[live]).T)  # LAPACK is quicker on a tall matrix
    # The first is what independent noise in every column gives, the second the SVD's own error.
    least = max(1 + np.sqrt(len(live) / A.shape[0]), max(columns.shape) * EPSILON * values[0])
    rank = max(int(np.count_nonzero(values > least)), 1)
    rank = min(rank, A.shape[0] - A.centre)
    rotation, triangle, pivots = linalg.qr(columns.T, mode="economic", pivoting=True)
    V = np.zeros((A.shape[1], rank))
    V[live] = rotation[:, :rank]
    return triangle[:rank, np.argsort(pivots)].T, V
