"""Measures derived from d and c: mean d, the centred criterion, likelihood-ratio bias and cue modulation."""

from dataclasses import replace

import numpy as np

from madc.arrays import Array
from madc.data.trial_types import CUED, LOCATION, STRENGTH
from madc.errors import ModelError
from madc.model.design import Design
from madc.model.expression import EXP, LOG
from madc.model.family import Cells, find_cells
from madc.model.quantities import Quantities, Run
from madc.model.terms import examples


def measures(design: Design, counts: Array) -> Quantities:
    terms, model = design.terms, design.terms.model
    design = replace(design, tested=design.rows[counts.any(1)])
    used = (*terms.d_variables, *(name for name in terms.families["c"].cells.conditions if name != STRENGTH))
    conditions = find_cells(terms.types, used, terms.types.strengths != 0)
    if not conditions.few:
        raise ModelError(
            "Derived measures need conditions, and this model follows a continuous covariate. Use fit.at to read off "
            "d and c at chosen values."
        )
    _, places, groups = design.tested_stimuli(conditions)
    d, c = terms.sensitivity(places), terms.criterion(examples(conditions))
    mean_d = d.averaged(groups)
    runs = {"mean d": Run(conditions.names("mean d"), mean_d)}
    if model.decision_rule.by_channel:
        runs["centred c"] = Run(conditions.names("centred c"), c - mean_d * 0.5)
    if model.decision_rule.by_channel and model.noise == "gaussian":
        ratio = (d * (c[groups] - d * 0.5)).through(EXP).averaged(groups)
        runs["lr bias"] = Run(conditions.names("lr bias"), ratio.through(LOG) * -1.0, logged=True)
    cued, uncued, others = _cue_pairs(conditions)
    modulation = [
        run._replace(
            names=others.names(f"cue effect on {name}"),
            expression=run.expression[cued] - run.expression[uncued],
        )
        for name, run in ({"c": Run([], c)} | runs).items()
        if len(cued)
    ]
    return Quantities(terms.n_parameters, [*runs.values(), *modulation])


def _cue_pairs(cells: Cells) -> tuple[Array, Array, Cells]:
    """Conditions that differ only in being cued or not, and what else they are."""
    by = CUED if CUED in cells.conditions else LOCATION
    column = cells.conditions[by]
    is_cued = column.values == (1 if by == CUED else CUED)
    rest = [tuple(c.codes[i] for name, c in cells.conditions.items() if name != by) for i in range(len(cells))]
    partner = {rest[i]: i for i in np.flatnonzero(is_cued)}
    uncued = np.array([i for i in np.flatnonzero(~is_cued) if rest[i] in partner], int)
    names = {name: c.take(uncued) for name, c in cells.conditions.items() if name != CUED}
    return (
        np.array([partner[rest[i]] for i in uncued], int),
        uncued,
        Cells(cells.index, names, cells.alternative[uncued]),
    )
