"""Goodness of fit, with p values from simulated and refitted tables (Sridharan et al. 2014)."""

import math
from typing import NamedTuple

import numpy as np

from madc.arrays import Array, distinct_rows, ranks
from madc.data.column import FEW_VALUES
from madc.data.trial_types import TrialTypes
from madc.fitting.solution import Solution
from madc.progress import tracked
from madc.seeds import generator, require_whole

_SPARSE = 10  # trials of a kind
_THIN = 40  # trials for each parameter
_ROUND = 200
_MOST = 2000
_SETTLED = 100  # simulated tables that fit worse; then p is known to about a tenth of itself
_CELL_BUDGET = 1_000_000  # of work that the default test does past its first round


class Goodness(NamedTuple):
    g: float
    pearson: float
    df: int
    p_value: float
    """Of G. NaN when the model is not testable."""
    pearson_p_value: float
    n_simulations: int
    binned: bool
    """Whether trials with similar strengths or covariates were counted together."""

    @property
    def testable(self) -> bool:
        return self.n_simulations > 0

    @property
    def rejected(self) -> bool:
        return self.p_value <= 0.05


def residuals(observed: Array, expected: Array) -> Array:
    return (observed - expected) / np.sqrt(np.maximum(expected, 1e-200))


def is_thin(trials: Array, n_parameters: int, caution: float = 1.0) -> bool:
    """Whether rows with so many trials are too few for large-sample theory. One long catch row does not make up."""
    rows = trials[trials > 0]
    return len(rows) > 0 and bool(np.median(rows) * len(rows) < caution * _THIN * n_parameters)


def _bins(types: TrialTypes, trials: Array) -> Array | None:
    """For sparse trial types, a coarser kind for each. With a type to each trial, G would say nothing of the fit."""
    columns = [
        column.values.reshape(len(types), -1) if column.numeric else column.codes[:, None]
        for column in types.columns.values()
    ]
    variables = np.hstack([types.strengths, *columns]).T
    continuous = [len(np.unique(values)) > FEW_VALUES for values in variables]
    if trials.sum() >= _SPARSE * np.count_nonzero(trials) or not any(continuous):
        return None
    for n_bins in (4, 2, 1):
        codes = [
            np.searchsorted(np.quantile(values[values != 0], np.arange(1, n_bins) / n_bins), values) + 1
            if many
            else ranks(values)
            for values, many in zip(variables, continuous, strict=True)
        ]
        bins, example = distinct_rows([*codes, *(types.strengths != 0).T], len(types))
        if trials.sum() >= _SPARSE * len(example):
            break
    return bins


def _statistics(solution: Solution, bins: Array | None) -> Array:
    """G and Pearson's χ² of each table."""
    counts, expected = solution.counts, solution.expected()
    if bins is not None:
        order = np.argsort(bins, kind="stable")
        starts = np.flatnonzero(np.diff(bins[order], prepend=-1))
        counts, expected = (np.add.reduceat(table[:, order], starts, 1) for table in (counts, expected))
    g = 2 * (counts * np.log(np.where(counts > 0, counts / np.maximum(expected, 1e-290), 1))).sum((1, 2))
    return np.array([np.maximum(g, 0), (residuals(counts, expected) ** 2).sum((1, 2))])


def goodness_of_fit(solution: Solution, n_parameters: int, n: int | None, seed: int) -> Goodness:
    if n is not None:
        require_whole("The number of simulations", n, 1)
    trials = solution.counts[0].sum(1)
    bins = _bins(solution.design.terms.types.take(solution.design.rows), trials)
    sizes = trials if bins is None else np.bincount(bins, trials)
    n_kinds = int(np.count_nonzero(sizes))
    df = max(n_kinds * (solution.counts.shape[2] - 1) - n_parameters, 0)
    observed = _statistics(solution, bins) if solution.summits.converged[0] else np.full((2, 1), np.nan)
    g, pearson = observed[:, 0].tolist()
    if df == 0 or trials.sum() < 1.5 * n_kinds or math.isnan(g):
        return Goodness(g, pearson, df, math.nan, math.nan, 0, bins is not None)

    # Stopping once enough tables fit worse keeps the test valid (Besag & Clifford 1991).
    affordable = _CELL_BUDGET // (solution.counts.size * solution.starts_near(3).shape[1] ** 2)
    most = n or min(_MOST, max(_ROUND, affordable // _ROUND * _ROUND))
    thin = is_thin(sizes, n_parameters)
    simulated, totals, rounds = np.empty((2, 0)), np.full((2, 1), 1e-9), range(0, most, _ROUND)
    for first in tracked(rounds, len(rounds), "Simulating tables"):
        random = generator(seed, first)
        refits = solution.refit(solution.simulate(min(_ROUND, most - first), random))
        simulated, scale = np.hstack([simulated, _statistics(refits, bins)]), np.ones((2, 1))
        if thin:
            # A fit to few trials is more extreme than the truth, so its tables fit too well. The shortfall is
            # measured by going one step further: from each refit to a table of its own.
            totals += _statistics(refits.refit(refits.simulate(1, random)), bins).sum(1, keepdims=True)
            scale = np.maximum(simulated.sum(1, keepdims=True) / totals, 1)
        worse = (simulated * scale >= observed - 1e-6).sum(1)
        if n is None and worse.min() >= _SETTLED:
            break
    done = simulated.shape[1]
    p_g, p_pearson = ((worse + 1) / (done + 1)).tolist()
    return Goodness(g, pearson, df, p_g, p_pearson, done, bins is not None)
