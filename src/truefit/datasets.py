"""scikit-learn's data sets, so that a script changes its imports and nothing else."""

from sklearn.datasets import *  # noqa: F403
from sklearn.datasets import __all__ as __all__
