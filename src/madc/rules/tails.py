"""Rare outcomes of a race, each on a window of its own and in log space."""

import math

from madc.compiled import Pointer, kernel, stack
from madc.rules.noise import log_cdf, log_density
from madc.rules.quadrature import LANES, NODES, WEIGHTS, scale_of, widest_panel

_LOG_RANGE = 34.0  # the integrand is followed until it has fallen this far below its peak


@kernel
def rare_nogo(a: Pointer, m: int, noise: int, scores: Pointer, offset: int) -> float:
    total = 0.0
    for k in range(m):
        value, slope = log_cdf(noise, -a[k])
        total += value
        scores[offset + k] = -slope
    return total


@kernel
def _log_integrand(
    t: float, i: int, a: Pointer, scale: Pointer | None, m: int, noise: int, slopes: Pointer
) -> tuple[float, float]:
    """The log density of channel i winning at t, and its slope; `slopes` gets each channel's own."""
    total, total_slope = 0.0, 0.0
    for k in range(m):
        z = t / scale_of(scale, k) - a[k]
        value, slopes[k] = log_density(noise, z) if k == i else log_cdf(noise, z)
        total += value
        total_slope += slopes[k] / scale_of(scale, k)
    return total, total_slope


@kernel
def rare_win(
    i: int, a: Pointer, scale: Pointer | None, m: int, noise: int, floored: bool, scores: Pointer, offset: int
) -> float:
    """log p of channel i winning; its scores are written from `offset` on."""
    slopes = stack(m)
    floor, finest = (0.0 if floored else -math.inf), math.inf
    low = high = max(floor, scale_of(scale, i) * a[i])
    for k in range(m):
        high = max(high, scale_of(scale, k) * (a[k] + _LOG_RANGE))
        finest = min(finest, scale_of(scale, k))

    # The integrand is log-concave, so bisection on its slope finds its one peak.
    peak, steepness = _log_integrand(low, i, a, scale, m, noise, slopes)
    mode = low
    for _ in range(200 if steepness > 0 else 0):
        mode = (low + high) / 2
        peak, steepness = _log_integrand(mode, i, a, scale, m, noise, slopes)
        low, high = (mode, high) if steepness > 0 else (low, mode)
        if abs(steepness) * (high - low) < 0.5:
            break

    for k in range(m if scale is None else 2 * m):
        scores[offset + k] = 0.0
    total = 0.0
    for side in range(-1, 2, 2):
        reach = 1 / (1 / finest + abs(steepness))
        for _ in range(200):
            edge = max(floor, mode + side * reach)
            if edge == floor or _log_integrand(edge, i, a, scale, m, noise, slopes)[0] < peak - _LOG_RANGE:
                break
            reach *= 2
        start, end = min(mode, edge), max(mode, edge)
        for panel in range(400):
            if start >= end:
                break
            widest = widest_panel(start, a, scale, m, noise)
            width = min(end - start, max(widest, (end - start) / (400 - panel) if panel > 100 else 0.0))
            for j in range(LANES - 1):
                t = start + width * NODES[j]
                mass = width * WEIGHTS[j] * math.exp(_log_integrand(t, i, a, scale, m, noise, slopes)[0] - peak)
                total += mass
                for k in range(m):
                    scores[offset + k] -= mass * slopes[k]
                    if scale is not None:
                        scores[offset + m + k] -= mass * (slopes[k] * t / scale[k] + (k == i)) / scale[k]
            start += width
    for k in range(m if scale is None else 2 * m):
        scores[offset + k] /= total
    return peak + math.log(total / scale_of(scale, i))
