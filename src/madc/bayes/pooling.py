"""Partial pooling: which groups nest in which, and which effects vary between them."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from madc.arrays import Array, distinct_rows, independent_columns
from madc.bayes.priors import is_squeezed, unbounded_matrix
from madc.data.column import Column
from madc.errors import ModelError, listing
from madc.model.family import Family
from madc.model.formula import Coding, variables
from madc.model.group_terms import GroupTerm
from madc.model.terms import Terms

_MOST_CORRELATED = 12


class Effects(NamedTuple):
    """Effects of one family that vary together."""

    family: str
    names: list[str]
    directions: Array  # the family's η x effects
    correlated: bool


@dataclass(frozen=True, eq=False)
class Level:
    name: str
    unit: Array
    """For each table, the group that it belongs to at this level."""
    effects: list[Effects]

    @property
    def names(self) -> list[str]:
        return [name for own in self.effects for name in own.names]


def every_effect(family: Family) -> list[Effects]:
    """The default: each of a family's free values varies."""
    name, matrix = family.kind.name, unbounded_matrix(family)
    if family.cells.few:
        kept = independent_columns(matrix.T)
        names, directions = np.array(family.names)[kept].tolist(), np.linalg.inv(matrix[kept])
    else:
        kept = independent_columns(family.by_coefficient.matrix.T)
        names, directions = (
            np.array(family.coefficient_names)[kept].tolist(),
            np.linalg.inv(family.by_coefficient.matrix[kept]),
        )
        directions /= np.abs(matrix @ directions).max(0)
    if len(names) <= _MOST_CORRELATED:
        return [Effects(name, names, directions, True)]
    # Too many correlations to estimate: one common shift stands for them.
    common = np.linalg.lstsq(matrix, np.ones((len(matrix), 1)))[0]
    return [Effects(name, [f"{name}:Intercept"], common, False), Effects(name, names, directions, False)]


def stated_effects(family: Family, term: GroupTerm, forced: bool) -> Effects:
    name, conditions, coding = family.kind.name, family.cells.conditions, Coding(term.formula)
    refusal = ModelError(
        f"What varies between groups needs an average too. Add the terms of ({term.formula[2:]} | ...) to the rest of "
        f"the formula for {name}, and do not fix them."
    )
    if not set(variables(term.formula)) <= conditions.keys() or not family.size:
        raise refusal
    wanted = coding.matrix({key: conditions[key] for key in variables(term.formula)}, len(family.cells))
    # A covariate's effect is per its largest value, so that one prior on the spread suits any units.
    wanted = wanted / np.maximum(np.abs(wanted).max(0), 1e-300)
    directions = np.linalg.lstsq(unbounded_matrix(family), wanted)[0]
    kept = independent_columns(np.where(np.abs(directions) > 1e-9, directions, 0))
    if not (forced and family.is_centred) and not np.allclose(unbounded_matrix(family) @ directions, wanted, atol=1e-6):
        raise refusal
    stem = f"log {name}" if family.kind.logged else f"transformed {name}" if is_squeezed(family) else name
    return Effects(
        name, [f"{stem}:{own}" for own in np.array(coding.terms)[kept]], directions[:, kept], term.correlated
    )


def levels_of(
    terms: Terms, groups: Mapping[str, Column], stated: Mapping[str, list[GroupTerm]], shared: set[str]
) -> list[Level]:
    """Coarsest first. With no group terms, all but the `shared` families vary at each level of `groups` in turn."""
    n_tables, found = len(next(iter(groups.values())).codes) if groups else 1, {}
    if not stated:
        effects = [e for name, f in terms.families.items() if f.size and name not in shared for e in every_effect(f)]
        found = {tuple(groups)[: depth + 1]: list(effects) for depth in range(len(groups))}
    for name, own in stated.items():
        for term in own:
            found.setdefault(term.grouping, []).append(
                stated_effects(terms.families[name], term, terms.model.decision_rule.forced)
            )
    levels = [
        Level(grouping[-1], distinct_rows([groups[name].codes for name in grouping], n_tables)[0], effects)
        for grouping, effects in found.items()
    ]
    levels.sort(key=lambda level: level.unit.max())
    for level in levels:
        if len(set(level.names)) < len(level.names):
            raise ModelError(
                f"An effect is listed twice for {level.name}: {listing(level.names)}. Write it once, or use 0 + ..."
            )
    for coarse, fine in itertools.pairwise(levels):
        if len(distinct_rows([coarse.unit, fine.unit], n_tables)[1]) > fine.unit.max() + 1:
            raise ModelError(
                f"{coarse.name} and {fine.name} are crossed, and only nested groups can be pooled. If each "
                f"{fine.name} belongs to one {coarse.name}, write ({coarse.name}/{fine.name})."
            )
    return [level for level in levels if level.unit.max() > 0 and level.names]
