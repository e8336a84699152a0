"""Machine code on disk. A stale, damaged or unwritable cache only costs a compilation.

Numba's own index raises on a damaged file, misses changes to callees in other files, and can
give two processes the same file name for different code. Here each signature has its own file,
which starts with a digest of its contents and of the sources that it came from.
"""

import hashlib
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any
from uuid import uuid4

import numba

_DIGEST_BYTES = hashlib.sha256().digest_size


@dataclass
class Writes:
    """What became of the code that this process has compiled."""

    files: list[Path] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)


writes = Writes()


class CodeCache:
    """Stands in for the cache of a Numba dispatcher.

    What it uses of Numba is private and may change in any way. So it imports those names where it
    uses them, lets no exception through, and leaves any other call to the cache that it replaces.
    """

    def __init__(self, function: Callable[..., Any], replaced: object) -> None:
        self._function = function
        self._replaced = replaced
        self._sources = _fingerprint(function.__module__)  # now, before the files can change

    def __getattr__(self, name: str) -> Any:
        return getattr(self._replaced, name)

    @property
    def cache_path(self) -> Path | None:
        """Where new code is written. Numba shows it as the dispatcher's `stats.cache_path`."""
        return self._folder

    @cached_property
    def _folder(self) -> Path | None:
        """Numba finds one by trying to write to it, so only a called function should ask."""
        with suppress(Exception):
            from numba.core.caching import CompileResultCacheImpl

            return Path(CompileResultCacheImpl(self._function).locator.get_cache_path())
        return None

    def _readable_folders(self) -> Iterator[Path]:
        """Any that Numba tries may have been filled, and then made read-only."""
        if self._folder is not None:
            yield self._folder
        from numba.core.caching import CompileResultCacheImpl

        classes: list[Any] = CompileResultCacheImpl._locator_classes
        named, in_tree, user_wide, *_ = classes
        locators = [named, in_tree] if vars(numba.config)["CACHE_DIR"] else [in_tree]
        source = self._function.__code__.co_filename
        for locator in (*locators, user_wide):
            yield Path(locator(self._function, source).get_cache_path())

    def load_overload(self, *arguments: Any, **options: Any) -> Any:
        with suppress(Exception):
            return self._load(*arguments, **options)
        return None

    def save_overload(self, *arguments: Any, **options: Any) -> None:
        try:
            writes.files.append(self._save(*arguments, **options))
        except Exception as error:
            writes.failures.append(str(error))

    def _load(self, sig: Any, target_context: Any) -> Any:
        from numba.core.compiler import CompileResult
        from numba.core.runtime import rtsys

        name = self._name(sig, target_context.codegen())
        for folder in self._readable_folders():
            if (payload := self._read(folder / name)) is not None:
                # Finished code needs only the runtime. Numba would load its compiler, in 0.2 s.
                rtsys.initialize(target_context)
                return CompileResult._rebuild(target_context, *pickle.loads(payload))
        return None

    def _read(self, path: Path) -> bytes | None:
        try:
            stored = path.read_bytes()
        except OSError:
            return None
        payload = stored[_DIGEST_BYTES:]
        return payload if stored[:_DIGEST_BYTES] == self._digest(payload) else None

    def _save(self, sig: Any, data: Any) -> Path:
        from numba.core.serialize import dumps

        if self._folder is None:
            raise OSError("no cache folder can be written")
        if data.library.has_dynamic_globals:
            raise TypeError(f"{self._function.__name__} holds an address of this process")
        payload = dumps(data._reduce())
        path = self._folder / self._name(sig, data.codegen)
        draft = path.with_suffix(f".{uuid4().hex[:8]}")
        self._folder.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_bytes(self._digest(payload) + payload)
            return draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)

    def _name(self, sig: Any, codegen: Any) -> str:
        variant = (
            str(sig),
            codegen.magic_tuple(),
            sys.version_info[:2],
            numba.__version__,
            vars(numba.config)["BOUNDSCHECK"],
        )
        tag = hashlib.sha256(repr(variant).encode()).hexdigest()[:16]
        module = self._function.__module__.rpartition(".")[2]
        return f"{module}.{self._function.__name__}.{tag}.nbc"

    def _digest(self, payload: bytes) -> bytes:
        return hashlib.sha256(self._sources + payload).digest()


@cache
def _fingerprint(module: str) -> bytes:
    """A digest of a module and of every module of its package that it draws on.

    An imported number does not say where it came from, so the package's version is part of it too.
    """
    package = module.partition(".")[0]
    names = [module]
    for name in names:
        for value in list(vars(sys.modules[name]).values()):
            home = value.__name__ if type(value) is type(sys) else getattr(value, "__module__", "")
            if isinstance(home, str) and home.startswith(f"{package}.") and home not in names:
                names.append(home)
    versions = (numba.__version__, getattr(sys.modules[package], "__version__", None))
    digest = hashlib.sha256(repr(versions).encode())
    for name in sorted(names):
        digest.update(Path(str(sys.modules[name].__file__)).read_bytes())
    return digest.digest()
