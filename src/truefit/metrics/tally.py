"""Count the distinct pairs in two columns of numbers: one pass with a hash table, and no sort."""

from typing import NamedTuple

import numpy as np

from truefit.compute.blocks import reduce_blocks
from truefit.compute.compile import Array, frozen, kernel
from truefit.metrics.inputs import weights_at

# Long blocks, since each has a table to clear and to merge.
_BLOCK_ROWS = 1 << 19
# A table is at most a quarter full, which keeps collisions rare. A full one is started again,
# 2**_GROWTH times as large.
_FEW_ROWS, _SMALL_BITS, _LARGE_BITS, _GROWTH = 2000, 9, 12, 4
_MIX_FIRST, _MIX_SECOND = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xC2B2AE3D27D4EB4F)


class Tally(NamedTuple):
    """Each distinct pair, and its number of rows or its weight. Floats are told apart by bits."""

    first: Array
    second: Array
    counts: Array


def tally(first: Array, second: Array, weights: Array | None = None) -> Tally:
    """Pairs come back as int64, uint64 or float64, and counts as int64 unless they are weighted."""
    if len(first) <= _BLOCK_ROWS:
        return _tally_block(first, second, weights_at(weights))
    return reduce_blocks(
        lambda at: _tally_block(first[at], second[at], weights_at(weights, at)),
        len(first),
        _BLOCK_ROWS,
        add_tallies,
    )


def add_tallies(a: Tally, b: Tally) -> Tally:
    first, second, counts = (np.concatenate(parts) for parts in zip(a, b, strict=True))
    total = _tally_block(first, second, weights_at(counts), _enough_bits(len(counts)))
    return total._replace(counts=total.counts.astype(counts.dtype))


def _tally_block(first: Array, second: Array, weights: Array | None, bits: int = 0) -> Tally:
    first_keys, first_type = _keys(first)
    second_keys, second_type = (first_keys, first_type) if second is first else _keys(second)
    bits = bits or (_SMALL_BITS if len(first) <= _FEW_ROWS else _LARGE_BITS)
    while True:
        table = np.zeros((1 << bits, 3), np.int64)
        sums = None if weights is None else np.zeros(1 << bits)
        found = _count(first_keys, second_keys, weights, bits, table, sums)
        if found >= 0:
            break
        bits = min(bits + _GROWTH, _enough_bits(len(first)))
    pairs = table[:found].T.copy()
    return Tally(
        pairs[0] if first_type is None else pairs[0].view(first_type),
        pairs[1] if second_type is None else pairs[1].view(second_type),
        pairs[2] if sums is None else sums[:found].copy(),
    )


def _enough_bits(rows: int) -> int:
    return rows.bit_length() + 2


def _keys(values: Array) -> tuple[Array, type | None]:
    """The values as int64, and the type to view those as where they are only its bits."""
    kind = values.dtype.kind
    if kind == "f" or (kind == "u" and values.itemsize == 8):
        wide = np.float64 if kind == "f" else np.uint64
        return frozen(values, wide).view(np.int64), wide
    return frozen(values, np.int64), None


@kernel()
def _count(
    first: Array, second: Array, weights: Array | None, bits: int, table: Array, sums: Array | None
) -> int:
    """Leave (first, second, rows) at the top of `table`. Return how many, or -1 if it is full."""
    shift, last, room = np.uint64(64 - bits), np.uint64(len(table) - 1), len(table) >> 2
    cells = table.reshape(table.size)
    one, two, three = np.uint64(1), np.uint64(2), np.uint64(3)
    for i in range(len(first)):
        a, b = first[i], second[i]
        slot = (np.uint64(a) * _MIX_FIRST + np.uint64(b) * _MIX_SECOND) >> shift
        while (cells[three * slot] ^ a) | (cells[three * slot + one] ^ b):
            if cells[three * slot + two]:
                slot = (slot + one) & last
            else:
                cells[three * slot], cells[three * slot + one] = a, b
                room -= 1
                if room < 0:
                    return -1
        cells[three * slot + two] += 1
        if weights is not None and sums is not None:
            sums[slot] += weights[i]
    found = 0
    for at in range(len(table)):
        if table[at, 2]:
            for column in range(3):
                table[found, column] = table[at, column]
            if sums is not None:
                sums[found] = sums[at]
            found += 1
    return found
