"""Counting trials by group, trial type and response."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from madc import limits
from madc.arrays import Array, distinct_rows, lookup, ranks, tally
from madc.data.column import Column, code_type
from madc.data.count_arrays import refuse_proportions
from madc.data.dataset import Dataset
from madc.data.trial_types import TrialTypes
from madc.errors import DataError, listing
from madc.rules.rule import BOTH, NOGO

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class Tabulation:
    """One line of counts for each trial type that each group has, in order of group."""

    types: TrialTypes
    groups: dict[str, Column]
    group: Array
    row: Array
    counts: Array
    """Lines x responses: the alternatives, 'both' and NoGo."""

    @property
    def n_groups(self) -> int:
        return int(self.group[-1]) + 1

    @cached_property
    def trials(self) -> Array:
        """On each line."""
        return np.einsum("lr->l", self.counts)  # `sum` is slow along a short axis

    def of_responses(self, responses: Sequence[str]) -> Array:
        """The counts of the alternatives, and of whichever of 'both' and NoGo a rule has."""
        m = len(self.types.alternatives)
        return self.counts.take([*range(m), *(m + (name == NOGO) for name in responses[m:])], 1)

    def frame(self) -> "pd.DataFrame":
        import pandas as pd

        index = pd.Index([self.types.describe(row) for row in self.row], name="stimulus")
        frame = pd.DataFrame(self.counts, index, pd.Index([*self.types.alternatives, BOTH, NOGO], name="response"))
        frame = frame.iloc[:, [True] * (frame.shape[1] - 2) + [self.counts[:, -2].any(), True]]
        return frame.astype(int) if (frame == frame.round()).all(axis=None) else frame


def tabulate(
    data: Dataset, *, by: Sequence[str] = (), conditions: Sequence[str] = (), clusters: str | None = None
) -> Tabulation:
    """`clusters` splits the groups further, without cutting the history of choices as `by` does."""
    n_rows, m = data.sheet.n_rows, len(data.alternatives)
    groups = {name: data.grouping(name) for name in (*by, clusters) if name}
    columns = {name: data.variable(name, tuple(by)) for name in conditions}
    # Lone stimuli come first, by alternative and strength, then displays of several, then catch trials.
    displays, lit = data.stimuli.displays, data.stimuli.displays != 0
    order = [
        np.where(lit.any(1), lit.sum(1), m + 1),
        lit.argmax(1),
        *(ranks(column) for column in displays.T),
    ]
    display = lookup(distinct_rows(order, len(displays))[0].astype(code_type(len(displays))), data.stimuli.shown)
    codes = [part for column in columns.values() for part in column.codes.reshape(n_rows, -1).T]
    row, example = distinct_rows([*codes, display], n_rows)
    types = TrialTypes(
        data.alternatives,
        displays[data.stimuli.shown[example]],
        data.stimuli.graded,
        {name: column.take(example).pruned() for name, column in columns.items()},
    )
    line, first, member, group = row, example, example[:1], np.zeros(len(example), int)
    if groups:
        of_trial, member = distinct_rows([column.codes for column in groups.values()], n_rows)
        if len(member) > limits.GROUPS or (len(member) > 50 and data.n_trials < 3 * len(member)):
            raise DataError(
                f"{data.sheet.source}: {listing(groups)} would split the trials into {len(member):,} "
                "groups. Group by a "
                "column that names subjects or sessions; to follow a slow change, use a formula such as "
                "c='~ location + bs(trial, df=4)'."
            )
        line, first = distinct_rows([of_trial, row], n_rows)
        group = of_trial[first]
    counts = tally(line * (m + 2) + data.response, len(first) * (m + 2), data.count).reshape(-1, m + 2)
    refuse_proportions(counts[None], data.sheet.source)
    return Tabulation(
        types,
        {name: column.take(member) for name, column in groups.items()},
        group,
        row[first],
        counts.astype(float),
    )
