import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import madc
from madc.arrays import Array
from madc.fitting.study import plain_design
from madc.rules.probabilities import respond_to


class Ratio(NamedTuple):
    what: str
    value: float
    target: str = ""
    detail: str = ""

    def __str__(self) -> str:
        return (
            f"| {self.what} | {self.value:,.{0 if self.value >= 100 else 1 if self.value >= 10 else 2}f} | "
            f"{self.target} | {self.detail} |"
        )


def timed(job: Callable[..., Any], *arguments: Any, repeats: int = 5, warm: bool = True) -> tuple[float, Any]:
    """The median time in seconds, after a first call that may compile; and the result."""
    if warm:
        job(*arguments)
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = job(*arguments)
        times.append(time.perf_counter() - start)
    return float(np.median(times)), result


def side_by_side(*jobs: Callable[[], Any], rounds: int = 5) -> list[tuple[float, Any]]:
    """As `timed`, with the jobs taking turns, so that a busy spell on the machine slows all alike."""
    results, times = [job() for job in jobs], []
    for _ in range(rounds):
        # A quick job runs for a tenth of a second, which outlasts any spinning threads of the one before.
        times.append(
            [timed(job, repeats=int(0.1 / timed(job, repeats=1, warm=False)[0]) or 1, warm=False)[0] for job in jobs]
        )
    return list(zip(np.median(times, 0).tolist(), results, strict=True))


def duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{seconds * scale:.3g} {unit}"


def agreement(ours: Any, theirs: Any, tolerance: float) -> str:
    """A ratio counts only if both sides found the same answer."""
    gap = float(np.abs(np.asarray(ours) - np.asarray(theirs)).max())
    if not gap < tolerance:
        raise SystemExit(f"The estimates differ by {gap:.2g}, so the timings do not compare.")
    return f"estimates within {gap:.0e}"


def varied_tables(m: int, count: int, seed: int = 0) -> Array:
    """Simulated observers with d from 0.5 to 2, c from 0.25 to 1.25, and 100 to 1,000 trials a row."""
    random = np.random.default_rng([seed, m])
    d, c = random.uniform(0.5, 2, (count, 1, m)), random.uniform(0.25, 1.25, (count, 1, m))
    p = madc.probabilities(d * np.eye(m + 1, m), c)
    return random.multinomial(random.integers(100, 1001, (count, m + 1)), p / p.sum(-1, keepdims=True)).astype(float)


def kernel_pass(tables: Array) -> Callable[[], Any]:
    """The floor: a job that only finds the probabilities of these tables, with derivatives, at their estimates."""
    m, estimates = tables.shape[1] - 1, madc.fit_many(tables).params.to_numpy()[:, None]
    margins = (np.eye(m + 1, m) * estimates[..., :m] - estimates[..., m:]).reshape(-1, m)
    how = plain_design(madc.Model(), m, m + 1).likelihood.responder
    return lambda: respond_to(how, margins, log=True)
