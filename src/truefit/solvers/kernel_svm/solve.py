"""Solve the program of `solvers/program.py` for any kernel, to a KKT violation of `tol`.

The routes share one `Run`, so each starts where the last gave up:

| Route                          | Takes                            | Gives up when               |
|--------------------------------|----------------------------------|-----------------------------|
| SMO in float32                 | rounding that a check can mend   | SMO stalls or crawls        |
| SMO in float64                 | the rest, unless SMO has crawled | SMO crawls                  |
| interior point on working sets | a huge C, an unscaled polynomial | K has a low rank; sets fail |
| low-rank interior point        | the same, on a factor of K       | never                       |

SMO *crawls* when it uses up a budget of work that no ordinary problem needs.
"""

from enum import Enum, auto
from typing import cast

import numpy as np

from truefit.compute.compile import Array
from truefit.solvers.kernel_svm import low_rank
from truefit.solvers.kernel_svm.decomposition import Decomposition, Targets
from truefit.solvers.kernel_svm.formula import RoundingBound
from truefit.solvers.kernel_svm.kernels import FLOAT32, Kernel, MatrixKernel
from truefit.solvers.kernel_svm.kkt import KKT, State, measure_kkt
from truefit.solvers.kernel_svm.problem import Problem
from truefit.solvers.kernel_svm.rounding import choose_precision, correct_residuals
from truefit.solvers.kernel_svm.stored import StoredKernel, is_worth_storing, store
from truefit.solvers.program import Coefficients, Settings
from truefit.solvers.result import Result, Route, Status, always, solve_by

_FLOAT32_ROUNDING = 30  # times tol: rounding from one term that checking can still put right
_FIRST_PASSES = 16  # over the whole kernel matrix: SMO's first budget
_LEAST_BUDGET = 3e7  # cycles
_IDLE_ROUNDS = 3  # without progress, after which a route has stalled
_LAST_TURNS = 2  # with working sets of the largest size, on a problem that may be beyond float64
_COARSE_ROUNDING = 1e-3  # of a decision value; finer rounding is no reason to stop early
_UNUSABLE = 0.25  # a violation, over the targets' range, that a truncated factor would improve on
_POLISHING_SETS = 4  # SMO's budget over that of a working set, while they polish
_PATIENT_WORK = 5e9  # cycles; until then, working sets may be failing only for being small


class Outcome(Enum):
    """How a round of SMO ended."""

    NOT_BEGUN = auto()
    SOLVED = auto()
    OUT_OF_ITERATIONS = auto()
    STALLED = auto()  # this precision gets no closer
    REFUTED = auto()  # SMO stopped within its budget, but float64 residuals show a violation
    CONVERGING = auto()  # out of budget, with the violation falling fast
    CRAWLING = auto()  # out of budget otherwise


_STATUSES = {Outcome.SOLVED: Status.SOLVED, Outcome.OUT_OF_ITERATIONS: Status.OUT_OF_ITERATIONS}


class Run:
    """One solve's changing state. Its targets have had their level taken out."""

    kkt: KKT  # as last judged

    def __init__(self, problem: Problem, settings: Settings) -> None:
        program = problem.program
        self.problem = problem
        self.settings = settings
        self.level = program.level
        self.targets = program.targets - self.level
        C = float((program.high - program.low).max())
        self.kernel, self.rounding = _first_precision(problem.kernel, problem.rows, C, settings)
        self.first_budget = self.budget_beside(self.kernel.most_rank)
        self.smo = Decomposition(settings, self.first_budget)
        self.outcome = Outcome.NOT_BEGUN
        self.factor: low_rank.Factor | None = None  # of the whole kernel matrix
        self.share = 1.0  # of the problem's C
        self.polishing = False  # after an interior-point method has had all the rows
        self.best_violation = np.inf
        self.objective = 0.0
        self.idle_rounds = 0
        beta = np.zeros(len(self.targets)) if problem.start is None else problem.start.copy()
        self.state = State(
            beta, self.targets.copy(), program.low, program.high, program.epsilon, problem.by_sign
        )
        if problem.residual is not None:
            self.state.residual[:] = problem.residual - self.level
        elif problem.start is not None:
            self._recompute_residuals()

    @property
    def values(self) -> Kernel:
        """Where SMO gets the kernel's values."""
        stored = self.problem.stored
        return stored if stored and stored.dtype == self.kernel.dtype else self.kernel

    def budget_beside(self, rank: float) -> float:
        """SMO gets no more than the interior-point method would need, on a factor of this rank."""
        rows = len(self.targets)
        passes = _FIRST_PASSES * rows**2 * self.kernel.cost
        factored = low_rank.factored_work(rows, rank, self.settings.memory)
        return max(_LEAST_BUDGET, min(passes, factored))

    def descend(self, *, briefly: bool = False) -> Outcome:
        """Run SMO until it finishes, stalls or crawls."""
        while True:
            if self.smo.work >= self.smo.budget:
                # The budget triples, unless no larger interior-point solve is to follow.
                more = self.first_budget if briefly or self.polishing else 2 * self.smo.work
                self.smo.budget = self.smo.work + more
            rows = self.problem.rows
            self.smo.descend(self.values, rows, self.state, self.settings.tol, self.settings.watch)
            self.outcome = self.judge()
            if self.outcome not in (Outcome.REFUTED, Outcome.CONVERGING):
                return self.outcome

    def judge(self) -> Outcome:
        """Check the residuals in float64, and say how the round has gone."""
        tol = self.settings.tol
        errors = self.rounding.of_sums(self.state.beta)
        correct_residuals(self.kernel, self.problem.rows, self.state, self.targets, errors, tol)
        self.kkt = measure_kkt(self.state)
        violation = self.kkt.violation
        if violation <= tol:
            return Outcome.SOLVED
        if not self.smo.steps_left:
            return Outcome.OUT_OF_ITERATIONS
        span = np.ptp(self.targets) or np.ptp(self.state.residual)
        converging = violation < min(self.best_violation / 3, span / 10)
        self._record_progress(violation)
        within_rounding = self.kernel.dtype != FLOAT32 and violation < np.median(errors)
        if within_rounding or self.idle_rounds >= _IDLE_ROUNDS:
            return Outcome.STALLED
        if self.smo.work < self.smo.budget:
            return Outcome.REFUTED
        return Outcome.CONVERGING if converging else Outcome.CRAWLING

    def use_float64(self) -> None:
        if self.kernel is not self.problem.kernel:
            self.kernel = self.problem.kernel
            self.rounding = self.kernel.rounding(self.problem.rows)
            self.best_violation = np.inf
            self.idle_rounds = 0
            self._recompute_residuals()

    def limit_c(self, share: float) -> None:
        """To a share of the problem's. The betas follow if they must, or if their sums are kept."""
        program = self.problem.program.scaled(share)
        excess = max((np.abs(self.state.beta) / program.costs).max(), 1.0)
        factor = share / self.share if self.problem.by_sign else 1 / excess
        self.share = share
        self.state = self.state._replace(low=program.low, high=program.high)
        if factor != 1:
            self.state.beta[:] = np.clip(self.state.beta * factor, program.low, program.high)
            self._recompute_residuals()

    def improve_working_set(self, work: float) -> bool:
        return low_rank.improve_working_set(self.problem, self.state, work, self.settings)

    def result_at_whole_c(self) -> Result[Coefficients]:
        """The answer for a smaller C is the problem's own if no beta reaches it, nor any sum."""
        program = self.problem.program
        self.state = self.state._replace(low=program.low, high=program.high)
        self.outcome = self.judge()
        if self.share < 1 and self.problem.by_sign:
            self.outcome = Outcome.STALLED
        return self.result()

    def result(self) -> Result[Coefficients]:
        status = _STATUSES.get(self.outcome, Status.STALLED)
        residual = self.state.residual + self.level
        answer = Coefficients(self.state.beta, self.kkt.intercept + self.level, residual=residual)
        return Result(answer, status, self.kkt.violation, self.smo.steps)

    def _record_progress(self, violation: float) -> None:
        """Progress is half the violation or, while SMO crawls, an objective that is settling."""
        beta, residual, _, _, epsilon, _ = self.state
        objective = float(beta @ (self.targets + residual) / 2 - epsilon * np.abs(beta).sum())
        # An objective that still grows by half when the work is tripled is nowhere near its top.
        settling = (1 + 1e-6) * self.objective < objective < 1.5 * self.objective
        crawling = not self.polishing and self.smo.work >= self.smo.budget
        self.objective = objective
        self.idle_rounds += 1
        if violation < self.best_violation / 2:
            self.best_violation = violation
            self.idle_rounds = 0
        elif crawling and (settling or self.smo.work < _PATIENT_WORK):
            self.idle_rounds = 0

    def _recompute_residuals(self) -> None:
        rows = self.problem.rows
        sums = self.smo.effect(self.values, rows, self.state.beta, Targets.of(self.values, rows))
        self.state.residual[:] = self.targets - sums


def _first_precision(
    kernel: Kernel, rows: Array, C: float, settings: Settings
) -> tuple[Kernel, RoundingBound]:
    return choose_precision(kernel, rows, C, _FLOAT32_ROUNDING * settings.tol)


def _smo_in_float32(run: Run) -> Result[Coefficients] | None:
    return None if run.descend() in (Outcome.STALLED, Outcome.CRAWLING) else run.result()


def _smo_in_float64(run: Run) -> Result[Coefficients] | None:
    run.use_float64()
    return None if run.descend() is Outcome.CRAWLING else run.result()


def _interior_point_on_working_sets(run: Run) -> Result[Coefficients] | None:
    """Each of its turns, between SMO's, may cost as much as all of SMO's so far.

    It works with a C that float64 can bear. That changes nothing unless a beta reaches it. Where
    rounding may forbid a solution in any case, it ends soon after the sets have stopped growing.
    """
    run.use_float64()
    memory = run.settings.memory
    errors = run.rounding.of_sums(run.problem.program.costs)
    run.limit_c(low_rank.bearable_share(run.problem, errors))
    beyond_float64 = np.median(errors) > max(run.settings.tol, _COARSE_ROUNDING)
    turns_left = _LAST_TURNS if beyond_float64 else np.inf
    while run.outcome is Outcome.CRAWLING and not run.polishing and turns_left:
        rank = low_rank.affordable_rank(len(run.targets), run.smo.work, memory)
        if run.factor is None or rank > run.factor.L.shape[1]:
            run.factor = low_rank.pivoted_cholesky(run.kernel, run.problem.rows, rank)
        if run.factor.is_complete:
            return None
        turns_left -= run.smo.work >= low_rank.largest_set(memory)[1]
        run.polishing = run.improve_working_set(run.smo.work)
        run.descend(briefly=turns_left < _LAST_TURNS)
    while run.outcome is Outcome.CRAWLING and run.polishing:
        run.descend()
    unfinished = run.outcome not in _STATUSES and not run.polishing
    if unfinished and run.kkt.violation > _UNUSABLE * np.ptp(run.targets):
        return None
    return run.result_at_whole_c() if run.share < 1 else run.result()


def _low_rank_interior_point(run: Run) -> Result[Coefficients]:
    """SMO then polishes the answer, if it is the problem's own.

    That of a smaller C stands in where the optimum's terms cancel beyond float64, or where what
    the factor leaves out would count.
    """
    problem, factor = run.problem, run.factor
    assert factor is not None
    run.polishing = True
    run.limit_c(low_rank.bearable_share(problem, factor.errors(problem.program.costs)))
    beta = low_rank.optimum_of(factor, run.targets, run.state, run.settings.tol)
    if (share := low_rank.bearable_share(problem, run.rounding.of_sums(beta))) < 1:
        run.limit_c(run.share * share)
        beta = low_rank.optimum_of(factor, run.targets, run.state, run.settings.tol)
    low_rank.move(problem, run.state, np.arange(len(beta)), beta, even_if_worse=run.share < 1)
    if run.share < 1 or not factor.is_complete:
        return run.result_at_whole_c()
    run.first_budget = run.budget_beside(factor.L.shape[1])
    while run.descend() is Outcome.CRAWLING:
        run.improve_working_set(run.first_budget / _POLISHING_SETS)
    return run.result()


ROUTES: tuple[Route[Run, Coefficients], ...] = (
    Route("SMO in float32", lambda run: run.kernel.dtype == FLOAT32, _smo_in_float32),
    Route("SMO in float64", lambda run: run.outcome is not Outcome.CRAWLING, _smo_in_float64),
    Route("interior point on working sets", always, _interior_point_on_working_sets),
    Route("low-rank interior point", always, _low_rank_interior_point),
)


def store_for_solves(
    kernel: Kernel, rows: Array, C: float, settings: Settings
) -> StoredKernel | None:
    """The matrix for `Problem.stored`, if the kernel is costly and it fits. C is the widest box."""
    if not is_worth_storing(kernel.astype(FLOAT32), len(rows), settings.memory):
        return None
    first, _ = _first_precision(kernel, rows, C, settings)
    if not is_worth_storing(first, len(rows), settings.memory):
        return None
    return store(cast(MatrixKernel, first), rows, first.dtype)


def solve(problem: Problem, settings: Settings) -> Result[Coefficients]:
    """The certificate is the KKT violation, and the iterations are SMO's steps."""
    return solve_by(ROUTES, Run(problem, settings))
