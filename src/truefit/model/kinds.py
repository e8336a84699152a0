"""The kinds of model that `fit` offers.

A family's module is imported on first use, so that a command line can list them all at once.
"""

# Each family's `name`, and its class in `families`.
FAMILIES = {
    "linear": "linear.Unpenalised",
    "ridge": "ridge.RidgeRegression",
    "lasso": "lasso.Lasso",
    "additive": "additive.Additive",
    "interactions": "additive.Interactions",
    "linear-svm": "linear_svm.LinearSVM",
    "svm": "rbf_svm.RadialSVM",
}
