import io

import numpy as np
import pandas as pd
import pytest
import sklearn.metrics as peer
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager, pyplot
from matplotlib.figure import Figure
from scipy import stats
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

import truefit
from truefit import evaluate, plots, score_predictions
from truefit.evaluation import Evaluation
from truefit.linear_model import LinearRegression

AWKWARD = r"_cost $\bad{ in $"  # as mathematics it fails to draw, and legends skip "_"
rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(120, 2)), columns=[AWKWARD, "b"])
y = (X.sum(axis=1) + rng.normal(size=120)).rename(AWKWARD)
kinds = pd.Series(np.where(y > 0, AWKWARD, "A"), name=AWKWARD)


@pytest.fixture
def ax():
    return Figure().subplots()


@pytest.fixture(scope="module")
def numbers():
    return evaluate(LinearRegression(), X, y, importance=True)


@pytest.fixture(scope="module")
def classes():
    return evaluate(SVC(), X, kinds)


def draw(ax):
    ax.figure.savefig(io.BytesIO(), format="png", dpi=30)


def test_scatter_plots_show_the_held_out_predictions(numbers, ax):
    assert plots.predicted_against_actual(numbers, ax) is ax
    plots.residuals(numbers, ax)
    plots.qq(numbers, ax)
    pairs, errors, quantiles = (each.get_offsets() for each in ax.collections)
    np.testing.assert_allclose(pairs, np.c_[y, numbers.predictions])
    np.testing.assert_allclose(errors[:, 1], y - numbers.predictions)
    np.testing.assert_allclose(quantiles[:, 0], stats.norm.ppf((np.arange(120) + 0.5) / 120))
    np.testing.assert_allclose(quantiles[:, 1], np.sort(errors[:, 1]))


def test_curves_match_scikit_learn(classes, ax):
    truth = kinds == AWKWARD
    plots.roc(classes, ax)
    np.testing.assert_allclose(ax.lines[0].get_data(), peer.roc_curve(truth, classes.decision)[:2])
    plots.precision_recall(classes, ax)
    expected = peer.precision_recall_curve(truth, classes.decision)[1::-1]
    np.testing.assert_allclose(ax.lines[2].get_data(), expected)
    assert ax.get_legend().get_texts()[0].get_text().startswith(AWKWARD)


def test_several_classes_get_a_curve_each(ax):
    plots.roc(evaluate(GaussianNB(), X, np.digitize(y, [-1, 1])), ax)
    assert len(ax.get_legend().get_texts()) == 3


def test_a_saved_evaluation_still_draws_its_matrix(classes, ax):
    saved = Evaluation.from_json(classes.to_json())
    plots.confusion_matrix(saved, ax)
    expected = peer.confusion_matrix(kinds, classes.predictions).ravel()
    assert [int(text.get_text()) for text in ax.texts] == expected.tolist()
    with pytest.raises(ValueError, match="does not keep"):
        plots.roc(saved, ax)


def test_the_band_is_the_prediction_interval_or_the_tube(ax):
    column = X[[AWKWARD]]
    plots.fitted_line(
        make_pipeline(StandardScaler(), LinearRegression()).fit(column, y), column, y, ax
    )
    ends = LinearRegression().fit(column, y).predict_interval(column)
    band = ax.collections[1].get_paths()[0].vertices[:, 1]
    assert (band.min(), band.max()) == pytest.approx((ends.min(), ends.max()))
    plots.fitted_line(SVR(epsilon=0.4).fit(column, y), column, y, ax)
    tube = ax.collections[3].get_paths()[0].vertices[:, 1]
    assert tube.max() == pytest.approx(ax.lines[1].get_ydata().max() + 0.4)


def test_the_margin_lies_where_the_decision_is_one(ax):
    model = SVC(kernel="linear").fit(X, kinds)
    plots.boundary(model, X, kinds, ax)
    for contour, height in zip(ax.collections[:3], (-1, 0, 1), strict=True):
        points = pd.DataFrame(contour.get_paths()[0].vertices, columns=X.columns)
        np.testing.assert_allclose(model.decision_function(points), height, atol=1e-9)
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["A", AWKWARD]
    draw(ax)


def test_names_stay_plain_text_on_new_axes(numbers, classes):
    for plot, result in (
        (plots.residuals, numbers),
        (plots.importance, numbers),
        (plots.confusion_matrix, classes),
        (plots.roc, classes),
    ):
        ax = plot(result)
        draw(ax)
        assert any(AWKWARD in text.get_text() for text in ax.findobj(pyplot.Text))
        pyplot.close(ax.figure)


@pytest.mark.filterwarnings("error:Glyph")
def test_chinese_names_use_an_installed_font_that_has_them(ax, tmp_path, monkeypatch):
    font = FontBuilder(1000)
    font.setupGlyphOrder([".notdef", "mark"])
    font.setupCharacterMap(dict.fromkeys(map(ord, "真假"), "mark"))
    font.setupGlyf(dict.fromkeys([".notdef", "mark"], TTGlyphPen(None).glyph()))
    font.setupHorizontalMetrics(dict.fromkeys([".notdef", "mark"], (1000, 0)))
    font.setupHorizontalHeader(ascent=800, descent=-200)
    font.setupNameTable({"familyName": "Two Marks", "styleName": "Regular"})
    font.setupOS2(usWeightClass=400)
    font.setupPost()
    font.save(tmp_path / "marks.ttf")
    monkeypatch.setattr(font_manager.fontManager, "ttflist", list(font_manager.fontManager.ttflist))
    font_manager.fontManager.addfont(tmp_path / "marks.ttf")
    plots.confusion_matrix(score_predictions(list("真假"), list("真假"), task="classification"), ax)
    draw(ax)
    assert len(ax.get_xticklabels()[0].get_fontfamily()) == 2


def test_many_rows_give_few_points_and_keep_the_worst(ax):
    truth, errors = np.random.default_rng(1).normal(size=(2, 200_000))
    errors[77] = 50
    result = score_predictions(truth, truth - errors, task="regression")
    for plot in (plots.residuals, plots.qq):
        points = plot(result, ax).collections[-1].get_offsets()
        assert len(points) <= 2000
        assert points[:, 1].max() == pytest.approx(50)
    ranked = score_predictions(truth > 0, errors > 0, task="classification", y_score=truth + errors)
    assert len(plots.roc(ranked, Figure().subplots()).lines[0].get_xdata()) <= 400


def test_the_wrong_kind_of_input_is_named(numbers, classes, ax):
    with pytest.raises(ValueError, match="for a regression"):
        plots.qq(classes, ax)
    with pytest.raises(ValueError, match="classification"):
        plots.confusion_matrix(numbers, ax)
    with pytest.raises(ValueError, match="importance=True"):
        plots.importance(classes, ax)
    with pytest.raises(ValueError, match="X has 2"):
        plots.fitted_line(LinearRegression().fit(X, y), X, y, ax)


@pytest.mark.parametrize("plot", [plots.roc, plots.precision_recall, plots.gain])
def test_the_names_of_many_classes_cover_no_curve(plot, ax):
    result = evaluate(GaussianNB(), X, pd.qcut(y, 8, labels=False))
    plot(result, ax)
    assert not ax.get_legend().get_window_extent().overlaps(ax.get_window_extent())


def test_the_strip_shows_no_rows_in_a_gap(ax):
    level = np.append(np.zeros(40), np.linspace(10, 12, 160))
    noise = np.random.default_rng(0).normal(size=200)
    model = truefit.fit(pd.DataFrame({"level": level, "y": level + noise}), "y", model="linear")
    heights, edges, _ = plots.effect(model, "level", ax).patches[-1].get_data()
    assert not heights[(edges[:-1] > 1) & (edges[1:] < 9)].any()
    assert heights[edges[1:] < 9].sum() / heights.sum() == pytest.approx(40 / 200)
