"""A binary logistic model for each class against the rest, as `multi_class="ovr"` asks."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone

from truefit.data.training import Classes

if TYPE_CHECKING:
    from truefit.linear_model.logistic_base import LogisticModel

_BY_CLASS = ("coef_", "intercept_", "n_iter_", "C_", "alpha_", "l1_ratio_")
_KEYED_BY_CLASS = ("scores_", "coefs_paths_")


def fit_against_rest(
    model: "LogisticModel", classes: Classes, sample_weight: ArrayLike | None, **settings: object
) -> None:
    """Fit copies of the model with these settings, and give it their attributes, stacked.

    "balanced" evens out each class and its rest. Other class weights stay with their rows.
    """
    design = classes.design.gather()
    balanced = model.class_weight == "balanced"
    binary = clone(model).set_params(class_weight="balanced" if balanced else None, **settings)
    weights = sample_weight if balanced else design.weights
    fits = [
        vars(clone(binary).fit(design.X, design.y == code, weights))
        for code in range(len(classes.labels))
    ]
    for name in filter(fits[0].__contains__, _BY_CLASS):
        setattr(model, name, np.concatenate([np.atleast_1d(fit[name]) for fit in fits]))
    for name in filter(fits[0].__contains__, _KEYED_BY_CLASS):
        own = (fit[name][True] for fit in fits)
        setattr(model, name, dict(zip(classes.labels, own, strict=True)))
    model.gap_ = max(fit["gap_"] for fit in fits)
    model._information = None
    model._no_summary = 'with multi_class="ovr" it is several models'
