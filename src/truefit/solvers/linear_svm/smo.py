"""Many dense columns for the rows: SMO on the linear kernel, tightened until the gap is met."""

from dataclasses import replace

import numpy as np

from truefit.data.centring import Centring
from truefit.solvers.kernel_svm import solve as smo
from truefit.solvers.kernel_svm.formula import LINEAR
from truefit.solvers.kernel_svm.kernels import kernel_of
from truefit.solvers.kernel_svm.problem import Problem as KernelProblem
from truefit.solvers.linear_svm.attempt import Attempt, attempt_of
from truefit.solvers.linear_svm.problem import AIM, Problem, program_of
from truefit.solvers.result import Status

# SMO's tolerances, as shares of the targets' span.
_FIRST_TOL = AIM / 20
_LAST_TOL = 1e-14


def solve_by_smo(problem: Problem, max_iter: int) -> Attempt:
    design = problem.design.gather()
    program = program_of(design, problem.epsilon)
    kernel = kernel_of(LINEAR, problem.points, problem.settings.memory, centred=True)
    Z = design.centred(Centring(kernel.centre, np.ones(design.columns)))
    tol = min(_FIRST_TOL * problem.span, problem.settings.tol)
    last_tol = _LAST_TOL * problem.span
    beta = None
    steps = 0
    while True:
        settings = replace(problem.settings, tol=tol, max_iter=max_iter)
        found = smo.solve(KernelProblem(kernel, np.arange(design.rows), program, beta), settings)
        beta = found.answer.beta
        steps += found.iterations
        weights = Z.rmatvec(beta)
        intercept = found.answer.intercept - float(kernel.centre @ weights)
        attempt = attempt_of(problem, beta, weights, intercept, steps, found.status)
        proved = attempt.certificate.gap <= AIM / 2
        if proved or found.status is not Status.SOLVED or tol <= last_tol:
            return attempt
        tol = max(tol / 100, last_tol)
