"""The Bayesian form of `effect`: the posterior of each change."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from madc.analysis.conditions import Contrast, marked
from madc.analysis.decisions import Decision
from madc.analysis.group_tests import GroupTests
from madc.analysis.variants import BIAS, SENSITIVITY, Variant, variants_of
from madc.arrays import Array
from madc.bayes.diagnostics import diagnose, summarise_draws
from madc.bayes.pooling import levels_of
from madc.bayes.posterior import Posterior
from madc.bayes.priors import build_prior
from madc.bayes.sample import Sampling, dense, posterior_of
from madc.errors import ModelError
from madc.fitting.identifiability import require_identified
from madc.fitting.study import Study
from madc.model.design import Design
from madc.model.model import Model
from madc.model.terms import C_CHANGE, D_CHANGE, PSE_SHIFT
from madc.presentable import Presentable

_NEGLIGIBLE = 0.1
_STRAY_DRAWS = 0.05
_FAMILIES = {SENSITIVITY: D_CHANGE, BIAS: C_CHANGE}


@dataclass(frozen=True, eq=False)
class BayesianFinding:
    changes: pd.DataFrame
    """By alternative: the posterior's summary, the probability of its more likely `direction`, and that it is
    `negligible`, within the bound."""
    bayes_factor: float
    """For some change against none at all, under the prior below. With subjects, of their average change. It is the
    weakest among the variants that count, and 1 if they point opposite ways."""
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
    variants: pd.DataFrame
    """Each variant's AIC and whether it `counts`; if it does, its Bayes factors and whether its chains passed."""
    reported: str
    """The variant that the posterior and the changes are from."""

    @property
    def sentence(self) -> str:
        return str(self._report("posterior_printout").sentence(self))

    def summary(self) -> pd.DataFrame:
        return pd.concat(
            {"sensitivity": self.sensitivity.changes, "bias": self.bias.changes, "centred": self.centred},
            names=["aspect"],
        )


def bayesian_effect(
    contrast: Contrast,
    model: Model,
    robust: bool,
    bounds: Mapping[str, float],
    level: float,
    priors: Mapping[str, Any] | None,
    sampling: Sampling,
) -> BayesianEffect:
    if not isinstance(priors, Mapping | None) or sampling.method == "prior":
        raise ModelError("A Bayes factor needs proper priors and the data. Give priors by name, or use the defaults.")
    types = marked(contrast.table.types, contrast.condition, contrast.levels[1])
    by_name = {variant.name: variant for variant in variants_of(model, types, robust)}
    require_identified(Design(by_name["main"].terms, np.arange(len(types))), np.ones(len(types), bool))
    decision = _weighed(contrast, [v for v in variants_of(model, contrast.table.types, robust) if v.name in by_name])
    names, reported = [variant.name for variant in decision.variants], decision.variants[decision.reported(0)].name
    variants = pd.DataFrame({"aic": decision.aic[0], "counts": decision.allowed[0]}, pd.Index(names, name="variant"))
    rows = {}
    for name in variants.index[variants["counts"]]:
        passes = partial(_passes, name == reported)
        drawn, factors = _sampled(contrast, by_name[name], priors or {}, sampling, passes)
        rows[name] = factors | {"chains_passed": passes(drawn)}
        if name == reported:
            posterior = drawn
    variants, variant, findings = variants.join(pd.DataFrame.from_dict(rows, "index")), by_name[reported], {}

    for aspect, changes in variant.changes.items():
        ratio, bound = bool(changes.logged.any()), bounds.get(aspect, _NEGLIGIBLE)
        linked = changes.values(posterior.theta.reshape(-1, variant.terms.n_parameters))
        summary = summarise_draws(posterior.of(changes), changes.names, level).rename_axis("alternative")
        summary["direction"] = np.maximum((linked > 0).mean(0), (linked < 0).mean(0))
        summary["negligible"] = (np.abs(linked) < (np.log1p(bound) if ratio else bound)).mean(0)
        each = variants[f"{aspect}_bayes_factor"]
        described = "; ".join(text for name, text in posterior.priors.items() if name.startswith(_FAMILIES[aspect]))
        findings[aspect] = BayesianFinding(summary, float(np.clip(1, each.min(), each.max())), described, bound, ratio)
    centred = None
    if variant.terms.model.decision_rule.by_channel:
        draws = posterior.of(variant.centred)
        centred = summarise_draws(draws, variant.centred.names, level).rename_axis("alternative")
    return BayesianEffect(
        contrast.condition,
        contrast.levels,
        centred=centred,
        posterior=posterior,
        level=level,
        variants=variants,
        reported=reported,
        **findings,
    )


def _weighed(contrast: Contrast, variants: list[Variant]) -> Decision:
    """Which variants count is settled by maximum likelihood, just as it is for the tests."""
    if contrast.sample is None:
        aic = [tests.aic() for tests in contrast.observer_tests(variants)]
    else:
        aic = [GroupTests(variant, contrast.blocks, contrast.sample, ()).aic for variant in variants]
    return Decision(variants, np.stack(aic, 1))


def _passes(reported: bool, posterior: Posterior) -> bool:
    """Of a variant that is not reported, only the changes are used. Its bounds and lapse rates diverge now and then."""
    if reported:
        return posterior.diagnosis.passed
    changes = posterior.theta[..., posterior.study.terms.owned(D_CHANGE, C_CHANGE)]
    return diagnose(changes, 0).passed and posterior.divergences <= _STRAY_DRAWS * changes[..., 0].size


def _sampled(
    contrast: Contrast,
    variant: Variant,
    priors: Mapping[str, Any],
    sampling: Sampling,
    passes: Callable[[Posterior], bool],
) -> tuple[Posterior, dict[str, float]]:
    """A variant's posterior, and its Bayes factor for each change that it tests."""
    terms, groups = variant.terms, contrast.table.groups
    if SENSITIVITY not in variant.changes:  # its changes in d are not those that the user had in mind
        priors = {name: prior for name, prior in priors.items() if D_CHANGE not in name}
    account = contrast.account(terms.model)
    study = Study(terms.model, terms.types, None, lambda: account, tuple(groups), change=terms.change).given(terms)
    # Between groups, each subject is seen in one condition only, so it has no change of its own.
    between = contrast.sample is not None and contrast.sample.second is not None
    hierarchy = levels_of(terms, groups, {}, {D_CHANGE, C_CHANGE, PSE_SHIFT} if between else set())
    tables = dense(replace(contrast.table, types=terms.types), contrast.counts)
    posterior = posterior_of(study, *tables, hierarchy, priors, sampling, lean_on_priors=True, passes=passes)
    prior, theta, factors = build_prior(terms, priors), posterior.theta.reshape(-1, terms.n_parameters), {}
    for aspect in variant.changes:
        own = terms.owned(_FAMILIES[aspect])
        at_zero = _log_normal_at_zero(prior.mean[own], np.linalg.inv(prior.precision[np.ix_(own, own)]))
        factors[f"{aspect}_bayes_factor"] = float(np.exp(min(at_zero - _log_density_at_zero(theta[:, own]), 700)))
    return posterior, factors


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
