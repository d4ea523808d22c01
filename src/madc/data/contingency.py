"""A table of counts as people type it: stimuli down the side, responses along the top, perhaps with totals."""

from dataclasses import replace

import numpy as np

from madc import limits
from madc.arrays import Array
from madc.data.cleaning import key, parse_numbers
from madc.data.count_arrays import fault
from madc.data.options import ReadOptions, several
from madc.data.sheet import Sheet, from_columns
from madc.data.vocabulary import CATCH_WORDS, NOGO_WORDS, check_alternatives
from madc.errors import DataError

_TOTALS = {"total", "totals", "sum", "all", "n", "grand total"}


def unfolded(sheet: Sheet, options: ReadOptions) -> Sheet | None:
    """The same counts with one row per cell, or None if the sheet is no such table."""
    if sheet.n_rows > 20_000 or len(sheet.names) < 3:
        return None
    cells = [sheet.fetch(j, None) for j in range(len(sheet.names))]
    filled = [j for j, column in enumerate(cells) if not column.blank[column.codes].all()]
    if not filled:
        return None
    side = sheet.position(options.column("stimulus")) if sheet.has(options.column("stimulus")) else filled[0]
    stimuli = np.array(cells[side].labels, object)[cells[side].codes]
    stimulus_keys, names = np.array([key(text) for text in stimuli]), [key(name) for name in sheet.names]
    codes = {key(code) for value in options.answer.values() for code in several(value)}
    if ((codes | set(stimulus_keys)) - _TOTALS - {""}).isdisjoint(names[:side] + names[side + 1 :]):
        return None
    beside = {key(options.column(role)) for role in ("strength", "subject", "cue")}
    if set(stimulus_keys) & (NOGO_WORDS | set(map(key, several(options.nogo)))) and set(names) & CATCH_WORDS:
        raise DataError(f"{sheet.source} has responses down the side. Transpose it, so that each row is a stimulus.")

    if len(both_ways := set(stimulus_keys) & set(names)) > 10 * limits.ALTERNATIVES:  # too many to unfold first
        check_alternatives(sorted(both_ways - NOGO_WORDS - CATCH_WORDS - _TOTALS - {""}), sheet.source)

    used = np.flatnonzero(~np.all([column.blank[column.codes] for column in cells], axis=0))
    table = sheet.take(used)
    others = [j for j in range(len(names)) if j != side and names[j] not in beside and (names[j] or j in filled)]
    remarks = [j for j in others if j in filled and np.isnan(parse_numbers(cells[j])[0]).all()]
    others = [j for j in others if j not in remarks or names[j] in codes | NOGO_WORDS | set(stimulus_keys)]
    responses = [j for j in others if names[j] not in _TOTALS]
    if not responses:
        return None
    is_total = np.isin(stimulus_keys[used], list(_TOTALS))
    counts = np.column_stack([table.numbers(sheet.names[j], whole=True).values for j in responses])
    for j, column in zip(responses, counts.T, strict=True):
        if (wrong := ~(column >= 0) & ~is_total).any():
            raise table.refusal(sheet.names[j], wrong, fault(column[wrong][0]))
        _check_total(table, sheet.names[j], np.where(is_total, column, np.nan), column[~is_total].sum())
    for j in set(others) - set(responses):
        _check_total(table, sheet.names[j], table.numbers(sheet.names[j], whole=True).values, counts.sum(1))

    rows = used[~is_total].repeat(len(responses))
    columns = [
        (options.column("stimulus"), stimuli[rows]),
        (
            options.column("response"),
            np.tile(np.array(sheet.names, object)[responses], np.count_nonzero(~is_total)),
        ),
        (options.column("count"), counts[~is_total].ravel()),
        *((sheet.names[j], cells[j].values[rows]) for j in range(len(names)) if names[j] in beside),
    ]
    note = f"{sheet.source} was read as a table of counts, with each cell as a row; any totals were checked."
    return replace(from_columns(sheet.source, columns, lambda i: sheet.locate(int(rows[i]))), notes=(note,))


def _check_total(table: Sheet, name: str, written: Array, actual: Array) -> None:
    wrong = np.abs(written - actual) > 1e-6 * np.maximum(actual, 1)
    if wrong.any():
        sum_of_cells = np.broadcast_to(actual, wrong.shape)[wrong][0]
        raise table.refusal(
            name,
            wrong,
            (
                f"the total is {written[wrong][0]:g}, but the counts add up to {sum_of_cells:g}. Correct the one "
                "that is wrong."
            ),
        )
