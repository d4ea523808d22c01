"""What a sampler is given: the posterior's density, in coordinates that were fitted to it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np
from numba import typeof

from madc.arrays import Array
from madc.bayes.density import LKJ_SHAPE, Tree, log_posterior
from madc.bayes.pooling import Level
from madc.bayes.priors import Prior
from madc.compiled import Parcel, parcel
from madc.errors import ModelError
from madc.fitting.optimiser import evaluate
from madc.model.design import Design


class State(NamedTuple):
    value: float
    gradient: Array
    eta: Array
    theta: Array
    factors: Array


@dataclass(frozen=True, eq=False)
class Target:
    design: Design
    counts: Array
    tree: Tree
    centre: Array
    """A point of high density."""

    def _packed(self) -> tuple[Parcel, tuple[Array, ...]]:
        n_levels, _, most = self.tree.directions.shape
        outputs = (*np.empty((2, *self.tree.linear.shape)), np.zeros((n_levels, most, most)))
        return parcel((self.design.likelihood, self.counts, self.tree, *outputs)), outputs

    def state(self, x: Array) -> State:
        given, outputs = self._packed()
        return State(*log_posterior(given, np.array(x)), *outputs)

    def __call__(self, x: Array) -> tuple[float, Array]:
        return self.state(x)[:2]

    def density(self) -> Callable[[Array], tuple[float, Array]]:
        """The same, for one chain, on contiguous floats.

        It runs no Python code. A thread from outside Python would map and unmap memory for that on every call.
        """
        given = self._packed()[0]
        return partial(cast(Any, log_posterior).compile((typeof(given), typeof(self.centre))), given)

    def start(self, random: np.random.Generator) -> Array:
        """A point that is scattered about as widely as the posterior, and breaks no bound."""
        size, n_hyper = len(self.tree.origin), _n_hyper(self.tree)
        scatter = np.where((np.arange(len(self.centre)) - size) % len(self.centre) < n_hyper, 0.2, 1.0)
        for attempt in range(60):
            x = self.centre + scatter * random.standard_normal(len(scatter)) * 0.8**attempt
            if np.isfinite(self(x)[0]):
                return x
        return self.centre


def _n_hyper(tree: Tree) -> int:
    return int(
        sum((1 + np.arange(q) - starts[:q]).sum() for q, starts in zip(tree.n_effects, tree.block_start, strict=True))
    )


def prior_target(design: Design, counts: Array, prior: Prior, levels: list[Level]) -> Target:
    """In plain coordinates: the population's η less its prior mean, and each node's w."""
    size, most = len(prior.mean), max((len(level.names) for level in levels), default=0)
    directions = np.zeros((len(levels), size, most))
    (start, block), spread = np.zeros((2, len(levels), most), np.int64), np.ones((len(levels), most))
    parent, first_node, above = [0], [1], np.zeros(len(counts), int)
    for i, level in enumerate(levels):
        first = 0
        for effects in level.effects:
            own = np.arange(first, first + len(effects.names))
            directions[i][np.ix_(design.terms.owned(effects.family), own)] = effects.directions
            start[i, own], block[i, own] = (first, len(own)) if effects.correlated else (own, 1)
            spread[i, own], first = prior.spread[effects.family], first + len(own)
        # The finest groups are the tables, and keep their order.
        unit = level.unit if i < len(levels) - 1 else np.arange(len(counts))
        parents, above = above[np.unique(unit, return_index=True)[1]], len(parent) + unit
        parent, first_node = [*parent, *parents], [*first_node, len(parent) + len(parents)]
    n_effects = np.array([len(level.names) for level in levels], np.int64)
    stand_in = np.zeros((len(parent), size)), np.zeros((len(parent), size, size))
    population = prior.mean, np.eye(size), prior.mean, prior.precision, prior.low, prior.high
    tree = Tree(
        np.array(parent, float),
        np.array(first_node),
        *stand_in,
        n_effects,
        directions,
        start,
        block,
        spread,
        *population,
    )
    hyper = [[np.log(spread[i, e] / 2), *[0.0] * (e - start[i, e])] for i, q in enumerate(n_effects) for e in range(q)]
    centre = np.concatenate([np.zeros(size), *hyper, np.zeros(n_effects @ np.diff(first_node))])
    return Target(design, np.ascontiguousarray(counts, float), tree, centre)


def draw_from_prior(target: Target, random: np.random.Generator) -> Array:
    """The plain coordinates of one exact draw. Any that breaks a bound of the model is drawn again."""
    tree, empty = target.tree, replace(target, counts=0 * target.counts)
    root = np.linalg.cholesky(np.linalg.inv(tree.prior_precision))
    for _ in range(10_000):
        parts = [root @ random.standard_normal(len(root))]
        for level, q in enumerate(tree.n_effects):
            for i in range(q):
                before = i - tree.block_start[level, i]
                freedom = tree.block_size[level, i] + 2 * LKJ_SHAPE - 1 - before
                parts.append(np.log(np.abs(random.normal(0, tree.spread[level, i], 1))))
                parts.append(random.standard_normal(before) / np.sqrt(random.chisquare(freedom)))
        x = np.concatenate([*parts, random.standard_normal(len(target.centre) - sum(map(len, parts)))])
        if np.isfinite(empty(x)[0]):
            return x
    raise ModelError("Almost all of this prior lies past a bound of the model. Choose narrower priors.")


def fitted(target: Target) -> Target:
    """The same posterior in coordinates that suit it: climb, take stand-ins for the likelihoods there, and repeat."""
    from scipy.optimize import minimize

    def loss(x: Array) -> tuple[float, Array]:
        value, gradient = target(x)
        return (-value, -gradient) if np.isfinite(value) and np.isfinite(gradient).all() else (1e15, 0 * x)

    if not np.isfinite(target(target.centre)[0]):
        raise ModelError("The centre of the priors lies past a bound of the model. Move it inside.")
    for _ in range(6):
        x = minimize(loss, target.centre, jac=True, method="L-BFGS-B", options={"maxiter": 60}).x
        moved = _restated(target, x)
        target = moved if np.isfinite(moved(moved.centre)[0]) else replace(target, centre=x)
    return target


def _restated(target: Target, x: Array) -> Target:
    tree, state, n_tables = target.tree, target.state(x), len(target.counts)
    eta, theta, size = state.eta[-n_tables:], state.theta[-n_tables:], len(tree.origin)
    _, gradient, information = evaluate(
        target.design.likelihood, target.counts, np.arange(n_tables), theta, np.ones((1, size))
    )
    with np.errstate(invalid="ignore"):
        squeezed = (theta - tree.low) * np.where(tree.high < np.inf, (tree.high - theta) / (tree.high - tree.low), 1)
    stretch = np.where(tree.low > -np.inf, squeezed, 1)
    linear, quadratic = np.zeros_like(tree.linear), np.zeros_like(tree.quadratic)
    quadratic[-n_tables:] = information * stretch[:, None] * stretch[..., None]
    linear[-n_tables:] = gradient * stretch + (quadratic[-n_tables:] @ eta[..., None])[..., 0]
    # A parent's stand-in is the sum of its children's, with their own effects integrated out.
    loadings = tree.directions @ state.factors
    for node in range(len(linear) - 1, 0, -1):
        a, parent = loadings[np.searchsorted(tree.first_node, node, "right") - 1], int(tree.parent[node])
        kept = np.eye(size) - quadratic[node] @ a @ np.linalg.solve(np.eye(a.shape[1]) + a.T @ quadratic[node] @ a, a.T)
        linear[parent] += kept @ linear[node]
        quadratic[parent] += kept @ quadratic[node]
    quadratic = (quadratic + quadratic.transpose(0, 2, 1)) / 2
    axes = np.linalg.inv(np.linalg.cholesky(quadratic[0] + tree.prior_precision + 1e-6 * np.eye(size)))
    centre, hyper = np.zeros(len(x)), slice(size, size + _n_hyper(tree))
    centre[hyper] = x[hyper]
    restated = tree._replace(
        linear=linear, quadratic=quadratic, origin=state.eta[0].copy(), axes=np.ascontiguousarray(axes)
    )
    return replace(target, tree=restated, centre=centre)
