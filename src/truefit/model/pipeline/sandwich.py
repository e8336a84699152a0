"""The covariance of a line where the errors' variance is uneven: HC3 (MacKinnon and White 1985).

On the axes of the classical covariance's root, the information is a multiple of the identity. So a
row's leverage is its share of the squared lengths, times the rank, and no matrix is inverted.
"""

import numpy as np

from truefit.compute.blocks import row_blocks
from truefit.compute.compile import Array
from truefit.evaluation import Evaluation
from truefit.evaluation.findings.residuals import judge_residuals
from truefit.model.interface.family import Covariance
from truefit.model.interface.training import Training
from truefit.model.pipeline.recipe import Trained

_BLOCK_VALUES = 1 << 20
_LEAST_MEAN = 1e-100  # of the largest value, where an exponential would reach 0
_FULL_LEVERAGE = 1e-6  # a row this close to leverage 1 has no residual to speak of


def is_uneven(found: Evaluation, power: float) -> bool:
    """Tweedie's variance is meant to grow with the mean, so its Pearson residuals are judged."""
    findings = found.findings
    if power and (means := found.predictions).min() > 0:
        pearson = (found.truth - means) / (means / means.mean()) ** (power / 2)
        findings = judge_residuals(means + pearson, means)
    return any(each.code == "uneven-variance" for each in findings)


def robust_covariance(trained: Trained, training: Training, classical: Covariance) -> Covariance:
    """Of a quantity's line. A row that alone determines a coefficient has the usual variance."""
    root = classical.root
    line = trained.fit.predictor.line()
    if line is None or not root.any():
        return classical
    X = training.X
    weights = np.ones(len(training.y)) if training.weights is None else training.weights
    means = X @ line[1:] + line[0]
    sizes = 1 / np.sqrt(weights)  # of the errors, as the model has them
    slopes = np.ones(len(means))  # of the mean, along the line
    if trained.fit.predictor.link == "log":
        means = slopes = np.maximum(np.exp(means), _LEAST_MEAN * training.y.max())
        sizes *= means ** (trained.fit.settings["power"] / 2)
    sizes *= abs((training.y - means) / sizes).max()  # so that no square overflows

    def whitened(rows: slice) -> Array:
        return np.asarray((X[rows] @ root[1:] + root[0]) * (slopes[rows] / sizes[rows])[:, None])

    blocks = row_blocks(len(means), _BLOCK_VALUES // root.shape[1] + 1)
    lengths = np.concatenate([np.square(whitened(rows)).sum(axis=1) for rows in blocks])
    dispersion = lengths.sum() / root.shape[1]
    free = 1 - lengths / dispersion
    pearson = (training.y - means) / sizes / np.sqrt(dispersion)
    left_out = np.divide(pearson, free, out=np.ones_like(free), where=free > _FULL_LEVERAGE)
    scores = (whitened(rows) * (left_out[rows, None] / np.sqrt(dispersion)) for rows in blocks)
    spreads, axes = np.linalg.eigh(sum(each.T @ each for each in scores))
    return classical._replace(root=root @ (axes * np.sqrt(np.maximum(spreads, 0))))
