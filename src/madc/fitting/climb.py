"""Accelerated Fisher scoring, one turn at a time. Each lane is at a turn of its own."""

import math
from typing import NamedTuple

from madc.compiled import Pointer, inlined, shifted
from madc.fitting.objective import Point, Tasks
from madc.fitting.step import dot, oversteps, propose, reach
from madc.lanes import Lanes, Mask, anywhere, floor, lanes, where
from madc.model.layout import Likelihood
from madc.rules.special import expm1

_TOLERANCE = 1e-8  # in log-likelihood that is still to be gained
_MOST_STEPS, _WINDOW, _PLAIN_TURNS = 3000, 40, 6
REMEMBERED = 7  # vectors like θ in `memory`
_FAR_OUT = 30.0


class Climb(NamedTuple):
    """What one turn hands on to the next. In a lane at turn 0, none of the rest counts."""

    turn: Lanes
    value: Lanes
    earlier: Lanes  # the value a window of turns ago
    radius: Lanes
    length: Lanes
    gain: Lanes  # that the last step promised
    last_gain: Lanes  # the same, if that step was a plain one
    pivot: Lanes
    outside: Mask
    hurried: Mask
    corrected: Mask


@inlined
def unstarted() -> Climb:
    zero = lanes(0.0)
    return Climb(zero, zero, zero, zero, zero, zero, zero, zero, zero > 0, zero > 0, zero > 0)


@inlined
def advance(
    model: Likelihood,
    tasks: Tasks,
    last: Climb,
    reached: Lanes,
    noise: Lanes,
    enough: Lanes,
    trial: Point,
    best: Point,
    point_size: int,
    memory: Pointer,
    room: Pointer,
) -> tuple[Climb, Mask, Mask]:
    """Given the value that was `reached` at `trial`, keep the `best` point and choose the next trial.

    Also returns where the climb has ended, and where it has converged. `noise` is the quadrature's, in a value.
    """
    size, fresh = model.tape.n_parameters, last.turn == 0
    step, moved = memory, shifted(memory, size)
    last_step, last_gradient = shifted(memory, 2 * size), shifted(memory, 3 * size)
    share, heading, shared = shifted(memory, 4 * size), shifted(memory, 5 * size), shifted(memory, 6 * size)
    unjudged = fresh | last.outside
    improved = unjudged | (reached >= last.value - noise)
    correcting = ~(improved | last.corrected | last.hurried) & (reached > -math.inf)
    poor = (last.gain > 10 * noise) & (reached - last.value < 0.1 * last.gain) & ~(unjudged | last.hurried)
    radius = where(poor, 0.5 * last.length, min(1.0, max(last.radius, 2 * last.length)))
    radius = where(improved, radius, where(correcting | last.hurried, last.radius, 0.25 * last.length))
    radius, last_gain = where(fresh, 1.0, radius), where(fresh, 0.0, last.last_gain)
    value = where(improved, reached, last.value)
    for at in range(point_size):  # the next step starts from the best point, unless it is a correction
        best.theta[at] = where(improved, trial.theta[at], best.theta[at])
        trial.theta[at] = where(correcting, trial.theta[at], best.theta[at])
    outside = fresh & ~fresh
    for bound in range(model.n_bounds):
        outside |= best.margins[bound] < -1e-7

    # On a ridge that curves away to infinity the promises stay large, while the gains die out.
    earlier = where(fresh, -math.inf, last.earlier)
    checked = (last.turn == _WINDOW * floor(last.turn / _WINDOW)) & ~outside
    content = (checked & (value - earlier < 20 * _TOLERANCE + noise)) | (improved & ~outside & (value >= enough))
    earlier = where(checked, value, earlier)

    # A step along a curved valley lands on its wall. One damped step from there returns to the floor.
    damping = where(outside, 1.0 + noise * 1e13, 0.0)
    if anywhere(correcting):
        damping = where(correcting, 10 * last.gain / (dot(moved, moved, size) + 1e-300), damping)
    stepping, limit = ~(content | correcting), where(outside, 1e9, radius)
    for j in range(size):
        share[j] = where(fresh, 1.0, share[j])
        shared[j] = tasks.free[j] * where(correcting | outside, 1.0, share[j])
    gain, length, damping, pivot = propose(model, trial, shared, tasks.busy & ~content, limit, damping, room, step)
    _share_damping(stepping & improved, last.turn >= _PLAIN_TURNS, size, step, heading, share)
    gain, length = where(stepping, gain, last.gain), where(stepping, length, last.length)
    pivot = where(stepping, pivot, where(fresh, 0.0, last.pivot))
    plain, lost = improved & (damping == 0) & ~outside, stepping & ~(abs(gain + value) < math.inf)
    small = gain < _TOLERANCE * where(damping == 0, 1.0, max(radius, 1e-3))
    swift = plain & (gain < 1e-5) & (gain * gain < 1e-10 * last_gain) & (length < 1e-3)
    arrived = stepping & ~(lost | outside) & (small | swift)
    unchecked = arrived & (damping == 0) & (length < 1e-3)  # too short a step to need checking
    if anywhere(unchecked):
        value = where(unchecked, value + gain, value)
        for j in range(size):
            best.theta[j] = where(unchecked, _stepped(model, best.theta[j], step[j]), best.theta[j])
        best.position[0] += where(unchecked, dot(shifted(best.position, 1), step, size), 0.0)

    # Scoring converges only linearly where the model misfits or the maximum is at infinity.
    # Anderson (1965) mixing with the last step extrapolates to where the steps are heading.
    hurried = tasks.busy & plain & (gain < 0.5) & (gain > 0.01 * last_gain) & (last_gain > 0)
    if anywhere(hurried):
        above = below = lanes(0.0)
        for j in range(size):
            above += best.gradient[j] * (step[j] - last_step[j])
            below += (best.gradient[j] - last_gradient[j]) * (step[j] - last_step[j])
        mixing = max(-3.0, min(above / below, 0.9))
        for j in range(size):
            moved[j] = step[j] - mixing * (moved[j] + step[j] - last_step[j])
        hurried &= (below > 0) & (reach(best.theta, moved, size) <= radius) & ~oversteps(model, best, moved)
    for j in range(size):
        moved[j] = where(hurried, moved[j], step[j])
        trial.theta[j] = _stepped(model, trial.theta[j], moved[j])
        last_step[j], last_gradient[j] = step[j], best.gradient[j]

    last_gain, converged = where(plain, gain, 0.0), content | arrived
    climb = Climb(last.turn + 1, value, earlier, radius, length, gain, last_gain, pivot, outside, hurried, correcting)
    return climb, converged | lost | (climb.turn >= _MOST_STEPS), converged


@inlined
def _share_damping(moving: Mask, late: Mask, size: int, step: Pointer, heading: Pointer, share: Pointer) -> None:
    """A θ that keeps its heading gets less of the damping, and one that turns back gets more.

    Otherwise one curve that needs short steps would hold up another's long way along a ridge.
    """
    for j in range(size):
        adapted = where(step[j] * heading[j] > 0, max(share[j] / 2, 1e-8), min(4 * share[j], 1.0))
        share[j], heading[j] = where(moving & late, adapted, share[j]), where(moving, step[j], heading[j])


@inlined
def _stepped(model: Likelihood, theta: Lanes, step: Lanes) -> Lanes:
    """Far out, a curved model's θ moves by a factor. That keeps a c in step with a d that is fitted as a logarithm."""
    far = (abs(theta) > _FAR_OUT) & (abs(step) < abs(theta))
    if model.curved and anywhere(far):
        return theta + where(far, theta * expm1(step / theta), step)
    return theta + step
