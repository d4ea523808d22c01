"""The noise laws: each one's distribution F, and its ratio f/F, which is the slope of log F."""

import math

from madc.compiled import inlined, kernel
from madc.rules.special import LOG_NORMAL_PEAK, exp, mills

NOISES = ("gaussian", "logistic", "gumbel")
GAUSSIAN, LOGISTIC, GUMBEL = range(3)

# For each law: how far below and above its centre all but 1e-13 of it lies, and the widest stretch
# that one quadrature panel resolves for a lone channel.
BELOW = (7.4, 30.0, 3.5)
ABOVE = (7.4, 30.0, 30.0)
PANEL = (15.0, 12.0, 6.5)


@inlined
def gaussian(z: float) -> tuple[float, float]:
    density = exp(LOG_NORMAL_PEAK - 0.5 * z * z)
    above, below = mills(abs(z))
    mass = density * above if z < 0 else below - density * above
    return mass / below, (below if z < 0 else density * below) / (above if z < 0 else mass)


@inlined
def logistic(z: float) -> tuple[float, float]:
    small = exp(-abs(z))
    return (small if z < 0 else 1.0) / (1 + small), (1.0 if z < 0 else small) / (1 + small)


@inlined
def gumbel(z: float) -> tuple[float, float]:
    ratio = exp(-z if z > -300 else 300.0)
    return exp(-ratio), ratio


@kernel
def log_cdf(noise: int, z: float) -> tuple[float, float]:
    """log F(z) and its slope, to full relative accuracy in both tails."""
    if noise == GAUSSIAN:
        above, below = mills(abs(z))
        if z < 0:
            return LOG_NORMAL_PEAK - 0.5 * z * z + math.log(above / below), below / above
        density = math.exp(LOG_NORMAL_PEAK - 0.5 * z * z)
        beyond = density * above / below
        return math.log1p(-beyond), density / (1 - beyond)
    if noise == LOGISTIC:
        return min(z, 0.0) - math.log1p(math.exp(-abs(z))), 1 / (1 + math.exp(z))
    ratio = math.exp(min(-z, 300.0))
    return -ratio, ratio


@kernel
def log_density(noise: int, z: float) -> tuple[float, float]:
    """log f(z) and its slope."""
    if noise == GAUSSIAN:
        return LOG_NORMAL_PEAK - 0.5 * z * z, -z
    if noise == LOGISTIC:
        return -abs(z) - 2 * math.log1p(math.exp(-abs(z))), -math.tanh(z / 2)
    ratio = math.exp(min(-z, 300.0))
    return -z - ratio, ratio - 1


@kernel
def log_survival(noise: int, z: float) -> tuple[float, float]:
    """log(1 − F(z)) and its slope."""
    if noise != GUMBEL:
        value, slope = log_cdf(noise, -z)
        return value, -slope
    value = -z if z > 40 else math.log(-math.expm1(-math.exp(-z)))
    return value, -math.exp(log_density(noise, z)[0] - value)


@kernel
def log_between(low: float, high: float) -> tuple[float, float, float]:
    """log(Φ(high) − Φ(low)) and its slopes in `low` and `high`. An empty interval has no slope."""
    near, far = (high, low) if low + high < 0 else (-low, -high)
    log_near = log_cdf(GAUSSIAN, near)[0]
    share = -math.expm1(log_cdf(GAUSSIAN, far)[0] - log_near)
    if share <= 0:
        return -math.inf, 0.0, 0.0
    value = log_near + math.log(share)
    return (
        value,
        -math.exp(LOG_NORMAL_PEAK - 0.5 * low * low - value),
        math.exp(LOG_NORMAL_PEAK - 0.5 * high * high - value),
    )
