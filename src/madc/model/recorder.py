"""Laying expressions out on a tape."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from madc.arrays import Array, blocks
from madc.compiled import entry
from madc.model.expression import PRODUCT, SUM, THETA, Block, Expression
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
        index = [np.broadcast_to(nodes + self._start(block), weight.shape) for block, nodes, weight in expression.parts]
        weight = np.hstack([none, *(part.weight for part in expression.parts)], dtype=float)
        used = np.flatnonzero(weight != 0)
        lengths = np.bincount(used // max(weight.shape[1], 1), minlength=len(expression))
        return self._append(
            operation, expression.offset, lengths, [np.hstack([none, *index]).take(used)], [weight.take(used)]
        )

    def add_together(self, expressions: Sequence[Expression], *, alike: bool = False) -> int:
        """The first of one run of nodes that holds several expressions, with no shared blocks in between.

        If `alike`, each element has all of its expression's common terms, even where their weight is 0.
        """
        for expression in expressions:
            for part in expression.parts:
                self._start(part.block)
        first = self.size
        for expression in expressions:
            if alike and (terms := expression.common_terms):
                index = np.broadcast_to(np.array([j for j, _ in terms]), (len(expression), len(terms)))
                self._append(SUM, expression.offset, len(terms), index.T, [column for _, column in terms])
            else:
                self.add(expression)
        return first

    def finish(self, n_traced: int | None = None) -> Tape:
        """Nodes from `n_traced` on get no slopes."""
        operation, offset, lengths = map(np.concatenate, zip(*(piece[:3] for piece in self._pieces), strict=True))
        operand, weight = (
            _interleaved([piece[i] for piece in self._pieces], kind) for i, kind in ((3, INDEX), (4, float))
        )
        n_traced = self.size if n_traced is None else n_traced
        edges = np.zeros(self.size + 1, INDEX)
        np.cumsum(lengths, out=edges[1:])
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
                self._append(PRODUCT, np.zeros(block.size), 2, factors, np.ones(factors.shape))
            else:
                self.add(block.operands[0], block.operation)
            self._starts[block] = self.size - block.size
        return self._starts[block]

    def _append(self, operation: int, offset: Array, lengths: Any, operands: Any, weights: Any) -> Array:
        """The operands and their weights each come as arrays that take turns: one, or one for each term."""
        lengths = np.broadcast_to(np.asarray(lengths, INDEX), len(offset))
        self._pieces.append((np.full(len(offset), operation, np.int8), offset, lengths, operands, weights))
        self.size += len(offset)
        return np.arange(self.size - len(offset), self.size)


def _interleaved(pieces: list[Any], kind: type) -> Array:
    """The pieces end to end, each with its arrays taking turns. They can be long, so they are copied only once."""
    joined: Array = np.empty(sum(len(piece) * len(piece[0]) for piece in pieces), kind)
    end = 0
    for piece in pieces:
        own = joined[end : end + len(piece) * len(piece[0])].reshape(-1, len(piece))
        end += own.size
        for block in blocks(len(own), 4096):
            for j, column in enumerate(piece):
                own[block, j] = column[block]
    return joined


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
