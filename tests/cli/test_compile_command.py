import subprocess
import sys
from pathlib import Path

import pytest

from truefit.cli import compile as command
from truefit.compute.cache import Writes

ROOT = Path(__file__).parents[2]


@pytest.fixture
def one_rehearsal(monkeypatch):
    """In this process, and with a record of its own."""
    monkeypatch.setenv("NUMBA_NUM_THREADS", "1")
    monkeypatch.setattr(command, "writes", writes := Writes())
    monkeypatch.setattr(command, "REHEARSALS", {"nothing": lambda: None})
    return writes


def test_it_says_what_it_has_kept(run, one_rehearsal):
    assert run("compile").out == "Everything was compiled already.\n"
    one_rehearsal.files += [Path("cache/a/f.nbc"), Path("cache/b/g.nbc")]
    assert run("compile").out == "Compiled 2 functions into cache\n"


def test_it_fails_if_the_code_cannot_be_kept(run, one_rehearsal):
    one_rehearsal.failures.append("no cache folder can be written")
    code, _, err = run("compile")
    assert code == 1
    assert "cannot be kept (no cache folder can be written). Set NUMBA_CACHE_DIR" in err


def test_the_rehearsals_leave_nothing_to_compile():
    """A failure names the function. Add a `Case` that reaches it to cli/rehearsals.py."""
    program = [sys.executable, "-m", "tests.cli.unrehearsed"]
    ran = subprocess.run(program, cwd=ROOT, capture_output=True, text=True)
    assert (ran.returncode, ran.stdout) == (0, ""), ran.stdout + ran.stderr


def test_the_demos_second_process_compiles_what_its_regression_uses():
    code = """
import sys
from truefit.cli.head_start import compile_half

compile_half()
assert "sklearn" not in sys.modules

from tests.cli.unrehearsed import compiled_functions
from truefit.datasets import load_diabetes
from truefit.linear_model import LinearRegression

before = {function: function.signatures for function in compiled_functions()}
X, y = load_diabetes(return_X_y=True)
LinearRegression().fit(X, y).score(X, y)
print([f.__name__ for f in before if f.signatures != before[f]])
"""
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT).strip() == b"[]"
