"""Likelihood-ratio tests of a change within one observer, for many observers at once."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from madc.analysis.statistics import chi_square_p, holm
from madc.analysis.variants import BIAS, SENSITIVITY, Variant
from madc.arrays import Array
from madc.fitting.identifiability import degrees_of_freedom
from madc.fitting.optimiser import Tethers
from madc.fitting.solution import Solution, solve
from madc.model.design import Design
from madc.model.terms import C_CHANGE, D_CHANGE

MODELS = {"nothing": (D_CHANGE, C_CHANGE), "d only": (C_CHANGE,), "c only": (D_CHANGE,), "both": ()}
_WITHOUT = {SENSITIVITY: "c only", BIAS: "d only"}
STIFF = 1e8  # a spring that gives way by less than rounding matters


@dataclass(frozen=True, eq=False)
class ObserverTests:
    variant: Variant
    design: Design
    tables: Array

    def _held(self, model: str) -> Array:
        return self.variant.terms.owned(*MODELS[model])

    @cached_property
    def restricted(self) -> dict[str, Solution]:
        return {name: self.variant.fit(self.design, self.tables, self._held(name)) for name in _WITHOUT.values()}

    @cached_property
    def full(self) -> Solution:
        terms = self.variant.terms
        if terms.concave:
            return self.variant.fit(self.design, self.tables)
        # Starting from the restricted fits too makes sure that the full one is no worse.
        fresh = np.broadcast_to(terms.starts[:2], (len(self.tables), 2, terms.n_parameters))
        starts = np.concatenate([*(fit.theta[:, None] for fit in self.restricted.values()), fresh], 1)
        return solve(self.design, self.tables, starts=starts)

    def n_parameters(self, model: str) -> Array:
        everything = np.ones(self.variant.terms.n_parameters, bool)
        return np.subtract(
            *(degrees_of_freedom(self.design, self.tables, mask) for mask in (everything, self._held(model)))
        )

    def loglik(self, model: str) -> Array:
        if model == "nothing":
            return self.variant.fit(self.design, self.tables, self._held(model)).loglik
        return (self.full if model == "both" else self.restricted[model]).loglik

    def aic(self, model: str = "both") -> Array:
        return 2 * self.n_parameters(model) - 2 * self.loglik(model)

    def df(self, aspect: str) -> Array:
        return degrees_of_freedom(self.design, self.tables, self._held(_WITHOUT[aspect]))

    def statistic(self, aspect: str) -> Array:
        return np.maximum(2 * (self.loglik("both") - self.loglik(_WITHOUT[aspect])), 0)

    def p_value(self, aspect: str, df: Array) -> Array:
        """Of a change at any alternative, with the other aspect left free. A fit that failed is no evidence."""
        return chi_square_p(np.nan_to_num(self.statistic(aspect)), df)

    def signed_roots(self, aspect: str, value: float) -> Array:
        """Observers x alternatives: by how many standard errors, by likelihood, each change exceeds `value`."""
        changes = self.variant.changes[aspect]
        likelihood, nodes = self.design.reaching(changes)
        table, which = np.indices((len(self.tables), len(nodes))).reshape(2, -1)
        held = self.full.tethered(
            likelihood, table, self.full.starts_near(2)[table], Tethers(nodes[which], value, STIFF)
        )
        fall = np.maximum(self.full.summits.value[table] - held.value, 0).reshape(len(self.tables), -1)
        return np.sign(changes.values(self.full.theta) - value) * np.sqrt(2 * fall)

    def p_values_by_alternative(self, aspect: str, determined: Array) -> Array:
        return holm(np.where(determined, 2 * special.ndtr(-np.abs(self.signed_roots(aspect, 0.0))), np.nan))
