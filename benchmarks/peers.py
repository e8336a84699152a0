"""The same estimator from truefit and from each peer that is installed."""

from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any


@cache
def _packages() -> dict[str, str]:
    packages = {"truefit": "truefit", "scikit-learn": "sklearn"}
    if find_spec("sklearnex") is None:
        print("scikit-learn-intelex is not installed, and is left out.")
        return packages
    return packages | {"intelex": "sklearnex"}


def versions(module: str, name: str) -> dict[str, Any]:
    found = {label: import_module(f"{package}.{module}") for label, package in _packages().items()}
    return {label: getattr(home, name) for label, home in found.items() if hasattr(home, name)}
