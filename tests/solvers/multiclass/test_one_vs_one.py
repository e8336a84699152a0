from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm as peer

from truefit.compute.progress import ignore
from truefit.solvers.kernel_svm.formula import Formula
from truefit.solvers.kernel_svm.kernels import kernel_of
from truefit.solvers.kernel_svm.path import CPath, SharedKernel
from truefit.solvers.multiclass import grid
from truefit.solvers.multiclass.calibration import deal_folds
from truefit.solvers.multiclass.one_vs_one import MemoryPairs, fit_pairs
from truefit.solvers.multiclass.pairs import Pairing, coefs_by_pair
from truefit.solvers.multiclass.trainers import BATCHED, KernelTrainer, LinearTrainer
from truefit.solvers.multiclass.voting import class_scores, winners
from truefit.solvers.points import Points
from truefit.solvers.program import Settings

rng = np.random.default_rng(0)
CODES = rng.integers(0, 3, 90)
X = rng.normal(size=(90, 3)) + 1.5 * np.eye(3)[CODES]
PEER = {"gamma": 0.3, "tol": 1e-9, "decision_function_shape": "ovo"}


def rbf():
    return kernel_of(Formula.named("rbf", 0.3, 0.0, 1), Points.of(X), 2e8, centred=True)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("batched", [True, False])
def test_pairs_and_their_held_out_values_are_those_of_separate_fits(kernel, batched):
    settings = Settings(1e-6, -1 if batched else 100_000)  # a limit keeps pairs from the batch
    if kernel == "linear":
        trainer = LinearTrainer(Points.of(X), settings, 3)
    else:
        trainer = KernelTrainer(rbf(), settings, 3)
    pairing, folds = Pairing(CODES, 3), deal_folds(CODES, 0)
    pairs = MemoryPairs(trainer, pairing, np.ones(90), folds)
    models = fit_pairs(pairs, ignore)
    assert (models.routes == {BATCHED}) if batched else (BATCHED not in models.routes)

    expected = peer.SVC(kernel=kernel, **PEER).fit(X, CODES)
    support, dual_coef = pairing.lay_out(*models.support)
    assert_array_equal(support, expected.support_)
    assert_allclose(dual_coef, expected.dual_coef_, atol=1e-3)
    assert_allclose(models.intercepts, expected.intercept_, atol=1e-3)

    rows, signs = pairing.entries(2)
    kept = folds[rows] != 0
    fold = peer.SVC(kernel=kernel, C=1 / kept.mean(), **PEER).fit(X[rows[kept]], signs[kept])
    held_out = pairs.held_out[-len(rows) :][~kept]
    assert_allclose(held_out, fold.decision_function(X[rows[~kept]]), atol=0.02)


def test_coefficients_by_pair_undo_the_layout():
    model = peer.SVC(kernel="linear").fit(X, CODES)
    coefs = coefs_by_pair(model.dual_coef_, model.n_support_)
    assert_allclose(coefs.T @ model.support_vectors_, model.coef_)


def test_chunks_hold_every_pair_once_within_the_limit_on_rows():
    pairing = Pairing(np.arange(200) % 10, 10)
    chunks = pairing.chunks(90)
    assert sorted(np.concatenate(chunks)) == list(range(45))
    assert max(20 * len(np.unique(pairing.pairs[chunk])) for chunk in chunks) <= 90


def test_votes_are_those_of_a_plain_count():
    values = np.random.default_rng(1).integers(-2, 3, (10, 200)).astype(float)
    votes = np.zeros((200, 5))
    for value, (first, second) in zip(values, combinations(range(5), 2), strict=True):
        votes[np.arange(200), np.where(value > 0, first, second)] += 1
    assert_array_equal(winners(values, 5), votes.argmax(axis=1))
    assert_array_equal(class_scores(values - 0.5, 5).round(), votes)


def test_a_series_of_c_gives_the_values_of_separate_fits():
    train, test, Cs, ones = np.arange(70), np.arange(70, 90), np.array([0.5, 5]), np.ones(70)
    shared = SharedKernel(rbf().formula, Points.of(X), np.arange(90), 5.0, Settings(1e-6), 1)
    path = CPath(shared, train, test, Cs)
    _, votes = grid.classify(path, CODES[train], ones, len(test))
    lines = grid.regress(path, X[train, 0] + 50, ones, 0.1)
    for C, values, predictions in zip(Cs, votes, lines, strict=True):
        classifier = peer.SVC(C=C, **PEER).fit(X[train], CODES[train])
        regressor = peer.SVR(C=C, gamma=0.3, tol=1e-9).fit(X[train], X[train, 0] + 50)
        assert_allclose(values.T, classifier.decision_function(X[test]), atol=1e-3)
        assert_allclose(predictions, regressor.predict(X[test]), atol=1e-3)
