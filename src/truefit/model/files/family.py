"""What a family adds to be fitted on a cluster."""

from abc import abstractmethod

from truefit.model.files.features import Partitioned
from truefit.model.interface.family import Family, Fit, Settings


class ClusterFamily(Family):
    """A family that can also be fitted to files that stay on a cluster."""

    @abstractmethod
    def fit_files(self, rows: Partitioned, fold: int, settings: Settings) -> Fit:
        """Fit all rows outside the fold, which may be `NO_FOLD`."""
