"""The two one-dimensional analyses that Sridharan et al. (2014, figure 2B) show to be wrong for these tasks."""

import numpy as np
import pandas as pd

from madc.arrays import Array
from madc.errors import ModelError
from madc.fitting.fit import Fit
from madc.model.family import find_cells
from madc.model.terms import examples


def one_dimensional(fit: Fit) -> pd.DataFrame:
    """What textbook formulas would have said of a fit's trials with at most one stimulus, beside the fit's own values.

    'yes/no' treats each alternative as a task of its own. 'two-stage' first asks Go or NoGo, and then, with
    two alternatives, which one; it gives one d and c for each stage.
    """
    from scipy.special import ndtri

    if not isinstance(fit, Fit) or fit.model.standard is not None:
        raise ModelError("The one-dimensional analyses take one fit, such as fits['s01'], of a task with no standard.")
    terms, m = fit.study.terms, len(fit.alternatives)
    if terms.responses[m:] != ("nogo",) or any(map(terms.types.varies_by_alternative, fit.model.variables)):
        raise ModelError(
            "The one-dimensional analyses need NoGo responses, and conditions that belong to whole trials."
        )
    strengths, counts = terms.types.strengths, np.zeros((len(terms.types), m + 1))
    counts[fit.rows] = fit.counts
    lone = np.count_nonzero(strengths, 1) == 1
    conditions = find_cells(terms.types, fit.model.variables)
    stimuli = find_cells(
        terms.types,
        ("location", *["strength"] * terms.types.graded, *fit.model.variables),
        (strengths != 0) & lone[:, None],
    )
    criteria = find_cells(terms.types, ("location", *fit.model.variables))
    if not stimuli.few:
        raise ModelError("The one-dimensional analyses need conditions, and this model follows a continuous covariate.")
    condition, catch = conditions.index[:, 0], ~strengths.any(1)

    def z(rows: Array, chosen: list[int], among: slice = slice(None)) -> float:
        with np.errstate(invalid="ignore"):
            return float(ndtri(counts[rows][:, chosen].sum() / counts[rows][:, among].sum()))

    found: dict[tuple[str, str], float] = {}
    for cell, (name, row, k) in enumerate(zip(stimuli.names("d"), *examples(stimuli), strict=True)):
        found["yes/no", name] = z(stimuli.index[:, k] == cell, [k]) - z(catch & (condition == condition[row]), [k])
    for name, row, k in zip(criteria.names("c"), *examples(criteria), strict=True):
        found["yes/no", name] = -z(catch & (condition == condition[row]), [k])
    for cell, suffix in enumerate(conditions.names("")):
        own, go = condition == cell, list(range(m))
        found["two-stage", f"detection d{suffix}"] = z(own & lone, go) - z(own & catch, go)
        found["two-stage", f"detection c{suffix}"] = -z(own & catch, go)
        if m == 2:
            first, second = (z(own & lone & (strengths[:, k] != 0), [0], slice(2)) for k in range(2))
            found["two-stage", f"localisation d{suffix}"] = (first - second) / 2**0.5
            found["two-stage", f"localisation c{suffix}"] = -(first + second) / 2
    table = pd.Series(found, name="one-dimensional").rename_axis(["analysis", "parameter"]).to_frame()
    return table.assign(fit=fit.params.reindex(table.index.get_level_values(1)).to_numpy())
