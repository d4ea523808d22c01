"""Expressions laid out as flat arrays, and their values and sparse gradients in compiled code."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from madc.arrays import Array
from madc.compiled import Pointer, entry, kernel, pointer_to
from madc.model.expression import EXP, LOG, LOG_SIGMOID, PRODUCT, SUM, THETA, Block, Expression

GATHER = -1  # a node with no value, whose operands are the inputs of one trial type
_INDEX = np.uint32  # unsigned, so that compiled code need not allow for negative indices


class Tape(NamedTuple):
    """Nodes in order of evaluation. The parameters come first."""

    n_parameters: int
    operation: Array
    offset: Array
    edges: Array  # node i has the operands edges[i]:edges[i + 1]
    operand: Array
    weight: Array
    span: Array  # and depends on the parameters span[i]:span[i + 1]
    parameter: Array
    slope: Array  # right for linear nodes; `forward` fills in the others, in a copy
    curved: Array


class Recorder:
    """Lays out expressions one after another, each shared block once."""

    def __init__(self, n_parameters: int) -> None:
        self.size = self._n_parameters = n_parameters
        self._starts: dict[Block, int] = {THETA: 0}
        none = np.empty((n_parameters, 0))
        self._pieces = [self._piece(SUM, np.zeros(n_parameters), none, none)]

    def add(self, expression: Expression, operation: int = SUM) -> Array:
        """The nodes that hold the elements of an expression."""
        index = [np.empty((len(expression), 0), int)]
        index += [part.nodes + self._start(part.block) for part in expression.parts]
        weight = np.hstack([index[0], *(part.weight for part in expression.parts)])
        return self._append(operation, expression.offset, np.hstack(index), weight)

    def join(self, operation: int, expressions: Sequence[Expression]) -> Array:
        """Nodes whose operands are the matching elements of several expressions."""
        index = np.stack([self.add(expression) for expression in expressions], axis=1)
        return self._append(operation, np.zeros(len(index)), index, np.ones(index.shape))

    def finish(self) -> Tape:
        operation, offset, lengths, operand, weight = map(np.concatenate, zip(*self._pieces, strict=True))
        edges = np.concatenate([[0], np.cumsum(lengths)]).astype(_INDEX)
        span, curved = np.zeros(self.size + 1, _INDEX), np.zeros(self.size, bool)
        room = 3 * len(operand) + self.size
        while True:
            pattern = np.empty(room, _INDEX), np.empty(room)
            tape = Tape(self._n_parameters, operation, offset, edges, operand, weight, span, *pattern, curved)
            if _trace(tape, np.full(self._n_parameters, -1)):
                return tape._replace(parameter=tape.parameter[: span[-1]], slope=tape.slope[: span[-1]])
            room *= 4

    def _start(self, block: Block) -> int:
        if block not in self._starts:
            if block.operation == PRODUCT:
                self.join(PRODUCT, block.operands)
            else:
                self.add(block.operands[0], block.operation)
            self._starts[block] = self.size - block.size
        return self._starts[block]

    def _append(self, operation: int, offset: Array, index: Array, weight: Array) -> Array:
        self._pieces.append(self._piece(operation, offset, index, weight))
        self.size += len(offset)
        return np.arange(self.size - len(offset), self.size)

    @staticmethod
    def _piece(operation: int, offset: Array, index: Array, weight: Array) -> tuple[Array, ...]:
        used = weight != 0
        operations = np.full(len(offset), operation, np.int8)
        return (
            operations,
            offset,
            np.einsum("ij->i", used, dtype=int),
            index[used].astype(_INDEX),
            weight[used].astype(float, copy=False),
        )


@entry
def _trace(tape: Tape, position: Array) -> bool:
    """Find the parameters that each node depends on. False if there is too little room for them."""
    end = 0
    for node in range(len(tape.operation)):
        start = end
        tape.curved[node] = tape.operation[node] > SUM
        if node < tape.n_parameters:
            tape.parameter[end], tape.slope[end] = node, 1.0
            end += 1
        for edge in range(tape.edges[node], tape.edges[node + 1]):
            operand = tape.operand[edge]
            tape.curved[node] |= tape.curved[operand]
            for at in range(tape.span[operand], tape.span[operand + 1]):
                j = tape.parameter[at]
                if position[j] < start:
                    if end == len(tape.slope):
                        return False
                    position[j], tape.parameter[end], tape.slope[end] = end, j, 0.0
                    end += 1
                tape.slope[position[j]] += tape.weight[edge] * tape.slope[at]
        tape.span[node + 1] = end
    return True


@kernel
def forward(tape: Tape, theta: Pointer, values: Pointer, slopes: Pointer, scratch: Pointer, end: int) -> None:
    """Fill in the values of the nodes before `end`, and the slopes of the curved ones."""
    for j in range(tape.n_parameters):
        values[j] = theta[j]
    for node in range(tape.n_parameters, end):
        operation, first, last = tape.operation[node], tape.edges[node], tape.edges[node + 1]
        if operation == GATHER:
            continue
        total, edge = tape.offset[node], first + 0
        while edge < last:
            total += tape.weight[edge] * values[tape.operand[edge]]
            edge += 1
        values[node], outer = total, 1.0
        if not tape.curved[node]:
            continue
        if operation == PRODUCT:
            values[node] = values[tape.operand[first]] * values[tape.operand[first + 1]]
        elif operation == EXP:
            values[node] = outer = math.exp(total if total < 300 else 300.0)
        elif operation == LOG:
            values[node], outer = math.log(total + 1e-150), 1 / (total + 1e-150)
        elif operation == LOG_SIGMOID:
            small = math.exp(-abs(total))
            values[node] = (total if total < 0 else 0.0) - math.log1p(small)
            outer = (1.0 if total < 0 else small) / (1 + small)
        elif operation != SUM:
            values[node], outer = 1 / total, -1 / (total * total)
        for at in range(tape.span[node], tape.span[node + 1]):
            scratch[tape.parameter[at]] = 0.0
        for edge in range(first + 0, last + 0):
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
    room = np.empty(len(tape.operation) + tape.n_parameters)
    _read(tape, nodes, np.ascontiguousarray(theta), room, tape.slope.copy(), values, dense)
    return values, dense


@entry
def _read(tape: Tape, nodes: Array, theta: Array, room: Array, slopes: Array, out: Array, dense: Array) -> None:
    end = len(tape.operation)
    for task in range(len(theta)):
        at_task = pointer_to(theta, task * tape.n_parameters)
        forward(tape, at_task, pointer_to(room, 0), pointer_to(slopes, 0), pointer_to(room, end), end)
        for i in range(len(nodes)):
            out[task, i] = room[nodes[i]]
            if dense.shape[2]:
                for at in range(tape.span[nodes[i]], tape.span[nodes[i] + 1]):
                    dense[task, i, tape.parameter[at]] = slopes[at]
