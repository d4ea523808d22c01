"""A column as codes into its distinct values, so that cleaning costs one step per value, not per trial."""

import re
from typing import Any, NamedTuple

import numpy as np

from madc.arrays import Array, lookup, tally

FLAG = np.array([0.0, 1.0])  # the levels of a column that says no or yes
FEW_VALUES = 12  # a numeric column with more is a covariate, not a set of conditions


class Column(NamedTuple):
    codes: Array
    levels: Array
    """Floats, where NaN is an empty cell; or strings in an object array, where "" is."""

    @property
    def numeric(self) -> bool:
        return self.levels.dtype != object

    @property
    def values(self) -> Array:
        return self.levels[self.codes]

    @property
    def labels(self) -> list[str]:
        return [label(level) for level in self.levels.tolist()]

    @property
    def blank(self) -> Array:
        """Which levels are empty cells."""
        return np.isnan(self.levels) if self.numeric else self.levels == ""

    def take(self, rows: Any) -> "Column":
        return Column(self.codes[rows], self.levels)

    def tally(self) -> Array:
        return tally(self.codes.ravel(), len(self.levels))

    def pruned(self) -> "Column":
        """Without the levels that no row has."""
        used = np.zeros(len(self.levels), bool)
        used[self.codes[:5000]] = True  # in a long column, that usually settles it
        used = used if used.all() else self.tally() > 0
        return (
            self if used.all() else Column(lookup(np.cumsum(used, dtype=np.int32) - 1, self.codes), self.levels[used])
        )


def code_type(n_levels: int) -> type:
    return np.int8 if n_levels < 100 else np.int32


def numeric_column(values: Array) -> Column:
    levels = np.unique(np.asarray(values, float))
    return Column(np.searchsorted(levels, values), levels)


def label(value: Any) -> str:
    """A value as it appears in names and messages."""
    if isinstance(value, float | np.floating):
        if np.isnan(value):
            return ""
        return str(int(value)) if float(value).is_integer() and abs(float(value)) < 1e18 else f"{value:.12g}"
    return "" if value is None else str(value)


def natural_order(text: str) -> tuple[int, float, list[Any]]:
    """A sorting key that puts numbers in order, and s2 before s10."""
    if re.fullmatch(r"[+-]?\d+(\.\d+)?", text):
        return 0, float(text), [text]
    pieces = re.split(r"([0-9]{1,30})", text.casefold())
    return 1, 0.0, [int(piece) if i % 2 else piece for i, piece in enumerate(pieces)]
