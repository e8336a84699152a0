"""Run a search's fits on our threads or, where the user has set it up, through joblib."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from joblib import Parallel, delayed
from joblib.parallel import get_active_backend

from truefit.compute.progress import Advance
from truefit.compute.threads import parallel_map
from truefit.data.cluster import check_joblib_backend

Made = TypeVar("Made")
Arguments = tuple[object, ...]


def run_jobs(
    function: Callable[..., Made], shared: Arguments, tasks: Sequence[Arguments], advance: Advance
) -> list[Made]:
    """`function(*shared, *task)` for each task, in order."""

    def count(result: Made) -> Made:
        advance(1)
        return result

    backend, n_jobs = get_active_backend()
    if n_jobs is None and backend.default_n_jobs == 1:
        return parallel_map(lambda task: count(function(*shared, *task)), tasks)
    check_joblib_backend(backend)
    parallel = Parallel(return_as="generator" if backend.supports_return_generator else "list")
    return list(map(count, parallel(delayed(function)(*shared, *task) for task in tasks)))
