"""The settings of an experiment, taken from a pilot's fits."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from madc.data.new_trials import as_frame
from madc.errors import ModelError, listing
from madc.fitting.fit import Fit
from madc.fitting.fits import Fits, each_fit
from madc.model.terms import Terms


def settings_of(pilot: Fit | Fits, given: Mapping[str, float]) -> dict[str, Any]:
    fits, terms = each_fit(pilot), pilot.study.terms
    own = [name for f in terms.families.values() for name in (f.names if f.cells.few else f.coefficient_names)]
    estimates = pd.DataFrame([fit.params[own] for fit in fits])
    with np.errstate(invalid="ignore"):
        parameters = estimates.median().to_dict() | dict(given)
    if unknown := [name for name, value in parameters.items() if not np.isfinite(value)]:
        raise ModelError(
            f"The pilot has no finite estimate of {listing(unknown)}. Give values with parameters={{...}}, or "
            "fit with penalty='jeffreys'."
        )
    counts = sum(np.bincount(fit.rows, fit.counts.sum(1), len(terms.types)) for fit in fits)
    return {
        "parameters": _following_formulas(terms, parameters, fits),
        "alternatives": terms.types.alternatives,
        "layout": as_frame(terms.types).assign(count=counts),
        "trials": round(sum(fit.n_trials for fit in fits) / len(fits)),
        "subjects": len(fits),
        "spread": _spread_of(terms, fits, estimates) if len(fits) > 2 else {},
        "model": pilot.model,
    }


def _following_formulas(terms: Terms, values: dict[str, float], fits: list[Fit]) -> dict[str, float]:
    """Medians over subjects need not follow an additive formula; the nearest values that do stand in."""
    for family in terms.families.values():
        if family.cells.few and 0 < family.size < len(family.cells) and len(fits) > 1:
            wanted = np.array([values[name] for name in family.names])
            cells = family.by_cell.matrix @ family.nearest((np.log(wanted) if family.kind.logged else wanted)[None])[0]
            cells += family.by_cell.offset
            values |= dict(zip(family.names, (np.exp(cells) if family.kind.logged else cells).tolist(), strict=True))
    return values


def _spread_of(terms: Terms, fits: list[Fit], estimates: pd.DataFrame) -> dict[str, float]:
    """For each unbounded kind of parameter, the spread between subjects beyond sampling error."""
    errors, spread = pd.DataFrame([fit.se[estimates.columns] for fit in fits]), {}
    for family in terms.families.values():
        if not family.cells.few or not family.size or family.kind.low > -np.inf:
            continue
        values, variances = estimates[family.names].to_numpy(), errors[family.names].to_numpy() ** 2
        with np.errstate(all="ignore"):
            values, variances = (np.log(values), variances / values**2) if family.kind.logged else (values, variances)
            weights = np.nan_to_num(1 / variances, posinf=0)
            values = np.where(weights > 0, values, 0)
            deviations = values - np.nan_to_num((weights * values).sum(0) / weights.sum(0))
        # DerSimonian and Laird's (1986) moment estimator, pooled over the cells.
        used = weights.sum(0) > 0
        excess = (weights * deviations**2).sum() - (np.count_nonzero(weights) - used.sum())
        scale = (weights.sum(0)[used] - (weights**2).sum(0)[used] / weights.sum(0)[used]).sum()
        spread[family.kind.name] = float(np.sqrt(max(excess, 0) / scale)) if scale > 0 else 0.0
    return spread
