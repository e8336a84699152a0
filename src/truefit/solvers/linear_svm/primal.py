"""The problem as coordinate ascent and Newton's method take it: rows in memory, and a program.

    minimise  |w|² / 2 + (b / s)² / 2 + sum of C_i loss(e_i),  where e_i = y_i - w'(x_i - shift) - b

The loss is that of `problem.py`, or its square. With no s the intercept is free, and with s = 0
there is none.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from truefit.compute.compile import REORDER, Array, compiled, subroutine
from truefit.compute.matrices import Matrix
from truefit.data.centring import Centring
from truefit.data.design import MemoryDesign
from truefit.data.memory import design_of
from truefit.solvers.linear_svm.certificate import relative_gap
from truefit.solvers.linear_svm.problem import AIM
from truefit.solvers.program import Coefficients, Program, feasible_part

FINITE = (*REORDER, "nnan", "ninf")
GOAL = 0.8 * AIM  # leaves room for the rounding of a stricter proof


@dataclass(frozen=True)
class Primal:
    X: Matrix
    program: Program
    shift: Array
    squared: bool = False
    intercept_scaling: float | None = None

    @cached_property
    def design(self) -> MemoryDesign:
        """X - shift."""
        design = design_of(self.X, self.program.targets)
        if not self.shift.any():
            return design
        return design.centred(Centring(self.shift, np.ones(len(self.shift))))

    def feasible(self, beta: Array) -> Array:
        """For a free intercept, the betas with their sum taken from those that have room."""
        if self.intercept_scaling is not None:
            return beta
        room = self.room(beta)
        if abs(beta.sum()) < room.sum():
            return np.asarray(beta - beta.sum() / room.sum() * room)
        return feasible_part(beta)

    def room(self, beta: Array) -> Array:
        """How far each beta is from its nearer bound."""
        return np.minimum(np.abs(beta), self.program.costs - np.abs(beta))

    def gap(self, answer: Coefficients) -> float:
        """The relative duality gap. The betas must be feasible."""
        beta, intercept, weights, _ = answer
        assert weights is not None
        errors = self.program.targets - intercept - self.design.matvec(weights)
        loss, _ = sum_terms(self.program, self.squared, beta, errors)
        objective = loss + self.penalty(weights, intercept)
        return relative_gap(objective - self.dual_objective(beta), objective)

    def penalty(self, weights: Array, intercept: float) -> float:
        scaled = intercept / self.intercept_scaling if self.intercept_scaling else 0.0
        return float(weights @ weights + scaled * scaled) / 2

    def dual_objective(self, beta: Array) -> float:
        program = self.program
        pull = np.append(self.design.rmatvec(beta), (self.intercept_scaling or 0.0) * beta.sum())
        value = program.targets @ beta - program.epsilon * np.abs(beta).sum() - pull @ pull / 2
        return float(value - beta @ (beta / program.costs) / 4 if self.squared else value)


@compiled(fastmath=FINITE)
def sum_terms(program: Program, squared: bool, beta: Array, errors: Array) -> tuple[float, float]:
    """The loss, and the rows' part of the duality gap."""
    total_loss = total_excess = 0.0
    for i in range(len(beta)):
        loss, excess = row_terms(program, squared, i, beta[i], errors[i])
        total_loss += loss
        total_excess += excess
    return total_loss, total_excess


@subroutine()
def row_terms(
    program: Program, squared: bool, i: int, beta: float, error: float
) -> tuple[float, float]:
    """Row i's loss, and its part of the duality gap."""
    _, low, high, epsilon = program
    above = max(error - epsilon, 0.0)
    below = min(error + epsilon, 0.0)
    loss = high[i] * above + low[i] * below
    conjugate = epsilon * abs(beta)
    if squared:
        loss *= above - below
        conjugate += beta * beta / (4 * max(high[i], -low[i]))
    return loss, loss + conjugate - beta * error
