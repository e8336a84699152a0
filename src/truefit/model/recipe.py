"""The command, or the Python call, that repeats a fit."""

import os
import shlex
from dataclasses import fields
from typing import Any

from truefit.model.options import FitOptions
from truefit.tables import ReadOptions


def describe_run(source: Any, target: str, options: FitOptions, reading: ReadOptions) -> str:
    given = _changed(options) | _changed(reading)
    if not (isinstance(source, str | os.PathLike) and isinstance(given.get("test", ""), str)):
        keywords = "".join(f", {name}={_in_python(value)}" for name, value in given.items())
        return f"truefit.fit({_in_python(source)}, target={target!r}{keywords})"
    words = ["truefit", "fit", shlex.quote(os.fspath(source)), _flag("target", target)]
    for name, value in given.items():
        words += [_flag(name, each) for each in (value if isinstance(value, tuple) else [value])]
    return " ".join(words)


def _changed(options: FitOptions | ReadOptions) -> dict[str, Any]:
    values = ((field, getattr(options, field.name)) for field in fields(options))
    return {
        field.name: value
        for field, value in values
        if type(value) is not type(field.default) or value != field.default
    }


def _in_python(value: Any) -> str:
    if hasattr(value, "columns"):
        return "frame"
    return repr(os.fspath(value) if isinstance(value, os.PathLike) else value)


def _flag(name: str, value: Any) -> str:
    flag = name.replace("_", "-")
    if isinstance(value, bool) and name != "positive":
        return f"--{flag}" if value else f"--no-{flag}"
    text = f"{value:.15g}" if isinstance(value, float) else "tab" if value == "\t" else str(value)
    return f"--{flag}{'=' if text.startswith('-') else ' '}{shlex.quote(text)}"
