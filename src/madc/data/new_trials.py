"""Trial types that are described, not observed: for predictions, and for experiments still to be run."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from madc.arrays import Array
from madc.data.cleaning import key
from madc.data.column import FLAG, Column, numeric_column
from madc.data.read import read
from madc.data.trial_types import CATCH, CHOSEN_LAST, CUED, TrialTypes
from madc.errors import DataError, choices
from madc.rules.rule import BOTH, NOGO


def types_of(frame: pd.DataFrame, alternatives: Sequence[str], conditions: Sequence[str]) -> TrialTypes:
    """One trial type for each row of a frame like those of `as_frame`."""
    own = {name: f"strength_{name}" for name in alternatives if f"strength_{name}" in frame}
    data = read(frame.assign(response=NOGO), strength=own or None, alternatives=alternatives, count="")
    columns = {}
    for name in conditions:
        if name == CHOSEN_LAST:
            last = data.sheet.labels(name, codes=True).values
            columns[name] = Column((last[:, None] == np.array(alternatives)).astype(np.int8), FLAG)
        else:
            columns[name] = data.variable(name)
    return TrialTypes(data.alternatives, data.stimuli.displays[data.stimuli.shown], data.stimuli.graded, columns)


def as_frame(types: TrialTypes) -> pd.DataFrame:
    """The standard columns; or, if stimuli of given strengths appear together, a strength column for each."""
    lit = types.strengths != 0
    columns: dict[str, Any] = {}
    if lit.sum(1).max() > 1 and (types.graded or len(types.alternatives) > 2):
        columns |= {f"strength_{name}": types.strengths[:, k] for k, name in enumerate(types.alternatives)}
    else:
        columns["stimulus"] = _named(lit, types.alternatives, CATCH)
        columns |= {"strength": types.strengths.sum(1)} if types.graded else {}
    for name, column in types.columns.items():
        values = column.values
        if column.codes.ndim == 2:
            values = _named(values != 0, types.alternatives, "neutral" if name == CUED else "none")
        elif column.numeric and (column.levels == np.rint(column.levels)).all():
            values = values.astype(np.int64)
        columns["cue" if name == CUED else name] = values
    return pd.DataFrame(columns)


def _named(marked: Array, alternatives: Sequence[str], none: str) -> Array:
    m, count = len(alternatives), marked.sum(1)
    return np.array([*alternatives, BOTH, none], object)[
        np.select([count == 0, count > 1], [m + 1, m], marked.argmax(1))
    ]


def recoded(name: str, values: Array, like: Column) -> Column:
    """New values of a variable, in the levels that it was fitted with."""
    if like.numeric:
        try:
            return numeric_column(values)
        except ValueError:
            raise DataError(f"{name} was fitted as numbers, so it cannot be {values.flat[0]!r}.") from None
    levels = {key(level): i for i, level in enumerate(like.levels)}
    for value in values:
        if key(value) not in levels:
            raise DataError(f"The fit had no trials with {name} = {value!r}. {choices(value, like.levels, 'values')}")
    return Column(np.array([levels[key(value)] for value in values]), like.levels)


def appended(types: TrialTypes, more: TrialTypes) -> TrialTypes:
    columns = {
        name: recoded(name, np.concatenate([column.values, more.columns[name].values]), column)
        for name, column in types.columns.items()
    }
    return TrialTypes(types.alternatives, np.vstack([types.strengths, more.strengths]), types.graded, columns)
