"""Printouts as plain data, and their text and HTML forms. Users' words stay text in both."""

import math
import textwrap
from collections.abc import Callable, Sequence
from html import escape
from typing import NamedTuple

from rich.cells import cell_len

from madc.errors import printable

_WIDTH = 100


class Heading(NamedTuple):
    text: str


class Grid(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    words: Sequence[int] = (0,)
    """The columns that hold words, and so are aligned left."""


Document = list[Heading | Grid | str]


def number(value: float, digits: int = 3) -> str:
    if math.isnan(value):
        return "-"
    if value == 0 or 0.1**digits * 10 <= abs(value) < 1e6 or math.isinf(value):
        return f"{value + 0.0:.{digits if abs(value) < 1000 else 0}f}"
    return f"{0:.{digits}f}" if abs(value) < 1e-9 else f"{value:.3g}"


def fixed(value: float, digits: int = 2) -> str:
    return "-" if math.isnan(value) else f"{round(value, digits) + 0.0:.{digits}f}"


def interval(lower: float, upper: float, form: Callable[[float], str] = number) -> str:
    return "-" if math.isnan(lower) and math.isnan(upper) else f"{form(lower)} to {form(upper)}"


def p_value(p: float) -> str:
    if math.isnan(p):
        return "-"
    text = f"{p:.3f}" if p < 0.1 else f"{p:.2f}"
    return "<0.001" if p < 0.001 else f"{p:.4f}" if text == "0.050" else text


def p_statement(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p_value(p)}"


def to_text(document: Document) -> str:
    lines: list[str] = []
    for block in document:
        if isinstance(block, Heading):
            lines += ["", block.text]
        elif isinstance(block, Grid):
            table = [block.header, *block.rows]
            widths = [max(cell_len(row[j]) for row in table) for j in range(len(block.header))]
            for row in table:
                pads = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
                cells = (cell + pads[j] if j in block.words else pads[j] + cell for j, cell in enumerate(row))
                lines.append(("  " + "  ".join(cells)).rstrip())
        else:
            lines += textwrap.wrap(
                block,
                _WIDTH,
                initial_indent="  ",
                subsequent_indent="    ",
                break_long_words=False,
                break_on_hyphens=False,
            )
    return printable("\n".join(lines).strip("\n"))


def to_html(document: Document) -> str:
    parts = []
    for block in document:
        if isinstance(block, Heading):
            parts.append(f"<h4>{escape(block.text)}</h4>")
        elif isinstance(block, Grid):
            rows = "".join(_html_row(row, "td", block.words) for row in block.rows)
            head = _html_row(block.header, "th", block.words)
            parts.append(
                f'<div style="overflow-x:auto"><table><thead>{head}</thead><tbody>{rows}</tbody></table></div>'
            )
        else:
            parts.append(f"<p>{escape(block)}</p>")
    # The classes stop a notebook from reading $...$ in a label as mathematics.
    return f'<div class="madc tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _html_row(cells: Sequence[str], tag: str, words: Sequence[int]) -> str:
    styled = (
        f'<{tag} style="text-align:{"left" if j in words else "right"}">{escape(cell)}</{tag}>'
        for j, cell in enumerate(cells)
    )
    return f"<tr>{''.join(styled)}</tr>"
