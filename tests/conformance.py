"""Run the installed scikit-learn's own test files with truefit's names swapped in.

    python dev.py conformance [pytest arguments]

The run passes if every test that fails is listed in docs/scikit-learn.md, with its reason. This
file is also the pytest plugin that does the swapping.
"""

import os
import re
import sys
from importlib import import_module
from pathlib import Path

import pytest
import sklearn

PACKAGES = ["linear_model", "svm", "metrics"]
FILES = [
    "linear_model/tests/test_base.py",
    "linear_model/tests/test_ridge.py",
    "linear_model/tests/test_logistic.py",
    "linear_model/tests/test_coordinate_descent.py",
    "linear_model/tests/test_sparse_coordinate_descent.py",
    "linear_model/_glm/tests/test_glm.py",
    "svm/tests/test_svm.py",
    "svm/tests/test_sparse.py",
    "svm/tests/test_bounds.py",
    "metrics/tests/test_regression.py",
    "metrics/tests/test_classification.py",
    "metrics/tests/test_ranking.py",
    "metrics/tests/test_common.py",
]
PAGE = Path(__file__).resolve().parents[1] / "docs" / "scikit-learn.md"


def pytest_configure():
    """Replace each shared name in its package, from which scikit-learn's tests import it."""
    homes = {package: import_module(f"sklearn.{package}") for package in PACKAGES}
    for package, theirs in homes.items():
        ours = import_module(f"truefit.{package}")
        for name in set(ours.__all__) & set(theirs.__all__):
            original, replacement = getattr(theirs, name), getattr(ours, name)
            setattr(theirs, name, replacement)
            if name.startswith("d2_"):  # these are imported from their private module
                setattr(sys.modules[original.__module__], name, replacement)
            if hasattr(original, "_get_loss"):  # the GLM tests derive expected values from this
                replacement._get_loss = original._get_loss


def pytest_collection_modifyitems(items):
    """Mark the documented differences as expected failures."""
    excused = set(re.findall(r"`(test_\w+(?:\[[\w-]+\])?)`", PAGE.read_text(encoding="utf-8")))
    for item in items:
        if {item.originalname, item.name} & excused:
            item.add_marker(pytest.mark.xfail(reason="a documented difference"))


if __name__ == "__main__":
    root = Path(sklearn.__file__).parent
    plugins = ["-p", "tests.conformance", "-p", "no:cacheprovider"]
    options = ["-q", "-c", os.devnull, "--rootdir", str(root), "-k", "not array_api"]
    files = [str(root / file) for file in FILES]
    sys.exit(pytest.main([*files, *plugins, *options, *sys.argv[1:]]))
