import numpy as np
import pytest
from statsmodels.stats.proportion import proportion_confint

from benchmarks.suites import coverage
from truefit import score_predictions
from truefit.evaluation.resampling import Cuts, Replicates


@pytest.mark.parametrize("rows", [200, 30_000, 600_000])
def test_cuts_give_the_standard_error_of_a_mean(rows):
    values = np.sort(np.random.default_rng(0).normal(size=rows))
    cuts = Cuts.of(rows, None, rows, seed=0)
    means = np.array([values[part].mean() for cut in cuts for part in cut])
    error = Replicates(means, 1 / cuts.parts).standard_error()
    assert error == pytest.approx(values.std() / rows**0.5, rel=0.2)


@pytest.mark.parametrize("rows", [100, 100_000])
def test_accuracy_is_a_little_wider_than_wilsons_interval(rows):
    truth = np.arange(rows) % 2
    predicted = np.where(np.arange(rows) < 0.8 * rows, truth, 1 - truth)
    score = score_predictions(truth, predicted, task="classification").scores["accuracy"]
    low, high = proportion_confint(0.8 * rows, rows, method="wilson")
    assert 1 < (score.high - score.low) / (high - low) < 1.4


def test_a_perfect_score_on_few_rows_leaves_room_for_doubt():
    truth = np.arange(20) % 2
    classes = score_predictions(truth, truth, task="classification", y_score=truth)
    assert all(score.low < 0.9 and score.high == 1 for score in classes.scores.values())
    numbers = score_predictions(np.arange(1, 21), np.arange(1, 21), task="regression")
    assert all(score.high - score.low > 0.1 for score in numbers.scores.values())


def test_rows_that_err_together_widen_the_interval():
    rng = np.random.default_rng(0)
    groups, truth = np.repeat(np.arange(40), 25), rng.normal(size=1000)
    predicted = truth + rng.normal(size=40)[groups]
    alone, grouped = (
        score_predictions(truth, predicted, task="regression", groups=each).scores["mae"]
        for each in (None, groups)
    )
    assert (grouped.high - grouped.low) / (alone.high - alone.low) > 4


@pytest.mark.parametrize("rows", [1, 2, 3])
def test_the_fewest_rows_give_ordered_bounds(rows):
    result = score_predictions([1, 2, 4][:rows], [2, 2, 3][:rows], task="regression")
    assert 0 <= result.scores["mae"].low < result.scores["mae"].value < result.scores["mae"].high


@pytest.mark.parametrize("world", ["heavy tails, t3", "10% positive"])
def test_intervals_cover_the_true_score_and_stay_narrow(world):
    for covered, _, width in coverage.simulate(coverage.WORLDS[world], 100, 60).values():
        assert covered >= 0.9
        assert width <= 1.5
