"""Unlabelled arrays of counts: plain tables, batches of them, and the authors' stacked layout."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from madc import limits
from madc.arrays import Array
from madc.data.sheet import Sheet, from_columns
from madc.data.trial_types import CATCH, TrialTypes
from madc.errors import DataError, listing, option
from madc.rules.rule import NOGO

UNLABELLED = "The table had no labels, so its last row was read as catch trials and its last column as NoGo."
NUMBERED = "No strengths were given, so the levels are numbered from 1."


def as_counts(table: Any, source: str = "The table") -> Array:
    """The counts as floats, after checking that they can be counts."""
    try:
        counts = np.asarray(np.ma.filled(table.astype(float), np.nan) if np.ma.isMA(table) else table, float)
    except (TypeError, ValueError):
        lengths = {len(row) for row in table if hasattr(row, "__len__")} if isinstance(table, list | tuple) else set()
        if len(lengths) > 1:
            raise DataError(
                f"{source} is ragged: its rows have {listing(sorted(lengths))} cells. Give every row one count "
                "for each response, with 0 where there were none."
            ) from None
        raise DataError(f"{source} must be a regular array of numbers, a DataFrame or the name of a file.") from None
    if counts.size and not (counts.min() >= 0 and counts.max() <= limits.TRIALS):
        place = np.argwhere(~((counts >= 0) & (counts <= limits.TRIALS)))[0]
        axes = ("table", "row", "column")[-len(place) :] if len(place) else ()
        where = ", ".join(f"{axis} {index + 1}" for axis, index in zip(axes, place, strict=False))
        raise DataError(f"{source}, {where} (counting from 1): {fault(counts[tuple(place)])}")
    return counts


def fault(count: float) -> str:
    if np.isnan(count):
        return "the count is missing. Write 0 where a response was never given."
    if count < 0:
        return f"the count {count:g} is negative. Give the number of trials, 0 or more."
    return f"the count {count:g} is above the limit of {limits.TRIALS:,.0f} trials."


def refuse_proportions(counts: Array, source: str) -> None:
    """Refuse tables x rows x responses if any table's rows add up to one trial at most, in fractions."""
    small = counts[np.einsum("trc->t", counts) <= 1.05 * counts.shape[1]]
    small = small[(small != np.rint(small)).any((1, 2))] if len(small) else small
    if len(small) and (small.sum(2).max(1) <= 1.05).any():
        raise DataError(
            f"{source} holds proportions: no row adds up to more than 1. Multiply each row by its number of "
            "trials, on which all errors and tests depend."
        )


def alternatives_in(shape: tuple[int, ...], other_responses: tuple[str, ...], rule: str) -> tuple[int, int]:
    """The number of alternatives, and of rows, of a table for this rule."""
    n_rows, m = shape[0], shape[1] - len(other_responses)
    allowed = {m + 1} | ({m} if NOGO not in other_responses else set()) | ({4} if len(other_responses) == 2 else set())
    if not 1 <= m <= limits.ALTERNATIVES or n_rows not in allowed:
        columns = listing(["a column for each alternative", *other_responses]).replace("nogo", "one for NoGo")
        raise DataError(
            f"The table has {n_rows} rows and {shape[1]} columns. The {rule} rule takes a row for each of 1 to "
            f"{limits.ALTERNATIVES} alternatives and then one for catch trials (zeros if there were none), and "
            f"{columns}. For other layouts, give a DataFrame with the columns stimulus, response and count."
        )
    return m, n_rows


@cache
def plain_types(m: int, n_rows: int) -> TrialTypes:
    """One row for each alternative, then one for both if there is room, then catch trials if there is room."""
    strengths = np.eye(n_rows, m)
    strengths[m : n_rows - 1] = 1
    return TrialTypes(tuple(str(k + 1) for k in range(m)), strengths)


def is_stacked(counts: Array) -> bool:
    """Whether this is the authors' (m+1) x (m+1) x K array, known by its repeated catch row."""
    if counts.ndim != 3 or counts.shape[0] != counts.shape[1] or counts.shape[0] < 2 or counts.shape[2] < 2:
        return False
    return bool((counts[-1] == counts[-1, :, :1]).all() and counts[-1].any())


def stacked_sheet(counts: Array, strengths: Any, alternatives: Sequence[str], source: str) -> Sheet:
    """One row per cell of an (m+1) x (m+1) table, or of K such tables with their catch row counted once."""
    if counts.ndim not in (2, 3) or counts.shape[0] != counts.shape[1] or counts.shape[0] < 2 or not counts.size:
        raise DataError(
            f"{source} has the shape {counts.shape}. An array of counts is (m+1) x (m+1), or (m+1) x (m+1) x K "
            "for K strengths, with catch trials in the last row and NoGo in the last column."
        )
    graded = counts.ndim == 3 or strengths is not None
    counts = np.atleast_3d(counts)
    m, n_levels = counts.shape[0] - 1, counts.shape[2]
    if (differs := (counts[-1] != counts[-1, :, :1]).any(0)).any():
        k = int(differs.argmax())
        raise DataError(
            f"{source}: the catch rows differ between slices. Slice 1 has {counts[-1, :, 0].tolist()} and slice "
            f"{k + 1} has {counts[-1, :, k].tolist()}. Each slice must repeat the total of all catch trials, "
            "which counts once. If these are separate tables, put the tables first and use fit_many."
        )
    labels = list(alternatives) or [str(k + 1) for k in range(m)]
    if len(labels) != m:
        raise DataError(f"{source} has {m} alternatives, and {option('alternatives', 'A,B')} names {len(labels)}.")
    try:
        levels = np.arange(1.0, n_levels + 1) if strengths is None else np.asarray(strengths, float).squeeze()
        levels = np.broadcast_to(levels, (m, n_levels)) if levels.size >= n_levels else np.empty(-1)
    except ValueError:
        raise DataError(f"{source} has {n_levels} slices, so strength must be {n_levels} numbers.") from None
    row, response, level = np.indices(counts.shape).reshape(3, -1)
    row, response, level = (index[(row < m) | (level == 0)] for index in (row, response, level))
    columns = [
        ("stimulus", np.array([*labels, CATCH], object)[row]),
        ("response", np.array([*labels, NOGO], object)[response]),
        ("count", counts[row, response, level]),
        *[("strength", np.vstack([levels, np.zeros(n_levels)])[row, level])] * graded,
    ]
    sheet = from_columns(source, columns, lambda i: f"{source}, row {row[i] + 1}, slice {level[i] + 1}")
    return replace(sheet, notes=(UNLABELLED, *[NUMBERED] * (graded and strengths is None)))
