"""Decomposition: optimise a working set, then tell the other rows what moved.

Rows that are stuck at a bound are set aside while the rest converge, and caught up afterwards in
one product, however often each beta moved meanwhile.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from truefit.compute.compile import Array
from truefit.compute.threads import checkpoint
from truefit.solvers.kernel_svm.kernels import Kernel, product
from truefit.solvers.kernel_svm.smo import State, optimise
from truefit.solvers.kernel_svm.stored import CachedKernel, matrix_fits
from truefit.solvers.kernel_svm.working_set import select, survey

_SET_SIZE = 640  # larger sets need fewer passes over the rows, but each SMO step scans the set
_KEPT = _SET_SIZE // 2
_SET_SHARE = 0.2  # of its violation that a working set is left with
_WHOLE_ROWS = 2048  # up to this many are one working set; fewer if the kernel is costly
_SET_WORK = 4_000_000  # steps x members, after which a set is surveyed again
_COSTLY = 3.5  # cycles a value, past which storing one beats making it again
_SHRINK_BELOW = 0.7
_SHRUNK_SHARE = 0.03  # of the violation, after which the rows set aside are looked at again
_STEP_CYCLES = 1.5  # for each member of the set
_NONE = np.empty(0, np.int64)


def fits_one_set(rows: int, kernel: Kernel) -> bool:
    return bool(rows <= max(_SET_SIZE, _WHOLE_ROWS / kernel.cost**0.5))


@dataclass
class Descent:
    kernel: Kernel
    shrinking: bool
    memory: float  # bytes for kernel values
    most_steps: float
    watch: Callable[[float], None]
    most_work: float = np.inf
    steps: int = 0
    work: float = 0.0  # rough cycles: a clock that gives the same reading on every run

    @property
    def may_continue(self) -> bool:
        return self.steps < self.most_steps and self.work < self.most_work

    def descend(self, rows: Array, state: State, goal: float, top: bool = True) -> None:
        """Bring the violation among these rows down to `goal`, if the allowance lasts."""
        targets, members, before = None, _NONE, -1
        while self.may_continue and self.steps > before:
            checkpoint()
            before, seen = self.steps, survey(state)
            if top:
                self.watch(seen.violation)
            if seen.violation <= goal:
                return
            if self.shrinking and len(rows) > 128 and seen.live < _SHRINK_BELOW * len(rows):
                nearer = max(goal, _SHRUNK_SHARE * seen.violation)
                targets = None  # the inner level packs its own, and this copy can be made again
                self._descend_live(rows, state, seen.live_rows(), nearer)
            elif fits_one_set(len(rows), self.kernel):
                state.residual[:] = self._optimise(rows, state, np.arange(len(rows)), goal, 0.0)
            elif self._is_worth_caching(len(rows)):
                self._descend_cached(rows, state, goal, top)
                return
            else:
                targets = self.kernel.targets(rows) if targets is None else targets
                members = select(seen, members, _KEPT, _SET_SIZE)
                old = state.beta[members]
                self._optimise(rows, state, members, goal / 2, _SET_SHARE)
                moved = state.beta[members] - old
                state.residual[:] -= self.effect(rows[members], moved, targets, len(rows))

    def _is_worth_caching(self, count: int) -> bool:
        return self.kernel.cost > _COSTLY and matrix_fits(self.kernel.dtype, count, self.memory)

    def _descend_cached(self, rows: Array, state: State, goal: float, top: bool) -> None:
        base, self.kernel = self.kernel, CachedKernel(self.kernel, rows, self.kernel.dtype)
        self.descend(np.arange(len(rows)), state, goal, top)
        self.kernel = base

    def _optimise(
        self, rows: Array, state: State, members: Array, goal: float, share: float
    ) -> Array:
        """Returns the members' new residuals."""
        size = len(members)
        most = int(min(self.most_steps - self.steps, _SET_WORK // size))
        block = self.kernel.block(rows[members])
        steps = optimise(block, state, members, goal, share, most, residual := np.empty(size))
        self.steps += steps
        self.work += steps * (200 + size * _STEP_CYCLES) + size * size * self.kernel.cost + 100_000
        return residual

    def _descend_live(self, rows: Array, state: State, live: Array, goal: float) -> None:
        kept, aside = np.flatnonzero(live), np.flatnonzero(~live)
        inner = state.take(kept)
        self.descend(rows[kept], inner, goal, top=False)
        moved = inner.beta - state.beta[kept]
        state.beta[kept], state.residual[kept] = inner.beta, inner.residual
        targets = self.kernel.targets(rows[aside])
        state.residual[aside] -= self.effect(rows[kept], moved, targets, len(aside))

    def effect(self, rows: Array, moved: Array, targets: object, count: int) -> Array:
        changed = np.flatnonzero(moved)
        self.work += len(changed) * count * self.kernel.cost
        return product(self.kernel, rows[changed], moved[changed], targets, count)
