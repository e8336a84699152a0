"""Count distinct pairs in one pass with a hash table, never by sorting the rows.

The table uses multiplicative hashing and linear probing (Knuth, TAOCP volume 3, section 6.4).
"""

from typing import NamedTuple

import numpy as np

from truefit.compute.blocks import reduce_blocks
from truefit.compute.compile import Array, compiled, frozen

_BLOCK_ROWS = 1 << 19  # long, since each block has a table to clear and to merge
# A table has 2**bits slots, and is at most a quarter full, which keeps collisions rare.
_FIRST_BITS = 12  # it stays in the fastest caches
_GROWTH_BITS = 4  # a full table is started again, this much larger
_MIX_FIRST = np.uint64(0x9E3779B97F4A7C15)
_MIX_SECOND = np.uint64(0xC2B2AE3D27D4EB4F)
KEY_TYPES = (np.int8, np.int32, np.int64)  # those that are counted where they lie
_SLOT = np.dtype([("first", "i8"), ("second", "i8"), ("rows", "i8")])


class Tally(NamedTuple):
    """Each distinct pair, and its number of rows or its weight. Floats are told apart by bits."""

    first: Array
    second: Array
    counts: Array


def tally(first: Array, second: Array, weights: Array | None = None) -> Tally:
    """Pairs come back as int64, uint64 or float64. Counts are int64 unless weights are floats."""
    if len(first) <= _BLOCK_ROWS:
        return _tally_block(first, second, weights, _FIRST_BITS)
    return reduce_blocks(
        lambda at: tally(first[at], second[at], None if weights is None else weights[at]),
        len(first),
        _BLOCK_ROWS,
        add_tallies,
    )


def add_tallies(one: Tally, other: Tally) -> Tally:
    first, second, counts = (np.concatenate(pair) for pair in zip(one, other, strict=True))
    return _tally_block(first, second, counts, _enough_bits(len(counts) // 2))


def _tally_block(first: Array, second: Array, weights: Array | None, bits: int) -> Tally:
    # Each pair of narrow types needs a compilation of its own, which only long columns repay.
    narrow = weights is None and len(first) >= _BLOCK_ROWS // 2
    first_keys, first_type = _keys(first, narrow)
    second_keys, second_type = (
        (first_keys, first_type) if second is first else _keys(second, narrow)
    )
    if weights is not None:
        weights = frozen(weights, np.float64 if weights.dtype.kind == "f" else np.int64)
    while True:
        bits = min(bits, _enough_bits(len(first)))
        slots = np.zeros(1 << bits, _SLOT)
        sums = None if weights is None else np.zeros(1 << bits, weights.dtype)
        if (found := _count(first_keys, second_keys, weights, bits, slots, sums)) >= 0:
            break
        bits += _GROWTH_BITS
    pairs = slots[:found]
    counts = pairs["rows"] if sums is None else sums[:found]
    return Tally(pairs["first"].view(first_type), pairs["second"].view(second_type), counts.copy())


def _enough_bits(pairs: int) -> int:
    return pairs.bit_length() + 2


def _keys(values: Array, narrow: bool) -> tuple[Array, type]:
    """The values as integers, and the type to view those as once they are 64 bits wide."""
    kind = values.dtype.kind
    if kind == "f" or (kind == "u" and values.itemsize == 8):
        wide = np.float64 if kind == "f" else np.uint64
        return frozen(values, wide).view(np.int64), wide
    if kind == "b":
        values = values.view(np.int8)
    return frozen(values, None if narrow and values.dtype in KEY_TYPES else np.int64), np.int64


@compiled()
def _count(
    first: Array, second: Array, weights: Array | None, bits: int, slots: Array, sums: Array | None
) -> int:
    """Leave the distinct pairs at the start of `slots`. Return how many, or -1 if it is full."""
    shift = np.uint64(64 - bits)
    last = np.uint64(len(slots) - 1)
    room = len(slots) // 4
    for i in range(len(first)):
        a = np.int64(first[i])
        b = np.int64(second[i])
        at = (np.uint64(a) * _MIX_FIRST + np.uint64(b) * _MIX_SECOND) >> shift
        while (slots[at].first ^ a) | (slots[at].second ^ b):  # one branch, where `or` makes two
            if slots[at].rows:
                at = (at + np.uint64(1)) & last
            elif room:
                slots[at].first = a
                slots[at].second = b
                room -= 1
            else:
                return -1
        slots[at].rows += 1
        if weights is not None and sums is not None:
            sums[at] += weights[i]
    found = 0
    for slot in range(len(slots)):
        if slots[slot].rows:
            slots[found] = slots[slot]
            if sums is not None:
                sums[found] = sums[slot]
            found += 1
    return found
