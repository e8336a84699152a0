"""The objective and its derivatives, each from one pass over the rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from sys import getsizeof
from typing import NamedTuple, Self

import numpy as np

from truefit.compute.blocks import row_blocks
from truefit.compute.compile import Array, frozen
from truefit.compute.matrices import NotFiniteError, is_sparse
from truefit.compute.threads import checkpoint
from truefit.data.blocks import Blocks
from truefit.data.design import Design, MemoryDesign
from truefit.solvers.glm.coordinates import Coordinates
from truefit.solvers.glm.losses import Loss

_BLOCK_VALUES = 1 << 20  # few enough to be still in the cache for the gradient
_PIECE_VALUES = 1 << 19  # of Z, made at once for a product with the Hessian
_FEWEST_ROWS = 256  # of a piece, to repay adding its sums
_THREAD_VALUES = 1 << 19  # the least that repays a second thread
_COPIED_VALUES = 1 << 20  # so few are centred once for all passes
_LARGEST_OFFSET = 600.0  # whose exponential can still be summed
_SLIGHT = 0.03  # of a class's mean curvature; its block leaves out the rows with less
_SLIDE = 0.6  # a row whose curvature falls to this share in one step has moved by about 1/2 in eta


class Point(NamedTuple):
    theta: Array
    value: float
    gradient: Array  # of all but the L1 penalty


@dataclass(frozen=True)
class RowSums:
    """What one pass learns of the rows without any coefficients."""

    rows: int
    entries: int  # that are stored
    weight: float
    targets: Array
    offsets: float  # weighted; under a log link, their exponentials
    constant: float

    def __add__(self, other: Self) -> Self:
        return type(self)(
            *(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True))
        )


class _Block:
    """Some rows, with their curvature now, before the last step, and in the last Hessian."""

    curvature: Array
    before_step: Array
    in_hessian: Array

    def __init__(self, loss: Loss, design: MemoryDesign) -> None:
        if design.weighted_rows < design.rows:
            absent = design.take(np.flatnonzero(design.weights == 0))
            if not np.isfinite(absent.matvec(np.zeros(design.columns))).all():
                raise NotFiniteError
            design = design.present()
        self.design = design
        self.loss = loss
        self.y = frozen(design.y, np.intp if loss.outputs > 1 else np.float64)
        self.given_weights = frozen(design.row_weights)
        self.weights = self.given_weights
        self.ruled_out: Array | None = None
        self.curvature = self.before_step = self.in_hessian = np.empty((loss.outputs, 0))
        self.stride = 1  # between the rows of the last Hessian

    def __sizeof__(self) -> int:
        return getsizeof(self.design) + 3 * self.curvature.nbytes

    def totals(self) -> RowSums:
        design, weights = self.design, self.weights
        offsets = np.zeros(()) if design.offset is None else design.offset
        if self.loss.log_link:
            offsets = np.exp(np.clip(offsets, -_LARGEST_OFFSET, _LARGEST_OFFSET))
        return RowSums(
            design.rows,
            design.entries,
            float(weights.sum()),
            self.loss.totals(self.y, weights),
            float(weights @ offsets if offsets.ndim else weights.sum() * offsets),
            self.loss.constant(self.y, weights),
        )

    def evaluate(self, theta: Array, new_step: bool) -> Array:
        """The gradient, flat, and then the loss."""
        rows = self._rows()
        eta = linear_predictor(rows, theta)
        if self.ruled_out is not None:
            eta[self.ruled_out] = -np.inf
        if new_step:
            self.before_step = self.curvature
        with np.errstate(all="ignore"):  # a trial step may overflow, and is then refused
            loss, slopes, self.curvature = self.loss.derivatives(self.y, self.weights, eta)
            return np.concatenate([*_transposed_times(rows, slopes, theta.shape[1]), [loss]])

    def hessian(self, stride: int) -> Array:
        self.stride = stride
        self.in_hessian = self.curvature[:, ::stride] * stride
        rows = self.design.take(slice(0, None, stride)) if stride > 1 else self.design
        return self.loss.hessian(rows, self.in_hessian)

    def hessian_times(self, direction: Array) -> Array:
        if self.loss.outputs == 1:
            rows = self.design
            coef, intercept = direction[0, : rows.columns], direction[0, rows.columns :].sum()
            return rows.gram_times(self.curvature[0], coef, intercept)[None, : direction.shape[1]]
        product = np.zeros_like(direction)
        for rows, curvature in self._pieces():
            changes = curvature * self.loss.felt(curvature, _times(rows, direction))
            product += _transposed_times(rows, changes, direction.shape[1])
        return product

    def hessian_diagonal(self) -> Array:
        diagonal = np.zeros((self.loss.outputs, self.design.columns + 1))
        for rows, curvature in self._pieces():
            own = self.loss.diagonal(curvature)
            diagonal += np.column_stack([rows.squares(own.T).T, own.sum(axis=1)])
        return diagonal

    def hessian_blocks(self, width: int) -> Array:
        blocks = np.empty((self.loss.outputs, width, width))
        for block, own in zip(blocks, self.loss.diagonal(self.curvature), strict=True):
            rows = np.flatnonzero(own >= _SLIGHT * own.mean())
            block[:] = self.design.take(rows).gram(own[rows])[:width, :width]
        return blocks

    def hessian_within(self, directions: Array) -> Array:
        rows = self._rows()
        shifts = np.array([self.loss.felt(self.curvature, _times(rows, d)) for d in directions])
        return np.asarray(np.tensordot(shifts * self.curvature, shifts, ((1, 2), (1, 2))))

    def staleness(self) -> float:
        now = np.maximum(self.curvature[:, :: self.stride], np.finfo(float).tiny)
        stale = self.in_hessian / now
        if self.before_step.size:
            kept = now / np.maximum(self.before_step[:, :: self.stride], np.finfo(float).tiny)
            # A Hessian that overstates a row's curvature shortens its slide by as much.
            if ((kept >= _SLIDE) & ((1 - kept) * stale > 1 - _SLIDE)).any():
                return np.inf
        return float(stale.max(initial=1.0))

    def count_sliding_rows(self) -> int:
        return int(self._sliding().any(axis=0).sum()) if self.before_step.size else 0

    def set_sliding_rows_aside(self) -> int:
        """Of several classes, a row loses only those that it is sliding away from."""
        if self.loss.outputs == 1:
            self.weights = frozen(self.weights * ~self._sliding()[0])
        else:
            leaving = self._sliding() & (np.arange(self.loss.outputs)[:, None] != self.y)
            self.ruled_out = leaving if self.ruled_out is None else self.ruled_out | leaving
        return self.design.rows

    def restore_rows(self) -> int:
        self.weights = self.given_weights
        self.ruled_out = None
        return self.design.rows

    def _sliding(self) -> Array:
        return np.asarray(self.curvature < _SLIDE * self.before_step)

    def _rows(self) -> MemoryDesign:
        """Products with several outputs go through BLAS, which needs Z made, but only once."""
        as_it_is = self.loss.outputs == 1 or self.design.centring is None
        return self.design if as_it_is else self.design.materialised()

    def _pieces(self) -> Iterator[tuple[MemoryDesign, Array]]:
        """Z and the curvature, in parts that stay in the cache if Z has to be made."""
        design = self.design
        if is_sparse(design.X) or design.centring is None:
            yield design, self.curvature
            return
        size = max(_PIECE_VALUES // (design.columns + 1), _FEWEST_ROWS)
        for span in row_blocks(design.rows, size):
            yield design.take(span).materialised(), self.curvature[:, span]


def linear_predictor(rows: MemoryDesign, theta: Array) -> Array:
    """Eta, with a row for each output."""
    eta = _times(rows, theta)
    if rows.offset is not None:
        eta += rows.offset
    return eta


def _times(rows: MemoryDesign, theta: Array) -> Array:
    coef = theta[:, : rows.columns]
    eta = rows.matvec(coef[0])[None] if len(coef) == 1 else rows.matvec(coef.T).T
    if theta.shape[1] > rows.columns:
        eta += theta[:, -1:]
    return np.ascontiguousarray(eta)


def _transposed_times(rows: MemoryDesign, slopes: Array, width: int) -> Array:
    sums = np.empty((len(slopes), rows.columns + 1))
    sums[:, :-1] = rows.rmatvec(slopes[0] if len(slopes) == 1 else slopes.T).T
    sums[:, -1] = np.add.reduce(slopes, axis=1)
    return sums[:, :width]


class Objective:
    """Hessians are taken at the point that was evaluated last. The `penalty` may be replaced."""

    def __init__(self, design: Design, loss: Loss, coordinates: Coordinates) -> None:
        self.design = design
        self.loss = loss
        self.coordinates = coordinates
        self.penalty = coordinates.penalty(0.0, 0.0)
        self.shape = (loss.outputs, coordinates.width)
        rows = design.centred(coordinates.centring)
        if isinstance(rows, MemoryDesign) and loss.outputs > 1 and rows.entries < _COPIED_VALUES:
            rows = rows.materialised()
        blocks = rows.blocks(_block_rows(design, loss.outputs))
        self._blocks: Blocks[_Block] = blocks.map(partial(_Block, loss))
        self.totals = self._blocks.map_reduce(_Block.totals)
        self._forget()

    def _forget(self) -> None:
        self._theta: Array | None = None  # where the blocks were last evaluated
        self._loss_hessian: Array | None = None

    @property
    def null_intercepts(self) -> Array:
        """Those whose predictions, with the offsets, have the mean of y."""
        totals = self.totals
        offset = totals.offsets / totals.weight
        of_mean = self.loss.link(totals.targets / totals.weight)
        return np.asarray(of_mean - (np.log(offset) if self.loss.log_link else offset))

    def evaluate(self, theta: Array, *, new_step: bool = True) -> Point:
        """`new_step` is false for a second try at the same step."""
        checkpoint()
        if theta is not self._theta:
            self._sums = self._blocks.update(
                partial(_Block.evaluate, theta=theta, new_step=new_step)
            )
            self._theta = theta
        sums = self._sums
        pull = self.penalty.l2 * theta
        value = sums[-1] + self.totals.constant + np.vdot(pull, theta) / 2
        if self.penalty.has_l1:
            value += (np.abs(theta) @ self.penalty.l1).sum()
        return Point(theta, float(value), sums[:-1].reshape(self.shape) + pull)

    def first_order_change(self, point: Point, step: Array, at: Point | None = None) -> float:
        """Over a step from the point, by the gradient there or `at` another point."""
        change = np.vdot((at or point).gradient, step)
        if self.penalty.has_l1:
            change += ((np.abs(point.theta + step) - np.abs(point.theta)) @ self.penalty.l1).sum()
        return float(change)

    def hessian(self, stride: int = 1) -> Array:
        """Its upper triangle, for theta made flat, estimated from every `stride`-th row."""
        self._loss_hessian = self._blocks.update(partial(_Block.hessian, stride=stride))
        return self.add_penalty(self._loss_hessian, np.arange(self.shape[1]))

    def last_hessian(self) -> Array | None:
        """The one taken last, if any, with the present penalty."""
        if self._loss_hessian is None:
            return None
        return self.add_penalty(self._loss_hessian, np.arange(self.shape[1]))

    def add_penalty(self, of_loss: Array, columns: Array) -> Array:
        """The Hessian of some columns of theta, from the loss's, which always has an intercept."""
        outputs, width = self.loss.outputs, len(columns)
        by_output = of_loss.reshape(outputs, len(of_loss) // outputs, outputs, -1)
        by_output = np.array(by_output[:, :width, :, :width], order="C")
        diagonal = np.einsum("kjkj->kj", by_output)  # a view
        diagonal += self.penalty.l2[columns]
        if outputs > 1:
            # The loss is flat along a shift that all classes share. Curvature there rules it out.
            stiffness = diagonal.sum(axis=0) * (self.penalty.l1[columns] == 0) / outputs**2
            np.einsum("kjlj->klj", by_output)[:] += stiffness
        return by_output.reshape(outputs * width, -1)

    def curvature(self) -> Array:
        """Of every row that has weight."""
        return np.hstack(self._blocks.map_reduce(lambda block: [block.curvature]))

    def without_common_shift(self, theta: Array) -> Array:
        """Where there are several classes and no L1 penalty, the optimum sums to zero over them."""
        return theta - theta.mean(axis=0) * (self.penalty.l1 == 0) if len(theta) > 1 else theta

    def hessian_times(self, direction: Array) -> Array:
        checkpoint()
        product = self._blocks.map_reduce(partial(_Block.hessian_times, direction=direction))
        return np.asarray(product + self.penalty.l2 * direction)

    def loss_diagonal(self) -> Array:
        """The diagonal of the Hessian without the penalty, shaped as theta."""
        return self._blocks.map_reduce(_Block.hessian_diagonal)[:, : self.shape[1]]

    def loss_blocks(self) -> Array:
        """Nearly each output's own block of that Hessian, as upper triangles."""
        return self._blocks.map_reduce(partial(_Block.hessian_blocks, width=self.shape[1]))

    def hessian_within(self, directions: Array) -> Array:
        """D'HD from the rows, so that it keeps its digits even where it is tiny beside H."""
        of_loss = self._blocks.map_reduce(partial(_Block.hessian_within, directions=directions))
        of_penalty = np.tensordot(directions * self.penalty.l2, directions, ((1, 2), (1, 2)))
        return np.asarray(of_loss + of_penalty)

    def staleness(self) -> float:
        """A factor s for which the Hessian here is at least the last one taken, over s.

        It is infinite if that Hessian may be hiding a sliding row.
        """
        return self._blocks.map_reduce(_Block.staleness, max)

    def count_sliding_rows(self) -> int:
        """Those that the last step moved further into a flat tail of their loss."""
        return self._blocks.map_reduce(_Block.count_sliding_rows)

    def set_sliding_rows_aside(self) -> None:
        self._blocks.update(_Block.set_sliding_rows_aside)
        self._forget()

    def restore_rows(self) -> None:
        self._blocks.update(_Block.restore_rows)
        self._forget()


def _block_rows(design: Design, outputs: int) -> int | None:
    if not isinstance(design, MemoryDesign):
        return None
    row_values = design.entries / design.rows + 8 * outputs
    shared = max(design.rows // 2 + 1, _THREAD_VALUES / row_values)
    # Each block has a gradient of its own to add, and perhaps a Hessian.
    return int(min(shared, max(_BLOCK_VALUES / row_values, 8 * outputs * design.columns)))
