"""A progress bar on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

Advance = Callable[[float], None]


def ignore(amount: float) -> None:
    """Progress that nobody watches."""


@contextmanager
def progress_bar(title: str, total: float, shown: bool) -> Iterator[Advance]:
    """Yield a function, safe to call from any thread, that moves the bar on by an amount."""
    if not shown:
        yield ignore
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), redirect_stdout=False) as bar:
        task = bar.add_task(escape(title), total=total)
        yield lambda amount: bar.advance(task, amount)
        bar.update(task, completed=total)
