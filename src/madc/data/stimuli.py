"""What each trial showed, in any of the three layouts of stimulus and strength."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from madc.arrays import Array, distinct_rows
from madc.data.cleaning import key
from madc.data.column import Column
from madc.data.options import ReadOptions, several
from madc.data.sheet import Sheet
from madc.data.vocabulary import alternatives_of, catch_keys, check_alternatives, found_with_counts
from madc.errors import DataError, counted, listing, option
from madc.rules.rule import BOTH


class Stimuli(NamedTuple):
    alternatives: tuple[str, ...]
    displays: Array  # distinct displays x alternatives: strengths, 0 for no stimulus
    shown: Array  # each trial's display
    graded: bool
    notes: tuple[str, ...] = ()


def stimulus_columns(sheet: Sheet, options: ReadOptions) -> list[str]:
    """The columns that say what was shown. The first alone says whether anything was, if it is a label."""
    if isinstance(options.strength, Mapping):
        if options.stimulus is not None:
            raise DataError(
                "With a strength column for each alternative, those say what was shown. Leave out stimulus."
            )
        return [sheet.title(name) for name in options.strength.values()]
    if not isinstance(options.strength, str | None):
        raise DataError("For a table of trials, strength is the name of a column, or one name per alternative.")
    graded = options.strength is not None or sheet.has("strength")
    strength = [sheet.title(options.column("strength"))] if graded else []
    if graded and options.stimulus is None and not sheet.has("stimulus"):
        return strength
    remedy = f"Name the column that says where the stimulus was with {option('stimulus', 'COLUMN')}."
    return [sheet.names[sheet.position(options.column("stimulus"), remedy)], *strength]


def by_label(sheet: Sheet, options: ReadOptions) -> bool:
    return not isinstance(options.strength, Mapping) and sheet.has(options.column("stimulus"))


def read_stimuli(sheet: Sheet, responses: Column, options: ReadOptions) -> Stimuli:
    names = stimulus_columns(sheet, options)
    if isinstance(options.strength, Mapping):
        return _by_alternative(sheet, dict(zip(several(options.strength), names, strict=True)), options)
    return (
        _labelled(sheet, names, responses, options) if by_label(sheet, options) else _signed(sheet, names[0], options)
    )


def _magnitudes(sheet: Sheet, name: str, options: ReadOptions) -> Column:
    column = sheet.numbers(name)
    if not options.magnitudes and (negative := column.levels < 0).any():
        wrong = negative[column.codes]
        raise sheet.refusal(
            name,
            wrong,
            f"the strength {column.values[wrong][0]:g} is negative. If only its size matters, as for a change in "
            f"either direction, add {option('magnitudes')}.",
        )
    return Column(column.codes, np.abs(column.levels))


def _by_alternative(sheet: Sheet, names: dict[str, str], options: ReadOptions) -> Stimuli:
    alternatives = check_alternatives(several(options.alternatives) or list(names), sheet.source)
    positions = [key(name) for name in alternatives]
    if stray := [name for name in names if key(name) not in positions]:
        raise DataError(f"strength names {listing(stray)}, and the alternatives are {listing(alternatives)}.")
    columns = {positions.index(key(label)): _magnitudes(sheet, name, options) for label, name in names.items()}
    for name, column in zip(names.values(), columns.values(), strict=True):
        if column.blank.all() and len(columns) > 1:
            raise DataError(f"{sheet.source}: the column {name!r} is empty on all these trials. Is another one meant?")
    shown, example = distinct_rows([column.codes for column in columns.values()], sheet.n_rows)
    displays = np.zeros((len(example), len(alternatives)))
    for k, column in columns.items():
        displays[:, k] = np.nan_to_num(column.take(example).values)
    return Stimuli(alternatives, displays, shown, True)


def _signed(sheet: Sheet, name: str, options: ReadOptions) -> Stimuli:
    column = sheet.numbers(name)
    declared = several(options.alternatives) or several(options.answer)
    if column.blank.any():
        raise sheet.refusal(name, column.blank[column.codes], "the strength is missing. Write 0 for no stimulus.")
    if len(declared) == 1:
        column = _magnitudes(sheet, name, options)
        return Stimuli(check_alternatives(declared, sheet.source), column.levels[:, None], column.codes, True)
    if options.alternatives is None and {key(label) for label in declared} <= {"left", "right"}:
        declared = [next((label for label in declared if key(label) == side), side) for side in ("left", "right")]
    elif len(several(options.alternatives)) != 2:
        raise DataError(
            f"A signed strength has two sides. Name them with {option('alternatives', 'NEGATIVE,POSITIVE')}."
        )
    if column.levels.min() >= 0:
        raise DataError(
            f"{sheet.source} has no column 'stimulus', and {name!r} has no negative values to tell the sides apart. "
            f"Name the column that says where the stimulus was with {option('stimulus', 'COLUMN')}."
        )
    displays = np.maximum(column.levels[:, None] * [-1, 1], 0) + 0.0
    note = f"{name} was read as signed: negative is {declared[0]}, and positive is {declared[1]}."
    return Stimuli(check_alternatives(declared, sheet.source), displays, column.codes, True, (note,))


def _labelled(sheet: Sheet, names: list[str], responses: Column, options: ReadOptions) -> Stimuli:
    labels, catch = sheet.labels(names[0], codes=True), catch_keys(options)
    if labels.blank.any() and "" not in catch:
        raise sheet.refusal(
            names[0],
            labels.blank[labels.codes],
            """the stimulus is empty. If that means a catch trial, add --catch "" (in Python, catch=""). """
            f"""If these rows are no trials, leave them out with --where '{names[0]} != ""'.""",
        )
    alternatives = alternatives_of(sheet, labels, responses, options)
    m = len(alternatives)
    patterns = {BOTH: np.ones(m)} if m == 2 else {}
    patterns |= dict(zip(map(key, alternatives), np.eye(m), strict=True)) | dict.fromkeys(catch, np.zeros(m))
    unknown = np.array([key(name) not in patterns for name in labels.labels])
    if unknown.any():
        raise sheet.refusal(
            names[0],
            unknown[labels.codes],
            f"{labels.values[unknown[labels.codes]][0]!r} is none of the alternatives ({listing(alternatives)}). The "
            f"column holds {found_with_counts(labels)}. For no stimulus, add {option('catch', 'LABEL')}.",
        )
    lit = np.array([patterns[key(name)] for name in labels.labels])
    if len(names) == 1:
        return Stimuli(alternatives, lit, labels.codes, False)

    strengths = _magnitudes(sheet, names[1], options)
    shown, example = distinct_rows([labels.codes, strengths.codes], sheet.n_rows)
    lit, strength = lit[labels.codes[example]], strengths.take(example).values
    if (missing := lit.any(1) & np.isnan(strength)).any():
        raise sheet.refusal(names[1], missing[shown], "a stimulus was shown, and its strength is missing. Fill it in.")
    remarks = {
        "marked as catch had a strength, which was ignored": ~lit.any(1) & (strength > 0),
        "had a stimulus of strength 0, which is no stimulus": lit.any(1) & (strength == 0),
    }
    notes = tuple(f"{counted(int(rows[shown].sum()), 'row')} {text}." for text, rows in remarks.items() if rows.any())
    return Stimuli(alternatives, lit * np.nan_to_num(strength)[:, None], shown, True, notes)
