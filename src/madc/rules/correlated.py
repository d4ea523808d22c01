"""Detection with noise that the channels share.

Shared noise does not change who wins, only whether the winner beats the criteria. So NoGo is one more
channel in a forced race, with mean 0 and the shared noise as its own.
"""

from madc.compiled import Pointer, matrix, stack
from madc.lanes import sqrt
from madc.rules.race import race
from madc.rules.rule import Rule, margins_and_extra


def respond(x: Pointer, m: int, noise: int, wanted: Pointer, p: Pointer, log_p: Pointer, scores: Pointer) -> None:
    correlation = max(x[m], 1e-12)
    own, shared = sqrt(1 - correlation), sqrt(correlation)
    a, scale, by_race = stack(m + 1), stack(m + 1), stack(2 * (m + 1) ** 2)
    for k in range(m):
        a[k], scale[k] = x[k] / own, 1.0
    a[m], scale[m] = 0.0, shared / own
    race(a, scale, m + 1, noise, False, wanted, p, log_p, by_race)
    score, inner = matrix(scores, m + 1, m + 1), matrix(by_race, m + 1, 2 * (m + 1))
    for i in range(m + 1):
        score[i, m] = inner[i, 2 * m + 1] / (2 * shared * own * own * own)
        for k in range(m):
            score[i, k] = inner[i, k] / own
            score[i, m] += inner[i, k] * a[k] / (2 * own * own)


RULE = Rule("detection", "m-ADC detection", respond, margins_and_extra, needs="correlation", by_channel=True)
