"""Draws from a posterior, and what can be read from them."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from madc.arrays import Array
from madc.bayes.diagnostics import Diagnosis, diagnose, summarise_draws
from madc.errors import MadcError
from madc.fitting.fit import Fit
from madc.fitting.prediction import contrast
from madc.fitting.study import Result
from madc.model.design import Design
from madc.model.measures import measures
from madc.model.quantities import Quantities
from madc.seeds import generator

_CHECK_DRAWS = 500


class PredictiveCheck(NamedTuple):
    p_value: float
    """How often a simulated data set is further from its draw's predictions, by G, than the real one is."""
    cells: pd.DataFrame
    """For each cell, summed over groups: the count observed, and the median and 95% range of those simulated."""


class Loo(NamedTuple):
    """Leave-one-trial-out predictive accuracy, by Pareto-smoothed importance sampling (Vehtari et al. 2017)."""

    elpd: float
    se: float
    effective_parameters: float
    unreliable_trials: float
    """Those whose Pareto k is above 0.7."""
    by_cell: Array


@dataclass(frozen=True, eq=False, repr=False)
class Posterior(Result):
    counts: Array
    """Groups x trial types x responses."""
    groups: list[dict[str, str]]
    names: list[str]
    values: Array
    """Chains x draws x names: the population's parameters, then the spread between groups."""
    theta: Array
    """Chains x draws x θ, of the population."""
    group_theta: Array
    """Chains x draws x groups x θ."""
    divergences: int
    priors: dict[str, str]
    method: str
    """'nuts', 'metropolis', or 'prior' for draws that ignore the responses."""
    seed: int

    @cached_property
    def design(self) -> Design:
        return Design(self.study.terms, np.arange(len(self.study.types)))

    @property
    def draws(self) -> pd.DataFrame:
        """One row per draw, chain after chain."""
        return pd.DataFrame(self.values.reshape(-1, len(self.names)), columns=self.names)

    def summary(self, *, level: float = 0.95) -> pd.DataFrame:
        """Mean, sd, central interval, r_hat, and bulk and tail effective sample size."""
        return summarise_draws(self.values, self.names, level)

    @cached_property
    def diagnosis(self) -> Diagnosis:
        own = self.group_theta.reshape(*self.values.shape[:2], -1)
        return diagnose(
            np.concatenate([self.values, own], 2) if len(self.groups) > 1 else self.values, self.divergences
        )

    def of(self, quantities: Quantities, theta: Array | None = None) -> Array:
        """Chains x draws x quantities."""
        theta = self.theta if theta is None else theta
        return quantities.natural(quantities.values(theta.reshape(-1, theta.shape[2]))).reshape(*theta.shape[:2], -1)

    def _summary_of(self, quantities: Quantities, level: float, theta: Array | None = None) -> pd.DataFrame:
        return summarise_draws(self.of(quantities, theta), quantities.names, level)

    def coefficients(self, *, level: float = 0.95) -> pd.DataFrame:
        return self._summary_of(self.study.terms.coefficients, level)

    def measures(self, *, level: float = 0.95) -> pd.DataFrame:
        """Mean d, centred criterion, likelihood-ratio bias and cue modulation."""
        return self._summary_of(measures(self.design, self.counts.sum(0)), level)

    def contrast(self, weights: str | Mapping[str, float], *, level: float = 0.95) -> pd.Series:
        return self._summary_of(contrast(self.design, self.counts.sum(0), weights), level).iloc[0]

    def by_group(self, *, level: float = 0.95) -> pd.DataFrame:
        """Each subject's own parameters."""
        parameters = self.study.terms.parameters
        tables = [self._summary_of(parameters, level, self.group_theta[:, :, g]) for g in range(len(self.groups))]
        return pd.concat(tables, keys=[" ".join(group.values()) for group in self.groups], names=["group"])

    def as_fits(self) -> list[Fit]:
        """Each group's data, in the form that `compare` checks."""
        rows = np.arange(len(self.study.types))
        return [Fit(self.study, rows, counts, group) for counts, group in zip(self.counts, self.groups, strict=True)]

    def _draws_of(self, group: int, most: int | None = None) -> Array:
        theta = self.group_theta[:, :, group].reshape(-1, self.theta.shape[2])
        return theta if most is None else theta[:: -(-len(theta) // most)]

    @cached_property
    def check(self) -> PredictiveCheck:
        return self.predictive_check()

    def predictive_check(self, *, seed: int = 0) -> PredictiveCheck:
        """Compare the data with data simulated from the draws; from the prior, if that is what was sampled."""
        most = int(np.clip(2e7 // self.counts.size, 40, _CHECK_DRAWS))
        excess, totals = np.zeros(1), np.zeros(1)
        for g, counts in enumerate(self.counts):
            log_p = np.maximum(self.design.probabilities(self._draws_of(g, most), log=True), -600)
            p = np.exp(log_p)
            simulated = generator(seed, g).multinomial(np.rint(counts.sum(1)).astype(int), p / p.sum(-1, keepdims=True))
            real, copy = (table * (np.log(np.maximum(table, 1e-300)) - log_p) for table in (counts, simulated))
            excess, totals = excess + (copy - real).sum((1, 2)), totals + simulated
        lower, median, upper = np.quantile(totals, [0.025, 0.5, 0.975], axis=0).reshape(3, -1)
        kinds = [self.study.types.describe(row) for row in range(len(self.study.types))]
        index = pd.MultiIndex.from_product([kinds, self.study.responses], names=["stimulus", "response"])
        cells = pd.DataFrame(
            {"observed": self.counts.sum(0).ravel(), "median": median, "lower": lower, "upper": upper}, index
        )
        return PredictiveCheck(float((1 + np.sum(excess >= 0)) / (1 + len(excess))), cells)

    @cached_property
    def loo(self) -> Loo:
        from arviz_stats.base import array_stats
        from scipy.special import logsumexp

        if self.method == "prior":
            raise MadcError("Leave-one-out needs a posterior, and these draws are from the prior.")
        held_out, fitted, shape = np.zeros((3, *self.counts.shape))
        for g, counts in enumerate(self.counts):
            for rows in np.array_split(np.flatnonzero(counts.any(1)), 1 + len(counts) // 500):
                if not len(rows):
                    continue
                design, (row, response) = (
                    Design(self.study.terms, rows, self.design.rows),
                    np.nonzero(counts[rows]),
                )
                log_p = design.probabilities(self._draws_of(g), log=True)[:, row, response].T
                with warnings.catch_warnings(), np.errstate(all="ignore"):
                    warnings.simplefilter("ignore")
                    # A cell whose probability never moves has no tail to smooth, and needs no weights.
                    weights, k, moves = np.zeros(log_p.shape), np.zeros(len(log_p)), np.ptp(log_p, 1) > 1e-9
                    weights[moves], k[moves] = array_stats.psislw(log_p[moves]) if moves.any() else (0, 0)
                at = g, rows[row], response
                held_out[at], shape[at] = logsumexp(weights + log_p, 1) - logsumexp(weights, 1), k
                fitted[at] = logsumexp(log_p, 1) - np.log(log_p.shape[1])
        elpd = float((self.counts * held_out).sum())
        error = float(np.sqrt((self.counts * (held_out - elpd / self.counts.sum()) ** 2).sum()))
        return Loo(
            elpd,
            error,
            float((self.counts * fitted).sum()) - elpd,
            float(self.counts[shape > 0.7].sum()),
            held_out,
        )

    def to_arviz(self) -> Any:
        """The draws as ArviZ's container, one variable per row of `summary`. Needs ArviZ."""
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                import arviz
        except ImportError:
            raise MadcError("This needs ArviZ. Install it with: pip install arviz") from None
        variables = {name.replace("/", "_"): self.values[..., i] for i, name in enumerate(self.names)}
        return arviz.from_dict(variables if arviz.__version__.startswith("0.") else {"posterior": variables})

    def save(self, path: str | PathLike[str]) -> None:
        """Write everything, draws included, to a JSON file that `madc.load` reads."""
        self._report("saving_draws").save(self, path)

    def to_dict(self) -> dict[str, Any]:
        """The summaries, as strict JSON allows."""
        return dict(self._report("saving_draws").document(self, with_data=False))

    def __reduce__(self) -> tuple[Any, ...]:
        return self._report("saving").restore, (self._report("saving_draws").document(self, with_data=True),)
