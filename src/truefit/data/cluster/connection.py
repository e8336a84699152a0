"""A client for one job: of a running scheduler, or of a cluster started on this machine."""

import logging
import multiprocessing
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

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
            cluster = stack.enter_context(_started(min(partitions, thread_budget())))
            stack.enter_context(Client(cluster))
        elif address is not None:
            stack.enter_context(_client_of(address))
        try:
            yield
        except KilledWorker as error:
            raise WorkersDiedError(str(error)) from None


def _started(workers: int) -> LocalCluster:
    """Each worker begins by importing the user's script, and so may arrive here itself."""
    if getattr(multiprocessing.current_process(), "_inheriting", False):
        sys.exit(1)  # its parent says why, once
    try:
        return local_cluster(workers)
    except RuntimeError as error:
        raise ClusterError(
            f"the local Dask workers did not start ({error}). Each imports your script as it "
            'starts, so the script must do its work under `if __name__ == "__main__":`.'
        ) from None


def _client_of(address: str) -> Client:
    try:
        return Client(address, timeout=_PATIENCE)
    except (OSError, ValueError) as error:
        raise ConnectionError(f"no Dask scheduler answers at {address} ({error})") from None
