"""From a group's coordinates z to its parameters η, and back for the gradient, with a group in each lane.

A group's parameters are its parent's plus A·w, with w standard normal. Whether to sample w or the
parameters themselves usually has to be chosen by hand, by how much data there is. Here w is written as
its conditional mean plus its conditional spread times z, both under a fixed quadratic stand-in for
the group's likelihood. That is exact for any stand-in, and suits any amount of data if it is a fair one.
"""

from madc.compiled import Pointer, inlined, integers, kernel, shifted, stack
from madc.fitting.cholesky import factorise, fill_envelope
from madc.lanes import Lanes, lanes
from madc.rules.special import log


@kernel
def _times(out: Pointer, a: Pointer, b: Pointer, rows: int, inner: int, columns: int, transposed: int) -> None:
    """out = a @ b, or a.T @ b."""
    across, along = (1, rows) if transposed else (inner, 1)
    whole = columns - columns % 4
    for i in range(rows):
        for j in range(0, whole, 4):  # four sums at once, so that none waits for the last addition
            first = second = third = fourth = lanes(0.0)
            for k in range(inner):
                factor, at = a[i * across + k * along], k * columns + j
                first, second = first + factor * b[at], second + factor * b[at + 1]
                third, fourth = third + factor * b[at + 2], fourth + factor * b[at + 3]
            at = i * columns + j
            out[at], out[at + 1], out[at + 2], out[at + 3] = first, second, third, fourth
        for j in range(whole, columns):
            total = lanes(0.0)
            for k in range(inner):
                total += a[i * across + k * along] * b[k * columns + j]
            out[i * columns + j] = total


@kernel
def descend(
    a: Pointer,
    linear: Pointer,
    quadratic: Pointer,
    parent: Pointer,
    z: Pointer,
    size: int,
    q: int,
    own: Pointer,
    kept: Pointer,
    spare: Pointer,
) -> Lanes:
    """A node's η from its parent's and its z. Returns its prior and Jacobian, and leaves its working in `kept`."""
    one, plain = q // q, q - q  # as variables, so that `_times` is compiled once
    pulled, inverse, residual, y, v, w = _working(kept, size, q)
    precision, factor, triangle = spare, shifted(spare, q * q), integers(q + 1)
    fill_envelope(triangle, q)
    _times(pulled, quadratic, a, size, size, q, plain)
    for i in range(q):
        for j in range(i + 1):
            entry = lanes(i == j)
            for k in range(size):
                entry += a[k * q + i] * pulled[k * q + j]
            precision[triangle[i] + j] = entry
        v[i] = 1.0
    factorise(precision, triangle, q, v, lanes(0.0), factor)
    total = lanes(0.0)
    for i in range(q):
        total += log(factor[triangle[i] + i])
        for j in range(q):
            entry = lanes(i == j)
            for k in range(j, i):
                entry -= factor[triangle[i] + k] * inverse[k * q + j]
            inverse[i * q + j] = entry * factor[triangle[i] + i]
    _times(residual, quadratic, parent, size, size, one, plain)
    for j in range(size):
        residual[j] = linear[j] - residual[j]
    _times(spare, residual, a, one, size, q, plain)
    _times(y, inverse, spare, q, q, one, plain)
    for i in range(q):
        v[i] = y[i] + z[i]
    _times(w, v, inverse, one, q, q, plain)
    _times(own, a, w, size, q, one, plain)
    for j in range(size):
        own[j] += parent[j]
    for i in range(q):
        total -= 0.5 * w[i] * w[i]
    return total


@kernel
def ascend(
    a: Pointer,
    by_own: Pointer,
    size: int,
    q: int,
    kept: Pointer,
    by_z: Pointer,
    by_parent: Pointer,
    by_a: Pointer,
    spare: Pointer,
) -> None:
    """The reverse of `descend`, through the Cholesky factor as in Murray (2016, arXiv:1602.07527)."""
    one, plain, turned = q // q, q - q, q // q
    pulled, inverse, residual, y, v, w = _working(kept, size, q)
    by_w, by_pull, middle, half = stack(q), stack(q), shifted(spare, size * q), shifted(spare, (size + q) * q)
    _times(by_w, by_own, a, one, size, q, plain)
    for i in range(q):
        by_w[i] -= w[i]
    _times(by_z, inverse, by_w, q, q, one, plain)
    _times(by_pull, by_z, inverse, one, q, q, plain)
    for i in range(q):
        for j in range(i + 1):
            middle[i * q + j] = middle[j * q + i] = -v[i] * by_z[j] - by_z[i] * y[j] - (i == j)
    _times(half, middle, inverse, q, q, q, plain)
    _times(middle, inverse, half, q, q, q, turned)
    _times(spare, pulled, middle, size, q, q, plain)
    for j in range(size):
        by_parent[j] = by_own[j]
        for i in range(q):
            by_a[j * q + i] = spare[j * q + i] + residual[j] * by_pull[i] + by_own[j] * w[i]
            by_parent[j] -= pulled[j * q + i] * by_pull[i]


@inlined
def room_sizes(size: int, q: int) -> tuple[int, int]:
    """Of what is `kept` for each set of groups, and of the `spare` room that all share."""
    return (size + q + 3) * q + size, (size + 2 * q) * q


@inlined
def _working(kept: Pointer, size: int, q: int) -> tuple[Pointer, ...]:
    vectors = shifted(kept, size * q + q * q + size)
    return (
        kept,
        shifted(kept, size * q),
        shifted(kept, size * q + q * q),
        vectors,
        shifted(vectors, q),
        shifted(vectors, 2 * q),
    )
