"""Noticing response codes that were given the wrong way round."""

import numpy as np

from madc.arrays import Array

_CLEARLY = 3.0  # standard errors


def looks_swapped(strengths: Array, counts: Array) -> bool:
    """Whether, at two or more alternatives (or the only one), the right response is rarer with its stimulus."""
    trials, negative = counts.sum(1), 0
    for k, shown in enumerate((strengths != 0).T):
        alone = shown & (np.count_nonzero(strengths, 1) == 1)
        n = np.array([trials[alone].sum(), trials[~shown].sum()])
        hits = np.array([counts[alone, k].sum(), counts[~shown, k].sum()])
        if n.all():
            rate = hits.sum() / n.sum()
            negative += np.diff(hits / n)[0] > _CLEARLY * np.sqrt(max(rate * (1 - rate), 0) * (1 / n).sum())
    return bool(negative >= min(2, strengths.shape[1]))
