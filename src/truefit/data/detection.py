"""Tell a Dask collection from other input, without importing Dask."""

from functools import lru_cache
from importlib.util import find_spec
from typing import Any, TypeAlias

# A Dask array, frame or series. They share no base class, so the name serves only the reader.
Collection: TypeAlias = Any


class ClusterError(RuntimeError):
    """A cluster cannot run truefit's tasks."""


class WorkersDiedError(ClusterError):
    """A task killed each worker that tried it, most often by running out of memory."""


def is_available() -> bool:
    """Whether the extra that runs clusters is installed."""
    return all(map(find_spec, ("dask", "distributed")))


def is_collection(value: Collection) -> bool:
    """Whether the value is lazy. xarray's types have a graph method even when they are not."""
    return _has_graph(type(value)) and (  # type: ignore[arg-type]
        hasattr(value, "npartitions") or value.__dask_graph__() is not None
    )


@lru_cache(64)
def _has_graph(kind: type) -> bool:
    """Asking a frame itself takes microseconds, as it looks among its columns."""
    return hasattr(kind, "__dask_graph__")


def refuse_collection(value: object, name: str, needs: str, instead: str = "") -> None:
    """Raise TypeError for a collection, which NumPy would otherwise pull into memory."""
    if is_collection(value):
        raise TypeError(
            f"{name} is a Dask collection, and {needs}. Pass {name}.compute() if it fits in "
            f"memory, or a computed sample if not. {instead}".rstrip()
        )
