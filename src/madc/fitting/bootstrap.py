"""The bootstrap: parametric, by trial and by cluster."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from madc.arrays import Array
from madc.errors import DataError, MadcError, counted
from madc.fitting.estimates import Estimates
from madc.fitting.profile import normal_quantile
from madc.fitting.solution import Solution
from madc.fitting.study import Study, count_for
from madc.model.measures import measures
from madc.model.quantities import Quantities
from madc.presentable import Presentable
from madc.progress import tracked
from madc.seeds import generator, require_whole

_CHUNK_CELLS = 500_000
_FEWEST_CLUSTERS = 5


@dataclass(frozen=True, eq=False, repr=False)
class Bootstrap(Presentable):
    resample: str
    seed: int
    original: Solution
    refits: list[Solution]

    def _values(self, quantities: Quantities, solutions: list[Solution]) -> pd.DataFrame:
        return pd.DataFrame(
            np.concatenate([Estimates(s, quantities).values for s in solutions]), None, quantities.names
        )

    @cached_property
    def samples(self) -> pd.DataFrame:
        """The parameters of each replicate, infinite and undetermined ones included."""
        return self._values(self.original.design.terms.parameters, self.refits)

    @cached_property
    def _measures(self) -> Quantities:
        return measures(self.original.design, self.original.counts[0])

    @cached_property
    def measure_samples(self) -> pd.DataFrame:
        """The derived measures of each replicate."""
        return self._values(self._measures, self.refits)

    def summary(self, *, level: float = 0.95) -> pd.DataFrame:
        """Percentile intervals of the parameters, and the share of replicates that are infinite or undetermined."""
        return _percentiles(self._values(self.original.design.terms.parameters, [self.original]), self.samples, level)

    def measures(self, *, level: float = 0.95) -> pd.DataFrame:
        """The same for the derived measures."""
        return _percentiles(self._values(self._measures, [self.original]), self.measure_samples, level)

    def of(self, function: Callable[[pd.DataFrame], pd.Series], *, level: float = 0.95) -> pd.Series:
        """The same for any function of parameters and measures, such as `lambda p: p['d[1]'] / p['d[2]']`."""
        original = self._values(self.original.design.terms.parameters + self._measures, [self.original])
        values = (
            pd.DataFrame({"value": function(table)}) for table in (original, self.samples.join(self.measure_samples))
        )
        return _percentiles(next(values), next(values), level).iloc[0]


def _percentiles(original: pd.DataFrame, samples: pd.DataFrame, level: float) -> pd.DataFrame:
    normal_quantile(level)
    values, estimate = samples.to_numpy(float), original.to_numpy(float)[0]
    undetermined, rank = np.isnan(values), max(int((len(values) + 1) * (1 - level) / 2 + 1e-9) - 1, 0)
    # An undetermined replicate could be anything, so it counts against the interval at both ends.
    lower = np.partition(np.where(undetermined, -np.inf, values), rank, axis=0)[rank]
    upper = -np.partition(np.where(undetermined, -np.inf, -values), rank, axis=0)[rank]
    with np.errstate(all="ignore"):
        spread = values.std(0, ddof=1)
    # From an infinite estimate every replicate is infinite, which says nothing of how low it could be.
    known = np.where(np.isfinite(estimate), 1, np.nan)
    columns = {"estimate": estimate, "se": spread, "lower": lower * known, "upper": upper * known}
    columns |= {"infinite": np.isinf(values).mean(0), "undetermined": undetermined.mean(0)}
    return pd.DataFrame(columns, samples.columns.rename("parameter"))


def bootstrap(study: Study, solution: Solution, group: dict[str, Any], n: int, seed: int, resample: str) -> Bootstrap:
    require_whole("The number of replicates", n, 2, 2e8 // solution.counts.size)
    counts = solution.counts[0]
    if not solution.summits.converged[0] or counts.sum() < 1:
        raise MadcError("This fit has no estimates to resample: it has no trials, or did not converge.")
    clusters = None if resample in ("parametric", "trials") else _by_cluster(study, solution, group, resample)

    def draw(size: int, random: np.random.Generator) -> Array:
        if resample == "parametric":
            return solution.simulate(size, random)
        if clusters is None:
            return random.multinomial(round(counts.sum()), counts.ravel() / counts.sum(), size)
        return random.multinomial(len(clusters), np.full(len(clusters), 1 / len(clusters)), size) @ clusters

    step = max(1, _CHUNK_CELLS // (counts.size * solution.starts_near(3).shape[1]))
    refits = [
        solution.refit(draw(min(step, n - first), generator(seed, first)).reshape(1, -1, *counts.shape))
        for first in tracked(range(0, n, step), -(-n // step), "Resampling")
    ]
    return Bootstrap(resample, seed, solution, refits)


def _by_cluster(study: Study, solution: Solution, group: dict[str, Any], name: str) -> Array:
    """Clusters x cells: the counts of each cluster of this fit's trials."""
    if study.data is None:
        raise DataError(
            f"resample is 'parametric', 'trials' or a column of the data. Resampling by {name!r} needs the trials "
            "themselves, which a bare table or a saved fit does not have. Fit the file again."
        )
    column = study.data.column_for(name)
    table, counts = count_for(study.model, study.data, study.by, clusters=column)
    own = np.ones(table.n_groups, bool)
    for by, value in group.items():
        own &= table.groups[by].values == str(value)
    if own.sum() < _FEWEST_CLUSTERS:
        raise DataError(
            f"This fit has {counted(int(own.sum()), 'value')} of {column}, and resampling needs at least "
            f"{_FEWEST_CLUSTERS}. Resample trials; or, to resample subjects, fit with pool=True."
        )
    lines, tables = own[table.group], np.zeros((own.sum(), *solution.counts.shape[1:]))
    tables[(np.cumsum(own) - 1)[table.group[lines]], np.searchsorted(solution.design.rows, table.row[lines])] = counts[
        lines
    ]
    return tables.reshape(len(tables), -1)
