"""The program of `solvers/program.py` with a linear kernel. Its primal is

    minimise  |w|² / 2 + sum of C_i loss(y_i - w'x_i - b)

with the hinge loss for a classifier, and the epsilon-insensitive loss for a regressor.
"""

import sys
from dataclasses import dataclass, field
from functools import cached_property
from operator import methodcaller

import numpy as np

from truefit.compute.compile import Array
from truefit.compute.matrices import Matrix, is_sparse
from truefit.data.blocks import Blocks
from truefit.data.centring import SAMPLE_ROWS, measure
from truefit.data.design import Design, MemoryDesign
from truefit.data.memory import design_of
from truefit.solvers.linear_svm.products import sparse_is_cheaper
from truefit.solvers.points import Points
from truefit.solvers.program import Program, Settings, classification, regression

AIM = 1e-6  # the relative duality gap at which a problem counts as solved


@dataclass(frozen=True)
class Problem:
    """The design's y holds the targets, and its weights are the rows' C.

    A classifier has no `epsilon`. Its targets are the signed margins that the rows must reach,
    which are ±1 for real rows. Only rows on a cluster may have a weight of zero.
    """

    design: Design
    epsilon: float | None = None
    settings: Settings = field(default_factory=Settings)

    @classmethod
    def of(cls, X: Matrix, program: Program, settings: Settings) -> "Problem":
        epsilon = program.epsilon if program.is_regression else None
        return cls(design_of(X, program.targets, program.costs), epsilon, settings)

    @property
    def in_memory(self) -> bool:
        return isinstance(self.design, MemoryDesign)

    @property
    def partitions(self) -> Blocks[MemoryDesign]:
        """Rows in memory are one partition."""
        return self.design.blocks(sys.maxsize)

    @cached_property
    def points(self) -> Points:
        return Points.of(self.design.gather().X)

    @cached_property
    def target_range(self) -> tuple[float, float]:
        if self.epsilon is None:
            return -1.0, 1.0
        extremes = self.partitions.map_reduce(_extremes, np.append)
        return float(extremes.min()), float(extremes.max())

    @property
    def span(self) -> float:
        least, most = self.target_range
        return most - least

    @cached_property
    def sample(self) -> MemoryDesign:
        """A few rows, from all the partitions."""
        design = self.design
        if not isinstance(design, MemoryDesign):
            return design.map(methodcaller("sample", SAMPLE_ROWS)).gather().sample(SAMPLE_ROWS)
        return design.take(slice(0, None, -(-design.rows // SAMPLE_ROWS)))

    @cached_property
    def sizes(self) -> Array:
        """The typical magnitude of each column."""
        return np.asarray(np.full(self.sample.rows, 1 / self.sample.rows) @ abs(self.sample.X[:]))

    @cached_property
    def is_mostly_zero(self) -> bool:
        """Whether a step of the interior-point method is cheaper on sparse rows."""
        X = self.sample.X
        filled = (X.nnz if is_sparse(X) else np.count_nonzero(X)) / self.sample.rows
        return sparse_is_cheaper(filled, self.design.columns)

    @cached_property
    def shift(self) -> Array:
        """A typical row. Solvers take it out, so that a large offset costs them no digits."""
        if self.is_mostly_zero:
            return Points.of(self.sample.X).sparse_centre
        return measure(self.sample.X, scale=False).shift

    @cached_property
    def level(self) -> float:
        """A typical target, likewise."""
        return 0.0 if self.epsilon is None else program_of(self.sample, self.epsilon).level


def program_of(design: MemoryDesign, epsilon: float | None) -> Program:
    assert design.weights is not None
    if epsilon is None:
        return classification(np.sign(design.y), design.weights)._replace(targets=design.y)
    return regression(design.y, design.weights, epsilon)


def _extremes(design: MemoryDesign) -> Array:
    targets = design.y[design.weights != 0]
    return np.array([targets.min(), targets.max()])
