"""One step of Fisher scoring, inside a trust region and the model's bounds."""

from madc.compiled import Pointer, inlined, kernel, shifted, stack
from madc.fitting.cholesky import factorise, solve
from madc.fitting.objective import Point
from madc.model.likelihood import Likelihood

SLACK = 1e-10  # how far a bound may be overstepped by rounding


@inlined
def reach(theta: Pointer, step: Pointer, size: int) -> float:
    """A step's length, where 1 is the longest that is ever trusted."""
    longest = 0.0
    for j in range(size):
        length = abs(step[j]) / (2.5 + 0.5 * abs(theta[j]))
        longest = length if length > longest else longest
    return longest


@kernel
def propose(
    model: Likelihood,
    point: Point,
    free: Pointer,
    radius: float,
    damping: float,
    room: Pointer,
    step: Pointer,
) -> tuple[float, float, float]:
    """Fill in a step no longer than `radius`, damped as Levenberg and Marquardt do.

    Returns the gain that it promises, the damping, and the least pivot of the information.
    """
    size = model.tape.n_parameters
    pivot = gain = 0.0
    for attempt in range(60):
        least = factorise(point.information, size, free, damping, room)
        pivot = least if attempt == 0 else pivot
        for j in range(size):
            step[j] = point.gradient[j]
        solve(room, size, step)
        unbounded = reach(point.theta, step, size)
        if model.n_bounds and _respect_bounds(model, point, room, step) and unbounded > 1e3:
            damping = 30 * damping + 1e-9  # taking so much back from a step would leave only rounding error
            continue
        gain = square = 0.0
        for j in range(size):
            gain += point.gradient[j] * step[j]
            square += step[j] * step[j]
        excess = reach(point.theta, step, size) / radius
        if not excess > 1:
            break
        damping = 2 * damping + abs(gain) / square * (1.2 * excess - 1)
    return gain / 2, damping, pivot


@kernel
def _respect_bounds(model: Likelihood, point: Point, room: Pointer, step: Pointer) -> bool:
    """Turn a step into the best one that breaks no bound, by an active-set method on the dual problem.

    `room` starts with the factorised information. Returns whether any bound was in the way.
    """
    tape, size = model.tape, model.tape.n_parameters
    most = min(size, model.n_bounds)
    yields = shifted(room, size * size)  # for each active bound, the step that a unit push on it causes
    coupling, factor = shifted(yields, most * size), shifted(yields, most * size + most * most)
    unbounded, active, push, ones = stack(size), stack(most), stack(most), stack(most)
    for j in range(size):
        unbounded[j] = step[j]
    count = 0
    for _ in range(4 * most + 4):
        worst, shortfall = -1, -SLACK
        for node in range(model.first_bound, model.first_bound + model.n_bounds):
            margin = point.values[node] + along(model, point, node, step)
            for a in range(count):
                margin = 0.0 if active[a] == node else margin
            if margin < shortfall:
                worst, shortfall = node, margin
        if worst < 0 or count == most:
            break
        added = shifted(yields, count * size)
        for j in range(size):
            added[j] = 0.0
        for at in range(tape.span[worst], tape.span[worst + 1]):
            added[tape.parameter[at]] = point.slopes[at]
        solve(room, size, added)
        active[count], ones[count] = worst, 1.0
        count += 1
        while count > 0:
            for a in range(count):
                node = int(active[a])
                push[a] = -point.values[node] - along(model, point, node, unbounded)
                for b in range(a + 1):  # scaled so that the factorisation's ridge is negligible
                    coupling[a * count + b] = 1e20 * along(model, point, node, shifted(yields, b * size))
            factorise(coupling, count, ones, 0.0, factor)
            solve(factor, count, push)
            pulling = 0
            for a in range(count):
                pulling = a if push[a] < push[pulling] else pulling
            if not push[pulling] < 0:
                break
            count -= 1
            active[pulling] = active[count]
            for j in range(size):
                yields[pulling * size + j] = yields[count * size + j]
        for j in range(size):
            step[j] = unbounded[j]
            for a in range(count):
                step[j] += 1e20 * push[a] * yields[a * size + j]
    return count > 0


@inlined
def along(model: Likelihood, point: Point, node: int, step: Pointer) -> float:
    change = 0.0
    for at in range(model.tape.span[node], model.tape.span[node + 1]):
        change += point.slopes[at] * step[model.tape.parameter[at]]
    return change
