"""Branch-free special functions. Calls to the C library's would stop a loop from vectorising."""

import math

import numpy as np

from madc.compiled import inlined, shift_into_exponent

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


@inlined
def _polynomial(c: tuple[float, ...], x: float) -> float:
    # Odd and even powers apart, which halves the chain of dependent operations.
    square = x * x
    even = ((((c[0] * square + c[2]) * square + c[4]) * square + c[6]) * square + c[8]) * square + c[10]
    odd = (((c[1] * square + c[3]) * square + c[5]) * square + c[7]) * square + c[9]
    return even + x * odd


@inlined
def exp(x: float) -> float:
    """e**x for x up to 700, and 0 below −300, so that products never reach the slow denormal range."""
    power = np.floor(x * (1 / LOG_2) + 0.5)
    value = _polynomial(_EXP, x - power * LOG_2) * shift_into_exponent(power + (2.0**52 + 1023))
    return value if x > -300 else 0.0


@inlined
def mills(x: float) -> tuple[float, float]:
    """Numerator and denominator of Φ(−x)/φ(x), for x ≥ 0."""
    x = x if x < 1e25 else 1e25
    return _polynomial(_MILLS_ABOVE, x), _polynomial(_MILLS_BELOW, x)
