"""From a sheet with one row per trial or per cell to a dataset."""

import numpy as np

from madc import limits
from madc.arrays import Array, distinct_rows, lookup
from madc.data.cleaning import key, parse_numbers
from madc.data.column import Column
from madc.data.count_arrays import fault
from madc.data.dataset import Account, Dataset
from madc.data.options import ReadOptions, several
from madc.data.relabel import relabelling
from madc.data.selection import matches, parse_where
from madc.data.sheet import Sheet
from madc.data.stimuli import Stimuli, by_label, read_stimuli, stimulus_columns
from madc.data.vocabulary import UNKNOWN, catch_keys, response_meanings, unknown_response
from madc.errors import DataError, listing, option

_COUNT_NAMES = {"n", "counts", "freq", "frequency", "trials", "n_trials", "ntrials", "n_obs", "nobs", "num", "size"}
_NO_COUNTS = """--count "" (in Python, count="")"""


def read_trials(whole: Sheet, options: ReadOptions, files: tuple[str, ...]) -> Dataset:
    remedy = f"Name the column of responses with {option('response', 'COLUMN')}. " + (
        "A typed table of counts needs its labels instead: the same down the side and along the top, or "
        "matched up with "
        "--answer LABEL=CODE, --catch and --nogo."
    )
    roles = {"response": whole.names[whole.position(options.column("response"), remedy)]}
    roles |= {f"stimulus {i}": name for i, name in enumerate(stimulus_columns(whole, options))}
    for role in ("count", "subject", "cue"):
        if getattr(options, role) or (getattr(options, role) is None and whole.has(role)):
            roles[role] = whole.title(options.column(role))

    left_out: list[tuple[str, int]] = []
    sheet, responses = whole, whole.labels(roles["response"], codes=True)

    def leave_out(unwanted: Array, reason: str) -> None:
        nonlocal sheet, responses
        if unwanted.any():
            left_out.append((reason, int(unwanted.sum())))
            sheet, responses = sheet.take(np.flatnonzero(~unwanted)), responses.take(~unwanted)

    if responses.blank.any():
        leave_out(_not_trials(sheet, responses, options), "no stimulus and no response, so not a trial")
    trials, all_responses = sheet, responses
    for clauses in parse_where(options.where):
        leave_out(~matches(sheet, clauses), f"not {' or '.join(map(str, clauses))}")
    if options.empty_response == "skip":
        leave_out(responses.blank[responses.codes], "an empty response")
    if not sheet.n_rows:
        why = f" Left out: {listing(f'{n:,} ({reason})' for reason, n in left_out)}." if left_out else ""
        raise DataError(f"{whole.source} has no trials.{why}")

    stimuli = read_stimuli(sheet, responses.pruned(), options)
    meanings = response_meanings(responses, stimuli.alternatives, options)
    response = lookup(meanings, responses.codes)
    if response.min() == UNKNOWN:
        raise unknown_response(sheet, responses, meanings, stimuli.alternatives, options)
    positions = None
    if options.relabel is not None:
        names, positions = relabelling(sheet, stimuli.alternatives, options)
        stimuli, response = _relabelled(stimuli, response, names, positions)
    if "count" not in roles and options.count is None:
        _refuse_unnamed_counts(sheet, stimuli.shown, response, set(roles.values()))
    count = _counts(sheet, roles["count"]) if "count" in roles else None
    account = Account(whole.source, whole.n_rows, tuple(left_out), whole.notes + stimuli.notes, files=files)
    return Dataset(
        sheet,
        stimuli,
        response,
        count,
        roles,
        account,
        (trials, Column(all_responses.codes, meanings)),
        positions,
    )


def _not_trials(sheet: Sheet, responses: Column, options: ReadOptions) -> Array:
    """Rows such as instructions and pauses, with neither a stimulus nor a response."""
    names, labelled = stimulus_columns(sheet, options), by_label(sheet, options)
    blank_is_catch = "" in catch_keys(options) if labelled else len(names) > 1
    blank_is_nogo = options.empty_response == "nogo" or "" in map(key, several(options.nogo))
    # If empty cells mean both catch and NoGo, only some other column being empty too shows a row to be no trial.
    if blank_is_catch and blank_is_nogo and len([name for name in sheet.names if name]) <= len(names) + 1:
        return np.zeros(sheet.n_rows, bool)
    telling = names[:1] if labelled else names
    positions = range(len(sheet.names)) if blank_is_catch and blank_is_nogo else map(sheet.position, telling)
    empty = responses.blank[responses.codes]
    for position in positions:
        rows = np.flatnonzero(empty)
        column = sheet.fetch(position, rows).pruned()
        empty[rows] = np.array([not text.strip() for text in column.labels], bool)[column.codes]
    return empty


def _refuse_unnamed_counts(sheet: Sheet, shown: Array, response: Array, used: set[str]) -> None:
    """Cells that were taken for single trials would give a d of 0, and a perfect fit."""
    sample = sheet.take(np.arange(min(sheet.n_rows, 5000)))
    cells = np.bincount(distinct_rows([shown[:5000], response[:5000]], sample.n_rows)[0])
    evenly = 4 <= len(cells) == len(set(shown[:5000])) * len(set(response[:5000])) and np.ptp(cells) == 0
    for name in sheet.names:
        if name and name not in used and sheet.names.count(name) == 1 and (evenly or key(name) in _COUNT_NAMES):
            column = sample.raw(name)
            values = parse_numbers(column)[0][column.codes]
            if (values >= 0).all() and len(set(values)) > 2 and not _numbers_the_rows(values, 3):
                raise DataError(
                    f"{sheet.source}: does the column {name!r} hold counts? If each row stands for that many trials, "
                    f"add {option('count', name)}. If each row is one trial, say so with {_NO_COUNTS}."
                )


def _numbers_the_rows(values: Array, least: int) -> bool:
    return len(values) > least and bool(np.mean(np.diff(values) == 1) > 0.8)


def _counts(sheet: Sheet, name: str) -> Array:
    counts = sheet.numbers(name, whole=True).values
    if (wrong := ~((counts >= 0) & (counts <= limits.TRIALS))).any():
        raise sheet.refusal(name, wrong, fault(counts[wrong][0]))
    if _numbers_the_rows(counts, 20):
        raise DataError(
            f"{sheet.source}: the column {name!r} goes up by one on each row, so it seems to number the trials, and "
            f"not to count them. Rename it, or have it ignored with {_NO_COUNTS}."
        )
    if not counts.any():
        raise DataError(f"{sheet.source} has no trials: every count is 0.")
    return counts


def _relabelled(stimuli: Stimuli, response: Array, names: tuple[str, ...], positions: Column) -> tuple[Stimuli, Array]:
    m = len(names)
    shown, example = distinct_rows([stimuli.shown, positions.codes], len(response))
    displays = np.take_along_axis(
        stimuli.displays[stimuli.shown[example]], np.argsort(positions.take(example).values), 1
    )
    answers = np.hstack([positions.levels, np.broadcast_to([m, m + 1], (len(positions.levels), 2))])
    return stimuli._replace(alternatives=names, displays=displays, shown=shown), answers[positions.codes, response]
