"""Simulated trials and counts."""

from os import PathLike

import numpy as np
import pandas as pd

from madc.arrays import Array
from madc.data.trial_types import CHOSEN_LAST
from madc.errors import MadcError, require_choice
from madc.fitting.fit import Fit
from madc.fitting.fits import Fits
from madc.planning.experiment import Experiment
from madc.seeds import generator

_MOST_ROWS = 50_000_000


def as_experiment(source: Experiment | Fit | Fits | str | PathLike[str]) -> Experiment:
    if isinstance(source, Fit | Fits):
        return Experiment.like(source)
    if not isinstance(source, Experiment | str | PathLike):
        raise MadcError("Describe the experiment with madc.Experiment(...), a TOML file or a pilot fit.")
    return source if isinstance(source, Experiment) else Experiment.read(source)


def probabilities_of(experiment: Experiment, theta: Array) -> Array:
    p = experiment.design.probabilities(theta)
    return p / p.sum(-1, keepdims=True)


def simulate(
    experiment: Experiment | Fit | Fits | str | PathLike[str], *, seed: int = 0, output: str = "trials"
) -> pd.DataFrame:
    """Simulate an experiment, as a DataFrame in the standard columns.

    `output` is 'trials' for one row per trial in random order, 'counts' for one row per cell, or
    'expected' for the fractional counts that the parameters predict.
    """
    require_choice("output", output, ("trials", "counts", "expected"))
    experiment = as_experiment(experiment)
    kinds, responses = experiment.kinds.drop(columns="count"), np.array(experiment.terms.responses, object)
    history = CHOSEN_LAST in experiment.terms.types.columns
    if history and output != "trials":
        raise MadcError("With chosen_last each trial depends on the one before, so only trials can be simulated.")
    if experiment.subjects * (experiment.trials if output == "trials" else len(kinds) * len(responses)) > _MOST_ROWS:
        raise MadcError(f"That would be more than {_MOST_ROWS:,} rows. Simulate counts, or fewer subjects.")
    random, trials = generator(seed), experiment.allocation()
    p = probabilities_of(experiment, experiment.observers(experiment.subjects, random))

    if output == "trials":
        kind = random.permuted(np.tile(np.arange(len(kinds)).repeat(trials), (len(p), 1)), axis=1)
        response = _answer(p, kind, len(experiment.labels) if history else 0, random)
        subject = np.arange(len(p)).repeat(experiment.trials)
    else:
        counts = p * trials[:, None] if output == "expected" else random.multinomial(trials, p)
        subject, kind, response = (np.asarray(index) for index in np.indices(p.shape))
    frame = kinds.iloc[kind.ravel()].reset_index(drop=True).assign(response=responses[response.ravel()])
    if experiment.subjects > 1:
        names = np.array([f"s{i + 1:0{len(str(len(p)))}d}" for i in range(len(p))], object)
        frame.insert(0, "subject", names[subject.ravel()])
    return frame if output == "trials" else frame.assign(count=counts.ravel())


def _answer(p: Array, kind: Array, remembered: int, random: np.random.Generator) -> Array:
    """Subjects x trials of responses. The first `remembered` responses each lead to their own block of `p`."""
    limits, draws = p.cumsum(-1)[..., :-1], random.random(kind.shape)
    subjects, response = np.arange(len(p)), np.zeros(kind.shape, np.int16)
    if not remembered:
        for i in range(limits.shape[-1]):
            response += draws > limits[subjects[:, None], kind, i]
        return response
    block, size = np.zeros(len(p), int), p.shape[1] // (remembered + 1)
    for trial in range(kind.shape[1]):
        response[:, trial] = (draws[:, trial, None] > limits[subjects, block * size + kind[:, trial]]).sum(1)
        block = np.where(response[:, trial] < remembered, response[:, trial] + 1, 0)
    return response
