"""How to spend a budget of trials: the shares that best measure one contrast, from Fisher's information."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from madc.arrays import Array
from madc.data.column import label
from madc.data.trial_types import CATCH, CHOSEN_LAST
from madc.errors import ModelError
from madc.fitting.estimates import Estimates
from madc.fitting.identifiability import require_identified
from madc.fitting.optimiser import evaluate
from madc.fitting.prediction import contrast as contrast_of
from madc.fitting.solution import solve
from madc.model.quantities import Quantities
from madc.planning.experiment import Experiment
from madc.planning.simulate import as_experiment, probabilities_of
from madc.presentable import Presentable
from madc.seeds import generator, require_whole

_RESERVE = 0.1  # of the trials stay as planned, so that every parameter and the model's fit can still be judged


@dataclass(frozen=True, eq=False, repr=False)
class Advice(Presentable):
    contrast: str
    trials: int
    shares: pd.DataFrame
    """For catch trials and each strength: the share as planned, and as advised."""
    errors: pd.DataFrame
    """For both designs: the standard error predicted, and that seen in simulation (from the central 68% of
    estimates, so that a few infinite ones do not hide it), with the share of estimates that were not finite."""
    experiment: Experiment
    """The advised experiment."""


def advise(experiment: Any, contrast: str | Mapping[str, float], *, simulations: int = 2000, seed: int = 0) -> Advice:
    """The share of catch trials and of each strength that measures a contrast best, for one subject's trials.

    List all candidate strengths in the experiment. Alternatives, cues and conditions keep their proportions.
    """
    experiment = as_experiment(experiment)
    require_whole("simulations", simulations, 20, 1e6)
    design, theta, types = experiment.design, experiment.theta[None], experiment.terms.types
    if CHOSEN_LAST in types.columns:
        raise ModelError("Advice is worked out on tables of counts, so the model cannot use chosen_last.")
    require_identified(design, np.ones(len(types), bool))
    p, planned = probabilities_of(experiment, theta)[0], experiment.kinds["count"].to_numpy(float)
    target = contrast_of(design, p, contrast)
    levels, level = np.unique(types.strengths.max(1), return_inverse=True)
    within = (level == np.arange(len(levels))[:, None]) * planned
    usual, within = within.sum(1) / planned.sum(), within / within.sum(1, keepdims=True)
    free, each = np.ones(theta.shape), np.arange(len(levels))
    information = evaluate(design.likelihood, within[..., None] * p, each, theta.repeat(len(levels), 0), free)[2]
    gradient = target.gradients(theta)[0, 0]
    if not gradient.any():
        raise ModelError(f"{target.names[0]} is fixed by the model, so there is nothing to measure.")

    def direction(shares: Array) -> Array:
        return np.linalg.solve(np.tensordot(shares, information, 1), gradient)

    # The multiplicative algorithm for c-optimal designs: shift trials toward the kinds that lower the variance most.
    weights = np.full(len(levels), 1 / len(levels))
    for _ in range(2000):
        along = direction(_RESERVE * usual + (1 - _RESERVE) * weights)
        weights *= np.sqrt(np.maximum(information @ along @ along, 0))
        weights /= weights.sum()
    best = _RESERVE * usual + (1 - _RESERVE) * weights

    advised = replace(experiment, layout=experiment.kinds.assign(count=best @ within), model=experiment.terms.model)
    errors = [
        (
            np.sqrt(gradient @ direction(shares) / experiment.trials),
            *_simulated(experiment, own.allocation(), target, simulations, seed),
        )
        for shares, own in ((usual, experiment), (best, advised))
    ]
    names = [CATCH if not value else f"strength {label(value)}" if types.graded else "stimulus" for value in levels]
    return Advice(
        target.names[0],
        experiment.trials,
        pd.DataFrame({"planned": usual, "advised": best}, pd.Index(names, name="trials")),
        pd.DataFrame(errors, pd.Index(["planned", "advised"], name="design"), ["predicted", "simulated", "not_finite"]),
        advised,
    )


def _simulated(experiment: Experiment, trials: Array, target: Quantities, n: int, seed: int) -> tuple[float, float]:
    p = probabilities_of(experiment, experiment.theta[None])[0]
    values = Estimates(solve(experiment.design, generator(seed).multinomial(trials, p, (n, len(p)))), target).values[
        :, 0
    ]
    low = np.quantile(np.where(np.isnan(values), -np.inf, values), 0.1587, method="nearest")
    high = np.quantile(np.where(np.isnan(values), np.inf, values), 0.8413, method="nearest")
    return float(high - low) / 2 if np.isfinite([low, high]).all() else np.inf, float(np.mean(~np.isfinite(values)))
