"""The noise laws: each one's distribution F, and its ratio f/F, which is the slope of log F."""

import math

from madc.compiled import inlined, kernel
from madc.lanes import Lanes, where
from madc.rules.special import LOG_NORMAL_PEAK, bounded_exp, exp, expm1, log, log1p, mills, normal_tail

NOISES = ("gaussian", "logistic", "gumbel")
GAUSSIAN, LOGISTIC, GUMBEL = range(3)

# For each law: how far below and above its centre all but 1e-13 of it lies, and the widest stretch
# that one quadrature panel resolves for a lone channel.
BELOW = (7.4, 30.0, 3.5)
ABOVE = (7.4, 30.0, 30.0)
PANEL = (15.0, 12.0, 6.5)

# The next three serve the shared grid. They level off near 1e-130, so that products of them never reach
# the slow denormal range.


@inlined
def gaussian(z: Lanes) -> tuple[Lanes, Lanes]:
    tail, density = normal_tail(min(abs(z), 24.0))
    below = where(z < 0, tail, 1 - tail)
    return below, density / below


@inlined
def logistic(z: Lanes) -> tuple[Lanes, Lanes]:
    small = bounded_exp(max(-abs(z), -300.0))
    large = 1 / (1 + small)
    return where(z < 0, small * large, large), where(z < 0, large, small * large)


@inlined
def gumbel(z: Lanes) -> tuple[Lanes, Lanes]:
    ratio = bounded_exp(min(max(-z, -300.0), 5.7))
    return bounded_exp(-ratio), ratio


@kernel
def log_cdf(noise: int, z: Lanes) -> tuple[Lanes, Lanes]:
    """log F(z) and its slope, to full relative accuracy in both tails."""
    if noise == GAUSSIAN:
        height, ratio = LOG_NORMAL_PEAK - 0.5 * z * z, mills(min(abs(z), 1e25))
        density = exp(height)
        value = where(z < 0, height + log(ratio), log1p(-density * ratio))
        return value, where(z < 0, 1.0, density) / where(z < 0, ratio, 1 - density * ratio)
    if noise == LOGISTIC:
        small = exp(-abs(z))
        return min(z, 0.0) - log1p(small), where(z < 0, 1.0, small) / (1 + small)
    ratio = exp(min(-z, 300.0))
    return -ratio, ratio


@kernel
def log_density(noise: int, z: Lanes) -> tuple[Lanes, Lanes]:
    """log f(z) and its slope."""
    if noise == GAUSSIAN:
        return LOG_NORMAL_PEAK - 0.5 * z * z, -z
    value, ratio = log_cdf(noise, z)
    return (2 * value - z, 2 * ratio - 1) if noise == LOGISTIC else (value - z, ratio - 1)


@kernel
def log_survival(noise: int, z: Lanes) -> tuple[Lanes, Lanes]:
    """log(1 − F(z)) and its slope."""
    if noise != GUMBEL:
        value, slope = log_cdf(noise, -z)
        return value, -slope
    value = where(z > 40, -z, log(-expm1(-exp(-z))))
    return value, -exp(log_density(noise, z)[0] - value)


@kernel
def log_between(noise: int, low: Lanes, high: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """log(F(high) − F(low)) for a symmetric law, and its slopes in `low` and `high`. An empty interval has none."""
    left = low + high < 0
    log_near = log_cdf(noise, where(left, high, -low))[0]
    share = -expm1(log_cdf(noise, where(left, low, -high))[0] - log_near)
    empty = share <= 0
    value = where(empty, -math.inf, log_near + log(share))
    by_low, by_high = -exp(log_density(noise, low)[0] - value), exp(log_density(noise, high)[0] - value)
    return value, where(empty, 0.0, by_low), where(empty, 0.0, by_high)
