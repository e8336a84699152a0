"""The command, or the Python call, that repeats a fit."""

import os
from dataclasses import fields

from truefit.advice import Option, shell_word
from truefit.model.options import FitOptions
from truefit.tables import ReadOptions


def describe_run(source: object, target: str, options: FitOptions, reading: ReadOptions) -> str:
    """A command, unless a table was given as a frame."""
    given = {"target": target} | _changed(options) | _changed(reading)
    if not (isinstance(source, str | os.PathLike) and isinstance(options.test, str | None)):
        keywords = [f"{name}={_in_python(value)}" for name, value in given.items()]
        return f"truefit.fit({', '.join([_in_python(source), *keywords])})"
    words = ["truefit", "fit", shell_word(os.fspath(source))]
    for name, value in given.items():
        words += [_flag(name, each) for each in (value if isinstance(value, tuple) else [value])]
    return " ".join(words)


def _changed(options: FitOptions | ReadOptions) -> dict[str, object]:
    values = ((field, getattr(options, field.name)) for field in fields(options))
    return {
        field.name: value
        for field, value in values
        if type(value) is not type(field.default) or value != field.default
    }


def _in_python(value: object) -> str:
    if hasattr(value, "columns"):
        return "frame"
    return repr(os.fspath(value) if isinstance(value, os.PathLike) else value)


def _flag(name: str, value: object) -> str:
    if isinstance(value, bool) and name != "positive":  # where True is a class, and no switch
        return Option(name, value).flag
    if isinstance(value, float):
        return Option(name, f"{value:.15g}").flag
    return Option(name, "tab" if value == "\t" else str(value)).flag
