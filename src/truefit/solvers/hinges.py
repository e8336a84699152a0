"""A program as a sum of hinges: one for each direction in which a row's beta may move.

With theta = (w, b), z_i = (x_i, 1) and excess_i = sign_i z_i'theta - goal_i, the primal is

    minimise  |w|² / 2 + sum of cost_i max(0, -excess_i)

Each hinge has a multiplier alpha in [0, 1], and adds sign_i cost_i alpha_i to its row's beta.
"""

from typing import NamedTuple

import numpy as np

from truefit.compute.compile import Array
from truefit.solvers.program import Program


class Hinges(NamedTuple):
    rows: Array
    signs: Array
    goals: Array
    costs: Array

    @classmethod
    def of(cls, program: Program, level: float) -> "Hinges":
        """The upward ones come first. `level` is taken from the targets, and belongs to b."""
        up, down = (program.high > 0).nonzero()[0], (program.low < 0).nonzero()[0]
        rows = np.concatenate([up, down])
        signs = np.ones(len(rows))
        signs[len(up) :] = -1.0
        goals = signs * (program.targets[rows] - level) - program.epsilon
        return cls(rows, signs, goals, np.concatenate([program.high[up], -program.low[down]]))

    def take(self, chosen: Array | slice) -> "Hinges":
        return Hinges(*(field[chosen] for field in self))

    def beta(self, alpha: Array, rows: int) -> Array:
        # The last two bits are noise. Without them, an alpha of a quarter is exactly 0.25.
        alpha = ((alpha.view(np.int64) + 2) & -4).view(np.float64)
        return np.bincount(self.rows, self.signs * self.costs * alpha, rows)
