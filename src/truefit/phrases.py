"""Users' names and counts inside a sentence, with no codes that a terminal obeys."""

from collections.abc import Sequence
from typing import Any

_QUOTED_CHARACTERS = 60


def plain(name: object) -> str:
    """A name on one line, with control characters spelt out."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(name))


def shortened(name: object, longest: int) -> str:
    """A plain name without its middle, since long names often differ only at the end."""
    text, tail = plain(name), longest // 2
    return text if len(text) <= longest else f"{text[: longest - tail - 1]}…{text[-tail:]}"


def quoted(name: object) -> str:
    return f'"{shortened(name, _QUOTED_CHARACTERS)}"'


def listed(names: Sequence[Any], most: int = 8) -> str:
    """As in `"a", "b" and "c"`, or `"a", "b" and 7 more`."""
    shown = [quoted(name) for name in names[:most]]
    if len(names) > most:
        shown.append(f"{len(names) - most:,} more")
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
