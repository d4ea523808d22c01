"""Which labels are alternatives, and what each response code means."""

from difflib import get_close_matches

import numpy as np

from madc import limits
from madc.arrays import Array
from madc.data.cleaning import key
from madc.data.column import Column
from madc.data.options import ReadOptions, several
from madc.data.sheet import Sheet
from madc.data.trial_types import CATCH
from madc.errors import DataError, listing, option
from madc.rules.rule import BOTH, NOGO

CATCH_WORDS = {CATCH}
NOGO_WORDS = {NOGO, "no go", "no-go", "no_go"}
_LIKE_CATCH = {
    "none",
    "absent",
    "blank",
    "noise",
    "nothing",
    "no",
    "null",
    "na",
    "nan",
    "neither",
    "no target",
}
UNKNOWN = -1


def catch_keys(options: ReadOptions) -> set[str]:
    return CATCH_WORDS | {key(code) for code in several(options.catch)}


def found_with_counts(column: Column) -> str:
    tally = column.tally()
    order = np.argsort(-tally, kind="stable")[: np.count_nonzero(tally)]
    labels = column.labels
    return listing(f"{labels[i]!r} ({tally[i]:,})" if labels[i] else f"empty ({tally[i]:,})" for i in order)


def check_alternatives(names: list[str], source: str) -> tuple[str, ...]:
    if len({key(name) for name in names}) < len(names) or any(key(n) in NOGO_WORDS | {CATCH, ""} for n in names):
        raise DataError(
            f"{source}: the alternatives would be {listing(map(repr, names))}. Each needs its own label, other than "
            f"catch and nogo; name the label of trials without a stimulus with {option('catch', 'LABEL')}."
        )
    for name in names:
        if (twin := name.encode().decode("cp1252", "replace")) != name and key(twin) in map(key, names):
            raise DataError(
                f"{source} has both {name!r} and {twin!r}, as when files in UTF-8 and Windows-1252 are joined. Give "
                "madc the separate files, or correct the labels."
            )
    if not names:
        raise DataError(f"{source} has only catch trials. Sensitivity needs trials with a stimulus.")
    if len(names) > limits.ALTERNATIVES:
        raise DataError(
            f"{source} would have {len(names):,} alternatives ({listing(names, most=4)}), and the limit is "
            f"{limits.ALTERNATIVES}. If the stimulus column holds strengths, name it with "
            f"{option('strength', 'COLUMN')}."
        )
    return tuple(names)


def alternatives_of(sheet: Sheet, stimuli: Column, responses: Column, options: ReadOptions) -> tuple[str, ...]:
    """The alternatives when one column says where the stimulus was."""
    if options.alternatives is not None:
        return check_alternatives(several(options.alternatives), sheet.source)
    catch, declared = (
        catch_keys(options),
        {key(name): name for name in several(options.answer) if key(name) != BOTH},
    )
    seen = {key(name): name for name in stimuli.labels if key(name) not in catch | {""}}
    if len(seen.keys() | declared.keys()) == 3:
        seen.pop(BOTH, None)
    alternatives = check_alternatives(list((declared | seen | declared).values()), sheet.source)

    # A label that is really "no stimulus", or a slip of the finger, would pass for one more alternative.
    keys, answered = [key(name) for name in stimuli.labels], {key(code) for code in responses.labels}
    silent = [name for name in seen if name not in answered and name not in declared]
    tally = dict(zip(keys, stimuli.tally().tolist(), strict=True)) if silent else {}
    nogo = {key(code) for code in several(options.nogo)}
    lone = len(silent) == 1 and len(alternatives) > 1 and catch.isdisjoint(keys)
    for name in sorted(seen.keys() - declared.keys()):
        common = [other for other in tally if tally[other] > 10 * tally[name]]
        near = get_close_matches(name, common, 1) if name in silent else []
        if name in _LIKE_CATCH | nogo or (name in silent and (lone or common)):
            guess = f"If it is a slip for {near[0]!r}, correct it. " if near else ""
            raise sheet.refusal(
                options.column("stimulus"),
                stimuli.codes == keys.index(name),
                f"is {seen[name]!r} an alternative? {guess}If it means no stimulus, add {option('catch', seen[name])}. "
                f"If it is one, list them all with {option('alternatives', 'A,B')}. "
                f"The column holds {found_with_counts(stimuli)}.",
            )
    return alternatives


def response_meanings(responses: Column, alternatives: tuple[str, ...], options: ReadOptions) -> Array:
    """For each response code: an alternative's position, m for 'both', m + 1 for NoGo, or UNKNOWN."""
    m = len(alternatives)
    positions = {BOTH: m} | {key(name): k for k, name in enumerate(alternatives)}
    stated = [(code, m + 1) for code in several(options.nogo) + [""] * (options.empty_response == "nogo")]
    for name, codes in options.answer.items():
        if key(name) not in positions:
            raise DataError(f"answer names {name!r}, which is not one of the alternatives: {listing(alternatives)}.")
        stated += [(code, positions[key(name)]) for code in several(codes)]
    meanings: dict[str, int] = {}
    for code, meaning in stated:
        if meanings.setdefault(key(code), meaning) != meaning:
            raise DataError(f"The response code {code!r} is given two meanings. Check the options answer and nogo.")
    # Where stimuli and responses are numbered differently, a label that has its own code is no code itself.
    recoded = {key(name) for name in options.answer if key(name).lstrip("-").isdigit()}
    usual = dict.fromkeys(NOGO_WORDS, m + 1) | {name: k for name, k in positions.items() if name not in recoded}
    if m != 2 and usual.get(BOTH) == m:
        del usual[BOTH]
    return np.array([(usual | meanings).get(key(code), UNKNOWN) for code in responses.labels], np.int8)


def unknown_response(
    sheet: Sheet, responses: Column, meanings: Array, alternatives: tuple[str, ...], options: ReadOptions
) -> DataError:
    name, unknown = options.column("response"), (meanings == UNKNOWN) & (responses.tally() > 0)
    words = np.array(responses.labels, object)[unknown & ~responses.blank]
    if not len(words):
        return sheet.refusal(
            name,
            unknown[responses.codes],
            "the response is empty, which could be a NoGo or an aborted trial. Say which with --empty-response nogo "
            "or --empty-response skip (in Python, empty_response='nogo' or 'skip'). Note that pandas reads the "
            "text None as empty; madc.read on the file itself keeps the two apart.",
        )
    wrong = (unknown & ~responses.blank)[responses.codes]
    code = responses.labels[responses.codes[wrong.argmax()]]
    unheard = [label for k, label in enumerate(alternatives) if k not in meanings] or ["LABEL"]
    return sheet.refusal(
        name,
        wrong,
        f"the response {code!r} is neither an alternative ({listing(alternatives)}) nor NoGo. The column holds "
        f"{found_with_counts(responses)}. Say what each code means with {option('answer', f'{unheard[0]}={code}')} "
        f"or {option('nogo', code)}, or leave such trials out with --where '{sheet.title(name)} != {code}'.",
    )
