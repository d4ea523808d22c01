"""The one optimiser, run over many tables: one in each lane, and a share of them on each core."""

import math
from typing import Any, NamedTuple

import numpy as np

from madc.arrays import Array
from madc.compiled import entry, inside, new_room, shifted, stack
from madc.fitting.climb import REMEMBERED, Climb, advance, unstarted
from madc.fitting.objective import Tasks, objective, point_at, point_size
from madc.fitting.step import step_room_size
from madc.lanes import WIDTH, anywhere, gather, holds, lane, lane_numbers, lanes, where
from madc.model.layout import Likelihood
from madc.model.likelihood import workspace, workspace_size
from madc.model.multinomial import FISHER, FOR_STEPS, NO_INFORMATION
from madc.parallel import in_chunks

FLAT_PIVOT = 1e-2  # below this, some direction may carry no information
_NO_SPRINGS, _NO_DERIVATIVES = np.empty((0, 4)), np.empty((0, 0))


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
    springs = _NO_SPRINGS if tethers is None else np.column_stack(np.broadcast_arrays(*tethers)).astype(float)
    _run(model, counts, tables, theta, free, jeffreys, FOR_STEPS, springs, report, _NO_DERIVATIVES)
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
    size, lengths = model.tape.n_parameters, np.diff(model.envelope)
    report, derivatives = np.empty((len(tables), 4)), np.empty((len(tables), size + lengths.sum() * information))
    kind = FISHER if information else NO_INFORMATION
    _run(model, counts, tables, np.array(theta, order="C"), free, jeffreys, kind, _NO_SPRINGS, report, derivatives)
    if not information:
        return report[:, 0], derivatives, np.empty(0)
    rows = np.arange(size).repeat(lengths)
    columns = rows + np.arange(len(rows)) + 1 - model.envelope[rows + 1]
    square = np.zeros((len(tables), size, size))
    square[:, rows, columns] = square[:, columns, rows] = derivatives[:, size:]
    return report[:, 0], derivatives[:, :size], square


def _run(model: Likelihood, counts: Array, tables: Array, *arguments: Any) -> None:
    tables = np.ascontiguousarray(tables)  # any other layout would be compiled afresh
    each, for_steps = point_size(model), step_room_size(model)

    def work(first: int, last: int) -> None:
        room = new_room(2 * each + REMEMBERED * model.tape.n_parameters + for_steps + workspace_size(model))
        _work(model, counts, tables, *arguments, room, each, for_steps, first, last)  # type: ignore[call-arg]

    in_chunks(work, len(tables), model.n_rows * model.responder.n_responses)


@entry
def _work(
    model: Likelihood,
    counts: Array,
    tables: Array,
    theta: Array,
    free: Array,
    jeffreys: bool,
    kind: int,
    springs: Array,
    report: Array,
    derivatives: Array,
    room: Array,
    each: int,
    for_steps: int,
    first: int,
    last: int,
) -> None:
    """Climb from some rows of `theta` if the information is `FOR_STEPS`, or else evaluate there.

    A lane takes on the next task as soon as its own has ended.
    """
    size, cells = model.tape.n_parameters, model.n_rows * model.responder.n_responses
    trial, best = point_at(model, inside(room)), point_at(model, shifted(inside(room), each))
    memory, step_room, fitted = shifted(best.theta, each), shifted(best.theta, each + REMEMBERED * size), stack(size)
    space, climb = workspace(model, shifted(step_room, for_steps)), unstarted()
    task, table, trials, waiting = lanes(first), lanes(tables[first] if first < last else 0), lanes(0.0), first
    node, target, stiffness, enough, busy = lanes(0), lanes(0.0), lanes(0.0), lanes(math.inf), task < 0
    alone = model.common_terms > 0  # so that a task's rounding does not depend on the others
    while waiting < last or anywhere(busy):
        fresh = ~busy & (waiting < last) & (not (alone and anywhere(busy)))
        for number in range(1 if alone else WIDTH):
            if holds(fresh, number) and waiting < last:
                here = lane_numbers() == number
                task, table, busy = where(here, waiting, task), where(here, tables[waiting], table), busy | here
                waiting += 1
        if anywhere(fresh):
            trials = lanes(0.0)
            for cell in range(cells if kind == FOR_STEPS else 0):
                trials += gather(counts, table * cells, cell)
            for j in range(size):
                trial.theta[j] = where(fresh, gather(theta, task * size, j), trial.theta[j])
                fitted[j] = gather(free, table * size, j) if len(free) > 1 else lanes(free[0, j])
            if len(springs):
                node, target = gather(springs, 4 * task, 0), gather(springs, 4 * task, 1)
                stiffness, enough = gather(springs, 4 * task, 2), gather(springs, 4 * task, 3)
            climb = Climb(where(fresh, 0.0, climb.turn), *climb[1:])

        tasks = Tasks(busy, table, fitted, node, target, stiffness)
        value, ended, converged = objective(model, counts, tasks, jeffreys, kind, trial, space, step_room), busy, busy
        if kind == FOR_STEPS:
            climb, ended, converged = advance(
                model, tasks, climb, value, 1e-13 * trials, enough, trial, best, each, memory, step_room
            )
            value = where(climb.outside, -math.inf, climb.value)
        for number in range(WIDTH if anywhere(busy & ended) else 0):
            if holds(busy & ended, number):
                i = int(lane(task, number))
                report[i, 0], report[i, 1] = lane(value, number), holds(converged, number)
                report[i, 2], report[i, 3] = lane(climb.pivot, number), lane(best.position[0], number)
                for j in range(size if kind == FOR_STEPS else 0):
                    theta[i, j] = lane(best.theta[j], number)
                for j in range(derivatives.shape[1]):  # the information follows the gradient
                    derivatives[i, j] = lane(trial.gradient[j], number)
        busy &= ~ended
