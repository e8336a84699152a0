"""Results go to standard output. Errors, warnings and progress go to standard error."""

import gc
import json
import shutil
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from truefit.phrases import plain

_WIDEST = 100
_PATIENCE = 3.0  # seconds, before a log hears of progress


def tolerate_any_text() -> None:
    """A terminal that cannot show a name gets its escape, rather than an error."""
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")


def remark(sentence: str) -> None:
    print(plain(sentence), file=sys.stderr, flush=True)


def complain(sentence: str) -> None:
    remark(f"truefit: {sentence}")


def width() -> int | None:
    """Where to wrap sentences. In a file or a pipe, each keeps to one line."""
    return min(shutil.get_terminal_size().columns, _WIDEST) if sys.stdout.isatty() else None


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


@contextmanager
def working() -> Iterator[None]:
    """Say once that code is being compiled, and give each warning once, as a sentence."""
    from truefit.compute.notices import announcing

    if not gc.isenabled():
        gc.freeze()
        gc.enable()
    said: set[str] = set()

    def say(sentence: str) -> None:
        if sentence not in said:
            said.add(sentence)
            remark(sentence)

    with announcing(say), warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}")
        yield


@contextmanager
def progress(title: str) -> Iterator[Callable[[float, float | None], None]]:
    """Yield a function of (done, total). A terminal gets a bar, and a log a line now and then."""
    if not sys.stderr.isatty():
        yield _logger(title)
        return
    from rich import progress as bars
    from rich.console import Console

    columns = (bars.SpinnerColumn(), title, bars.BarColumn(), "{task.fields[count]}")
    with bars.Progress(
        *columns,
        bars.TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task(title, total=None, count="")
        yield lambda done, total: bar.update(
            task, completed=done, total=total, count=_count(done, total)
        )


def _count(done: float, total: float | None) -> str:
    return f"{done:,}" if total is None else f"{done:,} of {total:,}"


def _logger(title: str) -> Callable[[float, float | None], None]:
    last = time.monotonic()

    def log(done: float, total: float | None) -> None:
        nonlocal last
        if time.monotonic() - last > _PATIENCE and done != total:
            last = time.monotonic()
            remark(f"{title}: {_count(done, total)}")

    return log
