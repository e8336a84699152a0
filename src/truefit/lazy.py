"""Imports that cost less: put off until a name is used, or spared the garbage collector."""

import gc
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import Any

_FROZEN_AT_START = 1000  # objects; Python 3.12 freezes a few hundred of its own


def on_first_use(package: str, homes: Mapping[str, str]) -> Callable[[str], Any]:
    """A module's `__getattr__`, from each name's home: a module, relative or absolute.

    A name whose home is "." + itself is that submodule.
    """

    def find(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        home = import_module(homes[name], package)
        return home if homes[name] == f".{name}" else getattr(home, name)

    return find


def hand_through(namespace: dict[str, Any], home: str, **homes: str) -> Callable[[str], Any]:
    """A module's `__getattr__`, which gives the public names of `home` that the module lacks.

    `home` is imported only for such a name. That includes `__all__` and `dir`, which list both
    modules' names. `homes` are for the module's own names that load on first use.
    """
    package = namespace["__name__"]
    own = namespace.pop("__all__", [])
    of_own = on_first_use(package, homes)

    def find(name: str) -> Any:
        if name == "__all__":
            theirs = import_module(home)  # it may list experiments that are not yet enabled
            return sorted({*own, *homes, *(_public_names(theirs) & set(vars(theirs)))})
        if name in homes or name.startswith("_") or name not in _public_names(import_module(home)):
            return of_own(name)
        return getattr(import_module(home), name)

    namespace["__dir__"] = lambda: find("__all__")
    return find


def _public_names(module: ModuleType) -> set[str]:
    return {name for name in getattr(module, "__all__", vars(module)) if not name.startswith("_")}


@contextmanager
def uncollected() -> Iterator[None]:
    """For importing Numba, whose many objects would set off a collection of the whole heap (0.1 s).

    Freezing and thawing moves them to the oldest generation without counting them towards one.
    A program that manages the collector itself is left alone.
    """
    if not gc.isenabled() or gc.get_freeze_count() > _FROZEN_AT_START:
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.unfreeze()
        gc.enable()
