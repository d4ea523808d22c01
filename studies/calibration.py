"""Do intervals cover, and do tests keep their level? Run with `python -m studies.calibration`.

Tables come from `madc.probabilities` at known parameters. Effects go through the batch form of `effect`
that power studies use, which the tests check against `madc.effect` itself.
"""

import argparse
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

import madc
from madc.analysis.group_tests import Sample
from madc.arrays import Array
from madc.planning.power import PowerJob


def observers(random: np.random.Generator, *shape: int) -> tuple[Array, Array]:
    return random.uniform(0.5, 2, shape), random.uniform(0.25, 1.25, shape)


def tables(random: np.random.Generator, d: Array, c: Array, trials: object, **options: object) -> Array:
    m = d.shape[-1]
    if options.get("rule") == "weighted":
        options = options | {"weights": d[..., None, :]}
    p = madc.probabilities(d[..., None, :] * np.eye(m + 1, m), c[..., None, :], **options)
    return random.multinomial(trials, p / p.sum(-1, keepdims=True)).astype(float)


def coverage(
    m: int, trials: int, n: int, *, d: float | None = None, c: float | None = None, level: float = 0.95
) -> Array:
    """The share of intervals that hold the true d, and the true c."""
    random = np.random.default_rng([1, m, trials])
    truth = observers(random, n, m) if d is None else (np.full((n, m), d), np.full((n, m), c))
    summary = madc.fit_many(tables(random, *truth, trials)).summary(level=level)
    true = np.hstack(truth).ravel()
    return (~((true < summary["lower"]) | (true > summary["upper"]))).to_numpy().reshape(n, 2, m).mean((0, 2))


def rejections(m: int, trials: int, n: int, **wrong: object) -> float:
    random = np.random.default_rng([2, m, trials])
    fits = madc.fit_many(tables(random, *observers(random, n, m), trials, **wrong))
    return float(np.mean([fit.goodness_of_fit(seed=i).rejected for i, fit in enumerate(fits)]))


class Case(NamedTuple):
    """One kind of experiment. What changes does so at the first alternative."""

    name: str
    changes: str
    size: float
    m: int = 2
    trials: object = 50
    subjects: int = 1
    d: object = None
    c: object = None
    options: tuple[tuple[str, object], ...] = ()
    between: bool = False


def claims(case: Case, n: int, *, robust: bool = True) -> dict[str, float]:
    """How often `effect` claims a change in d, and in c."""
    experiment = madc.Experiment(alternatives=case.m, conditions={"laser": [0, 1]}, parameters={"d": 1, "c": 1})
    job = PowerJob(experiment, 0, "laser", madc.Model(), case.between, robust, 0.05)
    random, subjects, claimed = (
        np.random.default_rng([3, case.m, case.subjects]),
        np.arange(case.subjects),
        [],
    )
    step = 1 if case.between else max(1, 4000 // case.subjects)
    for first in range(0, n, step):
        shape = (min(step, n - first), case.subjects, 1, case.m)
        drawn = zip(observers(random, *shape), (case.d, case.c), strict=True)
        d, c = (
            np.broadcast_to(own if given is None else given, (*shape[:2], 2, case.m)).copy() for own, given in drawn
        )
        differences = random.normal(0, abs(case.size) / 2, shape[:2]) if case.subjects > 1 and case.d is None else 0
        {"d": d, "c": c}[case.changes][:, :, 1, 0] += case.size + differences
        counts, sample = tables(random, d, c, case.trials, **dict(case.options)), Sample(subjects)
        if case.between:
            counts[:, subjects, 1 - subjects % 2], sample = 0, Sample(subjects, subjects % 2 == 1)
        decision = job.decide(
            counts.reshape(-1, 2 * case.m + 2, case.m + 1), sample if case.subjects > 1 else None, (first,)
        )
        claimed.append([decision.p_value(aspect) <= 0.05 for aspect in ("sensitivity", "bias")])
    return dict(zip("dc", np.concatenate(claimed, 1).mean(1).tolist(), strict=True))


LAPSES = (("lapse", 0.05), ("lapse_to", "nogo"))
HARD = [
    Case(name, changes, size, 2, trials, subjects, d, c, options)
    for name, changes, size, trials, d, c, options in (
        ("ceiling", "c", -0.8, 50, 3.0, 1.3, ()),
        ("few trials", "c", -1.0, [15, 15, 30], 2.5, 1.3, ()),
        ("lapses", "c", -0.8, 500, 2.5, 1.3, LAPSES),
        ("weighted observer", "d", 1.0, 500, 1.0, 0.5, (("rule", "weighted"),)),
    )
    for subjects in (1, 20)
]
ORDINARY = [
    Case("ordinary", changes, size, m, trials, subjects)
    for m in (2, 4)
    for subjects in (1, 20)
    for trials in (50, 500)
    for changes, size in (("c", -0.4), ("d", 0.5))
]
BETWEEN = [Case("between groups, lapses", "c", -0.8, 2, 500, 20, 2.5, 1.3, LAPSES, between=True)] + [
    Case("between groups", changes, size, 2, 100, 20, between=True) for changes, size in (("c", -0.6), ("d", 0.8))
]


def report(n: int) -> Iterator[str]:
    yield (
        "| m | Trials a row | Covers d | Covers c | Rejects true model | Rejects 10% lapses to NoGo |\n"
        "|---|---|---|---|---|---|"
    )
    for m, trials in product((2, 4), (10, 50, 500)):
        shares = [
            *coverage(m, trials, n),
            rejections(m, trials, n),
            rejections(m, trials, n // 4, lapse=0.1, lapse_to="nogo"),
        ]
        yield f"| {m} | {trials} | " + " | ".join(f"{share:.1%}" for share in shares) + " |"
    yield "\n| Case | m | Trials a row | Covers d | Covers c |\n|---|---|---|---|---|"
    for name, d, c in (("ceiling: d = 3.5, c = 1.3", 3.5, 1.3), ("floor: d = 0.5, c = 2", 0.5, 2.0)):
        for m, trials in product((2, 4), (50, 500)):
            yield (
                f"| {name} | {m} | {trials} | "
                + " | ".join(f"{s:.1%}" for s in coverage(m, trials, n, d=d, c=c))
                + " |"
            )
    yield "\n| Case | m | Subjects | Trials a row | True change | False claims | Power |\n|---|---|---|---|---|---|---|"
    for case in HARD + BETWEEN + ORDINARY:
        share, other = claims(case, n), "c" if case.changes == "d" else "d"
        trials = "/".join(map(str, np.ravel(case.trials)))
        change = f"{case.changes} {case.size:+g}"
        yield (
            f"| {case.name} | {case.m} | {case.subjects} | {trials} | {change} | {share[other]:.1%} | "
            f"{share[case.changes]:.1%} |"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--experiments", type=int, default=2000)
    for line in report(parser.parse_args().experiments):
        print(line, flush=True)
