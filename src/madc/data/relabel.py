"""Labels relative to a cue: on each trial, which alternative takes which new name."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from madc.arrays import Array
from madc.data.cleaning import as_number, key
from madc.data.column import Column, label
from madc.data.options import ReadOptions
from madc.data.sheet import Sheet
from madc.data.vocabulary import check_alternatives, found_with_counts
from madc.errors import DataError, choices, listing, option

_PAIRS = {"cued": ("cued", "uncued"), "hemisphere": ("ipsilateral", "contralateral")}
READY = (*_PAIRS, "ring", "quadrants")
_NO_CUE = {"", "none", "neutral", "no", "nocue", "no cue", "center", "centre"}


def cued_alternatives(sheet: Sheet, name: str, alternatives: tuple[str, ...]) -> Array:
    """Trials x alternatives: 1 where the cue pointed."""
    cues, m = sheet.labels(name, codes=True), len(alternatives)
    meanings = dict.fromkeys(_NO_CUE, np.zeros(m, np.int8)) | dict.fromkeys(("both", "all"), np.ones(m, np.int8))
    meanings |= dict(zip(map(key, alternatives), np.eye(m, dtype=np.int8), strict=True))
    unknown = np.array([key(cue) not in meanings for cue in cues.labels])
    if unknown.any():
        raise sheet.refusal(
            name,
            unknown[cues.codes],
            f"a cue is the label of an alternative ({listing(alternatives)}), or both, or neutral. "
            f"The column holds {found_with_counts(cues)}.",
        )
    return np.array([meanings[key(cue)] for cue in cues.labels])[cues.codes]


def _ready_map(name: str, alternatives: tuple[str, ...], ordered: bool) -> tuple[list[str], dict[str, Array]]:
    m, places = len(alternatives), np.arange(len(alternatives))
    if name not in READY:
        raise DataError(f"There is no ready map {name!r}. {choices(name, READY, 'maps')}")
    needed = {"quadrants": 4, "ring": max(m, 3)}.get(name, 2)
    if m != needed:
        raise DataError(
            f"The map {name!r} does not suit {m} alternatives. Use cued or hemisphere for two, quadrants for four, "
            "ring for three or more, or give your own map."
        )
    if name == "quadrants" and not ordered:
        order = option("alternatives", "UPPER_LEFT,UPPER_RIGHT,LOWER_LEFT,LOWER_RIGHT")
        raise DataError(f"The map quadrants needs to know which label is where. List them with {order}.")
    if name == "ring":
        if not ordered and any(as_number(text) is None for text in alternatives):
            raise DataError(f"The map ring needs the order around it. List it with {option('alternatives', 'A,B,C')}.")
        steps = [
            "cued",
            *("opposite" if 2 * k == m else f"{k if 2 * k < m else k - m:+d}" for k in range(1, m)),
        ]
        return steps, {key(cue): (places - k) % m for k, cue in enumerate(alternatives)}
    # Flipping a bit mirrors left and right, or up and down. A rotation would mix the two sides.
    names = ["cued", "opposite", "ipsilateral", "contralateral"] if m == 4 else list(_PAIRS[name])
    by_mirror = np.array([0, 3, 2, 1] if m == 4 else [0, 1])
    return names, {key(cue): by_mirror[places ^ k] for k, cue in enumerate(alternatives)}


def _own_map(given: Mapping[Any, Any], alternatives: tuple[str, ...]) -> tuple[list[str], dict[str, Array]]:
    names: list[str] = []
    positions = {}
    for cue, renaming in given.items():
        new = {key(old): label(name) for old, name in renaming.items()} if isinstance(renaming, Mapping) else {}
        names = names or list(dict.fromkeys(new.values()))
        if new.keys() != set(map(key, alternatives)) or sorted(new.values()) != sorted(names):
            raise DataError(
                f"The map for the cue {label(cue)!r} must give each alternative ({listing(alternatives)}) a different "
                "new label, from the same set for every cue."
            )
        positions[key(cue)] = np.array([names.index(new[key(old)]) for old in alternatives])
    return names, positions


def relabelling(sheet: Sheet, alternatives: tuple[str, ...], options: ReadOptions) -> tuple[tuple[str, ...], Column]:
    """The new labels, and a column whose levels give each old alternative's new position."""
    name = options.column("cue")
    sheet.position(name, f"Name the column that relabel goes by with {option('cue', 'COLUMN')}.")
    if isinstance(options.relabel, Mapping):
        names, positions = _own_map(options.relabel, alternatives)
    else:
        names, positions = _ready_map(str(options.relabel), alternatives, options.alternatives is not None)
    cues = sheet.labels(name, codes=True)
    unknown = np.array([key(cue) not in positions for cue in cues.labels])
    if unknown.any():
        cue = cues.values[unknown[cues.codes]][0]
        raise sheet.refusal(
            name,
            unknown[cues.codes],
            f"the map has no labels for the cue {cue!r}. The column holds {found_with_counts(cues)}. Leave such "
            f"""trials out with --where '{sheet.title(name)} != "{cue}"', or give your own map.""",
        )
    return check_alternatives(names, sheet.source), Column(
        cues.codes, np.array([positions[key(c)] for c in cues.labels])
    )
