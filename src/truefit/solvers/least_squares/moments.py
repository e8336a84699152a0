"""The Gram matrix Z'WZ in double-double (Dekker 1971): a summary of rows that merges without loss.

Squaring the data squares its condition number, but doubling the digits pays for that, and the
answer is closer than a QR factorisation's. Z = [X, Y, 1], shifted and scaled, is formed exactly.
"""

import sys
from dataclasses import dataclass
from functools import partial

import numpy as np

from truefit.compute.compile import Array, compiled, subroutine
from truefit.compute.double_double import Pair, exact_sum, less_product
from truefit.compute.gram import DEPTH, STRIP
from truefit.compute.matrices import Matrix, Strided, aligned, is_sparse
from truefit.compute.simd import LANES, fma, load, splat, store
from truefit.data.centring import Centring
from truefit.data.design import Design, MemoryDesign
from truefit.data.memory import design_of
from truefit.data.products import pack_rows, padded
from truefit.solvers.least_squares.gram import panel_inputs
from truefit.solvers.least_squares.scaling import (
    is_in_range,
    measured_centring,
    sampled_centring,
    scale_for,
)

_SPARSE_BLOCK_ROWS = 2048  # each block is made dense


@dataclass(frozen=True)
class Moments:
    """`sums[0] + sums[1]` is the upper triangle of Z'WZ. Its shape is the same on any processor."""

    sums: Array
    shift: Array  # of X and then Y
    scale: Array
    rounding: Array  # of each column of X
    rows: int  # that have weight
    centred: bool  # whether they are for a fit with an intercept

    @staticmethod
    def of(X: Matrix, y: Array, weights: Array | None = None, *, centre: bool = True) -> "Moments":
        """Of rows that have been checked."""
        return moments_in_memory(design_of(X, np.asarray(y, np.float64), weights), centre=centre)

    @staticmethod
    def of_design(design: Design, *, centre: bool) -> "Moments":
        """Of rows in memory or on a cluster, in one pass."""
        # Whole parts, since a block of a frame has lost the types of its columns.
        return design.blocks(sys.maxsize).map_reduce(partial(moments_in_memory, centre=centre))

    @property
    def features(self) -> int:
        return len(self.rounding)

    @property
    def targets(self) -> int:
        return len(self.shift) - self.features

    def __add__(self, other: "Moments") -> "Moments":
        """The moments of both sets of rows, with the shift of the first that has any."""
        first, second = (self, other) if self.rows else (other, self)
        if first.sums.shape != second.sums.shape or first.centred != second.centred:
            raise ValueError("moments add only if their columns and their centring are the same")
        with np.errstate(all="ignore"):  # the factorisation refuses infinity
            gaps = np.abs(first.shift - second.shift)
            scale = scale_for(np.fmax(gaps, np.fmax(first._sizes(), second._sizes())))
            ratios = np.append(scale / first.scale, 1.0)
            sums = first.sums * ratios[:, None] * ratios
            ratios = np.append(scale / second.scale, 1.0)
        moves = np.zeros((2, len(ratios)))
        shift = np.array(first.shift)  # a mapped pickle's is read-only, and so of another type
        _find_moves(second.shift, shift, scale, moves)
        _add_moved(second.sums, ratios, moves, np.empty_like(moves), sums)
        rounding = np.maximum(first.rounding, second.rounding)
        return Moments(sums, shift, scale, rounding, first.rows + second.rows, first.centred)

    def _sizes(self) -> Array:
        """Each column's root mean square about its shift, in its own units. NaN with no rows."""
        squares = self.sums[0].diagonal()
        return np.asarray(np.sqrt(squares[:-1] / squares[-1]) / self.scale)


def moments_in_memory(part: MemoryDesign, *, centre: bool) -> Moments:
    sampled = sampled_centring(part, centre=centre)
    rounding = part.rounding

    def of_block(block: MemoryDesign) -> Moments:
        centring = sampled
        sums = _sums(block, centring)
        if not is_in_range(sums[0]):
            centring = measured_centring(block, sampled.shift)
            sums = _sums(block, centring)
        return Moments(sums, *centring, rounding, block.weighted_rows, centre)

    return part.map_reduce(of_block, block_rows=_SPARSE_BLOCK_ROWS if is_sparse(part.X) else None)


def _sums(block: MemoryDesign, centring: Centring) -> Array:
    size = len(centring.shift) + 1
    centring = padded(centring, size)
    width = len(centring.shift)
    sums = np.zeros((2, width, width))
    panels = aligned((2, width // LANES, DEPTH + 1, LANES))
    _add_rows(*panel_inputs(block), centring, panels[0], panels[1], np.empty(width), sums)
    return np.ascontiguousarray(sums[:, :size, :size])


@compiled()
def _find_moves(old_shift: Array, shift: Array, scale: Array, moves: Array) -> None:
    """What the new shift takes from each column of Z, exactly."""
    for j in range(len(shift)):
        high, low = exact_sum(shift[j], -old_shift[j])
        moves[0, j] = high * scale[j]
        moves[1, j] = low * scale[j]


@compiled()
def _add_moved(sums: Array, ratios: Array, moves: Array, totals: Array, into: Array) -> None:
    """Add the moments of Z * ratios - moves, given those of Z. `totals` gets its columns' sums."""
    weight = (sums[0, -1, -1], sums[1, -1, -1])
    for i in range(len(ratios) - 1, -1, -1):
        move = (moves[0, i], moves[1, i])
        unmoved = (sums[0, i, -1] * ratios[i], sums[1, i, -1] * ratios[i])
        totals[0, i], totals[1, i] = less_product(unmoved, move, weight)
        for j in range(np.uint64(i), np.uint64(len(ratios))):
            entry = (sums[0, i, j] * ratios[i] * ratios[j], sums[1, i, j] * ratios[i] * ratios[j])
            entry = less_product(entry, move, (totals[0, j], totals[1, j]))
            entry = less_product(entry, unmoved, (moves[0, j], moves[1, j]))
            entry = less_product(entry, (into[0, i, j], into[1, i, j]), (-1.0, 0.0))
            into[0, i, j], into[1, i, j] = entry


@subroutine()
def _split(
    roots: Array, centring: Centring, first: int, rows: int, high: Array, low: Array, norms: Array
) -> None:
    """Turn raw rows in `high` into weighted rows of Z, as high + low, and find their norms."""
    for strip in range(len(high)):
        back = 0.0 - load(centring.shift, strip * LANES)
        scale = load(centring.scale, strip * LANES)
        squares = splat(0.0)
        for k in range(rows):
            at = strip * STRIP + k * LANES
            factor = scale * (roots[first + k] if len(roots) else 1.0)
            value, error = exact_sum(load(high, at), back)
            z = value * factor
            store(high, at, z)
            store(low, at, fma(error, factor, fma(value, factor, 0.0 - z)))
            squares = fma(z, z, squares)
        store(norms, strip * LANES, squares)
    for j in range(len(norms)):
        norms[j] = np.sqrt(norms[j])


@subroutine()
def _accumulate(running: Pair, a: Pair, b: Pair) -> Pair:
    """Add a b to a sum that is far larger, keeping what rounding drops. Vectors work too.

    The old and new sums are within a factor of two, so their difference is exact.
    """
    new = fma(a[0], b[0], running[0])
    return new, running[1] + fma(a[0], b[1], fma(a[1], b[0], fma(a[0], b[0], running[0] - new)))


@subroutine()
def _deposit(sums: Array, at: int, running: Pair, bias: float) -> None:
    at_low = at + sums.size // 2
    high, error = exact_sum(load(sums, at), running[0] - bias)
    high, error = exact_sum(high, error + (load(sums, at_low) + running[1]))
    store(sums, at, high)
    store(sums, at_low, error)


@compiled()
def _add_rows(
    X: Strided,
    Y: Strided,
    roots: Array,
    centring: Centring,
    high: Array,
    low: Array,
    norms: Array,
    sums: Array,
) -> None:
    """Two rows of a strip of the sums at a time, so that neither waits for itself."""
    width = len(norms)
    for first in range(0, X.rows, DEPTH):
        rows = pack_rows(X, Y, first, high)
        _split(roots, centring, first, rows, high, low, norms)
        for strip in range(len(high)):
            # No partial sum exceeds the product of its columns' norms: a quarter of its bias.
            reach = load(norms, strip * LANES) * 4.0
            for i in range(0, min((strip + 1) * LANES, X.columns + Y.columns + 1), 2):
                own = np.uint64(i // LANES)
                lane, next_lane = np.uint64(i % LANES), np.uint64(i % LANES + 1)
                bias, next_bias = reach * norms[i], reach * norms[i + 1]
                one, two = (bias, splat(0.0)), (next_bias, splat(0.0))
                for k in range(np.uint64(rows)):
                    at = strip * STRIP + np.int64(k) * LANES
                    b = (load(high, at), load(low, at))
                    one = _accumulate(one, (high[own, k, lane], low[own, k, lane]), b)
                    two = _accumulate(two, (high[own, k, next_lane], low[own, k, next_lane]), b)
                _deposit(sums, i * width + strip * LANES, one, bias)
                _deposit(sums, (i + 1) * width + strip * LANES, two, next_bias)
