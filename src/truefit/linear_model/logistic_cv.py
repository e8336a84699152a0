"""Logistic regression that chooses its own penalty."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.utils.metadata_routing import UNUSED, MetadataRouter, MethodMapping, process_routing

from truefit.compute.compile import Array
from truefit.compute.matrices import Matrix
from truefit.compute.threads import parallel_map
from truefit.data.design import MemoryDesign
from truefit.data.labels import ClassWeight
from truefit.data.training import Classes, explaining_not_finite
from truefit.docstrings import documented
from truefit.estimator.parameters import (
    FLAG,
    NONE,
    SCORING,
    SEQUENCE,
    SPLITS,
    Rule,
    check_parameters,
    one_of,
    refuse_unrouted,
    whole,
)
from truefit.estimator.refits import all_or_nothing
from truefit.linear_model.glm_passages import GLM_PASSAGES
from truefit.linear_model.logistic import LogisticRegression
from truefit.linear_model.logistic_base import LogisticModel
from truefit.linear_model.logistic_folds import (
    ROW_SCORES,
    Fold,
    dealt_fold,
    given_fold,
    mean_scores,
)
from truefit.linear_model.logistic_grid import l1_ratios, strengths
from truefit.linear_model.logistic_ovr import fit_against_rest
from truefit.solvers.glm.problem import Coefficients, Problem
from truefit.solvers.glm.solve import solve_path
from truefit.solvers.result import Result

if TYPE_CHECKING:
    from sklearn.model_selection import BaseCrossValidator

_UNSET = "warn"  # scikit-learn's default for arguments whose meaning it is about to change


class _Path(NamedTuple):
    """One fold's fits along C, for one L1 ratio."""

    results: list[Result[Coefficients]]
    scores: Array


@documented(GLM_PASSAGES)
class LogisticRegressionCV(LogisticModel):
    """Logistic regression with `C`, and the L1 ratio, chosen by cross-validation.

    Parameters
    ----------
    Cs : int or array-like, default=10
        The values of C to try, or how many to spread from 1e-4 to 1e4 on a log scale.
    alphas : int or array-like, optional
        The values of 1 / C, or how many, which scikit-learn takes in place of `Cs` from 1.10 on.
    l1_ratios : array-like, optional
        The L1 ratios to try. By default the penalty is L2.
    cv : int, splitter or iterable of splits, default=None
        Folds, as in scikit-learn; five stratified ones by default. On Dask, only a number.
    scoring : str or callable, optional
        A scorer or its name; accuracy by default. A Dask collection takes "accuracy",
        "neg_log_loss" or "neg_brier_score".
    refit : bool, default=True
        Whether to fit all rows with the best penalty. If not, the folds' best fits are averaged.
    use_legacy_attributes : bool, optional
        False, the default with `alphas`, gives the attributes the plain shapes below. Otherwise, as
        in scikit-learn 1.9, `C_` and `l1_ratio_` are arrays, and `scores_` and `coefs_paths_` are
        dictionaries by class.
    {penalty}
    {fit_intercept}
    {class_weight}
    {convergence}

    Attributes
    ----------
    {classifier}
    C_, alpha_, l1_ratio_ : float
        What was chosen.
    Cs_, alphas_, l1_ratios_ : ndarray
        What was tried.
    scores_, n_iter_ : ndarray of shape (n_folds, n_l1_ratios, n_cs)
        Each fit's held-out score, and its Newton steps.
    coefs_paths_ : ndarray of shape (n_folds, n_l1_ratios, n_cs, len(coef_), n_features + 1)
        Each fit's coefficients, and then its intercept if there is one.
    {recorded}

    Examples
    --------
    >>> from truefit.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)  # unscaled
    >>> LogisticRegressionCV().fit(X, y).score(X, y) > 0.99
    True
    """

    _rules: ClassVar[dict[str, Rule]] = LogisticModel._rules | {
        "Cs": whole(1) | SEQUENCE,
        "alphas": NONE | whole(1) | SEQUENCE,
        "l1_ratios": NONE | SEQUENCE | one_of(_UNSET),
        "cv": SPLITS,
        "scoring": SCORING,
        "refit": FLAG,
        "penalty": one_of("l1", "l2", "elasticnet", "deprecated"),
        "use_legacy_attributes": FLAG | one_of(_UNSET),
    }
    _no_penalty = "LogisticRegression(C=np.inf)"
    __metadata_request__score: ClassVar[dict[str, str]] = {"sample_weight": UNUSED}
    _of_other_releases = ("alphas", "multi_class")

    def __init__(
        self,
        *,
        Cs: int | ArrayLike = 10,
        alphas: int | ArrayLike | None = None,
        l1_ratios: ArrayLike | str | None = _UNSET,
        fit_intercept: bool = True,
        cv: "int | BaseCrossValidator | Iterable[tuple[Array, Array]] | None" = None,
        dual: bool = False,
        penalty: str = "deprecated",
        scoring: str | Callable[..., float] | None = _UNSET,
        solver: str = "lbfgs",
        tol: float = 1e-4,
        max_iter: int = 100,
        class_weight: ClassWeight = None,
        n_jobs: int | None = None,
        multi_class: str | None = None,
        verbose: int = 0,
        refit: bool = True,
        intercept_scaling: float = 1.0,
        random_state: int | np.random.RandomState | None = None,
        use_legacy_attributes: bool | str = _UNSET,
    ) -> None:
        self.Cs = Cs
        self.alphas = alphas
        self.l1_ratios = l1_ratios
        self.fit_intercept = fit_intercept
        self.cv = cv
        self.dual = dual
        self.penalty = penalty
        self.scoring = scoring
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.multi_class = multi_class
        self.verbose = verbose
        self.refit = refit
        self.intercept_scaling = intercept_scaling
        self.random_state = random_state
        self.use_legacy_attributes = use_legacy_attributes

    @documented(GLM_PASSAGES)
    @all_or_nothing
    def fit(
        self, X: Matrix, y: ArrayLike, sample_weight: ArrayLike | None = None, **params: object
    ) -> Self:
        """Choose the penalty, then fit all rows with it.

        Parameters
        ----------
        {X}
        {y}
        **params : dict
            For the splitter, such as `groups`; with metadata routing, for the scorer too.

        {self}
        """
        check_parameters(self, self._rules)
        self.Cs_, self.alphas_ = strengths(self.Cs, self.alphas)
        ratios = l1_ratios(self.penalty, self.l1_ratios if self._has_ratios else None)
        classes, problem = self._read(X, y, sample_weight)
        self.classes_ = classes.labels
        to_split, to_score = self._routed(params, sample_weight)
        self.l1_ratios_ = ratios
        if self._is_one_against_rest:
            splits = self._splits(classes, to_split)
            fit_against_rest(self, classes, sample_weight, cv=splits, use_legacy_attributes=True)
            return self
        folds = self._folds(classes, to_split)
        fit_path = partial(self._fit_path, classes, problem, to_score)
        with explaining_not_finite(problem.design):
            paths = parallel_map(fit_path, [(fold, ratio) for fold in folds for ratio in ratios])

        results = [result for path in paths for result in path.results]
        self._warn(max(results, key=lambda result: result.status.value))
        shape = (len(folds), len(ratios), len(self.Cs_))
        fits = np.array([np.column_stack([r.answer.coef, r.answer.intercepts]) for r in results])
        fits = fits.reshape(*shape, *fits.shape[1:])
        self.scores_ = np.reshape([path.scores for path in paths], shape)
        self.n_iter_ = np.reshape([result.iterations for result in results], shape).astype(np.int32)
        self.coefs_paths_ = fits if self.fit_intercept else fits[..., :-1]
        self.gap_ = max(result.certificate for result in results)
        self._choose(problem, fits)
        unset = self.use_legacy_attributes == _UNSET
        if self.alphas is None if unset else self.use_legacy_attributes:
            self._to_legacy_shapes()
        return self

    @property
    def _has_ratios(self) -> bool:
        return not (self.l1_ratios is None or isinstance(self.l1_ratios, str))

    def _routed(
        self, params: dict[str, object], sample_weight: ArrayLike | None
    ) -> tuple[Mapping[str, object], Mapping[str, object]]:
        """What goes to the splitter, and what to the scorer."""
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        if not get_config()["enable_metadata_routing"]:
            refuse_unrouted(set(params) - {"groups"})
            return params, weights
        routed = process_routing(self, "fit", **weights, **params)
        return routed.splitter.split, routed.scorer.score

    def _splits(
        self, classes: Classes, to_split: Mapping[str, object]
    ) -> list[tuple[Array, Array]]:
        from sklearn.model_selection import check_cv

        design = classes.design.gather()
        labels = classes.labels[design.y]
        return list(check_cv(self.cv, labels, classifier=True).split(design.X, labels, **to_split))

    def _folds(self, classes: Classes, to_split: Mapping[str, object]) -> list[Fold]:
        design = classes.design
        if isinstance(design, MemoryDesign):
            return [given_fold(design, *split) for split in self._splits(classes, to_split)]
        if not isinstance(self.cv, Integral | None) or self._scoring not in ROW_SCORES:
            raise ValueError(
                "On a cluster, cv must be a number of folds, and scoring one of "
                f"{list(ROW_SCORES)}."
            )
        count = int(self.cv or 5)
        return [dealt_fold(design, fold, count) for fold in range(count)]

    def _fit_path(
        self,
        classes: Classes,
        problem: Problem,
        to_score: Mapping[str, object],
        job: tuple[Fold, float],
    ) -> _Path:
        fold, ratio = job
        order = np.argsort(self.Cs_)  # from the strongest penalty, which is the easiest problem
        along = [self._penalties_at(C, ratio) for C in self.Cs_[order]]
        solved = list(solve_path(replace(problem, design=fold.train()), along))
        results = [solved[place] for place in np.argsort(order)]
        fits = [result.answer for result in results]
        test = fold.test()
        if self._scoring in ROW_SCORES:
            return _Path(
                results, mean_scores(str(self._scoring), fits, test, classes.class_weights)
            )
        return _Path(results, self._scorers_scores(fits, test.gather(), fold.test_rows, to_score))

    def _scorers_scores(
        self,
        fits: list[Coefficients],
        test: MemoryDesign,
        rows: Array | None,
        given: Mapping[str, object],
    ) -> Array:
        extra = {
            name: np.asarray(value)[rows] if np.ndim(value) else value  # type: ignore[arg-type]
            for name, value in given.items()
        }
        scorer, X, truth = self._scorer(), test.X[:], self.classes_[test.y]
        scores = []
        for C, fit in zip(self.Cs_, fits, strict=True):
            model = LogisticRegression(C=C)
            model.classes_ = self.classes_
            model.n_features_in_ = self.n_features_in_
            model._store(fit)
            scores.append(scorer(model, X, truth, **extra))
        return np.array(scores)

    def _choose(self, problem: Problem, fits: Array) -> None:
        """Of equal scores, the first C wins."""
        scores = np.nan_to_num(self.scores_, nan=-np.inf).transpose(0, 2, 1)
        if self.refit:
            scores = np.broadcast_to(scores.sum(axis=0), scores.shape)
        best = scores.reshape(len(scores), -1).argmax(axis=1)
        Cs, ratios = np.unravel_index(best, scores.shape[1:])
        mean = fits[np.arange(len(fits)), ratios, Cs].mean(axis=0)
        fit = Coefficients(mean[:, :-1], mean[:, -1])
        if self.refit:
            self.C_ = float(self.Cs_[Cs[0]])
            self.alpha_ = float(self.alphas_[Cs[0]])
            self.l1_ratio_ = float(self.l1_ratios_[ratios[0]])
            l2, l1 = self._penalties_at(self.C_, self.l1_ratio_)
            fit = self._solve(replace(problem, l2=l2, l1=l1, start=fit)).answer
        else:
            self.C_ = float(self.Cs_[Cs].mean())
            self.alpha_ = float(self.alphas_[Cs].mean())
            self.l1_ratio_ = float(self.l1_ratios_[ratios].mean())
            self._information = None
            self._no_summary = "with refit=False it is an average of the folds' fits"
        self._store(fit)

    def _finish_twin(self, twin: BaseEstimator) -> None:
        defaults = type(twin)().get_params()
        if "alphas" in defaults:
            twin.set_params(alphas=self.alphas_.copy(), l1_ratios=self.l1_ratios_.copy())
            twin.Cs = defaults["Cs"]
            vars(twin).update(_C_=self.C_, _Cs_=self.Cs_.copy())  # behind its properties
        elif self.alphas is not None:
            twin.Cs = self.Cs_.copy()
        super()._finish_twin(twin)

    def _to_legacy_shapes(self) -> None:
        """By class, with C before the L1 ratio, which has no axis unless ratios were given."""
        owners = self.classes_[-len(self.coef_) :]
        ratio = slice(None) if self._has_ratios else 0
        paths = np.moveaxis(self.coefs_paths_, 3, 0).swapaxes(2, 3)[:, :, :, ratio]
        scores = self.scores_.swapaxes(1, 2)[:, :, ratio]
        self.__dict__.update(
            coefs_paths_=dict(zip(owners, paths, strict=True)),
            scores_={owner: scores.copy() for owner in owners},
            n_iter_=self.n_iter_.swapaxes(1, 2)[None, :, :, ratio],
            C_=np.full(len(owners), self.C_),
            l1_ratio_=np.full(len(owners), self.l1_ratio_),
        )

    @property
    def _scoring(self) -> str | Callable[..., float]:
        return "accuracy" if self.scoring is None or self.scoring == _UNSET else self.scoring

    def _scorer(self) -> Callable[..., float]:
        from sklearn.metrics import get_scorer

        return get_scorer(self._scoring)

    @documented(GLM_PASSAGES)
    def score(
        self,
        X: Matrix,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        **score_params: object,
    ) -> float:
        """The score that `scoring` names.

        Parameters
        ----------
        {X}
        {y}
        **score_params : dict
            For the scorer, with metadata routing.

        Returns
        -------
        float
            Higher is better.
        """
        routing = get_config()["enable_metadata_routing"]
        if not routing:
            refuse_unrouted(set(score_params))
        if self._scoring == "accuracy" and not score_params:
            return super().score(X, y, sample_weight)
        if sample_weight is not None:
            score_params["sample_weight"] = sample_weight
        if routing:
            score_params = process_routing(self, "score", **score_params).scorer.score
        return float(self._scorer()(self, X, y, **score_params))

    def get_metadata_routing(self) -> MetadataRouter:
        """For scikit-learn's metadata routing: whatever `cv` and `scoring` request is passed on."""
        to_split = MethodMapping().add(caller="fit", callee="split")
        to_score = MethodMapping().add(caller="fit", callee="score")
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        router.add(splitter=self.cv, method_mapping=to_split)
        return router.add(
            scorer=self._scorer(), method_mapping=to_score.add(caller="score", callee="score")
        )
