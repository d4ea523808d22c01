"""The paper's method: adaptive quadrature for each cell, inside a general optimiser with numerical gradients."""

import math
from collections.abc import Callable

import numpy as np
from scipy.integrate import quad
from scipy.optimize import minimize
from scipy.special import ndtr

from madc.arrays import Array


def cell_probabilities(margins: Array) -> list[float]:
    def winning(noise: float, own: float, rivals: Array) -> float:
        return math.exp(-0.5 * noise * noise) / math.sqrt(2 * math.pi) * np.prod(ndtr(noise + own - rivals))

    go = [quad(winning, -own, np.inf, (own, np.delete(margins, i)))[0] for i, own in enumerate(margins)]
    return [*go, np.prod(ndtr(-margins))]


def maximise(counts: Array, margins: Callable[[Array], Array], start: Array) -> Array:
    def loss(parameters: Array) -> float:
        p = np.array([cell_probabilities(row) for row in margins(parameters)])
        return -float((counts * np.log(np.maximum(p, 1e-300))).sum()) / counts.sum()

    return minimize(loss, start, method="BFGS", options={"gtol": 1e-6}).x


def fit(counts: Array) -> Array:
    m = len(counts) - 1
    return maximise(counts, lambda theta: np.eye(m + 1, m) * theta[:m] - theta[m:], np.repeat([1.5, 0.8], m))


def fit_naka_rushton(counts: Array, strengths: Array) -> Array:
    """dmax, n, x50 and c at each alternative, from one start."""

    def margins(theta: Array) -> Array:
        dmax, n, x50 = np.exp(theta.reshape(4, -1)[:3])
        return dmax * strengths**n / (strengths**n + x50**n) - theta.reshape(4, -1)[3]

    theta = maximise(counts, margins, np.repeat([np.log(2.5), np.log(2), np.log(0.3), 0.8], strengths.shape[1]))
    return np.concatenate([np.exp(theta[: -strengths.shape[1]]), theta[-strengths.shape[1] :]])
