"""m-ADC: name the channel furthest above its criterion, or give NoGo (Sridharan et al. 2014)."""

from madc.compiled import Pointer
from madc.rules.race import race
from madc.rules.rule import Rule


def respond(x: Pointer, m: int, noise: int, wanted: Pointer, p: Pointer, log_p: Pointer, scores: Pointer) -> None:
    race(x, None, m, noise, True, wanted, p, log_p, scores)


RULE = Rule("detection", "m-ADC detection", respond, any_noise=True, by_channel=True, concave=True)
