"""How well fits recover known parameters, and how often the true model is the one preferred."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from madc.arrays import Array
from madc.errors import MadcError, ModelError, listing
from madc.fitting.estimates import FIXED, OK, Estimates
from madc.fitting.identifiability import estimable, require_identified
from madc.fitting.solution import solve
from madc.model.design import Design
from madc.model.model import Model
from madc.model.terms import build_terms, examples
from madc.planning.runner import Chunk, run
from madc.planning.simulate import as_experiment
from madc.planning.study_job import Sizes, StudyJob
from madc.presentable import Presentable

TRUE = "true model"


@dataclass(frozen=True, eq=False, repr=False)
class Recovery(Presentable):
    table: pd.DataFrame
    """By trials and parameter: the true value; bias and RMSE over the finite estimates; coverage of the 95%
    interval; the share that is infinite, undetermined or on a bound; and for sensitivity, the correlation of its
    error with that of the same alternative's criterion."""
    boundary_fits: pd.Series
    """By trials: the share of fits with any such estimate."""
    chosen: pd.DataFrame | None
    """By trials: how often each model has the best AIC, summed over subjects, as in `compare`."""
    simulations: int
    seed: int


@dataclass(frozen=True, eq=False)
class RecoveryJob(StudyJob):
    rivals: dict[str, Model]

    @cached_property
    def designs(self) -> list[Design]:
        own = self.experiment.design
        for name, model in self.rivals.items():
            if missing := set(model.variables) - own.terms.types.columns.keys():
                raise ModelError(f"{name!r} uses {listing(missing)}, which the experiment does not have.")
            if model.decision_rule.other_responses != own.terms.model.decision_rule.other_responses:
                raise ModelError(f"{name!r} has other responses than the experiment's rule, so it cannot be fitted.")
        designs = [
            own,
            *(Design(build_terms(model, own.terms.types), own.rows) for model in self.rivals.values()),
        ]
        for design in designs:
            require_identified(design, np.ones(len(own.rows), bool))
        return designs

    @cached_property
    def partners(self) -> Array:
        """For each sensitivity parameter, the criterion of the same alternative and condition; else -1."""
        terms = self.experiment.terms
        names, criteria = terms.parameters.names, terms.families["c"]
        partners = np.full(len(names), -1)
        for family in (terms.families[kind.name] for kind in terms.model.curve.parameters):
            if family.cells.few and criteria.cells.few:
                own = np.array(criteria.names)[criteria.cells.index[examples(family.cells)]]
                partners[[names.index(name) for name in family.names]] = [names.index(name) for name in own]
        return partners

    def __call__(self, chunk: Chunk) -> Array:
        theta, tables = self.draw(chunk)
        quantities, fits = (
            self.experiment.terms.parameters,
            [solve(design, tables) for design in self.designs],
        )
        estimates, truth = Estimates(fits[0], quantities), quantities.natural(quantities.values(theta))
        (lower, upper), odd = estimates.limits(0.95), ~np.isin(estimates.status, [OK, FIXED])
        finite = np.isfinite(estimates.values)
        error = np.where(finite, estimates.values - truth, 0)
        paired = finite & finite[:, self.partners] & (self.partners >= 0)
        x, y = error * paired, error[:, self.partners] * paired
        # An interval that could not be given excludes nothing.
        covered = ~((truth < lower - 1e-9) | (truth > upper + 1e-9))
        sums = np.sum([finite, error, error**2, covered, odd, paired, x, y, x * x, y * y, x * y], 1)
        aic = np.array([2 * estimable(fit.design, tables).sum(1) - 2 * fit.summits.value for fit in fits])
        winners = aic.reshape(len(fits), chunk.size, -1).sum(2).argmin(0)
        return np.concatenate([sums.ravel(), [odd.any(1).sum()], np.bincount(winners, minlength=len(fits))])


def recovery(
    experiment: Any,
    *,
    trials: Sizes = None,
    rivals: Mapping[str, Model] | None = None,
    simulations: int = 1000,
    seed: int = 0,
    checkpoint: str | PathLike[str] | None = None,
    client: Any = None,
) -> Recovery:
    """Simulate an experiment many times, fit each subject with the true model, and see how close the fits come.

    `rivals` are further models, by name, for the true one to be chosen among. The other options are `power`'s.
    """
    experiment, rivals = as_experiment(experiment), dict(rivals or {})
    if TRUE in rivals or not all(isinstance(model, Model) for model in rivals.values()):
        raise MadcError("rivals names other models, as in {'weighted': madc.Model(rule='weighted')}.")
    job, quantities = RecoveryJob(experiment, seed, rivals), experiment.terms.parameters
    chunks, n_models = job.chunks(trials, None, simulations), len(job.designs)
    totals = {size: sums for (size, _), sums in run(job, chunks, checkpoint, client).items()}
    n_fits, tables = simulations * experiment.subjects, {}
    for size, sums in totals.items():
        finite, error, square, covered, odd, n, x, y, xx, yy, xy = sums[: -n_models - 1].reshape(11, -1)
        with np.errstate(all="ignore"):
            columns = {
                "true": quantities.natural(quantities.values(experiment.theta[None]))[0],
                "bias": error / finite,
                "rmse": np.sqrt(square / finite),
                "coverage": covered / n_fits,
                "boundary": odd / n_fits,
                "correlation": (n * xy - x * y) / np.sqrt((n * xx - x * x) * (n * yy - y * y)),
            }
        tables[size] = pd.DataFrame(columns, quantities.names)
    index, tail = (
        pd.Index(list(totals), name="trials"),
        np.array([sums[-n_models - 1 :] for sums in totals.values()]),
    )
    chosen = pd.DataFrame(tail[:, 1:] / simulations, index, [TRUE, *rivals]) if rivals else None
    boundary = pd.Series(tail[:, 0] / n_fits, index, name="boundary_fits")
    return Recovery(pd.concat(tables, names=["trials", "parameter"]), boundary, chosen, simulations, seed)
