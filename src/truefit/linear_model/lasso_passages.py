"""Docstring text that the lasso and the elastic net share."""

from truefit.linear_model.passages import PASSAGES

LASSO_PASSAGES = PASSAGES | {
    "alpha": """
        alpha : float, default=1.0
            The strength of the penalty. Larger ones keep fewer columns.
        """,
    "l1_ratio": """
        l1_ratio : float, default=0.5
            The share of the penalty that is L1: 1 is the lasso, and 0 is ridge regression.
        """,
    "grid": """
        eps : float, default=1e-3
            The last alpha of the grid, as a share of the first, which keeps no column.
        alphas : int or array-like, default=100
            How many alphas the grid has, in equal ratios; or the alphas themselves.
        n_alphas : int, optional
            scikit-learn's older name for how many. It counts if `alphas` is None or its default.
        """,
    "precompute": """
        precompute : bool, "auto" or array-like
            Accepted for scikit-learn's sake. The shape of X decides whether to form a Gram matrix.
        """,
    "iteration": """
        max_iter : int, default=1000
            Accepted for scikit-learn's sake. No setting makes the answer less exact.
        tol : float, default=1e-4
            Likewise.
        """,
    "warm_start": """
        warm_start : bool, default=False
            Whether to start from the last fit's coefficients.
        """,
    "order": """
        random_state : int or RandomState, default=None
            Accepted for scikit-learn's sake. Reruns always give the same answer.
        selection : {"cyclic", "random"}, default="cyclic"
            Likewise.
        """,
    "cv": """
        cv : int, splitter or iterable of splits, default=None
            The folds; five consecutive ones by default. On a cluster it must be a number, and each
            partition deals its rows to the folds in turn.
        """,
    "jobs": """
        verbose : bool or int, default=False
            Accepted for scikit-learn's sake.
        n_jobs : int, default=None
            Likewise. The folds share truefit's threads.
        """,
    "fitted": """
        coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
            The coefficients. Those of the columns that are left out are exactly zero.
        intercept_ : float or ndarray of shape (n_targets,)
            The constant term, or 0.0 without one.
        active_ : ndarray of int
            The positions of the columns that are kept, for any target.
        dual_gap_ : float or ndarray of shape (n_targets,)
            The duality gap: the objective is at most this far above its minimum.
        n_iter_ : int or list of int
            The steps of the active set, and the sweeps of coordinate descent.
        n_features_in_ : int
            The number of columns of X.
        feature_names_in_ : ndarray of shape (n_features_in_,)
            Their names, if X was a frame whose names are all text.
        """,
    "tuned": """
        alpha_ : float
            The alpha with the least cross-validated error.
        alphas_ : ndarray of shape (n_alphas,) or (n_l1_ratios, n_alphas)
            The alphas, largest first. The default grid goes on down where better ones lie beyond.
        mse_path_ : ndarray of shape (n_alphas, n_folds) or (n_l1_ratios, n_alphas, n_folds)
            The mean squared error on each fold's held-out rows. Axes of length one are dropped.
        """,
    "path_data": """
        X : array, frame, sparse matrix or lazy collection of shape (n_samples, n_features)
            The rows. There is no intercept, so centre them first if one is wanted.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            The target. Several share their kept columns: the L1 penalty is then on the length of
            each column's coefficients, as in `MultiTaskElasticNet`.
        """,
    "path_options": """
        Xy : array-like, default=None
            Accepted for scikit-learn's sake. It is computed from X and y.
        coef_init : array-like of shape (n_features,) or (n_targets, n_features), default=None
            Where to start.
        verbose : bool or int, default=False
            Accepted for scikit-learn's sake.
        return_n_iter : bool, default=False
            Whether to return the iterations too.
        **params : dict
            `sample_weight`; and scikit-learn's settings for its solver, which change nothing.
        """,
    "check_input": """
        check_input : bool, default=True
            Accepted for scikit-learn's sake. Input is always checked.
        """,
    "path": """
        Returns
        -------
        alphas : ndarray of shape (n_alphas,)
            Largest first.
        coefs : ndarray of shape (n_features, n_alphas) or (n_targets, n_features, n_alphas)
            The coefficients.
        dual_gaps : ndarray of shape (n_alphas,)
            How far each objective may be above its minimum.
        n_iters : list of int
            The iterations for each alpha, if `return_n_iter`.
        """,
}
