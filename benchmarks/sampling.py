"""Hierarchical sampling against NumPyro, on the same model and priors."""

import time
from collections.abc import Iterator
from itertools import count
from unittest.mock import patch

import numpy as np

import madc
from benchmarks.timing import Ratio, duration, kernel_pass, timed
from madc.bayes.diagnostics import summarise_draws
from madc.bayes.target import Target

M, SUBJECTS = 4, 30


def _with_numpyro(counts: np.ndarray, draws: int, by_hand: bool) -> tuple[float, np.ndarray]:
    """Non-centred; `by_hand` gives it the analytic Jacobian in place of autodiff. Compiling is not timed."""
    import jax
    import numpyro
    from jax import numpy as jnp
    from numpyro import distributions

    from benchmarks.in_jax import responses

    def loglik(margins):
        return forward(margins)[0]

    def forward(margins):
        p, jacobian = jax.vmap(jax.vmap(responses))(margins)
        p = jnp.maximum(p, 1e-300)
        return (counts * jnp.log(p)).sum(), jnp.einsum("sri,srik->srk", counts / p, jacobian)

    if by_hand:
        loglik = jax.custom_vjp(loglik)
        loglik.defvjp(forward, lambda gradient, outer: (outer * gradient,))

    def model():
        own = {}
        for name, centre, deviation in (("d", 1.0, 2.0), ("c", 0.5, 1.5)):
            mean = numpyro.sample(name, distributions.Normal(centre, deviation).expand([M]))
            spread = numpyro.sample(f"sd {name}", distributions.HalfNormal(deviation / 2).expand([M]))
            factor = numpyro.sample(f"cor {name}", distributions.LKJCholesky(M, 2.0))
            own[name] = mean + spread * (
                numpyro.sample(f"z {name}", distributions.Normal().expand([SUBJECTS, M])) @ factor.T
            )
        numpyro.factor("counts", loglik(own["d"][:, None] * np.eye(M + 1, M) - own["c"][:, None]))

    def run(tune: int, kept: int) -> tuple[float, np.ndarray]:
        start = time.perf_counter()
        kernel = numpyro.infer.NUTS(model, init_strategy=numpyro.infer.init_to_median)
        sampler = numpyro.infer.MCMC(kernel, num_warmup=tune, num_samples=kept, num_chains=2, progress_bar=False)
        sampler.run(jax.random.key(0))
        found = sampler.get_samples(group_by_chain=True)
        values = np.concatenate([found[name] for name in ("d", "c", "sd d", "sd c")], 2)
        return time.perf_counter() - start, values

    compiling = run(2, 2)[0]
    seconds, values = run(500, draws)
    return seconds - compiling, values


def _gradients_taken(frame) -> int:
    """From a second run with the same seed, since counting slows the sampler."""
    calls, density = count(), Target.density

    def counting(target):
        own = density(target)
        return lambda x: (next(calls), own(x))[1]

    with patch.object(Target, "density", counting):
        madc.sample(frame)
    return next(calls)


def hierarchy() -> Iterator[Ratio]:
    experiment = madc.Experiment(
        alternatives=M,
        subjects=SUBJECTS,
        trials=500,
        catch=0.2,
        parameters={"d": 1.5, "c": 1},
        spread={"d": 0.3, "c": 0.2},
    )
    frame = madc.simulate(experiment, output="counts")
    madc.sample(frame, draws=50, tune=50)
    start = time.perf_counter()
    posterior = madc.sample(frame)
    ours, summary = time.perf_counter() - start, posterior.summary().filter(regex=r"^(?!cor)", axis=0)
    floor = _gradients_taken(frame) * timed(kernel_pass(np.tile(posterior.counts, (1000, 1, 1))))[0] / 1000
    plain = "30 subjects, m = 4: least effective sample size a second, times NumPyro's"
    for by_hand, what in enumerate((plain, "The same, with NumPyro given the analytic Jacobian")):
        theirs, values = _with_numpyro(posterior.counts, 1000, by_hand)
        other = summarise_draws(values, summary.index, 0.95)
        error = np.sqrt(summary["sd"] ** 2 / summary["ess"] + other["sd"] ** 2 / other["ess"])
        apart = (np.abs(summary["mean"] - other["mean"]) / error).max()
        if apart > 4:
            raise SystemExit(
                f"The posterior means are {apart:.1f} Monte Carlo errors apart, so the timings do not compare."
            )
        rates = summary["ess"].min() / ours, other["ess"].min() / theirs
        detail = (
            f"{rates[0]:.0f} a second against {rates[1]:.1f} ({duration(theirs)}); "
            f"means within {apart:.1f} Monte Carlo errors"
        )
        cost = f"; madc takes {duration(ours)} with its checks, or {ours / floor:.0f} passes a gradient"
        yield Ratio(what, rates[0] / rates[1], "30", detail + cost * (not by_hand))
