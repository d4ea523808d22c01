"""A start for each table, from its own counts. It saves about a third of the optimiser's steps.

Near an ordinary θ each log probability is nearly linear, so a regression on the log counts lands close to the
maximum, as Berkson's minimum logit χ² does. The regression's weights are the same for every table.
A long table starts instead from the fit to a sample of its trial types.
"""

from functools import lru_cache

import numpy as np

from madc.arrays import Array
from madc.compiled import entry, stack
from madc.fitting.identifiability import LONG_TABLE, sampled
from madc.fitting.optimiser import FLAT_PIVOT, maximise
from madc.lanes import WIDTH, gather, lane, lane_numbers, lanes, where
from madc.model.design import Design
from madc.rules.special import log

_FEWEST_TABLES, _MOST_WEIGHTS = 200, 200_000  # beyond these, working out the weights costs more than it saves
_FEWEST_TRIALS, _FARTHEST = 10, 3.0


def first_guesses(design: Design, counts: Array, free: Array) -> Array:
    """Tables (or 1) x starts x θ."""
    starts = design.terms.starts
    if not (design.terms.concave and starts.size and free.all()) or design.likelihood.n_bounds:
        return starts[None]
    if counts.shape[1] > LONG_TABLE:
        sample, tables = counts * sampled(counts.shape[1])[:, None], np.arange(len(counts))
        rough = maximise(design.likelihood, sample, tables, starts.repeat(len(counts), 0), free)
        return np.where((rough.converged & (rough.pivot > FLAT_PIVOT))[:, None], rough.theta, starts)[:, None]
    if len(counts) < _FEWEST_TABLES or counts[0].size * starts.size > _MOST_WEIGHTS:
        return starts[None]
    guesses = np.empty((len(counts), 1, starts.size))
    _guess(counts, starts[0], *_regression(design), guesses)
    return guesses


@lru_cache(maxsize=16)
def _regression(design: Design) -> tuple[Array, Array]:
    """The weights of the log counts in each θ, and the intercepts. A row's number of trials cancels."""
    start = design.terms.starts[:1]
    nudges = 1e-5 * np.eye(start.size)
    log_p = design.probabilities(np.vstack([start, start + nudges, start - nudges]), log=True)
    centre, above, below = np.split(log_p.reshape(len(log_p), -1), [1, 1 + start.size])
    scores = (above - below) / 2e-5
    weighted = scores * np.exp(centre)
    weights = np.linalg.lstsq(weighted @ scores.T, weighted, rcond=1e-6)[0]
    return np.ascontiguousarray(weights.T), -weights @ centre[0]


@entry
def _guess(counts: Array, start: Array, weights: Array, intercepts: Array, guesses: Array) -> None:
    (n_tables, n_rows, n), size = counts.shape, len(start)
    move = stack(size)
    for first in range(0, n_tables, WIDTH):
        first_cell, fewest = min(first + lane_numbers(), n_tables - 1) * (n_rows * n), lanes(np.inf)
        for j in range(size):
            move[j] = intercepts[j]
        for row in range(n_rows):
            trials = lanes(0.0)
            for cell in range(row * n, row * n + n):
                count = gather(counts, first_cell, cell)
                trials, logged = trials + count, log(count + 0.5)
                for j in range(size):
                    move[j] += weights[cell, j] * logged
            fewest = min(fewest, trials)
        for j in range(size):
            move[j] = start[j] + where(fewest < _FEWEST_TRIALS, 0.0, max(-_FARTHEST, min(move[j], _FARTHEST)))
        for number in range(min(WIDTH, n_tables - first)):
            for j in range(size):
                guesses[first + number, 0, j] = lane(move[j], number)
