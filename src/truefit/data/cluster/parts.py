"""A lazy list with an item for each partition. It runs on whichever scheduler Dask is set to."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, TypeVar
from uuid import uuid4

import dask
import dask.array
import dask.threaded
import numpy as np
from dask.optimization import cull
from dask.task_spec import DataNode, Task, TaskRef
from dask.typing import Graph, Key

from truefit.compute.compile import Array
from truefit.data.cluster.versions import require_same_version
from truefit.data.detection import Collection

Item = TypeVar("Item")

_BRANCHES = 8  # summaries that one task merges: more need fewer tasks, fewer need less memory


@dataclass(frozen=True, eq=False)
class Parts:
    """Each item is the value of a key of the graph. None stands for a partition with no rows."""

    graph: dict[Key, object]
    keys: list[Key]

    @classmethod
    def of_values(cls, values: Iterable[object]) -> "Parts":
        """In the graph, unlike scattered data, a value outlives the worker that holds it."""
        require_same_version()
        name = _name("value")
        graph: dict[Key, object] = {
            (name, at): DataNode((name, at), value) for at, value in enumerate(values)
        }
        return cls(graph, list(graph))

    @classmethod
    def of_collection(cls, collection: Collection) -> "Parts":
        """Optimising X and y apart would compute twice what they share, and cut them unalike."""
        require_same_version()
        pieces = np.ravel(_objects(collection.to_delayed(optimize_graph=False)))
        return cls(dict(pieces[0].__dask_graph__()), [piece.key for piece in pieces])

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, some: slice) -> "Parts":
        return Parts(self.graph, self.keys[some])

    def map(self, function: Callable[..., object], *others: "Parts") -> "Parts":
        """`function(item, *the others' items)`. An `other` of one item serves every partition."""
        count = max(map(len, (self, *others)))
        rows = zip(*(each.keys * (count // len(each)) for each in (self, *others)), strict=True)
        calls = [(partial(_numbered, function, at), keys) for at, keys in enumerate(rows)]
        return self.then(_job(function), calls, *others)

    def then(
        self,
        job: str,
        calls: Sequence[tuple[Callable[..., object], Sequence[Key]]],
        *others: "Parts",
    ) -> "Parts":
        """An item for each call of a function on the values of some keys."""
        name = _name(job)
        graph = dict(self.graph)
        for other in others:
            graph |= other.graph
        for at, (function, keys) in enumerate(calls):
            graph[name, at] = Task((name, at), function, *map(TaskRef, keys))
        return Parts(graph, [(name, at) for at in range(len(calls))])

    def reduce(self, merge: Callable[[Any, Any], Any]) -> Any:
        """Compute the items' total. The tree is fixed, so any cluster gives the same bits."""
        join = partial(_merge, merge)
        level = self
        while len(level) > 1:
            starts = range(0, len(level), _BRANCHES)
            level = level.then("merge", [(join, level.keys[at : at + _BRANCHES]) for at in starts])
        return level.compute()[0]

    def first(self) -> Any:
        """Compute the first item that is not None, and few of those after it."""
        start = 0
        while start < len(self):
            if (found := self[start : 4 * start + 1].reduce(_earlier)) is not None:
                return found
            start = 4 * start + 1
        return None

    def compute(self) -> list[Any]:
        try:
            return list(dask.compute(self)[0])
        finally:
            require_same_version()  # a worker may have joined meanwhile

    def persist(self) -> "Parts":
        """Keep the items where they are made, for as long as the result is referred to."""
        kept: Parts = dask.persist(self)[0]
        return kept

    def to_array(self, like: Array, lengths: Sequence[float] | None = None) -> Collection:
        """The items, which are rows such as `like` holds, as one Dask array."""
        name = _name("rows")
        rest = (0,) * (like.ndim - 1)
        blocks = {(name, at, *rest): TaskRef(key) for at, key in enumerate(self.keys)}
        graph = self.graph | {key: Task(key, np.asarray, item) for key, item in blocks.items()}
        chunks = (tuple(lengths or [np.nan] * len(self)), *((size,) for size in like.shape[1:]))
        return dask.array.Array(graph, name, chunks, meta=like[:0])

    # Dask's protocol for a collection.
    __dask_scheduler__ = staticmethod(dask.threaded.get)

    @staticmethod
    def __dask_optimize__(graph: Graph, keys: list[Key], **options: object) -> Graph:
        return cull(dict(graph), keys)[0]  # older Dask's threads would run the rest too

    def __dask_graph__(self) -> dict[Key, object]:
        return self.graph

    def __dask_keys__(self) -> list[Key]:
        return self.keys

    def __dask_tokenize__(self) -> list[Key]:
        return self.keys

    def __dask_postcompute__(self) -> tuple[object, ...]:
        return list, ()

    def __dask_postpersist__(self) -> tuple[object, ...]:
        return lambda graph, rename=None: Parts(dict(graph), self.keys), ()


def _name(job: str) -> str:
    return f"{job.strip('_<>')}-{uuid4().hex}"


def _job(function: Callable[..., object]) -> str:
    """What Dask's dashboard and errors call a function's tasks."""
    return str(getattr(getattr(function, "func", function), "__name__", "map"))


def _objects(pieces: Any) -> Any:
    """A frame gives a list of pieces, and an array gives an array of them."""
    return np.fromiter(pieces, object) if isinstance(pieces, list) else pieces


def _numbered(function: Callable[..., object], number: int, *items: object) -> object:
    try:
        return function(*items)
    except ValueError as error:
        error.add_note(f"This is in partition {number}, counting from 0.")
        raise


def _merge(merge: Callable[[Item, Item], Item], *items: Item | None) -> Item | None:
    present = [item for item in items if item is not None]
    return reduce(merge, present) if present else None


def _earlier(one: Item, other: Item) -> Item:
    return one
