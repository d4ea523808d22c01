"""The models under which an effect is tested, and which of them the data allow."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from madc.arrays import Array
from madc.data.trial_types import LOCATION, TrialTypes
from madc.errors import ModelError
from madc.fitting.solution import Solution, solve
from madc.model.design import Design
from madc.model.expression import EXP
from madc.model.family import Family, find_cells
from madc.model.model import Model
from madc.model.quantities import Quantities, Run
from madc.model.terms import C_CHANGE, D_CHANGE, GAIN, SEPARATE, SHIFT, Change, Terms, build_terms

MARKER = "in the condition"
SENSITIVITY, BIAS, CENTRED = "sensitivity", "bias", "centred"
_ABOUT_AS_WELL = 6.0  # in AIC
_STARTS = 4

Blocks = Callable[[Terms], Iterable[tuple[Array, Design, Array]]]


@dataclass(frozen=True, eq=False)
class Variant:
    name: str
    terms: Terms
    extends_main: bool = False
    """Whether it contains the main model, and so fits at least as well."""

    @property
    def adds_lapses(self) -> bool:
        return "lapses" in self.name

    @cached_property
    def changes(self) -> dict[str, Quantities]:
        """The changes that it tests, by aspect."""
        families = {SENSITIVITY: self.terms.families[D_CHANGE], BIAS: self.terms.families[C_CHANGE]}
        if self.terms.change is not None and self.terms.change.form == SEPARATE:
            del families[SENSITIVITY]
        return {aspect: Quantities(self.terms.n_parameters, [_run(family)]) for aspect, family in families.items()}

    @cached_property
    def centred(self) -> Quantities:
        """The change in c − mean d / 2 at each alternative."""
        terms, marked = self.terms, self.terms.types.variable(MARKER).values != 0
        places = terms.stimuli(marked)[1]
        present, groups = np.unique(places[1], return_inverse=True)
        d = terms.at(D_CHANGE, places)
        if terms.families[D_CHANGE].kind.logged:
            d = (d.through(EXP) - 1.0) * terms.sensitivity(places, changed=False)
        change = (terms.at(C_CHANGE, places) - d * 0.5).averaged(groups)
        return Quantities(terms.n_parameters, [Run([terms.types.alternatives[k] for k in present], change)])

    def fit(self, design: Design, tables: Array, held: Array | None = None, at: Array | None = None) -> Solution:
        """With the θ that `held` marks kept `at` some values, or else at 0."""
        starts = self.terms.starts[: _STARTS if self.terms.model.curve.concave else 4 * _STARTS]
        if held is None:
            return solve(design, tables, starts=starts[None])
        return solve(design, tables, free=~held[None], starts=np.where(held, 0 if at is None else at, starts)[None])


def _run(family: Family) -> Run:
    names = family.cells.conditions[LOCATION].values.tolist() if family.cells.conditions else ["all"]
    # In a forced choice between two, the second criterion's change is just minus the first's.
    kept = slice(1 if family.size == 1 else None)
    return Run(names[kept], family.values[kept], family.kind.logged)


def variants_of(model: Model, types: TrialTypes, robust: bool) -> list[Variant]:
    """The main model first. `types` has the 0/1 column MARKER."""
    form = SHIFT if model.curve.log_threshold is None else GAIN
    found = [Variant("main", build_terms(model, types, Change(MARKER, form)))]
    if not robust:
        return found
    others: list[tuple[str, dict[str, object], str, bool]] = []
    if "lapse" not in model.options:
        others.append(("uniform lapses", {"lapse": True}, form, True))
        others += [("lapses to NoGo", {"lapse": True, "lapse_to": "nogo"}, form, True)] * (
            not model.decision_rule.forced
        )
    if model.rule in ("detection", "weighted") and len(types.alternatives) > 1:
        rule = "weighted" if model.rule == "detection" else "detection"
        others.append((f"{rule} rule", {"rule": rule}, form, False))
    levels = len(find_cells(types, (LOCATION, "strength"), types.strengths != 0)) / len(types.alternatives)
    if 1 < levels <= 20:
        others.append(("a change in d at each strength", {}, SEPARATE, True))
    for name, settings, change, extends in others:
        try:
            terms = build_terms(model.but(settings), types, Change(MARKER, change))
            Design(terms, np.arange(len(types))).bounds  # noqa: B018 - refuses weights that cannot be known
        except ModelError:  # the variant makes no sense with this model or these trials
            continue
        found.append(Variant(name, terms, extends))
    return found


def plausible(variants: list[Variant], aic: Array) -> Array:
    """Which variants, on the last axis, fit about as well as the best.

    One that contains the main model counts whenever that does: in a group, lapses too rare to pay for
    their parameters in any one subject can still add up to a false effect.
    """
    aic = np.where(np.isnan(aic), np.inf, aic)
    allowed = aic <= aic.min(-1, keepdims=True) + _ABOUT_AS_WELL
    return allowed | (allowed[..., :1] & np.array([variant.extends_main for variant in variants]))


def least_favourable(p: Array, allowed: Array) -> Array:
    """The largest p, over the allowed variants on the last axis. A NaN is no test."""
    return np.fmax.reduce(np.where(allowed, p, np.nan), -1)
