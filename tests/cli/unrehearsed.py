"""Print the compiled code that `truefit compile` misses: `python -m tests.cli.unrehearsed`.

It needs a process in which nothing else has run. A function counts as used whether it was compiled
or loaded, so a warm cache hides nothing.
"""

import gc
import importlib
import inspect
import sys
import warnings
from pathlib import Path
from types import FunctionType

import numpy as np
import pandas as pd
from numba.core.dispatcher import Dispatcher
from scipy import sparse
from sklearn.base import BaseEstimator, is_classifier

import truefit
from truefit.cli.rehearsals import REHEARSALS
from truefit.compute.cache import CodeCache, writes


def compiled_functions():
    root = Path(truefit.__file__).parent
    for path in root.rglob("*.py"):
        if "compiled(" in path.read_text(encoding="utf-8"):
            name = ".".join(path.relative_to(root.parent).with_suffix("").parts)
            for value in vars(importlib.import_module(name)).values():
                if isinstance(value, Dispatcher) and isinstance(value._cache, CodeCache):
                    yield value


def named_in(function):
    """The globals that it mentions, with the attributes of those that are modules."""
    codes = [function.__code__]
    for code in codes:
        codes += filter(inspect.iscode, code.co_consts)
    names = {name for code in codes for name in code.co_names}
    values = [function.__globals__.get(name) for name in names]
    return values + [vars(m).get(name) for m in filter(inspect.ismodule, values) for name in names]


def is_ours(value):
    return type(value) is FunctionType and str(value.__module__).startswith("truefit.")


def called_from_python(dispatchers):
    """The others' code is part of their callers', and is not loaded apart."""
    in_compiled_code = [dispatcher.py_func for dispatcher in dispatchers]
    for function in in_compiled_code:
        callees = (getattr(value, "py_func", value) for value in named_in(function))
        in_compiled_code += set(filter(is_ours, callees)).difference(in_compiled_code)
    plain = set(filter(is_ours, gc.get_objects())).difference(in_compiled_code)
    return {value for each in plain for value in named_in(each) if isinstance(value, Dispatcher)}


def read_only(array):
    array.setflags(write=False)
    return array


def other_inputs():
    """X, a quantity and weights, in forms that no rehearsal has."""
    rng = np.random.default_rng(1)
    X = rng.normal(size=(90, 5))
    y = np.exp(X[:, 0] / 2 + rng.normal(size=90) / 4)
    weights = rng.integers(1, 4, 90)
    long_indices = sparse.csr_matrix(np.where(X > 1, X, 0))
    long_indices.indices = long_indices.indices.astype(np.int64)
    long_indices.indptr = long_indices.indptr.astype(np.int64)
    yield read_only(np.asfortranarray(X, np.float32)), read_only(y.astype(np.float32)), weights
    yield pd.DataFrame(X).astype({1: int, 2: np.float32}), pd.Series(y), read_only(weights / 2)
    yield X[::-1, ::2], y[::-1], (weights / 2)[::-1]
    yield long_indices, y, None
    yield sparse.csc_array(X.astype(np.float32)), read_only(y.copy()), weights


def with_other_numbers(model):
    """An integer or a float32 in place of each float, as users also pass them."""
    floats = {name: value for name, value in model.get_params().items() if type(value) is float}
    return model.set_params(
        **{name: int(x) if x.is_integer() else np.float32(x) for name, x in floats.items()}
    )


def use_every_estimator():
    packages = [truefit.additive, truefit.linear_model, truefit.svm]
    named = [getattr(package, name) for package in packages for name in package.__all__]
    kinds = [kind for kind in named if inspect.isclass(kind) and issubclass(kind, BaseEstimator)]
    for kind in (kind for kind in kinds if kind.__module__.startswith("truefit.")):
        for X, y, weights in other_inputs():
            model = with_other_numbers(kind())
            if sparse.issparse(X) and not model.__sklearn_tags__().input_tags.sparse:
                continue
            target = y > 1 if is_classifier(model) else y
            model.fit(X, target, sample_weight=weights).predict(X)


def use_every_metric():
    for _, y, weights in other_inputs():
        arguments = {
            "values": (y, y[::-1]),
            "labels": (y > 1, (y > 2).astype(np.uint8)),
            "scores": (y > 1, y),
            "probabilities": (y > 1, y / (1 + y)),
        }
        options = {"sample_weight": weights, "beta": 2.0, "threshold": 1.0}
        for metric in truefit.metrics.CATALOGUE.values():
            taken = options.keys() & inspect.signature(metric.function).parameters
            metric.function(*arguments[metric.takes], **{name: options[name] for name in taken})


def report(fault, function, detail=""):
    print(f"{fault}: {function.__module__}.{function.__name__} {detail}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for rehearse in REHEARSALS.values():
        rehearse()
    rehearsed = {dispatcher: dispatcher.signatures for dispatcher in compiled_functions()}
    entries = called_from_python(rehearsed)
    use_every_estimator()
    use_every_metric()
    for dispatcher, signatures in rehearsed.items():
        if dispatcher in entries and not signatures:
            report("never reached", dispatcher.py_func)
        for signature in dispatcher.signatures[len(signatures) :]:
            report("never given these types", dispatcher.py_func, signature)
    sys.exit("\n".join(writes.failures) or None)
