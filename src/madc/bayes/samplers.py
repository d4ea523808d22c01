"""The two samplers. Each returns chains x draws x coordinates, and the number of divergences."""

import sys
import threading
import warnings
from typing import Any

import numba
import numpy as np

from madc.arrays import Array
from madc.bayes.target import Target
from madc.errors import MadcError
from madc.parallel import worker_pool
from madc.progress import tracked
from madc.seeds import generator


def nuts(target: Target, chains: int, draws: int, tune: int, seed: int, target_accept: float) -> tuple[Array, int]:
    """The one place that knows nutpie. `from_pyfunc` is undocumented, so a test holds it to this use."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # ArviZ, which nutpie loads, announces its own plans
            import nutpie
            from nutpie.compiled_pyfunc import from_pyfunc
    except ImportError:
        raise MadcError(
            'NUTS needs an extra package. Install it with: pip install "madc[bayes]". Or use --method metropolis '
            "(in Python, method='metropolis'), which needs none."
        ) from None

    def make_expander(*_: Any) -> Any:
        return lambda x: {"x": np.array(x)}

    size = len(target.centre)
    model = from_pyfunc(
        size,
        target.density,
        make_expander,
        [np.dtype(float)],
        [(size,)],
        ["x"],
        make_initial_point_fn=lambda chain_seed: target.start(np.random.default_rng(chain_seed)),
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        running = nutpie.sample(
            model,
            draws=draws,
            tune=tune,
            chains=chains,
            cores=min(chains, numba.config.NUMBA_NUM_THREADS),
            seed=int(generator(seed).integers(2**63)),
            target_accept=target_accept,
            save_warmup=False,
            progress_bar=bool(sys.stderr and sys.stderr.isatty()),
            blocking=False,  # when blocking, Ctrl-C would return a part of the chains as if it were all
        )
        try:
            trace = running.wait()
        except BaseException:
            running.cancel()
            raise
    return np.asarray(trace["posterior"]["x"]), int(np.asarray(trace["sample_stats"]["diverging"]).sum())


def metropolis(
    target: Target, chains: int, draws: int, tune: int, seed: int, target_accept: float
) -> tuple[Array, int]:
    """Random-walk Metropolis, as in the paper. The proposal's size and shape are tuned during warm-up."""
    size, stopped = len(target.centre), threading.Event()
    steps = min(2 * size + 2, 40)  # between the draws that are kept, since a random walk is slow to forget

    def chain(number: int) -> Array:
        random, density = generator(seed, number), target.density()
        x, kept = target.start(random), np.empty((tune + draws, size))
        value, scale = target(x)[0], 2.38 / np.sqrt(size)
        shape: Array = np.eye(size)
        for i in tracked(range(tune + draws), tune + draws, "Sampling"):
            if stopped.is_set():
                break
            moves, accepted = scale * random.standard_normal((steps, size)) @ shape.T, 0
            for move, threshold in zip(moves, -random.standard_exponential(steps), strict=True):
                proposed = density(x + move)[0]
                if proposed - value > threshold:
                    x, value, accepted = x + move, proposed, accepted + 1
            kept[i] = x
            if i < tune:
                scale *= np.exp((accepted / steps - 0.25) / np.sqrt(1 + i / 10))
            if i == tune // 2 and i > 10 * size:
                shape = np.linalg.cholesky(np.atleast_2d(np.cov(kept[i // 4 : i].T)) + 0.01 * np.eye(size))
        return kept[tune:]

    with worker_pool() as pool:
        try:
            return np.array(list(pool.map(chain, range(chains)))), 0
        finally:
            stopped.set()


SAMPLERS = {"nuts": nuts, "metropolis": metropolis}
