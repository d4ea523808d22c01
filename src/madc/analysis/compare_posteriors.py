"""Comparing posteriors by how well they predict a trial that was left out."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from madc.analysis.alignment import align
from madc.bayes.posterior import Posterior
from madc.presentable import Presentable


@dataclass(frozen=True, eq=False, repr=False)
class LooComparison(Presentable):
    table: pd.DataFrame
    """Best first: elpd and its error, the difference from the best and its error, and what could make them
    unreliable."""

    @property
    def best(self) -> str:
        return str(self.table.index[0])


def compare_posteriors(posteriors: Mapping[str, Posterior]) -> LooComparison:
    groups = align({name: posterior.as_fits() for name, posterior in posteriors.items()})
    counts = np.concatenate([shared for shared, _ in groups])
    by_cell = {
        name: np.concatenate([posterior.loo.by_cell[g][views[name].place] for g, (_, views) in enumerate(groups)])
        for name, posterior in posteriors.items()
    }
    best, rows = max(posteriors, key=lambda name: posteriors[name].loo.elpd), {}
    for name, posterior in posteriors.items():
        gaps, loo = by_cell[name] - by_cell[best], posterior.loo
        difference = (counts * gaps).sum()
        rows[name] = {
            "elpd": loo.elpd,
            "se": loo.se,
            "difference": difference,
            "difference_se": np.sqrt((counts * (gaps - difference / counts.sum()) ** 2).sum()),
            "effective_parameters": loo.effective_parameters,
            "unreliable_trials": loo.unreliable_trials,
            "chains_passed": posterior.diagnosis.passed,
        }
    return LooComparison(
        pd.DataFrame.from_dict(rows, "index").rename_axis("model").sort_values("elpd", ascending=False)
    )
