"""From a named condition to the trials that it marks, and how they fall among subjects."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from madc.analysis.group_tests import Sample
from madc.analysis.observer_tests import ObserverTests
from madc.analysis.variants import MARKER, Variant
from madc.arrays import Array
from madc.data.cleaning import key
from madc.data.column import FLAG, Column
from madc.data.dataset import Account, Dataset
from madc.data.options import several
from madc.data.tabulate import Tabulation
from madc.data.trial_types import CHOSEN_LAST, CUED, LOCATION, STRENGTH, TrialTypes
from madc.errors import DataError, ModelError, choices, listing, option
from madc.fitting.study import blocks, count_for
from madc.model.design import Design
from madc.model.formula import variables
from madc.model.model import Model
from madc.model.terms import Terms

_OF_ALTERNATIVES = {CUED: ("uncued", "cued"), CHOSEN_LAST: ("not chosen last", "chosen last")}
_BASELINES = {"off", "no", "false", "none", "control", "ctrl", "baseline", "pre", "before", "sham", "saline"}
_BASELINES |= {"vehicle", "placebo", "wt", "wildtype", "wild type", "wild-type", "healthy", "neutral"}


@dataclass(frozen=True, eq=False)
class Contrast:
    """Counts by subject, on trial types with the 0/1 column MARKER."""

    data: Dataset
    condition: str
    levels: tuple[str, str]
    table: Tabulation
    counts: Array
    sample: Sample | None
    subjects: list[str]

    def account(self, model: Model) -> Account:
        pooled = self.data.pooled_over(tuple(self.table.groups), (*model.variables, self.condition))
        return self.data.account._replace(pooled_over=pooled)

    def blocks(self, terms: Terms) -> list[tuple[Array, Design, Array]]:
        return list(blocks(terms, self.table, self.counts))

    def observer_tests(self, variants: list[Variant]) -> list[ObserverTests]:
        return [ObserverTests(variant, *self.blocks(variant.terms)[0][1:]) for variant in variants]


def marked(types: TrialTypes, condition: str, second: str) -> TrialTypes:
    column = types.columns[condition]
    chosen = column.levels != 0 if condition in _OF_ALTERNATIVES else np.array(column.labels) == second
    return replace(types, columns=types.columns | {MARKER: Column(chosen.astype(np.int8)[column.codes], FLAG)})


def marked_everywhere(types: TrialTypes) -> TrialTypes:
    """For a condition between subjects, where all of a subject's trials differ from the pooled observer's."""
    return replace(types, columns=types.columns | {MARKER: Column(np.ones(len(types), np.int8), FLAG)})


def two_levels(condition: str, found: list[str], wanted: Sequence[Any] | None) -> tuple[str, str]:
    """The baseline and the level that is compared with it."""
    if condition in _OF_ALTERNATIVES:
        return _OF_ALTERNATIVES[condition]
    spelled = {key(level): level for level in found}
    if wanted is None and len(found) == 2:
        first, second = sorted(found, key=lambda level: key(level) not in _BASELINES)
        return first, second
    names = several(wanted)
    if len(set(map(key, names))) != 2 or len(names) != 2:
        advice = f"Name exactly two to compare, with {option('levels', 'BASELINE,OTHER')}." if len(found) > 1 else ""
        raise DataError(
            f"An effect compares two values of {condition}, and it has {len(found)}: {listing(found)}. {advice}".strip()
        )
    for name in names:
        if key(name) not in spelled:
            raise DataError(f"{condition} is never {name!r}. {choices(name, found, 'values')}")
    return spelled[key(names[0])], spelled[key(names[1])]


def check_model(model: Model, condition: str) -> None:
    if condition in (LOCATION, STRENGTH):
        raise ModelError(
            f"The condition cannot be {condition}. To compare alternatives, use fit with a contrast, or compare."
        )
    for kind in model.parameters[: len(model.curve.parameters) + 1]:
        if key(condition) in map(key, variables(kind.formula)):
            raise ModelError(f"effect adds {condition} to the model itself. Take it out of {kind.name} {kind.formula}.")


def contrast_of(
    data: Dataset, model: Model, condition: str, levels: Sequence[Any] | None, cluster: str | None
) -> Contrast:
    check_model(model, condition)
    column = data.variable(condition, (data.subject,) if data.subject else ())
    names = two_levels(condition, column.labels, levels)
    if condition not in _OF_ALTERNATIVES:
        data = data.keeping(
            np.isin(column.labels, names)[column.codes], f"{condition} is neither {names[0]} nor {names[1]}"
        )
    if cluster is not None and data.subject is None:
        raise DataError(
            f"cluster groups subjects or recordings, so name those too, with {option('subject', 'COLUMN')}."
        )
    by = tuple(dict.fromkeys(data.column_for(name) for name in (cluster, data.subject) if name))
    table, counts = count_for(model, data, by, also=condition)
    table = replace(table, types=marked(table.types, condition, names[1]))
    subjects = [" ".join(words) for words in zip(*(column.values for column in table.groups.values()), strict=True)]
    if table.n_groups == 1:
        return Contrast(data, condition, names, table, counts, None, subjects)

    units = table.groups[by[0]].pruned().codes
    flags = table.types.columns[MARKER].codes.reshape(len(table.types), -1)[table.row]
    has = [np.bincount(table.group, (flags == side).any(1) * counts.sum(1)) > 0 for side in (0, 1)]
    if (has[0] & has[1]).any():
        return Contrast(data, condition, names, table, counts, Sample(units), subjects)
    second = np.bincount(units, has[1]) > 0
    if (second & (np.bincount(units, has[0]) > 0)).any():
        raise DataError(
            f"Each {data.subject} has one value of {condition}, but a {by[0]} can have both. Make {by[0]} the subject "
            f"with {option('subject', by[0])}, and leave out cluster."
        )
    table = replace(table, types=marked_everywhere(table.types))
    return Contrast(data, condition, names, table, counts, Sample(units, second), subjects)
