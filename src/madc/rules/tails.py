"""Rare outcomes of a race, each on a window of its own and in log space."""

import math

from madc.compiled import Pointer, kernel, stack
from madc.lanes import WIDTH, Lanes, Mask, across, gather, lane, lane_numbers, lanes, where
from madc.rules.noise import log_cdf, log_density
from madc.rules.quadrature import LEGENDRE, MOST_NODES, NODES, WEIGHTS, scale_of, widest_panel
from madc.rules.special import exp

_LOG_RANGE = 34.0  # the integrand is followed until it has fallen this far below its peak


@kernel
def rare_nogo(rare: Mask, a: Pointer, m: int, noise: int, scores: Pointer) -> Lanes:
    total = lanes(0.0)
    for k in range(m):
        value, slope = log_cdf(noise, -a[k])
        total += value
        scores[k] = where(rare, -slope, scores[k])
    return total


@kernel
def _log_integrand(
    t: Lanes, i: int, a: Pointer, scale: Pointer, m: int, noise: int, slopes: Pointer
) -> tuple[Lanes, Lanes]:
    """The log density of channel i winning at t, and its slope; `slopes` gets each channel's own."""
    total = total_slope = lanes(0.0)
    for k in range(m):
        z = t / scale[k] - a[k]
        value, slopes[k] = log_density(noise, z) if k == i else log_cdf(noise, z)
        total += value
        total_slope += slopes[k] / scale[k]
    return total, total_slope


@kernel
def rare_win(
    number: int,
    i: int,
    all_a: Pointer,
    all_scales: Pointer | None,
    m: int,
    noise: int,
    floored: bool,
    log_p: Lanes,
    scores: Pointer,
) -> Lanes:
    """`log_p` and the scores of channel i winning, put right in one lane. Here the lanes hold points of its grid."""
    a, scale, slopes, sums = stack(m), stack(m), stack(m), stack(2 * m)
    for k in range(m):
        a[k], scale[k] = lane(all_a[k], number), lane(scale_of(all_scales, k), number)
        sums[k] = sums[m + k] = 0.0
    floor, finest = (0.0 if floored else -math.inf), math.inf
    low = high = max(floor, lane(scale[i] * a[i], 0))
    for k in range(m):
        high = max(high, lane(scale[k] * (a[k] + _LOG_RANGE), 0))
        finest = min(finest, lane(scale[k], 0))

    # The integrand is log-concave, so bisection on its slope finds its one peak.
    mode, peak, steepness = low, 0.0, 0.0
    for _ in range(200):
        height, slope = _log_integrand(lanes(mode), i, a, scale, m, noise, slopes)
        peak, steepness = lane(height, 0), lane(slope, 0)
        low, high = (mode, high) if steepness > 0 else (low, mode)
        if abs(steepness) * (high - low) < 0.5:
            break
        mode = (low + high) / 2

    total = lanes(0.0)
    for side in range(-1, 2, 2):
        reach, edge = 1 / (1 / finest + abs(steepness)), mode
        for _ in range(200):
            edge = max(floor, mode + side * reach)
            height = _log_integrand(lanes(edge), i, a, scale, m, noise, slopes)[0]
            if edge == floor or lane(height, 0) < peak - _LOG_RANGE:
                break
            reach *= 2
        start, end = min(mode, edge), max(mode, edge)
        for panel in range(400):
            if not start < end:
                break
            widest = lane(widest_panel(lanes(start), a, scale, m, noise), 0)
            width = min(end - start, max(widest, (end - start) / (400 - panel) if panel > 100 else 0.0))
            for j in range(0, MOST_NODES, WIDTH):
                t = start + width * gather(NODES, lane_numbers(), LEGENDRE * MOST_NODES + j)
                height = _log_integrand(t, i, a, scale, m, noise, slopes)[0]
                mass = width * gather(WEIGHTS, lane_numbers(), LEGENDRE * MOST_NODES + j) * exp(height - peak)
                total += mass
                for k in range(m):
                    sums[k] -= mass * slopes[k]
                    sums[m + k] -= mass * (slopes[k] * t / scale[k] + (k == i)) / scale[k]
            start += width
    here = lane_numbers() == number
    for k in range(m if all_scales is None else 2 * m):
        scores[k] = where(here, across(sums[k]) / across(total), scores[k])
    return where(here, peak + math.log(across(total) / lane(scale[i], 0)), log_p)
