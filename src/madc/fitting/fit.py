"""The result of one fit. Only the estimates are computed at once; the rest waits until it is asked for."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from madc.arrays import Array
from madc.data.swapped import looks_swapped
from madc.fitting.bootstrap import Bootstrap, bootstrap
from madc.fitting.curvature import pressed_bounds
from madc.fitting.estimates import Estimates
from madc.fitting.goodness import Goodness, goodness_of_fit, residuals
from madc.fitting.identifiability import estimable
from madc.fitting.prediction import at_conditions, contrast, predict, thresholds
from madc.fitting.reasons import explain
from madc.fitting.solution import Solution, penalise, solve
from madc.fitting.study import Result, Study
from madc.fitting.tables import index_of, summarise
from madc.model.design import Design
from madc.model.measures import measures
from madc.model.quantities import Quantities

_CHEAP_PENALTY = 2e7  # starts x parameters x cells x responses; past this, bias reduction waits to be asked for


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Result):
    rows: Array
    """Which of the study's trial types `counts` runs over."""
    counts: Array
    group: dict[str, Any]

    @classmethod
    def solved(cls, study: Study, solution: Solution, group: dict[str, Any]) -> Fit:
        return cls(study, solution.design.rows, solution.counts[0], group).knowing(solution=solution)

    def knowing(self, **results: Any) -> Fit:
        """Take results as given, as from a batch or a saved file, and do not compute them again."""
        vars(self).update(results)
        return self

    @cached_property
    def solution(self) -> Solution:
        return solve(Design(self.study.terms, self.rows), self.counts[None], jeffreys=self.study.penalty is not None)

    @cached_property
    def _estimates(self) -> Estimates:
        return Estimates(self.solution, self.study.terms.parameters)

    def estimate(self, quantities: Quantities, level: float = 0.95) -> pd.DataFrame:
        return summarise(Estimates(self.solution, quantities), level)

    @property
    def alternatives(self) -> tuple[str, ...]:
        return self.study.types.alternatives

    @cached_property
    def params(self) -> pd.Series:
        """The estimates: ±inf where the maximum lies at infinity, and NaN where the data leave one open."""
        return pd.Series(self._estimates.values[0], index_of(self._estimates.quantities).view(), name="estimate")

    @cached_property
    def se(self) -> pd.Series:
        """Standard errors from the observed information."""
        return pd.Series(self._estimates.errors[0], self.params.index, name="se")

    @cached_property
    def default_summary(self) -> pd.DataFrame:
        return summarise(self._estimates, 0.95)

    def summary(self, *, level: float = 0.95) -> pd.DataFrame:
        """Each parameter's estimate, standard error, profile-likelihood interval and status."""
        return self.default_summary.copy() if level == 0.95 else summarise(self._estimates, level)

    @cached_property
    def coefficients(self) -> pd.DataFrame:
        """The formulas' coefficients, in the form of `summary`."""
        return self.estimate(self.study.terms.coefficients)

    @cached_property
    def bias_reduced(self) -> pd.Series | None:
        """Estimates with Jeffreys's penalty, where some are infinite without it and the model allows it."""
        if self.model.fits_slips or not (self.default_summary["status"] == "infinite").any():
            return None
        starts = self.study.terms.starts
        if starts.size * self.counts.size * self.counts.shape[1] > _CHEAP_PENALTY / (1 if self.model.concave else 4):
            return None
        penalised = penalise(self.solution, starts[None])
        return pd.Series(Estimates(penalised, self.study.terms.parameters).values[0], self.params.index)

    @cached_property
    def reasons(self) -> dict[str, str]:
        """Why each estimate that is infinite or undetermined is so."""
        return explain(self._estimates) if self.converged else {}

    @property
    def swapped(self) -> bool:
        """Whether the response codes look swapped. Against a standard, a weak test is rightly chosen less often."""
        return self.model.standard is None and looks_swapped(self.study.types.strengths[self.rows], self.counts)

    @cached_property
    def on_bounds(self) -> list[str]:
        """The bounds of the model that the estimate lies on."""
        names = np.array(self.solution.design.bounds.names, str)[pressed_bounds(self.solution)[0]]
        return list(dict.fromkeys(names.tolist()))

    @cached_property
    def converged(self) -> bool:
        return bool(self.solution.summits.converged[0])

    @cached_property
    def loglik(self) -> float:
        """Σ n·log p, with no multinomial coefficient and no penalty."""
        return float(self.solution.loglik[0])

    @property
    def n_trials(self) -> float:
        total = float(self.counts.sum())
        return int(total) if total.is_integer() else total

    @cached_property
    def n_parameters(self) -> int:
        """How many parameters these trial types can determine."""
        return int(estimable(self.solution.design, self.counts[None]).sum())

    @property
    def aic(self) -> float:
        return 2 * self.n_parameters - 2 * self.loglik

    @property
    def aicc(self) -> float:
        k, spare = self.n_parameters, self.n_trials - self.n_parameters - 1
        return self.aic + 2 * k * (k + 1) / spare if spare > 0 else math.inf

    @property
    def bic(self) -> float:
        return self.n_parameters * math.log(max(self.n_trials, 1)) - 2 * self.loglik

    @cached_property
    def expected_counts(self) -> Array:
        return (self.solution.unpenalised or self.solution).expected()[0]

    def _by_cell(self, values: Array) -> pd.DataFrame:
        present = self.counts.any(1)
        index = pd.Index([self.study.types.describe(row) for row in self.rows[present]], name="stimulus")
        return pd.DataFrame(values[present], index, pd.Index(self.study.responses, name="response"))

    @property
    def observed(self) -> pd.DataFrame:
        return self._by_cell(self.counts)

    @property
    def expected(self) -> pd.DataFrame:
        return self._by_cell(self.expected_counts)

    @property
    def residuals(self) -> pd.DataFrame:
        """(observed − expected) / √expected in each cell."""
        return self._by_cell(residuals(self.counts, self.expected_counts))

    @cached_property
    def goodness(self) -> Goodness:
        """The goodness-of-fit test that the printout shows."""
        return self.goodness_of_fit()

    def goodness_of_fit(self, n: int | None = None, *, seed: int = 0) -> Goodness:
        """G and Pearson's χ², with p values from `n` simulated and refitted tables.

        By default up to 2,000 are drawn, and fewer once p is clearly large.
        """
        return goodness_of_fit(self.solution.unpenalised or self.solution, self.n_parameters, n, seed)

    def bootstrap(self, n: int = 2000, *, seed: int = 0, resample: str = "parametric") -> Bootstrap:
        """Refit `n` tables drawn from the model ('parametric'), from the 'trials', or by a column such as 'mouse'."""
        return bootstrap(self.study, self.solution, self.group, n, seed, resample)

    def measures(self, *, level: float = 0.95) -> pd.DataFrame:
        """Mean d, centred criterion, likelihood-ratio bias and cue modulation, in the form of `summary`."""
        return self.estimate(measures(self.solution.design, self.counts), level)

    def contrast(self, weights: str | Mapping[str, float], *, level: float = 0.95) -> pd.Series:
        """A difference such as 'd[left] - d[right]', or any weighted sum of parameters, with its interval."""
        return self.estimate(contrast(self.solution.design, self.counts, weights), level).iloc[0]

    def at(self, conditions: Mapping[str, Any], *, level: float = 0.95) -> pd.DataFrame:
        """The parameters at given values of the formulas' variables, such as {'trial': 200}."""
        return self.estimate(at_conditions(self.study.terms, conditions), level)

    def thresholds(self, d: float = 1.0, *, level: float = 0.95) -> pd.DataFrame:
        """The strength at which each curve reaches `d`; infinite if it never does."""
        return thresholds(self.solution, d, level)

    def predict(self, trials: Any, *, level: float = 0.95) -> pd.DataFrame:
        """Response probabilities, with intervals, for new trials.

        `trials` is a list of strengths, each to be shown at every alternative, or a DataFrame with the
        columns stimulus, strength and any that the formulas use.
        """
        return predict(self.solution, trials, level)

    def plot(self, ax: Any = None) -> Any:
        """Observed against predicted proportions. `madc.plot` has the other figures."""
        return import_module("madc.plot").predicted(self, ax=ax)

    def save(self, path: str | PathLike[str]) -> None:
        """Write everything to a JSON file that `madc.load` reads."""
        self._report("saving").save(self, path)

    def export(self, path: str | PathLike[str]) -> None:
        """Write the estimates as a tidy .csv or .xlsx table."""
        self._report("export").export_fits(self, path)

    def __reduce__(self) -> tuple[Any, ...]:
        saving = self._report("saving")
        return saving.restore, (saving.document(self, with_data=True),)
