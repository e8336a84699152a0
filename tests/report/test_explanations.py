"""What `fit` says that it learnt, tried and got wrong, on tables whose structure is known."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from sklearn import metrics
from statsmodels.genmod import families
from statsmodels.stats.anova import anova_lm
from statsmodels.stats.outliers_influence import variance_inflation_factor

import truefit
from tests.samples import TOWNS, blobs, homes
from truefit.model.explanation.learnt import Effect, Pair
from truefit.report.effects import about_pair, extremes
from truefit.report.terminal import describe_fit
from truefit.report.verdict import verdict


def findings(model):
    return {each.code: each for each in model.evaluation.findings}


def claims(rows, seed=0):
    """Smoking costs 10,000, and 20,000 more past a body mass index of 30."""
    rng = np.random.default_rng(seed)
    age, bmi = rng.uniform(18, 65, rows), rng.uniform(18, 42, rows)
    smoker = rng.random(rows) < 0.3
    cost = 200 * age + smoker * (10_000 + 20_000 * (bmi > 30)) + rng.normal(5000, 500, rows)
    return pd.DataFrame(
        {"age": age, "bmi": bmi, "smoker": np.where(smoker, "yes", "no"), "cost": cost}
    )


def defaults(rows, seed=0):
    rng = np.random.default_rng(seed)
    debt, age = rng.normal(size=(2, rows))
    bad = rng.random(rows) < 1 / (1 + np.exp(4.5 - 1.8 * debt))
    return pd.DataFrame({"debt": debt, "age": age, "default": np.where(bad, "yes", "no")})


@pytest.fixture(scope="module")
def line():
    return truefit.fit(homes(400), "price", model="linear")


def test_effects_are_in_the_columns_own_units_with_bands_and_counts(line):
    area, town, age = line.effects
    assert (area.column, town.column, age.column) == ("area", "town", "age")
    assert np.diff(area.values) / np.diff(area.points) == pytest.approx(2, rel=0.02)
    assert area.importance == pytest.approx(
        2 * 120 / 3, rel=0.1
    )  # E|u - v| is a third of the range
    assert np.subtract(town.values, town.values[0]) == pytest.approx([*TOWNS.values()], abs=1.5)
    assert (
        dict(zip(town.points, town.rows, strict=True))
        == homes(400)["town"].value_counts().to_dict()
    )
    assert sum(area.rows) == 400
    error = 5 / np.sqrt(400) / homes(400)["area"].std() * 60  # of the line, 60 from its middle
    assert error < area.high[-1] - area.values[-1] < 6 * error
    assert line.pairs == []


def test_a_test_table_leaves_effects_their_bands():
    area = truefit.fit(homes(400), "price", model="linear", test=homes(50, seed=1)).effects[0]
    error = 5 / np.sqrt(400) / homes(400)["area"].std() * 60  # of the line, 60 from its middle
    assert error < area.high[-1] - area.values[-1] < 6 * error


def test_a_reloaded_model_still_says_that_its_rows_were_weighted(line, tmp_path):
    frame = homes().assign(share=np.arange(200) % 3 + 1)
    truefit.fit(frame, "price", model="linear", weight="share").save(tmp_path / "m")
    assert "goes by the rows' weights" in describe_fit(truefit.load(tmp_path / "m"))
    assert "weight" not in describe_fit(line)


def test_a_column_that_is_nearly_always_zero_does_not_lead():
    frame = homes(1000).assign(flood=np.where(np.arange(1000) % 200 == 0, 1.0, 0.0))
    frame["price"] += 2000 * frame["flood"]
    assert truefit.fit(frame, "price", model="linear").effects[0].column == "area"


def test_a_pair_is_found_and_worded_and_the_losers_are_listed():
    model = truefit.fit(claims(1000), "cost", folds=3)
    (pair,) = model.pairs
    assert (pair.column, pair.by, pair.groups) == ("bmi", "smoker", ["no", "yes"])
    gap = np.subtract(*pair.values[::-1])
    assert [gap[2], gap[-3]] == pytest.approx([10_000, 30_000], rel=0.15)
    assert 'where "bmi" is below 30' in describe_fit(model)
    tried = {each.model: each for each in model.candidates}
    assert [name for name in tried if tried[name].chosen] == ["interactions"]
    assert tried["linear"].reason == tried["additive"].reason == "clearly worse"


def test_a_pair_of_classes_names_its_class_and_splits_at_a_round_value():
    values = [[0.1, 0.1, 0.1], [0.7, 0.7, 0.4]]
    pair = Pair("deck", "sex", 0.1, "number", [1.0, 2.0, 3.0], [9, 9, 9], ["m", "f"], values, "yes")
    assert about_pair(pair) == (
        '"sex" at f rather than m adds 60.0 points to the chance of "yes" where "deck" is below 3, '
        "and 30.0 points from there on."
    )


def test_extremes_admit_a_rare_level_and_an_effect_that_is_lost_in_its_band():
    effect = Effect("cabin", 1, "category", ["A", "B"], [10, 20], [9.9, 12], [10.1, 28], [500, 4])
    assert extremes(effect) == "10.00 for A, 20.00 for B (4 rows)"
    assert extremes(replace(effect, low=[9, 12], high=[11, 28])).endswith("; uncertain")


def test_a_date_moves_with_the_month_and_the_day_that_cancel_it():
    rng = np.random.default_rng(0)
    when = pd.Series(pd.to_datetime(rng.integers(365, size=2000), unit="D"))
    frame = pd.DataFrame({"when": when, "month": when.dt.month, "day": when.dt.day})
    frame["load"] = rng.normal(size=2000)
    drift = when.dt.day_of_year - 30.4 * frame["month"] - frame["day"]  # a day or two either way
    frame["y"] = drift + 5 * frame["load"] + rng.normal(size=2000)
    first, second = truefit.fit(frame, "y", model="linear", folds=2).effects
    assert first.column == "load"
    assert {second.column, *second.partners} == {"when", "month", "day"}
    assert np.ptp(second.values) < 2 * np.ptp(drift)


def test_a_category_moves_with_the_number_that_it_all_but_fixes():
    rng = np.random.default_rng(0)
    town = rng.integers(4, size=500)
    detour = rng.normal(size=500)
    frame = pd.DataFrame({"town": np.array([*"abcd"])[town], "km": 100 * town + detour})
    frame["y"] = detour + 3 * (town == 2) + rng.normal(size=500) / 10
    (effect,) = truefit.fit(frame, "y", model="linear", folds=2).effects
    assert {effect.column, *effect.partners} == {"town", "km"}
    assert effect.importance < 3
    assert np.ptp(effect.values) < np.ptp(frame["y"])


def test_columns_that_multiply_are_no_pair():
    rng = np.random.default_rng(0)
    a, b = rng.uniform(-1, 1, (2, 600))
    frame = pd.DataFrame({"a": a, "b": b, "count": rng.poisson(np.exp(3 + a + b))})
    assert truefit.fit(frame, "count", model="additive", family="poisson", folds=2).pairs == []


def test_p_values_column_tests_and_vif_are_those_of_statsmodels():
    frame = homes(60, noise=60)
    model = truefit.fit(frame, "price", model="linear")
    peer = smf.ols("price ~ area + age + town", frame).fit()
    names = ["Intercept", "area", "age", "town[T.Birch]", "town[T.Cedar]"]
    assert [each.p_value for each in model.coefficients] == pytest.approx(list(peer.pvalues[names]))
    vif = [
        variance_inflation_factor(peer.model.exog, peer.model.exog_names.index(n)) for n in names
    ]
    assert [each.vif for each in model.coefficients[1:]] == pytest.approx(vif[1:])
    expected = anova_lm(peer, typ=2)["PR(>F)"].dropna().to_dict()
    assert {test.column: test.p_value for test in model.column_tests} == pytest.approx(expected)


def test_odds_ratios_are_those_of_statsmodels():
    frame = defaults(2000)
    model = truefit.fit(frame, "default", model="linear")
    peer = smf.logit("y ~ debt + age", frame.assign(y=1 * (frame["default"] == "yes"))).fit(disp=0)
    found = [(each.ratio_low, each.ratio_high) for each in model.coefficients]
    np.testing.assert_allclose(found, np.exp(peer.conf_int()), rtol=0.02)
    assert "odds ratio" in describe_fit(model)


def test_the_verdict_tells_a_weak_fit_from_a_close_one_and_names_real_effects(line):
    weak = truefit.fit(homes(2000, noise=170), "price", model="linear")
    assert verdict(line.evaluation).title.startswith("An excellent fit")
    judged = verdict(weak.evaluation, weak.column_tests)
    assert (judged.tone, judged.title[:10]) == ("caution", "A weak fit")
    assert '"area"' in judged.detail
    noise = truefit.fit(homes().assign(price=homes(seed=1)["price"]), "price", model="linear")
    assert "beyond chance" not in verdict(noise.evaluation, noise.column_tests).detail


def test_the_worst_row_and_a_wild_cell_are_named_as_the_file_numbers_them(tmp_path):
    frame = homes()
    frame.loc[2, "price"] = None
    frame.loc[40, "area"] = 7500
    frame.to_csv(tmp_path / "h.csv", index=False)
    model = truefit.fit(tmp_path / "h.csv", "price", model="linear")
    worst = model.worst_rows[0]
    assert (worst.row, worst.truth) == (42, frame.loc[40, "price"])
    assert worst.share > 0.9
    assert '"area" is 7500 in row 42 of h.csv' in findings(model)["wild-cell"].message


def test_a_long_tail_has_no_wild_cell():
    skewed = np.random.default_rng(0).lognormal(size=(2000, 30))
    frame = homes(2000).join(pd.DataFrame(skewed).add_prefix("x"))
    assert "wild-cell" not in findings(truefit.fit(frame, "price", model="linear"))


def test_rows_that_an_identifier_tells_apart_are_not_duplicates():
    frame = pd.concat([homes(), homes()[:30]], ignore_index=True)
    assert "duplicates" in findings(truefit.fit(frame, "price", model="linear"))
    named = frame.assign(id=[f"h{at}" for at in range(230)])
    assert "duplicates" not in findings(truefit.fit(named, "price", model="linear"))
    twice = pd.concat([named, named[100:120]])
    copies = findings(truefit.fit(twice, "price", model="linear"))["duplicates"]
    assert (copies.evidence["copies"], copies.evidence["example"]) == (20, [100, 230])
    doubled = pd.concat([homes(), homes()]).assign(id=[f"h{at}" for at in range(400)])
    copies = findings(truefit.fit(doubled, "price", model="linear"))["duplicates"]
    assert 'of 400 rows repeat an earlier row, if "id" may differ' in copies.message


def test_auto_advises_no_other_model():
    frame = homes().assign(price=homes(seed=1)["price"])
    for kind, advised in (("auto", False), ("linear", True)):
        found = findings(truefit.fit(frame, "price", model=kind, folds=2))
        assert ("another kind" in found["no-better-than-baseline"].message) == advised


def test_a_forecast_is_flagged_only_far_ahead():
    frame = homes().assign(day=pd.date_range("2024-01-01", periods=200))
    model = truefit.fit(frame, "price", model="linear", time="day")
    later = frame[:2].assign(day=pd.to_datetime(["2024-08-15", "2030-01-01"]))
    assert model.predict_table(later)["flag"].tolist() == ["", "outside training range: day"]
    assert len(truefit.plots.over_time(model.evaluation).lines) == 2


def test_a_rare_class_that_is_missed_leads_the_report():
    model = truefit.fit(defaults(4000), "default", model="linear")
    assert model.evaluation.headline == "balanced_accuracy"
    assert "missed-class" in findings(model)
    assert verdict(model.evaluation).tone == "caution"
    assert truefit.fit(blobs(), "kind", model="linear").evaluation.headline == "accuracy"


def test_the_table_of_cutoffs_is_what_each_cutoff_scores():
    found = truefit.fit(defaults(4000), "default", model="linear").evaluation
    assert len(found.cutoffs) > 8
    for row in found.cutoffs:
        truth, picked = found.truth == "yes", found.decision >= row["cutoff"]
        expected = metrics.precision_recall_fscore_support(truth, picked, average="binary")[:3]
        assert (row["precision"], row["recall"], row["f1"]) == pytest.approx(expected)


@pytest.mark.parametrize("positive", ["yes", "no"])
def test_a_cutoff_decides_the_folds_and_the_saved_model(tmp_path, positive):
    model = truefit.fit(defaults(1000), "default", model="linear", cutoff=0.8, positive=positive)
    model.save(tmp_path / "m")
    again = truefit.load(tmp_path / "m")
    new = defaults(3000, seed=1)
    for made in (model.held_out(), again.predict_table(new)):
        assert (made["prediction"] == positive).equals(made[f"probability_{positive}"] >= 0.8)
    assert list(again.predict(new)) == list(made["prediction"])


def test_a_metric_chooses_the_cutoff_that_theory_gives():
    frame = defaults(4000)
    model = truefit.fit(frame, "default", model="linear", metric="balanced_accuracy")
    assert model.cutoff == pytest.approx((frame["default"] == "yes").mean(), rel=0.15)
    model = truefit.fit(frame, "default", model="linear", metric="f1")
    assert model.cutoff == pytest.approx(model.evaluation.scores["f1"].value / 2, rel=0.25)
    with pytest.raises(ValueError, match="is for two classes"):
        truefit.fit(homes(), "price", model="linear", cutoff=0.3)


def test_columns_whose_effects_cancel_are_moved_together():
    rng = np.random.default_rng(0)
    level, gap, other = rng.normal(size=(3, 500))
    frame = pd.DataFrame({"a": level, "b": level + gap / 100, "c": other, "y": level + gap + other})
    effects = truefit.fit(frame, "y", model="linear").effects
    assert [sorted([each.column, *each.partners]) for each in effects] == [["a", "b"], ["c"]]
    assert np.ptp(effects[0].values) == pytest.approx(np.ptp(effects[0].points), rel=0.25)


def funnel(rows=400):
    rng = np.random.default_rng(0)
    x = rng.uniform(1, 10, rows)
    kind = rng.choice(["a", "b", "c"], rows)
    y = (3 * x + (kind == "b")) * rng.gamma(12, 1 / 12, rows)
    return pd.DataFrame({"x": x, "kind": kind, "w": rng.uniform(1, 2, rows), "y": y})


@pytest.mark.parametrize("unused", [{"drop": ["w"]}, {"weight": "w"}])
def test_uneven_variance_gets_the_robust_intervals_and_tests_of_statsmodels(unused):
    frame = funnel()
    model = truefit.fit(frame, "y", model="linear", **unused)
    weights = frame.w if "weight" in unused else 1.0
    peer = smf.wls("y ~ x + kind", frame, weights=weights).fit(cov_type="HC3", use_t=True)
    slope = next(each for each in model.coefficients if each.name == "x")
    assert "uneven-variance" in findings(model)
    assert "HC3" in model.coefficient_note
    assert [slope.low, slope.high] == pytest.approx(peer.conf_int().loc["x"].tolist())
    kind = next(each for each in model.column_tests if each.column == "kind")
    assert kind.p_value == pytest.approx(peer.f_test("kind[T.b] = kind[T.c] = 0").pvalue)


def test_robust_errors_under_the_log_link_are_those_of_the_last_weighted_least_squares():
    frame = funnel(1000).drop(columns="w")
    frame["y"] = np.exp(frame.x / 2) * frame.y / frame.x  # whose variance outgrows Poisson's
    model = truefit.fit(frame, "y", model="linear", family="poisson")
    glm = smf.glm("y ~ x + kind", frame, family=families.Poisson()).fit()
    frame["working"] = glm.resid_working
    peer = smf.wls("working ~ x + kind", frame, weights=glm.mu).fit(cov_type="HC3")
    slope = next(each for each in model.coefficients if each.name == "x")
    assert slope.high - slope.value == pytest.approx(1.959964 * peer.bse["x"], rel=1e-4)


def test_robust_errors_survive_a_lone_row_and_an_exact_dependence():
    frame = funnel().assign(lone=np.arange(400) == 7, twice=lambda rows: 2 * rows.w)
    model = truefit.fit(frame, "y", model="linear")
    named = {each.column: each for each in model.coefficients}
    peer = smf.ols("y ~ x + kind + w", frame.drop(index=7)).fit(cov_type="HC3", use_t=True)
    assert named["x"].low == pytest.approx(peer.conf_int().loc["x", 0])
    assert named["twice"].low is None
    assert named["lone"].high - named["lone"].value == pytest.approx(1.97 * peer.scale**0.5, 0.05)


def test_effects_average_over_the_rows_by_their_weights():
    frame = claims(600)
    frame["w"] = np.where(frame.smoker == "yes", 20.0, 1.0)
    model = truefit.fit(frame, "cost", model="linear", weight="w")
    age = next(each for each in model.effects if each.column == "age")
    mean = np.average(frame.cost, weights=frame.w)
    assert np.average(age.values, weights=age.rows) == pytest.approx(mean, rel=0.05)
    assert "goes by the rows' weights" in describe_fit(model)


def test_a_row_that_makes_most_of_the_error_is_a_finding(line):
    frame = homes(400)
    frame.loc[9, "price"] += 2 * np.ptp(frame.price)
    model = truefit.fit(frame, "price", model="linear")
    assert findings(model)["costly-row"].evidence["truth"] == frame.price[9]
    assert "costly-row" not in findings(line)


def test_ridge_is_not_called_a_lasso():
    model = truefit.fit(defaults(400), "default", model="ridge")
    assert model.path is None
    assert "lasso" not in describe_fit(model)


def test_a_model_that_ranks_a_rare_class_but_never_predicts_it_is_not_written_off():
    frame = defaults(3000)
    frame["debt"] += np.random.default_rng(1).normal(0, 2, 3000)
    model = truefit.fit(frame, "default", model="linear")
    assert "ranks the rows better than chance" in findings(model)["no-better-than-baseline"].message
    assert verdict(model.evaluation).tone == "caution"


def test_a_note_says_when_the_positive_class_is_not_the_rare_one():
    frame = defaults(1000)
    renamed = frame.replace({"default": {"yes": "bad", "no": "ok"}})
    assert "positive='bad'" in truefit.fit(renamed, "default", model="linear").notes[-1]
    assert "positive" not in "".join(truefit.fit(frame, "default", model="linear").notes)
