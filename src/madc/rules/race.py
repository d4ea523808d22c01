"""The race at the heart of most rules: which channel's evidence is the largest?

Channel k holds scale_k·(a_k + noise). With q_k = f_k/F_k and P = ∏ F_k on one shared grid,
p_i = ∫ q_i P, and every derivative comes from the symmetric integrals ∫ q_i q_k P.
"""

import math

from madc.compiled import Pointer, inlined, kernel, matrix, shifted, stack
from madc.lanes import WIDTH, Lanes, anywhere, holds, lanes, sqrt, where
from madc.rules.noise import ABOVE, BELOW, GAUSSIAN, LOGISTIC, gaussian, gumbel, logistic
from madc.rules.quadrature import LEGENDRE, MOST_NODES, lay_out, scale_of, tapered_grid, widest_panel
from madc.rules.special import exp, log, log1p
from madc.rules.tails import rare_nogo, rare_win

# The shared grid is right to about 1e-13, which is not enough for a probability smaller than this.
_RARE = 1e-7
_NEGLIGIBLE = 1e-100
_LOG_RANGE = 30.0
_POINTS = MOST_NODES + 1  # the one after a grid's last is t = 0, which gives NoGo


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
    ratio, t, product, mass = stack(m * _POINTS), stack(_POINTS), stack(_POINTS), stack(_POINTS)
    for i in range(m + floored):
        p[i] = 0.0
        for k in range(n_inputs):
            score[i, k] = 0.0

    start, end = _window(a, scale, m, noise, floored)
    order = 0
    for panel in range(32 * m):
        widest, grid = widest_panel(start, a, scale, m, noise), lanes(LEGENDRE)
        if scale is None and noise == GAUSSIAN and floored and panel == 0:
            grid = where(start == 0, tapered_grid(end / widest), LEGENDRE)
        last = (end - start <= widest) | (grid < LEGENDRE)
        width = where(last, end - start, widest)
        order = lay_out(grid, start, width, t, product)
        t[order], product[order] = 0.0, 1.0
        for k in range(m):
            _sample(a[k], scale_of(scale, k), noise, t, order + floored, product, shifted(ratio, k * _POINTS))
        for i in range(m):
            for j in range(order):
                mass[j] = ratio[i * _POINTS + j] * product[j]
            total = lanes(0.0)
            for j in range(order):
                total += mass[j]
            p[i] += total
            for k in range(i):
                both = _dot(mass, shifted(ratio, k * _POINTS), order)
                _transfer(score, i, k, 0, both * scale_of(scale, i), both * scale_of(scale, k))
            if scale is not None:
                for j in range(order):
                    mass[j] *= t[j]
                for k in range(i):
                    both = _dot(mass, shifted(ratio, k * _POINTS), order)
                    _transfer(score, i, k, m, both / scale[i], both / scale[k])
        start = where(last, end, start + width)
        if not anywhere(start < end):
            break

    if floored:
        p[m] = product[order]
        for k in range(m):
            score[m, k] = -p[m] * ratio[k * _POINTS + order] * scale_of(scale, k)
            score[k, k] -= score[m, k]

    for i in range(m + floored):
        inverse = where(p[i] > _NEGLIGIBLE, 1 / p[i], 0.0)
        log_p[i] = log(max(p[i], _NEGLIGIBLE))
        for k in range(n_inputs):
            score[i, k] *= inverse
        rare = (p[i] < _RARE) & (wanted[i] > 0)
        if anywhere(rare):
            own = shifted(scores, i * n_inputs)
            if i == m:
                log_p[i] = where(rare, rare_nogo(rare, a, m, noise, own), log_p[i])
            for number in range(WIDTH if i < m else 0):
                if holds(rare, number):
                    log_p[i] = rare_win(number, i, a, scale, m, noise, floored, log_p[i], own)
            p[i] = where(rare, exp(log_p[i]), p[i])
    _refine_near_certainty(m + floored, p, log_p)


@inlined
def _window(a: Pointer, scale: Pointer | None, m: int, noise: int, floored: bool) -> tuple[Lanes, Lanes]:
    """The stretch of t that holds the winning evidence."""
    start, end = lanes(0.0 if floored else -math.inf), lanes(-math.inf)
    for k in range(m):
        start = max(start, scale_of(scale, k) * (a[k] - BELOW[noise]))
        reach = a[k] + ABOVE[noise]
        if floored:  # measured from the density at 0, so that rare wins stay accurate
            beyond = a[k] + sqrt(a[k] * a[k] + ABOVE[noise] ** 2) if noise == GAUSSIAN else lanes(_LOG_RANGE)
            reach = where(a[k] < 0, beyond, reach)
        end = max(end, scale_of(scale, k) * reach)
    return start, end


@inlined
def _sample(centre: Lanes, scale: Lanes, noise: int, t: Pointer, count: int, product: Pointer, ratio: Pointer) -> None:
    """Multiply one channel's F into the product at each t, and store its f/F."""
    stretch = 1 / scale
    for j in range(count):
        z = t[j] * stretch - centre
        below, slope = gaussian(z) if noise == GAUSSIAN else logistic(z) if noise == LOGISTIC else gumbel(z)
        product[j] *= below
        ratio[j] = slope * stretch


@inlined
def _dot(a: Pointer, b: Pointer, order: int) -> Lanes:
    even = odd = lanes(0.0)
    for j in range(0, order, 2):
        even += a[j] * b[j]
        odd += a[j + 1] * b[j + 1]
    return even + odd


@inlined
def _transfer(score: Pointer, i: int, k: int, offset: int, by_i: Lanes, by_k: Lanes) -> None:
    """What channel i gains from channel k as its own input grows, and the reverse."""
    score[i, offset + i] += by_i
    score[k, offset + i] -= by_i
    score[k, offset + k] += by_k
    score[i, offset + k] -= by_k


@inlined
def _refine_near_certainty(n: int, p: Pointer, log_p: Pointer) -> None:
    """The distance of such a response from 1 is known far better than its own integral."""
    for i in range(n):
        certain = p[i] > 0.99
        if anywhere(certain):
            others = lanes(0.0)
            for other in range(n):
                others += p[other] if other != i else 0.0
            p[i], log_p[i] = where(certain, 1 - others, p[i]), where(certain, log1p(-others), log_p[i])
