"""What the optimiser climbs: the likelihood, with Jeffreys's penalty or a tether if asked for."""

from typing import NamedTuple

from madc.arrays import Array
from madc.compiled import Pointer, elements, inlined, kernel, shifted, stack
from madc.fitting.cholesky import half_log_determinant, row_of
from madc.lanes import WIDTH, Lanes, Mask, anywhere, holds, lane, lane_numbers, lanes, where
from madc.model.layout import Likelihood
from madc.model.likelihood import Workspace, log_likelihood
from madc.model.multinomial import FISHER

_NUDGE = 1e-4


class Tasks(NamedTuple):
    """A table to fit in each `busy` lane. A tether is a spring that pulls one node toward a target."""

    busy: Mask
    table: Lanes
    free: Pointer
    node: Lanes
    target: Lanes
    stiffness: Lanes


class Point(NamedTuple):
    """Parameters and all that is known about them, in one stretch of memory that starts at `theta`."""

    theta: Pointer
    gradient: Pointer
    information: Pointer
    position: Pointer  # the tethered node's value, then its gradient
    margins: Pointer  # the values of the bounds' nodes
    normals: Pointer  # and their slopes, numbered as on the tape


def point_size(model: Likelihood) -> int:
    span = model.tape.span[[model.first_bound, model.first_bound + model.n_bounds]]
    return 3 * model.tape.n_parameters + int(model.envelope[-1]) + 1 + model.n_bounds + int(span[1] - span[0])


@inlined
def point_at(model: Likelihood, room: Pointer) -> Point:
    size = model.tape.n_parameters
    position = shifted(room, 2 * size + model.envelope[size])
    margins = shifted(position, size + 1)
    normals = shifted(margins, model.n_bounds - model.tape.span[model.first_bound])
    return Point(room, shifted(room, size), shifted(room, 2 * size), position, margins, normals)


@kernel
def objective(
    model: Likelihood,
    counts: Array,
    tasks: Tasks,
    jeffreys: bool,
    kind: int,
    point: Point,
    space: Workspace,
    factor: Pointer,
) -> Lanes:
    tape, size, theta = model.tape, model.tape.n_parameters, point.theta
    tilt, value, penalty, kept = stack(size), lanes(0.0), lanes(0.0), lanes(0.0)
    # The penalty ½·log det(information) is differentiated numerically: a pass on each side of each
    # parameter, and one at the point. The last pass is the likelihood's own.
    for turn in range(-2 * size - 1 if jeffreys else 0, 1):
        j, nudge = (-turn - 2) // 2, _NUDGE if turn % 2 else -_NUDGE
        if j >= 0:
            kept = theta[j]
            theta[j] += nudge
        own = FISHER if turn < 0 else kind
        value = log_likelihood(
            model, counts, tasks.table, tasks.busy, theta, own, space, point.gradient, point.information
        )
        if turn < 0:
            penalty = half_log_determinant(point.information, elements(model.envelope), size, tasks.free, factor)
        if j >= 0:
            theta[j] = kept
            tilt[j] = penalty / (2 * nudge) + (lanes(0.0) if nudge > 0 else tilt[j])
    for j in range(size if jeffreys else 0):
        point.gradient[j] += where(tasks.free[j] > 0, tilt[j], 0.0)
    for bound in range(model.n_bounds):
        point.margins[bound] = space.values[model.first_bound + bound]
    for at in range(tape.span[model.first_bound], tape.span[model.first_bound + model.n_bounds]):
        point.normals[at] = space.slopes[at]
    for j in range(size + 1):
        point.position[j] = 0.0
    if anywhere(tasks.stiffness > 0):
        value -= _tether(model, tasks, point, space)
    return value + penalty


@inlined
def _tether(model: Likelihood, tasks: Tasks, point: Point, space: Workspace) -> Lanes:
    """Add the spring's pull to the gradient and the information, and return its energy."""
    tape, slope = model.tape, shifted(point.position, 1)
    for number in range(WIDTH):
        if holds(tasks.busy, number):
            node, here = int(lane(tasks.node, number)), lane_numbers() == number
            point.position[0] = where(here, space.values[node], point.position[0])
            for at in range(tape.span[node], tape.span[node + 1]):
                slope[tape.parameter[at]] = where(here, space.slopes[at], slope[tape.parameter[at]])
    stretch = point.position[0] - tasks.target
    for i in range(tape.n_parameters):
        (row, first), pull = row_of(elements(model.envelope), i), tasks.stiffness * slope[i]
        point.gradient[i] -= pull * stretch
        for j in range(first, i + 1):
            point.information[row + j] += pull * slope[j]
    return 0.5 * tasks.stiffness * stretch * stretch
