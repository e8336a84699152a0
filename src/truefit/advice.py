"""Sentences that name an option: as a keyword in Python, and as a flag on the command line."""

import re
import shlex
import sys
from dataclasses import dataclass
from typing import Self

from truefit.phrases import plain


def shell_word(text: str) -> str:
    """One argument as it is typed here: for cmd.exe on Windows, and otherwise for a POSIX shell."""
    return _cmd_word(text) if sys.platform == "win32" else shlex.quote(text)


def _cmd_word(text: str) -> str:
    """Quotes hide all from cmd.exe but %NAME%, whose first sign is escaped outside them.

    The program's C runtime then reads "" as a quote, and halves the backslashes before a quote.
    """
    if re.fullmatch(r"[\w+./:\\-]+", text):
        return text
    parts = (re.sub(r'(\\+)(?="|\Z)', r"\1\1", part) for part in re.split("%(?=.*%)", text))
    return "^%".join('"' + part.replace('"', '""') + '"' for part in parts)


@dataclass(frozen=True)
class Option:
    """An option by its name in Python, with the value that is advised, if there is one."""

    name: str
    value: str | float | bool | list[str] | None = None  # a list repeats the flag

    @property
    def keyword(self) -> str:
        return f"{self.name}={'...' if self.value is None else repr(self.value)}"

    @property
    def flag(self) -> str:
        """As it is typed in a shell."""
        name = self.name.replace("_", "-")
        if isinstance(self.value, list):
            return " ".join(Option(self.name, each).flag for each in self.value)
        if self.value is False:
            return f"--no-{name}"
        if self.value is None or self.value is True:
            return f"--{name}"
        text = plain(self.value)
        return f"--{name}{'=' if text.startswith('-') else ' '}{shell_word(text)}"


class Advice(str):
    """Text and options, joined. As a string it shows keywords; `with_flags` shows flags."""

    parts: tuple[str | Option, ...]

    def __new__(cls, *parts: str | Option) -> Self:
        words = (part.keyword if isinstance(part, Option) else part for part in parts)
        advice = super().__new__(cls, "".join(words))
        advice.parts = parts
        return advice

    @property
    def options(self) -> list[Option]:
        return [part for part in self.parts if isinstance(part, Option)]


def overridable(sentence: str, name: str) -> Advice:
    """A guess, with no full stop, and the name of the option that overrides it."""
    return Advice(sentence, " (", Option(name), " overrides).")


def with_flags(message: str | Exception) -> str:
    """A sentence, or an error's message, for the command line. Other text comes back as it is."""
    if isinstance(message, Exception) and message.args and isinstance(message.args[0], Advice):
        message = message.args[0]
    if not isinstance(message, Advice):
        return str(message)
    return "".join(p.flag if isinstance(p, Option) else with_flags(p) for p in message.parts)
