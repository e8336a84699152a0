import os
import shutil
import subprocess
import sys

import pytest

CALLEE = """
from truefit.compute.compile import subroutine

@subroutine()
def constant():
    return {}
"""
CALLER = """
from truefit.compute.compile import compiled
from mine.callee import constant

@compiled()
def answer():
    return constant() + 1
"""
PROGRAM = """
from mine.caller import answer
from truefit.compute.notices import announcing

with announcing(print):
    found = answer()
print(found, len(answer.stats.cache_hits))
"""
# Permissions would not stop root.
READ_ONLY = """
import os, sys

def refuse_writes(event, arguments):
    if event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR):
        raise PermissionError("read-only file system")

sys.addaudithook(refuse_writes)
"""
FULL_DISK = """
import pathlib

def write_bytes(path, data):
    raise OSError("no space left on device")

pathlib.Path.write_bytes = write_bytes
"""


@pytest.fixture(scope="module")
def warmed(tmp_path_factory):
    (folder := tmp_path_factory.mktemp("warmed") / "mine").mkdir()
    (folder / "callee.py").write_text(CALLEE.format(1))
    (folder / "caller.py").write_text(CALLER)
    assert run(folder) == (2, 0)
    return folder


@pytest.fixture
def package(warmed, tmp_path):
    """A package whose one function is compiled already."""
    return shutil.copytree(warmed, tmp_path / "mine")


def printed(package, first="", **variables):
    """The lines that a new process prints, if it starts with some other code."""
    kept = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    command = [sys.executable, "-B", "-W", "error", "-c", first + PROGRAM]
    output = subprocess.check_output(command, cwd=package.parent, env=kept | variables, text=True)
    return output.splitlines()


def run(package, first="", **variables):
    """The answer, and whether it came from the cache."""
    return tuple(map(int, printed(package, first, **variables)[-1].split()))


def test_a_change_to_a_callee_in_another_file_or_to_the_version_is_seen(package):
    (package / "callee.py").write_text(CALLEE.format(5))
    assert run(package) == (6, 0)
    (package / "__init__.py").write_text("__version__ = '2'")
    assert run(package) == (6, 0)


def test_a_damaged_cache_is_replaced(package):
    [stored] = (package / "__pycache__").glob("*.nbc")
    whole = stored.read_bytes()
    for damaged in (b"", whole[:-500] + bytes(500)):
        stored.write_bytes(damaged)
        assert run(package) == (2, 0)
    assert run(package) == (2, 1)


def test_a_warmed_install_is_read_by_a_user_who_cannot_write_to_it(package, tmp_path):
    assert printed(package, READ_ONLY) == ["2 1"]
    assert printed(package, NUMBA_CACHE_DIR=str(tmp_path / "own")) == ["2 1"]


def test_the_notice_says_whether_the_code_is_kept(package, tmp_path):
    shutil.rmtree(package / "__pycache__")
    named = {"NUMBA_CACHE_DIR": str(tmp_path / "named")}
    notice, result = printed(package, READ_ONLY, **named)
    assert notice.startswith("Compiling, as every run must")
    assert result == "2 0"
    _, notice, result = printed(package, FULL_DISK, **named)
    assert "could not be kept after all (no space left on device)" in notice
    assert result == "2 0"
    notice, _ = printed(package, **named)
    assert "the first time only" in notice
    assert printed(package, READ_ONLY, **named) == ["2 1"]


@pytest.mark.parametrize(
    "change",
    [
        "del compiler.CompileResult._rebuild, compiler.CompileResult._reduce",
        "del caching.CompileResultCacheImpl",
    ],
)
def test_a_change_in_numbas_private_interface_costs_only_a_compilation(package, change):
    assert run(package, f"from numba.core import caching, compiler\n{change}") == (2, 0)


def test_a_disabled_compiler_gets_one_clear_error():
    def error_of(*arguments):
        disabled = os.environ | {"NUMBA_DISABLE_JIT": "1"}
        command = [sys.executable, *arguments]
        return subprocess.run(command, env=disabled, capture_output=True, text=True).stderr

    sentence = "truefit cannot run with NUMBA_DISABLE_JIT"
    assert f"ImportError: {sentence}" in error_of("-c", "import truefit.linear_model")
    [line] = error_of("-m", "truefit", "demo").splitlines()
    assert line.startswith(f"truefit: {sentence}")
