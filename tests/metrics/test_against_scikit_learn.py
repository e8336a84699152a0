"""Every metric and option, on seeded data, beside scikit-learn: values, types, errors, warnings."""

import inspect
import warnings

import numpy as np
import pytest
import sklearn.metrics
from packaging.version import Version
from scipy import sparse
from scipy.special import softmax

from truefit import metrics
from truefit.metrics import CATALOGUE

OWN = [name for name, value in vars(metrics).items() if inspect.isfunction(value)]
SHARED = [name for name in OWN if name in sklearn.metrics.__all__]
OLD_PEER = Version(sklearn.__version__) < Version("1.9")
NEW_PEER = Version(sklearn.__version__) >= Version("1.10")
CHANGED_SINCE_1_6 = {
    "brier_score_loss",
    "cohen_kappa_score",
    "d2_log_loss_score",
    "log_loss",
    "median_absolute_error",
    "precision_recall_curve",
}
SEEDS = range(40)
ALPHABETS = [
    [0, 1, 2, 3],
    [1, -1, 10**12, -7],
    [1.0, 0.0, 5.0, -3.0],
    ["spam", "eggs", "a long name for a class", ""],
]


def named(takes):
    found = [entry.function.__name__ for entry in CATALOGUE.values() if entry.takes in takes]
    return [name for name in found if name in SHARED]


def peer_of(name):
    if OLD_PEER and name in CHANGED_SINCE_1_6:
        pytest.skip("truefit follows scikit-learn 1.9, in which this function differs")
    return getattr(sklearn.metrics, name)


def outcome(function, data, options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            answer = function(*data, **options)
        except (ValueError, NotImplementedError) as error:
            return isinstance(error, ValueError), None
    ours_alone = "labels lists"
    kinds = {w.category for w in caught if not str(w.message).startswith(ours_alone)}
    return answer, kinds - {RuntimeWarning}


def assert_same(ours, theirs):
    if OLD_PEER and isinstance(theirs, np.floating | int) and not isinstance(theirs, bool):
        theirs = type(ours)(theirs)  # it has since settled on Python's float
    if NEW_PEER and type(ours) is np.float64:
        ours = float(ours)  # as it now gives for pairs of classes too
    assert type(ours) is type(theirs)
    if isinstance(theirs, dict):
        assert list(ours) == list(theirs)
        assert_same(tuple(ours.values()), tuple(theirs.values()))
    elif isinstance(theirs, tuple):
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair)
    elif theirs is None or isinstance(theirs, (str, bool)):
        assert ours == theirs
    else:
        np.testing.assert_allclose(ours, theirs, rtol=1e-10, atol=1e-13, strict=True)


def compare(name, data, rng, choices):
    """Draw each option that the function takes. Return whether the call gave an answer."""
    peer = peer_of(name)
    takes = inspect.signature(peer).parameters
    options = {key: of[rng.integers(len(of))] for key, of in choices.items() if key in takes}
    ours, our_warnings = outcome(getattr(metrics, name), data, options)
    theirs, their_warnings = outcome(peer, data, options)
    assert_same(ours, theirs)
    if name == "fbeta_score":  # scikit-learn's is silent about 0 / 0 at some betas
        assert our_warnings == their_warnings or options["beta"] in (0, np.inf)
    else:
        assert our_warnings == their_warnings, options
    return their_warnings is not None


def weightings(rng, rows):
    # Eighths add up exactly in any order, so that ties and printed supports are comparable.
    return [None, None, rng.integers(1, 4, rows), rng.integers(1, 20, rows) / 8]


def class_options(rng, rows, labels):
    return {
        "sample_weight": weightings(rng, rows),
        "labels": [None, None, labels[::-1], labels[:2], labels[1:]],
        "average": [None, "micro", "macro", "weighted", "samples", "binary"],
        "zero_division": ["warn", 0, 1.0, np.nan],
        "beta": [0, 0.5, 2, np.inf],
        "adjusted": [False, True],
        "weights": [None, "linear", "quadratic"],
        "replace_undefined_by": [np.nan, 0.5],
        "digits": [0, 2, 4, 14],
        "output_dict": [False, True],
    }


@pytest.mark.parametrize("name", SHARED)
def test_signatures_match(name):
    if NEW_PEER and name == "precision_recall_fscore_support":
        pytest.skip("truefit follows scikit-learn 1.9, and 1.10 changes the default of average")
    ours, theirs = (
        [(p.name, p.kind, repr(p.default)) for p in inspect.signature(f).parameters.values()]
        for f in (getattr(metrics, name), peer_of(name))
    )
    assert ours == theirs


@pytest.mark.parametrize("name", named({"values"}))
def test_regression(name):
    answered = 0
    for rng in map(np.random.default_rng, SEEDS):
        rows = rng.choice([1, 2, 7, 60, 700])
        shape = [(rows,), (rows, 1), (rows, 3)][rng.integers(3)]
        truth = rng.normal(3, 2, shape)
        choices = {
            "sample_weight": [*weightings(rng, rows), np.arange(1, rows + 1) % 3],
            "multioutput": ["raw_values", "uniform_average", "variance_weighted", [1, 0, 2.5]],
            "force_finite": [True, False],
        }
        if shape[1:] != (3,) and name == "root_mean_squared_error":
            choices["multioutput"].pop()  # scikit-learn fails on these weights by accident
        if rows < 3 and name == "explained_variance_score":
            choices["sample_weight"] = [None]  # else scikit-learn's variance is rounding noise
        data = truth, truth + rng.normal(size=shape)
        if name.endswith("deviance") and rng.random() < 0.8:  # otherwise most are out of the domain
            data = np.abs(data)
        answered += compare(name, data, rng, choices)
    assert answered > 15


CLASS_METRICS = [*named({"labels"}), "precision_recall_fscore_support", "classification_report"]


@pytest.mark.parametrize("name", [*CLASS_METRICS, "confusion_matrix"])
def test_labels(name):
    answered = 0
    for rng in map(np.random.default_rng, range(100)):
        rows, labels = rng.choice([1, 3, 12, 300]), ALPHABETS[rng.integers(4)][: rng.integers(2, 5)]
        choices = class_options(rng, rows, labels)
        choices["pos_label"] = labels[:2]
        matrix = name == "confusion_matrix"
        choices["normalize"] = [None, "true", "pred", "all"] if matrix else [True, False]
        answered += compare(name, rng.choice(labels, (2, rows)), rng, choices)
    assert answered > 50


@pytest.mark.parametrize("name", CLASS_METRICS)
def test_multilabel(name):
    for rng in map(np.random.default_rng, SEEDS):
        rows = rng.choice([2, 5, 40])
        data = list((rng.random((2, rows, 4)) < 0.3).astype(int))
        if name not in ("balanced_accuracy_score", "matthews_corrcoef", "cohen_kappa_score"):
            data = [sparse.csr_matrix(side) if rng.random() < 0.4 else side for side in data]
        choices = class_options(rng, rows, [0, 1, 2, 3]) | {"normalize": [True, False]}
        if name == "classification_report":  # scikit-learn prints these supports as integers
            choices["sample_weight"].pop(2)
        compare(name, data, rng, choices)


@pytest.mark.parametrize(
    "name", [*named({"scores", "probabilities"}), "roc_curve", "precision_recall_curve"]
)
@pytest.mark.parametrize("kind", ["binary", "multiclass", "multilabel"])
def test_scores(name, kind):
    for rng in map(np.random.default_rng, SEEDS):
        rows, labels = rng.choice([6, 25]), sorted(ALPHABETS[rng.integers(4)][:3])
        scores = softmax(rng.integers(4, size=(rows, 3)), axis=1)
        if kind == "binary":
            labels, scores = labels[:2], scores[:, 0]
        truth = rng.permutation(np.resize(labels, rows))
        if kind == "multilabel":
            labels, truth = [0, 1, 2], np.eye(3, dtype=int)[np.arange(rows) % 3]
            truth[0, 1] = 1
        choices = {
            "sample_weight": weightings(rng, rows),
            "average": [None, "micro", "macro", "weighted", "samples"],
            "multi_class": ["ovr", "ovo"],
            "max_fpr": [None, None, 0.3],
            "labels": [None] if kind == "multilabel" else [None, labels],
            "pos_label": labels[:2],
            "drop_intermediate": [True, False],
            "normalize": [True, False],
            "scale_by_half": ["auto", True, False],
        }
        answered = compare(name, (truth, scores), rng, choices)
        assert answered or kind != "binary"


@pytest.mark.parametrize(
    "labels",
    [
        np.arange(3),
        np.arange(-100, 100, dtype=np.int8),
        np.arange(1000, 1900, 3),
        np.arange(2000) * 10**9,
        np.arange(50.0),
        np.array([f"class {i}" for i in range(40)]),
    ],
    ids=["few", "narrow", "a range with gaps", "scattered", "floats", "text"],
)
@pytest.mark.parametrize("weighted", [False, True])
def test_long_columns_of_labels(labels, weighted):
    rng = np.random.default_rng(0)
    labels, codes = np.sort(labels), rng.integers(len(labels), size=(2, 600_000))
    weights = rng.random(600_000) if weighted else None
    expected = np.bincount(codes[0] * len(labels) + codes[1], weights, len(labels) ** 2)
    expected = expected.reshape(len(labels), -1)
    data = labels[codes]
    assert_same(metrics.confusion_matrix(*data, sample_weight=weights), expected)
    accuracy = metrics.accuracy_score(*data, sample_weight=weights)
    assert accuracy == pytest.approx(expected.trace() / expected.sum())


@pytest.mark.parametrize("name", named({"values", "scores", "probabilities"}))
def test_long_columns_of_numbers(name):
    rng = np.random.default_rng(0)
    chance = rng.random(300_001)
    truth = (rng.random(len(chance)) < chance) + 1.0
    compare(name, (truth, chance), rng, {"sample_weight": [None, rng.integers(0, 3, len(truth))]})


def test_auc_takes_either_direction():
    x, y = np.sort(np.random.default_rng(0).random((2, 9)))
    assert_same(metrics.auc(x, y), sklearn.metrics.auc(x, y))
    assert_same(metrics.auc(x[::-1], y), sklearn.metrics.auc(x[::-1], y))
    with pytest.raises(ValueError, match="neither increasing nor decreasing"):
        metrics.auc([2, 1, 3], [1, 1, 1])
