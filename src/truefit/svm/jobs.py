"""Run a search's fits on our threads or, where the user has set it up, through joblib."""

from collections.abc import Callable, Sequence
from typing import Any

from joblib import Parallel, delayed
from joblib.parallel import get_active_backend

from truefit.compute.progress import Advance
from truefit.compute.threads import parallel_map


def run_jobs(
    function: Callable[..., Any], shared: tuple[Any, ...], tasks: Sequence[Any], advance: Advance
) -> list[Any]:
    """`function(*shared, *task)` for each task, in order."""

    def count(result: Any) -> Any:
        advance(1)
        return result

    backend, n_jobs = get_active_backend()
    if n_jobs is None and backend.default_n_jobs == 1:
        return parallel_map(lambda task: count(function(*shared, *task)), tasks)
    parallel = Parallel(return_as="generator" if backend.supports_return_generator else "list")
    return list(map(count, parallel(delayed(function)(*shared, *task) for task in tasks)))
