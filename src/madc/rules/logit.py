"""Multinomial logit: each alternative's margin is its log odds against NoGo."""

import math

from madc.compiled import Pointer, matrix
from madc.rules.rule import Rule


def respond(x: Pointer, m: int, noise: int, wanted: Pointer, p: Pointer, log_p: Pointer, scores: Pointer) -> None:
    score = matrix(scores, m + 1, m)
    leader, top = m, 0.0
    for k in range(m):
        if x[k] > top:
            leader, top = k, x[k]
    others = 0.0
    for i in range(m + 1):
        log_p[i] = (x[i] if i < m else 0.0) - top
        p[i] = math.exp(log_p[i])
        others += p[i] if i != leader else 0.0
    log_total = math.log1p(others)
    for i in range(m + 1):
        log_p[i] -= log_total
        p[i] /= 1 + others
    for i in range(m + 1):
        for k in range(m):
            score[i, k] = (i == k) - p[k]
    if leader < m:
        score[leader, leader] = others / (1 + others)


RULE = Rule("logit", "multinomial logit", respond, concave=True)
