import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics as peer

from truefit import metrics
from truefit.linear_model import LinearRegression

rng = np.random.default_rng(0)
UNEVEN = (0, 40, 1, 0, 59)
VALUES, LABELS = rng.normal(5, 1, (2, 100)), rng.integers(3, size=(2, 100))
LABELS[0].sort()  # so that partitions lack classes
CHANCES, WEIGHTS = rng.dirichlet([1, 1, 1], 100), np.r_[np.zeros(40), rng.random(60)]
INPUTS = {"values": VALUES, "labels": LABELS, "probabilities": (LABELS[0], CHANCES)}
OPTIONS = {"thresholded_ape": {"threshold": 5}, "fbeta": {"beta": 2, "average": "macro"}}
OPTIONS |= {name: {"average": "macro"} for name in ("precision", "recall", "f1")}


def brier_by_definition(truth, chances, sample_weight):
    """scikit-learn takes several classes only from 1.7."""
    return np.average(np.square(np.eye(3)[truth] - chances).sum(axis=1), weights=sample_weight)


@pytest.mark.parametrize("name", [name for name, m in metrics.CATALOGUE.items() if m.streams])
def test_fixed_size_metrics_take_collections(name):
    metric = metrics.CATALOGUE[name]
    truth, made = INPUTS[metric.takes]
    options = OPTIONS.get(name, {}) | ({} if name == "max_error" else {"sample_weight": WEIGHTS})
    reference = getattr(peer, metric.function.__name__, metric.function)
    if name == "brier_score":
        reference = brier_by_definition
    found = metric.function(da.from_array(truth, (UNEVEN,)), da.from_array(made, 30), **options)
    assert found == pytest.approx(reference(truth, made, **options), rel=1e-12)


def test_reports_of_text_labels_on_a_cluster(client):
    table = pd.DataFrame(np.array([*"abc"])[LABELS.T], columns=["truth", "made"])
    lazy = dd.from_pandas(table, 5)
    inputs, expected = (lazy["truth"], lazy["made"]), (table["truth"], table["made"])
    assert_array_equal(metrics.confusion_matrix(*inputs), peer.confusion_matrix(*expected))
    assert metrics.classification_report(*inputs) == peer.classification_report(*expected)


def test_multilabel_rows_and_updates():
    truth, made = rng.integers(2, size=(2, 100, 4))
    found = metrics.f1_score(da.from_array(truth, 30), made, average="micro")
    assert found == pytest.approx(peer.f1_score(truth, made, average="micro"))
    errors = (
        metrics.ErrorMoments().update(*VALUES[:, :10]).update(*da.from_array(VALUES[:, 10:], 9))
    )
    assert_allclose(errors.squared, peer.mean_squared_error(*VALUES))


def test_a_score_reads_each_partition_once():
    reads = []

    def read(block, block_id=None):
        reads.append(block_id[0])
        return block

    X, y = VALUES[:1].T, VALUES[1]
    table = da.from_array(VALUES.T, (25, -1)).map_blocks(read, meta=np.empty((0, 0)))
    model = LinearRegression().fit(X, y)
    assert model.score(table[:, :1], table[:, 1]) == pytest.approx(np.corrcoef(VALUES)[0, 1] ** 2)
    assert sorted(reads) == [0, 1, 2, 3]


@pytest.mark.parametrize(
    "name", ["median_absolute_error", "roc_auc_score", "average_precision_score", "roc_curve"]
)
def test_other_metrics_refuse_without_computing(name):
    lazy = da.zeros(10).map_blocks(lambda block: pytest.fail("computed"), meta=np.empty(0))
    with pytest.raises(TypeError, match=r"Dask collection.*\.compute\(\)"):
        getattr(metrics, name)(np.arange(10) % 2, lazy)


def test_no_rows_and_wrong_columns_are_named():
    lazy = da.from_array(VALUES[0], 30)
    with pytest.raises(ValueError, match="empty input"):
        metrics.r2_score(lazy[lazy > 99], lazy[lazy > 99])
    with pytest.raises(ValueError, match="number of classes"):
        metrics.log_loss(da.from_array(LABELS[0] % 2, 30), CHANCES)
