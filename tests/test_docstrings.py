"""Every public name describes exactly its parameters, and its examples give what they show.

A name is public if it is in the `__all__` of a module that `truefit.__all__` leads to. So are a
public class's methods that truefit defines and whose names have no leading underscore.
"""

import doctest
import inspect
from importlib import import_module

import pytest
from numpydoc.docscrape import NumpyDocString

import truefit

_STARS = {inspect.Parameter.VAR_POSITIONAL: "*", inspect.Parameter.VAR_KEYWORD: "**"}


def is_ours(value):
    home = value.__name__ if inspect.ismodule(value) else getattr(value, "__module__", "")
    return home.partition(".")[0] == "truefit"


def public_names(module):
    for name in module.__all__:
        value = getattr(module, name)
        if not is_ours(value):
            continue
        if inspect.ismodule(value):
            yield from public_names(value)
        elif inspect.isfunction(value) or inspect.isclass(value):
            yield f"{module.__name__}.{name}", value


def public_methods(path, owner):
    for name in dir(owner):
        method = None if name.startswith("_") else getattr(owner, name, None)
        if inspect.isroutine(method) and callable(method) and is_ours(method):
            yield f"{path}.{name}", method


def everything_public():
    """Each object once, under the first path that leads to it."""
    # These hold the types of what `truefit.fit`, `evaluate` and `read_table` return.
    homes = {import_module(getattr(truefit, name).__module__.rpartition(".")[0])
             for name in truefit.__all__ if inspect.isfunction(getattr(truefit, name))}  # fmt: skip
    paths = {}
    for module in (*sorted(homes, key=lambda home: home.__name__), truefit):
        for path, value in public_names(module) if hasattr(module, "__all__") else ():
            paths.setdefault(value, path)
            for method_path, method in (
                public_methods(path, value) if inspect.isclass(value) else ()
            ):
                paths.setdefault(getattr(method, "__func__", method), method_path)
    return [pytest.param(value, id=path) for value, path in paths.items()]


PUBLIC = everything_public()


def parameters_of(value):
    if inspect.isclass(value) and not inspect.isfunction(value.__init__):
        return list(getattr(value, "_fields", ()))  # a named tuple's; otherwise it takes none
    parameters = inspect.signature(value).parameters.values()
    return [_STARS.get(p.kind, "") + p.name for p in parameters if p.name not in ("self", "cls")]


def names_in(entries):
    return [name.strip().replace("\\", "") for entry in entries for name in entry.name.split(",")]


def test_the_walk_finds_estimators_metrics_functions_and_methods():
    paths = {case.id for case in PUBLIC}
    assert {"truefit.svm.SVC", "truefit.metrics.f1_score", "truefit.plots.roc"} <= paths
    assert any(path.endswith(".evaluate") for path in paths)
    assert any(path.endswith(".predict") for path in paths)


@pytest.mark.parametrize("value", PUBLIC)
def test_describes_exactly_its_parameters(value):
    """A class of results, which users never construct, may list them as its Attributes."""
    doc = NumpyDocString(inspect.getdoc(value) or "")
    assert doc["Summary"]
    entries = doc["Parameters"] + doc["Other Parameters"]
    expected = parameters_of(value)
    if not entries and inspect.isclass(value) and not hasattr(value, "get_params"):
        entries = [entry for entry in doc["Attributes"] if set(names_in([entry])) & set(expected)]
        expected = [name for name in expected if not name.startswith("_")]
    assert sorted(names_in(entries)) == sorted(expected)
    assert not [entry.name for entry in entries if not entry.desc]


@pytest.mark.parametrize("value", [case for case in PUBLIC if inspect.isfunction(case.values[0])])
def test_describes_what_it_returns(value):
    doc = NumpyDocString(inspect.getdoc(value) or "")
    if value.__annotations__.get("return") not in (None, "None") and parameters_of(value):
        assert doc["Returns"] or doc["Yields"]


@pytest.mark.parametrize(
    "value", [case for case in PUBLIC if ">>>" in (inspect.getdoc(case.values[0]) or "")]
)
def test_examples_give_what_they_show(value, tmp_path, monkeypatch):
    """An example starts with its own object's name defined, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    name = value.__name__
    example = doctest.DocTestParser().get_doctest(inspect.getdoc(value), {name: value}, name, "", 0)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    report = []
    assert not runner.run(example, out=report.append).failed, "".join(report)
