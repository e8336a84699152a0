"""Rules for constructor parameters, which are checked at `fit`."""

import math
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

from truefit.data.rules import Rule


def one_of(*words: str) -> Rule:
    wording = "a str among {" + ", ".join(map(repr, words)) + "}"
    return Rule(wording, lambda value: isinstance(value, str) and value in words)


def number(interval: str, holds: Callable[[Any], bool]) -> Rule:
    wording = f"a float in the range {interval}"
    return Rule(wording, lambda value: isinstance(value, float | Real) and holds(value))


def whole(least: int) -> Rule:
    wording = f"an int in the range [{least}, inf)"
    return Rule(wording, lambda value: isinstance(value, int | Integral) and int(value) >= least)


NONE = Rule("None", lambda value: value is None)
FLAG = Rule("a bool", lambda value: isinstance(value, bool | np.bool_))
INTEGER = Rule("an int", lambda value: isinstance(value, Integral))
CALLABLE = Rule("a callable", callable)
DICT = Rule("a dict", lambda value: isinstance(value, dict))
SEQUENCE = Rule("an array-like", lambda v: hasattr(v, "__len__") and not isinstance(v, str | dict))
FINITE = number("(-inf, inf)", math.isfinite)
POSITIVE = number("(0.0, inf)", lambda value: 0 < value < math.inf)
NOT_NEGATIVE = number("[0.0, inf)", lambda value: 0 <= value < math.inf)
RATIO = number("[0.0, 1.0]", lambda value: 0 <= value <= 1)
SEED = NONE | whole(0) | Rule("a RandomState", lambda v: isinstance(v, np.random.RandomState))
SPLITS = (
    NONE
    | whole(2)
    | Rule(
        "a splitter or an iterable of splits",
        lambda v: not isinstance(v, str) and (hasattr(v, "split") or hasattr(v, "__iter__")),
    )
)
SCORING = NONE | CALLABLE | Rule("a scorer's name", lambda value: isinstance(value, str))


def check_parameters(estimator: object, rules: Mapping[str, Rule]) -> None:
    for name, rule in rules.items():
        rule.check(type(estimator).__name__, name, getattr(estimator, name))


def refuse_unrouted(names: set[str]) -> None:
    """For extra arguments of `fit` or `score`, while metadata routing is off."""
    if names:
        raise ValueError(
            f"Passing {sorted(names)} is only supported if enable_metadata_routing=True, which "
            "sklearn.set_config sets."
        )
