"""The terms of a formula that vary by group, as in `~ cued + (1 + cued | mouse/session)`."""

import re
from typing import NamedTuple

from madc.errors import ModelError

_NAME = r"\s*(?:`[^`]+`|[\w.]+)\s*"


class GroupTerm(NamedTuple):
    formula: str
    grouping: tuple[str, ...]
    """The columns that together name a group."""
    correlated: bool = True


def split_formula(formula: str) -> tuple[str, tuple[GroupTerm, ...]]:
    """The part that all share, and the group terms."""
    if "|" not in formula:
        return formula, ()
    shared, terms = [], []
    for piece in _summands(formula.lstrip().removeprefix("~")):
        match = re.fullmatch(rf"\s*\(([^|]+)(\|\|?)({_NAME}(?:[/:]{_NAME})*)\)\s*", piece)
        if (match is None and "|" in piece) or not formula.lstrip().startswith("~"):
            raise ModelError(
                f"The group term in {formula!r} cannot be read. Write it as in '~ cued + (1 + cued | subject)', with "
                "mouse/session for nesting and || for uncorrelated effects."
            )
        if match is None:
            shared.append(piece.strip())
            continue
        grouping: tuple[str, ...] = ()
        for name, joint in re.findall(rf"({_NAME})([/:]?)", match[3]):
            grouping += (name.strip().strip("`"),)
            if joint != ":":
                terms.append(GroupTerm(f"~ {match[1].strip()}", grouping, match[2] == "|"))
    return f"~ {' + '.join(shared) or '1'}", tuple(terms)


def _summands(text: str) -> list[str]:
    pieces, depth = [""], 0
    for token in re.findall(r"`[^`]*`|.", text, re.DOTALL):
        depth += (token == "(") - (token == ")")
        if token == "+" and depth == 0:
            pieces.append("")
        else:
            pieces[-1] += token
    return pieces
