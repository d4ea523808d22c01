"""Tests and estimates of a change across subjects, within them or between two groups of them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from madc.analysis.scores import Scorer, Scores
from madc.analysis.statistics import holm, sign_flip_p, two_sample_p
from madc.analysis.variants import BIAS, CENTRED, SENSITIVITY, Blocks, Variant
from madc.arrays import Array
from madc.fitting.estimates import Estimates
from madc.fitting.identifiability import estimable
from madc.fitting.solution import Solution
from madc.model.design import Design
from madc.model.quantities import Quantities
from madc.model.terms import C_CHANGE, D_CHANGE, PSE_SHIFT
from madc.seeds import generator

_ASPECTS = (SENSITIVITY, BIAS, CENTRED)
_LAPSES = (0.0, 0.01, 0.02, 0.03, 0.045, 0.06, 0.08, 0.1, 0.14, 0.2, 0.3)


class Common(NamedTuple):
    """A change that subjects share, on the scale on which it is fitted, with its error across subjects."""

    estimate: Array
    error: Array
    df: Array

    def limits(self, level: float) -> Array:
        margin = special.stdtrit(self.df, (1 + level) / 2) * self.error
        return np.array([self.estimate - margin, self.estimate + margin])


@dataclass(frozen=True, eq=False)
class Sample:
    """How the subjects of one experiment are arranged. Several experiments alike may follow one another."""

    cluster: Array
    """For each subject, the independent unit that it belongs to, numbered from 0."""
    second: Array | None = None
    """For a condition between subjects: which units are in the second group."""

    def by_unit(self, values: Array) -> Array:
        """From subjects x changes to experiments x changes x units, summing within units and skipping NaN."""
        values = values.reshape(-1, len(self.cluster), values.shape[1]).transpose(0, 2, 1)
        members = np.eye(self.cluster.max() + 1)[self.cluster]
        return np.where(~np.isnan(values) @ members > 0, np.nan_to_num(values) @ members, np.nan)


@dataclass(frozen=True, eq=False)
class GroupTests:
    variant: Variant
    blocks: Blocks
    sample: Sample
    seed: tuple[int, ...]
    _scorers: dict[str, list[Scorer]] = field(default_factory=dict)

    @cached_property
    def fits(self) -> list[tuple[Array, Solution]]:
        """Each block's subjects, and their fits with every change free."""
        blocks, terms = list(self.blocks(self.variant.terms)), self.variant.terms
        if self.sample.second is None:
            return [(members, self.variant.fit(design, tables)) for members, design, tables in blocks]
        # Between groups a subject has no baseline of its own, so its change is from the pooled observer.
        pooled = np.zeros((len(terms.types), len(terms.responses)))
        for _, design, tables in blocks:
            pooled[design.rows] += tables.sum(0)
        pooled += 0.5 * min(1, 20 / len(pooled))  # keeps the reference finite; no estimate is taken from it
        reference = self.variant.fit(
            Design(terms, np.arange(len(pooled))), pooled[None], terms.owned(D_CHANGE, C_CHANGE, PSE_SHIFT)
        )
        base = terms.owned("c", *(kind.name for kind in terms.model.curve.parameters))
        lapse = terms.owned("lapse") & self.variant.adds_lapses
        # A lapse rate for each subject could pass for any difference in d, so a variant's is common to all.
        rates = [terms.families["lapse"].nearest(np.array([[rate]]))[0] for rate in _LAPSES] if lapse.any() else [0]
        tried = [
            [(members, self.variant.fit(design, tables, base | lapse, at)) for members, design, tables in blocks]
            for at in (np.where(lapse, rate, reference.theta[0]) for rate in rates)
        ]
        return max(tried, key=lambda fits: sum(solution.summits.value.sum() for _, solution in fits))

    def gather(self, of_block: Callable[[int, Solution], Array]) -> Array:
        """Something about each subject, in their order."""
        order = np.argsort(np.concatenate([members for members, _ in self.fits]))
        return np.concatenate([of_block(i, solution) for i, (_, solution) in enumerate(self.fits)])[order]

    def changes(self, aspect: str) -> Quantities:
        return self.variant.centred if aspect == CENTRED else self.variant.changes[aspect]

    @cached_property
    def aic(self) -> Array:
        """Summed over each experiment's subjects."""

        def of_block(_: int, solution: Solution) -> Array:
            size = (
                solution.free.sum()
                if self.sample.second is not None
                else estimable(solution.design, solution.counts).sum(1)
            )
            return 2 * size - 2 * solution.summits.value

        return self.gather(of_block).reshape(-1, len(self.sample.cluster)).sum(1)

    def determined(self, aspect: str) -> Array:
        """Subjects x changes."""
        return ~np.isnan(self.gather(lambda _, solution: Estimates(solution, self.changes(aspect)).linked))

    def _scores(self, aspect: str, values: Array, used: Array, stream: int | None) -> Scores:
        """By unit, with each subject's changes held at `values`; corrected for bias if there is a random stream."""
        scorers = self._scorers.setdefault(
            aspect, [Scorer(solution, self.changes(aspect)) for _, solution in self.fits]
        )
        random = None if stream is None else generator(*self.seed, _ASPECTS.index(aspect), stream)
        both = self.gather(lambda i, _: np.stack(scorers[i].at(values[self.fits[i][0]], random), 1))
        return Scores(*(self.sample.by_unit(np.where(used, both[:, i], np.nan)) for i in range(2)))

    def p_values(self, aspect: str, used: Array) -> Array:
        """Experiments x changes: permutation p values, with Holm's correction across alternatives."""
        if self.sample.second is None:
            return holm(sign_flip_p(self._scores(aspect, np.zeros(used.shape), used, 0).score))
        overall = np.nan_to_num(
            self._solved(aspect, used, np.ones((1, len(self.sample.second)), bool))[0], posinf=0, neginf=0
        )
        return holm(
            two_sample_p(self._scores(aspect, np.broadcast_to(overall, used.shape), used, 0).score, self.sample.second)
        )

    def _solved(self, aspect: str, used: Array, sets: Array) -> Array:
        """Sets x changes: where the scores of each set of units sum to 0. For one experiment."""
        own = sets.argmax(0)[self.sample.cluster]
        value = np.zeros((len(sets), used.shape[1]))
        for _ in range(12):
            score, information = (
                sets @ np.nan_to_num(part[0]).T for part in self._scores(aspect, value[own], used, None)
            )
            step = np.clip(score / np.maximum(information, 1e-9), -1, 1)
            value += step
            if np.abs(step).max() < 0.02:
                return value
        return np.where(np.abs(step) < 0.05, value, np.copysign(np.inf, step))

    def common(self, aspect: str, used: Array) -> Common:
        """The average change of one experiment, weighted by precision; between groups, the difference of two."""
        second = self.sample.second
        sets = np.ones((1, self.sample.cluster.max() + 1), bool) if second is None else np.array([~second, second])
        value = self._solved(aspect, used, sets)
        finite = np.nan_to_num(value, posinf=0, neginf=0)
        score, information = (
            part[0].T for part in self._scores(aspect, finite[sets.argmax(0)[self.sample.cluster]], used, 1)
        )
        score, information = np.nan_to_num(score), np.nan_to_num(information)
        n = sets.astype(float) @ (information > 0)
        with np.errstate(all="ignore"):
            total = sets @ information
            step = sets @ score / total
            # A sandwich variance, with each residual enlarged by its leverage because there are few units.
            leverage = information / total[sets.argmax(0)]
            residual = (score - information * step[sets.argmax(0)]) / np.sqrt(1 - leverage)
            variance = np.where((n > 1) & np.isfinite(value), sets @ np.nan_to_num(residual) ** 2 / total**2, np.nan)
            estimate = value + step
            if second is None:
                return Common(estimate[0], np.sqrt(variance[0]), n[0] - 1)
            df = variance.sum(0) ** 2 / (variance**2 / (n - 1)).sum(0)
            return Common(estimate[1] - estimate[0], np.sqrt(variance.sum(0)), df)
