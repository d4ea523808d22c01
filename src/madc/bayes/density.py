"""The log posterior and its gradient, in coordinates in which it is close to a standard normal."""

import math
from typing import Any, NamedTuple

import numpy as np

from madc.arrays import Array
from madc.bayes.conditioning import ascend, descend, room_sizes
from madc.compiled import Pointer, entry, inlined, inside, shifted, stack
from madc.lanes import WIDTH, Lanes, across, anywhere, gather, lane, lane_numbers, lanes, where
from madc.model.layout import Likelihood
from madc.model.likelihood import log_likelihood, workspace, workspace_size
from madc.model.multinomial import NO_INFORMATION
from madc.rules.special import exp

LKJ_SHAPE = 2.0


class Tree(NamedTuple):
    """Node 0 is the population, parents come before children, and the last nodes have the tables.

    The coordinates are the population's; then for each level and effect, a log SD followed by its row of
    correlation parameters; then each node's z.
    """

    parent: Array  # as floats, which lanes can gather
    first_node: Array  # of each level, and then the number of nodes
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


@entry
def log_posterior(given: Any, x: Array) -> tuple[float, Array]:
    """The value and the gradient. It is `given` a parcel, whose last three arrays it fills in.

    They are each node's η and θ, and each level's Cholesky factor of the effects' covariance.
    """
    (model, counts, tree, eta, theta, factors), gradient = given.contents, np.empty(len(x))
    (n_levels, size, most), n_nodes = tree.directions.shape, len(tree.parent)
    each, n_spare = room_sizes(size, most)
    n_sets = n_nodes // WIDTH + n_levels
    room = np.empty((n_sets * each + n_spare + size * (size + 2 * most) + workspace_size(model) + 1) * WIDTH)
    by_eta, by_loadings = np.zeros((n_nodes, size)), np.zeros((n_levels, size, most))
    a = inside(room)
    by_a, quadratic = shifted(a, size * most), shifted(a, 2 * size * most)
    spare = shifted(quadratic, size * size)
    kept = shifted(spare, n_spare)
    space = shifted(kept, n_sets * each)
    linear, parent, own, z = stack(size), stack(size), stack(size), stack(most)

    total = _population(tree, x, eta, by_eta)
    prior, at = _spreads(tree, x, factors)
    for level in range(n_levels):
        q, last = tree.n_effects[level], tree.first_node[level + 1]
        _loadings(tree, level, factors, a)
        for first in range(tree.first_node[level], last, WIDTH):
            count = min(WIDTH, last - first)
            within = min(lane_numbers(), count - 1)
            _load(tree.linear, first + within, size, linear)
            _load(tree.quadratic, first + within, size * size, quadratic)
            _load(eta, gather(tree.parent, within, first), size, parent)
            _load(x[at:], within, q, z)
            total += across(
                where(lane_numbers() < count, descend(a, linear, quadratic, parent, z, size, q, own, kept, spare), 0.0)
            )
            for number in range(count):
                for j in range(size):
                    eta[first + number, j] = lane(own[j], number)
            at, kept = at + count * q, shifted(kept, each)

    total += _tables(model, counts, tree, eta, theta, by_eta, space)

    for level in range(n_levels - 1, -1, -1):
        q, start, last = tree.n_effects[level], tree.first_node[level], tree.first_node[level + 1]
        _loadings(tree, level, factors, a)
        for first in range(last - 1 - (last - 1 - start) % WIDTH, start - 1, -WIDTH):
            count = min(WIDTH, last - first)
            at, kept = at - count * q, shifted(kept, -each)
            _load(by_eta, first + min(lane_numbers(), count - 1), size, own)
            ascend(a, own, size, q, kept, z, parent, by_a, spare)
            for number in range(count):
                for j in range(size):
                    by_eta[int(tree.parent[first + number]), j] += lane(parent[j], number)
                for i in range(q):
                    gradient[at + number * q + i] = lane(z[i], number)
            for j in range(size):
                for i in range(q):
                    by_loadings[level, j, i] += across(where(lane_numbers() < count, by_a[j * q + i], 0.0))
    _by_spreads(tree, x, factors, by_loadings, gradient)
    for k in range(size):
        gradient[k] = 0.0
        for j in range(size):
            gradient[k] += tree.axes[k, j] * by_eta[0, j]
    return -math.inf if math.isnan(total + prior) else total + prior, gradient


@inlined
def _load(array: Array, rows: Lanes, length: int, out: Pointer) -> None:
    for j in range(length):
        out[j] = gather(array, rows * length, j)


@inlined
def _population(tree: Tree, x: Array, eta: Array, by_eta: Array) -> float:
    """Fill in the population's η, and return its prior."""
    total, size = 0.0, len(tree.origin)
    for j in range(size):
        eta[0, j] = tree.origin[j]
        for k in range(size):
            eta[0, j] += x[k] * tree.axes[k, j]
    for j in range(size):
        for k in range(size):
            by_eta[0, j] -= tree.prior_precision[j, k] * (eta[0, k] - tree.prior_mean[k])
        total += 0.5 * by_eta[0, j] * (eta[0, j] - tree.prior_mean[j])
    return total


@inlined
def _spreads(tree: Tree, x: Array, factors: Array) -> tuple[float, int]:
    """Fill in the factors. Returns their prior, and where the nodes' coordinates start.

    A row of the correlations' Cholesky factor is (its parameters, 1), scaled to length 1.
    """
    total, at = 0.0, len(tree.origin)
    for level in range(len(tree.n_effects)):
        for i in range(tree.n_effects[level]):
            first, deviation, square = tree.block_start[level, i], math.exp(x[at]), 1.0
            for k in range(first, i):
                square += x[at + 1 + k - first] * x[at + 1 + k - first]
            total += x[at] - 0.5 * (deviation / tree.spread[level, i]) * (deviation / tree.spread[level, i])
            total -= 0.5 * (tree.block_size[level, i] + 2 * LKJ_SHAPE - 1) * math.log(square)
            for k in range(first, i + 1):
                factors[level, i, k] = deviation / math.sqrt(square) * (x[at + 1 + k - first] if k < i else 1.0)
            at += 1 + i - first
    return total, at


@inlined
def _loadings(tree: Tree, level: int, factors: Array, a: Pointer) -> None:
    q = tree.n_effects[level]
    for j in range(len(tree.origin)):
        for k in range(q):
            loading = 0.0
            for i in range(k, q):
                loading += tree.directions[level, j, i] * factors[level, i, k]
            a[j * q + k] = loading


@inlined
def _by_spreads(tree: Tree, x: Array, factors: Array, by_loadings: Array, gradient: Array) -> None:
    """The reverse of `_loadings` and `_spreads`."""
    at = len(tree.origin)
    for level in range(len(tree.n_effects)):
        for i in range(tree.n_effects[level]):
            first, deviation, along = tree.block_start[level, i], math.exp(x[at]), 0.0
            for k in range(first, i + 1):
                by_factor = 0.0
                for j in range(len(tree.origin)):
                    by_factor += tree.directions[level, j, i] * by_loadings[level, j, k]
                along += by_factor * factors[level, i, k]
                if k < i:
                    gradient[at + 1 + k - first] = by_factor * factors[level, i, i]
            gradient[at] = along + 1 - (deviation / tree.spread[level, i]) * (deviation / tree.spread[level, i])
            shrink = (along + tree.block_size[level, i] + 2 * LKJ_SHAPE - 1) * factors[level, i, i] / deviation
            for k in range(first, i):
                gradient[at + 1 + k - first] -= shrink * factors[level, i, k] / deviation
            at += 1 + i - first


@inlined
def _tables(
    model: Likelihood, counts: Array, tree: Tree, eta: Array, theta: Array, by_eta: Array, room: Pointer
) -> float:
    """Fill in each node's θ, and return the log-likelihood of the tables."""
    (n_nodes, size), space, total = eta.shape, workspace(model, room), 0.0
    own, stretch, by_theta, first_table = stack(size), stack(size), stack(size), n_nodes - len(counts)
    for last in range(n_nodes, 0, -WIDTH):
        first = max(last - WIDTH, 0)
        node = min(first + lane_numbers(), last - 1)
        _load(eta, node, size, own)
        for j in range(size):
            stretch[j] = 1.0
            if tree.high[j] < math.inf:
                share = 1 / (1 + exp(-own[j]))
                own[j] = tree.low[j] + (tree.high[j] - tree.low[j]) * share
                stretch[j] = (tree.high[j] - tree.low[j]) * share * (1 - share)
            elif tree.low[j] > -math.inf:
                stretch[j] = exp(own[j])
                own[j] = tree.low[j] + stretch[j]
            for number in range(last - first):
                theta[first + number, j] = lane(own[j], number)
        busy = (node >= first_table) & (first + lane_numbers() < last)
        if not anywhere(busy):
            continue
        kind = NO_INFORMATION + 0 * size  # as a variable, so that the optimiser's compiled likelihood serves
        value = log_likelihood(model, counts, node - first_table, busy, own, kind, space, by_theta, by_theta)
        for bound in range(model.first_bound, model.first_bound + model.n_bounds):
            value = where(space.values[bound] < -1e-12, -math.inf, value)
        total += across(where(busy, value, lanes(0.0)))
        for number in range(max(first_table - first, 0), last - first):
            for j in range(size):
                by_eta[first + number, j] += lane(by_theta[j] * stretch[j], number)
    return total
