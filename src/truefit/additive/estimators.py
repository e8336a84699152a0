"""The table model as scikit-learn estimators."""

from collections.abc import Sequence
from numbers import Integral
from typing import ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import Tags, check_random_state

from truefit.additive.choice import Stage
from truefit.additive.curves import Features
from truefit.additive.fitting import AdditiveFit, fit_additive
from truefit.additive.frames import Encoding, Table, read_table
from truefit.additive.model import AdditiveModel
from truefit.additive.smooths import LOG_POWER
from truefit.compute.compile import Array
from truefit.compute.matrices import Matrix
from truefit.data.checks import read_weights, require_finite
from truefit.data.inputs import read_numbers, read_target, require_fitted
from truefit.data.labels import encode, keep_classes
from truefit.docstrings import documented
from truefit.estimator.parameters import FLAG, NONE, SEED, SEQUENCE, Rule, check_parameters, one_of
from truefit.estimator.pickling import Pickled, State
from truefit.estimator.refits import all_or_nothing
from truefit.estimator.scores import Classifier, Regressor

_STAGES = {"auto": tuple(Stage), True: (Stage.INTERACTIONS,), False: (Stage.LINEAR, Stage.CURVES)}
_POWERS = {"auto": None, "identity": 0.0, "log": LOG_POWER}

_PASSAGES = {
    "interactions": """
        interactions : "auto" or bool, default="auto"
            Whether columns may act together. "auto" keeps the simplest of lines, curves and
            interactions that is not clearly worse on held-out rows, and False the simpler of the
            first two.
        """,
    "other_parameters": """
        categorical_features : list of str or int, optional
            Columns of codes to take as categories, by name or position. Columns of text, of truth
            values and of pandas' category type always are.
        random_state : int, RandomState or None, default=0
            Draws the held-out rows and the grids.
        """,
    "attributes": """
        stage_ : {"linear", "curves", "interactions"}
            The stage that was kept.
        stage_scores_ : dict
            For each stage that was compared, a dictionary: its held-out `loss` (mean squared error
            or log loss), that loss's `standard_error`, and `excess_error`, the standard error of
            its difference from the best.
        n_features_in_ : int
            The number of columns.
        feature_names_in_ : ndarray of str
            Their names, if X had them.
        """,
    "X": """
        X : array, frame or sparse matrix of shape (rows, columns)
            Numbers, dates and categories, with any gaps. Words and other sparse columns are linear.
        """,
    "fit": """
        y : array-like of shape (rows,)
            The target.
        sample_weight : array-like of shape (rows,), optional
            How much each row counts beside the others.

        Returns
        -------
        self
            The fitted estimator.
        """,
}


class _Additive(Pickled):
    interactions: bool | str
    categorical_features: Sequence[str | int] | None
    random_state: int | np.random.RandomState | None

    _rules: ClassVar[dict[str, Rule]] = {
        "interactions": FLAG | one_of("auto"),
        "categorical_features": NONE | SEQUENCE,
        "random_state": SEED,
    }

    def _fit(
        self, X: Table, y: Array, weights: Array | None, classes: int, power: float | None
    ) -> AdditiveFit:
        named = [] if self.categorical_features is None else self.categorical_features
        self._encoding = encoding = Encoding.learn(X, [self._position(c) for c in named])
        fit = fit_additive(
            encoding.encode(X),
            y,
            weights,
            categorical=encoding.mark(encoding.levels),
            trends=encoding.mark(encoding.dates),
            classes=classes,
            stages=_STAGES[self.interactions],
            power=power,
            seed=check_random_state(self.random_state).randint(2**31 - 1),
        )
        self._model = fit.model
        self.stage_ = fit.stage.value
        self.stage_scores_ = {stage.value: score._asdict() for stage, score in fit.scores.items()}
        return fit

    @property
    def _names(self) -> list[str | int]:
        return list(vars(self).get("feature_names_in_", range(self.n_features_in_)))

    def _position(self, column: str | int) -> int:
        is_number = isinstance(column, Integral) and not isinstance(column, bool)
        if is_number and 0 <= int(column) < self.n_features_in_:
            return int(column)
        if isinstance(column, str) and column in self._names:
            return self._names.index(column)
        raise ValueError(f"{column!r} is neither the name nor the position of a column of X.")

    def _features(self, X: Matrix) -> Features:
        require_fitted(self, "_model")
        return self._encoding.encode(read_table(self, X, reset=False))

    def effect(self, column: str | int, cycle: str | None = None) -> pd.DataFrame:
        """A column's own part of the linear predictor, which averages zero over the training rows.

        Parameters
        ----------
        column : str or int
            Its name or position.
        cycle : {"year", "week", "day"}, optional
            For a date, the part that repeats so, by the days since the cycle began. Without it,
            the trend.

        Returns
        -------
        DataFrame
            A row for each level, or for each knot: straight lines join those. A last row, under
            NaN, is for a number's gaps. There is one column, or one for each of three or more
            classes. A sparse column has the one row 1, with its coefficient.
        """
        require_fitted(self, "_model")
        j = self._position(column)
        encoding = self._encoding
        outputs = vars(self)["classes_"] if len(self._model.intercepts) > 1 else ["effect"]
        if cycle is not None and (j, cycle) not in encoding.cycles:
            raise ValueError(f"The model has no cycle {cycle!r} in column {column!r}.")
        if j not in encoding.dense:
            at = j - int(np.searchsorted(encoding.dense, j))
            return pd.DataFrame(self._model.sparse_coef[[at]], [1], outputs)
        points, values, other = self._model.effect(encoding.sources.index((j, cycle)))
        if j in encoding.levels:
            levels = list(encoding.levels[j])
            return pd.DataFrame(values, [levels[int(code)] for code in points], outputs)
        index = np.append(points, np.nan)
        if j in encoding.dates and cycle is None:
            index = pd.Index((index * 86_400).round().astype("datetime64[s]"))
        return pd.DataFrame(np.vstack([values, other]), index, outputs)

    @documented(_PASSAGES)
    def strongest_pairs(self, X: Matrix, count: int = 5) -> pd.DataFrame:
        """The pairs of columns that interact most, over a sample of these rows.

        Parameters
        ----------
        {X}
        count : int, default=5
            How many pairs to give, at most.

        Returns
        -------
        DataFrame
            The `first` and `second` column, and their `strength`: the root mean square of their
            joint part of the linear predictor. It is empty for a model without interactions.
        """
        features = self._features(X)
        own = self._names
        names = [f"{own[j]} ({cycle})" if cycle else own[j] for j, cycle in self._encoding.sources]
        pairs = self._model.strongest_pairs(features, count)
        rows = [(names[pair.first], names[pair.second], pair.strength) for pair in pairs]
        return pd.DataFrame(rows, columns=["first", "second", "strength"])

    def _to_plain(self, state: State) -> State:
        if "_model" in state:
            state |= {"_model": self._model.to_arrays(), "_encoding": vars(self._encoding)}
        return state

    def _from_plain(self, state: State, version: int) -> State:
        if "_model" in state:
            state["_model"] = AdditiveModel.from_arrays(state["_model"])
            state["_encoding"] = Encoding(**state["_encoding"])
        return state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        return tags


@documented(_PASSAGES)
class AdditiveRegressor(Regressor, _Additive):
    """A smooth curve for each column, plus interactions, with every penalty learnt from the data.

    It needs no scaling, encoding, imputing or tuning, and the fitted model holds no training row.

    Parameters
    ----------
    {interactions}
    link : {"auto", "identity", "log"}, default="auto"
        Whether effects add or multiply. Predictions are of the mean, on y's own scale, either way.
        With "auto" they are never negative if y never is.
    {other_parameters}

    Attributes
    ----------
    link_ : {"identity", "log"}
        The link that was used.
    wild_rows_ : ndarray of int
        The positions of any rows that were left out, since their targets are far from all others.
    {attributes}

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).uniform(-2, 2, (500, 2))
    >>> model = AdditiveRegressor().fit(X, np.sin(2 * X[:, 0]) + X[:, 0] * X[:, 1])
    >>> model.stage_, model.predict([[1, 1]]).round()
    ('interactions', array([2.]))
    """

    _rules = _Additive._rules | {"link": one_of(*_POWERS)}

    def __init__(
        self,
        interactions: bool | str = "auto",
        *,
        link: str = "auto",
        categorical_features: Sequence[str | int] | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.interactions = interactions
        self.link = link
        self.categorical_features = categorical_features
        self.random_state = random_state

    @documented(_PASSAGES)
    @all_or_nothing
    def fit(self, X: Matrix, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Find the link, fit each stage, and keep one.

        Parameters
        ----------
        {X}
        {fit}
        """
        check_parameters(self, self._rules)
        table = read_table(self, X, reset=True)
        rows = table.shape[0]
        targets = read_numbers(self, y, rows)
        require_finite(targets, "y")
        fit = self._fit(table, targets, read_weights(sample_weight, rows), 0, _POWERS[self.link])
        self.link_ = fit.model.link.value
        self.wild_rows_ = fit.wild
        return self

    @documented(_PASSAGES)
    def predict(self, X: Matrix) -> Array:
        """The expected target.

        Parameters
        ----------
        {X}

        Returns
        -------
        ndarray of shape (rows,)
            On y's own scale.
        """
        features = self._features(X)
        return self._model.predict(features)


@documented(_PASSAGES)
class AdditiveClassifier(Classifier, _Additive):
    """Logistic regression on a smooth curve for each column, plus interactions.

    It needs no scaling, encoding, imputing or tuning, and the fitted model holds no training row.

    Parameters
    ----------
    {interactions}
    {other_parameters}

    Attributes
    ----------
    classes_ : ndarray
        The labels, in order.
    {attributes}

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).uniform(-1, 1, (500, 2))
    >>> model = AdditiveClassifier().fit(X, np.where(X[:, 0] * X[:, 1] > 0, "same", "other"))
    >>> model.predict([[0.5, 0.5], [0.5, -0.5]]).tolist()
    ['same', 'other']
    """

    def __init__(
        self,
        interactions: bool | str = "auto",
        *,
        categorical_features: Sequence[str | int] | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.interactions = interactions
        self.categorical_features = categorical_features
        self.random_state = random_state

    @documented(_PASSAGES)
    @all_or_nothing
    def fit(self, X: Matrix, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit each stage, and keep one.

        Parameters
        ----------
        {X}
        {fit}
        """
        check_parameters(self, self._rules)
        table = read_table(self, X, reset=True)
        rows = table.shape[0]
        labels, codes = encode(read_target(self, y, rows))
        weights = read_weights(sample_weight, rows)
        _, kept = keep_classes(labels, np.bincount(codes, weights), None)
        self._fit(table, (np.cumsum(kept) - 1)[codes], weights, int(kept.sum()), None)
        self.classes_ = labels[kept]
        return self

    @documented(_PASSAGES)
    def predict_proba(self, X: Matrix) -> Array:
        """The probability of each class.

        Parameters
        ----------
        {X}

        Returns
        -------
        ndarray of shape (rows, classes)
            In the order of `classes_`.
        """
        features = self._features(X)
        return self._model.predict(features)

    @documented(_PASSAGES)
    def predict(self, X: Matrix) -> Array:
        """The likeliest class.

        Parameters
        ----------
        {X}

        Returns
        -------
        ndarray of shape (rows,)
            Labels from `classes_`.
        """
        likeliest = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])
