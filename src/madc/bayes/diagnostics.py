"""Summaries of draws, and whether the chains can be trusted (Vehtari et al. 2021, Bayesian Analysis 16:667)."""

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from madc.arrays import Array
from madc.fitting.profile import normal_quantile

LARGEST_R_HAT, LEAST_ESS = 1.01, 400


class Diagnosis(NamedTuple):
    """The worst over all parameters, each group's included."""

    r_hat: float
    ess_bulk: float
    ess_tail: float
    divergences: int

    @property
    def passed(self) -> bool:
        return self.r_hat < LARGEST_R_HAT and min(self.ess_bulk, self.ess_tail) >= LEAST_ESS and not self.divergences


def mixing(draws: Array) -> Array:
    """R-hat, bulk ESS and tail ESS for chains x draws x quantities; NaN for a constant."""
    from arviz_stats.base import array_stats

    found, varies = np.full((3, draws.shape[2]), np.nan), np.ptp(draws, (0, 1)) > 0
    if varies.any():
        own = np.moveaxis(draws[..., varies], 2, 0)
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")
            found[:, varies] = (
                array_stats.rhat(own),
                array_stats.ess(own),
                array_stats.ess(own, method="tail", prob=(0.05, 0.95)),
            )
    return found


def diagnose(draws: Array, divergences: int) -> Diagnosis:
    r_hat, bulk, tail = mixing(draws)
    if np.isnan(r_hat).all():  # nothing ever moved
        return Diagnosis(np.inf, 0.0, 0.0, divergences)
    return Diagnosis(float(np.nanmax(r_hat)), float(np.nanmin(bulk)), float(np.nanmin(tail)), divergences)


def summarise_draws(draws: Array, names: Sequence[str], level: float) -> pd.DataFrame:
    normal_quantile(level)
    flat = draws.reshape(-1, draws.shape[2])
    lower, upper = np.quantile(flat, [(1 - level) / 2, (1 + level) / 2], axis=0)
    columns = {"mean": flat.mean(0), "sd": flat.std(0, ddof=1), "lower": lower, "upper": upper}
    return pd.DataFrame(
        columns | dict(zip(("r_hat", "ess", "ess_tail"), mixing(draws), strict=True)),
        pd.Index(names, name="parameter"),
    )
