"""Is the true value's rank among posterior draws uniform (Talts et al. 2018, arXiv:1804.06788)?

Run with `python -m studies.simulation_based_calibration`. The truths are drawn here from the priors as the
docs state them, with no code of the sampler's.
"""

import argparse

import numpy as np
import pandas as pd
from scipy import stats

import madc
from madc.arrays import Array

PRIORS = {"d": (1.5, 0.5), "c": (0.7, 0.3), "sd d": 0.4, "sd c": 0.3}
_BINS = 5


def ranks(subjects: int, experiments: int, *, wrong: bool = False, method: str = "nuts") -> pd.DataFrame:
    """With `wrong`, the data come from the logit rule, so the sampler's likelihood is not theirs."""
    random, rows = np.random.default_rng([subjects, 0]), []
    for i in range(experiments):
        truth, own = {}, {}
        for name in "dc":
            centre, spread = (
                random.normal(*PRIORS[name], 2),
                np.abs(random.normal(0, PRIORS[f"sd {name}"], 2)),
            )
            correlation = 2 * random.beta(2, 2) - 1  # LKJ with shape 2, in two dimensions
            covariance = np.outer(spread, spread) * [[1, correlation], [correlation, 1]] * (subjects > 1)
            own[name] = random.multivariate_normal(centre, covariance, (subjects, 1))
            truth |= {f"{name}[{k + 1}]": centre[k] for k in range(2)}
            if subjects > 1:
                truth |= {f"sd({name}[{k + 1}] | subject)": spread[k] for k in range(2)}
                truth[f"cor({name}[1], {name}[2] | subject)"] = correlation
        p = madc.probabilities(own["d"] * np.eye(3, 2), own["c"], rule="logit" if wrong else "detection")
        cells = pd.MultiIndex.from_product(
            [range(subjects), ["1", "2", "catch"], ["1", "2", "nogo"]],
            names=["subject", "stimulus", "response"],
        )
        frame = pd.DataFrame({"count": random.multinomial(60, p / p.sum(-1, keepdims=True)).ravel()}, cells)
        draws = madc.sample(frame, priors=PRIORS, method=method, chains=2, draws=150, tune=150, seed=i).draws[2::3][:99]
        rows.append({name: (draws[name] < value).sum() for name, value in truth.items()})
    return pd.DataFrame(rows)


def uniformity(found: pd.DataFrame) -> float:
    """The smallest chi-square p over the parameters, times their number."""
    counts: Array = np.array([np.bincount(column * _BINS // 100, minlength=_BINS) for _, column in found.items()])
    return float(min(1, stats.chisquare(counts, axis=1).pvalue.min() * len(counts)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--experiments", type=int, default=500)
    n = parser.parse_args().experiments
    print("| Subjects | Sampler | Likelihood | Experiments | p of uniform ranks |\n|---|---|---|---|---|")
    for subjects, method, wrong in (
        (1, "nuts", False),
        (1, "metropolis", False),
        (6, "nuts", False),
        (1, "nuts", True),
        (6, "nuts", True),
    ):
        count = n // 5 if wrong else n
        p = uniformity(ranks(subjects, count, wrong=wrong, method=method))
        print(f"| {subjects} | {method} | {'wrong' if wrong else 'right'} | {count} | {p:.2g} |", flush=True)
