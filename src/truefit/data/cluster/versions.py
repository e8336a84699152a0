"""Tasks are pickled truefit objects, so the scheduler and each worker need the caller's version."""

import pkgutil
from contextlib import suppress
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import dask.base

from truefit import __version__
from truefit.data.detection import ClusterError

if TYPE_CHECKING:
    from distributed import Client

# A call that a process without truefit can still unpickle.
_QUESTION = (pkgutil.resolve_name, "truefit:__version__")

_asked_workers: "WeakKeyDictionary[Client, set[str]]" = WeakKeyDictionary()


def require_same_version(client: "Client | None" = None) -> None:
    """By default, of the cluster that Dask is set to, if any. Each process is asked only once."""
    client = client or _current_client()
    if client is None:
        return
    if client not in _asked_workers:
        try:
            answer = client.run_on_scheduler(*_QUESTION)
        except Exception as error:
            answer = error
        _require_ours("the Dask scheduler", answer)
        _asked_workers[client] = set()
    if new := sorted(client.nthreads().keys() - _asked_workers[client]):
        for address, answer in client.run(*_QUESTION, workers=new, on_error="return").items():
            _require_ours(f"the Dask worker at {address}", answer)
        _asked_workers[client].update(new)


def _current_client() -> "Client | None":
    with suppress(RuntimeError):  # an asynchronous client cannot be waited for
        owner = getattr(dask.base.get_scheduler(), "__self__", None)
        return owner if hasattr(owner, "run_on_scheduler") else None
    return None


def _require_ours(process: str, answer: object) -> None:
    """Any other error is from a worker that is dying, or a process that answers no questions."""
    if isinstance(answer, ImportError | AttributeError):
        fault = f"cannot import truefit ({answer})"
    elif isinstance(answer, str) and answer != __version__:
        fault = f"has truefit {answer}"
    else:
        return
    raise ClusterError(
        f"{process} {fault}. Install truefit=={__version__}, as here, for the scheduler and every "
        "worker, and restart them."
    )
