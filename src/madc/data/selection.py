"""The option `where`: which rows to keep."""

import operator
import re
from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any, NamedTuple

import numpy as np

from madc.arrays import Array
from madc.data.cleaning import MISSING, as_number, key, rounded
from madc.data.options import several
from madc.data.sheet import Sheet
from madc.errors import DataError, choices

_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_QUOTED = r"""(?:"[^"]*"|'[^']*')"""
_CLAUSE = re.compile(r"\s*(`[^`]+`|[^=!<>]+?)\s*(==|!=|<=|>=|=|<|>)(.*)", re.DOTALL)


class Clause(NamedTuple):
    column: str
    relation: str
    values: list[str]

    def __str__(self) -> str:
        return f"{self.column} {self.relation} {', '.join(value or repr(value) for value in self.values)}"


def parse_where(where: Any) -> list[list[Clause]]:
    """The conditions that must all hold, each as the clauses of which one must."""
    if isinstance(where, Mapping):
        return [[Clause(str(column), "==", several(values) or [""])] for column, values in where.items()]
    conditions = []
    for text in several(where):
        parts = [_split(part, r"\s+or\s+") for part in _split(text, r"\s+and\s+")]
        if len(parts) > 1 and max(map(len, parts)) > 1:
            raise DataError(f"where {text!r} mixes 'and' with 'or'. Give each part that must hold its own --where.")
        conditions += [[_parse(clause) for clause in part] for part in parts]
    return conditions


def _split(text: str, separator: str) -> list[str]:
    """Split outside quotation marks."""
    pieces, start = [], 0
    for match in re.finditer(f"{_QUOTED}|`[^`]*`|({separator})", text):
        if match[1]:
            pieces.append(text[start : match.start()])
            start = match.end()
    return [*pieces, text[start:]]


def _parse(text: str) -> Clause:
    match = _CLAUSE.fullmatch(text)
    values = [value.strip() for value in _split(match[3], ",")] if match else []
    if not match or any(re.search("[=<>]", value) and not re.fullmatch(_QUOTED, value) for value in values):
        raise DataError(
            f"where cannot read {text!r}. Write a column, a comparison and a value, as in 'rt < 2' or "
            "'block == 1, 2'; join whole conditions with 'and' or 'or'."
        )
    values = [value[1:-1] if re.fullmatch(_QUOTED, value) else value for value in values]
    return Clause(match[1].strip("`"), "==" if match[2] == "=" else match[2], values)


def matches(sheet: Sheet, clauses: list[Clause]) -> Array:
    kept = np.zeros(sheet.n_rows, bool)
    for clause in clauses:
        kept |= _in_order(sheet, clause) if clause.relation in _ORDERS else _among(sheet, clause)
    # A NoGo has no reaction time, so trimming slow trials must not quietly take every NoGo with them.
    for clause in (clause for clause in clauses if clause.relation in _ORDERS):
        missing = np.isnan(sheet.numbers(clause.column).values) & ~kept
        if missing.any():
            raise sheet.refusal(
                clause.column,
                missing,
                f"""the value is missing, so '{clause}' does not say whether to keep the row. To keep such rows, as """
                f"""NoGo trials need, write '{clause} or {clause.column} == ""'. To leave them out, write """
                f"""'{clause.column} != "" and {clause}'.""",
            )
    return kept


def _in_order(sheet: Sheet, clause: Clause) -> Array:
    limit = as_number(clause.values[0])
    if limit is None or len(clause.values) > 1:
        raise DataError(f"where '{clause}' needs one number after {clause.relation}, with a decimal point.")
    column = sheet.numbers(clause.column)
    return _ORDERS[clause.relation](column.levels, rounded(np.array(limit)))[column.codes]


def _among(sheet: Sheet, clause: Clause) -> Array:
    column = sheet.labels(clause.column, codes=True)
    keys, wanted = [key(text) for text in column.labels], {key(value) for value in clause.values}
    numeric = all(name in MISSING or as_number(name) is not None for name in keys) and not MISSING.issuperset(keys)
    for value in (value for value in clause.values if key(value) not in (*keys, "")):
        # Leaving out what does not occur is harmless, unless it is a slip for something that does.
        slip = as_number(value) is None and (numeric or get_close_matches(key(value), keys, 1))
        if clause.relation == "==" or slip:
            valid = choices(value, column.labels, "values")
            raise DataError(f"{sheet.source}: where '{clause}' names {value!r}, which no row has. {valid}")
    wanted |= MISSING if numeric and "" in wanted else set()
    return np.array([(name in wanted) == (clause.relation == "==") for name in keys], bool)[column.codes]
