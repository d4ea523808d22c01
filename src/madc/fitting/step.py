"""One step of Fisher scoring, inside a trust region and the model's bounds."""

from madc.compiled import Pointer, elements, inlined, integers, kernel, shifted, stack
from madc.fitting.cholesky import factorise, fill_envelope, solve
from madc.fitting.objective import Point
from madc.lanes import WIDTH, Lanes, Mask, anywhere, holds, lane, lane_numbers, lanes, where
from madc.model.layout import Likelihood

_SLACK = 1e-10  # how far a bound may be overstepped by rounding


def step_room_size(model: Likelihood) -> int:
    most = min(model.tape.n_parameters, model.n_bounds)
    return int(model.envelope[-1]) + most * (model.tape.n_parameters + most + 1)


@kernel
def dot(a: Pointer, b: Pointer, size: int) -> Lanes:
    total = lanes(0.0)
    for j in range(size):
        total += a[j] * b[j]
    return total


@kernel
def reach(theta: Pointer, step: Pointer, size: int) -> Lanes:
    """A step's length, where 1 is the longest that is ever trusted."""
    longest = lanes(0.0)
    for j in range(size):
        longest = max(longest, abs(step[j]) / (2.5 + 0.5 * abs(theta[j])))
    return longest


@kernel
def propose(
    model: Likelihood,
    point: Point,
    free: Pointer,
    busy: Mask,
    radius: Lanes,
    damping: Lanes,
    room: Pointer,
    step: Pointer,
) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """Fill in a step no longer than `radius`, damped as Levenberg and Marquardt do.

    `free` is each θ's share of the damping, or 0 where it is held.
    Returns the gain that it promises, its length, the damping, and the least pivot of the information.
    """
    size, envelope = model.tape.n_parameters, elements(model.envelope)
    pivot = gain = length = lanes(0.0)
    for attempt in range(60):  # a lane whose damping stays gets the same step again
        least = factorise(point.information, envelope, size, free, damping, room)
        pivot = least if attempt == 0 else pivot
        for j in range(size):
            step[j] = point.gradient[j]
        solve(room, envelope, size, step)
        length, blocked = reach(point.theta, step, size), busy & oversteps(model, point, step)
        wild = blocked & (length > 1e3)  # taking so much back from a step would leave only rounding error
        if anywhere(blocked & ~wild):
            for number in range(WIDTH):
                if holds(blocked & ~wild, number):
                    _respect_bounds(model, point, number, room, step)
            length = reach(point.theta, step, size)
        gain, excess = dot(point.gradient, step, size), length / radius
        long = busy & (excess > 1)
        if not anywhere(wild | long):
            break
        damped_square = lanes(0.0)
        for j in range(size):
            damped_square += free[j] * step[j] * step[j]
        raised = 2 * damping + abs(gain) / damped_square * (1.2 * excess - 1)
        damping = where(wild, 30 * damping + 1e-9, where(long, raised, damping))
    return gain / 2, length, damping, pivot


@inlined
def oversteps(model: Likelihood, point: Point, step: Pointer) -> Mask:
    least = lanes(0.0)
    for bound in range(model.n_bounds):
        least = min(least, point.margins[bound] + _along(model, point, bound, step))
    return least < -_SLACK


@kernel
def _respect_bounds(model: Likelihood, point: Point, number: int, room: Pointer, step: Pointer) -> None:
    """Turn one lane's step into the best that breaks no bound, by an active-set method on the dual problem.

    `room` starts with the factorised information.
    """
    tape, size, envelope = model.tape, model.tape.n_parameters, elements(model.envelope)
    most, here = min(size, model.n_bounds), lane_numbers() == number
    yields = shifted(room, envelope[size])  # for each active bound, the step that a unit push on it causes
    coupling, factor = shifted(yields, most * size), shifted(yields, most * size + most * (most + 1) // 2)
    unbounded, push, ones, active, triangle = stack(size), stack(most), stack(most), integers(most), integers(most + 1)
    fill_envelope(triangle, most)
    for j in range(size):
        unbounded[j] = step[j]
    count = most - most  # as a variable, so that `factorise` is compiled once
    for _ in range(4 * most + 4):
        worst, shortfall = -1, -_SLACK
        for bound in range(model.n_bounds):
            margin = lane(point.margins[bound] + _along(model, point, bound, step), number)
            for a in range(count if margin < shortfall else 0):
                margin = 0.0 if active[a] == bound else margin
            if margin < shortfall:
                worst, shortfall = bound, margin
        if worst < 0 or count == most:
            break
        added = shifted(yields, count * size)
        for j in range(size):
            added[j] = 0.0
        for at in range(tape.span[model.first_bound + worst], tape.span[model.first_bound + worst + 1]):
            added[tape.parameter[at]] = point.normals[at]
        solve(room, envelope, size, added)
        active[count], ones[count] = worst, 1.0
        count += 1
        while count > 0:
            for a in range(count):
                push[a] = -point.margins[active[a]] - _along(model, point, active[a], unbounded)
                for b in range(a + 1):  # scaled so that the factorisation's ridge is negligible
                    coupling[triangle[a] + b] = 1e20 * _along(model, point, active[a], shifted(yields, b * size))
            factorise(coupling, triangle, count, ones, lanes(0.0), factor)
            solve(factor, triangle, count, push)
            pulling = 0
            for a in range(count):
                pulling = a if holds(push[a] < push[pulling], number) else pulling
            if not holds(push[pulling] < 0, number):
                break
            count -= 1
            active[pulling] = active[count]
            for j in range(size):
                yields[pulling * size + j] = yields[count * size + j]
        for j in range(size):
            bounded = unbounded[j]
            for a in range(count):
                bounded += 1e20 * push[a] * yields[a * size + j]
            step[j] = where(here, bounded, step[j])


@inlined
def _along(model: Likelihood, point: Point, bound: int, step: Pointer) -> Lanes:
    change, node = lanes(0.0), model.first_bound + bound
    for at in range(model.tape.span[node], model.tape.span[node + 1]):
        change += point.normals[at] * step[model.tape.parameter[at]]
    return change
