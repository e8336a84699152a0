"""Hear convergence warnings without showing them, on any number of threads at once."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from sklearn.exceptions import ConvergenceWarning

# Python's warning filters belong to the process, so the first listener sets them for all, and the
# last restores them.
_lock = threading.Lock()
_listeners: list[tuple[int, list[str]]] = []
_filters = ExitStack()


@contextmanager
def convergence_warnings() -> Iterator[list[str]]:
    """Yield a list that fills with the warnings' text. Other warnings go their usual way."""
    listener: tuple[int, list[str]] = (threading.get_ident(), [])
    with _lock:
        if not _listeners:
            _divert()
        _listeners.append(listener)
    try:
        yield listener[1]
    finally:
        with _lock:
            _listeners[:] = [each for each in _listeners if each is not listener]
            if not _listeners:
                _filters.close()


def _divert() -> None:
    _filters.enter_context(warnings.catch_warnings())
    usual = warnings.showwarning

    def show(message: Any, category: Any, *rest: Any, **more: Any) -> None:
        if not issubclass(category, ConvergenceWarning):
            usual(message, category, *rest, **more)
            return
        own = [each for each in _listeners if each[0] == threading.get_ident()]
        for _, heard in own or _listeners:  # a fit's helper thread has no listener of its own
            heard.append(str(message))

    warnings.simplefilter("always", ConvergenceWarning)
    warnings.showwarning = show
