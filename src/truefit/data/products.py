"""Compiled products with Z = (X - shift) * scale, for X in any order, with no copy of it.

The shift comes off each value before it is multiplied, so a large offset costs no digits.
"""

from typing import Any

import numpy as np

from truefit.compute.compile import ZERO, Array, compiled, subroutine
from truefit.compute.gram import DEPTH, STRIP, add_panel, pack, weigh_panel
from truefit.compute.matrices import CSR, Strided, round_up
from truefit.compute.simd import LANES, fma, load, load_doubles, splat, store, total
from truefit.data.centring import Centring

_CHUNK = 512  # rows whose running sums stay in L1
_GROUP = 32  # rows that stay in L1 while each vector of their columns is read


@compiled()
def multiply(X: Strided, shift: Array, coef: Array, tail: Array, out: Array) -> None:
    """out = (X - shift) @ coef. `tail` has room for one vector."""
    if X.across == 1 and X.columns >= LANES:
        _multiply_rows(X, shift, coef, tail, out)
    else:
        _multiply_columns(X, shift, coef, out)


@subroutine()
def _multiply_rows(X: Strided, shift: Array, coef: Array, tail: Array, out: Array) -> None:
    """The last vector of a row overlaps the one before it, with zeros for what they share."""
    last = X.columns - LANES
    for lane in range(LANES):
        tail[lane] = coef[last + lane] if lane >= -X.columns % LANES else 0.0
    for i in range(X.rows):
        sums = (load_doubles(X.values, i * X.down + last) - load(shift, last)) * load(tail, 0)
        for j in range(0, last, LANES):
            sums = fma(load_doubles(X.values, i * X.down + j) - load(shift, j), load(coef, j), sums)
        out[i] = total(sums)


@subroutine(fastmath=("contract",))
def _multiply_columns(X: Strided, shift: Array, coef: Array, out: Array) -> None:
    for first in range(0, X.rows, _CHUNK):
        part = out[first : first + _CHUNK]
        part.fill(0.0)
        for j in range(X.columns):
            column = X.values[first * X.down + j * X.across :]
            for i in range(len(part)):
                part[i] += (column[np.uint64(i * X.down)] - shift[j]) * coef[j]


@compiled()
def add_transposed(X: Strided, shift: Array, factors: Array, tail: Array, out: Array) -> None:
    """out += (X - shift).T @ factors. `tail` has room for one vector."""
    if X.across == 1 and X.columns >= LANES:
        _add_rows(X, shift, factors, tail, out)
    else:
        _add_columns(X, shift, factors, out)


@subroutine()
def _add_rows(X: Strided, shift: Array, factors: Array, tail: Array, out: Array) -> None:
    """The last vector of a row overlaps the one before it, so its sums are kept apart."""
    last = X.columns - LANES
    tail.fill(0.0)
    for first in range(0, X.rows, _GROUP):
        stop = min(first + _GROUP, X.rows)
        for j in range(0, last, LANES):
            store(out, j, load(out, j) + _sum_of_rows(X, shift, factors, first, stop, j))
        store(tail, 0, load(tail, 0) + _sum_of_rows(X, shift, factors, first, stop, last))
    for lane in range(-X.columns % LANES, LANES):
        out[last + lane] += tail[lane]


@subroutine()
def _sum_of_rows(X: Strided, shift: Array, factors: Array, first: int, stop: int, j: int) -> Any:
    """For the vector of columns from j on. Two sums do not wait for each other."""
    centre = load(shift, j)
    even = odd = splat(0.0)
    for i in range(first, stop - 1, 2):
        at = i * X.down + j
        even = fma(load_doubles(X.values, at) - centre, factors[np.uint64(i)], even)
        odd = fma(load_doubles(X.values, at + X.down) - centre, factors[np.uint64(i + 1)], odd)
    if (stop - first) % 2:
        at = (stop - 1) * X.down + j
        even = fma(load_doubles(X.values, at) - centre, factors[stop - 1], even)
    return even + odd


@subroutine(fastmath=("contract",))
def _add_columns(X: Strided, shift: Array, factors: Array, out: Array) -> None:
    for first in range(0, X.rows, _CHUNK):
        stop = min(first + _CHUNK, X.rows)
        whole = stop - (stop - first) % LANES if X.down == 1 else first
        for j in range(X.columns):
            sums = splat(0.0)
            for i in range(first, whole, LANES):
                centred = load_doubles(X.values, j * X.across + i) - shift[j]
                sums = fma(centred, load(factors, i), sums)
            rest = 0.0
            for i in range(whole, stop):
                rest += (X.values[np.uint64(i * X.down + j * X.across)] - shift[j]) * factors[i]
            out[j] += total(sums) + rest


@compiled()
def fill_centred(X: Strided, shift: Array, scale: Array, out: Array) -> None:
    """out = Z, which is stored row by row."""
    for i in range(X.rows):
        row = X.values[i * X.down :]
        for j in range(X.columns):
            out[i, j] = (row[np.uint64(j * X.across)] - shift[j]) * scale[j]


@compiled(fastmath=("contract",))
def multiply_gram(Z: CSR, weights: Array, coef: Array, constant: float, out: Array) -> float:
    """out = Z'u for u = W(Z coef + constant), in one pass over sparse rows. Returns u's sum."""
    data, indices, indptr = Z
    for j in range(len(out)):
        out[j] = 0.0
    summed = 0.0
    for row in range(len(indptr) - 1):
        first, last = indptr[row], indptr[row + 1]
        one, two = constant, 0.0
        for p in range(first, last):  # two sums take turns, so that neither waits for itself
            one, two = two, one + data[p] * coef[indices[p]]
        factor = (one + two) * (weights[row] if len(weights) else 1.0)
        summed += factor
        for p in range(first, last):
            out[indices[p]] += data[p] * factor
    return summed


def padded(centring: Centring, width: int) -> Centring:
    """The centring of a panel that has `width` columns, X's first, in whole vectors."""
    shift = np.zeros(round_up(width, LANES))
    scale = np.ones(len(shift))
    shift[: len(centring.shift)] = centring.shift
    scale[: len(centring.scale)] = centring.scale
    return Centring(shift, scale)


@compiled()
def pack_rows(X: Strided, beside: Strided, first: int, panel: Array) -> int:
    """Fill a panel with [X, beside, 1] from row `first` on, and say how many rows it took."""
    rows = min(DEPTH, X.rows - first)
    pack(X, first, rows, panel, ZERO)
    pack(beside, first, rows, panel, X.columns)
    last = X.columns + beside.columns
    for k in range(rows):
        panel[last // LANES, k, last % LANES] = 1.0
    return rows


@compiled()
def pack_centred(
    X: Strided, beside: Strided, roots: Array, centring: Centring, first: int, panel: Array
) -> int:
    """As `pack_rows`, with a `padded` centring, and times the weights' `roots` if there are any."""
    rows = pack_rows(X, beside, first, panel)
    for strip in range(len(panel)):
        shift = load(centring.shift, strip * LANES)
        scale = load(centring.scale, strip * LANES)
        for at in range(strip * STRIP, strip * STRIP + rows * LANES, LANES):
            store(panel, at, (load(panel, at) - shift) * scale)
    if len(roots):
        weigh_panel(panel, rows, roots, first)
    return rows


@compiled()
def add_gram(
    X: Strided, beside: Strided, roots: Array, centring: Centring, panel: Array, gram: Array
) -> None:
    for first in range(0, X.rows, DEPTH):
        add_panel(panel, pack_centred(X, beside, roots, centring, first, panel), gram)
