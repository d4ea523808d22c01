"""Two alternatives judged by their difference, with a zone of indecision between (figure 6)."""

from madc.compiled import Pointer, matrix
from madc.rules.noise import GAUSSIAN, log_between, log_cdf
from madc.rules.rule import Rule, Values
from madc.rules.special import ROOT_2, exp


def inputs(mean: Values, criterion: Values) -> list[Values]:
    return [(mean[i] - mean[1 - i] - criterion[i]) * (1 / ROOT_2) for i in range(2)]


def respond(x: Pointer, m: int, noise: int, wanted: Pointer, p: Pointer, log_p: Pointer, scores: Pointer) -> None:
    score = matrix(scores, 3, 2)
    for i in range(2):
        log_p[i], score[i, i] = log_cdf(GAUSSIAN, x[i])
        score[i, 1 - i] = 0.0
    log_p[2], score[2, 0], by_upper = log_between(GAUSSIAN, x[0], -x[1])
    score[2, 1] = -by_upper
    for i in range(3):
        p[i] = exp(log_p[i])


RULE = Rule("indecision", "indecision", respond, inputs, pair_only=True, concave=True, nogo_zone=True)
