"""Array helpers shared by every layer."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

_DENSE_KEYS = 1 << 22


def distinct_rows(codes: list[Array], n_rows: int) -> tuple[Array, Array]:
    """Number the distinct combinations of non-negative integer codes, in sorted order.

    Returns each row's number, and one row that stands for each combination.
    """
    key, size = np.zeros(n_rows, np.int64), 1
    for column in codes:
        levels = int(column.max(initial=0)) + 1
        if size * levels > _DENSE_KEYS:
            key, size = _renumber(key, size)
        key *= levels
        key += column
        size *= levels
    key, size = _renumber(key, size)
    example = np.empty(size, np.int64)
    example[key[::-1]] = np.arange(n_rows - 1, -1, -1)
    return key, example


def _renumber(key: Array, size: int) -> tuple[Array, int]:
    if size > max(4 * len(key), 4096):
        values, inverse = np.unique(key, return_inverse=True)
        return inverse, len(values)
    present = np.zeros(size, bool)
    present[key] = True
    return (np.cumsum(present) - 1)[key], int(present.sum())


def ranks(values: Array) -> Array:
    """Codes 0, 1, ... in the order of the sorted distinct values, in the shape of `values`."""
    return np.unique(values, return_inverse=True)[1].reshape(values.shape)


def independent_columns(matrix: Array) -> Array:
    """Which columns are not combinations of those before them."""
    lengths = np.linalg.norm(matrix, axis=0)
    rest = np.linalg.qr(matrix / np.where(lengths > 0, lengths, 1), mode="r")
    keep = np.zeros(matrix.shape[1], bool)
    for j in range(len(keep)):
        length = np.linalg.norm(rest[:, j])
        if length > 1e-8:
            keep[j], direction = True, rest[:, j] / length
            rest[:, j:] -= np.outer(direction, direction @ rest[:, j:])
    return keep


def null_space(matrix: Array) -> Array:
    """Orthonormal columns that the matrix sends to zero."""
    _, strengths, directions = np.linalg.svd(np.linalg.qr(matrix, mode="r"))
    return directions[np.count_nonzero(strengths > 1e-9 * max(strengths.max(initial=0), 1)) :].T
