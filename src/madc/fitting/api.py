"""`madc.fit` and `madc.fit_many`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from madc.arrays import Array
from madc.data.count_arrays import UNLABELLED, alternatives_in, as_counts, is_stacked, refuse_proportions
from madc.data.dataset import Account, Dataset
from madc.data.read import as_dataset, is_labelled
from madc.data.tabulate import Tabulation
from madc.errors import DataError, ModelError
from madc.fitting.fit import Fit
from madc.fitting.fits import Fits
from madc.fitting.identifiability import require_identified
from madc.fitting.solution import Solution, solve
from madc.fitting.study import Study, blocks, count_for, groups_of, plain_design, require_nogo
from madc.model.design import Design
from madc.model.formula import refuse_lost_powers
from madc.model.model import Model

_DEFAULT = Model()


def fit(
    data: Any,
    model: Model | None = None,
    *,
    by: str | Sequence[str] | None = None,
    pool: bool = False,
    penalty: str | None = None,
) -> Any:
    """Fit a model by maximum likelihood. Returns a `Fit`, or `Fits` if there are subjects or groups.

    Parameters
    ----------
    data
        A table of counts with catch trials in the last row and NoGo in the last column; a DataFrame or
        file with the standard columns; or what `madc.read` returned.
    model
        By default, the m-ADC model.
    by
        Columns whose values are fitted separately, as subjects always are.
    pool
        Treat all subjects' trials as one observer's.
    penalty
        'jeffreys' gives bias-reduced estimates, which are finite where maximum-likelihood ones are not.
    """
    model = checked(model)
    if is_labelled(data):
        return _fit_dataset(as_dataset(data), model, by, pool, penalty)
    counts = as_counts(data)
    if is_stacked(counts):
        return _fit_dataset(as_dataset(counts), model, by, pool, penalty)
    if counts.ndim != 2 or by is not None:
        raise DataError(
            f"A bare table has rows and columns and no groups, and this has the shape {counts.shape}. For several "
            "tables use fit_many; for the authors' (m+1) x (m+1) x K array, or for groups, use madc.read."
        )
    if not counts.any():
        raise DataError("The table has no trials: every count is 0.")
    study, solution = _fit_arrays(counts[None], model, penalty)
    require_nogo(model, len(study.types.alternatives), counts[:, -1].sum(), "The table")
    return Fit.solved(study, solution, {})


def fit_many(tables: Any, model: Model | None = None, *, penalty: str | None = None) -> Fits:
    """Fit each table of a B x (m+1) x (m+1) array of counts, on all cores."""
    counts = as_counts(tables, "The array")
    if is_stacked(counts):
        raise DataError(
            "This looks like the authors' (m+1) x (m+1) x K array, one experiment with K strengths: its catch row "
            "repeats along the last axis. Fit it with madc.fit(madc.read(array, strength=[...]))."
        )
    if counts.ndim != 3 or not len(counts):
        raise DataError(f"fit_many takes B x (m+1) x (m+1) counts, and this array has the shape {counts.shape}.")
    study, solution = _fit_arrays(counts, checked(model), penalty)
    return Fits(study, pd.RangeIndex(len(counts), name="table"), [(np.arange(len(counts)), solution)])


def checked(model: Model | None, *, grouped: bool = False) -> Model:
    if not isinstance(model, Model | None):
        raise ModelError(f"The model must be made with madc.Model(...), as in Model(rule='forced'). Got {model!r}.")
    if model is not None and model.group_terms and not grouped:
        raise ModelError(
            "A group term such as (1 | subject) is for sample. Elsewhere subjects are kept apart, so remove it."
        )
    # Checked here and not by Model, so that a saved result with such a formula still opens.
    for parameter in () if model is None else model.parameters:
        refuse_lost_powers(parameter.formula)
    return model or _DEFAULT


def _fit_arrays(counts: Array, model: Model, penalty: str | None) -> tuple[Study, Solution]:
    rule = model.decision_rule
    m, n_rows = alternatives_in(counts.shape[1:], rule.other_responses, rule.name)
    refuse_proportions(counts, "The table")
    design = plain_design(model, m, n_rows)
    note = UNLABELLED if not rule.forced else "The table had no labels, so its rows were read as stimuli in order."
    if rule.forced and n_rows > m:
        note += " The last is catch trials."
    study = Study(model, design.terms.types, penalty, lambda: Account("the table", notes=(note,))).given(design.terms)
    if model.settings:  # the default model is identified by a full table, and says what a partial one leaves open
        require_identified(design, counts.sum((0, 2)) > 0)
    return study, solve(design, counts.copy(), jeffreys=penalty is not None)


def study_of(data: Dataset, model: Model, by: tuple[str, ...], penalty: str | None) -> tuple[Study, Tabulation, Array]:
    table, counts = count_for(model, data, by)

    def accounting() -> Account:
        return data.account._replace(pooled_over=data.pooled_over(by, model.variables))

    return Study(model, table.types, penalty, accounting, by, data), table, counts


def group_index(table: Tabulation) -> pd.Index:
    """The groups' labels; as numbers if that is what all of a column's are."""
    levels = []
    for column in table.groups.values():
        whole = all(text.lstrip("-").isascii() and text.isdigit() and str(int(text)) == text for text in column.labels)
        levels.append([int(text) for text in column.values] if whole else column.values.tolist())
    index = pd.MultiIndex.from_arrays(levels, names=list(table.groups))
    return index if index.nlevels > 1 else index.get_level_values(0)


def _fit_dataset(data: Dataset, model: Model, by: Any, pool: bool, penalty: str | None) -> Fit | Fits:
    study, table, counts = study_of(data, model, groups_of(data, by, pool), penalty)
    parts = list(blocks(study.terms, table, counts))
    whole = parts[0][1] if len(parts) == 1 else Design(study.terms, np.arange(len(study.types)))
    require_identified(whole, np.bincount(table.row, table.trials) > 0)
    solved = [(members, solve(design, tables, jeffreys=penalty is not None)) for members, design, tables in parts]
    return Fits(study, group_index(table), solved) if study.by else Fit.solved(study, solved[0][1], {})
