"""scikit-learn's splitters and searches, so that seeded splits are identical."""

from typing import Any

from sklearn import model_selection as _theirs

# The halving searches appear only once their experiment is enabled.
__all__ = [name for name in _theirs.__all__ if name in vars(_theirs)]


def __getattr__(name: str) -> Any:
    if name not in _theirs.__all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(_theirs, name)


def __dir__() -> list[str]:
    return __all__
