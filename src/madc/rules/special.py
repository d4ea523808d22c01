"""Elementary and special functions of lanes."""

import math

from madc.compiled import inlined, kernel
from madc.lanes import Lanes, from_exponent, into_exponent, where

LOG_2 = math.log(2)
ROOT_2 = math.sqrt(2)
LOG_NORMAL_PEAK = -0.5 * math.log(2 * math.pi)

# Highest power first. The first is a Chebyshev fit to exp on ±ln(2)/2, good to 3e-16; the others are a
# near-minimax rational fit to Φ(−x)/φ(x) on x ≥ 0, good to 4e-16 relative.
# fmt: off
_EXP = (
    2.7626357241447223e-07, 2.764018079620985e-06, 2.4801504346997686e-05, 0.00019841170270440067,
    0.0013888888932488599, 0.008333333385667782, 0.04166666666657314, 0.16666666666554406,
    0.5000000000000006, 1.0000000000000067, 1.0,
)
_MILLS_ABOVE = (
    0.0, 4.897896266407896e-06, 0.00012441154414721405, 0.001562823649257178, 0.012509842885459541,
    0.06965803730951717, 0.27851797212914003, 0.7989793286824813, 1.590659337175238, 2.011216152160013,
    1.2533141373154997,
)
_MILLS_BELOW = (
    4.897896266407898e-06, 0.00012441154414720917, 0.0015677215455255854, 0.012634254429291005,
    0.07121106519210639, 0.2907789906452072, 0.8655607398432864, 1.8454007538984607, 2.68616226796881,
    2.4026028770486145, 1.0,
)
# fmt: on
_EXPM1 = (0.0, *_EXP[:-1])
_ARTANH = tuple(1 / power for power in range(21, 0, -2))
_WHOLE = 2.0**52  # adding this rounds to a whole number, and leaves that in the lowest bits
_BIAS = 1023


@inlined
def _polynomial(c: tuple[float, ...], x: Lanes) -> Lanes:
    # Odd and even powers apart, which halves the chain of dependent operations.
    square = x * x
    even = ((((c[0] * square + c[2]) * square + c[4]) * square + c[6]) * square + c[8]) * square + c[10]
    odd = (((c[1] * square + c[3]) * square + c[5]) * square + c[7]) * square + c[9]
    return even + x * odd


@inlined
def bounded_exp(x: Lanes) -> Lanes:
    """e**x for x within ±708."""
    rounded = x * (1 / LOG_2) + (_WHOLE + _BIAS)
    return _polynomial(_EXP, x - (rounded - (_WHOLE + _BIAS)) * LOG_2) * into_exponent(rounded)


@kernel
def exp(x: Lanes) -> Lanes:
    return where(x < -708, 0.0, bounded_exp(min(x, 708.0)))


@kernel
def expm1(x: Lanes) -> Lanes:
    return where(abs(x) < LOG_2 / 2, x * _polynomial(_EXPM1, x), exp(x) - 1)


@kernel
def log(x: Lanes) -> Lanes:
    power = from_exponent(x * ROOT_2) - (_WHOLE + _BIAS)
    rest = x * into_exponent((_WHOLE + _BIAS) - power)
    ratio = (rest - 1) / (rest + 1)
    value = power * LOG_2 + 2 * ratio * _polynomial(_ARTANH, ratio * ratio)
    return where(x > 0, where(x < 1e307, value, math.inf), where(x == 0, -math.inf, math.nan))


@kernel
def log1p(x: Lanes) -> Lanes:
    rounded = 1 + x
    return log(rounded) + (x - (rounded - 1)) / max(rounded, 0.5)


@inlined
def mills(x: Lanes) -> Lanes:
    """Φ(−x)/φ(x), for x from 0 to 1e25."""
    return _polynomial(_MILLS_ABOVE, x) / _polynomial(_MILLS_BELOW, x)
