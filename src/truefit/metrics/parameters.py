"""Checks of a metric's options, and its warnings."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Real
from typing import Any, NoReturn

import numpy as np

_silent = ContextVar("silent", default=False)


class InvalidParameterError(ValueError, TypeError):
    """An option has the wrong type or value. Like scikit-learn's, it is both kinds of error."""


def refuse(name: str, expected: str, value: Any) -> NoReturn:
    metric, _ = _entry_point()
    raise InvalidParameterError(
        f"The {name!r} parameter of {metric} must be {expected}. Got {value!r} instead."
    )


def check_choice(name: str, value: Any, choices: tuple[str | None, ...]) -> None:
    if not ((value is None or isinstance(value, str)) and value in choices):
        refuse(name, f"one of {choices}", value)


def check_flag(name: str, value: Any) -> None:
    if not isinstance(value, (bool, np.bool_)):
        refuse(name, "True or False", value)


def check_pos_label(value: Any) -> None:
    if not (value is None or isinstance(value, (int, str, bytes, np.bool_, Real))):
        refuse("pos_label", "one label", value)


def is_number(value: Any) -> bool:
    return isinstance(value, (float, int, Real))  # the first two spare a slow abstract check


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the line that called the metric."""
    if not _silent.get():
        warnings.warn(message, category, stacklevel=_entry_point()[1])


@contextmanager
def silenced() -> Iterator[None]:
    """Keep the metrics from warning, on this thread alone. Warning filters would affect all."""
    token = _silent.set(True)
    try:
        with np.errstate(all="ignore"):
            yield
    finally:
        _silent.reset(token)


def warn_undefined(message: str) -> None:
    """Warn with scikit-learn's class, so that the filters that users have written still apply."""
    from sklearn.exceptions import UndefinedMetricWarning

    warn(message, UndefinedMetricWarning)


def _entry_point() -> tuple[str, int]:
    """The function by which this package was entered, and the stack level of its caller."""
    frame, level = sys._getframe(1), 2
    while frame.f_back and frame.f_back.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    return frame.f_code.co_name, level
