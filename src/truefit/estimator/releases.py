"""Arguments that only other releases of scikit-learn have."""

from typing import Any, ClassVar, Self

from sklearn.base import BaseEstimator


class OtherReleases(BaseEstimator):
    """Such an argument is None by default, and is a parameter only while it is set.

    So what `get_params` gives can be passed to the class of scikit-learn 1.9.
    """

    _of_other_releases: ClassVar[tuple[str, ...]] = ()

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments.

        Parameters
        ----------
        deep : bool, default=True
            Whether to add those of any estimator among them.

        Returns
        -------
        dict
            Each by its name. Those of other releases of scikit-learn are there if they are set.
        """
        params: dict[str, Any] = super().get_params(deep)
        for name in self._of_other_releases:
            if name in params and params[name] is None:
                del params[name]
        return params

    def set_params(self, **params: Any) -> Self:
        """Change the constructor's arguments.

        Parameters
        ----------
        **params : dict
            The new values, by name.

        Returns
        -------
        self
            This estimator.
        """
        for name in params.keys() & self._of_other_releases:
            setattr(self, name, params.pop(name))
        super().set_params(**params)
        return self
