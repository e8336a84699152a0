"""Paths for many columns, of which few are kept (Tibshirani et al. 2012; Massias et al. 2018).

The next few alphas are solved on a working set: the columns that are kept, and those nearest to
joining them. One product with all the columns then shows how many of those fits are optimal.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from truefit.compute.compile import Array
from truefit.compute.matrices import Matrix
from truefit.solvers.lasso.active_set import GRAM_ROUNDING, GramLasso, follow_path
from truefit.solvers.lasso.certificate import TOLERANCE, certify
from truefit.solvers.lasso.coordinate_descent import Quadratic, converge
from truefit.solvers.lasso.problem import Path, Problem
from truefit.solvers.lasso.sources import MOST_GRAM_COLUMNS, CentredColumns
from truefit.solvers.result import Result, Status

_LEAST_ADDED = 100  # columns in the working set beyond those that are kept
_NEARLY_ALL = 0.7  # of the columns; a larger working set takes the rest too, and is the last
_MOST_AHEAD = 12  # alphas on one working set: more share its Gram matrix, fewer are wasted
_LEAST_SWEEPS = 100  # that repay making dense columns sparse
_MOST_SWEEPS = 20_000  # at one alpha
_STEPS_PER_COLUMN = 20  # of the active set, beyond those
_LOOSE = 0.03  # of the KKT residual: the sweeps' goal while many columns are still joining
_FEW_JOINING = 0.02  # of the working set
_MOST_RETRIES = 4  # at one alpha, when no column is left to add; each aims ten times closer


class _Fits(NamedTuple):
    """A row for each of one or more alphas."""

    coef: Array
    gradients: Array
    squared_errors: Array
    iterations: Array
    is_final: bool  # False where the sweeps stopped short of the optimum on purpose


def solve_on_working_sets(problem: Problem) -> Result[Path]:
    search = _Search(problem)
    alphas = problem.alphas
    coef = np.zeros((len(alphas), len(search.x)))
    gaps, gains = np.empty((2, len(alphas)))
    iterations = np.zeros(len(alphas), np.int64)
    status = Status.SOLVED
    done = retries = 0
    while done < len(alphas):
        chosen = search.working_set(alphas[done])
        fits = search.solve(chosen, alphas[done : done + _MOST_AHEAD], retries)
        span = slice(done, done + len(fits.coef))
        found = certify(problem, alphas[span], fits.coef, fits.gradients, fits.squared_errors)
        coef[span], gaps[span], gains[span] = fits.coef, found.gaps, found.gains
        iterations[span] += fits.iterations
        accepted = int(np.argmin(np.append(found.solved, False)))
        last = min(accepted, len(fits.coef) - 1)
        search.move_to(fits.coef[last], fits.gradients[last], found.tolerances[last])
        if not accepted and fits.is_final and search.is_complete(chosen, alphas[done]):
            retries += 1
        exhausted = iterations[done] > _MOST_SWEEPS + _STEPS_PER_COLUMN * len(chosen)
        if not accepted and (exhausted or retries > _MOST_RETRIES):
            status = Status.OUT_OF_ITERATIONS if exhausted else Status.STALLED
            accepted = 1
        if accepted:
            done += accepted
            retries = 0
    intercepts = search.source.target_means[problem.target] - coef @ search.source.means
    path = Path(coef, intercepts, gaps, gains, iterations)
    return Result(path, status, float(gaps.max()), int(iterations.sum()))


class _Search:
    """The latest fit, with the loss's gradient there."""

    def __init__(self, problem: Problem) -> None:
        assert isinstance(problem.source, CentredColumns)
        self.problem = problem
        self.source = problem.source
        self.x = problem.first_guess()
        self.gradient = -self.source.correlations[problem.target]
        if (kept := np.flatnonzero(self.x)).size:
            taken = self.source.take(kept)
            errors = self.source.errors(kept, taken, self.x[None, kept], problem.target)
            self.gradient = self.source.products(errors)[0]
        self._inverse_norms = 1 / np.where(self.source.norms > 0, self.source.norms, np.inf)
        self._tolerance = TOLERANCE * problem.alphas[0]
        self._least_sweeps = 0 if self.source.is_sparse else _LEAST_SWEEPS

    def move_to(self, x: Array, gradient: Array, tolerance: float) -> None:
        self.x = x
        self.gradient = gradient
        self._tolerance = tolerance

    def _excess(self, alpha: float) -> Array:
        """How far each column's pull is beyond its L1 penalty. Zero for a constant column."""
        pull = -self.gradient if self.problem.positive else np.abs(self.gradient)
        return np.where(self.source.norms > 0, pull - alpha * self.problem.l1_ratio, 0.0)

    def working_set(self, alpha: float) -> Array:
        nearness = self._excess(alpha) * self._inverse_norms
        nearness[self.source.norms == 0] = -np.inf
        kept = self.x != 0
        count = int(kept.sum())
        violators = int(np.count_nonzero((nearness > 0) & ~kept))
        nearness[kept] = np.inf
        size = count + max(_LEAST_ADDED, count // 4, min(violators, 2 * count))
        if size > _NEARLY_ALL * len(kept):
            size = len(kept)
        chosen = np.argpartition(-nearness, size - 1)[:size]
        return np.sort(chosen[self.source.norms[chosen] > 0])

    def is_complete(self, chosen: Array, alpha: float) -> bool:
        """Whether every column that breaks the KKT conditions is among those chosen."""
        return not (np.delete(self._excess(alpha), chosen) > self._tolerance).any()

    def solve(self, chosen: Array, alphas: Array, retries: int) -> _Fits:
        """Coordinate descent may sweep for as long as the active set would take.

        Once it has run out of sweeps, it is tried again only where it may have twice as many.
        """
        taken = self.source.take(chosen)
        allowed = self._sweeps_worth_trying(taken)
        if allowed > self._least_sweeps or len(chosen) > MOST_GRAM_COLUMNS:
            goal = self._tolerance / 4 / 10**retries
            joining = self._excess(alphas[0])[self.x == 0]
            many = np.count_nonzero(joining > goal) > _FEW_JOINING * len(chosen)
            loose = _LOOSE * joining.max() if many else 0.0
            coef, sweeps = self._sweep(chosen, taken, alphas[0], max(goal, loose), allowed)
            if sweeps == allowed:
                self._least_sweeps = 2 * allowed
            steps = np.array([sweeps])
            is_final = loose <= goal and sweeps < allowed
        else:
            l1 = np.full(len(chosen), self.problem.l1_ratio)
            hessian = self.source.hessian(chosen, taken)
            lasso = GramLasso(hessian, l1, 1 - l1, alphas, self.problem.positive)
            coef, _, steps = follow_path(lasso, self.gradient[chosen], self.x[chosen])
            is_final = True
        errors = self.source.errors(chosen, taken, coef, self.problem.target)
        whole = np.zeros((len(coef), len(self.x)))
        whole[:, chosen] = coef
        squares = np.vecdot(errors, errors) / self.source.weight
        return _Fits(whole, self.source.products(errors), squares, steps, is_final)

    def _sweeps_worth_trying(self, taken: Matrix) -> int:
        """How many take as long as the active set would, from costs in about nanoseconds."""
        size, rows = taken.shape
        if size > MOST_GRAM_COLUMNS:
            return _MOST_SWEEPS
        exact = 30 * size**2
        if self.source.is_sparse:
            exact += taken.size**2 / rows + 10 * taken.size + size**3 / 200
        elif self.problem.l1_ratio < 1:
            exact += np.count_nonzero(self.x) ** 3 / 200
        return min(int(exact / (taken.size + 2e4)), _MOST_SWEEPS // 4)

    def _sweep(
        self, chosen: Array, taken: Matrix, alpha: float, goal: float, most: int
    ) -> tuple[Array, int]:
        """The objective is taken times the total weight, so that the columns serve as they are."""
        source, weight = self.source, self.source.weight
        x = self.x[chosen]
        l1, l2 = alpha * self.problem.l1_ratio, alpha * (1 - self.problem.l1_ratio)
        problem = Quadratic(
            columns=sparse.csr_array(taken),
            curvature=None,
            gradient=weight * (self.gradient[chosen] + l2 * x)[None],
            l2=np.full(len(x), weight * l2),
            l1=np.full(len(x), weight * l1),
            centring=np.sqrt(weight) * source.system.unsubtracted[chosen],
            positive=self.problem.positive,
        )
        size = source.norms[chosen] @ np.abs(x) + source.target_norms[self.problem.target]
        goals = np.maximum(goal, GRAM_ROUNDING * size * source.norms[chosen])
        return converge(problem, x[None], weight * goals, most)
