"""Passes over the rows in float64: the Gram matrix Z'WZ, and sums of residuals.

Z is [X, Y, 1], with X and Y shifted and scaled, and W holds the weights.
"""

import numpy as np

from truefit.compute.compile import Array, compiled, frozen
from truefit.compute.gram import DEPTH, STRIP, empty_panel
from truefit.compute.matrices import NotFiniteError, Strided, aligned, dense, strided
from truefit.compute.simd import LANES, fma, load, splat, store, total
from truefit.data.centring import Centring
from truefit.data.design import MemoryDesign
from truefit.data.memory import SparseDesign
from truefit.data.products import pack_centred, padded
from truefit.solvers.least_squares.scaling import is_in_range, measured_centring, sampled_centring
from truefit.solvers.rank import noise_levels

_ROWS_AT_ONCE = 4  # so that their sums overlap in the processor
_UNWEIGHTED = frozen(np.empty(0))


def panel_inputs(design: MemoryDesign) -> tuple[Strided, Strided, Array]:
    """X, Y and the roots of the weights (empty if there are none), for compiled code."""
    roots = _UNWEIGHTED if design.weights is None else frozen(design.roots)
    return strided(dense(design.X)), strided(design.targets), roots


class Gram:
    """The upper triangle of Z'WZ, and the statistics of Z's columns that follow from it."""

    def __init__(self, design: MemoryDesign, *, centre: bool) -> None:
        self.design = design
        self.centre = centre
        features = design.columns
        self._multiply(sampled_centring(design, centre=centre))
        if not is_in_range(self.matrix):
            self._multiply(measured_centring(design, self.centring.shift))
        shift, scale = self.centring
        self.squares = self.matrix.diagonal()[:-1]
        if not np.isfinite(self.squares).all():
            raise NotFiniteError
        self.weight = float(self.matrix[-1, -1])
        self.means = self.matrix[:-1, -1] / self.weight if centre else np.zeros(len(shift))
        self.centred_squares = np.maximum(self.squares - self.weight * self.means**2, 0.0)
        offsets = (shift * scale + self.means) * np.sqrt(self.weight)
        raw_norms = np.hypot(np.sqrt(self.centred_squares), offsets)[:features]
        self.rounding = design.rounding
        self.noise = noise_levels(self.rounding, raw_norms, np.sqrt(self.squares[:features]))

    def residual_sums(self, mixes: Array) -> Array:
        """One more pass. For each row m of `mixes` and r = Z m: a row of Z'Wr, then r'Wr."""
        return self.design.map_reduce(lambda block: self._block_residuals(block, mixes))

    def _multiply(self, centring: Centring) -> None:
        self.centring = shift, scale = centring
        features = self.design.columns
        self._of_x = Centring(shift[:features], scale[:features])
        self._of_y = Centring(shift[features:], scale[features:])
        self.matrix = np.ascontiguousarray(self.design.map_reduce(self._block_gram))

    @np.errstate(over="ignore", invalid="ignore")  # `is_in_range` sees to both
    def _block_gram(self, block: MemoryDesign) -> Array:
        return block.centred(self._of_x).gram(block.weights, block.targets, self._of_y)

    def _block_residuals(self, block: MemoryDesign, mixes: Array) -> Array:
        if isinstance(block, SparseDesign) and not block.is_mostly_filled:
            return self._sparse_residuals(block.centred(self._of_x), mixes)
        count, size = mixes.shape
        centring = padded(self.centring, size)
        wide_mixes, sums = aligned((2, count, len(centring.shift)))
        wide_mixes[:, :size] = mixes
        squares = np.zeros(count)
        _add_residuals(*panel_inputs(block), centring, wide_mixes, empty_panel(size), sums, squares)
        return np.column_stack([sums[:, :size], squares])

    def _sparse_residuals(self, block: MemoryDesign, mixes: Array) -> Array:
        Y = (block.targets - self._of_y.shift) * self._of_y.scale
        rest = np.column_stack([Y, np.ones(block.rows)])
        of_x, of_rest = np.vsplit(mixes.T, [block.columns])
        residuals = block.matvec(of_x) + rest @ of_rest
        weighted = residuals if block.weights is None else residuals * block.weights[:, None]
        squares = np.einsum("ij,ij->j", residuals, weighted)
        return np.vstack([block.rmatvec(weighted), rest.T @ weighted, squares]).T


@compiled()
def _add_residuals(
    X: Strided,
    Y: Strided,
    roots: Array,
    centring: Centring,
    mixes: Array,
    panel: Array,
    sums: Array,
    squares: Array,
) -> None:
    width = mixes.shape[1]
    for first in range(0, X.rows, DEPTH):
        rows = pack_centred(X, Y, roots, centring, first, panel)
        for strip in range(len(panel)):
            for k in range(rows, rows + -rows % _ROWS_AT_ONCE):
                store(panel, strip * STRIP + k * LANES, splat(0.0))
        for m in range(len(mixes)):
            for k in range(0, rows, _ROWS_AT_ONCE):
                a = b = c = d = splat(0.0)
                for strip in range(len(panel)):
                    mix = load(mixes, m * width + strip * LANES)
                    at = strip * STRIP + k * LANES
                    a = fma(load(panel, at), mix, a)
                    b = fma(load(panel, at + LANES), mix, b)
                    c = fma(load(panel, at + 2 * LANES), mix, c)
                    d = fma(load(panel, at + 3 * LANES), mix, d)
                p, q, r, s = total(a), total(b), total(c), total(d)
                squares[m] += (p * p + q * q) + (r * r + s * s)
                for strip in range(len(panel)):
                    at = strip * STRIP + k * LANES
                    one = fma(load(panel, at), p, load(panel, at + LANES) * q)
                    two = fma(load(panel, at + 2 * LANES), r, load(panel, at + 3 * LANES) * s)
                    home = m * width + strip * LANES
                    store(sums, home, load(sums, home) + (one + two))
