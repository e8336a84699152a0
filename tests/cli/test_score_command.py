from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from truefit.model import scoring

SCORE = "score s.csv --truth t --predicted p"


def test_the_worked_example(run):
    Path("s.csv").write_text("t,p\n4,1\n5,2\n6,3\n,9\n")
    result = run(f"{SCORE} --threshold 5 --json").json
    assert (result["task"], result["rows"]) == ("regression", 3)
    assert result["scores"]["mse_score"]["value"] == pytest.approx(0.1)
    assert result["scores"]["thresholded_ape"]["value"] == pytest.approx(17 / 30)
    assert "Dropped 1 row" in run(SCORE).out


@pytest.mark.parametrize(
    ("rows", "labels", "accuracy"),
    [
        ("1,1.0\n0,0.0\n1,0.0\n0,0.0\n", [0, 1], 0.75),
        ("None,None\nNA,None\nMild,None\nNone,None\n", ["Mild", "NA", "None"], 0.5),
        ("true,1\nfalse,0\ntrue,0\nfalse,0\n", [False, True], 0.75),
        ("2,2\n5more,2\n5more,4\n4,4\n", ["2", "4", "5more"], 0.5),
    ],
)
def test_both_columns_are_read_as_one_kind(run, rows, labels, accuracy):
    Path("s.csv").write_text("t,p\n" + rows * 5)
    result = run(f"{SCORE} --json").json
    assert repr(result["labels"]) == repr(labels)
    assert result["scores"]["accuracy"]["value"] == accuracy


@pytest.mark.parametrize(
    ("rows", "flags", "message"),
    [
        ("1.5,1,0\n2.5,,0\n", "", 'row 3, column "p" of s.csv is missing'),
        ("".join(f"{n}.5,{n or 'failed'},0\n" for n in range(30)), "", 'holds "failed"'),
        ("1.5,a,0\n2.5,b,0\n3.5,c,0\n", "", 'holds "a"'),
        ("a,a,0.5\nb,a,2\n", "--probability c", "not a probability"),
        ("a,a,0\nb,a,0\n", "--metric roc_auc", "needs --probability"),
        ("a,a,0\nb,a,0\n", "--threshold 1", "this is a classification"),
        ("a,a,0\nb,a,0\n", "--positive c", "one of two classes"),
        ("?,1,0\n?,2,0\n", "", "no row with a value"),
    ],
)
def test_what_cannot_be_scored_is_refused(run, rows, flags, message):
    Path("s.csv").write_text("t,p,c\n" + rows)
    result = run(f"{SCORE} {flags}")
    assert (result.code, result.out) == (1, "")
    assert message in result.err


@pytest.mark.parametrize("task", ["regression", "classification"])
def test_a_stream_gets_the_scores_of_the_whole(run, monkeypatch, task):
    rng = np.random.default_rng(0)
    truth = np.sort(rng.normal(size=20_000))
    frame = pd.DataFrame({"t": 1e6 + truth, "p": 1e6 + truth + rng.normal(size=20_000)})
    flags, name, expected = "--threshold 3", "r2", metrics.r2_score(frame["t"], frame["p"])
    if task == "classification":
        chance = 1 / (1 + np.exp(1e6 + 1 - frame["p"]))
        frame = (frame > 1e6 + 1).map({True: "high", False: "low"}.get).assign(c=chance)
        flags, name = "--probability c --positive high", "log_loss"
        expected = metrics.log_loss(frame["t"] == "high", chance)
    frame.to_csv("s.csv", index=False)
    whole = run(f"{SCORE} {flags} --json").json
    monkeypatch.setattr(scoring, "WHOLE_ROWS", 1000)
    monkeypatch.setattr(scoring, "_BLOCK_ROWS", 3000)
    streamed = run(f"{SCORE} {flags} --json").json
    assert streamed["scores"][name]["value"] == pytest.approx(expected)
    left_out = set(whole["scores"]) - set(streamed["scores"])
    assert left_out in ({"median_absolute_error"}, {"roc_auc", "average_precision"})
    for key in ("rows", "baseline", "labels", "pos_label", "confusion_matrix", "report"):
        assert streamed[key] == whole[key]
    for metric, score in streamed["scores"].items():
        other = whole["scores"][metric]
        for key in ("value", "baseline"):
            assert score[key] == pytest.approx(other[key], abs=1e-9)
        if metric != "max_error":
            width = other["high"] - other["low"]
            assert score["high"] - score["low"] == pytest.approx(width, rel=0.35)


@pytest.mark.parametrize(
    ("rows", "found"),
    [("yes,1\nno,0\n", True), ("yes,Yes\nno,no\n", True), ("yes,no\nno,no\n", False)],
)
def test_predictions_that_spell_the_classes_otherwise_are_pointed_out(run, rows, found):
    Path("s.csv").write_text("t,p\n" + rows * 30)
    codes = [each["code"] for each in run(f"{SCORE} --json").json["findings"]]
    assert ("unknown-class" in codes) == found


def test_a_score_of_quantities_makes_a_few_whole_numbers_quantities(run):
    Path("s.csv").write_text("t,p\n" + "4,1\n5,2\n6,3\n" * 10)
    scores = run(f"{SCORE} --threshold 5 --json").json["scores"]
    assert scores["thresholded_ape"]["value"] == pytest.approx(17 / 30)
    assert run(f"{SCORE} --metric mae --json").json["scores"]["mae"]["value"] == 3


@pytest.mark.parametrize(("flags", "positive"), [("", "bad"), ("--positive good", "good")])
def test_a_column_of_chances_belongs_to_the_class_that_it_names(run, flags, positive):
    Path("s.csv").write_text("t,p,probability_bad\n" + "bad,bad,0.9\ngood,good,0.1\n" * 5)
    result = run(f"{SCORE} --probability probability_bad --json {flags}").json
    assert result["pos_label"] == positive
    assert result["scores"]["roc_auc"]["value"] == 1
    assert result["scores"]["log_loss"]["value"] == pytest.approx(-np.log(0.9))
