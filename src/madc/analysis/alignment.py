"""Fits of different models, laid over one table that is fine enough for all of them."""

from dataclasses import dataclass

import numpy as np

from madc.arrays import Array, distinct_rows, ranks
from madc.data.tabulate import tabulate
from madc.data.trial_types import TrialTypes
from madc.errors import DataError, listing
from madc.fitting.fit import Fit
from madc.fitting.solution import Solution, solve


@dataclass(frozen=True, eq=False)
class Aligned:
    """One group's fit, and its trial type for each row of that group's shared table."""

    fit: Fit
    place: Array

    def gathered(self, tables: Array) -> Array:
        """Shared tables, summed into the fit's own trial types."""
        own = np.zeros((len(self.fit.rows), len(tables), tables.shape[2]))
        np.add.at(own, self.place, tables.transpose(1, 0, 2))
        return own.transpose(1, 0, 2)

    def refit(self, tables: Array) -> Solution:
        return self.fit.solution.refit(self.gathered(tables)[None])

    def fit_afresh(self, tables: Array) -> Solution:
        return solve(self.fit.solution.design, self.gathered(tables))

    def probabilities(self, theta: Array, *, log: bool = False) -> Array:
        return self.fit.solution.design.probabilities(theta, log=log)[:, self.place]


def align(fits: dict[str, list[Fit]]) -> list[tuple[Array, dict[str, Aligned]]]:
    """For each group, the shared counts and each model's view of them. Fits to different data are refused."""
    (first_name, first), *_ = fits.items()

    def refusal(name: str, how: str) -> DataError:
        return DataError(
            f"{name!r} and {first_name!r} were fitted to different data: {how}. Likelihoods compare only on the same "
            "trials, so read the data once and fit each model to that."
        )

    for name, own in fits.items():
        if [list(fit.group.values()) for fit in own] != [list(fit.group.values()) for fit in first]:
            raise refusal(name, "their subjects or groups differ")
        if own[0].study.responses != first[0].study.responses:
            raise refusal(name, f"one has the responses {listing(own[0].study.responses)}")
    types, tables = _shared_tables(fits)
    places = {name: _places(types, own[0].study.types) for name, own in fits.items()}
    groups = []
    for g, (rows, counts) in enumerate(tables):
        views = {}
        for name, own in fits.items():
            position = np.full(len(own[g].study.types) + 1, -1)
            position[own[g].rows] = np.arange(len(own[g].rows))
            views[name] = view = Aligned(own[g], position[places[name][rows]])
            if (view.place < 0).any() or not np.allclose(view.gathered(counts[None])[0], own[g].counts, 1e-12, 1e-9):
                raise refusal(name, f"their counts differ ({own[g].n_trials:,} and {first[g].n_trials:,} trials)")
        groups.append((counts, views))
    return groups


def _shared_tables(fits: dict[str, list[Fit]]) -> tuple[TrialTypes, list[tuple[Array, Array]]]:
    variables = list(dict.fromkeys(name for own in fits.values() for name in own[0].study.types.columns))
    for own in fits.values():
        if len(own[0].study.types.columns) == len(variables):
            return own[0].study.types, [(fit.rows[fit.counts.any(1)], fit.counts[fit.counts.any(1)]) for fit in own]
    study = next((own[0].study for own in fits.values() if own[0].study.data is not None), None)
    if study is None or study.data is None:
        raise DataError(
            f"These saved fits split the trials by different conditions ({listing(variables)}), so they cannot be "
            "checked against each other. Fit them again from the data."
        )
    table = tabulate(study.data, by=study.by, conditions=variables)
    counts, used = table.of_responses(study.responses), table.counts.any(1)
    return table.types, [
        (table.row[lines], counts[lines]) for g in range(table.n_groups) for lines in [used & (table.group == g)]
    ]


def _places(fine: TrialTypes, coarse: TrialTypes) -> Array:
    """The coarse trial type that holds each fine one, or -1."""
    codes = [*ranks(np.vstack([coarse.strengths, fine.strengths])).T]
    for name, column in coarse.columns.items():
        other = fine.columns[name]
        levels = ranks(np.array([*column.labels, *other.labels]))
        both = np.concatenate([levels[column.codes], levels[len(column.levels) :][other.codes]])
        codes += [*both.reshape(len(both), -1).T]
    key, example = distinct_rows(codes, len(coarse) + len(fine))
    return np.where(example < len(coarse), example, -1)[key[len(coarse) :]]
