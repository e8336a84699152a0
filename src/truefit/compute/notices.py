"""What a user is told about compiling."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from numba.core import event

from truefit.compute.cache import writes

REMEDY = (
    "Set NUMBA_CACHE_DIR to a folder that you can write to, or have the owner of the install run "
    "`truefit compile` on this kind of processor."
)
_ONCE = "Compiling for this machine, which takes some seconds for each method, the first time only."
_EVERY_TIME = f"Compiling, as every run must while no cache folder can be written. {REMEDY}"


class _FirstCompilation(event.Listener):
    def __init__(self, say: Callable[[str], None]) -> None:
        self.say = say
        self.will_keep: bool | None = None  # until something is compiled

    def on_start(self, started: event.Event) -> None:
        if self.will_keep is not None:
            return
        self.will_keep = started.data["dispatcher"].stats.cache_path is not None
        self.say(_ONCE if self.will_keep else _EVERY_TIME)

    def on_end(self, ended: event.Event) -> None:
        pass


@contextmanager
def announcing(say: Callable[[str], None]) -> Iterator[None]:
    """Say once that code is being compiled, and whether the next run will have to do it again."""
    listener = _FirstCompilation(say)
    with event.install_listener("numba:compile", listener):
        yield
    if listener.will_keep and writes.failures:  # such as a full disk
        say(f"The compiled code could not be kept after all ({writes.failures[0]}). {REMEDY}")
