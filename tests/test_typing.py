"""A user's script, as mypy sees it."""

import subprocess
import sys
from pathlib import Path

import pytest

import truefit

SCRIPT = """
from typing import assert_type

import truefit
from truefit.datasets import load_iris
from truefit.evaluation import Comparison, Evaluation
from truefit.linear_model import HuberRegressor, LinearRegression, Summary
from truefit.metrics import accuracy_score, classification_report, f1_score, r2_score
from truefit.metrics import silhouette_score
from truefit.metrics.pairwise import cosine_similarity
from truefit.model import Model
from truefit.model_selection import train_test_split
from truefit.svm import SVC, l1_min_c

X, y = load_iris(return_X_y=True)
assert_type(truefit.fit("water.csv", target="depth"), Model)
assert_type(truefit.load("water"), Model)
assert_type(truefit.evaluate(SVC(), X, y), Evaluation)
assert_type(truefit.compare({"svm": SVC()}, X, y), Comparison)
assert_type(truefit.svm.SVC(C=2).fit(X, y), SVC)
assert_type(LinearRegression().fit(X, y).summary(), Summary)
assert_type(accuracy_score(y, y), float)
explained: float = r2_score(y, y)
print(f1_score(y, y, average=None)[0], classification_report(y, y, output_dict=True)["accuracy"])

# Each of these must be an error, or --strict calls its comment unused.
truefit.evalaute(SVC(), X, y)  # type: ignore[attr-defined]
truefit.fit("water.csv")  # type: ignore[call-arg]
SVC(kernal="rbf")  # type: ignore[call-arg]
r2_score(y, y, sample_weights=y)  # type: ignore[call-arg]
"""


def test_mypy_accepts_a_users_script_and_finds_its_mistakes(tmp_path, monkeypatch):
    pytest.importorskip("mypy")
    (tmp_path / "script.py").write_text(SCRIPT)
    monkeypatch.setenv("MYPYPATH", str(Path(truefit.__file__).parents[1]))
    command = [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent", "script.py"]
    ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout


def test_completion_lists_the_names_that_load_on_first_use():
    assert {"fit", "evaluate", "load"} <= set(dir(truefit))
    assert "load_iris" in dir(truefit.datasets)
    assert {"Ridge", "HuberRegressor"} <= set(dir(truefit.linear_model))
