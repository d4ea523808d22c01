"""Detection, with NoGo too when the winner leads by less than `doubt` (the paper's Discussion).

Winning by a margin is winning a plain race against rivals who are raised by that margin.
"""

import math

from madc.compiled import Pointer, matrix, stack
from madc.lanes import anywhere, lanes, where
from madc.rules.mixing import add_term, clear
from madc.rules.race import race
from madc.rules.rule import Rule, margins_and_extra
from madc.rules.special import exp


def respond(x: Pointer, m: int, noise: int, wanted: Pointer, p: Pointer, log_p: Pointer, scores: Pointer) -> None:
    raised, needed, race_p, race_log_p, term = stack(m), stack(m + 1), stack(m + 1), stack(m + 1), stack(m + 1)
    race_scores, log_others, others_scores = stack((m + 1) * m), stack(1), stack(m + 1)
    score, others_score = matrix(scores, m + 1, m + 1), matrix(others_scores, 1, m + 1)
    clear(log_p, score)
    clear(log_others, others_score)
    leader, top = lanes(0), x[0]
    for k in range(m):
        leader, top = where(x[k] > top, k, leader), max(top, x[k])

    # NoGo is the leader's chance of failing less the others' of winning: nothing is taken from 1.
    for winner in range(m):
        leads = leader == winner
        for k in range(m + 1):
            needed[k] = wanted[m] + wanted[winner] if k == winner else where(leads, wanted[m], 0.0)
        for k in range(m):
            raised[k] = x[k] if k == winner else x[k] + max(x[m], 0.0)
        race(raised, None, m, noise, True, needed, race_p, race_log_p, race_scores)
        for i in range(m + 1):
            term[m] = 0.0
            for k in range(m):
                term[k] = race_scores[i * m + k]
                term[m] += term[k] if k != winner else 0.0
            if i == winner:
                add_term(1.0, race_log_p[i], term, i, log_p, score)
                add_term(1.0, where(leads, -math.inf, race_log_p[i]), term, 0, log_others, others_score)
            elif anywhere(leads):
                add_term(1.0, where(leads, race_log_p[i], -math.inf), term, m, log_p, score)
    add_term(-1.0, log_others[0], others_scores, m, log_p, score)
    for i in range(m + 1):
        p[i] = exp(log_p[i])


RULE = Rule(
    "hybrid",
    "detection with doubt",
    respond,
    margins_and_extra,
    needs="doubt",
    any_noise=True,
    by_channel=True,
)
