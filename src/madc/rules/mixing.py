"""Sums of probabilities that are known by their logarithms."""

import math

from madc.compiled import Pointer, kernel


@kernel
def add_term(sign: float, log_term: float, term_scores: Pointer, i: int, log_p: Pointer, score: Pointer) -> None:
    """Add a probability to that of response i (or, with sign −1, take it away), scores and all."""
    top = max(log_p[i], log_term)
    if top == -math.inf:
        return
    old, new = math.exp(log_p[i] - top), sign * math.exp(log_term - top)
    total = max(old + new, 1e-16)
    for k in range(score.shape[1]):
        score[i, k] = (old * score[i, k] + new * term_scores[k]) / total
    log_p[i] = top + math.log(total)


@kernel
def clear(log_p: Pointer, score: Pointer) -> None:
    for i in range(score.shape[0]):
        log_p[i] = -math.inf
        for k in range(score.shape[1]):
            score[i, k] = 0.0
