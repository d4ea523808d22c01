"""Fisher scoring in JAX: jit, vmap, float64, 32 nodes on one shared grid, and the analytic Jacobian."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import erfc

jax.config.update("jax_enable_x64", True)
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(32)


def _cdf_and_ratio(z):
    cdf = jnp.maximum(0.5 * erfc(-z / np.sqrt(2)), 1e-300)
    return cdf, jnp.exp(-0.5 * z * z) / np.sqrt(2 * np.pi) / cdf


def responses(a):
    """The probabilities for one row of margins, and their Jacobian."""
    low, high = jnp.maximum(0, a.max() - 7.5), jnp.maximum(a.max(), 0) + 7.5
    cdf, ratio = _cdf_and_ratio(low + (high - low) * (_NODES + 1) / 2 - a[:, None])
    mass = ratio * cdf.prod(0) * _WEIGHTS * (high - low) / 2
    below, slope = _cdf_and_ratio(-a)
    off = jnp.vstack([-(mass @ ratio.T) * (1 - jnp.eye(len(a))), -below.prod() * slope])
    return jnp.append(mass.sum(1), below.prod()), off - jnp.eye(len(a) + 1, len(a)) * off.sum(0)


def _score(design, counts, start):
    """`design` is rows x alternatives x parameters."""

    def step(state):
        theta, _, turn = state
        p, jacobian = jax.vmap(responses)(design @ theta)
        gradient = jnp.einsum("ri,rik,rkp->p", counts / p, jacobian, design)
        by_margin = jnp.einsum("ri,rik,ril->rkl", counts.sum(1, keepdims=True) / p, jacobian, jacobian)
        move = jnp.linalg.solve(jnp.einsum("rkp,rkl,rlq->pq", design, by_margin, design), gradient)
        return theta + move / jnp.maximum(1, jnp.abs(move).max()), gradient @ move / 2, turn + 1

    # About the accuracy that madc stops at, since the last step is taken too.
    return jax.lax.while_loop(lambda state: (state[1] > 1e-6) & (state[2] < 50), step, (start, jnp.inf, 0))[0]


@jax.jit
def fit_many(tables):
    m = tables.shape[1] - 1
    design = np.concatenate([np.eye(m + 1, m)[:, :, None] * np.eye(m), np.broadcast_to(-np.eye(m), (m + 1, m, m))], 2)
    return jax.vmap(lambda counts: _score(design, counts, jnp.repeat(jnp.array([1.5, 0.8]), m)))(tables)


regression = jax.jit(_score)
