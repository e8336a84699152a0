"""Rotate wide data down to its rank: the slow route, which is sound at any scaling.

QR with its rows sorted and its columns pivoted keeps small rows (Cox and Higham 1998).
"""

import numpy as np
from scipy import linalg

from truefit.compute.compile import Array
from truefit.solvers.centred import CentredSystem
from truefit.solvers.rank import ARITHMETIC_NOISE, EPSILON


def narrow(A: CentredSystem) -> tuple[Array, Array]:
    """Independent columns F and orthonormal V with A = F V'. A sparse A is made dense."""
    rows, features = A.shape
    live = np.flatnonzero(A.norms > A.noise)
    if not len(live):
        return np.zeros((rows, 0)), np.zeros((features, 0))
    live = live[np.argsort(-A.norms[live], kind="stable")]
    columns = A.columns(live)
    values = linalg.svdvals((columns / A.noise[live]).T)  # LAPACK is quicker on a tall matrix
    from_noise = 1 + np.sqrt(len(live) / rows)  # if every column's is independent
    from_svd = max(columns.shape) * EPSILON * values[0]
    rank = max(int(np.count_nonzero(values > max(from_noise, from_svd))), 1)
    Q, R = _staircase(columns, ARITHMETIC_NOISE * A.norms[live])
    rank = min(rank, len(R), rows - A.emptied.shape[1])
    rotation, triangle, pivots = linalg.qr(R.T, mode="economic", pivoting=True)
    V = np.zeros((features, rank))
    V[live] = rotation[:, :rank]
    return Q[:, pivots] @ triangle[:rank].T, V


def _staircase(matrix: Array, noise: Array) -> tuple[Array, Array]:
    """Q and R of the matrix, where a column of R ends as soon as the rest of it is within `noise`.

    Otherwise the rounding of large columns would outweigh a small one that alone spans a direction.
    """
    Q, R, pivots = linalg.qr(matrix, mode="economic", pivoting=True)
    R = R[:, np.argsort(pivots)]
    spent = np.square(R[::-1] / noise).cumsum(axis=0)[::-1] <= 1
    R[spent] = 0.0
    false_pivots = np.flatnonzero(spent[range(len(R)), pivots[: len(R)]])
    sound = false_pivots[0] if len(false_pivots) else len(R)
    if not R[sound:].any():
        return Q[:, :sound], R[:sound]
    rest_of_Q, rest_of_R = _staircase(R[sound:], noise)
    return np.hstack([Q[:, :sound], Q[:, sound:] @ rest_of_Q]), np.vstack([R[:sound], rest_of_R])
