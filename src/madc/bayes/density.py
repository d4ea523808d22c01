"""The log posterior and its gradient, in coordinates in which it is close to a standard normal.

A group's parameters are its parent's plus A·w, with w standard normal. Whether to sample w or the
parameters themselves usually has to be chosen by hand, by how much data there is. Here w is written as
its conditional mean plus its conditional spread times z, both under a fixed quadratic stand-in for
the group's likelihood. That is exact for any stand-in, and suits any amount of data if it is a fair one.
"""

import math
from typing import NamedTuple

import numpy as np

from madc.arrays import Array
from madc.compiled import Pointer, entry, kernel, pointer_to, shifted, stack
from madc.fitting.cholesky import factorise
from madc.model.likelihood import Likelihood, log_likelihood
from madc.model.tape import forward

LKJ_SHAPE = 2.0


class Tree(NamedTuple):
    """Node 0 is the population, parents come before children, and the last nodes have the tables.

    The coordinates are the population's; then for each level and effect, a log SD followed by its row of
    correlation parameters; then each node's z.
    """

    parent: Array
    level: Array
    linear: Array  # nodes x η, and nodes x η x η: the stand-in is linear·η − η·quadratic·η / 2
    quadratic: Array
    n_effects: Array  # by level
    directions: Array  # levels x η x effects
    block_start: Array  # levels x effects: the first and the number of the effects that each is correlated with
    block_size: Array
    spread: Array
    origin: Array  # the population's η is origin + coordinates @ axes
    axes: Array
    prior_mean: Array
    prior_precision: Array
    low: Array
    high: Array


@kernel
def _times(out: Pointer, a: Pointer, b: Pointer, rows: int, inner: int, columns: int, transposed: int) -> None:
    """out = a @ b, or a.T @ b."""
    across, along = (1, rows) if transposed else (inner, 1)
    whole = columns - columns % 4
    for i in range(rows):
        for j in range(0, whole, 4):  # four sums at once, so that none waits for the last addition
            first = second = third = fourth = 0.0
            for k in range(inner):
                factor, at = a[i * across + k * along], k * columns + j
                first, second = first + factor * b[at], second + factor * b[at + 1]
                third, fourth = third + factor * b[at + 2], fourth + factor * b[at + 3]
            at = i * columns + j
            out[at], out[at + 1], out[at + 2], out[at + 3] = first, second, third, fourth
        for j in range(whole, columns):
            total = 0.0
            for k in range(inner):
                total += a[i * across + k * along] * b[k * columns + j]
            out[i * columns + j] = total


@kernel
def _descend(
    a: Pointer,
    linear: Pointer,
    quadratic: Pointer,
    parent: Pointer,
    z: Pointer,
    size: int,
    q: int,
    own: Pointer,
    kept: Pointer,
) -> float:
    """A node's η from its parent's and its z. Returns its prior and Jacobian, and leaves its working in `kept`."""
    one, plain, turned = q // q, q - q, q // q  # as variables, so that `_times` is compiled once
    pulled, inverse, residual, y, v, w = _working(kept, size, q)
    precision, factor, spare = stack(q * q), stack(q * q), stack(q)
    _times(pulled, quadratic, a, size, size, q, plain)
    _times(precision, a, pulled, q, size, q, turned)
    for i in range(q):
        precision[i * q + i] += 1.0
        spare[i] = 1.0
    factorise(precision, q, spare, 0.0, factor)
    total = 0.0
    for i in range(q):
        total += math.log(factor[i * q + i])
        for j in range(q):
            entry = 1.0 if i == j else 0.0
            for k in range(j, i):
                entry -= factor[i * q + k] * inverse[k * q + j]
            inverse[i * q + j] = entry * factor[i * q + i]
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
def _ascend(
    a: Pointer,
    by_own: Pointer,
    size: int,
    q: int,
    kept: Pointer,
    by_z: Pointer,
    by_parent: Pointer,
    by_a: Pointer,
) -> None:
    """The reverse of `_descend`, through the Cholesky factor as in Murray (2016, arXiv:1602.07527)."""
    one, plain, turned = q // q, q - q, q // q
    pulled, inverse, residual, y, v, w = _working(kept, size, q)
    by_w, by_pull, middle, half, spare = stack(q), stack(q), stack(q * q), stack(q * q), stack(size * q)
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
        by_parent[j] += by_own[j]
        for i in range(q):
            by_a[j * q + i] += spare[j * q + i] + residual[j] * by_pull[i] + by_own[j] * w[i]
            by_parent[j] -= pulled[j * q + i] * by_pull[i]


@kernel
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


@entry
def log_posterior(
    model: Likelihood,
    counts: Array,
    tree: Tree,
    x: Array,
    gradient: Array,
    eta: Array,
    theta: Array,
    factors: Array,
) -> float:
    """Also fills in each node's η and θ, and each level's Cholesky factor of the effects' covariance."""
    tape, (n_levels, size, most), n_nodes = model.tape, tree.directions.shape, len(tree.parent)
    each, n_values = (size + most + 3) * most + size, len(tape.operation)
    room = np.zeros(n_nodes * (each + size) + 2 * n_levels * size * most + size * size + n_values)
    by_eta = pointer_to(room, n_nodes * each)
    a = shifted(by_eta, n_nodes * size)
    by_a = shifted(a, n_levels * size * most)
    information = shifted(by_a, n_levels * size * most)
    values, slopes, by_theta, stretch = (
        shifted(information, size * size),
        tape.slope.copy(),
        stack(size),
        stack(size),
    )

    total, at = 0.0, size
    for j in range(size):
        eta[0, j] = tree.origin[j]
        for k in range(size):
            eta[0, j] += x[k] * tree.axes[k, j]
    for j in range(size):
        for k in range(size):
            by_eta[j] -= tree.prior_precision[j, k] * (eta[0, k] - tree.prior_mean[k])
        total += 0.5 * by_eta[j] * (eta[0, j] - tree.prior_mean[j])
    # A row of the correlations' Cholesky factor is (its parameters, 1), scaled to length 1.
    for level in range(n_levels):
        q = tree.n_effects[level]
        for i in range(q):
            first, deviation, square = tree.block_start[level, i], math.exp(x[at]), 1.0
            for k in range(first, i):
                square += x[at + 1 + k - first] * x[at + 1 + k - first]
            total += x[at] - 0.5 * (deviation / tree.spread[level, i]) * (deviation / tree.spread[level, i])
            total -= 0.5 * (tree.block_size[level, i] + 2 * LKJ_SHAPE - 1) * math.log(square)
            for k in range(first, i + 1):
                factors[level, i, k] = deviation / math.sqrt(square) * (x[at + 1 + k - first] if k < i else 1.0)
                for j in range(size):
                    a[level * size * most + j * q + k] += tree.directions[level, j, i] * factors[level, i, k]
            at += 1 + i - first
    for node in range(1, n_nodes):
        level = tree.level[node]
        total += _descend(
            shifted(a, level * size * most),
            pointer_to(tree.linear, node * size),
            pointer_to(tree.quadratic, node * size * size),
            pointer_to(eta, tree.parent[node] * size),
            pointer_to(x, at),
            size,
            tree.n_effects[level],
            pointer_to(eta, node * size),
            pointer_to(room, node * each),
        )
        at += tree.n_effects[level]

    for node in range(n_nodes):
        for j in range(size):
            theta[node, j], stretch[j] = eta[node, j], 1.0
            if tree.high[j] < math.inf:
                share = 1 / (1 + math.exp(-eta[node, j]))
                theta[node, j] = tree.low[j] + (tree.high[j] - tree.low[j]) * share
                stretch[j] = (tree.high[j] - tree.low[j]) * share * (1 - share)
            elif tree.low[j] > -math.inf:
                stretch[j] = math.exp(eta[node, j])
                theta[node, j] = tree.low[j] + stretch[j]
        table = node - n_nodes + len(counts)
        if table < 0:
            continue
        forward(
            tape,
            pointer_to(theta, node * size),
            values,
            pointer_to(slopes, 0),
            by_theta,
            model.first_bound + model.n_bounds,
        )
        for bound in range(model.first_bound, model.first_bound + model.n_bounds):
            total = -math.inf if values[bound] < -1e-12 else total
        own = pointer_to(counts, table * model.n_rows * model.responder.n_responses)
        total += log_likelihood(model, own, values, pointer_to(slopes, 0), size < 0, by_theta, information)
        for j in range(size):
            by_eta[node * size + j] += by_theta[j] * stretch[j]

    for node in range(n_nodes - 1, 0, -1):
        level = tree.level[node]
        at -= tree.n_effects[level]
        _ascend(
            shifted(a, level * size * most),
            shifted(by_eta, node * size),
            size,
            tree.n_effects[level],
            pointer_to(room, node * each),
            pointer_to(gradient, at),
            shifted(by_eta, tree.parent[node] * size),
            shifted(by_a, level * size * most),
        )
    at = size
    for level in range(n_levels):
        q = tree.n_effects[level]
        for i in range(q):
            first, deviation, along = tree.block_start[level, i], math.exp(x[at]), 0.0
            for k in range(first, i + 1):
                by_factor = 0.0
                for j in range(size):
                    by_factor += tree.directions[level, j, i] * by_a[level * size * most + j * q + k]
                along += by_factor * factors[level, i, k]
                if k < i:
                    gradient[at + 1 + k - first] = by_factor * factors[level, i, i]
            gradient[at] = along + 1 - (deviation / tree.spread[level, i]) * (deviation / tree.spread[level, i])
            shrink = (along + tree.block_size[level, i] + 2 * LKJ_SHAPE - 1) * factors[level, i, i] / deviation
            for k in range(first, i):
                gradient[at + 1 + k - first] -= shrink * factors[level, i, k] / deviation
            at += 1 + i - first
    for k in range(size):
        gradient[k] = 0.0
        for j in range(size):
            gradient[k] += tree.axes[k, j] * by_eta[j]
    return total
