"""Single fits, batches, curves, regressions, and every rule and option."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

import madc
from benchmarks import paper
from benchmarks.timing import Ratio, agreement, duration, kernel_pass, side_by_side, timed, varied_tables
from madc.fitting.solution import solve
from madc.rules.catalogue import RULES


def single() -> Iterator[Ratio]:
    for m, count in ((2, 8), (4, 3), (8, 1)):
        tables = varied_tables(m, count)
        theirs, slow = timed(lambda own: [paper.fit(table) for table in own], tables, repeats=1, warm=False)
        ours, fast = timed(lambda own: [madc.fit(table).params for table in own], tables, repeats=200)
        floor = timed(kernel_pass(varied_tables(m, 128)), repeats=200)[0] / 128  # too few tables for a second core
        detail = (
            f"{duration(ours / count)}, or {ours / count / floor:.0f} passes, against {duration(theirs / count)}; "
            f"{agreement(fast, slow, 1e-3)}"
        )
        yield Ratio(f"One fit, m = {m}: times faster than the paper's method", theirs / ours, "1,000", detail)


def batch() -> Iterator[Ratio]:
    from benchmarks import in_jax

    for m in (2, 4, 8):
        tables = varied_tables(m, 10_000)

        def in_pieces(size: int, own: np.ndarray = tables) -> np.ndarray:
            return np.concatenate([in_jax.fit_many(piece) for piece in np.split(own, len(own) // size)])

        # Smaller pieces stay in the cache and wait less for their slowest table.
        best_size = min((100, 250, 1000), key=lambda size: timed(in_pieces, size, repeats=2)[0])
        (ours, fast), (tuned, slow), (floor, _) = side_by_side(
            lambda own=tables: madc.fit_many(own).params,
            partial(in_pieces, best_size),
            kernel_pass(tables),
        )
        whole = timed(in_pieces, len(tables), repeats=2)[0]
        detail = (
            f"{duration(ours / len(tables))} a table against {duration(whole / len(tables))}; "
            f"{agreement(fast, slow, 1e-3)}"
        )
        yield Ratio(f"10,000 tables, m = {m}: times faster than JAX in one `vmap`", whole / ours, "10", detail)
        detail = f"against {duration(tuned / len(tables))}; madc takes {ours / floor:.1f} passes"
        yield Ratio("The same, with JAX at its best batch size", tuned / ours, "30", detail)


def curve() -> Iterator[Ratio]:
    model, truth = (
        madc.Model(psychophysical="naka-rushton"),
        {"dmax": 2.5, "n": 2, "x50": 0.35, "c[1]": 0.3, "c[2]": 0.7},
    )
    experiment = madc.Experiment(strengths=[0.1, 0.2, 0.35, 0.5, 0.7, 1], trials=4000, model=model, parameters=truth)
    frame = madc.simulate(experiment, output="counts")
    ours, fast = timed(lambda: madc.fit(frame, model).params, repeats=30)
    fit = madc.fit(frame, model)
    theirs, slow = timed(paper.fit_naka_rushton, fit.counts, fit.study.types.strengths, repeats=1, warm=False)
    detail = (
        f"{duration(ours)} from a DataFrame, with 48 starts, against {duration(theirs)} with one; "
        f"{agreement(fast, slow, 5e-3)}"
    )
    yield Ratio(
        "Naka-Rushton fit, m = 2, 6 levels: times faster than the paper's method",
        theirs / ours,
        "200",
        detail,
    )


def regression() -> Iterator[Ratio]:
    from benchmarks import in_jax

    random, n = np.random.default_rng(0), 100_000
    stimulus, pupil = random.integers(3, size=n), random.normal(size=n)
    shown, right = np.eye(3, 2)[stimulus], np.broadcast_to([0.0, 1.0], (n, 2))
    basis = np.stack([np.ones((n, 2)), right, pupil[:, None] + 0 * right, pupil[:, None] * right], 2)
    design = np.concatenate([basis * shown[..., None], -basis], 2)
    p = madc.probabilities(design @ [1.5, -0.3, 0.2, 0.1, 0.8, 0.2, -0.1, 0.1], 0)
    counts = random.multinomial(1, p / p.sum(1, keepdims=True))
    frame = pd.DataFrame(
        {
            "stimulus": np.array(["a", "b", "catch"])[stimulus],
            "response": np.array(["a", "b", "nogo"])[counts.argmax(1)],
            "pupil": pupil,
        }
    )
    model = madc.Model(d="~ location + pupil + location:pupil", c="~ location + pupil + location:pupil")
    start, ready = np.array([1.5, 0, 0, 0, 0.8, 0, 0, 0]), madc.fit(frame, model).solution
    (ours, fast), (bare, _), (theirs, slow) = side_by_side(
        lambda: madc.fit(frame, model).params,
        lambda: solve(ready.design, ready.counts),
        lambda: np.asarray(in_jax.regression(design, counts.astype(float), start)),
    )
    detail = (
        f"{duration(ours)} from a DataFrame against {duration(theirs)} from ready matrices; "
        f"{agreement(fast, slow, 1e-3)}"
    )
    yield Ratio("Regression on 100,000 distinct trials: times faster than JAX", theirs / ours, "5", detail)
    yield Ratio("The same, both from ready matrices", theirs / bare, "5", duration(bare))


def rules() -> Iterator[Ratio]:
    settings = [{"rule": name} for name in RULES]
    settings += [{name: True} for name in ("lapse", "finger", "interaction", "correlation")]
    settings += [{"lapse": True, "lapse_to": "nogo"}, {"noise": "logistic"}, {"noise": "gumbel"}]
    values, base = {"lapse": 0.05, "finger": 0.03, "interaction": -0.2, "correlation": 0.3, "doubt": 0.3}, 0.0
    for own in settings:
        model = madc.Model(**own)
        truth = {"d[1]": 1.8, "d[2]": 1.2, "c[1]": 0.6, "c[2]": 0.9} | {name: values[name] for name in model.options}
        experiment = madc.Experiment(model=model, parameters=truth)
        p = experiment.design.probabilities(experiment.theta[None])[0]
        tables = np.random.default_rng(0).multinomial(500, p / p.sum(1, keepdims=True), (2000, len(p)))
        seconds = timed(lambda *given: madc.fit_many(*given).params, tables, model, repeats=3)[0] / len(tables)
        base = base or seconds
        detail = f"{duration(seconds)} a table, from {len(experiment.terms.starts)} start{'s' * (not model.concave)}"
        yield Ratio(f"Batch of `{model}`, m = 2: times the default's time", seconds / base, "", detail)
