"""Blocks of rows that keep their own state from one pass to the next."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Generic, TypeVar

from truefit.compute.threads import parallel_map

Block = TypeVar("Block")
Made = TypeVar("Made")
Summary = TypeVar("Summary")


class Blocks(ABC, Generic[Block]):
    """Values that stay where their rows lie, on our threads or on a cluster's workers.

    On a cluster they may be pickled, so they hold nothing whose shape depends on the processor,
    and their `__sizeof__` counts their arrays.
    """

    @abstractmethod
    def map(self, make: Callable[[Block], Made]) -> "Blocks[Made]":
        """A new value for each block, made once and kept."""

    @abstractmethod
    def map_reduce(
        self,
        summarise: Callable[[Block], Summary],
        merge: Callable[[Summary, Summary], Summary] = operator.add,
    ) -> Summary:
        """The merged summaries of the blocks, which `summarise` must not change."""

    @abstractmethod
    def update(
        self,
        step: Callable[[Block], Summary],
        merge: Callable[[Summary, Summary], Summary] = operator.add,
    ) -> Summary:
        """As `map_reduce`, but the step changes each block in place.

        A cluster replays steps to replace a lost worker's blocks, so there each step gets a
        `copy.copy` of its block. The block's `__copy__` must copy whatever steps change, and the
        step's own arguments must never change afterwards.
        """


@dataclass(frozen=True)
class ThreadBlocks(Blocks[Block]):
    items: list[Block]

    def map(self, make: Callable[[Block], Made]) -> "ThreadBlocks[Made]":
        return ThreadBlocks(parallel_map(make, self.items))

    def map_reduce(
        self,
        summarise: Callable[[Block], Summary],
        merge: Callable[[Summary, Summary], Summary] = operator.add,
    ) -> Summary:
        if len(self.items) == 1:  # on small problems, even a queue's few microseconds count
            return summarise(self.items[0])
        return reduce(merge, parallel_map(summarise, self.items))

    def update(
        self,
        step: Callable[[Block], Summary],
        merge: Callable[[Summary, Summary], Summary] = operator.add,
    ) -> Summary:
        return self.map_reduce(step, merge)
