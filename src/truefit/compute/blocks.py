"""Passes over row blocks: summarise each block, then merge the summaries.

Block boundaries and the order of merging depend on the data's shape alone, so a result has the
same bits on any number of threads.
"""

import operator
from collections.abc import Callable
from functools import reduce
from typing import TypeVar

from truefit.compute.threads import parallel_map, thread_budget

Summary = TypeVar("Summary")

# Summaries that each thread makes between merges: more balance the load, fewer save memory.
_BLOCKS_PER_THREAD = 16


def row_blocks(rows: int, block_rows: int) -> list[slice]:
    """Near-equal consecutive slices of at most `block_rows` rows; one empty slice for no rows."""
    count = max(1, -(-rows // max(1, block_rows)))
    if count > 1:
        count = min(rows, count + count % 2)  # an even number shares out better
    return [slice(rows * i // count, rows * (i + 1) // count) for i in range(count)]


def reduce_blocks(
    summarise: Callable[[slice], Summary],
    rows: int,
    block_rows: int,
    merge: Callable[[Summary, Summary], Summary] = operator.add,
    blocks_per_thread: int = _BLOCKS_PER_THREAD,
) -> Summary:
    """Summarise every block of `rows` rows in parallel, and merge from first to last."""
    if rows <= block_rows:
        return summarise(slice(0, rows))
    blocks = row_blocks(rows, block_rows)
    wave = blocks_per_thread * thread_budget()
    merged: list[Summary] = []
    for first in range(0, len(blocks), wave):
        merged = [reduce(merge, merged + parallel_map(summarise, blocks[first : first + wave]))]
    return merged[0]
