"""Detection with each channel weighted by its sensitivity: the ideal observer's rule (figure 8A)."""

from madc.compiled import Pointer, stack
from madc.rules.race import race
from madc.rules.rule import Rule, Values, margins


def inputs(mean: Values, criterion: Values, weights: Values) -> list[Values]:
    return [*margins(mean, criterion), *weights]


def respond(x: Pointer, m: int, noise: int, wanted: Pointer, p: Pointer, log_p: Pointer, scores: Pointer) -> None:
    weights = stack(m)
    for k in range(m):
        weights[k] = max(x[m + k], 1e-12)
    race(x, weights, m, noise, True, wanted, p, log_p, scores)


RULE = Rule("weighted", "weighted detection", respond, inputs, needs="weights", any_noise=True, by_channel=True)
