"""Detection, with NoGo too when the winner leads by less than `doubt` (the paper's Discussion).

Winning by a margin is winning a plain race against rivals who are raised by that margin.
"""

import math

from madc.compiled import Pointer, matrix, pointer_to, stack
from madc.rules.mixing import add_term, clear
from madc.rules.race import race
from madc.rules.rule import Rule, margins_and_extra


def respond(x: Pointer, m: int, noise: int, wanted: Pointer, p: Pointer, log_p: Pointer, scores: Pointer) -> None:
    score = matrix(scores, m + 1, m + 1)
    raised, needed, race_p, race_log_p, term = (
        stack(m),
        stack(m + 1),
        stack(m + 1),
        stack(m + 1),
        stack(m + 1),
    )
    race_score = matrix(stack((m + 1) * m), m + 1, m)
    clear(log_p, score)
    leader = 0
    for k in range(m):
        leader = k if x[k] > x[leader] else leader

    # NoGo is the leader's chance of failing less the others' of winning: nothing is taken from 1.
    for turn in range(m):
        winner = (leader + turn) % m
        for k in range(m + 1):
            needed[k] = wanted[m] + wanted[winner] if k == winner else wanted[m] * (winner == leader)
        for k in range(m):
            raised[k] = x[k] + (max(x[m], 0.0) if k != winner else 0.0)
        race(raised, None, m, noise, True, needed, race_p, race_log_p, pointer_to(race_score, 0))
        for i in range(m + 1):
            if i != winner and winner != leader:
                continue
            term[m] = 0.0
            for k in range(m):
                term[k] = race_score[i, k]
                term[m] += term[k] if k != winner else 0.0
            if i == winner:
                add_term(1.0, race_log_p[i], term, i, log_p, score)
            if i != leader:
                add_term(1.0 if winner == leader else -1.0, race_log_p[i], term, m, log_p, score)
    for i in range(m + 1):
        p[i] = math.exp(log_p[i])


RULE = Rule(
    "hybrid",
    "detection with doubt",
    respond,
    margins_and_extra,
    needs="doubt",
    any_noise=True,
    by_channel=True,
)
