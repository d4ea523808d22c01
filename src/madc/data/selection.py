"""The option `where`: which rows to keep."""

import operator
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from madc.arrays import Array
from madc.data.cleaning import as_number, key, rounded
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


def parse_where(where: Any) -> list[Clause]:
    if isinstance(where, Mapping):
        return [Clause(str(column), "==", several(values) or [""]) for column, values in where.items()]
    return [_parse(part) for text in several(where) for part in _split(text, r"\s+and\s+")]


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
            "'block == 1, 2'; join conditions with 'and'."
        )
    values = [value[1:-1] if re.fullmatch(_QUOTED, value) else value for value in values]
    return Clause(match[1].strip("`"), "==" if match[2] == "=" else match[2], values)


def matches(sheet: Sheet, clause: Clause) -> Array:
    if clause.relation in _ORDERS:
        limit = as_number(clause.values[0])
        if limit is None or len(clause.values) > 1:
            raise DataError(f"where '{clause}' needs one number after {clause.relation}, with a decimal point.")
        column = sheet.numbers(clause.column)
        return _ORDERS[clause.relation](column.levels, rounded(np.array(limit)))[column.codes]
    column = sheet.labels(clause.column, codes=True)
    keys, wanted = [key(text) for text in column.labels], [key(value) for value in clause.values]
    for value in clause.values if clause.relation == "==" else ():
        if key(value) not in keys:
            valid = choices(value, column.labels, "values")
            raise DataError(f"{sheet.source}: where '{clause}' names {value!r}, which no row has. {valid}")
    return np.array([(name in wanted) == (clause.relation == "==") for name in keys], bool)[column.codes]
