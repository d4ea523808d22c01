"""Each subject's evidence for a change, as a score, and the change that a set of subjects has in common.

Differences of per-subject estimates are biased near ceiling, by an amount that depends on c, and a group
test mistakes that bias for an effect. The score at the subject's null fit is nearly free of it, and what
is left is measured by simulation and taken away.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from madc.analysis.observer_tests import STIFF
from madc.arrays import Array
from madc.fitting.curvature import fisher_information, pressed_bounds
from madc.fitting.optimiser import Tethers, evaluate
from madc.fitting.solution import Solution
from madc.model.layout import Likelihood
from madc.model.quantities import Quantities

_SIMULATIONS = 4


class Scores(NamedTuple):
    """Subjects x changes."""

    score: Array
    information: Array


@dataclass(frozen=True, eq=False)
class Scorer:
    """For one block of subjects, fitted with every change free."""

    full: Solution
    changes: Quantities

    @cached_property
    def _tethering(self) -> tuple[Likelihood, Array]:
        return self.full.design.reaching(self.changes)

    def _held_at(self, solution: Solution, starts: Array, which: int, values: Array) -> tuple[Solution, Array]:
        """The fit with one change held at some values, and the slope of the log-likelihood there."""
        likelihood, nodes = self._tethering
        summits = solution.tethered(likelihood, np.arange(len(solution)), starts, Tethers(nodes[which], values, STIFF))
        return Solution(solution.design, solution.counts, solution.free, summits), STIFF * (summits.position - values)

    def at(self, values: Array, random: np.random.Generator | None) -> Scores:
        """The scores with each change in turn held at `values`; corrected for bias if there is a generator."""
        full, scores = self.full, Scores(np.empty(values.shape), np.empty(values.shape))
        starts = full.safe_starts(1)
        for which in range(values.shape[1]):
            null, scores.score[:, which] = self._held_at(full, starts, which, values[:, which])
            direction, scores.information[:, which] = self._profile_direction(null, which)
            if random is not None:
                scores.score[:, which] -= self._bias(null, direction, which, values[:, which], random)
        return scores

    def _profile_direction(self, null: Solution, which: int) -> tuple[Array, Array]:
        """How θ moves with one change along its profile, and the information about that change."""
        gradient = self.changes.gradients(null.theta)[:, which] * null.free
        information = np.nan_to_num(fisher_information(null)) * null.free[:, None] * null.free[..., None]
        if null.design.likelihood.n_bounds:
            normals = null.design.bounds.gradients(null.theta) * pressed_bounds(null)[..., None]
            information = information + 1e9 * normals.transpose(0, 2, 1) @ normals
        ridge = 1e-3 + 1e-12 * np.diagonal(information, axis1=1, axis2=2)
        direction = np.linalg.solve(information + np.eye(ridge.shape[1]) * ridge[:, None], gradient[..., None])[..., 0]
        precision = 1 / np.maximum((gradient * direction).sum(1), 1e-12)
        return direction * precision[:, None], precision

    def _bias(self, null: Solution, direction: Array, which: int, values: Array, random: np.random.Generator) -> Array:
        tables, each = null.simulate(_SIMULATIONS, random), np.arange(len(null)).repeat(_SIMULATIONS)
        source = null.take(each)
        simulated = Solution(null.design, tables.reshape(source.counts.shape), source.free, source.summits)
        score = self._held_at(simulated, source.theta[:, None], which, values[each])[1]
        # The score's linear part has a mean of exactly 0, so taking it out removes noise and nothing else.
        likelihood, numbers = null.design.likelihood, np.arange(len(each))
        gradient = evaluate(likelihood, simulated.counts, numbers, source.theta, source.free, information=False)[1]
        return (score - (gradient * direction[each]).sum(1)).reshape(-1, _SIMULATIONS).mean(1)
