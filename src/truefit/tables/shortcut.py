"""Large files of plain numbers, read without first making text of each cell.

The result is the ordinary reader's. Anything unusual makes this one give up and leave it the file.
"""

import mmap
import re
import sys
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from truefit.compute.threads import parallel_map
from truefit.tables.cells import Origin
from truefit.tables.dialect import Dialect

SMALLEST_BYTES = 48 << 20  # below this, loading Numba takes longer than the loops save

_PIECE_BYTES = 4 << 20
_PLAIN = re.compile(r"(-?(0|[1-9][0-9]{0,14})(\.[0-9]*)?([eE][-+]?[0-9]+)?)?")
_SURE_POINT = re.compile(r"-?(?![1-9]\d{0,2}\.\d{3}$)\d+\.\d.*")  # 1.234 could be 1234


def read_quickly(
    path: Path,
    dialect: Dialect,
    sample: list[list[str]],
    start: int,
    origin: Origin,
    parse_text: Callable[[bytes, int], pa.Table],
) -> list[pa.ChunkedArray] | None:
    """The columns below the first `start` rows of the `sample`, with plain numbers as floats."""
    if path.stat().st_size < SMALLEST_BYTES or not _is_suited(dialect, sample, start):
        return None
    plain = [all(map(_PLAIN.fullmatch, c)) and any(c) for c in zip(*sample[start:], strict=True)]
    if not any(plain):
        return None
    slots = np.where(plain, np.cumsum(plain) - 1, -1)
    with path.open("rb") as file:
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    above = re.match(rb"(?:[^\r\n]*+\r?\n){%d}" % start, mapped)
    scanned = above and _scan(_pieces(mapped, above.end()), dialect, slots)
    if not scanned:
        return None
    numbers, rest = scanned
    if not rest.isascii():
        try:
            rest.decode()
        except UnicodeError:
            return None
        origin.encoding = "utf-8"
    texts = iter(parse_text(rest, plain.count(False)).columns if rest else ())
    origin.numbers = [pd.Series(values, copy=False) for values in numbers]
    return [pa.chunked_array([numbers[slot]]) if slot >= 0 else next(texts) for slot in slots]


def _is_suited(dialect: Dialect, sample: list[list[str]], start: int) -> bool:
    body = sample[start:]
    return (
        sys.byteorder == "little"
        and dialect in map(Dialect, ",;\t|")
        and len(set(map(len, body))) == 1
        and not any("\n" in cell or "\r" in cell for row in sample[:start] for cell in row)
        and (
            dialect.delimiter == ","
            or (
                any(_SURE_POINT.fullmatch(cell) for row in body for cell in row)
                and not any("," in cell for row in body for cell in row)
            )
        )
    )


def _pieces(mapped: mmap.mmap, start: int) -> list[np.ndarray]:
    """Runs of whole lines. The last is a copy, with the room after it that the loops need."""
    from truefit.tables.scanner import OVERRUN

    cuts, limit = [start], len(mapped) - OVERRUN
    while cut := mapped.find(b"\n", cuts[-1] + _PIECE_BYTES, limit) + 1:
        cuts.append(cut)
    data = np.frombuffer(mapped, np.uint8)
    last = np.frombuffer(mapped[cuts[-1] :].rstrip(b"\r\n") + b"\n" + bytes(OVERRUN), np.uint8)
    return [data[begin:end] for begin, end in pairwise(cuts)] + [last[:-OVERRUN]]


def _scan(
    pieces: list[np.ndarray], dialect: Dialect, slots: np.ndarray
) -> tuple[np.ndarray, bytes] | None:
    from truefit.tables.scanner import count_lines, powers_of_five, scan_rows

    firsts = np.cumsum([0, *parallel_map(count_lines, pieces)]).tolist()
    if firsts[-1] * len(slots) > sum(map(len, pieces)):  # too many rows for all to be full
        return None
    numbers = np.empty((slots.max() + 1, firsts[-1]))
    delimiter, powers = ord(dialect.delimiter), powers_of_five()
    failures: list[int] = []

    def scan(index: int) -> bytes:
        if failures:
            return b""
        piece, rows = pieces[index], (firsts[index], firsts[index + 1])
        rest = np.empty(len(piece) if slots.min() < 0 else 0, np.uint8)
        used = scan_rows(piece, delimiter, slots, powers, numbers.view(np.uint64), rows, rest)
        if used < 0:
            failures.append(index)
        return rest[: max(0, used)].tobytes()

    rest = b"".join(parallel_map(scan, range(len(pieces))))
    return None if failures else (numbers, rest)
