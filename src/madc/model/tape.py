"""Expressions as flat arrays, and their values and sparse gradients in compiled code."""

from typing import NamedTuple

import numpy as np

from madc.arrays import Array
from madc.compiled import Pointer, entry, inlined, inside, kernel, new_room, shifted
from madc.lanes import WIDTH, Lanes, gather, lane, lane_numbers, lanes
from madc.model.expression import EXP, LOG, LOG_SIGMOID, PRODUCT, SUM
from madc.rules.noise import LOGISTIC, log_cdf
from madc.rules.special import exp, log

INDEX = np.uint32  # unsigned, so that compiled code need not allow for negative indices


class Tape(NamedTuple):
    """Nodes in order of evaluation. The parameters come first."""

    n_parameters: int
    operation: Array
    offset: Array
    edges: Array  # node i has the operands edges[i]:edges[i + 1]
    operand: Array
    weight: Array
    span: Array  # and depends on the parameters span[i]:span[i + 1], if it was traced
    parameter: Array
    slope: Array  # right for linear nodes; `forward` works out the others
    curved: Array


@inlined
def set_linear_slopes(tape: Tape, slopes: Pointer) -> None:
    for at in range(len(tape.slope)):
        slopes[at] = tape.slope[at]


@inlined
def weighted_sum(tape: Tape, node: int, values: Pointer) -> Lanes:
    total = lanes(tape.offset[node])
    for edge in range(tape.edges[node], tape.edges[node + 1]):
        total += tape.weight[edge] * values[tape.operand[edge]]
    return total


@kernel
def forward(tape: Tape, theta: Pointer, values: Pointer, slopes: Pointer, scratch: Pointer) -> None:
    """Fill in the values of the traced nodes, and the slopes of the curved ones."""
    for j in range(tape.n_parameters):
        values[j] = theta[j]
    for node in range(tape.n_parameters, len(tape.span) - 1):
        total = values[node] = weighted_sum(tape, node, values)
        if not tape.curved[node]:
            continue
        operation, first, outer = tape.operation[node], tape.edges[node] + 0, lanes(1.0)
        if operation == PRODUCT:
            values[node] = values[tape.operand[first]] * values[tape.operand[first + 1]]
        elif operation == EXP:
            values[node] = outer = exp(min(total, 300.0))
        elif operation == LOG:
            values[node], outer = log(total + 1e-150), 1 / (total + 1e-150)
        elif operation == LOG_SIGMOID:
            values[node], outer = log_cdf(LOGISTIC, total)
        elif operation != SUM:
            values[node], outer = 1 / total, -1 / (total * total)
        for at in range(tape.span[node], tape.span[node + 1]):
            scratch[tape.parameter[at]] = 0.0
        for edge in range(first, tape.edges[node + 1] + 0):
            operand, partial = tape.operand[edge], outer * tape.weight[edge]
            if operation == PRODUCT:
                partial = values[tape.operand[first + (edge == first)]]
            for at in range(tape.span[operand], tape.span[operand + 1]):
                scratch[tape.parameter[at]] += partial * slopes[at]
        for at in range(tape.span[node], tape.span[node + 1]):
            slopes[at] = scratch[tape.parameter[at]]


def read(tape: Tape, nodes: Array, theta: Array, *, gradients: bool = False) -> tuple[Array, Array]:
    """The values of some nodes at each row of `theta`, and their gradients if asked for."""
    values = np.empty((len(theta), len(nodes)))
    dense = np.zeros((len(theta), len(nodes), tape.n_parameters * gradients))
    room = new_room(len(tape.span) + len(tape.slope) + tape.n_parameters)
    _read(tape, nodes, np.ascontiguousarray(theta), room, values, dense)
    return values, dense


@entry
def _read(tape: Tape, nodes: Array, theta: Array, room: Array, out: Array, dense: Array) -> None:
    values, n_traced = inside(room), len(tape.span) - 1
    slopes, scratch = shifted(values, n_traced), shifted(values, n_traced + len(tape.slope))
    set_linear_slopes(tape, slopes)
    for first in range(0, len(theta), WIDTH):
        starts = min(first + lane_numbers(), len(theta) - 1) * tape.n_parameters
        for j in range(tape.n_parameters):
            values[j] = gather(theta, starts, j)
        forward(tape, values, values, slopes, scratch)
        for i in range(len(nodes)):
            node = nodes[i]
            value = values[node] if node < n_traced else weighted_sum(tape, node, values)
            for number in range(min(WIDTH, len(theta) - first)):
                out[first + number, i] = lane(value, number)
                if dense.shape[2]:
                    for at in range(tape.span[node], tape.span[node + 1]):
                        dense[first + number, i, tape.parameter[at]] = lane(slopes[at], number)
