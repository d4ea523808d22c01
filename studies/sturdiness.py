"""Awkward tables and hard likelihoods, checked by an independent optimiser. Run with `python -m studies.sturdiness`."""

import argparse
import warnings
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

import madc
from madc.arrays import Array
from madc.fitting.solution import solve
from madc.fitting.study import plain_design
from madc.model.model import OPTIONS
from madc.planning.simulate import probabilities_of
from madc.rules.catalogue import RULES

MODELS = [
    *(madc.Model(rule=name) for name in RULES),
    *(madc.Model(**{name: True}) for name in ("lapse", "finger", "interaction", "correlation", "nonnegative")),
    madc.Model(lapse=True, lapse_to="nogo"),
    madc.Model(noise="logistic"),
    madc.Model(noise="gumbel"),
]


def awkward_tables(random: np.random.Generator, count: int, m: int, n_responses: int) -> Array:
    """0 to 10 million trials a row, empty rows, columns and cells, and observers below chance."""
    margins = random.uniform(-2, 5, (count, 1, m)) * np.eye(m + 1, m) - random.uniform(-1, 3, (count, 1, m))
    p = madc.probabilities(margins, 0)[..., np.minimum(np.arange(n_responses), m)]
    anything = random.dirichlet(np.full(n_responses, 0.5), (count, m + 1))
    p = np.where(random.random((count, 1, 1)) < 0.2, anything, p + 1e-12)
    trials = 10 ** (random.uniform(0, 7, (count, 1)) * random.uniform(0.3, 1, (count, 1)) ** 0.5) * random.uniform(
        0.5, 1, (count, m + 1)
    )
    tables = random.multinomial(np.rint(trials).astype(int), p / p.sum(-1, keepdims=True))
    return tables * (random.random((count, m + 1, 1)) > 0.05) * (random.random((count, 1, n_responses)) > 0.05) * 1.0


def best_by_scipy(table: Array, model: madc.Model, starts: Array) -> float:
    """The highest log-likelihood that L-BFGS-B reaches, knowing only `madc.probabilities`."""
    m, rule = len(table) - 1, model.decision_rule
    least_d = 1e-3 if rule.needs == "weights" else 0 if model.nonnegative else -1e3
    bounds = [(least_d, 1e3)] * m + [(-1e3, 1e3)] * (m - 1) + [(1e-9 if rule.nogo_zone else -1e3, 1e3)]
    bounds += [(OPTIONS[name][0].low, min(OPTIONS[name][0].high, 1e3)) for name in model.options]
    low, high = np.array(bounds).T

    def loglik(points: Array) -> Array:
        d, c = points[:, None, :m], points[:, None, m : 2 * m].copy()
        if rule.nogo_zone:  # the last coordinate is the sum, which has the bound
            c[..., 1] -= c[..., 0]
        options = {name: points[:, None, 2 * m + i] for i, name in enumerate(model.options)}
        options |= {"weights": d} if rule.needs == "weights" else {}
        log_p = madc.probabilities(
            d * np.eye(m + 1, m),
            c,
            rule=model.rule,
            noise=model.noise,
            lapse_to=model.lapse_to,
            log=True,
            **options,
        )
        return (table * np.where(table > 0, np.maximum(log_p, -1e12), 0)).sum((1, 2))

    def loss(x: Array) -> tuple[float, Array]:
        up, down = (np.clip(x + side * 1e-6 * np.eye(len(x)), low, high) for side in (1, -1))
        values = -loglik(np.vstack([x, up, down]))
        return values[0], (values[1 : len(x) + 1] - values[len(x) + 1 :]) / np.diag(up - down)

    if rule.nogo_zone:
        starts = starts + np.outer(starts[:, m], np.arange(len(low)) == m + 1)
    runs = (
        minimize(
            loss,
            np.clip(x, low, high),
            jac=True,
            method="L-BFGS-B",
            bounds=bounds,
            tol=1e-13,
            options={"maxiter": 150},
        )
        for x in starts
    )
    return max(-run.fun for run in runs)


class Outcome(NamedTuple):
    tables: int
    not_converged: int
    unexplained: int
    beaten: int
    worst: float


def survey(model: madc.Model, m: int, count: int, seed: int = 0) -> Outcome:
    """SciPy starts from every estimate, and afresh too: always if there may be several maxima, else for a tenth."""
    random = np.random.default_rng([seed, m])
    tables = awkward_tables(random, count, m, m + len(model.decision_rule.other_responses))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        fits = madc.fit_many(tables, model)
        converged, gaps = fits.converged.to_numpy(), []
        loglik, missing = fits.loglik.to_numpy(), fits.params.isna()
        unexplained = int((np.isnan(loglik) & converged).sum())
        fits.se  # noqa: B018 - must neither fail nor warn
        for i in np.flatnonzero(converged & missing.any(axis=1)):
            unexplained += not set(missing.columns[missing.iloc[i]]) <= fits[i].reasons.keys()
    for i in np.flatnonzero(converged):
        fit = fits[i]
        values = fit.study.terms.parameters
        starts = values.values(fit.solution.theta)[:, [not name.startswith("b[") for name in values.names]]
        if i % 10 == 0 or not model.concave:
            ranges = ((0.5, 2, m), (0.2, 1.2, m), (0.01, 0.2, len(model.options)))
            starts = np.vstack([starts, np.concatenate([random.uniform(*own) for own in ranges])])
        # Rounding in the probabilities is multiplied by the number of trials.
        gaps.append(best_by_scipy(tables[i], model, starts) - loglik[i] - 1e-12 * tables[i].sum())
    return Outcome(count, int((~converged).sum()), unexplained, int((np.array(gaps) > 1e-5).sum()), max(gaps))


def missed_maxima(model: madc.Model, count: int, n_starts: int = 200) -> Array:
    """On awkward tables, by how much madc's own optimiser beats the default fit when given many wide starts."""
    random, n_responses = np.random.default_rng(1), 2 + len(model.decision_rule.other_responses)
    tables, design = awkward_tables(random, count, 2, n_responses), plain_design(model, 2, n_responses)
    starts, plain = random.choice(design.terms.far_starts, n_starts), design.terms.owned("d", "c")
    starts[:, plain] = random.normal(1, np.linspace(0.3, 6, n_starts)[:, None], (n_starts, plain.sum()))
    starts[::2, ~plain] /= 10
    gaps = solve(design, tables, starts=starts[None]).summits.value - solve(design, tables).loglik
    return np.nan_to_num(gaps) - 1e-12 * tables.sum((1, 2))


def global_maxima(experiments: int, random_starts: int = 100) -> float:
    """The share of Naka-Rushton fits with lapses, at 40 trials a level, that are within 1e-3 of the best
    random start."""
    model, random = madc.Model(psychophysical="naka-rushton", lapse=True), np.random.default_rng(0)
    truth = {"dmax": 2.5, "n": 2, "x50": 0.3, "c": 0.9, "lapse": 0.04}
    spread = {"dmax": 0.25, "n": 0.3, "x50": 0.3, "c": 0.3}
    experiment = madc.Experiment(strengths=[0.05, 0.1, 0.2, 0.4, 0.7, 1], model=model, parameters=truth, spread=spread)
    tables = random.multinomial(40, probabilities_of(experiment, experiment.observers(experiments, random)))
    # log dmax, log n and log x50 at each alternative, then c, then ten times the lapse rate.
    low, high = np.repeat(np.array([[-1, 2.5], [-1.5, 3], [-4, 1], [-0.5, 2.5], [0, 2.5]]), [2, 2, 2, 2, 1], 0).T
    best = solve(
        experiment.design, tables, starts=random.uniform(low, high, (experiments, random_starts, 9))
    ).summits.value
    return float(np.mean(solve(experiment.design, tables).loglik > best - 1e-3))


def report(scale: float) -> Iterator[str]:
    yield "| Model | m | Tables | Not converged | Unexplained NaN | Beaten | Largest gap |\n" + "|---" * 7 + "|"
    cases = [(MODELS[0], m, count) for m, count in ((1, 10_000), (2, 50_000), (3, 20_000), (4, 15_000), (8, 5000))]
    for model, m, count in cases + [(model, 2, 2000) for model in MODELS[1:]]:
        outcome = survey(model, m, round(count * scale))
        yield (f"| `{model}` | {m} | " + " | ".join(f"{n:,}" for n in outcome[:-1]) + f" | {outcome.worst:.0e} |")
    gaps = np.concatenate([missed_maxima(model, round(2000 * scale)) for model in MODELS if not model.concave])
    yield f"\nBeaten from 200 wide starts: {(gaps > 1e-5).sum()} of {len(gaps):,}, by at most {gaps.max():.2g}"
    yield f"\nNaka-Rushton fits within 1e-3 of the best of 100 random starts: {global_maxima(round(500 * scale)):.1%}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0, help="a factor on the numbers of tables")
    for line in report(parser.parse_args().scale):
        print(line, flush=True)
