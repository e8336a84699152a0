"""Docstring text that the generalised linear models share."""

from truefit.linear_model.passages import PASSAGES

GLM_PASSAGES = PASSAGES | {
    "y": """
        y : array-like of shape (n_samples,)
            The target.
        sample_weight : float or array-like of shape (n_samples,), default=None
            Weights, none of them negative. A row of weight zero counts as absent.
        """,
    "offset": """
        offset : float or array-like of shape (n_samples,), default=None
            A known part of each row's linear predictor. For counts over unequal exposures, it is
            the logarithm of the exposure.
        """,
    "convergence": """
        tol : float, default=1e-4
            The objective always ends within 1e-8 of its optimum. Below 3e-5, this tightens that.
        max_iter : int, default=100
            The most Newton steps.
        solver, verbose : str and int
            Accepted for scikit-learn's sake. Every solver's name gives the same answer.
        """,
    "warm_start": """
        warm_start : bool, default=False
            Whether to start from the last fit's coefficients.
        """,
    "class_weight": """
        class_weight : dict or "balanced", default=None
            A factor on each class's weights. "balanced" gives every class the same total.
        dual, intercept_scaling, random_state, n_jobs : optional
            Accepted for scikit-learn's sake. They change nothing.
        """,
    "penalty": """
        penalty : {"l2", "l1", "elasticnet"} or None, optional
            scikit-learn's older way to choose the penalty. If given, it rules.
        multi_class : {"auto", "multinomial", "ovr"}, optional
            From scikit-learn 1.6. "ovr" fits each of several classes against the rest.
        """,
    "recorded": """
        gap_ : float
            A bound on how far the objective is above its optimum, as a share of itself.
        n_features_in_ : int
            The number of columns of X.
        feature_names_in_ : ndarray of shape (n_features_in_,)
            Their names, if X was a frame whose names are all text.
        """,
    "classifier": """
        classes_ : ndarray of shape (n_classes,)
            The labels, in order.
        coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
            For two classes, those of the second one's log odds. For more, a row for each.
        intercept_ : ndarray of shape (1,) or (n_classes,)
            The constant terms.
        """,
    "regressor": """
        coef_ : ndarray of shape (n_features,)
            The coefficients: the shortest, where several fit equally well.
        intercept_ : float
            The constant term, or 0.0 without one.
        n_iter_ : int
            The number of Newton steps over all the rows.
        """,
    "alpha": """
        alpha : float, default=1.0
            The penalty, beside the mean of half the deviance. With 0, the fit has a `summary`.
        l1_ratio : float, optional
            From 0 or None for an L2 penalty to 1 for an L1 penalty, which zeroes coefficients.
        """,
    "summary": """
        X, y, sample_weight : array-like, optional
            The training rows again, for robust errors only.
        cov_type : {"nonrobust", "HC0", "HC3"}, default="nonrobust"
            The robust errors hold even if the variance is not the model's. HC3 is the safer of the
            two where rows are few.
        level : float, default=0.95
            The chance that an interval holds the true value.
        """,
    "table": """
        Returns
        -------
        GLMSummary
            It prints as text, and as HTML in a notebook.

        Raises
        ------
        ValueError
            If the fit has a penalty or is separated, since its p-values would then be wrong.
        """,
}
