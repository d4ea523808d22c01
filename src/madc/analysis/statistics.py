"""General statistics that the analyses share. Each works on many experiments at once."""

from functools import cache
from itertools import combinations
from math import comb

import numpy as np
from scipy import special

from madc.arrays import Array
from madc.seeds import generator

_SHUFFLES = 8192  # up to this many rearrangements are all tried; past it, as many are drawn


def chi_square_p(statistic: Array | float, df: Array | int) -> Array:
    """NaN where there is nothing to test."""
    return np.where(np.asarray(df) > 0, special.chdtrc(np.maximum(df, 1), np.maximum(statistic, 0)), np.nan)


def akaike_weights(criteria: Array) -> Array:
    with np.errstate(invalid="ignore"):
        weights = np.exp(-0.5 * (criteria - criteria.min(-1, keepdims=True)))
    return weights / weights.sum(-1, keepdims=True)


def holm(p: Array) -> Array:
    """Holm's (1979) adjustment along the last axis. A NaN is no test."""
    order = np.argsort(p, -1)
    remaining = np.count_nonzero(~np.isnan(p), -1, keepdims=True) - np.arange(p.shape[-1])
    adjusted = np.minimum(np.maximum.accumulate(np.take_along_axis(p, order, -1) * remaining, -1), 1)
    return np.take_along_axis(adjusted, np.argsort(order, -1), -1)


@cache
def _signs(n: int) -> Array:
    """Rows of ±1, the first all +1. Mirror images test alike, so one of each pair is enough."""
    if 2 ** (n - 1) <= _SHUFFLES:
        return 1.0 - 2 * (np.arange(2 ** (n - 1))[:, None] >> np.arange(n) & 1)
    return np.vstack([np.ones(n), generator(0, n).choice([-1.0, 1.0], (_SHUFFLES - 1, n))])


def sign_flip_p(scores: Array) -> Array:
    """Two-sided p that scores, with units on the last axis, are centred on 0. A NaN is left out."""
    flat, signs = np.nan_to_num(scores).reshape(-1, scores.shape[-1]), _signs(scores.shape[-1])
    p = np.empty(len(flat))
    for first in range(0, len(flat), 16):
        sums = np.abs(flat[first : first + 16] @ signs.T)
        p[first : first + 16] = np.count_nonzero(sums >= sums[:, :1] * (1 - 1e-9), axis=1) / len(signs)
    return np.where(np.isnan(scores).all(-1), np.nan, p.reshape(scores.shape[:-1]))


def two_sample_p(scores: Array, second: Array) -> Array:
    """Two-sided p that the units marked `second` differ from the rest, by permuting Welch's t."""
    n, k = len(second), int(second.sum())
    if comb(n, k) <= _SHUFFLES:
        labels = np.array([np.isin(np.arange(n), chosen) for chosen in combinations(range(n), k)])
    else:
        labels = generator(0, n, k).permuted(np.tile(second, (_SHUFFLES - 1, 1)), axis=1)
        labels = np.vstack([second, labels])
    labels, present, values = (
        np.vstack([second, labels]).T.astype(float),
        ~np.isnan(scores),
        np.nan_to_num(scores),
    )
    means, variances = [], []
    with np.errstate(all="ignore"):
        for side in (labels, 1 - labels):
            size = present @ side
            means.append(values @ side / size)
            variances.append(np.maximum(values**2 @ side / size - means[-1] ** 2, 1e-24) / (size - 1))
        t = np.abs(means[0] - means[1]) / np.sqrt(variances[0] + variances[1])
    return np.where(np.isnan(t[..., 0]), np.nan, np.mean(~(t[..., 1:] < t[..., :1] * (1 - 1e-9)), -1))
