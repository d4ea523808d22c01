"""Two channels judged one by one: first, second, both or neither (figure 8D)."""

from madc.compiled import Pointer, matrix
from madc.rules.noise import log_cdf, log_survival
from madc.rules.rule import BOTH, NOGO, Rule
from madc.rules.special import exp


def respond(x: Pointer, m: int, noise: int, wanted: Pointer, p: Pointer, log_p: Pointer, scores: Pointer) -> None:
    score = matrix(scores, 4, 2)
    for i in range(4):
        log_p[i] = 0.0
    for k in range(2):
        reported, missed = log_survival(noise, -x[k]), log_cdf(noise, -x[k])
        for i in range(4):
            value, slope = reported if i in (k, 2) else missed
            log_p[i] += value
            score[i, k] = -slope
    for i in range(4):
        p[i] = exp(log_p[i])


RULE = Rule(
    "identification",
    "identification",
    respond,
    other_responses=(BOTH, NOGO),
    pair_only=True,
    any_noise=True,
    by_channel=True,
    concave=True,
)
