"""Decomposition: optimise a working set by SMO, then update every other row's residual.

The working set holds the steepest violators, and *shrinking* sets aside the rows stuck at a bound
while the rest converge, as in Joachims (1999), "Making large-scale SVM learning practical". Those
rows are caught up afterwards in one product. A costly kernel's rows are cached once all of those
still active fit in memory.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self, cast

import numpy as np

from truefit.compute.compile import Array
from truefit.compute.progress import ignore
from truefit.compute.threads import checkpoint
from truefit.solvers.kernel_svm.kernels import Kernel, MatrixKernel, sums_at
from truefit.solvers.kernel_svm.kkt import BARRED, KKT, State, measure_kkt
from truefit.solvers.kernel_svm.smo import optimise
from truefit.solvers.kernel_svm.stored import RowCache, is_worth_storing
from truefit.solvers.program import Settings

_SET_SIZE = 640  # larger sets need fewer passes over the rows, but each SMO step scans the set
_SET_SHARE = 0.2  # of its violation that a working set is left with
_SET_WORK = 4_000_000  # steps x members, after which a set is chosen again
_WHOLE_ROWS = 2048  # up to this many are one working set; fewer if the kernel is costly
_LEAST_SHRUNK = 128  # rows; no more than these are quicker to scan than to copy
_SHRINK_BELOW = 0.8  # share of the rows that are active; above it, the copy saves too little
_SHRUNK_SHARE = 0.03  # of the violation, after which the rows set aside are looked at again


def select_working_set(kkt: KKT, previous: Array, keep: int, size: int) -> Array:
    """The last `keep` free rows of the previous set, then the worst violators in each direction.

    Keeping some stops two sets from undoing each other's work.
    """
    kept = previous[kkt.free[previous]][-keep:]
    up = kkt.up - kkt.least_down
    up[kept] = -BARRED
    rising = _largest_positive(up, (size - len(kept)) // 2)
    down = kkt.largest_up - kkt.down
    down[kept] = down[rising] = -BARRED
    return np.concatenate([kept, rising, _largest_positive(down, size - len(kept) - len(rising))])


def _largest_positive(values: Array, count: int) -> Array:
    positive = np.flatnonzero(values > 0)
    if len(positive) <= count:
        return positive
    return positive[np.argpartition(values[positive], -count)[-count:]]


class Targets(NamedTuple):
    """Rows prepared for a kernel's sums. One listed twice, as in NuSVR, is prepared once."""

    prepared: object
    places: Array

    @classmethod
    def of(cls, kernel: Kernel, rows: Array) -> Self:
        listed = np.bincount(rows) > 0
        return cls(kernel.targets(np.flatnonzero(listed)), (np.cumsum(listed) - 1)[rows])


@dataclass
class Decomposition:
    """`work` is counted in rough cycles: a clock that gives the same reading on every run."""

    settings: Settings
    budget: float = np.inf
    work: float = 0.0
    steps: int = 0

    @property
    def steps_left(self) -> float:
        return np.inf if self.settings.max_iter < 0 else self.settings.max_iter - self.steps

    def descend(
        self,
        kernel: Kernel,
        rows: Array,
        state: State,
        goal: float,
        watch: Callable[[float], None] = ignore,
    ) -> None:
        """Bring the KKT violation among these rows down to `goal`, if the budget lasts."""
        targets = None
        members = rows[:0]
        steps_before = -1
        while self.steps_left and self.work < self.budget and self.steps > steps_before:
            checkpoint()
            steps_before = self.steps
            kkt = measure_kkt(state)
            watch(kkt.violation)
            if kkt.violation <= goal:
                return
            active = kkt.slack <= 0
            if self._is_worth_shrinking(active):
                targets = None  # the active rows pack their own, and this copy can be made again
                nearer = max(goal, _SHRUNK_SHARE * kkt.violation)
                self._descend_shrunk(kernel, rows, state, active, nearer)
            elif len(rows) <= max(_SET_SIZE, _WHOLE_ROWS / kernel.cost**0.5):
                self._optimise(kernel, rows, state, goal, 0.0)
            elif is_worth_storing(kernel, len(rows), self.settings.memory):
                cache = RowCache(cast(MatrixKernel, kernel), rows)
                self.descend(cache, np.arange(len(rows)), state, goal, watch)
            else:
                targets = Targets.of(kernel, rows) if targets is None else targets
                members = select_working_set(kkt, members, _SET_SIZE // 2, _SET_SIZE)
                part = state.take(members)
                self._optimise(kernel, rows[members], part, goal / 2, _SET_SHARE)
                moved = part.beta - state.beta[members]
                state.beta[members] = part.beta
                state.residual[:] -= self.effect(kernel, rows[members], moved, targets)

    def effect(self, kernel: Kernel, rows: Array, moved: Array, targets: Targets) -> Array:
        """The change in K beta at the targets, when the betas of these rows have moved."""
        sums = sums_at(kernel, rows, moved, targets.prepared)
        self.work += np.count_nonzero(moved) * len(sums) * kernel.cost
        return np.asarray(sums[targets.places])

    def _is_worth_shrinking(self, active: Array) -> bool:
        few = np.count_nonzero(active) < _SHRINK_BELOW * len(active)
        return self.settings.shrinking and len(active) > _LEAST_SHRUNK and bool(few)

    def _optimise(
        self, kernel: Kernel, rows: Array, state: State, goal: float, relative_goal: float
    ) -> None:
        size = len(rows)
        most_steps = int(min(self.steps_left, _SET_WORK // size))
        steps = optimise(kernel.block(rows), state, goal, relative_goal, most_steps)
        self.steps += steps
        self.work += steps * (200 + 1.5 * size)  # each scans the set
        self.work += size * size * kernel.cost + 100_000  # the block, and Python's overhead

    def _descend_shrunk(
        self, kernel: Kernel, rows: Array, state: State, active: Array, goal: float
    ) -> None:
        part = state.take(active)
        self.descend(kernel, rows[active], part, goal)
        moved = part.beta - state.beta[active]
        state.beta[active] = part.beta
        state.residual[active] = part.residual
        aside = Targets.of(kernel, rows[~active])
        state.residual[~active] -= self.effect(kernel, rows[active], moved, aside)
