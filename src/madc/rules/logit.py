"""Multinomial logit: each alternative's margin is its log odds against NoGo."""

from madc.compiled import Pointer, matrix
from madc.lanes import lanes, where
from madc.rules.rule import Rule
from madc.rules.special import exp, log1p


def respond(x: Pointer, m: int, noise: int, wanted: Pointer, p: Pointer, log_p: Pointer, scores: Pointer) -> None:
    score = matrix(scores, m + 1, m)
    leader, top, others = lanes(m), lanes(0.0), lanes(0.0)
    for k in range(m):
        leader, top = where(x[k] > top, k, leader), max(top, x[k])
    for i in range(m + 1):
        log_p[i] = x[i] - top if i < m else -top
        p[i] = exp(log_p[i])
        others += where(leader == i, 0.0, p[i])
    log_total, share = log1p(others), 1 / (1 + others)
    for i in range(m + 1):
        log_p[i] -= log_total
        p[i] *= share
    for i in range(m + 1):
        for k in range(m):
            score[i, k] = where(leader == k, others * share, 1 - p[k]) if i == k else -p[k]


RULE = Rule("logit", "multinomial logit", respond, concave=True)
