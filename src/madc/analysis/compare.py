"""Which model do the data prefer?"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd

from madc.analysis.alignment import Aligned, align
from madc.analysis.compare_posteriors import compare_posteriors
from madc.analysis.statistics import akaike_weights, chi_square_p
from madc.arrays import Array
from madc.bayes.posterior import Posterior
from madc.errors import MadcError
from madc.fitting.curvature import HUGE_ERROR, fisher_information
from madc.fitting.fit import Fit
from madc.fitting.fits import Fits, each_fit
from madc.fitting.goodness import is_thin
from madc.fitting.identifiability import ordinary_point
from madc.fitting.solution import perfect_loglik
from madc.presentable import Presentable
from madc.progress import tracked
from madc.seeds import generator, require_whole

_CRITERIA = ("aic", "aicc", "bic")
_FOR_A_MEAN = 300  # simulations


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Presentable):
    table: pd.DataFrame
    """One row per model, summed over groups, best AIC first."""
    tests: pd.DataFrame
    """A likelihood-ratio test for each model that is a special case of another, summed over groups."""
    by_group: pd.DataFrame
    tests_by_group: pd.DataFrame
    folds: int
    seed: int
    simulations: int

    @property
    def best(self) -> str:
        return str(self.table.index[0])


def compare(fits: Mapping[str, Any], *, folds: int = 10, simulations: int = 999, seed: int = 0) -> Any:
    """Compare fits to the same data by AIC, AICc, BIC, cross-validation and likelihood-ratio tests.

    Nested pairs are found automatically. A test is simulated, `simulations` times, where a parameter
    lies on a bound, and its χ² is corrected by simulation where trials are few. Posteriors are compared by PSIS-LOO.
    """
    results = list(fits.values()) if isinstance(fits, Mapping) and len(fits) > 1 else [None]
    if all(isinstance(result, Posterior) for result in results):
        return compare_posteriors(fits)
    if not all(isinstance(result, Fit | Fits) for result in results):
        raise MadcError("compare takes two or more named fits, or else posteriors, as in {'full': a, 'no bias': b}.")
    require_whole("folds", folds, 2, 1000)
    require_whole("simulations", simulations, 19, 1e6)
    members = {str(name): each_fit(result) for name, result in fits.items()}
    for name, own in members.items():
        if own[0].study.penalty:
            raise MadcError(
                f"{name!r} is penalised, and these criteria need maximum likelihood. Fit it without the penalty."
            )
        if failed := [fit for fit in own if not fit.converged]:
            raise MadcError(
                f"{name!r} did not converge{f' for {failed[0].group}' if failed[0].group else ''}, so it "
                "cannot be compared."
            )
    groups = align(members)
    fullest = max(groups, key=lambda group: len(group[0]))
    nested = {pair: regular for pair in permutations(members, 2) if (regular := _nesting(*fullest, *pair)) is not None}
    methods = {pair: _method(members[pair[0]], members[pair[1]], regular) for pair, regular in nested.items()}

    scores, tests, null_sums = [], [], dict.fromkeys(nested, np.zeros(1))
    for g, (counts, views) in enumerate(tracked(groups, len(groups), "Comparing")):
        held_out = _cross_validated(counts, views, folds, generator(seed, g, 0))
        for name, view in views.items():
            criteria = {key: getattr(view.fit, key) for key in ("n_parameters", "loglik", *_CRITERIA)}
            scores.append({"group": g, "model": name, **criteria, "cv_loglik": held_out[name]})
        for pair, method in methods.items():
            small, large = (views[name] for name in pair)
            statistic = max(2 * (large.fit.loglik - small.fit.loglik), 0.0)
            df = large.fit.n_parameters - small.fit.n_parameters
            null, simulate = np.zeros(1), partial(_null_statistics, counts, small, large, generator(seed, g, 1))
            if method == "simulated":
                null = simulate(simulations)
                null_sums[pair] = null_sums[pair] + null
            elif method == "corrected chi-square":  # Bartlett's correction
                statistic /= max(simulate(min(simulations, _FOR_A_MEAN)).mean() / max(df, 1), 1)
            tests.append({"group": g, "simpler": pair[0], "fuller": pair[1], **_test(statistic, df, method, null)})

    by_group = pd.DataFrame(scores).set_index(["group", "model"])
    test_columns = ["group", "simpler", "fuller", "statistic", "df", "p_value", "method"]
    by_pair = pd.DataFrame(tests, columns=test_columns).set_index(test_columns[:3])
    summed = [
        {"simpler": pair[0], "fuller": pair[1]}
        | _test(own.statistic.sum(), own.df.sum(), methods[pair], null_sums[pair])
        for pair, own in by_pair.groupby(level=[1, 2], sort=False)
    ]
    index = next(iter(fits.values()))
    labels = dict(enumerate(index.index if isinstance(index, Fits) else ["all"]))
    return Comparison(
        table=_weighted(by_group.groupby(level=1, sort=False).sum(min_count=len(groups))).sort_values(
            "aic", kind="stable"
        ),
        tests=pd.DataFrame(summed, columns=test_columns[1:]).set_index(test_columns[1:3]),
        by_group=by_group.groupby(level=0, group_keys=False).apply(_weighted).rename(index=labels, level=0),
        tests_by_group=by_pair.rename(index=labels, level=0),
        folds=folds,
        seed=seed,
        simulations=simulations,
    )


def _weighted(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(**{f"{name}_weight": akaike_weights(table[name].to_numpy()) for name in _CRITERIA})


def _method(simpler: list[Fit], fuller: list[Fit], regular: bool) -> str:
    if not regular or any(fit.on_bounds for fit in simpler + fuller):
        return "simulated"
    # With few trials each statistic runs high. The excess adds up with the degrees of freedom, and the spread
    # only with their root.
    df = sum(large.n_parameters - small.n_parameters for small, large in zip(simpler, fuller, strict=True))
    thin = any(is_thin(fit.counts.sum(1), fit.n_parameters, max(df, 1) ** 0.5) for fit in fuller)
    return "corrected chi-square" if thin else "chi-square"


def _test(statistic: float, df: int, method: str, null: Array) -> dict[str, Any]:
    if method == "simulated":
        p = float((1 + np.sum(null >= statistic - 1e-6)) / (1 + len(null)))
    else:
        p = float(chi_square_p(statistic, df))
    return {"statistic": statistic, "df": df, "p_value": p, "method": method}


def _nesting(counts: Array, views: dict[str, Aligned], simpler: str, fuller: str) -> bool | None:
    """None unless the fuller model can copy the simpler at an arbitrary point; else whether χ² theory applies there."""
    small, large = views[simpler], views[fuller]
    if large.fit.n_parameters <= small.fit.n_parameters:
        return None
    design = small.fit.solution.design
    expected = small.probabilities(ordinary_point(design)) * 1e4 / len(counts)
    copy = large.fit_afresh(expected)
    if not perfect_loglik(expected)[0] - copy.summits.value[0] < 1e-5:
        return None
    near_bound = (copy.design.bounds.values(copy.theta) < 1e-3).any()
    informed = np.linalg.eigvalsh(fisher_information(copy)[0]) > HUGE_ERROR**-2
    return not near_bound and bool(informed.sum() >= large.fit.n_parameters)


def _null_statistics(counts: Array, small: Aligned, large: Aligned, random: np.random.Generator, n: int) -> Array:
    p, trials = small.probabilities(small.fit.solution.theta)[0], np.rint(counts.sum(1)).astype(np.int64)
    pieces = []
    for size in np.diff([*range(0, n, max(1, 2_000_000 // counts.size)), n]):
        tables = random.multinomial(trials, p / p.sum(1, keepdims=True), (size, len(trials)))
        pieces.append(2 * (large.refit(tables).summits.value - small.refit(tables).summits.value))
    return np.maximum(np.concatenate(pieces), 0)


def _cross_validated(
    counts: Array, views: dict[str, Aligned], folds: int, random: np.random.Generator
) -> dict[str, float]:
    if (counts != np.rint(counts)).any():
        return dict.fromkeys(views, np.nan)
    held_out = random.multinomial(counts.astype(np.int64), np.full(folds, 1 / folds)).transpose(2, 0, 1)
    # Without a trace of every response in training, one rare response held out would score minus infinity.
    trace = 0.5 * min(1, 20 / len(counts)) / counts.shape[1]
    scores = {}
    for name, view in views.items():
        log_p = view.probabilities(view.refit(counts - held_out + trace).theta, log=True)
        scores[name] = float((held_out * np.where(held_out > 0, log_p, 0)).sum())
    return scores
