"""Proximal Newton steps for many columns in memory, of which an L1 penalty keeps few.

Each step moves only a working set: the coefficients that are not zero, and those that break the
KKT conditions most (Yuan, Ho and Lin 2012).
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from truefit.compute.compile import Array
from truefit.compute.matrices import SparseMatrix, is_sparse
from truefit.data.design import MemoryDesign
from truefit.solvers.glm.newton import Step, Stepper
from truefit.solvers.glm.objective import Objective, Point
from truefit.solvers.lasso.active_set import minimise_quadratic
from truefit.solvers.lasso.coordinate_descent import Quadratic, descend_coordinates

_LEAST_ADDED = 100  # columns that may join in one step; otherwise as many as are already in
_MOST_DENSE_UNKNOWNS = 2048  # of a working set whose lasso is solved exactly, on its Hessian
_MOST_SPARSE_UNKNOWNS = 256
_LEAST_USED = 0.7  # of a working set, for it to serve another step
_LOOSEST, _TIGHTEST = 0.03, 1e-4  # the share of a solve's gain that its last sweep may have


class _WorkingSet(NamedTuple):
    chosen: Array  # columns of theta, in order
    rows: MemoryDesign | None  # with those columns alone, for a Hessian; or else
    columns: SparseMatrix | None  # one to a row, the intercept's too, for coordinate descent

    def serves(self, needed: Array) -> bool:
        """Taking a set's columns costs about a step, so it stays while it has few to spare."""
        count = np.count_nonzero(needed)
        has_all = np.count_nonzero(needed[self.chosen]) == count
        return bool(has_all and count >= _LEAST_USED * len(self.chosen))


class WorkingSetStepper(Stepper):
    def __init__(self, objective: Objective) -> None:
        super().__init__(objective)
        design = objective.design.gather().present()
        self._design = design.centred(objective.coordinates.centring).materialised()
        Z = self._design.X
        self._columns = sparse.csr_array(Z.T) if is_sparse(Z) else Z.T
        self._set: _WorkingSet | None = None
        self.forget()

    def forget(self) -> None:
        self._share = _LOOSEST

    def step(self, point: Point, enough: float) -> Step:
        needed, complete = self._needed_columns(point)
        if self._set is None or not self._set.serves(needed):
            self._set = self._take(np.flatnonzero(needed))
        chosen = self._set.chosen
        least = self._minimise(point, self._set, enough)
        step = np.zeros_like(point.theta)
        step[:, chosen] = least - point.theta[:, chosen]
        decrement = -self.objective.first_order_change(point, step)
        nearness = np.sqrt(max(decrement, 0.0) / max(point.value, enough))
        self._share = min(max(nearness, _TIGHTEST), _LOOSEST)
        return Step(step, decrement if complete else max(decrement, 2 * enough))

    def _needed_columns(self, point: Point) -> tuple[Array, bool]:
        """A mask of theta's columns, and whether every violator is among them."""
        l1 = self.objective.penalty.l1
        held = point.theta.any(axis=0) | (l1 == 0)
        pulls = np.abs(point.gradient).max(axis=0)
        violators = np.flatnonzero((pulls > l1) & ~held)
        room = max(_LEAST_ADDED, int(held.sum()))
        held[violators[np.argsort(l1[violators] / pulls[violators])[:room]]] = True
        return held, len(violators) <= room

    def _take(self, chosen: Array) -> _WorkingSet:
        columns = self._columns[chosen[chosen < self.objective.coordinates.columns]]
        most = _MOST_SPARSE_UNKNOWNS if is_sparse(columns) else _MOST_DENSE_UNKNOWNS
        if len(chosen) * self.objective.loss.outputs <= most:
            X = columns.T.tocsr() if is_sparse(columns) else columns.T
            return _WorkingSet(chosen, replace(self._design, X=X), None)
        ones = np.ones((len(chosen) - columns.shape[0], columns.shape[1]))
        with_ones = sparse.vstack([sparse.csr_array(columns), sparse.csr_array(ones)], "csr")
        return _WorkingSet(chosen, None, with_ones)

    def _minimise(self, point: Point, working_set: _WorkingSet, enough: float) -> Array:
        objective = self.objective
        chosen, rows, columns = working_set
        curvature = objective.curvature()
        start, gradient = point.theta[:, chosen], point.gradient[:, chosen]
        l2, l1 = objective.penalty.l2[chosen], objective.penalty.l1[chosen]
        if not start.size:
            return start
        if rows is None:
            problem = Quadratic(columns, curvature, gradient, l2, l1)
            return descend_coordinates(problem, start, self._share, 1e-4 * enough)
        of_loss = objective.loss.hessian(rows, curvature)
        upper = objective.add_penalty(of_loss, chosen)
        least = minimise_quadratic(upper, gradient.ravel(), np.tile(l1, len(start)), start.ravel())
        return least.reshape(start.shape)
