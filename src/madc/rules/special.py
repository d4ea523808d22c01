"""Elementary and special functions of lanes."""

import math

from madc.compiled import inlined, kernel
from madc.lanes import Lanes, exponent_bits, lanes, times_power_of_two, where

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
# The same for `normal_tail`: 2**x on ±1/2, good to 2e-14; and a fit that has Φ(−x) within 4e-14, and within 1e-10 of
# itself while it is above 1e-8.
_QUICK_POWER = (
    1.0205905413765595e-07, 1.325964524488711e-06, 1.5252672924850737e-05, 0.0001540343375125101,
    0.0013333558200794592, 0.009618129193934313, 0.05550410866465167, 0.2402265069564034, 0.6931471805599462,
    1.0000000000000135,
)
_QUICK_ABOVE = (
    0.9999539313570386, 15.230510361781427, 104.77529721752904, 406.94474914649936, 900.386490382271,
    993.8950882646642,
)
_QUICK_BELOW = (
    1.0, 15.228755031712263, 105.80720588979736, 421.8042498855541, 1006.2401053858332, 1351.137744270415,
    793.0135459842305,
)
# fmt: on
_EXPM1 = (0.0, *_EXP[:-1])
_ARTANH = tuple(1 / power for power in range(21, 0, -2))
_WHOLE = 1.5 * 2.0**52  # adding this rounds to a whole number, and leaves that in the lowest bits
_BIAS = 1023


@inlined
def _polynomial(c: tuple[float, ...], x: Lanes) -> Lanes:
    # Odd and even powers apart, which halves the chain of dependent operations.
    square, first, second = x * x, lanes(c[0]), lanes(c[1])
    for i in range(2, len(c) - 1, 2):
        first, second = first * square + c[i], second * square + c[i + 1]
    return first * square + c[-1] + x * second if len(c) % 2 else first * x + second


@inlined
def bounded_exp(x: Lanes) -> Lanes:
    """e**x for x within ±708."""
    rounded = x * (1 / LOG_2) + _WHOLE
    return times_power_of_two(_polynomial(_EXP, x - (rounded - _WHOLE) * LOG_2), rounded)


@inlined
def normal_tail(x: Lanes) -> tuple[Lanes, Lanes]:
    """Φ(−x) and φ(x), for x from 0 to 24. Most of a fit is spent here, so these have no digits to spare."""
    power = x * x * (-0.5 / LOG_2) + LOG_NORMAL_PEAK / LOG_2
    rounded = power + _WHOLE
    density = times_power_of_two(_polynomial(_QUICK_POWER, power - (rounded - _WHOLE)), rounded)
    return density * (_polynomial(_QUICK_ABOVE, x) / _polynomial(_QUICK_BELOW, x)), density


@kernel
def exp(x: Lanes) -> Lanes:
    return where(x >= -707, bounded_exp(min(x, 708.0)), max(x, 0.0))


@kernel
def expm1(x: Lanes) -> Lanes:
    return where(abs(x) < LOG_2 / 2, x * _polynomial(_EXPM1, x), exp(x) - 1)


@inlined
def log(x: Lanes) -> Lanes:
    power = exponent_bits(x * ROOT_2) - (2.0**52 + _BIAS)
    rest = times_power_of_two(x, _WHOLE - power)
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
