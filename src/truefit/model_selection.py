"""scikit-learn's splitters and searches, so that seeded splits are identical."""

from sklearn.model_selection import *  # noqa: F403
from sklearn.model_selection import __all__ as __all__
