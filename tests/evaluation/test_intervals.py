import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from sklearn import metrics
from statsmodels.stats.proportion import proportion_confint

from benchmarks.suites import coverage
from truefit import evaluate, score_predictions
from truefit.evaluation.jackknife import Jackknife
from truefit.evaluation.measures import choose_measures
from truefit.evaluation.predictions import Predictions
from truefit.evaluation.resampling import Cuts, Replicates
from truefit.linear_model import Ridge
from truefit.metrics import LabelCounts


@pytest.mark.parametrize("rows", [200, 30_000, 600_000])
def test_cuts_give_the_standard_error_of_a_mean(rows):
    values = np.sort(np.random.default_rng(0).normal(size=rows))
    cuts = Cuts.of(rows, None, rows, seed=0)
    means = np.array([values[part].mean() for cut in cuts for part in cut])
    error = Replicates(means, 1 / cuts.parts, cuts.freedom).standard_error()
    assert error == pytest.approx(values.std() / rows**0.5, rel=0.2)


def predictions(rows, classes, seed=0):
    rng = np.random.default_rng(seed)
    if not classes:
        truth = rng.lognormal(size=rows)
        return Predictions.read(
            truth, truth + rng.normal(size=rows), "regression", None, None, None
        )
    truth = np.arange(rows) % classes
    table = rng.integers(1, 9, (rows, classes)) + 3.0 * np.eye(classes)[truth]  # with ties
    table /= table.sum(axis=1, keepdims=True)
    return Predictions.read(truth, table.argmax(axis=1), "classification", None, table, None)


def jackknifed(made, units=None):
    """Each row's part, and each default metric with its value and its replicates."""
    counts = None if made.truth.labels is None else LabelCounts.of(made.truth.values, made.values)
    jackknife = Jackknife(made, counts, Cuts.of(len(made.values), units, made.truth.rarest, 0))
    for measure in choose_measures(None, 0.5, made.truth, made.available, 1):
        value = measure.figure(made.summarise(measure))
        yield jackknife.part, measure, jackknife.of(measure, value)


@pytest.mark.parametrize("classes", [0, 2, 3, 12])
@pytest.mark.parametrize("grouped", [False, True])
def test_the_jackknife_is_the_metric_without_each_part(classes, grouped):
    made = predictions(400 if grouped else 60, classes)
    for part, measure, found in jackknifed(made, np.arange(400) // 10 if grouped else None):
        if measure.name in ("median_absolute_error", "max_error"):
            continue
        rests = [made.at(part != each) for each in range(part.max() + 1)]
        exact = np.array([measure.figure(rest.summarise(measure)) for rest in rests])
        rough = grouped or measure.name in ("r2", "explained_variance")
        assert found.values == pytest.approx(exact, abs=exact.std() * (0.2 if rough else 1e-9))


@pytest.mark.parametrize(("name", "slack"), [("median_absolute_error", 0.15), ("max_error", 0.3)])
def test_ordered_errors_get_the_spread_that_new_samples_show(name, slack):
    samples = [predictions(500, 0, seed) for seed in range(200)]
    sizes = np.array([abs(made.truth.values - made.values) for made in samples])
    spread = (sizes.max(axis=1) if name == "max_error" else np.median(sizes, axis=1)).std()
    found = (each for made in samples for _, m, each in jackknifed(made) if m.name == name)
    assert np.mean([each.standard_error() for each in found]) == pytest.approx(spread, rel=slack)


def test_a_users_function_gets_about_the_interval_of_its_twin():
    made = predictions(2000, 0)
    twin = {"twin": lambda truth, predicted: metrics.mean_absolute_error(truth, predicted)}
    found = score_predictions(made.truth.values, made.values, task="regression", metrics=twin)
    own, known = (found.scores[name].high - found.scores[name].low for name in ("twin", "mae"))
    assert own == pytest.approx(known, rel=0.25)


@pytest.mark.parametrize(
    ("function", "options"),
    [
        (metrics.roc_auc_score, {"multi_class": "ovo"}),
        (metrics.roc_auc_score, {"multi_class": "ovr", "average": "weighted"}),
        (metrics.average_precision_score, {"average": "micro"}),
    ],
)
def test_an_area_over_many_classes_keeps_its_options(function, options):
    rng = np.random.default_rng(0)
    truth, table = rng.choice(3, 200, p=[0.6, 0.3, 0.1]), rng.dirichlet(np.ones(3), 200)
    asked = {"area": partial(function, **options)}
    result = score_predictions(truth, truth, task="classification", y_proba=table, metrics=asked)
    area = result.scores["area"]
    assert area.value == pytest.approx(function(truth, table, **options))
    assert area.low < area.value < area.high


@pytest.mark.parametrize(
    "metric",
    [partial(metrics.accuracy_score, normalize=False), partial(metrics.f1_score, average=None)],
)
def test_a_total_or_a_list_has_no_interval(metric):
    with pytest.raises(ValueError, match="one average"):
        score_predictions([0, 1], [0, 1], task="classification", metrics=metric)


def test_chances_that_do_not_sum_to_one_are_pointed_out():
    with pytest.warns(UserWarning, match="sum to one") as caught:
        score_predictions([0, 1], [0, 1], task="classification", y_proba=[[0.5, 0.1], [0.5, 0.5]])
    assert caught[0].filename == __file__


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("unit", [1e-170, 1e170])
def test_the_targets_unit_changes_nothing(unit):
    X, y = coverage.WORLDS["normal errors"](np.random.default_rng(0), 100)
    plain, scaled = (evaluate(Ridge(), X, y * each, importance=True) for each in (1, unit))
    found, expected = scaled.to_frame(), plain.to_frame()
    for name, size in {"r2": 1, "rmse": unit, "mae": unit, "max_error": unit, "mape": 1}.items():
        assert list(found.loc[name] / size) == pytest.approx(list(expected.loc[name]))
    assert scaled.importance == pytest.approx(plain.importance)


def test_threads_that_score_at_once_leave_the_warning_filters_alone():
    made, before = predictions(3000, 3), list(warnings.filters)

    def scored(_):
        return score_predictions(made.truth.values, made.values, task="classification")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(scored, range(40)))
    assert warnings.filters == before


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
