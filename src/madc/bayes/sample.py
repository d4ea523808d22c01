"""`madc.sample`: from data and a model to a posterior."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from madc import limits
from madc.arrays import Array
from madc.bayes.pooling import Level, levels_of
from madc.bayes.posterior import Posterior
from madc.bayes.priors import Prior, build_prior
from madc.bayes.samplers import SAMPLERS
from madc.bayes.target import Target, draw_from_prior, fitted, prior_target
from madc.data.dataset import Dataset
from madc.data.read import as_dataset, is_labelled
from madc.data.tabulate import Tabulation
from madc.errors import MadcError, ModelError, listing, option, require_choice
from madc.fitting.api import checked, fit, study_of
from madc.fitting.estimates import Estimates
from madc.fitting.identifiability import require_identified
from madc.fitting.solution import solve
from madc.fitting.study import Study
from madc.model.design import Design
from madc.model.group_terms import GroupTerm
from madc.model.model import Model
from madc.seeds import generator, require_whole

_FIRST_DRAWS, _SECOND_DRAWS = 1000, 3000
_MOST_VALUES = 3e8  # draws x groups x parameters


@dataclass(frozen=True, kw_only=True)
class Sampling:
    method: str = "nuts"
    chains: int = 4
    draws: int | None = None
    tune: int = 500
    target_accept: float = 0.9
    seed: int = 0

    def __post_init__(self) -> None:
        require_choice("method", self.method, [*SAMPLERS, "prior"])
        generator(self.seed)
        for name, least, most in (("chains", 2, 256), ("draws", 50, 1e7), ("tune", 50, 1e7)):
            if getattr(self, name) is not None or name != "draws":
                require_whole(name, getattr(self, name), least, most)
        if not 0.5 <= self.target_accept < 1:
            raise MadcError(f"target_accept lies from 0.5 up to 1, such as 0.95. Got {self.target_accept!r}.")


def sample(
    data: Any,
    model: Model | None = None,
    *,
    priors: Mapping[str, Any] | str | None = None,
    cluster: str | None = None,
    pool: bool = False,
    method: str = "nuts",
    chains: int = 4,
    draws: int | None = None,
    tune: int = 500,
    target_accept: float = 0.9,
    seed: int = 0,
) -> Posterior:
    """Draw from the posterior. Subjects are partially pooled, in every parameter unless the formulas have group terms.

    Parameters
    ----------
    data, model
        As for `fit`. A formula may have group terms: '~ cued + (1 + cued | mouse/session)'.
    priors
        'flat', or replacements by name: {'d': (centre, SD), 'x50[left]': (0.3, 0.5), 'sd d': scale}.
    cluster
        A column that groups subjects, as mouse does recordings.
    pool
        Treat all subjects' trials as one observer's.
    method
        'nuts'; 'metropolis'; or 'prior', which ignores the responses, for a prior predictive check.
    chains, draws, tune
        The number of chains, and each one's draws after and during warm-up. By default 1,000 are drawn; if the
        chains fail their checks, they are run once more with 3,000 and, after divergences, smaller steps.
    target_accept
        For NUTS. Raise it toward 1 if there are divergences.
    """
    model = checked(model, grouped=True)
    sampling = Sampling(method=method, chains=chains, draws=draws, tune=tune, target_accept=target_accept, seed=seed)
    if not is_labelled(data):
        if model.group_terms or cluster:
            raise ModelError("A bare table has no groups. Give a DataFrame or a file with a column that names them.")
        plain = fit(data, model)
        return posterior_of(plain.study, plain.counts[None], [{}], [], priors, sampling)
    data = as_dataset(data)
    by, stated = grouping_of(data, model, cluster, pool)
    study, table, counts = study_of(data, model, by, None)
    levels = levels_of(study.terms, table.groups, stated, set())
    return posterior_of(study, *dense(table, counts), levels, priors, sampling)


def grouping_of(
    data: Dataset, model: Model, cluster: str | None, pool: bool
) -> tuple[tuple[str, ...], dict[str, list[GroupTerm]]]:
    """The columns that split the tables, and the model's group terms with the columns under their own names."""
    stated = {
        name: [term._replace(grouping=tuple(map(data.column_for, term.grouping))) for term in terms]
        for name, terms in model.group_terms.items()
    }
    if (stated and (cluster or pool)) or (cluster and (pool or not data.subject)):
        raise ModelError(
            f"Say how trials are grouped in one way: by group terms; by {option('subject', 'COLUMN')}, with cluster if "
            "subjects are nested; or not at all, with pool."
        )
    names = [name for terms in stated.values() for term in terms for name in term.grouping]
    names = names or [data.column_for(name) for name in (cluster, data.subject) if name and not pool]
    return tuple(dict.fromkeys(names)), stated


def dense(table: Tabulation, counts: Array) -> tuple[Array, list[dict[str, str]]]:
    """Groups x trial types x responses, and the groups' labels."""
    if table.n_groups * len(table.types) * counts.shape[1] > limits.DESIGN_CELLS / 5:
        raise ModelError(
            f"{table.n_groups:,} groups with {len(table.types):,} kinds of trial are too many to sample "
            "together. Round "
            "continuous strengths and covariates, so that trials share their values."
        )
    tables = np.zeros((table.n_groups, len(table.types), counts.shape[1]))
    tables[table.group, table.row] = counts
    labels = {name: column.values.tolist() for name, column in table.groups.items()}
    return tables, [{name: own[g] for name, own in labels.items()} for g in range(table.n_groups)]


def posterior_of(
    study: Study,
    counts: Array,
    groups: list[dict[str, str]],
    levels: list[Level],
    priors: Any,
    sampling: Sampling,
    *,
    lean_on_priors: bool = False,
    passes: Callable[[Posterior], bool] = lambda posterior: posterior.diagnosis.passed,
) -> Posterior:
    """Unless it may `lean_on_priors`, a model that the trials cannot identify is refused."""
    design, prior = Design(study.terms, np.arange(len(study.types))), build_prior(study.terms, priors)
    if not study.terms.n_parameters:
        raise ModelError("Every parameter is fixed, so there is nothing to sample.")
    affordable = _MOST_VALUES / (sampling.chains * len(groups) * study.terms.n_parameters)
    if (sampling.draws or _FIRST_DRAWS) > affordable:
        raise ModelError("The draws of so many groups and parameters would not fit in memory. Take fewer draws.")
    if not lean_on_priors:
        require_identified(design, counts.sum((0, 2)) > 0)
    if priors == "flat":
        _require_proper(design, counts, sampling)
    target, described = (
        prior_target(design, counts, prior, levels),
        prior.described | _spread_priors(prior, levels),
    )
    target = target if sampling.method == "prior" else fitted(target)

    def run(draws: int, target_accept: float) -> Posterior:
        if sampling.method == "prior":
            random, divergences = generator(sampling.seed), 0
            x = np.array([draw_from_prior(target, random) for _ in range(sampling.chains * draws)])
        else:
            settings = (sampling.chains, draws, sampling.tune, sampling.seed, target_accept)
            x, divergences = SAMPLERS[sampling.method](target, *settings)
        names, values, theta = expanded(target, levels, x.reshape(-1, x.shape[-1]))
        values, theta = (part.reshape(sampling.chains, draws, *part.shape[1:]) for part in (values, theta))
        drawn = (names, values, theta[:, :, 0], theta[:, :, -len(counts) :])
        return Posterior(study, counts, groups, *drawn, divergences, described, sampling.method, sampling.seed)

    first = run(sampling.draws or _FIRST_DRAWS, sampling.target_accept)
    if sampling.draws or sampling.method == "prior" or affordable < _SECOND_DRAWS or passes(first):
        return first
    return run(_SECOND_DRAWS, max(sampling.target_accept, 0.99 if first.divergences else 0))


def _require_proper(design: Design, counts: Array, sampling: Sampling) -> None:
    if sampling.method == "prior" or not design.terms.concave:
        raise ModelError(
            "Flat priors cannot be drawn from, and give no proper posterior for curves or options. Use the defaults."
        )
    parameters = design.terms.parameters
    odd = ~np.isfinite(Estimates(solve(design, counts.sum(0)[None]), parameters).linked[0])
    if odd.any():
        raise ModelError(
            f"With flat priors there is no posterior, because the likelihood does not confine "
            f"{listing(np.array(parameters.names)[odd])}. Use the default priors."
        )


def expanded(target: Target, levels: list[Level], x: Array) -> tuple[list[str], Array, Array]:
    """From the sampler's coordinates: the names and values of a summary's rows, and each node's θ."""
    empty = replace(target, counts=target.counts[:0])
    theta, factors = (np.array(part) for part in zip(*(empty.state(point)[3:] for point in x), strict=True))
    parameters = target.design.terms.parameters
    names, values = list(parameters.names), [parameters.natural(parameters.values(theta[:, 0]))]
    for i, level in enumerate(levels):
        own = factors[:, i, : len(level.names)]
        deviations = np.linalg.norm(own, axis=2)
        names += [f"sd({name} | {level.name})" for name in level.names]
        pairs = [(b, a) for a in range(len(level.names)) for b in range(target.tree.block_start[i, a], a)]
        names += [f"cor({level.names[a]}, {level.names[b]} | {level.name})" for a, b in pairs]
        values += [
            deviations,
            *(((own[:, a] * own[:, b]).sum(1) / deviations[:, a] / deviations[:, b])[:, None] for a, b in pairs),
        ]
    return names, np.hstack(values), theta


def _spread_priors(prior: Prior, levels: list[Level]) -> dict[str, str]:
    effects = [own for level in levels for own in level.effects]
    described = {f"sd {own.family}": f"half-normal, scale {prior.spread[own.family]:.3g}" for own in effects}
    return described | (
        {"correlations": "LKJ, shape 2"} if any(own.correlated and len(own.names) > 1 for own in effects) else {}
    )
