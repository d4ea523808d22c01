"""Array helpers shared by every layer."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

_DENSE_KEYS, _BLOCK = 1 << 22, 1 << 15


def distinct_rows(codes: list[Array], n_rows: int) -> tuple[Array, Array]:
    """Number the distinct combinations of non-negative integer codes, in sorted order.

    Returns each row's number, and one row that stands for each combination.
    """
    key, size = np.zeros(n_rows, np.int32), 1
    for column in codes:
        levels = int(column.max(initial=0)) + 1
        if size * levels > _DENSE_KEYS:
            key, example = _renumber(key, size)
            key, size = key.astype(np.int64), len(example)
        key *= levels
        key += column
        size *= levels
    return _renumber(key, size)


def _renumber(key: Array, size: int) -> tuple[Array, Array]:
    if size > max(4 * len(key), 4096):
        _, example, inverse = np.unique(key, return_index=True, return_inverse=True)
        return inverse, example
    first = np.full(size, -1)
    for block in reversed(blocks(len(key))):
        first[key[block][::-1]] = np.arange(block.start, block.stop)[::-1]
    return key if first.min() >= 0 else lookup(np.cumsum(first >= 0, dtype=np.int32) - 1, key), first[first >= 0]


def blocks(length: int, size: int = _BLOCK) -> list[slice]:
    """A block at a time, NumPy's working copies stay in the cache. It widens indices, for one, before using them."""
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


def lookup(table: Array, codes: Array) -> Array:
    """`table[codes]`, for long codes."""
    found = np.empty(codes.shape + table.shape[1:], table.dtype)
    for block in blocks(len(codes)):
        table.take(codes[block], 0, found[block], "wrap")
    return found


def tally(codes: Array, size: int, weights: Array | None = None) -> Array:
    """`np.bincount`, for long codes."""
    if size > _BLOCK or weights is not None:
        return np.bincount(codes, weights, size)
    return sum((np.bincount(codes[block], minlength=size) for block in blocks(len(codes))), np.zeros(size, int))


def ranks(values: Array) -> Array:
    """Codes 0, 1, ... in the order of the sorted distinct values, in the shape of `values`."""
    return np.unique(values, return_inverse=True)[1].reshape(values.shape)


def triangle(matrix: Array) -> Array:
    """R of the matrix's QR decomposition. A tall one goes in blocks, which stay in the cache."""
    height, width = max(512, 8 * matrix.shape[1]), matrix.shape[1]
    whole = len(matrix) - len(matrix) % height
    if whole and width:
        matrix = np.vstack([*np.linalg.qr(matrix[:whole].reshape(-1, height, width), mode="r"), matrix[whole:]])
    return np.asarray(np.linalg.qr(matrix, mode="r"))


def independent_columns(matrix: Array) -> Array:
    """Which columns are not combinations of those before them."""
    rest = triangle(matrix)
    rest /= np.maximum(np.linalg.norm(rest, axis=0), 1e-300)
    keep = np.zeros(matrix.shape[1], bool)
    for j in range(len(keep)):
        length = np.linalg.norm(rest[:, j])
        if length > 1e-8:
            keep[j], direction = True, rest[:, j] / length
            rest[:, j:] -= np.outer(direction, direction @ rest[:, j:])
    return keep


def null_space(matrix: Array) -> Array:
    """Orthonormal columns that the matrix sends to zero."""
    _, strengths, directions = np.linalg.svd(triangle(matrix))
    return directions[np.count_nonzero(strengths > 1e-9 * max(strengths.max(initial=0), 1)) :].T
