"""What the optimiser climbs: the likelihood, with Jeffreys's penalty or a tether if asked for."""

import math
from typing import NamedTuple

from madc.compiled import Pointer, kernel, stack
from madc.fitting.cholesky import factorise
from madc.model.likelihood import Likelihood, log_likelihood
from madc.model.tape import forward

_NUDGE = 1e-4


class Task(NamedTuple):
    """One table to fit. A tether is a spring that pulls one node toward a target."""

    counts: Pointer
    free: Pointer
    jeffreys: bool
    for_steps: bool
    node: int
    target: float
    stiffness: float


class Point(NamedTuple):
    """Room for parameters and all that is known about them."""

    theta: Pointer
    gradient: Pointer
    information: Pointer
    values: Pointer
    slopes: Pointer


@kernel
def objective(model: Likelihood, task: Task, point: Point, factor: Pointer) -> float:
    tape, size, theta = model.tape, model.tape.n_parameters, point.theta
    scratch, tilt = stack(size), stack(size)
    end = max(model.first_bound + model.n_bounds, task.node + 1)
    value = penalty = 0.0
    # The penalty ½·log det(information) is differentiated numerically: a pass on each side of each
    # parameter, and one at the point. The last pass is the likelihood's own.
    for turn in range(-2 * size - 1 if task.jeffreys else 0, 1):
        j, nudge = (-turn - 2) // 2, _NUDGE if turn % 2 else -_NUDGE
        if j >= 0 and task.free[j] == 0:
            tilt[j] = 0.0
            continue
        if j >= 0:
            theta[j] += nudge
        forward(tape, theta, point.values, point.slopes, scratch, end)
        for_steps = task.for_steps and turn == 0
        value = log_likelihood(
            model, task.counts, point.values, point.slopes, for_steps, point.gradient, point.information
        )
        if turn < 0:
            factorise(point.information, size, task.free, 0.0, factor)
            penalty = 0.0
            for i in range(size):
                penalty -= math.log(factor[i * size + i]) if task.free[i] else 0.0
        if j >= 0:
            theta[j] -= nudge
            tilt[j] = penalty / (2 * nudge) + (0.0 if nudge > 0 else tilt[j])
    for j in range(size if task.jeffreys else 0):
        point.gradient[j] += tilt[j]
    if task.stiffness > 0:
        stretch = point.values[task.node] - task.target
        value -= 0.5 * task.stiffness * stretch * stretch
        for a in range(tape.span[task.node], tape.span[task.node + 1]):
            j, pull = tape.parameter[a] + 0, task.stiffness * point.slopes[a]
            point.gradient[j] -= pull * stretch
            for b in range(tape.span[task.node], tape.span[task.node + 1]):
                if tape.parameter[b] <= j:
                    point.information[j * size + tape.parameter[b]] += pull * point.slopes[b]
    return value + penalty
