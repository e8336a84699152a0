"""Figures, names and tables as a reader sees them. Users' text stays text."""

import math
from collections.abc import Sequence
from html import escape

Table = Sequence[Sequence[str]]  # the first row heads the columns, and the first column the rows


def figure(value: float) -> str:
    """About three significant digits, and no exponent at everyday sizes."""
    size = abs(value)
    if not math.isfinite(value):
        return "n/a" if math.isnan(value) else str(value)
    if size and not 1e-3 <= size < 1e12:
        return f"{value:.2e}"
    decimals = 0 if size >= 1000 else 1 if size >= 100 else 2 if size >= 10 else 3
    return f"{value:,.{4 if 0 < size < 0.1 else decimals}f}"


def text_table(table: Table) -> str:
    from rich.cells import cell_len

    widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)]

    def line(row: Sequence[str]) -> str:
        pads = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        return "  ".join([row[0] + pads[0], *map(str.__add__, pads[1:], row[1:])]).rstrip()

    return "\n".join(map(line, table))


def html_table(table: Table) -> str:
    def line(row: Sequence[str], tag: str) -> str:
        cells = "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row[1:])
        return f"<tr><th>{escape(row[0])}</th>{cells}</tr>"

    body = "".join(line(row, "td") for row in table[1:])
    return f"<table><thead>{line(table[0], 'th')}</thead><tbody>{body}</tbody></table>"


def html_block(parts: Sequence[str]) -> str:
    """The classes keep a notebook from reading dollar signs as mathematics."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'
