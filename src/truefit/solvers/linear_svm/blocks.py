"""Blocks of hinges that keep their iterate from sweep to sweep, on threads or on a cluster."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from sys import getsizeof
from typing import NamedTuple

import numpy as np

from truefit.compute.blocks import row_blocks
from truefit.compute.compile import Array, compiled, frozen
from truefit.compute.gram import empty_gram, empty_panel
from truefit.compute.matrices import Matrix, is_sparse
from truefit.compute.threads import parallel_map
from truefit.data.blocks import Blocks, ThreadBlocks
from truefit.data.design import MemoryDesign
from truefit.solvers.hinges import Hinges
from truefit.solvers.linear_svm.products import Features, dense_cost, gather, sparse_cost
from truefit.solvers.linear_svm.sweeps import (
    Iterate,
    Phase,
    System,
    Totals,
    Workspace,
    makes_gram,
    sweep,
)

_BLOCK_CYCLES = 1_500_000  # work in an iteration that repays a thread of its own

_compiled_sweep = compiled()(sweep)


class Sums(NamedTuple):
    system: System
    totals: Totals

    def merge(self, other: "Sums") -> "Sums":
        system = System(*map(np.add, self.system, other.system))
        return Sums(system, self.totals.merge(other.totals))


@dataclass
class HingeBlock:
    """Only these fields travel. The workspace is padded for this processor's vectors."""

    source: MemoryDesign  # the rows that the hinges are numbered in
    Z: Matrix
    hinges: Hinges
    iterate: Iterate

    @classmethod
    def of(cls, design: MemoryDesign, hinges: Hinges) -> "HingeBlock":
        iterate = Iterate(*_vectors(len(Iterate._fields), len(hinges.rows)))
        return cls(design, gather(design, hinges.rows), hinges, iterate)

    @cached_property
    def workspace(self) -> Workspace:
        rows, size = self.Z.shape
        panel = empty_panel(size)
        system = System(empty_gram(panel), np.zeros(size), np.zeros(size))
        values, weights = _vectors(2, rows)
        hinges = Hinges(*map(frozen, self.hinges))  # one Numba type, however they have travelled
        return Workspace(Features.of(self.Z), hinges, self.iterate, system, values, weights, panel)

    def sweep(self, phase: Phase, vector: Array, amount: float, damping: float) -> Sums:
        # Numba would take longer to recognise an enumeration than to sweep a small block.
        totals = _compiled_sweep(self.workspace, int(phase), vector.copy(), amount, damping)
        gram, rhs, second_order = self.workspace.system
        size = len(rhs) if makes_gram(phase) else 0
        return Sums(System(gram[:size, :size], rhs, second_order), Totals(*totals))

    def __copy__(self) -> "HingeBlock":
        return replace(self, iterate=Iterate(*map(np.copy, self.iterate)))

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return HingeBlock, (self.source, self.Z, self.hinges, self.iterate)

    def __sizeof__(self) -> int:
        features = 12 * self.Z.nnz if is_sparse(self.Z) else self.Z.nbytes
        vectors = sum(vector.nbytes for vector in (*self.hinges, *self.iterate))
        return int(getsizeof(self.source) + features + vectors)


def _vectors(count: int, length: int) -> Array:
    """The padding keeps them out of each other's cache sets."""
    return np.empty((count, length // 16 * 16 + 24))[:, :length]


def thread_blocks(design: MemoryDesign, hinges: Hinges) -> ThreadBlocks[HingeBlock]:
    rows = len(hinges.rows)
    size = design.columns + 1
    cost = sparse_cost(design.X.nnz / design.rows + 1) if is_sparse(design.X) else dense_cost(size)
    block_rows = max(int(_BLOCK_CYCLES / cost), rows // 8 + 1, min(16 * size, rows // 2 + 1))
    if rows <= block_rows:
        return ThreadBlocks([HingeBlock.of(design, hinges)])
    parts = map(hinges.take, row_blocks(rows, block_rows))
    return ThreadBlocks(parallel_map(partial(HingeBlock.of, design), parts))


class MergedBlocks:
    """Many blocks as one. Like a workspace, it holds the system that its last sweep made."""

    system: System

    def __init__(self, blocks: Blocks[HingeBlock]) -> None:
        self.blocks = blocks

    def sweep(self, phase: Phase, vector: Array, amount: float, damping: float) -> Totals:
        step = partial(
            HingeBlock.sweep,
            phase=phase,
            vector=vector.copy(),
            amount=float(amount),
            damping=float(damping),
        )
        system, totals = self.blocks.update(step, Sums.merge)
        self.system = System(*(np.require(part, requirements=["C", "W"]) for part in system))
        return Totals(*np.array(totals))  # NumPy's floats divide by zero as compiled ones do
