"""Choose an RBF model's constants by cross-validation, and refit."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from copy import copy
from itertools import product
from numbers import Integral
from typing import ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils import Tags

from truefit.compute.compile import Array
from truefit.compute.matrices import Matrix, is_sparse
from truefit.compute.progress import progress_bar
from truefit.data.checks import read_weights, refuse_collections
from truefit.data.design import MemoryDesign
from truefit.data.inputs import require_finite, require_fitted
from truefit.data.training import explaining_not_finite
from truefit.estimator.parameters import (
    FLAG,
    NONE,
    SCORING,
    SEED,
    SEQUENCE,
    SPLITS,
    Rule,
    check_parameters,
    whole,
)
from truefit.estimator.pickling import Pickled
from truefit.estimator.refits import all_or_nothing
from truefit.solvers.kernel_svm.formula import Formula
from truefit.solvers.kernel_svm.path import CPath, SharedKernel
from truefit.solvers.points import Points
from truefit.solvers.program import Settings
from truefit.svm.base import (
    SupportVectorMachine,
    costs_of,
    finite_c,
    resolve_gamma,
)
from truefit.svm.classifier import Seed
from truefit.svm.jobs import run_jobs
from truefit.svm.passages import shared

_DEFAULT_CS = (0.1, 1.0, 10.0, 100.0)  # times the spread of y, for regression
_DEFAULT_GAMMAS = (1 / 16, 1 / 4, 1.0, 4.0)  # times gamma="scale"
_FEW_ROWS = 100  # with so few, near ties matter and exactness is cheap
# Tolerances, as multiples of the usual one: for so few rows, and enough to rank the candidates.
_FINE_TOL = 1e-7
_CLASSIFIER_TOL = 30  # moves an accuracy by about 0.001
_REGRESSOR_TOL = 10  # must stay well under the least epsilon

Value = float | str
Constants = dict[str, Value]
Axis = Iterable[Value] | None
Split = tuple[Array, Array]
Scoring = str | Callable[..., float] | None


class TuningRows(NamedTuple):
    """The rows that have weight. `costs` multiply C, and `weights` count in the scores."""

    points: Points
    y: Array  # targets, or class codes
    costs: Array
    weights: Array | None


class Search(Pickled, ABC):
    _rules: ClassVar[dict[str, Rule]] = {
        "Cs": NONE | SEQUENCE,
        "gammas": NONE | SEQUENCE,
        "cv": SPLITS,
        "scoring": SCORING,
        "verbose": FLAG | whole(0),
        "random_state": SEED,
    }

    Cs: Axis
    gammas: Axis
    cv: object
    scoring: Scoring
    verbose: bool | int
    random_state: Seed
    _unit = 1.0  # the size of a typical target

    @all_or_nothing
    @shared
    def fit(
        self,
        X: Matrix,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Score each candidate on the folds, then fit the best to all rows.

        Parameters
        ----------
        {X}
        {y_and_weights}
        groups : array-like of shape (n_samples,), default=None
            Rows with the same value stay in one fold.

        {returns_self}
        """
        check_parameters(self, self._rules)
        instead = 'To tune on a cluster, fit inside joblib.parallel_config(backend="dask").'
        refuse_collections(
            "kernel training does not split by rows", instead, X=X, y=y, sample_weight=sample_weight
        )
        design = self._design(X, y, sample_weight)
        require_finite(design.X)
        costs = costs_of(1.0, design)
        present = np.flatnonzero(costs)
        weights = read_weights(sample_weight, design.rows)
        with explaining_not_finite(design):
            points = Points.of(design.X[present])
        scored = None if weights is None else weights[present]
        rows = TuningRows(points, design.y[present], costs[present], scored)
        axes = self._axes(_weighted_scale(points, rows.weights))
        if self.cv is None or isinstance(self.cv, Integral):
            splits = self._own_splits(
                rows.y, None if groups is None else np.asarray(groups)[present]
            )
        else:
            splits = self._given_splits(design, y, groups, present)
        self._record(_grid(axes), self._score_grid(rows, axes, splits))
        best = self._model(self.best_params_)
        if len(present) <= _FEW_ROWS:
            best.tol *= _FINE_TOL
        self.best_estimator_ = best.fit(X, y, sample_weight)
        return self

    @shared
    def predict(self, X: Matrix) -> Array:
        """The best model's predictions.

        Parameters
        ----------
        {X}

        Returns
        -------
        y : ndarray of shape (n_samples,)
            A label or a value for each row.
        """
        require_fitted(self, "best_estimator_")
        return self.best_estimator_.predict(X)

    @abstractmethod
    def _design(self, X: Matrix, y: ArrayLike, weights: ArrayLike | None) -> MemoryDesign: ...

    @abstractmethod
    def _model(self, constants: Constants) -> SupportVectorMachine: ...

    @abstractmethod
    def _stand_ins(
        self, path: CPath, rows: TuningRows, others: Constants, tests: int
    ) -> list[BaseEstimator]:
        """For each C, something that predicts the fold's test rows as the fitted model would."""

    def _truth(self, y: Array) -> Array:
        return y

    def _axes(self, scale: float) -> dict[str, list[Value]]:
        return {
            "C": self._axis("C", self.Cs, [C * self._unit for C in _DEFAULT_CS]),
            "gamma": self._axis("gamma", self.gammas, [each * scale for each in _DEFAULT_GAMMAS]),
        }

    def _axis(self, name: str, given: Axis, default: list[Value]) -> list[Value]:
        if given is None:
            return default
        values = [value.item() if isinstance(value, np.generic) else value for value in given]
        if not values:
            raise ValueError(f"{name}s is empty; give at least one value, or None for the default")
        for value in values:
            model = self._model({name: value})
            check_parameters(model, {name: model._rules[name]})
        return values

    def _given_splits(
        self, design: MemoryDesign, y: ArrayLike, groups: ArrayLike | None, present: Array
    ) -> list[Split]:
        """Numbered within the rows that are `present`."""
        from sklearn.model_selection import check_cv

        places = np.full(design.rows, -1)
        places[present] = np.arange(len(present))
        splits = check_cv(self.cv).split(design.X[:], y, groups)
        placed = [(places[train], places[test]) for train, test in splits]
        return [(train[train >= 0], test[test >= 0]) for train, test in placed]

    def _own_splits(self, y: Array, groups: Array | None) -> list[Split]:
        from sklearn.model_selection import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold

        if is_classifier(self):
            splitter = StratifiedKFold if groups is None else StratifiedGroupKFold
            most = int(np.bincount(y).max())
        else:
            splitter = KFold if groups is None else GroupKFold
            most = len(y) // 2
        if groups is not None:
            most = min(most, len(set(groups.tolist())))
        asked = int(self.cv) if isinstance(self.cv, Integral) else 5
        folds = splitter(max(2, min(asked, most)), shuffle=True, random_state=self.random_state)
        with warnings.catch_warnings():  # a class with fewer rows than folds does no harm here
            warnings.filterwarnings("ignore", "The least populated class")
            return list(folds.split(y, y, groups))

    def _score_grid(
        self, rows: TuningRows, axes: dict[str, list[Value]], splits: list[Split]
    ) -> Array:
        """(candidates, folds), with C varying slowest."""
        splits = [(train, test) for train, test in splits if len(train) and len(test)]
        if not splits:
            raise ValueError("cv gives no fold with weighted rows on both sides")
        traveller = copy(self)  # without what a worker has no use for, or cannot unpickle
        traveller.__dict__.update(cv=None, best_estimator_=None)
        others = _grid({name: values for name, values in axes.items() if name != "C"})
        gammas = list(dict.fromkeys(axes["gamma"]))
        users = len(splits) * len(others) // len(gammas)
        kernels = {gamma: self._shared_kernel(rows, gamma, axes["C"], users) for gamma in gammas}
        tasks = [(each, kernels[each["gamma"]], split) for split, each in product(splits, others)]
        # Two gammas at a time, in turns: threads make different matrices, and few are held at once.
        order = np.argsort([gammas.index(task[0]["gamma"]) // 2 for task in tasks], kind="stable")
        scores = np.empty((len(tasks), len(axes["C"])))
        with progress_bar("Tuning", len(tasks), bool(self.verbose)) as advance:
            queue = [tasks[at] for at in order]
            scores[order] = run_jobs(traveller._score_fold, (rows, axes["C"]), queue, advance)
        return scores.reshape(len(splits), len(others), -1).T.reshape(-1, len(splits))

    def _shared_kernel(
        self, rows: TuningRows, gamma: Value, Cs: list[Value], users: int
    ) -> SharedKernel:
        rough = _CLASSIFIER_TOL if is_classifier(self) else _REGRESSOR_TOL
        factor = _FINE_TOL if len(rows.y) <= _FEW_ROWS else rough
        settings = Settings(tol=factor * self._model({}).tol).shared()
        formula = Formula.named("rbf", resolve_gamma(gamma, rows.points), 0.0, 1)
        largest_c = rows.costs.max() * max(finite_c(float(C)) for C in Cs)
        by_class = np.argsort(rows.y, kind="stable")
        return SharedKernel(formula, rows.points, by_class, largest_c, settings, users)

    def _score_fold(
        self,
        rows: TuningRows,
        Cs: list[float],
        others: Constants,
        kernel: SharedKernel,
        split: Split,
    ) -> list[float]:
        """A score for each C, with the other constants fixed."""
        train, test = split
        score = self._scorer(rows, test)
        if getattr(self, "probability", False) and self.scoring:  # the scorer may ask for them
            weights = None if rows.weights is None else rows.weights[train]
            given = (rows.points.X[train], self._truth(rows.y[train]), weights)
            return [score(self._model(others | {"C": C}).fit(*given)) for C in Cs]
        rising = sorted(set(map(finite_c, Cs)))
        path = CPath(kernel, train, test, np.array(rising))
        scores = list(map(score, self._stand_ins(path, rows, others, len(test))))
        return [scores[rising.index(finite_c(C))] for C in Cs]

    def _scorer(self, rows: TuningRows, test: Array) -> Callable[[BaseEstimator], float]:
        from sklearn.metrics import check_scoring

        truth = self._truth(rows.y[test])
        weights = {} if rows.weights is None else {"sample_weight": rows.weights[test]}
        if not self.scoring:
            return lambda model: float(model.score(None, truth, **weights))
        scorer = check_scoring(self, self.scoring)
        return lambda model: float(scorer(model, rows.points.X[test], truth, **weights))

    def _record(self, candidates: list[Constants], scores: Array) -> None:
        usable = ~np.isnan(scores).all(axis=0)  # R² of one row, or the AUC of one class, is NaN
        counted = scores[:, usable] if usable.any() else scores
        means = counted.mean(axis=1)
        order = np.nan_to_num(means, nan=-np.inf)
        self.cv_results_ = {
            "params": candidates,
            **{f"param_{name}": _column([c[name] for c in candidates]) for name in candidates[0]},
            **{f"split{fold}_test_score": column for fold, column in enumerate(scores.T)},
            "mean_test_score": means,
            "std_test_score": counted.std(axis=1),
            "rank_test_score": (1 + (order > order[:, None]).sum(axis=1)).astype(np.int32),
        }
        self.n_splits_ = scores.shape[1]
        self.best_index_ = int(order.argmax())
        self.best_params_ = candidates[self.best_index_]
        self.best_score_ = float(means[self.best_index_])

    def __sklearn_is_fitted__(self) -> bool:
        return "best_estimator_" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _grid(axes: dict[str, list[Value]]) -> list[Constants]:
    return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]


def _column(values: list[Value]) -> Array:
    return np.ma.array(values, object if any(isinstance(v, str) for v in values) else None)


def _weighted_scale(points: Points, weights: Array | None) -> float:
    """What gamma="scale" would be if each row were repeated as often as its weight says."""
    if weights is None:
        return resolve_gamma("scale", points)
    X = points.X if is_sparse(points.X) else points.X - points.means.mean()
    mean, square = (np.average(v.mean(axis=1), weights=weights) for v in (X, X * X))
    return float(1 / (X.shape[1] * (square - mean**2))) if square > mean**2 else 1.0
