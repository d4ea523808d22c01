"""Which of two is larger, with NoGo inside a box around equality (the paper's appendix E).

Shifted so that the box is the square ±h and the channels have means u and v, the first wins where it
is the larger and above h, or the second is the smaller and below −h. Each is a detection race, and
their overlap is a product.
"""

from madc.compiled import Pointer, matrix, stack
from madc.rules.mixing import add_term, clear
from madc.rules.noise import GAUSSIAN, log_between, log_cdf
from madc.rules.race import race
from madc.rules.rule import Rule, Values
from madc.rules.special import exp


def inputs(mean: Values, criterion: Values) -> list[Values]:
    lean = (criterion[0] - criterion[1]) * 0.5
    return [mean[0] - lean, mean[1] + lean, (criterion[0] + criterion[1]) * 0.5]


def respond(x: Pointer, m: int, noise: int, wanted: Pointer, p: Pointer, log_p: Pointer, scores: Pointer) -> None:
    score, h = matrix(scores, 3, 3), max(x[2], 0.0)
    a, needed, race_p, race_log_p, term = stack(2), stack(3), stack(3), stack(3), stack(3)
    race_scores = stack(6)
    race_score = matrix(race_scores, 3, 2)
    clear(log_p, score)
    for sign in range(-1, 2, 2):
        needed[2] = 0.0
        for k in range(2):
            a[k], needed[k] = sign * x[k] - h, wanted[k if sign > 0 else 1 - k]
        race(a, None, m, noise, True, needed, race_p, race_log_p, race_scores)
        for k in range(2):
            term[0], term[1] = sign * race_score[k, 0], sign * race_score[k, 1]
            term[2] = -race_score[k, 0] - race_score[k, 1]
            add_term(1.0, race_log_p[k], term, k if sign > 0 else 1 - k, log_p, score)

    log_p[2] = 0.0
    for i in range(2):
        log_above, by_above = log_cdf(GAUSSIAN, x[i] - h)
        log_below, by_below = log_cdf(GAUSSIAN, -x[1 - i] - h)
        term[i], term[1 - i], term[2] = by_above, -by_below, -by_above - by_below
        add_term(-1.0, log_above + log_below, term, i, log_p, score)
        log_inside, by_low, by_high = log_between(GAUSSIAN, -h - x[i], h - x[i])
        log_p[2] += log_inside
        score[2, i] = -by_low - by_high
        score[2, 2] += by_high - by_low
    for i in range(3):
        p[i] = exp(log_p[i])


RULE = Rule("discrimination", "discrimination", respond, inputs, pair_only=True, nogo_zone=True)
