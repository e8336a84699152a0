"""What a least-squares solver hands back."""

from dataclasses import dataclass

import numpy as np

from truefit.compute.compile import Array
from truefit.solvers.least_squares.factor import Factor


@dataclass(frozen=True)
class Solution:
    coef: Array  # (features, targets)
    intercepts: Array
    rank: int | None = None  # iteration does not find it
    factor: Factor | None = None  # wide data has none
    root: Array | None = None  # instead, a small F with FF' = AA'
    steps: int = 0
    converged: bool = True

    def singular_values(self) -> Array:
        """Of the centred, weighted X, largest first. Only where the rank is known."""
        if self.factor is not None:
            matrix, count = self.factor.reduced()[0], min(self.factor.rows, len(self.coef))
        else:
            assert self.root is not None
            matrix, count = self.root, min(len(self.root), len(self.coef))
        values = np.zeros(count)
        values[: self.rank] = np.linalg.svd(matrix, compute_uv=False)[: self.rank]
        return values
