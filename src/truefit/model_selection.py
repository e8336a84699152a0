"""scikit-learn's splitters and searches, so that seeded splits are identical."""

from sklearn import model_selection as _theirs

from truefit.lazy import on_first_use

# The halving searches appear only once their experiment is enabled.
__all__ = [name for name in _theirs.__all__ if name in vars(_theirs)]

__getattr__ = on_first_use(__name__, dict.fromkeys(_theirs.__all__, _theirs.__name__))


def __dir__() -> list[str]:
    return __all__
