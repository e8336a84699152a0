import tracemalloc
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as peer
from sklearn.exceptions import UndefinedMetricWarning
from threadpoolctl import threadpool_limits

from truefit import metrics


def exact_r2(truth, predicted, weights):
    t, p, w = (np.array([Fraction(v) for v in x.tolist()]) for x in (truth, predicted, weights))
    mean = (w * t).sum() / w.sum()
    return float(1 - (w * (t - p) ** 2).sum() / (w * (t - mean) ** 2).sum())


def test_mse_score():
    assert metrics.mse_score([4, 5, 6], [1, 2, 3]) == 0.1
    truth, predicted = [[4, 0], [5, 0]], [[1, 0], [5, 2]]
    each = metrics.mse_score(truth, predicted, sample_weight=[1, 2], multioutput="raw_values")
    assert each == pytest.approx([1 / 4, 3 / 11])


def test_thresholded_ape():
    assert metrics.thresholded_ape([4, 5, 6], [1, 2, 3], threshold=5) == pytest.approx(17 / 30)
    rng = np.random.default_rng(0)
    (truth, predicted), weights = rng.normal(size=(2, 50, 3)), rng.random(50)
    truth[0] = 0
    expected = np.average(abs(truth - predicted) / np.maximum(abs(truth), 0.7), 0, weights)
    options = {"threshold": 0.7, "sample_weight": weights, "multioutput": "raw_values"}
    assert metrics.thresholded_ape(truth, predicted, **options) == pytest.approx(expected)


@pytest.mark.parametrize("threshold", [0, -1, np.nan, np.inf, None, "5", True])
def test_the_threshold_is_a_positive_number(threshold):
    with pytest.raises(metrics.InvalidParameterError, match="'threshold' parameter of thresh"):
        metrics.thresholded_ape([1], [1], threshold=threshold)


@pytest.mark.parametrize("rows", [3, 600_001])
@pytest.mark.parametrize("weighted", [False, True])
def test_a_constant_target_scores_zero_or_one(rows, weighted):
    truth, weights = np.full(rows, 0.1), None
    if weighted:
        weights = np.random.default_rng(0).random(rows)
        truth[0], weights[0] = 99, 0
    assert metrics.r2_score(truth, truth + 0.01, sample_weight=weights) == 0
    assert metrics.r2_score(truth, truth, sample_weight=weights) == 1
    assert metrics.r2_score(truth, truth + 1, sample_weight=weights, force_finite=False) == -np.inf
    noisy = truth + np.arange(rows)
    assert metrics.explained_variance_score(truth, noisy, sample_weight=weights) == 0


def test_float32_outputs_are_summed_in_float64():
    rng = np.random.default_rng(0)
    truth = rng.normal(2000, 5, (1_000_000, 2)).astype(np.float32)
    predicted = (truth + rng.normal(0, 3, truth.shape)).astype(np.float32)
    assert metrics.r2_score(truth, predicted) == pytest.approx(0.640, abs=1e-3)


@pytest.mark.parametrize(
    ("truth", "predicted", "error"),
    [
        (np.float16([0, 0]), np.float16([300, 300]), 300),
        (np.int64([2**24 + 1]), np.float32([2**24]), 1),
        (np.uint8([0, 0]), np.uint8([255, 255]), 255),
        (np.int8([-128]), np.int8([127]), 255),
        (np.float32([3e38]), np.float32([-3e38]), 2 * float(np.float32(3e38))),
        ([True, False], [False, True], 1),
        ([0, 2**62 + 1], [1, 2**62], 1),
        ([2**60 + 3], [2.0**60], 3),
        (np.uint64([2**64 - 1]), np.uint64([2**64 - 3]), 2),
        ([1, 2**63 + 1], [0, 2**63], 1),
        ([-(2**63)], [2**63 - 1], 2.0**64),
    ],
)
def test_no_dtype_overflows_or_rounds_an_error(truth, predicted, error):
    assert metrics.mean_absolute_error(truth, predicted) == error
    assert metrics.median_absolute_error(truth, predicted) == error
    assert metrics.max_error(truth, predicted) == error
    assert metrics.mean_squared_error(truth, predicted) == error**2


@given(st.integers(0, 999), st.sampled_from([0.0, 1e8, -1e15, 17 * 10**17]), st.integers(1, 4))
def test_r2_is_exact_under_an_offset_in_any_batches(seed, offset, batches):
    rng = np.random.default_rng(seed)
    truth = offset + rng.integers(-50, 50, 40)
    predicted, weights = truth + rng.integers(-9, 9, 40), rng.random(40)
    summary = metrics.ErrorMoments()
    for at in np.array_split(np.arange(40), batches):
        summary.update(truth[at], predicted[at], weights[at])
    expected = exact_r2(truth, predicted, weights)
    assert metrics.CATALOGUE["r2"].from_summary(summary) == pytest.approx(expected, abs=1e-13)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("power", [-1040, -565, -300, 300, 565, 1015])
@pytest.mark.parametrize("weight", [None, 1.0, 2.0**-900, 2.0**900])
@pytest.mark.parametrize("batches", [1, 4])
def test_figures_that_are_in_range_are_right_at_any_size(power, weight, batches):
    rng = np.random.default_rng(0)
    truth = np.append(np.zeros(10), rng.integers(1, 200, 30))
    predicted = truth + np.append(np.zeros(10), rng.integers(-9, 20, 30))
    weights = np.ones(40) if weight is None else rng.integers(4, size=40) + 0.0
    summary, unit = metrics.ErrorMoments(), 2.0**power
    for at in np.array_split(np.arange(40), batches):
        summary.update(truth[at] * unit, predicted[at] * unit, weight and weights[at] * weight)
    for name, size in {
        "r2": 1,
        "explained_variance": 1,
        "mape": 1,
        "rmse": unit,
        "mae": unit,
    }.items():
        metric = metrics.CATALOGUE[name]
        expected = getattr(peer, metric.function.__name__)(truth, predicted, sample_weight=weights)
        slack = 1e-9 if power < -1022 else 1e-13  # such numbers have fewer digits
        assert metric.from_summary(summary) / size == pytest.approx(expected, rel=slack)


def test_outputs_and_errors_of_very_different_sizes():
    truth, predicted = np.array([[1.0, 2, 4], [1, 3, 4]]).T, np.array([[2.0, 2, 3], [1, 2, 4]]).T
    each = peer.r2_score(truth, predicted, multioutput="raw_values")
    truth, predicted = truth * [1e-170, 1e170], predicted * [1e-170, 1e170]
    assert metrics.r2_score(truth, predicted, multioutput="raw_values") == pytest.approx(each)
    weighted = metrics.r2_score(truth, predicted, multioutput="variance_weighted")
    assert weighted == pytest.approx(each[1])
    tiny = metrics.root_mean_squared_error([1e200, 0, 0, 0], [1e200, 0, 0, 2e-200])
    assert tiny == pytest.approx(1e-200, rel=1e-15, abs=0)
    assert metrics.r2_score([1e200, 1e200], [1e200, 1e200]) == 1
    assert metrics.r2_score([1e-200, 1e-200], [1e-200, 2e-200]) == 0
    assert metrics.r2_score([1, 2, 1e300], [1, 3, 0], sample_weight=[1, 1, 0]) == -1
    assert metrics.mean_squared_error([1.2e154] * 9, [0] * 9) == pytest.approx(1.44e308)


@pytest.mark.parametrize("name", ["r2_score", "mean_squared_error", "median_absolute_error"])
def test_thousands_of_outputs(name):
    rng = np.random.default_rng(0)
    data, weights = rng.normal(size=(2, 7, 2500)), rng.integers(1, 4, 7)
    expected = getattr(peer, name)(*data.repeat(weights, axis=1), multioutput="raw_values")
    found = getattr(metrics, name)(*data, sample_weight=weights, multioutput="raw_values")
    assert found == pytest.approx(expected)


@pytest.mark.parametrize("heavy", [1, 10_000])
@pytest.mark.parametrize("digits", [0, 9])
@pytest.mark.parametrize("seed", range(4))
def test_a_long_weighted_median_is_that_of_the_repeated_rows(heavy, digits, seed):
    rng = np.random.default_rng(seed)
    errors, weights = rng.exponential(size=20_000).round(digits), rng.integers(3, size=20_000)
    errors[1], weights[1] = 9, heavy  # a sample may miss it
    median = metrics.median_absolute_error(errors, 0 * errors, sample_weight=weights)
    assert median == np.median(errors.repeat(weights))


def test_a_far_first_row_of_little_weight_costs_no_digits():
    rng = np.random.default_rng(0)
    truth, weights = np.append(1e12, rng.normal(size=99)), np.append(1e-30, np.ones(99))
    predicted = truth + rng.normal(size=100)
    score = metrics.r2_score(truth, predicted, sample_weight=weights)
    assert score == pytest.approx(exact_r2(truth, predicted, weights), abs=1e-13)


def test_missing_a_zero_makes_the_percentage_error_infinite():
    with pytest.warns(UndefinedMetricWarning, match="thresholded_ape") as caught:
        assert metrics.mean_absolute_percentage_error([0, 50, 80], [1, 50, 80]) == np.inf
    assert caught[0].filename == __file__


@pytest.mark.filterwarnings("error")
def test_the_percentage_error_is_finite_otherwise():
    mape = metrics.mean_absolute_percentage_error
    assert mape([0, 50], [0, 25]) == 0.25
    assert mape([0, 50], [1, 25], sample_weight=[0, 1]) == 0.5
    assert mape([1e-20], [2e-20]) == 1


@pytest.mark.parametrize("rows", [1, 2, 10, 11, 1000, 1001])
def test_equal_weights_leave_the_median_alone(rows):
    errors = np.random.default_rng(0).random(rows)
    for weights in (None, np.full(rows, 0.1)):
        median = metrics.median_absolute_error(errors, 0 * errors, sample_weight=weights)
        assert median == np.median(errors)


@pytest.mark.parametrize("dtype", [np.float64, np.int32])
def test_there_is_no_temporary_the_size_of_the_input(dtype):
    truth = np.arange(1, 5_000_001, dtype=dtype)
    metrics.r2_score(truth, truth, sample_weight=truth)
    with threadpool_limits(1):
        tracemalloc.start()
        metrics.r2_score(truth, truth, sample_weight=truth)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < truth.nbytes / 2


@pytest.mark.parametrize("dtype", [np.float32, np.int64, np.int16])
def test_long_columns_of_any_dtype(dtype):
    truth, predicted = np.random.default_rng(0).integers(-30_000, 30_000, (2, 2_200_000))
    expected = 1 - ((truth - predicted) ** 2).sum() / len(truth) / truth.var()
    truth, predicted = truth.astype(dtype), predicted.astype(dtype)
    assert metrics.r2_score(truth, predicted) == pytest.approx(expected, rel=1e-12)
    if dtype is np.int64:
        assert metrics.r2_score(truth + 2**61, predicted + 2**61) == pytest.approx(expected, 1e-12)


def test_r2_of_values_that_span_the_whole_of_float64():
    truth = np.array([1.5, -1.5, -1.5, -1.5])
    expected = 1 - np.mean((truth / 2) ** 2) / truth.var()
    assert metrics.r2_score(truth * 1e308, truth * 0.5e308) == pytest.approx(expected)
