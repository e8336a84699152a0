"""Forms of one problem that have the same optimum, but magnify rounding differently."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import linalg

from truefit.compute.compile import Array
from truefit.compute.matrices import dense
from truefit.data.centring import Centring
from truefit.data.design import MemoryDesign
from truefit.data.memory import design_of
from truefit.solvers.hinges import Hinges
from truefit.solvers.linear_svm.attempt import Attempt
from truefit.solvers.linear_svm.certificate import ROUNDING
from truefit.solvers.linear_svm.problem import Problem, program_of
from truefit.solvers.points import to_csr

_WILD = 1e4  # times a typical row's distance from the middle
_MOST_ANCHORS = 2048  # from one partition

Cap = Callable[[MemoryDesign], Array | float]


@dataclass(frozen=True)
class Form:
    """The features are (X - shift) @ axes, and no row's C is above what `cap` gives for it.

    Given `rough_weights`, each row must clear its margin by the rounding error of its value.
    """

    epsilon: float | None
    level: float
    shift: Array
    sparse: bool
    axes: Array | None = None
    cap: Cap | None = None
    rough_weights: Array | None = None

    @classmethod
    def plain(cls, problem: Problem) -> "Form":
        return cls(problem.epsilon, problem.level, problem.shift, problem.is_mostly_zero)

    def features(self, design: MemoryDesign) -> MemoryDesign:
        if self.axes is not None:
            return design_of((dense(design.X) - self.shift) @ self.axes, design.y)
        X = to_csr(design.X) if self.sparse else dense(design.X)
        return design_of(X, design.y).centred(Centring(self.shift, np.ones(len(self.shift))))

    def hinges(self, design: MemoryDesign) -> Hinges:
        if self.cap is not None and design.weights is not None:
            design = replace(design, weights=np.minimum(design.weights, self.cap(design)))
        hinges = Hinges.of(program_of(design, self.epsilon), self.level)
        if self.rough_weights is None:
            return hinges
        clearance = 2 * ROUNDING * (abs(design.matrix()) @ np.abs(self.rough_weights))
        most = 1.0 if self.epsilon is None else self.epsilon
        return hinges._replace(goals=hinges.goals + np.fmin(clearance, most)[hinges.rows])

    def restore(self, theta: Array) -> tuple[Array, float]:
        """The weights and the intercept, for X itself."""
        weights = theta[:-1] if self.axes is None else self.axes @ theta[:-1]
        return weights, float(theta[-1] + self.level - self.shift @ weights)

    def rotated(self, anchors: MemoryDesign, sample: MemoryDesign, mode: str) -> "Form":
        """On axes that are centred on an anchor, and whose first few span the anchors."""
        spanned, typical = (dense(self.features(rows).matrix()) for rows in (anchors, sample))
        central = np.abs(spanned).sum(axis=1).argmin()
        sizes = np.abs(np.vstack([spanned, typical])).max(axis=0)
        order = np.argsort(-sizes, kind="stable")  # QR keeps small rows if they come last
        axes = linalg.qr((spanned - spanned[central]).T[order], mode=mode, pivoting=True)[0]
        axes = axes[np.argsort(order)]
        shift = dense(anchors.take(np.array([central])).matrix())[0]
        return replace(self, shift=shift, axes=axes if self.axes is None else self.axes @ axes)


def row_space(problem: Problem) -> Form:
    """With fewer rows than columns, the rows span all the directions that matter."""
    return Form.plain(problem).rotated(problem.design.gather(), problem.sample, "economic")


def around_margin(problem: Problem, form: Form, rough: Attempt) -> Form:
    """Set apart the directions that the rows on the margin leave open.

    Those rows' weights in the Gram matrix grow without bound, and their rounding hides the rest.
    """
    distances = partial(_distances, problem.epsilon or 0.0, rough.weights, rough.intercept)
    nearest = problem.partitions.map_reduce(partial(_least, distances), min)
    choose = partial(_anchors, distances, nearest + 1e-6 * problem.span, _reach_of(problem))
    return form.rotated(problem.design.map(choose).gather(), problem.sample, "full")


def _distances(epsilon: float, weights: Array, intercept: float, design: MemoryDesign) -> Array:
    distances = np.abs(np.abs(design.y - design.matvec(weights) - intercept) - epsilon)
    return np.where(design.weights == 0, np.inf, distances)


def _least(measure: Callable[[MemoryDesign], Array], design: MemoryDesign) -> float:
    return float(measure(design).min())


def _anchors(
    distances: Callable[[MemoryDesign], Array], most: float, reach: "_Reach", design: MemoryDesign
) -> MemoryDesign:
    wild = reach(design) > _WILD  # these swamp the Gram matrix wherever they lie
    close = np.flatnonzero(~(distances(design) > most) & ~wild)
    return design.take(np.append(np.flatnonzero(wild), close[:: len(close) // _MOST_ANCHORS + 1]))


def caps(problem: Problem, rough: Attempt) -> list[Cap]:
    """Limits on C that no optimal beta should reach."""
    found: list[Cap] = []
    # A wild row can pull no harder than all the others together.
    reach = _reach_of(problem)
    tame_pull, wild_rows = problem.partitions.map_reduce(partial(_pulls, reach))
    if wild_rows:
        found.append(partial(_wild_cap, reach, 8 * tame_pull))
    # Where C binds nothing, the betas sum to about |w|² over the targets' span.
    size = rough.certificate.squared_norm / problem.span
    largest = problem.partitions.map_reduce(_largest_cost, max)
    limits = [size * factor for factor in (4, 1e2, 1e4)]
    return found + [partial(_even_cap, limit) for limit in limits if 0 < limit < largest / 10]


@dataclass(frozen=True)
class _Reach:
    """Gives each row's distance from the middle, over the typical one."""

    middle: Array
    typical: float = 1.0

    def __call__(self, design: MemoryDesign) -> Array:
        centred = design.centred(Centring(self.middle, np.ones(len(self.middle)))).matrix()
        return np.asarray(abs(centred).sum(axis=1) / self.typical)


def _reach_of(problem: Problem) -> _Reach:
    middle = problem.sample.choose_centring(scale=False).shift
    distances = _Reach(middle)(problem.sample)
    return _Reach(middle, np.median(distances) or distances.mean() or 1.0)


def _pulls(reach: _Reach, design: MemoryDesign) -> Array:
    distances = reach(design)
    wild = distances > _WILD
    return np.array([np.where(wild, 0.0, distances) @ design.weights, np.count_nonzero(wild)])


def _wild_cap(reach: _Reach, pull: float, design: MemoryDesign) -> Array:
    distances = reach(design)
    return np.where(distances > _WILD, pull / np.maximum(distances, 1), np.inf)


def _largest_cost(design: MemoryDesign) -> float:
    return float(np.max(np.asarray(design.weights)))


def _even_cap(limit: float, design: MemoryDesign) -> float:
    return limit
