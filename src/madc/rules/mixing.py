"""Sums of probabilities that are known by their logarithms."""

import math

from madc.compiled import Pointer, kernel
from madc.lanes import Lanes, where
from madc.rules.special import exp, log


@kernel
def add_term(sign: float, log_term: Lanes, term_scores: Pointer, i: int, log_p: Pointer, score: Pointer) -> None:
    """Add a probability to that of response i (or, with sign −1, take it away), scores and all."""
    top, nothing = max(log_p[i], log_term), log_term == -math.inf
    old, new = exp(log_p[i] - top), sign * exp(log_term - top)
    total = max(old + new, 1e-16)
    old, new = old / total, new / total
    for k in range(score.shape[1]):
        score[i, k] = where(nothing, score[i, k], old * score[i, k] + new * term_scores[k])
    log_p[i] = where(nothing, log_p[i], top + log(total))


@kernel
def clear(log_p: Pointer, score: Pointer) -> None:
    for i in range(score.shape[0]):
        log_p[i] = -math.inf
        for k in range(score.shape[1]):
            score[i, k] = 0.0
