"""Vectors of functions of the parameters, written with ordinary arithmetic and compiled to a tape."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from madc.arrays import Array

SUM, EXP, LOG, LOG_SIGMOID, RECIPROCAL, PRODUCT, PARAMETER = range(7)


@dataclass(frozen=True, eq=False)
class Block:
    """Nodes that apply one operation to an expression, or multiply two."""

    operation: int
    size: int
    operands: tuple[Expression, ...] = ()


class Part(NamedTuple):
    """Each element takes the row of `weights` that it `picks`, times its `factor`. A long design is so not copied."""

    block: Block
    nodes: Array  # rows x terms, or just terms if all rows have the same
    weights: Array  # rows x terms
    picks: Array
    factor: Array

    def spelled_out(self) -> tuple[Array, Array]:
        """The nodes and their weights, as elements x terms."""
        weights = self.weights.take(self.picks, 0) * self.factor[:, None]
        return self.nodes.take(self.picks, 0) if self.nodes.ndim == 2 else self.nodes[None].repeat(
            len(weights), 0
        ), weights


@dataclass(frozen=True, eq=False)
class Expression:
    """Each element is its offset plus a weighted sum of nodes."""

    parts: tuple[Part, ...]
    offset: Array

    __array_ufunc__ = None  # so that `array * expression` comes here

    def __len__(self) -> int:
        return len(self.offset)

    def __getitem__(self, picks: Array | list[int] | slice) -> Expression:
        picks = np.arange(len(self))[picks] if isinstance(picks, slice) else picks
        parts = tuple(
            part._replace(picks=part.picks.take(picks), factor=_taken(part.factor, picks)) for part in self.parts
        )
        return Expression(parts, _taken(self.offset, picks))

    def __add__(self, other: Expression | Array | float) -> Expression:
        if isinstance(other, Expression):
            return Expression(self.parts + other.parts, self.offset + other.offset)
        return Expression(self.parts, self.offset + other)

    def __mul__(self, other: Expression | Array | float) -> Expression:
        if isinstance(other, Expression):
            return _nodes(Block(PRODUCT, len(self), (self, other)))
        return Expression(tuple(part._replace(factor=part.factor * other) for part in self.parts), self.offset * other)

    __radd__, __rmul__ = __add__, __mul__

    def __sub__(self, other: Expression | Array | float) -> Expression:
        return self + other * -1.0

    def __rsub__(self, other: Array | float) -> Expression:
        return self * -1.0 + other

    @property
    def alike(self) -> bool:
        """Whether all elements are sums of the same parameters."""
        return all(part.block is THETA and part.nodes.ndim == 1 for part in self.parts)

    def through(self, operation: int) -> Expression:
        return _nodes(Block(operation, len(self), (self,)))

    def mixed(self, matrix: Array) -> Expression:
        """The matrix product `matrix @ self`."""
        return linear(matrix, Block(SUM, len(self), (self,)))

    def averaged(self, groups: Array) -> Expression:
        """The mean of the elements of each group, where groups are numbered from 0 and none is empty."""
        sizes = np.bincount(groups)
        order, slots = np.argsort(groups, kind="stable"), np.arange(sizes.max())
        index = order[np.minimum((np.cumsum(sizes) - sizes)[:, None] + slots, len(order) - 1)]
        return _sums(Block(SUM, len(self), (self,)), index, (slots < sizes[:, None]) / sizes[:, None])


THETA = Block(PARAMETER, 0)  # the parameters themselves; a tape is told how many there are


def linear(matrix: Array, block: Block = THETA, first: int = 0) -> Expression:
    """`matrix` times the nodes of a block, from node `first` on."""
    if matrix.shape[1] <= 16:
        index = np.arange(matrix.shape[1])
    else:
        index = np.argsort(matrix == 0, axis=1, kind="stable")[:, : np.count_nonzero(matrix, 1).max(initial=0)]
        matrix = np.take_along_axis(matrix, index, 1)
    return _sums(block, index + first, matrix)


def _nodes(block: Block) -> Expression:
    return _sums(block, np.arange(block.size)[:, None], np.ones((block.size, 1)))


def _sums(block: Block, nodes: Array, weights: Array) -> Expression:
    count = len(weights)
    part = Part(block, nodes, weights, np.arange(count), np.broadcast_to(1.0, count))
    return Expression((part,), np.broadcast_to(0.0, count))


def _taken(values: Array, picks: Array | list[int]) -> Array:
    """One number that is repeated stays so, and takes no memory."""
    return np.broadcast_to(values[0], len(picks)) if len(values) and values.strides == (0,) else values.take(picks)
