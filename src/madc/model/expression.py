"""Vectors of functions of the parameters, written with ordinary arithmetic and compiled to a tape."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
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
    block: Block
    nodes: Array  # elements x terms, or just terms if all elements have the same
    weight: Array  # elements x terms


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
            Part(block, index.take(picks, 0) if index.ndim == 2 else index, weight.take(picks, 0))
            for block, index, weight in self.parts
        )
        return Expression(parts, self.offset.take(picks))

    def __add__(self, other: Expression | Array | float) -> Expression:
        if isinstance(other, Expression):
            return Expression(self.parts + other.parts, self.offset + other.offset)
        return Expression(self.parts, self.offset + other)

    def __mul__(self, other: Expression | Array | float) -> Expression:
        if isinstance(other, Expression):
            return _nodes(Block(PRODUCT, len(self), (self, other)))
        factor = np.asarray(other, float)[:, None] if np.ndim(other) else other
        parts = tuple(Part(block, index, weight * factor) for block, index, weight in self.parts)
        return Expression(parts, self.offset * other)

    __radd__, __rmul__ = __add__, __mul__

    def __sub__(self, other: Expression | Array | float) -> Expression:
        return self + other * -1.0

    def __rsub__(self, other: Array | float) -> Expression:
        return self * -1.0 + other

    @cached_property
    def common_terms(self) -> list[tuple[int, Array]] | None:
        """If all elements are sums of the same parameters: each that is used, and its weight in each element."""
        if any(block is not THETA or index.ndim == 2 for block, index, _ in self.parts):
            return None
        columns = ((j, weight[:, i]) for _, index, weight in self.parts for i, j in enumerate(index))
        return [(j, column) for j, column in columns if column[:: len(self) // 64 + 1].any() or column.any()]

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
        part = Part(Block(SUM, len(self), (self,)), index, (slots < sizes[:, None]) / sizes[:, None])
        return Expression((part,), np.zeros(len(sizes)))


THETA = Block(PARAMETER, 0)  # the parameters themselves; a tape is told how many there are


def linear(matrix: Array, block: Block = THETA, first: int = 0) -> Expression:
    """`matrix` times the nodes of a block, from node `first` on."""
    if matrix.shape[1] <= 16:
        index = np.arange(matrix.shape[1])
    else:
        index = np.argsort(matrix == 0, axis=1, kind="stable")[:, : np.count_nonzero(matrix, 1).max(initial=0)]
        matrix = np.take_along_axis(matrix, index, 1)
    return Expression((Part(block, index + first, matrix),), np.zeros(len(matrix)))


def _nodes(block: Block) -> Expression:
    part = Part(block, np.arange(block.size)[:, None], np.ones((block.size, 1)))
    return Expression((part,), np.zeros(block.size))
