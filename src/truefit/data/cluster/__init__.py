"""Rows on a Dask cluster. Dask itself is imported only once a collection has been met."""

from typing import TYPE_CHECKING

from truefit.data.detection import (
    Collection,
    WorkersDiedError,
    is_available,
    is_collection,
    refuse_collection,
)

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator

__all__ = [
    "WorkersDiedError",
    "check_joblib_backend",
    "is_available",
    "is_collection",
    "predict_lazily",
    "refuse_collection",
]


def check_joblib_backend(backend: object) -> None:
    """Raise `ClusterError` if joblib would send work to a Dask cluster that cannot run it."""
    if type(backend).__name__ == "DaskDistributedBackend":
        from truefit.data.cluster.versions import require_same_version

        require_same_version(vars(backend)["client"])


def predict_lazily(
    model: "BaseEstimator", method: str, X: Collection, *arguments: object
) -> Collection:
    """A fitted model's method on each partition of X, as a lazy Dask array."""
    from truefit.data.cluster.prediction import map_method

    return map_method(model, method, X, arguments)
