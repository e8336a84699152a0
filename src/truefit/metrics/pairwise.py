"""scikit-learn's module of this name, so that a script changes its imports and nothing else."""

from typing import TYPE_CHECKING

from truefit.lazy import hand_through

if TYPE_CHECKING:
    from sklearn.metrics.pairwise import *  # noqa: F403

__getattr__ = hand_through(globals(), "sklearn.metrics.pairwise")
