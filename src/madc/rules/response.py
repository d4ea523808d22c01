"""One trial type's responses: the rule's decision, then any slips between decision and key."""

from typing import NamedTuple

from madc.compiled import Pointer, call, inlined, kernel, matrix, stack
from madc.lanes import lanes, where
from madc.rules.noise import NOISES
from madc.rules.rule import Rule, Values
from madc.rules.special import log

_SMALLEST = 1e-100


class Responder(NamedTuple):
    """A rule and its options, as compiled code needs them. Slip rates follow the rule's own inputs."""

    address: int
    m: int
    noise: int
    n_responses: int
    n_inputs: int
    finger: int
    lapse: int
    lapse_to_nogo: int


def wire(
    rule: Rule, mean: Values, criterion: Values, options: dict[str, Values], noise: str, lapse_to: str
) -> tuple[Responder, list[Values]]:
    """Connect means, criteria and the values of the options in use to a rule's inputs."""
    if "interaction" in options:
        total = sum(mean[1:], mean[0])
        mean = [own + options["interaction"] * (total - own) for own in mean]
    inputs = rule.inputs(mean, criterion, *([options[rule.needs]] if rule.needs else []))
    inputs += [options[slip] for slip in ("finger", "lapse") if slip in options]
    responder = Responder(
        address=rule.address,
        m=len(mean),
        noise=NOISES.index(noise),
        n_responses=len(mean) + len(rule.other_responses),
        n_inputs=len(inputs),
        finger=int("finger" in options),
        lapse=int("lapse" in options),
        lapse_to_nogo=int(lapse_to == "nogo"),
    )
    return responder, inputs


@inlined
def respond(how: Responder, x: Pointer, wanted: Pointer, p: Pointer, log_p: Pointer, scores: Pointer) -> None:
    if how.finger or how.lapse:
        _respond_with_slips(how, x, wanted, p, log_p, scores)
    else:
        call(how.address, (x, how.m, how.noise, wanted, p, log_p, scores))


@kernel
def _respond_with_slips(
    how: Responder, x: Pointer, wanted: Pointer, p: Pointer, log_p: Pointer, scores: Pointer
) -> None:
    m, n, n_own = how.m, how.n_responses, how.n_inputs - how.finger - how.lapse
    finger = max(x[n_own], 0.0) if how.finger else lanes(0.0)
    lapse = max(x[how.n_inputs - 1], 0.0) if how.lapse else lanes(0.0)
    decided, needed, own_scores = stack(n), stack(n), stack(n * n_own)
    own, score = matrix(own_scores, n, n_own), matrix(scores, n, how.n_inputs)
    for i in range(n):
        needed[i] = where(lapse * _guess(how, i) < 1e-6, wanted[i], 0.0)
    call(how.address, (x, m, how.noise, needed, decided, log_p, own_scores))

    stray = finger / max(m - 1, 1)
    for i in range(n):
        keep, rivals = 1 - finger if i < m else lanes(1.0), lanes(0.0)
        for k in range(n_own):
            score[i, k] = keep * decided[i] * own[i, k]
        for other in range(m if how.finger and i < m else 0):
            if other != i:
                rivals += decided[other]
                for k in range(n_own):
                    score[i, k] += stray * decided[other] * own[other, k]
        pressed = keep * decided[i] + stray * rivals
        p[i] = (1 - lapse) * pressed + lapse * _guess(how, i)
        inverse, sizeable = 1 / max(p[i], _SMALLEST), p[i] > _SMALLEST
        for k in range(n_own):
            score[i, k] = where(sizeable, score[i, k] * (1 - lapse) * inverse, own[i, k])
        if how.finger:
            score[i, n_own] = (1 - lapse) * (rivals / (m - 1) - decided[i]) * inverse if i < m else 0.0
        if how.lapse:
            score[i, how.n_inputs - 1] = (_guess(how, i) - pressed) * inverse
        log_p[i] = where(sizeable, 0.0, log_p[i]) + log(where(sizeable, p[i], keep * (1 - lapse)))


@inlined
def _guess(how: Responder, i: int) -> float:
    if how.lapse_to_nogo:
        return 1.0 if i == how.n_responses - 1 else 0.0
    return 1 / how.n_responses
