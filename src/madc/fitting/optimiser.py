"""The one optimiser: accelerated Fisher scoring, run over many tables on all cores."""

import math
from typing import Any, NamedTuple

import numpy as np

from madc.arrays import Array
from madc.compiled import Pointer, entry, inlined, pointer_to, shifted, stack
from madc.fitting.objective import Point, Task, objective
from madc.fitting.step import SLACK, along, propose, reach
from madc.model.likelihood import Likelihood
from madc.parallel import in_chunks

_TOLERANCE = 1e-8  # in log-likelihood that is still to be gained
_MOST_STEPS, _WINDOW = 3000, 40


class Tethers(NamedTuple):
    """For each task, a spring that pulls a node toward a target, and a value that is good enough."""

    node: Array
    target: Array | float
    stiffness: Array | float
    enough: Array | float = math.inf


class Summits(NamedTuple):
    theta: Array
    value: Array  # of the objective, with any penalty and tether
    converged: Array
    pivot: Array  # the information's least; a small one betrays a flat direction
    position: Array  # of the tethered node


def maximise(
    model: Likelihood,
    counts: Array,
    tables: Array,
    starts: Array,
    free: Array,
    *,
    jeffreys: bool = False,
    tethers: Tethers | None = None,
) -> Summits:
    """Climb from each start, on the table of `counts` that `tables` names. `free` has one row, or one per table."""
    theta, report = np.array(starts, order="C"), np.empty((len(tables), 4))
    springs = np.zeros((0, 4)) if tethers is None else np.column_stack(np.broadcast_arrays(*tethers)).astype(float)
    _run(model, counts, tables, theta, free, jeffreys, springs, report, np.empty((0, 0)))
    return Summits(theta, report[:, 0], report[:, 1] > 0, report[:, 2], report[:, 3])


def evaluate(
    model: Likelihood,
    counts: Array,
    tables: Array,
    theta: Array,
    free: Array,
    *,
    jeffreys: bool = False,
    information: bool = True,
) -> tuple[Array, Array, Array]:
    """The objective, its gradient and Fisher's information at each row of `theta`."""
    size = model.tape.n_parameters
    report, derivatives = (
        np.empty((len(tables), 4)),
        np.empty((len(tables), size + size * size * information)),
    )
    _run(
        model,
        counts,
        tables,
        np.array(theta, order="C"),
        free,
        jeffreys,
        np.zeros((0, 4)),
        report,
        derivatives,
    )
    if not information:
        return report[:, 0], derivatives, np.empty(0)
    lower = derivatives[:, size:].reshape(len(tables), size, size)
    return report[:, 0], derivatives[:, :size], lower + np.tril(lower, -1).transpose(0, 2, 1)


def _run(model: Likelihood, counts: Array, tables: Array, *arguments: Any) -> None:
    tape, size = model.tape, model.tape.n_parameters
    tables = np.ascontiguousarray(tables)  # any other layout would be compiled afresh
    room_needed = 2 * len(tape.operation) + size * (3 * size + 3 * min(size, model.n_bounds))

    def work(first: int, last: int) -> None:
        slopes = np.concatenate((tape.slope, tape.slope)) if tape.curved.any() else tape.slope
        _work(model, counts, tables, *arguments, np.empty(room_needed), slopes, first, last)  # type: ignore[call-arg]

    in_chunks(work, len(tables), model.n_rows * model.responder.n_responses)


@entry
def _work(
    model: Likelihood,
    counts: Array,
    tables: Array,
    theta: Array,
    free: Array,
    jeffreys: bool,
    springs: Array,
    report: Array,
    derivatives: Array,
    room: Array,
    slopes: Array,
    first: int,
    last: int,
) -> None:
    size, n_nodes = model.tape.n_parameters, len(model.tape.operation)
    cells, each = model.n_rows * model.responder.n_responses, size * size + n_nodes
    vectors, spare_slopes = stack(4 * size), pointer_to(slopes, len(slopes) - len(model.tape.slope))
    one = Point(stack(size), stack(size), pointer_to(room, 0), pointer_to(room, size * size), pointer_to(slopes, 0))
    other = Point(stack(size), stack(size), pointer_to(room, each), pointer_to(room, each + size * size), spare_slopes)
    climbing = len(derivatives) == 0
    for i in range(first, last):
        node, target, stiffness, enough = 0, 0.0, 0.0, math.inf
        if len(springs):
            node, target, stiffness, enough = int(springs[i, 0]), springs[i, 1], springs[i, 2], springs[i, 3]
        mask = pointer_to(free, tables[i] * size if len(free) > 1 else 0)
        task = Task(pointer_to(counts, tables[i] * cells), mask, jeffreys, climbing, node, target, stiffness)
        for j in range(size):
            one.theta[j] = theta[i, j]
        best = _climb(model, task, enough, one, other, vectors, pointer_to(room, 2 * each), pointer_to(report, 4 * i))
        for j in range(size):
            theta[i, j] = best.theta[j]
        for j in range(derivatives.shape[1]):
            derivatives[i, j] = best.gradient[j] if j < size else best.information[j - size]


@inlined
def _climb(
    model: Likelihood,
    task: Task,
    enough: float,
    trial: Point,
    best: Point,
    vectors: Pointer,
    room: Pointer,
    report: Pointer,
) -> Point:
    """Climb from `trial`, and report the value, convergence, least pivot and tethered node at the top."""
    size = model.tape.n_parameters
    step, moved = vectors, shifted(vectors, size)
    last_step, last_gradient = shifted(vectors, 2 * size), shifted(vectors, 3 * size)
    noise = 0.0  # in the value, from the quadrature
    for cell in range(model.n_rows * model.responder.n_responses):
        noise += 1e-13 * task.counts[cell]
    value, radius, length, gain, last_gain, pivot = -math.inf, 1.0, 0.0, 0.0, 0.0, 0.0
    earlier = -math.inf
    converged = outside = hurried = corrected = False
    for turn in range(_MOST_STEPS):
        reached = objective(model, task, trial, room)
        improved = turn == 0 or outside or reached >= value - noise
        correcting = not (improved or corrected or hurried) and reached > -math.inf
        if improved:
            poor = gain > 10 * noise and reached - value < 0.1 * gain and not (outside or hurried)
            radius = 0.5 * length if poor else min(1.0, max(radius, 2 * length))
            best, trial, value, outside = trial, best, reached, False
            for node in range(model.first_bound, model.first_bound + model.n_bounds):
                outside |= best.values[node] < -1e-7
            if not task.for_steps or (value >= enough and not outside):
                converged = True
                break
        elif not (correcting or hurried):
            radius = 0.25 * length

        # On a ridge that curves away to infinity the promises stay large, while the gains die out.
        if turn % _WINDOW == 0 and not outside:
            if value - earlier < 20 * _TOLERANCE + noise:
                converged = True
                break
            earlier = value

        # A step along a curved valley lands on its wall. One damped step from there returns to the floor.
        origin, least_damping = best, 1.0 + noise * 1e13 if outside else 0.0
        if correcting:
            origin, least_damping = trial, 10 * gain / (_dot(moved, moved, size) + 1e-300)
        limit = 1e9 if outside else radius
        promise, damping, least = propose(model, origin, task.free, limit, least_damping, room, step)
        corrected = correcting
        if correcting:
            for j in range(size):
                trial.theta[j] += step[j]
            last_gain = 0.0
            continue
        gain, pivot, length = promise, least, reach(best.theta, step, size)
        plain = improved and damping == 0 and not outside
        if not math.isfinite(gain + value):
            break
        if not outside and (
            gain < _TOLERANCE * (1.0 if damping == 0 else max(radius, 1e-3))
            or (plain and gain < 1e-5 and gain * gain < 1e-10 * last_gain and length < 1e-3)
        ):
            converged = True
            if damping == 0 and length < 1e-3:  # too short to need checking
                value += gain
                for j in range(size):
                    best.theta[j] += step[j]
                best.values[task.node] += along(model, best, task.node, step)
            break

        # Scoring converges only linearly where the model misfits or the maximum is at infinity.
        # Anderson (1965) mixing with the last step extrapolates to where the steps are heading.
        mixing = 0.0
        if plain and gain < 0.5 and gain > 0.01 * last_gain > 0:
            above = below = 0.0
            for j in range(size):
                above += best.gradient[j] * (step[j] - last_step[j])
                below += (best.gradient[j] - last_gradient[j]) * (step[j] - last_step[j])
            mixing = max(-3.0, min(above / below, 0.9)) if below > 0 else 0.0
        for j in range(size):
            moved[j] = step[j] - mixing * (moved[j] + step[j] - last_step[j]) if mixing else step[j]
            last_step[j], last_gradient[j] = step[j], best.gradient[j]
        hurried = mixing != 0 and reach(best.theta, moved, size) <= radius
        for node in range(model.first_bound, model.first_bound + model.n_bounds if hurried else 0):
            hurried &= best.values[node] + along(model, best, node, moved) >= -SLACK
        for j in range(size):
            moved[j] = moved[j] if hurried else step[j]
            trial.theta[j] = best.theta[j] + moved[j]
        last_gain = gain if plain else 0.0
    report[0], report[1] = value if not outside else -math.inf, converged
    report[2], report[3] = pivot, best.values[task.node]
    return best


@inlined
def _dot(a: Pointer, b: Pointer, size: int) -> float:
    total = 0.0
    for j in range(size):
        total += a[j] * b[j]
    return total
