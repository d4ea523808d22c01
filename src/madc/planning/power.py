"""The chance that `effect` detects a change."""

from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from madc.analysis.conditions import check_model, marked, marked_everywhere, two_levels
from madc.analysis.decisions import Decision, decide_for_groups, decide_for_observers, require_alpha
from madc.analysis.group_tests import GroupTests, Sample
from madc.analysis.observer_tests import ObserverTests
from madc.analysis.variants import BIAS, MARKER, SENSITIVITY, Variant, variants_of
from madc.arrays import Array
from madc.errors import MadcError, choices
from madc.fitting.identifiability import require_identified
from madc.model.design import Design
from madc.model.formula import variables
from madc.model.model import Model
from madc.model.terms import Terms
from madc.planning.runner import Chunk, run
from madc.planning.simulate import as_experiment
from madc.planning.study_job import Sizes, StudyJob
from madc.presentable import Presentable

ASPECTS = (SENSITIVITY, BIAS)


@dataclass(frozen=True, eq=False, repr=False)
class Power(Presentable):
    table: pd.DataFrame
    """By subjects and trials: how often a change in sensitivity, and in bias, is claimed, with Monte Carlo errors."""
    condition: str
    simulations: int
    target: float
    alpha: float
    seed: int

    def smallest(self, aspect: str) -> tuple[int, int] | None:
        """The subjects and trials, fewest in total, at which the power for 'sensitivity' or 'bias' reaches the
        target."""
        enough = self.table.index[self.table[aspect] >= self.target]
        return min(enough.tolist(), key=lambda size: size[0] * size[1], default=None)


@dataclass(frozen=True, eq=False)
class PowerJob(StudyJob):
    condition: str
    model: Model
    between: bool
    robust: bool
    alpha: float

    @cached_property
    def _marker(self) -> Any:
        types = self.experiment.terms.types
        if self.condition not in types.columns:
            raise MadcError(
                f"The experiment has no condition {self.condition!r}. "
                f"{choices(self.condition, types.columns, 'conditions')}"
            )
        if self.between and types.varies_by_alternative(self.condition):
            raise MadcError(f"{self.condition} varies within a trial, so it cannot differ between subjects.")
        check_model(self.model, self.condition)
        return marked(types, self.condition, two_levels(self.condition, types.columns[self.condition].labels, None)[1])

    @cached_property
    def variants(self) -> list[Variant]:
        variants = variants_of(
            self.model, marked_everywhere(self._marker) if self.between else self._marker, self.robust
        )
        if not self.between:
            require_identified(self._design(variants[0].terms), np.ones(len(self._marker), bool))
        return variants

    @cached_property
    def _designs(self) -> dict[Terms, Design]:
        return {}

    def _design(self, terms: Terms) -> Design:
        return self._designs.setdefault(terms, Design(terms, np.arange(len(terms.types))))

    def decide(self, tables: Array, sample: Sample | None, stream: tuple[int, ...]) -> Decision:
        """What `effect` decides for each experiment, given its subjects' tables one after another."""
        if sample is None:
            return decide_for_observers([ObserverTests(v, self._design(v.terms), tables) for v in self.variants])

        def blocks(terms: Terms) -> list[tuple[Array, Design, Array]]:
            return [(np.arange(len(tables)), self._design(terms), tables)]

        return decide_for_groups(
            [GroupTests(variant, blocks, sample, (self.seed, *stream)) for variant in self.variants]
        )

    def __call__(self, chunk: Chunk) -> Array:
        subjects = np.arange(chunk.subjects)
        if self.between:
            second, level = subjects % 2 == 1, self._marker.columns[MARKER].codes
            trials = np.array([self.experiment.allocation(chunk.trials, level == side) for side in (0, 1)])
            tables = self.draw(chunk, np.tile(trials[subjects % 2], (chunk.size, 1)))[1]
            decisions = [
                self.decide(own, Sample(subjects, second), (*chunk[:3], i))
                for i, own in enumerate(np.split(tables, chunk.size))
            ]
        else:
            decisions = [self.decide(self.draw(chunk)[1], Sample(subjects) if chunk.subjects > 1 else None, chunk[:3])]
        return np.array([sum((own.p_value(aspect) <= self.alpha).sum() for own in decisions) for aspect in ASPECTS])


def power(
    experiment: Any,
    model: Model | None = None,
    *,
    condition: str | None = None,
    trials: Sizes = None,
    subjects: Sizes = None,
    between: bool = False,
    simulations: int = 1000,
    target: float = 0.8,
    robust: bool = True,
    alpha: float = 0.05,
    seed: int = 0,
    checkpoint: str | PathLike[str] | None = None,
    client: Any = None,
) -> Power:
    """How often `effect` claims a change in sensitivity and in bias, over simulated experiments.

    Parameters
    ----------
    experiment
        An `Experiment`, a TOML file or a pilot fit.
    model
        The model that you will give to `effect`. By default, the experiment's rule, curve and options.
    condition
        Needed if the experiment has more than one.
    trials, subjects
        One size or several; every combination is tried. By default, the experiment's.
    between
        Give each subject one value of the condition, half of the subjects each.
    checkpoint
        A file that records finished work, so that the same call resumes after being stopped.
    client
        A Dask client, to run on a cluster.
    """
    experiment = as_experiment(experiment)
    require_alpha(alpha)
    if not 0 < target < 1:
        raise MadcError(f"target is a power between 0 and 1, such as 0.8. Got {target!r}.")
    if condition is None:
        if len(experiment.variables) != 1:
            raise MadcError(f"Name the condition to test. {choices('', experiment.variables, 'conditions')}")
        condition = experiment.variables[0]
    job = PowerJob(
        experiment,
        seed,
        condition,
        model or _without_formulas(experiment.terms.model),
        between,
        robust,
        alpha,
    )
    chunks = job.chunks(trials, subjects, simulations)
    if between and chunks[0].subjects < 4:
        raise MadcError("A comparison between groups needs at least 4 subjects.")
    job.variants  # noqa: B018 - refuses an impossible analysis before any work is done
    claims = run(job, chunks, checkpoint, client)
    index = pd.MultiIndex.from_tuples([size[::-1] for size in claims], names=["subjects", "trials"])
    table = pd.DataFrame(np.array(list(claims.values())) / simulations, index, ASPECTS)
    return Power(
        table.join(np.sqrt(table * (1 - table) / simulations).add_suffix("_error")),
        condition,
        simulations,
        target,
        alpha,
        seed,
    )


def _without_formulas(model: Model) -> Model:
    """With the default formula wherever the experiment's own uses a condition."""
    usual = {
        name: True if name in model.options else getattr(Model, name)
        for name, value in model.settings.items()
        if str(value).lstrip().startswith("~") and set(variables(value)) & set(model.variables)
    }
    return model.but(usual)
