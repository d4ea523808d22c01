"""The race at the heart of most rules: which channel's evidence is the largest?

Channel k holds scale_k·(a_k + noise). With q_k = f_k/F_k and P = ∏ F_k on one shared grid,
p_i = ∫ q_i P, and every derivative comes from the symmetric integrals ∫ q_i q_k P.
"""

import math

from madc.compiled import Pointer, inlined, kernel, matrix, stack
from madc.rules.noise import ABOVE, BELOW, GAUSSIAN, LOGISTIC, gaussian, gumbel, logistic
from madc.rules.quadrature import LANES, NODES, WEIGHTS, scale_of, widest_panel
from madc.rules.tails import rare_nogo, rare_win

# The shared grid is right to about 1e-13, which is not enough for a probability smaller than this.
_RARE = 1e-7
_NEGLIGIBLE = 1e-100
_LOG_RANGE = 30.0


@inlined
def _window(a: Pointer, scale: Pointer | None, m: int, noise: int, floored: bool) -> tuple[float, float]:
    """The stretch of t that holds the winning evidence."""
    start, end = (0.0 if floored else -math.inf), -math.inf
    for k in range(m):
        start = max(start, scale_of(scale, k) * (a[k] - BELOW[noise]))
        reach = a[k] + ABOVE[noise]
        if floored and a[k] < 0:  # measured from the density at 0, so that rare wins stay accurate
            reach = a[k] + math.sqrt(a[k] ** 2 + ABOVE[noise] ** 2) if noise == GAUSSIAN else _LOG_RANGE
        end = max(end, scale_of(scale, k) * reach)
    return start, end


@kernel
def race(
    a: Pointer,
    scale: Pointer | None,
    m: int,
    noise: int,
    floored: bool,
    wanted: Pointer,
    p: Pointer,
    log_p: Pointer,
    scores: Pointer,
) -> None:
    """Fill in each channel's chance of winning, and NoGo's if the winner must be above 0 (`floored`).

    `scores` gets the derivatives of log p by a, then by scale if there is one. Responses whose
    `wanted` is positive are accurate however rare they are.
    """
    n_inputs = m if scale is None else 2 * m
    score = matrix(scores, m + floored, n_inputs)
    ratio = matrix(stack(m * LANES), m, LANES)
    t, product, mass = stack(LANES), stack(LANES), stack(LANES)
    for i in range(m):
        p[i] = 0.0
        for k in range(n_inputs):
            score[i, k] = 0.0

    start, end = _window(a, scale, m, noise, floored)
    for _ in range(32 * m):
        width = widest_panel(start, a, scale, m, noise)
        last = end - start <= width
        width = end - start if last else width
        for j in range(LANES):
            t[j] = start + width * NODES[j] if j < LANES - 1 else 0.0
            product[j] = 1.0
        for k in range(m):
            centre, stretch = a[k], 1 / scale_of(scale, k)
            if noise == GAUSSIAN:
                for j in range(LANES):
                    below, slope = gaussian(t[j] * stretch - centre)
                    product[j] *= below
                    ratio[k, j] = slope * stretch
            elif noise == LOGISTIC:
                for j in range(LANES):
                    below, slope = logistic(t[j] * stretch - centre)
                    product[j] *= below
                    ratio[k, j] = slope * stretch
            else:
                for j in range(LANES):
                    below, slope = gumbel(t[j] * stretch - centre)
                    product[j] *= below
                    ratio[k, j] = slope * stretch
        for i in range(m):
            total = 0.0
            for j in range(LANES):
                mass[j] = ratio[i, j] * product[j] * WEIGHTS[j]
                total += mass[j]
            p[i] += total * width
            for k in range(i):
                both = 0.0
                for j in range(LANES):
                    both += mass[j] * ratio[k, j]
                _transfer(score, i, k, 0, both * width * scale_of(scale, i), both * width * scale_of(scale, k))
                if scale is not None:
                    both = 0.0
                    for j in range(LANES):
                        both += mass[j] * ratio[k, j] * t[j]
                    _transfer(score, i, k, m, both * width / scale[i], both * width / scale[k])
        if last:
            break
        start += width

    if floored:
        p[m] = product[LANES - 1]
        for k in range(n_inputs):
            score[m, k] = 0.0
        for k in range(m):
            score[m, k] = -p[m] * ratio[k, LANES - 1] * scale_of(scale, k)
            score[k, k] -= score[m, k]

    leader = 0
    for i in range(m + floored):
        if p[i] < _RARE and wanted[i] > 0:
            if i == m:
                log_p[i] = rare_nogo(a, m, noise, scores, m * n_inputs)
            else:
                log_p[i] = rare_win(i, a, scale, m, noise, floored, scores, i * n_inputs)
            p[i] = math.exp(log_p[i])
        else:
            inverse = 1 / p[i] if p[i] > _NEGLIGIBLE else 0.0
            log_p[i] = math.log(max(p[i], _NEGLIGIBLE))
            for k in range(n_inputs):
                score[i, k] *= inverse
        leader = i if p[i] > p[leader] else leader
    if p[leader] > 0.99:  # its distance from 1 is known far better than its own integral
        others = 0.0
        for i in range(m + floored):
            others += p[i] if i != leader else 0.0
        p[leader], log_p[leader] = 1 - others, math.log1p(-others)


@inlined
def _transfer(score: Pointer, i: int, k: int, offset: int, by_i: float, by_k: float) -> None:
    """What channel i gains from channel k as its own input grows, and the reverse."""
    score[i, offset + i] += by_i
    score[k, offset + i] -= by_i
    score[k, offset + k] += by_k
    score[i, offset + k] -= by_k
