"""Goodness of fit, with p values from simulated and refitted tables (Sridharan et al. 2014)."""

import math
from typing import NamedTuple

import numpy as np

from madc.arrays import Array
from madc.fitting.solution import Solution
from madc.progress import tracked
from madc.seeds import generator, require_whole

_ROUND = 200
_MOST = 2000
_SETTLED = 100  # simulated tables that fit worse; then p is known to about a tenth of itself
_CELL_BUDGET = 1_000_000  # cells x starts that the default test refits, past its first round


class Goodness(NamedTuple):
    g: float
    pearson: float
    df: int
    p_value: float
    """Of G. NaN when the model is not testable."""
    pearson_p_value: float
    n_simulations: int

    @property
    def testable(self) -> bool:
        return self.n_simulations > 0

    @property
    def rejected(self) -> bool:
        return self.p_value <= 0.05


def residuals(observed: Array, expected: Array) -> Array:
    return (observed - expected) / np.sqrt(np.maximum(expected, 1e-200))


def statistics(solution: Solution) -> Array:
    """G and Pearson's χ² of each table."""
    counts = solution.counts
    shares = np.where(counts > 0, counts / np.maximum(counts.sum(-1, keepdims=True), 1e-300), 1)
    g = 2 * ((counts * np.log(shares)).sum((1, 2)) - solution.summits.value)
    return np.array([np.maximum(g, 0), (residuals(counts, solution.expected()) ** 2).sum((1, 2))])


def goodness_of_fit(solution: Solution, n_parameters: int, n: int | None, seed: int) -> Goodness:
    if n is not None:
        require_whole("The number of simulations", n, 1)
    trials = solution.counts[0].sum(1)
    df = max(np.count_nonzero(trials) * (solution.counts.shape[2] - 1) - n_parameters, 0)
    observed = statistics(solution) if solution.summits.converged[0] else np.full((2, 1), np.nan)
    # With a type to each trial, G depends on the estimates alone and says nothing of the fit.
    if df == 0 or trials.sum() < 1.5 * np.count_nonzero(trials) or np.isnan(observed).any():
        return Goodness(*observed[:, 0].tolist(), int(df), math.nan, math.nan, 0)  # type: ignore[call-arg]

    # Stopping once enough tables fit worse keeps the test valid (Besag & Clifford 1991).
    affordable = _CELL_BUDGET // (solution.counts.size * solution.starts_near(3).shape[1])
    most = n or min(_MOST, max(_ROUND, affordable // _ROUND * _ROUND))
    worse, done, rounds = np.zeros(2), 0, range(0, most, _ROUND)
    for first in tracked(rounds, len(rounds), "Simulating tables"):
        tables = solution.simulate(min(_ROUND, most - first), generator(seed, first))
        worse += (statistics(solution.refit(tables)) >= observed - 1e-6).sum(1)
        done += tables.shape[1]
        if n is None and worse.min() >= _SETTLED:
            break
    (g, pearson), (p_g, p_pearson) = observed[:, 0].tolist(), ((worse + 1) / (done + 1)).tolist()
    return Goodness(g, pearson, int(df), p_g, p_pearson, done)
