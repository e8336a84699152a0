"""Run the installed scikit-learn's own test files with truefit's names swapped in.

    python dev.py conformance [pytest arguments]

The run passes if every test that fails is listed in docs/scikit-learn.md, with its reason.
"""

import os
import re
import sys
from importlib import import_module
from pathlib import Path

import pytest
import sklearn

SWAPPED = {
    "linear_model": ["test_base", "test_ridge"],
    "svm": ["test_svm", "test_sparse"],
    "metrics": ["test_regression", "test_classification", "test_ranking", "test_common"],
}
PAGE = Path(__file__).resolve().parents[1] / "docs" / "scikit-learn.md"


def swap_names():
    """Replace each shared name wherever scikit-learn's tests may import it from."""
    for package in SWAPPED:
        import_module(f"sklearn.{package}")
    for package in SWAPPED:
        ours, theirs = import_module(f"truefit.{package}"), sys.modules[f"sklearn.{package}"]
        for name in set(ours.__all__) & set(theirs.__all__):
            setattr(theirs, name, getattr(ours, name))


class Excuses:
    """Marks the documented differences as expected failures."""

    def __init__(self):
        self.names = set(re.findall(r"`(test_\w+(?:\[\w+\])?)`", PAGE.read_text(encoding="utf-8")))

    def pytest_collection_modifyitems(self, items):
        for item in items:
            if {item.originalname, item.name} & self.names:
                item.add_marker(pytest.mark.xfail(reason="a documented difference"))


if __name__ == "__main__":
    swap_names()
    root = Path(sklearn.__file__).parent
    files = [
        root / package / "tests" / f"{name}.py" for package in SWAPPED for name in SWAPPED[package]
    ]
    options = [
        "-q",
        "-p",
        "no:cacheprovider",
        "-c",
        os.devnull,
        "--rootdir",
        str(root),
        "-k",
        "not array_api",
    ]
    sys.exit(pytest.main([*map(str, files), *options, *sys.argv[1:]], plugins=[Excuses()]))
