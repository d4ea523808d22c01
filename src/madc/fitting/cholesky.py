"""Cholesky factors of small matrices. LAPACK's call overhead would exceed the arithmetic."""

import math

from madc.compiled import Pointer, kernel


@kernel
def factorise(matrix: Pointer, size: int, free: Pointer, damping: float, factor: Pointer) -> float:
    """Factorise the `free` rows and columns of a lower triangle, plus damping. Returns the least pivot.

    The factor's diagonal holds reciprocals, and 0 where a parameter is held. Leading zeros are skipped,
    which makes many sensitivities followed by a few criteria cheap.
    """
    least = math.inf
    for i in range(size):
        row, first = i * size, 0
        while first < i and (matrix[row + first] == 0 or free[i] == 0):
            factor[row + first] = 0.0
            first += 1
        ridge = damping + 1e-13 * matrix[row + i] + 1e-12
        pivot = matrix[row + i] + ridge
        for j in range(first, i):
            total = matrix[row + j]
            for k in range(first, j):
                total -= factor[row + k] * factor[j * size + k]
            factor[row + j] = total * factor[j * size + j]
            pivot -= factor[row + j] * factor[row + j]
        pivot = pivot if pivot > ridge else ridge
        factor[row + i] = free[i] / math.sqrt(pivot)
        if free[i] > 0 and pivot - damping < least:
            least = pivot - damping
    return least


@kernel
def solve(factor: Pointer, size: int, vector: Pointer) -> None:
    """Multiply `vector` by the inverse of the factorised matrix."""
    for i in range(size):
        total = vector[i]
        for k in range(i):
            total -= factor[i * size + k] * vector[k]
        vector[i] = total * factor[i * size + i]
    for i in range(size - 1, -1, -1):
        solved = vector[i] = vector[i] * factor[i * size + i]
        for k in range(i):
            vector[k] -= factor[i * size + k] * solved
