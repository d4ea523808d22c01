"""The Bayesian form of `effect`: the posterior of each change."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from madc.analysis.conditions import contrast_of, marked
from madc.analysis.variants import variants_of
from madc.arrays import Array
from madc.bayes.diagnostics import summarise_draws
from madc.bayes.pooling import levels_of
from madc.bayes.posterior import Posterior
from madc.bayes.priors import build_prior
from madc.bayes.sample import Sampling, dense, posterior_of
from madc.data.dataset import Dataset
from madc.errors import ModelError
from madc.fitting.study import Study
from madc.model.model import Model
from madc.model.terms import C_CHANGE, D_CHANGE, PSE_SHIFT
from madc.presentable import Presentable

_NEGLIGIBLE = 0.1


@dataclass(frozen=True, eq=False)
class BayesianFinding:
    changes: pd.DataFrame
    """By alternative: the posterior's summary, the probability of its more likely `direction`, and that it is
    `negligible`, within the bound."""
    bayes_factor: float
    """For some change against none at all, under the prior below. With subjects, of their average change."""
    prior: str
    bound: float
    is_ratio: bool


@dataclass(frozen=True, eq=False, repr=False)
class BayesianEffect(Presentable):
    condition: str
    levels: tuple[str, str]
    sensitivity: BayesianFinding
    bias: BayesianFinding
    centred: pd.DataFrame | None
    posterior: Posterior
    level: float

    @property
    def sentence(self) -> str:
        return str(self._report("posterior_printout").sentence(self))

    def summary(self) -> pd.DataFrame:
        return pd.concat(
            {"sensitivity": self.sensitivity.changes, "bias": self.bias.changes, "centred": self.centred},
            names=["aspect"],
        )


def bayesian_effect(
    data: Dataset,
    model: Model,
    condition: str,
    levels: Sequence[Any] | None,
    cluster: str | None,
    bounds: Mapping[str, float],
    level: float,
    priors: Mapping[str, Any] | None,
    sampling: Sampling,
) -> BayesianEffect:
    if isinstance(priors, str) or sampling.method == "prior":
        raise ModelError("A Bayes factor needs proper priors and the data. Give priors by name, or use the defaults.")
    contrast = contrast_of(data, model, condition, levels, cluster)
    table, between = contrast.table, contrast.sample is not None and contrast.sample.second is not None
    types = marked(table.types, condition, contrast.levels[1])
    variant = variants_of(model, types, robust=False)[0]
    pooled = contrast.data.pooled_over(tuple(table.groups), (*model.variables, condition))
    account = contrast.data.account._replace(pooled_over=pooled)
    study = Study(model, types, None, lambda: account, tuple(table.groups), change=variant.terms.change).given(
        variant.terms
    )
    # Between groups, each subject is seen in one condition only, so it has no change of its own.
    hierarchy = levels_of(variant.terms, table.groups, {}, {D_CHANGE, C_CHANGE, PSE_SHIFT} if between else set())
    posterior = posterior_of(study, *dense(replace(table, types=types), contrast.counts), hierarchy, priors, sampling)

    prior, findings = build_prior(variant.terms, priors), {}
    for (aspect, changes), family in zip(variant.changes.items(), (D_CHANGE, C_CHANGE), strict=True):
        own, ratio, bound = (
            variant.terms.owned(family),
            bool(changes.logged.any()),
            bounds.get(aspect, _NEGLIGIBLE),
        )
        theta = posterior.theta.reshape(-1, len(own))
        linked, summary = changes.values(theta), summarise_draws(posterior.of(changes), changes.names, level)
        summary["direction"] = np.maximum((linked > 0).mean(0), (linked < 0).mean(0))
        summary["negligible"] = (np.abs(linked) < (np.log1p(bound) if ratio else bound)).mean(0)
        at_zero = _log_normal_at_zero(prior.mean[own], np.linalg.inv(prior.precision[np.ix_(own, own)]))
        factor = float(np.exp(min(at_zero - _log_density_at_zero(theta[:, own]), 700)))
        described = "; ".join(text for name, text in posterior.priors.items() if name.startswith(family))
        findings[aspect] = BayesianFinding(summary.rename_axis("alternative"), factor, described, bound, ratio)
    centred = None
    if model.decision_rule.by_channel:
        centred = summarise_draws(posterior.of(variant.centred), variant.centred.names, level).rename_axis(
            "alternative"
        )
    return BayesianEffect(condition, contrast.levels, centred=centred, posterior=posterior, level=level, **findings)


def _log_normal_at_zero(mean: Array, covariance: Array) -> float:
    return float(-0.5 * (mean @ np.linalg.solve(covariance, mean) + np.linalg.slogdet(2 * np.pi * covariance)[1]))


def _log_density_at_zero(draws: Array) -> float:
    """For the Savage-Dickey ratio: a normal density fitted to the draws near 0, or to all if few are near."""
    covariance = np.atleast_2d(np.cov(draws.T))
    weights = np.exp(-0.5 * (draws @ np.linalg.inv(covariance) * draws).sum(1))
    if weights.sum() ** 2 <= 100 * (weights**2).sum() or weights.max() < 1e-30:
        return _log_normal_at_zero(draws.mean(0), covariance)
    local = np.average(draws, 0, weights), np.atleast_2d(np.cov(draws.T, aweights=weights))
    return float(np.log(weights.mean())) + _log_normal_at_zero(*local)
