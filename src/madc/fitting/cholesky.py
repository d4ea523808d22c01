"""Cholesky factors of a small matrix in each lane. LAPACK's call overhead would exceed the arithmetic.

A matrix is stored by rows of its lower triangle. Row i is at envelope[i]:envelope[i + 1] and ends on the diagonal,
so leading zeros take no room.
"""

import math

from madc.compiled import Pointer, inlined, kernel
from madc.lanes import Lanes, lanes, sqrt, where
from madc.rules.special import log


@inlined
def row_of(envelope: Pointer, i: int) -> tuple[int, int]:
    """Where column 0 of a row would be stored, and the first column that is."""
    origin = envelope[i + 1] - 1 - i
    return origin, envelope[i] - origin


@inlined
def fill_envelope(envelope: Pointer, size: int) -> None:
    """For a matrix with no leading zeros."""
    for i in range(size + 1):
        envelope[i] = i * (i + 1) // 2


@inlined
def _rounding(diagonal: Lanes) -> Lanes:
    return 1e-13 * abs(diagonal) + 1e-12  # where huge terms cancel, a diagonal can come out negative


@kernel
def factorise(matrix: Pointer, envelope: Pointer, size: int, free: Pointer, damping: Lanes, factor: Pointer) -> Lanes:
    """Factorise the rows and columns whose `free` is above 0, plus `free` times the damping. Returns the least pivot.

    The factor's diagonal holds reciprocals, and 0 where a parameter is held.
    """
    least = lanes(math.inf)
    for i in range(size):
        (row, first), fitted = row_of(envelope, i), free[i] > 0
        ridge = damping * free[i] + _rounding(matrix[row + i])
        pivot = matrix[row + i] + ridge
        for j in range(first, i):
            (above, start), total = row_of(envelope, j), matrix[row + j]
            for k in range(max(first, start), j):
                total -= factor[row + k] * factor[above + k]
            factor[row + j] = where(fitted, total * factor[above + j], 0.0)
            pivot -= factor[row + j] * factor[row + j]
        pivot = max(ridge, pivot)
        factor[row + i] = where(fitted, 1 / sqrt(pivot), 0.0)
        least = where(fitted, min(least, pivot - damping * free[i]), least)
    return least


@inlined
def half_log_determinant(matrix: Pointer, envelope: Pointer, size: int, free: Pointer, factor: Pointer) -> Lanes:
    """Of the `free` rows and columns. It is −∞ where a pivot is lost in rounding, which would otherwise prop it up."""
    factorise(matrix, envelope, size, free, lanes(0.0), factor)
    total = lanes(0.0)
    for i in range(size):
        reciprocal = factor[envelope[i + 1] - 1]
        lost = 100 * _rounding(matrix[envelope[i + 1] - 1]) * reciprocal * reciprocal > 1
        total -= where(free[i] > 0, where(lost, math.inf, log(reciprocal)), 0.0)
    return total


@kernel
def solve(factor: Pointer, envelope: Pointer, size: int, vector: Pointer) -> None:
    """Multiply `vector` by the inverse of the factorised matrix."""
    for i in range(size):
        (row, first), total = row_of(envelope, i), vector[i]
        for k in range(first, i):
            total -= factor[row + k] * vector[k]
        vector[i] = total * factor[row + i]
    for i in range(size - 1, -1, -1):
        row, first = row_of(envelope, i)
        solved = vector[i] = vector[i] * factor[row + i]
        for k in range(first, i):
            vector[k] -= factor[row + k] * solved
