"""The maxima of one design on a batch of tables."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from madc.arrays import Array, blocks
from madc.fitting.first_guess import first_guesses
from madc.fitting.identifiability import estimable
from madc.fitting.optimiser import FLAT_PIVOT, Summits, Tethers, evaluate, maximise
from madc.model.design import Design
from madc.model.layout import Likelihood

_TASK_VALUES = 4_000_000  # the most starting values that are held at once


@dataclass(frozen=True, eq=False)
class Solution:
    design: Design
    counts: Array
    """Tables x trial types x responses."""
    free: Array
    """1 for each θ that was fitted: one row, or one per table."""
    summits: Summits
    unpenalised: "Solution | None" = None
    """For a fit with Jeffreys's penalty, the maximum-likelihood fit, which says what is undetermined."""

    def __len__(self) -> int:
        return len(self.counts)

    @property
    def theta(self) -> Array:
        return self.summits.theta

    @property
    def penalised(self) -> bool:
        return self.unpenalised is not None

    @cached_property
    def loglik(self) -> Array:
        value = self.summits.value
        if self.penalised:
            value = evaluate(self.design.likelihood, self.counts, np.arange(len(self)), self.theta, self.free)[0]
        return np.where(self.summits.converged, np.minimum(value, 0.0), np.nan)

    def take(self, tables: Array | slice) -> "Solution":
        return replace(
            self,
            counts=self.counts[tables],
            free=self.free[tables] if len(self.free) > 1 else self.free,
            summits=Summits(*(part[tables] for part in self.summits)),
            unpenalised=None if self.unpenalised is None else self.unpenalised.take(tables),
        )

    def expected(self) -> Array:
        return self.design.probabilities(self.theta, seen=self.counts) * self.counts.sum(-1, keepdims=True)

    def simulate(self, repeats: int, generator: np.random.Generator) -> Array:
        """Tables x repeats of tables drawn from the fit, with as many trials of each type, rounded."""
        p = self.design.probabilities(self.theta, seen=self.counts)[:, None]
        trials = np.rint(self.counts.sum(-1)).astype(np.int64)[:, None]
        size = (len(self), repeats, trials.shape[-1])
        return generator.multinomial(trials, p / p.sum(-1, keepdims=True), size).astype(float)

    def starts_near(self, extra: int) -> Array:
        """Tables x starts for a related fit: the estimate, then a few fresh ones if there may be several maxima."""
        terms = self.design.terms
        if terms.concave:
            return self.theta[:, None]
        free = self.free[:, None] > 0
        return np.concatenate([self.theta[:, None], np.where(free, terms.starts[:extra], self.theta[:, None])], 1)

    def safe_starts(self, extra: int) -> Array:
        """`starts_near`, without a lone start at infinity: that is a poor one for a fit whose maximum is not there."""
        terms = self.design.terms
        if not terms.concave:
            return self.starts_near(extra)
        flat = (self.summits.pivot < FLAT_PIVOT)[:, None]
        return np.where(flat & (self.free > 0), terms.starts[0], self.theta)[:, None]

    def refit(self, counts: Array) -> "Solution":
        """Fit tables x repeats of similar tables, as one batch."""
        repeats = counts.shape[1]
        starts = self.safe_starts(3)
        return solve(
            self.design,
            counts.reshape(-1, *counts.shape[2:]),
            jeffreys=self.penalised,
            free=None if self.penalised else np.repeat(self.free, repeats if len(self.free) > 1 else 1, 0),
            starts=np.repeat(starts, repeats if len(self) > 1 else 1, 0),
        )

    def tethered(self, likelihood: Likelihood, tables: Array, starts: Array, tethers: Tethers) -> Summits:
        return best_of(likelihood, self.counts, tables, starts, self.free, self.penalised, tethers)


def solve(
    design: Design,
    counts: Array,
    *,
    jeffreys: bool = False,
    free: Array | None = None,
    starts: Array | None = None,
) -> Solution:
    """Fit each table. `starts` is tables (or 1) x starts x θ; what is not `free` stays at its start."""
    counts, tables = np.ascontiguousarray(counts, float), np.arange(len(counts))
    free = np.ones((1, design.terms.n_parameters)) if free is None else np.ascontiguousarray(free, float)
    thorough = starts is None and not design.terms.concave
    starts = first_guesses(design, counts, free) if starts is None else starts
    plain = Solution(design, counts, free, best_of(design.likelihood, counts, tables, starts, free, False, None))
    if thorough:
        _search_along_options(plain)
        _search_further(plain)
    return penalise(plain, starts) if jeffreys else plain


def penalise(plain: Solution, starts: Array) -> Solution:
    """The fit with Jeffreys's penalty."""
    design, counts, tables = plain.design, plain.counts, np.arange(len(plain))
    # The penalty is a determinant, which a parameter with no trials would send to 0.
    free = plain.free * estimable(design, counts)
    return Solution(design, counts, free, best_of(design.likelihood, counts, tables, starts, free, True, None), plain)


def _search_along_options(solution: Solution) -> None:
    """Climb from each peak of the fits with the options held on a ladder. A free climb can jump a narrow summit."""
    terms, likelihood = solution.design.terms, solution.design.likelihood
    held = terms.owned(*terms.model.options)
    if not held.any():
        return
    rungs = terms.option_ladder
    for block in blocks(len(solution), _TASK_VALUES // rungs.size + 1):
        tables = np.arange(block.start, block.stop)
        each, starts = tables.repeat(len(rungs)), np.tile(rungs, (len(tables), 1))
        profile = maximise(likelihood, solution.counts, each, starts, solution.free * ~held)
        rise = np.diff(profile.value.reshape(len(tables), -1), prepend=-np.inf, append=-np.inf)
        peaks = np.flatnonzero((rise[:, :-1] > 1e-6) & (rise[:, 1:] <= 1e-6))
        found = maximise(likelihood, solution.counts, each[peaks], profile.theta[peaks], solution.free)
        order = np.argsort(found.value)  # where a table has several, the last to be written is the highest
        order = order[(found.converged & (found.value > solution.summits.value[each[peaks]] + 1e-6))[order]]
        for part, better in zip(solution.summits, found, strict=True):
            part[each[peaks[order]]] = better[order]


def _search_further(solution: Solution) -> None:
    """Try distant starts on the tables that fit poorly: only those leave room for a much better maximum."""
    counts, summits, far = solution.counts, solution.summits, solution.design.terms.far_starts
    df = np.maximum(counts.any(2).sum(1) * (counts.shape[2] - 1) - summits.theta.shape[1], 0)
    doubtful = (2 * (perfect_loglik(counts) - summits.value) > df + 2 * np.sqrt(2 * df) + 1e-5) | (
        summits.pivot < FLAT_PIVOT
    )
    tables = np.flatnonzero(doubtful | ~summits.converged)
    if len(tables) and len(far):
        starts = np.concatenate([summits.theta[tables, None], np.broadcast_to(far, (len(tables), *far.shape))], 1)
        found = best_of(solution.design.likelihood, counts, tables, starts, solution.free, False, None)
        for part, better in zip(summits, found, strict=True):
            part[tables] = better


def perfect_loglik(counts: Array) -> Array:
    """Of a model that predicts each table exactly."""
    shares = np.where(counts > 0, counts / np.maximum(counts.sum(-1, keepdims=True), 1e-300), 1)
    return (counts * np.log(shares)).sum((1, 2))


def best_of(
    likelihood: Likelihood,
    counts: Array,
    tables: Array,
    starts: Array,
    free: Array,
    jeffreys: bool,
    tethers: Tethers | None,
) -> Summits:
    """For each task, the highest summit that is reached from its starts."""
    n_tasks, (n_starts, size) = len(tables), starts.shape[1:]
    if n_starts == 1:
        single = starts[:, 0] if len(starts) == n_tasks else starts[:, 0].repeat(n_tasks, 0)
        return maximise(likelihood, counts, tables, single, free, jeffreys=jeffreys, tethers=tethers)
    starts, pieces = np.broadcast_to(starts, (n_tasks, n_starts, size)), []
    step = max(1, _TASK_VALUES // (n_starts * (size + 1)))
    for first in range(0, max(n_tasks, 1), step):
        tasks = np.arange(first, min(first + step, n_tasks))
        each = tasks.repeat(n_starts)
        springs = None if tethers is None else Tethers(*(part[each] for part in np.broadcast_arrays(*tethers)))
        flat = starts[tasks].reshape(len(each), size)
        summits = maximise(likelihood, counts, tables[each], flat, free, jeffreys=jeffreys, tethers=springs)
        # Among equals the first that converged wins, so that rounding does not choose.
        value = np.nan_to_num(summits.value, nan=-np.inf, neginf=-np.inf).reshape(-1, n_starts)
        equal = value >= value.max(1, keepdims=True) - 1e-6
        winners = np.arange(len(tasks)) * n_starts + (equal * (1 + summits.converged.reshape(-1, n_starts))).argmax(1)
        pieces.append([part[winners] for part in summits])
    return Summits(*map(np.concatenate, zip(*pieces, strict=True)))
