"""m-AFC with bias: always name the channel furthest above its criterion (the paper's appendix F)."""

from madc.compiled import Pointer
from madc.rules.race import race
from madc.rules.rule import Rule


def respond(x: Pointer, m: int, noise: int, wanted: Pointer, p: Pointer, log_p: Pointer, scores: Pointer) -> None:
    race(x, None, m, noise, False, wanted, p, log_p, scores)


RULE = Rule("forced", "forced choice", respond, other_responses=(), any_noise=True, concave=True)
