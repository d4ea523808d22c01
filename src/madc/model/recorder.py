"""Laying expressions out on a tape."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from madc.arrays import Array
from madc.compiled import entry
from madc.model.expression import PRODUCT, SUM, THETA, Block, Expression, Part
from madc.model.tape import INDEX, Tape


class Recorder:
    """Lays out expressions one after another, each shared block once."""

    def __init__(self, n_parameters: int) -> None:
        self.size, self._n_parameters = 0, n_parameters
        self._starts: dict[Block, int] = {THETA: 0}
        self._pieces: list[tuple[Any, ...]] = []
        self.add(Expression((), np.zeros(n_parameters)))

    def add(self, expression: Expression, operation: int = SUM) -> Array:
        """The nodes that hold the elements of an expression."""
        none = np.empty((len(expression), 0), int)
        spelled = [(self._start(part.block), *part.spelled_out()) for part in expression.parts]
        index = np.hstack([none, *(start + nodes for start, nodes, _ in spelled)])
        weight = np.hstack([none, *(weight for *_, weight in spelled)], dtype=float)
        used = np.flatnonzero(weight != 0)
        lengths = np.bincount(used // max(weight.shape[1], 1), minlength=len(expression))
        return self._append(operation, expression.offset, lengths, partial(_copy, index.take(used), weight.take(used)))

    def add_together(self, expressions: Sequence[Expression]) -> int:
        """The first of one run of nodes that holds several expressions, with no shared blocks in between."""
        for expression in expressions:
            for part in expression.parts:
                self._start(part.block)
        first = self.size
        for expression in expressions:
            self.add(expression)
        return first

    def add_alike(self, expressions: Sequence[Expression], most_terms: int) -> int | None:
        """As `add_together`, but an expression's elements all get the same terms, even where their weight is 0.

        Nothing is added if the expressions are not `alike`, or would have too many terms between them.
        """
        if not all(expression.alike for expression in expressions):
            return None
        parts = [[part._replace(factor=np.ascontiguousarray(part.factor)) for part in e.parts] for e in expressions]
        terms = [
            [(part, np.flatnonzero(_in_use(part.weights, part.picks, part.factor))) for part in own] for own in parts
        ]
        counts, first = [sum(len(columns) for _, columns in own) for own in terms], self.size
        if sum(counts) > most_terms:
            return None
        for expression, own, count in zip(expressions, terms, counts, strict=True):
            self._append(SUM, expression.offset, count, partial(_copy_alike, own, (len(expression), count)))
        return first

    def finish(self, n_traced: int | None = None) -> Tape:
        """Nodes from `n_traced` on get no slopes."""
        operation, offset, lengths = map(np.concatenate, zip(*(piece[:3] for piece in self._pieces), strict=True))
        n_traced = self.size if n_traced is None else n_traced
        edges = np.zeros(self.size + 1, INDEX)
        np.cumsum(lengths, out=edges[1:])
        operand, weight, node = np.empty(edges[-1], INDEX), np.empty(edges[-1]), 0
        for _, own, _, write in self._pieces:
            write(*(whole[edges[node] : edges[node + len(own)]] for whole in (operand, weight)))
            node += len(own)
        span, curved = np.zeros(n_traced + 1, INDEX), np.zeros(self.size, bool)
        room = 3 * int(edges[n_traced]) + n_traced
        while True:
            pattern = np.empty(room, INDEX), np.empty(room)
            tape = Tape(self._n_parameters, operation, offset, edges, operand, weight, span, *pattern, curved)
            if _trace(tape, np.full(self._n_parameters, -1)):
                return tape._replace(parameter=tape.parameter[: span[-1]], slope=tape.slope[: span[-1]])
            room *= 4

    def _start(self, block: Block) -> int:
        if block not in self._starts:
            if block.operation == PRODUCT:
                factors = np.array([self.add(expression) for expression in block.operands])
                self._append(PRODUCT, np.zeros(block.size), 2, partial(_copy, factors.T.ravel(), 1.0))
            else:
                self.add(block.operands[0], block.operation)
            self._starts[block] = self.size - block.size
        return self._starts[block]

    def _append(self, operation: int, offset: Array, lengths: Any, write: Callable[[Array, Array], None]) -> Array:
        """`write` fills in the operands and their weights once they have room, so that long ones are copied once."""
        lengths = np.broadcast_to(np.asarray(lengths, INDEX), len(offset))
        self._pieces.append((np.full(len(offset), operation, np.int8), offset, lengths, write))
        self.size += len(offset)
        return np.arange(self.size - len(offset), self.size)


def _copy(nodes: Array, weights: Array | float, operand: Array, weight: Array) -> None:
    operand[:], weight[:] = nodes, weights


def _copy_alike(terms: list[tuple[Part, Array]], shape: tuple[int, int], operand: Array, weight: Array) -> None:
    first = 0
    operand, weight = operand.reshape(shape), weight.reshape(shape)
    for part, columns in terms:
        _copy_columns(part.nodes, part.weights, part.picks, part.factor, columns, first, operand, weight)
        first += len(columns)


@entry
def _copy_columns(
    nodes: Array, weights: Array, picks: Array, factor: Array, columns: Array, first: int, operand: Array, weight: Array
) -> None:
    for i in range(len(picks)):
        row, scale = picks[i], factor[i]
        for at in range(len(columns)):
            place, column = np.uintp(first + at), np.uintp(columns[at])  # unsigned, so never counted from the end
            operand[i, place], weight[i, place] = nodes[column], weights[row, column] * scale


@entry
def _in_use(weights: Array, picks: Array, factor: Array) -> Array:
    used = np.zeros(weights.shape[1], np.bool_)
    for i in range(len(picks)):
        for j in range(len(used)):
            if not used[j] and weights[picks[i], j] * factor[i] != 0:
                used[j] = True
    return used


@entry
def _trace(tape: Tape, position: Array) -> bool:
    """Find the parameters that each node depends on. False if there is too little room for them."""
    end = 0
    for node in range(len(tape.span) - 1):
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
