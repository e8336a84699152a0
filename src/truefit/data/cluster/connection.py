"""A client for one job: of a running scheduler, or of a cluster started on this machine."""

import logging
import multiprocessing
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import dask.config
from distributed import Client, KilledWorker, LocalCluster

from truefit.compute.threads import thread_budget
from truefit.data.detection import ClusterError, WorkersDiedError

_PATIENCE = 10  # seconds, for a scheduler to answer


def local_cluster(workers: int, memory_limit: float | str | None = None) -> LocalCluster:
    """One-thread worker processes that listen on loopback alone, with no dashboard."""
    return LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        memory_limit=memory_limit or 1.0 / workers,  # up to 1, it is a share of the machine's
        host="127.0.0.1",
        dashboard_address=None,
        # Without a dashboard the scheduler still serves its health, by default on a fixed port.
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        silence_logs=logging.CRITICAL,
    )


@contextmanager
def connected(address: str | None, partitions: int) -> Iterator[None]:
    """Make a cluster Dask's scheduler meanwhile. "local" starts one, and None leaves Dask as is."""
    with ExitStack() as stack:
        if address == "local":
            _require_importable_script()
            cluster = stack.enter_context(local_cluster(min(partitions, thread_budget())))
            stack.enter_context(Client(cluster))
        elif address is not None:
            stack.enter_context(_client_of(address))
        try:
            yield
        except KilledWorker as error:
            raise WorkersDiedError(str(error)) from None


def _require_importable_script() -> None:
    """A worker begins by importing the user's script. Older Dask would restart it for ever."""
    if getattr(multiprocessing.current_process(), "_inheriting", False):
        sys.exit(1)  # this is the trial below, and its parent says why
    method = dask.config.get("distributed.worker.multiprocessing-method")
    trial = multiprocessing.get_context(method).Process()
    trial.start()
    trial.join()
    if trial.exitcode:
        raise ClusterError(
            "local Dask workers cannot start. Each one imports your script, so that must be a file "
            'which does its work under `if __name__ == "__main__":`.'
        )


def _client_of(address: str) -> Client:
    try:
        return Client(address, timeout=_PATIENCE)
    except (OSError, ValueError) as error:
        raise ConnectionError(f"no Dask scheduler answers at {address} ({error})") from None
